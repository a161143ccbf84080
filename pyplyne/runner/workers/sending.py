"""Sends cached calls to workers ahead of their turn. The run finds each again by its key when it comes to it."""

import io
import marshal
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from pyplyne import budget, context
from pyplyne.cache.call_keys import KeyedCall
from pyplyne.cache.calls import CallCache
from pyplyne.cache.causes import Cause
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.cache.library_options import current_umask
from pyplyne.cache.library_state import changed_options
from pyplyne.cache.store import Store
from pyplyne.cache.values import is_frame, reduced_frame
from pyplyne.cache.variables import globals_of, locals_of
from pyplyne.runner import imports
from pyplyne.runner.options import Options
from pyplyne.runner.workers.orders import CallReply, Common, Order, Surroundings
from pyplyne.runner.workers.pool import WorkerPool


class Sent(NamedTuple):
    order: Order
    reply: "Future[CallReply]"
    cause: Cause
    turn: int  # how many calls had had their turn by then


class CallSender:
    def __init__(self, calls: CallCache, options: Options, imported: Sequence[str]) -> None:
        """`imported` are the modules that the program names."""
        self._calls, self._options, self._imported = calls, options, imported
        keeper = CallCache(Fingerprints(Store(calls.store.pipeline_folder, writable=options.cache)), {})
        self.pool = WorkerPool(options.jobs, keeper, options.cluster)
        self._memory = context.memory.get()
        if options.jobs > 1 and not options.cluster:  # the run goes on beside its workers, so it has a share too
            self._memory = budget.shared(self._memory, options.jobs + 1)
            context.memory.set(self._memory)
        self.sent: dict[str, Sent] = {}

    def send(
        self,
        wanted: Sequence[tuple[KeyedCall, Cause]],
        turn: int,
        later_outputs: object,
        refused: Callable[[str], None],
    ) -> None:
        """They are evaluations of one expression. `refused` is told why any of them has to run in place."""
        each = [locals_of(keyed.call.expression) for keyed, _ in wanted]
        shared = {name: v for name, v in each[0].items() if all(own.get(name, each) is v for own in each)}
        try:
            common = self._common(wanted[0][0], shared, later_outputs)
        except Exception as error:  # an object's own pickling may raise anything
            return refused(f"its arguments can't be pickled ({error})")
        for (keyed, cause), variables in zip(wanted, each, strict=True):
            assert keyed.key
            try:
                own = _pickled({name: value for name, value in variables.items() if name not in shared})
            except Exception as error:
                refused(f"its arguments can't be pickled ({error})")
                continue
            order = Order(common, own, keyed.key)
            self.sent[keyed.key] = Sent(order, self.pool.submit(order), cause, turn)

    def send_again(self, sent: Sent, turn: int) -> Sent:
        return sent._replace(reply=self.pool.submit(sent.order), turn=turn)

    def _common(self, keyed: KeyedCall, shared: dict[str, object], later_outputs: object) -> Common:
        call, by_text = keyed.call, frozenset(self._calls.keys.by_text)
        variables = globals_of(call.expression, by_text)
        packages = {
            value.__name__ for value in (*variables.values(), *shared.values()) if isinstance(value, ModuleType)
        }
        modules = [name for name in self._imported if name.partition(".")[0] in packages and name in sys.modules]
        code = marshal.dumps(call.expression.__code__)  # cloudpickle would drop the name of its file
        payload = _pickled((code, variables, shared, later_outputs))
        return Common(
            self._surroundings(),
            call.form,
            call.receiver,
            call.path_parts,
            by_text,
            modules,
            payload,
            self._calls.settings.setup,
            changed_options(),
        )

    def _surroundings(self) -> Surroundings:
        decimal, options = sys.modules.get("decimal"), self._options
        return Surroundings(
            self._calls.store.pipeline_folder,
            imports.folders_in_use(),
            os.getcwd(),
            dict(os.environ),
            list(sys.path),
            list(sys.argv),
            current_umask(),
            decimal and decimal.getcontext().copy(),
            options.cache,
            options.force or not options.cache,
            self._memory,
        )


class _ArgumentPickler(cloudpickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """Polars' own pickle leaves out how a file spelt each column, which is part of the call's key."""
        return reduced_frame(value) if is_frame(value) else super().reducer_override(value)


def _pickled(value: object) -> bytes:
    _ArgumentPickler(file := io.BytesIO()).dump(value)
    return file.getvalue()
