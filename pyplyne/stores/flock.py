"""The operating system's lock on an open file. Importing filelock would slow every run."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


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


@contextmanager
def waiting_for(path: str) -> Iterator[None]:
    """Holds the lock on a file that exists only for as long as somebody wants it."""
    while True:
        with open(path, "ab") as file:
            while not try_lock(file.fileno()):
                time.sleep(0.02)
            try:
                if not os.path.samestat(os.stat(path), os.fstat(file.fileno())):
                    continue
            except FileNotFoundError:  # its last holder has removed it
                continue
            try:
                yield
            finally:
                with suppress(OSError):
                    os.remove(path)
            return
