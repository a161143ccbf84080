"""The state of each node during a run. Only these classes change it, and they emit an event for each change."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping
from enum import Enum

from pyplyne.cache.causes import Cause, Why
from pyplyne.cache.results import Result
from pyplyne.context import CheckOutcome, Site, late_site
from pyplyne.dag.graph import Effect, Graph, Place
from pyplyne.dag.plan import NodePlan
from pyplyne.diagnostics import Diagnostic
from pyplyne.runner import events
from pyplyne.runner.options import Options
from pyplyne.runner.record import NodeStatus, SeenHeader
from pyplyne.runner.tasks import Task
from pyplyne.source import Source


class Progress(Enum):
    WAITING = "the run hasn't come to it"
    UP_TO_DATE = "it needn't run, and its value is fetched only if another node needs it"
    STARTED = "its code has run, but its tables, checks or outputs may be waiting for a pass"
    DONE = "all of it is done"
    STOPPED = "it failed or was skipped"


class NodeState:
    def __init__(self, run: "NodeStates", step: NodePlan, label: str, origins: "dict[str, NodeState]") -> None:
        self._run, self.step, self.node, self.index = run, step, step.node, step.node.index
        self.label = label  # its name in the record
        self.name = self.node.binds[0] if self.node.binds else ""  # of its value
        self.origins = origins  # the node that binds each variable it reads
        self.effect = self.node.effect
        self.places = run.graph.places[self.index]
        self.progress, self.cause = Progress.WAITING, Cause(Why.NOT_REACHED)
        self.values: Mapping[str, object] = {}
        self.is_plan = False  # its value is a table that its own code didn't compute
        self.computed: object = None  # that table's rows, once a pass has given them
        self.whole = False  # every cell has been computed, not only those that other nodes used
        self.rows: int | None = None
        self.tasks: list[Task] = []
        self.warnings: list[str] = []
        self.checks: list[CheckOutcome] = []
        self.headers: list[SeenHeader] = []
        self.readers_left = 0
        self.has_released_origins = False
        self._seconds = 0.0
        self._call_retries = 0
        self._found_stored = False
        self._has_reused_value = self._has_computed = False  # by its jobs

    @property
    def value(self) -> object:
        return self.values.get(self.name)

    @property
    def declared_places(self) -> list[Place]:
        """Less those that its cached calls answer for."""
        return [place for access, place in zip(self.node.accesses, self.places, strict=True) if not access.cached]

    def uses(self, name: str) -> list[object]:
        """The value of a variable that it reads, or for an import the members that it takes. This runs no code."""
        found = self.origins[name].values[name]
        if not self.origins[name].node.imports:
            return [found]
        return [_member(found, path) for root, *path in sorted(self.node.members) if root == name]

    def call_unknown(self) -> None:
        """One of its values has turned out to be an object with code of its own."""
        self.effect = Effect.ANYTHING

    def locate(self, places: list[Place]) -> None:
        self.places = places

    def hold(self, values: Mapping[str, object], *, is_plan: bool = False) -> None:
        self.values, self.is_plan = values, is_plan
        self.whole |= not (is_plan or self.node.deferred)

    def note_computed(self, table: object = None, rows: int | None = None) -> None:
        """All its cells have been computed, and perhaps kept or counted."""
        self.whole = True
        if rows is not None:
            self.computed, self.rows = table, rows

    def reuse(self, cause: Cause, result: Result | None = None) -> None:
        """It needn't run. With an earlier run's result go that run's checks, warnings and outputs."""
        self.cause = cause
        if result:
            self.rows, self.headers = result.rows, list(result.headers)
            for fields in result.checks:
                self.judge(CheckOutcome(*fields))
            for message in result.warnings:
                self.warn(message)
            for place in (place for place in self.declared_places if place.writes):
                self._run.emit(events.OutputReady(self.index, place.label, written=False))
        self._finish(Progress.DONE if self.values else Progress.UP_TO_DATE, "cached")

    def load(self, value: object) -> None:
        self.values, self.progress = {self.name: value}, Progress.DONE

    def leave_for_later(self) -> None:
        """For an import that does no harm, and is done only if a node that runs needs it."""
        self.progress = Progress.UP_TO_DATE

    def start(self, cause: Cause) -> None:
        self.progress, self.cause = Progress.STARTED, cause

    def add_task(self, label: str) -> Task:
        self.tasks.append(task := Task(self.index, label, self._run.options.retries, self._run.emit))
        return task

    def drop_tasks(self, tasks: Collection[Task]) -> None:
        self.tasks = [task for task in self.tasks if task not in tasks]

    def count_retries(self, retries: int) -> None:
        self._call_retries += retries

    def note_calls(self, cause: Cause | None) -> None:
        """Why one of its cached calls ran, or None if it came down to calls that were all stored."""
        self.cause, self._found_stored = cause or Cause(Why.UP_TO_DATE), cause is None

    def note_job(self, *, is_reused: bool, is_value: bool) -> None:
        self._has_reused_value |= is_reused and is_value
        self._has_computed |= not is_reused

    def add_seconds(self, seconds: float) -> None:
        self._seconds += seconds

    def warn(self, message: str, site: Site | None = None) -> None:
        source, span = self.node.source, self.node.span
        if site and site.filename in self._run.sources:
            source = self._run.sources[site.filename]
            span = source.span_of_bytes(*site.position)
        self.warnings.append(message)
        self._report(Diagnostic(message, "runtime", source, span, error_type="Warning", severity="warning"))

    def judge(self, outcome: CheckOutcome) -> None:
        self.checks.append(outcome)
        self._run.emit(events.CheckJudged(self.index, outcome))

    def complete(self) -> None:
        if self.progress is Progress.STARTED:
            if self._has_reused_value and not (self._has_computed or self.node.cached_calls):
                self.cause, self._found_stored = Cause(Why.SAME_COLUMNS), True
            status: NodeStatus = "would_run" if self._run.options.dry_run else "cached" if self._found_stored else "ran"
            self._finish(Progress.DONE, status)

    def exit(self, *, ok: bool) -> None:
        self._finish(Progress.STOPPED, "ran" if ok else "failed")

    def _report(self, diagnostic: Diagnostic) -> Diagnostic:
        is_named = self.node.binds or self.label != self.node.name  # a diagnostic has the line already
        diagnostic = diagnostic._replace(node=self.label if is_named else None)
        self._run.emit(events.Reported(self.index, diagnostic))
        return diagnostic

    def _finish(self, progress: Progress, status: NodeStatus, error: str | None = None) -> None:
        self.progress = progress
        attempts, cause = 1 + self._call_retries + sum(task.retries for task in self.tasks), self.cause
        self._run.emit(
            events.NodeFinished(
                self.index, status, str(cause), self._seconds, self.rows, attempts, error, cause.is_stale
            )
        )


