"""Functions that reduce a group of rows to one value."""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import polars as pl

from pyplyne.catalogue import FUNCTIONS, types
from pyplyne.diagnostics import with_hint
from pyplyne.expressions.arithmetic import bits, widened
from pyplyne.expressions.column import Column, Descending
from pyplyne.expressions.comparison import as_levels, truth
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.file_text import refuse_unread
from pyplyne.expressions.literals import unify
from pyplyne.plan.operations import Measure, MeasureKind, Statistic
from pyplyne.plan.polars_internals import columns_of, has_conditional


def each_row(draft: Draft, x: Any, read_from: int | None = None) -> Column:
    """The argument of an aggregate or window. `read_from` is as for `Draft.shielded`."""
    if isinstance(x, list | tuple):
        raise TypeError("expected one column, not a list of them")
    value = draft.lift(x)
    if draft.is_aggregated(value.expr):
        error = TypeError("this is already an aggregate, so it has one value for the whole group")
        raise with_hint(error, "summarize first, then aggregate the result in a second step")
    if not columns_of(value.expr):
        return draft.keep(value.expr)  # a constant counts once for each row
    value = draft.shielded(value, read_from)
    # Inside a group, Polars evaluates both branches of a conditional on every row.
    conditional = draft.fallible and has_conditional(value.expr)
    return draft.keep(draft.per_row(value)) if conditional else value


def addends(x: Column) -> pl.Expr:
    """In a type that no total can overflow."""
    if x.kind in ("int", "bool"):
        return x.to(pl.Int64) if bits(x) <= 32 else widened(x)
    if x.kind == "duration":
        return x.expr.to_physical().cast(pl.Int128)
    return x.to(pl.Int64 if x.kind == "null" else pl.Float64 if x.kind == "float" else x.dtype)


def checked_total(total: Column, x: Column) -> pl.Expr:
    """Of the `addends` of x."""
    if x.kind == "duration":
        return total.to(pl.Int64).cast(x.dtype)
    return total.to(pl.Int64) if total.kind == "int" else total.expr


def _amounts(x: Column) -> pl.Expr:
    return x.to(pl.Float64) if x.kind in ("float", "bool", "null") else x.expr


def _over_all(
    draft: Draft, aggregate: pl.Expr, statistic: Statistic | None = None, holds_values: bool = False
) -> pl.Expr:
    """One that needs all of a group's values at once, in any order."""
    return draft.measure(Measure("other", aggregate, not draft.uses_polars, holds_values, statistic))


def count(draft: Draft, x: Any = ...) -> pl.Expr:
    return draft.measure(Measure("rows", pl.len()) if x is ... else Measure("count", each_row(draft, x).expr))


def n_distinct(draft: Draft, x: Any) -> pl.Expr:
    values = each_row(draft, x).expr
    number = values.n_unique().cast(pl.Int64) - values.is_null().any().cast(pl.Int64)
    is_flat = not (draft.dtype_of(values).is_nested() or draft.dtype_of(values) in (pl.Null, pl.Object))
    return _over_all(draft, number, Statistic("n_distinct", values) if is_flat else None, holds_values=True)


def sum_(draft: Draft, x: Any) -> pl.Expr:
    if isinstance(x, list | tuple):
        return draft.lift(reduce(operator.add, x))
    value = each_row(draft, x)
    return checked_total(draft.measure(Measure("sum", addends(value))), value)


def mean(draft: Draft, x: Any) -> pl.Expr:
    return draft.measure(Measure("mean", _amounts(each_row(draft, x))))


