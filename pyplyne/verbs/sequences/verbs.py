"""The verbs that work on any items. None of them changes its input."""

import functools
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from pyplyne.diagnostics import with_hint
from pyplyne.verbs.sequences.convert import as_iterable, as_list, is_any_table
from pyplyne.verbs.sequences.fields import ABSENT, Rows
from pyplyne.verbs.sequences.records import apply, require_function


def map_items(items: Any, function: Any) -> list[Any]:
    return apply(function, Rows(items), "map")


def filter_items(items: Any, test: Any) -> list[Any]:
    return apply(test, Rows(items), "filter")


def flat_map(items: Any, function: Any) -> list[Any]:
    flat: list[Any] = []
    for number, part in enumerate(apply(function, Rows(items), "flat_map"), 1):
        if is_any_table(part):
            flat += as_iterable(part)
        elif isinstance(part, Iterable) and not isinstance(part, str | bytes | Mapping):
            flat += part
        elif part is not None:
            error = TypeError(f"flat_map expects a sequence for each row, but row {number} gave {type(part).__name__}")
            raise with_hint(error, "for one result a row, use map")
    return flat


def reduce_items(items: Any, function: Any, initial: Any = ABSENT) -> Any:
    require_function(function, "reduce")
    items = as_list(items)
    if initial is not ABSENT:
        return functools.reduce(function, items, initial)
    if not items:
        raise with_hint(TypeError("reduce got an empty sequence and no initial value"), "write reduce(f, 0)")
    return functools.reduce(function, items)


def head_items(items: Any, n: Any = 5) -> list[Any]:
    if not hasattr(n, "__index__") or isinstance(n, bool) or n < 0:
        raise ValueError(f"head takes a number of rows, not {n!r}")
    return list(islice(as_iterable(items), n))
