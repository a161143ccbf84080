"""The history, for reading."""

import json
import os
import sqlite3
import zlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from pyplyne.batch import state
from pyplyne.batch.history import VERSION, HistoryEntry, RunHistory, RunStart, entry_of
from pyplyne.batch.run_lock import reap_killed_runs
from pyplyne.compiler.program import FoundModule, Program
from pyplyne.dag.graph import Graph
from pyplyne.dag.render.description import GraphDescription, TableDescription
from pyplyne.runner.basis import RunBasis
from pyplyne.runner.loading import read_source
from pyplyne.runner.project import WHOLE_FOLDER
from pyplyne.runner.record import RunRecord
from pyplyne.source import Source

WARNED = "with warnings"  # a filter takes it for a status

# Release 0.1 kept no counts.
_SUMMARY = """pipeline, id, started, trigger, summary, work,
    iif(json_extract(summary, '$.counts') is null, nodes, null) as nodes"""


class PipelineHistory:
    """One pipeline's, once the runs that were killed are in it."""

    def __init__(self, file: str) -> None:
        self.folder, self.name = state.home_of(file, create=False)
        running = [entry for entry in reap_killed_runs(self.folder) if entry.start.pipeline == self.name]
        self.running = sorted(running, key=lambda entry: entry.start.started, reverse=True)
        if not (self.runs(1) or os.path.isdir(file)):  # a pipeline that has been removed still has its past
            read_source(file)

    def runs(self, limit: int, until: int | None = None) -> list[HistoryEntry]:
        return RunHistory(self.folder).runs(self.name, limit, until)

    def graph_of(self, run: HistoryEntry) -> Graph | None:
        """Of the program as it was then, with today's date and environment."""
        from pyplyne.dag.extract import graph_of
        from pyplyne.runtime.library import Library

        history = HistoryReader(self.folder)
        program = history.program(self.name, history.graph_key(self.name, run.id or 0))
        given = {name: None if value is None else str(value) for name, value in run.record.params.items()}
        return graph_of(program, Library(given)) if program else None


class RunSummary(NamedTuple):
    """What a list of runs needs. Its record has no nodes."""

    entry: HistoryEntry
    counts: Mapping[str, int]  # of its nodes, by status
    work: str | None = None
    warnings: int = 0

    @classmethod
    def of(cls, entry: HistoryEntry, work: str | None = None) -> "RunSummary":
        return cls(entry, entry.record.step_counts(), work, entry.record.warning_count())


class RunFilter(NamedTuple):
    status: str = ""
    by: str = ""  # "run", "backfill" or a job's name
    text: str = ""  # part of its parameters, as `name=value`, or of an error
    before: float = float("inf")

    def admits(self, entry: HistoryEntry) -> bool:
        start, record = entry.start, entry.record
        texts = [*(f"{name}={value}" for name, value in record.params.items()), *(e.message for e in record.errors)]
        return (
            (self.status in ("", record.status) or (self.status == WARNED and record.warning_count() > 0))
            and (self.by in ("", start.trigger) or start.trigger.startswith(f"{self.by} at "))
            and start.started < self.before
            and (not self.text or any(self.text in text for text in texts))
        )


class NodeTiming(NamedTuple):
    name: str
    code: str
    seconds: float  # its own, and that of the passes that it was part of
    rows: int | None


class KnownOutput(NamedTuple):
    pipeline: str
    path: str
    run: int  # the last that wrote it or found it up to date, or else that named it
    node: int | None
    written_by: int | None
    written: float | None
    is_made: bool


class ValueRun(NamedTuple):
    """A run of one of a backfill's values, of which there may be very many."""

    id: int | None
    started: float
    status: str
    is_all_cached: bool = False


class StoredBackfill(NamedTuple):
    pipeline: str
    key: str
    started: float
    runs: Mapping[str, Mapping[str, object]]  # the parameters of each, by its work


