"""Runs one value of a backfill so that none of its appends is made twice, or left out and lost."""

from collections.abc import Collection, Iterable
from functools import partial

from pyplyne import context
from pyplyne.batch import state
from pyplyne.batch.append_log import AppendLog, AppendStage, LoggedAppend, new_id
from pyplyne.batch.execution import Execution
from pyplyne.batch.overlap import accesses
from pyplyne.cache.digests import digest
from pyplyne.dag.graph import Effect, Node
from pyplyne.diagnostics import UsageError, with_hint
from pyplyne.runner import events
from pyplyne.runner.loading import Loaded
from pyplyne.runner.record import ErrorRecord, RunRecord
from pyplyne.runner.sharing import mode_of
from pyplyne.runner.undeclared import selected_nodes
from pyplyne.secrets import redact, without_credentials
from pyplyne.stores import appends
from pyplyne.stores.locations import Location, location_of

_CHOICES = (
    "delete this value's rows, unless the pipeline does that itself, and backfill it alone with --force; "
    "or keep them, and leave it out of --over"
)
_IF_IN_DOUBT = "delete any rows that this value has appended, and backfill it alone with --force"


class PlannedAppends:
    """Where a run may append, and which of its statements could undo that."""

    def __init__(self, loaded: Loaded, nodes: list[Node]) -> None:
        self.destinations: set[str] = set()  # as the log names them
        self.locations: list[Location | None] = []  # None where only running would tell
        others: list[tuple[Node, Location | None]] = []
        for node, access, place in accesses(loaded, nodes):
            if place.writes:
                location, mode = (
                    None if place.table == "" else location_of(place),
                    mode_of(loaded.graph, loaded.given, node, access),
                )
                if mode in ("append", None):
                    self.locations.append(location)
                    self.destinations.update(_names(location.identity, place.unmasked) if location else [])
                if mode != "append":
                    others.append((node, location))
        self.undoing = {node.index for node in nodes if node.effect is Effect.ANYTHING}
        for node, other in others:
            if any(not (other and location) or other.overlaps(location) for location in self.locations):
                self.undoing.add(node.index)

    def may_repeat(self, append: LoggedAppend) -> bool:
        is_unsure = bool(self.locations) and not (append.foreseen and all(self.locations))
        return is_unsure or append.destination in self.destinations


