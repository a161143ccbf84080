"""A lock that the operating system releases when its process dies. Its file can hold a note on who has it."""

import os
import threading
import time
from contextlib import suppress

from pyplyne.stores.flock import try_lock

POLL_SECONDS = 0.02
LONGEST_NOTE = 16 << 20

_one_look_at_a_time = threading.Lock()  # or else one would take the other for the holder


class Lock:
    def __init__(self, path: str) -> None:
        self.path = path
        self._descriptor: int | None = None

    @property
    def is_held(self) -> bool:
        return self._descriptor is not None

    def acquire(self, patience: float = 0.0) -> bool:
        """False if another process still has it after that many seconds."""
        deadline = time.monotonic() + patience
        while True:
            foreign = os.path.exists(self.path) and not os.access(self.path, os.W_OK)  # another user's still locks
            descriptor = os.open(self.path, (os.O_RDONLY if foreign else os.O_RDWR) | os.O_CREAT, 0o666)
            try:
                os.lseek(descriptor, LONGEST_NOTE, os.SEEK_SET)  # on Windows, locked bytes can't be read
                if try_lock(descriptor):
                    with suppress(FileNotFoundError):  # its last holder may have removed the file since we opened it
                        if os.path.samestat(os.fstat(descriptor), os.stat(self.path)):
                            self._descriptor = descriptor
                            return True
                elif time.monotonic() >= deadline:
                    return False
                else:
                    time.sleep(POLL_SECONDS)
            finally:
                if self._descriptor != descriptor:
                    os.close(descriptor)

    def read(self) -> bytes:
        """The holder's note. Found on acquiring, it is that of a holder that died."""
        with suppress(OSError), open(self.path, "rb") as file:
            return file.read(LONGEST_NOTE)
        return b""

    def write(self, note: bytes) -> None:
        assert self._descriptor is not None
        with suppress(OSError):  # on a full disk it is still a lock
            os.ftruncate(self._descriptor, 0)
            os.lseek(self._descriptor, 0, os.SEEK_SET)
            os.write(self._descriptor, note)

    def append(self, text: bytes) -> None:
        """To the note, while that has room."""
        if self._descriptor is not None:
            with suppress(OSError):
                if os.lseek(self._descriptor, 0, os.SEEK_END) + len(text) <= LONGEST_NOTE:
                    os.write(self._descriptor, text)

    def look(self) -> tuple[bool, bytes]:
        """Whether someone has it, and the note. This changes no file."""
        with _one_look_at_a_time, suppress(OSError), open(self.path, "rb") as file:
            os.lseek(file.fileno(), LONGEST_NOTE, os.SEEK_SET)
            is_free = try_lock(file.fileno())
            os.lseek(file.fileno(), 0, os.SEEK_SET)
            return not is_free, file.read(LONGEST_NOTE)
        return False, b""

    def release(self) -> None:
        if self._descriptor is not None:
            self.write(b"")  # Windows can't remove an open file
            with suppress(OSError):
                os.unlink(self.path)
            os.close(self._descriptor)
            self._descriptor = None
