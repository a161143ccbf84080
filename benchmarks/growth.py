"""Growing data: one new file beside 4 GB of old ones, and an input several times larger than the memory allowed."""

import os
import shutil
import sys
import tempfile
from functools import partial, reduce
from itertools import count
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.harness import DATA, PYPLYNE, Row, process, side_by_side

FILES, ROWS_A_FILE, CAP_MEGABYTES = 365, 90_000, 1000

PIPELINE = """
read_csv("days/*.csv")
  |> where(l_quantity > 5)
  |> group_by(l_shipmode, l_returnflag)
  |> summarize(net = sum(l_extendedprice * (1 - l_discount)), quantity = mean(l_quantity), n = count())
  |> arrange(l_shipmode, l_returnflag)
  |> write_csv("ours.csv")
"""
POLARS = """
import polars as pl
from polars import col as c
(
    pl.scan_csv("days/*.csv").filter(c.l_quantity > 5).group_by("l_shipmode", "l_returnflag")
    .agg(net=(c.l_extendedprice * (1 - c.l_discount)).sum(), quantity=c.l_quantity.mean(), n=pl.len())
    .sort("l_shipmode", "l_returnflag").sink_csv("theirs.csv")
)
"""
# The same, but also by month, which makes a full rerun parse dates.
BY_MONTH = {
    "group_by(l_shipmode": 'group_by(month = trunc(l_shipdate, "month"), l_shipmode',
    "arrange(": "arrange(month, ",
    '*.csv").filter': '*.csv", try_parse_dates=True).filter',
    'group_by("l_': 'group_by(c.l_shipdate.dt.truncate("1mo").alias("month"), "l_',
    ".sort(": '.sort("month", ',
}
STREAMING = 'read_csv("days/*.csv") |> mutate(net = l_extendedprice * (1 - l_discount)) |> write_parquet("all.parquet")'


def measure(data):
    with tempfile.TemporaryDirectory(dir=DATA) as name:
        folder, numbers = Path(name), count()
        lines = pl.read_parquet(data / "lineitem.parquet")
        (folder / "days").mkdir()
        (folder / "p.ply").write_text(PIPELINE)

        def add_file():
            number = next(numbers)
            lines.slice(number * 15_000, ROWS_A_FILE).write_csv(folder / "days" / f"{number:04}.csv")

        def first_run():
            shutil.rmtree(folder / ".pyplyne", ignore_errors=True)
            return process([PYPLYNE, "p.ply"], folder)

        def next_run():
            add_file()
            return process([PYPLYNE, "p.ply"], folder)

        for _ in range(FILES):
            add_file()
        os.sync()
        size = f"{sum(path.stat().st_size for path in folder.glob('days/*')) / 1e9:.1f} GB"
        rivals = {"off": lambda: process([PYPLYNE, "p.ply", "--no-cache"], folder), "on": first_run}
        off, on = side_by_side(rivals, rounds=2).values()
        yield Row(f"First run over {FILES} CSV files, {size}", on.seconds, "--no-cache", off.seconds, 1.15)
        for query, changes in (("two text keys", {}), ("also by month", BY_MONTH)):
            pipeline, script = (
                reduce(lambda text, change: text.replace(*change), changes.items(), text) for text in (PIPELINE, POLARS)
            )
            (folder / "p.ply").write_text(pipeline)
            rivals = {"ours": next_run, "theirs": partial(process, [sys.executable, "-c", script], folder)}
            ours, theirs = side_by_side(rivals, rounds=3).values()
            assert_frame_equal(pl.read_csv(folder / "ours.csv"), pl.read_csv(folder / "theirs.csv"))
            yield Row(f"One new file beside {size}, {query}", ours.seconds, "a full Polars rerun", theirs.seconds, 0.1)

        (folder / "all.ply").write_text(STREAMING)
        capped = process(["prlimit", f"--data={CAP_MEGABYTES << 20}", PYPLYNE, "all.ply"], folder)
        work = f"{size} of CSV to Parquet with the heap capped at {CAP_MEGABYTES} MB, peak memory"
        yield Row(work, capped.megabytes, unit="MB")
