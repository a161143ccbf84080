"""The operating system's lock on an open file. Importing filelock would slow every run."""

import sys


def try_lock(descriptor: int) -> bool:
    """False if another process has it. It lasts until the file is closed.

    Windows locks the byte at the file's position, which nobody else can then read.
    """
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