def _order_statistic(draft: Draft, x: Any, find: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    value = each_row(draft, x)
    found = find(_amounts(value))
    if value.kind == "float":  # Polars would take NaN for the greatest number
        found = pl.when(value.expr.is_nan().any()).then(math.nan).otherwise(found)
    return _over_all(draft, found, holds_values=True)


def median(draft: Draft, x: Any) -> pl.Expr:
    return _order_statistic(draft, x, pl.Expr.median)


def quantile(draft: Draft, x: Any, q: Any) -> pl.Expr:
    if not isinstance(q, int | float) or not 0 <= q <= 1:
        raise with_hint(ValueError("quantile takes a fraction from 0 to 1"), "the 95th percentile is quantile(x, 0.95)")
    return _order_statistic(draft, x, lambda values: values.quantile(float(q), "linear"))


def std(draft: Draft, x: Any) -> pl.Expr:
    value = each_row(draft, x)
    if value.kind == "duration":
        return _over_all(draft, value.expr.to_physical().std().round().cast(pl.Int64).cast(value.dtype))
    return _over_all(draft, _amounts(value).std(), Statistic("std", value.to(pl.Float64)))


def var(draft: Draft, x: Any) -> pl.Expr:
    values = each_row(draft, x).to(pl.Float64)
    return _over_all(draft, values.var(), Statistic("var", values))


def corr(draft: Draft, x: Any, y: Any) -> pl.Expr:
    both = [each_row(draft, each) for each in (x, y)]
    types.call(FUNCTIONS["corr"], both[1].kind)
    paired = pl.all_horizontal(each.expr.is_not_null() for each in both)
    xs, ys = (draft.keep(draft.per_row(draft.wrap(pl.when(paired).then(each.to(pl.Float64))))).expr for each in both)
    # With no spread it is a division by zero, which rounding could hide.
    defined = ((xs.min() != xs.max()) & (ys.min() != ys.max())) | (xs + ys).is_nan().any()
    return _over_all(draft, pl.when(defined).then(pl.corr(xs, ys).clip(-1, 1)))


def sortable(x: Column) -> pl.Expr:
    """Categories go alphabetically, and an enum by its levels."""
    refuse_unread(x)
    return x.text if x.dtype == pl.Categorical else x.expr


def sort_key(x: Column, descending: bool) -> tuple[pl.Expr, bool]:
    """With the direction to sort it in. Polars has NaN last only going up, so floats go down by their negatives."""
    return (-x.expr, False) if descending and x.kind == "float" else (sortable(x), descending)


def _extreme(kind: MeasureKind, across: Callable[..., pl.Expr]) -> Callable[..., pl.Expr]:
    def function(draft: Draft, x: Any, *others: Any) -> pl.Expr:
        if others or isinstance(x, list | tuple):
            values = [draft.lift(value) for value in ((x, *others) if others else x)]
            for value in values:
                refuse_unread(value)
            return across(unify(as_levels(values, kind), kind))
        value = each_row(draft, x)
        return draft.measure(Measure(kind, sortable(value)))

    return function


def _end(kind: MeasureKind) -> Callable[..., pl.Expr]:
    def function(draft: Draft, x: Any, *, order: Any = ()) -> pl.Expr:
        values = each_row(draft, x).expr
        keys = [_order_key(draft, key) for key in (order if type(order) in (list, tuple) else [order])]
        if not keys:
            return draft.measure(Measure(kind, values))
        by, descending = zip(*keys, strict=True)
        ordered = values.sort_by(by, descending=descending, nulls_last=True, maintain_order=True)
        return draft.measure(Measure("other", Measure(kind, ordered).expression()))

    return function


def _order_key(draft: Draft, key: Any) -> tuple[pl.Expr, bool]:
    descends = isinstance(key, Descending)
    return sort_key(each_row(draft, key.key if descends else draft.column_or_value(key)), descends)


def _logical(kind: MeasureKind, across: Callable[..., pl.Expr]) -> Callable[..., pl.Expr]:
    def function(draft: Draft, condition: Any) -> pl.Expr:
        if isinstance(condition, list | tuple):
            return across(truth(draft.lift(value), kind) for value in condition)
        return draft.measure(Measure(kind, truth(each_row(draft, condition), kind)))

    return function


min_, max_ = _extreme("min", pl.min_horizontal), _extreme("max", pl.max_horizontal)
first, last = _end("first"), _end("last")
any_, all_ = _logical("any", pl.any_horizontal), _logical("all", pl.all_horizontal)
