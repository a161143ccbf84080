"""The system calls that name files."""

import ctypes
from typing import NamedTuple

from pyplyne.observation.accesses import CREATE, LINK, LIST, LOOK, MOVE_IN, PROBE, READ, REPLACE, RUN, UPDATE

AT_EMPTY_PATH, AT_SYMLINK_NOFOLLOW = 0x1000, 0x100


class PathArgument(NamedTuple):
    """Where a call has a path, by the positions of its arguments."""

    folder: int | None  # the descriptor that it is relative to
    path: int | None  # None if the descriptor is all
    use: int = 0
    open_flags: int | None = None  # these tell the use
    at_flags: int | None = None


_TO = REPLACE | MOVE_IN
_RENAME_AT = PathArgument(0, 1, REPLACE), PathArgument(2, 3, _TO)

FILE_CALLS: dict[str, tuple[PathArgument, ...]] = {
    "open": (PathArgument(None, 0, open_flags=1),),
    "openat": (PathArgument(0, 1, open_flags=2),),
    "openat2": (PathArgument(0, 1, READ | UPDATE),),
    "creat": (PathArgument(None, 0, REPLACE),),
    "execve": (PathArgument(None, 0, READ | RUN),),
    "execveat": (PathArgument(0, 1, READ | RUN),),
    "stat": (PathArgument(None, 0, LOOK),),
    "lstat": (PathArgument(None, 0, LOOK | LINK),),
    "newfstatat": (PathArgument(0, 1, LOOK, at_flags=3),),
    "statx": (PathArgument(0, 1, LOOK, at_flags=2),),
    "access": (PathArgument(None, 0, PROBE),),
    "faccessat": (PathArgument(0, 1, PROBE),),
    "faccessat2": (PathArgument(0, 1, PROBE),),
    "chdir": (PathArgument(None, 0, PROBE),),
    "readlink": (PathArgument(None, 0, LINK),),
    "readlinkat": (PathArgument(0, 1, LINK),),
    "getdents": (PathArgument(0, None, LIST),),
    "getdents64": (PathArgument(0, None, LIST),),
    "mkdir": (PathArgument(None, 0, CREATE),),
    "mkdirat": (PathArgument(0, 1, CREATE),),
    "mknod": (PathArgument(None, 0, CREATE),),
    "mknodat": (PathArgument(0, 1, CREATE),),
    "symlink": (PathArgument(None, 1, CREATE),),
    "symlinkat": (PathArgument(1, 2, CREATE),),
    "link": (PathArgument(None, 0, READ), PathArgument(None, 1, CREATE)),
    "linkat": (PathArgument(0, 1, READ), PathArgument(2, 3, CREATE)),
    "truncate": (PathArgument(None, 0, UPDATE),),
    "unlink": (PathArgument(None, 0, REPLACE),),
    "unlinkat": (PathArgument(0, 1, REPLACE),),
    "rmdir": (PathArgument(None, 0, REPLACE),),
    "rename": (PathArgument(None, 0, REPLACE), PathArgument(None, 1, _TO)),
    "renameat": _RENAME_AT,
    "renameat2": _RENAME_AT,
}
RING_CALL = "io_uring_setup"  # a ring opens files with no call that we could see


def libseccomp() -> ctypes.CDLL:
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    library.seccomp_arch_native.restype = ctypes.c_uint32
    return library


def number_of(library: ctypes.CDLL, call: str) -> int:
    """Negative if this architecture lacks it."""
    return int(library.seccomp_syscall_resolve_name(call.encode()))
