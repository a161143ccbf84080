"""Growing data: what the cache costs a first run, what it saves later ones, and an input larger than memory."""

import os
import shutil
import sys
import tempfile
from functools import partial, reduce
from itertools import count
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.harness import DATA, PYPLYNE, ROOT, Row, process, side_by_side

CAP_MEGABYTES = 1000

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
BY_DAY = 'read_csv("days/*.csv") |> where(l_quantity > 5) |> write_parquet("out", partition_by="day")'
WITH_PATHS = 'read_csv("days/*.csv", include_file_paths="file") |> write_parquet("ours.parquet")'
POLARS_WITH_PATHS = """
import polars as pl
pl.scan_csv("days/*.csv", include_file_paths="file", try_parse_dates=True).sink_parquet("theirs.parquet")
"""


class Growing:
    """A pipeline over links to CSV files that are made once, each with rows of its own and one day."""

    def __init__(self, folder, data, files, rows, pipeline):
        self.folder, self.numbers = folder / f"{files}-{rows}", count(files)
        self.made = DATA / "growth" / f"{rows}-rows"
        self.lines, self.rows = data / "lineitem.parquet", rows
        self._make(files + 12)
        (self.folder / "days").mkdir(parents=True)
        (self.folder / "p.ply").write_text(pipeline)
        for number in range(files):
            self._link(number)
        self.size = (
            f"{files:,} CSV files, {sum(path.stat().st_size for path in self.folder.glob('days/*')) / 1e9:.2g} GB"
        )

    def _make(self, files):
        self.made.mkdir(parents=True, exist_ok=True)
        if missing := [number for number in range(files) if not (self.made / f"{number:05}.csv").exists()]:
            lines = pl.read_parquet(self.lines)
            for number in missing:
                day = lines.slice(number * 3000 % (lines.height - self.rows), self.rows).with_columns(day=number)
                day.write_csv(self.made / "next")
                (self.made / "next").rename(self.made / f"{number:05}.csv")
            os.sync()

    def _link(self, number):
        os.link(self.made / f"{number:05}.csv", self.folder / "days" / f"{number:05}.csv")

    def next_run(self):
        self._link(next(self.numbers))
        return run(self.folder)

    def script(self, text):
        return partial(process, [sys.executable, "-c", text], self.folder)


def run(folder, *options):
    return process([PYPLYNE, "p.ply", *options], folder)


def first_run(folder, *options):
    for made in (".pyplyne", "out"):
        shutil.rmtree(folder / made, ignore_errors=True)
    return run(folder, *options)


def cost_of_the_cache(work, folder):
    rivals = {"off": partial(first_run, folder, "--no-cache"), "on": partial(first_run, folder)}
    off, on = side_by_side(rivals, rounds=2).values()
    yield Row(f"First run, {work}", on.seconds, "--no-cache", off.seconds, 1.15)
    yield Row(f"First run, {work}, peak memory", on.megabytes, "--no-cache", off.megabytes, 1.3, "MB")


def ten_fact_files(folder, data):
    (folder / "data" / "lineitem").mkdir(parents=True)
    for name in ("orders", "customer"):
        shutil.copy(data / f"{name}.parquet", folder / "data")
    for number in range(10):
        shutil.copy(data / "lineitem.parquet", folder / "data" / "lineitem" / f"{number}.parquet")
    os.sync()
    mart = (ROOT / "benchmarks" / "mart" / "mart.ply").read_text()
    (folder / "p.ply").write_text(mart.replace("lineitem.parquet", "lineitem/*.parquet"))
    yield from cost_of_the_cache("the mart over ten fact files", folder)
    shutil.rmtree(folder / "data")


def one_new_file(folder, data):
    days = Growing(folder, data, 1825, 16_000, PIPELINE)
    yield from cost_of_the_cache(days.size, days.folder)
    for query, changes in (("two text keys", {}), ("also by month", BY_MONTH)):
        pipeline, script = (
            reduce(lambda text, change: text.replace(*change), changes.items(), text) for text in (PIPELINE, POLARS)
        )
        (days.folder / "p.ply").write_text(pipeline)
        ours, theirs = side_by_side({"ours": days.next_run, "theirs": days.script(script)}, rounds=3).values()
        assert_frame_equal(pl.read_csv(days.folder / "ours.csv"), pl.read_csv(days.folder / "theirs.csv"))
        yield Row(
            f"One new file beside {days.size}, {query}", ours.seconds, "a full Polars rerun", theirs.seconds, 1 / 8
        )
    (days.folder / "all.ply").write_text(STREAMING)
    capped = process(["prlimit", f"--data={CAP_MEGABYTES << 20}", PYPLYNE, "all.ply"], days.folder)
    work = f"{days.size} to Parquet with the heap capped at {CAP_MEGABYTES} MB, peak memory"
    yield Row(work, capped.megabytes, unit="MB")


def partitions(folder, data):
    days = Growing(folder, data, 700, 16_000, BY_DAY)
    first = first_run(days.folder)
    [later] = side_by_side({"ours": days.next_run}, rounds=3).values()
    rows = pl.scan_csv(days.folder / "days/*.csv").filter(pl.col.l_quantity > 5).select("day", "l_orderkey")
    written = pl.scan_parquet(days.folder / "out").select("day", "l_orderkey").sort("day", maintain_order=True)
    assert_frame_equal(written.collect(), rows.collect())
    yield Row(f"One new file beside {days.size}, to partitions", later.seconds, "the first run", first.seconds, 1 / 8)


def file_paths(folder, data):
    days = Growing(folder, data, 10_000, 20, WITH_PATHS)
    rivals = {"ours": partial(first_run, days.folder), "theirs": days.script(POLARS_WITH_PATHS)}
    ours, theirs = side_by_side(rivals, rounds=2).values()
    assert_frame_equal(*(pl.read_parquet(days.folder / f"{side}.parquet") for side in rivals))
    yield Row("include_file_paths over 10,000 small CSV files", ours.seconds, "Polars", theirs.seconds, 2)


def measure(data):
    for part in (ten_fact_files, one_new_file, partitions, file_paths):
        with tempfile.TemporaryDirectory(dir=DATA) as name:
            yield from part(Path(name), data)
