"""The digits of Python's formats `x`, `o`, `b`, `e` and `g`, worked out in Polars.

Each step uses the ones before it several times. They are fields of a struct, since written out they would multiply.
"""

from functools import cache, partial, reduce

import polars as pl

from pyplyne.expressions.arithmetic import bits
from pyplyne.expressions.column import Column
from pyplyne.expressions.rounding import lost
from pyplyne.plan.polars_internals import pure_batches

BITS_PER_DIGIT = {"x": 4, "X": 4, "o": 3, "b": 1}
MOST_SIGNIFICANT = 15  # more digits than this don't fit in a float as a whole number
_EXACT_POWERS = 22  # of ten, as floats


def in_base(x: Column, kind: str, prefix: bool) -> pl.Expr:
    step = 12 // BITS_PER_DIGIT[kind]  # digits are looked up for 12 bits at once
    table = pl.lit(_all_digits(kind, step))
    width, unsigned = (128, pl.UInt128) if bits(x) > 65 else (min(64, bits(x)), pl.UInt64)
    value, size = pl.field("value"), pl.field("size")
    pieces = (
        table.bin.slice((size // pl.lit(2**shift, unsigned) % 2**12).cast(pl.Int64) * step, step).cast(pl.String)
        for shift in reversed(range(0, width, 12))
    )
    text = pl.when(size == 0).then(pl.lit("0")).otherwise(pl.concat_str(pieces).str.strip_chars_start("0"))
    absolute = value if x.dtype.is_unsigned_integer() else value.cast(pl.Int128).abs()
    steps = {"size": absolute.cast(unsigned, wrap_numerical=True)}
    return _in_steps(x.expr, steps, _sign(value < 0) + f"0{kind}" * prefix + text)


@cache
def _all_digits(kind: str, length: int) -> bytes:
    return "".join(f"{number:0{length}{kind}}" for number in range(2**12)).encode()


def significant(x: Column, count: int, kind: str) -> pl.Expr:
    """With `count` digits, in the format "e", "g" or "", which is Python's precision without a type."""
    value, digits, exponent = map(pl.field, ("value", "digits", "exponent"))
    mark = pl.when(exponent < 0).then(pl.lit("e-")).otherwise(pl.lit("e+"))
    power = mark + exponent.abs().cast(pl.String).str.zfill(2)
    leading = digits.str.head(1) + "." + digits.str.slice(1)
    if kind == "e":
        text = leading.str.strip_suffix(".") + power
    else:
        point = (exponent + 1).clip(0)
        small = pl.lit("0.000").str.head((1 - exponent).clip(0, 5)) + digits
        large = digits.str.head(point) + "." + digits.str.slice(point)
        fixed = pl.when(exponent < 0).then(small).otherwise(large).str.strip_chars_end("0")
        text = (
            pl.when(exponent.is_between(-4, count - (1 if kind else 2)))
            .then(fixed.str.strip_suffix(".") if kind else fixed.str.replace(r"\.$", ".0"))
            .otherwise(leading.str.strip_chars_end("0").str.strip_suffix(".") + power)
        )
    signed = _sign((value < 0) | (1 / value < 0)) + text
    result = pl.when(value.is_finite()).then(signed).otherwise(value.cast(pl.String).str.to_lowercase())
    return _in_steps(x.to(pl.Float64), _rounding(count), result)


def _rounding(count: int) -> dict[str, pl.Expr]:
    """The steps from `value` to its `digits`, and the first one's power of ten: `exponent`."""
    value, size, guess, order = map(pl.field, ("value", "size", "guess", "order"))
    factor, scaled, whole, asked = map(pl.field, ("factor", "scaled", "whole", "asked"))
    ten, shift, past_half = pl.lit(10.0), count - 1 - order, scaled - scaled.floor() - 0.5
    # Where scaling seems to give a half, what it lost decides.
    rest = pl.when(shift >= 0).then(lost(size, factor)).otherwise(size - scaled * factor - lost(scaled, factor))
    # A larger power of ten is itself inexact. For the few values that it leaves in doubt, Python is asked.
    doubtful = (shift.abs() > _EXACT_POWERS) & (scaled.is_infinite() | (past_half.abs() <= scaled * 1e-15))
    answer = pure_batches(pl.when(doubtful).then(size), partial(by_python, spec=f".{count - 1}e"), pl.String())
    carries = whole == 10.0**count
    digits = pl.when(carries).then(10.0 ** (count - 1)).otherwise(whole).cast(pl.Int64, strict=False)
    return {
        "size": pl.when(value.is_finite()).then(value.abs()),
        "guess": pl.when(size > 0).then(size.log10().floor()).otherwise(0.0),
        "order": guess - ((size > 0) & (size < ten.pow(guess))) + (size >= ten.pow(guess + 1)),
        "factor": ten.pow(shift.abs()),
        "scaled": pl.when(shift >= 0).then(size * factor).otherwise(size / factor),
        "whole": pl.when(past_half == 0).then(scaled + rest.sign() * 0.5).otherwise(scaled).round(),
        "asked": answer.str.replace(".", "", literal=True),
        "digits": pl.coalesce(asked.str.head(count), digits.cast(pl.String).str.zfill(count)),
        "exponent": pl.coalesce(asked.str.slice(count + 1).cast(pl.Int64), (order + carries).cast(pl.Int64)),
    }


def by_python(values: pl.Series, spec: str) -> pl.Series:
    spelt = pl.Series([format(value, spec) for value in values.drop_nulls()], dtype=pl.String)
    return spelt.clear(len(values)).scatter(values.is_not_null().arg_true(), spelt)


def _in_steps(value: pl.Expr, steps: dict[str, pl.Expr], result: pl.Expr) -> pl.Expr:
    fields = (step.alias(name) for name, step in (*steps.items(), ("result", result)))
    known = reduce(lambda known, field: known.struct.with_fields(field), fields, pl.struct(value=value))
    return known.struct.field("result")


def _sign(is_negative: pl.Expr) -> pl.Expr:
    return pl.when(is_negative).then(pl.lit("-")).otherwise(pl.lit(""))
