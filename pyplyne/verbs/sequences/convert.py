"""From Python's values to sequences."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from functools import lru_cache
from itertools import chain, tee
from traceback import walk_stack
from typing import Any

from pyplyne.compiler.program import LIBRARY
from pyplyne.diagnostics import with_hint


def as_seq(value: Any) -> Any:
    """`seq value`. An iterator becomes a list, so that it can be read twice."""
    items = as_iterable(value)
    return list(items) if isinstance(items, Iterator) else items


def as_list(value: Any) -> list[Any]:
    return value if type(value) is list else list(as_iterable(value))


def as_iterable(value: Any) -> Iterable[Any]:
    if type(value) is list:
        return value
    if is_any_table(value):
        from pyplyne.plan.conversion import as_df
        from pyplyne.verbs.tables.convert import to_rows

        return to_rows(as_df(value))
    if isinstance(value, Mapping):
        raise _not_a_sequence("mapping", "use its .items(), .keys() or .values(), or put one record in a list")
    if isinstance(value, str | bytes):
        raise _not_a_sequence(type(value).__name__, "use .split() or .splitlines(), or list(text) for its characters")
    if not isinstance(value, Iterable) and not hasattr(type(value), "__getitem__"):
        raise _not_a_sequence(type(value).__name__, "give a list, such as seq [1, 2, 3]")
    items: Iterable[Any] = value
    return _from_the_start(items) if isinstance(items, Iterator) else items


def _from_the_start(iterator: Iterator[Any]) -> Iterator[Any]:
    """Where a variable holds the iterator, each `seq` of it sees all its items, and reads no further than it must."""
    variables = next((frame.f_globals for frame, _ in walk_stack(sys._getframe()) if LIBRARY in frame.f_globals), {})
    name = next((name for name, value in variables.items() if value is iterator), None)
    if name is None:
        return iterator
    replays = variables[LIBRARY].replays  # they last as long as the run or session
    if name not in replays or replays[name][0] is not iterator:
        replays[name] = iterator, tee(chain(iterator), 1)[0]  # `chain` stays exhausted, which a file may not
    return copy(replays[name][1])  # type: ignore[no-any-return]


def is_any_table(value: object) -> bool:
    """A plan, or a table that Arrow can read, such as Polars' or pandas'."""
    return _is_table_type(type(value))  # type: ignore[arg-type]


@lru_cache
def _is_table_type(kind: type) -> bool:
    if hasattr(kind, "columns") and (hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__dataframe__")):
        return True
    if "polars" not in sys.modules:  # so no plan can exist
        return False
    from polars import LazyFrame

    from pyplyne.plan.table import Table

    return issubclass(kind, Table | LazyFrame)


def computed(value: object) -> object:
    """A plan's rows. Any other value passes."""
    if not is_any_table(value):
        return value
    from pyplyne.executor.boundary import concrete

    return concrete(value)


def _not_a_sequence(found: str, hint: str) -> TypeError:
    return with_hint(TypeError(f"seq annotation expects iterable data, got {found}"), hint)
