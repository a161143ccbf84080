"""Programs that may start others, none of which outlives a stop or the death of this process."""

import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from subprocess import DEVNULL, run
from typing import Any

from pyplyne.processes import guard
from pyplyne.processes.process import Process

if sys.platform == "linux":
    import resource

_FIRST_WAIT, _LONGEST_WAIT = 0.001, 0.1  # seconds
_BRIEF = 0.05  # seconds, in which process numbers can't go all the way round
_MOST_PROBED = 100  # numbers. For more, listing all processes is quicker.
_guard_input: int | None = None
_marking = threading.Lock()  # a process has one mark at a time


class ProcessTree(Process):
    """It has a session of its own, as a shell and `timeout` put their children into new process groups.

    Leaving its `with` block kills all that is left of it. If we die instead, our guard does.
    """

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        start_guard()
        self._has_ended, self._started = False, time.monotonic()
        super().__init__(command, start_new_session=True, **options)
        _tell_guard(self.pid)

    def wait_for_all(self) -> None:
        """Also for those that it has left running in the background."""
        self.wait()
        seconds, ended = _FIRST_WAIT, set[int]()
        # One that has just ended may have left a child, so each that is found calls for another look.
        while not self._has_left_nothing() and (left := self._members() - ended):
            ended |= set(filter(_is_zombie, left))
            time.sleep(seconds)
            seconds = min(2 * seconds, _LONGEST_WAIT)
        self._has_ended = True

    def _has_left_nothing(self) -> bool:
        """A quick proof for a brief command: whatever it started has a number between its own and the newest."""
        probed = self.pid
        while (newest := _newest_process()) != probed:
            if newest is None or not probed < newest < self.pid + _MOST_PROBED:
                return False
            for process in range(probed + 1, newest + 1):
                with suppress(ProcessLookupError, PermissionError):
                    if os.getsid(process) == self.pid:
                        return False
            probed = newest
        return time.monotonic() - self._started < _BRIEF

    def _members(self) -> set[int]:
        if sys.platform not in ("linux", "win32"):
            with suppress(OSError):
                os.killpg(self.pid, 0)
                return {self.pid}
        return guard.processes_of({self.pid})

    def __exit__(self, *details: Any) -> None:
        if sys.platform == "win32":
            self.kill()
        elif not self._has_ended:
            guard.kill_all({self.pid})
        super().__exit__(None, None, None)
        _tell_guard(-self.pid)


def _newest_process() -> int | None:
    with suppress(OSError), open("/proc/sys/kernel/ns_last_pid", "rb", buffering=0) as file:
        return int(file.read(32))
    return None


def _is_zombie(process: int) -> bool:
    """In a container, nothing may ever wait for an orphan."""
    with suppress(OSError), open(f"/proc/{process}/stat", "rb") as status:
        return status.read().rpartition(b")")[2].startswith(b" Z")
    return False


@contextmanager
def guarding_children() -> Iterator[None]:
    """On Linux, a stop or our death during the block kills every process that was started in it, by whatever means."""
    if sys.platform != "linux" or not _marking.acquire(blocking=False):
        yield
        return
    mark, before = guard.FIRST_MARK + int.from_bytes(os.urandom(7)), resource.getrlimit(guard.MARK_LIMIT)
    try:
        start_guard()
        _tell_guard(mark)
        with suppress(ValueError):  # an administrator has set the limit
            resource.setrlimit(guard.MARK_LIMIT, (mark, before[1]))
        yield
    except KeyboardInterrupt:
        guard.kill_all({mark})
        raise
    finally:
        _marking.release()
        resource.setrlimit(guard.MARK_LIMIT, before)
        _tell_guard(-mark)


def start_guard() -> None:
    """Unless we have one. Once this returns, it uses no more files."""
    global _guard_input
    if _guard_input is None and sys.platform != "win32":
        theirs, _guard_input = os.pipe()
        command = [sys.executable, "-I", "-S", guard.__file__]
        try:
            with suppress(PermissionError):  # a sandbox may let nothing be started
                run(command, stdin=theirs, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True, cwd="/", check=False)
        finally:
            os.close(theirs)


def remove_on_death(folder: str) -> None:
    start_guard()
    _tell_guard("/" + os.fsencode(folder).hex())


def _tell_guard(line: int | str) -> None:
    try:
        if _guard_input is not None:
            os.write(_guard_input, f"{line}\n".encode())
    except BrokenPipeError:
        _leave_guard()


def _leave_guard() -> None:
    global _guard_input
    if _guard_input is not None:
        os.close(_guard_input)
    _guard_input = None


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_guard)  # or a forked child would hide our death
