"""A run inside someone else's program, which keeps its signals, and which may itself be a run of this pipeline."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from contextvars import ContextVar
from types import FrameType

from pyplyne.batch.execution import Execution
from pyplyne.batch.run_lock import GLANCE_SECONDS, RunLock
from pyplyne.batch.supervisor import RecordedRun, supervised
from pyplyne.diagnostics import UsageError, with_hint
from pyplyne.runner.record import RunRecord

STUCK_SECONDS = 60.0


class _CallScope:
    """What a call holds on behalf of all the code that it runs, or waits for in another thread."""

    def __init__(self, run: RecordedRun | None = None) -> None:
        self.run = run
        self.directory = threading.RLock()  # at which that code takes turns with the working directory
        self.thread = threading.get_ident()
        self.depth = len(list(_frames(sys._getframe(2))))  # so many frames are the caller's own
        self.older = set(threading.enumerate())
        self.stuck_since: float | None = None  # it has been seen waiting for a thread ever since

    def awaits_this_thread(self) -> bool:
        """Raises UsageError if it may have done so for long, by means that don't show for which."""
        top = sys._current_frames().get(self.thread)
        if top is None or top.f_globals is not vars(threading):
            self.stuck_since = None
            return False
        own = {id(threading.current_thread())}
        for frame in _frames(sys._getframe()):
            is_pools = frame.f_globals.get("__name__") == "concurrent.futures.thread"
            if is_pools and (future := getattr(frame.f_locals.get("self"), "future", None)):
                own.add(id(future))
        for frame in list(_frames(top))[: -self.depth]:
            for value in list(frame.f_locals.values()):
                items = list(value) if type(value) in (list, set) else [value]
                if not own.isdisjoint(map(id, items)):
                    return True
        since = self.stuck_since = self.stuck_since or time.monotonic()
        if threading.current_thread() not in self.older and time.monotonic() - since > STUCK_SECONDS:
            error = UsageError("this thread waits for a run that is waiting for a thread, perhaps this one")
            raise with_hint(error, "if it is part of that run, start it through contextvars.copy_context().run")
        return False


_directory_lock = threading.RLock()
_entered: ContextVar[tuple[_CallScope, ...]] = ContextVar("call_scopes", default=())
_open: list[_CallScope] = []  # in all threads


def run_embedded(execution: Execution) -> RunRecord:
    run = RecordedRun(execution, _is_inside_holder)
    with _inside(_CallScope(run)):
        try:
            return run.close(run.start())
        finally:
            run.release()


@contextmanager
def working_in(folder: str) -> Iterator[None]:
    """The program's Python opens relative paths too, so nothing less than the process's own directory will do."""
    while True:
        with_own_directory = [each for each in list(_open) if not each.run]
        lock = next((each.directory for each in reversed(with_own_directory) if _is_inside(each)), _directory_lock)
        if lock.acquire(timeout=GLANCE_SECONDS):
            break
    try:
        with chdir(folder), _inside(_CallScope()):
            yield
    finally:
        lock.release()


@contextmanager
def _inside(scope: _CallScope) -> Iterator[None]:
    token = _entered.set((*_entered.get(), scope))
    _open.append(scope)
    try:
        yield
    finally:
        _open.remove(scope)
        _entered.reset(token)


def _is_inside(scope: _CallScope) -> bool:
    return scope in _entered.get() or scope.thread == threading.get_ident() or scope.awaits_this_thread()


def _is_inside_holder(lock: RunLock) -> bool:
    """Then waiting for the lock would never end."""

    def holds(run: RecordedRun | None) -> bool:
        return bool(run and any(held.path == lock.path and held.is_held for held in run.locks))

    holders = (each for each in list(_open) if holds(each.run))
    return any(map(holds, supervised)) or any(map(_is_inside, holders)) or lock.is_ancestors()


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back
