"""Functions whose value depends on the rows around."""

from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.expressions.aggregates import addends, checked_total, each_row, sort_key
from pyplyne.expressions.column import Column, Descending
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.literals import unify, whole_number
from pyplyne.plan.dtypes import decimal_type, scale_of


def _row_numbers() -> pl.Expr:
    return pl.int_range(1, pl.len().cast(pl.Int64) + 1, dtype=pl.Int64)


def desc(draft: Draft, x: Any) -> Descending:
    return Descending(draft.column_or_value(x))


def row_number(draft: Draft) -> pl.Expr:
    return draft.window(_row_numbers())


def rank(draft: Draft, x: Any = ..., *, dense: bool = False) -> pl.Expr:
    if x is not ...:
        key = each_row(draft, x.key if isinstance(x, Descending) else x)
        values, descending = sort_key(draft.wrap(key.text) if key.kind == "null" else key, isinstance(x, Descending))
        ranks = values.rank("dense" if dense else "min", descending=descending)
        return draft.window(ranks.cast(pl.Int64), ordered=False)
    if not draft.order:
        raise with_hint(TypeError("rank needs something to rank by"), "write rank(x), rank(desc(x)) or add order=")
    starts = pl.any_horizontal(_row_numbers() == 1, *(key.ne_missing(key.shift()) for key, _ in draft.order))
    return draft.window(starts.cast(pl.Int64).cum_sum() if dense else (starts * _row_numbers()).cum_max())


def lag(draft: Draft, x: Any, n: Any = 1, default: Any = None) -> pl.Expr:
    steps, value = whole_number(n, "the number of rows"), each_row(draft, x)
    shifted = draft.window(value.expr.shift(steps))
    if default is None:
        return shifted
    inside = draft.window(value.expr.is_null().shift(steps)).expr.is_not_null()
    found, missing = unify([shifted, draft.lift(default)], "default=")
    return pl.when(inside).then(found).otherwise(missing)


def lead(draft: Draft, x: Any, n: Any = 1, default: Any = None) -> pl.Expr:
    return lag(draft, x, -whole_number(n, "the number of rows"), default)


def cumsum(draft: Draft, x: Any) -> pl.Expr:
    values = draft.wrap(addends(each_row(draft, x)))
    return checked_total(draft.window(values.expr.fill_null(pl.lit(0).cast(values.dtype)).cum_sum()))


def _sizes(n: Any, min_rows: Any) -> dict[str, Any]:
    size = whole_number(n, "the number of rows", least=1)
    least = size if min_rows is None else whole_number(min_rows, "min_rows", least=1)
    if least > size:
        raise ValueError(f"min_rows is {least}, but the window has only {size} rows")
    return {"window_size": size, "min_samples": least}


def rolling_sum(draft: Draft, x: Any, n: Any, min_rows: Any = None) -> pl.Expr:
    value: Column = each_row(draft, x)
    if value.kind != "decimal":
        return checked_total(draft.window(addends(value).rolling_sum(**_sizes(n, min_rows))))
    scale = scale_of(value.dtype)  # Polars has no rolling sum of decimals, so add up their smallest units
    units = draft.window(value.expr.to_physical().rolling_sum(**_sizes(n, min_rows)))
    return units.to(decimal_type(0)) * pl.lit(f"1e-{scale}").cast(decimal_type(scale))


def rolling_mean(draft: Draft, x: Any, n: Any, min_rows: Any = None) -> pl.Expr:
    return draft.window(each_row(draft, x).to(pl.Float64).rolling_mean(**_sizes(n, min_rows)))


def fill_down(draft: Draft, x: Any) -> pl.Expr:
    return draft.window(each_row(draft, x).expr.forward_fill())
