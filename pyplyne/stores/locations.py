"""One kind of object for each kind of store. Making one loads no driver and reaches no server."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote

from pyplyne.catalogue.entry import StoreKind
from pyplyne.dag.graph import Place
from pyplyne.dag.places import is_pattern, normalise, overlaps, scheme_of
from pyplyne.diagnostics import with_hint
from pyplyne.stores import paths
from pyplyne.stores.globs import LocalTree
from pyplyne.stores.pathset import PathSet
from pyplyne.stores.versions import digest, digest_file, digest_tree

if TYPE_CHECKING:
    from pyplyne.stores.buckets import Bucket

StorageOptions = Mapping[str, Any] | None
FileDigests = Callable[[str], str]

ABSENT = "absent"  # the version of what isn't there
_LOGIN = r"^[^:/]*:(?!\d{1,5}/).*@|^[^/?]*@"  # people type passwords that hold @ and / as they are
_TABLE_MODES = ("replace", "append", "merge", "history", "fail")


class Location(ABC):
    """Where one reader or writer finds its data."""

    name: str  # as the program gave it, which may include secrets
    modes: tuple[str, ...] = ("replace",)  # the ways in which it can be written
    local_path: str | None = None  # absolute: the file, folder or glob on this machine that keeps it
    versioned_by: str | None = None  # the local path whose files say all there is to say of its contents

    @property
    def is_many(self) -> bool:
        """Whether it may be a glob or a folder of files."""
        return False

    @property
    @abstractmethod
    def identity(self) -> str:
        """The same for every spelling, and free of passwords."""

    def version(self, of_file: FileDigests = digest_file) -> str | None:
        """Changes when its contents do. None where that can't be known."""
        return None

    def overlaps(self, other: "Location") -> bool:
        """Whether writing either could change what the other holds. Only a proof makes it False."""
        if self.local_path and other.local_path:
            pairs = (self.local_path, other.local_path), (other.local_path, self.local_path)
            return any(PathSet([written]).touches(read) for written, read in pairs)
        return self._may_hold(other) or other._may_hold(self)

    def is_spoilt_by(self, written: "Location") -> bool:
        """Whether that write could change the rows of a reader that is open here already."""
        return self.overlaps(written)

    def _may_hold(self, other: "Location") -> bool:
        """Where at least one of them is on another machine."""
        return False


class FileLocation(Location):
    """Where a format finds files."""

    def files(self) -> list[str]:
        """Those that it stands for now, in name order."""
        return [self.name]

    def nothing_found(self) -> OSError:
        return FileNotFoundError("no object matches")


class LocalPath(FileLocation):
    """A file, a folder or a glob."""

    local_path: str

    def __init__(self, name: str) -> None:
        self.name = self.versioned_by = name
        self.local_path = os.path.abspath(name)

    @cached_property
    def identity(self) -> str:
        return os.path.realpath(self.local_path)

    def version(self, of_file: FileDigests = digest_file) -> str:
        if os.path.exists(self.local_path):
            return digest_tree(self.local_path, of_file)
        files = self.files()
        return digest([(file, of_file(file)) for file in files]) if files else ABSENT

    @property
    def is_many(self) -> bool:
        return os.path.isdir(self.name) or (is_pattern(self.name) and not os.path.exists(self.name))

    def files(self) -> list[str]:
        return LocalTree().files(self.name) if self.is_many else [self.name] * os.path.exists(self.name)

    def nothing_found(self) -> OSError:
        if not self.is_many:
            return paths.missing(self.name)
        is_folder = os.path.isdir(self.name)
        lack = f"the folder {self.name} holds no data files" if is_folder else f"no file matches {self.name}"
        return with_hint(FileNotFoundError(lack), paths.hint_if_relative(self.name))


class Stream(FileLocation):
    """A pipe or a device, which can be read once and is written without being replaced."""

    local_path: str

    def __init__(self, name: str) -> None:
        self.name, self.local_path = name, os.path.abspath(name)

    @property
    def identity(self) -> str:
        return self.local_path


class WebAddress(FileLocation):
    modes = ()

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def identity(self) -> str:
        return digest(self.name)  # any part of it may be a secret

    def is_spoilt_by(self, written: Location) -> bool:
        return written.local_path is None  # it has been downloaded, but a second download takes the first one's place

    def _may_hold(self, other: Location) -> bool:
        return True  # a server can answer from anywhere


