"""A session in a child process, so that its front end stays responsive and outlives a crash."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from pyplyne.interactive.outcome import Outcome, failure

SECONDS_TO_EXIT = 3


class Unanswered(Exception):
    """A call was interrupted or failed, as its `outcome` says. With none, the child is gone."""

    def __init__(self, outcome: Outcome | None = None) -> None:
        self.outcome = outcome


class Interpreter:
    """For one caller at a time, though `interrupt` and `kill` may come from anywhere."""

    def __init__(self, params: Mapping[str, object], *, reads_input: bool = False) -> None:
        self._arguments = params, reads_input
        self._journal = tempfile.TemporaryFile()  # noqa: SIM115 (closed by close)
        self._closed = self._busy = False
        self._start()

    def run(self, method: str, *arguments: object) -> Outcome:
        """Calls a method of `Worker` that gives an outcome. If the child dies, the outcome tells what was saved."""
        when = "" if self._process.is_alive() else " before this could run"
        try:
            outcome: Outcome = self.call(method, *arguments)
        except Unanswered as error:
            return error.outcome or failure("InterpreterDied", self._fate() + when, self._recover())
        return outcome

    def call(self, method: str, *arguments: object) -> Any:
        self._busy = True
        with suppress(EOFError, OSError):
            self._connection.send((method, arguments))
            # A process that the child started may keep the connection open after its death.
            while (ready := self._connection.poll(0.2)) or self._process.is_alive():
                if not ready:
                    continue
                kind, content = self._connection.recv()
                self._busy = kind == "journal"
                if kind == "answer":
                    return content
                if kind == "failure":
                    raise Unanswered(content)
                self._journal.write(content)
        self._end()
        raise Unanswered

    def interrupt(self) -> None:
        if self._busy and self._process.pid and self._process.is_alive():
            os.kill(self._process.pid, signal.SIGINT)

    def kill(self) -> None:
        self._killed = True
        self._process.kill()

    def close(self) -> None:
        self._closed = True
        self.interrupt()
        with suppress(OSError):
            self._connection.send(None)
        self._end()
        self._journal.close()

    def _start(self) -> None:
        spawner = multiprocessing.get_context("spawn")
        self._connection, theirs = spawner.Pipe()
        self._process = spawner.Process(target=_work, args=(theirs, *self._arguments), name="pyplyne-interpreter")
        with _ignoring_interrupts():
            self._process.start()
        self._killed = False
        theirs.close()

    def _end(self) -> None:
        self._process.join(SECONDS_TO_EXIT)
        self._process.kill()
        self._process.join()

    def _fate(self) -> str:
        status = self._process.exitcode or 0
        if status == -signal.SIGKILL:
            return "the interpreter was " + ("stopped" if self._killed else "killed, perhaps for lack of memory")
        how = f"died ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
        return f"the interpreter {how}"

    def _recover(self) -> str | None:
        if self._closed:
            return None
        self._journal.seek(0)
        journal = self._journal.read()
        self._start()
        with suppress(Unanswered):
            names, lost = self.call("rebuild", journal)
            start = f"a new one has rebuilt {', '.join(names)}" if names else "a new one has started"
            return "\n  ".join([start, *(f"lost {name}: it {why}" for name, why in lost.items())])
        self.kill()
        self._start()
        self._journal.seek(0)
        self._journal.truncate()
        names = []
        with suppress(Unanswered):
            names = self.call("names_in", journal)
        return f"rebuilding didn't finish, so a new one has started empty\n  lost {', '.join(names) or 'nothing'}"


@contextmanager
def _ignoring_interrupts() -> Iterator[None]:
    """A child that starts now inherits this, so Ctrl-C can't end it before it is ready."""
    in_main = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGINT, signal.SIG_IGN) if in_main else None
    try:
        yield
    finally:
        if in_main:
            signal.signal(signal.SIGINT, before)


def _work(connection: Connection, params: Mapping[str, object], reads_input: bool) -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    if reads_input:
        sys.stdin = open(0, closefd=False)  # noqa: SIM115 (multiprocessing has replaced it)
    else:
        os.dup2(sys.stdin.fileno(), 0)  # programs that a snippet starts mustn't eat the entries that follow

    from pyplyne.interactive.worker import Worker

    with suppress(EOFError, ConnectionError):
        Worker(connection, params).serve()


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
