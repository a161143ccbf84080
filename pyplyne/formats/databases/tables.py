"""Reading a query and writing a table, whichever the database."""

import re
from collections.abc import Collection, Mapping
from contextlib import closing
from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats.cells.headers import column_names
from pyplyne.formats.databases.connection import Database
from pyplyne.formats.databases.duckdb.reading import DuckDB
from pyplyne.formats.databases.postgres.reading import PostgreSQL
from pyplyne.formats.databases.sqlite.reading import SQLite
from pyplyne.formats.errors import naming, refuse_unknown
from pyplyne.plan.protocols import TableSource
from pyplyne.secrets import remember_if_secret, shorten
from pyplyne.stores.locations import DatabaseTable

_URIS = "a URI looks like sqlite:///shop.db, duckdb:///shop.duckdb or postgresql://user:password@host/shop"


def connect(location: DatabaseTable, writing: bool) -> Database:
    if location.file:
        kind = SQLite if location.engine == "sqlite" else DuckDB
        return kind(location.file, location.address.partition("?")[2], writing)
    if location.engine == "postgresql" and location.address:
        return PostgreSQL(f"postgresql://{location.address}", writing)
    raise with_hint(ValueError("only SQLite, PostgreSQL and DuckDB are supported"), _URIS)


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
        with naming("read", self.label), closing(connect(DatabaseTable(uri), writing=False)) as database:
            if database.has_table(query):
                query = f"SELECT * FROM {database.quoted_table(query)}"
            elif re.fullmatch(r"[\w.-]+", query.strip()):  # no query is one word
                query = f"SELECT * FROM {database.quoted_table(query.strip())}"
            columns = database.fetch(query, params)
            names = [name for name, _ in columns]
            if len(set(names)) < len(names):
                names = column_names(names, len(names))
            rows = pl.DataFrame({name: values for name, (_, values) in zip(names, columns, strict=True)})
            self.rows = rows.cast(options.get("schema_overrides") or {})
        self.schema = self.rows.schema

    def scan(self, columns: Collection[str]) -> pl.LazyFrame:
        return self.rows.lazy()
