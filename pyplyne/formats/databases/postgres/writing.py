"""Writing a PostgreSQL table."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats import lossless
from pyplyne.formats.databases.batches import gather
from pyplyne.formats.databases.connection import new_type, quoted
from pyplyne.formats.databases.postgres.reading import refuse_long_name
from pyplyne.formats.databases.transaction import SqlTransaction, StagedRows, assignments, harms_others
from pyplyne.plan.polars_internals import batches
from pyplyne.stores.extras import require

_TYPES: dict[str, pl.DataType] = {
    "boolean": pl.Boolean(),
    "bigint": pl.Int64(),
    "integer": pl.Int32(),
    "smallint": pl.Int16(),
    "double precision": pl.Float64(),
    "real": pl.Float32(),
    "date": pl.Date(),
    "timestamp without time zone": pl.Datetime("us"),
    "timestamp with time zone": pl.Datetime("us", "UTC"),
    "time without time zone": pl.Time(),
    "bytea": pl.Binary(),
    "text": pl.String(),
    **dict.fromkeys(("numeric", "money"), pl.Decimal(38, 0)),
}
# These read their text exactly, and give it back in a spelling of their own.
_CLOCKS = {"interval", "time with time zone"}
_RESPELT = {"uuid", "inet", "cidr", "macaddr", "macaddr8", "bpchar", *_CLOCKS}
_FOREIGN_KEY_VIOLATION = "23503"

_COLUMNS = """
WITH RECURSIVE layers AS (
    SELECT attnum, attname, format_type(atttypid, atttypmod) AS declared, atttypid AS type, atttypmod AS modifier
    FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT attnum, attname, declared, typbasetype, greatest(modifier, typtypmod)
    FROM layers JOIN pg_type ON oid = type WHERE typtype = 'd'
)
SELECT attname::text, declared, format_type(type, -1), modifier >= 0, typcategory IN ('A', 'C', 'G', 'R'),
    CASE typcategory WHEN 'A' THEN format_type(typelem, modifier) END, format_type(typelem, -1)
FROM layers JOIN pg_type ON oid = type WHERE typtype <> 'd' ORDER BY attnum
"""
_ATTACHMENTS = """
WITH target AS (SELECT * FROM pg_class WHERE oid = to_regclass($1))
SELECT DISTINCT 'the ' || pg_describe_object(classid, objid, objsubid) FROM pg_depend, target
    WHERE refclassid = 'pg_class'::regclass AND refobjid = target.oid AND deptype <> 'i'
UNION ALL SELECT 'its grants' FROM target WHERE relacl IS NOT NULL OR pg_get_userbyid(relowner) <> current_user
UNION ALL SELECT 'its definition' FROM target WHERE relkind <> 'r' OR relrowsecurity OR relpersistence <> 'p'
UNION ALL SELECT 'its place in ' || inhparent::regclass::text FROM pg_inherits, target WHERE inhrelid = target.oid
UNION ALL SELECT 'the rules for its column ' || attname FROM pg_attribute, target
    WHERE attrelid = target.oid AND attnum > 0 AND (attacl IS NOT NULL OR attnotnull)
UNION ALL SELECT DISTINCT 'its comments' FROM pg_description, target
    WHERE classoid = 'pg_class'::regclass AND objoid = target.oid
"""
_PARTS = "WITH parts AS (SELECT to_regclass($1) AS id UNION SELECT relid FROM pg_partition_tree(to_regclass($1)))"
# The ways in which deleting its rows can reach another table, and that table where the catalogue names it.
_CASCADES = f"""{_PARTS}
SELECT 'the foreign key ' || conname, conrelid::regclass::text FROM pg_constraint, parts
    WHERE confrelid = id AND confdeltype IN ('c', 'n', 'd') AND conrelid NOT IN (TABLE parts)
UNION SELECT 'inheritance', inhrelid::regclass::text FROM pg_inherits, parts
    WHERE inhparent = id AND inhrelid NOT IN (TABLE parts)
UNION SELECT 'the trigger ' || tgname, NULL FROM pg_trigger, parts
    WHERE tgrelid = id AND NOT tgisinternal AND tgtype & 8 <> 0
