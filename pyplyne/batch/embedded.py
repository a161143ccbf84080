"""A run inside someone else's program, which keeps its signals, and which may itself be a run of this pipeline."""

import sys
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from pyplyne.batch.execution import Execution
from pyplyne.batch.run_lock import RunLock
from pyplyne.batch.supervisor import RecordedRun, supervised
from pyplyne.runner.record import RunRecord

_THREAD_STARTS = frozenset({"_thread.start_new_thread", "_thread.start_joinable_thread"})


class _Enclosure:
    """What a call holds on behalf of all the code that it runs, in any thread. It is emptied when the call ends."""

    def __init__(self, run: RecordedRun | None = None, directory: "threading.RLock | None" = None) -> None:
        self.run = run
        self.directory = directory  # the lock at which that code takes turns with the working directory


_directory_lock = threading.RLock()
_entered: ContextVar[tuple[_Enclosure, ...]] = ContextVar("enclosures", default=())
_inherited: WeakKeyDictionary[threading.Thread, tuple[_Enclosure, ...]] = WeakKeyDictionary()


def run_embedded(execution: Execution) -> RunRecord:
    run = RecordedRun(execution, _is_inside_holder)
    with _inside(_Enclosure(run)):
        try:
            return run.close(run.start())
        finally:
            run.release()


@contextmanager
def working_in(folder: str) -> Iterator[None]:
    """The program's Python opens relative paths too, so nothing less than the process's own directory will do."""
    lock = next((each.directory for each in reversed(_enclosures()) if each.directory), _directory_lock)
    with lock, chdir(folder), _inside(_Enclosure(directory=threading.RLock())):
        yield


@contextmanager
def _inside(enclosure: _Enclosure) -> Iterator[None]:
    _follow_threads()
    token = _entered.set((*_enclosures(), enclosure))
    try:
        yield
    finally:
        enclosure.run = enclosure.directory = None
        _entered.reset(token)


def _enclosures() -> tuple[_Enclosure, ...]:
    return _entered.get() or _inherited.get(threading.current_thread(), ())


@cache
def _follow_threads() -> None:
    """A new thread gets no context, but Python tells of its start in the thread that starts it."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _THREAD_STARTS and isinstance(thread := getattr(arguments[0], "__self__", None), threading.Thread):
            _inherited[thread] = _enclosures()

    sys.addaudithook(hear)


def _is_inside_holder(lock: RunLock) -> bool:
    """Then waiting for the lock would never end."""
    runs = [*supervised, *(each.run for each in _enclosures() if each.run)]
    return any(held.path == lock.path for run in runs for held in run.locks if held.is_held) or lock.is_ancestors()
