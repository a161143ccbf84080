"""Splits the tables that a plan starts from: by file, by row group, and in memory by row."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import polars as pl

from pyplyne.cluster import sizes
from pyplyne.cluster.exchange import partition_count
from pyplyne.cluster.partitions import Partition, Partitioned, runs
from pyplyne.plan.properties import file_size
from pyplyne.plan.protocols import TableSource

EXPANSION = 4  # of a columnar file in memory, where we haven't looked


class _Stretch(NamedTuple):
    file: int
    size: float
    rows: range | None = None  # None for all


def split_rows(rows: pl.DataFrame) -> Partitioned:
    size, height = rows.estimated_size(), rows.height
    slices = list(rows.iter_slices(-(-height // partition_count(size)))) if height else [rows]
    return Partitioned([Partition(part.lazy(), size / len(slices)) for part in slices])


def split_source(source: TableSource, columns: list[str]) -> Partitioned:
    if source.part(0, 1) is None:
        return Partitioned.single(source.scan(columns), sum(_guessed_size(source, file) for file in source.files))
    partitions = []
    # A partition is whole files, or else row groups of one.
    for _, stretches in groupby(
        _stretches(source, columns), lambda stretch: None if stretch.rows is None else stretch.file
    ):
        for run in runs(stretches, lambda stretch: stretch.size):
            first, last = run[0], run[-1]
            part = source.part(first.file, last.file + 1)
            assert part is not None
            frame = part.scan(columns)
            if first.rows is not None and last.rows is not None:
                frame = frame.slice(first.rows.start, last.rows.stop - first.rows.start)
            partitions.append(Partition(frame, sum(stretch.size for stretch in run)))
    return Partitioned(partitions, is_cheap=not source.parses_text)


def _guessed_size(source: TableSource, file: str) -> float:
    return file_size(file) * (1 if source.parses_text else EXPANSION)


def _stretches(source: TableSource, columns: list[str]) -> Iterator[_Stretch]:
    for number, file in enumerate(source.files):
        size, start = _guessed_size(source, file), 0
        groups = source.row_groups(file, columns) if size > sizes.PARTITION_BYTES / EXPANSION else []
        if not groups:
            yield _Stretch(number, size)
        for rows, size in groups:
            yield _Stretch(number, size, range(start, start + rows))
            start += rows
