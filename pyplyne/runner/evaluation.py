"""Evaluates the code of one node at a time, and is what that code sees of the run."""

import ast
import builtins
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import TYPE_CHECKING, cast

from pyplyne.cache.causes import shown_path
from pyplyne.compiler.program import LIBRARY
from pyplyne.context import CachedCall, CheckOutcome, Observer, Site
from pyplyne.dag.graph import Effect, Node
from pyplyne.runner import events
from pyplyne.runner.calls import CallRunner
from pyplyne.runner.inputs import Inputs
from pyplyne.runner.links import LinkWatch
from pyplyne.runner.nodes import NodeState, NodeStates, Progress
from pyplyne.runner.outputs import OutputRecord
from pyplyne.runner.reuse import Reuse
from pyplyne.runner.sources_seen import SourcesSeen
from pyplyne.runtime import runtime_globals
from pyplyne.runtime.library import Library
from pyplyne.stores.locations import LocalPath, Location, location_of
from pyplyne.stores.outputs import LaterOutputs
from pyplyne.stores.versions import digest_tree

if TYPE_CHECKING:
    from pyplyne.executor.queue import JobQueue
    from pyplyne.plan.protocols import TableSource
    from pyplyne.runner.passes import Passes


class _Sent(BaseException):
    """Ends an evaluation that was only to find a statement's cached calls."""


