"""How values are kept in SQLite, which has only integers, floats, text and bytes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import polars as pl

from pyplyne.formats import lossless
from pyplyne.formats.databases.batches import BatchColumn
from pyplyne.formats.databases.connection import unreadable

ONLY_TEXT = "VARCHAR"  # how we declare text, since a TEXT column is also where others keep their dates
TYPES: dict[str, pl.DataType] = {
    "BOOLEAN": pl.Boolean(),
    "INTEGER": pl.Int64(),
    "REAL": pl.Float64(),
    "TIMESTAMPTZ": pl.Datetime("us", "UTC"),
    "TIMESTAMP": pl.Datetime("us"),
    "DATE": pl.Date(),
    "TIME": pl.Time(),
    "BLOB": pl.Binary(),
    ONLY_TEXT: pl.String(),
}
_OTHER_NAMES = {
    "BOOL": "BOOLEAN",
    "INT": "INTEGER",
    **dict.fromkeys(("CHAR", "CLOB", "TEXT"), ONLY_TEXT),
    "WITH TIME ZONE": "TIMESTAMPTZ",
    "DATETIME": "TIMESTAMP",
    **dict.fromkeys(("FLOA", "DOUB"), "REAL"),
}
EXACT_FLOATS = 2**53


def declared_type(declared: str) -> pl.DataType:
    """Null where the declaration, which is in capitals, says nothing that we know."""
    if scale := re.fullmatch(r"(?:DEC|NUM)\w* *\( *\d+ *, *([12]?\d|3[0-8]) *\)", declared):
        return pl.Decimal(38, int(scale[1]))
    found = next((_OTHER_NAMES.get(part, part) for part in (*_OTHER_NAMES, *TYPES) if part in declared), None)
    return TYPES[found] if found else pl.Float64() if declared.startswith(("DEC", "NUM")) else pl.Null()


def column(name: str, values: Sequence[object], declared: str) -> BatchColumn:
    first = next((type(value) for value in values if value is not None), None)
    if first in (int, str):
        with suppress(TypeError):  # Polars refuses any other kind among these, which spares looking at each value
            return uniform_column(name, pl.Series(values, dtype=pl.Int64 if first is int else pl.String), declared)
    typed = partial(read, name, declared=declared)
    return BatchColumn(name, typed(values), typed, values)


def uniform_column(name: str, values: pl.Series, declared: str) -> BatchColumn:
    """Of values that are all text, or all numbers."""
    series = _as_declared(values, declared)
    return BatchColumn(name, series, partial(read, name, declared=declared), None if series is values else values)


def read(name: str, values: Sequence[object], declared: str) -> pl.Series:
    """The column in the one type that holds all its values."""
    dtype, kinds = declared_type(declared), set(map(type, values)) - {type(None)}
    if not kinds:
        return pl.Series(values, dtype=pl.String if declared and dtype == pl.Null else dtype)
    if bytes in kinds:
        if len(kinds) > 1:
            raise unreadable(name, "bytes among other values", "CAST it to one type in the query")
        return pl.Series(values, dtype=pl.Binary)
    if kinds == {str}:
        return _as_declared(pl.Series(values, dtype=pl.String), declared)
    if str in kinds:
        if any(value for value in values if isinstance(value, str)):
            return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
        values = [None if value == "" else value for value in values]  # as an import from CSV leaves among numbers
    if float not in kinds:
        numbers = pl.Series(values, dtype=pl.Int64)
    else:
        numbers = pl.Series(values, dtype=pl.Float64, strict=False)
        large = (numbers.abs() >= EXACT_FLOATS).arg_true() if int in kinds else ()
        if any(values[row] != numbers[row] for row in large):
            holds = "floats, and integers that a float would round"
            raise unreadable(name, holds, "CAST it to one type in the query")
    return _as_declared(numbers, declared)


def _as_declared(values: pl.Series, declared: str) -> pl.Series:
    dtype = declared_type(declared)
    if values.dtype == pl.String:
        return values if declared == ONLY_TEXT else _as_dates(values, dtype)
    if dtype == pl.Boolean or dtype.is_decimal():
        typed, kept = values.to_frame().select(*_named(lossless.conversion(pl.first(), values.dtype, dtype)))
        return typed if kept.all() else values
    return values


def _named(conversion: lossless.Conversion) -> tuple[pl.Expr, pl.Expr]:
    return conversion.values.alias("values"), conversion.kept.alias("kept")


def _as_dates(texts: pl.Series, declared: pl.DataType) -> pl.Series:
    """Dates and times are kept as ISO 8601 text. Any other text stays as it is."""
    if (start := texts.first()) and not re.match(r"\d\d[\d:]", str(start)):  # which spares most text a pass
        return texts
    filled = texts.replace("", None)
    if (first := filled.drop_nulls().head(1)).is_empty():
        return texts
    for dtype in (pl.Datetime("us"), pl.Datetime("us", "UTC"), pl.Time()):
        parse = lossless.from_iso(pl.first(), dtype)
        if first.to_frame().select(parse).to_series().has_nulls():
            continue
        if dtype == pl.Datetime("us") and declared != pl.Datetime and (filled.str.len_bytes() == 10).all():
            parse = parse.dt.date()
        parsed = filled.to_frame().select(parse).to_series()
        if parsed.null_count() == filled.null_count():
            return parsed
    return texts


def stored(values: pl.Series) -> pl.Series:
    """The values as SQLite takes them, or an error if `read` wouldn't give them back."""
    dtype, column = values.dtype, pl.first()
    if dtype.is_float():
        conversion = lossless.Conversion(column, column.is_not_nan())  # which SQLite takes for null
    elif dtype.is_decimal():
        whole = lossless.conversion(column, dtype, pl.Int64())
        if values.to_frame().select(whole.kept.all()).item():
            return values.cast(pl.Int64)
        floats = lossless.conversion(column, dtype, pl.Float64())
        conversion = lossless.Conversion(floats.values, floats.kept & (floats.values.abs() < EXACT_FLOATS))
    elif dtype.is_temporal():
        is_iso = column.is_not_null() if dtype == pl.Time else column.dt.year().is_between(0, 9999)
        conversion = lossless.Conversion(lossless.iso_text(column, dtype), is_iso | column.is_null())
    else:
        return values
    result, kept = values.to_frame().select(*_named(conversion))
    if not kept.all():
        raise lossless.cannot_hold(values.name, "in SQLite", values.filter(~kept))
    return result.alias(values.name)
