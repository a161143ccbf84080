"""Runs the selected nodes in program order, leaving out what is up to date and leaving tables lazy."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from pyplyne.cache.results import Result, Verdict
from pyplyne.compiler.program import LIBRARY
from pyplyne.dag.graph import Effect, Node
from pyplyne.dag.link import Constants, place_of
from pyplyne.dag.plan import plan, read_before_calls
from pyplyne.dag.select import results_of, select
from pyplyne.diagnostics import CompileError, UsageError, did_you_mean, with_hint
from pyplyne.runner import imports
from pyplyne.runner.executor import Executor
from pyplyne.runner.ledger import Ledger
from pyplyne.runner.loading import Loaded, require_params
from pyplyne.runner.options import Options
from pyplyne.runner.record import RunRecord
from pyplyne.runner.reuse import Reuse, why_always
from pyplyne.runner.slots import Slot, State, make_slots
from pyplyne.runtime import context
from pyplyne.runtime.engine.footprint import Footprint

if TYPE_CHECKING:
    from pyplyne.dag.liveness import Words
    from pyplyne.runtime.engine.region import Region

# An up-to-date table with more input than this isn't computed again just in case a Python call changes that input.
CHEAP_INPUT_BYTES = 64 << 20


def run(loaded: Loaded, options: Options) -> RunRecord:
    """Raises CompileError or UsageError if nothing could run. Any later failure or interruption is in the record."""
    return _Run(loaded, options).run()


def dry_run(loaded: Loaded, targets: Sequence[str] = ()) -> RunRecord:
    return run(loaded, Options(targets, dry_run=True))


class _Unavailable(Exception):
    """A value can't be had, because of a failure that is on record already."""


class _Refused(BaseException):
    """Carries the mistakes found before any work past the program's and the engine's own handlers."""


