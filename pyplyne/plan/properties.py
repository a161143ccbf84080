"""What can be said of a plan without running it."""

import os
from collections.abc import Iterable

import polars as pl

from pyplyne.plan import polars_internals
from pyplyne.plan.operations import Aggregate, Concat, Data, Head, Join, Opaque, Operation, Project, Scan
from pyplyne.plan.range_join import RangeJoin
from pyplyne.plan.table import Table, ancestry

SMALL_BYTES = 16 << 20


def is_volatile(operation: Operation) -> bool:
    if isinstance(operation, Opaque):
        return operation.volatile
    expressions = operation.columns.values() if isinstance(operation, Project) else operation.expressions()
    return any(polars_internals.is_volatile(each) for each in expressions if not each.meta.is_column())


def is_row_local(expressions: Iterable[pl.Expr], schema: pl.Schema) -> bool:
    """Whether each row's result depends on that row alone."""
    return all(
        each.meta.is_column() or polars_internals.is_row_separable(each, schema_for(each, schema))
        for each in expressions
    )


def schema_for(expression: pl.Expr, schema: pl.Schema) -> pl.Schema:
    """Only the columns that it reads. Polars converts a whole schema for each question, which wide tables feel."""
    if expression.meta.has_multiple_outputs():
        return schema
    return pl.Schema(
        {name: schema[name] for name in expression.meta.root_names() if name in schema}, check_dtypes=False
    )


def is_foreign(table: Table) -> bool:
    """A Polars plan from Python code, which may read anything."""
    operation = table.operation
    return isinstance(operation, Data) and isinstance(operation.frame, pl.LazyFrame) and operation.backing is None


def reads_rows_lazily(*tables: Table) -> bool:
    return any(not step.inputs and step.rows is None for step in ancestry(tables))


def estimate_bytes(tables: list[Table]) -> dict[Table, float]:
    """A rough size for each of these tables, which are in the order of `ancestry`. Aggregates count as small."""
    sizes: dict[Table, float] = {}
    for table in tables:
        inputs = [sizes[parent] for parent in table.inputs]
        match table.operation:
            case Data(pl.DataFrame() as frame):
                size = frame.estimated_size()
            case Scan(source) if source.files:
                size = sum(map(file_size, source.files))
            case Data(size=size):
                pass
            case Scan():
                size = float("inf")
            case Aggregate():
                size = min(inputs[0], SMALL_BYTES / 2)
            case Head(count):
                size = min(inputs[0], count * 1000)
            case Concat():
                size = sum(inputs)
            case Join(how="cross"):
                size = max(*inputs, inputs[0] * inputs[1] / 16)
            case Join(how="inner" | "left" | "right" | "full") | RangeJoin():
                size = max(inputs)
            case _:
                size = inputs[0]
        sizes[table] = size
    return sizes


def size_of(table: Table) -> float:
    return estimate_bytes(ancestry([table]))[table]


def file_size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:  # the scan will say so, and where
        return 0
