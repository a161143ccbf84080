"""The process that Linux tells of each file call under our filter. It notes the call and lets it go on.

It serves every process that has inherited the filter, and ends with the last of them. They all wait for it, so it
loads little and does little.
"""

import ctypes
import errno
import marshal
import os
import select
import socket
import struct
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from pyplyne.observation import requests, syscalls
from pyplyne.observation.accesses import LINK, LIST, AccessLog, uses_of_open

if sys.platform == "linux":
    from fcntl import ioctl

_RECEIVE, _SEND, _SET_FLAGS = 0xC050_2100, 0xC018_2101, 0x4008_2104
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_CONTINUE, _SAME_CPU, _AT_FDCWD, _PATH_MAX = 1, 1, -100, 4096
_GO_ON = _RESPONSE.pack(0, 0, 0, _CONTINUE)[8:]  # what follows the notification's own number
_USUAL_PATH = 256  # bytes
_ENCODING = sys.getfilesystemencoding()


class _Memory:
    """Of other processes."""

    def __init__(self) -> None:
        self._read = ctypes.CDLL(None, use_errno=True).process_vm_readv
        self._buffer = ctypes.create_string_buffer(_PATH_MAX + 1)
        self._here = (ctypes.c_size_t * 2)(ctypes.addressof(self._buffer), _PATH_MAX)
        self._there = (ctypes.c_size_t * 2)(0, _PATH_MAX)
        self._one, self._none = ctypes.c_ulong(1), ctypes.c_ulong(0)

    def text(self, thread: int, address: int) -> str:
        self._there[0] = address
        for size in (_USUAL_PATH, _PATH_MAX):  # the kernel pins each page that it copies from
            self._there[1] = size
            if self._read(thread, self._here, self._one, self._there, self._one, self._none) < 0:
                if ctypes.get_errno() in (errno.EFAULT, errno.ESRCH):  # then the call itself comes to nothing
                    return ""
                raise PermissionError
            if len(found := self._buffer.value) < size:
                break
        return found.decode(_ENCODING, "surrogateescape")


