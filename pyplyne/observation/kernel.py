"""Puts this process, for good, under a seccomp filter that reports its file calls to a supervisor."""

import ctypes
import marshal
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from pyplyne.observation import requests, syscalls
from pyplyne.observation.accesses import AccessLog, FileAccess, FileStatus
from pyplyne.processes.process import Process

_ALLOW, _NOTIFY, _MASKED_EQUAL, _OTHER_ARCHITECTURES = 0x7FFF_0000, 0x7FC0_0000, 7, 2
_OLDEST_API = 6  # libseccomp's name for Linux 5.7
_SET_FILTER, _ALL_THREADS, _KEEP_SPECULATION, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1, 4, 8, 32
_NO_NEW_PRIVILEGES, _SET_PTRACER = 38, 0x5961_6D61


class _Condition(ctypes.Structure):
    _fields_ = (("argument", ctypes.c_uint), ("how", ctypes.c_int), ("mask", ctypes.c_uint64), ("to", ctypes.c_uint64))


class _FilterProgram(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def connect() -> None:
    """To the supervisor that we have inherited, as Linux allows only one, or else to a new one. Raises OSError."""
    try:
        supervisor = requests.ask(requests.HELLO)
    except OSError:
        _start_supervisor()
        supervisor = requests.ask(requests.HELLO)
    _prctl(_SET_PTRACER, supervisor)  # where Yama is on, it may not read our paths without this


def begin() -> int:
    """Gives what `end` takes."""
    descriptor = os.memfd_create("accesses")
    try:
        requests.ask(requests.BEGIN, descriptor)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def end(descriptor: int) -> AccessLog:
    try:
        requests.ask(requests.END, descriptor)
        rows, system, gap = marshal.loads(os.pread(descriptor, os.lseek(descriptor, 0, os.SEEK_END), 0))
    except OSError:
        raise OSError("the process that observes this run's files has ended, so no file can be opened") from None
    finally:
        os.close(descriptor)
    log = AccessLog()
    log.accesses = {
        path: FileAccess(uses, before and FileStatus(*before), names, after and FileStatus(*after))
        for path, uses, before, names, after in rows
    }
    log.system, log.gap = system, gap
    return log


def _start_supervisor() -> None:
    library = syscalls.libseccomp()
    if library.seccomp_api_get() < _OLDEST_API:
        raise OSError("it needs a newer Linux, or libseccomp 2.5")
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            # The packages' own `__init__` files would only slow its start.
            code = (
                "import sys; from types import ModuleType\n"
                "for name in 'pyplyne', 'pyplyne.observation': sys.modules[name] = package = ModuleType(name)\n"
                "package.__path__ = sys.argv[1:]\n"
                f"from pyplyne.observation.supervisor import main; main({theirs.fileno()}, {os.getpid()})"
            )
            # Whatever outlives us still needs its answers, so neither our end nor a signal to our group may end it.
            starter = Process(
                [sys.executable, "-I", "-S", "-c", code, os.path.dirname(__file__)],
                inherits=[theirs.fileno()],
                outlives_parent=True,
                start_new_session=True,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        programs = _program(library, reporting=True), _program(library, reporting=False)
        starter.wait()
        if not ours.recv(8):
            raise OSError("the supervising process didn't start")
        # A thread of its own runs no signal handler, which might open a file before anyone listens.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(_install, library, *programs, ours).result()


def _install(library: ctypes.CDLL, reporting: bytes, empty: bytes, supervisor: socket.socket) -> None:
    """First on this thread alone. Another could stop in a call while it holds the interpreter that we need."""
    _prctl(_NO_NEW_PRIVILEGES, 1)
    listener = None
    with suppress(OSError):  # Linux 5.19 keeps signals from interrupting a call that the supervisor has taken up
        listener = _load(library, reporting, _NEW_LISTENER | _WAIT_KILLABLE)
    listener = _load(library, reporting, _NEW_LISTENER) if listener is None else listener
    try:
        socket.send_fds(supervisor, [b"."], [listener])
    finally:
        os.close(listener)  # with no listener left, calls fail rather than wait for ever
    requests.ask(requests.HELLO)
    if _load(library, empty, _ALL_THREADS):  # they take on all of this thread's filters
        raise OSError("a thread has a seccomp filter of its own")


def _load(library: ctypes.CDLL, program: bytes, flags: int) -> int:
    described = _FilterProgram(len(program) // 8, program)
    numbers = syscalls.number_of(library, "seccomp"), _SET_FILTER, flags | _KEEP_SPECULATION
    result = ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, numbers), ctypes.byref(described))
    if result < 0:
        raise OSError(f"seccomp: {os.strerror(ctypes.get_errno())}")
    return int(result)


def _program(library: ctypes.CDLL, *, reporting: bool) -> bytes:
    context = ctypes.c_void_p(library.seccomp_init(_ALLOW))

    def check(result: int) -> None:
        if result:
            raise OSError(f"seccomp: {os.strerror(-result)}")

    def report(call: str, *conditions: _Condition) -> None:
        if (number := syscalls.number_of(library, call)) >= 0:
            array = (_Condition * len(conditions))(*conditions)
            check(library.seccomp_rule_add_array(context, _NOTIFY, number, len(conditions), array))

    check(library.seccomp_attr_set(context, _OTHER_ARCHITECTURES, _NOTIFY if reporting else _ALLOW))
    if reporting:
        for call, (first, *_) in syscalls.FILE_CALLS.items():
            if first.at_flags is None:
                report(call)
            else:  # with an empty path it is `fstat`, of a file whose opening we have seen
                report(call, _Condition(first.at_flags, _MASKED_EQUAL, syscalls.AT_EMPTY_PATH, 0))
        report(syscalls.RING_CALL)
        report("ioctl", _Condition(0, _MASKED_EQUAL, 0xFFFF_FFFF, requests.SUPERVISOR))
    with open(os.memfd_create("filter"), "rb") as file:
        check(library.seccomp_export_bpf(context, file.fileno()))
        library.seccomp_release(context)
        file.seek(0)
        return file.read()


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
