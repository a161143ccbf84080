"""The lock on one pipeline with one set of parameters. Its note stands in for the history until the run ends."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from pyplyne.batch.history import HistoryEntry, RunHistory, RunStart
from pyplyne.batch.state import StateError
from pyplyne.cache.digests import digest
from pyplyne.runner.locks import Lock
from pyplyne.runner.record import RunRecord

GLANCE_SECONDS = 0.1  # whoever looks for dead runs holds a free lock for a moment
_NOTE = ".run-1"  # the ending has the format's version


class LockNote(NamedTuple):
    entry: RunStart
    params: dict[str, object]
    outputs: Sequence[str]  # whose staged files are left over if it dies
    process: int


class RunLock(Lock):
    @classmethod
    def of(cls, folder: str, pipeline: str, identity: str) -> Self:
        return cls(os.path.join(folder, "locks", digest(pipeline, identity) + _NOTE))

    @property
    def folder(self) -> str:
        return os.path.dirname(os.path.dirname(self.path))

    def take(self) -> bool:
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        if taken := self.acquire(GLANCE_SECONDS):
            self.record_death()
        return taken

    def note(self) -> LockNote | None:
        with suppress(ValueError, LookupError, TypeError):  # it may be empty, or cut off
            note = LockNote(**json.loads(self.read()))
            return note._replace(entry=RunStart(*note.entry[:3]), process=int(note.process))
        return None

    def record_death(self) -> None:
        """Call it on acquiring the lock, when any note is that of a run that died."""
        if note := self.note():
            record = RunRecord.killed("the process died before the run had ended")
            record.params = note.params
            with suppress(ValueError, TypeError, StateError):
                clear_staging(note.outputs)
                RunHistory(self.folder).add(note.entry, record)

    def holder(self) -> str:
        return f"another run (process {process})" if (process := self._process()) else "another run"

    def is_ancestors(self) -> bool:
        """Whether its holder started this process."""
        return (self._process() or 0) in _ancestors()

    def _process(self) -> int | None:
        with suppress(ValueError, LookupError, TypeError):
            return int(json.loads(self.read())["process"])
        return None

    def announce(self, note: LockNote | None) -> None:
        """The lock of a file in a folder that is running has no note: the run is in the folder's history."""
        self.write(json.dumps(note._asdict() if note else {"process": os.getpid()}).encode())


def _ancestors() -> Iterator[int]:
    """Beyond the parent, only Linux tells."""
    process = os.getppid()
    with suppress(OSError):
        while process:
            yield process
            with open(f"/proc/{process}/stat", "rb") as file:
                process = int(file.read().rpartition(b")")[2].split()[1])


def survey(folder: str, besides: str = "") -> list[HistoryEntry]:
    """Records and clears up after the runs that were killed. Gives those still running."""
    running = []
    with suppress(OSError), os.scandir(os.path.join(folder, "locks")) as entries:
        for lock in [RunLock(entry.path) for entry in entries if entry.name.endswith(_NOTE) and entry.path != besides]:
            if lock.acquire():
                lock.record_death()
                lock.release()
            elif note := lock.note():
                running.append(HistoryEntry(None, note.entry, RunRecord(params=note.params)))
    return running


def clear_staging(outputs: Sequence[str]) -> None:
    from pyplyne.stores.staging import clear_leftovers

    for path in outputs:
        clear_leftovers(*os.path.split(os.path.realpath(path)))
