"""The runner's side of the executor: what each node asks of a pass, and what came of it."""

import ast
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from weakref import WeakKeyDictionary

from pyplyne.dag.graph import Effect
from pyplyne.executor import boundary
from pyplyne.executor.jobs import Check, Collect, Drain, Job, Pin, Publish
from pyplyne.executor.queue import JobQueue, JobTracker, KnownRows, Skipped
from pyplyne.optimizer.early_aggregation import aggregate_early
from pyplyne.optimizer.key_codes import group_by_codes
from pyplyne.optimizer.late_rows import fetch_rows_late
from pyplyne.optimizer.partitioning import run_by_parts
from pyplyne.optimizer.pushdown import push_down, unfetched_source
from pyplyne.optimizer.shared_scans import share_scans
from pyplyne.optimizer.stages import run_in_stages
from pyplyne.optimizer.top_rows import find_top_rows_unordered
from pyplyne.plan import thresholds
from pyplyne.plan.frames import cloned
from pyplyne.plan.operations import Scan
from pyplyne.plan.properties import estimate_bytes, is_foreign, size_of
from pyplyne.plan.protocols import TableSource
from pyplyne.plan.table import Table, ancestry, refuse_grouping
from pyplyne.runner import events
from pyplyne.runner.inputs import Inputs
from pyplyne.runner.nodes import NodeState, NodeStates, Progress
from pyplyne.runner.sources_seen import SourcesSeen
from pyplyne.runner.tasks import Task
from pyplyne.runner.unaffected import UnaffectedJobs

MOST_PENDING = 128  # each output holds files open during its pass


