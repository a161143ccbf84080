"""The conditions that most checks of a table ask for. As in SQL's constraints, only `not_null` objects to a null."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.expressions.column import Column
from pyplyne.expressions.draft import Draft, is_formless, project
from pyplyne.plan import retype
from pyplyne.plan.dtypes import common_type, kept_exactly
from pyplyne.plan.frames import as_table
from pyplyne.plan.operations import Aggregate, Join, Project, column
from pyplyne.plan.table import Table


def not_null(draft: Draft, *columns: Any) -> Column:
    keys = _keys(draft, columns, "not_null")
    return _labelled(draft, ~_has_null(keys), f"not_null({_names(draft, keys)})")


def unique(draft: Draft, *columns: Any) -> Column:
    keys = _keys(draft, columns, "unique")
    groups, draft.by = draft.by, list(dict.fromkeys([*draft.by, *keys]))
    rows = draft.window(pl.len(), ordered=False)
    draft.by = groups
    return _labelled(draft, (rows.expr == 1) | _has_null(keys), f"unique({_names(draft, keys)})")


def references(draft: Draft, columns: Any, other: Any) -> Column:
    """The compiler has selected the other table's key."""
    keys, known = _keys(draft, [columns], "references"), as_table(other)
    if known.provisional:
        retype.settle([known])
    label = f"references({_names(draft, keys)})"
    if is_formless(known):
        return _labelled(draft, _has_null(keys), label)
    if len(keys) != len(known.schema):
        error = TypeError(f"references was given {len(keys)} column(s), and a key of {len(known.schema)}")
        raise with_hint(error, "write references(id, other, key), or references([a, b], other, [c, d])")
    theirs = {}
    for ours, (name, dtype) in zip(keys, known.schema.items(), strict=True):
        both = common_type((draft.schema[ours], dtype), f"references({_names(draft, [ours])}, ..., {name})")
        sought = draft.keep(kept_exactly(column(ours), draft.schema[ours], both))
        theirs[sought.expr.meta.output_name()] = kept_exactly(column(name), dtype, both)
    found, names = draft.unused_name(), tuple(theirs)
    distinct = Table(Aggregate(names, {}), project(known, theirs))
    draft.extend(Join(names, names, "left"), Table(Project({found: pl.lit(True)}, keep=True), distinct))
    return _labelled(draft, column(found).is_not_null() | _has_null(keys), label)


def _keys(draft: Draft, given: Iterable[Any], function: str) -> list[str]:
    keys = list(dict.fromkeys(_stored(draft, given, function)))
    if not keys:
        raise with_hint(TypeError(f"{function} needs at least one column"), f"write {function}(id)")
    return keys


def _stored(draft: Draft, given: Iterable[Any], function: str) -> Iterator[str]:
    for each in given:
        if isinstance(each, str):
            yield draft.find(each)
        elif isinstance(each, list | tuple):
            yield from _stored(draft, each, function)
        elif not isinstance(each, pl.Expr):
            raise TypeError(f"{function} takes columns, not {each!r}")
        elif not isinstance(each, Column) and each.meta.is_column_selection():
            yield from draft.expand(each)[1]
        else:
            expr = draft.per_row(draft.lift(each))
            yield (expr if expr.meta.is_column() else draft.keep(expr).expr).meta.output_name()


def _has_null(keys: list[str]) -> pl.Expr:
    return pl.any_horizontal(column(key).is_null() for key in keys)


def _names(draft: Draft, keys: list[str]) -> str:
    spellings = {stored: name for name, stored in draft.visible.items()}
    return ", ".join(spellings.get(key, "...") for key in keys)


def _labelled(draft: Draft, test: pl.Expr, label: str) -> Column:
    """The label is the message of a check that has none."""
    kept = draft.keep(test)
    draft.labels[kept.expr.meta.output_name()] = label
    return kept