class Evaluator(Observer):
    def __init__(
        self,
        states: NodeStates,
        params: Mapping[str, object],
        inputs: Inputs,
        reuse: Reuse | None,
        record: OutputRecord,
        calls: CallRunner,
        start_passes: "Callable[[], Passes]",
    ) -> None:
        self.states, self.inputs, self.reuse, self._start_passes = states, inputs, reuse, start_passes
        self.variables = runtime_globals(params)
        self._library: Library = self.variables[LIBRARY]
        self.sources = SourcesSeen(states)
        self.passes: Passes | None = None  # until there is a table, so that Polars isn't loaded for nothing
        self.current: NodeState | None = None
        self.replaying = False
        self.links: LinkWatch | None = None
        self._record, self.calls = record, calls
        self._is_sending = False
        self._rejects: dict[str, NodeState | None] = {}  # by real path: whose check sets rows aside there
        calls.before_call, calls.later_outputs = self._flush, inputs.later_outputs
        calls.wrote = lambda state, path: self._note_write(state, LocalPath(path), partial(digest_tree, path))

    def evaluate(self, state: NodeState, *, replaying: bool) -> None:
        """With `replaying`, only for its value: its outputs, checks and warnings stand from an earlier run."""
        node, task, start = state.node, state.add_task("code"), self._clock()
        loading = self._library.loading_seconds
        may_recover = state.effect > Effect.NONE or node.accesses or node.imports
        try:
            with self.acting_for(state, replaying=replaying):
                while not task.done:
                    self.states.emit(events.NodeStarted(state.index, may_print=state.effect >= Effect.PRINTS))
                    try:
                        self._evaluate_with_calls(state)
                        task.finish(rows=state.rows)
                    except Exception as error:
                        is_final = state.progress is Progress.STOPPED or error is self.calls.made.given_up
                        if is_final or not (may_recover and task.retry(error)):
                            raise
                        self._rejects = {path: owner for path, owner in self._rejects.items() if owner is not state}
                        if self.passes:
                            self.passes.drop_jobs(state)
        finally:
            state.add_seconds(self._clock() - start)
            if loading := self._library.loading_seconds - loading:
                self.states.emit(events.LibrariesLoaded(loading))

    def _clock(self) -> float:
        """It stands still during passes and while libraries load, which are counted by themselves."""
        return time.perf_counter() - self._library.loading_seconds - (self.passes.seconds if self.passes else 0.0)

    def send_ahead(self, state: NodeState) -> None:
        """Gets workers started on its first cached call or fan-out."""
        self.bind_origins(state, as_rows=False)
        self.calls.begin(state)
        self._is_sending = True
        with self.acting_for(state, replaying=True), suppress(_Sent, Exception):  # its turn will meet the same error
            eval(compile(ast.Expression(state.step.expression), state.node.source.name, "eval"), self.variables)
        self._is_sending = False

    def _evaluate_with_calls(self, state: NodeState) -> None:
        self.calls.begin(state)
        ok = False
        try:
            with self.calls.following(state):
                self._evaluate(state)
            ok = True
        finally:
            self.calls.end(state, ok=ok)

    def _evaluate(self, state: NodeState) -> None:
        node = state.node
        if node.kind == "import":
            exec(compile(ast.Module([node.code], []), node.source.name, "exec"), self.variables)
            return state.hold({name: self.variables[name] for name in node.binds})
        with self._unqualified(node):
            value = eval(compile(ast.Expression(state.step.expression), node.source.name, "eval"), self.variables)
        if "polars" in sys.modules:
            self._passes().adopt(state, value)
        else:
            state.hold({state.name: value})
        self.variables[state.name] = state.value

    @contextmanager
    def _unqualified(self, node: Node) -> Iterator[None]:
        """A module's query names its variables without the module's name."""
        own = {name.removeprefix(f"{node.module}."): name for name in node.text_reads if node.module}
        own = {short: name for short, name in own.items() if short != name and not hasattr(builtins, short)}
        hidden = {short: self.variables[short] for short in own if short in self.variables}
        self.variables.update({short: self.variables[name] for short, name in own.items() if name in self.variables})
        try:
            yield
        finally:
            for short in own:
                self.variables.pop(short, None)
            self.variables.update(hidden)

    def bind_origins(self, state: NodeState, *, as_rows: bool) -> None:
        for name, origin in state.origins.items():
            if as_rows or name in state.node.needs_value:
                self.materialise(origin)
            self.variables[name] = origin.values[name]

    def materialise(self, state: NodeState) -> None:
        """Gives it its value as Python sees it: one DataFrame from here on, which Python may change in place."""
        if self.passes and state.is_plan and not state.node.deferred:
            self.passes.materialise(state)

    def free(self, state: NodeState) -> None:
        if self.variables.get(state.name) is state.value:
            self.variables.pop(state.name, None)
        self.states.free(state)

    @contextmanager
    def acting_for(self, state: NodeState, *, replaying: bool = False) -> Iterator[None]:
        before = self.current, self.replaying
        self.current, self.replaying = state, replaying
        try:
            yield
        finally:
            self.current, self.replaying = before

    def _passes(self) -> "Passes":
        if not self.passes:
            self._library.load("runner.passes")
            self.passes = self._start_passes()
        self.passes.work_for(self.current, replaying=self.replaying)
        return self.passes

    def job_queue(self) -> "JobQueue":
        return self._passes().queue

    def input_files(self, path: str, expand: Callable[[], list[str]]) -> Mapping[str, str | None]:
        if watched := self.states.options.watched:
            watched.read.add(path)
        return self.inputs.files(self.current, path, expand) if self.current else dict.fromkeys(expand())

    def reading(self, location: object) -> None:
        assert isinstance(location, Location)
        if self.current and any(place.path is None and not place.writes for place in self.current.places):
            self._record.note_read(location)
            if self.links:
                self.links.note_computed(self.current.node, location, writes=False)

    def opened(self, source: object) -> None:
        if self.current:
            self.sources.opened(self.current, cast("TableSource", source))

    def publishing(self, destination: str, staged: str) -> None:
        self.publishing_version(destination, cache(partial(digest_tree, staged)))

    def publishing_version(self, destination: str, version: Callable[[], str]) -> None:
        if state := self._speaker():
            self.committing(LocalPath(destination))
            self._note_write(state, LocalPath(destination), version)
            if self.reuse:
                self.reuse.note_output(state, destination, version)

    def published(self, destination: str) -> None:
        """A pass tells of its own outputs. The others are a reader's rejects and what Python or a command writes."""
        if not (self.passes and self.passes.busy) and (state := self._speaker()):
            declared = ((place.label, location_of(place)) for place in state.places if place.writes)
            labels = (label for label, location in declared if location and location.identity == destination)
            self.states.emit(events.OutputReady(state.index, next(labels, shown_path(destination)), written=True))

    def claim_output(self, path: str) -> None:
        self.calls.made.claim(path)

    def claim_rejects(self, path: str) -> bool:
        path = os.path.realpath(path)
        if self.replaying:  # it writes nothing
            self._rejects.setdefault(path, self.current)
            return True
        is_free, self._rejects[path] = path not in self._rejects, self.current
        return is_free

    def matched(self, glob: object, files: list[str]) -> None:
        assert isinstance(glob, Location)
        self._record.note_matches(glob, files)

    def committing(self, location: object) -> None:
        assert isinstance(location, Location)
        if (state := self._speaker()) and not self._was_foreseen(state, location):
            self._record.follow(self.states.graph, state.index)
            self._record.refuse_if_matched(location)
            if self.links:
                self.links.note_computed(state.node, location, writes=True)

    def committed(self, location: object) -> None:
        assert isinstance(location, Location)
        if state := self._speaker():
            self._note_write(state, location, lambda: location.version() if self._record.is_globbed(location) else None)

    def _note_write(self, state: NodeState, output: Location, version: Callable[[], str | None]) -> None:
        self._record.follow(self.states.graph, state.index)
        self._record.note_write(output, version if self._was_foreseen(state, output) else None)

    def _was_foreseen(self, state: NodeState, output: Location) -> bool:
        """Whether its path was known when the globs were read."""
        known = (location_of(place) for place in self.states.graph.places[state.index] if place.writes)
        return any(location and location.identity == output.identity for location in known)

    def unrepeatable(self) -> None:
        if self.reuse and self.current:
            self.reuse.drop_key(self.current)

    def cached(self, call: CachedCall) -> object:
        state = self._caller([call])
        return self.calls.call(state, call) if state else call.make()

    def tasks(self, calls: Sequence[CachedCall]) -> list[object]:
        state = self._caller(calls)
        return self.calls.tasks(state, calls) if state else [call.make() for call in calls]

    def _caller(self, calls: Sequence[CachedCall]) -> NodeState | None:
        """None in the middle of a pass, where a call is simply made."""
        if self.current is None or (self.passes and self.passes.busy):
            return None
        if self._is_sending:
            self.calls.ahead.send_ahead(self.current, calls, has_company=True)
            raise _Sent
        return self.current

    def _flush(self) -> None:
        """A cached call's files are its own, and it finds those of the statements before it."""
        if self.passes:
            self.passes.queue.flush()

    def later_outputs(self) -> LaterOutputs | None:
        return self.inputs.later_outputs(self.current) if self.current else None

    def warn(self, message: str, site: Site | None) -> None:
        if state := self._speaker():
            state.warn(message, site)

    def checked(self, outcome: CheckOutcome) -> None:
        if state := self._speaker():
            state.judge(outcome)

    def _speaker(self) -> NodeState | None:
        if self.passes and self.passes.busy:
            return self.passes.owner
        return None if self.replaying else self.current
