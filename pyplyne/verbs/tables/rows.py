"""Verbs that choose and order rows."""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import partial
from numbers import Real
from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.expressions.aggregates import sort_key
from pyplyne.expressions.column import Column
from pyplyne.expressions.comparison import truth
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.literals import whole_number
from pyplyne.expressions.scope import Scope
from pyplyne.plan.operations import Aggregate, Distinct, Filter, Head, Opaque, Sort, column
from pyplyne.plan.table import Table
from pyplyne.verbs.sequences.order import descending_flags
from pyplyne.verbs.tables import arguments as read
from pyplyne.verbs.tables.decorator import table_verb

MAX_ROWS = 2**32 - 1  # the most that Polars can index


@table_verb
def where(table: Table, *conditions: Any, by: Any = None, order: Any = None) -> Table:
    if not conditions or any(map(read.is_named, conditions)):
        raise with_hint(TypeError("where takes conditions"), "to compare, write ==")
    draft = Draft(table)
    read.set_window(draft, by, order)

    def test(condition: Any) -> Column:
        return Column(draft, truth(draft.lift(read.evaluate(draft, condition)), "where"), pl.Boolean())

    passes = test(conditions[0])
    for condition in conditions[1:]:
        passes = Scope(draft).and_(passes, partial(test, condition))
    step = Filter(draft.per_row(passes))
    read.require_window(draft, "where")
    return draft.finish(Table(step, draft.table, schema=draft.table.schema))


@table_verb
def arrange(table: Table, *keys: Any, descending: Any = False) -> Table:
    draft = Draft(table)
    found = read.sort_keys(draft, keys)
    if not found:
        raise TypeError("arrange needs at least one column")
    flags = descending_flags(descending, len(found))
    pairs = [sort_key(key, flag or reverse) for flag, (key, reverse) in zip(flags, found, strict=True)]
    step = Sort(tuple(key for key, _ in pairs), tuple(down for _, down in pairs))
    return draft.finish(Table(step, draft.table, schema=draft.table.schema))


@table_verb
def distinct(table: Table, *keys: Any, keep: Any = "first") -> Table:
    read.one_of(keep, ("first", "last", "none"), "keep")
    draft = Draft(table)
    items = list(read.flatten(draft, keys)) or list(table.schema)
    names = [read.store(draft, item) for item in items]
    if not names:
        return table
    if keep == "first" and set(names) == set(draft.table.schema):
        return draft.finish(Table(Aggregate(tuple(draft.table.schema), {}), draft.table))
    return draft.finish(Table(Distinct(tuple(dict.fromkeys(names)), keep), draft.table, schema=draft.table.schema))


def _row_count(n: object) -> int:
    return min(whole_number(n, "the number of rows", least=0), MAX_ROWS)


@table_verb
def drop_nulls(table: Table, *columns: Any) -> Table:
    draft = Draft(table)
    names = read.column_names(draft, columns, "drop_nulls") if columns else draft.visible
    step = Filter(pl.all_horizontal(True, *(column(draft.visible[name]).is_not_null() for name in names)))
    return draft.finish(Table(step, draft.table, schema=draft.table.schema))


def _in_each_group(table: Table, by: Any, test: Callable[[Draft], pl.Expr]) -> Table:
    draft = Draft(table)
    read.set_window(draft, by, None)
    step = Filter(draft.per_row(draft.wrap(test(draft))))
    return draft.finish(Table(step, draft.table, schema=draft.table.schema))


def _position(draft: Draft) -> pl.Expr:
    return draft.lift(Scope(draft).function("row_number")).expr


def _height(draft: Draft) -> pl.Expr:
    return draft.lift(Scope(draft).function("count")).expr


@table_verb
def head(table: Table, n: Any = 5, by: Any = None) -> Table:
    count = _row_count(n)
    if by is not None:
        return _in_each_group(table, by, lambda draft: _position(draft) <= count)
    return Table(Head(count), table, schema=table.schema)


@table_verb
def tail(table: Table, n: Any = 5, by: Any = None) -> Table:
    count = _row_count(n)
    if by is not None:
        return _in_each_group(table, by, lambda draft: _height(draft) - _position(draft) < count)
    return Table(Opaque(f"tail({count})", lambda frame: frame.tail(count), reads=frozenset()), table)


@table_verb
def sample(table: Table, n: Any = None, seed: Any = None, fraction: Any = None, by: Any = None) -> Table:
    if (n is None) == (fraction is None):
        error = TypeError("sample takes either a number of rows or a fraction")
        raise with_hint(error, "write sample(100) or sample(fraction=0.1)")
    seed = None if seed is None else whole_number(seed, "the seed", least=0)
    if n is not None:
        size: object = _row_count(n)
        wanted = pl.lit(size)
    elif isinstance(fraction, Real | Decimal) and not isinstance(fraction, bool) and 0 <= float(fraction) <= 1:
        # In whole numbers, so that a half is a half.
        size = share = Fraction(float(fraction)).limit_denominator(10**9)
        wanted = (2 * share.numerator * pl.len().cast(pl.Int64) + share.denominator) // (2 * share.denominator)
    else:
        raise ValueError(f"fraction= is a number from 0 to 1, not {fraction!r}")
    draft = Draft(table)
    read.set_window(draft, by, None)
    keys, drawn = list(map(column, draft.by)), draft.unused_name()

    def choose(frame: pl.LazyFrame) -> pl.LazyFrame:
        """One shuffle for all groups, or else those of one size would all give the same positions."""
        chosen = (column(drawn).rank("ordinal") <= wanted).over(keys) if keys else column(drawn) < wanted
        return frame.with_columns(pl.int_range(pl.len()).shuffle(seed).alias(drawn)).filter(chosen).drop(drawn)

    step = Opaque(f"sample({size!r}, {seed}, {draft.by})", choose, frozenset(draft.by), volatile=seed is None)
    return draft.finish(Table(step, draft.table))
