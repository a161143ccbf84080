"""One piece of work as a pipeline and as a DuckDB script. Both read the same files and write zstd Parquet."""

import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import duckdb
import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.harness import DATA, PYPLYNE, Cost, process
from pyplyne import Pipeline

PIECE_ROWS = 1_000_000
_DUCKDB = "import sys, duckdb; duckdb.execute(sys.argv[1] + open('job.sql').read())"


class Job(NamedTuple):
    """In both programs, `{name}` stands for the path of that input."""

    title: str
    inputs: Mapping[str, Callable[[int], Path]]  # each is given the number of rows
    pipeline: str  # writes NAME.parquet for each of the queries
    queries: Mapping[str, str]
    setup: str = ""  # SQL to run before them
    ordered: bool = False  # the queries fix the order of their rows

    def write(self, folder: Path, rows: int) -> None:
        """Makes `job.ply`, and `job.sql` for DuckDB."""
        paths = {name: make(rows).resolve() for name, make in self.inputs.items()}
        copies = [
            f"COPY ({query}) TO 'duckdb/{name}.parquet' (COMPRESSION zstd);" for name, query in self.queries.items()
        ]
        sql = "\n".join([self.setup, *copies]).format(**paths)
        (folder / "duckdb").mkdir(parents=True, exist_ok=True)
        (folder / "job.ply").write_text(self.pipeline.format(**paths))
        (folder / "job.sql").write_text(sql)

    def assert_same(self, folder: Path) -> None:
        for name in self.queries:
            ours, theirs = (pl.read_parquet(place / f"{name}.parquet") for place in (folder, folder / "duckdb"))
            assert sorted(ours.columns) == sorted(theirs.columns)
            theirs = theirs.select(ours.columns).cast(ours.schema)
            if not self.ordered:
                exact_first = sorted(ours.columns, key=lambda name: ours.schema[name].is_float())
                ours, theirs = ours.sort(exact_first), theirs.sort(exact_first)
            assert_frame_equal(ours, theirs, rel_tol=1e-7)


def run_ours(folder: Path, *options: str) -> Cost:
    """As on new data."""
    shutil.rmtree(folder / ".pyplyne", ignore_errors=True)
    return process([PYPLYNE, "run", "job.ply", *options], folder)


def run_duckdb(folder: Path, settings: str = "") -> Cost:
    """`settings` is SQL, such as `SET memory_limit = '1GB';`."""
    return process([sys.executable, "-c", _DUCKDB, settings], folder)


def call_ours(folder: Path) -> None:
    """Through the Python API, in this process."""
    shutil.rmtree(folder / ".pyplyne", ignore_errors=True)
    Pipeline("job.ply", folder).run("*.parquet")


def call_duckdb(folder: Path) -> None:
    with chdir(folder), duckdb.connect() as database:
        database.execute(Path("job.sql").read_text())


def generated(name: str, rows: int, piece: Callable[[int, int], pl.DataFrame]) -> Path:
    """A file made on first use, of `piece(start, count)`s. Its format goes by the name's ending."""
    path = DATA / "generated" / f"{rows}-{name}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        _write(path, [(start, min(PIECE_ROWS, rows - start)) for start in range(0, rows, PIECE_ROWS)], piece)
    return path


def _write(path: Path, spans: Sequence[tuple[int, int]], piece: Callable[[int, int], pl.DataFrame]) -> None:
    schema, draft = piece(0, 1).schema, path.with_name(f"unfinished-{path.name}")
    table = pl.concat(pl.defer(lambda span=span: piece(*span), schema=schema) for span in spans)
    if path.suffix == ".parquet":
        table.sink_parquet(draft)
    elif path.suffix == ".jsonl":
        table.sink_ndjson(draft)
    else:
        table.sink_csv(draft, compression="gzip" if path.suffix == ".gz" else "uncompressed")
    draft.rename(path)
