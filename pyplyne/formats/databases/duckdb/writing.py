"""Writing a DuckDB table."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from pyplyne.formats import lossless
from pyplyne.formats.databases.connection import new_type, quoted
from pyplyne.formats.databases.transaction import SqlTransaction, StagedRows
from pyplyne.plan.polars_internals import batches
from pyplyne.stores.extras import require

_TYPES: dict[str, pl.DataType] = {
    "BOOLEAN": pl.Boolean(),
    "BIGINT": pl.Int64(),
    "INTEGER": pl.Int32(),
    "SMALLINT": pl.Int16(),
    "TINYINT": pl.Int8(),
    "UBIGINT": pl.UInt64(),
    "UINTEGER": pl.UInt32(),
    "USMALLINT": pl.UInt16(),
    "UTINYINT": pl.UInt8(),
    "DOUBLE": pl.Float64(),
    "FLOAT": pl.Float32(),
    "DATE": pl.Date(),
    "TIMESTAMP": pl.Datetime("us"),
    "TIMESTAMP_NS": pl.Datetime("ns"),
    "TIMESTAMP_MS": pl.Datetime("ms"),
    "TIMESTAMP_S": pl.Datetime("ms"),
    "TIMESTAMP WITH TIME ZONE": pl.Datetime("us", "UTC"),
    "TIME": pl.Time(),
    "BLOB": pl.Binary(),
    "VARCHAR": pl.String(),
    **dict.fromkeys(("HUGEINT", "UHUGEINT"), pl.Decimal(38, 0)),
}
_HERE = "database_name = current_database() AND lower(schema_name) = lower($1) AND lower({}) = lower($2)"
_ATTACHMENTS = f"""
SELECT 'its ' || constraint_type || ' constraint' FROM duckdb_constraints() WHERE {_HERE.format("table_name")}
UNION SELECT 'the index ' || index_name FROM duckdb_indexes() WHERE {_HERE.format("table_name")}
UNION SELECT 'the rules for its column ' || column_name FROM duckdb_columns()
    WHERE {_HERE.format("table_name")} AND (column_default NOTNULL OR comment NOTNULL)
UNION SELECT 'its comment or collation' FROM duckdb_tables()
    WHERE {_HERE.format("table_name")} AND (comment NOTNULL OR sql LIKE '% COLLATE %')
