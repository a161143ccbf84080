"""Reads and writes of local files, declared or observed, and which of them meet."""

import os
import stat
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pyplyne.dag.graph import Place
from pyplyne.dag.places import is_pattern, overlaps
from pyplyne.observation import accesses
from pyplyne.runner.project import folders_from
from pyplyne.stores.locations import DatabaseTable, Stream, location_of

_CHANGES = accesses.UPDATE | accesses.APPEND | accesses.CREATE | accesses.REPLACE | accesses.MENTION
_LOOKS = accesses.READ | accesses.PROBE | accesses.LOOK | accesses.MENTION
_INSTALLED = (sys.prefix + os.sep, sys.base_prefix + os.sep, "/usr/", "/lib/", "/lib64/", "/bin/", "/etc/")


class FileUse(NamedTuple):
    owner: str  # a pipeline's file, or a backfill's value
    path: str  # real: a file, a folder or a glob
    writes: bool
    is_observed: bool = True
    is_sure: bool = True  # not so of a glance, a listing, or the file of a database with many tables
    position: int = 0  # in the run; negative for another job's


def declared_use(owner: str, place: Place, position: int = 0) -> FileUse | None:
    location = location_of(place)
    if location is None or location.local_path is None or isinstance(location, Stream):
        return None
    is_sure = not isinstance(location, DatabaseTable)
    return FileUse(owner, os.path.realpath(location.local_path), place.writes, False, is_sure, position)


def observed_uses(owner: str, seen: Mapping[str, accesses.FileAccess], position: int) -> Iterator[FileUse]:
    here = os.path.join(os.path.realpath(os.curdir), "")
    searched = {os.path.realpath(above) for folder in (here, *sys.path) for above in folders_from(folder or here)}
    for path, (uses, before, _, after) in seen.items():
        if path.startswith(_INSTALLED) and not path.startswith(here):
            continue
        if (status := after or before) and stat.S_ISDIR(status.mode):
            if uses & accesses.LIST and path not in searched:
                yield FileUse(owner, path, False, True, False, position)
            continue
        if writes := bool(uses & _CHANGES and before != after):
            yield FileUse(owner, path, True, position=position)
        if uses & (accesses.READ if writes else _LOOKS):
            yield FileUse(owner, path, False, True, bool(uses & accesses.READ), position)


class FileUses:
    def __init__(self) -> None:
        # Each by whether they write, and then by path.
        self._at: defaultdict[tuple[bool, str], list[FileUse]] = defaultdict(list)
        self._below: defaultdict[tuple[bool, str], list[FileUse]] = defaultdict(list)
        self._globs: list[FileUse] = []

    def add(self, use: FileUse) -> None:
        if not (use.is_observed or use.writes) and is_pattern(use.path):
            self._globs.append(use)
        self._at[use.writes, use.path].append(use)
        for folder in _above(use.path):
            self._below[use.writes, folder].append(use)

    def links(self, use: FileUse) -> Iterator[tuple[FileUse, FileUse]]:
        """Each write and read that it forms with another owner's use."""
        others = [other for path in (use.path, *_above(use.path)) for other in self._at.get((not use.writes, path), ())]
        others += self._below.get((not use.writes, use.path), ())
        if not (use.is_observed or use.writes) and is_pattern(use.path):
            written = (uses for (writes, path), uses in self._at.items() if writes and overlaps(path, use.path))
            others += [other for uses in written for other in uses]
        others += [glob for glob in self._globs if use.writes and overlaps(use.path, glob.path)]
        return ((use, other) if use.writes else (other, use) for other in others if other.owner != use.owner)

    def is_own_state(self, read: FileUse) -> bool:
        """Whether the same owner's Python writes the file too."""
        return any(each.owner == read.owner and each.is_observed for each in self._at.get((True, read.path), ()))


def _above(path: str) -> Iterator[str]:
    while path != (path := os.path.dirname(path)):
        yield path
