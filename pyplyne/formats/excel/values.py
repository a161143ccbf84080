"""Between the values of a sheet's cells and their text."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

import polars as pl

_CLOCK = "%H:%M:%S%.f"
_MOMENT = f"%Y-%m-%d {_CLOCK}"
_EPOCH = date(1970, 1, 1).toordinal()
_TYPES: dict[type, Any] = {
    **{str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64},
    **{date: pl.Date, datetime: pl.Datetime, time: pl.Time, timedelta: pl.Duration},
}


class CellColumn(NamedTuple):
    text: pl.Series
    by_kind: dict[type, pl.Series]  # the cells of each kind, with null for the others


def cell_column(values: Sequence[Any], kinds: set[type]) -> CellColumn:
    is_mixed = len(kinds - {type(None)}) > 1
    by_kind = {
        kind: _series([value if type(value) is kind else None for value in values] if is_mixed else values, dtype)
        for kind, dtype in _TYPES.items()
        if kind in kinds
    }
    texts = [as_text(series) for series in by_kind.values()] or [
        pl.repeat(None, len(values), dtype=pl.String, eager=True)
    ]
    text = texts.pop()
    for other in texts:
        text = text.fill_null(other)
    return CellColumn(text, by_kind)


def native_column(values: Sequence[Any], kinds: set[type]) -> pl.Series | None:
    """Of cells that are all numbers, or all dates, and so needn't be spelt out to find their type."""
    kinds = kinds - {type(None)}
    if len(kinds) != 1 or (kind := kinds.pop()) not in (float, date, datetime):
        return None
    series = _series(values, _TYPES[kind])
    if kind is float and (whole := series.cast(pl.Int64, strict=False)).eq_missing(series).all():
        return whole if (series.abs() < 2**63).all() else series
    return series if kind is not float or series.is_finite().all() else None


def _series(values: Sequence[Any], dtype: Any) -> pl.Series:
    if dtype == pl.Date:  # Polars takes four times as long over the objects
        return (pl.Series([day and day.toordinal() for day in values], dtype=pl.Int32) - _EPOCH).cast(dtype)
    return pl.Series(values, dtype=dtype)


def as_text(values: pl.Series) -> pl.Series:
    """With every digit."""
    dtype = values.dtype
    if dtype.is_float():
        whole = values.cast(pl.Int64, strict=False)
        is_whole = (whole == values) & (values.abs() < 2**63)
        if is_whole.all() and whole.count() == values.count():
            return whole.cast(pl.String)
        return whole.cast(pl.String).zip_with(is_whole.fill_null(False), values.cast(pl.String))
    if isinstance(dtype, pl.Datetime):
        return values.dt.to_string(_MOMENT + ("%:z" if dtype.time_zone else ""))
    if dtype == pl.Time:
        return values.dt.to_string(_CLOCK)
    return values.dt.to_string("iso") if dtype == pl.Duration else values.cast(pl.String)


def from_text(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Undoes `as_text`. A sheet gives a moment at midnight as its date."""
    if isinstance(dtype, pl.Datetime):
        layout = _MOMENT + ("%:z" if dtype.time_zone else "")
        moments = text.str.replace(r"^[^ ]+$", "$0 00:00:00")
        return moments.str.to_datetime(layout, time_unit=dtype.time_unit, time_zone=dtype.time_zone)
    if dtype == pl.Date:
        return text.str.to_date("%Y-%m-%d")
    if dtype == pl.Time:
        return text.str.to_time(_CLOCK)
    return text == "true" if dtype == pl.Boolean else text.cast(dtype)
