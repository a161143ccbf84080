"""Opening a SQLite file, and reading what a query gives."""

import datetime
import os
import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from decimal import Decimal
from pathlib import Path

import polars as pl

from pyplyne.formats.databases.connection import Database, Params, new_type
from pyplyne.formats.databases.files import DatabaseFile
from pyplyne.formats.databases.sqlite import values

_PLACEHOLDER = re.compile(r"""('[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|\w[\w$]*)|\?\d*|[:@$]\w+""", re.DOTALL)


class SQLite(Database):
    def __init__(self, path: str, query: str, writing: bool) -> None:
        file = DatabaseFile("SQLite", path, query, writing)
        self.path, self.is_new = file.path, file.is_new
        # Opened for writing even to read, as only that can roll back what a killed writer left.
        mode = "ro" if file.is_read_only else "rwc" if writing else "rw"
        self.connection = sqlite3.connect(
            f"{Path(self.path).as_uri()}?mode={mode}", file.wait_seconds, isolation_level=None, uri=True
        )

    def has_table(self, table: str) -> bool:
        return bool(self.run("SELECT 1 FROM pragma_table_info(?)", table.removeprefix("main.")))

    def fetch(self, query: str, params: Params) -> list[tuple[str, pl.Series]]:
        declared = self._declared_types(query)
        self.run("PRAGMA query_only = ON")
        bound = (
            {k: _bindable(v) for k, v in params.items()}
            if isinstance(params, Mapping)
            else list(map(_bindable, params))
        )
        with closing(self.connection.cursor()) as cursor:  # one that is left open keeps its lock
            cursor.execute(query, bound)
            names = [column[0] for column in cursor.description or ()]
            columns = list(zip(*cursor.fetchall(), strict=True)) or [()] * len(names)
        declared += [""] * (len(names) - len(declared))
        return [(column[0], values.read(*column)) for column in zip(names, columns, declared, strict=True)]

    def _declared_types(self, query: str) -> list[str]:
        """Python's driver doesn't tell them, but a view of the query does."""
        with suppress(sqlite3.Error):  # the query itself will say what is wrong
            self.run("CREATE TEMP VIEW pyplyne_query AS " + _PLACEHOLDER.sub(lambda found: found[1] or "NULL", query))
            return [column[2].upper() for column in self.run("PRAGMA table_info(pyplyne_query)")]
        return []

    def close(self) -> None:
        super().close()
        if self.is_new and not os.path.getsize(self.path):
            os.remove(self.path)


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
