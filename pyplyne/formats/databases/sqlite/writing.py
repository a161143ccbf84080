"""Writing a SQLite table."""

import re
import sqlite3
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats import lossless
from pyplyne.formats.databases.connection import Database, new_type, quoted
from pyplyne.formats.databases.sqlite import values
from pyplyne.formats.databases.transaction import SqlTransaction, StagedRows, harms_others, skipped_rows
from pyplyne.plan.polars_internals import batches
from pyplyne.secrets import shorten

_NUMBER = r"^\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$"
_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_RULES = re.compile(r"\b(?:PRIMARY\s+KEY|UNIQUE|REFERENCES|CHECK|NOT\s+NULL|DEFAULT|COLLATE|AS|STRICT|VIRTUAL)\b")
_REFERRING = """
SELECT DISTINCT child.name, key.id FROM sqlite_master AS child, pragma_foreign_key_list(child.name) AS key
WHERE child.type = 'table' AND key."table" = ?1 COLLATE NOCASE AND child.name <> ?1 COLLATE NOCASE
"""


class SqliteColumn(NamedTuple):
    declared: str
    dtype: pl.DataType  # Null if it takes any values as they are
    is_row_id: bool

    @property
    def parses_numbers(self) -> bool:
        """Whether it has one of the affinities that turn text into a number where they can."""
        return "INT" in self.declared or not re.search("^$|CHAR|CLOB|TEXT|BLOB", self.declared)


class ForeignKey(NamedTuple):
    child: str
    sources: list[str]
    parent: str
    targets: list[str]  # none if the parent doesn't have them

    def __str__(self) -> str:
        return f"the foreign key {self.child}({', '.join(self.sources)})"

    def orphans(self, rows: str, values: Sequence[str]) -> str:
        """The FROM and WHERE of those rows whose `values` refer to nothing."""
        where = " AND ".join(f"{value} NOTNULL" for value in values)
        if not self.targets:
            return f"{rows} WHERE {where}"
        equal = " AND ".join(f"parent.{quoted(to)} = {value}" for to, value in zip(self.targets, values, strict=True))
        join = f"LEFT JOIN {quoted(self.parent)} AS parent ON {equal}"
        return f"{rows} {join} WHERE {where} AND parent.{quoted(self.targets[0])} ISNULL"


