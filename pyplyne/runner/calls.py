"""Gives the running statement the values of its cached calls, in program order, from the store, a worker or here."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from functools import cached_property
from typing import NamedTuple

from pyplyne.cache.attempts import ArgumentChanged, Attempt, CallResult
from pyplyne.cache.call_keys import KeyedCall
from pyplyne.cache.calls import CallCache
from pyplyne.cache.causes import Cause, Why, shown_path
from pyplyne.cache.results import CallUse
from pyplyne.cache.variables import locals_of
from pyplyne.context import CachedCall, CheckOutcome
from pyplyne.dag.cached_edges import looks
from pyplyne.dag.graph import Node
from pyplyne.diagnostics import PermanentError, with_hint
from pyplyne.runner import events
from pyplyne.runner.ahead import CallsAhead
from pyplyne.runner.library_setup import LibrarySetup
from pyplyne.runner.nodes import NodeState, NodeStates
from pyplyne.runner.record import NodeStatus, TaskRecord
from pyplyne.runner.tasks import Task
from pyplyne.runner.undeclared import OutputIndex, Undeclared, UsedFiles
from pyplyne.secrets import shorten

LONGEST_LABEL = 80


class OutOfDateOutput(RuntimeError):
    pass


class DuplicateOutput(PermanentError):
    pass


class CallsMade:
    """By one evaluation of a statement."""

    def __init__(self) -> None:
        self.uses: list[CallUse] = []
        self.files = UsedFiles()
        self.is_repeatable = True  # each result is stored, and changed nothing
        self.cause: Cause | None = None  # of the first that ran
        self.tasks = 0
        self.count = 0
        self.given_up: Exception | None = None  # it has had its retries
        self.claims: dict[str, None] = {}  # the real path of each `output(...)`, in order

    def claim(self, path: str) -> None:
        if path in self.claims:
            error = DuplicateOutput(f"two calls of this statement write the output {shown_path(path)}")
            raise with_hint(error, "give each item a path of its own")
        self.claims[path] = None


class _Obtained(NamedTuple):
    value: object
    result: CallResult | None  # None when the cache is off
    cause: Cause | None  # None if it was stored
    seconds: float = 0.0


class CallRunner:
    def __init__(
        self, states: NodeStates, calls: CallCache | None, undeclared: Undeclared, explanation: list[str]
    ) -> None:
        """With no `calls`, every call is simply made."""
        self.states, self.options, self.calls, self.undeclared = states, states.options, calls, undeclared
        self.made = CallsMade()
        self.before_call: Callable[[], None] = lambda: None
        self.later_outputs: Callable[[NodeState], object] = lambda state: None
        self.wrote: Callable[[NodeState, str], None] = lambda state, path: None
        self.ahead = CallsAhead(states, calls, undeclared.pipeline, explanation)
        self._left_out = [node for node in states.graph.nodes if not states.has(node.index)]
        self._possible_writers: dict[int, Node | None] = {}  # among those, for each statement
        is_followed = calls and not self.options.dry_run and any(state.node.cached_calls for state in states)
        self._setup = LibrarySetup(calls, states.graph) if calls and is_followed else None
        if calls:
            calls.settings.is_dry_run = self.options.dry_run
        self._own_outputs: set[str] = set()
        self._has_told_limitation = False

    def turn_to(self, state: NodeState) -> None:
        """Before its stored results are judged."""
        if self.calls and self._setup and state.node.cached_calls:
            self.calls.settings.setup = self._setup.before(state)

    def following(self, state: NodeState) -> AbstractContextManager[None]:
        return self._setup.following(state) if self._setup else nullcontext()

    def begin(self, state: NodeState) -> None:
        self.turn_to(state)
        self.made = CallsMade()
        if self.calls:
            self.calls.keys.by_text = state.node.text_reads
            self.calls.later_outputs = lambda: self.later_outputs(state)
            self.calls.keys.forget_values()

    def end(self, state: NodeState, *, ok: bool) -> None:
        if self.made.count and self.options.cache:
            self.undeclared.note(state.node, self.made.files, whole=ok)
            self._watch(self.made.files)
        if state.node.fans_out:
            self.undeclared.note_task_count(state.node, self.made.tasks)

    def reused(self, state: NodeState, uses: Sequence[CallUse], results: Sequence[CallResult]) -> None:
        """The whole statement is up to date, and these are its calls."""
        used, tasks = UsedFiles(), []
        for use, result in zip(uses, results, strict=True):
            used.add(result.files)
            if use.label is not None:
                tasks.append(TaskRecord(use.label, "cached", Why.UP_TO_DATE.value))
        self.undeclared.note(state.node, used, whole=True)
        self._watch(used)
        self._refuse_out_of_date(state, used)
        if tasks:
            self.states.emit(events.ItemsFinished(state.index, tasks))
        self._announce(state, [path for result in results for path in result.files.outputs], written=False)

    def call(self, state: NodeState, call: CachedCall) -> object:
        self._prepare(state, [call])
        return self._settle(state, call, None)

    def tasks(self, state: NodeState, calls: Sequence[CachedCall]) -> list[object]:
        self.made.tasks += len(calls)
        self._prepare(state, calls)
        self.states.emit(events.ItemsFound(state.index, len(calls)))
        values, failures = [], []
        for position, (label, call) in enumerate(zip(_labels(calls), calls, strict=True)):
            if call is self.ahead.first_unsent:
                self.ahead.send_ahead(state, calls[position:], has_company=False)
            try:
                values.append(self._settle(state, call, label))
            except Exception as error:
                if not self.options.keep_going or not self.states.may_go_on(state):
                    raise
                failures.append(error)
        if failures:
            self.made.given_up = failures[0]
            raise failures[0]
        return values

    def _prepare(self, state: NodeState, calls: Sequence[CachedCall]) -> None:
        self.before_call()
        if self.calls:
            if state.node.disturbs:
                self.calls.forget()
            elif any(access.writes and not access.cached for access in state.node.accesses):
                self.calls.files.forget()
            self.ahead.send_ahead(state, calls, has_company=False)

    def _settle(self, state: NodeState, call: CachedCall, label: str | None) -> object:
        """Gives its value, and puts on record what became of it."""
        made, start = self.made, time.perf_counter()
        made.count += 1
        task = Task(state.index, label or "call", self.options.retries, self.states.emit, is_item=label is not None)
        keyed = self.calls.keys.keyed(call) if self.calls else None
        try:
            obtained = self._obtain(state, keyed, task) if keyed else self._make_plainly(call, task)
            if obtained.result:
                self._accept(state, obtained.result, is_new=obtained.cause is not None)
        except Exception as error:
            made.given_up, text = error, f"{type(error).__name__}: {error}"
            self._row(state, label, "failed", "it failed", time.perf_counter() - start, task, text)
            raise
        finally:
            self.ahead.end_turn()
            state.count_retries(task.retries)
        result, cause = obtained.result, obtained.cause
        if keyed and keyed.key and result and result.version and not (result.parts or result.changes_process):
            made.uses.append(CallUse(keyed.key, result.version, label))
        else:
            made.is_repeatable = False
        made.cause = made.cause or cause
        self._row(state, label, "ran" if cause else "cached", cause or Why.UP_TO_DATE.value, obtained.seconds, task)
        return obtained.value

    def _make_plainly(self, call: CachedCall, task: Task) -> _Obtained:
        claimed = len(self.made.claims)
        while True:
            while len(self.made.claims) > claimed:  # by an attempt that failed
                self.made.claims.popitem()
            try:
                start = time.perf_counter()
                return _Obtained(call.make(), None, Cause(Why.CACHE_OFF), time.perf_counter() - start)
            except Exception as error:
                if not task.retry(error):
                    raise

    def _obtain(self, state: NodeState, keyed: KeyedCall, task: Task) -> _Obtained:
        assert self.calls
        sent = self.ahead.claim(keyed)
        cause = sent.cause if sent else self.ahead.look_up(keyed)
        if isinstance(cause, CallResult):
            if found := self.calls.load(keyed, cause):
                self.ahead.note_here(keyed, cause.files)
                return _Obtained(found[0], cause, None)
            cause = Cause(Why.NOT_STORED)
        while True:
            attempt = self.ahead.take(state, sent, self.made.files) if sent else None
            if attempt:
                self._tell_limitation(attempt)
            if attempt and not attempt.error:
                if found := self.calls.adopt(keyed, attempt):
                    return _Obtained(found[0], attempt.result, cause, attempt.seconds)
                self.ahead.explain(state, "its result can't be unpickled")
                attempt = None
            if attempt is None:
                if not self.options.cache:
                    if sent:  # it may be here because it changes them
                        self.calls.keys.forget_modules()
                        self._note_process_change()
                    from pyplyne.cache.library_changes import changes_by

                    with changes_by(keyed, self.calls.keys).watching():  # for the sake of workers
                        return self._make_plainly(keyed.call, task)
                sent, attempt = None, self.calls.attempt(keyed)
                self._tell_limitation(attempt)
                if attempt.changed_state:
                    self._note_process_change()
                self.ahead.note_here(keyed, attempt.result.files, attempt.timed_uses)
            if attempt.error is None:
                result = self.calls.keep(keyed.key, attempt)
                found = self.calls.adopt(keyed, attempt) or [attempt.value]
                return _Obtained(found[0], result, cause, attempt.seconds)
            self.calls.files.forget()
            self._note_files(state, attempt.result, is_new=True)
            if isinstance(attempt.error, ArgumentChanged) or not task.retry(attempt.error):
                raise attempt.error
            if sent:
                sent = self.ahead.send_again(sent)
            else:  # it may have changed its receiver before it failed
                keyed = self.calls.keys.keyed(keyed.call)

    def _note_process_change(self) -> None:
        self.made.files.changes_process = True
        self.ahead.note_process_change()

    def _accept(self, state: NodeState, result: CallResult, *, is_new: bool) -> None:
        if self.calls and result.changes_process:
            self.calls.settings.restore(result.generators, result.options)
            self._note_process_change()
        self._note_files(state, result, is_new=is_new)
        for path in result.claims:
            self.made.claim(path)
        self._announce(state, result.files.outputs, written=is_new)
        if is_new and any(access.cached and access.writes for access in state.node.accesses):
            for path in result.files.outputs:
                self.wrote(state, path)
        for message in result.warnings:
            if message not in state.warnings:
                state.warn(message)
        for fields in result.checks:
            state.judge(CheckOutcome(*fields))

    def _note_files(self, state: NodeState, result: CallResult, *, is_new: bool) -> None:
        self.made.files.add(files := result.files)
        if is_new:
            self.ahead.note_written(files)
        if self.options.cache and self._left_out:
            self._refuse_out_of_date(state, UsedFiles().add(files))

    def _refuse_out_of_date(self, state: NodeState, used: UsedFiles) -> None:
        if not (self._left_out and (used.read or used.listed)):
            return
        found = [each for each in self._left_out_files.seen_by(used) if each[0] < state.index]
        if found:
            writer, path, verb = self.states.graph.nodes[min(found)[0]], min(found)[1], "writes"
        elif (possible := self._possible_writer(state)) is not None:
            writer, path, verb = possible, min(used.read | used.listed), "may write"
        else:
            return
        line = f"line {writer.line}" + ("" if writer.module == state.node.module else f" of {writer.source.name}")
        message = f"this call reads {shown_path(path)}, which {line} {verb}, and this run left that out"
        raise with_hint(OutOfDateOutput(message), "run it again: from now on, that line is brought in")

    def _possible_writer(self, state: NodeState) -> Node | None:
        if state.index not in self._possible_writers:
            earlier = (node for node in self._left_out if node.index < state.index and looks(state.node))
            found = (node for node in earlier if self.undeclared.may_write_for(node, state.node))
            self._possible_writers[state.index] = next(found, None)
        return self._possible_writers[state.index]

    @cached_property
    def _left_out_files(self) -> OutputIndex:
        index = OutputIndex()
        for node in self._left_out:
            index.add(node.index, self.undeclared.outputs(node))
        return index

    def _announce(self, state: NodeState, outputs: Sequence[str], *, written: bool) -> None:
        for path in outputs:
            self.states.emit(events.OutputReady(state.index, shown_path(path), written))

    def _row(
        self,
        state: NodeState,
        label: str | None,
        status: NodeStatus,
        reason: object,
        seconds: float,
        task: Task,
        error: str | None = None,
    ) -> None:
        if label is not None:
            row = TaskRecord(label, status, str(reason), seconds, 1 + task.retries, error)
            self.states.emit(events.ItemsFinished(state.index, [row]))

    def _watch(self, used: UsedFiles) -> None:
        self._own_outputs |= used.written
        if watched := self.options.watched:
            watched.observed.update(used.read, used.listed)
            watched.observed.difference_update(self._own_outputs)

    def _tell_limitation(self, attempt: Attempt) -> None:
        if attempt.limitation and self.options.cache and not self._has_told_limitation:
            self._has_told_limitation = True
            known = "the files that Python opened and the paths among their arguments"
            self.states.warn(f"cached calls depend only on {known}, as {attempt.limitation}")


def _labels(calls: Sequence[CachedCall]) -> list[str]:
    """Each item goes by the paths, text and numbers that it is given, or else by its position."""
    each = [locals_of(call.expression) for call in calls]
    shared = (
        {name for name, value in each[0].items() if all(own.get(name) is value for own in each)} if each[1:] else ()
    )
    labels = []
    for number, variables in enumerate(each, 1):
        own = (value for name, value in variables.items() if name not in shared)
        words = [str(value) for value in own if isinstance(value, str | int | float | os.PathLike | date)]
        label = ", ".join(words) or f"item {number}"
        labels.append(label if len(label) <= LONGEST_LABEL else shorten(label, LONGEST_LABEL))
    return labels
