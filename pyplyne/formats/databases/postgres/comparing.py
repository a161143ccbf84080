"""Which of a PostgreSQL table's columns compare there as they do here."""

from typing import NamedTuple

import polars as pl

from pyplyne.formats.databases.connection import StoredColumn, quoted

# Not `real`, which is widened for a comparison, nor `character`, whose trailing blanks don't count.
_SAME = {"boolean", "smallint", "integer", "bigint", "double precision", "date"}
_SAME |= {"timestamp without time zone", "timestamp with time zone"}


class DeclaredType(NamedTuple):
    name: str
    modifier: int  # -1 for none
    is_deterministic: bool  # its collation takes only equal bytes for equal


def stored_column(sample: pl.Series, declared: DeclaredType, is_utf8: bool) -> StoredColumn:
    dtype, value = sample.dtype, quoted(sample.name)
    if declared.name in _SAME:
        return StoredColumn(value, value)
    if declared.name in ("text", "character varying") and is_utf8:
        by_bytes = f'{value} COLLATE "C"'
        return StoredColumn(value if declared.is_deterministic else by_bytes, by_bytes)
    if declared.name == "numeric" and isinstance(dtype, pl.Decimal):
        precision, scale = divmod(declared.modifier - 4, 1 << 16)
        if declared.modifier >= 0 and precision <= 38 and scale == dtype.scale:
            return StoredColumn(value, value, f"{value} <> 'NaN'")
        return StoredColumn(value, value, f"scale({value}) <= {dtype.scale} AND abs({value}) < 1e{38 - dtype.scale}")
    inner = getattr(dtype, "inner", dtype)
    may_be_numeric = inner.is_decimal() or (inner == pl.Float64 and declared.name != "double precision[]")
    return StoredColumn(fits="FALSE" if may_be_numeric and declared.name != "money" else None)