UNION SELECT CASE ev_type WHEN '1' THEN 'the view ' || id::text ELSE 'the rule ' || rulename END, NULL
    FROM pg_rewrite, parts WHERE ev_class = id AND ev_type IN ('1', '4')
"""
_CHANGED = f"""{_PARTS}
SELECT relid::regclass::text FROM pg_stat_xact_user_tables
    WHERE n_tup_del + n_tup_upd > 0 AND relid NOT IN (TABLE parts)
"""
_REFERRING = f"""{_PARTS}
SELECT DISTINCT conname::text, conrelid::regclass::text FROM pg_constraint, parts
    WHERE confrelid = id AND conparentid = 0 AND confdeltype IN ('a', 'r')
"""
_TAKES_MERGE = """
SELECT current_setting('server_version_num')::int >= 150000 AND relkind IN ('r', 'p') AND NOT relhasrules
FROM pg_class WHERE oid = to_regclass($1)
"""
# The trigger of a view, or of a table that others inherit from, puts rows elsewhere, where they aren't counted.
_ROUTES_ROWS = "SELECT relkind = 'v' OR (relkind = 'r' AND relhassubclass) FROM pg_class WHERE oid = to_regclass($1)"


class PostgresColumn(NamedTuple):
    declared: str
    base: str  # beneath any domains, and without its modifier
    is_limited: bool  # by a modifier, as in varchar(3)
    has_parts: bool  # as an array has, between which spaces mean nothing
    item: "PostgresColumn | None" = None  # of an array

    @property
    def dtype(self) -> pl.DataType:
        return pl.List(self.item.dtype) if self.item else _TYPES.get(self.base, pl.String())

    @property
    def is_plain(self) -> bool:
        """Whether its values are read as they were written."""
        return self.base in _TYPES or self.base == "character varying"

    def stored_type(self, given: pl.DataType) -> pl.DataType:
        if self.item:  # text is taken for an array's literal
            return pl.List(self.item.stored_type(given.inner)) if isinstance(given, pl.List | pl.Array) else pl.String()  # type: ignore[arg-type]
        if self.dtype.is_decimal() and (given.is_numeric() or given in (pl.String, pl.Categorical, pl.Enum)):
            return given if given.is_numeric() else pl.String()  # the server judges, as it has more digits than we do
        return self.dtype

    def readable(self, value: str) -> str:
        """SQL for the value in a type that has equality, as json and xml don't."""
        if self.item:
            return value if self.item.readable(value) == value else f"{value}::text[]"
        return value if self.is_plain or self.base in _RESPELT else f"{value}::text"

    def changes(self, value: str, given: pl.DataType) -> str | None:
        """SQL that is true where the server would change a staged value. None if it changes none."""
        stored = f"{value}::{self.declared}"
        if self.item and isinstance(given, pl.List):
            test = self.item.changes("item", given.inner)  # type: ignore[arg-type]
            return test and f"EXISTS (SELECT FROM unnest({value}) AS item WHERE {test})"
        if self.dtype.is_decimal():
            if not given.is_numeric():
                is_word = rf"{value} !~ '^-?\d+(\.\d+)?$'"
                return f"CASE WHEN {is_word} THEN true ELSE {stored}::numeric::text <> {value} END"
            return f"{stored}::numeric <> {value}::numeric" if self.is_limited or self.base == "money" else None
        limit = f"{stored}::{self.base} <> {value}::{self.base}" if self.is_limited else None
        if self.base in _RESPELT:  # beyond microseconds, even the type without a limit rounds
            return rf"{limit or 'false'} OR {value} ~ '\.\d{{6}}0*[1-9]'" if self.base in _CLOCKS else limit
        if self.base in _TYPES:
            return limit
        if self.base == "jsonb":  # it keeps all but a repeated key, which takes a colon with it
            colons = "length({0}) - length(replace({0}, ':', ''))".format
            return f"{colons(f'{stored}::text')} < {colons(value)}"
        if self.has_parts:
            return f"replace({stored}::text, ' ', '') <> replace({value}, ' ', '')"
        return f"{stored}::text <> {value}"


