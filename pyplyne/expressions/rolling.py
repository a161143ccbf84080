"""Aggregates over the latest rows, or the latest stretch of time."""

import math
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import polars as pl

from pyplyne.catalogue import types
from pyplyne.diagnostics import with_hint
from pyplyne.expressions.aggregates import addends, checked_total, each_row
from pyplyne.expressions.column import Column
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.literals import whole_number
from pyplyne.expressions.scalars.time import Months
from pyplyne.plan.dtypes import decimal_type, last_place, scale_of

_LONGEST = timedelta(days=100_000)  # Polars counts a window in 64 bits of nanoseconds


def rolling_sum(draft: Draft, x: Any, n: Any, min_rows: Any = None) -> pl.Expr:
    value = each_row(draft, x)
    if value.kind == "decimal":
        return _in_units(value, lambda units: _rolled(draft, "sum", units, n, min_rows))
    return checked_total(_rolled(draft, "sum", addends(value), n, min_rows), value)


def rolling_mean(draft: Draft, x: Any, n: Any, min_rows: Any = None) -> pl.Expr:
    return _rolled(draft, "mean", each_row(draft, x).to(pl.Float64), n, min_rows)


def _extreme(kind: str) -> Callable[..., pl.Expr]:
    def function(draft: Draft, x: Any, n: Any, min_rows: Any = None) -> pl.Expr:
        value = each_row(draft, x)
        if value.kind == "decimal":
            return _in_units(value, lambda units: _rolled(draft, kind, units, n, min_rows))
        found = _rolled(draft, kind, value.to(pl.Int64) if value.kind == "null" else value.expr, n, min_rows)
        if value.kind != "float":
            return found
        # As in `min` and `max`, NaN counts only where there is nothing else.
        numbers = _rolled(draft, kind, value.expr.fill_nan(None), n, 1).expr
        return pl.when(found.expr.is_not_null()).then(numbers.fill_null(math.nan))

    return function


rolling_min, rolling_max = _extreme("min"), _extreme("max")


def _in_units(value: Column, roll: Callable[[pl.Expr], Column]) -> pl.Expr:
    """Polars rolls no decimals, so it gets their smallest units."""
    scale = scale_of(value.dtype)
    return roll(value.expr.to_physical()).to(decimal_type(0)) * last_place(scale)


def _rolled(draft: Draft, kind: str, values: pl.Expr, n: Any, min_rows: Any) -> Column:
    least = None if min_rows is None else whole_number(min_rows, "min_rows", least=1)
    if isinstance(n.count if isinstance(n, Months) else n, Column):
        raise TypeError("the length of a window can't come from a column")
    if isinstance(n, timedelta | Months):
        clock = _clock(draft)
        rolled = getattr(values, f"rolling_{kind}_by")(clock.expr, _length(n, clock), min_samples=least or 1)
        return draft.window(rolled, ordered=False)  # Polars sorts by the clock itself, and ties count for each other
    size = whole_number(n, "the number of rows", least=1)
    if least and least > size:
        raise ValueError(f"min_rows is {least}, but the window has only {size} rows")
    return draft.window(getattr(values, f"rolling_{kind}")(size, min_samples=least or size))


def _clock(draft: Draft) -> Column:
    """The key that a stretch of time is measured along."""
    hint = "write mutate(week = rolling_sum(x, days(7)), order=day)"
    if not draft.order or draft.order[0][1]:
        raise with_hint(TypeError("a window of time needs order= with a date or datetime, going up"), hint)
    key = draft.wrap(draft.order[0][0])
    if key.kind not in (*types.MOMENTS, "null"):
        error = TypeError(f"a window of time needs order= with a date or datetime, not {types.describe(key.kind)}")
        raise with_hint(error, types.PARSE_DATE if key.kind == "str" else hint)
    return draft.wrap(key.to(pl.Date)) if key.kind == "null" else key


def _length(n: timedelta | Months, clock: Column) -> str:
    """In Polars' notation. Its "d" would follow a zone's clock, where our day is 24 hours."""
    rough = timedelta(days=31) * min(max(n.count, 0), 10_000) if isinstance(n, Months) else n
    if not timedelta(0) < rough <= _LONGEST:
        raise ValueError(f"a window must be longer than nothing and at most {_LONGEST.days:,} days, not {n}")
    if isinstance(n, Months):
        return f"{n.count}mo"
    coarse = "d" if clock.kind == "date" else "ms" if getattr(clock.dtype, "time_unit", None) == "ms" else "us"
    tick = {"d": timedelta(days=1), "ms": timedelta(milliseconds=1), "us": timedelta(microseconds=1)}[coarse]
    return f"{-(-n // tick)}{coarse}"
