"""A session's cached calls, which share their keys and their store with `pyplyne run`."""

import sys
from collections.abc import Callable, Sequence
from types import CodeType, FunctionType

from pyplyne import observation
from pyplyne.cache.attempts import Attempt
from pyplyne.cache.call_keys import KeyedCall
from pyplyne.cache.calls import CallCache
from pyplyne.cache.causes import Cause, Why
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.cache.store import Store
from pyplyne.context import CachedCall, Observer
from pyplyne.dag.graph import Node
from pyplyne.runner import imports
from pyplyne.runner.options import Options
from pyplyne.runner.workers.sending import CallSender


class SnippetCalls(CallCache):
    """For the length of one snippet. `nodes` are those of the session so far, ending with the snippet's own."""

    def __init__(self, folder: str, nodes: Sequence[Node], observer: Observer, later: Callable[[], object]) -> None:
        super().__init__(Fingerprints(Store(folder)), imports.loaded)
        self.later_outputs = later
        self._nodes, self._observer = nodes, observer
        self._sender: CallSender | None = None
        self._sent: Attempt | None = None  # the last that a worker made
        self._reads_files = self._sends = self._has_told_limitation = False

    def values(self, calls: Sequence[CachedCall], index: int) -> list[object]:
        """`index` is that of the running statement's node."""
        self.forget()  # plain execution may have done anything since the last call
        self.keys.by_text = self._nodes[index].text_reads
        self._reads_files = any(access.cached for access in self._nodes[index].accesses)
        # In a host such as a notebook, only a worker can be observed in full. But it would lack a seed that was set.
        self._sends = observation.is_better_in_worker() and not any(n.sets_up_library for n in self._nodes[:index])
        return [self.evaluate(call, self._observer) for call in calls]

    def attempt(self, keyed: KeyedCall) -> Attempt:
        may_send = self._sends and keyed.key and not observation.is_observing()
        attempt = (self._in_worker(keyed) if may_send else None) or super().attempt(keyed)
        if attempt.limitation and not self._has_told_limitation:
            self._has_told_limitation = True
            known = "the files that Python opened and the paths among their arguments"
            self._observer.warn(f"cached calls depend only on {known}, as {attempt.limitation}", None)
        return attempt

    def _in_worker(self, keyed: KeyedCall) -> Attempt | None:
        """None if it has to be made here."""
        imported = [each.module for node in self._nodes for each in node.imports.values()]
        self._sender = self._sender or CallSender(self, Options(), imported)
        made = keyed.call.expression
        plain = FunctionType(_with_plain_filename(made.__code__), made.__globals__, closure=made.__closure__)
        keyed = keyed._replace(call=CachedCall(plain, keyed.call.form, keyed.call.receiver, keyed.call.path_parts))
        self._sender.send(
            [(keyed, Cause(Why.NOT_STORED))],
            0,
            self.later_outputs() if self._reads_files else None,
            refused=lambda why: None,
        )
        if not (sent := self._sender.sent.pop(keyed.key or "", None)) or (reply := sent.reply.result()).declined:
            return None
        if reply.attempt and self.settings.had_other_state(reply.attempt.result.settings):
            return None
        for stream, printed in zip((sys.stdout, sys.stderr), reply.printed, strict=True):
            stream.write(printed.decode(errors="replace"))
        if reply.failure:
            raise reply.failure.rebuilt()
        self._sent = reply.attempt
        return reply.attempt

    def adopt(self, keyed: KeyedCall, attempt: Attempt) -> list[object]:
        """A worker's value may turn out not to unpickle."""
        return super().adopt(keyed, attempt) or ([keyed.call.make()] if attempt is self._sent else [])

    def close(self) -> None:
        if self._sender:
            self._sender.pool.close()
        self.store.close()


def _with_plain_filename(code: CodeType) -> CodeType:
    """A snippet's file name carries its text, and can't be marshalled."""
    constants = tuple(_with_plain_filename(each) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_filename=str(code.co_filename), co_consts=constants)
