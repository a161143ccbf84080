"""What reading and writing need from a database, whichever it is."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from typing import Any, Generic, Protocol, TypeVar

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats import lossless
from pyplyne.formats.modes import Transaction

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


class DeclaredColumn(Protocol):
    @property
    def declared(self) -> str:
        """Its type, in the database's words."""

    @property
    def dtype(self) -> pl.DataType:
        """The type of its values."""


ColumnT = TypeVar("ColumnT", bound=DeclaredColumn)


class SqlTransaction(Transaction, Generic[ColumnT]):
    new_column_hint = "add the column in the database, drop it here, or replace the table with remake=True"

    def __init__(self, database: Database, table: str) -> None:
        self.database, self.name, self.run = database, table, database.run
        self.held: dict[str, ColumnT] = {}

    @abstractmethod
    def lock(self) -> None:
        """Waits for other writers of the table, which may not exist."""

    @abstractmethod
    def describe(self) -> dict[str, ColumnT]: ...

    @abstractmethod
    def type_name(self, dtype: pl.DataType) -> str:
        """How a new column is declared, given one of the types that `new_type` gives."""

    @property
    def table(self) -> str:
        return self.database.quoted_table(self.name)

    def columns(self) -> Collection[str] | None:
        self.lock()
        self.held = self.describe()
        return self.held or None

    def suits(self, rows: pl.LazyFrame) -> bool:
        schema = rows.collect_schema()
        return set(schema) == set(self.held) and all(self._column_suits(rows, name) for name in schema)

    def _column_suits(self, rows: pl.LazyFrame, name: str) -> bool:
        given, column = rows.collect_schema()[name], self.held[name]
        if self.type_name(new_type(name, given)) == column.declared or lossless.is_empty(rows, name):
            return True
        held = new_type(name, column.dtype)
        widens = given.is_numeric() if held.is_decimal() else given.is_integer() and held.is_numeric()
        if not widens and new_type(name, given) != held:
            return False
        # A type that someone chose, such as `real`, is a limit to respect. One of ours only reflects earlier rows.
        is_chosen = column.declared != self.type_name(held)
        return is_chosen or lossless.first_changed(rows, name, self.stored_type(name, given)) is None

    def create(self, schema: Mapping[str, pl.DataType]) -> None:
        columns = (f"{quoted(name)} {self.type_name(new_type(name, dtype))}" for name, dtype in schema.items())
        if self.held:
            self.run(f"DROP TABLE {self.table}")
        self.run(f"CREATE TABLE {self.table} ({', '.join(columns)})")
        self.held = self.describe()

    def refuse_survivors(self) -> None:
        """After a DELETE, which a trigger can overrule."""
        if self.run(f"SELECT 1 FROM {self.table} LIMIT 1"):
            raise ValueError("a trigger or rule of the table keeps old rows, so they can't be replaced")

    def commit(self) -> None:
        self.database.connection.commit()

    def close(self) -> None:
        self.database.close()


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


def harms_others(tables: Collection[str], causes: Collection[str]) -> ValueError:
    through = f", through {', '.join(sorted(causes))}" if causes else ""
    error = ValueError(
        f"replacing its rows would remove, change or orphan rows of {', '.join(sorted(tables))}{through}"
    )
    return with_hint(error, 'add rows with mode="append", or deal with the other table first')


def skipped_rows(count: int) -> ValueError:
    error = ValueError(f"a trigger or rule of the table would drop {count:,} of the rows")
    return with_hint(error, "leave them out first, as with where or an anti join")


def unreadable(column: str, holds: str, hint: str) -> ValueError:
    return with_hint(ValueError(f"the column {column} holds {holds}"), hint)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
