"""Jobs that need a shuffle, on two Dask workers of 1.5 GB, beside `dask.dataframe`. Also what a task and a byte cost.

Each is run once, as a whole process on a cluster that is up. BENCH_EVENTS sets the number of events.
"""

import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from distributed import Client, LocalCluster, get_task_stream

from benchmarks import events
from benchmarks.harness import DATA, Cost, Row, process
from benchmarks.jobs import Job, run_ours
from pyplyne.cluster.exchange import Exchange, partition_count
from pyplyne.cluster.scans import split_source
from pyplyne.cluster.tasks import TaskRunner
from pyplyne.formats.columnar import open_parquet

ROWS = int(os.environ.get("BENCH_EVENTS", "40_000_000"))
LIMIT = 1_500_000_000
PEER_LIMIT = 6_000_000_000  # in its favour
TASKS, MANY_BUCKETS = 200, 1000

# It writes a folder of files, and keeps no order but a sort's.
PEER = """
import sys, pandas as pd, dask.dataframe as dd, distributed
client = distributed.Client(sys.argv[1])
events = dd.read_parquet("{events}", split_row_groups=8)
{code}
result.to_parquet("peer", compression="zstd", write_index=False)
"""
PEER_SESSIONS = """
def sessions(rows):
    rows = rows.sort_values("time")
    rows["starts"] = ~(rows.groupby("user").time.diff() <= pd.Timedelta(minutes=30))
    totals = dict(sessions=("starts", "sum"), pages=("page", "nunique"), cents=("cents", "sum"))
    return rows.groupby("user").agg(**totals).reset_index()
result = events[["user", "time", "page", "cents"]].shuffle("user").map_partitions(sessions)
"""
PEER_LATEST = """
latest = lambda rows: rows.sort_values("time").drop_duplicates("user", keep="last")
result = events.map_partitions(latest).shuffle("user").map_partitions(latest)
"""
PEER_JOBS = [
    (events.SORT, 'result = events.sort_values(["user", "time"])'),
    (events.SESSIONS, PEER_SESSIONS),
    (events.JOIN, 'result = events.merge(dd.read_parquet("{payments}", split_row_groups=8), on="id")'),
    (events.LATEST, PEER_LATEST),
]
# The busiest user's events all match one payment.
JOIN_BY_USER = events.JOIN._replace(
    pipeline=events.JOIN.pipeline.replace("), on=id)", ") |> rename(user = id), on=user)")
)


class Digest(NamedTuple):
    """Sums of the rows' hashes, which take no memory."""

    rows: int
    unordered: int
    ordered: int


class Outcome(NamedTuple):
    cost: Cost
    share: float  # of the tasks' time, on the busiest worker
    lost: int  # workers


def measure(data: Path) -> Iterable[Row]:
    with tempfile.TemporaryDirectory(dir=DATA) as name:
        folder = Path(name)
        theirs = {job.title: _peer(job, code, folder) for job, code in PEER_JOBS}
        with _cluster(LIMIT) as client:
            yield from _unit_costs(client, folder)
            shares = []
            for job, _ in PEER_JOBS:
                expected = _local(job, folder)
                ours = _spread(client, folder, expected)
                cost, digest = theirs[job.title]
                assert (digest.rows, digest.unordered) == (expected.rows, expected.unordered) and not ours.lost
                shares.append(ours.share)
                yield Row(f"Cluster: {job.title}", ours.cost.seconds, "dask.dataframe", cost.seconds, 0.8)
                if job is events.JOIN:
                    killed = _spread(client, folder, expected, kill_after=ours.cost.seconds / 2)
                    assert killed.lost == 1
                    yield Row(f"Cluster: {job.title}, a worker killed midway", killed.cost.seconds)
            yield Row("Cluster: the busier worker's share of the work, at most", 100 * max(shares), unit="%")
            for job in (events.SORT, events.SESSIONS, JOIN_BY_USER, events.LATEST):
                skewed = job._replace(inputs={**job.inputs, "events": events.skewed_events})
                ours = _spread(client, folder, _local(skewed, folder))
                assert not ours.lost
                yield Row(f"Cluster: {job.title}, one key in a third of the rows", ours.cost.seconds)