class HistoryReader:
    """All the pipelines of one folder. It changes no file."""

    def __init__(self, folder: str) -> None:
        self.folder, self.path = folder, RunHistory(folder).path

    def pipelines(self) -> list[str]:
        query = """with recursive found(name) as (select min(pipeline) from runs union all
            select (select min(pipeline) from runs where pipeline > name) from found where name is not null)
            select name from found where name is not null"""
        return [name for (name,) in self._select("runs", query)]

    def last_id(self, pipeline: str) -> int:
        return next(
            (id or 0 for (id,) in self._select("runs", "select max(id) from runs where pipeline = ?", pipeline)), 0
        )

    def id_of(self, pipeline: str, started: float) -> int | None:
        query = "select id from runs where pipeline = ? and started = ?"
        return next((id for (id,) in self._select("runs", query, pipeline, started)), None)

    def matching(self, pipeline: str, wanted: RunFilter, limit: int) -> list[RunSummary]:
        """Newest first. Looking for text in the summary first spares most runs the cost of reading it as JSON."""
        name, _, value = wanted.text.partition("=")
        query = f"""select {_SUMMARY} from runs where pipeline = ?1 and started < ?2
            and (?3 = '' or instr(summary, ?3) and json_extract(summary, '$.status') = ?3
                or ?3 = '{WARNED}' and instr(summary, 'warning_count') and json_extract(summary, '$.warning_count'))
            and (?4 in ('', trigger) or substr(trigger, 1, length(?4) + 4) = ?4 || ' at ')
            and (?5 = '' or instr(summary, ?6) and instr(summary, ?7) and (
                exists (select 1 from json_each(summary, '$.params') where instr(key || '=' || case type
                    when 'true' then 'True' when 'false' then 'False' when 'null' then 'None' else value end, ?5))
                or exists (select 1 from json_each(summary, '$.errors')
                    where instr(json_extract(value, '$.message'), ?5))))
            order by started desc limit ?8"""
        parts = (json.dumps(part)[1:-1] * (part not in "True False None") for part in (name, value))
        values = pipeline, wanted.before, wanted.status, wanted.by, wanted.text, *parts, limit
        return list(map(_summary, self._select("runs", query, *values)))

    def between(self, pipeline: str, first: int, last: int) -> list[RunSummary]:
        query = f"select {_SUMMARY} from runs where pipeline = ? and id between ? and ? order by id"
        return list(map(_summary, self._select("runs", query, pipeline, first, last)))

    def run(self, pipeline: str, id: int) -> HistoryEntry | None:
        rows = self._select("runs", "select * from runs where pipeline = ? and id = ?", pipeline, id)
        return entry_of(rows[0], self._detail("record", pipeline, id)) if rows else None

    def basis(self, pipeline: str, id: int) -> RunBasis | None:
        return RunBasis.from_json(json.loads(text)) if (text := self._detail("basis", pipeline, id)) else None

    def graph_key(self, pipeline: str, id: int) -> str | None:
        query = "select program from runs where pipeline = ? and id = ?"
        return next((key for (key,) in self._select("runs", query, pipeline, id)), None)

    def graph(self, key: str | None) -> GraphDescription | None:
        rows = self._select("graphs", "select description from graphs where digest = ?", key)
        return json.loads(zlib.decompress(rows[0][0])) if rows else None

    def tables(self, pipeline: str, id: int) -> dict[int, TableDescription]:
        """By node. A run that didn't come to its end has none."""
        query = """select description from graphs
            where digest = (select json_extract(record, '$.tables') from details where pipeline = ? and id = ?)"""
        rows = self._select("graphs", query, pipeline, id)
        return {int(index): table for index, table in json.loads(zlib.decompress(rows[0][0])).items()} if rows else {}

    def program(self, pipeline: str, key: str | None) -> Program | None:
        """None if its text is no longer known, or doesn't compile."""
        rows = self._select("programs", "select sources from programs where digest = ?", key)
        return _compiled(json.loads(rows[0][0]), pipeline) if rows else None

    def timings(self, pipeline: str, first: int, last: int) -> list[list[NodeTiming]]:
        """For each of these runs, the nodes that ran."""
        span, found = "where pipeline = ? and id between ? and ?", []
        query = f"select id, json_extract(record, '$.passes') from details {span}"
        passes = {id: text for id, text in self._select("details", query, pipeline, first, last)}  # noqa: C416
        query = f"""select id, nodes from runs {span} and instr(nodes, '"ran"') order by id"""
        for id, nodes in self._select("runs", query, pipeline, first, last):
            took = {each["number"]: each["seconds"] or 0.0 for each in json.loads(passes.get(id) or "[]")}
            ran = (node for node in json.loads(nodes) if node["status"] == "ran")
            found.append([_timing(node, took) for node in ran])
        return found

    def outputs(self, text: str, limit: int) -> list[KnownOutput]:
        """Those whose paths hold the text, the last written first."""
        query = "select *, node is not null from outputs where instr(path, ?) order by written desc, path limit ?"
        found = [KnownOutput(*row) for row in self._select("outputs", query, text, limit)]
        for pipeline in self.pipelines():  # release 0.1 has them only in its runs
            if not self._select("details", "select 1 from details where pipeline = ? limit 1", pipeline):
                last = self.last_id(pipeline)
                runs = (run.entry for run in self.between(pipeline, last - limit, last))
                named = {path: run.id or 0 for run in runs for path in run.record.outputs if text in path}
                found += [KnownOutput(pipeline, path, id, None, None, None, True) for path, id in named.items()]
        return found

    def backfills(self, pipeline: str, key: str | None = None, limit: int = -1) -> list[StoredBackfill]:
        query = "select * from backfills where pipeline = ? and key = coalesce(?, key) order by started desc limit ?"
        rows = self._select("backfills", query, pipeline, key, limit)
        return [StoredBackfill(pipeline, row["key"], row["started"], json.loads(row["runs"])) for row in rows]

    def last_runs_of(self, pipeline: str, works: Sequence[str]) -> dict[str, ValueRun]:
        query = """select work, id, started, json_extract(summary, '$.status'),
                (select group_concat(key) from json_each(summary, '$.counts')) = 'cached'
            from runs indexed by runs_by_work
            where work in (select value from json_each(?)) and work is not null and pipeline = ? order by id"""
        return {work: ValueRun(*run) for work, *run in self._select("runs", query, json.dumps(works), pipeline)}

    def backfill_of_release_0_1(self, pipeline: str) -> StoredBackfill | None:
        """It didn't tell one backfill from the next, so this has the last run of each value."""
        first = self._select("runs", "select products from runs where pipeline = ? order by id limit 1", pipeline)
        if not first or first[0][0] is None:
            return None
        query = """select json_extract(summary, '$.params'), work, started from runs
            where pipeline = ? and trigger = 'backfill' and products is not null order by id"""
        last = {params: (work, started) for params, work, started in self._select("runs", query, pipeline) if work}
        runs = {work: json.loads(params) for params, (work, _) in last.items()}
        return StoredBackfill(pipeline, "0.1", min(started for _, started in last.values()), runs) if runs else None

    def _detail(self, column: str, pipeline: str, id: int) -> str | None:
        query = f"select {column} from details where pipeline = ? and id = ?"
        return next((text for (text,) in self._select("details", query, pipeline, id)), None)

    def _select(self, table: str, query: str, *values: object) -> list[sqlite3.Row]:
        """Nothing, if the table hasn't been made yet."""
        if not os.path.exists(self.path):
            return []
        with state.reading(self.path, VERSION) as connection:
            exists = connection.execute("select 1 from sqlite_master where name = ?", [table]).fetchone()
            return connection.execute(query, values).fetchall() if exists else []


