"""The operations that table verbs are made of.

They say what to compute in a form that the engine can reason about, and each knows its Polars equivalent.
Every expression gives one column, and row order is always defined.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Literal

import polars as pl

from pyplyne.plan.polars_internals import exact_column
from pyplyne.plan.protocols import TableSource
from pyplyne.stores.pathset import PathSet

JoinKind = Literal["inner", "left", "right", "full", "semi", "anti", "cross"]
MeasureKind = Literal["sum", "mean", "min", "max", "count", "rows", "first", "last", "any", "all", "other"]
Order = tuple[tuple[pl.Expr, bool], ...]  # keys, and whether each descends; nulls come last


class Operation:
    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        """`ordered` is False where the engine has shown that nobody can see the order of the result's rows."""
        return frames[0]

    def expressions(self) -> list[pl.Expr]:
        return []


@dataclass(frozen=True, eq=False)
class Data(Operation):
    """A table in memory, or a Polars plan that isn't ours."""

    frame: pl.DataFrame | pl.LazyFrame
    backing: object = None  # for a plan that is ours after all: the private file that it reads
    size: float = float("inf")  # of that file

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        return self.frame.lazy()


@dataclass(frozen=True, eq=False)
class Scan(Operation):
    source: TableSource

    @cached_property
    def paths_read(self) -> PathSet:
        return PathSet(self.source.files)

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        return self.source.scan(self.source.schema.names())


@dataclass(frozen=True, eq=False)
class Filter(Operation):
    condition: pl.Expr

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        return frames[0].filter(self.condition)

    def expressions(self) -> list[pl.Expr]:
        return [self.condition]


@dataclass(frozen=True, eq=False)
class Ranking:
    """Of a window that numbers rows from 1, so that no row's number depends on those that are ranked after it."""

    order: Order  # if empty, the rows count as they come
    dense: bool = False  # rows that tie count as one


@dataclass(frozen=True, eq=False)
class Window:
    """What a column's expression is made of, where it looks at the other rows of its group."""

    function: pl.Expr  # over one group's rows
    by: tuple[str, ...]
    order: Order | None  # of those rows, with ties as they come; None if the function is blind to it
    position: Mapping[str, pl.Expr]  # any working column through which the expression gets that order
    ranking: Ranking | None = None
    measure: "Measure | None" = None  # if it gives each row an aggregate


@dataclass(frozen=True, eq=False)
class Project(Operation):
    """Computes columns from the input's. With `keep`, the input's other columns stay."""

    columns: Mapping[str, pl.Expr]
    keep: bool
    order_blind: bool = False  # its expressions may span rows, but give the same for any order of them
    windows: Mapping[str, Window] = field(default_factory=dict)  # for those of the columns that are known to be such

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        return (frames[0].with_columns if self.keep else frames[0].select)(self.expressions())

    def expressions(self) -> list[pl.Expr]:
        return [expression.alias(name) for name, expression in self.columns.items()]


@dataclass(frozen=True, eq=False)
class Grouping(Operation):
    """Passes its input on, marked with the columns that the next verb is to group by."""

    keys: tuple[str, ...]
    has_subtotals: bool = False  # the rows are there once for each level, which is the last key


@dataclass(frozen=True, eq=False)
class Statistic:
    """What a measure of the kind "other" computes, where that can be merged from parts after all."""

    name: Literal["n_distinct", "var", "std", "set"]
    values: pl.Expr


@dataclass(frozen=True, eq=False)
class Measure:
    """One aggregate of `argument`. The kind "other" can't be split into parts, and its argument is the whole of it."""

    kind: MeasureKind
    argument: pl.Expr
    order_blind: bool = False  # of the kind "other": it gives the same for any order of the rows
    holds_values: bool = False  # it keeps a group's values until the end, as a median does
    statistic: Statistic | None = None

    def expression(self) -> pl.Expr:
        if self.kind == "other":
            return self.argument
        if self.kind in ("rows", "count"):
            return (pl.len() if self.kind == "rows" else self.argument.count()).cast(pl.Int64)
        if self.kind in ("first", "last"):
            return (
                self.argument.first(ignore_nulls=True)
                if self.kind == "first"
                else self.argument.last(ignore_nulls=True)
            )
        aggregate: pl.Expr = getattr(self.argument, self.kind)()
        return aggregate


@dataclass(frozen=True, eq=False)
class Aggregate(Operation):
    """Groups in order of first appearance. With no keys, one row."""

    keys: tuple[str, ...]
    measures: Mapping[str, Measure]
    complete: bool = True  # if not, a group may be left in several rows, as a later aggregate merges them anyway

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        if not self.keys:
            return frames[0].select(self.expressions())
        return frames[0].group_by(map(column, self.keys), maintain_order=ordered).agg(self.expressions())

    def expressions(self) -> list[pl.Expr]:
        return [measure.expression().alias(name) for name, measure in self.measures.items()]


