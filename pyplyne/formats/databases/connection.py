"""What reading and writing need from a database, whichever it is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import polars as pl

Params = Sequence[Any] | Mapping[str, Any]


class Database(ABC):
    """One connection, with one transaction. Closing it undoes whatever wasn't committed. Tables come quoted."""

    connection: Any

    @abstractmethod
    def fetch(self, query: str, params: Params) -> list[tuple[str, pl.Series]]: ...

    @abstractmethod
    def lock(self, table: str) -> dict[str, pl.DataType] | None:
        """Waits for other writers of the table, then gives its columns. None if there is no such table."""

    @abstractmethod
    def type_name(self, dtype: pl.DataType) -> str: ...

    @abstractmethod
    def insert(self, table: str, rows: pl.LazyFrame) -> None: ...

    def run(self, statement: str, *params: object) -> list[Any]:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(statement, *([params] if params else []))
            return list(cursor.fetchall()) if cursor.description else []

    def close(self) -> None:
        self.connection.close()


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
