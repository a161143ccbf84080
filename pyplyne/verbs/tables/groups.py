"""`group_by` and `summarize`."""

from typing import Any

import polars as pl

from pyplyne.catalogue import columns as rules
from pyplyne.diagnostics import with_hint
from pyplyne.expressions.column import Column
from pyplyne.expressions.draft import Draft
from pyplyne.plan.operations import Grouping, column
from pyplyne.plan.table import Table
from pyplyne.verbs.tables.arguments import refuse_repeats
from pyplyne.verbs.tables.columns import named_columns
from pyplyne.verbs.tables.decorator import table_verb

# A computed key that takes a column's name is stored beside it, since aggregates still see the column.
KEY = "__key__"


@table_verb
def group_by(table: Table, *arguments: Any) -> Table:
    draft = Draft(table)
    keys: dict[str, str] = {}
    for name, value in named_columns(draft, arguments, "group_by"):
        refuse_repeats([*keys, name], "group_by")
        if name in draft.visible and value.expr.meta.eq(column(draft.visible[name])):
            keys[name] = name
            continue
        keys[name] = KEY + name if name in draft.schema or name in draft.visible else name
        draft.add({keys[name]: draft.per_row(value)})
        draft.visible[keys[name]] = keys[name]
    if not keys:
        raise with_hint(TypeError("group_by needs at least one column"), "summarize works without it too")
    return Table(Grouping(tuple(keys.values())), draft.finish())


@table_verb(grouped=True)
def summarize(table: Table, *arguments: Any) -> Table:
    grouped = isinstance(table.operation, Grouping)
    draft = Draft(table.inputs[0] if grouped else table)
    draft.by = list(table.operation.keys) if isinstance(table.operation, Grouping) else []
    for key in draft.by:
        draft.assume(key)
    columns = {key.removeprefix(KEY): column(key) for key in draft.by}
    for name, value in named_columns(draft, arguments, "summarize"):
        refuse_repeats([*columns, name], "summarize")
        columns[name] = aggregated(draft, value)
        draft.results[name] = value
    if not columns:
        raise with_hint(TypeError("summarize needs at least one aggregate"), "write summarize(n = count())")
    return draft.summarize(columns)


def aggregated(draft: Draft, value: Column) -> pl.Expr:
    """Checks that it has one value for each group."""
    for stored in draft.row_inputs(value.expr):
        name = next((name for name in draft.visible if draft.visible[name] == stored), None)
        if name is None:
            error = TypeError("a window has a value for each row, so it needs an aggregate around it")
            raise with_hint(error, "wrap it, as in max(cumsum(x)), or use mutate(..., by=)")
        if stored not in draft.by:
            raise rules.not_aggregated(name)
    return value.expr
