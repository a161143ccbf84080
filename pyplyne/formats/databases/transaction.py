"""Writing a table, as far as that is the same SQL in every database."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import Generic, NamedTuple, Protocol, TypeVar

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats import lossless
from pyplyne.formats.databases.connection import Database, new_type, quoted
from pyplyne.formats.modes import repeated_key
from pyplyne.formats.transaction import Found, Transaction


class DeclaredColumn(Protocol):
    @property
    def declared(self) -> str:
        """Its type, in the database's words."""

    @property
    def dtype(self) -> pl.DataType:
        """The type of its values."""


ColumnT = TypeVar("ColumnT", bound=DeclaredColumn)


class StagedRows(NamedTuple):
    """Rows in a temporary table, which statements call `staged`."""

    table: str
    values: Mapping[str, str]  # for each column of the stored table, SQL of that column's type
    height: int


class SqlTransaction(Transaction, Generic[ColumnT]):
    new_column_hint = "add_columns=True adds it; or drop it here, or replace the table with remake=True"

    def __init__(self, database: Database, table: str) -> None:
        self.database, self.name, self.run = database, table, database.run
        self.held: dict[str, ColumnT] = {}
        self.scratch_names = (f"pyplyne_rows_{number}" for number in count())

    @abstractmethod
    def lock(self) -> None:
        """Waits for other writers of the table, which may not exist."""

    @abstractmethod
    def describe(self) -> dict[str, ColumnT]: ...

    @staticmethod
    def new_type(name: str, dtype: pl.DataType) -> pl.DataType:
        """The type of a new column for such values. Fails if there is none."""
        return new_type(name, dtype)

    @abstractmethod
    def type_name(self, dtype: pl.DataType) -> str:
        """How a new column is declared, given one of the types that `new_type` gives."""

    @abstractmethod
    def stage(self, rows: pl.LazyFrame) -> StagedRows:
        """Fails if the table would change a value."""

    @abstractmethod
    def stage_texts(self, texts: pl.Series) -> str:
        """Names a temporary table that has them as its only column."""

    @abstractmethod
    def as_text(self, values: Sequence[str]) -> str:
        """SQL for a text that is never null, and is equal only where all these are, whatever their collation."""

    @abstractmethod
    def select(self, handle: str, names: Sequence[str], source: str) -> list[pl.Series]:
        """The distinct rows of that text and those columns."""

    @abstractmethod
    def change(self, statement: str) -> int:
        """Runs it, and counts the table's rows that it has changed."""

    @abstractmethod
    def remove(self, statement: str) -> None:
        """Runs a DELETE. Fails if another table loses by it."""

    def counts_changes(self) -> bool:
        """False where triggers are meant to put rows elsewhere, as those of a view do."""
        return True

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
        if self.type_name(self.new_type(name, given)) == column.declared or lossless.is_empty(rows, name):
            return True
        held = self.new_type(name, column.dtype)
        widens = given.is_numeric() if held.is_decimal() else given.is_integer() and held.is_numeric()
        if not widens and self.type_name(self.new_type(name, given)) != self.type_name(held):
            return False
        # A type that someone chose, such as `real`, is a limit to respect. One of ours only reflects earlier rows.
        is_chosen = column.declared != self.type_name(held)
        return is_chosen or lossless.first_changed(rows, name, self.stored_type(name, given)) is None

    def is_text_by_default(self, column: str) -> bool:
        is_ours = self.held[column].declared == self.type_name(pl.String())
        return is_ours and not self.run(f"SELECT 1 FROM {self.table} WHERE {quoted(column)} IS NOT NULL LIMIT 1")

    def definition(self, name: str, dtype: pl.DataType) -> str:
        return f"{quoted(name)} {self.type_name(self.new_type(name, dtype))}"

    def create(self, schema: Mapping[str, pl.DataType]) -> None:
        columns = ", ".join(self.definition(name, dtype) for name, dtype in schema.items())
        if self.held:
            self.run(f"DROP TABLE {self.table}")
        self.run(f"CREATE TABLE {self.table} ({columns})")
        self.held = self.describe()

    def add_columns(self, schema: Mapping[str, pl.DataType]) -> None:
        for name, dtype in schema.items():
            if name not in self.held:
                self.run(f"ALTER TABLE {self.table} ADD COLUMN {self.definition(name, dtype)}")
        self.held = self.describe()

    def find(self, by: Sequence[str], also: Sequence[str] = (), among: Found | None = None) -> Found:
        source, names = self.table + (f" WHERE {self._is_among(among)}" if among else ""), [*by, *also]
        handles, *values = self.select(self.as_text(list(map(quoted, by))), names, source)
        return Found(by, pl.DataFrame(dict(zip(names, values, strict=True))), handles.cast(pl.String))

    def _is_among(self, found: Found) -> str:
        assert found.handles is not None
        return f"{self.as_text(list(map(quoted, found.by)))} IN (SELECT * FROM {self.stage_texts(found.handles)})"

    def clear(self) -> None:
        self._delete(self.table)

    def delete(self, found: Found) -> None:
        self._delete(f"{self.table} WHERE {self._is_among(found)}")

    def _delete(self, rows: str) -> None:
        self.remove(f"DELETE FROM {rows}")
        if self.can_overrule() and self.run(f"SELECT 1 FROM {rows} LIMIT 1"):
            raise ValueError("a trigger or rule of the table keeps old rows, so they can't be replaced")

    def can_overrule(self) -> bool:
        """Whether the table may have a trigger or rule."""
        return True

    def update(self, found: Found, value: pl.Series) -> None:
        staged = self.stage(value.to_frame().lazy())
        new = f"(SELECT {staged.values[value.name]} FROM {staged.table} AS staged)"
        updated = self.change(f"UPDATE {self.table} SET {quoted(value.name)} = {new} WHERE {self._is_among(found)}")
        if updated < found.values.height and self.counts_changes():
            raise skipped_rows(found.values.height - updated)

    def insert(self, rows: pl.LazyFrame) -> None:
        staged = self.stage(rows)
        inserted = self.change(self._insertion(staged))
        if inserted < staged.height and self.counts_changes():
            raise skipped_rows(staged.height - inserted)

    def _insertion(self, staged: StagedRows) -> str:
        names, values = ", ".join(map(quoted, staged.values)), ", ".join(staged.values.values())
        return f"INSERT INTO {self.table} ({names}) SELECT {values} FROM {staged.table} AS staged"

    def upsert(self, rows: pl.LazyFrame, keys: Sequence[str]) -> None:
        staged = self.stage(rows)
        if not staged.height:
            return
        self._refuse_repeats(staged, keys)
        matches = " AND ".join(f"{self.stored_value(key)} = {staged.values[key]}" for key in keys)
        if self.merge(staged, keys, matches) >= staged.height or not self.counts_changes():
            return
        # A trigger may skip an update that would change nothing.
        if others := [name for name in staged.values if name not in keys]:
            stored = self.as_text([f"stored.{quoted(name)}" for name in others])
            matches += f" AND {stored} = {self.as_text([staged.values[name] for name in others])}"
        unmatched = f"{staged.table} AS staged{self._unmatched(staged, keys, matches)}"
        if skipped := self.run(f"SELECT count(*) FROM {unmatched}")[0][0]:
            raise skipped_rows(skipped)

    def stored_value(self, name: str) -> str:
        """SQL for a column of `stored`, spelt as a staged value is."""
        return f"stored.{quoted(name)}"

    def merge(self, staged: StagedRows, keys: Sequence[str], matches: str) -> int:
        """Counts the rows that it has updated or inserted."""
        changes = assignments(staged, keys)
        update = f"UPDATE {self.table} AS stored SET {changes} FROM {staged.table} AS staged WHERE {matches}"
        updated = self.change(update) if changes else 0
        return updated + self.change(self._insertion(staged) + self._unmatched(staged, keys, matches))

    def _unmatched(self, staged: StagedRows, keys: Sequence[str], matches: str) -> str:
        """Keeps the staged rows that match no stored one, with joins that need no index on the table."""
        values = {f"key{number}": staged.values[key] for number, key in enumerate(keys)}
        listed = ", ".join(f"{value} AS {alias}" for alias, value in values.items())
        matched = f"SELECT {listed} FROM {staged.table} AS staged JOIN {self.table} AS stored ON {matches}"
        same = " AND ".join(f"matched.{alias} = {value}" for alias, value in values.items())
        return f" LEFT JOIN ({matched}) AS matched ON {same} WHERE matched.key0 IS NULL"

    def _refuse_repeats(self, staged: StagedRows, keys: Sequence[str]) -> None:
        """Keys that differ may be equal to the table, whose collations the first half of the union lends them."""
        aliases = ", ".join(f"key{number}" for number in range(len(keys)))
        own = ", ".join(f"{quoted(key)} AS key{number}" for number, key in enumerate(keys))
        new = f"SELECT {', '.join(staged.values[key] for key in keys)} FROM {staged.table} AS staged"
        texts = ", ".join(f"CAST(key{number} AS text)" for number in range(len(keys)))
        both = f"(SELECT {own} FROM {self.table} WHERE 1 = 0 UNION ALL {new}) AS batch"
        for key in self.run(f"SELECT {texts} FROM {both} GROUP BY {aliases} HAVING count(*) > 1 LIMIT 1"):
            raise repeated_key(dict(zip(keys, key, strict=True)))

    def commit(self) -> None:
        self.database.connection.commit()

    def close(self) -> None:
        self.database.close()


def assignments(staged: StagedRows, keys: Collection[str]) -> str:
    return ", ".join(f"{quoted(name)} = {value}" for name, value in staged.values.items() if name not in keys)


def harms_others(tables: Collection[str], causes: Collection[str]) -> ValueError:
    through = f", through {', '.join(sorted(causes))}" if causes else ""
    error = ValueError(
        f"replacing its rows would remove, change or orphan rows of {', '.join(sorted(tables))}{through}"
    )
    return with_hint(error, 'keep its rows with mode="merge" or "append", or deal with the other table first')


def skipped_rows(count: int) -> ValueError:
    error = ValueError(f"a trigger or rule of the table would drop {count:,} of the rows")
    return with_hint(error, "leave them out first, as with where or an anti join")
