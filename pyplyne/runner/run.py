"""Runs the selected nodes in program order, leaving out what is up to date and leaving tables lazy."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from pyplyne import context
from pyplyne.cache.results import Result, Verdict
from pyplyne.compiler.program import LIBRARY
from pyplyne.dag.link import Constants, place_of
from pyplyne.dag.plan import plan
from pyplyne.dag.select import results_of, select
from pyplyne.diagnostics import UsageError, did_you_mean, with_hint
from pyplyne.runner import events, imports
from pyplyne.runner.executor import Executor
from pyplyne.runner.ledger import Ledger
from pyplyne.runner.lifecycle import Lifecycle, Refused
from pyplyne.runner.loading import Loaded, require_params
from pyplyne.runner.options import Options
from pyplyne.runner.ordering import Ordering
from pyplyne.runner.record import CheckRecord, RunRecord
from pyplyne.runner.reuse import Reuse, why_always
from pyplyne.runner.slots import Slot, State, make_slots

if TYPE_CHECKING:
    from pyplyne.executor.queue import JobQueue


def run(loaded: Loaded, options: Options) -> RunRecord:
    """Raises CompileError or UsageError if nothing could run. Any later failure or interruption is in the record."""
    return _Run(loaded, options).run()


def dry_run(loaded: Loaded, targets: Sequence[str] = ()) -> RunRecord:
    return run(loaded, Options(targets, dry_run=True))


class _Run:
    def __init__(self, loaded: Loaded, options: Options) -> None:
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
        self.life = Lifecycle(loaded, self.slots, self.executor, self.reuse)
        self.ordering = Ordering(self.life)
        self.cleanup = ExitStack()

    def run(self) -> RunRecord:
        ledger = self.ledger
        with self.cleanup, imports.beside(self.loaded.folder):
            self.cleanup.callback(context.observer.reset, context.observer.set(self.executor))
            if self.options.explain:
                notes = (slot.step.explanation(self.graph.name_of) for slot in self.slots.values())
                ledger.explanation += filter(None, notes)
            if self.reuse:
                self.cleanup.enter_context(self.reuse.opened(self.slots.values()))
            try:
                for slot in self.slots.values():
                    self._guarded(self._advance, slot)
                self.life.prechecked = True
                self.life.flush()
                for node in self.selection.shown.values():
                    self._guarded(self._deliver, self.slots[node.index])
            except Refused as refused:
                assert refused.__cause__
                raise refused.__cause__ from None
            except BaseException as error:  # an interruption, or the program's own sys.exit
                if not (isinstance(error, SystemExit) and not error.code):
                    ledger.failures.append((error, None))
            self.life.settle(last=True)
            if self.reuse and self.life.disturbed:
                self.reuse.drop_spoilt(self.slots.values())
        for text in ledger.explanation:
            ledger.emit(events.Explained(text))
        return ledger.emit.finish(ledger.values, ledger.failures)

    def _prepare_region(self, region: "JobQueue") -> None:
        if self.reuse:
            from pyplyne.cache.plans import rewriters

            region.queries.rewriters[:0] = rewriters(self.reuse.results)
        if self.options.prepare_region:
            self.options.prepare_region(region)
        assert self.executor.passes
        self.executor.passes.before_pass = self.life.precheck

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
            self.life.fail(slot, error)
        self.life.settle()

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
                self.life.complete(slot)
            else:
                self.ordering.prepare(slot)
                self.life.execute(slot)
            if slot.sources and not node.deferred:
                self.ordering.exposed.append(slot)
        if slot.state is not State.DORMANT or not slot.readers_left:
            self.life.release(slot)

    def _locate(self, slot: Slot) -> None:
        """Works out its value if it is a constant, and the files that it uses, which must be as it would find them."""
        node, known, passes = slot.node, self.graph.constants, self.executor.passes
        if self.life.disturbed:
            if node.constant and slot.from_environment:
                known.pop(node.index, None)
                self.constants.record(node)
            slot.places = [place_of(node, access, self.constants.value) for access in node.accesses]
        if node.index in known:
            slot.values[slot.name] = known[node.index]
            if node.kind == "param":
                self.ledger.emit(events.ParameterResolved(slot.name, slot.value))
        slot.find_sources()
        if passes and any(passes.region.writing.touches(place.path) for place in slot.places):
            self.life.flush()
            self.life.require(slot)

    def _decide(self, slot: Slot) -> Verdict:
        if slot.node.kind == "import":
            return Verdict(None, "imports Python code")
        if self.reuse is None:
            return Verdict(None, why_always(slot.node, slot.places) or "the cache is off")
        return self.reuse.decide(slot)

    def _reuse(self, slot: Slot, result: Result) -> None:
        slot.result, slot.state = result, State.DONE if slot.values else State.DORMANT
        slot.record.rows, slot.record.checks = result.rows, [CheckRecord(*check) for check in result.checks]
        for check in slot.record.checks:
            self.ledger.emit(events.CheckJudged(slot.node.index, *check))
        for message in result.warnings:
            self.ledger.warn(slot, message)
        self.ledger.add_outputs(slot)
        self.ledger.finish(slot, "cached")
        if slot.node.touches_changing and slot.readers_left:  # later, it could find other values
            self.life.wake([slot], slot)

    def _deliver(self, slot: Slot) -> None:
        self.life.wake([slot], slot)
        if not self.options.dry_run:
            self.executor.rows(slot)
            if slot.node.deferred and self.executor.passes and not self.options.from_python:
                self.executor.passes.materialise(slot)
            names = (name for name, node in self.selection.shown.items() if node is slot.node)
            self.ledger.values |= {name: slot.values.get(name, slot.value) for name in names}


def _given(loaded: Loaded, options: Options) -> dict[int, object]:
    nodes = {name: node for node in loaded.graph.nodes for name in node.binds if node.kind != "import"}
    nodes |= {alias: nodes[name] for alias, name in loaded.graph.aliases.items() if name in nodes}
    for name in options.inputs.keys() - nodes.keys():
        raise with_hint(UsageError(f"{loaded.path} has no node {name!r} to replace"), did_you_mean(name, nodes))
    return {nodes[name].index: value for name, value in options.inputs.items()}
