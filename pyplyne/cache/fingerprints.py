"""The contents of files, as digests. A file's status saves reading it again, or a large input at all."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pyplyne.cache.digests import digest, digest_bytes
from pyplyne.cache.store import Store
from pyplyne.stores.paths import absolute
from pyplyne.stores.versions import Stamp, digest_file, digest_tree, is_settled, stamp_of

MISSING = "missing"
_SMALL = 1 << 16
_WORTH_A_THREAD = 32 << 20
# Of new input in one run. About this much can be hashed while Polars loads, and more would slow a first run.
HASHED_INPUT_BYTES = 512 << 20


class Look(NamedTuple):
    stamp: Stamp
    digest: str
    reliable: bool  # the file was old enough that any later change must alter its stamp


class Fingerprints:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.looks: dict[str, Look] = {}
        self._inputs: dict[str, tuple[Stamp, str]] = {}  # by path; the stamp of one that was unsettled matches none
        self._folders: dict[str, dict[str, list[Any]]] = {}  # the same as stored: by folder, then by name
        self._hashed: dict[str, Stamp] = {}  # the new inputs that are to be known by their contents
        self._room = HASHED_INPUT_BYTES

    def of_file(self, path: str) -> str:
        path = os.path.abspath(path)
        try:
            return self.at_stamp(path, stamp_of(path))
        except OSError:
            return MISSING

    def of_inputs(self, paths: Sequence[str]) -> list[str]:
        """What `identify` gives, for absolute paths."""
        try:
            return list(map(self.identify({path: stamp_of(path) for path in paths}).__getitem__, paths))
        except OSError:
            return [os.urandom(16).hex() for _ in paths]

    def identify(self, stamps: Mapping[str, Stamp]) -> dict[str, str]:
        """For inputs that have just been looked at. Equal results mean equal contents, but not the reverse."""
        changed, found = set(), {}
        for path, stamp in stamps.items():
            then, identity = self._inputs.get(path) or (None, "")
            if then != stamp and not (identity := self._identity(path, stamp) or ""):
                is_reliable = is_settled(stamp)
                is_hashed = not is_reliable or self._is_worth_hashing(path, stamp)
                identity = self._hashed_input(path, stamp) if is_hashed else digest(path, stamp)
                kept, (folder, name) = stamp if is_reliable else (stamp[0], 0, 0, -1), os.path.split(path)
                self._inputs[path], self._folders[folder][name] = (kept, identity), [*kept, identity]
                changed.add(folder)
            found[path] = identity
        for folder in changed:
            with suppress(OSError):
                known = self._folders[folder]
                self.store.put(f"inputs:{digest(folder)}", {n: known[n] for n in os.listdir(folder) if n in known})
        return found

    def _identity(self, path: str, stamp: Stamp) -> str | None:
        if path not in self._inputs and (folder := os.path.dirname(path)) not in self._folders:
            known = self._folders[folder] = self.store.get(f"inputs:{digest(folder)}") or {}
            start = os.path.join(folder, "")
            self._inputs.update({start + name: (tuple(kept[:4]), kept[4]) for name, kept in known.items()})
        then, identity = self._inputs.get(path, (None, None))
        return identity if then == stamp else None

    def _is_worth_hashing(self, path: str, stamp: Stamp) -> bool:
        """One that has been written again at the same size may well have the same bytes, now or next time."""
        if self._hashed.get(path) == stamp or (path in self._inputs and self._inputs[path][0][0] == stamp[0]):
            return True
        if stamp[0] > self._room:
            return False
        self._room, self._hashed[path] = self._room - stamp[0], stamp
        return True

    def _hashed_input(self, path: str, stamp: Stamp) -> str:
        look = self.looks.get(path)
        if look and look.reliable and look.stamp == stamp:
            return look.digest
        found = self._read(path, keep=False)
        return found if path in self.looks and self.looks[path].stamp == stamp else os.urandom(16).hex()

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

    def _read(self, path: str, *, keep: bool = True) -> str:
        stamp = stamp_of(path)
        reliable = is_settled(stamp)  # before it is read
        look = Look(stamp, digest_file(path), reliable)
        if stamp_of(path) != stamp:
            return os.urandom(16).hex()  # it is being written, so it equals nothing
        self.looks[path] = look
        if look.reliable and keep:
            self.store.put(f"file:{digest(path)}", look[:2])
        return look.digest

    def read_ahead(self, paths: Iterable[str], meanwhile: Callable[[], object]) -> None:
        """Where there is much to read, does so in a thread while `meanwhile` runs."""
        stamps = {path: stamp_of(path) for path in absolute(paths)}
        new = (path for path, stamp in stamps.items() if not self._identity(path, stamp))
        unknown = [path for path in new if self._is_worth_hashing(path, stamps[path])]
        if sum(stamps[path][0] for path in unknown) > _WORTH_A_THREAD:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(1) as pool:
                reading = [pool.submit(self._read, path, keep=False) for path in unknown]
                meanwhile()
                for path, future in zip(reversed(unknown), reversed(reading), strict=True):
                    if future.cancel():
                        self._read(path, keep=False)

    def of_output(self, path: str) -> str:
        return digest_tree(path, self.of_file)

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
        stamps = {file: stamp_of(file) for file in absolute(self._find())}
        return self._fingerprints.identify(stamps), stamps

    def holds(self) -> bool:
        try:
            return self._take() == (self.digests, self.stamps)
        except OSError:
            return False
