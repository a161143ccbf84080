"""The connection to a Dask cluster."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from pyplyne.cache.store import state_folder
from pyplyne.diagnostics import UsageError, hint_of, with_hint
from pyplyne.processes.trees import remove_on_death
from pyplyne.stores.extras import require
from pyplyne.stores.staging import Workspace

if TYPE_CHECKING:
    from pyplyne.executor.queue import JobQueue

CONNECT_SECONDS = 10
MOST_LOCAL_WORKERS = 4  # each one's Polars has threads of its own


@contextmanager
def connected(address: str, workers: int = MOST_LOCAL_WORKERS) -> Iterator[Any]:
    """A Dask client. For the address "local", of a new cluster with at most so many workers."""
    try:
        distributed = require("distributed", "dask")
    except ImportError as error:
        raise with_hint(UsageError(str(error)), hint_of(error)) from None
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # what matters is raised
    with ExitStack() as stack:
        cluster = stack.enter_context(_local_cluster(distributed, workers)) if address == "local" else address
        try:
            if address != "local":
                distributed.comm.get_address_host_port(address)  # a client that fails on this takes long to close
            client = distributed.Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            refusal = UsageError(f"can't reach a Dask scheduler at {address}: {error}")
            raise with_hint(refusal, "give tcp://HOST:PORT, or `local` for a cluster on this machine") from None
        yield stack.enter_context(client)


@contextmanager
def _local_cluster(distributed: Any, most: int) -> Iterator[Any]:
    """Its own certificates keep this machine's other users out, as whoever can connect can run code."""
    from dask.system import CPU_COUNT

    workers = min(most, max(CPU_COUNT, 2))
    with distributed.LocalCluster(
        host="127.0.0.1",
        security=True,
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=0,  # Dask can't spill what Polars holds, so a limit would only kill the query
        silence_logs=logging.CRITICAL,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # or else its health check takes port 8787
        env={"POLARS_MAX_THREADS": os.environ.get("POLARS_MAX_THREADS", str(max(1, CPU_COUNT // workers)))},
    ) as cluster:
        yield cluster


@contextmanager
def on_cluster(address: str, folder: str) -> Iterator[tuple[Any, "Callable[[JobQueue], None]"]]:
    """Gives a run's `cluster` and `prepare_queue`. Plans and tables pass through a folder beside the pipeline."""
    with connected(address) as client:
        from pyplyne.cluster.queries import ClusterQueries

        try:
            exchange = Workspace(state_folder(folder), "cluster")
        except OSError as error:
            raise UsageError(f"a cluster needs to share files in {folder}: {error.strerror}") from None

        remove_on_death(exchange.folder)

        def prepare(queue: "JobQueue") -> None:
            queue.queries = ClusterQueries(queue.queries, client, exchange.folder)

        try:
            yield client, prepare
        finally:
            exchange.remove()
