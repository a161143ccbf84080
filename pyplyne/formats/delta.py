"""Delta tables, whose own log makes each write atomic."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats import lossless
from pyplyne.formats.errors import bad_file, naming, refuse_unknown
from pyplyne.formats.modes import Transaction, TransactionSink
from pyplyne.formats.sinks import refuse_missing_keys
from pyplyne.plan.polars_internals import batches
from pyplyne.plan.protocols import TableSource
from pyplyne.secrets import remember_options
from pyplyne.stores.extras import require
from pyplyne.stores.locations import DeltaFolder
from pyplyne.stores.paths import missing


class DeltaSource(TableSource):
    """One version of the table, whatever is committed later."""

    def __init__(self, path: object, storage_options: Any = None, **options: Any) -> None:
        refuse_unknown("read_delta", options, ["version", "storage_options", "delta_table_options"])
        remember_options(storage_options)
        deltalake, location = require("deltalake", "delta"), DeltaFolder(path, storage_options)
        self.label = location.name
        if location.local_path and not os.path.exists(location.local_path):
            raise missing(location.name)
        with naming("read", self.label):
            if not location.local_path and re.search(r'[^!-~]|["<>`{}^]', location.name):
                require("pyarrow", "database")  # Polars' own reader would ask the bucket for the URL-encoded name
                options["use_pyarrow"] = True
            try:
                self.frame = pl.scan_delta(_address(location), storage_options=_driver_options(location), **options)
                self.schema = self.frame.collect_schema()
            except deltalake.exceptions.TableNotFoundError:
                raise bad_file(self.label, "it is not a Delta table", "for plain files, try read_parquet") from None

    def scan(self, columns: Collection[str]) -> pl.LazyFrame:
        return self.frame


class DeltaSink(TransactionSink):
    location: DeltaFolder

    def __init__(self, location: DeltaFolder, mode: str, keys: list[str], options: Mapping[str, Any]) -> None:
        require("deltalake", "delta")
        self.location, self.label, self.mode, self.options = location, location.name, mode, dict(options)
        given_keys = self.options.pop("partition_by", None) or keys
        self.keys = [given_keys] if isinstance(given_keys, str) else list(given_keys)
        self.remake = options.get("schema_mode") == "overwrite"
        if "mode" in options:
            raise with_hint(ValueError("delta_write_options can't set the mode"), "give mode= to write_delta itself")
        if self.remake and (options.get("predicate") or mode == "append"):
            error = ValueError('schema_mode "overwrite" would change the meaning of the rows that stay')
            raise with_hint(error, 'leave it out, or use "merge" to add columns')

    def refuse_unstorable(self, schema: pl.Schema) -> None:
        if schema:
            refuse_missing_keys(self.keys, schema)
        for name, dtype in schema.items():
            _new_type(name, dtype)

    def begin(self) -> Transaction:
        return DeltaTransaction(self.location, self.keys, self.options)


class DeltaTransaction(Transaction):
    """Gathers what is to be one commit. That fails if the table's definition has changed since it was read here."""

    new_column_hint = 'delta_write_options={"schema_mode": "merge"} adds it'

    def __init__(self, location: DeltaFolder, keys: list[str], options: Mapping[str, Any]) -> None:
        self.deltalake, self.address = require("deltalake", "delta"), _address(location)
        self.keys, self.options = keys, {"storage_options": _driver_options(location), **options}
        self.adds_columns = options.get("schema_mode") == "merge"
        self.table: Any = None
        self.held: Mapping[str, pl.DataType] = {}
        self.rows = pl.LazyFrame()
        self.action: dict[str, Any] = {"mode": "append", "partition_by": keys or None}

    def columns(self) -> Collection[str] | None:
        if self.deltalake.DeltaTable.is_deltatable(self.address, self.options["storage_options"]):
            self.table = self.deltalake.DeltaTable(self.address, storage_options=self.options["storage_options"])
            self.held = pl.Schema(self.table.schema().to_arrow())
            self.rows = pl.LazyFrame(schema=self.held)
        return self.held or None

    def attachments(self) -> Sequence[str]:
        if self.options.get("predicate"):
            return ["the rows that the predicate leaves"]
        if self.adds_columns:
            return ["the columns to merge with"]
        fields = self.table.schema().fields
        return [f"the rules for its column {field.name}" for field in fields if field.metadata or not field.nullable]

    def suits(self, rows: pl.LazyFrame) -> bool:
        schema = rows.collect_schema()
        if schema.names() != list(self.held) or self.keys != self.table.metadata().partition_columns:
            return False
        return all(_new_type(name, schema[name]) == self.held[name] or lossless.is_empty(rows, name) for name in schema)

    def create(self, schema: Mapping[str, pl.DataType]) -> None:
        self.held = {}
        self.action = {"mode": "overwrite", "schema_mode": "overwrite"} if self.table else {"mode": "error"}
        self.action["partition_by"] = self.keys

    def clear(self) -> None:
        self.action["mode"] = "overwrite"

    def stored_type(self, column: str, given: pl.DataType) -> pl.DataType:
        new = _new_type(column, given)
        if column not in self.held:
            return new
        return _with_fields(self.held[column], new) if self.adds_columns else self.held[column]

    def insert(self, rows: pl.LazyFrame) -> None:
        schema = rows.collect_schema()
        keys = self.table.metadata().partition_columns if self.held else self.keys
        for position, (name, dtype) in enumerate(schema.items()):
            # The log keeps a partition's value as text, in which nothing stands for null, and bytes are garbled.
            if name in keys and dtype in (pl.String, pl.Binary):
                is_lost = pl.first() == "" if dtype == pl.String else pl.first().is_not_null()
                if (lost := rows.select(pl.nth(position)).filter(is_lost).head(1).collect()).height:
                    raise lossless.cannot_hold(name, "a partition key", lost.to_series())
        self.rows = rows

    def commit(self) -> None:
        self.deltalake.write_deltalake(self.table or self.address, batches(self.rows), **self.action | self.options)

    def close(self) -> None:
        pass


