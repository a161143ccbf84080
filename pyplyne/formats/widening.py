"""One type for a column that files store in different types, and the proof that it changes no value."""

from typing import Any

import polars as pl

from pyplyne.plan.dtypes import finest_unit


def wider(first: Any, second: Any) -> pl.DataType | None:
    """None if the two have no meaning in common."""
    both = first, second
    if first == second or pl.Null in both:
        return second if first == pl.Null else first  # type: ignore[no-any-return]
    if all(isinstance(each, pl.Struct) for each in both):
        own, other = first.to_schema(), second.to_schema()
        fields = {name: wider(own.get(name, pl.Null()), other.get(name, pl.Null())) for name in own | other}
        known = {name: dtype for name, dtype in fields.items() if dtype is not None}
        return pl.Struct(known) if len(known) == len(fields) else None
    if all(isinstance(each, pl.List | pl.Array) for each in both):
        return None if (inner := wider(first.inner, second.inner)) is None else pl.List(inner)
    if any(each.is_temporal() for each in both):
        return _wider_in_time(first, second)
    if any(each.is_nested() for each in both):
        return None
    if all(isinstance(each, pl.String | pl.Categorical | pl.Enum) for each in both):
        return pl.String()
    try:
        return pl.concat((pl.LazyFrame(schema={"x": each}) for each in both), how="vertical_relaxed").collect_schema()[
            "x"
        ]
    except pl.exceptions.PolarsError:
        return None


def _wider_in_time(*both: Any) -> pl.DataType | None:
    unit = finest_unit(*both)
    zones = {getattr(each, "time_zone", None) for each in both}
    if all(isinstance(each, pl.Duration) for each in both):
        return pl.Duration(unit)
    if not all(isinstance(each, pl.Date | pl.Datetime) for each in both) or (len(zones) > 1 and None in zones):
        return None
    return pl.Datetime(unit, zones.pop() if len(zones) == 1 else "UTC")


def widened(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Only a cast that isn't strict matches a struct's fields by name. `keeps_values` makes up for that."""
    return values.cast(dtype, strict=False)


def keeps_values(frame: pl.LazyFrame, values: pl.Expr, own: pl.DataType, wide: pl.DataType) -> bool:
    """The types prove it, or else every value must come back."""
    if own in (wide, pl.Null) or (own.is_float() and wide == pl.Float64):
        return True
    if own.is_signed_integer() and wide.is_signed_integer():
        return True
    return bool(frame.select(widened(widened(values, wide), own).eq_missing(values).all()).collect().item())
