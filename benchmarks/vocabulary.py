"""Work that a careless plan makes quadratic, beside a DuckDB script."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.events import events
from benchmarks.harness import Row, side_by_side
from benchmarks.jobs import Job, run_duckdb, run_ours

ROWS = 10_000_000

TIME_WINDOW = Job(
    "Seven-day total by user",
    {"events": events},
    """
read_parquet("{events}")
  |> mutate(week = rolling_sum(cents, days(7)), by=user, order=time)
  |> write_parquet("weeks.parquet")
""",
    {
        "weeks": """
            SELECT *, sum(cents) OVER (
                PARTITION BY user ORDER BY time RANGE INTERVAL 7 DAY - INTERVAL 1 MICROSECOND PRECEDING
            )::BIGINT AS week
            FROM '{events}'"""
    },
)
JOBS = [(TIME_WINDOW, ROWS)]


def measure(data):
    for job, rows in JOBS:
        with tempfile.TemporaryDirectory() as name:
            job.write(folder := Path(name), rows)
            rivals = {"ours": partial(run_ours, folder), "DuckDB": partial(run_duckdb, folder)}
            ours, theirs = side_by_side(rivals).values()
            job.assert_same(folder)
        work = f"{job.title}, {rows / 1e6:g}M rows"
        yield Row(work, ours.seconds, "DuckDB", theirs.seconds, at_most=1.5)
        yield Row(f"{work}, memory", ours.megabytes, "DuckDB", theirs.megabytes, unit="MB")
