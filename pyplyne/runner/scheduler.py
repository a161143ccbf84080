"""Takes the nodes in program order, leaving out what is up to date and leaving tables lazy wherever that can't show."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING

from pyplyne.cache.calls import CallCache
from pyplyne.cache.causes import Cause, Why
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.cache.results import Result, Results
from pyplyne.cache.store import Store
from pyplyne.cache.values import is_plain
from pyplyne.compiler.facts import CachedExpression
from pyplyne.compiler.program import LIBRARY
from pyplyne.dag.graph import Effect
from pyplyne.dag.link import Constants, place_of
from pyplyne.dag.plan import read_before_calls
from pyplyne.diagnostics import CompileError
from pyplyne.runner import events, imports, lookahead, previews
from pyplyne.runner.calls import CallRunner
from pyplyne.runner.evaluation import Evaluator
from pyplyne.runner.inputs import Inputs
from pyplyne.runner.loading import Loaded
from pyplyne.runner.nodes import NodeState, NodeStates, Progress
from pyplyne.runner.outputs import OutputRecord
from pyplyne.runner.reuse import Reuse, why_always
from pyplyne.runner.undeclared import Undeclared
from pyplyne.stores.pathset import PathSet
from pyplyne.stores.preview import Preview, current_preview
from pyplyne.stores.versions import digest_file

if TYPE_CHECKING:
    from pyplyne.runner.passes import Passes


_UNSURE = (Why.MAY_HAVE_CHANGED, Why.NOT_STORED, Why.NEEDED, Why.SOFTWARE)


class Refused(BaseException):
    """Carries the mistakes found before any work past the program's and the executor's own handlers."""


class _Unavailable(Exception):
    """A value can't be had, because of a failure that is on record already."""


