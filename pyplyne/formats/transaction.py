"""What the write modes need from a store."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from pyplyne.plan.operations import column


class Found(NamedTuple):
    """Stored values. Each row of them stands for every stored row that has exactly its values in the `by` columns."""

    by: Sequence[str]
    values: pl.DataFrame
    handles: pl.Series | None = None  # row for row, for a store that couldn't find them again by `values`

    def filter(self, mask: pl.Series) -> "Found":
        return Found(self.by, self.values.filter(mask), None if self.handles is None else self.handles.filter(mask))


def distinct(rows: pl.LazyFrame, by: Sequence[str], also: Sequence[str] = (), among: Found | None = None) -> Found:
    """`Transaction.find`, for a store that Polars reads. A column that the rows lack is null."""
    schema = rows.collect_schema()
    rows = rows.with_columns(pl.lit(None).alias(name) for name in (*by, *also) if name not in schema)
    if among and not rows.head(1).collect().is_empty():
        rows = rows.join(among.values.lazy(), on=[column(name) for name in among.by], how="semi", nulls_equal=True)
    return Found(by, rows.select(map(column, [*by, *also])).unique().collect(engine="streaming"))


class Overtaken(Exception):
    """Another writer has changed the table since it was read here. Nothing was written."""


class Transaction(ABC):
    """Changes to one table. Nothing shows until `commit`, and `close` undoes whatever wasn't committed.

    Rows arrive in their stored types. A method fails if the store would change one of their values all the same, or
    if another table would lose by it.
    """

    new_column_hint = "add_columns=True adds it"

    @abstractmethod
    def columns(self) -> Collection[str] | None:
        """Waits for other writers of the table, then names its columns. None if there is no such table."""

    @abstractmethod
    def attachments(self) -> Sequence[str]:
        """What `create` would lose besides the rows, such as keys, indexes and grants."""

    @abstractmethod
    def suits(self, rows: pl.LazyFrame) -> bool:
        """Whether the table's columns are the right ones for these rows, if they are to be all that it holds."""

    @abstractmethod
    def create(self, schema: Mapping[str, pl.DataType]) -> None:
        """Makes an empty table, in place of any that is there."""

    @abstractmethod
    def add_columns(self, schema: Mapping[str, pl.DataType]) -> None:
        """Adds those that the table lacks."""

    @abstractmethod
    def stored_type(self, column: str, given: pl.DataType) -> pl.DataType:
        """The type that values of the `given` type must take to go into the column."""

    def is_text_by_default(self, column: str) -> bool:
        """Whether this text column has no value, so that it may be text only as its first rows had none either."""
        return self.find([column]).values[column].is_null().all()

    def as_stored(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """The rows, in any order, as `find` would give them once they are stored."""
        return rows

    @abstractmethod
    def find(self, by: Sequence[str], also: Sequence[str] = (), among: Found | None = None) -> Found:
        """The distinct values of these columns, before any change to the rows."""

    @abstractmethod
    def clear(self) -> None:
        """Removes every row and keeps the table's definition."""

    @abstractmethod
    def delete(self, found: Found) -> None: ...

    @abstractmethod
    def update(self, found: Found, value: pl.Series) -> None:
        """Puts this one value in the column of its name."""

    @abstractmethod
    def insert(self, rows: pl.LazyFrame) -> None: ...

    @abstractmethod
    def upsert(self, rows: pl.LazyFrame, keys: Sequence[str]) -> None:
        """Updates the stored rows that have these keys, and inserts the rest. No key is null or repeated."""

    @abstractmethod
    def commit(self) -> None:
        """A store that has no lock to wait for raises `Overtaken`."""

    @abstractmethod
    def close(self) -> None: ...
