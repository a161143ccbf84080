"""Executes a run in a confined child process. The lock and the history stay with the parent, out of its reach."""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pyplyne.batch.execution import Execution, PreparedRun
from pyplyne.batch.state import home_of
from pyplyne.dag.render.description import GraphDescription, TableDescription
from pyplyne.diagnostics import CompileError, UsageError
from pyplyne.processes.child import Child, ChildGone, Parent
from pyplyne.processes.signals import GRACE_SECONDS, Stopper
from pyplyne.processes.trees import remove_on_death
from pyplyne.runner.outputs import OutputRecord
from pyplyne.runner.record import ErrorRecord, RunRecord
from pyplyne.runner.sandbox import kernel
from pyplyne.runner.sandbox.policy import Policy, refuse_violations
from pyplyne.runner.undeclared import selected_nodes
from pyplyne.secrets import without_secrets
from pyplyne.stores import spill_folder
from pyplyne.syntax import parse_source

_LIMITS = "the sandbox has no network, and reads and writes only what --allow-read and --allow-write name"


@contextmanager
def sandboxed(inner: Execution, policy: Policy) -> Iterator[Execution]:
    kernel.require_support()
    _refuse_links(home_of(inner.request.file, create=False)[0])
    inner.request = inner.request._replace(options=inner.request.options._replace(cache=False))
    with _scratch_folder() as scratch:
        # With no network, all it could do with a secret is leak it.
        environment = without_secrets(os.environ) | {"TMPDIR": scratch, "POLARS_TEMP_DIR": scratch}
        environment[spill_folder.VARIABLE] = scratch
        child = Child(_serve, inner, policy, scratch, environment=environment, reads_input=True, trusted=False)
        try:
            yield _SandboxedExecution(inner, child)
        finally:
            child.end_within(0)


@contextmanager
def _scratch_folder() -> Iterator[str]:
    workspace = spill_folder.new_spill_workspace()
    remove_on_death(workspace.folder)
    try:
        yield workspace.folder
    finally:
        workspace.remove()


class _SandboxedExecution(Execution):
    def __init__(self, inner: Execution, child: Child) -> None:
        super().__init__(inner.request, inner.listener)
        self.child = child
        self.outputs: set[str] = set()

    def prepare(self) -> PreparedRun | RunRecord:
        reply = self._ask("prepare")
        if isinstance(reply, dict):
            return RunRecord.from_json(reply)
        prepared = PreparedRun(*reply)
        self.outputs = set(map(os.path.realpath, prepared.outputs))
        return prepared

    def describe(self) -> GraphDescription | None:
        reply: GraphDescription = self._ask("describe")
        return reply if isinstance(reply, dict) and "boxes" in reply else None

    def headers_key(self) -> str | None:
        return reply if isinstance(reply := self._ask("headers_key"), str) else None

    def describe_tables(self) -> Mapping[int, TableDescription] | None:
        reply = self._ask("describe_tables")
        return {int(index): table for index, table in reply} if isinstance(reply, list | tuple) else None

    def execute(self) -> RunRecord:
        return RunRecord.from_json(self._ask("execute"))

    def present(self) -> None:
        self._ask("present")

    def _reply(self, timeout: float = float("inf")) -> Any:
        """Meanwhile it tells of its outputs. Only this pipeline will ever take its word for them."""
        deadline = time.monotonic() + timeout
        while True:
            match reply := self.child.receive(deadline - time.monotonic()):
                case {"made": [str(identity), str(version)]} if time.monotonic() < deadline:
                    if identity in self.outputs:
                        OutputRecord(self.request.file).save(identity, version)
                case {"journal": str(line)} if time.monotonic() < deadline:
                    if self.write_journal:
                        self.write_journal(line)
                case {"made": _} | {"journal": _}:
                    raise ChildGone("didn't stop in time")
                case _:
                    return reply

    def _ask(self, step: str) -> Any:
        try:
            try:
                self.child.send(step)
                return self._reply()
            except KeyboardInterrupt:
                try:
                    if step != "execute":
                        raise
                    self.child.ask_to_stop()
                    return self._reply(GRACE_SECONDS - 1)  # within our own grace period
                finally:
                    self.child.end_within(0)
        except ChildGone as ending:
            return RunRecord.killed(f"the run's process {ending}").as_json()


def _serve(parent: Parent, inner: Execution, policy: Policy, scratch: str) -> None:
    options = inner.request.options._replace(save_output=lambda *made: parent.send({"made": made}))
    inner.request = inner.request._replace(options=options)
    inner.write_journal = lambda line: parent.send({"journal": line})
    for step in parent:
        reply: object = None
        if step == "prepare":
            reply = _prepare(inner, policy, scratch)
        elif step == "describe":
            reply = inner.describe()
        elif step == "headers_key":
            reply = inner.headers_key()
        elif step == "describe_tables":
            reply = list((inner.describe_tables() or {}).items())
        elif step == "execute":
            with Stopper(None, lambda stop: None):
                reply = inner.execute()
            if any(_was_denied(error) for error, _ in reply.failures):
                reply.errors.append(ErrorRecord.unlocated(_LIMITS, "SandboxError"))
        else:
            inner.present()
        parent.send(reply.as_json() if isinstance(reply, RunRecord) else reply)


def _was_denied(error: BaseException | None) -> bool:
    seen: list[BaseException] = []
    while error is not None and error not in seen:
        seen.append(error)
        error = error.__cause__ or error.__context__
    return any(isinstance(each, PermissionError) for each in seen)


def _prepare(inner: Execution, policy: Policy, scratch: str) -> PreparedRun | RunRecord:
    options = inner.request.options
    try:
        for folder in () if options.dry_run else policy.writes:
            try:
                os.makedirs(folder, exist_ok=True)
            except OSError as error:
                raise UsageError(f"--allow-write {folder}: {error.strerror}") from None
        parse_source("0")  # the parser's tables are in the user's cache, which is about to be out of reach
        sys.dont_write_bytecode = True
        kernel.confine(policy, scratch)
        prepared = inner.prepare()
        if isinstance(prepared, RunRecord):
            return prepared
        refuse_violations(policy, inner.loaded, selected_nodes(inner.loaded, options.targets, cache=options.cache))
    except (CompileError, UsageError) as refusal:
        return RunRecord.refused(refusal)
    # It can't set permissions, and what replaces a private file has to be private.
    for path in filter(os.path.exists, prepared.outputs):
        os.umask(os.umask(0o777) | (0o077 if not os.stat(path).st_mode & 0o004 else 0))
    return prepared


def _refuse_links(folder: str) -> None:
    """The pipeline's folder came from someone else, and the parent is about to write in this part of it."""
    inside = (os.path.join(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    if link := next(filter(os.path.islink, (folder, *inside)), None):
        raise UsageError(f"--sandbox won't follow the link {link}; remove it first")
