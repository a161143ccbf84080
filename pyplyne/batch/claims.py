"""The lock on one pipeline with one set of parameters. Its note stands in for the history until the run ends."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress

from pyplyne.batch import records
from pyplyne.batch.history import Entry, History, described
from pyplyne.batch.records import Record
from pyplyne.batch.state import StateError
from pyplyne.cache.digests import digest
from pyplyne.runner.locks import Lock

GLANCE_SECONDS = 0.1  # whoever looks for dead runs holds a free lock for a moment
_NOTE = ".run-1"  # the ending has the format's version


class Claim:
    def __init__(self, folder: str, pipeline: str, identity: str) -> None:
        self.folder = folder
        self.lock = Lock(os.path.join(folder, "locks", digest(pipeline, identity) + _NOTE))

    def take(self, *, wait: bool) -> bool:
        os.makedirs(os.path.dirname(self.lock.path), exist_ok=True)
        return self.lock.acquire(float("inf") if wait else GLANCE_SECONDS)

    def holder(self) -> str:
        with suppress(ValueError, LookupError, TypeError):
            return f"another run (process {int(json.loads(self.lock.read())['process'])})"
        return "another run"

    def announce(self, entry: Entry, params: object, outputs: Sequence[str]) -> None:
        _bury(self.folder, self.lock)
        note = {"entry": entry._replace(sources=None), "params": params, "outputs": outputs, "process": os.getpid()}
        self.lock.write(json.dumps(note).encode())
        survey(self.folder, besides=self.lock.path)


def survey(folder: str, besides: str = "") -> list[tuple[str, Record]]:
    """Records and clears up after the runs that were killed. Gives those still running, each with its pipeline."""
    running = []
    with suppress(OSError), os.scandir(os.path.join(folder, "locks")) as entries:
        for lock in [Lock(entry.path) for entry in entries if entry.name.endswith(_NOTE) and entry.path != besides]:
            if lock.acquire():
                _bury(folder, lock)
                lock.release()
                continue
            with suppress(ValueError, LookupError, TypeError):
                note = json.loads(lock.read())
                entry = Entry(*note["entry"])
                record = records.blank("running", None) | {"params": note["params"]}
                running.append((entry.pipeline, described(entry, record)))
    return running


def clear_staging(outputs: Sequence[str]) -> None:
    from pyplyne.stores.staging import clear_leftovers

    for path in outputs:
        clear_leftovers(*os.path.split(os.path.realpath(path)))


def _bury(folder: str, lock: Lock) -> None:
    if not (text := lock.read()):
        return
    with suppress(ValueError, LookupError, TypeError, StateError):  # a note may be cut off
        note = json.loads(text)
        clear_staging(note["outputs"])
        record = records.killed("the process died before the run had ended") | {"params": note["params"]}
        History(folder).add(Entry(*note["entry"]), record)
