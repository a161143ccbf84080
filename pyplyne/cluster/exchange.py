"""Moves rows between partitions. Each move is a round of tasks that write Arrow files for the next round to read."""

import math
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count

import polars as pl

from pyplyne.cluster import sizes
from pyplyne.cluster.partitions import MOST_ROWS, Partition, Partitioned, runs
from pyplyne.cluster.tasks import ExchangeFile, TaskRunner
from pyplyne.plan.operations import column
from pyplyne.plan.polars_internals import encoded_rows

SAMPLES = 100  # for each range, which makes their sizes differ by about a tenth


def partition_count(size: float) -> int:
    return max(1, math.ceil(min(size / sizes.PARTITION_BYTES, sizes.MOST_PARTITIONS)))


class Exchange:
    def __init__(self, tasks: TaskRunner, taken: Collection[str]) -> None:
        self.tasks = tasks
        self._names = (name for number in count() if (name := f"__cluster{number}") not in taken)

    def new_name(self) -> str:
        """For a working column."""
        return next(self._names)

    def stored(self, table: Partitioned) -> Partitioned:
        """Computed, and in partitions of the usual size, however large or small its own turned out."""
        schema = table.schema()  # while its files are there
        files = self._written(table, table.frames)
        partitions = [Partition.of(run, schema) for run in list(runs(files, lambda file: file.size)) or [[]]]
        is_sorted = not table.order or (table.is_sorted and len(table.partitions) == 1)
        return Partitioned(partitions, table.order, is_sorted, table.has_ties, is_cheap=True)

    def bounded(self, table: Partitioned) -> Partitioned:
        """For a step that holds a whole partition in memory."""
        return self.stored(table) if any(each.is_oversized for each in table.partitions) else table

    def rereadable(self, table: Partitioned) -> Partitioned:
        return table if table.is_cheap else self.stored(table)

    def by_hash(self, table: Partitioned, keys: Sequence[str], buckets: int, ordered: bool) -> Partitioned:
        """Equal keys of equal types go to the partition of the same number, whichever table they are from."""
        table = table if ordered else table.without_order()
        is_sorted = not table.order  # the files are read in the order of the partitions that they came from
        table = table.numbered(self.new_name()) if ordered else table
        schema, values = table.schema(), list(map(column, keys))
        # A category's own hash may go by its number, which each process gives out for itself.
        is_plain = len(keys) == 1 and schema[keys[0]].is_integer()
        hashes = (values[0] if is_plain else encoded_rows(values, [False] * len(keys))).hash()
        # Polars' own hash tables would crowd if all of a partition's hashes had bits in common.
        partitions = self._scattered(table, [hashes.hash(1) % buckets] * len(table.partitions), buckets)
        return Partitioned(partitions, table.order, is_sorted, table.has_ties, frozenset(keys), is_cheap=True)

    def with_large_groups_apart(self, table: Partitioned, keys: Sequence[str]) -> Partitioned:
        """After `by_hash`. A group that is larger than a partition should be gets one to itself."""
        key = encoded_rows(list(map(column, keys)), [False] * len(keys)).cast(pl.Binary)
        oversized = {at: each for at, each in enumerate(table.partitions) if each.is_oversized}
        queries = [
            [each.frame.group_by(key=key).len().filter(pl.col.len > pl.col.len.sum() / partition_count(each.size))]
            for each in oversized.values()
        ]
        partitions = [[each] for each in table.partitions]
        for at, [large] in zip(oversized, self.tasks.collect(queries, [True] * len(queries)), strict=True):
            if large.height:
                number = key.replace_strict(large["key"], range(1, large.height + 1), default=0)
                others, *groups = self._scattered(Partitioned([oversized[at]]), [number], large.height + 1)
                partitions[at] = [others, *(each._replace(is_one_group=True) for each in groups)]
        return replace(table, partitions=[each for parts in partitions for each in parts])

    def to_origins(self, table: Partitioned, origins: int) -> Partitioned:
        """Sends rows back to the partitions in which the first column of their order was `numbered`."""
        origin = column(table.order[0].name) // MOST_ROWS
        partitions = self._scattered(table, [origin] * len(table.partitions), origins)
        return Partitioned(partitions, table.order, is_sorted=False)

    def in_sequence(self, table: Partitioned) -> Partitioned:
        """With no `order`: each partition's rows come before the next one's."""
        if not table.order:
            return table
        if len(table.partitions) > 1 or not table.is_small:
            table = self.bounded(self.rereadable(table))
        table = table.merged() if table.is_small else self._by_range(table)
        return table.sorted().without_order()

    def whole(self, table: Partitioned) -> pl.LazyFrame:
        """For one task. The others first do what they can."""
        table = self.in_sequence(table)
        return pl.concat((self.rereadable(table) if len(table.partitions) > 1 else table).frames)

    def _by_range(self, table: Partitioned) -> Partitioned:
        """The partition's number is part of the key, so that a frequent value is spread too."""
        values, descending = list(map(column, table.order_names)), [*(key.descending for key in table.order), False]
        keys = [encoded_rows([*values, pl.lit(at, pl.UInt32)], descending) for at in range(len(table.partitions))]
        buckets, queries = partition_count(table.size), []
        for each, key in zip(table.partitions, keys, strict=True):
            wanted, rows = math.ceil(SAMPLES * buckets * each.size / table.size), pl.len().cast(pl.Int64)
            evenly = pl.int_range(rows) * wanted % rows < wanted
            queries.append([each.frame.select(values).filter(evenly).select(key.alias("key"))])
        samples = pl.concat(found for [found] in self.tasks.collect(queries, [True] * len(queries))).to_series().sort()
        if samples.is_empty():
            return table.merged()
        bounds = pl.lit(samples.gather([len(samples) * at // buckets for at in range(1, buckets)]))
        partitions = self._scattered(table, [bounds.search_sorted(key, "right") for key in keys], buckets)
        return Partitioned([each for each in partitions if each.files], table.order, is_sorted=False)

    def _scattered(self, table: Partitioned, destinations: list[pl.Expr], buckets: int) -> list[Partition]:
        name, schema = self.new_name(), table.schema()
        frames = [frame.with_columns(to.alias(name)) for frame, to in zip(table.frames, destinations, strict=True)]
        files: list[list[ExchangeFile]] = [[] for _ in range(buckets)]
        for file in self._written(table, frames, name):
            files[file.bucket].append(file)
        return [Partition.of(own, schema) for own in files]

    def _written(self, table: Partitioned, frames: list[pl.LazyFrame], bucket: str | None = None) -> list[ExchangeFile]:
        written = self.tasks.write(frames, bucket, table.is_movable)
        for file in set(table.files):
            os.remove(file.path)
        return written