class PostgresTransaction(SqlTransaction[PostgresColumn]):
    def lock(self) -> None:
        self.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")  # so as to see what was committed during the wait
        self._wait_for(self.name.split(".", 1)[-1])

    def _wait_for(self, name: str) -> None:
        self.run("SELECT 1 FROM pg_advisory_xact_lock(hashtext($1))", name)

    def describe(self) -> dict[str, PostgresColumn]:
        columns = {}
        for name, declared, base, is_limited, has_parts, item, item_base in self.run(_COLUMNS, self.table):
            item = item and PostgresColumn(item, item_base, is_limited, has_parts=False)
            columns[name] = PostgresColumn(declared, base, is_limited, has_parts, item)
        return columns

    @staticmethod
    def new_type(name: str, dtype: pl.DataType) -> pl.DataType:
        if isinstance(dtype, pl.List | pl.Array) and not dtype.inner.is_nested():
            return pl.List(new_type(name, dtype.inner))  # type: ignore[arg-type]
        return new_type(name, dtype)

    def type_name(self, dtype: pl.DataType) -> str:
        if isinstance(dtype, pl.List):
            return f"{self.type_name(dtype.inner)}[]"  # type: ignore[arg-type]
        return next((name for name, known in _TYPES.items() if dtype == known), "numeric")

    def attachments(self) -> Sequence[str]:
        return [attachment for (attachment,) in self.run(_ATTACHMENTS, self.table)]

    def definition(self, name: str, dtype: pl.DataType) -> str:
        refuse_long_name(name)
        return super().definition(name, dtype)

    def create(self, schema: Mapping[str, pl.DataType]) -> None:
        namespace, dot, _ = self.name.partition(".")
        if dot and not self.run("SELECT 1 FROM pg_namespace WHERE nspname = $1", namespace):
            self._wait_for(namespace + dot)
            self.run(f"CREATE SCHEMA IF NOT EXISTS {quoted(namespace)}")
        super().create(schema)

    def stored_type(self, column: str, given: pl.DataType) -> pl.DataType:
        return self.held[column].stored_type(given)

    def as_stored(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        if all(self.held[name].is_plain for name in rows.collect_schema()):
            return rows
        staged = self.stage(rows)
        values = ", ".join(self.held[name].readable(value) for name, value in staged.values.items())
        columns = self._fetch(f"SELECT {values} FROM {staged.table} AS staged", list(staged.values))
        return pl.LazyFrame(columns)

    def as_text(self, values: Sequence[str]) -> str:
        return f'ROW({", ".join(values)})::text COLLATE "C"'

    def select(self, handle: str, names: Sequence[str], source: str) -> list[pl.Series]:
        values = ", ".join(self.held[name].readable(quoted(name)) for name in names)
        return self._fetch(f"SELECT DISTINCT {handle}, {values} FROM {source}", ["", *names])

    def _fetch(self, query: str, names: Sequence[str]) -> list[pl.Series]:
        columns = gather(self.database.batches(query, ())).rows.collect()
        return [values.alias(name) for name, values in zip(names, columns, strict=True)]

    def change(self, statement: str) -> int:
        with closing(self.database.connection.cursor()) as cursor:
            cursor.adbc_statement.set_sql_query(statement)
            return int(cursor.adbc_statement.execute_update())

    def counts_changes(self) -> bool:
        return not self.run(_ROUTES_ROWS, self.table)[0][0]

    def can_overrule(self) -> bool:
        return bool(self.run(_CASCADES, self.table))

    def remove(self, statement: str) -> None:
        """The server counts each table's changes in this transaction, whatever made them and whoever may see them."""
        referring = self.run(_REFERRING, self.table)
        try:
            self.change(statement)
        except self.database.connection.Error as error:
            if error.sqlstate != _FOREIGN_KEY_VIOLATION or not referring:
                raise
            keys = " or ".join(f"{key} of {table}" for key, table in sorted(referring))
            refusal = ValueError(f"its rows can't be removed, as others refer to them through the foreign key {keys}")
            raise with_hint(refusal, 'mode="merge", on=KEY updates them in place') from None
        if not (cascades := self.run(_CASCADES, self.table)):
            return
        if self.run("SELECT current_setting('track_counts')::boolean")[0][0]:
            changed = {table for (table,) in self.run(_CHANGED, self.table)}
        else:
            changed = {table or "other tables" for _, table in cascades}
        if changed:
            raise harms_others(changed, {cause for cause, table in cascades if table is None or table in changed})

    def merge(self, staged: StagedRows, keys: Sequence[str], matches: str) -> int:
        if not self.run(_TAKES_MERGE, self.table)[0][0]:
            return super().merge(staged, keys, matches)
        update = f"UPDATE SET {changes}" if (changes := assignments(staged, keys)) else "DO NOTHING"
        insert = f"INSERT ({', '.join(map(quoted, staged.values))}) VALUES ({', '.join(staged.values.values())})"
        return self.change(
            f"MERGE INTO {self.table} AS stored USING {staged.table} AS staged ON {matches} "
            f"WHEN MATCHED THEN {update} WHEN NOT MATCHED THEN {insert}"
        )

    def stage(self, rows: pl.LazyFrame) -> StagedRows:
        """The driver's COPY needs the exact types, so some values go as text. The columns are c0, c1 and so on."""
        schema = rows.collect_schema()
        table, height = self._copy(rows.select(self._sendable(rows, n).alias(f"c{n}") for n in range(len(schema))))
        self._refuse_changes(table, schema)
        return StagedRows(
            table, {name: f"staged.c{n}::{self.held[name].declared}" for n, name in enumerate(schema)}, height
        )

    def stage_texts(self, texts: pl.Series) -> str:
        table, _ = self._copy(texts.to_frame("c0").lazy())
        self.run(f"ANALYZE {table}")
        return table

    def _sendable(self, rows: pl.LazyFrame, position: int) -> pl.Expr:
        values, (name, dtype) = pl.nth(position), list(rows.collect_schema().items())[position]
        item = dtype.inner if isinstance(dtype, pl.List) else dtype
        if item == pl.Time:
            times = rows.select(values.explode() if dtype == pl.List else values)
            if (finer := times.filter(pl.first().dt.nanosecond() % 1000 != 0).head(1).collect()).height:
                raise lossless.cannot_hold(name, self.held[name].declared, finer.to_series())
        if dtype == pl.List:
            return values.list.eval(_as_text(pl.element(), item))
        return _as_text(values, dtype) if dtype == pl.Time or self.held[name].dtype.is_decimal() else values

    def _copy(self, rows: pl.LazyFrame) -> tuple[str, int]:
        name, oldest = next(self.scratch_names), pl.CompatLevel.oldest()
        arrow = (batch for frame in batches(rows) for batch in frame.to_arrow(compat_level=oldest).to_batches())
        layout = rows.clear().collect().to_arrow(compat_level=oldest).schema
        stream = require("pyarrow", "database").RecordBatchReader.from_batches(layout, arrow)
        with closing(self.database.connection.cursor()) as cursor:
            return f"pg_temp.{name}", int(cursor.adbc_ingest(name, stream, temporary=True))

    def _refuse_changes(self, staged: str, schema: pl.Schema) -> None:
        names = schema.names()
        tests = {n: test for n, name in enumerate(names) if (test := self.held[name].changes(f"c{n}", schema[name]))}
        if not tests:
            return
        found = " ".join(f"WHEN {test} THEN ARRAY['{n}', c{n}::text]" for n, test in tests.items())
        for ((position, text),) in self.run(
            f"SELECT CASE {found} END FROM {staged} WHERE {' OR '.join(tests.values())} LIMIT 1"
        ):
            name = names[int(position)]
            raise lossless.cannot_hold(name, self.held[name].declared, pl.Series([text]), schema[name])


def _as_text(values: pl.Expr, dtype: Any) -> pl.Expr:
    if dtype == pl.Binary:
        return "\\x" + values.bin.encode("hex")
    return lossless.iso_text(values, dtype) if dtype.is_temporal() else values.cast(pl.String)
