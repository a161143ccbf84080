"""Performs a run in a confined child process. The lock and the history stay with the parent, out of its reach."""

import ctypes
import json
import os
import select
import signal
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import IO, Any

from pyplyne.batch.execution import Execution, PreparedRun
from pyplyne.batch.supervisor import home_of
from pyplyne.dag import select as selection
from pyplyne.diagnostics import CompileError, UsageError
from pyplyne.processes.signals import GRACE_SECONDS, Stopper
from pyplyne.runner.record import ErrorRecord, RunRecord
from pyplyne.runner.sandbox import kernel
from pyplyne.runner.sandbox.policy import Policy, refuse_violations
from pyplyne.secrets import MASK, redact, remember_if_secret

LONGEST_REPLY = 64 << 20
_SET_PARENT_DEATH_SIGNAL = 1


@contextmanager
def sandboxed(inner: Execution, policy: Policy) -> Iterator[Execution]:
    """Call it before any thread has started."""
    from pyplyne.syntax import parse_source

    kernel.require_support()
    _refuse_links(home_of(inner.request.file, create=False)[0])
    parse_source("0")  # the parser's tables are in the user's cache, which the child can't read
    inner.request = inner.request._replace(options=replace(inner.request.options, cache=False))
    with tempfile.TemporaryDirectory(prefix="pyplyne-sandbox-") as scratch:
        (orders, to_child), (replies, to_parent) = os.pipe(), os.pipe()
        sys.stdout.flush()
        if not (child := os.fork()):
            try:
                os.close(to_child)
                _Child(inner, policy, scratch, to_parent).serve(orders)
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(1)
        os.close(orders)
        os.close(to_parent)
        with open(to_child, "wb", 0) as to, open(replies, "rb") as back:
            parent = _Parent(inner, child, to, back)
            try:
                yield parent
            finally:
                parent.end_child()


class _Parent(Execution):
    def __init__(self, inner: Execution, child: int, orders: IO[bytes], replies: IO[bytes]) -> None:
        super().__init__(inner.request, inner.listener)
        self.child, self.orders, self.replies = child, orders, replies
        self.status: int | None = None

    def prepare(self) -> PreparedRun | RunRecord:
        reply = self._ask("prepare")
        return RunRecord.from_json(reply) if isinstance(reply, dict) else PreparedRun(*reply)

    def execute(self) -> RunRecord:
        record = RunRecord.from_json(self._ask("execute"))
        if any("Permission denied" in error.message for error in record.errors):
            message = "the sandbox has no network, and reads and writes only what --allow-read and --allow-write name"
            record.errors.append(ErrorRecord.unlocated(message, "SandboxError"))
        return record

    def present(self) -> None:
        self._ask("present")

    def end_child(self) -> int:
        if self.status is None:
            os.kill(self.child, signal.SIGKILL)
            self.status = os.waitstatus_to_exitcode(os.waitpid(self.child, 0)[1])
        return self.status

    def _ask(self, step: str) -> Any:
        try:
            with suppress(BrokenPipeError):
                self.orders.write(f"{step}\n".encode())
            line = self.replies.readline(LONGEST_REPLY)
        except KeyboardInterrupt:
            if step != "execute":
                self.end_child()
                raise
            os.kill(self.child, signal.SIGTERM)
            ready = select.select([self.replies], [], [], GRACE_SECONDS - 1)[0]
            line = self.replies.readline(LONGEST_REPLY) if ready else b""
            self.end_child()
        try:
            return json.loads(line)  # never pickle: the child isn't trusted
        except ValueError:
            return RunRecord.crashed(self.end_child()).as_json()


class _Child:
    def __init__(self, inner: Execution, policy: Policy, scratch: str, replies: int) -> None:
        self.inner, self.policy, self.scratch, self.replies = inner, policy, scratch, replies

    def serve(self, orders: int) -> None:
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        steps = {"prepare": self._prepare, "execute": self._execute, "present": self.inner.present}
        with open(orders) as lines, open(self.replies, "w") as replies:
            for line in lines:
                reply = steps[line.strip()]()
                with suppress(OSError):
                    sys.stdout.flush()
                print(json.dumps(reply, default=RunRecord.as_json), file=replies, flush=True)

    def _prepare(self) -> PreparedRun | RunRecord:
        options = self.inner.request.options
        try:
            self._enter()
            prepared = self.inner.prepare()
            if isinstance(prepared, RunRecord):
                return prepared
            loaded = self.inner.loaded
            refuse_violations(self.policy, loaded, selection.select(loaded.graph, options.targets).nodes)
        except (CompileError, UsageError) as refusal:
            return RunRecord.refused(refusal)
        # It can't set permissions, and what replaces a private file has to be private.
        for path in filter(os.path.exists, prepared.outputs):
            os.umask(os.umask(0o777) | (0o077 if not os.stat(path).st_mode & 0o004 else 0))
        return prepared

    def _enter(self) -> None:
        for folder in () if self.inner.request.options.dry_run else self.policy.writes:
            try:
                os.makedirs(folder, exist_ok=True)
            except OSError as error:
                raise UsageError(f"--allow-write {folder}: {error.strerror}") from None
        for name, value in list(os.environ.items()):  # with no network, all it could do with a secret is leak it
            remember_if_secret(name, value)
            if redact(value) == MASK or ("://" in value and redact(value) != value):
                del os.environ[name]
        os.environ["TMPDIR"] = os.environ["POLARS_TEMP_DIR"] = tempfile.tempdir = self.scratch
        sys.dont_write_bytecode = True
        kernel.confine(self.policy, self.scratch)

    def _execute(self) -> RunRecord:
        with Stopper(None, lambda stop: None):
            return self.inner.execute()


def _refuse_links(folder: str) -> None:
    """The pipeline's folder came from someone else, and the parent is about to write in this part of it."""
    inside = (os.path.join(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    if link := next(filter(os.path.islink, (folder, *inside)), None):
        raise UsageError(f"--sandbox won't follow the link {link}; remove it first")
