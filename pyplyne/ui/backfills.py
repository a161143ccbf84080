"""A backfill as a grid of its values."""

from collections import Counter
from typing import NamedTuple

from pyplyne.batch.past import RunSummary, StoredBackfill
from pyplyne.ui.project import ProjectRuns, RecordedPipeline
from pyplyne.ui.runs import outcome_of

LISTED = 20  # for each pipeline


class GridCell(NamedTuple):
    value: str
    outcome: str
    run: RunSummary | None
    is_earlier: bool  # its last run was before this backfill began


class BackfillView(NamedTuple):
    pipeline: str
    stored: StoredBackfill
    rows: dict[str, list[GridCell]]  # by the values of all its parameters but the last
    over: dict[str, list[str]]  # each parameter's values

    @property
    def counts(self) -> Counter[str]:
        return Counter(cell.outcome for cells in self.rows.values() for cell in cells)


def stored_backfills(pipeline: RecordedPipeline, key: str | None = None) -> list[StoredBackfill]:
    oldest = pipeline.history.backfill_of_release_0_1(pipeline.name)
    found = pipeline.history.backfills(pipeline.name, key, LISTED)
    return found + ([oldest] if oldest and key in (None, oldest.key) else [])


def grid_of(project: ProjectRuns, pipeline: RecordedPipeline, stored: StoredBackfill) -> BackfillView:
    last = pipeline.history.last_runs_of(pipeline.name, list(stored.runs))
    for run in sorted(project.unfinished_of(pipeline), key=lambda run: run.entry.start.started):
        if run.work and (run.work not in last or last[run.work].entry.start.started < run.entry.start.started):
            last[run.work] = run
    rows: dict[str, list[GridCell]] = {}
    over: dict[str, dict[str, None]] = {}
    for work, params in stored.runs.items():
        *outer, (_, value) = params.items() or [("", "")]
        found = last.get(work)
        is_earlier = bool(found and found.entry.start.started < stored.started)
        cell = GridCell(str(value), outcome_of(found) if found else "not run", found, is_earlier)
        rows.setdefault(" ".join(f"{name}={each}" for name, each in outer), []).append(cell)
        for name, each in params.items():
            over.setdefault(name, {})[str(each)] = None
    return BackfillView(pipeline.path, stored, rows, {name: list(values) for name, values in over.items()})
