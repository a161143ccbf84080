"""Writing a PostgreSQL table."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

import polars as pl

from pyplyne.formats import lossless
from pyplyne.formats.databases.connection import SqlTransaction, harms_others, quoted, skipped_rows
from pyplyne.formats.databases.postgres.reading import refuse_long_name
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
_STAGED = "pg_temp.pyplyne_rows"

_COLUMNS = """
WITH RECURSIVE layers AS (
    SELECT attnum, attname, format_type(atttypid, atttypmod) AS declared, atttypid AS type, atttypmod AS modifier
    FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT attnum, attname, declared, typbasetype, greatest(modifier, typtypmod)
    FROM layers JOIN pg_type ON oid = type WHERE typtype = 'd'
)
SELECT attname::text, declared, format_type(type, -1), modifier >= 0, typcategory IN ('A', 'C', 'G', 'R')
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
_REACH = f"""{_PARTS}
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
# The trigger of a view, or of a table that others inherit from, puts rows elsewhere, where they aren't counted.
_ROUTES_ROWS = "SELECT relkind = 'v' OR (relkind = 'r' AND relhassubclass) FROM pg_class WHERE oid = to_regclass($1)"


class PostgresColumn(NamedTuple):
    declared: str
    base: str  # beneath any domains, and without its modifier
    is_limited: bool  # by a modifier, as in varchar(3)
    has_parts: bool  # as an array has, between which spaces mean nothing

    @property
    def dtype(self) -> pl.DataType:
        return _TYPES.get(self.base, pl.String())

    def changes(self, value: str, given: pl.DataType) -> str | None:
        """SQL that is true where the server would change a staged value. None if it changes none."""
        stored = f"{value}::{self.declared}"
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
        self.run(
            "SELECT 1 FROM pg_advisory_xact_lock(hashtext($1))", self.name.split(".", 1)[-1]
        )  # for a new table too

    def describe(self) -> dict[str, PostgresColumn]:
        return {name: PostgresColumn(*rest) for name, *rest in self.run(_COLUMNS, self.table)}

    def type_name(self, dtype: pl.DataType) -> str:
        return next((name for name, known in _TYPES.items() if dtype == known), "numeric")

    def attachments(self) -> Sequence[str]:
        return [attachment for (attachment,) in self.run(_ATTACHMENTS, self.table)]

    def create(self, schema: Mapping[str, pl.DataType]) -> None:
        for name in schema:
            refuse_long_name(name)
        super().create(schema)

    def clear(self) -> None:
        """The server counts each table's changes in this transaction, whatever made them and whoever may see them."""
        self.run(f"DELETE FROM {self.table}")
        if not (reach := self.run(_REACH, self.table)):
            return
        if self.run("SELECT current_setting('track_counts')::boolean")[0][0]:
            changed = {table for (table,) in self.run(_CHANGED, self.table)}
        else:
            changed = {table or "other tables" for _, table in reach}
        if changed:
            raise harms_others(changed, {cause for cause, table in reach if table is None or table in changed})
        self.refuse_survivors()

    def stored_type(self, column: str, given: pl.DataType) -> pl.DataType:
        dtype = self.held[column].dtype
        if dtype.is_decimal() and (given.is_numeric() or given in (pl.String, pl.Categorical, pl.Enum)):
            return given if given.is_numeric() else pl.String()  # the server judges, as it has more digits than we do
        return dtype

    def insert(self, rows: pl.LazyFrame) -> None:
        schema = rows.collect_schema()
        staged = self._stage(rows)
        self._refuse_changes(schema)
        values = ", ".join(f"c{position}::{self.held[name].declared}" for position, name in enumerate(schema))
        statement = f"INSERT INTO {self.table} ({', '.join(map(quoted, schema))}) SELECT {values} FROM {_STAGED}"
        with closing(self.database.connection.cursor()) as cursor:
            cursor.adbc_statement.set_sql_query(statement)
            inserted = cursor.adbc_statement.execute_update()
        if inserted < staged and not self.run(_ROUTES_ROWS, self.table)[0][0]:
            raise skipped_rows(staged - inserted)

    def _stage(self, rows: pl.LazyFrame) -> int:
        """The driver's COPY needs the exact types, so the rows go by way of a temporary table, as c0, c1 and so on."""
        columns = []
        for position, (name, dtype) in enumerate(rows.collect_schema().items()):
            values = pl.nth(position)
            if dtype == pl.Time:
                finer = rows.select(values).filter(pl.first().dt.nanosecond() % 1000 != 0).head(1).collect()
                if finer.height:
                    raise lossless.cannot_hold(name, self.held[name].declared, finer.to_series())
                values = lossless.iso_text(values, dtype)
            elif self.held[name].dtype.is_decimal():
                values = values.cast(pl.String)
            columns.append(values.alias(f"c{position}"))
        rows, oldest = rows.select(columns), pl.CompatLevel.oldest()
        arrow = (batch for frame in batches(rows) for batch in frame.to_arrow(compat_level=oldest).to_batches())
        layout = rows.clear().collect().to_arrow(compat_level=oldest).schema
        stream = require("pyarrow", "database").RecordBatchReader.from_batches(layout, arrow)
        with closing(self.database.connection.cursor()) as cursor:
            return int(cursor.adbc_ingest(_STAGED.partition(".")[2], stream, temporary=True))

    def _refuse_changes(self, schema: pl.Schema) -> None:
        names = schema.names()
        tests = {n: test for n, name in enumerate(names) if (test := self.held[name].changes(f"c{n}", schema[name]))}
        if not tests:
            return
        found = " ".join(f"WHEN {test} THEN ARRAY['{n}', c{n}::text]" for n, test in tests.items())
        for ((position, text),) in self.run(
            f"SELECT CASE {found} END FROM {_STAGED} WHERE {' OR '.join(tests.values())} LIMIT 1"
        ):
            name = names[int(position)]
            raise lossless.cannot_hold(name, self.held[name].declared, pl.Series([text]), schema[name])
