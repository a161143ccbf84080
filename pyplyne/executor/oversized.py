"""Finds the steps that may need more than their share of the memory budget, and has them spill."""

from collections.abc import Callable, Collection, Sequence

import polars as pl

from pyplyne.executor.spillable import SpillableAggregate, SpillableDistinct, SpillableJoin
from pyplyne.executor.spilling import prepare_to_spill
from pyplyne.plan import thresholds
from pyplyne.plan.demand import Demand, demands
from pyplyne.plan.lowering import Root, replaced
from pyplyne.plan.operations import Aggregate, Concat, Data, Distinct, Filter, Head, Join, Operation, Project, Scan
from pyplyne.plan.properties import estimate_bytes, is_row_local, is_volatile
from pyplyne.plan.protocols import TableSource
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import Table, ancestry, place_of

_MOST_EXPANSION = 64  # of a file in memory. A file that fits even so isn't opened to count its rows
_UNKNOWN_BYTES = 256e6  # a guess for a database's table, or a plan from Python


def with_spilling(roots: Sequence[Root], applied: Callable[..., None]) -> Sequence[Root]:
    tables, room = ancestry(root.table for root in roots), thresholds.step_bytes()
    leaves = estimate_bytes([table for table in tables if not table.inputs])
    if _MOST_EXPANSION * sum(leaves.values()) < room:
        return roots
    asked = demands(tables, roots)
    sizes = _most_bytes(tables, leaves, asked, room)
    if max(sizes.values()) > room:
        prepare_to_spill()
    copies: dict[Table, Table] = {}
    for table in tables:
        operation = _spillable(table, asked) if table.inputs and sizes[table.inputs[-1]] > room else None
        if operation:
            applied(Rewrite.NUMBERED, step=type(table.operation).__name__.lower(), place=place_of(table))
        if operation or not copies.keys().isdisjoint(table.inputs):
            inputs = (copies.get(parent, parent) for parent in table.inputs)
            copies[table] = Table(operation or table.operation, *inputs, schema=table.schema)
    return replaced(roots, copies)


def _spillable(table: Table, asked: dict[Table, Demand]) -> Operation | None:
    """None if Polars spills it as it is, or can't in any form."""
    operation, kind, ordered = table.operation, type(table.operation), asked[table].ordered
    if any(parent.schema[name].is_object() for parent in table.inputs for name in asked[parent].columns):
        return None
    match operation:
        case Join(left_keys, right_keys, how) if kind is Join and ordered and how != "cross":
            return SpillableJoin(left_keys, right_keys, how, _can_be_reread(table.inputs[0]))
        case Distinct(keys, keep) if kind is Distinct and keys:
            return SpillableDistinct(keys, keep, _can_be_reread(table.inputs[0]))
        case Aggregate(keys, measures, complete) if kind is Aggregate and keys and ordered:
            if not any(each.meta.has_multiple_outputs() for each in operation.expressions()):  # they'd see the number
                return SpillableAggregate(keys, measures, complete, _can_be_reread(table.inputs[0]))
    return None


def _can_be_reread(table: Table) -> bool:
    """Cheaply, and with the same rows in the same order."""

    def is_cheap(step: Table) -> bool:
        match step.operation:
            case Scan(source):
                return not source.parses_text
            case Filter() | Project() as operation:
                return is_row_local(operation.expressions(), step.inputs[0].schema) and not is_volatile(operation)
        return isinstance(step.operation, Concat) or step.rows is not None

    return all(map(is_cheap, ancestry([table])))


def _most_bytes(
    tables: list[Table], leaves: dict[Table, float], asked: dict[Table, Demand], room: float
) -> dict[Table, float]:
    """In memory, if no filter drops a row and every group has one. To guess too high only costs a sort."""
    sizes: dict[Table, float] = {}
    for table in tables:
        size = leaves.get(table) or sum(sizes[parent] for parent in table.inputs)
        match table.operation:
            case Scan() | Data() if size == float("inf"):
                size = _UNKNOWN_BYTES
            case Scan(source) if _MOST_EXPANSION * size >= room:
                size = _bytes_in_memory(source, asked[table].columns, size)
            case Aggregate(keys=()):
                size = 0
            case Head(count):
                size = min(size, count * 1000)
        sizes[table] = size
    return sizes


def _bytes_in_memory(source: TableSource, columns: Collection[str], stored: float) -> float:
    if source.parses_text or source.part(0, 1) is None:
        return 2 * stored
    rows: int | None = source.rows_in_metadata() if len(source.files) == 1 else None  # which is remembered
    if rows is None:
        rows = int(source.scan(list(columns)).select(pl.len()).collect().item())
    loose = sum(not (source.schema[name].is_numeric() or source.schema[name].is_temporal()) for name in columns)
    return 8 * rows * len(columns) + (16 * rows * loose + stored if loose else 0)
