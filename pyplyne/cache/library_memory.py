"""The files that installed code has read for one call and may have kept, so that the next needn't open them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType, ModuleType
from typing import Any

from pyplyne import observation
from pyplyne.cache.installed import Namespace, is_local
from pyplyne.cache.observed import is_system
from pyplyne.observation.accesses import absolute

_MEMO = type(cache(int))
_LONGEST_PATH = 4096
_kept: dict[str, set[str]] = {}  # by the form of the calls that were given them, or "" if none was


@contextmanager
def watching_libraries(seen: observation.Observation, form: str, arguments: Iterable[object]) -> Iterator[None]:
    """Inside the observation of a call, which comes to depend on such files as though it had read them."""
    holders: dict[int, tuple[Namespace, object, set[str]]] = {}

    def keep(path: str) -> None:
        _kept.setdefault(form if path in given else "", set()).add(path)

    def opening(path: str, frame: FrameType | None) -> None:
        if is_system(path):
            return
        while frame and frame.f_globals.get("__name__") != "pyplyne.context":  # where the call began
            namespace = frame.f_globals
            if namespace.get("__name__") == "importlib._bootstrap":  # what an import reads goes with the code
                return
            if id(namespace) not in holders and _is_library(namespace):
                holders[id(namespace)] = namespace, _outline(namespace), set()
            if id(namespace) in holders:
                holders[id(namespace)][2].add(path)
                if _is_memoised(frame):
                    keep(path)
            frame = frame.f_back

    texts = (os.fsdecode(each) for each in arguments if isinstance(each, str | os.PathLike))
    given = {absolute(text) for text in texts if 0 < len(text) < _LONGEST_PATH and "\0" not in text}
    seen.on_read = opening
    seen.assumed = given.union(*(paths for other, paths in _kept.items() if other != form))
    try:
        yield
    finally:
        seen.on_read = None
        for namespace, outline, paths in holders.values():
            if _outline(namespace) != outline:
                for path in paths:
                    keep(path)


def _is_library(namespace: Namespace) -> bool:
    package = str(namespace.get("__name__")).partition(".")[0]
    return bool(namespace.get("__spec__")) and package not in ("pyplyne", "importlib") and not is_local(namespace)


def _is_memoised(frame: FrameType) -> bool:
    """Whether its function is under `functools.cache`."""
    first, *rest = frame.f_code.co_qualname.split(".")
    found = frame.f_globals.get(first)
    for name in rest:
        found = vars(found).get(name) if isinstance(found, type) else None
    return type(found.__func__ if isinstance(found, staticmethod | classmethod) else found) is _MEMO


def _outline(namespace: Namespace) -> object:
    """Changes when the module takes in a value: in a variable, a container, or an attribute of one of these."""
    return [
        (id(value), _size(value), [(id(each), _size(each)) for each in _attributes(value)])
        for name, value in list(namespace.items())
        if not (name.startswith("__") or issubclass(type(value), ModuleType | int))
    ]


def _attributes(value: object) -> list[object]:
    try:
        return list(object.__getattribute__(value, "__dict__").values())
    except AttributeError:
        return []


def _size(value: Any) -> int:
    return len(value) if issubclass(type(value), dict | list | set) else 0
