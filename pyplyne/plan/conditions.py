"""The simple part of a filter, in a form that a database can be asked for.

A condition is a bound: it holds for every row that the filter keeps, and perhaps for more. What can't be said is left
out, and None holds for every row. The filter itself still runs, so nothing rests on a condition being exact.
"""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

import polars as pl

from pyplyne.plan.polars_internals import is_larger_than, is_volatile, may_fail, outermost

_MOST_NODES = 400  # of an expression that is looked at
_MOST_VALUES = 2000  # of one condition, far below any database's limit on parameters
_SYMBOLS = {"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_OPPOSITE = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class ColumnTest(NamedTuple):
    """Only IS NULL holds for a null."""

    column: str
    operator: str  # in SQL's spelling: a comparison, IN, NOT IN, IS NULL or IS NOT NULL
    values: tuple[Any, ...] = ()


class Junction(NamedTuple):
    word: Literal["AND", "OR"]
    parts: "tuple[ColumnTest | Junction, ...]"
    size: int  # how many values and tests it has


Condition = ColumnTest | Junction | None


def all_of(parts: Iterable[Condition]) -> Condition:
    return _junction("AND", [part for part in parts if part])


def any_of(parts: Iterable[Condition]) -> Condition:
    parts = list(parts)
    return _junction("OR", [part for part in parts if part]) if all(parts) else None


def _junction(word: Literal["AND", "OR"], parts: list[ColumnTest | Junction]) -> Condition:
    flat = [inner for part in parts for inner in (part.parts if _is(word, part) else [part])]  # type: ignore[union-attr]
    flat = list(dict.fromkeys(flat))
    size = sum(part.size if isinstance(part, Junction) else len(part.values) + 4 for part in flat)
    if not flat or size > _MOST_VALUES:
        return None
    return flat[0] if len(flat) == 1 else Junction(word, tuple(flat), size)


def _is(word: str, condition: Condition) -> bool:
    return isinstance(condition, Junction) and condition.word == word


def mapped(condition: Condition, change: Callable[[ColumnTest], Condition]) -> Condition:
    if isinstance(condition, Junction):
        return (all_of if condition.word == "AND" else any_of)(mapped(part, change) for part in condition.parts)
    return condition and change(condition)


def implies(narrow: Condition, wide: Condition) -> bool:
    """False where that doesn't show from their form."""
    if wide is None or narrow == wide:
        return True
    if isinstance(narrow, Junction) and narrow.word == "OR":
        return all(implies(part, wide) for part in narrow.parts)
    if isinstance(wide, Junction):
        return (all if wide.word == "AND" else any)(implies(narrow, part) for part in wide.parts)
    return isinstance(narrow, Junction) and any(implies(part, wide) for part in narrow.parts)


def condition_of(expr: pl.Expr) -> Condition:
    """For an expression in which each row's result depends on that row alone."""
    return None if is_larger_than(expr, _MOST_NODES) else all_of([_where_it_is(True, expr)])


def _where_it_is(outcome: bool, expr: pl.Expr) -> Condition:
    """Both outcomes exclude null, so that `not` is a matter of asking for the other."""
    name, inputs = outermost(expr)
    match name, inputs:
        case "Column", _:
            return ColumnTest(expr.meta.output_name(), "=", (outcome,))
        case "Not", [inner]:
            return _where_it_is(not outcome, inner)
        case "And" | "Or" | "AllHorizontal" | "AnyHorizontal", _:
            parts: list[Condition] = []
            for part in inputs:  # to leave out rows for a later part would hide the failure of an earlier one
                parts.append(None if any(map(may_fail, inputs[: len(parts)])) else _where_it_is(outcome, part))
            return (all_of if (name in ("And", "AllHorizontal")) == outcome else any_of)(parts)
        case "IsNull" | "IsNotNull", [inner] if inner.meta.is_column():
            return ColumnTest(inner.meta.output_name(), "IS NULL" if (name == "IsNull") == outcome else "IS NOT NULL")
        case "IsIn", [inner, listed] if inner.meta.is_column() and outermost(listed)[0] == "Implode":
            values = _values(outermost(listed)[1][0])
            return ColumnTest(inner.meta.output_name(), "IN" if outcome else "NOT IN", values) if values else None
        case _, [left, right] if name in _SYMBOLS:
            symbol = _SYMBOLS[name] if outcome else _OPPOSITE[_SYMBOLS[name]]
            if right.meta.is_column():
                left, right, symbol = right, left, _MIRRORED.get(symbol, symbol)
            if left.meta.is_column() and len(values := _values(right)) == 1:
                return ColumnTest(left.meta.output_name(), symbol, values)
    return None


def _values(expr: pl.Expr) -> tuple[Any, ...]:
    """Those of an expression that reads no column, if Python holds them exactly and none is null."""
    if expr.meta.root_names() or expr.meta.has_multiple_outputs() or is_volatile(expr):
        return ()
    try:
        values = pl.select(expr).to_series()
        if len(values) > _MOST_VALUES or values.has_nulls() or values.dtype.is_nested():
            return ()
        if isinstance(values.dtype, pl.Datetime):
            if (values.dt.nanosecond() % 1000 != 0).any() or not values.dt.year().is_between(2, 9998).all():
                return ()
            values = values.dt.convert_time_zone("UTC") if values.dtype.time_zone else values
        elif values.dtype == pl.Date and not values.dt.year().is_between(1, 9999).all():
            return ()
        return tuple(values)
    except pl.exceptions.PolarsError:  # the filter will say so, and where
        return ()
