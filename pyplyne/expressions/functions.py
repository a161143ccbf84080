"""The language's functions outside table verbs. Only aggregates and windows, which take a list, load Polars."""

import builtins
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any

from pyplyne.catalogue import FUNCTIONS
from pyplyne.expressions import macros, scalars
from pyplyne.expressions.scalars.wrappers import named, or_columns


@cache
def __getattr__(name: str) -> Any:
    entry = FUNCTIONS.get(name)
    if entry and entry.selects:
        return getattr(import_module("pyplyne.expressions.selectors"), name)
    if entry and not entry.outside_verbs and not hasattr(builtins, name):
        return named(name, lambda *given, **options: _in_a_macro(name, given, options))
    if entry is None:
        raise AttributeError(name)
    if entry.kind == "value" or not entry.outside_verbs:
        return scalars.implementation(entry)

    def call(values: Iterable[Any], *arguments: Any, **options: Any) -> Any:
        from pyplyne.expressions.scope import apply_to_values

        return apply_to_values(name, values, *arguments, **options)

    return or_columns(named(name, call))


def _in_a_macro(name: str, given: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if not macros.in_verb():
        raise TypeError(f"{name} has no meaning here: only a table verb can call this lambda")
    return macros.expand(lambda scope: scope.function(name, *given, **options))
