"""A process that does one run after another, so that Python and Polars are loaded once.

Requests go to its standard input and replies come from its standard output. It stops when its input is closed, and so
also when its parent dies.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import IO, NamedTuple

from pyplyne.batch.execution import Execution, RunRequest
from pyplyne.batch.supervisor import supervise
from pyplyne.processes.signals import GRACE_SECONDS
from pyplyne.runner import imports
from pyplyne.runner.events import Event, Reported
from pyplyne.runner.record import ErrorRecord, RunRecord


class Reply(NamedTuple):
    record: RunRecord
    printed: bytes = b""


class Worker:
    def __init__(self, polars_threads: int | None = None) -> None:
        self.settings = {"POLARS_MAX_THREADS": str(polars_threads)} if polars_threads else {}
        self.process: subprocess.Popen[bytes] | None = None

    def run(self, request: RunRequest, directory: str) -> Reply:
        if self.process is None or self.process.poll() is not None:
            command = [sys.executable, "-P", "-m", __name__]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self.settings | os.environ
            )
        process = self.process
        assert process.stdin and process.stdout
        try:
            pickle.dump((request, directory), process.stdin)
            process.stdin.flush()
            reply = Reply(*pickle.load(process.stdout))
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.close()
            return Reply(RunRecord.crashed(process.returncode))
        if reply.record.status in ("stopped", "timed out"):  # whatever hung may still be there
            self.close()
        return reply

    def dismiss(self) -> None:
        """Tells it to stop, from any thread."""
        if (process := self.process) and process.stdin:
            with suppress(OSError):
                process.stdin.close()

    def close(self) -> None:
        self.dismiss()
        if process := self.process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS + 1)
            process.kill()
            process.wait()


def _show_warning(event: Event) -> None:
    """Errors are in the record, and so are the warnings of nodes. This adds any others."""
    if isinstance(event, Reported) and event.node is None and event.diagnostic.severity == "warning":
        print(event.diagnostic.display(), file=sys.stderr)


def _serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    printed = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (for as long as the process lives)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(printed.fileno(), 1)
    waiting: queue.SimpleQueue[tuple[RunRequest, str] | None] = queue.SimpleQueue()
    running = threading.Event()

    def listen() -> None:
        with suppress(EOFError):
            while True:
                waiting.put(pickle.load(requests))
        waiting.put(None)
        while running.wait():
            os.kill(os.getpid(), signal.SIGTERM)
            threading.Event().wait(1)

    def reply(record: RunRecord) -> None:
        running.clear()
        with suppress(OSError):
            sys.stdout.flush()
        with suppress(BrokenPipeError):
            replies.write(pickle.dumps((record, _taken(printed))))
            replies.flush()

    threading.Thread(target=listen, daemon=True).start()
    environment = dict(os.environ)
    while task := waiting.get():
        request, directory = task
        try:
            os.chdir(directory)
        except OSError as error:
            reply(
                RunRecord("refused", 2, [ErrorRecord.unlocated(f"can't use {directory}: {error.strerror}", "OSError")])
            )
            continue
        running.set()
        reply(supervise(Execution(request, _show_warning), reply))
        _reset(environment)


def _taken(file: IO[bytes]) -> bytes:
    file.seek(0)
    text = file.read()
    file.seek(0)
    file.truncate()
    return text


def _reset(environment: dict[str, str]) -> None:
    """The next run finds the environment and the pipeline's own modules as a new process would."""
    if os.environ != environment:
        os.environ.clear()
        os.environ.update(environment)
    imports.loaded.update(dict.fromkeys(imports.loaded, "stale"))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _serve()