@contextmanager
def _cluster(memory: int) -> Iterator[Any]:
    """Dask kills a worker that nears its limit."""
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "silence_logs": 50}
    with (
        LocalCluster(host="127.0.0.1", n_workers=2, threads_per_worker=1, memory_limit=memory, **quiet) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def _digest(folder: Path) -> Digest:
    hashes = pl.scan_parquet(folder / "*.parquet").select(row=pl.struct(pl.all()).hash()).with_row_index()
    return Digest(*hashes.select(pl.len(), pl.col.row.sum(), both=pl.struct(pl.all()).hash().sum()).collect().row(0))


def _clear(folder: Path) -> None:
    for path in folder.glob("*.parquet"):
        path.unlink()


def _local(job: Job, folder: Path) -> Digest:
    job.write(folder, ROWS)
    _clear(folder)
    run_ours(folder, "--no-cache")
    return _digest(folder)


def _peer(job: Job, code: str, folder: Path) -> tuple[Cost, Digest]:
    paths = {name: make(ROWS).resolve() for name, make in job.inputs.items()}
    (folder / "peer.py").write_text(PEER.replace("{code}", code).format(**paths))
    with _cluster(PEER_LIMIT) as client:
        client.run(__import__, "dask.dataframe")
        cost = process([sys.executable, "peer.py", client.scheduler.address], folder)
    digest = _digest(folder / "peer")
    shutil.rmtree(folder / "peer")
    return cost, digest


def _spread(client: Any, folder: Path, expected: Digest, kill_after: float | None = None) -> Outcome:
    _clear(folder)
    client.wait_for_workers(2)
    before = set(client.run(os.getpid).values())
    with get_task_stream(client) as stream, ThreadPoolExecutor() as pool:
        run = pool.submit(run_ours, folder, "--scheduler", client.scheduler.address)
        if kill_after:
            time.sleep(kill_after)
            os.kill(min(before), signal.SIGKILL)
        cost = run.result()
    assert _digest(folder) == expected and not list(folder.glob(".pyplyne/.cluster*"))
    busy = Counter[str]()
    for task in stream.data:
        busy[task["worker"]] += sum(span["stop"] - span["start"] for span in task["startstops"])
    return Outcome(cost, max(busy.values()) / busy.total(), len(before - set(client.run(os.getpid).values())))


def _timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _unit_costs(client: Any, folder: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=folder) as shared:
        tasks = TaskRunner(client, shared)
        groups = [[pl.LazyFrame({"x": [number]}).select(pl.col("x").sum())] for number in range(TASKS)]
        tasks.collect(groups[:10], [True] * 10)  # the workers import Polars
        yield Row("Cluster: an empty task", _timed(lambda: tasks.collect(groups, [True] * TASKS)) / TASKS)

        source, exchange = open_parquet(str(events.events(ROWS // 10))), Exchange(tasks, ())
        table = exchange.stored(split_source(source, source.schema.names())).shared()

        def shuffle(buckets: int) -> float:
            return _timed(lambda: exchange.stored(exchange.by_hash(table, ["id"], buckets, ordered=True)))

        def scatter(buckets: int) -> float:
            return _timed(lambda: exchange.by_hash(table, ["id"], buckets, ordered=True))

        few = partition_count(table.size)
        yield Row("Cluster: a GB of rows, shuffled and stored again", shuffle(few) / table.size * 1e9)
        files = (MANY_BUCKETS - few) * len(table.partitions)
        yield Row("Cluster: writing one more exchange file", (scatter(MANY_BUCKETS) - scatter(few)) / files)
        last = exchange.whole(table).sink_parquet(os.path.join(shared, "all"), lazy=True)
        seconds = _timed(lambda: tasks.collect([[last]], [True]))
        yield Row("Cluster: a GB of rows, written to one Parquet file", seconds / table.size * 1e9)