class NodeStates:
    """Those of one run, in program order. Nodes whose values are `given` read nothing."""

    def __init__(
        self,
        graph: Graph,
        steps: list[NodePlan],
        given: Collection[int],
        sources: Mapping[str, Source],
        options: Options,
        emit: events.Listener,
    ) -> None:
        self.graph, self.sources, self.options, self.emit = graph, sources, options, emit
        self.failures: list[tuple[BaseException, Diagnostic | None]] = []
        self.stopped = False
        self._failed: set[NodeState] = set()
        self._ran_for: dict[NodeState, Cause] = {}  # of skipped nodes, whose own checks may yet be reported
        self._states: dict[int, NodeState] = {}
        last = {graph.name_of(step.node): step for step in steps}  # two statements may write one path
        for step in steps:
            node, name = step.node, graph.name_of(step.node)
            origins = {} if node.index in given else {name: self[index] for name, index in node.reads.items()}
            self._states[node.index] = NodeState(
                self, step, name if last[name] is step else f"{name}@{node.line}", origins
            )
            for origin in origins.values():
                origin.readers_left += 1
        selected = (events.SelectedNode(s.index, s.label, s.node.line, s.node.kind, s.node.digest[:12]) for s in self)
        emit(events.NodesSelected(tuple(selected)))

    def __getitem__(self, index: int) -> NodeState:
        return self._states[index]

    def __iter__(self) -> Iterator[NodeState]:
        return iter(self._states.values())

    def has(self, index: int) -> bool:
        return index in self._states

    def warn(self, message: str) -> None:
        """About the run as a whole."""
        self.emit(events.Reported(None, Diagnostic(message, "runtime", error_type="Warning", severity="warning")))

    def want(self, index: int) -> NodeState:
        """Its value is to last until the end."""
        self[index].readers_left += 1
        return self[index]

    def may_go_on(self, state: NodeState) -> bool:
        return not self.stopped and state.progress is not Progress.STOPPED

    def release(self, state: NodeState) -> list[NodeState]:
        """It has no more use for its origins. Gives the nodes whose values nothing needs any longer."""
        unneeded, waiting = [], [state]
        while waiting:
            state = waiting.pop()
            if not state.has_released_origins:
                state.has_released_origins = True
                for origin in state.origins.values():
                    origin.readers_left -= 1
                    waiting += [] if origin.readers_left else [origin]
            if not (state.readers_left or state.node.constant or state.node.imports or state.node.stays_bound):
                unneeded += [state] if state.progress is Progress.DONE else []
        return unneeded

    def free(self, state: NodeState) -> None:
        state.values, state.computed = {}, None

    def fail(self, state: NodeState, error: BaseException) -> None:
        """A late error counts against the node whose verb caused it. All that depends on that node is skipped."""
        if not self.may_go_on(state):
            return
        culprit = self.add_failure(state, error)
        lost = {culprit.index}
        for other in self:
            if other is state or not lost.isdisjoint(self.graph.needs[other.index]):
                lost.add(other.index)
                has_done_its_jobs = other.progress is Progress.DONE and len(other.tasks) > 1 and other is not state
                if other.progress is not Progress.STOPPED and not has_done_its_jobs:
                    self._ran_for[other], other.cause = other.cause, Cause.of(Why.FAILED, culprit.label)
                    other._finish(Progress.STOPPED, "skipped")
        self.stopped = not self.options.keep_going

    def add_failure(self, state: NodeState, error: BaseException) -> NodeState:
        """Reports it, whether or not the node could have gone on. Gives the node that it counts against."""
        from pyplyne.runner.errors import diagnose

        culprit = self._holding(late_site(error)) or state
        names = {name: None for other in self for name in other.node.binds}
        found = culprit._report(diagnose(error, self.sources.get, (culprit.node.source, culprit.node.span), names))
        self.failures.append((error, found))
        if culprit not in self._failed:
            self._failed.add(culprit)
            culprit.cause = self._ran_for.get(culprit, culprit.cause)
            culprit._finish(Progress.STOPPED, "failed", found.message)
        return culprit

    def _holding(self, site: Site | None) -> NodeState | None:
        """The node whose plan has the verb at this place."""
        if site is None:
            return None
        line, candidates = site.position[0], [state for state in self if state.node.source.name == site.filename]
        position = bisect_right(candidates, line, key=lambda state: state.node.line)
        state = candidates[position - 1] if position else None
        return state if state and state.is_plan and line <= state.node.span.end_line else None


def _member(owner: object, path: list[str]) -> object:
    """It stops at an object whose attribute is computed."""
    from inspect import getattr_static, isroutine

    for name in path:
        member = getattr_static(owner, name, owner)
        if member is owner or (hasattr(type(member), "__get__") and not isroutine(member)):
            break
        owner = member
    return owner
