"""Any program, as a child that doesn't outlive this process."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any


class Lifeline:
    """A pipe that nothing is written to. Only the parent has the writing end, so it closes however the parent ends."""

    def __init__(self) -> None:
        self.reading, self.writing = Pipe(duplex=False)

    def attach(self, pid: int) -> None:
        """Has Linux kill the child then. Unlike a parent-death signal, this outlasts the thread that started it."""
        if sys.platform == "linux":
            import fcntl

            fcntl.fcntl(self.reading, fcntl.F_SETOWN, pid)
            fcntl.fcntl(self.reading, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(self.reading, fcntl.F_SETFL, os.O_ASYNC)
        self.reading.close()


class Process(subprocess.Popen[bytes]):
    """`inherits` are descriptors that stay open in it. Keep the object: dropping it cuts the lifeline."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        inherits: Sequence[int] = (),
        lifeline: Lifeline | None = None,
        outlives_parent: bool = False,
        **options: Any,
    ) -> None:
        self._lifeline, self._killed = lifeline or Lifeline(), False
        inherits = [*inherits, self._lifeline.reading.fileno()]
        if sys.platform == "win32":
            for handle in inherits:
                os.set_handle_inheritable(handle, True)
            options["startupinfo"] = subprocess.STARTUPINFO(lpAttributeList={"handle_list": inherits})
        else:
            options["pass_fds"] = inherits
        super().__init__(command, **options)
        if not outlives_parent:
            self._lifeline.attach(self.pid)

    def kill(self) -> None:
        self._killed |= self.poll() is None
        super().kill()

    def end_within(self, seconds: float) -> None:
        """Kills it unless it has ended by then."""
        with suppress(subprocess.TimeoutExpired):
            self.wait(seconds)
        self.kill()
        self.wait()

    def ending(self) -> str:
        """How it ended, as the rest of a sentence about it."""
        status = self.wait()
        if self._killed:
            return "was stopped"
        if status >= 0:
            return f"exited with status {status}"
        if status == -signal.SIGKILL:
            return "was killed, perhaps for lack of memory"
        return f"died ({signal.strsignal(-status)})"
