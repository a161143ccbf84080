"""`group_by(subtotals=)`: each row is grouped once more for each key that can be left out, from the last."""

from collections.abc import Sequence

import polars as pl

from pyplyne.expressions.draft import Draft, pick, project
from pyplyne.plan.operations import Aggregate, Concat, Filter, Measure, Project, Sort, column
from pyplyne.plan.table import Table

_POSITION, _ROWS = "__position", "__rows"


def stacked(table: Table, keys: Sequence[str], level: str) -> Table:
    """A copy of the rows for each level, which is the number of keys that are made null."""
    copies = []
    for left_out in range(len(keys) + 1):
        nulls = {key: pl.lit(None, table.schema[key]) for key in keys[len(keys) - left_out :]}
        copies.append(Table(Project({**nulls, level: pl.lit(left_out, pl.Int64)}, keep=True), table))
    return Table(Concat(), *copies)


def summarized(draft: Draft, columns: dict[str, pl.Expr]) -> Table:
    """Each subtotal follows its groups, and the total comes last."""
    *keys, level = draft.by
    used = {**draft.measures, _ROWS: Measure("rows", pl.len())}
    is_total = column(level) == len(keys)
    groups = Table(Aggregate(tuple(draft.by), used), Table(Filter(~is_total), draft.table))
    # Without keys, so that a table with no rows has its total too.
    total = Table(Aggregate((), used), Table(Filter(is_total), draft.table))
    fixed = {**{key: pl.lit(None, draft.schema[key]) for key in keys}, level: pl.lit(len(keys), pl.Int64)}
    if groups.schema[level] == pl.Null:  # the table has no form
        groups = Table(Project({level: fixed[level]}, keep=True), groups)
    rows = Table(Concat(), groups, pick(Table(Project(fixed, keep=True), total), groups.schema))
    rows = Table(Project({_POSITION: pl.int_range(pl.len())}, keep=True), rows)
    order = []
    for depth in range(1, len(keys) + 1):
        has_key = column(level) <= len(keys) - depth
        first = pl.when(has_key).then(column(_POSITION)).min().over(list(map(column, keys[:depth])))
        order.append(pl.when(has_key).then(first))
    return project(Table(Sort(tuple(order), (False,) * len(order)), rows), columns)
