"""How SQLite is made to compare a column's values as we do, whatever its affinity and collation."""

import datetime
from decimal import Decimal

import polars as pl

from pyplyne.formats.databases.connection import StoredColumn, quoted
from pyplyne.formats.databases.selection import SURE_DIGITS


def stored_column(sample: pl.Series, is_utf8: bool) -> StoredColumn:
    """A value that doesn't fit is fetched in any case, so only the usual spellings need to be known here."""
    dtype, value = sample.dtype, f"+{quoted(sample.name)}"  # the plus takes away its affinity
    if not sample.count():
        return StoredColumn(fits="FALSE")
    if dtype == pl.Int64:
        return StoredColumn(value, value, f"typeof({value}) = 'integer'")
    if dtype == pl.Boolean:
        return StoredColumn(value, None, f"typeof({value}) = 'integer' AND {value} IN (0, 1)")
    if dtype == pl.Float64:
        return StoredColumn(value, value, f"{value} > {-(2**53)} AND {value} < {2**53}")  # text is above any number
    if isinstance(dtype, pl.Decimal) and dtype.scale <= SURE_DIGITS:
        factor, bound = 10**dtype.scale, 10 ** (SURE_DIGITS - dtype.scale)
        fits = f"{value} > {-bound} AND {value} < {bound} AND {value} = round({value} * {factor}) / {factor}"
        return StoredColumn(value, value, fits)
    text = f"{value} COLLATE BINARY"
    if dtype == pl.String and (sample != "").any():  # empty text alone could still turn out to be null
        return StoredColumn(text, text if is_utf8 else None, f"typeof({value}) = 'text'")
    if dtype == pl.Binary:
        return StoredColumn(fits=f"typeof({value}) = 'blob'")
    if dtype == pl.Date and is_utf8:
        return StoredColumn(text, text, f"{text} >= '0' AND {text} = date({value}, '+0 days')")
    if isinstance(dtype, pl.Datetime) and is_utf8:
        return _moments(value, bool(dtype.time_zone))
    return StoredColumn(fits="FALSE")


def _moments(value: str, has_zone: bool) -> StoredColumn:
    local = f"substr({value}, 1, length({value}) - 6)" if has_zone else value
    seconds, fraction = f"replace(substr({value}, 1, 19), 'T', ' ')", f"substr({local}, 21)"
    fits = [
        f"typeof({value}) = 'text' AND {seconds} >= '0' AND {seconds} = datetime({seconds}, '+0 days')",
        f"(length({local}) = 19 OR length({local}) BETWEEN 21 AND 26 AND substr({value}, 20, 1) = '.'"
        f" AND {fraction} NOT GLOB '*[^0-9]*')",
        *([f"substr({value}, -6) = '+00:00'"] * has_zone),
    ]
    padded = f"({seconds} || '.' || substr({fraction} || '000000', 1, 6)) COLLATE BINARY"
    return StoredColumn(padded, padded, " AND ".join(fits))


def comparable(value: object) -> object:
    """Spelt as the SQL of `stored_column` gives it."""
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None).isoformat(" ", "microseconds")
    if isinstance(value, datetime.date):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value
