"""Takes back what a call has left in the user's modules.

A helper that reads a file once and keeps it would hide that file from the calls after the first. They would then stand
when it changes. So each call finds the modules as its key describes them.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from operator import is_
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from pyplyne.cache.installed import Namespace, is_local, namespace_of
from pyplyne.cache.values import SCALARS

_LARGE = 200  # a container with more items is data: it is only kept from growing, and isn't looked into
_MOST_PARTS = 5000  # those nearest to the variables come first
_ABSENT = object()
_UNCHANGING = SCALARS | {ModuleType}


class ModuleState:
    def __init__(self, variables: Iterable[tuple[Namespace, str]], functions: Iterable[object]) -> None:
        self._variables = [(namespace, name, namespace.get(name, _ABSENT)) for namespace, name in variables]
        self._lengths: list[tuple[Any, int]] = []
        self._copies: list[tuple[Any, list[Any]]] = []
        waiting = deque([*functions, *(value for _, _, value in self._variables)])
        seen: set[int] = set()
        while waiting and len(seen) < _MOST_PARTS:
            if type(part := waiting.popleft()) not in _UNCHANGING and id(part) not in seen:
                seen.add(id(part))
                waiting += self._note(part)

    def _note(self, part: Any) -> Iterator[object]:
        """Gives what it holds."""
        if isinstance(part, dict | list | set | tuple) and len(part) > _LARGE:
            self._lengths.append((part, len(part)))
        elif isinstance(part, tuple):
            yield from part
        elif isinstance(part, dict | list | set | CellType) or (isinstance(part, type) and _is_users(part)):
            self._copies.append((part, contents := _contents(part)))
            yield from contents
            yield from part.__bases__ if isinstance(part, type) else ()
        elif isinstance(part, FunctionType):
            yield from (part.__dict__, part.__defaults__, part.__kwdefaults__, part.__closure__)
        elif isinstance(part, MethodType):
            yield from (part.__func__, part.__self__)
        elif isinstance(part, staticmethod | classmethod):
            yield part.__func__
        elif _is_users(type(part)):
            yield from (type(part), getattr(part, "__dict__", None))

    def restore(self) -> None:
        for namespace, name, value in self._variables:
            if isinstance(namespace, dict) and namespace.get(name, _ABSENT) is not value:
                namespace.pop(name) if value is _ABSENT else namespace.update({name: value})
        for part, length in self._lengths:
            while len(part) > length and not isinstance(part, set):
                part.popitem() if isinstance(part, dict) else part.pop()
        for part, before in self._copies:
            if len(now := _contents(part)) != len(before) or not all(map(is_, now, before)):
                _put_back(part, before)


def _is_users(kind: type) -> bool:
    return is_local(namespace_of(kind))


def _contents(part: Any) -> list[Any]:
    """A mapping's keys and values take turns."""
    if isinstance(part, CellType):
        with suppress(ValueError):
            return [part.cell_contents]
        return []
    if isinstance(part, dict | type):
        return [each for pair in (vars(part) if isinstance(part, type) else part).items() for each in pair]
    return list(part)


def _put_back(part: Any, contents: list[Any]) -> None:
    if isinstance(part, CellType):
        for value in contents:
            part.cell_contents = value
    elif isinstance(part, list):
        part[:] = contents
    elif isinstance(part, set):
        part.intersection_update(contents)
        part.update(contents)
    elif isinstance(part, dict):
        part.clear()
        for key, value in zip(contents[::2], contents[1::2], strict=True):
            part[key] = value
    else:
        members = dict(zip(contents[::2], contents[1::2], strict=True))
        for name in vars(part).keys() - members.keys():
            type.__delattr__(part, name)
        for name, value in members.items():
            if vars(part).get(name, _ABSENT) is not value:
                type.__setattr__(part, name, value)
