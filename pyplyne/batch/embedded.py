"""A run inside someone else's program, which keeps its signals, and which may itself be a run of this pipeline."""

import os
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar

from pyplyne.batch.execution import Execution
from pyplyne.batch.run_lock import RunLock
from pyplyne.batch.supervisor import RecordedRun, supervised
from pyplyne.runner.record import RunRecord

_enclosing: ContextVar[tuple[RecordedRun, ...]] = ContextVar("enclosing runs", default=())


def run_embedded(execution: Execution) -> RunRecord:
    run = RecordedRun(execution, _is_inside_holder)
    token = _enclosing.set((*_enclosing.get(), run))
    try:
        return run.close(run.start())
    finally:
        run.release()
        _enclosing.reset(token)


def _is_inside_holder(lock: RunLock) -> bool:
    """Then waiting for the lock would never end."""
    if any(
        run.lock and run.lock is not lock and run.lock.path == lock.path for run in (*supervised, *_enclosing.get())
    ):
        return True
    note = lock.note()
    return note is not None and note.process in _ancestors()


def _ancestors() -> Iterator[int]:
    """Beyond the parent, only Linux tells."""
    process = os.getppid()
    with suppress(OSError):
        while process:
            yield process
            with open(f"/proc/{process}/stat", "rb") as file:
                process = int(file.read().rpartition(b")")[2].split()[1])
