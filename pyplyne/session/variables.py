"""A session's values, and what the compiler is to know of each."""

from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any

from pyplyne.catalogue import Shape
from pyplyne.compiler.program import Binding, Holds
from pyplyne.expressions.scalars.wrappers import hides_function
from pyplyne.runtime.inspection import is_table, shape_of


def binding_of(value: object) -> Binding:
    holds: Holds = "function" if hides_function(value) else "unknown"
    return Binding(shape_of(value), "table" if is_table(value) else "module" if type(value) is ModuleType else holds)


def _identity(value: object) -> tuple[int, type]:
    """Holding the value itself would keep a table in memory after Python code has deleted it."""
    return id(value), type(value)


class Variables:
    """Python code may change `env` at any time. A value that it put there is judged by its type."""

    def __init__(self, env: dict[str, Any], hosts_own: Mapping[str, object] | None = None) -> None:
        """`hosts_own` is what a notebook keeps in `env` for itself, such as `In` and `Out`."""
        self.env = env
        self._hosts_own = {} if hosts_own is None else hosts_own
        self._assigned: set[str] = set()  # by a snippet
        self._known: dict[str, tuple[tuple[int, type], Binding]] = {}
        self._shapes: dict[str, Shape] = {}

    def declare(self, name: str, binding: Binding) -> None:
        """Holds for as long as the name keeps its present value."""
        self._assigned.add(name)
        self._note(name, binding)

    def _note(self, name: str, binding: Binding) -> None:
        self._known[name] = _identity(self.env[name]), binding
        self._shapes.pop(name, None)
        if binding.shape and not name.startswith("__"):
            self._shapes[name] = binding.shape

    def bindings(self, names: Iterable[str]) -> dict[str, Binding]:
        """Of those names that are variables of the program and have a value."""
        found = {}
        for name in names:
            if name not in self.env:
                self._known.pop(name, None)
                self._shapes.pop(name, None)
                continue
            if name not in self._known or self._known[name][0] != _identity(self.env[name]):
                self._note(name, binding_of(self.env[name]))
            if name in self._assigned or not self._is_hosts(name):
                found[name] = self._known[name][1]
        return found

    def _is_hosts(self, name: str) -> bool:
        """Python reserves names like `__name__` for itself."""
        reserved = name.startswith("__") and name.endswith("__")
        return reserved or (name in self._hosts_own and self._hosts_own[name] is self.env[name])

    def all_bindings(self) -> dict[str, Binding]:
        found = self.bindings([*self.env, *self._known.keys() - self.env.keys()])
        return {name: binding for name, binding in found.items() if not name.startswith("__")}

    def shapes(self) -> dict[str, Shape]:
        """Looks at every name only if some came or went unseen."""
        if len(self._known) != len(self.env):
            self.all_bindings()
        return self._shapes.copy()
