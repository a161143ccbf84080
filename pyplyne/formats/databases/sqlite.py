"""SQLite, where each value has a type of its own, so a column's type comes from all its values."""

import datetime
import os
import re
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import polars as pl

from pyplyne.formats.cells.readings import typed_texts
from pyplyne.formats.databases.connection import Database, Params, quoted
from pyplyne.plan.polars_internals import batches
from pyplyne.stores.paths import checked, missing

_WAIT_SECONDS = 60
_TYPES: dict[str, pl.DataType] = {
    "BOOLEAN": pl.Boolean(),
    "INTEGER": pl.Int64(),
    "REAL": pl.Float64(),
    "TIMESTAMPTZ": pl.Datetime("us", "UTC"),
    "TIMESTAMP": pl.Datetime("us"),
    "DATE": pl.Date(),
    "TIME": pl.Time(),
    "BLOB": pl.Binary(),
    "TEXT": pl.String(),
}
_OTHER_NAMES = {"BOOL": "BOOLEAN", "INT": "INTEGER", "DATETIME": "TIMESTAMP", "FLOA": "REAL", "DOUB": "REAL"}
_PLACEHOLDER = re.compile(r"""('[^']*'|"[^"]*")|\?\d*|[:@$]\w+""")


class SQLite(Database):
    def __init__(self, path: str, writing: bool) -> None:
        self.path = os.path.abspath(checked(path))
        self.is_new = writing and not os.path.exists(self.path)
        if writing:
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
        elif not os.path.exists(self.path):
            raise missing(path)
        # Opened for writing even to read, as only that can roll back what a killed writer left.
        mode = "rwc" if writing else "rw"
        self.connection = sqlite3.connect(
            f"{Path(self.path).as_uri()}?mode={mode}", _WAIT_SECONDS, isolation_level=None, uri=True
        )

    def fetch(self, query: str, params: Params) -> list[tuple[str, pl.Series]]:
        declared = self._declared_types(query)
        self.run("PRAGMA query_only = ON")
        bound = (
            {k: _bindable(v) for k, v in params.items()}
            if isinstance(params, Mapping)
            else list(map(_bindable, params))
        )
        cursor = self.connection.execute(query, bound)
        names = [column[0] for column in cursor.description or ()]
        columns = list(zip(*cursor.fetchall(), strict=True)) or [()] * len(names)
        declared += [pl.Null()] * (len(names) - len(declared))
        return [(name, _series(values, dtype)) for name, values, dtype in zip(names, columns, declared, strict=True)]

    def _declared_types(self, query: str) -> list[pl.DataType]:
        """Python's driver doesn't tell them, but a view of the query does."""
        with suppress(sqlite3.Error):  # the query itself will say what is wrong
            self.run("CREATE TEMP VIEW pyplyne_query AS " + _PLACEHOLDER.sub(lambda found: found[1] or "NULL", query))
            return [_declared(column[2]) for column in self.run("PRAGMA table_info(pyplyne_query)")]
        return []

    def lock(self, table: str) -> dict[str, pl.DataType] | None:
        self.run("BEGIN IMMEDIATE")
        columns = self.run(f"PRAGMA table_info({table.removeprefix(quoted('main') + '.')})")
        return {column[1]: _declared(column[2]) for column in columns} or None

    def type_name(self, dtype: pl.DataType) -> str:
        return next((name for name, known in _TYPES.items() if dtype == known), "DECIMAL")

    def insert(self, table: str, rows: pl.LazyFrame) -> None:
        schema = rows.collect_schema()
        statement = f"INSERT INTO {table} ({', '.join(map(quoted, schema))}) VALUES ({', '.join('?' * len(schema))})"
        for batch in batches(rows):
            self.connection.executemany(statement, pl.DataFrame([_stored(series) for series in batch]).iter_rows())

    def close(self) -> None:
        super().close()
        if self.is_new and not os.path.getsize(self.path):
            os.remove(self.path)


def _declared(name: str) -> pl.DataType:
    name = name.upper()
    if re.match("DEC|NUM", name):
        return pl.Decimal(38, 0)
    found = next((_OTHER_NAMES.get(part, part) for part in (*_OTHER_NAMES, *_TYPES) if part in name), None)
    return _TYPES[found] if found else pl.String() if name else pl.Null()


def _series(values: tuple[object, ...], declared: pl.DataType) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pl.Series(values, dtype=pl.Float64 if declared.is_decimal() else declared)
    if kinds == {int}:
        numbers = pl.Series(values, dtype=pl.Int64)
        return numbers.cast(pl.Boolean) if declared == pl.Boolean and numbers.is_in([0, 1]).all() else numbers
    if kinds <= {int, float} or kinds == {bytes}:
        return pl.Series(values, dtype=pl.Binary if bytes in kinds else pl.Float64, strict=False)
    texts = [None if value is None else str(value) for value in values]
    typed = typed_texts([text or None for text in texts])
    # Dates are kept as text. So are the blanks that an import from CSV leaves among numbers.
    return typed if typed.dtype.is_temporal() or (kinds != {str} and typed.dtype.is_numeric()) else pl.Series(texts)


def _stored(series: pl.Series) -> pl.Series:
    if series.dtype.is_decimal():
        numbers = series.cast(pl.String).cast(pl.Float64)
        if (numbers.cast(pl.String).cast(series.dtype, strict=False).ne_missing(series)).any():
            raise ValueError(f"SQLite would round the decimals in {series.name}: convert them with float or str")
        return numbers
    if isinstance(series.dtype, pl.Datetime):
        return series.dt.to_string("%F %T%.f%:z" if series.dtype.time_zone else "%F %T%.f")
    return series.dt.to_string() if series.dtype.is_temporal() else series


def _bindable(value: object) -> object:
    return (
        str(value)
        if isinstance(value, datetime.date | datetime.time)
        else float(value)
        if isinstance(value, Decimal)
        else value
    )
