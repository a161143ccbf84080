"""Starts cached calls on workers before their turn, and takes a result only if its turn would have given the same."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from pyplyne import observation
from pyplyne.cache import library_state
from pyplyne.cache.attempts import Attempt, CallResult
from pyplyne.cache.call_keys import KeyedCall
from pyplyne.cache.calls import CallCache
from pyplyne.cache.causes import Cause, Why, shown_path
from pyplyne.cache.observed import FileRecord, TimedUses
from pyplyne.context import CachedCall
from pyplyne.runner.nodes import NodeState, NodeStates
from pyplyne.runner.outputs import OutputRecord
from pyplyne.runner.undeclared import UsedFiles
from pyplyne.stores.outputs import LaterOutputs

if TYPE_CHECKING:
    from pyplyne.runner.workers.clashes import Clashes
    from pyplyne.runner.workers.sending import CallSender, Sent


class CallsAhead:
    def __init__(self, states: NodeStates, calls: CallCache | None, pipeline: str, explanation: list[str]) -> None:
        self.states, self.options, self.calls = states, states.options, calls
        self._pipeline, self._explanation = pipeline, explanation
        self._sender: CallSender | None = None
        self._clashes: Clashes | None = None  # once calls are sent
        # In a host such as a notebook, only a worker can be observed in full.
        self._sends_all = bool(self.options.cluster or (self.options.cache and observation.is_better_in_worker()))
        self._sends_all &= self.options.write is not False  # a worker would write
        self.first_unsent: CachedCall | None = None  # of a fan-out whose other items wait for its turn
        self._turn = 0
        self._changed_process = -1  # the turn of the last call that did
        self._written: dict[str, int] = {}  # by path: the turn of the last call that wrote or removed it
        self._filled: dict[str, int] = {}  # the same for all the folders above those

    def look_up(self, keyed: KeyedCall) -> CallResult | Cause:
        assert self.calls
        if not self.options.cache:
            return Cause(Why.CACHE_OFF)
        return self.calls.look_up(keyed.key) if keyed.key else keyed.doubt

    def claim(self, keyed: KeyedCall) -> "Sent | None":
        return self._sender.sent.pop(keyed.key or "", None) if self._sender else None

    def send_again(self, sent: "Sent") -> "Sent":
        assert self._sender
        return self._sender.send_again(sent, self._turn)

    def note_here(self, keyed: KeyedCall, files: FileRecord, timed_uses: TimedUses | None = None) -> None:
        """It was made in this process, or else was stored."""
        if self._clashes:
            self._clashes.add(keyed.key or "", files, timed_uses)

    def note_written(self, files: FileRecord) -> None:
        for path, _, _ in files.written:
            self._written[path] = self._turn
            while self._filled.get(path := os.path.dirname(path)) != self._turn:
                self._filled[path] = self._turn

    def note_process_change(self) -> None:
        self._changed_process = self._turn

    def end_turn(self) -> None:
        self._turn += 1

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
                return self.explain(state, "each item may change the object whose method it calls")
            receivers.add(id(keyed.receiver))
            if keyed.key is None:
                self.explain(state, f"{keyed.doubt.subjects[0]} can't be compared with its copy")
            elif keyed.key not in waiting and isinstance(cause := self.look_up(keyed), Cause):
                if cause.why is Why.LEFT_BEHIND:
                    has_its_state |= keyed.call is calls[0] and not has_company
                    if not has_its_state:  # the calls before it may yet restore what it found
                        self.first_unsent = keyed.call
                        break
                wanted.setdefault(keyed.key, (keyed, cause))
        if not wanted or not (has_company or waiting or len(wanted) > 1 or self._sends_all):
            return
        if line := self._setup_before(state):
            return self.explain(state, f"line {line} may have changed the settings of a library")
        if self.calls.settings.setup.seeded and self._uses_python(state):
            return self.explain(state, "an earlier statement has used a shared random generator")
        if library_state.lasting and self._uses_python(state):
            return self.explain(state, f"earlier Python has changed {min(library_state.lasting)}")
        if self._sender is None:
            from pyplyne.runner.workers.clashes import Clashes
            from pyplyne.runner.workers.sending import CallSender

            imported = [each.module for node in self.states.graph.nodes for each in node.imports.values()]
            self._sender = CallSender(self.calls, self.options, imported)
            self._clashes = Clashes()
        later_outputs = None
        if any(access.cached and not access.writes for access in state.node.accesses):
            places = partial(tuple, self.states.graph.outputs_from(state.index))
            later_outputs = LaterOutputs(places, OutputRecord(self._pipeline).has_made)
        self._sender.send(list(wanted.values()), self._turn, later_outputs, lambda why: self.explain(state, why))

    def _setup_before(self, state: NodeState) -> int | None:
        """The line of a statement such as `np.random.seed(1)`, whose effect a new process would lack."""
        earlier = (other for other in self.states if other.index < state.index and other.node.sets_up_library)
        return next((other.node.line for other in earlier), None) if self._uses_python(state) else None

    def _uses_python(self, state: NodeState) -> bool:
        return any(origin.node.imports for origin in state.origins.values()) or bool(state.node.unknown_reads)

    def take(self, state: NodeState, sent: "Sent", used: UsedFiles) -> Attempt | None:
        """None if it has to be made here after all. `used` has the files of its statement."""
        assert self.calls
        reply = sent.reply.result()
        if reply.declined:
            self.explain(state, reply.declined)
            return None
        attempt = reply.attempt or Attempt(CallResult(FileRecord(os.getcwd())))
        self._refuse_clash(state, sent, attempt, used)
        if not self._is_in_order(sent, attempt.result.files, failed=bool(reply.failure)):
            self.explain(state, "it uses a file that an earlier call was still writing")
            return None
        may_have_failed_early = reply.failure and self._changed_process >= sent.turn
        read, settings = attempt.result.settings, self.calls.settings
        found_otherwise = settings.changed(read) if self._changed_process >= 0 else settings.had_other_state(read)
        if may_have_failed_early or found_otherwise:
            self.explain(state, "an earlier call has changed the environment, a library or a shared random generator")
            return None
        for stream, printed in zip((sys.stdout, sys.stderr), reply.printed, strict=True):
            if printed:
                sys.stdout.flush()
                stream.write(printed.decode(errors="replace"))
        return attempt._replace(error=reply.failure and reply.failure.rebuilt())

    def _refuse_clash(self, state: NodeState, sent: "Sent", attempt: Attempt, used: UsedFiles) -> None:
        assert self.calls and self._clashes
        files, timed_uses = attempt.result.files, attempt.timed_uses
        seen = self._clashes.seen_early(timed_uses.changed, timed_uses.started)
        if clash := self._clashes.add(sent.order.key, files, timed_uses):
            for key in clash.keys:
                self.calls.discard(key)
            used.add(files)  # so that the next run keeps the statements apart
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

    def explain(self, state: NodeState, why: str) -> None:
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
