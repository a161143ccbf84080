"""Gives the running statement the values of its cached calls, in program order, from the store, a worker or here."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from pyplyne import observation
from pyplyne.cache import library_state
from pyplyne.cache.attempts import ArgumentChanged, Attempt, CallResult
from pyplyne.cache.call_keys import KeyedCall
from pyplyne.cache.calls import CallCache
from pyplyne.cache.causes import Cause, Why, shown_path
from pyplyne.cache.observed import FileRecord
from pyplyne.cache.results import CallUse
from pyplyne.cache.variables import locals_of
from pyplyne.context import CachedCall, CheckOutcome
from pyplyne.dag.cached_edges import looks
from pyplyne.dag.graph import Node
from pyplyne.diagnostics import PermanentError, with_hint
from pyplyne.runner import events
from pyplyne.runner.library_setup import LibrarySetup
from pyplyne.runner.nodes import NodeState, NodeStates
from pyplyne.runner.outputs import OutputRecord
from pyplyne.runner.record import NodeStatus, TaskRecord
from pyplyne.runner.tasks import Task
from pyplyne.runner.undeclared import OutputIndex, Undeclared, UsedFiles
from pyplyne.secrets import shorten
from pyplyne.stores.outputs import LaterOutputs

if TYPE_CHECKING:
    from pyplyne.runner.workers.clashes import Clashes
    from pyplyne.runner.workers.sending import CallSender, Sent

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
        self._explanation = explanation
        self._sender: CallSender | None = None
        self._left_out = [node for node in states.graph.nodes if not states.has(node.index)]
        self._possible_writers: dict[int, Node | None] = {}  # among those, for each statement
        # In a host such as a notebook, only a worker can be observed in full.
        self._sends_all = bool(self.options.cluster or (self.options.cache and observation.is_better_in_worker()))
        self._sends_all &= self.options.write is not False  # a worker would write
        self._first_unsent: CachedCall | None = None  # of a fan-out whose other items wait for its turn
        self._turn = 0
        self._changed_process = -1  # the turn of the last call that did
        self._written: dict[str, int] = {}  # by path: the turn of the last call that wrote or removed it
        self._filled: dict[str, int] = {}  # the same for all the folders above those
        self._clashes: Clashes | None = None  # once calls are sent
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
            if call is self._first_unsent:
                self.send_ahead(state, calls[position:], has_company=False)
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
            self.send_ahead(state, calls, has_company=False)

    # One call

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
            self._turn += 1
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
        sent = self._sender.sent.pop(keyed.key or "", None) if self._sender else None
        cause = sent.cause if sent else self._look_up(keyed)
        if isinstance(cause, CallResult):
            if found := self.calls.load(keyed, cause):
                if self._clashes:
                    self._clashes.add(keyed.key or "", cause.files)
                return _Obtained(found[0], cause, None)
            cause = Cause(Why.NOT_STORED)
        while True:
            attempt = self._from_worker(state, sent) if sent else None
            if attempt and not attempt.error:
                if found := self.calls.adopt(keyed, attempt):
                    return _Obtained(found[0], attempt.result, cause, attempt.seconds)
                self._explain(state, "its result can't be unpickled")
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
                if self._clashes:
                    self._clashes.add(keyed.key or "", attempt.result.files, attempt.timed_uses)
            if attempt.error is None:
                result = self.calls.keep(keyed.key, attempt)
                found = self.calls.adopt(keyed, attempt) or [attempt.value]
                return _Obtained(found[0], result, cause, attempt.seconds)
            self.calls.files.forget()
            self._note_files(state, attempt.result, is_new=True)
            if isinstance(attempt.error, ArgumentChanged) or not task.retry(attempt.error):
                raise attempt.error
            if sent and self._sender:
                sent = self._sender.send_again(sent, self._turn)
            else:  # it may have changed its receiver before it failed
                keyed = self.calls.keys.keyed(keyed.call)

    def _look_up(self, keyed: KeyedCall) -> CallResult | Cause:
        assert self.calls
        if not self.options.cache:
            return Cause(Why.CACHE_OFF)
        return self.calls.look_up(keyed.key) if keyed.key else keyed.doubt

    def _note_process_change(self) -> None:
        self.made.files.changes_process, self._changed_process = True, self._turn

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
        for path, _, _ in files.written if is_new else ():
            self._written[path] = self._turn
            while self._filled.get(path := os.path.dirname(path)) != self._turn:
                self._filled[path] = self._turn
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

    # Workers

    def send_ahead(self, state: NodeState, calls: Sequence[CachedCall], *, has_company: bool) -> None:
        """Those that have to run, if there is anything for them to run beside."""
        if not (self.calls and (self.options.uses_workers or self._sends_all) and calls):
            return
        waiting = self._sender.sent if self._sender else {}
        wanted: dict[str, tuple[KeyedCall, Cause]] = {}
        receivers: set[int] = set()
        has_its_state = False  # the process is as the first of these will find it, and yet no result stands for that
        for keyed in map(self.calls.keys.keyed, calls):
            if keyed.receiver is not None and id(keyed.receiver) in receivers and state.node.mutates:
                return self._explain(state, "each item may change the object whose method it calls")
            receivers.add(id(keyed.receiver))
            if keyed.key is None:
                self._explain(state, f"{keyed.doubt.subjects[0]} can't be compared with its copy")
            elif keyed.key not in waiting and isinstance(cause := self._look_up(keyed), Cause):
                if cause.why is Why.LEFT_BEHIND:
                    has_its_state |= keyed.call is calls[0] and not has_company
                    if not has_its_state:  # the calls before it may yet restore what it found
                        self._first_unsent = keyed.call
                        break
                wanted.setdefault(keyed.key, (keyed, cause))
        if not wanted or not (has_company or waiting or len(wanted) > 1 or self._sends_all):
            return
        if line := self._setup_before(state):
            return self._explain(state, f"line {line} may have changed the settings of a library")
        if self.calls.settings.setup.seeded and self._uses_python(state):
            return self._explain(state, "an earlier statement has used a shared random generator")
        if library_state.lasting and self._uses_python(state):
            return self._explain(state, f"earlier Python has changed {min(library_state.lasting)}")
        if self._sender is None:
            from pyplyne.runner.workers.clashes import Clashes
            from pyplyne.runner.workers.sending import CallSender

            imported = [each.module for node in self.states.graph.nodes for each in node.imports.values()]
            self._sender = CallSender(self.calls, self.options, imported)
            self._clashes = Clashes()
        later_outputs = None
        if any(access.cached and not access.writes for access in state.node.accesses):
            places = partial(tuple, self.states.graph.outputs_from(state.index))
            later_outputs = LaterOutputs(places, OutputRecord(self.undeclared.pipeline).has_made)
        self._sender.send(list(wanted.values()), self._turn, later_outputs, lambda why: self._explain(state, why))

    def _setup_before(self, state: NodeState) -> int | None:
        """The line of a statement such as `np.random.seed(1)`, whose effect a new process would lack."""
        earlier = (other for other in self.states if other.index < state.index and other.node.sets_up_library)
        return next((other.node.line for other in earlier), None) if self._uses_python(state) else None

    def _uses_python(self, state: NodeState) -> bool:
        return any(origin.node.imports for origin in state.origins.values()) or bool(state.node.unknown_reads)

    def _from_worker(self, state: NodeState, sent: "Sent") -> Attempt | None:
        """None if it has to be made here after all."""
        assert self.calls
        reply = sent.reply.result()
        if reply.declined:
            self._explain(state, reply.declined)
            return None
        attempt = reply.attempt or Attempt(CallResult(FileRecord(os.getcwd())))
        self._refuse_clash(state, sent, attempt)
        if not self._is_in_order(sent, attempt.result.files, failed=bool(reply.failure)):
            self._explain(state, "it uses a file that an earlier call was still writing")
            return None
        may_have_failed_early = reply.failure and self._changed_process >= sent.turn
        read, settings = attempt.result.settings, self.calls.settings
        if may_have_failed_early or (settings.changed if self._changed_process >= 0 else settings.had_other_state)(
            read
        ):
            self._explain(state, "an earlier call has changed the environment, a library or a shared random generator")
            return None
        for stream, printed in zip((sys.stdout, sys.stderr), reply.printed, strict=True):
            if printed:
                sys.stdout.flush()
                stream.write(printed.decode(errors="replace"))
        self._tell_limitation(attempt)
        return attempt._replace(error=reply.failure and reply.failure.rebuilt())

    def _refuse_clash(self, state: NodeState, sent: "Sent", attempt: Attempt) -> None:
        assert self.calls and self._clashes
        files, timed_uses = attempt.result.files, attempt.timed_uses
        seen = self._clashes.seen_early(timed_uses.changed, timed_uses.started)
        if clash := self._clashes.add(sent.order.key, files, timed_uses):
            for key in clash.keys:
                self.calls.discard(key)
            self.made.files.add(files)  # so that the next run keeps the statements apart
            raise clash.error()
        warning = f"an earlier call looked at {shown_path(seen or '')} while this one wrote; --jobs 1 keeps them apart"
        if seen and warning not in state.warnings:
            state.warn(warning)

    def _is_in_order(self, sent: "Sent", files: FileRecord, *, failed: bool) -> bool:
        """Whether it found the files as the calls before it left them."""
        assert self.calls
        used = UsedFiles().add(files)
        paths = (*used.read, *used.listed, *(path for path, _, _ in files.written))
        turns = (*map(self._written.get, (*paths, *_folders_above(paths))), *map(self._filled.get, paths))
        if files.unsteady is None and not any(turn is not None and turn >= sent.turn for turn in turns):
            return True
        self.calls.files.forget()
        return not failed and self.calls.files.why_stale(files) is None

    def _explain(self, state: NodeState, why: str) -> None:
        text = f"{state.label} runs in place, as {why}"
        if self.options.explain and text not in self._explanation:
            self._explanation.append(text)

    def finish(self) -> None:
        """After a failure, the calls that have begun still finish and are kept."""
        if self._sender:
            self._sender.pool.finish()
        self.close()

    def close(self) -> None:
        if self._sender:
            self._sender.pool.close()
            self._discard_clashing(self._sender.sent)
        self._sender = None

    def _discard_clashing(self, waiting: Mapping[str, "Sent"]) -> None:
        """Among the calls that were stored, but whose turn never came."""
        assert self.calls and self._clashes
        for key, sent in waiting.items():
            if not (sent.reply.cancelled() or sent.reply.exception()) and (attempt := sent.reply.result().attempt):
                clash = self._clashes.add(key, attempt.result.files, attempt.timed_uses)
                for each in clash.keys if clash else ():
                    self.calls.discard(each)


def _folders_above(paths: Iterable[str]) -> set[str]:
    """One may have been moved or removed with all that it held."""
    found: set[str] = set()
    for path in paths:
        while (path := os.path.dirname(path)) not in found:
            found.add(path)
    return found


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
