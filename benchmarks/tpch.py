"""The 22 TPC-H queries beside DuckDB, both reading the same Parquet files in a process that is already up."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import duckdb
import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.harness import ROOT, Row, side_by_side
from pyplyne import Pipeline

TABLES = ("customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier")
_STATEMENTS = Path(__file__).with_suffix(".sql").read_text().split(";")[:-1]
SQL = {f"q{number}": statement for number, statement in enumerate(_STATEMENTS, 1)}

Answers = dict[str, pl.DataFrame]


class Rivals:
    def __init__(self, data: Path) -> None:
        self.data = data
        self.pipeline = Pipeline.load(ROOT / "pipelines" / "tpch.ply")
        self.database = duckdb.connect()
        for table in TABLES:
            self.database.read_parquet(str(data / f"{table}.parquet")).create_view(table)

    def ours(self, queries: list[str]) -> Answers:
        return self.pipeline.run(targets=queries, params={"data": str(self.data)}, cache=False)

    def theirs(self, queries: list[str]) -> Answers:
        return {query: pl.DataFrame(self.database.sql(SQL[query])) for query in queries}


def assert_same(ours: pl.DataFrame, theirs: pl.DataFrame) -> None:
    """By position. Only floats may differ, in their last digits."""
    theirs.columns = ours.columns
    floats = pl.selectors.float()
    assert ours.drop(floats).rows() == theirs.drop(floats).rows()
    assert_frame_equal(ours.select(floats), theirs.select(floats), rel_tol=1e-9)


def measure(data: Path) -> Iterable[Row]:
    rivals = Rivals(data)

    def compare(work: str, queries: list[str]) -> Row:
        ours, theirs = rivals.ours(queries), rivals.theirs(queries)
        for query in queries:
            assert_same(ours[query], theirs[query])
        costs = side_by_side({"ours": partial(rivals.ours, queries), "theirs": partial(rivals.theirs, queries)})
        return Row(work, costs["ours"].seconds, "DuckDB", costs["theirs"].seconds)

    each = [compare(f"TPC-H {query}", [query]) for query in SQL]
    yield from each
    ours, theirs = geometric_mean(row.ours for row in each), geometric_mean(row.theirs for row in each)
    yield Row("TPC-H, geometric mean", ours, "DuckDB", theirs, at_most=1.0)
    yield compare("TPC-H, all 22 in one run", list(SQL))