class Passes(JobTracker):
    def __init__(
        self,
        states: NodeStates,
        explanation: list[str] | None,
        before_pass: Callable[[], None],
        running: Callable[[], NodeState | None],
        sources: SourcesSeen,
    ) -> None:
        self._sources = sources
        self._scans: list[tuple[NodeState, TableSource]] = []  # of the pass at work
        self.states, self.before_pass, self.running = states, before_pass, running
        self.queue = JobQueue(self)
        # Plain execution has none of these, so that it can vouch for them.
        self.queue.queries.rewriters = [
            partial(push_down, self._used_later),
            find_top_rows_unordered,
            aggregate_early,
            share_scans,
            group_by_codes,
            fetch_rows_late,
            run_by_parts,
            run_in_stages,
        ]
        self.queue.queries.explanation = explanation
        self.unaffected: UnaffectedJobs | None = None  # set if there is a cache
        self.worked_for: set[NodeState] = set()  # since the scheduler last looked
        self.seconds = 0.0
        self._count = 0
        self._tasks: dict[Job, Task] = {}
        self._writers: WeakKeyDictionary[Table, NodeState] = WeakKeyDictionary()
        self._doing: list[list[Job]] = []
        self._starts: list[float] = []  # a failed check computes its rows in a pass within the pass

    @property
    def busy(self) -> bool:
        return bool(self._starts)

    @property
    def owner(self) -> NodeState | None:
        return self.queue.owner if isinstance(self.queue.owner, NodeState) else None

    def work_for(self, state: NodeState | None, *, replaying: bool) -> None:
        if not self.busy:
            self.queue.owner, self.queue.replaying = state, replaying
            self.queue.eager = state is not None and _writes_between_calls(state)
            self.queue.reads_at_once = state is None or state.effect is Effect.ANYTHING or state.node.deferred

    def adopt(self, state: NodeState, value: object) -> None:
        """Gives a node the value of its code, and adds the jobs that the plan calls for."""
        node, fate = state.node, state.step.fate
        if boundary.is_lazy_frame(value) and not node.deferred:
            value = boundary.concrete(value)
        elif boundary.is_lazy_frame(value) and fate == "drain":
            self.queue.add(Drain(boundary.plan_of(value), state))
        elif isinstance(value, Table):
            refuse_grouping(value)
            from_python = state.effect > Effect.NONE or any(
                boundary.is_lazy_frame(origin.value) for origin in state.origins.values()
            )
            if from_python and not node.deferred and any(map(is_foreign, ancestry([value]))):
                value = boundary.collect(value)
        state.hold({state.name: value}, is_plan=isinstance(value, Table))
        if not isinstance(value, Table):
            if (height := boundary.height_of(value)) is not None:
                state.note_computed(rows=height)
            return
        written = self._writers.get(value) is state
        if value.rows is not None:
            _note_rows(state, value)
        elif fate == "collect" or (written and _is_safely_small(value)):
            job = Collect(value, state)
            job.is_optional = fate == "drain"
            self.queue.add(job)
        elif fate == "drain" and not written:
            self.queue.add(Drain(value, state))
        if len(self.queue.pending) >= MOST_PENDING:
            self.queue.flush()

    def materialise(self, state: NodeState) -> None:
        table = boundary.plan_of(state.value)
        if table.rows is None and table not in self._being_collected():
            self.queue.queue(Collect(table, state))
        self.queue.flush()
        if table.rows is None:
            raise Skipped
        _note_rows(state, table)
        state.hold({state.name: cloned(table.rows)})

    def protect(self, states: Iterable[NodeState], inputs: Inputs) -> None:
        """Sees to it that these nodes' plans no longer depend on anything that Python code could change.

        Copying a file costs far less than computing all its columns, and leaves the plan lazy. A small result is
        computed instead, unless the copies are there anyway.
        """
        plans = [(state, state.value) for state in states if isinstance(state.value, Table)]
        collected, small = (
            self._being_collected(),
            {table for _, table in plans if size_of(table) <= thresholds.SMALL_TABLE_BYTES},
        )
        for state, table in sorted(plans, key=lambda plan: plan[1] in small):
            readers = set(self._readers(table, collected))
            is_safe = inputs.is_backed_up if table in small else inputs.back_up
            if not (None not in readers and all(is_safe(reader) for reader in readers if reader)):
                self.queue.queue((Collect if table in small else Pin)(table, state))
                collected.add(table)

    def _readers(self, table: Table, collected: set[Table]) -> Iterator[NodeState | None]:
        """The node behind each of its reads of local files, and None for any other read."""
        for step in ancestry([table], lambda step: () if step in collected else step.inputs):
            if step in collected:
                continue
            if isinstance(step.operation, Scan):
                read = self.queue.reads.get(step)
                yield read.owner if read and read.is_local and isinstance(read.owner, NodeState) else None
            elif is_foreign(step):
                yield None

    def _used_later(self) -> set[Table]:
        """The plans that a later pass may need."""
        running = self.running()
        users = {
            origin
            for state in self.states
            if _has_yet_to_run(state) and state is not running
            for origin in state.origins.values()
        }
        users.update(state for state in self.states if state.node.stays_bound)
        if running:  # a table that it names once has been handed to the verbs that asked for this pass
            names = [part.id for part in ast.walk(running.node.code) if isinstance(part, ast.Name)]
            users.update(origin for name, origin in running.origins.items() if names.count(name) != 1)
        checked = (job.table for job in self._tasks if isinstance(job, Check))  # the rows that fail will be shown
        return {*checked, *(value for state in users for value in state.values.values() if isinstance(value, Table))}

    def _being_collected(self) -> set[Table]:
        return {job.table for job in self.queue.pending if isinstance(job, Collect)}

    def drop_jobs(self, state: NodeState) -> None:
        self.queue.pending = [job for job in self.queue.pending if job.owner is not state]
        for job in [job for job in self._tasks if job.owner is state]:
            del self._tasks[job]
        state.drop_tasks(state.tasks[1:])

    def queued(self, job: Job) -> None:
        self._tasks[job] = _owner(job).add_task(job.label)
        if isinstance(job, Publish):
            self._writers[job.table] = _owner(job)

    def starting(self, jobs: list[Job]) -> None:
        self.before_pass()
        self._doing.append(jobs)
        self._starts.append(time.perf_counter())
        if len(self._starts) == 1:
            self._count += 1
            steps = ancestry((job.table for job in jobs), lambda step: step.inputs if step.rows is None else ())
            self._scans = [
                (read.owner, step.operation.source)
                for step in steps
                if isinstance(step.operation, Scan)
                and (read := self.queue.reads.get(step))
                and isinstance(read.owner, NodeState)
            ]
            owners = list(dict.fromkeys(map(_owner, jobs)))
            fused = _fused(owners)
            self.queue.queries.note(f"pass {self._count} fuses {', '.join(state.label for state in fused)}")
            indexes = (tuple(state.index for state in states) for states in (fused, owners))
            self.states.emit(events.PassStarted(self._count, *indexes))

    def wants(self, job: Job) -> bool:
        if isinstance(job, Pin) and self._is_needless(job):
            self._tasks.pop(job).finish()
            self.worked_for.add(_owner(job))
            return False
        return self.states.may_go_on(_owner(job))

    def _is_needless(self, job: Pin) -> bool:
        """A pass reads before it writes, so a database's table need only be kept for a later one."""
        if not unfetched_source(job.table) or self.busy or self.running():
            return False
        return job.table not in ancestry(self._used_later())

    def known(self, jobs: list[Job]) -> KnownRows:
        owners = {job: _owner(job) for job in jobs}
        return self.unaffected.find(owners, self._doing[-1], self.queue.queries) if self.unaffected else {}

    def retries(self, job: Job, error: BaseException) -> bool:
        return not (isinstance(job, Check) and job.judged) and self._tasks[job].retry(error)

    def finished(self, job: Job) -> None:
        state, is_value = _owner(job), job.table is _owner(job).value
        if self.unaffected:
            self.unaffected.finished(job, state)
        if isinstance(job, Publish):
            self.states.emit(events.OutputReady(state.index, job.sink.label, written=not job.is_spared))
        if is_value and isinstance(job, Collect) and not job.is_spared:
            for holder in (state, *(origin for origin in state.origins.values() if origin.value is job.table)):
                _note_rows(holder, job.table)
                self.worked_for.add(holder)
        elif isinstance(job, Drain) or (is_value and isinstance(job, Publish)):
            state.note_computed()
        self._tasks.pop(job).finish(rows=state.rows)

    def failed(self, job: Job, error: BaseException) -> None:
        self._tasks.pop(job).finish(ok=False)
        self.states.fail(_owner(job), error)

    def also_failed(self, job: Job, error: BaseException) -> None:
        self._tasks.pop(job).finish(ok=False)
        self.states.add_failure(_owner(job), error)

    def ended(self, jobs: list[Job]) -> None:
        seconds = time.perf_counter() - self._starts.pop()
        self.worked_for.update(map(_owner, jobs))
        self._doing.pop()
        if self.unaffected:
            self.unaffected.ended()
        if not self._starts:
            self.seconds += seconds
            while self._scans:
                self._sources.scanned(*self._scans.pop(0))
            self.states.emit(events.PassFinished(self._count, seconds))