class _Run:
    def __init__(self, loaded: Loaded, options: Options) -> None:
        self.started = time.perf_counter()
        self.loaded, self.options = loaded, options
        self.graph = replace(loaded.graph, constants=dict(loaded.graph.constants))
        self.given = _given(loaded, options)
        self.selection = select(self.graph, options.targets, self.given)
        if options.from_python and not options.targets:
            self.selection.shown.update(results_of(self.selection.nodes))
        require_params(loaded, [node for node in self.selection.nodes if node.index not in self.given])
        self.slots = make_slots(self.graph, plan(self.selection, self.given), self.given)
        for node in self.selection.shown.values():
            self.slots[node.index].readers_left += 1
        self.ledger = Ledger(loaded, self.slots.values(), options)
        self.executor = Executor(loaded, self.ledger, self._prepare_region)
        self.reuse = Reuse(loaded, options, self.executor) if options.cache else None
        self.constants = Constants(self.graph, self.executor.variables[LIBRARY])
        self.unsettled: set[Slot] = set()  # started, and waiting for a pass
        self.exposed: list[Slot] = []  # their values would still be read from files
        self.disturbed = False  # Python may have changed the environment, and with it constants
        self.prechecked = bool(self.given)
        self.cleanup = ExitStack()

    def run(self) -> RunRecord:
        record = self.ledger.record
        with self.cleanup, imports.beside(self.loaded.folder):
            self.cleanup.callback(context.observer.reset, context.observer.set(self.executor))
            if self.options.explain:
                notes = (slot.step.explanation(self.graph.name_of) for slot in self.slots.values())
                record.explanation += filter(None, notes)
            if self.reuse:
                self.cleanup.enter_context(self.reuse.opened(self.slots.values()))
            try:
                for slot in self.slots.values():
                    self._guarded(self._advance, slot)
                self.prechecked = True
                self._flush()
                for node in self.selection.shown.values():
                    self._guarded(self._deliver, self.slots[node.index])
            except _Refused as refused:
                assert refused.__cause__
                raise refused.__cause__ from None
            except BaseException as error:  # an interruption, or the program's own sys.exit
                if not (isinstance(error, SystemExit) and not error.code):
                    record.failures.append((error, None))
            self._settle(last=True)
            if self.reuse and self.disturbed:
                self.reuse.drop_spoilt(self.slots.values())
        for slot in self.slots.values():
            if slot.record.status == "skipped" and slot.state is not State.STOPPED:
                slot.record.reason = "the run stopped before it"
        record.nodes = [s.record for s in self.slots.values() if s.node.kind != "import" or s.record.status == "failed"]
        record.seconds = time.perf_counter() - self.started
        return record

    def _prepare_region(self, region: "Region") -> None:
        if self.reuse:
            from pyplyne.cache.plans import rewriters

            region.queries.rewriters[:0] = rewriters(self.reuse.results)
        if self.options.prepare_region:
            self.options.prepare_region(region)
        assert self.executor.passes
        self.executor.passes.before_pass = self._precheck

    def _guarded(self, action: Callable[[Slot], None], slot: Slot) -> None:
        if self.ledger.stopped or slot.state is State.STOPPED:
            return
        try:
            action(slot)
        except SystemExit as exit:
            slot.state = State.STOPPED
            self.ledger.finish(slot, "failed" if exit.code else "ran")
            raise
        except Exception as error:
            self._fail(slot, error)
        self._settle()

    def _fail(self, slot: Slot, error: Exception) -> None:
        self._precheck()  # which may find this mistake, and all the others
        if self.executor.passes:  # what comes before it would have been done, or would have failed first
            self.executor.passes.region.flush()
        self.ledger.fail(slot, error)

    def _require(self, slot: Slot) -> None:
        if self.ledger.stopped or slot.state is State.STOPPED:
            raise _Unavailable

    # Deciding

    def _advance(self, slot: Slot) -> None:
        node = slot.node
        if node.index in self.given:
            value = self.given[node.index]
            slot.values[slot.name] = self.executor.variables[LIBRARY].as_df(value) if node.shape == "df" else value
            slot.state = State.DONE
            self.ledger.finish(slot, "cached", "given")
        elif node.imports and all(imported.known for imported in node.imports.values()):
            slot.state = State.DORMANT
        else:
            self._locate(slot)
            verdict = self._decide(slot)
            slot.record.reason = verdict.reason
            if verdict.reusable:
                self._reuse(slot, verdict.reusable)
            elif slot.values:
                slot.state = State.STARTED
                self._complete(slot)
            else:
                self._prepare(slot)
                self._execute(slot)
            if slot.sources and not node.deferred:
                self.exposed.append(slot)
        if slot.state is not State.DORMANT or not slot.readers_left:
            self._release(slot)

    def _locate(self, slot: Slot) -> None:
        """Works out its value if it is a constant, and the files that it uses, which must be as it would find them."""
        node, known, passes = slot.node, self.graph.constants, self.executor.passes
        if self.disturbed:
            if node.constant and slot.from_environment:
                known.pop(node.index, None)
                self.constants.record(node)
            slot.places = [place_of(node, access, self.constants.value) for access in node.accesses]
        if node.index in known:
            slot.values[slot.name] = known[node.index]
            self.ledger.record.params |= slot.values if node.kind == "param" else {}
        slot.find_sources()
        if passes and any(passes.region.writing.touches(place.path) for place in slot.places):
            self._flush()
            self._require(slot)

    def _decide(self, slot: Slot) -> Verdict:
        if slot.node.kind == "import":
            return Verdict(None, "imports Python code")
        if self.reuse is None:
            return Verdict(None, why_always(slot.node, slot.places) or "the cache is off")
        return self.reuse.decide(slot)

    def _reuse(self, slot: Slot, result: Result) -> None:
        slot.result, slot.state = result, State.DONE if slot.values else State.DORMANT
        slot.record.rows, slot.record.checks = result.rows, result.checks
        for message in result.warnings:
            self.ledger.warn(slot, message)
        self.ledger.add_outputs(slot)
        self.ledger.finish(slot, "cached")
        if slot.node.touches_changing and slot.readers_left:  # later, it could find other values
            self._wake([slot], slot)

    # Keeping program order where it shows

    def _prepare(self, slot: Slot) -> None:
        """Does now whatever its code could see undone, or could spoil."""
        node = slot.node
        if node.shape != "df" or node.cached or why_always(node, slot.places):
            self._precheck()
        if (node.effect is Effect.ANYTHING and not node.cached) or any(i.local for i in node.imports.values()):
            self._protect(slot)
        elif written := [place.path for place in slot.places if place.writes]:
            targets = Footprint(written)
            self._wake([s for s in self._still_read(node) if s.state is State.DORMANT and s.reads(targets)], slot)
        self._wake(slot.origins.values(), slot)
        if node.effect >= Effect.PRINTS or node.kind == "import":
            self._flush()

    def _precheck(self) -> None:
        """Before the first thing that takes time or shows. If every plan is built by then, there is nothing to find."""
        if not self.prechecked:
            from pyplyne.runner.schemas import precheck

            self.prechecked = True
            try:
                precheck(self.loaded, self.selection.nodes)
            except CompileError as error:
                raise _Refused from error

    def _still_read(self, here: Node) -> list[Slot]:
        self.exposed = [s for s in self.exposed if s.step.readers and s.step.readers[-1].index >= here.index]
        return [slot for slot in self.exposed if slot.state is not State.STOPPED]

    def _protect(self, slot: Slot) -> None:
        """A Python call may change any file, so tables that would read theirs later do so now."""
        early, named = read_before_calls(slot.node), Footprint(self.graph.handed[slot.node.index])
        protected: list[Slot] = []
        for other in self._still_read(slot.node):
            if other.step.readers[-1] is not slot.node or other.name not in early:
                size = sum(source.snapshot.size for source in other.sources if source.snapshot)
                lent = any(source.step.lent_at is not None for source in other.sources)
                if not other.result.stored and (lent or size <= CHEAP_INPUT_BYTES or other.reads(named)):
                    self._wake([other], slot)
                if self.executor.passes and other.is_plan:
                    self.executor.passes.protect(other, self._live_words[other.node.index])
                protected += [other] if other.state is not State.DORMANT else []
        self._wake(slot.origins.values(), slot)  # so that they share the pass
        self._flush()
        for other in protected:  # what becomes of its files no longer matters to its readers
            if self.reuse and other.step.lent_at is None and all(map(self.reuse.stands, other.sources)):
                other.sources = frozenset(source for source in other.sources if source.step.lent_at is not None)
        self.exposed = [other for other in self.exposed if other.state is State.DORMANT]

    @cached_property
    def _live_words(self) -> "dict[int, Words]":
        from pyplyne.dag.liveness import live_words

        return live_words([slot.step for slot in self.slots.values()], self.graph.nodes)

    # Running

    def _wake(self, wanted: Iterable[Slot], reader: Slot) -> None:
        """Gets dormant nodes their values: from the store, or else by running their code again."""
        askers: dict[Slot, Slot] = {}
        waiting = [(slot, reader) for slot in wanted]
        while waiting:
            slot, asker = waiting.pop()
            if slot.state is State.DORMANT and slot not in askers:
                if self.reuse and self.reuse.load(slot):
                    slot.state = State.DONE
                    self._release(slot)
                else:
                    askers[slot] = asker
                    earlier = [self.slots[index] for index in slot.node.after if slot.node.imports]
                    waiting += [(origin, slot) for origin in (*slot.origins.values(), *earlier)]
        for slot in sorted(askers, key=lambda slot: slot.node.index):
            slot.record.reason = "no stored result" if slot is reader else f"needed by {askers[slot].record.name}"
            try:
                self._execute(slot, replaying=True)
            except Exception as error:
                self._fail(slot, error)
                raise _Unavailable from error
            self._release(slot)

    def _execute(self, slot: Slot, *, replaying: bool = False) -> None:
        node = slot.node
        self._require(slot)
        if self.options.dry_run:
            self._precheck()
            slot.state = State.STARTED
            self.ledger.add_outputs(slot)
            return self._complete(slot)
        self.executor.bind_origins(slot)
        self._require(slot)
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
        return self._complete(slot)

    def _deliver(self, slot: Slot) -> None:
        self._wake([slot], slot)
        if not self.options.dry_run:
            self.executor.rows(slot)
            if slot.node.deferred and self.executor.passes and not self.options.from_python:
                self.executor.passes.materialise(slot)
            names = (name for name, node in self.selection.shown.items() if node is slot.node)
            self.ledger.record.values |= {name: slot.values.get(name, slot.value) for name in names}

    # Finishing

    def _flush(self) -> None:
        if self.executor.passes:
            self.executor.passes.region.flush()
        self._settle()

    def _settle(self, *, last: bool = False) -> None:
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
                self._complete(slot)
            elif slot.state is State.STARTED:
                unfinished.add(slot.node.index)
        if self.reuse:
            self.reuse.store.commit()

    def _complete(self, slot: Slot) -> None:
        if self.reuse:
            self.reuse.keep(slot)
        if slot.state is State.STARTED:
            slot.state = State.DONE
            self.ledger.finish(slot, "would_run" if self.options.dry_run else "ran")
        if not slot.reads_left:
            self._release(slot)

    def _release(self, slot: Slot) -> None:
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


def _given(loaded: Loaded, options: Options) -> dict[int, object]:
    nodes = {name: node for node in loaded.graph.nodes for name in node.binds if node.kind != "import"}
    nodes |= {alias: nodes[name] for alias, name in loaded.graph.aliases.items() if name in nodes}
    for name in options.inputs.keys() - nodes.keys():
        raise with_hint(UsageError(f"{loaded.path} has no node {name!r} to replace"), did_you_mean(name, nodes))
    return {nodes[name].index: value for name, value in options.inputs.items()}
