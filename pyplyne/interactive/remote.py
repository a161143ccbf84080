"""The console in the child process of the REPL and the server."""

import shutil
import time
from collections.abc import Mapping

from pyplyne.catalogue import Shape
from pyplyne.compiler.program import Statement
from pyplyne.diagnostics import UsageError
from pyplyne.interactive import recovery
from pyplyne.interactive.console import Console
from pyplyne.interactive.entries import is_command
from pyplyne.interactive.outcome import INTERRUPTED, Outcome, failure_of, outcome_of
from pyplyne.interactive.showing import repr_of, text_of
from pyplyne.processes import signals
from pyplyne.processes.child import Parent


class RemoteConsole(Console):
    """`Interpreter.call` reaches its methods by name."""

    def __init__(self, parent: Parent, params: Mapping[str, object]) -> None:
        super().__init__(params)
        self.parent = parent
        self.journal = recovery.Journal()
        self.rebuilding = False

    def serve(self) -> None:
        for method, arguments in self.parent:
            self.journal.started = time.time()
            try:
                with signals.interruptible():
                    message = "answer", getattr(self, method)(*arguments)
            except KeyboardInterrupt:
                message = "failure", INTERRUPTED
            except Exception as error:
                message = "failure", failure_of(error)
            self.parent.send(message)

    def note(self, statement: Statement, succeeded: bool) -> None:
        with signals.postponing_interrupts():  # half a message would spoil the connection
            super().note(statement, succeeded)
            if not self.rebuilding:  # the journal has it already
                self.parent.send(("journal", self.journal.entry(statement, succeeded)))

    def enter(self, text: str) -> Outcome:
        """For the REPL. What the entry prints goes straight to the terminal."""
        if is_command(text):
            return Outcome(result=self.command(text))
        source = self.begin(text)
        result = self.session.run(source, capture_output=False, raise_on_error=False)
        shown = None if result.result is None else text_of(result.result, shutil.get_terminal_size().columns)
        return outcome_of(result, shown)

    def run(self, source: str, filename: str | None) -> Outcome:
        result = self.session.run(source, filename, raise_on_error=False)
        return outcome_of(result, None if result.result is None else repr_of(result.result))

    def load(self, path: str) -> Outcome:
        try:
            return outcome_of(self.session.load_file(path, capture_output=False, raise_on_error=False))
        except OSError as error:
            raise UsageError(f"can't read {path}: {error.strerror}") from None

    def shapes(self) -> dict[str, Shape]:
        return self.session.symbol_kinds

    def rebuild(self, journal: bytes) -> recovery.Rebuilt:
        self.rebuilding = True
        try:
            with signals.handling(interrupt=lambda number: None):  # a Ctrl-C too many mustn't cost the session
                return recovery.rebuild(self.session, journal)
        finally:
            self.rebuilding, self._previous = False, None

    def names_in(self, journal: bytes) -> list[str]:
        return recovery.names_in(journal)
