"""A function of ours in a new Python process, and the messages between that and this one."""

import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from pyplyne.processes import signals
from pyplyne.processes.process import Process

if sys.platform == "win32":
    from multiprocessing.connection import PipeConnection as Connection
else:
    from multiprocessing.connection import Connection

LONGEST_UNTRUSTED = 64 << 20  # bytes of one message
POLL_SECONDS = 0.2


class ChildGone(Exception):
    """The message is the child's `ending`."""


class Child(Process):
    """Calls `main(parent, *arguments)`, in a process that has no threads on Linux and ignores Ctrl-C until it asks.

    One thread at a time sends and receives, while any may interrupt, stop or kill it. A child that isn't `trusted`
    can send only JSON. What it prints goes to our own streams, unless it `captures_output`.
    """

    def __init__(
        self,
        main: Callable[..., object],
        *arguments: object,
        environment: Mapping[str, str] | None = None,
        reads_input: bool = False,
        captures_output: bool = False,
        trusted: bool = True,
        outlives_parent: bool = False,
    ) -> None:
        self._trusted = trusted
        self._output = tempfile.TemporaryFile(buffering=0) if captures_output else None  # noqa: SIM115
        if self._output:
            weakref.finalize(self, self._output.close)
        self._connection, theirs = Pipe()
        signals.block_interrupts(True)  # so that Ctrl-C can't end it before it is ready
        try:
            super().__init__(
                [sys.executable, "-P", "-c", f"from {__name__} import _start; _start({theirs.fileno()})"],
                inherits=[theirs.fileno()],
                outlives_parent=outlives_parent,
                env=environment,
                stdin=None if reads_input else subprocess.DEVNULL,
                stdout=self._output,
            )
        finally:
            signals.block_interrupts(False)
            theirs.close()
        self.send((main, arguments, trusted, None if outlives_parent else self.lifeline))

    def send(self, request: object) -> None:
        """If it is gone, the next `receive` says so."""
        self._busy = True
        with suppress(OSError):
            self._connection.send(request)

    def receive(self, timeout: float = float("inf")) -> Any:
        """Raises ChildGone, also after killing a child that is late or sends something unreadable."""
        self._busy, deadline = True, time.monotonic() + timeout
        try:
            # A process that the child has forked may keep the connection open after its death.
            while not self._connection.poll(POLL_SECONDS):
                if time.monotonic() > deadline or (self.poll() is not None and not self._connection.poll()):
                    raise TimeoutError
            data = self._connection.recv_bytes(None if self._trusted else LONGEST_UNTRUSTED)
            message = pickle.loads(data) if self._trusted else json.loads(data)
        except (EOFError, OSError, ValueError, RecursionError) as error:
            leaving = isinstance(error, EOFError | ConnectionError)  # then its own exit status says more than ours
            self.end_within(signals.GRACE_SECONDS if leaving else 0)
            raise ChildGone(self.ending()) from None
        self._busy = False
        return message

    def take_output(self) -> bytes:
        """What it has printed to standard output since the last time."""
        assert self._output
        self._output.seek(0)
        printed = self._output.read()
        self._output.seek(0)
        self._output.truncate()
        return printed

    def interrupt(self, number: int = signal.SIGINT) -> None:
        """Signals it, if it owes us a message."""
        if self._busy and self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def ask_to_stop(self, number: int = signal.SIGTERM) -> None:
        """An idle child exits as Python does, flushing its files."""
        self.interrupt(number)
        with suppress(OSError):
            self._connection.send(None)

    def stop(self, number: int = signal.SIGTERM) -> None:
        self.ask_to_stop(number)
        self.end_within(signals.GRACE_SECONDS + 1)  # after its own grace period, which ends with a last message


class Parent:
    """The child's side. Iterating gives the requests, until it is asked to stop."""

    def __init__(self, connection: Connection, trusts_us: bool) -> None:
        self._connection, self._trusts_us = connection, trusts_us

    def __iter__(self) -> Iterator[Any]:
        with suppress(EOFError, ConnectionError):
            yield from iter(self._connection.recv, None)

    def send(self, message: object) -> None:
        """After all that has been printed."""
        with suppress(OSError, ValueError):  # the program may have closed it
            sys.stdout.flush()
        with suppress(ConnectionError):
            self._connection.send_bytes(pickle.dumps(message) if self._trusts_us else json.dumps(message).encode())


def _start(handle: int) -> None:
    signals.ignore_interrupts()
    if sys.platform != "win32":
        os.set_inheritable(handle, False)
    sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)  # type: ignore[union-attr]
    connection = Connection(handle)
    main, arguments, trusted, lifeline = connection.recv()
    if lifeline and sys.platform != "linux":
        threading.Thread(target=_exit_when_cut, args=[lifeline], daemon=True).start()
    main(Parent(connection, trusted), *arguments)


def _exit_when_cut(lifeline: int) -> None:
    with suppress(EOFError, OSError):
        Connection(lifeline, writable=False).recv_bytes()
    os._exit(1)
