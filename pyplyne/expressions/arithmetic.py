"""`+ - * / // % **` on columns: nothing wraps around, decimals keep their digits, and dividing by zero gives null."""

import datetime
import math
import operator
from collections.abc import Callable
from typing import Any

import polars as pl

from pyplyne.catalogue import types
from pyplyne.diagnostics import with_hint
from pyplyne.expressions.column import Column, Owner
from pyplyne.expressions.literals import beside
from pyplyne.expressions.rounding import floor_divide, full_length
from pyplyne.plan.dtypes import (
    BITS,
    MAX_DIGITS,
    SHORTEN_FACTOR,
    USUAL,
    common_type,
    decimal_type,
    finest_unit,
    last_place,
    scale_of,
    zone_of,
)

_APPLY: dict[str, Callable[[Any, Any], pl.Expr]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
}


def calculate(symbol: str, left: Column, right: Column) -> Column:
    draft = left.draft
    left, right = beside(left, right, read_text=symbol == "-"), beside(right, left, read_text=symbol == "-")
    kind = types.arithmetic(symbol, left.kind, right.kind)
    kinds = {left.kind, right.kind}
    if "null" in kinds:  # a column with no values at all, so the result has none either
        other = right if left.kind == "null" else left
        dtype = other.dtype if other.kind in (*types.NUMBERS, "str") else pl.Null()
        return Column(draft, (left if left.kind == "null" else right).to(dtype), dtype)
    if None in kinds:
        return Column(draft, {**_APPLY, "/": operator.truediv, "**": operator.pow}[symbol](left.expr, right.expr))
    if symbol in ("/", "//", "%", "**"):
        left, right = draft.reusable(left), draft.reusable(right)
    if kinds <= {*types.NUMBERS, "bool"}:
        return Column(draft, _numbers(symbol, kind, left, right), USUAL.get(kind or ""))
    if kind == "str":
        return Column(draft, left.text + right.text if symbol == "+" else _repeat(left, right), pl.String())
    if kind == "list":
        return Column(draft, pl.concat_list(left.expr, right.expr))
    result = Column(draft, _times(symbol, left, right))
    result.whole_days = kinds == {"date"} or (
        symbol in ("+", "-", "*") and all(side.kind == "int" or _is_whole_days(side) for side in (left, right))
    )
    return result


def negate(value: Column) -> Column:
    if value.kind in ("int", "bool"):
        return calculate("-", value.draft.lift(0), value)
    if value.kind not in (*types.NUMBERS, "duration", "null"):
        hint = "to leave a column out, write drop(x); to sort backwards, desc(x)"
        raise with_hint(TypeError(f"can't negate {types.describe(value.kind)}"), hint)
    result = value if value.kind == "null" else Column(value.draft, -value.expr, value.dtype)
    result.whole_days = value.whole_days
    return result


def add_months(moment: Column, count: Any) -> Column:
    types.arithmetic("+", moment.kind, "duration")
    if moment.kind not in (*types.MOMENTS, "null"):
        raise TypeError(f"months and years can only be added to a date, not to {types.describe(moment.kind)}")
    moment.draft.fallible += isinstance(count, Column)
    offset = pl.format("{}mo", count.expr) if isinstance(count, Column) else f"{count}mo"
    return Column(moment.draft, (moment.to(pl.Date) if moment.kind == "null" else moment.expr).dt.offset_by(offset))


def bits(value: Column) -> int:
    return int(value.value).bit_length() + 1 if value.is_plain else BITS[value.dtype.base_type()]


def _numbers(symbol: str, kind: str | None, left: Column, right: Column) -> pl.Expr:
    if symbol == "**":
        if kind is None and not (right.is_plain and right.value < 0):
            return _integer_power(left, right)
        return left.to(pl.Float64).pow(right.to(pl.Float64))
    if kind == "int":
        return _integers(symbol, left, right)
    if kind == "decimal":
        return _decimals(symbol, left, right)
    if symbol in ("+", "-", "*"):
        return _APPLY[symbol](left.to(pl.Float64), right.to(pl.Float64))
    if "decimal" in (left.kind, right.kind) and "float" not in (left.kind, right.kind):
        # As whole numbers of the smallest unit, so that 0.3 / 0.1 is 3.
        unit = decimal_type(max(scale_of(left.dtype), scale_of(right.dtype)))
        dividend, divisor = (_number(side).cast(unit).to_physical().cast(pl.Float64) for side in (left, right))
    else:
        dividend, divisor = left.to(pl.Float64), right.to(pl.Float64)
    divisor = _unless_zero(divisor, right)
    if symbol == "/":
        exact_inverse = (
            right.is_plain and "decimal" not in (left.kind, right.kind) and math.frexp(right.value)[0] == 0.5
        )
        return dividend / (divisor if exact_inverse else full_length(divisor, dividend))
    quotient, rest = floor_divide(dividend, divisor)
    return quotient if symbol == "//" else rest


def _unless_zero(divisor: pl.Expr, source: Column) -> pl.Expr:
    return divisor if source.is_plain and source.value else pl.when(divisor != 0).then(divisor)


def _number(value: Column) -> pl.Expr:
    return value.to(pl.Int64) if value.kind == "bool" else value.expr


