"""A backfill as a grid of its values."""

from collections import Counter
from typing import NamedTuple

from pyplyne.batch.past import StoredBackfill, ValueRun
from pyplyne.ui.project import ProjectRuns, RecordedPipeline

LISTED = 20  # for each pipeline


class GridCell(NamedTuple):
    value: str
    outcome: str
    run: ValueRun | None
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
    for entry, _, own, _ in project.unfinished_of(pipeline):
        if own and (own not in last or last[own].started < entry.start.started):
            last[own] = ValueRun(None, entry.start.started, entry.record.status)
    rows: dict[str, list[GridCell]] = {}
    over: dict[str, dict[str, None]] = {}
    for work, params in stored.runs.items():
        *outer, (_, value) = params.items() or [("", "")]
        found = last.get(work)
        is_earlier = bool(found and found.started < stored.started)
        cell = GridCell(str(value), _outcome(found), found, is_earlier)
        rows.setdefault(" ".join(f"{name}={each}" for name, each in outer), []).append(cell)
        for name, each in params.items():
            over.setdefault(name, {})[str(each)] = None
    return BackfillView(pipeline.path, stored, rows, {name: list(values) for name, values in over.items()})


def _outcome(run: ValueRun | None) -> str:
    return "not run" if run is None else "all cached" if run.status == "ok" and run.is_all_cached else run.status
