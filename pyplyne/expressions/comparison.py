"""Comparisons and membership on columns."""

import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import polars as pl

from pyplyne.catalogue import types
from pyplyne.diagnostics import with_hint
from pyplyne.expressions import time
from pyplyne.expressions.column import Column
from pyplyne.expressions.file_text import refuse_unread
from pyplyne.expressions.literals import adapt, beside, holds_column
from pyplyne.plan.dtypes import coarse_type, common_type, converted, finest_unit, mixed_zones, ordered_type, zone_of

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NANOSECONDS = {"day": 86_400 * 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def compare(symbol: str, left: Column, right: Column) -> Column:
    draft = left.draft
    if symbol in ("==", "!=") and (left.value is None or right.value is None):
        tested = (right if left.value is None else left).expr
        return Column(draft, tested.is_null() if symbol == "==" else tested.is_not_null(), pl.Boolean())
    left, right = beside(left, right), beside(right, left)
    types.comparison(left.kind, right.kind)
    left, right = _read_as_date(left, right), _read_as_date(right, left)
    if symbol not in ("==", "!="):
        left, right = as_levels([left, right], "the comparison")
    result = OPERATORS[symbol](*_operands(left, right))
    if symbol not in ("==", "!="):
        result = _refusing_unread(_refusing_unread(result, left, right), right, left)
    # Polars has NaN above every number, so only the greater side can pass wrongly.
    greater = left if ">" in symbol else right
    if symbol not in ("==", "!=") and greater.kind == "float" and (not greater.is_plain or math.isnan(greater.value)):
        result &= greater.expr.is_not_nan()
    return Column(draft, result, pl.Boolean())


def _read_as_date(value: Column, other: Column) -> Column:
    if value.kind == "str" and other.kind in types.MOMENTS:
        return value.draft.wrap(time.read_iso(value, zone_of(other.dtype)))
    return value


def _refusing_unread(result: pl.Expr, text: Column, bound: Column) -> pl.Expr:
    """Numbers and dates that are still text would be in the wrong order."""
    if text.is_plain or text.dtype != pl.String:
        return result
    if not re.match(r"\d{4}-\d\d", bound.value if isinstance(bound.value, str) else ""):
        refuse_unread(text)
        return result
    # Beside "2024-01-31", text like 03/04/2024 is a date, wherever it came from.
    unread = pl.when(text.expr.str.contains(r"^\s*\d\d?[-./]\d\d?[-./]\d\d")).then(text.expr)
    failing = time.read_iso(text.draft.wrap(unread), None).is_not_null()
    return result.cast(pl.UInt8) > failing.cast(pl.UInt8)  # Polars would skip the second half of an `and`


def as_levels(values: list[Column], where: str) -> list[Column]:
    """An enum is in the order of its levels, as `arrange` has it, and so is text beside one."""
    if not any(isinstance(value.dtype, pl.Enum) for value in values):
        return values
    dtype: Any = ordered_type((value.dtype for value in values), where)
    for value in values:
        if isinstance(value.value, str) and value.value not in dtype.categories:
            error = ValueError(f"{value.value!r} isn't one of the enum's levels, so it has no place in their order")
            raise with_hint(error, "to compare alphabetically, write str(x)")
        value.draft.fallible += not (value.is_plain or isinstance(value.dtype, pl.Enum))
    return [Column(value.draft, value.to(dtype), dtype) for value in values]


def _operands(left: Column, right: Column) -> list[pl.Expr]:
    """Of two units of time, Polars would take the coarser."""
    if left.kind in ("list", "struct") and left.kind == right.kind:
        return [side.to(common_type((left.dtype, right.dtype), "the comparison")) for side in (left, right)]
    operands = [_operand(left, right), _operand(right, left)]
    if not {left.kind, right.kind} <= {*types.MOMENTS, "duration"}:
        return operands
    units: list[Any] = [getattr(left.draft.dtype_of(each), "time_unit", "day") for each in operands]
    if units[0] == units[1] or ("day" in units and "ns" not in units):
        return operands
    for position, side in enumerate((left, right)):
        unit = units[1 - position]
        if side.is_plain and "day" not in units and _fits(operands[position], unit):  # so the column stays bare
            operands[position] = operands[position].dt.cast_time_unit(unit)
            return operands
    # As integers, since a datetime in nanoseconds ends in 2262.
    return [each.to_physical().cast(pl.Int128) * _NANOSECONDS[unit] for each, unit in zip(operands, units, strict=True)]


def _fits(time: pl.Expr, unit: str) -> bool:
    value: Any = pl.select(time).to_series()
    ticks, rest = divmod(value.to_physical().item() * _NANOSECONDS[value.dtype.time_unit], _NANOSECONDS[unit])
    return not rest and abs(ticks) < 2**63


def _operand(value: Column, other: Column) -> pl.Expr:
    """A column stays bare where it can, so that Polars can use a file's statistics."""
    if value.is_plain and value.kind in ("int", "float") and other.kind in (value.kind, "float"):
        return pl.lit(value.value)  # untyped, so it takes the column's type
    if value.kind == "str" and (value.dtype != other.dtype or value.kind != other.kind):
        return value.text
    if (zone := zone_of(other.dtype)) and value.kind in types.MOMENTS:
        if not zone_of(value.dtype):
            if value.kind == "datetime" and zone != "UTC" and not other.is_plain:
                raise mixed_zones("the comparison")
            return value.to(pl.Datetime(finest_unit(value.dtype), zone))
        return value.expr if value.dtype == other.dtype else value.expr.dt.convert_time_zone("UTC")
    return value.expr


def truth(value: Column, where: str) -> pl.Expr:
    types.condition(value.kind, where)
    return value.to(pl.Boolean)


def contains(item: Column, container: Any) -> pl.Expr:
    draft = item.draft
    if isinstance(container, pl.DataFrame | pl.LazyFrame):
        error = TypeError("`in` needs one column of the table")
        raise with_hint(error, 'write x in table["id"], or use join(table, on=id, how="semi")')
    if isinstance(container, str | pl.Expr):
        return _in_column(item, draft.lift(container))
    if not isinstance(container, Iterable):
        raise TypeError(f"`in` needs a list, a set or text, not {type(container).__name__}")
    if isinstance(container, pl.Series):
        return _in_series(item, container.drop_nulls())
    if isinstance(container, range) and container.step == 1 and item.kind == "int":
        return item.expr.is_between(container.start, container.stop, closed="left")
    items = container.tolist() if hasattr(container, "tolist") else list(container)
    if holds_column(items):
        return pl.any_horizontal(compare("==", item, draft.lift(each)).expr for each in items)
    values = [adapt(each, item.dtype) for each in items if each is not None]
    for kind in set(map(types.of_value, values)):
        types.comparison(item.kind, kind)
    if isinstance(container, set | frozenset):
        values.sort()  # so that the plan is the same in every process
    found = _in_series(item, pl.Series(values, strict=False))
    return found | item.expr.is_null() if len(values) < len(items) else found


def contains_row(row: Sequence[Column], container: Any) -> pl.Expr:
    """`(a, b) in [(1, "x"), (2, "y")]`."""
    rows: list[Any] = list(container) if isinstance(container, list | tuple | set | frozenset | dict) else [None]
    if not all(isinstance(each, list | tuple) and len(each) == len(row) for each in rows):
        error = TypeError(f"`in` needs a list of tuples of {len(row)} values here")
        raise with_hint(error, 'to look in another table, write join(other, on=[a, b], how="semi")')
    if isinstance(container, set | frozenset):
        rows.sort(key=repr)
    tests = (
        pl.all_horizontal(
            compare("==", item, item.draft.lift(value)).expr for item, value in zip(row, each, strict=True)
        )
        for each in rows
    )
    return pl.any_horizontal(False, *tests)


def _in_series(item: Column, values: pl.Series) -> pl.Expr:
    kind = coarse_type(values.dtype)
    types.comparison(item.kind, kind)
    if item.kind == "str" and kind in types.MOMENTS:
        item = item.draft.wrap(time.read_iso(item, zone_of(values.dtype)))
    dtype = item.dtype if item.dtype == pl.Float32 else common_type((item.dtype, values.dtype), "`in`")
    if item.kind == kind == "int":
        dtype, values = item.dtype, values.cast(item.dtype, strict=False).drop_nulls()  # the rest can't match
    if dtype == pl.Null:
        return item.to(pl.Boolean)
    return item.to(dtype).is_in(pl.lit(_series_as(values, dtype)).implode())


def _series_as(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    return pl.select(converted(pl.lit(values), values.dtype, dtype)).to_series() if values.dtype != dtype else values


def _in_column(item: Column, container: Column) -> pl.Expr:
    if container.kind in ("str", "null"):
        if item.kind not in ("str", "null"):
            raise with_hint(TypeError(f"can't look for {types.describe(item.kind)} in text"), "convert it with str(x)")
        return container.text.str.contains(item.text, literal=True)
    if not isinstance(container.dtype, pl.List | pl.Array):
        error = TypeError(f"`in` needs a list or text on its right, not {types.describe(container.kind)}")
        raise with_hint(error, "to compare two columns, write ==")
    inner: Any = container.dtype.inner
    item = item.draft.lift(adapt(item.value, inner)) if item.is_plain else item
    dtype = common_type((item.dtype, inner), "`in`")
    return container.to(pl.List(dtype)).list.contains(item.to(dtype))
