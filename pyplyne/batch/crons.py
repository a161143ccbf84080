"""Since when each job has had its present `cron` and time zone. Ticks before that were never due."""

import os
from datetime import datetime, timedelta
from typing import NamedTuple

from pyplyne.batch import state
from pyplyne.batch.jobs import ScheduledJob

VERSION = 1
_REFRESH = timedelta(minutes=1)  # `seen` is written no more often than this

_SCHEMA = """
create table if not exists crons (
    name text primary key,
    clock text not null, -- the six fields and the time zone
    since text, -- when it was edited to that, in UTC; null if it has never been edited
    seen text not null -- a recent time at which the scheduler found it so
);
"""


class _Cron(NamedTuple):
    clock: str
    since: datetime | None
    seen: datetime


def edited_at(job: ScheduledJob, now: datetime) -> datetime | None:
    return _present(job, _stored(job), now).since


def note_cron(job: ScheduledJob, now: datetime) -> None:
    stored = _stored(job)
    clock, since, seen = _present(job, stored, now)
    if not stored or stored.clock != clock or seen - stored.seen >= _REFRESH:
        with state.database(_path(job, create=True), _SCHEMA, VERSION) as connection:
            row = [job.name, clock, since and since.isoformat(), seen.isoformat()]
            connection.execute("replace into crons values (?, ?, ?, ?)", row)


def _present(job: ScheduledJob, stored: _Cron | None, now: datetime) -> _Cron:
    clock = str(job.clock)
    if not stored or stored.clock == clock:
        return _Cron(clock, stored.since if stored else None, now)
    if stored.seen <= job.saved <= now:
        return _Cron(clock, job.saved, now)
    # The file's time doesn't tell when, as after a copy. Like a new job, it gets its latest tick at most.
    before_latest = (job.clock.latest(now) or now) - timedelta(seconds=1)
    return _Cron(clock, max(min(stored.seen, now), before_latest), now)


def _stored(job: ScheduledJob) -> _Cron | None:
    if not os.path.exists(path := _path(job, create=False)):
        return None
    with state.database(path, _SCHEMA, VERSION) as connection:
        row = connection.execute("select * from crons where name = ?", [job.name]).fetchone()
    if not row:
        return None
    since = datetime.fromisoformat(row["since"]) if row["since"] else None
    return _Cron(row["clock"], since, datetime.fromisoformat(row["seen"]))


def _path(job: ScheduledJob, *, create: bool) -> str:
    return os.path.join(state.folder_for(job.folder, create=create), "crons.db")
