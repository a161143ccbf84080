"""The step that drops the rows which can't be among the first few of their group."""

from dataclasses import dataclass

import polars as pl

from pyplyne.plan.operations import Operation, column, unused_name


@dataclass(frozen=True, eq=False)
class Candidates(Operation):
    """Keeps each group's first `count` rows by `keys`, and all that tie with them. The rows stay in their order.

    The steps after it choose among these, and give the same result if it lets any other rows through. So it can be
    applied to each piece of a table by itself, or be left out.
    """

    by: tuple[str, ...]
    keys: tuple[str, ...]
    descending: tuple[bool, ...]
    count: int
    dense: bool = False  # rows that tie count as one
    nulls_last: bool = True

    @property
    def columns(self) -> list[str]:
        return [*self.by, *self.keys]

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        [frame], order = frames, "left" if ordered else "none"
        return frame.join(self.best(frame), on=self.expressions(), how="semi", nulls_equal=True, maintain_order=order)  # type: ignore[arg-type]

    def expressions(self) -> list[pl.Expr]:
        return list(map(column, self.columns))

    def best(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """The groups and keys of the rows to keep. Unless `is_extreme`, a last column has their places, from 0."""
        frame, by, keys = frame.select(self.expressions()), list(map(column, self.by)), list(map(column, self.keys))
        if self.is_extreme(frame.collect_schema()):
            return frame.group_by(by).agg(keys[0].max() if self.descending[0] else keys[0].min())
        frame, place = frame.unique() if self.dense else frame, pl.int_range(pl.len())
        if by and len(set(self.descending)) == 1:
            place = place.over(by, order_by=keys, descending=self.descending[0], nulls_last=self.nulls_last)
        else:
            frame = frame.sort(keys, descending=self.descending, nulls_last=self.nulls_last)
            place = place.over(by) if by else place
        name = unused_name(self.columns)
        return frame.with_columns(place.alias(name)).filter(column(name) < self.count)

    def is_extreme(self, schema: pl.Schema) -> bool:
        """Whether it asks only for each group's `min` or `max`."""
        return self.count == len(self.keys) == 1 and bool(self.by) and self.has_extreme(schema)

    def has_extreme(self, schema: pl.Schema) -> bool:
        """Whether the first key's `min` or `max` is what a sort puts first. They pass over nulls and NaN."""
        dtype = schema[self.keys[0]]
        is_ordered = dtype.is_numeric() or dtype.is_temporal()
        return self.nulls_last and is_ordered and not (dtype.is_float() and self.descending[0])
