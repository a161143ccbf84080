"""What reading a database costs: a filter that is left to the server, the memory of a copy, and SQLite."""

import os
import sqlite3
import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import polars as pl

from benchmarks.harness import PYPLYNE, Cost, Row, process, side_by_side
from benchmarks.postgres import server
from pyplyne import run

ROWS = int(os.environ.get("BENCH_DATABASE_ROWS", "1500000"))
FILL = """
execute("create table large as select i::bigint as id, i / 40 as visitor, 'page ' || i % 5000 as page, "
  + "timestamp '2024-01-01' + i * interval '1 second' as seen, i % 9973 / 7.0::float8 as amount, md5(i::text) as note "
  + "from generate_series(1, {rows}) i", uri)
execute("create table small as select * from large limit {rows} / 10", uri)
execute("vacuum analyze", uri)
"""
FILL_SQLITE = """
create table events (id integer, visitor integer, page text, cents integer, amount real, note text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < {rows})
insert into events select i, i / 40, 'page ' || (i % 5000), i % 9973, i / 7.0, hex(randomblob(16)) from n;
"""


def plain_fetch(path: Path) -> pl.DataFrame:
    """All rows at once, and a look at the kinds of value in each column, which SQLite doesn't promise."""
    with closing(sqlite3.connect(path)) as connection:
        cursor = connection.execute("select * from events")
        columns = zip((each[0] for each in cursor.description), zip(*cursor.fetchall(), strict=True), strict=True)
        return pl.DataFrame({name: pl.Series(cells) for name, cells in columns if len(set(map(type, cells))) == 1})


def measure(data: Path) -> Iterable[Row]:
    with tempfile.TemporaryDirectory() as name, server() as uri:
        folder = Path(name)

        def ours(program: str) -> Cost:
            (folder / "p.ply").write_text(f'uri = env("BENCH_URI")\n{program}')
            return process([PYPLYNE, "run", "p.ply"], folder, {"BENCH_URI": uri})

        def assert_same(first: str, second: str) -> None:
            assert pl.read_parquet(folder / first).sort("id").equals(pl.read_parquet(folder / second).sort("id"))

        ours(FILL.format(rows=ROWS))
        by_verb = 'read_database("large", uri) |> where(page == "page 7") |> write_parquet("verb.parquet")'
        by_sql = """read_database("select * from large where page = 'page 7'", uri) |> write_parquet("sql.parquet")"""
        verb, sql = side_by_side({"verb": lambda: ours(by_verb), "sql": lambda: ours(by_sql)}).values()
        assert_same("verb.parquet", "sql.parquet")
        yield Row("A selective `where` on a PostgreSQL table", verb.seconds, "The filter in SQL", sql.seconds, 1.2)

        copy = 'read_database("{}", uri) |> write_database("copy", uri)'
        large, small = (ours(copy.format(table)).megabytes for table in ("large", "small"))
        yield Row(f"Memory to copy {ROWS:,} rows in PostgreSQL", large, "A tenth of them", small, 1.5, "MB")

        with closing(sqlite3.connect(folder / "events.db")) as connection:
            connection.executescript(FILL_SQLITE.format(rows=ROWS))
        given = {"uri": f"sqlite:///{folder}/events.db"}
        rivals = {
            "ours": lambda: run('read_database("select * from events", uri)', given).result,
            "plain": lambda: plain_fetch(folder / "events.db"),
        }
        assert rivals["ours"]().equals(rivals["plain"]())
        batched, plain = side_by_side(rivals, rounds=3).values()
        work = f"Reading {ROWS:,} rows of SQLite, in one process"
        yield Row(work, batched.seconds, "`sqlite3`'s `fetchall`", plain.seconds, 0.33)
