"""The project's scheduled jobs."""

import os
from datetime import datetime
from typing import NamedTuple

from pyplyne.batch.jobs import ScheduledJob, read_jobs
from pyplyne.batch.past import RunFilter, RunSummary
from pyplyne.batch.progress import mark_of, next_due
from pyplyne.runner.project import CONFIG
from pyplyne.ui.project import ProjectRuns


class JobView(NamedTuple):
    job: ScheduledJob
    pipeline: str
    last: datetime | None
    status: str | None
    run: RunSummary | None  # of that tick
    due: datetime | None
    next: datetime | None


def jobs_of(project: ProjectRuns, now: datetime) -> list[JobView]:
    """Raises UsageError for a mistake in the configuration."""
    has_config = os.path.isfile(os.path.join(project.root, CONFIG))
    return [_view(job, project, now) for job in read_jobs(project.root)] if has_config else []


def _view(job: ScheduledJob, project: ProjectRuns, now: datetime) -> JobView:
    path = project.path_of(os.path.join(job.folder, job.pipeline))
    mark, zone = mark_of(job), job.clock.zone
    last = mark.tick.astimezone(zone) if mark else None
    runs = project.runs(path, RunFilter(by=job.trigger_at(last)), 1) if last else []
    run = runs[0][1] if runs else None
    status = run.entry.record.status if run else mark.status if mark else None
    due = None if status == "running" else next_due(job, mark, now)
    following = next(job.clock.after(max(now, last or now)), None)
    return JobView(job, path, last, status, run, due and due.astimezone(zone), following and following.astimezone(zone))