def _compiled(sources: Mapping[str, str], pipeline: str) -> Program | None:
    from pyplyne.compiler import compile_program

    modules = {name: Source(text, f"{name.replace('.', '/')}.ply") for name, text in sources.items() if name}
    is_folder = pipeline == WHOLE_FOLDER

    def find(importer: str, name: str) -> FoundModule | None:
        parts = importer.split(".")
        nearest_first = [".".join([*parts[:depth], name]) for depth in reversed(range(len(parts)))]
        found = next((each for each in (*[name][is_folder:], *nearest_first) if each in modules), None)
        return FoundModule(found, modules[found], partial(find, found)) if found else None

    pipelines = [found for name in sources[""].split("\n") if is_folder and (found := find("", name))]
    program = compile_program(
        Source("" if is_folder else sources[""], pipeline), partial(find, ""), pipelines=pipelines
    )
    return None if any(diagnostic.severity == "error" for diagnostic in program.diagnostics) else program


def _summary(row: sqlite3.Row) -> RunSummary:
    data = json.loads(row["summary"]) | {"nodes": json.loads(row["nodes"] or "[]"), "tasks": []}
    start = RunStart(row["pipeline"], row["started"], row["trigger"])
    entry = HistoryEntry(row["id"], start, RunRecord.from_json(data))
    if "counts" not in data:
        return RunSummary.of(entry, row["work"])
    return RunSummary(entry, data["counts"], row["work"], data.get("warning_count", 0))


def _timing(node: Mapping[str, Any], passes: Mapping[int, float]) -> NodeTiming:
    seconds = node["seconds"] + sum(passes.get(number, 0.0) for number in node["passes"])
    return NodeTiming(node["name"], node.get("code", ""), seconds, node["rows"])
