"""Reading a query or a table, whichever the database."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import polars as pl

from pyplyne.diagnostics import LabelledMessage
from pyplyne.formats.absence import NotThere, may_be_missing
from pyplyne.formats.databases.batches import FetchedRows, gather
from pyplyne.formats.databases.connection import Database, Params, StoredTable, quoted
from pyplyne.formats.databases.selection import Select, select, supported
from pyplyne.formats.databases.tables import connect, label_of
from pyplyne.formats.errors import naming, refuse_unknown
from pyplyne.plan import thresholds
from pyplyne.plan.conditions import Condition, implies
from pyplyne.plan.protocols import TableSource
from pyplyne.plan.selective import SelectedRows, SelectiveSource
from pyplyne.stores.locations import DatabaseTable
from pyplyne.stores.paths import prove_absent


def open_database(query: str, uri: str, **options: Any) -> TableSource:
    refuse_unknown("read_database", options, ["params", "schema_overrides", "missing"])
    label, overrides = label_of(query, uri), options.get("schema_overrides") or {}
    params = as_params(options.get("params"))
    optional, file = may_be_missing(options), DatabaseTable(uri).local_path
    if optional and file and not os.path.exists(file):
        with naming("read", label):
            prove_absent(file)
        raise NotThere
    with connected(label, uri) as database:
        name = table_named(query, database)
        if name is not None and not params and database.is_stored(name):
            return StoredTableSource(label, uri, database, name, overrides)
        sql = sql_of(query, database)
        if not optional or name is None or database.has_table(name):
            fetched = database.fetch(sql, params)
            return QuerySource(label, fetched.rows.cast(overrides), fetched.height)
    raise NotThere


def as_params(params: object) -> Params:
    return () if params is None else params if isinstance(params, list | tuple | Mapping) else [params]


@contextmanager
def connected(label: str, uri: str) -> Iterator[Database]:
    with naming("read", label), closing(connect(DatabaseTable(uri), writing=False)) as database:
        yield database


def table_named(query: str, database: Database) -> str | None:
    """None if it is SQL. No query is one word, so that is a name even if there is no such table."""
    if database.has_table(query):
        return query
    return query.strip() if is_one_word(query) else None


def is_one_word(query: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]+", query.strip()))


def sql_of(query: str, database: Database) -> str:
    name = table_named(query, database)
    return query if name is None else f"SELECT * FROM {database.quoted_table(name)}"


class QuerySource(TableSource):
    """The query has run, once, so every reader of it sees the same rows."""

    is_fetched = True

    def __init__(self, label: str, rows: pl.LazyFrame, height: int) -> None:
        self.label, self.rows, self.schema, self._height = label, rows, rows.collect_schema(), height

    def known_rows(self) -> int:
        return self._height

    def scan(self, columns: Collection[str]) -> pl.LazyFrame:
        return self.rows


class _FetchedPart(NamedTuple):
    columns: list[str]
    condition: Condition
    query: Select
    fetched: FetchedRows


class StoredTableSource(SelectiveSource):
    """A table that is read by name. It holds no connection or lock between a sample and the fetch of its rows."""

    def __init__(self, label: str, uri: str, database: Database, name: str, overrides: Any) -> None:
        self.label, self._uri, self._name, self._overrides = label, uri, name, overrides
        sample = gather(database.batches(self._sample(database, "*"), ())).rows.collect()
        self._stored = sample.schema  # before the overrides
        self._table: StoredTable = database.stored_table(name, sample)
        self.schema = sample.lazy().cast(overrides).collect_schema()
        self.settled = not any(column.fits for column in self._table.columns.values())
        self._parts: list[_FetchedPart] = []
        self._rows = pl.LazyFrame()
        self._height: int | None = None  # once it has been fetched without a condition

    def known_rows(self) -> int | None:
        return self._height

    def select(self, columns: Collection[str], condition: Condition) -> SelectedRows:
        as_stored = {name: dtype for name, dtype in self._stored.items() if self.schema[name] == dtype}
        wanted, condition = set(columns), supported(condition, self._table, as_stored)
        part = next((p for p in self._parts if wanted <= set(p.columns) and implies(condition, p.condition)), None)
        if part is None:
            with connected(self.label, self._uri) as database:
                self._refuse_if_changed(database)
                part = self._fetch(database, [name for name in self.schema if name in wanted], condition)
                if any(dtype != self._stored[name] for name, dtype in part.fetched.rows.collect_schema().items()):
                    self._fetch_all(database, part)
                    raise self._changed()  # for a guess, the plans are built again and nobody hears of this
            self._parts.append(part)
            self._height = self._height if part.condition else part.fetched.height
        casts = {name: self.schema[name] for name in part.columns if name not in as_stored}
        return SelectedRows(part.fetched.rows.cast(casts), part.fetched.size, str(part.query))  # type: ignore[arg-type]

    def fetch(self) -> None:
        if not self.is_fetched:
            with connected(self.label, self._uri) as database:
                self._refuse_if_changed(database)
                self._fetch_all(database)

    def scan(self, columns: Collection[str]) -> pl.LazyFrame:
        schema = self.schema
        self.fetch()
        if self.schema is not schema:
            raise self._changed()
        return self._rows

    def settle(self) -> bool:
        schema = self.schema
        if not self.settled:
            self.fetch()
        return self.schema is not schema

    def _sample(self, database: Database, columns: str) -> str:
        return f"SELECT {columns} FROM {database.in_stored_order(self._name)} LIMIT {thresholds.SAMPLED_ROWS}"

    def _fetch(self, database: Database, columns: list[str], condition: Condition) -> _FetchedPart:
        guessed = condition and not self.settled
        sample = list(database.batches(self._sample(database, ", ".join(map(quoted, columns))), ())) if guessed else []
        query = select(self._table, columns, condition, database.placeholder)
        if not (condition or self._parts):
            return _FetchedPart(columns, None, query, database.fetch(query.sql, ()))
        params = database.comparable(query.params)
        if params and database.prefers_few_rows:
            few = select(self._table, columns, condition, database.placeholder, limit=thresholds.FETCHED_ROWS)
            fetched = gather(database.batches(few.sql, params, few=True), sample)
            if fetched.height < thresholds.FETCHED_ROWS:
                return _FetchedPart(columns, condition, query, fetched)
        return _FetchedPart(columns, condition, query, gather(database.batches(query.sql, params), sample))

    def _fetch_all(self, database: Database, part: _FetchedPart | None = None) -> None:
        if part is None or part.condition or part.columns != self.schema.names():
            part = self._fetch(database, self.schema.names(), None)
        self._rows, self._height = part.fetched.rows.cast(self._overrides), part.fetched.height
        schema = self._rows.collect_schema()
        self.schema = self.schema if schema == self.schema else schema
        self.is_fetched = self.settled = True

    def _refuse_if_changed(self, database: Database) -> None:
        """A second fetch is rare. It may go on only if the first would give the same rows in its transaction."""
        for part in self._parts:
            again = self._fetch(database, part.columns, part.condition).fetched
            if _digest(again.rows) != _digest(part.fetched.rows):
                raise self._changed()

    def _changed(self) -> ValueError:
        cause = "the table changed while the run was reading it; run again"
        return ValueError(LabelledMessage(f"can't read {self.label}: {cause}"))


def _digest(rows: pl.LazyFrame) -> object:
    return rows.collect_schema(), rows.select(pl.len(), pl.struct(pl.all()).hash().sum().alias("")).collect().row(0)
