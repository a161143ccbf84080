"""Plain values as columns, and how they adapt to the columns beside them."""

import datetime
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import polars as pl

from pyplyne.catalogue import types
from pyplyne.diagnostics import with_hint
from pyplyne.expressions.column import Column, Descending, NamedColumns, Owner, Unfinished
from pyplyne.expressions.exact import as_decimal
from pyplyne.expressions.scalars.time import Months, Now
from pyplyne.plan.dtypes import USUAL, common_type


def literal(draft: Owner, value: Any) -> Column:
    if isinstance(value, Descending):
        raise TypeError("desc(...) belongs directly in arrange, order= or rank")
    if isinstance(value, Unfinished):
        raise with_hint(TypeError("this expression isn't finished"), "call a method on it, as in x.dt.quarter()")
    if isinstance(value, Months):
        raise with_hint(TypeError("months and years can only be added to or taken from a date"), "or use days(n)")
    if type(value).__module__ == "numpy" and value.shape == ():
        value = value.item()
    kind = types.of_value(value)
    if kind == "list" and (holds_column(value) or {"int", "float"} <= set(map(types.of_value, value))):
        return Column(draft, pl.list(unify([draft.lift(item) for item in value], "the list")))
    if kind == "struct" and holds_column(value):
        return Column(draft, pl.struct(draft.lift(item).expr.alias(name) for name, item in value.items()))
    if kind is None and not isinstance(value, bytes):
        hint = "call it with its arguments" if callable(value) else None
        raise with_hint(TypeError(f"a column can't hold a {type(value).__name__}"), hint)
    if kind == "int" and not -(2**63) <= value < 2**63:
        if abs(value) >= 2**127:
            raise OverflowError("integer overflow: the number is too large for a column")
        return Column(draft, pl.lit(value, pl.Int128), pl.Int128(), value)
    dtype = None if kind == "datetime" else USUAL.get(kind or "")
    return Column(draft, pl.lit(value, dtype if kind in ("int", "float") else None), dtype, value)


def is_array(value: Any) -> bool:
    """A Series of Polars' or pandas', or a NumPy array."""
    library = type(value).__module__.partition(".")[0]
    return library in ("polars", "pandas", "numpy") and hasattr(value, "dtype") and bool(getattr(value, "shape", ()))


def holds_column(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return (
        any(map(holds_column, value)) if isinstance(value, list | tuple) else isinstance(value, pl.Expr | NamedColumns)
    )


def beside(value: Column, other: Column, read_text: bool = True) -> Column:
    """A plain value as it is meant beside `other`."""
    if not value.is_plain:
        return value.in_decimals() if value.in_decimals and other.kind == "decimal" else value
    plain = adapt(value.value, other.dtype) if read_text or value.kind != "str" else value.value
    return value if plain is value.value else literal(value.draft, plain)


def from_literals(build: Callable[..., Column], *operands: Column) -> Column:
    """`build(*operands)`. Made of plain numbers alone, the result is as exact beside a decimal as they are."""
    result = build(*operands)
    if all(each.in_decimals or (each.is_plain and each.kind in ("int", "float", "null")) for each in operands):
        decimal = literal(result.draft, Decimal(0))
        result.in_decimals = lambda: build(*(beside(each, decimal) for each in operands))
    return result


def adapt(value: Any, dtype: pl.DataType) -> Any:
    """A float is exact beside a decimal, ISO text is a date beside one, and a local time is in the column's zone."""
    if isinstance(value, float) and isinstance(dtype, pl.Decimal):
        exact = as_decimal(value)
        return value if exact is None else exact
    if isinstance(value, Decimal) and dtype.is_float():
        return float(value)
    if isinstance(value, str) and isinstance(dtype, pl.Date | pl.Datetime | pl.Time):
        value = types.read_moment(value, type(dtype).__name__.lower())
    if isinstance(value, datetime.date) and isinstance(dtype, pl.Datetime):
        if not isinstance(value, datetime.datetime):
            value = datetime.datetime.combine(value, datetime.time())
        if dtype.time_zone:
            value = value.astimezone(datetime.UTC) if isinstance(value, Now) else value
            moment = pl.Series([value]).dt
            return (moment.convert_time_zone if value.tzinfo else moment.replace_time_zone)(dtype.time_zone).item()
    return value


def unify(values: Sequence[Column], where: str) -> list[pl.Expr]:
    """Alternatives for one result, all of one type."""
    for position in sorted(range(len(values)), key=lambda position: values[position].is_plain):
        values = [beside(value, values[position]) for value in values]
    dtype = common_type((value.dtype for value in values), where)
    labels = [value.value for value in values if isinstance(value.value, str)]
    if labels and dtype == pl.String and (others := [each.dtype for each in values if not isinstance(each.value, str)]):
        levels = common_type(others, where)
        if isinstance(levels, pl.Enum):  # it keeps its order, with any new labels last
            dtype = pl.Enum(list(dict.fromkeys([*levels.categories, *labels])))
    return [value.to(dtype) for value in values]


def whole_number(value: object, what: str, least: int | None = None) -> int:
    """An argument that must be one plain integer."""
    if isinstance(value, bool | pl.Expr) or not hasattr(value, "__index__"):
        raise TypeError(f"{what} must be a whole number, not {_show(value)}")
    number: int = value.__index__()
    if least is not None and number < least:
        raise ValueError(f"{what} must be at least {least}, not {number}")
    return number


def plain_text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be text, not {_show(value)}")
    return value


def _show(value: object) -> str:
    return "a column" if isinstance(value, pl.Expr) else repr(value)
