"""How far each job has come. This is what keeps a tick from being lost or run twice."""

import os
from datetime import datetime
from typing import NamedTuple

from pyplyne.batch import state
from pyplyne.batch.crons import edited_at
from pyplyne.batch.jobs import ScheduledJob

VERSION = 1
STARTED = "started"

_SCHEMA = """
create table if not exists jobs (
    name text primary key,
    tick text not null, -- the last one to have started, in UTC
    status text not null, -- "started", or that of its run
    deaths integer not null -- how many attempts at it have not come back
);
"""


class Mark(NamedTuple):
    tick: datetime
    status: str
    deaths: int = 0


def mark_of(job: ScheduledJob) -> Mark | None:
    if not os.path.exists(path := _path(job, create=False)):
        return None
    with state.database(path, _SCHEMA, VERSION) as connection:
        row = connection.execute("select * from jobs where name = ?", [job.name]).fetchone()
    return Mark(datetime.fromisoformat(row["tick"]), row["status"], row["deaths"]) if row else None


def set_mark(job: ScheduledJob, mark: Mark) -> None:
    with state.database(_path(job, create=True), _SCHEMA, VERSION) as connection:
        connection.execute("replace into jobs values (?, ?, ?, ?)", [job.name, mark.tick.isoformat(), *mark[1:]])


def next_due(job: ScheduledJob, mark: Mark | None, now: datetime) -> datetime | None:
    if mark and mark.status == STARTED and mark.tick <= now:
        return mark.tick
    if not mark:
        return job.clock.latest(now)
    start = max(mark.tick, edited_at(job, now) or mark.tick)
    tick = next(job.clock.after(start), None) if job.catch_up else job.clock.latest(now)
    return tick if tick and start < tick <= now else None


def _path(job: ScheduledJob, *, create: bool) -> str:
    return os.path.join(state.folder_for(job.folder, create=create), "schedule.db")