class Scheduler:
    def __init__(
        self,
        loaded: Loaded,
        states: NodeStates,
        given: Mapping[int, object],
        results: Results | None,
        undeclared: Undeclared,
    ) -> None:
        self.loaded, self.states, self.given = loaded, states, given
        self.graph, self.options = states.graph, states.options
        of_file = results.fingerprints.of_file if results else digest_file
        record = OutputRecord(loaded.path, of_file, self.options.save_output)
        record.share_with_files(self.graph)
        self.inputs = Inputs(self.graph, results.fingerprints if results else None, record)
        self.explanation: list[str] = []
        self._preview = current_preview()
        cache = None
        if results or self.options.uses_workers:
            fingerprints = results.fingerprints if results else Fingerprints(Store(loaded.folder, writable=False))
            cache = CallCache(fingerprints, imports.loaded, force=self.options.force or not results)
        self.calls = CallRunner(states, cache, undeclared, self.explanation)
        self.reuse = Reuse(loaded, results, self.inputs, self.calls, self._materialise) if results else None
        self._looked_at: set[NodeState] = set()  # cached statements, ahead of their turn
        self._taken_early: set[NodeState] = set()  # pure ones, for those statements' sake
        self.evaluator = Evaluator(
            states, loaded.given, self.inputs, self.reuse, record, self.calls, self._start_passes
        )
        self.constants = Constants(self.graph, self.evaluator.variables[LIBRARY])
        self.prechecked = bool(given)  # the checker doesn't know the columns of given tables
        self._unsettled: set[NodeState] = set()  # started, and waiting for a pass
        self._exposed: list[NodeState] = []  # their values may still have to come from files
        self._disturbed = False  # Python may have changed the environment, and with it constants
        self._links = self.evaluator.links = None if self.options.dry_run else loaded.links
        if self._links:
            self._links.expect(self.graph, (state.node for state in states))
        self._last_call = max(
            (s.index for s in states if s.effect is Effect.ANYTHING or s.node.unknown_reads), default=-1
        )
        self._last_write = max((s.index for s in states if any(place.writes for place in s.places)), default=-1)

    def attempt(self, action: Callable[[NodeState], None], state: NodeState) -> None:
        """A failure goes on record."""
        if not self.states.may_go_on(state):
            return
        try:
            action(state)
        except SystemExit as exit:
            state.exit(ok=not exit.code)
            raise
        except Exception as error:
            self._fail(state, error)
        self.settle()

    def advance(self, state: NodeState) -> None:
        node = state.node
        if state in self._taken_early:
            return
        if node.index in self.given:
            value = self.given[node.index]
            state.hold({state.name: self.evaluator.variables[LIBRARY].as_df(value) if node.shape == "df" else value})
            state.reuse(Cause(Why.GIVEN))
        elif node.imports and all(imported.known for imported in node.imports.values()):
            state.leave_for_later()
        else:
            self._locate(state)
            if self._preview:
                self._distrust_results(self._preview, state)
            verdict = self.reuse.decide(state) if self.reuse else why_always(state) or Cause(Why.CACHE_OFF)
            if isinstance(verdict, Result):
                if self.reuse and verdict.calls:
                    self.calls.reused(state, verdict.calls, self.reuse.call_results(state))
                state.reuse(Cause(Why.UP_TO_DATE), verdict)
                if node.precedes_change and state.readers_left:  # later, it could find other values
                    self._wake([state], state)
            elif state.values:  # a constant
                state.start(verdict)
                self._complete(state)
            else:
                state.start(verdict)
                self._prepare(state)
                if self._preview and not self.options.dry_run:
                    previews.guard_python(self._preview, state, self.graph)
                if node.cached and self.options.uses_workers:
                    self._look_ahead(state)
                self._execute(state)
            if self._links and node.cached_calls:
                used = self.calls.undeclared.of(node)
                self._links.note_calls(node, used.read, used.listed, used.written)
            if self._links and node.effect is Effect.ANYTHING and not node.imports:
                self.calls.undeclared.note_watched(node, imports.loaded)
            if state.progress is Progress.UP_TO_DATE:
                self._exposed.append(state)
        if state.progress is not Progress.UP_TO_DATE or not state.readers_left:
            self._release(state)

    def _distrust_results(self, preview: Preview, state: NodeState) -> None:
        """From the first statement that may see an output that wasn't written, as stored ones saw the real file."""
        if state.node.cached_calls:
            self.flush()
        if (
            self.reuse
            and self.calls.calls
            and previews.is_affected(preview, state, self.calls.undeclared.of(state.node))
        ):
            self.reuse.results.force = self.calls.calls.force = True

    def _look_ahead(self, current: NodeState) -> None:
        """Sends the calls of later statements to workers, after its own. Their turns find the results by their keys."""
        for state in lookahead.ready_after(current, self.states, self.calls.undeclared):
            if not state.node.cached_calls:
                self.attempt(self.advance, state)
                self._taken_early.add(state)
            elif state not in self._looked_at and state.index not in self.given:
                self._locate(state)
                if self.reuse and isinstance(self.reuse.decide(state), Result):
                    self._looked_at.add(state)
                    continue
                for each in (current, state):
                    if each not in self._looked_at and lookahead.can_send_ahead(each):
                        self._looked_at.add(each)
                        with suppress(_Unavailable):
                            self._wake(each.origins.values(), each)
                            self.evaluator.send_ahead(each)

    def deliver(self, state: NodeState) -> None:
        """Gives a target its value."""
        self._wake([state], state)
        passes = self.evaluator.passes
        if (
            passes
            and not self.options.dry_run
            and (not self.options.from_python if state.node.deferred else state.is_plan)
        ):
            passes.materialise(state)

    def _materialise(self, state: NodeState) -> None:
        self.evaluator.materialise(state)

    def _locate(self, state: NodeState) -> None:
        """Works out its value if it is a constant, and the files that it uses, which must be as it would find them."""
        node, known, passes = state.node, self.graph.constants, self.evaluator.passes
        if self._disturbed:
            if node.constant and node.reads_environment:
                known.pop(node.index, None)
                self.constants.record(node)
            state.locate([place_of(node, access, self.constants.value) for access in node.accesses])
        if node.index in known:
            state.hold({state.name: known[node.index]})
            if node.kind == "param":
                self.states.emit(events.ParameterResolved(state.name, state.value))
        paths = [place.path for place in state.places] + [None] * bool(node.cached_calls)  # a call may read any
        if passes and any(map(passes.queue.writing.touches, paths)):
            self.flush()
            self._require(state)

    def _prepare(self, state: NodeState) -> None:
        """Does now whatever its code could see undone, or could spoil."""
        node = state.node
        if node.shape != "df" or node.cached or why_always(state):
            self._precheck()
        self._wake(state.origins.values(), state)
        if state.effect is not Effect.ANYTHING and not self.options.dry_run:
            unknown = (name for name in node.unknown_reads if not state.origins[name].is_plan)
            if not all(is_plain(value) for name in unknown for value in state.uses(name)):
                self._precheck()
                state.call_unknown()
        if state.effect is Effect.ANYTHING:
            self._protect(state)
        elif written := [place.path for place in state.places if place.writes]:
            outputs = PathSet(written)  # the executor looks after the plans that have been built
            waiting = (other for other in self._still_read() if other.progress is Progress.UP_TO_DATE)
            self._secure([other for other in waiting if any(map(outputs.touches, self._inputs_of(other)))], state)
        if state.effect >= Effect.PRINTS or node.kind == "import":
            self.flush()

    def _inputs_of(self, state: NodeState) -> list[str | None]:
        used = self.calls.undeclared.of(state.node)
        return [*(place.path for place in state.places if not place.writes), *used.read, *used.listed]

    def _still_read(self) -> list[NodeState]:
        self._exposed = [s for s in self._exposed if s.readers_left and s.progress is not Progress.STOPPED]
        return self._exposed

    def _protect(self, state: NodeState) -> None:
        """Python may change any file, the environment, and the tables that it is given."""
        self._secure([other for other in self._still_read() if other.progress is Progress.UP_TO_DATE], state)
        early = {state.origins[name] for name in read_before_calls(state.node) if state.effect is state.node.effect}
        plans = {
            other for other in self._still_read() if other.is_plan and (other not in early or other.readers_left > 1)
        }
        if self.evaluator.passes:
            self.evaluator.passes.protect(sorted(plans, key=lambda other: other.index), self.inputs)
        self._exposed = []

    def _secure(self, waiting: list[NodeState], state: NodeState) -> None:
        """Sees to it that up-to-date nodes can still get their values after this one has run."""
        for other in reversed(waiting):  # a stored value spares those that it is made from
            if not (self.reuse and other.readers_left and other.progress is Progress.UP_TO_DATE):
                continue
            if self.reuse.holds_plain_data(other) and self.reuse.fetch(other):  # only that is sure to load
                self._release(other)
                continue
            node, reads = other.node, any(not place.writes for place in other.places)
            unsteady = bool(node.environment or node.reads_date or node.deferred or node.cached_calls)
            unsteady = unsteady or any(origin.step.may_change_at is not None for origin in other.origins.values())
            if unsteady or (reads and not (self.options.dry_run or self.inputs.back_up(other))):
                self._wake([other], state)

    def _wake(self, wanted: Iterable[NodeState], reader: NodeState) -> None:
        """Gets up-to-date nodes their values: from the store, or else by running their code again."""
        askers: dict[NodeState, NodeState] = {}
        waiting = [(state, reader) for state in wanted]
        while waiting:
            state, asker = waiting.pop()
            if state.progress is Progress.UP_TO_DATE and state not in askers:
                if self.reuse and (stored := self.reuse.load(state)):
                    state.load(stored[0])
                    self._release(state)
                else:
                    askers[state] = asker
                    earlier = [self.states[index] for index in state.node.after if state.node.imports]
                    waiting += [(origin, state) for origin in (*state.origins.values(), *earlier)]
        for state in sorted(askers, key=lambda state: state.index):
            self._require(state)
            state.start(Cause(Why.NOT_STORED) if state is reader else Cause.of(Why.NEEDED, askers[state].label))
            try:
                self._execute(state, replaying=True)
            except Exception as error:
                self._fail(state, error)
                raise _Unavailable from error
            self._release(state)

    def _execute(self, state: NodeState, *, replaying: bool = False) -> None:
        node = state.node
        self._require(state)
        if self.options.dry_run:
            self._precheck()
            return self._complete(state, replayed=replaying)
        # A deferred plan reads its own files late, but the tables that it is made from are fixed by now.
        last_change = max(self._last_call, self._last_write if state.step.fate == "collect" else -1)
        self.evaluator.bind_origins(state, as_rows=node.deferred and node.index < last_change)
        self._require(state)
        if self.reuse:
            self.reuse.starting(state, replaying=replaying)
        try:
            with self._links.watching(node, state.effect) if self._links else nullcontext():
                self.evaluator.evaluate(state, replaying=replaying)
        finally:
            if state.effect is Effect.ANYTHING or node.mutates or (node.imports and not replaying):
                self._disturbed = True
                self._use_backups()
            if self.calls.calls and (node.disturbs or state.effect > node.effect):
                self.calls.calls.forget()
        self._note_calls(state)
        if self.reuse:
            self.reuse.evaluated(state)
        if state.is_plan and not node.deferred:
            self._exposed.append(state)
        passes = self.evaluator.passes
        if state.is_plan or (passes and passes.queue.pending):
            return self._unsettled.add(state)
        return self._complete(state)

    def _note_calls(self, state: NodeState) -> None:
        """A statement that had to be evaluated may come down to calls that didn't have to be made."""
        made, node, why = self.calls.made, state.node, state.cause.why
        if not (made.count and node.cached):
            return
        if made.cause:
            if made.cause.why is not Why.NOT_STORED and why in _UNSURE:
                state.note_calls(made.cause)
        elif not any(access.writes and not access.cached for access in node.accesses) and (
            isinstance(state.step.expression, CachedExpression)
            or why in _UNSURE
            or (made.tasks and why is not Why.CODE)
        ):
            state.note_calls(None)

    def _use_backups(self) -> None:
        """For the plans whose files Python has changed."""
        if passes := self.evaluator.passes:
            for state in self.inputs.switch_changed():
                with self.evaluator.acting_for(state, replaying=True):
                    passes.queue.reopen(state)

    def flush(self) -> None:
        if self.evaluator.passes:
            self.evaluator.passes.queue.flush()
        self.settle()

    def settle(self, *, last: bool = False) -> None:
        """After a pass, completes the nodes that were waiting for it."""
        passes = self.evaluator.passes
        if not passes or not (last or (passes.worked_for and not passes.queue.pending)):
            return
        states, self._unsettled, passes.worked_for = self._unsettled | passes.worked_for, set(), set()
        if self.reuse:
            self.reuse.forget()
        unfinished: set[int] = set()
        for state in sorted(states, key=lambda state: state.index):
            has_run = state.progress in (Progress.STARTED, Progress.DONE) and state.values
            if has_run and all(t.done for t in state.tasks) and unfinished.isdisjoint(self.graph.needs[state.index]):
                self._complete(state)
            elif state.progress is Progress.STARTED:
                unfinished.add(state.index)
        if self.reuse:
            self.reuse.store.commit()

    def _complete(self, state: NodeState, *, replayed: bool = False) -> None:
        if self.reuse and not replayed:
            self.reuse.keep(state)
        state.complete()
        if state.has_released_origins:
            self._release(state)

    def _release(self, state: NodeState) -> None:
        passes = self.evaluator.passes
        for unneeded in self.states.release(state):
            if not (passes and unneeded in passes.worked_for):
                self.evaluator.free(unneeded)

    def _fail(self, state: NodeState, error: Exception) -> None:
        self._precheck()  # which may find this mistake, and all the others
        if self.evaluator.passes:  # what comes before it would have been done, or would have failed first
            self.evaluator.passes.queue.flush()
        self.states.fail(state, error)

    def _require(self, state: NodeState) -> None:
        if not self.states.may_go_on(state):
            raise _Unavailable

    def _precheck(self) -> None:
        """Before the first thing that takes time or shows. If every plan is built by then, there is nothing to find."""
        if not self.prechecked:
            from pyplyne.runner.schemas import precheck

            self.prechecked = True
            try:
                precheck(self.loaded, [state.node for state in self.states], connects=not self.options.dry_run)
            except CompileError as error:
                raise Refused from error

    def _start_passes(self) -> "Passes":
        from pyplyne.runner.passes import Passes

        explanation = self.explanation if self.options.explain else None
        passes = Passes(
            self.states, explanation, self._before_pass, lambda: self.evaluator.current, self.evaluator.sources
        )
        if self.reuse and not self._preview:
            from pyplyne.cache.plans import rewriters
            from pyplyne.runner.unaffected import UnaffectedJobs

            passes.queue.queries.rewriters[:0] = rewriters(self.reuse.results)
            passes.unaffected = UnaffectedJobs(self.reuse)
        if self.options.prepare_queue:
            self.options.prepare_queue(passes.queue)
        return passes

    def _before_pass(self) -> None:
        self._precheck()
        if self.evaluator.current and self.evaluator.current.effect is Effect.ANYTHING:
            self._use_backups()
