"""`group_by`, `summarize`, and the summaries that have a verb of their own."""

from typing import Any

import polars as pl

from pyplyne.catalogue import columns as rules
from pyplyne.catalogue import types
from pyplyne.diagnostics import with_hint
from pyplyne.expressions.column import Column
from pyplyne.expressions.draft import Draft, is_formless, pick
from pyplyne.expressions.formatting import spell
from pyplyne.expressions.scope import Scope
from pyplyne.plan.dtypes import USUAL
from pyplyne.plan.operations import Concat, Data, Grouping, Sort, column
from pyplyne.plan.provenance import why_unread
from pyplyne.plan.table import Table
from pyplyne.verbs.tables.arguments import column_names, refuse_repeats
from pyplyne.verbs.tables.columns import named_columns
from pyplyne.verbs.tables.decorator import table_verb
from pyplyne.verbs.tables.subtotals import stacked, summarized

# A computed key that takes a column's name is stored beside it, since aggregates still see the column.
KEY = "__key__"


@table_verb
def group_by(table: Table, *arguments: Any, subtotals: Any = False) -> Table:
    if not isinstance(subtotals, bool | str):
        hint = "for a key of that name, write `subtotals` in backticks"
        raise with_hint(TypeError("subtotals= is True, or the name of the column that marks them"), hint)
    draft = Draft(table)
    keys: dict[str, str] = {}
    for name, value in named_columns(draft, arguments, "group_by"):
        refuse_repeats([*keys, name], "group_by")
        if not subtotals and name in draft.visible and value.expr.meta.eq(column(draft.visible[name])):
            keys[name] = name
            continue
        keys[name] = KEY + name if name in draft.schema or name in draft.visible else name
        draft.add({keys[name]: draft.per_row(value)})
        draft.visible[keys[name]] = keys[name]
    if not keys:
        raise with_hint(TypeError("group_by needs at least one column"), "summarize works without it too")
    if not subtotals:
        return Table(Grouping(tuple(keys.values())), draft.finish())
    level = rules.SUBTOTAL if subtotals is True else subtotals
    refuse_repeats([*keys, level], "group_by")
    rows = table if is_formless(table) else stacked(draft.finish(), list(keys.values()), KEY + level)
    return Table(Grouping((*keys.values(), KEY + level), has_subtotals=True), rows)


@table_verb(grouped=True)
def summarize(table: Table, *arguments: Any) -> Table:
    grouped = isinstance(table.operation, Grouping)
    draft = Draft(table.inputs[0] if grouped else table)
    draft.by = list(table.operation.keys) if isinstance(table.operation, Grouping) else []
    for key in draft.by:
        draft.assume(key)
    columns = {key.removeprefix(KEY): column(key) for key in draft.by}
    has_subtotals = isinstance(table.operation, Grouping) and table.operation.has_subtotals
    draft.namesakes = set(list(columns)[: -1 if has_subtotals else None])
    keys = set(columns) if has_subtotals else set()
    if has_subtotals:  # an aggregate sees a key's own column, also where the key is left out
        hidden, level = set(draft.by) - keys, draft.by[-1]
        draft.visible = {name: stored for name, stored in draft.visible.items() if stored not in hidden}
        draft.results[level.removeprefix(KEY)] = draft.stored(level)
    for name, value in named_columns(draft, arguments, "summarize"):
        refuse_repeats([*columns, name], "summarize")
        if keys & draft.read.keys() and not draft.is_by_group(value.expr):
            error = TypeError(f"`{name}` isn't aggregated, and with subtotals even a key has many values in a group")
            raise with_hint(error, "to label the rows by their keys, add a mutate after summarize")
        draft.read = {}
        columns[name] = aggregated(draft, value)
        draft.results[name] = value
    if not columns:
        raise with_hint(TypeError("summarize needs at least one aggregate"), "write summarize(n = count())")
    return summarized(draft, columns) if has_subtotals else draft.summarize(columns)


@table_verb
def count(table: Table, *keys: Any, sort: Any = False) -> Table:
    if not isinstance(sort, bool):
        raise with_hint(TypeError("sort= is True or False"), "for a key of that name, write `sort` in backticks")
    grouped = group_by.__wrapped__(table, *keys) if keys else table
    if isinstance(grouped.operation, Grouping) and {rules.COUNT, KEY + rules.COUNT} & set(grouped.operation.keys):
        error = ValueError(f"count would give two columns named `{rules.COUNT}`")
        raise with_hint(error, f"give the key another name, as in count(key = {rules.COUNT})")
    counted: Table = summarize.__wrapped__(grouped, (rules.COUNT, lambda scope: scope.function("count")))
    return Table(Sort((column(rules.COUNT),), (True,)), counted) if sort else counted


@table_verb
def describe(table: Table, *columns: Any) -> Table:
    draft = Draft(table)
    names = [draft.visible[name] for name in column_names(draft, columns, "describe")] if columns else table.schema
    rows = [_description(table, name) for name in names if name in table.schema]
    schema = {name: USUAL[kind] for name, kind in rules.DESCRIPTION.items()}
    return Table(Concat(), *rows) if rows else Table(Data(pl.DataFrame(schema=schema)))


def _description(table: Table, name: str) -> Table:
    draft = Draft(pick(table, [name]))
    call, values = Scope(draft).function, draft.stored(name)
    cells = {"column": pl.lit(name), "type": pl.lit(values.kind or str(values.dtype).lower())}
    cells["count"] = call("count", values).expr
    cells |= {"nulls": call("count").expr - cells["count"], "distinct": call("n_distinct", values).expr}
    if values.kind in types.NUMBERS:
        cells |= {function: call(function, values).expr for function in ("mean", "std", "median")}
    if values.kind not in ("list", "struct", "null", None) and not why_unread(table, name):
        cells |= {function: spell(call(function, values)) for function in ("min", "max")}
    row = {name: cells.get(name, pl.lit(None)).cast(USUAL[kind]) for name, kind in rules.DESCRIPTION.items()}
    return draft.summarize(row)


def aggregated(draft: Draft, value: Column) -> pl.Expr:
    """Checks that it has one value for each group."""
    for stored in draft.row_inputs(value.expr):
        if stored in draft.by:
            continue
        name = next((name for name in draft.visible if draft.visible[name] == stored), None)
        if name is None:
            error = TypeError("a window has a value for each row, so it needs an aggregate around it")
            raise with_hint(error, "wrap it, as in max(cumsum(x)), or use mutate(..., by=)")
        raise rules.not_aggregated(name)
    return value.expr
