"""Which page each address shows."""

import os
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from math import inf, isfinite
from typing import get_args

from pyplyne.batch.history import UNRECORDED, HistoryEntry
from pyplyne.batch.past import WARNED, RunFilter
from pyplyne.diagnostics import UsageError
from pyplyne.runner.record import RunRecord, RunStatus
from pyplyne.ui.backfills import LISTED, grid_of, stored_backfills
from pyplyne.ui.jobs import JobView, jobs_of
from pyplyne.ui.outputs import RunResults, outputs_of
from pyplyne.ui.pages import page, run_page
from pyplyne.ui.project import ProjectRuns, RecordedPipeline, folders_with_pipelines
from pyplyne.ui.runs import RunView

PAGE_ROWS, RECENT_RUNS = 50, 14
SEARCH_SECONDS = 5  # the project is searched for pipelines no more often than this
STATUSES = [status for status in get_args(RunStatus) if status not in UNRECORDED] + [WARNED]

Query = Mapping[str, str]


class NoSuchPage(Exception):
    pass


class ProjectPages:
    def __init__(self, root: str) -> None:
        self.root, self.title = root, os.path.basename(root)
        self._folders, self._searched = list[str](), -inf
        self.pages: dict[str, Callable[[ProjectRuns, Query], str]] = {
            "/": self.overview,
            "/runs": self.runs,
            "/run": self.run,
            "/rows": self.rows,
            "/outputs": self.outputs,
            "/backfills": self.backfills,
            "/backfill": self.backfill,
        }

    def answer(self, path: str, query: Query) -> tuple[int, str]:
        """The HTTP status and the page."""
        if time.monotonic() - self._searched > SEARCH_SECONDS:
            self._folders, self._searched = folders_with_pipelines(self.root), time.monotonic()
        try:
            if path not in self.pages:
                raise NoSuchPage("There is no such page.")
            return 200, self.pages[path](ProjectRuns(self.root, self._folders), query)
        except (NoSuchPage, UsageError) as error:
            return 404 if isinstance(error, NoSuchPage) else 500, page("error", project=self.title, message=str(error))

    def _page(self, template: str, project: ProjectRuns, **values: object) -> str:
        return page(template, project=self.title, problems=project.problems, **values)

    def overview(self, project: ProjectRuns, query: Query) -> str:
        jobs: list[JobView] | None = None
        try:
            jobs = jobs_of(project, datetime.now(UTC))
        except UsageError as error:
            project.problems.append(str(error))
        recent = {path: [run for _, run in project.runs(path, RunFilter(), RECENT_RUNS)] for path in project.pipelines}
        running = [(path, run) for path, each in project.pipelines.items() for run in project.unfinished_of(each)]
        running = [(path, run) for path, run in running if run.entry.record.status == "running"]
        return self._page("overview", project, jobs=jobs, recent=recent, running=running, waiting=project.waiting)

    def runs(self, project: ProjectRuns, query: Query) -> str:
        path, before = query.get("pipeline", ""), _number(query, "before", inf)
        wanted = RunFilter(query.get("status", ""), query.get("by", "").strip(), query.get("text", "").strip(), before)
        found = project.runs(path, wanted, PAGE_ROWS + 1)
        choices = {"pipelines": list(project.pipelines), "statuses": STATUSES, "pipeline": path, "wanted": wanted}
        paging = {"has_more": len(found) > PAGE_ROWS, "is_first": before == inf}
        waiting = [
            (own, run)
            for own, run in project.waiting
            if path in ("", own) and wanted.admits(HistoryEntry(None, run.start, RunRecord(params=run.params)))
        ]
        return self._page("runs", project, runs=found[:PAGE_ROWS], waiting=waiting, **choices, **paging)

    def run(self, project: ProjectRuns, query: Query) -> str:
        return run_page(_run(project, query), is_update="update" in query, project=self.title)

    def rows(self, project: ProjectRuns, query: Query) -> str:
        view = _run(project, query)
        results, path = RunResults(self.root, view.pipeline, view.entry.id or 0), query.get("output")
        if path in view.record.outputs:
            table = results.file_rows(path, (each.node for each in view.record.writes if each.path == path))
            return self._page("rows", project, run=view, name=path, is_file=True, table=table)
        if node := view.nodes.get(int(_number(query, "node", -1))):
            table = results.stored_rows(node.index)
            return self._page("rows", project, run=view, name=node.name, is_file=False, table=table)
        raise NoSuchPage("That run has no such result.")

    def outputs(self, project: ProjectRuns, query: Query) -> str:
        text, skipped = query.get("text", "").strip(), max(0, int(_number(query, "from", 0)))
        found = outputs_of(project, text, skipped, PAGE_ROWS + 1)
        following = skipped + PAGE_ROWS if len(found) > PAGE_ROWS else None
        return self._page(
            "outputs", project, outputs=found[:PAGE_ROWS], text=text, skipped=skipped, following=following
        )

    def backfills(self, project: ProjectRuns, query: Query) -> str:
        stored = [(each, found) for each in project.pipelines.values() for found in stored_backfills(each)]
        newest = sorted(stored, key=lambda pair: -pair[1].started)[:LISTED]
        return self._page("backfills", project, backfills=[grid_of(project, *pair) for pair in newest])

    def backfill(self, project: ProjectRuns, query: Query) -> str:
        pipeline = _pipeline(project, query)
        if not (found := stored_backfills(pipeline, query.get("key", ""))):
            raise NoSuchPage(f"{pipeline.path} has no such backfill.")
        return self._page("backfill", project, backfill=grid_of(project, pipeline, found[0]))


def _pipeline(project: ProjectRuns, query: Query) -> RecordedPipeline:
    if (path := query.get("pipeline", "")) not in project.pipelines:
        raise NoSuchPage(" ".join([f"No pipeline called {path} has run here.", *project.problems]))
    return project.pipelines[path]


def _run(project: ProjectRuns, query: Query) -> RunView:
    pipeline, started = _pipeline(project, query), _number(query, "started", 0)
    for owner, run in project.unfinished:
        if owner is pipeline and run.note.entry.started == started:
            return RunView.unfinished(pipeline, run)
    id = int(_number(query, "id", 0)) or pipeline.history.id_of(pipeline.name, started)
    if view := RunView.recorded(pipeline, id or 0):
        return view
    raise NoSuchPage(f"{pipeline.path} has no such run in its history.")


def _number(query: Query, name: str, default: float) -> float:
    if name not in query:
        return default
    try:
        if isfinite(number := float(query[name])) and abs(number) < 1e15:
            return number
    except ValueError:
        pass
    raise NoSuchPage(f"In this address, {name} must be a number.")
