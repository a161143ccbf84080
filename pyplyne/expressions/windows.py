"""Functions whose value depends on the rows around."""

from collections.abc import Callable
from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.expressions.aggregates import addends, checked_total, each_row, sort_key, sortable
from pyplyne.expressions.column import Column, Descending
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.literals import unify, whole_number
from pyplyne.plan.operations import Measure, Ranking


def _row_numbers() -> pl.Expr:
    return pl.int_range(1, pl.len().cast(pl.Int64) + 1, dtype=pl.Int64)


def desc(draft: Draft, x: Any) -> Descending:
    return Descending(draft.column_or_value(x))


def row_number(draft: Draft) -> pl.Expr:
    return draft.window(_row_numbers(), ranking=Ranking(tuple(draft.order)))


def rank(draft: Draft, x: Any = ..., *, dense: bool = False) -> pl.Expr:
    if x is not ...:
        key = each_row(draft, x.key if isinstance(x, Descending) else x)
        values, descending = sort_key(draft.wrap(key.text) if key.kind == "null" else key, isinstance(x, Descending))
        ranks = values.rank("dense" if dense else "min", descending=descending)
        return draft.window(ranks.cast(pl.Int64), ordered=False, ranking=Ranking(((values, descending),), bool(dense)))
    if not draft.order:
        raise with_hint(TypeError("rank needs something to rank by"), "write rank(x), rank(desc(x)) or add order=")
    starts = pl.any_horizontal(_row_numbers() == 1, *(key.ne_missing(key.shift()) for key, _ in draft.order))
    ranks = starts.cast(pl.Int64).cum_sum() if dense else (starts * _row_numbers()).cum_max()
    return draft.window(ranks, ranking=Ranking(tuple(draft.order), bool(dense)))


def lag(draft: Draft, x: Any, n: Any = 1, default: Any = None) -> pl.Expr:
    steps = whole_number(n, "the number of rows")
    value = each_row(draft, x, read_from=steps)
    shifted = draft.window(value.expr.shift(steps))
    if default is None:
        return shifted
    inside = draft.window(value.expr.is_null().shift(steps)).expr.is_not_null()
    found, missing = unify([shifted, draft.lift(default)], "default=")
    return pl.when(inside).then(found).otherwise(missing)


def lead(draft: Draft, x: Any, n: Any = 1, default: Any = None) -> pl.Expr:
    return lag(draft, x, -whole_number(n, "the number of rows"), default)


def cumsum(draft: Draft, x: Any) -> pl.Expr:
    values = draft.wrap(addends(value := each_row(draft, x)))
    return checked_total(draft.window(values.expr.fill_null(pl.lit(0).cast(values.dtype)).cum_sum()), value)


def cummin(draft: Draft, x: Any) -> pl.Expr:
    return _running(draft, x, pl.Expr.cum_min)


def cummax(draft: Draft, x: Any) -> pl.Expr:
    return _running(draft, x, pl.Expr.cum_max)


def _running(draft: Draft, x: Any, extreme: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    value = each_row(draft, x)
    if isinstance(value.dtype, pl.Enum):  # in the order of its levels, as for `min`
        levels = value.dtype.categories
        found = draft.window(extreme(value.expr.to_physical()).forward_fill()).expr
        return found.replace_strict(range(len(levels)), levels, default=None, return_dtype=value.dtype)
    return draft.window(value.expr if value.kind == "null" else extreme(sortable(value)).forward_fill())


def ntile(draft: Draft, n: Any) -> pl.Expr:
    count = whole_number(n.value if isinstance(n, Column) and n.is_plain else n, "the number of buckets", least=1)
    before, rows = draft.window(_row_numbers()).expr - 1, draft.per_row(draft.measure(Measure("rows", pl.len())))
    size, larger = rows // count, rows % count  # that many buckets have a row more
    return pl.when(before < larger * (size + 1)).then(before // (size + 1)).otherwise((before - larger) // size) + 1


def fill_down(draft: Draft, x: Any) -> pl.Expr:
    return draft.window(each_row(draft, x).expr.forward_fill())
