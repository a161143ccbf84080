"""The contents of files, as digests. A file's status only saves reading it again."""

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pyplyne.cache.digests import digest, digest_bytes
from pyplyne.cache.store import Store
from pyplyne.stores.versions import Stamp, digest_file, digest_tree, is_settled, stamp_of

MISSING = "missing"
_SMALL = 1 << 16
_WORTH_A_THREAD = 32 << 20


class Look(NamedTuple):
    stamp: Stamp
    digest: str
    reliable: bool  # the file was old enough that any later change must alter its stamp


class Fingerprints:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.looks: dict[str, Look] = {}

    def of_file(self, path: str) -> str:
        path = os.path.abspath(path)
        try:
            return self.at_stamp(path, stamp_of(path))
        except OSError:
            return MISSING

    def of_inputs(self, paths: Iterable[str]) -> list[str]:
        return list(map(self.of_file, paths))

    def at_stamp(self, path: str, stamp: Stamp) -> str:
        """For an absolute path that has just been looked at."""
        return self._known(path, stamp) or self._read(path)

    def of_used_file(self, path: str, stamp: Stamp) -> str:
        """Just after an observed call, when reading a small file costs less than asking the store."""
        look = self.looks.get(path)
        if look and look.reliable and look.stamp == stamp:
            return look.digest
        if stamp[0] > _SMALL:
            return self.of_file(path)
        try:
            reliable = is_settled(stamp)
            with open(path, "rb", buffering=0) as file:
                contents, status = digest_bytes(file.readall()), os.fstat(file.fileno())
        except OSError:
            return MISSING
        if reliable and (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino) == stamp:
            self.looks[path] = Look(stamp, contents, True)
            self.store.put(f"file:{digest(path)}", (stamp, contents))
        return contents

    def _read(self, path: str) -> str:
        stamp = stamp_of(path)
        reliable = is_settled(stamp)  # before it is read
        look = Look(stamp, digest_file(path), reliable)
        if stamp_of(path) != stamp:
            return os.urandom(16).hex()  # it is being written, so it equals nothing
        self.looks[path] = look
        if look.reliable:
            self.store.put(f"file:{digest(path)}", look[:2])
        return look.digest

    def read_ahead(self, paths: Iterable[str], meanwhile: Callable[[], object]) -> None:
        """Where there is much to read, does so in a thread while `meanwhile` runs."""
        unknown = [os.path.abspath(path) for path in paths if not self._is_known(path)]
        if sum(map(os.path.getsize, unknown)) > _WORTH_A_THREAD:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(1) as pool:
                reading = [pool.submit(self._read, path) for path in unknown]
                meanwhile()
                for path, future in zip(reversed(unknown), reversed(reading), strict=True):
                    if future.cancel():
                        self.of_file(path)

    def of_output(self, path: str) -> str:
        return digest_tree(path, self.of_file)

    def _is_known(self, path: str) -> bool:
        try:
            return self._known(os.path.abspath(path), stamp_of(path)) is not None
        except OSError:
            return True

    def _known(self, path: str, stamp: Stamp) -> str | None:
        if path not in self.looks and (kept := self.store.get(f"file:{digest(path)}")):
            self.looks[path] = Look(tuple(kept[0]), kept[1], True)
        look = self.looks.get(path)
        return look.digest if look and look.reliable and look.stamp == stamp else None


class Snapshot:
    """Input files as they were at one moment."""

    def __init__(self, fingerprints: Fingerprints, find: Callable[[], list[str]]) -> None:
        self._fingerprints, self._find = fingerprints, find
        self.digests, self.stamps = self._take()
        self.size = sum(stamp[0] for stamp in self.stamps.values())

    def _take(self) -> tuple[dict[str, str], dict[str, Stamp]]:
        stamps = {file: stamp_of(file) for file in map(os.path.abspath, self._find())}
        return {file: self._fingerprints.at_stamp(file, stamp) for file, stamp in stamps.items()}, stamps

    def holds(self) -> bool:
        try:
            return self._take() == (self.digests, self.stamps)
        except OSError:
            return False
