"""Common jobs of other shapes than the mart, as whole processes with default settings, beside a DuckDB script.

`python -m benchmarks.any_shape ROWS [WORD...]` runs the jobs with such a word in their titles once, and shows CPU time.
"""

import sys
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from benchmarks import db_benchmark, events
from benchmarks.harness import ROUNDS, Cost, Row, side_by_side
from benchmarks.jobs import Job, run_duckdb, run_ours

ROWS = 10_000_000
TUNED = [events.LATEST, events.TOP, events.SESSIONS, events.SORT, db_benchmark.GROUP_BY, events.NESTED, events.GZIP]


def compare(job: Job, rows: int, rounds: int) -> tuple[Cost, Cost]:
    with tempfile.TemporaryDirectory() as name:
        job.write(folder := Path(name), rows)
        rivals = {"ours": partial(run_ours, folder), "theirs": partial(run_duckdb, folder)}
        ours, theirs = side_by_side(rivals, rounds).values() if rounds else (rival() for rival in rivals.values())
        job.assert_same(folder)
    return ours, theirs


def measure(data: Path) -> Iterable[Row]:
    times = []
    for job in TUNED:
        ours, theirs = compare(job, ROWS, min(ROUNDS, 2))
        times.append(Row(job.title, ours.seconds, "DuckDB", theirs.seconds, 1.5))
        yield times[-1]
        yield Row(
            f"{job.title}, peak memory", ours.anonymous_megabytes, "DuckDB", theirs.anonymous_megabytes, 1.5, "MB"
        )
    ours, theirs = geometric_mean(row.ours for row in times), geometric_mean(row.theirs for row in times)
    yield Row("These jobs, geometric mean", ours, "DuckDB", theirs, 0.9)


def _brief(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s, {cost.cpu_seconds:.2f} s of CPU, {cost.anonymous_megabytes:.0f} MB"


if __name__ == "__main__":
    for each in TUNED:
        if any(word.lower() in each.title.lower() for word in sys.argv[2:] or [""]):
            ours, theirs = compare(each, int(sys.argv[1]), rounds=0)
            ratio = ours.cpu_seconds / theirs.cpu_seconds
            print(f"{each.title}: {ratio:.2f}x the CPU | {_brief(ours)} | DuckDB: {_brief(theirs)}", flush=True)
