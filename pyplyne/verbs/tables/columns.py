"""Verbs that choose and compute columns."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from pyplyne.catalogue import columns as rules
from pyplyne.diagnostics import with_hint
from pyplyne.expressions.column import Column, NamedColumns
from pyplyne.expressions.draft import Draft, project
from pyplyne.expressions.literals import holds_column
from pyplyne.expressions.scope import Scope
from pyplyne.expressions.several import outputs
from pyplyne.plan.table import Table
from pyplyne.verbs.tables import arguments as read
from pyplyne.verbs.tables.decorator import table_verb


def named_columns(draft: Draft, arguments: Iterable[Any], verb: str) -> Iterator[tuple[str, Column]]:
    """Each argument's name and value. One is evaluated only when the one before it has been dealt with."""
    for argument in arguments:
        if read.is_named(argument):
            value = read.evaluate(draft, argument[1])
            if callable(argument[1]):
                draft.scope.results([value])
            yield argument[0], draft.lift(value)
        elif callable(argument):
            value = read.evaluate(draft, argument, several=True)
            if isinstance(value, dict):
                _refuse_own_names(draft, value)
                draft.scope.results(value.values())
            yield from _unnamed(draft, value, verb)
        else:
            yield from _unnamed(draft, list(argument) if isinstance(argument, dict) else argument, verb)


def _refuse_own_names(draft: Draft, results: dict[Any, Any]) -> None:
    """As `**{c: c.strip() for c in names}` would give them."""
    for name, value in results.items():
        if isinstance(value, str) and name in draft.visible and value.strip().casefold() == name.strip().casefold():
            raise rules.text_for_values(name)


def _unnamed(draft: Draft, value: Any, verb: str) -> Iterator[tuple[str, Column]]:
    if isinstance(value, NamedColumns | dict):
        for name, each in dict(value).items():
            if not isinstance(name, str):
                raise TypeError(f"a column's name is text, not {type(name).__name__}")
            yield name, draft.lift(each)
    elif isinstance(value, list | tuple) and (holds_column(value) or not value):
        for item in value:
            yield from _unnamed(draft, item, verb)
    elif verb in ("select", "group_by"):
        for item in read.flatten(draft, value):
            if isinstance(item, str):
                yield item, Scope(draft)[item]
            else:
                yield read.output_name(draft, item), draft.lift(item)
    else:
        for each in outputs(draft, value if isinstance(value, pl.Expr) else draft.lift(value)):
            aliased = not each.expr.meta.eq(each.expr.meta.undo_aliases())
            if isinstance(value, Column) and not aliased:
                raise with_hint(TypeError(f"each argument of {verb} needs a name"), "write name = expression")
            yield read.output_name(draft, each), each


@table_verb
def mutate(table: Table, *arguments: Any, by: Any = None, order: Any = None) -> Table:
    draft = Draft(table)
    read.set_window(draft, by, order)
    replacements: dict[str, pl.Expr] = {}  # wait until the end, as by= and order= go on meaning the old values
    for name, value in named_columns(draft, arguments, "mutate"):
        expr = draft.per_row(value)
        if name in draft.visible:
            replacements[draft.visible[name]] = expr
            draft.overwritten.add(name)
        else:
            stored = draft.unused_name() if name in draft.schema else name
            draft.add({stored: expr})
            draft.visible[name] = stored
    read.require_window(draft, "mutate")
    draft.add(replacements)
    return draft.finish()


@table_verb
def select(table: Table, *arguments: Any) -> Table:
    draft = Draft(table)
    for name, value in named_columns(draft, arguments, "select"):
        if name in draft.results and not value.expr.meta.eq(draft.results[name].expr):
            read.refuse_repeats([name, name], "select")
        draft.results[name] = draft.reusable(value)
    if not draft.results:
        raise TypeError("select needs at least one column")
    values = draft.results
    if not any(draft.row_inputs(value.expr) for value in values.values()):
        if draft.measures and all(draft.is_by_group(value.expr) for value in values.values()):
            return draft.summarize({name: value.expr for name, value in values.items()})
        values = {name: draft.keep(draft.per_row(value)) for name, value in values.items()}  # constants fill every row
    columns = {name: draft.per_row(value) for name, value in values.items()}
    return project(draft.table, columns)


@table_verb
def drop(table: Table, *columns: Any) -> Table:
    draft = Draft(table)
    for name in read.column_names(draft, columns, "drop"):
        draft.visible.pop(name, None)
    if table.schema and not draft.visible:
        raise ValueError("drop would leave no columns")
    return draft.finish()
