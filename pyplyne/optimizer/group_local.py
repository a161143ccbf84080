"""Finds a run of steps in which no row depends on a row with other keys, so that any groups can be computed apart."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from pyplyne.optimizer.partials import carrying, derived
from pyplyne.optimizer.plans import PassPlans
from pyplyne.plan.demand import demands, is_order_blind, renames
from pyplyne.plan.lowering import Root, lower
from pyplyne.plan.operations import (
    Aggregate,
    Data,
    Distinct,
    Measure,
    Operation,
    Project,
    Sort,
    Window,
    column,
    unused_name,
)
from pyplyne.plan.properties import is_row_local, is_volatile
from pyplyne.plan.table import Table, ancestry


class GroupSteps(NamedTuple):
    keys: tuple[str, ...]  # of the first step's input
    operations: list[Operation]
    position: str  # a working column that they carry: the row's number in the input, or that of its group's first
    first: Table
    last: Table

    def columns_read(self, table: Table, wanted: Collection[str]) -> set[str]:
        start, root = self._plan(table, table.blank.with_row_index(self.position), wanted)
        return (demands(ancestry([root.table]), [root])[start].columns | set(self.keys)) - {self.position}

    def query(self, table: Table, wanted: Collection[str], rows: pl.LazyFrame) -> pl.LazyFrame:
        """The steps on some whole groups of `table`."""
        return lower([self._plan(table, rows, wanted)[1]])[0]

    def _plan(self, table: Table, rows: pl.LazyFrame, wanted: Collection[str]) -> tuple[Table, Root]:
        start = step = Table(Data(rows), schema=pl.Schema({**table.schema, self.position: pl.get_index_type()}))
        for operation in self.operations:
            step = derived(operation, step, like=self.last)
        return start, Root(step, [*wanted, self.position], ordered=False)


def starts_group_steps(operation: Operation) -> bool:
    return bool(_keys_of(operation))


def _keys_of(operation: Operation) -> tuple[str, ...]:
    """Those of a step that has to hold its groups' rows, or that Polars can't spill."""
    if isinstance(operation, Aggregate):
        return (
            operation.keys
            if any(each.holds_values or each.kind in ("first", "last") for each in operation.measures.values())
            else ()
        )
    return next((window.by for window in _windows(operation).values() if window.order is not None), ())


def group_steps(plans: PassPlans, first: Table, needs_aggregate: bool) -> GroupSteps | None:
    """From this one, up to an aggregate or to a step that other groups matter to."""
    keys, schema = _keys_of(plans.used(first)), first.inputs[0].schema
    if not keys or any(schema[key].is_nested() for key in keys):
        return None
    windows = [window for table in plans.tables for window in _windows(table.operation).values()]
    positions = [expression for window in windows for expression in window.position.values()]
    steps: list[Table] = []
    step, names = first, set(keys)
    while _is_local(plans, step, names, positions):
        steps.append(step)
        if isinstance(step.operation, Aggregate) or plans.asked[step].readers > 1:
            break
        if isinstance(step.operation, Project):
            new_names = renames(step)
            if not names <= new_names.keys():
                break
            names = {new_names[name] for name in names}
        if not (reader := plans.reader_of(step)):
            break
        step = reader
    # A position that is made within a part means nothing to a window outside it.
    position_names = {name for window in windows for name in window.position}
    aggregates = bool(steps) and isinstance(steps[-1].operation, Aggregate)
    while steps and not aggregates and not position_names.isdisjoint(plans.asked[steps[-1]].columns):
        steps.pop()
    if not steps or (needs_aggregate and not aggregates):
        return None
    position = unused_name({name for table in (first.inputs[0], *steps) for name in table.schema})
    operations = [_carrying(step.operation, position) for step in steps]
    if isinstance(first.operation, Project):
        # Its windows' positions are made again as the first step, so that those for the whole table go unused.
        own = {name: each for window in first.operation.windows.values() for name, each in window.position.items()}
        positioned = derived(Project(own, keep=True), *first.inputs, like=first)
        operations = _sorted_once(plans, steps, operations) or [positioned.operation, *operations]
        plans.replace(first, derived(first.operation, positioned, like=first))
        first = positioned
    return GroupSteps(keys, operations, position, first, plans.current(steps[-1]))


def _windows(operation: Operation) -> dict[str, Window]:
    if not isinstance(operation, Project):
        return {}
    return {name: window for name, window in operation.windows.items() if name in operation.columns}


def _sorted_once(plans: PassPlans, steps: list[Table], operations: list[Operation]) -> list[Operation] | None:
    """The operations after one sort, which makes each group a run of rows for all the windows and the aggregate.

    None if anything but the windows of the first verb could see the order of a group's rows.
    """
    ordered = [window for step in steps for window in _windows(plans.used(step)).values() if window.order is not None]
    first, last = ordered[0], plans.used(steps[-1])
    if (
        not first.order
        or any(window.position is not first.position or window.by != first.by for window in ordered)
        or any(isinstance(operation, Distinct) for operation in operations)
        or (isinstance(last, Aggregate) and not is_order_blind(last, steps[-1].inputs[0].schema))
    ):
        return None
    keys, descending = zip(*((column(key), False) for key in first.by), *first.order, strict=True)

    def on_runs(operation: Operation) -> Operation:
        if not isinstance(operation, Project):
            return operation
        runs = list(map(column, first.by))
        own = {name: w.function.over(runs) for name, w in _windows(operation).items() if w.position is first.position}
        return replace(operation, columns={**operation.columns, **own})

    return [Sort(keys, descending), *map(on_runs, operations)]


def _is_local(plans: PassPlans, step: Table, keys: set[str], positions: list[pl.Expr]) -> bool:
    operation, schema = plans.used(step), step.inputs[0].schema
    if is_volatile(operation):
        return False
    if isinstance(operation, Aggregate | Distinct):
        return keys <= set(operation.keys)
    if not isinstance(operation, Project) or not operation.keep:
        return plans.is_by_row(step)

    def is_local(name: str, expression: pl.Expr) -> bool:
        if window := operation.windows.get(name):
            return keys <= set(window.by) and is_row_local((key for key, _ in window.order or ()), schema)
        return is_row_local([expression], schema) or any(expression is each for each in positions)

    return all(is_local(*each) for each in operation.columns.items())


def _carrying(operation: Operation, position: str) -> Operation:
    if isinstance(operation, Aggregate):
        return replace(operation, measures={**operation.measures, position: Measure("min", column(position))})
    return carrying(operation, [position])
