"""Joins, aggregates and `distinct` in forms that Polars can spill.

Asked to keep the order itself, it holds all of a join's right side, or every group. These number the rows instead, and
sort by the numbers afterwards.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from pyplyne.executor.spilling import Spill, noticing_full_disk
from pyplyne.plan import thresholds
from pyplyne.plan.operations import Aggregate, Distinct, Join, column, unused_name
from pyplyne.plan.polars_internals import batches, frame_from_pieces


@dataclass(frozen=True, eq=False)
class SpillableAggregate(Aggregate):
    rereads: bool = False  # the input is cheap to read twice

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        if not ordered:
            return super().apply(*frames, ordered=False)
        schema = frames[0].collect_schema()
        # A group's key is 0.0 where its first row has -0.0.
        is_exact = not any(schema[key].is_float() or schema[key].is_nested() for key in self.keys)
        if self.rereads and is_exact and not self.measures:
            return SpillableDistinct(self.keys, "first", True).apply(frames[0].select(map(column, self.keys)))
        position = unused_name({*schema, *self.measures})
        groups = frames[0].with_row_index(position).group_by(map(column, self.keys))
        return groups.agg(*self.expressions(), column(position).min()).sort(position).drop(position)


@dataclass(frozen=True, eq=False)
class SpillableJoin(Join):
    rereads: bool = False  # the left side is read twice, so that only its keys are joined and sorted

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        left, right = frames
        schema = super().apply(left, right, ordered=False).collect_schema()
        position = unused_name({*left.collect_schema(), *right.collect_schema()})
        order = [position]
        if self.how not in ("semi", "anti"):
            order.append(unused_name({*schema, position}))
            right = right.with_row_index(order[1])
        rereads = self.rereads and self.how not in ("right", "full")
        carried = left.select(map(column, dict.fromkeys(self.left_keys))) if rereads else left
        pairs = super().apply(carried.with_row_index(position), right, ordered=False)
        if not rereads:
            return pairs.sort(order, nulls_last=True).drop(order)
        added = [column(name) for name in schema if name not in left.collect_schema()]
        wanted, rows_at_once = (
            pairs.select(*order, *added).sort(order).drop(order[1:]),
            thresholds.batch_rows(len(schema)),
        )
        return frame_from_pieces(lambda: _fetched(left, wanted, position, schema, rows_at_once), schema)


@dataclass(frozen=True, eq=False)
class SpillableDistinct(Distinct):
    """Polars spills no group that has a `first` or `last`, so this finds the rows' numbers and then fetches them."""

    rereads: bool = False  # the input is cheap to read twice. Any other waits on disk

    def _kept(self, frame: pl.LazyFrame, subset: list[pl.Expr], ordered: bool) -> pl.LazyFrame:
        schema = frame.collect_schema()
        position, size = unused_name(schema), unused_name(schema, "__size")
        chosen = column(position).max() if self.keep == "last" else column(position).min()
        rows_at_once = thresholds.batch_rows(len(schema))

        def pieces() -> Iterator[pl.DataFrame]:
            table = frame if self.rereads else _on_disk(frame)
            kept = table.with_row_index(position).group_by(subset).agg(chosen, pl.len().alias(size))
            kept = kept.filter(column(size) == 1) if self.keep == "none" else kept
            return _fetched(table, kept.select(position).sort(position), position, schema, rows_at_once)

        return frame_from_pieces(pieces, schema)


def _on_disk(frame: pl.LazyFrame) -> pl.LazyFrame:
    spill = Spill()
    with noticing_full_disk():
        spill.sink(frame).collect()
    return spill.scan()


def _fetched(
    table: pl.LazyFrame, wanted: pl.LazyFrame, position: str, schema: pl.Schema, rows_at_once: int
) -> Iterator[pl.DataFrame]:
    """Each row of `wanted`, which is sorted by `position`, beside the table's row of that number."""
    source, rows, start = None, table.collect_schema().to_frame(), 0
    for matches in batches(wanted, rows_at_once):
        source = source or batches(table, rows_at_once)  # not before, or its first batches would wait in memory
        while matches.height:
            if count := matches[position].search_sorted(start + rows.height):
                here, matches = matches.head(count), matches.slice(count)
                yield rows[here[position] - start].hstack(here.drop(position)).select(map(column, schema))
            else:
                start, rows = start + rows.height, next(source)
