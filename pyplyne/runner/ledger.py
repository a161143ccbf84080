"""Keeps a run's record, and tells the listener, as nodes finish, warn and fail."""

import time
from bisect import bisect_right
from collections.abc import Collection

from pyplyne.context import Site
from pyplyne.diagnostics import Diagnostic
from pyplyne.runner import events
from pyplyne.runner.loading import Loaded
from pyplyne.runner.options import Options
from pyplyne.runner.record import NodeStatus
from pyplyne.runner.recorder import Recorder
from pyplyne.runner.slots import Slot, State
from pyplyne.secrets import redact

FIRST_WAIT, LONGEST_WAIT = 0.5, 60.0  # seconds before a retry; each is twice the last


class Ledger:
    def __init__(self, loaded: Loaded, slots: Collection[Slot], options: Options) -> None:
        self.graph, self.slots, self.options = loaded.graph, slots, options
        self.emit = Recorder(loaded.params, options.listener)
        self.emit(
            events.NodesSelected(
                tuple(events.SelectedNode(s.node.index, s.record.name, s.node.line, s.node.kind) for s in slots)
            )
        )
        self.failures: list[tuple[BaseException, Diagnostic | None]] = []
        self.values: dict[str, object] = {}
        self.explanation: list[str] = []
        self.sources = {source.name: source for source in (loaded.program.source, *loaded.program.modules.values())}
        self.stopped = False

    def finish(self, slot: Slot, status: NodeStatus, reason: str | None = None) -> None:
        slot.record.status, slot.record.reason = status, reason or slot.record.reason
        it = slot.record
        self.emit(
            events.NodeFinished(
                it.index,
                status,
                it.reason,
                it.seconds,
                it.rows,
                it.attempts,
                it.error,
                status == "would_run" and slot.key is not None and not slot.node.constant,
            )
        )

    def add_outputs(self, slot: Slot) -> None:
        for place in slot.places:
            if place.writes:
                self.emit(events.OutputReady(slot.node.index, place.label, False))

    def warn(self, slot: Slot, message: str, site: Site | None = None) -> None:
        source, span = slot.node.source, slot.node.span
        if site and site.filename in self.sources:
            source = self.sources[site.filename]
            span = source.span_of_bytes(*site.position)
        warning = Diagnostic(message, "runtime", source, span, None, _label(slot), "Warning", "warning")
        self.emit(events.Reported(slot.node.index, warning))
        slot.record.warnings.append(redact(message))

    def retries(self, slot: Slot, error: BaseException) -> bool:
        """Waits, if the node is to be tried again."""
        if slot.record.attempts > self.options.retries:
            return False
        seconds = min(FIRST_WAIT * 2 ** (slot.record.attempts - 1), LONGEST_WAIT)
        self.emit(events.Retrying(slot.node.index, f"{type(error).__name__}: {error}", seconds))
        time.sleep(seconds)
        slot.record.attempts += 1
        return True

    def fail(self, slot: Slot, error: BaseException) -> None:
        """A late error counts against the node whose verb caused it. All that depends on that node is skipped."""
        from pyplyne.runner.errors import diagnose

        if slot.state is State.STOPPED or self.stopped:
            return
        culprit = self._holding(getattr(error, "ply_site", None)) or slot
        names = {name: None for other in self.slots for name in other.node.binds}
        found = diagnose(error, self.sources, (culprit.node.source, culprit.node.span), names)
        found = found._replace(node=_label(culprit))
        self.failures.append((error, found))
        self.emit(events.Reported(culprit.node.index, found))
        culprit.state, culprit.record.error = State.STOPPED, redact(found.message)
        self.finish(culprit, "failed")
        lost = {culprit.node.index}
        for other in self.slots:
            if other is slot or not lost.isdisjoint(self.graph.needs[other.node.index]):
                lost.add(other.node.index)
                if other.state is not State.STOPPED and not (other.state is State.DONE and other.jobs):
                    self.skip(other, f"{culprit.record.name} failed")
        self.stopped = not self.options.keep_going

    def skip(self, slot: Slot, reason: str) -> None:
        slot.state = State.STOPPED
        self.finish(slot, "skipped", reason)

    def _holding(self, site: Site | None) -> Slot | None:
        """The node whose plan has the verb at this place."""
        plans = [slot for slot in self.slots if site and slot.node.source.name == site.filename]
        position = bisect_right(plans, site.position[0], key=lambda slot: slot.node.line) if site else 0
        slot = plans[position - 1] if position else None
        return slot if site and slot and slot.is_plan and site.position[0] <= slot.node.span.end_line else None


def _label(slot: Slot) -> str | None:
    """A diagnostic has the line already."""
    return slot.record.name if slot.node.binds or slot.record.name != slot.node.name else None
