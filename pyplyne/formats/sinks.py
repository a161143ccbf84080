"""Writers of files, on this machine or in a bucket."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import polars as pl

from pyplyne.diagnostics import did_you_mean, with_hint
from pyplyne.formats.errors import naming
from pyplyne.formats.partition_folders import arrange_partitions, partition_of, partitioned
from pyplyne.plan.protocols import TableSink
from pyplyne.secrets import remember_options
from pyplyne.stores import buckets
from pyplyne.stores.locations import BucketPath, Location, file_location
from pyplyne.stores.staging import EMPTY_PARTITION, Staged, StagedFolder, files_under
from pyplyne.stores.versions import Stamp, stamp_of


def stage(location: Location, staging: type[Staged] = Staged) -> Staged | buckets.Upload:
    if isinstance(location, BucketPath):
        return buckets.Upload(location.bucket)
    if location.local_path is None:
        raise with_hint(ValueError("a web address can only be read"), "use a local path or an s3:// one")
    return staging(location.local_path)


class FileSink(TableSink):
    """Stages one file. `sink` streams a plan into it; if the format can't stream, `write` is given the rows."""

    staging, stages_whole = Staged, True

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
            self.staged = stage(self.location, self.staging)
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


class EarlierFile(NamedTuple):
    stamp: Stamp
    digest: str


class PartitionSink(FileSink):
    """A folder with a subfolder for each value of the keys. The files hold the keys too, which keeps their types."""

    staging = StagedFolder

    def __init__(self, path: object, storage_options: Any, keys: list[str], options: Mapping[str, Any]) -> None:
        super().__init__(path, storage_options, sink=self._sink, write=self._finish)
        self.keys, self.options = keys, options
        self.earlier: Mapping[str, EarlierFile] = {}  # those at the destination, whose rows come before those given
        self._only_adds = False

    def _sink(self, frame: pl.LazyFrame, folder: str) -> pl.LazyFrame:
        if not frame.collect_schema():  # a table of no columns, such as `df []`, takes any name for one
            frame = pl.LazyFrame(schema=dict.fromkeys(self.keys, pl.String))
        self.schema = frame.collect_schema()
        refuse_missing_keys(self.keys, self.schema)
        os.mkdir(folder)
        return frame.sink_parquet(partitioned(folder, self.keys, self.schema), mkdir=True, lazy=True, **self.options)

    def _finish(self, _: pl.DataFrame, folder: str) -> None:
        assert isinstance(self.staged, Staged) or not self.earlier
        home = self.staged.destination if isinstance(self.staged, Staged) else ""
        kept = {name: os.path.join(home, name) for name in self.earlier if name != EMPTY_PARTITION}
        paths = dict(kept)
        # One new subfolder can be moved in at a stroke, unless its name clashes with another's.
        tops = {name.split("/")[1] for name in files_under(folder)} if kept else set()
        self._only_adds = len(tops) == 1 and min(tops).lower() not in {partition_of(name)[0].lower() for name in kept}
        if not self._only_adds:
            self._extend(folder, kept)
        arrange_partitions(folder, {} if self._only_adds else kept)
        for name, path in paths.items():  # a link alters the time of the last change
            now, then = stamp_of(path), self.earlier[name].stamp
            if (now[:2], now[3]) != (then[:2], then[3]):
                raise OSError("another program changed it during the run; run again")
        if not os.listdir(folder):
            pl.DataFrame(schema=self.schema).write_parquet(os.path.join(folder, EMPTY_PARTITION))

    def publish(self) -> None:
        if not self._only_adds:
            return super().publish()
        assert isinstance(self.staged, StagedFolder)
        with naming("write", self.label):
            self.staged.add({name: file.digest for name, file in self.earlier.items()})
        return self.discard()

    def _extend(self, folder: str, kept: dict[str, str]) -> None:
        """Writes anew each partition that has both earlier and new rows, and takes its files out of `kept`."""
        new = {name: tuple(name.split("/")[1:-1]) for name in files_under(folder)} if kept else {}
        old = {name: partition_of(name) for name in kept}
        if not (shared := {*new.values()} & {*old.values()}):
            return
        files = [kept.pop(name) for name in sorted(old) if old[name] in shared]
        aside = f"{folder}-added"
        os.mkdir(aside)
        for top in {name.partition("/")[0] for name in new if new[name] in shared}:
            os.rename(os.path.join(folder, top), os.path.join(aside, top))
        files += (os.path.join(aside, name) for name in files_under(aside))
        rows = pl.scan_parquet(files, glob=False, hive_partitioning=False).cast(self.schema)
        rows.sink_parquet(partitioned(folder, self.keys, self.schema), mkdir=True, **self.options)


def refuse_missing_keys(keys: list[str], schema: pl.Schema) -> None:
    for key in keys:
        if key not in schema:
            raise with_hint(ValueError(f"there is no column {key} to partition by"), did_you_mean(key, schema))
