"""The digits of Python's formats `x`, `o`, `b`, `e` and `g`, worked out in Polars."""

from functools import partial

import polars as pl

from pyplyne.expressions.arithmetic import bits
from pyplyne.expressions.column import Column
from pyplyne.expressions.rounding import lost
from pyplyne.plan.polars_internals import pure_batches

BITS_PER_DIGIT = {"x": 4, "X": 4, "o": 3, "b": 1}
MOST_SIGNIFICANT = 15  # more digits than this don't fit in a float as a whole number
_EXACT_POWERS = 22  # of ten, as floats


def in_base(x: Column, kind: str, prefix: bool) -> pl.Expr:
    step = {"x": 1, "X": 1, "o": 2, "b": 4}[kind]  # digits that are looked up at once
    span = step * BITS_PER_DIGIT[kind]
    table = pl.lit("".join(format(n, f"0{step}{kind}") for n in range(2**span)))
    wide = bits(x) > 65
    unsigned = pl.UInt128 if wide else pl.UInt64
    size = _named(
        x,
        (x.expr if x.dtype.is_unsigned_integer() else x.expr.cast(pl.Int128).abs()).cast(unsigned, wrap_numerical=True),
    )
    pieces = (
        table.str.slice((size // pl.lit(2**shift, unsigned) % 2**span).cast(pl.Int64) * step, step)
        for shift in reversed(range(0, 128 if wide else min(64, bits(x)), span))
    )
    text = pl.when(size == 0).then(pl.lit("0")).otherwise(pl.concat_str(pieces).str.strip_chars_start("0"))
    return _sign(x.expr < 0) + f"0{kind}" * prefix + text


def significant(x: Column, count: int, kind: str) -> pl.Expr:
    """With `count` digits, in the format "e", "g" or "", which is Python's precision without a type."""
    value = x.to(pl.Float64)
    size = _named(x, pl.when(value.is_finite()).then(value.abs()))
    rounded = _named(x, _rounded(x, size, count))
    digits, exponent = (
        rounded.struct.field("digits").cast(pl.String).str.pad_start(count, "0"),
        rounded.struct.field("exponent"),
    )
    power = pl.when(exponent < 0).then(pl.lit("e-")).otherwise(pl.lit("e+")) + exponent.abs().cast(pl.String).str.zfill(
        2
    )
    leading = digits.str.head(1) + "." + digits.str.slice(1)
    if kind == "e":
        text = leading.str.strip_suffix(".") + power
    else:
        zeros = pl.lit("0.000").str.head((1 - exponent).clip(0, 5))
        point = (exponent + 1).clip(0)
        fixed = (
            pl.when(exponent < 0).then(zeros + digits).otherwise(digits.str.head(point) + "." + digits.str.slice(point))
        )
        fixed = fixed.str.strip_chars_end("0").str.replace(r"\.$", "" if kind else ".0")
        is_fixed = exponent.is_between(-4, count - (1 if kind else 2))
        text = pl.when(is_fixed).then(fixed).otherwise(leading.str.strip_chars_end("0").str.strip_suffix(".") + power)
    signed = _sign((value < 0) | (1 / value < 0)) + text
    return pl.when(value.is_finite()).then(signed).otherwise(value.cast(pl.String).str.to_lowercase())


def _rounded(x: Column, size: pl.Expr, count: int) -> pl.Expr:
    """A struct of the digits, as a whole number, and the first one's power of ten."""
    guess = _named(x, pl.when(size > 0).then(size.log10().floor()).otherwise(0.0))
    exponent = _named(
        x, guess - ((size > 0) & (size < pl.lit(10.0).pow(guess))) + (size >= pl.lit(10.0).pow(guess + 1))
    )
    shift = count - 1 - exponent
    factor = _named(x, pl.lit(10.0).pow(shift.abs()))
    scaled = _named(x, pl.when(shift >= 0).then(size * factor).otherwise(size / factor))
    # Where scaling seems to give a half, what it lost decides.
    rest = pl.when(shift >= 0).then(lost(size, factor)).otherwise(size - scaled * factor - lost(scaled, factor))
    past_half = scaled - scaled.floor() - 0.5
    whole = _named(x, pl.when(past_half == 0).then(scaled + rest.sign() * 0.5).otherwise(scaled).round())
    # A larger power of ten is itself inexact. For the few values that it leaves in doubt, Python is asked.
    doubtful = (shift.abs() > _EXACT_POWERS) & (scaled.is_infinite() | (past_half.abs() <= scaled * 1e-15))
    asked = _named(
        x, pure_batches(pl.when(doubtful).then(size), partial(by_python, spec=f".{count - 1}e"), pl.String())
    )
    told = asked.str.replace(".", "", literal=True).str.split_exact("e", 1).struct
    carries = whole == 10.0**count
    digits = pl.when(carries).then(10.0 ** (count - 1)).otherwise(whole)
    return pl.struct(
        digits=pl.coalesce(told[0].cast(pl.Int64), digits.cast(pl.Int64, strict=False)),
        exponent=pl.coalesce(told[1].cast(pl.Int64), (exponent + carries).cast(pl.Int64, strict=False)),
    )


def by_python(values: pl.Series, spec: str) -> pl.Series:
    spelt = pl.Series([format(value, spec) for value in values.drop_nulls()], dtype=pl.String)
    return spelt.clear(len(values)).scatter(values.is_not_null().arg_true(), spelt)


def _named(x: Column, part: pl.Expr) -> pl.Expr:
    """For a part that is used several times."""
    return x.draft.reusable(x.draft.wrap(part)).expr


def _sign(is_negative: pl.Expr) -> pl.Expr:
    return pl.when(is_negative).then(pl.lit("-")).otherwise(pl.lit(""))
