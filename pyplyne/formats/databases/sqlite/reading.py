"""Opening a SQLite file, and reading what a query gives."""

import datetime
import os
import re
import sqlite3
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from decimal import Decimal
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from pyplyne.formats.databases.batches import Batch, FetchedRows, gather
from pyplyne.formats.databases.connection import Database, Definition, Params, StoredTable, new_type
from pyplyne.formats.databases.files import DatabaseFile
from pyplyne.formats.databases.sqlite import bulk, comparing, values
from pyplyne.plan import thresholds

_BATCH_CELLS = 400_000  # each is a Python object for a while
_PLACEHOLDER = re.compile(r"""('[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|\w[\w$]*)|\?\d*|[:@$]\w+""", re.DOTALL)


class SQLite(Database):
    placeholder = "?"

    def __init__(self, path: str, query: str, writing: bool) -> None:
        file = DatabaseFile("SQLite", path, query, writing)
        self.path, self.is_new = file.path, file.is_new
        # Opened for writing even to read, as only that can roll back what a killed writer left.
        mode = "ro" if file.is_read_only else "rwc" if writing else "rw"
        uri = f"{Path(self.path).as_uri()}?mode={mode}"
        self._connect = partial(sqlite3.connect, uri, file.wait_seconds, isolation_level=None, uri=True)
        self.connection = self._connect()

    def has_table(self, table: str) -> bool:
        return bool(self.run("SELECT 1 FROM pragma_table_info(?)", table.removeprefix("main.")))

    def is_stored(self, table: str) -> bool:
        name = table.removeprefix("main.")
        if not self.run("SELECT 1 FROM pragma_table_list(?) WHERE type = 'table' AND NOT wr", name):
            return False
        return not self.run("SELECT 1 FROM pragma_table_xinfo(?) WHERE lower(name) = '_rowid_'", name)

    def is_ordinary(self, table: str) -> bool:
        own = "SELECT 1 FROM pragma_table_list(?) WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        return bool(self.run(own, table.removeprefix("main.")))

    def has_side_effects(self, table: str) -> bool:
        """Foreign keys have none, as a writer turns their actions off."""
        triggers = "SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE"
        return bool(self.run(triggers, table.removeprefix("main.")))

    def in_stored_order(self, table: str) -> str:
        return f"{self.quoted_table(table)} ORDER BY _rowid_"  # or else an index that has the columns would decide

    def stored_table(self, table: str, sample: pl.DataFrame) -> StoredTable:
        is_utf8 = self.run("PRAGMA encoding") == [("UTF-8",)]  # which decides the order of text
        columns = {column.name: comparing.stored_column(column, is_utf8) for column in sample}
        return StoredTable(self.quoted_table(table), columns, "_rowid_", scans_in_order=False)

    def comparable(self, params: Sequence[Any]) -> Sequence[Any]:
        return list(map(comparing.comparable, params))

    def views(self) -> list[str]:
        return [name for (name,) in self.run("SELECT name FROM sqlite_master WHERE type = 'view'")]

    def definitions(self) -> list[Definition]:
        kept = "SELECT tbl_name, sql, type = 'trigger' FROM sqlite_master WHERE type IN ('view', 'trigger')"
        return [Definition(*row) for row in self.run(kept)]

    def mistake_in(self, statement: str) -> Exception | None:
        try:
            self.run("EXPLAIN " + _PLACEHOLDER.sub(lambda found: found[1] or "NULL", statement))
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_ERROR and not re.match(r"(?i)\s*explain\b", statement):
                return error
        return None

    def describe(self, query: str) -> list[tuple[str, pl.DataType | None]]:
        self._declared_types(query, strict=True)
        return [(column[1], None) for column in self.run("PRAGMA table_info(pyplyne_query)")]

    def fetch(self, query: str, params: Params) -> FetchedRows:
        if (
            os.path.getsize(self.path) <= thresholds.SMALL_TABLE_BYTES
            or isinstance(params, Mapping)
            or not bulk.is_installed()
        ):
            return super().fetch(query, params)
        declared, rows = self._declared_types(query), thresholds.SAMPLED_ROWS * 5
        with closing(self._batches(query, params, rows)) as batches:
            first = next(batches)
            if len(declared) != len(first) or not first or len(first[0].values) < rows:
                return gather(chain([first], batches))
        self.connection.close()
        try:
            found = bulk.fetch(self.path, query, list(map(_bindable, params)), first, declared)
        finally:
            self.connection = self._connect()
        return found or super().fetch(query, params)

    def batches(self, query: str, params: Params, few: bool = False) -> Iterator[Batch]:
        return self._batches(query, params, thresholds.FETCHED_ROWS)

    def _batches(self, query: str, params: Params, rows: int) -> Generator[Batch, None, None]:
        if not self.connection.in_transaction:  # so that later queries see the same rows
            self.run("BEGIN")
        declared = self._declared_types(query)
        self.run("PRAGMA query_only = ON")
        with closing(self.connection.cursor()) as cursor:  # one that is left open keeps its lock
            cursor.execute(query, _bound(params))
            names = [column[0] for column in cursor.description or ()]
            declared += [""] * (len(names) - len(declared))
            size = min(rows, _BATCH_CELLS // (len(names) or 1))
            while True:
                cells = list(chain.from_iterable(islice(cursor, size)))  # no row outlives its turn
                yield [values.column(name, cells[n :: len(names)], declared[n]) for n, name in enumerate(names)]
                if len(cells) < size * (len(names) or 1):
                    return

    def execute(self, statement: str, params: Params) -> None:
        self.connection.execute(statement, _bound(params)).fetchall()
        self.connection.commit()

    def _declared_types(self, query: str, strict: bool = False) -> list[str]:
        """Python's driver doesn't tell them, but a view of the query does."""
        self.run("PRAGMA query_only = OFF")
        self.run("DROP VIEW IF EXISTS temp.pyplyne_query")
        with suppress(*() if strict else (sqlite3.Error,)):  # the query itself will say what is wrong
            self.run("CREATE TEMP VIEW pyplyne_query AS " + _PLACEHOLDER.sub(lambda found: found[1] or "NULL", query))
            return [column[2].upper() for column in self.run("PRAGMA table_info(pyplyne_query)")]
        return []

    def close(self) -> None:
        super().close()
        if self.is_new and not os.path.getsize(self.path):
            os.remove(self.path)


def _bound(params: Params) -> Params:
    return {k: _bindable(v) for k, v in params.items()} if isinstance(params, Mapping) else list(map(_bindable, params))


def _bindable(value: object) -> object:
    """A parameter is spelt as a stored value is, or the two wouldn't be equal."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() and abs(value) < 2**63 else float(value)
    if isinstance(value, datetime.time) and value.tzinfo:  # no column of ours has such times
        return str(value)
    if not isinstance(value, datetime.date | datetime.time):
        return value
    series = pl.Series([value])
    return values.stored(series.cast(new_type("params", series.dtype)))[0]
