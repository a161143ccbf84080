"""Many small commands beside Snakemake, how a fan-out grows, and Python items beside a process pool. All on 2 cores."""

import shutil
import sys
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from benchmarks.harness import PEERS, PYPLYNE, Cost, Row, process, side_by_side

COMMANDS, FEW, MANY, BUSY_ITEMS, BUSY_STEPS = 500, 1_000, 10_000, 8, 20_000_000

SCATTER = """
files("in/*.txt") |> map(f => cache sh(f"wc -w < {f} > {output(f'out/{f.name}')}"))
"""
SNAKEFILE = """
rule all:
    input: expand("out/{name}.txt", name=glob_wildcards("in/{name}.txt").name)

rule count:
    input: "in/{name}.txt"
    output: "out/{name}.txt"
    shell: "wc -w < {input} > {output}"
"""
WORK = """
def spin(seed, steps):
    for _ in range(steps):
        seed = (seed * 31 + 7) % 1_000_003
    return seed
"""
ITEMS = """
import work
param items: int
param steps: int
results = [cache work.spin(seed, steps) for seed in range(items)]
df {"result": results} |> write_csv("results.csv")
"""
POOL = """
import sys
from concurrent.futures import ProcessPoolExecutor
import polars as pl
import work
if __name__ == "__main__":
    items, steps = map(int, sys.argv[1:])
    with ProcessPoolExecutor(2) as pool:
        results = list(pool.map(work.spin, range(items), [steps] * items))
    pl.DataFrame({"result": results}).write_csv("pool.csv")
"""


def measure(data: Path) -> Iterable[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from _commands(folder / "ours", folder / "theirs")
        for file, text in {"work.py": WORK, "items.ply": ITEMS, "pool.py": POOL}.items():
            (folder / file).write_text(text)
        yield _growth(folder)
        yield _busy_items(folder)


def _commands(ours: Path, theirs: Path) -> Iterable[Row]:
    commands = {
        ours: [PYPLYNE, "run", "scatter.ply", "--jobs", "2"],
        theirs: [PEERS / "snakemake", "--cores", "2", "--quiet", "all"],
    }
    for home, file, text in ((ours, "scatter.ply", SCATTER), (theirs, "Snakefile", SNAKEFILE)):
        (home / "in").mkdir(parents=True)
        (home / file).write_text(text)
        for number in range(COMMANDS):
            _add_input(home, number)

    def first(home: Path) -> Cost:
        for name in ("out", ".pyplyne", ".snakemake"):
            shutil.rmtree(home / name, ignore_errors=True)
        return unchanged(home)

    def unchanged(home: Path) -> Cost:
        return process(commands[home], home)

    def one_more(home: Path) -> Cost:
        _add_input(home, len(list(home.glob("in/*"))))
        return unchanged(home)

    for label, run, rounds in (("first run", first, 1), ("nothing changed", unchanged, 3), ("one more", one_more, 3)):
        costs = side_by_side({"ours": partial(run, ours), "theirs": partial(run, theirs)}, rounds)
        made = [{path.name: path.read_text() for path in home.glob("out/*.txt")} for home in (ours, theirs)]
        assert made[0] == made[1] and made[0].keys() == {path.name for path in ours.glob("in/*")}
        yield Row(
            f"{COMMANDS} small commands, {label}", costs["ours"].seconds, "Snakemake", costs["theirs"].seconds, 0.2
        )


def _add_input(home: Path, number: int) -> None:
    (home / f"in/{number}.txt").write_text("word " * number)


def _items(folder: Path, items: int, steps: int) -> Cost:
    shutil.rmtree(folder / ".pyplyne", ignore_errors=True)
    cost = process([PYPLYNE, "run", "items.ply", "--jobs", "2", "-p", f"items={items}", "-p", f"steps={steps}"], folder)
    assert len((folder / "results.csv").read_text().split()) == items + 1
    return cost


def _growth(folder: Path) -> Row:
    costs = side_by_side({"few": lambda: _items(folder, FEW, 1), "many": lambda: _items(folder, MANY, 1)}, rounds=1)
    return Row(f"{MANY:,} small Python items", costs["many"].seconds, f"{FEW:,} items", costs["few"].seconds, 11)


def _busy_items(folder: Path) -> Row:
    rivals = {
        "ours": lambda: _items(folder, BUSY_ITEMS, BUSY_STEPS),
        "pool": lambda: process([sys.executable, "pool.py", BUSY_ITEMS, BUSY_STEPS], folder),
    }
    costs = side_by_side(rivals, rounds=2)
    assert (folder / "results.csv").read_text() == (folder / "pool.csv").read_text()
    work = f"{BUSY_ITEMS} CPU-bound Python items, --jobs 2"
    return Row(work, costs["ours"].seconds, "ProcessPoolExecutor", costs["pool"].seconds, 1.15)
