"""Reads entries, from a terminal or a pipe, and shows what the interpreter makes of them."""

import queue
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing

from pyplyne.interactive.entries import entries_in
from pyplyne.interactive.interpreter import Interpreter
from pyplyne.interactive.outcome import Outcome
from pyplyne.processes.signals import exiting_on_signals, handling

STOP_SECONDS = 1.0  # that an interrupted entry gets to stop
PAUSE_SECONDS = 0.25  # after which piped input counts as waiting for our answer


def repl(files: Sequence[str], params: Mapping[str, object]) -> int | str:
    """Gives the exit status. On a terminal, mistakes don't count against it."""
    terminal = sys.stdin.isatty() and sys.stdout.isatty()
    with ExitStack() as cleanup:
        cleanup.enter_context(exiting_on_signals())
        interpreter = cleanup.enter_context(closing(Interpreter(params, reads_input=terminal)))
        ctrl_c = _CtrlC(interpreter)
        if terminal:
            cleanup.enter_context(handling(interrupt=ctrl_c.pressed))
            from pyplyne.interactive.prompt import typed_entries
        for file in files:
            if (error := _show(ctrl_c.run("load", file)).diagnostic) and not terminal:
                return 1 if error.phase == "runtime" else 2
        failed = False
        for entry in typed_entries(interpreter) if terminal else _piped_entries():
            if entry.strip() in (":quit", ":q", ":exit"):
                break
            outcome = _show(ctrl_c.run("enter", entry))
            if outcome.exit_status is not None:
                return outcome.exit_status
            failed |= not outcome.ok
        return int(failed and not terminal)


def _show(outcome: Outcome) -> Outcome:
    if outcome.message is not None and outcome.exit_status is None:
        print(outcome.message, file=sys.stdout if outcome.ok else sys.stderr, flush=True)
    return outcome


class _CtrlC:
    """The terminal interrupts the child itself. Native code may not listen, and then only killing helps."""

    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter = interpreter
        self.timer: threading.Timer | None = None
        self.running = self.stuck = False

    def pressed(self, number: int) -> None:
        if self.stuck:
            self.timer, self.stuck = None, False
            self.interpreter.child.kill()
        elif self.running and not self.timer:
            self.timer = threading.Timer(STOP_SECONDS, self._announce)
            self.timer.start()

    def _announce(self) -> None:
        self.stuck = self.running
        print("\nstill running; press Ctrl-C again to restart the interpreter", file=sys.stderr, flush=True)

    def run(self, method: str, text: str) -> Outcome:
        self.timer, self.stuck, self.running = None, False, True
        try:
            return self.interpreter.run(method, text)
        finally:
            self.running = self.stuck = False
            if self.timer:
                self.timer.cancel()


def _piped_entries() -> Iterator[str]:
    lines: queue.Queue[str | None] = queue.Queue(maxsize=1000)

    def read() -> None:
        # Not sys.stdin, whose lock would be held when Python exits.
        with open(0, encoding="utf-8-sig", errors="surrogateescape", closefd=False) as stream:
            for line in stream:
                lines.put(line)
        lines.put(None)

    def with_pauses() -> Iterator[str]:
        while True:
            try:
                line = lines.get(timeout=PAUSE_SECONDS)
            except queue.Empty:
                yield ""
                line = lines.get()
            if line is None:
                return
            yield line

    threading.Thread(target=read, daemon=True).start()
    return entries_in(with_pauses())