def _integers(symbol: str, left: Column, right: Column) -> pl.Expr:
    a, b = bits(left), bits(right)
    if symbol == "*":
        needed = a + b
    else:
        safe = symbol == "%" or (symbol == "//" and right.is_plain and right.value != -1)
        needed = max(a, b) + (not safe)
    if needed <= 64:
        return _APPLY[symbol](left.to(pl.Int64), right.to(pl.Int64))
    return narrowed(left.draft, _APPLY[symbol](widened(left), widened(right)))


def widened(value: Column) -> pl.Expr:
    """With room for any sum or product, which `narrowed` then checks."""
    return (value.to(pl.Int64) if bits(value) > 65 else value.expr).cast(pl.Int128)


def narrowed(draft: Owner, result: pl.Expr) -> pl.Expr:
    draft.fallible += 1
    draft.overflows += 1
    return result.cast(pl.Int64)


def _integer_power(base: Column, exponent: Column) -> pl.Expr:
    base.draft.fallible += not exponent.is_plain  # it may be negative
    too_large = base.to(pl.Float64).abs().pow(exponent.to(pl.Float64)) > 2.0**100
    power = widened(base).pow(exponent.to(pl.UInt32))
    return narrowed(base.draft, pl.when(too_large).then(pl.lit(2**100, pl.Int128)).otherwise(power))


def _decimals(symbol: str, left: Column, right: Column) -> pl.Expr:
    a, b = _number(left), _number(right)
    if symbol == "*" and scale_of(left.dtype) and scale_of(right.dtype):
        scale = scale_of(left.dtype) + scale_of(right.dtype)
        if scale > MAX_DIGITS:
            error = OverflowError(f"the product needs {scale} decimal places, and a decimal has {MAX_DIGITS} digits")
            raise with_hint(error, SHORTEN_FACTOR)
        return _product(left.draft.reusable(left), left.draft.reusable(right), decimal_type(scale))
    if symbol in ("//", "%"):
        scale = max(scale_of(left.dtype), scale_of(right.dtype))
        units = _APPLY[symbol](*(side.cast(decimal_type(scale)).to_physical() for side in (a, b)))
        whole = units.cast(decimal_type(0))
        return whole if symbol == "//" else whole * last_place(scale)
    return _APPLY[symbol](a, b)


def _product(left: Column, right: Column, dtype: pl.DataType) -> pl.Expr:
    """Factors of up to half a decimal's digits are multiplied as whole numbers, which is several times quicker."""
    half = MAX_DIGITS // 2
    quick = (left.expr.to_physical() * right.expr.to_physical()).reinterpret(dtype=dtype)
    doubtful = [side.expr for side in (left, right) if getattr(side.dtype, "precision", MAX_DIGITS) > half]
    if not doubtful:
        return quick
    # Polars rounds a product to the larger of its factors' scales.
    checked = left.expr * right.expr.cast(dtype) if right.is_plain else left.expr.cast(dtype) * right.expr
    return pl.when(*(side.to_physical().abs() < 10**half for side in doubtful)).then(quick).otherwise(checked)


def _repeat(left: Column, right: Column) -> pl.Expr:
    text, times = (left, right) if left.kind == "str" else (right, left)
    repeated = text.text.repeat_by(times.to(pl.Int64).clip(0)).list.join("")
    return pl.when(text.expr.is_not_null()).then(repeated)


def _is_whole_days(value: Column) -> bool:
    if isinstance(value.value, datetime.timedelta):
        return not value.value % datetime.timedelta(days=1)
    return value.whole_days


def _shifted(symbol: str, moment: Column, duration: Column) -> pl.Expr:
    if moment.kind == "date" and _is_whole_days(duration):
        return _APPLY[symbol](moment.expr, duration.expr)
    unit = finest_unit(USUAL["datetime"] if moment.kind == "date" else moment.dtype, duration.dtype)
    dtype = pl.Datetime(unit, zone_of(moment.dtype))
    sides = moment.to(dtype), duration.to(pl.Duration(unit))
    if unit != "ns":
        return _APPLY[symbol](*sides)
    # Nanoseconds end in 2262, where Polars would wrap around.
    return calculate(symbol, *(Column(moment.draft, side.to_physical()) for side in sides)).expr.cast(dtype)


def _times(symbol: str, left: Column, right: Column) -> pl.Expr:
    if symbol in ("+", "*") and left.kind != right.kind and right.kind not in (*types.NUMBERS, "bool"):
        left, right = (left, right) if left.kind in types.MOMENTS else (right, left)
    if left.kind in types.MOMENTS and right.kind == "duration":
        return _shifted(symbol, left, right)
    if left.kind != "duration" and right.kind == "duration":
        return _APPLY[symbol](left.expr, right.expr)
    if right.kind in (*types.NUMBERS, "bool"):
        ticks = calculate(symbol, Column(left.draft, left.expr.to_physical(), pl.Int64()), right)
        return (ticks.expr if ticks.kind == "int" else narrowed(left.draft, ticks.expr.round())).cast(left.dtype)
    dtype = common_type((left.dtype, right.dtype), f"`{symbol}`")
    units = [Column(left.draft, side.to(dtype).to_physical()) for side in (left, right)]
    if symbol in ("/", "//"):
        return calculate(symbol, *units).expr
    if isinstance(dtype, pl.Duration | pl.Datetime) and (left.kind == "duration" or dtype.time_unit == "ns"):
        return calculate(symbol, *units).expr.cast(pl.Duration(dtype.time_unit))  # nanoseconds last only 292 years
    return _APPLY[symbol](left.to(dtype), right.to(dtype))
