"""The console in the child process of the REPL and the server."""

import shutil
from collections.abc import Mapping

from pyplyne import observation
from pyplyne.compiler.program import Statement
from pyplyne.diagnostics import UsageError
from pyplyne.interactive import recovery
from pyplyne.interactive.console import Console
from pyplyne.interactive.entries import is_command
from pyplyne.interactive.outcome import Outcome, StatementDone, attempt, outcome_of
from pyplyne.interactive.showing import repr_of, text_of
from pyplyne.processes import signals
from pyplyne.processes.child import Parent
from pyplyne.session.session import bound_names


class RemoteConsole(Console):
    """`Interpreter.call` reaches its methods by name."""

    def __init__(self, parent: Parent, params: Mapping[str, object]) -> None:
        observation.allow_kernel()
        super().__init__(params)
        self.parent = parent
        self.journal = recovery.Journal()
        self.session.on_input = self.journal.note_input
        self.rebuilding = False

    def serve(self) -> None:
        for method, arguments in self.parent:
            self.journal.start()
            self.parent.send(attempt(getattr(self, method), *arguments))

    def note(self, statement: Statement, succeeded: bool) -> None:
        with signals.postponing_interrupts():  # half a message would spoil the connection
            super().note(statement, succeeded)
            if not self.rebuilding:  # the journal has it already
                self.parent.send(
                    StatementDone(
                        bound_names(statement)[: None if succeeded else 0], self.journal.entry(statement, succeeded)
                    )
                )

    def enter(self, text: str) -> Outcome:
        """For the REPL. What the entry prints goes straight to the terminal."""
        if is_command(text):
            return Outcome(result=self.command(text))
        result = self.session.run(self.begin(text), capture_output=False, raise_on_error=False)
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

    def shapes(self) -> Outcome:
        return Outcome(shapes=self.session.symbol_kinds)

    def rebuild(self, journal: bytes) -> Outcome:
        self.rebuilding = True
        with signals.handling(interrupt=lambda number: None):  # a Ctrl-C too many mustn't cost the session
            names, lost = recovery.rebuild(self.session, journal)
        self.rebuilding, self._previous = False, None
        start = f"a new one has rebuilt {', '.join(names)}" if names else "a new one has started"
        return Outcome(result="\n  ".join([start, *(f"lost {name}: it {why}" for name, why in lost.items())]))
