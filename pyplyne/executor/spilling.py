"""Holds Polars to the memory budget, and keeps tables on disk."""

import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO
from weakref import WeakSet

import polars as pl

from pyplyne import observation
from pyplyne.budget import budget_bytes
from pyplyne.plan.polars_internals import SpillLimits, is_out_of_disk, set_spill_limits
from pyplyne.processes.trees import remove_on_death
from pyplyne.stores.spill_folder import SpillError, no_room, spill_folder

if sys.platform != "win32":
    import resource

_POLARS_SHARE = 0.7  # of the budget. Polars counts every frame, ours too, but not Python or what its allocator keeps
_UNCOUNTED_BYTES = 100e6
_DISK_MARGIN_BYTES = 16e6
_WATCH_SECONDS = 0.05
_PROBE_BYTES = 1 << 16

_limits: list[SpillLimits] = []  # of the passes under way, in any thread
_limits_lock = threading.Lock()
_is_watching = threading.Event()
_unfinished: "WeakSet[Spill]" = WeakSet()


@contextmanager
def within_budget() -> Iterator[None]:
    """Polars' limits are the whole process's, so they are lifted again for the program that may have called us."""
    with observation.unobserved(), _limits_lock:
        folder = spill_folder()
        # An idle process's may have been tidied away. Polars uses the inner one, and a sandbox can't change its mode.
        for each in (folder, os.path.join(folder, str(os.getpid()))):
            os.makedirs(each, 0o700, exist_ok=True)
        share = _POLARS_SHARE * budget_bytes()
        limits = SpillLimits(max(share / 2, share - _UNCOUNTED_BYTES), folder, _disk_room(folder))
        set_spill_limits(limits)
        _limits.append(limits)
    try:
        yield
    finally:
        with observation.unobserved(), _limits_lock:
            _limits.remove(limits)
            set_spill_limits(_limits[-1] if _limits else None)


def _disk_room(folder: str) -> float:
    """Polars stops at its own limit. At the disk's, it would print a crash and go on in memory."""
    room = max(0.0, shutil.disk_usage(folder).free - _DISK_MARGIN_BYTES)
    if sys.platform != "win32" and 0 <= (largest_file := resource.getrlimit(resource.RLIMIT_FSIZE)[0]) < budget_bytes():
        return min(room, largest_file)
    return room


def prepare_to_spill() -> None:
    """This takes a moment, so it is for queries that may need it. Without it, the next run still clears up."""
    with observation.unobserved(), _limits_lock:
        if _limits and not _is_watching.is_set():
            remove_on_death(folder := spill_folder())
            _is_watching.set()
            threading.Thread(target=_watch_disk, args=[folder], daemon=True).start()


def _watch_disk(folder: str) -> None:
    """Outputs, our own spills and other programs fill it too."""
    while True:
        time.sleep(_WATCH_SECONDS)
        with observation.unobserved(), _limits_lock, suppress(OSError):
            if not _limits:
                return _is_watching.clear()
            if shutil.disk_usage(folder).free < _DISK_MARGIN_BYTES:
                set_spill_limits(_limits[-1]._replace(disk_bytes=0))


@contextmanager
def noticing_full_disk() -> Iterator[None]:
    try:
        yield
    except SpillError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        if reason := "there is no room left" if is_out_of_disk(error) else _why_unwritable():
            raise no_room(reason) from None
        raise


def _why_unwritable() -> str | None:
    """An error of Polars doesn't say which file it couldn't write."""
    for spill in list(_unfinished):
        if not spill.file.closed:
            try:
                for _ in range(2):  # the first may be cut short instead
                    os.write(spill.file.fileno(), bytes(_PROBE_BYTES))
            except OSError as error:
                return error.strerror
    return None


@contextmanager
def writing_spill() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise no_room(error.strerror or str(error)) from None


def spill_file() -> IO[bytes]:
    """It has no name, so nothing is left behind however the process ends."""
    with observation.unobserved(), writing_spill():
        return tempfile.TemporaryFile(dir=spill_folder())


class Spill:
    """A table kept on disk."""

    def __init__(self) -> None:
        self.file = spill_file()

    def sink(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        _unfinished.add(self)
        return frame.sink_ipc(self.file, lazy=True)

    def scan(self) -> pl.LazyFrame:
        with self.file:  # Polars keeps a descriptor of its own
            self.file.seek(0)
            return pl.scan_ipc(self.file)
