"""Opening a DuckDB file, and reading what a query gives."""

import os
import sys
import time
from typing import Any

import polars as pl

from pyplyne.formats.databases.connection import Database, Params
from pyplyne.formats.databases.files import DatabaseFile
from pyplyne.stores.extras import require

# SQL reaches this database alone: it fetches no extension, and reads no other file and no Python variable.
_SETTINGS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "enable_external_access": False}


class DuckDB(Database):
    """It begins a transaction at once. While it is open no other process can write, nor read if it is `writing`."""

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
        schema, _, name = table.partition(".") if "." in table else ("main", "", table)
        found = "lower(table_schema) = lower(?) AND lower(table_name) = lower(?) AND table_catalog = current_database()"
        return bool(self.run(f"SELECT 1 FROM information_schema.tables WHERE {found}", schema, name))

    def fetch(self, query: str, params: Params) -> list[tuple[str, pl.Series]]:
        table = self.connection.execute(query, params).to_arrow_table()
        return [(name, pl.Series(column)) for name, column in zip(table.column_names, table.columns, strict=True)]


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
