"""Jobs on 40 million events within 1 GB, beside DuckDB under the same limit. One round, as each takes many seconds.

`python -m benchmarks.memory ROWS MEMORY [WORD...]` runs the jobs with such a word in their titles, and shows CPU time.
"""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from benchmarks import events
from benchmarks.any_shape import brief, mean_of
from benchmarks.harness import DATA, Cost, Row
from benchmarks.jobs import Job, run_duckdb, run_ours

ROWS, MEMORY, MOST_MEGABYTES = 40_000_000, "1GB", 1250e6 / 2**20
GROUPS = Job(
    "A group for each row",
    {"events": events.events},
    """
read_parquet("{events}")
  |> group_by(note)
  |> summarize(id = min(id), cents = sum(cents))
  |> write_parquet("notes.parquet")
""",
    {"notes": "SELECT note, min(id) AS id, sum(cents) AS cents FROM '{events}' GROUP BY note"},
)
DISTINCT = Job(
    "Distinct rows",
    {"events": events.events},
    'read_parquet("{events}") |> distinct() |> write_parquet("distinct.parquet")',
    {"distinct": "SELECT DISTINCT * FROM '{events}'"},
)
TARGETED = [events.SORT, events.SESSIONS, events.JOIN, events.LATEST]
IN_ORDER_OF_ID = [events.JOIN, GROUPS, DISTINCT]  # ours are, where DuckDB's rows come in any order


def compare(job: Job, rows: int, memory: str) -> tuple[Cost, Cost]:
    with tempfile.TemporaryDirectory(dir=DATA) as name:  # DuckDB spills there, so it must be on disk
        job.write(folder := Path(name), rows)
        costs = run_ours(folder, "--memory", memory), run_duckdb(folder, f"SET memory_limit = '{memory}';")
        [output] = job.queries
        ours, theirs = (pl.scan_parquet(place / f"{output}.parquet") for place in (folder, folder / "duckdb"))
        assert _digest(ours, job.ordered) == _digest(theirs.cast(ours.collect_schema()), job.ordered), job.title
        assert job not in IN_ORDER_OF_ID or ours.select("id").collect()["id"].is_sorted(), job.title
    return costs


def _digest(rows: pl.LazyFrame, ordered: bool) -> tuple[int, int]:
    """Adding up hashes takes no memory."""
    return (
        (rows.with_row_index() if ordered else rows).select(pl.len(), pl.struct(pl.all()).hash().sum()).collect().row(0)
    )


def measure(data: Path) -> Iterable[Row]:
    times = []
    for job in (*TARGETED, GROUPS, DISTINCT):
        ours, theirs = compare(job, ROWS, MEMORY)
        title = f"{job.title}, 40M events in 1 GB"
        times.append(Row(title, ours.seconds, "DuckDB", theirs.seconds, 2 if job in TARGETED else None))
        yield times[-1]
        yield Row(f"{title}, peak memory", ours.anonymous_megabytes, at_most=MOST_MEGABYTES, unit="MB")
        if job is TARGETED[-1]:
            yield mean_of("These four in 1 GB, geometric mean", times, 1.0)


if __name__ == "__main__":
    for each in (*TARGETED, GROUPS, DISTINCT):
        if any(word.lower() in each.title.lower() for word in sys.argv[3:] or [""]):
            print(brief(each, *compare(each, int(sys.argv[1]), sys.argv[2])), flush=True)
