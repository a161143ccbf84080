"""Has Linux enforce a policy on this process for good: Landlock for files, and seccomp for what that leaves open."""

import ctypes
import errno
import os
import site
import sys
import sysconfig
from contextlib import suppress
from importlib.util import find_spec

import pyplyne
from pyplyne.diagnostics import UsageError, hint_of, with_hint
from pyplyne.runner.sandbox.policy import Policy
from pyplyne.stores.extras import require

OLDEST_LANDLOCK = 3  # Linux 6.2. Before it, any file could be truncated.

# What Python and Polars read for themselves: libraries, time zones, and the size of the machine.
_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache", "/usr/share/zoneinfo"),
    *("/etc/localtime", "/dev/urandom", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/self/cgroup"),
    *("/proc/self/mountinfo", "/sys/devices/system/cpu", "/sys/fs/cgroup"),
)
# Landlock stops only TCP, and doesn't guard a file's metadata. Numbers are calls that an older libseccomp can't name.
_REFUSED_CALLS: tuple[str | int, ...] = (
    *("socket", "connect", "io_uring_setup", "keyctl", "add_key", "request_key"),
    *("chown", "lchown", "fchown", "fchownat"),
    *("setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr", 463, 466),
)
# Writers use these on their own files, so they succeed and do nothing.
_IGNORED_CALLS: tuple[str | int, ...] = (
    "chmod",
    "fchmod",
    "fchmodat",
    452,
    "utime",
    "utimes",
    "futimesat",
    "utimensat",
)
_ALLOW, _RETURN_ERRNO, _MASKED_EQUAL, _TIOCSTI = 0x7FFF0000, 0x50000, 7, 0x5412


class _Comparison(ctypes.Structure):
    _fields_ = (("argument", ctypes.c_uint), ("how", ctypes.c_int), ("mask", ctypes.c_uint64), ("to", ctypes.c_uint64))


def require_support() -> None:
    if sys.platform != "linux":
        raise _unenforceable("it needs Linux")
    try:
        landlock = require("py_landlock", "sandbox")
    except ImportError as error:
        raise with_hint(UsageError(f"--sandbox: {error}"), hint_of(error)) from None
    try:
        version = landlock.get_abi_version()
        _seccomp()
    except (landlock.LandlockError, OSError) as error:
        raise _unenforceable(str(error)) from None
    if version < OLDEST_LANDLOCK:
        raise _unenforceable(f"this kernel has Landlock {version}, and {OLDEST_LANDLOCK} came with Linux 6.2")


def confine(policy: Policy, scratch: str) -> None:
    """`scratch` is one more folder to write in."""
    from py_landlock import AccessFs, Landlock, LandlockError

    if len(os.listdir("/proc/self/task")) > 1 or "polars" in sys.modules:
        raise _unenforceable("threads that have started already would stay free")
    reading = AccessFs.READ_FILE | AccessFs.READ_DIR
    # No links: a later run or the caller could be led to write through one.
    writing = AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.MAKE_REG | AccessFs.MAKE_DIR | AccessFs.REFER
    writing |= AccessFs.REMOVE_FILE | AccessFs.REMOVE_DIR
    try:
        rules = Landlock()
        for path in filter(os.path.exists, (*policy.reads, *_SYSTEM, *_python_places(policy))):
            rules.add_path_rule(path, access=reading if os.path.isdir(path) else AccessFs.READ_FILE)
        rules.add_path_rule(*filter(os.path.isdir, policy.writes), scratch, access=reading | writing)
        rules.add_path_rule(os.devnull, access=AccessFs.READ_FILE | AccessFs.WRITE_FILE)
        _filter_calls()
        rules.apply()
    except (LandlockError, OSError) as error:
        raise _unenforceable(str(error)) from None


def _python_places(policy: Policy) -> list[str]:
    """Not all of sys.path, which may hold the working directory or a whole checkout."""
    places = [os.path.dirname(pyplyne.__file__), *site.getsitepackages(), site.getusersitepackages()]
    places += [sysconfig.get_path("stdlib"), os.path.join(sys.base_prefix, "lib")]
    for name in policy.imports:
        with suppress(ImportError, ValueError):
            if spec := find_spec(name.partition(".")[0]):
                places += spec.submodule_search_locations or ([spec.origin or ""] if spec.has_location else [])
    return places


def _seccomp() -> ctypes.CDLL:
    return ctypes.CDLL("libseccomp.so.2")


def _filter_calls() -> None:
    library = _seccomp()
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(_ALLOW))

    def answer(call: str | int, error: int, *conditions: _Comparison) -> None:
        number = call if isinstance(call, int) else library.seccomp_syscall_resolve_name(call.encode())
        array = (_Comparison * len(conditions))(*conditions)
        _check(library.seccomp_rule_add_array(context, _RETURN_ERRNO | error, number, len(conditions), array))

    for call in _REFUSED_CALLS:
        answer(call, errno.EACCES)
    for call in _IGNORED_CALLS:
        answer(call, 0)
    answer("ioctl", errno.EACCES, _Comparison(1, _MASKED_EQUAL, 0xFFFFFFFF, _TIOCSTI))  # types into the terminal
    _check(library.seccomp_load(context))


def _check(result: int) -> None:
    if result:
        raise OSError(f"seccomp: {os.strerror(-result)}")


def _unenforceable(reason: str) -> UsageError:
    return UsageError(f"--sandbox can't be enforced here, so nothing was run: {reason}")
