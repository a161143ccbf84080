"""Values as text for people, as CSV and as JSON."""

import dataclasses
import json
import math
from collections.abc import Iterable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from pyplyne.runtime.inspection import is_data_frame

SHOWN_ROWS = 50


def as_text(value: object, width: int | None = None) -> str:
    """A table shows all its columns, and its first and last rows. With no width, nothing is wrapped."""
    if not is_data_frame(value):
        return value if isinstance(value, str) else repr(value) if isinstance(value, Iterable) else str(value)
    import polars as pl

    with pl.Config(
        tbl_rows=SHOWN_ROWS,
        tbl_cols=-1,
        tbl_width_chars=width or -1,
        fmt_str_lengths=100,
        fmt_table_cell_list_len=10,
        tbl_cell_numeric_alignment="RIGHT",
    ):
        return str(value)


def as_listing(values: Mapping[str, object], width: int | None = None) -> str:
    """Several values get their names."""
    texts = {name: as_text(value, width) for name, value in values.items()}
    named = (f"{name}\n{text}" if "\n" in text else f"{name} = {text}" for name, text in texts.items())
    return "\n\n".join(named if len(texts) > 1 else texts.values())


def as_csv(value: Any, name: str = "value") -> str:
    """Rows become a table, and anything else a single column."""
    import polars as pl

    if not is_data_frame(value):
        items: list[Any] = list(value) if isinstance(value, list | tuple | set | range) else [value]
        columns = {name: items}
        if items and all(isinstance(item, Mapping) for item in items):
            keys = dict.fromkeys(key for item in items for key in item)
            columns = {key: [item.get(key) for item in items] for key in keys}
        value = pl.DataFrame([_as_column(str(key), cells) for key, cells in columns.items()])
    unwritable = (each for each in value if each.dtype.is_nested() or each.dtype in (pl.Duration, pl.Binary, pl.Object))
    text: str = value.with_columns(_as_cells(each.name, each.to_list()) for each in unwritable).write_csv()
    return text.removesuffix("\n")


def _as_column(name: str, values: list[Any]) -> Any:
    import polars as pl

    from pyplyne.plan.conversion import series

    try:
        return series(name, values)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):  # they have no one type
        return _as_cells(name, values)


def _as_cells(name: str, values: list[Any]) -> Any:
    """As JSON, but text has no quotes of its own."""
    import polars as pl

    texts = (None if each is None else as_json(each) for each in values)
    return pl.Series(name, [json.loads(text) if text and text[0] == '"' else text for text in texts], pl.String)


_quoted = json.JSONEncoder(ensure_ascii=False).encode


def as_json(value: Any) -> str:
    """Written out here because `json` can't give a decimal all its digits."""
    if value is None or isinstance(value, str | int):
        return _quoted(value)
    if isinstance(value, float):
        return _quoted(value) if math.isfinite(value) else "null"
    if isinstance(value, Decimal):
        return f"{value:f}" if value.is_finite() else "null"
    if isinstance(value, date | time):
        return _quoted(value.isoformat())
    if isinstance(value, timedelta):
        return _quoted(value.total_seconds())
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_quoted(str(key))}: {as_json(item)}" for key, item in value.items()) + "}"
    if is_data_frame(value):
        return as_json(value.iter_rows(named=True))
    if hasattr(value, "to_list") or hasattr(value, "tolist"):  # Polars' and NumPy's
        return as_json(value.to_list() if hasattr(value, "to_list") else value.tolist())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return as_json(dataclasses.asdict(value))
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        items = map(as_json, value)
        return "[" + ", ".join(sorted(items) if isinstance(value, set | frozenset) else items) + "]"
    return _quoted(str(value))
