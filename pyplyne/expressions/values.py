"""Conversions, rounding and other functions of one row's values."""

from collections.abc import Mapping
from decimal import Decimal
from functools import reduce
from typing import Any, Literal

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.expressions import formatting
from pyplyne.expressions.arithmetic import narrowed, widened
from pyplyne.expressions.column import Column
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.fallback import takes_default
from pyplyne.expressions.literals import adapt, holds_column, unify, whole_number
from pyplyne.expressions.rounding import (
    HALVES_SPELT,
    NO_DIGITS_LEFT,
    WHOLE_FLOATS,
    full_length,
    half_up,
    scaled_to_whole,
)
from pyplyne.expressions.text import to_convert
from pyplyne.plan.conversion import series
from pyplyne.plan.dtypes import MAX_DIGITS, common_type, decimal_type, scale_of


def coalesce(draft: Draft, first: Any, *others: Any) -> pl.Expr:
    choices = unify([draft.lift(value) for value in (first, *others)], "coalesce")
    if not draft.fallible:
        return pl.coalesce(choices)
    # A later argument may fail on rows that never get to it.
    return reduce(lambda later, choice: pl.when(choice.is_null()).then(later).otherwise(choice), reversed(choices))


def look_up(draft: Draft, mapping: Mapping[Any, Any], key: Any, default: Any = None) -> Column:
    """`mapping.get(key, default)`."""
    if holds_column(list(mapping.values())):
        raise with_hint(TypeError("a lookup's values must be plain, not columns"), "write a if key == 1 else b")
    key = draft.lift(key)
    keys = series("keys", (adapt(each, key.dtype) for each in mapping), "the lookup")
    found = series("values", mapping.values(), "the lookup")
    dtype = common_type((key.dtype, keys.dtype), "the lookup")
    positions = key.to(dtype).replace_strict(keys.cast(dtype), range(len(keys)), default=None, return_dtype=pl.UInt32)
    value = Column(
        draft, positions.replace_strict(range(len(keys)), found, default=None, return_dtype=found.dtype), found.dtype
    )
    present, missing = unify([value, draft.lift(default)], "the lookup")
    return Column(draft, pl.when(positions.is_not_null()).then(present).otherwise(missing))


def abs_(draft: Draft, x: Column) -> pl.Expr:
    return narrowed(draft, widened(x).abs()) if x.kind == "int" else x if x.kind == "null" else x.expr.abs()


def round_(draft: Draft, x: Column, digits: Any = None) -> pl.Expr:
    return _rounded(draft, x, digits, "half_to_even")


def round_half_up(draft: Draft, x: Column, digits: Any = None) -> pl.Expr:
    return _rounded(draft, x, digits, "half_away_from_zero")


def _rounded(draft: Draft, x: Column, digits: Any, mode: Literal["half_to_even", "half_away_from_zero"]) -> pl.Expr:
    if digits is None:
        draft.fallible += 1
        return (x.expr.round(0, mode) if x.kind in ("float", "decimal") else x.expr).cast(pl.Int64)
    places = whole_number(digits, "the number of digits")
    if abs(places) > MAX_DIGITS:
        raise ValueError(f"round takes at most {MAX_DIGITS} digits")
    if x.kind == "float":
        if mode == "half_away_from_zero":
            return _half_up_as_spelt(draft, x, places)
        value = draft.reusable(x).to(pl.Float64)
        if places < 0:
            return (value / full_length(10.0**-places, value)).round() * 10.0**-places
        rounded = scaled_to_whole(value, places) / full_length(10.0**places, value)
        return pl.when(value.abs() * 10.0**places < WHOLE_FLOATS).then(rounded).otherwise(value)
    return _decimals_rounded(x, places, mode)


def _decimals_rounded(x: Column, places: int, mode: Literal["half_to_even", "half_away_from_zero"]) -> pl.Expr:
    scale = scale_of(x.dtype)
    if places >= scale or x.kind == "null":
        return x
    if places >= 0:
        return x.expr.round(places, mode).cast(decimal_type(places))
    shrunk = x.to(decimal_type(scale - places)) * pl.lit(Decimal(1).scaleb(places))
    return (shrunk.round(0, mode) * pl.lit(int(10**-places))).cast(pl.Int64 if x.kind == "int" else decimal_type(0))


def _half_up_as_spelt(draft: Draft, x: Column, places: int) -> pl.Expr:
    wide = x if x.dtype == pl.Float64 else draft.wrap(x.text.cast(pl.Float64))
    value = draft.reusable(wide).expr
    scaled = value.abs() * 10.0**places
    # Few floats have their last digits at this place, and only those are rounded as decimals.
    long = pl.when(scaled.is_between(HALVES_SPELT, NO_DIGITS_LEFT)).then(value).cast(pl.String)
    digits = draft.wrap(long.cast(decimal_type(min(max(places + 4, 0), MAX_DIGITS)), strict=False))
    exact = _decimals_rounded(digits, places, "half_away_from_zero").cast(pl.String).cast(pl.Float64)
    return pl.coalesce(exact, half_up(value, places))


def _ungrouped(x: Column) -> pl.Expr:
    """Python reads 1_000. It takes two passes, as the matches in 1_0_0 overlap."""
    return to_convert(x).str.replace_all(r"(\d)_(\d)", "$1$2").str.replace_all(r"(\d)_(\d)", "$1$2")


@takes_default
def int_(draft: Draft, x: Column) -> pl.Expr:
    if x.kind == "str":
        return _ungrouped(x).cast(pl.Int64)
    draft.fallible += x.dtype != pl.Int64
    return (x.expr.truncate() if x.kind == "decimal" else x.expr).cast(pl.Int64)


@takes_default
def float_(draft: Draft, x: Column) -> pl.Expr:
    return _ungrouped(x).cast(pl.Float64) if x.kind == "str" else x.to(pl.Float64)


@takes_default
def decimal(draft: Draft, x: Column, scale: Any = None) -> pl.Expr:
    if scale is None and x.kind in ("str", "float"):
        raise with_hint(TypeError("decimal needs the number of decimal places"), "write decimal(x, 2)")
    places = scale_of(x.dtype) if scale is None else whole_number(scale, "the scale", least=0)
    if places > MAX_DIGITS:
        raise ValueError(f"a decimal has at most {MAX_DIGITS} digits")
    draft.fallible += 1
    # A float goes by its shortest spelling, as a plain one does: 2.675 is what the file said.
    return (_ungrouped(x) if x.kind == "str" else to_convert(x) if x.kind == "float" else x.expr).cast(
        decimal_type(places)
    )


def str_(draft: Draft, x: Any) -> pl.Expr:
    return formatting.spell(draft.lift(x))


def len_(draft: Draft, x: Any) -> Any:
    if isinstance(x, list | tuple):
        return len(x)
    if x.kind == "list":
        return (x.expr.arr.len() if x.dtype == pl.Array else x.expr.list.len()).cast(pl.Int64)
    return x.text.str.len_chars().cast(pl.Int64)
