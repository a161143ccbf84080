"""Rounds and divides floats as Python does, by their exact value."""

import operator
from collections.abc import Callable
from functools import partial

import polars as pl

from pyplyne.plan.polars_internals import pure_batches

WHOLE_FLOATS = 2.0**52  # from here on, a float has no fraction
HALVES_SPELT = 1e14  # from here on, a float has too few digits to tell a half from its neighbours
NO_DIGITS_LEFT = 1e17  # and from here on, none of those that it is spelt with is a fraction
_SPLITTER = 2.0**27 + 1
_EXACT_QUOTIENTS = 2.0**50
_SPLITTABLE = 1e-280, 1e280  # beyond these, `lost` underflows or overflows


def full_length(divisor: pl.Expr | float, dividend: pl.Expr) -> pl.Expr:
    """Polars divides by a lone value by multiplying with its inverse: 3 / 10 is inexact, and 49.0 // 49 is zero."""
    return dividend.is_nan().cast(pl.Float64) + divisor


def _halves(value: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    spread = value * _SPLITTER
    high = spread - (spread - value)
    return high, value - high


def lost(left: pl.Expr, right: pl.Expr) -> pl.Expr:
    """What rounding takes from `left * right`, by Dekker's method."""
    (a, b), (c, d) = _halves(left), _halves(right)
    return (a * c - left * right) + a * d + b * c + b * d


def scaled_to_whole(value: pl.Expr, places: int) -> pl.Expr:
    """`value * 10**places`, rounded to a whole number.

    2.675 is a little less than it looks, yet times 100 it becomes exactly 267.5. What the multiplication lost settles
    such false ties.
    """
    if not places:
        return value.round()
    factor = pl.lit(10.0**places)
    scaled = value * factor
    return (
        pl.when(scaled - scaled.floor() == 0.5)
        .then(scaled + lost(value, factor).sign() * 0.5)
        .otherwise(scaled)
        .round()
    )


def half_up(value: pl.Expr, places: int) -> pl.Expr:
    """Away from zero, for a float that is spelt as a half: 1.005 is the nearest float to 100.5 / 100."""
    size, unit = value.abs(), 10.0 ** abs(places)

    def scaled(number: pl.Expr, up: bool) -> pl.Expr:
        return number * unit if up else number / full_length(unit, number)

    below = scaled(size, places >= 0).floor()
    whole = below + (size >= scaled(below + 0.5, places < 0))
    return pl.when(below < HALVES_SPELT).then(value.sign() * scaled(whole, places < 0)).otherwise(value)


def floor_divide(dividend: pl.Expr, divisor: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """`divmod`. 1 / 0.1 rounds up to 10, though 0.1 goes into 1 only 9 times."""
    quotient = (dividend / full_length(divisor, dividend)).floor()
    rest = dividend - quotient * divisor - lost(quotient, divisor)
    over = (rest.sign() * divisor < 0).cast(pl.Float64)
    # For an infinite divisor, or a quotient too long for a float, Python is asked. Polars does so only for those rows.
    size = divisor.abs()
    doubtful = (dividend.abs() >= (size * _EXACT_QUOTIENTS).clip(None, _SPLITTABLE[1])) | ~size.is_between(*_SPLITTABLE)
    doubtful &= dividend.is_not_nan() & divisor.is_not_nan()

    def checked(quick: pl.Expr, apply: Callable[[float, float], float]) -> pl.Expr:
        pairs = pl.when(doubtful).then(pl.struct(dividend=dividend, divisor=divisor))
        return pl.when(doubtful).then(pure_batches(pairs, partial(_by_python, apply), pl.Float64())).otherwise(quick)

    return checked(quotient - over, operator.floordiv), checked(rest + over * divisor, operator.mod)


def _by_python(apply: Callable[[float, float], float], pairs: pl.Series) -> pl.Series:
    results = [None if a is None or not b else apply(a, b) for a, b in pairs.struct.unnest().iter_rows()]
    return pl.Series(results, dtype=pl.Float64)
