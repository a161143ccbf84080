"""Copies of input files, for tables that are still to read them after Python code has had the chance to change them.

They are kept by content, so that a later run over the same files copies nothing.
"""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress

from pyplyne.cache.files import remove_quietly
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.stores.copies import scratch_path
from pyplyne.stores.versions import stamp_of

LARGEST_SHARE = 0.5  # of the cache's bound; larger inputs are copied for the length of a run


class Backups:
    def __init__(self, fingerprints: Fingerprints | None) -> None:
        self.fingerprints = fingerprints  # None when the cache is off
        self._temporary: list[str] = []

    def of(self, files: Collection[str]) -> dict[str, str]:
        """The copy of each. Raises OSError if there is no room for them."""
        size = sum(map(os.path.getsize, files))
        if self.fingerprints and size <= LARGEST_SHARE * self.fingerprints.store.bound:
            with suppress(OSError):  # the cache may be read-only
                copies = {file: _kept(file, self.fingerprints) for file in files}
                self.fingerprints.store.commit()
                return copies
        copies = {file: scratch_path() for file in files}
        self._temporary += copies.values()
        for file, copy in copies.items():
            _copy(file, copy)
        return copies

    def close(self) -> None:
        for copy in self._temporary:
            remove_quietly(copy)


def _kept(file: str, fingerprints: Fingerprints) -> str:
    store, stamp, contents = fingerprints.store, stamp_of(file), fingerprints.of_file(file)
    if copy := store.get_file(f"input:{contents}"):
        return copy[0]
    _copy(file, path := store.new_file(".input"))
    if stamp_of(file) == stamp:
        store.put_file(f"input:{contents}", path)
    return path


def _copy(file: str, copy: str) -> None:
    if shutil.disk_usage(os.path.dirname(copy)).free < 2 * os.path.getsize(file):  # outputs need room too
        raise OSError(f"no room for a copy of {file}")
    shutil.copyfile(file, copy)
