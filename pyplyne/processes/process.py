"""Any program, as a child that doesn't outlive this process."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

if sys.platform == "linux":
    import fcntl


class Process(subprocess.Popen[bytes]):
    """`inherits` are descriptors that stay open in it.

    It also inherits its `lifeline`, a pipe that nothing is written to. Only this object has the other end, which so
    closes however we end. Linux then kills the child, whatever that is doing and whichever thread started it.
    """

    def __init__(
        self, command: Sequence[str], *, inherits: Sequence[int] = (), outlives_parent: bool = False, **options: Any
    ) -> None:
        theirs, self._our_end = Pipe(duplex=False)
        self.lifeline, self._killed = theirs.fileno(), False
        inherits = [*inherits, self.lifeline]
        if sys.platform == "win32":
            for handle in inherits:
                os.set_handle_inheritable(handle, True)
            options["startupinfo"] = subprocess.STARTUPINFO(lpAttributeList={"handle_list": inherits})
        else:
            options["pass_fds"] = inherits
        with theirs:
            super().__init__(command, **options)
            if sys.platform == "linux" and not outlives_parent:
                fcntl.fcntl(theirs, fcntl.F_SETOWN, self.pid)
                fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)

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
        if sys.platform != "win32" and status == -signal.SIGKILL:
            return "was killed, perhaps for lack of memory"
        return f"died ({signal.strsignal(-status)})"
