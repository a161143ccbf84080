"""Finds how much of a plan can be computed from each piece of a table by itself."""

from typing import NamedTuple

import polars as pl

from pyplyne.optimizer.partials import Split, derived, split
from pyplyne.plan.demand import ORDER_BLIND_MEASURES, Demand, pruned
from pyplyne.plan.lowering import Root
from pyplyne.plan.operations import Aggregate, Data, Filter, Join, Opaque, Project, Sort
from pyplyne.plan.properties import is_row_local
from pyplyne.plan.table import Table, place_of


class Target(NamedTuple):
    aggregate: Table
    split: Split
    partial: Table  # what to compute from each piece

    def combined(self, results: list[pl.DataFrame], ordered: bool = True) -> pl.DataFrame:
        """The partial result of these pieces together."""
        assert isinstance(self.partial.operation, Aggregate)
        merging = Aggregate(self.partial.operation.keys, self.split.merging)
        return merging.apply(pl.concat(results).lazy(), ordered=ordered).collect()

    def merged(self, results: list[pl.DataFrame]) -> Table:
        """What stands in for the aggregate, given each piece's result in order."""
        operation = self.aggregate.operation
        assert isinstance(operation, Aggregate)
        return self.split.merge(operation, Table(Data(pl.concat(results))), self.aggregate)


class Piecewise(NamedTuple):
    targets: list[Target]
    sides: list[Table]  # the tables that the pieces are joined with


class Obstacle(NamedTuple):
    """Why a table isn't computed in pieces."""

    reason: str  # for --explain, after "because"


def piecewise_from(
    start: Table, tables: list[Table], asked: dict[Table, Demand], roots: list[Root]
) -> Piecewise | Obstacle:
    piecewise, in_order, merged = {start}, {start}, set[Table]()
    found = Piecewise([], [])
    for table in tables:
        inside = [parent for parent in table.inputs if parent in piecewise]
        if not inside:
            if not merged.isdisjoint(table.inputs):
                merged.add(table)
            continue
        [parent, *others], operation = inside, pruned(table.operation, asked[table].columns)
        if isinstance(operation, Aggregate):
            blind = not asked[table].ordered and all(
                m.kind in ORDER_BLIND_MEASURES for m in operation.measures.values()
            )
            parts = split(operation, parent.schema) if blind or parent in in_order else None
            if parts is None:
                return _needs_all_rows(table, "an aggregate that can't be merged from parts")
            partial = derived(Aggregate(operation.keys, parts.partial), parent, like=table)
            found.targets.append(Target(table, parts, partial))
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
