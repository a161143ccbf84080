"""Delta tables, whose own log makes each write atomic."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from pyplyne.formats.errors import bad_file, naming, refuse_unknown
from pyplyne.formats.sinks import SpooledSink, no_columns, refuse_lossy, refuse_missing_keys
from pyplyne.plan.polars_internals import batches
from pyplyne.plan.protocols import TableSource
from pyplyne.secrets import remember_options
from pyplyne.stores import buckets
from pyplyne.stores.extras import require
from pyplyne.stores.paths import checked, is_remote, missing


class DeltaSource(TableSource):
    """One version of the table, whatever is committed later."""

    def __init__(self, path: object, **options: Any) -> None:
        refuse_unknown("read_delta", options, ["version", "storage_options", "delta_table_options"])
        deltalake, place = require("deltalake", "delta"), checked(path)
        self.label = place
        if not is_remote(place) and not os.path.exists(place):
            raise missing(place)
        with naming("read", self.label):
            try:
                self.frame = pl.scan_delta(place if is_remote(place) else os.path.abspath(place), **options)
                self.schema = self.frame.collect_schema()
            except deltalake.exceptions.TableNotFoundError:
                raise bad_file(self.label, "it is not a Delta table", "for plain files, try read_parquet") from None

    def scan(self, columns: Collection[str]) -> pl.LazyFrame:
        return self.frame


class DeltaSink(SpooledSink):
    def __init__(
        self,
        path: object,
        mode: str,
        keys: list[str],
        storage_options: buckets.StorageOptions = None,
        delta_write_options: Mapping[str, Any] | None = None,
    ) -> None:
        remember_options(storage_options)
        self.deltalake, place = require("deltalake", "delta"), checked(path)
        self.path = None if is_remote(place) else os.path.abspath(place)
        self.label, self.place, self.keys = place, self.path or place, keys
        self.options: dict[str, Any] = {
            "mode": {"replace": "overwrite", "append": "append", "fail": "error"}[mode],
            "schema_mode": "overwrite" if mode == "replace" else None,
            "partition_by": keys if keys or mode == "replace" else None,
            "storage_options": storage_options,
            **(delta_write_options or {}),
        }

    def prepared(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Delta has no unsigned, categorical or null columns, and its times are microseconds in UTC."""
        schema = frame.collect_schema()
        if schema:
            refuse_missing_keys(self.keys, schema)
        return frame.cast({name: _storable(dtype) for name, dtype in schema.items()})

    def load(self, rows: pl.LazyFrame) -> None:
        schema = rows.collect_schema()
        if not schema:  # as of `df []`. Delta would write a table that it can't read
            if not (held := self._held_schema()):
                raise no_columns()
            rows = pl.LazyFrame(schema=held)
        elif self.options["mode"] == "append" and (held := self._held_schema()):
            refuse_lossy(schema, held)
        self.deltalake.write_deltalake(self.place, batches(rows), **self.options)

    def _held_schema(self) -> pl.Schema | None:
        storage_options = self.options["storage_options"]
        if not self.deltalake.DeltaTable.is_deltatable(self.place, storage_options):
            return None
        return pl.scan_delta(self.place, storage_options=storage_options).collect_schema()


def _storable(dtype: pl.DataType) -> pl.DataType:
    if isinstance(dtype, pl.Datetime):
        return pl.Datetime("us", dtype.time_zone and "UTC")
    if isinstance(dtype, pl.Categorical | pl.Enum | pl.Null):
        return pl.String()
    return pl.Int64() if dtype.is_unsigned_integer() else dtype
