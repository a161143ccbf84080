"""A run that changes no output. Whatever publishes one asks `withholds` first."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from pyplyne.stores.pathset import PathSet


class Setting(NamedTuple):
    """One thing about how or where rows are written."""

    shown: str
    identity: object  # equal only where the effect is


class WrittenTable(NamedTuple):
    location: object  # a `locations.Location`
    label: str
    table: object  # the plan that the writer was given
    adds_rows: bool  # it may keep those of an earlier write
    settings: Callable[[], dict[str, Setting]] = dict  # to be asked after the run, when types are certain


class Preview:
    """Local files get stand-ins under `folder`, at their real paths, for later readers. Other outputs get none."""

    def __init__(self, folder: str, *, keeps_tables: bool = False) -> None:
        self.folder, self.keeps_tables = os.path.realpath(folder), keeps_tables
        self.tables: list[WrittenTable] = []
        self.files: list[str] = []  # the real paths that have stand-ins
        self.paths = PathSet()  # the same
        self.others: list[object] = []  # the `locations.Location` of each other output
        self.warnings: set[str] = set()  # those that have been given
        # Most outputs are never read back, and making their folders is a large part of a unit test's time.
        self._unplaced: list[tuple[str, str]] = []
        self._is_asked = False

    def keep_file(self, real_path: str, staged: str) -> None:
        os.rename(staged, kept := os.path.join(self.folder, str(len(self.files))))
        self._unplaced.append((real_path, kept))
        self.files.append(real_path)
        self.paths.add(real_path)
        if self._is_asked:
            self._place()

    def stand_in(self, path: str) -> str:
        self._is_asked = True
        self._place()
        return self._mirrored(path)

    def _place(self) -> None:
        for real_path, kept in self._unplaced:
            shutil.rmtree(stand_in := self._mirrored(real_path), ignore_errors=True)
            os.makedirs(os.path.dirname(stand_in), exist_ok=True)
            os.replace(kept, stand_in)
        self._unplaced.clear()

    def _mirrored(self, path: str) -> str:
        drive, rest = os.path.splitdrive(os.path.realpath(path))
        return os.path.join(self.folder, "files", drive.strip(":\\"), rest.lstrip(os.sep))

    def as_written(self, path: str) -> str:
        """Where to find what a real run would have at this path by now."""
        return self.stand_in(path) if self.paths.holder_of(path) else path


_UNSET = object()
_current: ContextVar[object] = ContextVar("preview", default=_UNSET)
_running: list[Preview] = []


def current_preview() -> Preview | None:
    found = _current.get()
    return found if isinstance(found, Preview) else None


@contextmanager
def previewing(preview: Preview | None) -> Iterator[None]:
    """None is for a run that writes."""
    token = _current.set(preview)
    _running.extend([preview] if preview else [])
    try:
        yield
    finally:
        _current.reset(token)
        if preview:
            _running.remove(preview)


def withholds(output: object, staged: str | None = None) -> bool:
    """If so, the output must stay as it is.

    It is a `locations.Location`, or a local path with the file or folder that was `staged` to take its place.
    """
    if _running and _current.get() is _UNSET:  # a thread doesn't say which run started it
        raise RuntimeError("a writer can't be called from another thread during a run that writes nothing")
    if not (preview := current_preview()):
        return False
    if not isinstance(output, str):
        preview.others.append(output)
    elif staged:
        preview.keep_file(output, staged)
    return True


def as_written(path: str) -> str:
    preview = current_preview()
    return preview.as_written(path) if preview else path
