"""Reads entries, from a terminal or a pipe, and shows what the interpreter makes of them."""

import queue
import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from pyplyne.interactive.entries import entries_in
from pyplyne.interactive.interpreter import Interpreter
from pyplyne.interactive.outcome import Outcome

PATIENCE = 1.0  # seconds that an interrupted entry gets to stop
PAUSE = 0.25  # seconds after which piped input counts as waiting for our answer


def repl(files: Sequence[str], params: Mapping[str, object]) -> int | str:
    """Gives the exit status. On a terminal, mistakes don't count against it."""
    terminal = sys.stdin.isatty() and sys.stdout.isatty()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with closing(Interpreter(params, reads_input=terminal)) as interpreter:
        if terminal:
            from pyplyne.interactive.prompt import typed_entries

        def run(method: str, text: str) -> Outcome:
            with _interrupting(interpreter, terminal):
                return _show(interpreter.run(method, text))

        for file in files:
            if not (loaded := run("load", file)).ok and not terminal:
                return 1 if loaded.phase == "runtime" else 2
        failed = False
        for entry in typed_entries(interpreter) if terminal else _piped_entries():
            if entry.strip() in (":quit", ":q", ":exit"):
                break
            outcome = run("enter", entry)
            if outcome.exit_status is not None:
                return outcome.exit_status
            failed |= not outcome.ok
        return int(failed and not terminal)


def _show(outcome: Outcome) -> Outcome:
    if outcome.message is not None and outcome.exit_status is None:
        print(outcome.message, file=sys.stdout if outcome.ok else sys.stderr, flush=True)
    return outcome


@contextmanager
def _interrupting(interpreter: Interpreter, terminal: bool) -> Iterator[None]:
    """The terminal sends Ctrl-C to the child as well. Native code may not listen, and then only killing helps."""
    if not terminal:
        yield
        return
    stuck = threading.Event()

    def announce() -> None:
        stuck.set()
        print("\nstill running; press Ctrl-C again to restart the interpreter", file=sys.stderr, flush=True)

    timer = threading.Timer(PATIENCE, announce)

    def on_interrupt(*_: object) -> None:
        if stuck.is_set():
            interpreter.kill()
        elif timer.ident is None:
            timer.start()

    before = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)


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
                line = lines.get(timeout=PAUSE)
            except queue.Empty:
                yield ""
                line = lines.get()
            if line is None:
                return
            yield line

    threading.Thread(target=read, daemon=True).start()
    return entries_in(with_pauses())
