"""Deep and branched graphs over tiny data, which as one Polars plan would take minutes."""

import shutil
import tempfile
from pathlib import Path

from benchmarks.harness import PYPLYNE, Row, process, side_by_side

CHAIN = ['t0 = df [{"v": 0}]', *(f"t{i + 1} = t{i} |> mutate(v = v + 1) |> where(v > 0)" for i in range(1000))]
DIAMONDS = ['t0 = df [{"k": 1, "v": 0}]'] + [
    f"s{i} = t{i} |> group_by(k) |> summarize(w = count())\nt{i + 1} = t{i} |> join(s{i}, on=k) |> select(k, v = v + w)"
    for i in range(50)
]


def measure(data):
    for work, lines in (("1,000-node chain", CHAIN), ("50 stacked diamonds", DIAMONDS)):
        with tempfile.TemporaryDirectory() as folder:
            yield Row(work, side_by_side({work: first_run(Path(folder), lines)})[work].seconds, at_most=3)


def first_run(folder, lines):
    def run():  # with no compiled program to reuse either
        shutil.rmtree(folder / ".pyplyne", ignore_errors=True)
        (folder / "p.ply").write_text("\n".join(lines))
        return process([PYPLYNE, "p.ply"], folder, {"XDG_CACHE_HOME": str(folder / ".pyplyne" / "home")})

    return run
