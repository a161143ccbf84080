"""The nightly mart as whole processes, beside its peers: on new data, unchanged, and after an edit."""

import shutil
import sys
import tempfile
from itertools import count
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.harness import DATA, PEERS, PYPLYNE, Row, process, side_by_side
from benchmarks.mart.dbt_project import write_project
from benchmarks.mart.plain_duckdb import OUTPUTS

HERE = Path(__file__).parent
FUSED = "hand-fused Polars"


def measure(data):
    for fmt in ("parquet", "csv"):
        with tempfile.TemporaryDirectory() as folder:
            mart = Mart(Path(folder), data, fmt)
            yield from on_new_data(mart)
            yield from unchanged(mart) if fmt == "parquet" else edited(mart)
    with tempfile.TemporaryDirectory() as folder:
        yield from ten_times(Path(folder), data)


class Mart:
    def __init__(self, folder, data, fmt):
        self.folder, self.data, self.fmt = folder, data, fmt
        self.name = {"csv": "CSV", "parquet": "Parquet"}[fmt]
        self.file = self.home("PyPlyne") / "mart.ply"
        self.file.write_text((HERE / "mart.ply").read_text().replace("parquet", fmt))

    def home(self, rival):
        (self.folder / rival).mkdir(parents=True, exist_ok=True)
        return self.folder / rival

    def ours(self, *flags, fresh=True):
        for name in (".pyplyne", "out") if fresh else ():
            shutil.rmtree(self.file.with_name(name), ignore_errors=True)
        return process([PYPLYNE, "run", "mart.ply", "-p", f"data={self.data}", *flags], self.file.parent)

    def script(self, rival, name):
        return process([sys.executable, HERE / name, self.data, self.fmt, "out"], self.home(rival))

    def fused(self):
        return self.script(FUSED, "plain_polars.py")

    def dbt(self):
        write_project(self.home("dbt-duckdb"), self.data, self.fmt)
        return process([PEERS / "dbt", "run"], self.home("dbt-duckdb"))

    def snakemake(self, *flags):
        config = f"python={sys.executable}", f"data={self.data}", f"fmt={self.fmt}"
        command = [PEERS / "snakemake", "-s", HERE / "Snakefile", "--cores", "2", *flags, "--config", *config]
        return process(command, self.home("Snakemake"))


def on_new_data(mart):
    rivals = {
        "PyPlyne": mart.ours,
        "Hamilton": lambda: mart.script("Hamilton", "hamilton_driver.py"),
        FUSED: mart.fused,
        "hand-tuned DuckDB": lambda: mart.script("hand-tuned DuckDB", "plain_duckdb.py"),
        "dbt-duckdb": mart.dbt,
        "Snakemake": lambda: mart.snakemake("--forceall"),
    }
    costs = side_by_side(rivals | {"--no-cache": lambda: mart.ours("--no-cache")})
    for rival in rivals:
        for name in OUTPUTS:
            ours, theirs = (pl.read_csv(mart.home(who) / "out" / f"{name}.csv") for who in ("PyPlyne", rival))
            assert_frame_equal(ours, theirs, rel_tol=1e-6)  # Polars by itself rounds each decimal product
    work, ours = f"Mart on new data, {mart.name}", costs.pop("PyPlyne")
    targets = {"Hamilton": 0.5, FUSED: 1.35, "--no-cache": 1.15}
    for rival, cost in costs.items():
        yield Row(work, ours.seconds, rival, cost.seconds, targets.get(rival))
    yield Row(f"Mart, peak memory, {mart.name}", ours.megabytes, FUSED, costs[FUSED].megabytes, 1.2, "MB")


def unchanged(mart):
    mart.ours()
    costs = side_by_side(
        {
            "PyPlyne": lambda: mart.ours(fresh=False),
            "import polars": lambda: process([sys.executable, "-c", "import polars"]),
            "Snakemake": mart.snakemake,
        },
        rounds=15,
    )
    ours = costs.pop("PyPlyne").seconds
    for rival, cost in costs.items():
        yield Row("Mart, nothing changed", ours, rival, cost.seconds, {"import polars": 0.5}.get(rival))


def edited(mart):
    source, sizes = mart.file.read_text(), count(101)

    def edit_and_run():  # the warm-up round is the first edit
        mart.file.write_text(source.replace("head(100)", f"head({next(sizes)})"))
        return mart.ours(fresh=False)

    mart.ours()
    ours, theirs = side_by_side({"PyPlyne": edit_and_run, FUSED: mart.fused}).values()
    yield Row("Mart, one output edited, CSV", ours.seconds, FUSED, theirs.seconds, 0.35)


def ten_times(folder, data):
    """The same orders and customers, with each line of an order ten times."""
    large = DATA / "ten-times"
    if not large.exists():
        staging = Path(tempfile.mkdtemp(dir=large.parent))
        pl.concat([pl.scan_parquet(data / "lineitem.parquet")] * 10, parallel=False).sink_parquet(
            staging / "lineitem.parquet"
        )
        for name in ("orders.parquet", "customer.parquet"):
            shutil.copy(data / name, staging)
        staging.rename(large)
    marts = Mart(folder / "1", data, "parquet"), Mart(folder / "10", large, "parquet")
    once, tenfold, fused = side_by_side({"1": marts[0].ours, "10": marts[1].ours, FUSED: marts[1].fused}, 2).values()
    yield Row("Mart, 10x the fact rows", tenfold.seconds, "1x", once.seconds, 11)
    yield Row("Mart, 10x the fact rows", tenfold.seconds, FUSED, fused.seconds)
    yield Row("Mart, 10x the fact rows, peak memory", tenfold.megabytes, "1x", once.megabytes, 2, "MB")
    yield Row("Mart, 10x the fact rows, peak memory", tenfold.megabytes, FUSED, fused.megabytes, None, "MB")
