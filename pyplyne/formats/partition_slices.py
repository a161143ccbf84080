"""Replacing some of the partitions of a Parquet folder."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats.columnar import open_parquet
from pyplyne.formats.modes import Load
from pyplyne.formats.partition_folders import arrange_partitions, link_or_copy, partitioned
from pyplyne.formats.partitions import partition_texts
from pyplyne.formats.sinks import refuse_missing_keys, stage
from pyplyne.formats.transaction import Found, Transaction, distinct
from pyplyne.formats.transaction_sink import TransactionSink
from pyplyne.plan.operations import column
from pyplyne.secrets import remember_options
from pyplyne.stores.buckets import Upload
from pyplyne.stores.flock import waiting_for
from pyplyne.stores.locations import FileLocation, file_location
from pyplyne.stores.preview import as_written
from pyplyne.stores.staging import EMPTY_PARTITION, StagedFolder

_FILE = "\0file"


class SliceSink(TransactionSink):
    location: FileLocation
    stages_whole = True

    def __init__(self, path: object, storage_options: Any, keys: list[str], load: Load, options: Mapping[str, Any]):
        remember_options(storage_options)
        self.location, self.storage_options = file_location(path, storage_options), storage_options
        self.label, self.keys, self.load, self.options = self.location.name, keys, load, options
        assert load.replace_where
        for name in load.replace_where.columns:
            if name.casefold() not in map(str.casefold, keys):
                error = ValueError(f"replace_where uses {name}, but a folder is replaced by whole partitions")
                raise with_hint(error, f"add {name} to partition_by=, or use write_delta")

    def refuse_unstorable(self, schema: pl.Schema) -> None:
        if schema:
            refuse_missing_keys(self.keys, schema)

    def begin(self) -> Transaction:
        return FolderTransaction(self)


class FolderTransaction(Transaction):
    """Locally the next version of the folder is staged whole, with links to the files that stay."""

    def __init__(self, sink: SliceSink) -> None:
        self.sink, self.keys, self.resources = sink, sink.keys, ExitStack()
        self.staged = stage(sink.location, StagedFolder)
        self.root = sink.label.rstrip("/") if isinstance(self.staged, Upload) else as_written(self.staged.destination)
        self.held: dict[str, pl.DataType] = {}
        self.partitions = pl.DataFrame()  # the keys' values in each file
        self.files: list[str] = []  # relative to the folder
        self.removed: set[str] = set()
        self.rows = pl.LazyFrame()

    def columns(self) -> Collection[str] | None:
        if isinstance(self.staged, StagedFolder):
            lock = os.path.join(self.staged.parent, f".{os.path.basename(self.root)}.lock")
            self.resources.enter_context(waiting_for(lock))
        if not (files := file_location(self.root, self.sink.storage_options).files()):
            return None
        self.files = list(map(self._relative, files))
        options = {"storage_options": self.sink.storage_options} if self.sink.storage_options else {}
        source = open_parquet(self.root, include_file_paths=_FILE, **options)
        source.settle()
        self.held = {name: dtype for name, dtype in source.schema.items() if name != _FILE}
        if self.files == [EMPTY_PARTITION]:
            self.removed = {EMPTY_PARTITION}
            return self.held
        if (keys := list(partition_texts(self.root, files, None))) != self.keys:
            error = ValueError(f"the folder is partitioned by {', '.join(keys) or 'nothing'}")
            raise with_hint(error, "give partition_by= the same columns, or replace the whole folder")
        found = distinct(source.scan([*keys, _FILE]), [*keys, _FILE]).values
        self.partitions = found.with_columns(pl.Series(_FILE, list(map(self._relative, found[_FILE]))))
        return self.held

    def _relative(self, file: str) -> str:
        return file[len(self.root) + 1 :].replace(os.sep, "/")

    def attachments(self) -> Sequence[str]:
        return ()

    def suits(self, rows: pl.LazyFrame) -> bool:
        return rows.collect_schema() == pl.Schema(self.held)

    def create(self, schema: Mapping[str, pl.DataType]) -> None:
        self.held = dict(schema)
        self.clear()

    def add_columns(self, schema: Mapping[str, pl.DataType]) -> None:
        self.held |= {name: dtype for name, dtype in schema.items() if name not in self.held}

    def stored_type(self, column: str, given: pl.DataType) -> pl.DataType:
        return given if self.held[column] == pl.Null or self.partitions.is_empty() else self.held[column]

    def find(self, by: Sequence[str], also: Sequence[str] = (), among: Found | None = None) -> Found:
        """A column that isn't a key is null."""
        return distinct(self.partitions.lazy(), by, also, among)

    def clear(self) -> None:
        self.removed = set(self.files)

    def delete(self, found: Found) -> None:
        self.removed |= set(self.find([_FILE], among=found).values[_FILE])

    def update(self, found: Found, value: pl.Series) -> None:
        raise TypeError("a Parquet folder can't update rows")

    def upsert(self, rows: pl.LazyFrame, keys: Sequence[str]) -> None:
        raise TypeError("a Parquet folder can't update rows")

    def insert(self, rows: pl.LazyFrame) -> None:
        self.rows = rows

    def commit(self) -> None:
        if not self.held:
            return
        folder, given = self.staged.path, self.rows.collect_schema()
        os.mkdir(folder)
        if given:
            rows = self.rows.select(
                column(name) if name in given else pl.lit(None, dtype).alias(name) for name, dtype in self.held.items()
            )
            rows.sink_parquet(partitioned(folder, self.keys, rows.collect_schema()), mkdir=True, **self.sink.options)
        kept = [file for file in self.files if file not in self.removed]
        if isinstance(self.staged, Upload):
            self.staged.replaces = self.removed
        else:
            for file in kept:
                link_or_copy(os.path.join(self.root, file), os.path.join(folder, "kept", file))
        arrange_partitions(folder)
        if not (kept or os.listdir(folder)):
            pl.DataFrame(schema=self.held | dict(given)).write_parquet(os.path.join(folder, EMPTY_PARTITION))
        self.staged.publish()

    def close(self) -> None:
        self.resources.close()
        self.staged.discard()