class FileSupervisor:
    def __init__(self, listener: int, first_process: int) -> None:
        library = syscalls.libseccomp()
        self._listener, self._first_process, self._memory = listener, first_process, _Memory()
        self._calls = {syscalls.number_of(library, name): paths for name, paths in syscalls.FILE_CALLS.items()}
        self._request, self._ring = (syscalls.number_of(library, name) for name in ("ioctl", syscalls.RING_CALL))
        self._architecture = library.seccomp_arch_native()
        self._logs: dict[int, dict[int, AccessLog]] = {}  # by process, and the descriptor that it wants each written to
        self._thread_logs: dict[int, list[AccessLog]] = {}
        self._workers: set[int] = set()
        self._paused: set[int] = set()
        self._skipping: dict[int, bool] = {}  # by thread: whether the open that is to be skipped has come

    def serve(self) -> None:
        with suppress(OSError):  # Linux 6.6
            ioctl(self._listener, _SET_FLAGS, _SAME_CPU)
        threading.Thread(target=self._exit_with_the_last, daemon=True).start()
        blank = bytes(_NOTIFICATION.size)
        while True:
            try:
                notification = ioctl(self._listener, _RECEIVE, blank)
                fields = _NOTIFICATION.unpack(notification)
                answer = self._answer(fields[1], fields[3] if fields[4] == self._architecture else None, fields[6:])
                if answer is None:
                    ioctl(self._listener, _SEND, notification[:8] + _GO_ON)
                else:
                    ioctl(self._listener, _SEND, _RESPONSE.pack(fields[0], max(answer, 0), min(answer, 0), 0))
            except (FileNotFoundError, InterruptedError):  # a signal has taken the call back
                pass

    def _exit_with_the_last(self) -> None:
        waiting = select.poll()
        waiting.register(self._listener, select.POLLHUP)
        while not waiting.poll()[0][1] & select.POLLHUP:  # a signal can make it report an error
            pass
        os._exit(0)

    def _answer(self, thread: int, call: int | None, arguments: Sequence[int]) -> int | None:
        """What the call is to return, or None to let it go on."""
        if call == self._request:
            try:
                return self._grant(thread, arguments[1] & 0xFFFF_FFFF, arguments[2])
            except OSError as error:
                return -(error.errno or errno.EPERM)
        if not self._logs or thread in self._paused:
            return None
        logs = self._thread_logs.get(thread)
        if logs is None:
            logs = self._thread_logs[thread] = self._logs_of(thread)
        if not logs:
            return None
        if call == self._ring:
            return -errno.ENOSYS  # as on a kernel without rings, which programs allow for
        if call not in self._calls:
            _mark(logs, "a program for another architecture ran")
            return None
        try:
            for argument in self._calls[call]:
                self._note(thread, argument, arguments, logs)
        except PermissionError:
            _mark(logs, "this system keeps a child process from being observed")
        except OSError:  # it has ended, or has no such descriptor
            pass
        return None

    def _note(self, thread: int, where: syscalls.PathArgument, arguments: Sequence[int], logs: list[AccessLog]) -> None:
        use = where.use if where.open_flags is None else uses_of_open(arguments[where.open_flags] & 0x7FFF_FFFF)
        if where.at_flags is not None and arguments[where.at_flags] & syscalls.AT_SYMLINK_NOFOLLOW:
            use |= LINK
        if thread in self._skipping:
            if use == LIST or not self._skipping[thread]:
                self._skipping[thread] = True
                return
            del self._skipping[thread]
        path = "." if where.path is None else self._memory.text(thread, arguments[where.path])
        if not path:
            return
        if path[0] != "/":
            folder = _AT_FDCWD if where.folder is None else ctypes.c_int(arguments[where.folder]).value
            start = os.readlink(f"/proc/{thread}/cwd" if folder == _AT_FDCWD else f"/proc/{thread}/fd/{folder}")
            path = f"{start.rstrip('/')}/{path}"
        for log in logs:
            if not log.note_system(path, use):
                log.note(path, use, opens=where.open_flags is not None)

    def _grant(self, thread: int, request: int, argument: int) -> int:
        match request:
            case requests.HELLO:
                return os.getpid()
            case requests.PAUSE:
                self._paused.add(thread)
            case requests.RESUME:
                self._paused.discard(thread)
            case requests.SKIP:
                self._skipping[thread] = False
            case requests.DETACH:
                self._workers.add(_process_and_parent(thread)[0])
                self._thread_logs.clear()
            case requests.BEGIN:
                self._memory.text(thread, 0)
                self._forget_ended()
                self._logs.setdefault(self._process_and_parent(thread)[0], {})[argument] = AccessLog()
                self._thread_logs.clear()
            case requests.END:
                self._hand_over(thread, argument)
            case _:
                return -errno.EINVAL
        return 0

    def _hand_over(self, thread: int, descriptor: int) -> None:
        process = self._process_and_parent(thread)[0]
        log = self._logs.get(process, {}).pop(descriptor, None)
        if log is None:  # a signal made it ask twice
            return
        if not self._logs[process]:
            del self._logs[process]
        self._thread_logs.clear()
        self._skipping.pop(thread, None)
        rows = [
            (path, uses, before and tuple(before), names, after and tuple(after))
            for path, (uses, before, names, after) in log.finished().items()
        ]
        with open(f"/proc/{thread}/fd/{descriptor}", "wb") as file:
            file.write(marshal.dumps((rows, log.system, log.gap)))

    def _process_and_parent(self, thread: int) -> tuple[int, int]:
        """Nothing above the first process matters."""
        return (thread, 0) if thread == self._first_process else _process_and_parent(thread)

    def _forget_ended(self) -> None:
        """Their numbers will be given to others."""
        for number in {*self._logs, *self._workers, *self._paused, *self._skipping}:
            if not os.access(f"/proc/{number}", os.F_OK):
                self._logs.pop(number, None)
                self._skipping.pop(number, None)
                self._workers.discard(number)
                self._paused.discard(number)

    def _logs_of(self, thread: int) -> list[AccessLog]:
        """The logs of its process and that one's ancestors. A worker isn't part of a call that its parent makes."""
        logs: list[AccessLog] = []
        from_worker = False
        with suppress(OSError):
            while thread > 1 or thread == self._first_process:
                process, thread = self._process_and_parent(thread)
                logs += () if from_worker else self._logs.get(process, {}).values()
                if process == self._first_process:
                    return logs
                from_worker = process in self._workers
        return [log for each in self._logs.values() for log in each.values()]  # an orphan may be anyone's


def _process_and_parent(thread: int) -> tuple[int, int]:
    descriptor = os.open(f"/proc/{thread}/status", os.O_RDONLY)
    try:
        status = os.read(descriptor, 512)
    finally:
        os.close(descriptor)
    process, parent = (int(status.partition(field)[2].split(None, 1)[0]) for field in (b"\nTgid:", b"\nPPid:"))
    return process, parent


def _mark(logs: list[AccessLog], gap: str) -> None:
    for log in logs:
        log.gap = gap


def main(connection: int, first_process: int) -> None:
    if os.fork():  # so that a program which waits for all its children doesn't wait for us
        os._exit(0)
    with socket.socket(fileno=connection) as parent:
        parent.send(b"ready")
        listeners = socket.recv_fds(parent, 1, 1)[1]
    if listeners:
        FileSupervisor(listeners[0], first_process).serve()
