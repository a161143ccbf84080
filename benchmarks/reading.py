"""What the readers' care costs, beside bare Polars on the clean file."""

import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from benchmarks.harness import PYPLYNE, Cost, Row, process, side_by_side

PROGRAM = """
param path = ""
read_csv(path)
  |> where(l_shipdate >= date(1994, 1, 1))
  |> group_by(KEY)
  |> summarize(net = sum(l_extendedprice * (1 - l_discount)), units = sum(l_quantity))
  |> write_csv("ours.csv")
"""
BARE = """
import datetime, sys, polars as pl
(
    pl.scan_csv(sys.argv[1], try_parse_dates=True)
    .filter(pl.col("l_shipdate") >= datetime.date(1994, 1, 1))
    .group_by("l_shipmode", maintain_order=True)
    .agg(net=(pl.col("l_extendedprice") * (1 - pl.col("l_discount"))).sum(), units=pl.col("l_quantity").sum())
    .sink_csv("bare.csv")
)
"""
SMALL_FILES = 1000
SHEET_ROWS = 150_000
SHEET_COLUMNS = ["l_orderkey", "l_partkey", "l_quantity", "l_extendedprice", "l_shipdate", "l_shipmode", "l_comment"]


def save_as_in_germany(clean: Path, path: Path, copies: int = 1) -> None:
    """cp1252, semicolons and decimal commas. The query's key is ASCII, and `l_versand` is the same key with umlauts."""
    rows = pl.scan_csv(clean).with_columns(l_shipinstruct="Größe für " + pl.col("l_shipmode"))
    rows = pl.concat([rows.rename({"l_shipinstruct": "l_versand"})] * copies)
    with path.open("wb") as file:
        for number, batch in enumerate(rows.collect_batches()):
            file.write(batch.write_csv(separator=";", decimal_comma=True, include_header=not number).encode("cp1252"))


def workbook_row(clean: Path, folder: Path) -> Row:
    """The workbook is as any program writes it: one from our own writer would state its types."""
    pl.read_csv(clean, n_rows=SHEET_ROWS, columns=SHEET_COLUMNS, try_parse_dates=True).write_excel(folder / "book.xlsx")
    (folder / "book.ply").write_text('read_excel("book.xlsx") |> write_parquet("ours.parquet")')
    bare = 'import polars as pl; pl.read_excel("book.xlsx").write_parquet("bare.parquet")'

    def ours() -> Cost:
        shutil.rmtree(folder / ".pyplyne", ignore_errors=True)
        return process([PYPLYNE, "run", "book.ply"], folder)

    costs = side_by_side({"ours": ours, "bare": lambda: process([sys.executable, "-c", bare], folder)})
    found = pl.read_parquet(folder / "ours.parquet")
    assert found.equals(pl.read_parquet(folder / "bare.parquet"))
    return Row(
        f"A sheet of {found.height:,} rows to Parquet",
        costs["ours"].seconds,
        "pl.read_excel",
        costs["bare"].seconds,
        1.5,
    )


def conversion_row(clean: Path, folder: Path) -> Row:
    (folder / "convert.ply").write_text(f'read_csv("{clean}") |> write_parquet("ours.parquet")')
    bare = f'import polars as pl; pl.scan_csv("{clean}", try_parse_dates=True).sink_parquet("bare.parquet")'

    def ours() -> Cost:
        shutil.rmtree(folder / ".pyplyne", ignore_errors=True)
        return process([PYPLYNE, "run", "convert.ply"], folder)

    costs = side_by_side({"ours": ours, "bare": lambda: process([sys.executable, "-c", bare], folder)})
    assert pl.read_parquet(folder / "ours.parquet").equals(pl.read_parquet(folder / "bare.parquet"))
    return Row("The clean CSV to Parquet", costs["ours"].seconds, "bare Polars", costs["bare"].seconds, 1.25)


def measure(data: Path) -> Iterable[Row]:
    clean = data.resolve() / "lineitem.csv"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def ours(path: object, key: str = "l_shipmode") -> Cost:
            (folder / f"{key}.ply").write_text(PROGRAM.replace("KEY", key))
            shutil.rmtree(folder / ".pyplyne", ignore_errors=True)
            return process([PYPLYNE, "run", f"{key}.ply", "-p", f"path={path}"], folder)

        def bare(path: object) -> Cost:
            return process([sys.executable, "-c", BARE, path], folder)

        def assert_same() -> None:
            found, expected = (pl.read_csv(folder / name) for name in ("ours.csv", "bare.csv"))
            assert found["units"].equals(expected["units"])
            assert ((found["net"] / expected["net"] - 1).abs() < 1e-9).all()

        save_as_in_germany(clean, folder / "german.csv")
        costs = side_by_side(
            {
                "clean": lambda: ours(clean),
                "ascii": lambda: ours("german.csv"),
                "umlauts": lambda: ours("german.csv", "l_versand"),
                "bare": lambda: bare(clean),
            }
        )
        assert_same()
        peer = "pl.scan_csv", costs["bare"].seconds
        yield Row(f"A query on a clean CSV of {clean.stat().st_size >> 20} MB", costs["clean"].seconds, *peer, 1.3)
        yield Row("The same data in cp1252 with semicolons and decimal commas", costs["ascii"].seconds, *peer, 3)
        yield Row("The same, grouping by a column with umlauts", costs["umlauts"].seconds, *peer, 3)

        save_as_in_germany(clean, folder / "german.csv", copies=2)
        doubled, single = ours("german.csv", "l_versand").megabytes, costs["umlauts"].megabytes
        yield Row("Peak memory for that, on twice the rows", doubled, "once the rows", single, 1.3, "MB")

        yield conversion_row(clean, folder)

        (folder / "many").mkdir()
        for number, rows in enumerate(pl.read_csv(clean, n_rows=SMALL_FILES * 200).iter_slices(200)):
            rows.write_csv(folder / f"many/{number:04}.csv")
        costs = side_by_side({"ours": lambda: ours("many/*.csv"), "bare": lambda: bare("many/*.csv")})
        assert_same()
        yield Row(f"A glob of {SMALL_FILES:,} small files", costs["ours"].seconds, "pl.scan_csv", costs["bare"].seconds)
        yield workbook_row(clean, folder)
