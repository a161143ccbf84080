"""Finds how much of a plan can be computed from each piece of a table by itself."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from pyplyne.optimizer.partials import Split, derived, split
from pyplyne.plan.candidates import Candidates
from pyplyne.plan.demand import ORDER_BLIND_MEASURES, Demand, pruned
from pyplyne.plan.lowering import Root
from pyplyne.plan.operations import (
    Aggregate,
    Data,
    Distinct,
    Filter,
    Head,
    Join,
    Opaque,
    Operation,
    Project,
    Sort,
    column,
)
from pyplyne.plan.properties import is_row_local
from pyplyne.plan.table import Table, place_of


@dataclass(frozen=True, eq=False)
class Reduction:
    """A step that leaves few rows, and can be put together from what it leaves of each piece."""

    aggregate: Table
    split: Split | None  # None for one that only chooses rows
    partial: Table  # what to compute from each piece
    merging: tuple[Operation, ...]  # from the pieces' results, in order, to the partial result of them all
    ordered: bool = True  # whether the order of its rows can be seen

    @property
    def root(self) -> Root:
        return Root(self.partial, self.partial.schema.names(), self.ordered)

    def combined(self, results: list[pl.DataFrame], ordered: bool = True) -> pl.DataFrame:
        """The partial result of these pieces together."""
        frame = pl.concat(results).lazy()
        for step in self.merging:
            frame = step.apply(frame, ordered=ordered)
        return frame.collect()

    def merged(self, results: list[pl.DataFrame]) -> Table:
        """What stands in for the step, given each piece's result in order."""
        operation = self.aggregate.operation
        if self.split and isinstance(operation, Aggregate):  # in the next query, and not at all if a later step merges
            return self.split.merge(operation, Table(Data(pl.concat(results))), self.aggregate)
        return self.finished(Data(self.combined(results)))

    def finished(self, rows: Data) -> Table:
        """The same, given the partial result of the whole."""
        if self.split is None:
            return Table(rows, schema=self.aggregate.schema)
        operation = self.aggregate.operation
        assert isinstance(operation, Aggregate)
        return self.split.merge(replace(operation, complete=False), Table(rows), self.aggregate)


class Piecewise(NamedTuple):
    reductions: list[Reduction]
    sides: list[Table]  # the tables that the pieces are joined with
    in_order: set[Table]  # those that are their pieces one after another


class Obstacle(NamedTuple):
    """Why a table isn't computed in pieces."""

    reason: str  # for --explain, after "because"


def piecewise_from(
    start: Table, tables: list[Table], asked: dict[Table, Demand], roots: list[Root], *, to_keep: bool = False
) -> Piecewise | Obstacle:
    """`to_keep` adds the steps that gain nothing from pieces unless their results are kept."""
    piecewise, in_order, merged = {start}, {start}, set[Table]()
    found = Piecewise([], [], in_order)
    for table in tables:
        inside = [parent for parent in table.inputs if parent in piecewise]
        if not inside:
            if not merged.isdisjoint(table.inputs):
                merged.add(table)
            continue
        [parent, *others], operation = inside, pruned(table.operation, asked[table].columns)
        if isinstance(operation, Aggregate):
            blind = not asked[table].ordered and all(
                m.kind in ORDER_BLIND_MEASURES or m.order_blind for m in operation.measures.values()
            )
            parts = split(operation, parent.schema, to_keep=to_keep) if blind or parent in in_order else None
            if parts is None:
                return _needs_all_rows(table, "an aggregate that can't be merged from parts")
            partial = derived(Aggregate(operation.keys, parts.partial), parent, like=table)
            merging = Aggregate(operation.keys, parts.merging)
            found.reductions.append(Reduction(table, parts, partial, (merging,), asked[table].ordered))
            merged.add(table)
            continue
        if to_keep and parent in in_order and (steps := _choosing(table, tables, asked)):
            used = {name: column(name) for name in parent.schema if name in asked[parent].columns}
            partial = derived(Project(used, keep=False), parent, like=table)
            for step in steps:
                partial = derived(step, partial, like=table)
            found.reductions.append(Reduction(table, None, partial, steps))
            merged.add(table)
            continue
        if isinstance(operation, Join) and not others and merged.isdisjoint(table.inputs):
            on_left = parent is table.inputs[0]
            if operation.how not in (("inner", "left", "semi", "anti", "cross") if on_left else ("inner", "right")):
                return _needs_all_rows(table, f"a {operation.how} join")
            found.sides.append(table.inputs[on_left])
        elif isinstance(operation, Filter | Project) and is_row_local(operation.expressions(), parent.schema):
            on_left = True
        else:
            return _needs_all_rows(table, _described(table))
        piecewise.add(table)
        if on_left and parent in in_order:
            in_order.add(table)
    whole = next((root.table for root in roots if root.table in piecewise), None)
    return _needs_all_rows(whole, "a table whose rows are all wanted") if whole else found


def _choosing(table: Table, tables: list[Table], asked: dict[Table, Demand]) -> tuple[Operation, ...]:
    """Steps that can stand in for it, and choose the same rows again from those that they chose in each piece."""
    operation = table.operation
    if isinstance(operation, Candidates) or (isinstance(operation, Distinct) and operation.keep != "none"):
        return (operation,)
    if isinstance(operation, Sort) and is_row_local(operation.keys, table.inputs[0].schema):
        while asked[table].readers == 1 and (reader := next((each for each in tables if table in each.inputs), None)):
            if isinstance(reader.operation, Head):
                return operation, reader.operation
            if not (isinstance(reader.operation, Project) and _only_renames(reader.operation)):
                break
            table = reader
    return ()


def _only_renames(operation: Project) -> bool:
    return bool(operation.columns) and all(each.meta.is_column() for each in operation.columns.values())


def _described(table: Table) -> str:
    match table.operation:
        case Opaque(label=label):
            return label.partition("(")[0]
        case Filter() | Project():
            return "an expression that spans rows"
        case Join():
            return "a join with its own rows"
        case Sort():
            return "a sort"
    return type(table.operation).__name__.lower()


def _needs_all_rows(table: Table, step: str) -> Obstacle:
    return Obstacle(f"of {step}{place_of(table)}")
