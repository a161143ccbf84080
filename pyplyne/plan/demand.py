"""What is asked of each table in a plan: which columns, and whether the order of its rows can be seen."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from pyplyne.plan.candidates import Candidates
from pyplyne.plan.operations import (
    Aggregate,
    Concat,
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
from pyplyne.plan.table import Table

ORDER_BLIND_MEASURES = frozenset({"sum", "mean", "min", "max", "count", "rows", "any", "all"})


@dataclass
class Demand:
    columns: set[str] = field(default_factory=set)
    ordered: bool = False
    readers: int = 0
    thorough_readers: int = 0  # those that want every row, so that no filter of theirs could spare work


def demands(tables: list[Table], roots: Iterable[tuple[Table, Collection[str], bool]]) -> dict[Table, Demand]:
    """`tables` is the roots' ancestry."""
    asked = {table: Demand() for table in tables}
    for root, columns, ordered in roots:
        asked[root].columns.update(columns)
        asked[root].ordered |= ordered
        asked[root].readers += 1
        asked[root].thorough_readers += 1
    for table in reversed(tables):
        demand = asked[table]
        if table.schema and not demand.columns:  # with no column at all, a table would lose its height
            demand.columns.add(min(table.schema, key=lambda name: not table.schema[name].is_numeric()))
        if not table.inputs:
            continue
        operation = pruned(table.operation, demand.columns)
        read = columns_read(operation, demand.columns)
        for position, parent in enumerate(table.inputs):
            asked[parent].columns.update(parent.schema if read is None else read & parent.schema.keys())
            asked[parent].ordered = asked[parent].ordered or _sees_order(table, operation, position, demand.ordered)
            asked[parent].readers += 1
            passes_all = isinstance(operation, Project) and demand.thorough_readers > 0
            asked[parent].thorough_readers += passes_all or isinstance(operation, Aggregate | Sort)
    return asked


def pruned(operation: Operation, wanted: Collection[str]) -> Operation:
    """The operation without the results that nothing uses."""
    if isinstance(operation, Aggregate):
        measures = {name: measure for name, measure in operation.measures.items() if name in wanted}
        return replace(operation, measures=measures) if measures or operation.keys else operation
    if isinstance(operation, Project):
        columns = {name: expression for name, expression in operation.columns.items() if name in wanted}
        if not operation.keep and not any(expression.meta.is_column() for expression in columns.values()):
            # Some column has to give the result its height.
            plain = [name for name, expression in operation.columns.items() if expression.meta.is_column()]
            kept = {*columns, plain[0]} if plain else operation.columns
            columns = {name: expression for name, expression in operation.columns.items() if name in kept}
        return replace(operation, columns=columns)
    return operation


def columns_in(expressions: Iterable[pl.Expr]) -> set[str] | None:
    """None if a selector makes it depend on the table."""
    names: set[str] = set()
    for expression in expressions:
        if expression.meta.has_multiple_outputs():
            return None
        names.update(expression.meta.root_names())
    return names


def columns_read(operation: Operation, wanted: set[str]) -> set[str] | None:
    """Those of its inputs that it takes to give the wanted ones. None for all."""
    used = columns_in(operation.expressions())
    if used is None:
        return None
    match operation:
        case Project(columns, keep):
            return used | (wanted - columns.keys()) if keep else used
        case Aggregate(keys):
            return used | set(keys)
        case Join(left_keys, right_keys):
            return wanted | {*left_keys, *right_keys}
        case Opaque(reads=reads):
            return None if reads is None else wanted | reads
    return used | wanted


def _sees_order(table: Table, operation: Operation, position: int, ordered: bool) -> bool:
    """Whether the order of this input's rows shows, given whether the order of the result's does."""
    schema = table.inputs[position].schema
    match operation:
        case Project(order_blind=True):
            return ordered
        case Filter() | Project():
            return ordered or not is_row_local(operation.expressions(), schema)
        case Aggregate(keys):
            return (ordered and bool(keys)) or not is_order_blind(operation, schema)
        case Sort(stable=False):
            return False
        case Sort(keys):
            return ordered and not (is_row_local(keys, schema) and _has_no_ties(table.inputs[0], keys))
        case Join(how="semi" | "anti"):
            return ordered and position == 0
        case Join(right_keys=keys, how="inner" | "left") if position == 1:
            return ordered and not _has_no_ties(table.inputs[1], map(column, keys))  # one match needs no order
        case Join() | Concat() | Candidates():
            return ordered
    return True


def is_order_blind(aggregate: Aggregate, schema: pl.Schema) -> bool:
    """Whether each group's measures are the same for any order of its rows."""
    return all(
        measure.order_blind
        or measure.kind == "rows"
        or (measure.kind in ORDER_BLIND_MEASURES and is_row_local([measure.argument], schema))
        for measure in aggregate.measures.values()
    )


def _has_no_ties(table: Table, keys: Iterable[pl.Expr]) -> bool:
    unique = unique_key(table)
    return unique is not None and unique <= {key.meta.output_name() for key in keys if key.meta.is_column()}


def unique_key(table: Table) -> set[str] | None:
    """Columns that together tell all rows apart, if the plan guarantees that."""
    steps: list[Table] = []
    while isinstance(table.operation, Filter | Project | Sort | Head):
        steps.append(table)
        table = table.inputs[0]
    if not (isinstance(table.operation, Aggregate) and table.operation.complete):
        return None
    key = set(table.operation.keys)
    for step in reversed(steps):
        if isinstance(step.operation, Project):
            names = renames(step)
            in_place = step.operation.order_blind or is_row_local(step.operation.expressions(), step.inputs[0].schema)
            if not (key <= names.keys() and in_place):
                return None
            key = {names[name] for name in key}
    return key


def renames(table: Table) -> Mapping[str, str]:
    """For a projection: the input columns that it passes on unchanged, and their new names."""
    operation = table.operation
    assert isinstance(operation, Project)
    passed = {name: name for name in table.inputs[0].schema if operation.keep and name not in operation.columns}
    copied = {e.meta.output_name(): name for name, e in operation.columns.items() if e.meta.is_column()}
    return copied | passed
