"""Pipelines of other shapes than the mart, through the command and the Python API, beside hand-written Polars."""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.harness import PYPLYNE, Row, process, side_by_side
from pyplyne import Pipeline

PRELUDE = "import polars as pl\nfrom polars import col as c\n"


def wide(folder, data):
    row = pl.int_range(100_000)
    sensors = {f"s{n}": (row.hash(n) % 10_000) / 100 for n in range(500)}
    pl.select(site=row % 50, **sensors).write_parquet(folder / "wide.parquet")
    scaled = ", ".join(f"s{n} = s{n} * 1.8 + 32" for n in range(100))
    means = ", ".join(f"m{n} = mean(s{n})" for n in range(0, 500, 2))
    ours = f"""
readings = read_parquet("wide.parquet") |> where(s499 > 5) |> mutate({scaled})
readings |> write_parquet("clean.parquet")
readings |> group_by(site) |> summarize({means}) |> arrange(site) |> write_csv("result.csv")
"""
    theirs = """
readings = pl.scan_parquet("wide.parquet").filter(c.s499 > 5).with_columns(c(f"s{n}") * 1.8 + 32 for n in range(100))
means = readings.group_by("site").agg(c(f"s{n}").mean().alias(f"m{n}") for n in range(0, 500, 2)).sort("site")
pl.collect_all([readings.sink_parquet("clean.parquet", lazy=True), means.sink_csv("result.csv", lazy=True)])
"""
    return "500 columns", ours, theirs


def text(folder, data):
    notes = pl.scan_parquet(data / "lineitem.parquet").head(3_000_000)
    notes.select(note=pl.format(" {} Ref#{} via {} ", "l_comment", "l_partkey", "l_shipmode")).sink_parquet(
        folder / "notes.parquet"
    )
    ours = r"""
read_parquet("notes.parquet")
  |> mutate(clean = note.strip().lower())
  |> where("final" in clean or clean.startswith("care"))
  |> mutate(ref = int(extract(clean, r"ref#(\d+)")), word = clean.split(" ")[0], tidy = clean.replace("via", "by"))
  |> group_by(word)
  |> summarize(n = count(), top = max(ref), size = mean(len(tidy)))
  |> arrange(word)
  |> write_csv("result.csv")
"""
    theirs = r"""
(
    pl.scan_parquet("notes.parquet").with_columns(clean=c.note.str.strip_chars().str.to_lowercase())
    .filter(c.clean.str.contains("final", literal=True) | c.clean.str.starts_with("care"))
    .with_columns(
        ref=c.clean.str.extract(r"ref#(\d+)").cast(pl.Int64),
        word=c.clean.str.split(" ").list.first(),
        tidy=c.clean.str.replace_all("via", "by", literal=True),
    )
    .group_by("word").agg(n=pl.len(), top=c.ref.max(), size=c.tidy.str.len_chars().mean())
    .sort("word").sink_csv("result.csv")
)
"""
    return "3M lines of text", ours, theirs


def small_files(folder, data):
    (folder / "in").mkdir()
    orders = pl.read_parquet(data / "orders.parquet", n_rows=200_000)
    for number, part in enumerate(orders.iter_slices(100)):
        part.write_csv(folder / "in" / f"{number:04}.csv")
    ours = """
read_csv("in/*.csv")
  |> group_by(year = year(o_orderdate), o_orderpriority)
  |> summarize(total = sum(o_totalprice), n = count())
  |> arrange(year, o_orderpriority)
  |> write_csv("result.csv")
"""
    theirs = """
(
    pl.scan_csv("in/*.csv", try_parse_dates=True).group_by(c.o_orderdate.dt.year().alias("year"), "o_orderpriority")
    .agg(total=c.o_totalprice.sum(), n=pl.len()).sort("year", "o_orderpriority").sink_csv("result.csv")
)
"""
    return "2,000 small CSV files", ours, theirs


def measure(data):
    for shape in (wide, text, small_files):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            yield from compare(*shape(Path(folder), data))


def compare(work, ours, theirs):
    Path("p.ply").write_text(ours.replace("result.csv", "ours.csv"))

    def on_new_data(run):
        def fresh():
            shutil.rmtree(".pyplyne", ignore_errors=True)
            return run()

        return fresh

    rivals = {
        "command": on_new_data(lambda: process([PYPLYNE, "p.ply"])),
        "script": lambda: process([sys.executable, "-c", PRELUDE + theirs]),
        "API": on_new_data(lambda: Pipeline("p.ply").run("*.*")),
        "call": lambda: exec(PRELUDE + theirs, {}),
    }
    command, script, api, call = (cost.seconds for cost in side_by_side(rivals).values())
    assert_frame_equal(pl.read_csv("ours.csv"), pl.read_csv("result.csv"))
    yield Row(f"{work}, command", command, "hand-written Polars", script)
    yield Row(f"{work}, Python API", api, "hand-written Polars", call)
