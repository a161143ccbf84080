"""The listener that folds a run's events into its record."""

import time
from bisect import insort
from collections.abc import Iterable, Mapping

from pyplyne.diagnostics import Diagnostic
from pyplyne.runner import events
from pyplyne.runner.record import CheckRecord, ErrorRecord, NodeRecord, RunRecord


class Recorder:
    """Passes each event on to `listener` once it is in the record."""

    def __init__(self, params: Mapping[str, object], listener: events.Listener = events.ignore) -> None:
        self.record, self.listener = RunRecord(params=dict(params)), listener
        self.nodes: dict[int, NodeRecord] = {}  # also the imports, which the record lists only if they fail
        self.working_on: tuple[int, ...] = ()
        self._asked: tuple[int, ...] = ()
        self._own_seconds: dict[int, float] = {}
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
                self.working_on = self._asked = asked
                for index in fused:
                    nodes[index].passes.append(number)
            case events.PassFinished(_, seconds):
                for index in self._asked:
                    nodes[index].seconds += seconds
            case events.TaskFinished(index, rows=rows) if rows is not None:
                nodes[index].rows = rows
            case events.CheckJudged(index, message, failures):
                nodes[index].checks.append(CheckRecord(message, failures))
            case events.OutputReady(_, label) if label not in self._outputs:
                self._outputs.add(label)
                record.outputs.append(label)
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
        node.seconds += event.seconds - self._own_seconds.get(event.node, 0.0)
        self._own_seconds[event.node] = event.seconds

    def finish(
        self, values: Mapping[str, object], failures: Iterable[tuple[BaseException, Diagnostic | None]]
    ) -> RunRecord:
        """A failure with a diagnostic has been reported. One without is an interruption, or the program's own exit."""
        record = self.record
        record.values, record.failures = dict(values), list(failures)
        record.status, record.exit = ("failed", 1) if record.failures else ("ok", 0)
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
            for node in (self.nodes[index] for index in self.working_on):
                if node.status == "skipped":
                    node.status = "failed"
                    node.reason = node.error = "the run was stopped during it"
        self.record.errors.append(ErrorRecord.unlocated(message or kind, kind))