UNION SELECT 'its definition' FROM duckdb_views() WHERE {_HERE.format("view_name")}
ORDER BY 1
"""


class DuckColumn(NamedTuple):
    declared: str
    dtype: pl.DataType  # text for what Polars has no type for
    is_respelt: bool = False  # it reads its text exactly, and gives it back in a spelling of its own


class DuckTransaction(SqlTransaction[DuckColumn]):
    def lock(self) -> None:
        """The connection has the whole file to itself."""

    @property
    def _path(self) -> tuple[str, str]:
        namespace, dot, name = self.name.partition(".")
        return (namespace, name) if dot else ("main", namespace)

    def describe(self) -> dict[str, DuckColumn]:
        if not self.database.has_table(self.name):
            return {}
        described = self.database.connection.execute(f"SELECT * FROM {self.table} LIMIT 0").description
        return {name: DuckColumn(str(kind), _dtype(kind), kind.id == "uuid") for name, kind, *_ in described}

    @staticmethod
    def new_type(name: str, dtype: Any) -> pl.DataType:
        if isinstance(dtype, pl.List | pl.Array):
            return pl.List(DuckTransaction.new_type(name, dtype.inner))
        if isinstance(dtype, pl.Struct):
            return pl.Struct({field.name: DuckTransaction.new_type(name, field.dtype) for field in dtype.fields})
        return new_type(name, dtype)

    def type_name(self, dtype: Any) -> str:
        if isinstance(dtype, pl.List):
            return f"{self.type_name(dtype.inner)}[]"
        if isinstance(dtype, pl.Struct):
            fields = ", ".join(f"{quoted(field.name)} {self.type_name(field.dtype)}" for field in dtype.fields)
            return str(self.database.connection.sqltype(f"STRUCT({fields})"))
        if isinstance(dtype, pl.Decimal):
            return f"DECIMAL(38,{dtype.scale})"
        return next(name for name, known in _TYPES.items() if dtype == known)

    def attachments(self) -> Sequence[str]:
        return [attachment for (attachment,) in self.run(_ATTACHMENTS, *self._path)]

    def create(self, schema: Mapping[str, pl.DataType]) -> None:
        self.run(f"CREATE SCHEMA IF NOT EXISTS {quoted(self._path[0])}")
        super().create(schema)

    def stored_type(self, column: str, given: pl.DataType) -> pl.DataType:
        return self.held[column].dtype

    def as_stored(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        if not any(self.held[name].is_respelt for name in rows.collect_schema()):
            return rows
        staged = self.stage(rows)
        values = ", ".join(f"{self._readable(name, sql)} AS {quoted(name)}" for name, sql in staged.values.items())
        return pl.LazyFrame(self._fetch(f"SELECT {values} FROM {staged.table} AS staged"))

    def as_text(self, values: Sequence[str]) -> str:
        return f"hex(encode(to_json([{', '.join(f'{value}::VARCHAR' for value in values)}])::VARCHAR))"

    def select(self, handle: str, names: Sequence[str], source: str) -> list[pl.Series]:
        values = ", ".join(self._readable(name, quoted(name)) for name in names)
        return self._fetch(f"SELECT DISTINCT {handle}, {values} FROM {source}")

    def _readable(self, name: str, value: str) -> str:
        return f"{value}::VARCHAR" if self.held[name].dtype == pl.String else value

    def _fetch(self, query: str) -> list[pl.Series]:
        table = self.database.connection.sql(query).to_arrow_table()
        return [pl.Series(name, values) for name, values in zip(table.column_names, table.columns, strict=True)]

    def change(self, statement: str) -> int:
        return int(self.run(statement)[0][0])

    def remove(self, statement: str) -> None:
        self.run(statement)  # DuckDB's foreign keys never cascade

    def stage(self, rows: pl.LazyFrame) -> StagedRows:
        schema = rows.collect_schema()
        table, height = self._copy(rows.select(pl.nth(n).alias(f"c{n}") for n in range(len(schema))))
        sent = self.database.connection.execute(f"SELECT * FROM {table} LIMIT 0").description
        for name, (value, kind, *_) in zip(schema, sent, strict=True):
            declared, _, is_respelt = self.held[name]
            if str(kind) == declared:
                continue
            stored = f"TRY_CAST({value} AS {declared})"
            changes = f"{stored} ISNULL" if is_respelt else f"TRY_CAST({stored} AS {kind}) IS DISTINCT FROM {value}"
            for (text,) in self.run(
                f"SELECT {value}::VARCHAR FROM {table} WHERE {value} NOTNULL AND {changes} LIMIT 1"
            ):
                raise lossless.cannot_hold(name, declared, pl.Series([text]), schema[name])
        values = {name: f"staged.c{n}::{self.held[name].declared}" for n, name in enumerate(schema)}
        return StagedRows(table, values, height)

    def stage_texts(self, texts: pl.Series) -> str:
        return self._copy(texts.to_frame("c0").lazy())[0]

    def _copy(self, rows: pl.LazyFrame) -> tuple[str, int]:
        name, oldest = next(self.scratch_names), pl.CompatLevel.oldest()
        arrow = (batch for frame in batches(rows) for batch in frame.to_arrow(compat_level=oldest).to_batches())
        layout = rows.clear().collect().to_arrow(compat_level=oldest).schema
        stream = require("pyarrow", "database").RecordBatchReader.from_batches(layout, arrow)
        self.database.connection.register("pyplyne_stream", stream)
        return f"temp.{name}", self.change(f"CREATE TEMP TABLE {name} AS SELECT * FROM pyplyne_stream")


def _dtype(kind: Any) -> pl.DataType:
    match kind.id:
        case "list" | "array":
            return pl.List(_dtype(kind.children[0][1]))
        case "struct":
            return pl.Struct({name: _dtype(field) for name, field in kind.children})
        case "decimal":
            return pl.Decimal(*(number for _, number in kind.children))
    return _TYPES.get(str(kind), pl.String())