@dataclass(frozen=True, eq=False)
class Join(Operation):
    """Rows in left, then right order.

    Paired keys have one type. Those of one name are merged into one column, and the inputs share no other name.
    """

    left_keys: tuple[str, ...]
    right_keys: tuple[str, ...]
    how: JoinKind

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        left, right = frames
        order: Literal["left_right", "none"] = "left_right" if ordered else "none"
        if self.how == "cross":
            return left.join(right, how="cross", maintain_order=order)
        if ordered and self.how in ("right", "full"):  # Polars drops the order if it knows the left side has one row
            left = pl.concat([left, left.clear()])
        left_on, right_on = list(map(column, self.left_keys)), list(map(column, self.right_keys))
        if self.how in ("semi", "anti"):
            return left.join(right, left_on=left_on, right_on=right_on, how=self.how, maintain_order=order)
        shared = [a for a, b in zip(self.left_keys, self.right_keys, strict=True) if a == b]
        merge = len(shared) == len(left_on) and self.how != "right"  # Polars would move a right join's keys
        taken = () if merge or not shared else (*left.collect_schema(), *right.collect_schema())
        suffix = "__right" + "_" * max(map(len, taken), default=0)
        joined = left.join(
            right, left_on=left_on, right_on=right_on, how=self.how, coalesce=merge, suffix=suffix, maintain_order=order
        )
        if merge or not shared:
            return joined
        merged = (pl.coalesce(column(name), column(name + suffix)) for name in shared)
        return joined.with_columns(merged).drop(column(name + suffix).meta.as_selector() for name in shared)


@dataclass(frozen=True, eq=False)
class Sort(Operation):
    """Stable, with nulls last."""

    keys: tuple[pl.Expr, ...]
    descending: tuple[bool, ...]
    stable: bool = True  # the engine drops this where it checks for ties itself

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        return frames[0].sort(self.keys, descending=self.descending, nulls_last=True, maintain_order=self.stable)

    def expressions(self) -> list[pl.Expr]:
        return list(self.keys)


@dataclass(frozen=True, eq=False)
class Distinct(Operation):
    """Of the rows with equal keys, keeps the first or the last, or keeps only the rows whose keys are unique."""

    keys: tuple[str, ...]
    keep: Literal["first", "last", "none"]

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        [frame], subset, schema = frames, self.expressions(), frames[0].collect_schema()
        # Polars would give a key's -0.0 as 0.0, so copies are compared.
        floats = [key for key in self.keys if key in schema and (schema[key].is_float() or schema[key].is_nested())]
        if copies := {key: unused_name(schema, f"__key{at}_") for at, key in enumerate(floats)}:
            frame = frame.with_columns(column(key).alias(name) for key, name in copies.items())
            subset = [column(copies.get(key, key)) for key in self.keys]
        return self._kept(frame, subset, ordered).drop(copies.values())

    def _kept(self, frame: pl.LazyFrame, subset: list[pl.Expr], ordered: bool) -> pl.LazyFrame:
        if self.keep == "first" or not ordered:
            return frame.unique(subset, keep=self.keep, maintain_order=ordered)
        # Asked to keep the order itself, Polars would hold every row in memory.
        position = unused_name(frame.collect_schema())
        return frame.with_row_index(position).unique(subset, keep=self.keep).sort(position).drop(position)

    def expressions(self) -> list[pl.Expr]:
        return list(map(column, self.keys))


@dataclass(frozen=True, eq=False)
class Head(Operation):
    count: int

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        return frames[0].head(self.count)


@dataclass(frozen=True, eq=False)
class Concat(Operation):
    """Stacks inputs that have the same columns and types."""

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        return pl.concat(frames)


@dataclass(frozen=True, eq=False)
class Opaque(Operation):
    """Any other step. The engine assumes that it depends on the order of its inputs' rows."""

    label: str  # the verb and its arguments: equal labels must mean equal functions
    function: Callable[..., pl.LazyFrame]
    reads: frozenset[str] | None = None  # the columns that it looks at, passing the others on as they are; None for all
    volatile: bool = False  # it may give other rows each time, so it is computed at once
    # Where it reads all: the result's columns that only hold values of its inputs' columns, and of which.
    copies: Mapping[str, Sequence[str]] = field(default_factory=dict)
    row_by_row: bool = False  # each row gives rows of its own, in its place
    # If each row of the first input gives one row, from those of the second that equal it in these pairs of columns.
    looks_up_by: tuple[tuple[str, str], ...] | None = None

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        return self.function(*frames)


@dataclass(frozen=True, eq=False)
class Guard(Operation):
    """Passes its first input on. Its second is a small probe, which is computed in the same pass.

    `judge` gets the probe's rows and raises to stop the run, before anything downstream is published.
    """

    judge: Callable[[pl.DataFrame], None]


def unused_name(taken: Container[str], stem: str = "__row") -> str:
    return next(name for number in count() if (name := f"{stem}{number}") not in taken)


def column(name: str) -> pl.Expr:
    """`pl.col`, for names that Polars would take for a pattern too."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return exact_column(name)
    return pl.col(name)
