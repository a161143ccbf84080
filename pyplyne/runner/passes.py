"""The runner's side of the table engine: what each node asks of a pass, and what came of it."""

import time
from collections.abc import Callable, Iterable

from pyplyne.dag.graph import Effect
from pyplyne.dag.liveness import Words, live_columns
from pyplyne.executor import boundary
from pyplyne.executor.jobs import Check, Collect, Drain, Job, Pin, Publish
from pyplyne.executor.queue import JobQueue, Skipped, Supervisor
from pyplyne.optimizer.early_aggregation import aggregate_early
from pyplyne.optimizer.shared_scans import share_scans
from pyplyne.optimizer.stages import run_in_stages
from pyplyne.optimizer.top_rows import find_top_rows_unordered
from pyplyne.plan.frames import cloned
from pyplyne.plan.properties import SMALL_BYTES, is_foreign, reads_outside, size_of
from pyplyne.plan.table import Table, ancestry, refuse_grouping
from pyplyne.runner import events
from pyplyne.runner.ledger import Ledger
from pyplyne.runner.slots import Slot, State

MOST_PENDING = 128  # each output holds files open during its pass


class Passes(Supervisor):
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.region = JobQueue(self)
        self.region.eager = False
        # Plain execution has none of these, so that it can vouch for them.
        self.region.queries.rewriters = [find_top_rows_unordered, aggregate_early, share_scans, run_in_stages]
        self.region.queries.explanation = ledger.explanation if ledger.options.explain else None
        self.worked_for: set[Slot] = set()  # since the runner last looked
        self.seconds, self.count = 0.0, 0
        self.before_pass: Callable[[], None] = lambda: None
        self._starts: list[float] = []  # a failed check computes its rows in a pass within the pass

    def adopt(self, slot: Slot, value: object) -> object:
        """What a node is to hold, given its code's value. Adds the jobs that the plan calls for."""
        node, fate = slot.node, slot.step.fate
        if boundary.is_lazy_frame(value):
            if not node.deferred:
                return boundary.concrete(value)
            if fate == "drain":
                self.region.add(Drain(boundary.plan_of(value), slot))
        if not isinstance(value, Table):
            slot.record.rows = boundary.height_of(value)
            return value
        refuse_grouping(value)
        from_python = node.effect > Effect.NONE or any(boundary.is_lazy_frame(o.value) for o in slot.origins.values())
        if from_python and not node.deferred and any(map(is_foreign, ancestry([value]))):
            return boundary.collect(value)
        slot.is_plan = True
        written = any(isinstance(job, Publish) and job.table is value for job in slot.jobs)
        if value.rows is not None:
            self._note_rows(slot, value)
        elif fate == "collect" or (written and size_of(value) <= SMALL_BYTES):
            self.region.add(Collect(value, slot))
        elif fate == "drain" and not written:
            self.region.add(Drain(value, slot))
        if len(self.region.pending) >= MOST_PENDING:
            self.region.flush()
        return value

    def materialise(self, slot: Slot) -> None:
        table = boundary.plan_of(slot.value)
        if table.rows is None and not any(isinstance(j, Collect) and j.table is table for j in slot.jobs):
            self.region.queue(Collect(table, slot))
        self.region.flush()
        if table.rows is None:
            raise Skipped
        self._note_rows(slot, table)
        slot.values[slot.name], slot.is_plan = cloned(table.rows), False

    def _note_rows(self, slot: Slot, table: Table) -> None:
        slot.computed, slot.record.rows, slot.result.whole = table.rows, boundary.height_of(table.rows), True
        self.ledger.emit(events.TaskFinished(slot.node.index, "collect", rows=slot.record.rows))

    def protect(self, slot: Slot, words: Words) -> None:
        """Has the next pass take what the node's plan needs from files that may then change."""
        table = slot.value
        if not isinstance(table, Table) or not reads_outside(table):
            return
        if size_of(table) <= SMALL_BYTES:
            self.region.add(Collect(table, slot))
            return
        copy = slot.values[slot.name] = table.copy()
        self.region.add(Pin(copy, slot, live_columns(table.schema, words)))

    def drop_jobs(self, slot: Slot) -> None:
        self.region.pending = [job for job in self.region.pending if job.owner is not slot]
        slot.jobs = []

    @property
    def busy(self) -> bool:
        return bool(self._starts)

    def queued(self, job: Job) -> None:
        _owner(job).jobs.append(job)

    def starting(self, jobs: list[Job]) -> None:
        self.before_pass()
        self._starts.append(time.perf_counter())
        if len(self._starts) == 1:
            self.count += 1
            owners = list(dict.fromkeys(map(_owner, jobs)))
            fused = _fused(owners)
            self.region.queries.note(f"pass {self.count} fuses {', '.join(slot.record.name for slot in fused)}")
            self.ledger.emit(
                events.PassStarted(self.count, tuple(s.node.index for s in fused), tuple(s.node.index for s in owners))
            )

    def wants(self, job: Job) -> bool:
        return not self.ledger.stopped and _owner(job).state is not State.STOPPED

    def retries(self, job: Job, error: BaseException) -> bool:
        return not (isinstance(job, Check) and job.judged) and self.ledger.retries(_owner(job), error)

    def finished(self, job: Job) -> None:
        slot = _owner(job)
        if isinstance(job, Publish):
            self.ledger.emit(events.OutputReady(slot.node.index, job.sink.label, True))
        if job.table is slot.value and isinstance(job, Collect):
            for holder in (slot, *(origin for origin in slot.origins.values() if origin.value is job.table)):
                self._note_rows(holder, job.table)
                self.worked_for.add(holder)
        slot.result.whole |= isinstance(job, Drain) or (isinstance(job, Publish) and job.table is slot.value)

    def failed(self, job: Job, error: BaseException) -> None:
        self.ledger.fail(_owner(job), error)

    def ended(self, jobs: list[Job]) -> None:
        seconds = time.perf_counter() - self._starts.pop()
        owners = set(map(_owner, jobs))
        self.worked_for |= owners
        if not self._starts:
            self.seconds += seconds
            self.ledger.emit(events.PassFinished(self.count, seconds))


def _owner(job: Job) -> Slot:
    assert isinstance(job.owner, Slot)
    return job.owner


def _fused(owners: Iterable[Slot]) -> list[Slot]:
    """The nodes whose plans are part of these nodes'."""
    found = set(owners)
    waiting = list(found)
    while waiting:
        for origin in waiting.pop().origins.values():
            if origin not in found and origin.is_plan and origin.computed is None:
                found.add(origin)
                waiting.append(origin)
    return sorted(found, key=lambda slot: slot.node.index)
