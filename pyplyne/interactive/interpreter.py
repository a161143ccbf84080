"""A session in a child process, so that its front end stays responsive and outlives a crash."""

import signal
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pyplyne.interactive.outcome import Outcome, StatementDone, failure
from pyplyne.processes.child import Child, ChildGone, Parent


class Interpreter:
    """For one caller at a time, though any thread may interrupt or kill its `child`."""

    def __init__(self, params: Mapping[str, object], *, reads_input: bool = False) -> None:
        self._start = lambda: Child(_serve, params, reads_input=reads_input)
        self._journal = tempfile.TemporaryFile()  # noqa: SIM115 (closed by close)
        self._names: dict[str, None] = {}  # in the journal
        self._closed = False
        self.child = self._start()

    def run(self, method: str, *arguments: object) -> Outcome:
        """Calls a method that gives an outcome. If the child dies, the outcome tells what was saved."""
        when = "" if self.child.poll() is None else " before this could run"
        try:
            outcome: Outcome = self.call(method, *arguments)
        except ChildGone as ending:
            return failure("InterpreterDied", f"the interpreter {ending}{when}", self._recover())
        return outcome

    def call(self, method: str, *arguments: object) -> Any:
        """A method of `RemoteConsole`. If that fails or is interrupted, this gives an outcome. Raises ChildGone."""
        self.child.send((method, arguments))
        while isinstance(message := self.child.receive(), StatementDone):
            self._names |= dict.fromkeys(message.names)
            self._journal.write(message.entry)
        return message

    def close(self) -> None:
        self._closed = True
        self.child.stop(signal.SIGINT)
        self._journal.close()

    def _recover(self) -> str | None:
        if self._closed:
            return None
        self._journal.seek(0)
        journal = self._journal.read()
        self.child = self._start()
        with suppress(ChildGone):
            if (outcome := self.call("rebuild", journal)).ok:
                return str(outcome.result)
        self.child.end_within(0)
        self.child, lost, self._names = self._start(), ", ".join(self._names), {}
        self._journal.seek(0)
        self._journal.truncate()
        return f"rebuilding didn't finish, so a new one has started empty\n  lost {lost or 'nothing'}"


def _serve(parent: Parent, params: Mapping[str, object]) -> None:
    from pyplyne.interactive.remote import RemoteConsole  # and with it Polars, which the front end never loads

    RemoteConsole(parent, params).serve()
