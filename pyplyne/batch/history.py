"""Past runs, in one SQLite file for the pipelines of a folder."""

import json
import os
import sqlite3
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pyplyne.batch import state
from pyplyne.cache.digests import digest
from pyplyne.runner.record import RunRecord
from pyplyne.secrets import redact

VERSION = 1
KEPT_RUNS, KEPT_IN_FULL = 100_000, 1_000  # for each pipeline

_SCHEMA = """
create table if not exists runs (
    pipeline text not null,
    id integer not null,
    started real not null,
    trigger text not null,
    summary text not null, -- the record without its nodes
    nodes text, -- null for an old run
    program text, -- likewise
    work text, -- what a backfill knows it by
    products text, -- null, except in the runs of release 0.1
    primary key (pipeline, id),
    unique (pipeline, started, trigger)
);
create index if not exists runs_by_work on runs (work) where work is not null;
create index if not exists runs_by_program on runs (program) where program is not null;
create table if not exists programs (digest text primary key, sources text not null);
"""


class RunStart(NamedTuple):
    pipeline: str
    started: float
    trigger: str


class HistoryEntry(NamedTuple):
    id: int | None  # None while it runs
    start: RunStart
    record: RunRecord

    @property
    def local_time(self) -> datetime:
        return datetime.fromtimestamp(self.start.started, UTC).astimezone()

    def as_json(self) -> dict[str, Any]:
        started = datetime.fromtimestamp(self.start.started, UTC).isoformat(timespec="milliseconds")
        return {"id": self.id, "started": started, "trigger": self.start.trigger, **self.record.as_json()}


class RunHistory:
    def __init__(self, folder: str) -> None:
        self.path = os.path.join(folder, "history.db")

    def add(
        self, start: RunStart, record: RunRecord, sources: dict[str, str] | None = None, work: str | None = None
    ) -> None:
        summary = record.as_json()
        nodes, program = summary.pop("nodes"), digest(sources) if sources else None
        with state.database(self.path, _SCHEMA, VERSION) as connection:
            connection.execute(
                "insert or ignore into runs values"
                " (?1, 1 + coalesce((select max(id) from runs where pipeline = ?1), 0), ?2, ?3, ?4, ?5, ?6, ?7, null)",
                [*start, json.dumps(summary), json.dumps(nodes), program, work],
            )
            if sources and not connection.execute("select 1 from programs where digest = ?", [program]).fetchone():
                sources = {name: redact(text) for name, text in sources.items()}
                connection.execute("insert into programs values (?, ?)", [program, json.dumps(sources)])
            _prune(connection, start.pipeline)

    def runs(self, pipeline: str, limit: int = -1, until: int | None = None) -> list[HistoryEntry]:
        """Newest first. `until` is the id to start from."""
        query = "select * from runs where pipeline = ? and id <= ? order by id desc limit ?"
        return list(map(_entry, self._select(query, pipeline, 1 << 62 if until is None else until, limit)))

    def triggered_by(self, pipeline: str, trigger: str) -> list[HistoryEntry]:
        query = "select * from runs where pipeline = ? and trigger = ? order by id desc"
        return list(map(_entry, self._select(query, pipeline, trigger)))

    def sources(self, pipeline: str, id: int | None) -> dict[str, str] | None:
        query = "select sources from runs join programs on program = digest where pipeline = ? and id = ?"
        return next((json.loads(row[0]) for row in self._select(query, pipeline, id)), None)

    def succeeded(self, pipeline: str, since: int) -> set[str]:
        """The work of backfills whose last run, after the one with that id, was a success."""
        query = "select work, json_extract(summary, '$.ok') from runs where pipeline = ? and id > ? order by id"
        last = {work: ok for work, ok in self._select(query, pipeline, since)}  # noqa: C416 (they are rows)
        return {work for work, ok in last.items() if work and ok}

    def backfilled_by_release_0_1(self, pipeline: str) -> list[RunRecord]:
        query = "select * from runs where pipeline = ? and trigger = 'backfill' and products is not null"
        return [_entry(row).record for row in self._select(query, pipeline)]

    def _select(self, query: str, *values: Any) -> list[sqlite3.Row]:
        if not os.path.exists(self.path):
            return []
        with state.database(self.path, _SCHEMA, VERSION) as connection:
            return connection.execute(query, values).fetchall()


def _entry(row: sqlite3.Row) -> HistoryEntry:
    record = RunRecord.from_json({**json.loads(row["summary"]), "nodes": json.loads(row["nodes"] or "[]")})
    return HistoryEntry(row["id"], RunStart(row["pipeline"], row["started"], row["trigger"]), record)


def _prune(connection: sqlite3.Connection, pipeline: str) -> None:
    """Each new run pushes out one old one, so the cost doesn't grow."""
    [last] = connection.execute("select max(id) from runs where pipeline = ?", [pipeline]).fetchone()
    if last > KEPT_IN_FULL:
        old = [pipeline, last - KEPT_IN_FULL]
        programs = connection.execute("select program from runs where pipeline = ? and id = ?", old).fetchall()
        connection.execute("update runs set nodes = null, program = null where pipeline = ? and id = ?", old)
        connection.executemany(
            "delete from programs where digest = ?1 and not exists (select 1 from runs where program = ?1)", programs
        )
        connection.execute("delete from runs where pipeline = ? and id <= ?", [pipeline, last - KEPT_RUNS])
