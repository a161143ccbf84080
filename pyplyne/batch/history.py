"""Past runs, in one SQLite file for the pipelines of a folder."""

import json
import os
import sqlite3
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from pyplyne.batch import state
from pyplyne.runner.record import RunRecord
from pyplyne.secrets import mentions_known_secret, redact_data

if TYPE_CHECKING:  # an up-to-date run draws nothing
    from pyplyne.dag.render.description import GraphDescription, TableDescription

VERSION = 1
KEPT_RUNS, KEPT_IN_FULL = 100_000, 1_000  # for each pipeline
UNRECORDED = ("busy", "done", "skipped")  # the statuses of runs that didn't start

_SCHEMA = """
create table if not exists runs (
    pipeline text not null,
    id integer not null,
    started real not null,
    trigger text not null,
    summary text not null, -- the record without its nodes and details
    nodes text, -- null for an old run
    program text, -- likewise: the key of its sources and its graph
    work text, -- what a backfill knows it by
    products text, -- null, except in the runs of release 0.1
    primary key (pipeline, id),
    unique (pipeline, started, trigger)
);
create index if not exists runs_by_work on runs (work) where work is not null;
create index if not exists runs_by_program on runs (program) where program is not null;
create table if not exists programs (digest text primary key, sources text not null);
"""
# Release 0.1 has none of these tables, and takes no harm from them.
_ADDED = (
    """create table if not exists details (
        pipeline text not null, id integer not null,
        record text not null, -- the bulky parts of the record, besides its nodes
        basis text,
        primary key (pipeline, id))""",
    "create table if not exists graphs (digest text primary key, description blob not null)",
    """create table if not exists outputs (
        pipeline text not null, path text not null,
        run integer not null, -- the last that wrote it or found it up to date; if none has, the last that named it
        node integer, -- of that run; null if none has
        written_by integer, written real,
        primary key (pipeline, path)) without rowid""",
    """create table if not exists backfills (
        pipeline text not null, key text not null, started real not null,
        runs text not null, -- the parameters of each, by its work
        primary key (pipeline, key))""",
)
_DETAILS = ("tasks", "passes", "inputs", "writes")
_NOTE_OUTPUT = """
insert into outputs values (?, ?, ?, ?, ?, ?) on conflict do update set
    run = iif(excluded.node is null and node is not null, run, excluded.run), node = coalesce(excluded.node, node),
    written_by = coalesce(excluded.written_by, written_by), written = coalesce(excluded.written, written)
"""
KEPT_BACKFILLS = 100


class RunStart(NamedTuple):
    pipeline: str
    started: float
    trigger: str


class RunTables(NamedTuple):
    """The columns of a run's tables, by node. They are kept among the graphs."""

    key: str  # the graph's, a slash, and a digest of the inputs' headers
    tables: "Mapping[int, TableDescription] | None"  # unless the history has them


