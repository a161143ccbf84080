"""What can be said of a value in a session without computing anything."""

import sys
from collections.abc import Collection, Mapping
from typing import Any

from pyplyne.catalogue import Shape


def is_data_frame(value: object) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(value, polars.DataFrame)


def is_table(value: object) -> bool:
    """A Polars table, computed or deferred."""
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(value, polars.DataFrame | polars.LazyFrame)


def shape_of(value: object) -> Shape | None:
    """An iterator has none, as reading it would use it up."""
    kind = type(value)
    if is_table(value) or (hasattr(kind, "__arrow_c_stream__") and hasattr(kind, "columns")):
        return "df"
    return "seq" if isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping) else None


def columns_of(value: Any) -> dict[str, str]:
    """A table's columns, or the fields of a list's first records, each with its type."""
    if is_table(value):
        return {name: str(dtype) for name, dtype in value.collect_schema().items()}
    records = value[:100] if isinstance(value, list | tuple) else ()
    fields = (field for record in records if isinstance(record, Mapping) for field in record.items())
    return {name: type(cell).__name__ for name, cell in fields if isinstance(name, str)}


def without_rows(table: Any) -> object:
    import polars as pl

    return pl.DataFrame(schema=table.collect_schema())