def _address(location: DeltaFolder) -> str:
    """deltalake reads a path as a URL, in which some characters fail and others lead to a different table."""
    path = os.path.realpath(location.local_path) if location.local_path else location.name
    if found := re.search(r"[][|]" if location.local_path else r"[][|#?%\\]", path):
        raise with_hint(ValueError(f"the path of a Delta table can't hold {found[0]}"), "give the folder another name")
    return path


def _driver_options(location: DeltaFolder) -> dict[str, Any] | None:
    return dict(location.driver_options) if location.driver_options else None


def _new_type(name: str, dtype: Any) -> pl.DataType:
    """Delta has no unsigned, categorical or null columns, and its times are microseconds in UTC."""
    if dtype in (pl.Time, pl.Duration, pl.Object):
        raise with_hint(TypeError(f"the column {name} holds {dtype}, which Delta has no type for"), "convert it first")
    if isinstance(dtype, pl.List | pl.Array):
        return pl.List(_new_type(name, dtype.inner))
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _new_type(name, field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.Datetime):
        return pl.Datetime("us", dtype.time_zone and "UTC")
    if isinstance(dtype, pl.Categorical | pl.Enum | pl.Null):
        return pl.String()
    if dtype.is_unsigned_integer() or dtype == pl.Int128:
        return pl.Int64()
    return pl.Float32() if dtype == pl.Float16 else dtype


def _with_fields(held: Any, new: Any) -> Any:
    """The stored type, with any fields that only the new one has."""
    if isinstance(held, pl.List) and isinstance(new, pl.List):
        return pl.List(_with_fields(held.inner, new.inner))
    if isinstance(held, pl.Struct) and isinstance(new, pl.Struct):
        fields, added = held.to_schema(), new.to_schema()
        return pl.Struct(
            {name: _with_fields(fields.get(name, added.get(name)), added.get(name)) for name in {**fields, **added}}
        )
    return held
