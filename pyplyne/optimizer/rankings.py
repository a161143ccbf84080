"""Recognises the steps that keep only the first few rows of each group, and puts `Candidates` before them.

Those steps stay as they are, and so do their rules for ties and row order. They only see fewer rows.
"""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from pyplyne.optimizer.partials import carrying, derived
from pyplyne.optimizer.plans import PassPlans
from pyplyne.plan.candidates import Candidates
from pyplyne.plan.conditions import ColumnTest, Condition, Junction, condition_of
from pyplyne.plan.demand import renames
from pyplyne.plan.operations import Distinct, Filter, Operation, Order, Project, Sort, Window, column, unused_name
from pyplyne.plan.polars_internals import dtype_of, may_fail, outermost
from pyplyne.plan.properties import is_row_local, schema_for
from pyplyne.plan.table import Table


class _Choice(NamedTuple):
    """A step that ranks its input's rows, of which only each group's first `places` will matter."""

    by: tuple[str, ...]
    order: Order  # if empty, that of the input
    places: int
    dense: bool = False
    from_end: bool = False
    position: dict[str, pl.Expr] | None = None  # the working column that its window needs


def may_rank(operation: Operation) -> bool:
    return isinstance(operation, Distinct) or (isinstance(operation, Project) and bool(operation.windows))


def add_candidates(plans: PassPlans, step: Table) -> Table | None:
    """Gives the new step, if there is one."""
    operation, table = plans.used(step), step.inputs[0]
    if isinstance(operation, Distinct):
        choice = None if operation.keep == "none" else _Choice(operation.keys, (), 1, from_end=operation.keep == "last")
    else:
        choice = _by_window(plans, step)
    sorting = choice and _sorting(plans, table)
    if not choice or not (choice.order or sorting) or not is_row_local((key for key, _ in choice.order), table.schema):
        return None
    taken = {name for each in (step, *(sorting or [table])) for name in each.schema}
    sort_keys: Order = ()
    if sorting:
        table, sort_keys = _unsorted(sorting, taken)
    keys = _named([key for key, _ in choice.order or sort_keys], taken)
    types = [dtype_of(key, schema_for(key, table.schema)) for key in (*keys.values(), *map(column, choice.by))]
    if any(dtype.is_nested() or dtype.is_object() or dtype == pl.Null for dtype in types):
        return None
    descending = tuple(down != choice.from_end for _, down in choice.order or sort_keys)
    chosen = Candidates(choice.by, tuple(keys), descending, choice.places, choice.dense, not choice.from_end)
    table = candidates = derived(chosen, derived(Project(keys, keep=True), table, like=step), like=step)
    if sorting:
        sort = Sort(tuple(key for key, _ in sort_keys), tuple(down for _, down in sort_keys))
        table = derived(sort, table, like=sorting[0])
    table = derived(Project({name: column(name) for name in step.inputs[0].schema}, keep=False), table, like=step)
    if choice.position:
        table = derived(Project(choice.position, keep=True), table, like=step)
    plans.replace(step, derived(step.operation, table, like=step))
    return candidates


def _named(keys: Iterable[pl.Expr], taken: set[str]) -> dict[str, pl.Expr]:
    named = {}
    for key in keys:
        named[name := unused_name(taken, "__key")] = key
        taken.add(name)
    return named


def _sorting(plans: PassPlans, table: Table) -> list[Table] | None:
    """The sort that gives the table its order and the steps since, if nothing else reads them."""
    steps = [table]
    while plans.asked[steps[0]].readers == 1:
        first = steps[0]
        if isinstance(first.operation, Sort):
            return steps if is_row_local(first.operation.keys, first.inputs[0].schema) else None
        if not plans.is_by_row(first) or not is_row_local(first.operation.expressions(), first.inputs[0].schema):
            break
        steps.insert(0, first.inputs[0])
    return None


def _unsorted(steps: list[Table], taken: set[str]) -> tuple[Table, Order]:
    """The steps after a sort, applied before it. Its keys are carried along in columns of their own."""
    first, *rest = steps
    assert isinstance(first.operation, Sort)
    keys = _named(first.operation.keys, taken)
    table = derived(Project(keys, keep=True), *first.inputs, like=first)
    for step in rest:
        table = derived(carrying(step.operation, keys), table, like=step)
    return table, tuple(zip(map(column, keys), first.operation.descending, strict=True))


def _by_window(plans: PassPlans, step: Table) -> _Choice | None:
    operation, schema = plans.used(step), step.inputs[0].schema
    assert isinstance(operation, Project)
    spanning = [name for name, each in operation.columns.items() if not is_row_local([each], schema) or may_fail(each)]
    if len(spanning) != 1 or not (window := operation.windows.get(spanning[0])):
        return None
    if window.ranking:
        order, dense = window.ranking.order, window.ranking.dense
    elif window.measure and window.measure.kind in ("min", "max") and not step.schema[spanning[0]].is_float():
        order, dense = ((window.measure.argument, window.measure.kind == "max"),), False
    else:
        return None
    count = _most_kept(plans, step, spanning[0], window)
    return _Choice(window.by, order, count, dense, position=dict(window.position)) if count and count > 0 else None


def _most_kept(plans: PassPlans, table: Table, name: str, window: Window) -> int | None:
    """The greatest rank that gets through the steps after this one, if they would make nothing of the other rows."""
    ranks = {name}  # the columns that hold the window's result
    argument = window.measure.argument if window.measure else None
    values = {argument.meta.output_name()} if argument is not None and argument.meta.is_column() else set()
    assert isinstance(table.operation, Project)
    values -= table.operation.columns.keys()
    while reader := plans.reader_of(table):
        if not plans.is_by_row(reader) or any(map(may_fail, plans.used(reader).expressions())):
            break
        table = reader
        if isinstance(table.operation, Filter):
            condition = table.operation.condition
            if window.ranking and (count := _bound(condition_of(condition), ranks)) is not None:
                return count
            if not window.ranking and _equates(condition, ranks, values):
                return 1
        else:
            ranks, values = _copies(table, ranks), _copies(table, values)
    return None


def _copies(table: Table, names: set[str]) -> set[str]:
    assert isinstance(table.operation, Project)
    copied = (new for new, e in table.operation.columns.items() if e.meta.is_column() and e.meta.output_name() in names)
    return {*copied, *(new for old, new in renames(table).items() if old in names)}


def _bound(condition: Condition, ranks: set[str]) -> int | None:
    if isinstance(condition, ColumnTest):
        if condition.column not in ranks or not all(type(value) is int for value in condition.values):
            return None
        if condition.operator in ("=", "<=", "<", "IN"):
            return int(max(condition.values)) - (condition.operator == "<")
    elif isinstance(condition, Junction):
        bounds = [_bound(part, ranks) for part in condition.parts]
        known = [bound for bound in bounds if bound is not None]
        if known and (condition.word == "AND" or known == bounds):
            return min(known) if condition.word == "AND" else max(known)
    return None


def _equates(condition: pl.Expr, some: set[str], others: set[str]) -> bool:
    """Whether it holds only where one of those columns equals one of the others."""
    name, operands = outermost(condition)
    if name in ("And", "AllHorizontal"):
        return any(_equates(operand, some, others) for operand in operands)
    columns = {operand.meta.output_name() for operand in operands if operand.meta.is_column()}
    return name == "Eq" and not columns.isdisjoint(some) and not columns.isdisjoint(others)
