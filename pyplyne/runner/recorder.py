"""The listener that folds a run's events into its record."""

import ast
import os
import time
from bisect import insort
from collections.abc import Iterable, Mapping
from itertools import chain

from pyplyne.compiler.facts import inside
from pyplyne.dag.graph import Access, Graph, Node, Place
from pyplyne.diagnostics import Diagnostic
from pyplyne.runner import events
from pyplyne.runner.record import (
    ErrorRecord,
    InputRecord,
    NodeRecord,
    OutputOutcome,
    PassRecord,
    RunRecord,
)
from pyplyne.secrets import redact


def declared_outputs(graph: Graph) -> list[OutputOutcome]:
    def is_certain(node: Node, place: Place) -> bool:
        """Python may yet change the environment that a path comes from. A database has its own words for a table."""
        return place.path is not None and place.table is None and not (node.reads_environment and node.follows)

    def is_last(node: Node, access: Access) -> bool:
        is_writer = bool(access.verb.access) and not access.verb.runs_statement
        value = node.code.value if isinstance(node.code, ast.Assign | ast.Expr) else None
        return is_writer and value is not None and access.call is inside(value, "auto")

    return [
        OutputOutcome(
            node.index, place.label, "not_written", place.label, is_certain(node, place), is_last(node, access)
        )
        for node, places in zip(graph.nodes, graph.places, strict=True)
        for access, place in zip(node.accesses, places, strict=True)
        if place.writes
    ]


class Recorder:
    """Passes each event on to `listener` once it is in the record."""

    def __init__(self, params: Mapping[str, object], listener: events.Listener = events.ignore) -> None:
        self.record, self.listener = RunRecord(params=dict(params)), listener
        self.nodes: dict[int, NodeRecord] = {}  # also the imports, which the record lists only if they fail
        self.working_on: tuple[int, ...] = ()
        self._unwritten: dict[int, list[int]] = {}  # by node: positions in the record's `writes`
        self._ready: dict[tuple[int, str], int] = {}  # the same, by node and label
        self._outputs: set[str] = set()
        self._start = time.perf_counter()

    def __call__(self, event: events.Event) -> None:
        record, nodes = self.record, self.nodes
        match event:
            case events.NodeFinished():
                self._finish_node(event)
            case events.NodeStarted(index):
                self.working_on = (index,)
                nodes[index].tasks.clear()
            case events.ItemsFinished(index, items):
                nodes[index].tasks += items
            case events.NodesSelected(selected):
                self.nodes = {node.node: NodeRecord(*node) for node in selected}
                record.nodes = [node for node in self.nodes.values() if node.kind != "import"]
            case events.ParameterResolved(name, value):
                record.params[name] = value
            case events.PassStarted(number, fused, asked):
                self.working_on = asked
                record.passes.append(PassRecord(number, fused))
                for index in fused:
                    nodes[index].passes.append(number)
            case events.PassFinished(_, seconds):
                record.passes[-1] = record.passes[-1]._replace(seconds=seconds)
            case events.LibrariesLoaded(seconds):
                record.startup = record.startup._replace(libraries=record.startup.libraries + seconds)
            case events.InputOpened():
                record.inputs.append(InputRecord(*event))
            case events.OutputsDeclared(outputs, targets):
                record.writes, record.targets = list(outputs), list(targets)
                for position, output in enumerate(outputs):
                    self._unwritten.setdefault(output.node, []).append(position)
            case events.TaskFinished(index, rows=rows) if rows is not None:
                nodes[index].rows = rows
            case events.CheckJudged(index, outcome):
                nodes[index].checks.append(outcome)
            case events.OutputReady():
                self._note_output(event)
            case events.Reported(_, diagnostic) if diagnostic.severity == "error":
                record.errors.append(ErrorRecord.of(diagnostic))
            case events.Reported(int(index), diagnostic):
                nodes[index].warnings.append(diagnostic.message)
            case events.Explained(text):
                record.explanation.append(text)
        self.listener(event)

    def _finish_node(self, event: events.NodeFinished) -> None:
        node = self.nodes[event.node]
        if node.kind == "import" and event.status == "failed" and node.status != "failed":
            insort(self.record.nodes, node, key=lambda node: node.index)
        node.status, node.reason, node.attempts, node.error = event.status, event.reason, event.attempts, event.error
        node.rows = node.rows if event.rows is None else event.rows
        node.seconds = event.seconds

    def _note_output(self, event: events.OutputReady) -> None:
        (index, label, written), writes = event, self.record.writes
        if label not in self._outputs:
            self._outputs.add(label)
            self.record.outputs.append(label)
        if (at := self._ready.get((index, label))) is None:
            if (at := self._take_declared(index, label)) is None:
                at = len(writes)
                writes.append(OutputOutcome(index, label))
            self._ready[index, label] = at
        if written:
            writes[at] = writes[at]._replace(path=label, state="written", is_certain=True, time=time.time())
        elif writes[at].state != "written":
            writes[at] = writes[at]._replace(path=label, state="up_to_date", is_certain=True)

    def _take_declared(self, index: int, label: str) -> int | None:
        """The node's output of that name, else one whose path wasn't known."""
        if not (waiting := self._unwritten.get(index)):
            return None
        writes, names = self.record.writes, (label, redact(label), os.path.abspath(label))
        named = (at for at in waiting if writes[at].path in names or os.path.abspath(writes[at].path) in names)
        found = next(chain(named, (at for at in waiting if not writes[at].is_certain)), None)
        if found is not None:
            waiting.remove(found)
        return found

    def finish(
        self, values: Mapping[str, object], failures: Iterable[tuple[BaseException, Diagnostic | None]]
    ) -> RunRecord:
        """A failure with a diagnostic has been reported. One without is an interruption, or the program's own exit."""
        record = self.record
        record.values, record.failures = dict(values), list(failures)
        record.status, record.exit = ("failed", 1) if record.failures else ("ok", 0)
        record.inputs = list({(each.node, each.path): each for each in record.inputs}.values())
        record.seconds = time.perf_counter() - self._start
        for error, diagnostic in record.failures:
            if diagnostic is None:
                self._end_by(error)
        return record

    def _end_by(self, error: BaseException) -> None:
        kind, message = type(error).__name__, str(error)
        if isinstance(error, SystemExit) and isinstance(error.code, int):
            self.record.exit, message = error.code, f"the program exited with status {error.code}"
        elif isinstance(error, KeyboardInterrupt):
            kind, self.record.status, self.record.exit = "Stopped", "stopped", 130
            self.record.working_on = dict.fromkeys(self.working_on)
            self.record.cut_short("the run was stopped during it")
        self.record.errors.append(ErrorRecord.unlocated(message or kind, kind))
