"""The process that makes cached calls. It loads Polars only for a call that has tables."""

import marshal
import os
import pickle
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from types import CellType, FunctionType
from typing import Any

from pyplyne import context, observation
from pyplyne.cache.attempts import ArgumentChanged, Attempt
from pyplyne.cache.calls import CallCache
from pyplyne.cache.environment import importing
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.cache.library_state import restore_options
from pyplyne.cache.store import Store
from pyplyne.context import CachedCall
from pyplyne.processes import signals
from pyplyne.processes.child import Parent
from pyplyne.runner import imports
from pyplyne.runner.workers.orders import CallReply, Common, Failure, Order, Surroundings
from pyplyne.runtime import runtime_globals

_ATTEMPT = compile("__calls__.attempt(__keyed__)", __file__, "eval")


def serve(parent: Parent, surroundings: Surroundings) -> None:
    observation.allow_kernel(worker=True)
    worker = _Worker(surroundings)
    with imports.beside(*surroundings.python_folders):
        for order in parent:
            try:
                with signals.interruptible():
                    reply = worker.perform(order)
            except (KeyboardInterrupt, SystemExit):
                reply = CallReply(declined="it ended its worker")
            parent.send(reply._replace(printed=_take_printed()))


class _Worker:
    def __init__(self, surroundings: Surroundings) -> None:
        for descriptor in (1, 2):
            with tempfile.TemporaryFile("a+b") as file:
                os.dup2(file.fileno(), descriptor)
        sys.stderr.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        store = Store(surroundings.folder, writable=surroundings.uses_store)  # for calls inside calls
        self.calls = CallCache(Fingerprints(store), imports.loaded, force=surroundings.force)
        self.common: Common
        self.unpacked: tuple[Any, ...] = ()

    def perform(self, order: Order) -> CallReply:
        if order.common:
            self.common, self.unpacked = order.common, ()
        try:
            call = self._unpack(order)
        except Exception as error:
            return CallReply(declined=f"a worker can't load it ({type(error).__name__}: {error})")
        keyed = self.calls.keys.keyed(call)
        if keyed.key != order.key:
            return CallReply(declined="a worker would find its modules in another state, or get other arguments")
        _take_printed()  # the run has shown what its modules print when they are imported
        # `pl.sql` looks for tables among the locals of the frames above it, as it would find a statement's.
        attempt: Attempt = eval(_ATTEMPT, call.expression.__globals__ | {"__calls__": self.calls, "__keyed__": keyed})
        if attempt.error or attempt.result.parts or attempt.changed_state:
            self.unpacked = ()  # its variables may have changed
        if attempt.changed_state:
            return CallReply(declined=f"it changes {attempt.changed_state}")
        if isinstance(attempt.error, ArgumentChanged) and not self.common.surroundings.uses_store:
            return CallReply(declined="it changes an argument")
        if attempt.error:
            return CallReply(attempt._replace(error=None), Failure.of(attempt.error))
        if attempt.data is None:
            return CallReply(declined="its result can't be pickled")
        return CallReply(attempt._replace(value=None))

    def _unpack(self, order: Order) -> CachedCall:
        common = self.common
        if not self.unpacked:
            _adopt(common.surroundings)
            with importing():
                for name in (*common.setup.modules, *common.modules):
                    import_module(name)
                code, *others = pickle.loads(common.payload)
            restore_options(common.options)
            if common.surroundings.decimal_context:  # the host's, where that is a notebook or a program
                import_module("decimal").setcontext(common.surroundings.decimal_context)
            self.calls.settings.setup = common.setup
            self.calls.keys.forget_values()
            self.unpacked = marshal.loads(code), *others
        code, variables, shared, later_outputs = self.unpacked
        self.calls.keys.by_text, self.calls.later_outputs = common.by_text, lambda: later_outputs
        outer = shared | pickle.loads(order.own)
        cells = tuple(CellType(outer[name]) if name in outer else CellType() for name in code.co_freevars)
        expression = FunctionType(code, runtime_globals() | variables, closure=cells)
        return CachedCall(expression, common.form, common.receiver, common.path_parts)


def _adopt(surroundings: Surroundings) -> None:
    os.chdir(surroundings.directory)
    os.umask(surroundings.umask)
    context.memory.set(surroundings.memory)
    if os.environ != surroundings.environment:
        os.environ.clear()
        os.environ.update(surroundings.environment)
    sys.path[:], sys.argv[:] = surroundings.path, surroundings.argv


def _take_printed() -> tuple[bytes, bytes]:
    return _take(sys.stdout, 1), _take(sys.stderr, 2)


def _take(stream: object, descriptor: int) -> bytes:
    with suppress(OSError, ValueError, AttributeError):  # the call may have closed or replaced it
        stream.flush()  # type: ignore[attr-defined]
    if not os.fstat(descriptor).st_size:
        return b""
    with open(descriptor, "r+b", buffering=0, closefd=False) as file:
        file.seek(0)
        printed = file.readall()
        file.seek(0)
        file.truncate()
    return printed
