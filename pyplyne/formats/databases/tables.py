"""What reading and writing start with, whichever the database."""

import re

from pyplyne.diagnostics import with_hint
from pyplyne.formats.databases.connection import Database
from pyplyne.formats.databases.duckdb.reading import DuckDB
from pyplyne.formats.databases.postgres.reading import PostgreSQL
from pyplyne.formats.databases.sqlite.reading import SQLite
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


def label_of(what: object, uri: object) -> str:
    if not isinstance(what, str) or not isinstance(uri, str):
        raise with_hint(TypeError("the query or table, and the URI, are text"), _URIS)
    remember_if_secret("uri", uri)
    if re.match(r"[\w+]+://", what):
        raise with_hint(ValueError("the URI comes second"), "give the query or the table first")
    return f"{' '.join(shorten(what, 60).split())} in {uri}"
