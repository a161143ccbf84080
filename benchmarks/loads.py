"""A merge into PostgreSQL, beside a script that does COPY and MERGE by hand."""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import adbc_driver_postgresql.dbapi as adbc
import polars as pl

from benchmarks.harness import PYPLYNE, Cost, Row, process, side_by_side
from benchmarks.postgres import server

STORED, MERGED = 2_000_000, 10_000
OURS = 'read_parquet("batch.parquet") |> write_database("orders", env("SHOP_URI"), mode="merge", on=id)'
BY_HAND = """
import os
import adbc_driver_postgresql.dbapi as adbc
import polars as pl

with adbc.connect(os.environ["SHOP_URI"]) as connection, connection.cursor() as cursor:
    cursor.adbc_ingest("batch", pl.read_parquet("batch.parquet").to_arrow(), temporary=True)
    cursor.execute('''
        MERGE INTO orders USING batch ON orders.id = batch.id
        WHEN MATCHED THEN UPDATE SET amount = batch.amount, note = batch.note
        WHEN NOT MATCHED THEN INSERT VALUES (batch.id, batch.amount, batch.note)''')
    connection.commit()
"""


def measure(data: Path, stored: int = STORED, merged: int = MERGED) -> Iterable[Row]:
    with tempfile.TemporaryDirectory() as name, server() as uri, adbc.connect(uri, autocommit=True) as connection:
        folder, cursor, step = Path(name), connection.cursor(), 2 * stored // merged
        cursor.execute(
            "CREATE TABLE orders AS SELECT id::bigint, id / 8.0::float8 AS amount, md5(id::text) AS note "
            f"FROM generate_series(0, {stored - 1}) AS id"
        )
        cursor.execute("ALTER TABLE orders ADD PRIMARY KEY (id)")
        cursor.execute("VACUUM ANALYZE orders")
        ids = pl.int_range(0, 2 * stored, step, eager=True)  # half of them are new
        pl.DataFrame({"id": ids, "amount": ids / 4, "note": "merged"}).write_parquet(folder / "batch.parquet")
        (folder / "merge.ply").write_text(OURS)

        def merging(*command: object) -> Cost:
            cost = process(command, folder, {"SHOP_URI": uri})
            cursor.execute("SELECT count(*) FROM orders WHERE note = 'merged'")
            assert cursor.fetchall() == [(merged,)]
            cursor.execute(f"DELETE FROM orders WHERE id >= {stored}")
            cursor.execute(f"UPDATE orders SET note = '' WHERE id IN (SELECT generate_series(0, {stored}, {step}))")
            return cost

        costs = side_by_side(
            {
                "ours": lambda: merging(PYPLYNE, "run", "merge.ply"),
                "by hand": lambda: merging(sys.executable, "-c", BY_HAND),
            }
        )
        cursor.close()
    work = f"Merging {merged:,} rows into {stored:,} in PostgreSQL"
    yield Row(work, costs["ours"].seconds, "COPY and MERGE by hand", costs["by hand"].seconds, 1.5)
