"""Draws docs/performance.svg from the last run of the mart benchmark."""

import json

import matplotlib
from matplotlib.figure import Figure

from benchmarks.harness import DATA, ROOT, Row

rows = [Row(*row) for row in json.loads((DATA / "mart.json").read_text())]
matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "mart", "font.family": "sans-serif"})
figure = Figure(figsize=(9, 2.6), layout="constrained")
for axes, name in zip(figure.subplots(1, 2), ("Parquet", "CSV"), strict=True):
    own = [row for row in rows if row.work == f"Mart on new data, {name}" and row.peer != "--no-cache"]
    seconds = dict(
        sorted([("PyPlyne", own[0].ours), *((row.peer, row.theirs) for row in own)], key=lambda bar: -bar[1])
    )
    colours = ["#2563eb" if rival == "PyPlyne" else "#cbd5e1" for rival in seconds]
    axes.bar_label(axes.barh(list(seconds), list(seconds.values()), color=colours), fmt="%.2f s", padding=3)
    axes.set_title(f"The mart from {name}", loc="left")
    axes.set_xticks([])
    axes.margins(x=0.18)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
figure.savefig(ROOT / "docs" / "performance.svg", metadata={"Date": None, "Creator": None})
