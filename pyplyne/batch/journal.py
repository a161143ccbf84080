"""A run's progress as lines of JSON in its lock's file, from which others see it live, or how far a killed one came.

Each line has the parts of the record that have changed. Nothing is written until the run starts on real work.
"""

import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pyplyne.runner import events
from pyplyne.runner.record import NodeRecord, OutputOutcome, RunRecord
from pyplyne.runner.recorder import Recorder
from pyplyne.secrets import redact_data

_ITEMS_SECONDS = 0.25  # a fan-out's count is written no more often than this
_BLANK = RunRecord().as_json()


class RunJournal:
    """Passes each event on to `listener`. `hidden` are the literals that may be credentials."""

    def __init__(self, write: Callable[[str], None], listener: events.Listener, hidden: Sequence[str]) -> None:
        self.write, self.listener, self.hidden = write, listener, hidden
        self._recorder, self._heard = Recorder({}), list[events.Event]()
        self._items: dict[int, list[int]] = {}  # how many are done, and how many there are
        self._written: dict[int, OutputOutcome] = {}
        self._passes = self._inputs = self._errors = 0  # how many are in the file for good
        self._last = 0.0

    def __call__(self, event: events.Event) -> None:
        self._heard.append(event)
        match event:
            case events.NodeStarted() | events.PassStarted() | events.PassFinished() | events.ItemsFound():
                self._flush()
            case events.OutputReady(written=True):
                self._flush()
            case events.ItemsFinished() if time.monotonic() - self._last > _ITEMS_SECONDS:
                self._flush()
        self.listener(event)

    def _flush(self) -> None:
        recorder, changed, has_outputs = self._recorder, set[int](), False
        for event in self._heard:
            recorder(event)
            match event:
                case events.NodesSelected():
                    changed.update(recorder.nodes)
                case events.PassStarted(fused=fused):
                    changed.update(fused)
                case events.NodeFinished(index) | events.CheckJudged(index) | events.Reported(int(index)):
                    changed.add(index)
                case events.ItemsFound(index, total):
                    self._items[index] = [0, total]
                case events.ItemsFinished(index, items) if index in self._items:
                    self._items[index][0] += len(items)
                case events.OutputReady() | events.OutputsDeclared():
                    has_outputs = True
        record = recorder.record
        writes = {at: each for at, each in enumerate(record.writes if has_outputs else ()) if self._is_new(at, each)}
        line = {
            "time": time.time(),
            "working": recorder.working_on,
            "items": [[index, *self._items[index]] for index in recorder.working_on if index in self._items],
            "targets": redact_data(record.targets),
            "libraries": record.startup.libraries,
            "nodes": [recorder.nodes[i].as_json() for i in sorted(changed) if recorder.nodes[i].kind != "import"],
            "writes": [[at, each.as_json()] for at, each in writes.items()],
            "passes": [each.as_json() for each in record.passes[self._passes :]],
            "inputs": [each.as_json() for each in record.inputs[self._inputs :]],
            "errors": [each.without(self.hidden)._asdict() for each in record.errors[self._errors :]],
        }
        self.write(json.dumps({name: part for name, part in line.items() if part}))
        self._written |= writes
        self._passes = sum(each.seconds is not None for each in record.passes[self._passes :]) + self._passes
        self._inputs, self._errors = len(record.inputs), len(record.errors)
        self._heard, self._last = [], time.monotonic()

    def _is_new(self, position: int, output: OutputOutcome) -> bool:
        return self._written.get(position) is not output


def replay(lines: Iterable[bytes], record: RunRecord, started: float) -> None:
    """Brings the record of a run that hasn't ended as far as its lines go. One may be cut off."""
    nodes: dict[int, NodeRecord] = {}
    for line in lines:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            _apply(json.loads(line), record, nodes, started)
    record.nodes = list(nodes.values())


def _apply(line: Mapping[str, Any], record: RunRecord, nodes: dict[int, NodeRecord], started: float) -> None:
    part = RunRecord.from_json({**_BLANK, **line, "writes": [w for _, w in line.get("writes", ())]})
    part.as_json()  # raises for what couldn't be recorded, which a sandboxed run may send
    record.seconds, record.targets = line["time"] - started, part.targets
    record.startup = record.startup._replace(libraries=float(line.get("libraries", 0)))
    record.working_on = dict.fromkeys(line.get("working", ())) | {i: (n, of) for i, n, of in line.get("items", ())}
    nodes.update((node.index, node) for node in part.nodes)
    for (at, _), output in zip(line.get("writes", ()), part.writes, strict=True):
        record.writes[at : at + 1] = [output]
    for each in part.passes:
        record.passes[each.number - 1 : each.number] = [each]
    record.inputs += part.inputs
    record.errors += part.errors
