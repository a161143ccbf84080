"""A program that may start others, none of which outlives a stop or the death of this process."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from typing import Any

from pyplyne.processes import guard
from pyplyne.processes.process import Process

_guards: dict[int, Process] = {}  # by our own process id, which a fork changes


class ProcessTree(Process):
    """It has a session of its own, as a shell and `timeout` put their children into new process groups.

    Leaving its `with` block by an exception kills them all. If we die instead, our guard does.
    """

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self._guard = _running_guard()
        super().__init__(command, start_new_session=True, **options)
        self._tell_guard(self.pid)

    def __exit__(self, kind: type[BaseException] | None, *details: Any) -> None:
        if kind and sys.platform != "win32":
            guard.kill_sessions({self.pid})
        elif kind:
            self.kill()
        super().__exit__(None, None, None)
        self._tell_guard(-self.pid)

    def _tell_guard(self, session: int) -> None:
        if self._guard and self._guard.stdin:
            with suppress(BrokenPipeError):
                self._guard.stdin.write(b"%d\n" % session)


def _running_guard() -> Process | None:
    if sys.platform == "win32":
        return None
    known = _guards.get(os.getpid())
    if known is None or known.poll() is not None:
        command = [sys.executable, "-I", "-S", guard.__file__]
        streams: dict[str, Any] = {"stdin": PIPE, "stdout": DEVNULL, "stderr": DEVNULL, "bufsize": 0}
        known = _guards[os.getpid()] = Process(
            command, outlives_parent=True, start_new_session=True, cwd="/", **streams
        )
    return known
