"""What reading and writing need from a database, whichever it is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint

Params = Sequence[Any] | Mapping[str, Any]


class Database(ABC):
    """One connection. Closing it undoes whatever wasn't committed."""

    connection: Any

    @abstractmethod
    def has_table(self, table: str) -> bool: ...

    @abstractmethod
    def fetch(self, query: str, params: Params) -> list[tuple[str, pl.Series]]:
        """Each column is read exactly, or is an error that names it."""

    def quoted_table(self, table: str) -> str:
        return ".".join(map(quoted, table.split(".", 1)))

    def run(self, statement: str, *params: object) -> list[Any]:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(statement, *([params] if params else []))
            return list(cursor.fetchall()) if cursor.description else []

    def close(self) -> None:
        self.connection.close()


def new_type(name: str, dtype: pl.DataType) -> pl.DataType:
    """The type of a new column for such values."""
    if dtype.is_nested() or dtype in (pl.Duration, pl.Object):
        error = TypeError(f"the column {name} is {dtype}, which can't be written to a database")
        raise with_hint(error, "explode it, select its fields or convert it first")
    if isinstance(dtype, pl.Datetime):
        return pl.Datetime("us", dtype.time_zone and "UTC")
    if isinstance(dtype, pl.Categorical | pl.Enum | pl.Null):
        return pl.String()
    return pl.Int64() if dtype.is_integer() else pl.Float64() if dtype.is_float() else dtype


def unreadable(column: str, holds: str, hint: str) -> ValueError:
    return with_hint(ValueError(f"the column {column} holds {holds}"), hint)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
