"""Which values an unfinished backfill has finished. Whether one has gone stale since is for the runner to say."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from pyplyne.batch import state
from pyplyne.batch.execution import RunRequest
from pyplyne.batch.history import RunHistory
from pyplyne.cache.digests import digest
from pyplyne.cache.module_files import code_digest
from pyplyne.runner import imports
from pyplyne.runner.loading import load
from pyplyne.runner.record import shown_params


class BackfillProgress:
    """A backfill is known by its values, and a value's run by its code, parameters, targets and working directory."""

    def __init__(self, request: RunRequest, runs: Sequence[Mapping[str, str]]) -> None:
        self.folder, self.pipeline = state.home_of(request.file, create=True)
        self.force = request.options.force
        loaded = load(request.file, {**request.params, **runs[0]})
        nodes = loaded.graph.nodes
        modules = sorted({found.module for node in nodes for found in node.imports.values() if found.local})
        with imports.beside(*loaded.python_folders):
            code = [node.digest for node in nodes], [code_digest(m, loaded.folder, imports.loaded) for m in modules]
        shared = digest(
            self.pipeline, code, sorted(request.params.items()), sorted(request.options.targets), os.getcwd()
        )
        self.keys = [digest(shared, sorted(values.items())) for values in runs]
        self.key, self.runs = digest(sorted(self.keys)), runs

    def begin(self) -> set[str]:
        """The keys of the values that are finished, if this goes on from an earlier attempt."""
        history = RunHistory(self.folder)
        with suppress(state.StateError):  # each of its runs will say so
            shown = dict(zip(self.keys, map(shown_params, self.runs), strict=True))
            history.add_backfill(self.pipeline, self.key, time.time(), shown)
        with state.backfills(self.folder) as connection:
            row = connection.execute("select since from unfinished where backfill = ?", [self.key]).fetchone()
            finished = history.succeeded(self.pipeline, row["since"]) if row and not self.force else set()
            if finished and not finished.issuperset(self.keys):  # other backfills may have done the rest
                return finished
            since = next((entry.id for entry in history.runs(self.pipeline, 1)), 0)
            connection.execute("replace into unfinished values (?, ?)", [self.key, since])
        return set()

    def finish(self) -> None:
        with suppress(state.StateError), state.backfills(self.folder) as connection:
            connection.execute("delete from unfinished where backfill = ?", [self.key])
