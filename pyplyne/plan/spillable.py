"""Joins, aggregates and `distinct` in forms that Polars can spill.

Asked to keep the order itself, it holds all of a join's right side, or every group. These number the rows instead, and
sort by the numbers afterwards.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from pyplyne.plan import thresholds
from pyplyne.plan.operations import Aggregate, Distinct, Join, column, unused_name
from pyplyne.plan.polars_internals import batches, frame_from_pieces


@dataclass(frozen=True, eq=False)
class SpillableAggregate(Aggregate):
    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        if not ordered:
            return super().apply(*frames, ordered=False)
        position = unused_name({*frames[0].collect_schema(), *self.measures})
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
        return _fetched(left, pairs.select(*order, *added).sort(order).drop(order[1:]), position, schema)


@dataclass(frozen=True, eq=False)
class SpillableDistinct(Distinct):
    rereads: bool = False  # the input is read twice, so that only its keys are grouped, and only numbers are sorted

    def _kept(self, frame: pl.LazyFrame, subset: list[pl.Expr], ordered: bool) -> pl.LazyFrame:
        schema, keys = frame.collect_schema(), {key.meta.output_name() for key in subset}
        position, size = unused_name(schema), unused_name(schema, "__size")
        carried = [position, *(name for name in schema if not self.rereads and name not in keys)]
        chosen = (column(name).last() if self.keep == "last" else column(name).first() for name in carried)
        kept = frame.with_row_index(position).group_by(subset).agg(*chosen, pl.len().alias(size))
        if self.keep == "none":
            kept = kept.filter(column(size) == 1)
        if self.rereads:
            return _fetched(frame, kept.select(position).sort(position), position, schema)
        return (kept.sort(position) if ordered else kept).select(map(column, schema))


def _fetched(table: pl.LazyFrame, wanted: pl.LazyFrame, position: str, schema: pl.Schema) -> pl.LazyFrame:
    """Each row of `wanted`, which is sorted by `position`, beside the table's row of that number."""
    rows_at_once = thresholds.batch_rows(len(schema))

    def pieces() -> Iterator[pl.DataFrame]:
        source, rows, start = None, table.collect_schema().to_frame(), 0
        for matches in batches(wanted, rows_at_once):
            source = source or batches(table, rows_at_once)  # not before, or its first batches would wait in memory
            while matches.height:
                count = matches[position].search_sorted(start + rows.height)
                if count:
                    here, matches = matches.head(count), matches.slice(count)
                    yield rows[here[position] - start].hstack(here.drop(position)).select(map(column, schema))
                else:
                    start, rows = start + rows.height, next(source)

    return frame_from_pieces(pieces, schema)
