"""Hands orders to workers. A thread attends to each, and stores its results whatever the run is busy with."""

import os
import signal
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from pyplyne.cache.calls import CallCache
from pyplyne.processes.child import Child, ChildGone
from pyplyne.runner.workers.orders import CallReply, Common, Failure, Order
from pyplyne.runner.workers.worker import serve

CLEANING_UP_SECONDS = 2.0  # that an interrupted worker gets


class WorkerDied(RuntimeError):
    pass


class _Workers:
    """A process for each thread that asks."""

    def __init__(self) -> None:
        self._children: dict[int, Child] = {}
        self._sent: dict[Child, Common] = {}
        self._lock, self._closed = threading.Lock(), False

    def perform(self, order: Order) -> CallReply:
        assert order.common
        thread, surroundings = threading.get_ident(), order.common.surroundings
        with self._lock:
            if self._closed:
                return CallReply(declined="the run has ended")
            if (child := self._children.get(thread)) is None or child.poll() is not None:
                child = self._children[thread] = Child(serve, surroundings, environment=surroundings.environment)
            is_known, self._sent[child] = self._sent.get(child) == order.common, order.common
        child.send(order._replace(common=None) if is_known else order)
        try:
            return child.receive()  # type: ignore[no-any-return]
        except ChildGone as ending:
            return CallReply(failure=Failure.of(WorkerDied(f"its worker {ending}")))

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for child in self._children.values():
            child.ask_to_stop(signal.SIGINT)
        for child in self._children.values():
            child.end_within(CLEANING_UP_SECONDS)


_on_this_machine: dict[str, _Workers] = {}  # in a Dask worker, by run


def _perform_for(run: str, order: Order) -> CallReply:
    """A call takes over a process's streams, directory and environment, which Dask's own has to keep."""
    return _on_this_machine.setdefault(run, _Workers()).perform(order)


def _close_for(run: str) -> None:
    _on_this_machine.setdefault(run, _Workers()).close()


class WorkerPool:
    def __init__(self, size: int, keeper: CallCache, cluster: Any = None) -> None:
        """`keeper` is for this pool alone. With a Dask client for `cluster`, that has the workers."""
        self._threads = ThreadPoolExecutor(max(1, sum(cluster.nthreads().values())) if cluster else size)
        self._keeper, self._keeping = keeper, threading.Lock()
        self._cluster, self._run, self._workers = cluster, os.urandom(8).hex(), _Workers()
        self._remote: set[Any] = set()

    def submit(self, order: Order) -> "Future[CallReply]":
        return self._threads.submit(self._perform, order)

    def _perform(self, order: Order) -> CallReply:
        reply = self._perform_remotely(order) if self._cluster else self._workers.perform(order)
        if reply.attempt and not reply.failure:
            with self._keeping:
                return reply._replace(
                    attempt=reply.attempt._replace(result=self._keeper.keep(order.key, reply.attempt))
                )
        return reply

    def _perform_remotely(self, order: Order) -> CallReply:
        self._remote.add(future := self._cluster.submit(partial(_perform_for, self._run, order), pure=False))
        try:
            return future.result()  # type: ignore[no-any-return]
        except Exception as error:
            return CallReply(failure=Failure.of(WorkerDied(f"the cluster lost it ({type(error).__name__}: {error})")))
        finally:
            self._remote.discard(future)

    def finish(self) -> None:
        """Lets the calls that have begun run to their end."""
        self._threads.shutdown(cancel_futures=True)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._workers.close()
        if self._cluster:
            with suppress(Exception):  # it may be gone
                self._cluster.run(_close_for, self._run)
                self._cluster.cancel(list(self._remote))
        self._threads.shutdown()
        self._keeper.store.close()
