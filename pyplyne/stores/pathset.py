"""A set of files and folders that can say quickly whether a path touches any of them."""

import os
from collections.abc import Iterable, Iterator

from pyplyne.dag.places import is_pattern, overlaps


class PathSet:
    """None stands for a place that isn't a known local path, and may be anything."""

    def __init__(self, paths: Iterable[str | None] = ()) -> None:
        self._paths: set[str] = set()
        self._folders: dict[str, str] = {}  # each folder that holds a path, and where it really is
        self._above: set[str] = set()
        self._unknown = False
        for path in paths:
            self.add(path)

    def add(self, path: str | None) -> None:
        if path is None or "://" in path:
            self._unknown = True
            return
        for spelling in self._spellings(path):
            self._paths.add(spelling)
            if os.path.dirname(spelling) not in self._above:
                self._above.update(_parents(spelling))

    def touches(self, path: str | None) -> bool:
        """`path` may be a file, a folder or a pattern."""
        if self._unknown or not self._paths or path is None or "://" in path:
            return self._unknown or bool(self._paths)
        return self.covers(path) or any(
            spelling in self._above
            or (is_pattern(spelling) and any(overlaps(known, spelling) for known in self._paths))
            for spelling in self._spellings(path)
        )

    def covers(self, file: str) -> bool:
        """Whether it is one of the paths, or inside one."""
        return any(name in self._paths or not self._paths.isdisjoint(_parents(name)) for name in self._spellings(file))

    def _spellings(self, path: str) -> set[str]:
        """As written, and with links followed."""
        path = os.path.abspath(os.path.expanduser(path))
        folder, name = os.path.split(path)
        if folder not in self._folders:
            self._folders[folder] = os.path.realpath(folder)
        return {path, os.path.realpath(path) if os.path.islink(path) else os.path.join(self._folders[folder], name)}


def _parents(path: str) -> Iterator[str]:
    while path := path.rpartition(os.sep)[0]:
        yield path
