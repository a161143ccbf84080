"""Which files a folder or a glob stands for, on this machine and in a bucket alike."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fnmatch import translate
from functools import lru_cache

from pyplyne.dag.places import is_pattern

STAGING_SUFFIX = ".pyplyne-tmp"


class FileTree(ABC):
    """The current folder, or the top of a bucket, is ""."""

    @abstractmethod
    def entries(self, folder: str) -> tuple[list[str], list[str]]:
        """The names of its files and of its folders."""

    @abstractmethod
    def is_file(self, path: str) -> bool: ...

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abstractmethod
    def split(self, path: str) -> tuple[str, str]: ...

    @abstractmethod
    def join(self, folder: str, name: str) -> str: ...

    @abstractmethod
    def fits(self, name: str, pattern: str) -> bool: ...

    def leads_back(self, folder: str) -> bool:
        """Whether it is a link to a folder above it, where a walk would never end."""
        return False

    def is_link(self, folder: str) -> bool:
        return False

    def files(self, path: str) -> list[str]:
        """In name order. A folder that exists is never a pattern."""
        if self.is_folder(path):
            return sorted(self._data_files(path))
        folder, parts = path, list[str]()
        while not parts or (is_pattern(folder) and not self.is_folder(folder)):
            folder, name = self.split(folder)
            parts.insert(0, name)
        return sorted(set(self._matches(folder, parts)))

    def _data_files(self, folder: str) -> Iterator[str]:
        files, folders = self.entries(folder)
        yield from (self.join(folder, name) for name in files if _is_data(name))
        for inner in (self.join(folder, name) for name in folders if _is_data(name)):
            if not self.is_link(inner):
                yield from self._data_files(inner)

    def _matches(self, folder: str, parts: list[str]) -> Iterator[str]:
        part, *rest = parts
        files, folders = self._named(folder, part)
        if part == "**":
            yield from self._matches(folder, rest or ["*"])
            for inner in (self.join(folder, name) for name in folders):
                yield from () if self.leads_back(inner) else self._matches(inner, parts)
            return
        if not rest:
            start = self.join(folder, "")
            yield from (start + name for name in files if not _is_marker(name))
        for name in folders:
            if any(rest):
                yield from self._matches(self.join(folder, name), rest)
            elif "=" in name or name.endswith(".parquet"):  # a partition, or a table as Spark writes it
                yield from self._data_files(self.join(folder, name))

    def _named(self, folder: str, part: str) -> tuple[list[str], list[str]]:
        """The files and folders in it that fit one part of a pattern."""
        if not is_pattern(part):
            path = self.join(folder, part)
            return [part] * self.is_file(path), [part] * (bool(part) and self.is_folder(path))

        def fitting(names: Iterable[str]) -> list[str]:
            shown = (name for name in names if part.startswith(".") or not name.startswith("."))
            return [name for name in shown if self.fits(name, part) and not _is_ours(name)]

        with suppress(FileNotFoundError, NotADirectoryError):  # one that can't be listed may hold matches
            files, folders = self.entries(folder)
            return fitting(files), fitting(folders)
        return [], []


class LocalTree(FileTree):
    def entries(self, folder: str) -> tuple[list[str], list[str]]:
        files, folders = list[str](), list[str]()
        with os.scandir(folder or ".") as found:
            for entry in found:
                (folders if entry.is_dir() else files).append(entry.name)
        return files, folders

    def is_file(self, path: str) -> bool:
        return os.path.lexists(path) and not os.path.isdir(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def split(self, path: str) -> tuple[str, str]:
        return os.path.split(path)

    def join(self, folder: str, name: str) -> str:
        return os.path.join(folder, name)

    def fits(self, name: str, pattern: str) -> bool:
        return bool(_matcher(pattern)(os.path.normcase(name)))

    def is_link(self, folder: str) -> bool:
        return os.path.islink(folder)

    def leads_back(self, folder: str) -> bool:
        if not os.path.islink(folder):
            return False
        target, above = os.path.join(os.path.realpath(folder), ""), os.path.abspath(folder)
        while above != (above := os.path.dirname(above)):
            if os.path.join(os.path.realpath(above), "").startswith(target):
                return True
        return False


@lru_cache(maxsize=256)
def _matcher(pattern: str) -> Callable[[str], object]:
    return re.compile(translate(os.path.normcase(pattern))).match


def _is_marker(name: str) -> bool:
    """Excel's lock files, and what Spark and Hadoop leave beside their data."""
    return name.startswith("~$") or name == "_SUCCESS" or name.endswith("_$folder$")


def _is_data(name: str) -> bool:
    return not (name.startswith(".") or (name.startswith("_") and "=" not in name) or _is_marker(name))


def _is_ours(name: str) -> bool:
    return name == ".pyplyne" or name.endswith(STAGING_SUFFIX)
