"""Computes an aggregate in two steps: over any parts of its input, then over the parts' results."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from pyplyne.plan.operations import Aggregate, Measure, MeasureKind, Operation, Project, column
from pyplyne.plan.polars_internals import dtype_of
from pyplyne.plan.properties import is_row_local, schema_for
from pyplyne.plan.table import Table

_MERGED_BY: dict[MeasureKind, MeasureKind] = {
    **{kind: kind for kind in ("sum", "min", "max", "first", "last", "any", "all")},
    **{"count": "sum", "rows": "sum"},
}


class Split(NamedTuple):
    partial: dict[str, Measure]  # over the input
    merging: dict[str, Measure]  # over the partial results, under the same names
    results: dict[str, pl.Expr]  # over the merged results

    def merge(self, aggregate: Aggregate, partials: Table, like: Table) -> Table:
        """Stands in for the aggregate `like`. It gives only the measures that were split, but has the types of all,
        as the steps after it may mention the others in results that nothing uses."""
        keys = aggregate.keys
        merged = derived(Aggregate(keys, self.merging), partials, like=like) if aggregate.complete else partials
        results = {name: expression.cast(like.schema[name]) for name, expression in self.results.items()}
        table = derived(Project({key: column(key) for key in keys} | results, keep=False), merged, like=like)
        table.schema = like.schema
        return table


def split(aggregate: Aggregate, schema: pl.Schema, prefix: str = "__part", *, to_keep: bool = False) -> Split | None:
    """None if a measure needs all of a group's rows at once, as a median does.

    `to_keep` adds those that are no quicker in parts.
    """
    found = Split({}, {}, {})

    def part(measure: Measure, merge: Callable[[pl.Expr], pl.Expr] | None = None) -> pl.Expr:
        own = column(name := f"{prefix}{len(found.partial)}")
        found.partial[name] = measure
        found.merging[name] = _blind(merge(own)) if merge else Measure(_MERGED_BY[measure.kind], own)
        return own

    def variance(values: pl.Expr) -> pl.Expr:
        """From each part's count, mean and sum of squared deviations, which loses no digits to a large mean."""
        count = part(Measure("count", values))
        share = pl.when(count > 0).then(count / count.sum())
        mean = part(Measure("mean", values), lambda mean: (mean * share).sum())

        def merged(squares: pl.Expr) -> pl.Expr:
            return squares.sum() + (count * (mean - (mean * share).sum()) ** 2).filter(count > 0).sum()

        squares = part(_blind(values.var(ddof=0) * values.count()), merged)
        spread = part(Measure("max", values)) - part(Measure("min", values))
        is_constant = (spread == 0) & squares.is_not_nan()  # where the means could differ in their last digit
        return pl.when(count > 1).then(pl.when(is_constant).then(0.0).otherwise(squares / (count - 1)))

    for name, measure in aggregate.measures.items():
        if to_keep and measure.statistic and is_row_local([(statistic := measure.statistic).values], schema):
            if statistic.name == "n_distinct":
                own = replace(
                    _blind(_set_of(statistic.values)), holds_values=True, statistic=replace(statistic, name="set")
                )
                found.results[name] = part(own, lambda sets: _set_of(sets.explode())).list.len()
            else:
                found.results[name] = variance(statistic.values) ** (0.5 if statistic.name == "std" else 1)
            continue
        if measure.kind == "other" or not (measure.kind == "rows" or is_row_local([measure.argument], schema)):
            return None
        if measure.kind != "mean":
            found.results[name] = part(measure)
            continue
        dtype = dtype_of(measure.argument, schema_for(measure.argument, schema))
        if not dtype.is_numeric():
            return None
        addend = measure.argument.cast(pl.Int128) if dtype.is_integer() else measure.argument
        total, count = part(Measure("sum", addend)), part(Measure("count", measure.argument))
        found.results[name] = pl.when(count > 0).then(total.cast(pl.Float64) / count)
    return found


def carrying(operation: Operation, columns: Iterable[str]) -> Operation:
    """A row-by-row step that passes these working columns on too."""
    if isinstance(operation, Project) and not operation.keep:
        return replace(operation, columns={**operation.columns, **{name: column(name) for name in columns}})
    return operation


def _blind(aggregate: pl.Expr) -> Measure:
    return Measure("other", aggregate, order_blind=True)


def _set_of(values: pl.Expr) -> pl.Expr:
    return values.unique().drop_nulls().implode()


def derived(operation: Operation, *inputs: Table, like: Table) -> Table:
    """A step that the engine adds, for which the verb behind `like` answers."""
    table = Table(operation, *inputs)
    table.site = like.site
    return table
