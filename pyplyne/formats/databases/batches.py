"""Keeps a query's rows as they arrive, in bounded memory, and gives each column the one type that holds them all."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from pyplyne.formats.cells.headers import column_names
from pyplyne.plan import thresholds
from pyplyne.stores.copies import scratch_path


class BatchColumn(NamedTuple):
    """One batch of a column, typed as if there were no other."""

    name: str
    values: pl.Series
    typed: Callable[[Sequence[Any]], pl.Series] | None = None  # makes `values`, if their type depends on them
    raw: Iterable[Any] | None = None  # what it made them of, unless they are the same


Batch = list[BatchColumn]


class FetchedRows(NamedTuple):
    rows: pl.LazyFrame
    height: int
    size: float


class _HeldBatch:
    def __init__(self, batch: Batch) -> None:
        self.rows: pl.DataFrame | str = pl.DataFrame({str(n): column.values for n, column in enumerate(batch)})
        self.raw: list[Iterable[Any] | None] | str = [column.raw for column in batch]
        self.height, self.size = self.rows.height, self.rows.estimated_size()
        self.dtypes = [column.values.dtype for column in batch]

    def spill(self) -> None:
        if isinstance(self.rows, pl.DataFrame):
            self.rows.write_ipc(path := scratch_path())
            self.rows = path
        if not isinstance(self.raw, str) and any(raw is not None for raw in self.raw):
            Path(path := scratch_path()).write_bytes(pickle.dumps(self.raw))
            self.raw = path

    def frame(self) -> pl.DataFrame:
        return pl.scan_ipc(self.rows, glob=False).collect() if isinstance(self.rows, str) else self.rows

    def raw_values(self, position: int) -> list[Any]:
        raw = (pickle.loads(Path(self.raw).read_bytes()) if isinstance(self.raw, str) else self.raw)[position]
        raw = self.frame().to_series(position) if raw is None else raw
        return raw.to_list() if isinstance(raw, pl.Series) else list(raw)

    def replace(self, position: int, values: pl.Series) -> None:
        raws = pickle.loads(Path(self.raw).read_bytes()) if isinstance(self.raw, str) else self.raw
        raws[position], old = (
            self.raw_values(position),
            [each for each in (self.rows, self.raw) if isinstance(each, str)],
        )
        self.rows, self.raw = self.frame().with_columns(values.alias(str(position))), raws
        self.dtypes[position] = values.dtype
        if old:
            self.spill()
        for path in old:
            Path(path).unlink()


def gather(batches: Iterable[Batch], typed_with: Iterable[Batch] = ()) -> FetchedRows:
    """There is at least one batch. Those of `typed_with` have a say in the types, but aren't among the rows."""
    others, size = list(map(_HeldBatch, typed_with)), 0.0
    held: list[_HeldBatch] = []
    for batch in batches:
        held.append(_HeldBatch(batch))
        size += held[-1].size
        if size > thresholds.SMALL_TABLE_BYTES:
            for each in held if isinstance(held[0].rows, pl.DataFrame) else held[-1:]:
                each.spill()
    for position, column in enumerate(batch):
        if column.typed:
            _give_one_type([*others, *held], position, column.typed)
    for each in (*others, *held):
        if isinstance(each.raw, str):
            Path(each.raw).unlink()
    paths = [each.rows for each in held if isinstance(each.rows, str)]
    rows = pl.scan_ipc(paths, glob=False) if paths else pl.concat(each.frame() for each in held).lazy()
    names = distinct_names([column.name for column in batch])
    rows = rows.select(pl.nth(position).alias(name) for position, name in enumerate(names))
    return FetchedRows(rows, sum(each.height for each in held), size)


def distinct_names(names: list[str]) -> list[str]:
    return column_names(names, len(names)) if len(set(names)) < len(names) else names


def _give_one_type(held: list[_HeldBatch], position: int, typed: Callable[[Sequence[Any]], pl.Series]) -> None:
    """More values can only widen a type. So each batch is typed beside those that have widened it, until none does."""
    deciding: list[Any] | None = None
    dtype = held[0].dtypes[position]
    while batch := next((each for each in held if each.dtypes[position] != dtype), None):
        deciding = list(_distinct(held[0].raw_values(position))) if deciding is None else deciding
        raw = batch.raw_values(position)
        values = typed([*deciding, *raw])
        batch.replace(position, values.slice(len(deciding)))
        if values.dtype != dtype:
            dtype, deciding = values.dtype, [*deciding, *_distinct(raw)]


def _distinct(values: list[Any]) -> Iterable[Any]:
    return {repr(value): value for value in values}.values()  # 1 and 1.0 differ, and a list has no hash
