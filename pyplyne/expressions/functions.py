"""The language's functions outside table verbs. Only aggregates and windows, which take a list, load Polars."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from pyplyne.catalogue import FUNCTIONS
from pyplyne.expressions import scalars


@cache
def __getattr__(name: str) -> Any:
    entry = FUNCTIONS.get(name)
    if entry is None:
        return getattr(scalars, name)
    if entry.kind == "value" or not entry.outside_verbs:
        return scalars.implementation(entry)

    def call(values: Iterable[Any], *arguments: Any, **options: Any) -> Any:
        from pyplyne.expressions.scope import apply_to_values

        return apply_to_values(name, values, *arguments, **options)

    return scalars.or_columns(scalars.named(name, call))
