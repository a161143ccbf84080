"""The one test of whether values survive a change of type: convert them, convert them back, and compare."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.secrets import shorten

_DAY, _CLOCK, _OFFSET = r"\d{4}-\d\d-\d\d", r"\d\d:[0-5]\d(:[0-5]\d(\.\d{1,9})?)?", r"(Z|[+-]\d\d(:?\d\d)?)"


class Conversion(NamedTuple):
    values: pl.Expr
    kept: pl.Expr  # never null


def converted(rows: pl.LazyFrame, types: Mapping[str, pl.DataType]) -> pl.LazyFrame:
    """The rows in these types, or an error that names a value which would change."""
    for name, dtype in types.items():
        if (value := first_changed(rows, name, dtype)) is not None:
            raise cannot_hold(name, dtype, value)
    return rows.select(
        conversion(pl.nth(position), dtype, types[name]).values.alias(name)
        for position, (name, dtype) in enumerate(rows.collect_schema().items())
    )


def first_changed(rows: pl.LazyFrame, name: str, stored: pl.DataType) -> pl.Series | None:
    schema = rows.collect_schema()
    if schema[name] == stored:
        return None
    column = rows.select(pl.nth(schema.names().index(name)))  # by position, as a name may look like a pattern
    found = column.filter(~conversion(pl.first(), schema[name], stored).kept).head(1).collect(engine="streaming")
    return found.to_series() if found.height else None


def is_empty(rows: pl.LazyFrame, name: str) -> bool:
    """A column of nothing but nulls suits any type."""
    return first_changed(rows, name, pl.Null()) is None


def cannot_hold(name: str, stored: object, value: pl.Series, given: pl.DataType | None = None) -> ValueError:
    """`given` is the value's type, if it has since become another."""
    given, hint = given or value.dtype, "round or convert it first"
    if isinstance(stored, pl.DataType) and {_meaning(given), _meaning(stored)} == {"instant", "local time"}:
        hint = 'only one of them has a time zone: say which is meant, as with .dt.replace_time_zone("UTC")'
    text = value.dt.to_string()[0] if value.dtype.is_temporal() else value.to_list()[0]
    shown = shorten(repr(text) if given == pl.String else str(text), 60)
    message = f"the table's column {name} is {stored}, which can't hold {given} values such as {shown}"
    return with_hint(ValueError(message), hint)


def conversion(values: pl.Expr, given: Any, stored: Any) -> Conversion:
    if given == stored:
        return Conversion(values, values.is_null() | True)
    if isinstance(given, pl.Categorical | pl.Enum):
        return conversion(values.cast(pl.String), pl.String(), stored)
    if isinstance(given, pl.List | pl.Array) and isinstance(stored, pl.List):
        items, item = values.cast(pl.List(given.inner)).list, conversion(pl.element(), given.inner, stored.inner)
        return Conversion(items.eval(item.values), items.eval(item.kept).list.all().fill_null(True))
    if isinstance(given, pl.Struct) and isinstance(stored, pl.Struct):
        return _of_struct(values, given, stored)
    if given == pl.String and stored.is_temporal():
        parsed, dtype = from_iso(values, stored), pl.Time() if stored == pl.Time else _moment(stored)
        typed = conversion(parsed, dtype, stored)
        return Conversion(typed.values, typed.kept & (parsed.is_null() == values.is_null()))
    meanings = {_meaning(given), _meaning(stored)}
    if given == pl.Null or "other" in meanings or not (len(meanings) == 1 or "text" in meanings):
        return Conversion(pl.when(values.is_null()).then(pl.lit(None, stored)), values.is_null())
    result = _cast(values, given, stored)
    if stored == pl.String:
        return Conversion(result, values.is_null() | True)
    kept = _cast(result, stored, given).eq_missing(values)
    if given == pl.Float64 and stored == pl.Float32:  # 0.1 is still 0.1, though its bits differ
        kept |= result.cast(pl.String).cast(given).eq_missing(values)
    return Conversion(result, kept)


def from_iso(texts: pl.Expr, dtype: Any) -> pl.Expr:
    """Text as a time, or a datetime that has a zone if `dtype` has. Null unless that is exactly what it says."""
    if dtype == pl.Time:
        clocks = pl.when(texts.str.contains(f"^{_CLOCK}$")).then(texts)
        return pl.coalesce(clocks.str.to_time(form, strict=False, cache=False) for form in ("%T%.f", "%R"))
    moment = _moment(dtype)
    pattern = f"^{_DAY}[ T]{_CLOCK}{_OFFSET}$" if moment.time_zone else f"^{_DAY}([ T]{_CLOCK})?$"
    texts = pl.when(texts.str.contains(pattern), ~texts.str.contains(r"\.\d{6}0*[1-9]")).then(texts)
    texts = texts.str.replace("T", " ", literal=True)
    forms = ("%F %T%.f%#z", "%F %R%#z") if moment.time_zone else ("%F %T%.f", "%F %R", "%F")
    return pl.coalesce(texts.str.strptime(moment, form, strict=False, cache=False) for form in forms)


def _moment(dtype: Any) -> pl.Datetime:
    return pl.Datetime("us", "UTC" if getattr(dtype, "time_zone", None) else None)


def _of_struct(values: pl.Expr, given: pl.Struct, stored: pl.Struct) -> Conversion:
    types = stored.to_schema()
    fields = {
        field.name: conversion(values.struct[position], field.dtype, types.get(field.name, pl.Null()))
        for position, field in enumerate(given.fields)
    }
    parts = (
        (fields[name].values if name in fields else pl.lit(None, dtype)).alias(name) for name, dtype in types.items()
    )
    kept = pl.all_horizontal(field.kept for field in fields.values())
    return Conversion(pl.when(values.is_not_null()).then(pl.struct(parts)), kept)


def _meaning(dtype: Any) -> str:
    """A cast between meanings can be undone and still be wrong, as from a number to a date."""
    if dtype.is_numeric() or dtype == pl.Boolean:
        return "number"
    if dtype in (pl.Date, pl.Datetime):
        return "instant" if getattr(dtype, "time_zone", None) else "local time"
    return "text" if dtype == pl.String else "time of day" if dtype == pl.Time else "other"


def _cast(values: pl.Expr, given: Any, stored: Any) -> pl.Expr:
    if given == pl.String and stored == pl.Boolean:
        return values.replace_strict({"true": True, "false": False}, default=None)
    if given.is_temporal() and stored == pl.String:
        return iso_text(values, given)
    if stored == pl.Boolean:
        return values != 0
    if given == pl.Boolean and stored != pl.String:
        values = values.cast(pl.Int8)
    elif (given.is_float() and stored.is_decimal()) or (given.is_decimal() and stored.is_float()):
        values = values.cast(pl.String)  # a float stands for the shortest decimal that gives it
    return values.cast(stored, strict=False)


def iso_text(values: pl.Expr, dtype: Any) -> pl.Expr:
    if isinstance(dtype, pl.Datetime):
        return values.dt.to_string("%F %T%.f%:z" if dtype.time_zone else "%F %T%.f")
    return values.dt.to_string("%T%.f" if dtype == pl.Time else "%F")
