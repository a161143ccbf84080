"""A table as a list of queries that each fit a worker, and what is known of where its rows are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import polars as pl

from pyplyne.cluster import sizes
from pyplyne.cluster.tasks import ExchangeFile
from pyplyne.plan.operations import column

Item = TypeVar("Item")
MOST_ROWS = 2**32  # of a partition, as Polars numbers rows in 32 bits


class Partition(NamedTuple):
    frame: pl.LazyFrame
    size: float  # roughly, in memory
    files: Sequence[ExchangeFile] = ()  # that nothing else reads, so they can go once it has been computed
    is_one_group: bool = False  # all its rows are equal in the table's `keys`

    @classmethod
    def of(cls, files: Sequence[ExchangeFile], schema: pl.Schema) -> "Partition":
        paths = [file.path for file in files]
        frame = pl.scan_ipc(paths, glob=False, hive_partitioning=False) if paths else pl.LazyFrame(schema=schema)
        return cls(frame, sum(file.size for file in files), files)

    @property
    def is_oversized(self) -> bool:
        return self.size > 2 * sizes.PARTITION_BYTES

    def chunks(self) -> list["Partition"]:
        """Runs of its rows, if it is too large. For one that is just its files."""
        if not self.is_oversized:
            return [self]
        return [Partition.of(files, pl.Schema()) for files in runs(self.files, lambda file: file.size)]


class OrderKey(NamedTuple):
    name: str  # of a working column
    descending: bool = False


@dataclass(frozen=True)
class Partitioned:
    """The table's rows go by the columns of `order`, nulls last, then by partition, and then as they come in that.

    So a sort only adds to `order`, and rows are put in sequence once, where a step or an output needs that.
    """

    partitions: Sequence[Partition]  # at least one
    order: tuple[OrderKey, ...] = ()
    is_sorted: bool = True  # each partition's rows come in order
    has_ties: bool = True  # in `order`
    keys: frozenset[str] | None = None  # rows that are equal in these columns are in one partition
    is_cheap: bool = False  # it only reads columnar data, so reading it twice beats storing it
    is_movable: bool = True

    @classmethod
    def single(cls, frame: pl.LazyFrame, size: float, is_movable: bool = True) -> "Partitioned":
        return cls([Partition(frame, size)], is_movable=is_movable)

    @property
    def frames(self) -> list[pl.LazyFrame]:
        return [partition.frame for partition in self.partitions]

    @property
    def size(self) -> float:
        return sum(partition.size for partition in self.partitions)

    @property
    def files(self) -> list[ExchangeFile]:
        return [file for partition in self.partitions for file in partition.files]

    @property
    def is_small(self) -> bool:
        return self.size <= sizes.PARTITION_BYTES

    @property
    def order_names(self) -> list[str]:
        return [key.name for key in self.order]

    def schema(self) -> pl.Schema:
        return self.partitions[0].frame.collect_schema()

    def has_together(self, keys: Iterable[str]) -> bool:
        return self.keys is not None and self.keys <= set(keys)

    def map(self, step: Callable[[pl.LazyFrame], pl.LazyFrame], is_cheap: bool = False) -> "Partitioned":
        """For a step that keeps the order of rows, and the columns of `order` and `keys`."""
        partitions = [each._replace(frame=step(each.frame)) for each in self.partitions]
        return replace(self, partitions=partitions, is_cheap=self.is_cheap and is_cheap)

    def sorted(self) -> "Partitioned":
        if self.is_sorted:
            return self
        names, descending = self.order_names, [key.descending for key in self.order]
        ordered = self.map(lambda f: f.sort(names, descending=descending, nulls_last=True, maintain_order=True))
        return replace(ordered, is_sorted=True)

    def without_order(self) -> "Partitioned":
        if not self.order:
            return self
        bare = self.map(lambda frame: frame.drop(self.order_names), is_cheap=True)
        return replace(bare, order=(), is_sorted=True, has_ties=True)

    def numbered(self, name: str) -> "Partitioned":
        """With an order that no longer rests on where the rows are, so that they can be moved."""
        if not self.has_ties:
            return self
        row = pl.col(name).cast(pl.UInt64)
        partitions = [
            each._replace(frame=each.frame.with_row_index(name).with_columns(row + pl.lit(at * MOST_ROWS, pl.UInt64)))
            for at, each in enumerate(self.partitions)
        ]
        return replace(self, partitions=partitions, order=(*self.order, OrderKey(name)), has_ties=False)

    def keeping(self, names: Sequence[str]) -> "Partitioned":
        kept = [*map(column, names), *self.order_names]
        narrow = self.map(lambda frame: frame.select(kept), is_cheap=True)
        return narrow if self.has_together(names) else replace(narrow, keys=None)

    def shared(self) -> "Partitioned":
        """For a reader that isn't the last. Its files stay."""
        return replace(self, partitions=[each._replace(files=()) for each in self.partitions])

    def merged(self) -> "Partitioned":
        """As one partition."""
        if len(self.partitions) == 1:
            return self
        return replace(
            self, partitions=[Partition(pl.concat(self.frames), self.size, self.files)], is_sorted=not self.order
        )


def runs(items: Iterable[Item], size: Callable[[Item], float]) -> Iterator[list[Item]]:
    """Neighbours that together fill a partition."""
    run: list[Item] = []
    total = 0.0
    for item in items:
        if run and total + size(item) > sizes.PARTITION_BYTES:
            yield run
            run, total = [], 0.0
        run.append(item)
        total += size(item)
    if run:
        yield run
