"""The language's mathematical functions. Outside their range they give NaN or an infinity, as `x ** 0.5` does."""

from typing import Any

import polars as pl

from pyplyne.expressions import comparison
from pyplyne.expressions.column import Column
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.literals import holds_column
from pyplyne.expressions.rounding import full_length
from pyplyne.expressions.scalars.numbers import bands, log_of_base


def sqrt(draft: Draft, x: Column) -> pl.Expr:
    return x.to(pl.Float64).sqrt()


def exp(draft: Draft, x: Column) -> pl.Expr:
    return x.to(pl.Float64).exp()


def log(draft: Draft, x: Column, base: Any = None) -> pl.Expr:
    if base is None:
        return x.to(pl.Float64).log()
    if isinstance(base, pl.Expr):
        raise TypeError("the base must be a number, not a column")
    value = draft.reusable(x).to(pl.Float64)
    power = value.log() / full_length(log_of_base(base), value)
    # The quotient for 1000 and 10 is a little under 3, which `floor` would make 2.
    return pl.when(pl.lit(float(base)).pow(power.round()) == value).then(power.round()).otherwise(power)


def floor(draft: Draft, x: Column) -> pl.Expr:
    return _integer(x, x.expr.floor())


def ceil(draft: Draft, x: Column) -> pl.Expr:
    return _integer(x, x.expr.ceil())


def _integer(x: Column, rounded: pl.Expr) -> pl.Expr:
    x.draft.fallible += x.dtype != pl.Int64
    return (rounded if x.kind in ("float", "decimal") else x.expr).cast(pl.Int64)


def cut(draft: Draft, x: Column, breaks: Any, labels: Any = None, *, right: Any = True) -> pl.Expr:
    if holds_column([breaks, labels, right]):
        raise TypeError("cut's breaks and labels must be plain values, not columns")
    limits, names = bands(breaks, labels, right)
    x = draft.reusable(x)
    passed = (comparison.compare(">" if right else ">=", x, draft.lift(limit)).expr for limit in limits)
    band = pl.sum_horizontal((each.cast(pl.UInt32) for each in passed), ignore_nulls=False)
    if x.kind == "float":
        band = pl.when(x.expr.is_not_nan()).then(band)
    return band.replace_strict(range(len(names)), names, default=None, return_dtype=pl.Enum(list(dict.fromkeys(names))))
