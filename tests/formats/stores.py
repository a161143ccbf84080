"""A place of each kind to write tables to."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from pyplyne.stores.locations import DatabaseTable, DeltaFolder, Location, file_location

TRANSACTIONAL = ["delta", "sqlite", "postgresql", "duckdb"]
_numbers = count()


@dataclass
class Store:
    """`name` is a table's, and `way` picks one of two spellings of the same place."""

    format: str
    roots: tuple[str, str]
    locate: Callable[[str, str], Location]
    suffix: str = ""

    def location(self, name="t", way=0):
        return self.locate(self.roots[way], name + self.suffix)

    def arguments(self, name, way):
        if self.format == "database":
            return f"{name + self.suffix!r}, {self.roots[way]!r}"
        return repr(f"{self.roots[way]}/{name}{self.suffix}")

    def write(self, name="t", mode=None, way=0, options=None):
        arguments = [self.arguments(name, way), mode and f"mode={mode!r}", options]
        return f"write_{self.format}({', '.join(filter(None, arguments))})"

    def read(self, name="t", way=0):
        return f"read_{self.format}({self.arguments(name, way)})"


def _file(root, name):
    return file_location(f"{root}/{name}")


def _delta(root, name):
    return DeltaFolder(f"{root}/{name}")


def new_store(request, tmp_path):
    own = f"conformance{next(_numbers)}"
    if "s3" in request.param:
        request.getfixturevalue("s3")
        roots = (f"s3://lake/{own}",) * 2
    else:
        (tmp_path / "link").symlink_to(tmp_path)
        roots = "data", f"{tmp_path}/link/./data"
    match request.param:
        case "local" | "s3":
            return Store("parquet", roots, _file, ".parquet")
        case "delta" | "delta on s3":
            return Store("delta", roots, _delta)
        case "sqlite" | "duckdb" as kind:
            return Store("database", (f"{kind}:///a.db", f"{kind}:///./link/a.db?timeout=5"), DatabaseTable)
    uri = request.getfixturevalue("postgres")
    other = uri.replace("postgresql://", "postgres://").replace("127.0.0.1", "localhost") + "?connect_timeout=9"
    return Store("database", (uri, other), DatabaseTable, f"_{own}")
