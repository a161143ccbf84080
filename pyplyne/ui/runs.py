"""All that the page of one run shows."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from pyplyne.batch.history import HistoryEntry
from pyplyne.batch.past import NodeTiming, RunFilter, RunSummary
from pyplyne.batch.run_lock import UnfinishedRun
from pyplyne.dag.render.description import BoxStatus, GraphDescription, statuses_by_name
from pyplyne.dag.render.picture import describe
from pyplyne.diagnostics import counted
from pyplyne.runner.record import InputRecord, NodeRecord, OutputOutcome
from pyplyne.ui import release_0_1
from pyplyne.ui.project import RecordedPipeline
from pyplyne.ui.wording import duration

BARS, LATER_BARS, TREND_RUNS, SLOWEST_STEPS = 60, 15, 20, 5


class CheckView(NamedTuple):
    node: NodeRecord
    verdict: str
    failures: int | None
    message: str
    rows: str = ""  # the first of those that failed


class TimeShare(NamedTuple):
    name: str
    seconds: float | None  # None for a pass that didn't end
    members: list[NodeRecord]
    note: str = ""
    anchor: str = ""


class NodeTrend(NamedTuple):
    seconds: list[float]
    rows: list[int]


def outcome_of(run: RunSummary) -> str:
    """Its status, except that a success which had nothing to do says so."""
    status = run.entry.record.status
    return "all cached" if status == "ok" and set(run.counts) == {"cached"} else status


class RunView:
    def __init__(self, pipeline: RecordedPipeline, entry: HistoryEntry, graph: GraphDescription | None) -> None:
        self.pipeline, self.entry, self.record, self.graph = pipeline, entry, entry.record, graph
        self.summary = RunSummary.of(entry)
        self.nodes = {node.index: node for node in self.record.nodes}
        self.is_running = self.record.status == "running"
        self.last_id = pipeline.history.last_id(pipeline.name)
        self.outputs_of_run: int | None = None  # the earlier one that names them, where this one didn't load

    @classmethod
    def recorded(cls, pipeline: RecordedPipeline, id: int) -> "RunView | None":
        history = pipeline.history
        if not (entry := history.run(pipeline.name, id)):
            return None
        key, record = history.graph_key(pipeline.name, id), entry.record
        view = cls(pipeline, entry, history.graph(key))
        tables = history.tables(pipeline.name, id)
        for box in view.graph["boxes"] if view.graph else ():
            if box["is_statement"] and box["index"] in tables:
                box["table"] = tables[box["index"]]
        if not (view.graph or record.writes) and (program := history.program(pipeline.name, key)):
            graph = release_0_1.graph_from(program, record)
            view.graph, record.writes = graph and describe(graph), release_0_1.outputs_from(graph, record)
        elif not key and record.status in ("refused", "blocked"):
            view._borrow_outputs()
        return view

    @classmethod
    def unfinished(cls, pipeline: RecordedPipeline, run: UnfinishedRun) -> "RunView":
        graph = run.note.graph or pipeline.history.graph(run.note.graph_key)
        return cls(pipeline, HistoryEntry(None, run.note.entry, run.record), graph)

    def _borrow_outputs(self) -> None:
        history, name = self.pipeline.history, self.pipeline.name
        for earlier in history.matching(name, RunFilter(before=self.entry.start.started), BARS):
            if (id := earlier.entry.id) and history.graph_key(name, id) and (run := history.run(name, id)):
                self.outputs_of_run = id
                self.record.writes = [each._replace(state="not_written", time=None) for each in run.record.writes]
                return

    def status_of(self, node: NodeRecord) -> str:
        if self.is_running and node.status == "skipped" and node.reason == NodeRecord.UNREACHED:
            return "running" if node.index in self._at_work else "waiting"
        if node.is_set_param:
            return "set"
        return "warning" if node.warnings and node.status in ("ran", "cached") else node.status

    def reason_of(self, node: NodeRecord) -> str:
        if items := self.record.working_on.get(node.index):
            return f"{items[0]:,} of {counted(items[1], 'task')} done"
        if self.status_of(node) in ("running", "waiting", "set"):
            return ""
        return node.reason + (f"; {node.attempts} attempts" if node.attempts > 1 else "")

    @cached_property
    def _at_work(self) -> set[int]:
        unfinished = (each.nodes for each in self.record.passes if each.seconds is None)
        return set(self.record.working_on).union(*unfinished)

    @cached_property
    def left_out(self) -> int:
        """How many statements its targets didn't select."""
        boxes = self.graph["boxes"] if self.graph and self.nodes else ()
        return sum(box["is_statement"] and box["index"] not in self.nodes for box in boxes)

    @cached_property
    def other_outputs(self) -> list[str]:
        """Those of an old run, of which it is known only that they were written or up to date."""
        known = {output.path for output in self.record.writes}
        return [path for path in self.record.outputs if path not in known]

    def is_awaited(self, output: OutputOutcome) -> bool:
        node = self.nodes.get(output.node)
        is_to_come = self.status_of(node) in ("running", "waiting") if node else not self.nodes
        return self.is_running and output.state == "not_written" and is_to_come

    def rows_of(self, output: OutputOutcome) -> int | None:
        """Those of its node, if that ends by writing it."""
        node = self.nodes.get(output.node)
        return node.rows if node and output.state != "not_written" and output.is_result else None

    @cached_property
    def inputs(self) -> list[InputRecord]:
        opened = {each.path: each for each in self.record.inputs}
        read = {each.node for each in self.record.inputs}
        for box in self.graph["boxes"] if self.graph else ():
            if box["kind"] == "input" and box["index"] in self.nodes and box["index"] not in read:
                opened.setdefault(path := box.get("place", box["name"]), InputRecord(box["index"], path, 0, None))
        return list(opened.values())

    @cached_property
    def checks(self) -> list[CheckView]:
        return [check for node in self.record.nodes for check in _checks(node)]

    @cached_property
    def time_shares(self) -> list[TimeShare]:
        record = self.record
        if not any(record.startup):  # it is from release 0.1, where each node has the time of its passes
            return []
        program, libraries = record.startup
        note = f"loading the program, {duration(program)}" + f"; loading libraries, {duration(libraries)}" * bool(
            libraries
        )
        shares = [TimeShare("Start-up", program + libraries, [], note)]
        for number, indexes, seconds in record.passes:
            members = [self.nodes[index] for index in indexes if index in self.nodes]
            shares.append(TimeShare(f"Pass {number}", seconds, members, anchor=f"pass-{number}"))
        if slowest := sorted((node for node in record.nodes if node.seconds), key=lambda node: -node.seconds):
            more = f"and {len(slowest) - SLOWEST_STEPS} more" if len(slowest) > SLOWEST_STEPS else ""
            shares.append(TimeShare("Steps' own code", sum(n.seconds for n in slowest), slowest[:SLOWEST_STEPS], more))
        rest = record.seconds - sum(share.seconds or 0 for share in shares)
        if self.entry.id and rest > 0 and record.status not in ("killed", "stopped", "timed out"):
            shares.append(TimeShare("The rest", rest, [], "checking the program, hashing files, keeping results"))
        return shares

    @cached_property
    def neighbours(self) -> list[RunSummary]:
        if not (id := self.entry.id):
            return []
        last = min(id + LATER_BARS, self.last_id)
        return self.pipeline.history.between(self.pipeline.name, last - BARS + 1, last)

    @cached_property
    def trends(self) -> dict[int, NodeTrend]:
        """A node is the same in another run if it has the same name or, as a writer of dated files, the same code."""
        trends = {index: NodeTrend([], []) for index in self.nodes}
        id = self.entry.id
        for run in self.pipeline.history.timings(self.pipeline.name, id - TREND_RUNS + 1, id) if id else ():
            by_name = {timing.name: timing for timing in run}
            by_code: dict[str, NodeTiming] = {timing.code: timing for timing in run if timing.code}
            for index, node in self.nodes.items():
                if timing := by_name.get(node.name) or by_code.get(node.code):
                    trends[index].seconds.append(timing.seconds)
                    if timing.rows is not None:
                        trends[index].rows.append(timing.rows)
        return trends

    @cached_property
    def statuses(self) -> dict[str, BoxStatus]:
        if not self.graph:
            return {}
        statuses = statuses_by_name(self.graph, {index: self._box_status(node) for index, node in self.nodes.items()})
        writes = {(output.node, output.place): output for output in self.record.writes}
        counts = {each.path: each.rows for each in self.record.inputs if each.rows is not None}
        for box in self.graph["boxes"]:
            name, place, own = box["name"], box.get("place"), statuses.get(box["name"])
            if box["kind"] == "input" and place in counts:
                statuses[name] = BoxStatus(status="read", note=counted(counts[place], "row"))
            elif box["kind"] == "output" and (output := writes.get((box["index"], place))):
                if self.is_awaited(output):
                    statuses[name] = own or BoxStatus(status="waiting")
                elif not (own and own["status"] == "failed"):
                    statuses[name] = own.copy() if own else BoxStatus(status="")
                    statuses[name]["status"] = output.state
                    if output.path != place:
                        statuses[name]["note"] = output.path
            elif box["is_statement"] and not own and self.nodes:
                statuses[name] = BoxStatus(status="not selected")
            elif box["is_statement"] and not own and self.is_running:
                statuses[name] = BoxStatus(status="waiting")
        return statuses

    def _box_status(self, node: NodeRecord) -> BoxStatus:
        status = self.status_of(node)
        facts = [counted(node.rows, "row")] if node.rows is not None else []
        facts += [f"pass {', '.join(map(str, node.passes))}"] if node.passes else []
        facts += [duration(node.seconds)] if status != "set" and node.status == "ran" and not node.passes else []
        note = node.error or (self.reason_of(node) if status == "running" else " · ".join(facts))
        reason = "\n".join(filter(None, [self.reason_of(node), node.error, *node.warnings]))
        return BoxStatus(status=status, note=note.partition("\n")[0], reason=reason)


def _checks(node: NodeRecord) -> Iterator[CheckView]:
    for message, failures, warns, warning in node.checks:
        rows = warning.split("\n")[1 + message.count("\n") :]
        verdict = "passed" if not failures else "warning" if warns else "failed"
        yield CheckView(node, verdict, failures, message, "\n".join(rows))
    shown = {check.warning for check in node.checks}
    for text in (text for text in node.warnings if text not in shown):
        first, _, rest = text.partition("\n")
        yield CheckView(node, "warning", None, first, rest)