class AppendingRun:
    """Listens to the run, in order to know which statement is appending and which have finished."""

    def __init__(self, execution: Execution, log: AppendLog) -> None:
        self.execution, self.log, self.listener = execution, log, execution.listener
        self.nodes, options = execution.loaded.graph.nodes, execution.request.options
        selected = selected_nodes(execution.loaded, options.targets, cache=options.cache)
        self.force, self.planned = options.force, PlannedAppends(execution.loaded, selected)
        self.positions = {node.digest: node.index for node in self.nodes}
        self.unselected = self.positions.keys() - {node.digest for node in selected}
        self.earlier = log.read()  # those that this run hasn't matched
        self.made: dict[int, list[LoggedAppend]] = {}  # or matched, by node
        self.forgotten: set[str] = set()  # destinations, with --force
        self.node = 0
        self.retried: events.Retrying | None = None

    def withheld(self) -> RunRecord | None:
        """Gives a record if the value can run neither with its appends nor without them."""
        at_stake = [append for append in self.earlier if self.planned.may_repeat(append)]
        if not self.force and (doubt := _doubt_about(at_stake)):
            return RunRecord("refused", 2, [ErrorRecord.unlocated(doubt, "UsageError", _IF_IN_DOUBT)])
        if self.force or not (at_stake and self.planned.undoing):
            return None
        if all(append.stage == AppendStage.FINISHED for append in at_stake):
            return RunRecord("skipped", 0)
        for append in at_stake:
            if not self._can_leave_out(append):
                node = self.nodes[min(self.planned.undoing)]
                message = f"this value appended to {append.label} and didn't finish"
                message += f", and running {node.source.name}:{node.line} again could undo that"
                return RunRecord("refused", 2, [ErrorRecord.unlocated(message, "UsageError", _CHOICES)])
        return None

    def run(self) -> RunRecord:
        if self.force:  # their rows may be gone before it gets as far as appending
            self._forget(self.planned.destinations)
            self._note(self._own_earlier(), AppendStage.FOLLOWED)
        self.execution.listener = self._hear
        appends.guards.append(self._guard)
        try:
            record = self.execution.execute()
        finally:
            appends.guards.pop()
        if record.ok:
            unfinished = [append for append in self._own_earlier() if self.force or append.stage < AppendStage.FINISHED]
            self._note([*unfinished, *self._all_made()], AppendStage.FINISHED)
        return record

    def _hear(self, event: events.Event) -> None:
        match event:
            case events.Retrying():
                self.retried = event
            case events.NodeStarted(node):
                self.node, retried, self.retried = node, self.retried, None
                if retried and retried.node == node and (made := self.made.pop(node, [])):
                    if node in self.planned.undoing:
                        message = f"{retried.error}. It isn't tried again, as it has appended to {made[0].label}"
                        raise with_hint(UsageError(message), _CHOICES)
                    self.earlier += made
            # A node itself finishes only with its pass, which may be long after its Python or its write.
            case events.TaskFinished(node, ok=True) if self.nodes[node].effect is Effect.ANYTHING:
                self._note(self._all_made(), AppendStage.FOLLOWED)
            case events.OutputReady(node) if node in self.planned.undoing:
                self._note(self._all_made(), AppendStage.FOLLOWED)
        self.listener(event)

    def _guard(self, identity: str, label: str) -> appends.Commit | None:
        names = _names(identity, label)
        destination, label, node = digest(identity), redact(label), self.node
        if self.force:
            self._forget(names)
        # A statement that has appended there and is gone from the program may be this one, edited.
        if not self.planned.undoing and any(
            append.stage == AppendStage.FINISHED
            and (append.statement == self.nodes[node].digest or append.statement not in self.positions)
            for append in self._earlier_to(names)
        ):
            _warn_left_out(label)
            return None
        foreseen = destination in self.planned.destinations
        append = LoggedAppend("", destination, label, foreseen, self.nodes[node].digest)
        return partial(self._commit, node, names, append)

    def _commit(
        self, node: int, names: set[str], append: LoggedAppend, rows: str | None, write: appends.Append
    ) -> None:
        if rows is None:
            return write(lambda may_have: None)
        append, earlier = append._replace(id=new_id(), rows=rows), self._earlier_to(names)
        if doubt := _doubt_about(earlier):
            raise with_hint(UsageError(doubt), _IF_IN_DOUBT)
        if not self.planned.undoing:  # these are other statements'
            earlier = [other for other in earlier if other.stage != AppendStage.FINISHED]
        if same := next((other for other in earlier if other.rows == rows and self._can_leave_out(other)), None):
            self.earlier.remove(same)
            _warn_left_out(append.label)
        elif earlier:
            message = "an earlier attempt at this value appended other rows, and these may be meant to replace them"
            raise with_hint(UsageError(message), _CHOICES)
        else:
            intent = append._replace(stage=AppendStage.INTENDED)
            write(partial(self._note_intent, intent))
            self.earlier = [other for other in self.earlier if other != intent]
        append = append._replace(id=same.id) if same else append
        self.made.setdefault(node, []).append(append)
        return self._note([append], AppendStage.COMMITTED)

    def _note_intent(self, intent: LoggedAppend, may_commit: bool) -> None:
        if may_commit:
            self._note([intent], AppendStage.INTENDED)
            self.earlier.append(intent)  # for a retry to find
        else:
            self.earlier.remove(intent)
            self.log.forget([intent])

    def _can_leave_out(self, append: LoggedAppend) -> bool:
        """What could undo it comes later and has never finished, so that running it just completes the run."""
        position = self.positions.get(append.statement, len(self.nodes))
        return all(append.stage == AppendStage.COMMITTED and position < index for index in self.planned.undoing)

    def _earlier_to(self, destinations: Collection[str]) -> list[LoggedAppend]:
        return [append for append in self.earlier if append.destination in destinations]

    def _own_earlier(self) -> list[LoggedAppend]:
        return [
            each for each in self.earlier if self.planned.may_repeat(each) and each.statement not in self.unselected
        ]

    def _all_made(self) -> list[LoggedAppend]:
        return [append for made in self.made.values() for append in made]

    def _forget(self, destinations: Collection[str]) -> None:
        """Once for each, as what is there after that is this run's own."""
        if fresh := set(destinations) - self.forgotten:
            self.forgotten |= fresh
            self.log.forget(each for each in self._earlier_to(fresh) if each.statement not in self.unselected)
            self.earlier = [append for append in self.earlier if append.destination not in fresh]

    def _note(self, noted: Iterable[LoggedAppend], stage: AppendStage) -> None:
        try:
            self.log.save(append._replace(stage=stage) for append in noted)
        except state.StateError as error:  # to fail an append now would have it tried again
            self.execution.warn(f"another backfill could repeat this value's append: {error}")


def _doubt_about(earlier: Iterable[LoggedAppend]) -> str | None:
    label = next((append.label for append in earlier if append.stage == AppendStage.INTENDED), None)
    return label and f"an attempt at this value was cut off while committing to {label}, so its rows may be there"


def _names(identity: str, label: str) -> set[str]:
    """What the log may call a destination. A migrated append has only the label, with just its credentials masked."""
    return {digest(identity), without_credentials(label)}


def _warn_left_out(label: str) -> None:
    context.warn(f"a backfill has appended to {label} for this value already; --force appends again")
