"""Takes the hidden paths that a call wrote its outputs at out of what it returns, as nothing stays there."""

import io
import os
import pickle
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyplyne.diagnostics import with_hint
from pyplyne.stores.globs import STAGING_SUFFIX

_DEEPEST_CONTAINER = 3  # that is rebuilt around the same items. What lies deeper is found by pickling.


def with_paths_replaced(value: object, published: Mapping[str, str]) -> object:
    """`published` has the path to give for each staged one."""
    value = _replaced(value, published, _DEEPEST_CONTAINER)
    if not (held := _path_held(value, published)):
        return value
    with suppress(Exception):
        copy = _copied(value, published)
        if not (held := _path_held(copy, published)):
            return copy
    message = f"the call's result holds the temporary path of its output {held}, which is about to be moved"
    raise with_hint(ValueError(message), "return the path by itself, or use the output in a later statement")


def _replaced(value: Any, published: Mapping[str, str], depth: int = 0) -> Any:
    kind = type(value)
    if kind is str or isinstance(value, Path) or (kind is bytes and b"\0" not in value):
        text = before = os.fsdecode(value)
        for staged, path in published.items() if STAGING_SUFFIX in text else ():
            text = text.replace(staged, path).replace(os.path.dirname(staged), os.path.dirname(path) or os.curdir)
        return value if text == before else os.fsencode(text) if kind is bytes else kind(text)
    if depth and (kind in (list, tuple, dict) or (isinstance(value, tuple) and hasattr(value, "_make"))):
        old = value.values() if kind is dict else value
        new = [_replaced(each, published, depth - 1) for each in old]
        if any(one is not other for one, other in zip(old, new, strict=True)):
            return dict(zip(value, new, strict=True)) if kind is dict else getattr(kind, "_make", kind)(new)
    return value


def _path_held(value: object, published: Mapping[str, str]) -> str | None:
    """By the random name of its hidden folder, which lies two above its own."""
    search = _Search({os.fsencode(Path(staged).parts[-3]): path for staged, path in published.items()})
    try:
        pickle.dump(value, search, pickle.HIGHEST_PROTOCOL)
    except Exception:  # such as the file that it wrote, which can't be looked into
        return None
    return search.found


class _Search:
    """A file that keeps nothing, as a result may be large."""

    def __init__(self, paths: Mapping[bytes, str]) -> None:
        self._paths = paths
        self.found: str | None = None

    def write(self, data: Any) -> None:
        if isinstance(data, bytes):  # and not an array's buffer
            self.found = self.found or next((path for name, path in self._paths.items() if name in data), None)


def _copied(value: object, published: Mapping[str, str]) -> object:
    replacements: list[object] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            if (new := _replaced(part, published)) is part:
                return None
            replacements.append(new)
            return len(replacements) - 1

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, position: int) -> object:
            return replacements[position]

    Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    file.seek(0)
    return Unpickler(file).load()
