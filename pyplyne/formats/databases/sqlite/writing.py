"""Writing a SQLite table."""

import re
import sqlite3
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats import lossless
from pyplyne.formats.databases.connection import Database, SqlTransaction, harms_others, new_type, quoted, skipped_rows
from pyplyne.formats.databases.sqlite import values
from pyplyne.plan.polars_internals import batches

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


class SqliteTransaction(SqlTransaction[SqliteColumn]):
    def __init__(self, database: Database, table: str) -> None:
        super().__init__(database, table.removeprefix("main."))
        self.orphans: Counter[tuple[str, str]] | None = None  # as they were before rows were removed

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
        self.orphans = self._orphans() if self.held else None
        super().create(schema)

    def clear(self) -> None:
        self.orphans, connection = self._orphans(), self.database.connection
        reached: dict[str, str] = {}

        def note(action: int, table: str, _column: object, _schema: object, trigger: str | None) -> int:
            changes = action in (sqlite3.SQLITE_DELETE, sqlite3.SQLITE_UPDATE)
            if changes and trigger and table.casefold() != self.name.casefold():
                reached[table] = f"the trigger {trigger}"
            return sqlite3.SQLITE_OK

        before = connection.total_changes
        connection.set_authorizer(note)
        self.run(f"DELETE FROM {self.table}")
        connection.set_authorizer(None)
        if reached and connection.total_changes - before > self.run("SELECT changes()")[0][0]:
            raise harms_others(reached, set(reached.values()))
        self.refuse_survivors()

    def stored_type(self, column: str, given: pl.DataType) -> pl.DataType:
        declared, dtype, _ = self.held[column]
        is_any_number = dtype == pl.Float64 and declared.startswith(("DEC", "NUM"))
        return new_type(column, given) if dtype == pl.Null or (is_any_number and given.is_numeric()) else dtype

    def insert(self, rows: pl.LazyFrame) -> None:
        names = rows.collect_schema().names()
        # A constraint's ON CONFLICT would drop a row or swap a value. OR ABORT overrides it, but also a trigger's.
        verb = "INSERT OR ABORT" if re.search(r"\bON\s+CONFLICT\b", self._definition()) else "INSERT"
        statement = f"{verb} INTO {self.table} ({', '.join(map(quoted, names))}) VALUES ({', '.join('?' * len(names))})"
        with closing(self.database.connection.cursor()) as cursor:
            for batch in batches(rows):
                cursor.executemany(statement, pl.DataFrame(list(map(self._stored, batch))).iter_rows())
                if cursor.rowcount < batch.height and self._definition():  # a view's rows aren't counted
                    raise skipped_rows(batch.height - cursor.rowcount)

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
        if self.orphans is not None and (new := self._orphans() - self.orphans):
            raise harms_others({child for child, _ in new}, {key for _, key in new})
        super().commit()

    def _orphans(self) -> Counter[tuple[str, str]]:
        """For each foreign key that points here, how many rows of its table point at nothing."""
        orphans: Counter[tuple[str, str]] = Counter()
        own_key = [
            name for (name,) in self.run("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", self.name)
        ]
        for child, key in self.run(_REFERRING, self.name):
            pairs = self.run(
                'SELECT "from", "to" FROM pragma_foreign_key_list(?) WHERE id = ? ORDER BY seq', child, key
            )
            sources, targets = [source for source, _ in pairs], [target for _, target in pairs if target] or own_key
            where = [f"child.{quoted(source)} NOTNULL" for source in sources]
            if len(targets) == len(sources) and {*map(str.casefold, targets)} <= {*map(str.casefold, self.held)}:
                equal = " AND ".join(
                    f"parent.{quoted(to)} = child.{quoted(of)}" for of, to in zip(sources, targets, strict=True)
                )
                where.append(f"parent.{quoted(targets[0])} ISNULL")
                join = f"LEFT JOIN {self.table} AS parent ON {equal}"
            else:
                join = ""
            count = self.run(f"SELECT count(*) FROM {quoted(child)} AS child {join} WHERE {' AND '.join(where)}")[0][0]
            orphans[child, f"the foreign key {child}({', '.join(sources)})"] = count
        return orphans
