"""Takes nodes through their states: wakes them, runs them, completes them after a pass, and frees their values."""

from collections.abc import Iterable

from pyplyne.dag.graph import Effect
from pyplyne.diagnostics import CompileError
from pyplyne.runner.executor import Executor
from pyplyne.runner.loading import Loaded
from pyplyne.runner.reuse import Reuse
from pyplyne.runner.slots import Slot, State


class Refused(BaseException):
    """Carries the mistakes found before any work past the program's and the engine's own handlers."""


class _Unavailable(Exception):
    """A value can't be had, because of a failure that is on record already."""


class Lifecycle:
    def __init__(self, loaded: Loaded, slots: dict[int, Slot], executor: Executor, reuse: Reuse | None) -> None:
        self.loaded, self.graph, self.slots = loaded, loaded.graph, slots
        self.executor, self.ledger, self.reuse = executor, executor.ledger, reuse
        self.unsettled: set[Slot] = set()  # started, and waiting for a pass
        self.disturbed = False  # Python may have changed the environment, and with it constants
        self.prechecked = bool(self.ledger.options.inputs)  # the checker doesn't know the columns of given tables

    def precheck(self) -> None:
        """Before the first thing that takes time or shows. If every plan is built by then, there is nothing to find."""
        if not self.prechecked:
            from pyplyne.runner.schemas import precheck

            self.prechecked = True
            try:
                precheck(self.loaded, [slot.node for slot in self.slots.values()])
            except CompileError as error:
                raise Refused from error

    def wake(self, wanted: Iterable[Slot], reader: Slot) -> None:
        """Gets dormant nodes their values: from the store, or else by running their code again."""
        askers: dict[Slot, Slot] = {}
        waiting = [(slot, reader) for slot in wanted]
        while waiting:
            slot, asker = waiting.pop()
            if slot.state is State.DORMANT and slot not in askers:
                if self.reuse and self.reuse.load(slot):
                    slot.state = State.DONE
                    self.release(slot)
                else:
                    askers[slot] = asker
                    earlier = [self.slots[index] for index in slot.node.after if slot.node.imports]
                    waiting += [(origin, slot) for origin in (*slot.origins.values(), *earlier)]
        for slot in sorted(askers, key=lambda slot: slot.node.index):
            slot.record.reason = "no stored result" if slot is reader else f"needed by {askers[slot].record.name}"
            try:
                self.execute(slot, replaying=True)
            except Exception as error:
                self.fail(slot, error)
                raise _Unavailable from error
            self.release(slot)

    def execute(self, slot: Slot, *, replaying: bool = False) -> None:
        node = slot.node
        self.require(slot)
        if self.ledger.options.dry_run:
            self.precheck()
            slot.state = State.STARTED
            self.ledger.add_outputs(slot)
            return self.complete(slot)
        self.executor.bind_origins(slot)
        self.require(slot)
        if self.reuse:
            self.reuse.starting(slot, replaying=replaying)
        slot.state = State.STARTED
        self.executor.execute(slot, replaying=replaying)
        self.disturbed |= node.effect is Effect.ANYTHING or bool(node.mutates or (node.imports and not replaying))
        if self.reuse:
            self.reuse.executed(slot)
        passes = self.executor.passes
        if slot.is_plan or (passes and passes.region.pending):
            return self.unsettled.add(slot)
        return self.complete(slot)

    def flush(self) -> None:
        if self.executor.passes:
            self.executor.passes.region.flush()
        self.settle()

    def settle(self, *, last: bool = False) -> None:
        """After a pass, completes the nodes that were waiting for it."""
        passes = self.executor.passes
        if not passes or not (last or (passes.worked_for and not passes.region.pending)):
            return
        slots, self.unsettled, passes.worked_for = self.unsettled | passes.worked_for, set(), set()
        if self.reuse:
            self.reuse.forget()
        unfinished: set[int] = set()
        for slot in sorted(slots, key=lambda slot: slot.node.index):
            started = slot.state in (State.STARTED, State.DONE) and slot.values
            if (
                started
                and all(job.done for job in slot.jobs)
                and unfinished.isdisjoint(self.graph.needs[slot.node.index])
            ):
                self.complete(slot)
            elif slot.state is State.STARTED:
                unfinished.add(slot.node.index)
        if self.reuse:
            self.reuse.store.commit()

    def complete(self, slot: Slot) -> None:
        if self.reuse:
            self.reuse.keep(slot)
        if slot.state is State.STARTED:
            slot.state = State.DONE
            self.ledger.finish(slot, "would_run" if self.ledger.options.dry_run else "ran")
        if not slot.reads_left:
            self.release(slot)

    def release(self, slot: Slot) -> None:
        """It has no more use for its origins. A value is freed after its last reader."""
        waiting = [slot]
        while waiting:
            slot = waiting.pop()
            if slot.reads_left:
                slot.reads_left = False
                for origin in slot.origins.values():
                    origin.readers_left -= 1
                    if not origin.readers_left:
                        waiting.append(origin)
            waits = self.executor.passes and slot in self.executor.passes.worked_for
            if not (slot.readers_left or waits or slot.node.constant or slot.node.imports) and slot.state is State.DONE:
                self.executor.free(slot)

    def fail(self, slot: Slot, error: Exception) -> None:
        self.precheck()  # which may find this mistake, and all the others
        if self.executor.passes:  # what comes before it would have been done, or would have failed first
            self.executor.passes.region.flush()
        self.ledger.fail(slot, error)

    def require(self, slot: Slot) -> None:
        if self.ledger.stopped or slot.state is State.STOPPED:
            raise _Unavailable
