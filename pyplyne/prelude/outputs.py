"""A script has no graph, so each reader is told what the script goes on to write."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from weakref import WeakKeyDictionary

from pyplyne.catalogue import StoreKind
from pyplyne.context import Observer, observer
from pyplyne.dag.graph import Place
from pyplyne.dag.places import is_pattern
from pyplyne.runner.outputs import OutputRecord, RecordingObserver
from pyplyne.stores.locations import file_location
from pyplyne.stores.outputs import LaterOutputs

# By main module and working directory. A script that runs again in one process has a new main module.
_records: WeakKeyDictionary[ModuleType, dict[str, OutputRecord]] = WeakKeyDictionary()
_rejects: WeakKeyDictionary[ModuleType, set[str]] = WeakKeyDictionary()  # the real paths that checks have written


class _ScriptObserver(RecordingObserver):
    def __init__(self, outputs: Iterable[object]) -> None:
        records = _records.setdefault(sys.modules["__main__"], {})
        super().__init__(records.setdefault(os.getcwd(), OutputRecord(None)))
        self.outputs = list(map(file_location, outputs))

    def later_outputs(self) -> LaterOutputs:
        return LaterOutputs(self._places, self.record.has_made)

    def claim_rejects(self, path: str) -> bool:
        claimed, path = _rejects.setdefault(sys.modules["__main__"], set()), os.path.realpath(path)
        is_free = path not in claimed
        claimed.add(path)
        return is_free

    def _places(self) -> Iterator[Place]:
        """A `*` stands for a part of a path that only the writer will know."""
        for location in self.outputs:
            for path in location.files() if is_pattern(location.name) else [location.name]:
                is_delta = os.path.isdir(os.path.join(path, "_delta_log"))
                yield Place(path, True, path, store=StoreKind.VERSIONED_FOLDER if is_delta else StoreKind.FILE)


@contextmanager
def tracking_outputs(later: Iterable[object]) -> Iterator[None]:
    """For a call of a reader or a writer. Under a pipeline or a session, their own observer stays."""
    token = observer.set(_ScriptObserver(later) if type(observer.get()) is Observer else observer.get())
    try:
        yield
    finally:
        observer.reset(token)
