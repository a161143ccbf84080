"""PostgreSQL, through its ADBC driver."""

import re
from collections.abc import Mapping
from contextlib import closing
from typing import Any
from urllib.parse import quote, unquote

import polars as pl

from pyplyne.formats.databases.connection import Database, Params, quoted
from pyplyne.plan.polars_internals import batches
from pyplyne.stores.extras import require

_CONNECT_SECONDS = 30
_TYPES: dict[str, pl.DataType] = {
    "boolean": pl.Boolean(),
    **dict.fromkeys(("bigint", "integer", "smallint"), pl.Int64()),
    **dict.fromkeys(("double precision", "real"), pl.Float64()),
    "date": pl.Date(),
    "timestamp without time zone": pl.Datetime("us"),
    "timestamp with time zone": pl.Datetime("us", "UTC"),
    "time without time zone": pl.Time(),
    "bytea": pl.Binary(),
    "text": pl.String(),
    "numeric": pl.Decimal(38, 0),
}
_CASTS = {"money": "::numeric", "_numeric": "::float8[]"}
_COLUMNS = (
    "SELECT attname::text, format_type(atttypid, -1) FROM pg_attribute"
    " WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
)


class PostgreSQL(Database):
    def __init__(self, uri: str, writing: bool) -> None:
        self.arrow = require("pyarrow", "database")
        self.connection = require("adbc_driver_postgresql.dbapi", "database").connect(_for_libpq(uri))
        if not writing:
            self.run("SET TRANSACTION READ ONLY")

    def fetch(self, query: str, params: Params) -> list[tuple[str, pl.Series]]:
        if isinstance(params, Mapping):
            raise TypeError("for PostgreSQL, params= is a list, whose values are $1, $2 and so on")
        query = query.strip().rstrip("; \n\t") + "\n"
        with closing(self.connection.cursor()) as cursor:
            schema = cursor.adbc_execute_schema(query, tuple(params) or None)
            casts = list(map(_cast_for, schema))
            if any(casts):
                aliases = [f"c{position}" for position in range(len(casts))]
                columns = ", ".join(alias + cast for alias, cast in zip(aliases, casts, strict=True))
                query = f"SELECT {columns} FROM ({query}) AS query ({', '.join(aliases)})"
            cursor.execute(query, tuple(params) or None)
            table = cursor.fetch_arrow_table()
        return list(zip(schema.names, map(_series, table.schema, table.columns), strict=True))

    def lock(self, table: str) -> dict[str, pl.DataType] | None:
        self.run("SELECT 1 FROM pg_advisory_xact_lock(hashtext($1))", table)  # unlike LOCK, for a new table too
        return {name: _TYPES.get(kind, pl.String()) for name, kind in self.run(_COLUMNS, table)} or None

    def type_name(self, dtype: pl.DataType) -> str:
        return next((name for name, known in _TYPES.items() if dtype == known), "numeric")

    def insert(self, table: str, rows: pl.LazyFrame) -> None:
        """The driver's COPY needs the exact types, so the rows go by way of a temporary table."""
        schema, types = rows.collect_schema(), dict(self.run(_COLUMNS, table))
        as_text: dict[Any, Any] = {name: pl.String() for name, dtype in schema.items() if dtype.is_decimal()}
        rows = rows.with_columns(pl.selectors.time().dt.to_string()).cast(as_text)
        rows = rows.rename({name: f"c{position}" for position, name in enumerate(schema)})
        oldest = pl.CompatLevel.oldest()
        arrow = (batch for frame in batches(rows) for batch in frame.to_arrow(compat_level=oldest).to_batches())
        layout = rows.clear().collect().to_arrow(compat_level=oldest).schema
        with closing(self.connection.cursor()) as cursor:
            cursor.adbc_ingest("pyplyne_rows", self.arrow.RecordBatchReader.from_batches(layout, arrow), temporary=True)
        values = ", ".join(f"c{position}::{types[name]}" for position, name in enumerate(schema))
        self.run(f"INSERT INTO {table} ({', '.join(map(quoted, schema))}) SELECT {values} FROM pg_temp.pyplyne_rows")


def _for_libpq(uri: str) -> str:
    """Escapes the password, or libpq would take the part after an @ for the host and show it in its message."""
    login = re.match(r"(postgresql://[^:/]*:)(?!\d{1,5}/)(.*)@", uri)
    if login:
        uri = f"{login[1]}{quote(unquote(login[2]), safe='')}@{uri[login.end() :]}"
    return uri if "connect_timeout" in uri else f"{uri}{'&' if '?' in uri else '?'}connect_timeout={_CONNECT_SECONDS}"


def _type_name(field: Any) -> str:
    return str((field.metadata or {}).get(b"POSTGRESQL:type", b"").decode())


def _cast_for(field: Any) -> str:
    """The driver gives money in cents, and the server's own bytes for types such as uuid and inet."""
    name = _type_name(field)
    if name in _CASTS:
        return _CASTS[name]
    is_raw = name != "numeric" and re.search("extension|interval", str(field.type))
    return ("::text[]" if name.startswith("_") else "::text") if is_raw else ""


def _series(field: Any, column: Any) -> pl.Series:
    values = pl.Series(column.cast(field.type.storage_type) if hasattr(field.type, "storage_type") else column)
    if _type_name(field) != "numeric":
        return values
    # A numeric comes as text, and each value has its own number of decimals.
    parts = values.str.strip_chars_start("-").str.split_exact(".", 1).struct.unnest()
    whole, scale = (int(part.str.len_bytes().fill_null(0).max() or 0) for part in parts)  # type: ignore[arg-type]
    is_exact = whole + scale <= 38 and not values.str.contains("[a-zA-Z]").any()  # NaN and Infinity are floats
    return values.cast(pl.Decimal(38, scale) if is_exact else pl.Float64)