class RunProgram(NamedTuple):
    key: str | None
    sources: dict[str, str]
    graph: "GraphDescription | None"  # unless the history has it
    tables: RunTables | None = None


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
        self, start: RunStart, record: RunRecord, program: RunProgram | None = None, work: str | None = None
    ) -> None:
        graph_key, sources, graph, tables = program or RunProgram(None, {}, None)
        summary: dict[str, Any] = record.as_json() | {"counts": record.step_counts()}
        if warnings := record.warning_count():
            summary["warning_count"] = warnings
        nodes, details = summary.pop("nodes"), {name: summary.pop(name) for name in _DETAILS}
        details["tables"] = tables and tables.key
        with state.database(self.path, _SCHEMA, VERSION) as connection:
            added = connection.execute(
                "insert or ignore into runs values"
                " (?1, 1 + coalesce((select max(id) from runs where pipeline = ?1), 0), ?2, ?3, ?4, ?5, ?6, ?7, null)",
                [*start, json.dumps(summary), json.dumps(nodes), graph_key, work],
            )
            if not added.rowcount:
                return
            _add_tables(connection)
            [id] = connection.execute("select max(id) from runs where pipeline = ?", [start.pipeline]).fetchone()
            basis = record.basis and json.dumps(record.basis.as_json())
            connection.execute(
                "replace into details values (?, ?, ?, ?)", [start.pipeline, id, json.dumps(details), basis]
            )
            if sources and not connection.execute("select 1 from programs where digest = ?", [graph_key]).fetchone():
                connection.execute("insert into programs values (?, ?)", [graph_key, json.dumps(redact_data(sources))])
            if graph:
                connection.execute("replace into graphs values (?, ?)", [graph_key, _packed(graph)])
            if tables and tables.tables is not None:
                connection.execute("replace into graphs values (?, ?)", [tables.key, _packed(tables.tables)])
            for output in details["writes"]:
                if (is_made := output["state"] != "not_written") or output["is_certain"]:
                    made = [output["node"] if is_made else None, output["time"] and id, output["time"]]
                    connection.execute(_NOTE_OUTPUT, [start.pipeline, output["path"], id, *made])
            _prune(connection, start.pipeline, id)

    def has_graph(self, key: str | None) -> bool:
        with suppress(state.StateError):  # the run will say what is wrong, when it is added
            return bool(self._select("select 1 from graphs where digest = ?", key))
        return False

    def add_backfill(self, pipeline: str, key: str, started: float, runs: Mapping[str, Mapping[str, object]]) -> None:
        with state.database(self.path, _SCHEMA, VERSION) as connection:
            connection.execute("begin immediate")
            _add_tables(connection)
            connection.execute("replace into backfills values (?, ?, ?, ?)", [pipeline, key, started, json.dumps(runs)])
            kept = "select key from backfills where pipeline = ?1 order by started desc limit ?2"
            connection.execute(
                f"delete from backfills where pipeline = ?1 and key not in ({kept})", [pipeline, KEPT_BACKFILLS]
            )

    def runs(self, pipeline: str, limit: int = -1, until: int | None = None) -> list[HistoryEntry]:
        """Newest first. `until` is the id to start from."""
        query = "select * from runs where pipeline = ? and id <= ? order by id desc limit ?"
        return self._entries(self._select(query, pipeline, 1 << 62 if until is None else until, limit))

    def triggered_by(self, pipeline: str, trigger: str) -> list[HistoryEntry]:
        query = "select * from runs where pipeline = ? and trigger = ? order by id desc"
        return self._entries(self._select(query, pipeline, trigger))

    def succeeded(self, pipeline: str, since: int) -> set[str]:
        """The work of backfills whose last run, after the one with that id, was a success."""
        query = "select work, json_extract(summary, '$.ok') from runs where pipeline = ? and id > ? order by id"
        last = {work: ok for work, ok in self._select(query, pipeline, since)}  # noqa: C416 (they are rows)
        return {work for work, ok in last.items() if work and ok}

    def backfilled_by_release_0_1(self, pipeline: str) -> list[RunRecord]:
        query = "select * from runs where pipeline = ? and trigger = 'backfill' and products is not null"
        return [entry_of(row).record for row in self._select(query, pipeline)]

    def _entries(self, rows: Sequence[sqlite3.Row]) -> list[HistoryEntry]:
        """Of one pipeline, newest first."""
        details = {}
        if rows and self._select("select 1 from sqlite_master where name = 'details'"):
            query = "select id, record from details where pipeline = ? and id between ? and ?"
            details = dict(map(tuple, self._select(query, rows[0]["pipeline"], rows[-1]["id"], rows[0]["id"])))
        return [entry_of(row, details.get(row["id"])) for row in rows]

    def _select(self, query: str, *values: Any) -> list[sqlite3.Row]:
        if not os.path.exists(self.path):
            return []
        with state.database(self.path, _SCHEMA, VERSION) as connection:
            return connection.execute(query, values).fetchall()


def entry_of(row: sqlite3.Row, details: str | None = None) -> HistoryEntry:
    parts = {**json.loads(row["summary"]), **json.loads(details or "{}"), "nodes": json.loads(row["nodes"] or "[]")}
    record = RunRecord.from_json(parts if parts["nodes"] else parts | {"tasks": []})
    return HistoryEntry(row["id"], RunStart(row["pipeline"], row["started"], row["trigger"]), record)


def _packed(graph: object) -> bytes:
    """It was masked before the run, which may have come to know more secrets and private URLs since."""
    is_clean = "://" not in (text := repr(graph)) and not mentions_known_secret(text)
    return zlib.compress(json.dumps(graph if is_clean else redact_data(graph)).encode(), 1)


def _add_tables(connection: sqlite3.Connection) -> None:
    for statement in _ADDED:
        connection.execute(statement)


def _prune(connection: sqlite3.Connection, pipeline: str, last: int) -> None:
    """Each new run pushes out one old one, so the cost doesn't grow."""
    if last > KEPT_IN_FULL:
        old = [pipeline, last - KEPT_IN_FULL]
        programs = connection.execute("select program from runs where pipeline = ? and id = ?", old).fetchall()
        connection.execute("update runs set nodes = null, program = null where pipeline = ? and id = ?", old)
        connection.execute("delete from details where pipeline = ? and id <= ?", old)
        for table in ("programs", "graphs"):
            unused = "not exists (select 1 from runs where program = ?1)"
            own = "(digest = ?1 or digest between ?1 || '/' and ?1 || '/~')"
            connection.executemany(f"delete from {table} where {own} and {unused}", programs)
        if last % KEPT_IN_FULL == 0:
            connection.execute("delete from outputs where pipeline = ? and run <= ?", [pipeline, last - KEPT_RUNS])
        connection.execute("delete from runs where pipeline = ? and id <= ?", [pipeline, last - KEPT_RUNS])
