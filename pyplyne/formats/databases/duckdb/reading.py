"""Opening a DuckDB file, and reading what a query gives."""

import os
import sys
import time
from collections.abc import Iterator
from itertools import chain
from typing import Any, cast

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats.databases.batches import Batch, BatchColumn
from pyplyne.formats.databases.connection import Database, Definition, Params, StoredColumn, StoredTable, quoted
from pyplyne.formats.databases.duckdb import values
from pyplyne.formats.databases.files import DatabaseFile
from pyplyne.plan import thresholds
from pyplyne.stores.extras import require

# SQL reaches this database alone: it fetches no extension, and reads no other file and no Python variable.
_SETTINGS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "enable_external_access": False}


class DuckDB(Database):
    """It begins a transaction at once. While it is open no other process can write, nor read if it is `writing`."""

    placeholder = "$"

    def __init__(self, path: str, query: str, writing: bool) -> None:
        require("pyarrow", "database")
        self.file = DatabaseFile("DuckDB", path, query, writing)
        writing = writing and not self.file.is_read_only
        self.connection = _connect(self.file, writing)
        self.run("SET SESSION TimeZone = 'UTC'; SET enable_progress_bar = false")
        self.run("BEGIN" if writing else "BEGIN READ ONLY")

    def run(self, statement: str, *params: object) -> list[Any]:
        return list(self.connection.execute(statement, params).fetchall())  # a cursor would be another transaction

    def has_table(self, table: str) -> bool:
        return self._kind(table) is not None

    def _kind(self, table: str) -> str | None:
        schema, _, name = table.partition(".") if "." in table else ("main", "", table)
        found = "lower(table_schema) = lower(?) AND lower(table_name) = lower(?) AND table_catalog = current_database()"
        kinds = self.run(f"SELECT table_type FROM information_schema.tables WHERE {found}", schema, name)
        return str(kinds[0][0]) if kinds else None

    def is_stored(self, table: str) -> bool:
        if self._kind(table) != "BASE TABLE":
            return False
        return all(name.lower() != "rowid" for name, _ in self._types(f"FROM {self.quoted_table(table)}", ()))

    def is_ordinary(self, table: str) -> bool:
        return self._kind(table) == "BASE TABLE"

    def has_side_effects(self, table: str) -> bool:
        """Its foreign keys have no actions. In a version that has triggers, any may be this table's."""
        has_triggers = self.run("FROM duckdb_functions() WHERE function_name = 'duckdb_triggers'")
        return bool(has_triggers and self.run("FROM duckdb_triggers()"))

    def in_stored_order(self, table: str) -> str:
        return self.quoted_table(table)

    def stored_table(self, table: str, sample: pl.DataFrame) -> StoredTable:
        columns = {}
        for name, kind in self._types(f"FROM {self.quoted_table(table)}", ()):
            value = f'{quoted(name)} COLLATE "binary"' if str(kind) == "VARCHAR" else quoted(name)
            is_same = kind.id in values.COMPARABLE or str(kind) == "VARCHAR"
            columns[name] = StoredColumn(value, value) if is_same else StoredColumn()
        return StoredTable(self.quoted_table(table), columns, "rowid")

    def views(self) -> list[str]:
        return [name for (name,) in self.run("SELECT view_name FROM duckdb_views() WHERE NOT internal")]

    def definitions(self) -> list[Definition]:
        views = "SELECT view_name, sql, false FROM duckdb_views() WHERE NOT internal"
        macros = "SELECT function_name, macro_definition, false FROM duckdb_functions() WHERE NOT internal"
        return [Definition(*row) for row in self.run(f"{views} UNION ALL {macros} AND macro_definition NOTNULL")]

    def mistake_in(self, statement: str) -> Exception | None:
        duckdb = require("duckdb", "database")
        try:
            if [each.type for each in self.connection.extract_statements(statement)] == [duckdb.StatementType.SELECT]:
                self.run(f"PREPARE pyplyne_query AS FROM ({_inner(statement)})")
        except (duckdb.ParserException, duckdb.CatalogException, duckdb.BinderException) as error:
            return cast(Exception, error)
        return None

    def describe(self, query: str) -> list[tuple[str, pl.DataType | None]]:
        unbound = dict.fromkeys(self._select(query).named_parameters)
        if unbound:  # NULL has no type
            return [(name, None) for name, _ in self._types(query, unbound)]
        return [(each.name, each.values.dtype) for each in next(self.batches(f"FROM ({_inner(query)}) LIMIT 0", ()))]

    def _select(self, query: str) -> Any:
        statements = self.connection.extract_statements(query)
        if len(statements) != 1 or statements[0].type != require("duckdb", "database").StatementType.SELECT:
            raise with_hint(ValueError("a query is one SELECT"), "for any other statement, use execute")
        return statements[0]

    def _types(self, query: str, params: Params) -> list[tuple[str, Any]]:
        """It doesn't run the query."""
        self._select(query)
        described = self.connection.execute(f"FROM ({_inner(query)}) LIMIT 0", params).description
        return [(name, kind) for name, kind, *_ in described]

    def batches(self, query: str, params: Params, few: bool = False) -> Iterator[Batch]:
        types = self._types(query, params)
        if any(casts := [values.cast_for(kind) for _, kind in types]):
            columns = (
                f"#{n}{cast} AS {quoted(name)}" for n, (cast, (name, _)) in enumerate(zip(casts, types, strict=True), 1)
            )
            query = f"SELECT {', '.join(columns)} FROM ({_inner(query)})"
        reader = self.connection.sql(query, params=params or None).to_arrow_reader(thresholds.FETCHED_ROWS)
        for table in chain([next(iter(reader), reader.schema.empty_table())], reader):
            columns_named = zip(table.column_names, table.columns, strict=True)
            yield [BatchColumn(name, values.checked(name, pl.Series(column))) for name, column in columns_named]

    def execute(self, statement: str, params: Params) -> None:
        if len(self.connection.extract_statements(statement)) == 1:  # CHECKPOINT, for one, needs to be on its own
            self.connection.commit()
        self.connection.execute(statement, params).fetchall()
        self.connection.commit()


def _inner(query: str) -> str:
    """Fit to stand in brackets: without a semicolon at its end, and with any comment closed."""
    tokens = require("duckdb", "database").tokenize(query)
    text = query.encode()  # their positions count bytes
    while tokens and text[tokens[-1][0] :].startswith(b";"):
        text = text[: tokens.pop()[0]]
    return text.decode() + "\n"


def _connect(file: DatabaseFile, writing: bool) -> Any:
    """DuckDB doesn't wait for another process's lock, so we do."""
    duckdb = require("duckdb", "database")
    deadline, chances = time.monotonic() + file.wait_seconds, 3  # a lock can go between its error and our look at it
    while True:
        try:
            return duckdb.connect(file.path, read_only=not writing, config=_SETTINGS)
        except duckdb.ConnectionException:  # the program's Python has it open, and one process has one set of settings
            return duckdb.connect(file.path)
        except duckdb.IOException:
            chances -= not _is_locked(file.path)
            if not chances or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _is_locked(path: str) -> bool:
    try:
        with open(path, "r+b" if os.access(path, os.W_OK) else "rb") as file:
            if sys.platform != "win32":  # where it is opening that fails
                import fcntl

                fcntl.lockf(file, (fcntl.LOCK_EX if file.writable() else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, PermissionError if sys.platform == "win32" else BlockingIOError)
    return False
