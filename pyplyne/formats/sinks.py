"""Writers of files, on this machine or in a bucket."""

import os
from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import polars as pl

from pyplyne.diagnostics import did_you_mean, with_hint
from pyplyne.formats.errors import naming
from pyplyne.formats.partition_folders import arrange_partitions, partitioned
from pyplyne.plan.protocols import TableSink
from pyplyne.secrets import remember_options
from pyplyne.stores import buckets
from pyplyne.stores.appends import Commit
from pyplyne.stores.copies import scratch_path
from pyplyne.stores.locations import BucketPath, file_location
from pyplyne.stores.staging import EMPTY_PARTITION, Staged, StagedFolder
from pyplyne.stores.versions import digest


class FileSink(TableSink):
    """Stages one file. `sink` streams a plan into it; if the format can't stream, `write` is given the rows."""

    staging = Staged

    def __init__(
        self,
        path: object,
        storage_options: Mapping[str, Any] | None = None,
        *,
        sink: Callable[[pl.LazyFrame, str], pl.LazyFrame] | None = None,
        write: Callable[[pl.DataFrame, str], object] | None = None,
    ) -> None:
        remember_options(storage_options)
        self.location = file_location(path, storage_options)
        self.label = self.location.name
        self.sink, self.write = sink, write
        self.staged: Staged | buckets.Upload | None = None

    def query(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        self.discard()
        with naming("write", self.label):
            if self.label.endswith(("/", os.sep)) and self.staging is Staged:
                raise with_hint(IsADirectoryError("it names a folder"), "add the file's name to the path")
            if isinstance(self.location, BucketPath):
                self.staged = buckets.Upload(self.location.bucket)
            elif self.location.local_path:
                self.staged = self.staging(self.location.local_path)
            else:
                raise with_hint(ValueError("a web address can only be read"), "use a local path or an s3:// one")
            return self.sink(frame, self.staged.path) if self.sink else frame

    def stage(self, result: pl.DataFrame) -> None:
        if self.write and self.staged:
            with naming("write", self.label):
                self.write(result, self.staged.path)

    def publish(self) -> None:
        assert self.staged
        with naming("write", self.label):
            self.staged.publish()
        self.discard()

    def discard(self) -> None:
        if self.staged:
            self.staged.discard()
            self.staged = None


class PartitionSink(FileSink):
    """A folder with a subfolder for each value of the keys. The files hold the keys too, which keeps their types."""

    staging = StagedFolder

    def __init__(self, path: object, storage_options: Any, keys: list[str], options: Mapping[str, Any]) -> None:
        super().__init__(path, storage_options, sink=self._sink, write=self._finish)
        self.keys, self.options = keys, options

    def _sink(self, frame: pl.LazyFrame, folder: str) -> pl.LazyFrame:
        if not frame.collect_schema():  # a table of no columns, such as `df []`, takes any name for one
            frame = pl.LazyFrame(schema=dict.fromkeys(self.keys, pl.String))
        self.schema = frame.collect_schema()
        refuse_missing_keys(self.keys, self.schema)
        os.mkdir(folder)
        return frame.sink_parquet(partitioned(folder, self.keys, self.schema), mkdir=True, lazy=True, **self.options)

    def _finish(self, _: pl.DataFrame, folder: str) -> None:
        arrange_partitions(folder)
        if not os.listdir(folder):
            pl.DataFrame(schema=self.schema).write_parquet(os.path.join(folder, EMPTY_PARTITION))


class SpooledSink(TableSink):
    """For a place with transactions of its own. The rows wait in a scratch file until the pass has succeeded."""

    spool: str | None = None
    commit: Commit | None = None  # a backfill's say in an append

    def prepared(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        return frame

    @abstractmethod
    def load(self, rows: pl.LazyFrame) -> None:
        """Writes all the rows or none."""

    def query(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        self.discard()
        with naming("write", self.label):
            self.spool = scratch_path()
            return self.prepared(frame).sink_ipc(self.spool, compression="lz4", lazy=True)

    def stage(self, result: pl.DataFrame) -> None:
        pass

    def publish(self) -> None:
        assert self.spool
        with naming("write", self.label):
            rows = pl.scan_ipc(self.spool, glob=False)
            if self.commit:
                self.commit(_digest_rows(rows), lambda: self.load(rows))
            else:
                self.load(rows)
        self.discard()

    def discard(self) -> None:
        if self.spool:
            with suppress(FileNotFoundError):
                os.remove(self.spool)
            self.spool = None


def refuse_lossy(new: Mapping[str, pl.DataType], held: Mapping[str, pl.DataType]) -> None:
    """Rows that are added to a table take its types, which mustn't round them."""
    for name, dtype in new.items():
        if name not in held:
            raise with_hint(ValueError(f"the table has no column {name}"), did_you_mean(name, held))
        rounded = held[name].is_integer() and (dtype.is_float() or dtype.is_decimal())
        if rounded or (held[name] == pl.Date and dtype == pl.Datetime):
            error = ValueError(f"the table's column {name} is {held[name]}, which can't hold {dtype} values")
            raise with_hint(error, "convert the column first")


def no_columns() -> ValueError:
    return with_hint(ValueError("a new table needs columns, and there are none"), "name them with select")


def _digest_rows(rows: pl.LazyFrame) -> str | None:
    """The same in any order. None if there are none."""
    if not (schema := rows.collect_schema()):
        return None
    sums = (pl.struct(pl.all()).hash(seed).sum().alias(str(seed)) for seed in (1, 2))
    count, *hashes = rows.select(pl.len(), *sums).collect(engine="streaming").row(0)
    return digest(str(schema), count, hashes) if count else None


def refuse_missing_keys(keys: list[str], schema: pl.Schema) -> None:
    for key in keys:
        if key not in schema:
            raise with_hint(ValueError(f"there is no column {key} to partition by"), did_you_mean(key, schema))
