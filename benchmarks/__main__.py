"""Runs the benchmarks that are named, or all of them, and prints the rows of the table in docs/performance.md."""

import json
import sys
from importlib import import_module

from benchmarks.harness import DATA, Row, tpch_data

NAMES = [
    "mart",
    "any_shape",
    "memory",
    "quadratic",
    "growth",
    "graphs",
    "shapes",
    "tpch",
    "reading",
    "databases",
    "loads",
    "sequences",
    "editor",
    "interactive",
    "batch",
    "ui",
    "cluster",
    "steps",
    "unit_tests",
]


def amount(value: float, unit: str) -> str:
    if unit == "s" and value < 0.1:
        value, unit = value * 1000, "ms"
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def line(row: Row) -> str:
    peer, ratio = (f"{row.peer}: {amount(row.theirs, row.unit)}", f"{row.figure:.2f}x") if row.theirs else ("", "")
    target = "" if row.at_most is None else f"{row.at_most:g}x" if row.theirs else amount(row.at_most, row.unit)
    missed = " **missed**" if row.at_most is not None and row.figure > row.at_most else ""
    return f"| {row.work} | {amount(row.ours, row.unit)} | {peer} | {ratio} | {target}{missed} |"


data = tpch_data()
print("| Work | PyPlyne | Beside | Ratio | At most |\n|---|--:|---|--:|---|")
for name in sys.argv[1:] or NAMES:
    rows = []
    for row in import_module(f"benchmarks.{name}").measure(data):
        print(line(row), flush=True)
        rows.append(row)
    (DATA / f"{name}.json").write_text(json.dumps(rows))