def _is_safely_small(table: Table) -> bool:
    """An aggregate counts as small, and may yet have a group for each row of an input that outgrows the budget."""
    sizes = estimate_bytes(ancestry([table]))
    outgrows = any(thresholds.room_for_groups() * 2 < size < float("inf") for size in sizes.values())
    return sizes[table] <= thresholds.SMALL_TABLE_BYTES and not outgrows


def _owner(job: Job) -> NodeState:
    assert isinstance(job.owner, NodeState)
    return job.owner


def _has_yet_to_run(state: NodeState) -> bool:
    return not state.values and state.progress not in (Progress.DONE, Progress.STOPPED)


def _note_rows(state: NodeState, table: Table) -> None:
    state.note_computed(table.rows, boundary.height_of(table.rows))


def _writes_between_calls(state: NodeState) -> bool:
    """Then its Python calls could see that a write hasn't happened yet."""
    writes = (access.call for access in state.node.accesses if access.writes)
    return state.effect >= Effect.PRINTS and any(call is not state.step.expression for call in writes)


def _fused(owners: Iterable[NodeState]) -> list[NodeState]:
    """The nodes whose plans are part of these nodes'."""
    found = set(owners)
    waiting = list(found)
    while waiting:
        for origin in waiting.pop().origins.values():
            if origin not in found and origin.is_plan and origin.computed is None:
                found.add(origin)
                waiting.append(origin)
    return sorted(found, key=lambda state: state.index)
