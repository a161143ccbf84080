"""The pipelines under a folder, and their runs."""

import os
from typing import NamedTuple

from pyplyne.batch import state
from pyplyne.batch.history import HistoryEntry
from pyplyne.batch.past import HistoryReader, RunFilter, RunSummary
from pyplyne.batch.run_lock import UnfinishedRun, WaitingRun, unfinished_runs, waiting_runs
from pyplyne.runner.project import folders_from, pipelines_in


class RecordedPipeline(NamedTuple):
    path: str  # from the project's root
    name: str  # in its history
    history: HistoryReader


def folders_with_pipelines(root: str) -> list[str]:
    """Also those between them and the root, each of which can be run as a whole."""
    found = {root}
    for folder in {os.path.dirname(file) for file in pipelines_in(root)}:
        found.update(each for each in folders_from(folder) if len(each) > len(root))
    return sorted(found)


class ProjectRuns:
    """As of one moment."""

    def __init__(self, root: str, folders: list[str]) -> None:
        self.root = root
        self.pipelines: dict[str, RecordedPipeline] = {}
        self.unfinished: list[tuple[RecordedPipeline, UnfinishedRun]] = []
        self.waiting: list[tuple[str, WaitingRun]] = []  # each with its pipeline's path
        self.problems: list[str] = []
        for folder in folders:
            try:
                self._add(folder)
            except state.StateError as error:
                self.problems.append(str(error))

    def _add(self, folder: str) -> None:
        history = HistoryReader(state.folder_for(os.path.realpath(folder), create=False))
        unfinished = unfinished_runs(history.folder)  # first, as a run enters the history before it gives up its lock
        for run in sorted(waiting_runs(history.folder), key=lambda run: run.start.started):
            self.waiting.append((self.path_of(os.path.join(folder, run.start.pipeline)), run))
        for name in sorted({*history.pipelines(), *(run.note.entry.pipeline for run in unfinished)}):
            path = self.path_of(os.path.join(folder, name))
            pipeline = self.pipelines[path] = RecordedPipeline(path, name, history)
            own = (run for run in unfinished if run.note.entry.pipeline == name)
            self.unfinished += [(pipeline, run) for run in own if not history.id_of(name, run.note.entry.started)]

    def path_of(self, pipeline: str) -> str:
        """A folder's ends in a slash."""
        return os.path.relpath(pipeline, self.root).replace(os.sep, "/") + "/" * os.path.isdir(pipeline)

    def unfinished_of(self, pipeline: RecordedPipeline) -> list[RunSummary]:
        return [
            RunSummary.of(HistoryEntry(None, run.note.entry, run.record), run.note.work)
            for owner, run in self.unfinished
            if owner is pipeline
        ]

    def runs(self, path: str, wanted: RunFilter, limit: int) -> list[tuple[str, RunSummary]]:
        """Newest first, each with its pipeline's path. With no `path`, of all pipelines."""
        found = {}
        for pipeline in (each for each in self.pipelines.values() if path in ("", each.path)):
            unfinished = [run for run in self.unfinished_of(pipeline) if wanted.admits(run.entry)]
            for run in unfinished + pipeline.history.matching(pipeline.name, wanted, limit):
                found[run.entry.start.started, pipeline.path] = pipeline.path, run
        return [found[key] for key in sorted(found, reverse=True)[:limit]]
