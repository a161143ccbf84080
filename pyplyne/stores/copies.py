"""Scratch files that last as long as the process: downloads, and text that had to be decoded or repaired."""

import atexit
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import count

from pyplyne.stores.findings import fingerprint
from pyplyne.stores.staging import Workspace

_numbers = count()
_copies: dict[tuple[str, str], tuple[object, str]] = {}


@cache
def _workspace() -> Workspace:
    workspace = Workspace(tempfile.gettempdir(), "pyplyne-copies")
    atexit.register(workspace.remove)
    return workspace


def scratch_path() -> str:
    return os.path.join(_workspace().folder, str(next(_numbers)))


def copy_of(file: str, recipe: str, write: Callable[[str], object], version: object = None) -> str:
    """A file that `write` derives from this one. When the original changes, the new copy takes the old one's place."""
    version = version or fingerprint(file)
    known, path = _copies.get((file, recipe)) or (None, scratch_path())
    if version is None or version != known:
        draft = scratch_path()
        try:
            write(draft)
            os.replace(draft, path)
        finally:
            with suppress(FileNotFoundError):
                os.remove(draft)
        _copies[file, recipe] = version, path
    return path
