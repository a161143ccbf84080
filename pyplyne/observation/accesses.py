"""What a call has done with each path, and what was there before."""

import os
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from pyplyne.observation.links import LinkResolver

# Uses, as bits. An enum would be slow where a process waits for us.
PROBE = 1  # asked whether it is there
LOOK = 2  # asked for its size and times
LINK = 4  # asked where it points
READ = 8
LIST = 16
UPDATE = 32  # could have changed it in place
APPEND = 64
CREATE = 128  # makes it unless it is there
REPLACE = 256  # emptied it, removed it, or put another in its place
MOVE_IN = 512  # with all that it holds, if it is a folder
MENTION = 1024  # was given its path, and may have done anything with it
RUN = 2048  # started it as a program
READ_BACK = 4096  # read it after it had replaced it
SOUGHT = 8192  # looked for it in vain, and then made it
SOUGHT_TWICE = 16384  # looked for it in vain more than once

_NOT_FILES = ("/proc/", "/sys/", "/dev/")
_INSTALLED = ("/usr/", "/lib/", "/lib64/", "/bin/", "/etc/")
_LIBRARIES = ("/usr/lib/", "/usr/lib64/", "/usr/share/", "/usr/bin/", "/lib/", "/lib64/", "/bin/")
_OWN_FOLDERS = ("__pycache__", ".pyplyne", ".pyplyne-tmp")  # by how their names end
_INSIDE_OWN = tuple(name + os.sep for name in _OWN_FOLDERS)


class FileStatus(NamedTuple):
    mode: int
    size: int
    written: int
    changed: int
    inode: int


class FileAccess(NamedTuple):
    uses: int
    before: FileStatus | None  # at the first use
    names: list[str] | None = None  # what a folder held when it was first listed
    after: FileStatus | None = None  # when the call ended


# A system file that was only read or looked for, and has not changed: its path, uses and status.
SystemFile = tuple[str, int, tuple[int, int, int, int, int] | None]
_system_statuses: dict[str, FileStatus | None] = {}  # as each was last seen


def status_of(path: str) -> FileStatus | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return FileStatus(found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino)


def names_in(folder: str) -> list[str]:
    """Those of folders end in a slash."""
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(each.name + "/" * each.is_dir() for each in entries if not each.name.endswith(_OWN_FOLDERS))
    return []


@cache
def uses_of_open(flags: int) -> int:
    if flags & os.O_EXCL and flags & os.O_CREAT:
        return CREATE
    if flags & (getattr(os, "O_PATH", 0) | getattr(os, "O_DIRECTORY", 0)):
        return LOOK
    if flags & os.O_TRUNC:
        return REPLACE
    reads = 0 if flags & os.O_WRONLY else READ
    if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
        return reads | (APPEND if flags & os.O_APPEND else UPDATE)
    return reads


def absolute(path: str) -> str:
    """`link/..` is not the folder that holds the link."""
    if ".." in path:
        start, dots, rest = (path + os.sep).rpartition(f"..{os.sep}")
        if dots and (not start or start.endswith(os.sep)):
            return os.path.normpath(os.path.join(os.path.realpath(start + dots), rest))
    return os.path.abspath(path)


def _is_ignored(path: str) -> bool:
    path += os.sep
    if path.startswith(_NOT_FILES):
        return not path.startswith("/dev/shm/") or path.startswith("/dev/shm/sem.")  # where POSIX has semaphores
    return _INSIDE_OWN[0] in path or _INSIDE_OWN[1] in path or _INSIDE_OWN[2] in path


class AccessLog:
    def __init__(self) -> None:
        self.accesses: dict[str, FileAccess] = {}
        self.gap: str | None = None  # why some may be missing
        self.system: tuple[SystemFile, ...] = ()
        self._system_uses: dict[str, int] = {}
        self._system_before: dict[str, FileStatus | None] = {}
        self._resolver = LinkResolver()

    def note_system(self, path: str, use: int) -> bool:
        """A quick way for the few dozen files that every program loads. False if this isn't one of those.

        One that is the same after the call as after an earlier one was so all along.
        """
        if use & ~(READ | LOOK | RUN):
            return False
        if path not in _system_statuses:
            if not path.startswith(_LIBRARIES) or "/." in path or _is_ignored(path):
                return False
            _system_statuses[path] = status_of(path)
        self._system_uses[path] = self._system_uses.get(path, 0) | use
        self._system_before.setdefault(path, _system_statuses[path])
        return True

    def note(self, path: str, use: int, *, opens: bool = False) -> None:
        """For an absolute path, just before the use. The links on the way count too, and so does the real file."""
        links: tuple[str, ...] = ()
        # Every command loads installed files through links, and the path as given tells when those change.
        if use == PROBE or not path.startswith(_INSTALLED):
            follows_last = not use & (LINK | CREATE | REPLACE) or (opens and use != CREATE)
            links, real = self._resolver.resolve(path, follows_last=follows_last)
        if use & (CREATE | REPLACE):
            self._resolver.forget()
        if links:
            self.note_real(real, use)
            for link in links:
                self.note_real(link, LINK)
            if any(link in self.accesses and self.accesses[link].uses & (CREATE | MOVE_IN) for link in links):
                return  # the call made this way itself, and it may be gone by the end
        is_normal = os.sep == "/" and not ("/." in path or "//" in path or path[-1] == "/")
        self.note_real(path if is_normal else absolute(path), use)

    def note_real(self, path: str, use: int) -> None:
        """Just this path, and no link on the way to it."""
        known = self.accesses.get(path)
        if known is None:
            if not _is_ignored(path):
                self.accesses[path] = FileAccess(use, status_of(path), names_in(path) if use & LIST else None)
        elif known.uses & REPLACE:  # what it finds there now is its own work
            self.accesses[path] = known._replace(uses=known.uses | (use & MOVE_IN) | (use & READ and READ_BACK))
        elif known.before is None and not (known.uses & (CREATE | UPDATE | APPEND) or use & LIST):
            sought = SOUGHT if use & CREATE else SOUGHT_TWICE
            self.accesses[path] = known._replace(uses=known.uses | use | sought)
        elif use & ~known.uses:
            names = names_in(path) if use & LIST else known.names
            self.accesses[path] = FileAccess(known.uses | use, known.before, names)

    def finished(self) -> dict[str, FileAccess]:
        steady: list[SystemFile] = []
        for path, use in self._system_uses.items():
            before, now = self._system_before[path], status_of(path)
            _system_statuses[path] = now
            if known := self.accesses.get(path):
                self.accesses[path] = known._replace(uses=known.uses | use)
            elif before == now or (before and now and before[:3] == now[:3]):
                steady.append((path, use, now and now[:]))
            else:
                self.accesses[path] = FileAccess(use, before)
        self.system = tuple(steady)
        return {path: FileAccess(*access[:3], status_of(path)) for path, access in self.accesses.items()}
