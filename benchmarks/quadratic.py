"""Work that a careless plan makes quadratic, beside a DuckDB script."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.events import DAYS, START, events
from benchmarks.harness import Row, side_by_side
from benchmarks.jobs import Job, generated, run_duckdb, run_ours

ROWS, RANGES = 10_000_000, 10_000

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


def _campaigns(rows: int) -> Path:
    """Ranges of time that overlap, so that an event is in one or two."""

    def piece(start: int, count: int) -> pl.DataFrame:
        length = DAYS * 86_400_000_000 // RANGES
        starts = START + np.arange(count) * length
        return pl.DataFrame({"campaign": np.arange(count), "starts": starts, "ends": starts + length * 11 // 10})

    return generated("campaigns.parquet", RANGES, piece)


RANGE_JOIN = Job(
    f"Join with {RANGES:,} ranges",
    {"events": events, "campaigns": _campaigns},
    """
read_parquet("{events}")
  |> join(read_parquet("{campaigns}"), on = starts <= time < ends)
  |> write_parquet("matched.parquet")
""",
    {"matched": "FROM '{events}' JOIN '{campaigns}' ON starts <= time AND time < ends"},
)
JOBS = [(TIME_WINDOW, ROWS), (RANGE_JOIN, ROWS // 2)]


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