class BucketPath(FileLocation):
    """An object, a folder of objects or a glob."""

    def __init__(self, name: str, storage_options: StorageOptions = None) -> None:
        self.name, self.storage_options = name, storage_options

    @property
    def identity(self) -> str:
        return self.name.rstrip("/")

    @cached_property
    def bucket(self) -> "Bucket":
        from pyplyne.stores.buckets import Bucket

        return Bucket(self.name, self.storage_options)

    @property
    def driver_options(self) -> StorageOptions:
        """The `storage_options` that lead Polars and deltalake to the same server as `bucket`."""
        return self.bucket.driver_options() if scheme_of(self.name) == "s3" else self.storage_options

    def version(self, of_file: FileDigests = digest_file) -> str | None:
        if scheme_of(self.name) != "s3":
            return None
        objects = [(file, self.bucket.tags[file]) for file in self.files()]
        return digest(objects) if objects else ABSENT

    @property
    def is_many(self) -> bool:
        return True

    def files(self) -> list[str]:
        return self.bucket.files()

    def _may_hold(self, other: Location) -> bool:
        other = other.folder if isinstance(other, DeltaFolder) else other
        return isinstance(other, BucketPath) and overlaps(self.identity, other.identity)


class DeltaFolder(Location):
    """A Delta table, on this machine or in a bucket."""

    modes = _TABLE_MODES

    def __init__(self, path: object, storage_options: StorageOptions = None) -> None:
        self.folder = file_location(path, storage_options)
        self.name, self.local_path = self.folder.name, self.folder.local_path
        self._log = file_location(f"{self.name.rstrip('/')}/_delta_log/", storage_options)
        self.versioned_by = self._log.versioned_by

    @property
    def identity(self) -> str:
        return self.folder.identity

    @property
    def driver_options(self) -> StorageOptions:
        return self.folder.driver_options if isinstance(self.folder, BucketPath) else None

    def version(self, of_file: FileDigests = digest_file) -> str | None:
        return self._log.version(of_file)

    def is_spoilt_by(self, written: Location) -> bool:
        return not isinstance(written, DeltaFolder) and self.overlaps(written)  # a commit keeps the earlier versions

    def _may_hold(self, other: Location) -> bool:
        return self.folder._may_hold(other)


class DatabaseTable(Location):
    """With no `table`, the whole database: through views and keys, a query may read any of it."""

    modes = _TABLE_MODES

    def __init__(self, uri: str, table: str | None = None) -> None:
        self.name, self.table = uri, table
        scheme = (scheme_of(uri) or "").partition("+")[0]  # SQLAlchemy's URIs name a driver after the plus
        self.engine = {"postgres": "postgresql"}.get(scheme, scheme)
        self.address = uri.partition("://")[2]
        is_file = self.engine in ("sqlite", "duckdb") and self.address.startswith("/")
        self.file = self.address[1:].partition("?")[0] if is_file else ""
        self.local_path = os.path.abspath(os.path.expanduser(self.file)) if self.file else None

    @cached_property
    def _settings(self) -> dict[str, str]:
        """Of a database on a server: those that say which it is."""
        server, _, query = re.sub(_LOGIN, "", self.address).partition("?")
        host, _, name = server.partition("/")
        port = re.search(r":(\d+)$|$", host)
        assert port
        found = {"host": host[: port.start()].lower(), "port": port[1] or "5432", "dbname": unquote(name)}
        found |= {key: value for key, value in parse_qsl(query) if key in (*found, "hostaddr", "service", "options")}
        return found | {"host": "localhost"} if found["host"] in ("127.0.0.1", "[::1]") else found

    @property
    def identity(self) -> str:
        database = os.path.realpath(self.local_path) if self.local_path else str(sorted(self._settings.items()))
        table = self.table.lower().removeprefix("main.") if self.table and self.file else self.table
        return database if table is None else f"{table} {database}"

    @property
    def on_any_server(self) -> str | None:
        """A server can have many names and ports, so only the database's own name tells it from another."""
        return f"{self.engine}:///{self._settings['dbname']}" if self._settings["dbname"] else None

    def _may_hold(self, other: Location) -> bool:
        if not isinstance(other, DatabaseTable) or self.engine != other.engine:
            return False
        names = {self.on_any_server, other.on_any_server}
        return len(names) == 1 or None in names


def file_location(path: object, storage_options: StorageOptions = None) -> FileLocation:
    name = paths.checked(path)
    if scheme := scheme_of(name):
        return WebAddress(name) if scheme in ("http", "https") else BucketPath(name, storage_options)
    return Stream(name) if paths.is_stream(name) else LocalPath(name)


def locate(
    store: StoreKind, path: object, table: str | None = None, storage_options: StorageOptions = None
) -> Location:
    """Raises TypeError or ValueError for what can't be a path. For a database, `path` is the URI."""
    if store is StoreKind.DATABASE:
        return DatabaseTable(str(path), table)
    return (DeltaFolder if store is StoreKind.VERSIONED_FOLDER else file_location)(path, storage_options)


def location_of(place: Place) -> Location | None:
    """None where only running the program would tell."""
    if not (place.path and place.path.isprintable()):
        return None
    return locate(place.store, place.path, place.table or None if place.writes else None)


def canonical(place: Place) -> str | None:
    """One path for all the spellings of a file or a database."""
    location = location_of(place)
    if isinstance(location, DatabaseTable) and not location.local_path:
        return location.on_any_server
    return normalise(os.path.realpath(location.local_path)) if location and location.local_path else place.path
