"""The lock on one pipeline with one set of parameters. Its note stands in for the history until the run ends."""

import json
import os
from collections.abc import Sequence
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

    def take(self, *, wait: bool) -> bool:
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        if taken := self.acquire(float("inf") if wait else GLANCE_SECONDS):
            self.record_death()
            survey(self.folder, besides=self.path)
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
        note = self.note()
        return f"another run (process {note.process})" if note else "another run"

    def announce(self, note: LockNote) -> None:
        self.write(json.dumps(note._asdict()).encode())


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
