"""A set of files and folders that can say quickly whether a path touches any of them."""

import os
from collections.abc import Iterable, Iterator
from functools import cache

from pyplyne.dag.places import is_pattern, overlaps, scheme_of


class PathSet:
    """None stands for a place that isn't known, and may be anything. So may any address on another machine."""

    def __init__(self, paths: Iterable[str | None] = ()) -> None:
        self._paths: dict[str, str] = {}  # each spelling, and the path as it was given
        self._folders: dict[str, str] = {}  # each folder that holds a path, and where it really is
        self._above: set[str] = set()
        self._unknown = False
        for path in paths:
            self.add(path)

    def add(self, path: str | None) -> None:
        self._unknown |= path is None or scheme_of(path) is not None
        if path is None:
            return
        for spelling in self._spellings(path):
            self._paths[spelling] = path
            if spelling.rpartition(os.sep)[0] not in self._above:
                self._above.update(_parents(spelling))

    def touches(self, path: str | None) -> bool:
        """`path` may be a file, a folder or a pattern."""
        if self._unknown or not self._paths or path is None or scheme_of(path):
            return self._unknown or bool(self._paths)
        return bool(self.holder_of(path)) or any(
            spelling in self._above
            or (is_pattern(spelling) and any(overlaps(known, spelling) for known in self._paths))
            for spelling in self._spellings(path)
        )

    def holder_of(self, file: str) -> str | None:
        """The path that it is, or is inside."""
        names = (name for spelling in self._spellings(file) for name in (spelling, *_parents(spelling)))
        return next((self._paths[name] for name in names if name in self._paths), None)

    def holders(self, files: Iterable[str]) -> dict[str, str]:
        """`holder_of` each that has one. A glob may match thousands, so most are ruled out by folder and name."""
        names = {os.path.basename(path) for path in self._paths}
        is_held = cache(lambda folder: self.holder_of(folder or ".") is not None)
        suspects = []
        for file in files:
            folder, slash, name = file.replace("/", os.sep).rpartition(os.sep)
            if name in names or is_held(folder or slash) or os.path.islink(file):
                suspects.append(file)
        return {file: path for file in suspects if (path := self.holder_of(file))}

    def _spellings(self, path: str) -> set[str]:
        """As written, and with links followed."""
        if scheme_of(path):
            return {path.rstrip("/").replace("/", os.sep)}
        folder, _, name = path.rpartition(os.sep)
        if folder not in self._folders or name in ("", ".", ".."):  # or else it is absolute already
            path = os.path.abspath(os.path.expanduser(path))
            folder, name = os.path.split(path)
            if folder not in self._folders:
                self._folders[folder] = os.path.join(os.path.realpath(folder), "")
        return {path, os.path.realpath(path) if os.path.islink(path) else self._folders[folder] + name}


def _parents(path: str) -> Iterator[str]:
    while path := path.rpartition(os.sep)[0]:
        yield path
