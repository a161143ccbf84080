"""What a method did to its receiver, as data that does the same to an equal object.

Each part is changed in place, as other variables may hold it too.
"""

from collections.abc import Sequence
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from pyplyne.cache.digests import Digester

_FIXED = (type(None), int, float, complex, str, bytes, type, FunctionType, BuiltinFunctionType, ModuleType)
_CONTAINERS = (list, dict, set)


def parts_of(receiver: object) -> list[object]:
    """All in it that could change, in an order that equal objects share."""
    parts: dict[int, object] = {}
    waiting = [receiver]
    while waiting:
        part = waiting.pop()
        if type(part) is tuple:
            waiting += part
        elif not (isinstance(part, _FIXED) or id(part) in parts):
            parts[id(part)] = part
            if _is_open(part):
                waiting += part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
                waiting += getattr(part, "__dict__", {}).values()
    return list(parts.values())


def _is_open(part: object) -> bool:
    """Whether its items and attributes are all there is to it."""
    kind = type(part)
    return kind in _CONTAINERS or (
        kind.__new__ is object.__new__ and not any(vars(base).get("__slots__") for base in kind.__mro__)
    )


class Watched:
    """A receiver, from before the call."""

    def __init__(self, parts: Sequence[object], digest_of: Digester) -> None:
        self._parts, self._digest_of = parts, digest_of
        self._closed = {id(part): digest_of(part) for part in parts if not _is_open(part)}

    def states(self) -> list[tuple[object, object]] | None:
        """Each part with what it now holds. None if one has changed in a way that can't be repeated."""
        found: list[tuple[object, object]] = []
        for part in self._parts:
            if id(part) not in self._closed:
                found.append(
                    (part, part.copy() if isinstance(part, _CONTAINERS) else dict(getattr(part, "__dict__", {})))
                )
            elif (before := self._closed[id(part)]) is None:
                return None
            elif before != self._digest_of(part):
                if (state := _closed_state(part)) is None:
                    return None
                found.append((part, state))
        return found


def _closed_state(part: Any) -> object:
    if hasattr(part, "__array_interface__"):
        return part.copy()
    reduced: Any = part.__reduce_ex__(2) if hasattr(part, "__setstate__") else ()
    return reduced[2] if len(reduced) == 3 else None


def restore(states: Sequence[tuple[Any, Any]]) -> None:
    for part, state in states:
        if type(part) is list or (hasattr(part, "__array_interface__") and not _is_open(part)):
            part[slice(None) if type(part) is list else ...] = state
        elif _is_open(part):
            contents = part if isinstance(part, dict | set) else getattr(part, "__dict__", {})
            contents.clear()
            contents.update(state)
        else:
            part.__setstate__(state)
