"""The step that drops the rows which can't be among the first few of their group."""

from dataclasses import dataclass

import polars as pl

from pyplyne.plan.operations import Operation, column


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
        """The groups and keys of the rows to keep. Within a group, the best come first."""
        frame = frame.select(self.expressions())
        if self.count == len(self.keys) == 1 and self.by and self.has_extreme(frame.collect_schema()):
            key = column(self.keys[0])
            return frame.group_by(map(column, self.by)).agg(key.max() if self.descending[0] else key.min())
        frame = frame.unique() if self.dense else frame
        ranked = frame.sort(map(column, self.keys), descending=self.descending, nulls_last=self.nulls_last)
        if not self.by:
            return ranked.head(self.count)
        return ranked.filter(pl.int_range(pl.len()).over(list(map(column, self.by))) < self.count)

    def has_extreme(self, schema: pl.Schema) -> bool:
        """Whether the first key's `min` or `max` is what a sort puts first. They pass over nulls and NaN."""
        dtype = schema[self.keys[0]]
        is_ordered = dtype.is_numeric() or dtype.is_temporal()
        return self.nulls_last and is_ordered and not (dtype.is_float() and self.descending[0])
