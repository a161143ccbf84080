"""The lock on one pipeline with one set of parameters. Its note stands in for the history until the run ends.

The note is the file's first line, and the run's journal follows.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from pyplyne.batch.history import HistoryEntry, RunHistory, RunProgram, RunStart
from pyplyne.batch.journal import replay
from pyplyne.batch.state import StateError
from pyplyne.cache.digests import digest
from pyplyne.runner.locks import Lock
from pyplyne.runner.record import OutputOutcome, RunRecord, Startup

if TYPE_CHECKING:  # an up-to-date run draws nothing
    from pyplyne.dag.render.description import GraphDescription

GLANCE_SECONDS = 0.1  # whoever looks for dead runs holds a free lock for a moment
_NOTE = ".run-1"  # the ending has the format's version
_WAITING = ".waiting-1"


class LockNote(NamedTuple):
    entry: RunStart
    params: dict[str, object]
    outputs: Sequence[str]  # whose staged files are left over if it dies
    process: int
    work: str | None = None
    writes: Sequence[Mapping[str, Any]] = ()
    loading_seconds: float = 0.0
    graph_key: str | None = None
    graph: "GraphDescription | None" = None  # unless the history has it


class UnfinishedRun(NamedTuple):
    note: LockNote
    record: RunRecord

    @classmethod
    def of(cls, contents: bytes, *, is_alive: bool) -> Self | None:
        first, *lines = contents.split(b"\n")
        if not (note := _note_in(first)):
            return None
        record = RunRecord(params=note.params)
        record.startup = Startup(note.loading_seconds)
        with suppress(TypeError):
            record.writes = [OutputOutcome(**each) for each in note.writes]
        replay(lines, record, note.entry.started)
        record.outputs = [*dict.fromkeys(each.path for each in record.writes if each.state != "not_written")]
        if not is_alive:
            death = RunRecord.killed("the process died before the run had ended")
            record.status, record.exit, record.errors = death.status, death.exit, record.errors + death.errors
            record.cut_short("the process died during it")
        return cls(note, record)


def _note_in(line: bytes) -> LockNote | None:
    with suppress(ValueError, LookupError, TypeError):  # it may be empty, or cut off
        note = LockNote(**json.loads(line))
        return note._replace(entry=RunStart(*note.entry[:3]), process=int(note.process))
    return None


class WaitingRun(NamedTuple):
    start: RunStart
    params: dict[str, object]
    process: int
    holder: str

    @contextmanager
    def announced(self, folder: str) -> Iterator[None]:
        """In a lock of its own, which tells whether it is still alive."""
        lock = Lock(os.path.join(folder, "locks", digest(tuple(self.start), self.process) + _WAITING))
        try:
            if lock.acquire(GLANCE_SECONDS):
                lock.write(json.dumps(self).encode())
            yield
        finally:
            lock.release()


def waiting_runs(folder: str) -> list[WaitingRun]:
    """This changes no file."""
    found = []
    for is_held, note in (lock.look() for lock in _locks_in(folder, ending=_WAITING)):
        with suppress(ValueError, TypeError):  # it may be empty
            start, *rest = json.loads(note)
            found += [WaitingRun(RunStart(*start), *rest)] if is_held else []
    return found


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
        return _note_in(self.read().partition(b"\n")[0])

    def record_death(self) -> None:
        """Call it on acquiring the lock, when any note is that of a run that died."""
        if dead := UnfinishedRun.of(self.read(), is_alive=False):
            note, record = dead
            # It was described before the run could learn all its secrets, so later runs don't share the description.
            key = f"{note.graph_key} killed" if note.graph else note.graph_key
            with suppress(ValueError, TypeError, StateError):
                clear_staging(note.outputs)
                RunHistory(self.folder).add(note.entry, record, RunProgram(key, {}, note.graph), note.work)

    def holder(self) -> str:
        return f"another run (process {process})" if (process := self._process()) else "another run"

    def is_ancestors(self) -> bool:
        """Whether its holder started this process."""
        return (self._process() or 0) in _ancestors()

    def _process(self) -> int | None:
        with suppress(ValueError, LookupError, TypeError):
            return int(json.loads(self.read().partition(b"\n")[0])["process"])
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


def reap_killed_runs(folder: str, besides: str = "") -> list[HistoryEntry]:
    """Records and clears up after the runs that were killed. Gives those still running."""
    running = []
    with suppress(OSError):
        for lock in _locks_in(folder, besides):
            if lock.acquire():
                lock.record_death()
                lock.release()
            elif note := lock.note():
                running.append(HistoryEntry(None, note.entry, RunRecord(params=note.params)))
        for lock in _locks_in(folder, ending=_WAITING):
            if lock.acquire():
                lock.release()
    return running


def unfinished_runs(folder: str) -> list[UnfinishedRun]:
    """Those that are running, and the killed ones that no later run has recorded yet. This changes no file."""
    looks = (lock.look() for lock in _locks_in(folder))
    return [run for is_held, contents in looks if (run := UnfinishedRun.of(contents, is_alive=is_held))]


def _locks_in(folder: str, besides: str = "", ending: str = _NOTE) -> list[RunLock]:
    with suppress(OSError), os.scandir(os.path.join(folder, "locks")) as entries:
        return [RunLock(entry.path) for entry in entries if entry.name.endswith(ending) and entry.path != besides]
    return []


def clear_staging(outputs: Sequence[str]) -> None:
    from pyplyne.stores.staging import clear_leftovers

    for path in outputs:
        clear_leftovers(*os.path.split(os.path.realpath(path)))
