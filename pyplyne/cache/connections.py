"""What a database connection holds in memory, where no file shows a change."""

import os
import sys
from contextlib import suppress
from typing import Any

from pyplyne import observation
from pyplyne.cache.digests import digest, digest_bytes

_DUCKDB_CATALOGUE = """
    select 'database', database_name, path from duckdb_databases() where not internal
    union all select 'view', view_name, sql from duckdb_views() where not internal
    union all select 'variable', name, value from duckdb_variables()
    union all select 'setting', name, value from duckdb_settings()
    union all select 'macro', function_name, macro_definition from duckdb_functions() where not internal
    order by all
"""
_DUCKDB_IN_MEMORY = """
    select database_name, schema_name, table_name, sql
    from duckdb_tables() join duckdb_databases() using (database_name) where path is null and type = 'duckdb'
    union all select database_name, schema_name, view_name, sql from duckdb_views() where temporary and not internal
    order by all
"""


def held_by(value: Any) -> str | None:
    """A digest, or None if it is no connection."""
    for module, kind, read in (("sqlite3", "Connection", _sqlite), ("duckdb", "DuckDBPyConnection", _duckdb)):
        if isinstance(value, getattr(sys.modules.get(module), kind, ())):
            try:
                with observation.unobserved():
                    return digest(read(value))
            except sys.modules[module].Error as error:  # it is closed, or its transaction has failed
                return type(error).__name__
    return None


def _duckdb(connection: Any) -> object:
    found = connection.sql(_DUCKDB_CATALOGUE).fetchall()
    for *names, definition in connection.sql(_DUCKDB_IN_MEMORY).fetchall():
        table = ".".join('"' + name.replace('"', '""') + '"' for name in names)
        found.append((definition, connection.sql(f"select sum(hash(row(*columns(*)))) from {table}").fetchall()))
    return found


def _sqlite(connection: Any) -> object:
    (cursor := connection.cursor()).row_factory = None
    found = []
    for _, name, file in cursor.execute("pragma database_list").fetchall():
        with suppress(sys.modules["sqlite3"].OperationalError):  # it is empty
            found += [] if file else [digest_bytes(connection.serialize(name=os.fsdecode(name)))]
    return found
