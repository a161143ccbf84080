"""Reading a query and writing a table, whichever the database."""

import re
from collections.abc import Collection, Mapping
from contextlib import closing
from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats.cells.headers import column_names
from pyplyne.formats.databases.connection import Database, quoted
from pyplyne.formats.errors import naming, refuse_unknown
from pyplyne.formats.sinks import SpooledSink, no_columns, refuse_lossy
from pyplyne.plan.protocols import TableSource
from pyplyne.secrets import remember_if_secret, shorten

_URIS = "a URI looks like sqlite:///shop.db or postgresql://user:password@host/shop"


def _connect(uri: str, writing: bool) -> Database:
    scheme, _, rest = uri.partition("://")
    kind = scheme.lower().partition("+")[0]  # SQLAlchemy's URIs name a driver after the plus
    if kind == "sqlite" and rest.startswith("/"):
        from pyplyne.formats.databases.sqlite import SQLite

        return SQLite(rest[1:], writing)
    if kind in ("postgresql", "postgres") and rest:
        from pyplyne.formats.databases.postgres import PostgreSQL

        return PostgreSQL(f"postgresql://{rest}", writing)
    raise with_hint(ValueError("only SQLite and PostgreSQL are supported"), _URIS)


def _label(what: object, uri: object) -> str:
    if not isinstance(what, str) or not isinstance(uri, str):
        raise with_hint(TypeError("the query or table, and the URI, are text"), _URIS)
    remember_if_secret("uri", uri)
    if re.match(r"[\w+]+://", what):
        raise with_hint(ValueError("the URI comes second"), "give the query or the table first")
    return f"{' '.join(shorten(what, 60).split())} in {uri}"


class DatabaseSource(TableSource):
    """The query runs once, so every reader of it sees the same rows."""

    def __init__(self, query: str, uri: str, **options: Any) -> None:
        refuse_unknown("read_database", options, ["params", "schema_overrides"])
        self.label = _label(query, uri)
        params = options.get("params")
        params = () if params is None else params if isinstance(params, list | tuple | Mapping) else [params]
        with naming("read", self.label), closing(_connect(uri, writing=False)) as database:
            is_table = re.fullmatch(r"\w+(\.\w+)?", query.strip())
            columns = database.fetch(f"SELECT * FROM {query}" if is_table else query, params)
            names = column_names([name for name, _ in columns], len(columns))
            rows = pl.DataFrame({name: values for name, (_, values) in zip(names, columns, strict=True)})
            self.rows = rows.cast(options.get("schema_overrides") or {})
        self.schema = self.rows.schema

    def scan(self, columns: Collection[str]) -> pl.LazyFrame:
        return self.rows.lazy()


class DatabaseSink(SpooledSink):
    def __init__(self, table: str, uri: str, mode: str) -> None:
        self.label = _label(table, uri)
        self.table, self.uri, self.mode = ".".join(map(quoted, table.split(".", 1))), uri, mode

    def prepared(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        return frame.cast({name: _storable(name, dtype) for name, dtype in frame.collect_schema().items()})

    def load(self, rows: pl.LazyFrame) -> None:
        schema = rows.collect_schema()
        with closing(_connect(self.uri, writing=True)) as database:
            held = database.lock(self.table)
            if held is not None and self.mode == "fail":
                raise with_hint(FileExistsError("the table exists"), 'mode="replace" or "append" writes to it anyway')
            if held is None and not schema:
                raise no_columns()
            if held is not None and self.mode == "append":
                by_case = {name.casefold(): name for name in held}
                rows = rows.rename({name: by_case.get(name.casefold(), name) for name in schema if name not in held})
                refuse_lossy(rows.collect_schema(), held)
            elif held is not None and _can_hold(held, schema):
                database.run(f"DELETE FROM {self.table}")  # which keeps its indexes, grants and views
            else:
                database.run(f"DROP TABLE IF EXISTS {self.table}")
                columns = ", ".join(f"{quoted(name)} {database.type_name(dtype)}" for name, dtype in schema.items())
                database.run(f"CREATE TABLE {self.table} ({columns})")
            if schema:
                database.insert(self.table, rows)
            database.connection.commit()


def _storable(name: str, dtype: pl.DataType) -> pl.DataType:
    if dtype.is_nested() or dtype in (pl.Duration, pl.Object):
        error = TypeError(f"the column {name} is {dtype}, which can't be written to a database")
        raise with_hint(error, "explode it, select its fields or convert it first")
    if isinstance(dtype, pl.Datetime):
        return pl.Datetime("us", dtype.time_zone and "UTC")
    if isinstance(dtype, pl.Categorical | pl.Enum | pl.Null):
        return pl.String()
    return pl.Int64() if dtype.is_integer() else pl.Float64() if dtype.is_float() else dtype


def _can_hold(held: Mapping[str, pl.DataType], new: pl.Schema) -> bool:
    """A table of no columns, such as `df []`, suits any other."""
    return not new or (set(held) == set(new) and all(_fits(new[name], held[name]) for name in held))


def _fits(new: pl.DataType, held: pl.DataType) -> bool:
    if held.is_decimal():
        return new.is_numeric()
    return new == held or (new.is_integer() and held.is_numeric())