class SqliteTransaction(SqlTransaction[SqliteColumn]):
    def __init__(self, database: Database, table: str) -> None:
        super().__init__(database, table.removeprefix("main."))
        self.orphans: Counter[tuple[str, str]] | None = None  # as they were before rows were changed
        self.staged: list[StagedRows] = []

    def lock(self) -> None:
        self.run("PRAGMA foreign_keys = OFF")  # so that nothing cascades
        self.run("BEGIN IMMEDIATE")

    def describe(self) -> dict[str, SqliteColumn]:
        columns = self.run("SELECT name, upper(type), pk FROM pragma_table_info(?)", self.name)
        keys = [(name, declared) for name, declared, is_key in columns if is_key]
        return {
            name: SqliteColumn(declared, self._dtype(name, declared), keys == [(name, "INTEGER")])
            for name, declared, _ in columns
        }

    def _dtype(self, name: str, declared: str) -> pl.DataType:
        """Programs keep times as numbers or text, with or without a zone, so the stored values say which it is."""
        dtype = values.declared_type(declared)
        if not dtype.is_temporal():
            return dtype
        for stored in self.run(f"SELECT {quoted(name)} FROM {self.table} WHERE {quoted(name)} <> '' LIMIT 1"):
            found = values.read(name, stored, declared).dtype
            return found if found.is_temporal() else pl.Null()
        return pl.Null() if dtype == pl.Datetime("us") else dtype

    def type_name(self, dtype: pl.DataType) -> str:
        if isinstance(dtype, pl.Decimal):
            return f"DECIMAL(38, {dtype.scale})"
        return next(name for name, known in values.TYPES.items() if dtype == known)

    def attachments(self) -> Sequence[str]:
        others = (
            "SELECT type, name FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND type <> 'table' AND sql NOTNULL"
        )
        return [
            *(f"its {rule} clause" for rule in dict.fromkeys(_RULES.findall(self._definition()))),
            *(f"the {kind} {name}" for kind, name in self.run(others, self.name)),
            *(f"the foreign key of {child}" for child, _ in self.run(_REFERRING, self.name)),
        ]

    def _definition(self) -> str:
        """The keywords and bare names of its CREATE TABLE, which is SQLite's only record of some constraints."""
        found = self.run("SELECT sql FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type = 'table'", self.name)
        return _QUOTED.sub(" ", found[0][0]).upper() if found else ""

    def create(self, schema: Mapping[str, pl.DataType]) -> None:
        if self.held:
            self._note_orphans()
        super().create(schema)

    def remove(self, statement: str) -> None:
        self._note_orphans()
        connection = self.database.connection
        reached: dict[str, str] = {}

        def note(action: int, table: str, _column: object, _schema: object, trigger: str | None) -> int:
            changes = action in (sqlite3.SQLITE_DELETE, sqlite3.SQLITE_UPDATE)
            if changes and trigger and table.casefold() != self.name.casefold():
                reached[table] = f"the trigger {trigger}"
            return sqlite3.SQLITE_OK

        before = connection.total_changes
        connection.set_authorizer(note)
        self.run(statement)
        connection.set_authorizer(None)
        if reached and connection.total_changes - before > self.run("SELECT changes()")[0][0]:
            raise harms_others(reached, set(reached.values()))

    def stored_type(self, column: str, given: pl.DataType) -> pl.DataType:
        declared, dtype, _ = self.held[column]
        is_any_number = dtype == pl.Float64 and declared.startswith(("DEC", "NUM"))
        return new_type(column, given) if dtype == pl.Null or (is_any_number and given.is_numeric()) else dtype

    def as_text(self, values: Sequence[str]) -> str:
        return "(" + " || ',' || ".join(f"quote({value})" for value in values) + ")"

    def select(self, handle: str, names: Sequence[str], source: str) -> list[pl.Series]:
        rows = self.run(f"SELECT DISTINCT {handle}, {', '.join(map(quoted, names))} FROM {source}")
        handles, *columns = list(zip(*rows, strict=True)) or [()] * (len(names) + 1)
        return [pl.Series(handles, dtype=pl.String), *map(self._read, names, columns)]

    def _read(self, name: str, stored: Sequence[object]) -> pl.Series:
        """Text is taken for dates only where the column is declared to have them."""
        declared = self.held[name].declared
        is_text = not values.declared_type(declared).is_temporal() and str in set(map(type, stored))
        found = values.read(name, stored, values.ONLY_TEXT if is_text else declared)
        return found.cast(self.held[name].dtype) if found.is_null().all() else found

    def stored_value(self, name: str) -> str:
        """Other programs spell the same moment in other ways, such as with a T or an offset."""
        value, dtype = super().stored_value(name), self.held[name].dtype
        if not dtype.is_temporal():
            return value
        found = self.run(f"SELECT DISTINCT {value} FROM {self.table} AS stored WHERE typeof({value}) = 'text'")
        texts = pl.DataFrame({"stored": [text for (text,) in found]}, schema={"stored": pl.String})
        moments = lossless.conversion(pl.first(), pl.String(), dtype)
        texts = texts.with_columns(ours=pl.when(moments.kept).then(lossless.iso_text(moments.values, dtype)))
        if not (respelt := dict(texts.filter(pl.col("stored") != pl.col("ours")).iter_rows())):
            return value
        function = next(self.scratch_names)
        self.database.connection.create_function(function, 1, lambda text: respelt.get(text, text), deterministic=True)
        return f"{function}({value})"

    def change(self, statement: str) -> int:
        self._note_orphans()
        self.run(self._strict(statement))
        return int(self.run("SELECT changes()")[0][0])

    def _strict(self, statement: str) -> str:
        """A constraint's ON CONFLICT would drop a row or swap a value. OR ABORT overrides it, but also a trigger's."""
        overrides = re.search(r"\bON\s+CONFLICT\b", self._definition())
        return statement.replace(" ", " OR ABORT ", 1) if overrides else statement

    def counts_changes(self) -> bool:
        return bool(self._definition())  # a view's rows aren't counted

    def insert(self, rows: pl.LazyFrame) -> None:
        names = rows.collect_schema().names()
        if self.orphans is not None:
            self._refuse_reuse(names)
        if self._own_keys():  # to be checked against their parents
            return super().insert(rows)
        self._copy(self._strict(f"INSERT INTO {self.table} ({', '.join(map(quoted, names))})"), rows)

    def stage(self, rows: pl.LazyFrame) -> StagedRows:
        names, table = rows.collect_schema().names(), f"temp.{next(self.scratch_names)}"
        columns = ", ".join(f"{quoted(name)} AS c{position}" for position, name in enumerate(names))
        self.run(f"CREATE TABLE {table} AS SELECT {columns} FROM {self.table} WHERE 0")  # with the same affinities
        height = self._copy(f"INSERT INTO {table}", rows)
        self.staged.append(StagedRows(table, {name: f"staged.c{n}" for n, name in enumerate(names)}, height))
        return self.staged[-1]

    def stage_texts(self, texts: pl.Series) -> str:
        table = f"temp.{next(self.scratch_names)}"
        self.run(f"CREATE TABLE {table} (c0)")
        self.database.connection.executemany(f"INSERT INTO {table} VALUES (?)", texts.to_frame().iter_rows())
        return table

    def _copy(self, insertion: str, rows: pl.LazyFrame) -> int:
        statement, height = f"{insertion} VALUES ({', '.join('?' * len(rows.collect_schema()))})", 0
        with closing(self.database.connection.cursor()) as cursor:
            for batch in batches(rows):
                cursor.executemany(statement, pl.DataFrame(list(map(self._stored, batch))).iter_rows())
                if cursor.rowcount < batch.height and self.counts_changes():
                    raise skipped_rows(batch.height - cursor.rowcount)
                height += batch.height
        return height

    def _stored(self, series: pl.Series) -> pl.Series:
        column = self.held[series.name]
        if column.is_row_id and series.has_nulls():
            error = ValueError(f"SQLite would put a number in place of each null in the key {series.name}")
            raise with_hint(error, "fill them in, or drop the column to have all its rows numbered")
        if series.dtype == pl.String and column.parses_numbers:
            changed = series.filter(series.str.contains(_NUMBER) & ~series.str.contains(_INTEGER))
            if not changed.is_empty():
                raise lossless.cannot_hold(series.name, column.declared, changed)
        return values.stored(series)

    def commit(self) -> None:
        if self.orphans is not None and (new := self._orphans(self._referring()) - self.orphans):
            raise harms_others({child for child, _ in new}, {key for _, key in new})
        for key in self._own_keys():
            for staged in self.staged:
                self._refuse_parentless(key, staged)
        super().commit()

    def _refuse_parentless(self, key: ForeignKey, staged: StagedRows) -> None:
        given = {name.casefold(): value for name, value in staged.values.items()}
        if all(source.casefold() in given for source in key.sources):
            sources = [given[source.casefold()] for source in key.sources]
            orphans = key.orphans(f"{staged.table} AS staged", sources)
            for (found,) in self.run(f"SELECT {self.as_text(sources)} FROM {orphans} LIMIT 1"):
                error = ValueError(f"{key} has the value {shorten(found, 60)}, which no row of {key.parent} has")
                raise with_hint(error, f"write {key.parent} first, or leave such rows out with a semi join")

    def _refuse_reuse(self, given: Collection[str]) -> None:
        """New rows that lack a key get one from SQLite, which may be that of a removed row that others refer to."""
        assert self.orphans is not None
        names = set(map(str.casefold, given))
        for key in self._referring():
            lacking = [target for target in key.targets if target.casefold() not in names]
            if lacking and self._orphans([key]) - self.orphans:
                error = ValueError(f"the rows have no {lacking[0]}, so {key} would refer to other rows than it does")
                raise with_hint(error, f'give them their {lacking[0]}, or update the stored rows with mode="merge"')

    def _note_orphans(self) -> None:
        if self.orphans is None:
            self.orphans = self._orphans(self._referring())

    def _orphans(self, keys: Sequence[ForeignKey]) -> Counter[tuple[str, str]]:
        """For each of these, how many rows of its table point at nothing."""
        orphans: Counter[tuple[str, str]] = Counter()
        for key in keys:
            rows = key.orphans(f"{quoted(key.child)} AS child", [f"child.{quoted(name)}" for name in key.sources])
            orphans[key.child, str(key)] = self.run(f"SELECT count(*) FROM {rows}")[0][0]
        return orphans

    def _referring(self) -> list[ForeignKey]:
        return [self._foreign_key(*key) for key in self.run(_REFERRING, self.name)]

    def _own_keys(self) -> list[ForeignKey]:
        numbers = self.run("SELECT DISTINCT id FROM pragma_foreign_key_list(?)", self.name)
        return [self._foreign_key(self.name, number) for (number,) in numbers]

    def _foreign_key(self, child: str, number: int) -> ForeignKey:
        query = 'SELECT "table", "from", "to" FROM pragma_foreign_key_list(?) WHERE id = ? ORDER BY seq'
        (parent, *_), sources, named = zip(*self.run(query, child, number), strict=True)
        columns = self.run("SELECT name, pk FROM pragma_table_xinfo(?) ORDER BY pk", parent)
        targets = list(filter(None, named)) or [name for name, is_key in columns if is_key]
        held = {name.casefold() for name, _ in columns}
        exist = len(targets) == len(sources) and held.issuperset(map(str.casefold, targets))
        return ForeignKey(child, list(sources), parent, targets if exist else [])
