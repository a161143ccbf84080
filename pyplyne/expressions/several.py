"""Expressions that stand for several columns: selectors, and what `across` gives."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import polars as pl

from pyplyne.catalogue import columns as rules
from pyplyne.diagnostics import with_hint
from pyplyne.expressions.column import Column, NamedColumns
from pyplyne.expressions.draft import Draft
from pyplyne.plan.polars_internals import may_select_by_type

Scope = Any  # whose functions these are


def is_several(value: object) -> bool:
    return isinstance(value, pl.Expr) and not isinstance(value, Column) and value.meta.has_multiple_outputs()


def is_for_each(draft: Draft, value: Any) -> bool:
    """A selector, or a calculation for each of its columns, but not one over all of them as `pl.sum_horizontal` is."""
    if not is_several(value) or value.meta.is_column_selection():
        return is_several(value)
    if draft.recording and may_select_by_type(value):
        draft.recording.settle()
    return len(draft.expand(value)[1]) != 1


def outputs(draft: Draft, expr: pl.Expr) -> Iterator[Column]:
    """A Polars selector, such as `pl.all()`, stands for several columns."""
    if not is_several(expr):
        yield draft.lift(expr)
        return
    _, names = draft.expand(expr)
    if expr.meta.is_column_selection():
        spellings = {stored: name for name, stored in draft.visible.items()}
        yield from (draft.stored(draft.find(spellings[name])) for name in names)
    elif names:
        fields = draft.lift(pl.struct(expr))
        yield from (draft.wrap(fields.expr.struct.field(name)) for name in names)


def col(scope: Scope, text: Any) -> Any:
    if isinstance(text, pl.Expr):  # so a macro can take a column or its name
        return text
    if not isinstance(text, str):
        raise with_hint(TypeError(f"col takes a column's name, not {type(text).__name__}"), 'write col("amount")')
    return scope[text]


def across(scope: Scope, columns: Any, callback: Any, names: Any = "{}") -> NamedColumns:
    if not callable(callback):
        raise rules.no_callback()
    if not isinstance(names, str):
        raise with_hint(TypeError("names= is text"), 'write names="mean_{}"')
    found = dict(_named(scope, columns))
    results = [scope.call(callback, each) for each in found.values()]
    return NamedColumns(dict(zip(rules.filled_in(names, found), results, strict=True)))


def for_each(scope: Scope, columns: Any, calculate: Callable[[Any], Any]) -> NamedColumns:
    """A function of one column that is given a selector."""
    return NamedColumns({name: calculate(each) for name, each in _named(scope, columns)}, stands_for_each=True)


def _named(scope: Scope, columns: Any) -> Iterator[tuple[str, Any]]:
    """A selector leaves out the keys of the verb's groups."""
    draft = scope.draft
    if isinstance(columns, str):
        yield columns, scope[columns]
    elif isinstance(columns, NamedColumns):
        yield from columns.values.items()
    elif isinstance(columns, pl.Expr):
        only_names = is_several(columns) and columns.meta.is_column_selection()
        if draft.recording and (not only_names or may_select_by_type(columns)):
            draft.recording.settle()
        spellings = {stored: name for name, stored in draft.visible.items()}
        for each in [] if only_names else outputs(draft, columns):
            stored = each.expr.meta.output_name()
            if stored not in spellings:
                raise with_hint(TypeError("across takes columns' names"), "compute the column with mutate first")
            if not (is_several(columns) and stored in (*draft.by, *draft.namesakes)):
                yield spellings[stored], each
        for stored in draft.expand(columns)[1] if only_names else ():
            if stored not in (*draft.by, *draft.namesakes):
                yield spellings[stored], scope[spellings[stored]]
    elif isinstance(columns, Iterable):
        for each in columns:
            yield from _named(scope, each)
    else:
        hint = 'write a list such as [a, b], or a selector such as starts_with("a")'
        raise with_hint(TypeError(f"across takes columns, not {type(columns).__name__}"), hint)
