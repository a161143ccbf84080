"""Common jobs of other shapes than the mart, as whole processes with default settings, beside a DuckDB script.

`python -m benchmarks.any_shape ROWS [WORD...]` runs the jobs with such a word in their titles once, and shows CPU time.
"""

import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from benchmarks import db_benchmark, events
from benchmarks.harness import ROUNDS, Cost, Row, side_by_side
from benchmarks.jobs import Job, call_duckdb, call_ours, run_duckdb, run_ours

ROWS = 10_000_000
TUNED = [events.LATEST, events.TOP, events.SESSIONS, events.SORT, db_benchmark.GROUP_BY, events.NESTED, events.GZIP]
LATER = [db_benchmark.JOINS, events.VISITORS, events.BUSIEST, events.STRINGS, events.PIVOT, events.AS_OF]


def compare(job: Job, rows: int, rounds: int, runs: Sequence[Callable[[Path], object]]) -> list[Cost]:
    """The median of three rounds passes over a cold first one."""
    with tempfile.TemporaryDirectory() as name:
        job.write(folder := Path(name), rows)
        costs = side_by_side({run.__name__: partial(run, folder) for run in runs}, rounds, warm_up=False)
        job.assert_same(folder)
    return list(costs.values())


def measure(data: Path) -> Iterable[Row]:
    rounds, times = min(ROUNDS, 3), []
    for job in TUNED:
        ours, theirs = compare(job, ROWS, rounds, [run_ours, run_duckdb])
        times.append(Row(job.title, ours.seconds, "DuckDB", theirs.seconds, 1.5))
        yield times[-1]
        memory = ours.anonymous_megabytes, "DuckDB", theirs.anonymous_megabytes
        yield Row(f"{job.title}, peak memory", *memory, 1.5, "MB")
    yield mean_of("These seven, geometric mean", times, 0.9)
    commands, calls = [], []
    for job in LATER:
        costs = [cost.seconds for cost in compare(job, ROWS, rounds, [run_ours, run_duckdb, call_ours, call_duckdb])]
        commands.append(Row(f"{job.title}, command", costs[0], "DuckDB", costs[1]))
        calls.append(Row(f"{job.title}, Python API", costs[2], "DuckDB", costs[3]))
        yield from (commands[-1], calls[-1])
    yield mean_of("These six, command, geometric mean", commands)
    yield mean_of("These six, Python API, geometric mean", calls)


def mean_of(work: str, rows: list[Row], at_most: float | None = None) -> Row:
    ours, theirs = geometric_mean(row.ours for row in rows), geometric_mean(row.theirs for row in rows)
    return Row(work, ours, "DuckDB", theirs, at_most)


def brief(job: Job, ours: Cost, theirs: Cost) -> str:
    ratio = ours.cpu_seconds / theirs.cpu_seconds
    return f"{job.title}: {ratio:.2f}x the CPU | {_in_words(ours)} | DuckDB: {_in_words(theirs)}"


def _in_words(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s, {cost.cpu_seconds:.2f} s of CPU, {cost.anonymous_megabytes:.0f} MB"


if __name__ == "__main__":
    for each in TUNED + LATER:
        if any(word.lower() in each.title.lower() for word in sys.argv[2:] or [""]):
            print(brief(each, *compare(each, int(sys.argv[1]), 1, [run_ours, run_duckdb])), flush=True)
