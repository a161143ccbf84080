"""How DuckDB's types are read."""

from typing import Any

import polars as pl

from pyplyne.formats.databases.connection import unreadable

_INTEGERS = {f"{sign}{size}" for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")}
COMPARABLE = {*_INTEGERS, "boolean", "double", "decimal", "date", "timestamp", "timestamp with time zone"}
_NATIVE = {*COMPARABLE, "float", "varchar", "blob", "time", "timestamp_ms", "timestamp_ns", "timestamp_s"}
_DAYS = 95_000_000  # either side of 1970, about as far as Polars' calendar goes


def cast_for(kind: Any) -> str:
    """Arrow would give other types as raw bytes, or lose part of them."""
    if kind.id in ("hugeint", "uhugeint"):
        return "::DECIMAL(38, 0)"
    if _is_native(kind):
        return ""
    return "::VARCHAR[]" if kind.id == "list" else "::VARCHAR"


def _is_native(kind: Any) -> bool:
    if kind.id in ("list", "array"):
        return _is_native(kind.children[0][1])
    return all(_is_native(part) for _, part in kind.children) if kind.id == "struct" else kind.id in _NATIVE


def checked(name: str, values: pl.Series) -> pl.Series:
    """Infinity arrives as the largest number that the type has."""
    dtype = values.dtype
    if isinstance(dtype, pl.List | pl.Array):
        checked(name, values.explode())
    elif isinstance(dtype, pl.Struct):
        for field in values.struct.unnest():
            checked(name, field)
    elif dtype == pl.Date or isinstance(dtype, pl.Datetime):
        per_day = {"ms": 86_400_000, "us": 86_400_000_000, "ns": 86_400 * 10**9}.get(getattr(dtype, "time_unit", ""), 1)
        most = min(_DAYS * per_day, 2**63 - 2)
        if not values.to_physical().is_between(-most, most).all():
            hint = "in the query, write nullif(x, 'infinity'), or read it as text with ::text"
            raise unreadable(name, "infinity, -infinity or a date that is too far off", hint)
    return values
