"""What reading and writing need from a database, whichever it is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats.databases.batches import Batch, FetchedRows, gather

Params = Sequence[Any] | Mapping[str, Any]


class StoredColumn(NamedTuple):
    """What SQL can say of a column that is read as a certain type."""

    equal: str | None = None  # SQL for its value, which is null and equal just where ours is
    ordered: str | None = None  # the same, in our order too
    # Where values decide the type: SQL that is true only for a value that leaves it as the sample has it. The two
    # above need only hold for such values.
    fits: str | None = None


class StoredTable(NamedTuple):
    """A table whose rows can be had in one order, whichever of them are asked for."""

    sql: str
    columns: Mapping[str, StoredColumn]
    order: str  # the key of that order
    scans_in_order: bool = True  # so that it takes no sorting unless there is a condition


class Definition(NamedTuple):
    """Of a view, a function or a trigger."""

    name: str  # for a trigger, that of its table
    sql: str
    is_trigger: bool


class Database(ABC):
    """One connection. Closing it undoes whatever wasn't committed."""

    connection: Any
    placeholder: str  # what a parameter's number follows
    prefers_few_rows = False  # a query with parameters is faster if `batches` knows that it gives few

    @abstractmethod
    def has_table(self, table: str) -> bool: ...

    @abstractmethod
    def is_stored(self, table: str) -> bool:
        """Whether it is a table whose rows have an order of their own, which a view's haven't."""

    @abstractmethod
    def is_ordinary(self, table: str) -> bool:
        """Whether its rows are its own: it is no view, no part of the catalogue, and shares none with another table."""

    @abstractmethod
    def has_side_effects(self, table: str) -> bool:
        """Whether our writing this ordinary table may change another."""

    @abstractmethod
    def in_stored_order(self, table: str) -> str:
        """What follows FROM in a query for the first rows of a table that `is_stored`."""

    @abstractmethod
    def stored_table(self, table: str, sample: pl.DataFrame) -> StoredTable: ...

    @abstractmethod
    def views(self) -> list[str]: ...

    @abstractmethod
    def definitions(self) -> list[Definition]: ...

    @abstractmethod
    def mistake_in(self, statement: str) -> Exception | None:
        """The error that this SQL must meet, whatever its parameters. It isn't run."""

    @abstractmethod
    def describe(self, query: str) -> list[tuple[str, pl.DataType | None]]:
        """The query's columns, without running it. No type where that depends on values or parameters."""

    @abstractmethod
    def batches(self, query: str, params: Params, few: bool = False) -> Iterator[Batch]:
        """At least one. Each column is read exactly, or is an error that names it. With `few`, one may hold all."""

    @abstractmethod
    def execute(self, statement: str, params: Params) -> None:
        """Runs it and commits."""

    def fetch(self, query: str, params: Params) -> FetchedRows:
        """For a query that needn't see the same rows as this connection's earlier ones."""
        return gather(self.batches(query, params))

    def comparable(self, params: Sequence[Any]) -> Sequence[Any]:
        """The values of a condition, as the SQL of a `StoredColumn` needs them."""
        return params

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
