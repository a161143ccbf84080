"""The REPL's terminal: editing, history, highlighting and completion."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from threading import Timer

from platformdirs import user_state_path
from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.styles import Style

import pyplyne
from pyplyne.interactive.entries import completeness, goes_on, pasted
from pyplyne.interactive.interpreter import Interpreter
from pyplyne.interactive.outcome import Outcome
from pyplyne.processes.child import ChildGone
from pyplyne.secrets import contains_secret
from pyplyne.syntax.highlight import PyPlyneLexer

PROMPT, MORE = "ply> ", "...> "
SECONDS_TO_COMPLETE = 10  # finding columns may read a file, and Ctrl-C isn't heard meanwhile

# The terminal's own colours, which suit both light and dark backgrounds.
_COLOURS = {
    "keyword": "ansigreen",
    "name.function": "ansiblue bold",
    "name.builtin": "ansicyan",
    "name.attribute": "ansicyan",
    "literal.string": "ansiyellow",
    "literal.number": "ansimagenta",
    "comment": "ansibrightblack",
}


def typed_entries(interpreter: Interpreter) -> Iterator[str]:
    prompt: PromptSession[str] = PromptSession(
        PROMPT,
        multiline=True,
        prompt_continuation=MORE,
        history=_history(),
        lexer=PygmentsLexer(PyPlyneLexer),
        style=Style.from_dict({f"pygments.{token}": colour for token, colour in _COLOURS.items()}),
        include_default_pygments_style=False,
        completer=_Completer(interpreter),
        complete_while_typing=False,
        key_bindings=_keys(),
    )
    print(f"PyPlyne {pyplyne.__version__}. Type :help for the commands, Tab to complete, Ctrl-D to leave.")
    while True:
        try:
            entry = prompt.prompt()
            if entry.strip() == ":paste":
                print("End with a line that has only a dot.")
                entry = pasted(_pasted_lines())
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        if entry.strip():
            yield entry


def _pasted_lines() -> Iterator[str]:
    prompt: PromptSession[str] = PromptSession(MORE, key_bindings=_literal_tab())
    with suppress(EOFError):
        while True:
            yield from prompt.prompt().split("\n")


def _literal_tab() -> KeyBindings:
    keys = KeyBindings()
    keys.add("tab")(lambda event: event.current_buffer.insert_text("\t"))
    return keys


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def _enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.apply_completion(buffer.complete_state.current_completion)
            return
        # A terminal without bracketed paste sends a paste as keys, of which the next are already waiting.
        waiting = "".join(press.data for press in islice(event.app.key_processor.input_queue, 2000))
        if goes_on(buffer.document.lines[0], waiting) or completeness(buffer.text) == "incomplete":
            buffer.insert_text("\n")
        else:
            buffer.validate_and_handle()

    @keys.add("escape", "enter")
    def _new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("tab", filter=Condition(_in_margin))
    def _indent(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("  ")

    return keys


def _in_margin() -> bool:
    return not get_app().current_buffer.document.current_line_before_cursor.strip()


class _Completer(Completer):
    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter = interpreter

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        deadline = Timer(SECONDS_TO_COMPLETE, self.interpreter.child.interrupt)
        deadline.start()
        try:
            answer = self.interpreter.call("complete", document.text_before_cursor)
        except ChildGone:  # the next entry finds that out too
            return
        finally:
            deadline.cancel()
        start, matches = (0, {}) if isinstance(answer, Outcome) else answer
        for match, note in matches.items():
            yield Completion(match, start - document.cursor_position, display_meta=note)


class _SecretFreeHistory(FileHistory):
    def store_string(self, string: str) -> None:
        if not contains_secret(string):
            with suppress(OSError):
                super().store_string(string)


def _history() -> History:
    path = user_state_path("pyplyne") / "repl-history"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    except OSError:
        return InMemoryHistory()
    return _SecretFreeHistory(path)
