"""From plans to Polars queries, cut where one query would be too much for Polars' optimiser."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import polars as pl

from pyplyne.plan import thresholds
from pyplyne.plan.demand import Demand, demands, pruned
from pyplyne.plan.operations import Concat, Join, Project, Scan, column
from pyplyne.plan.properties import estimate_bytes
from pyplyne.plan.table import PASSING, Table, ancestry, rewrite


class Root(NamedTuple):
    table: Table
    columns: Collection[str]
    ordered: bool = True

    @classmethod
    def whole(cls, table: Table) -> "Root":
        return cls(table, table.schema.names())


# Computes the frame at a cut, given the reason and its rough size in bytes.
Cutter = Callable[[pl.LazyFrame, str, float], pl.LazyFrame]


def bare(tables: Sequence[Table]) -> list[Table]:
    """The plans without the steps that only pass their input on."""
    return rewrite(tables, lambda table: table.inputs[0] if isinstance(table.operation, PASSING) else None)


def replaced(roots: Sequence[Root], replacements: Mapping[Table, Table]) -> list[Root]:
    """A replacement needs only the columns that are asked of it."""
    tables = rewrite((root.table for root in roots), known=replacements)
    return [root._replace(table=table) for table, root in zip(tables, roots, strict=True)]


def lower(roots: Sequence[Root], cut: Cutter | None = None) -> list[pl.LazyFrame]:
    """One query for each root, sharing the frames of shared tables."""
    tables = ancestry(root.table for root in roots)
    asked = demands(tables, roots)
    frames: dict[Table, pl.LazyFrame] = {}
    depths: dict[Table, int] = {}
    paths: dict[Table, int] = {}
    sizes = cache(lambda: estimate_bytes(tables))  # it looks at every input file, and most plans never ask
    shared = worth_sharing(tables, asked)
    for table in tables:
        frames[table] = _frame(table, [frames[parent] for parent in table.inputs], asked[table])
        depths[table] = 1 + max((depths[parent] for parent in table.inputs), default=0)
        # Only a table that is read twice makes paths multiply.
        paths[table] = max(asked[table].readers > 1, sum(paths[parent] for parent in table.inputs))
        too_branched = paths[table] > thresholds.PLAN_PATHS and asked[table].readers > 1
        if cut and (too_branched or depths[table] > thresholds.PLAN_DEPTH):
            frame = only(frames[table], table, asked[table].columns)
            frames[table] = cut(frame, "too branched" if too_branched else "too deep", sizes()[table])
            depths[table] = paths[table] = 1
        elif table in shared and sizes()[table] > thresholds.SHARED_TABLE_BYTES:
            frames[table] = only(frames[table], table, asked[table].columns).cache()
    return [only(frames[table], table, columns or asked[table].columns) for table, columns, _ in roots]


def worth_sharing(tables: list[Table], asked: dict[Table, Demand]) -> set[Table]:
    """Left to itself, Polars often computes a table once for each reader, in the hope that their filters spare work."""
    parsed, joined, shared = set[Table](), set[Table](), set[Table]()
    for table in tables:
        operation, demand = table.operation, asked[table]
        if (isinstance(operation, Scan) and operation.source.parses_text) or not parsed.isdisjoint(table.inputs):
            parsed.add(table)
        if isinstance(operation, Join) or not joined.isdisjoint(table.inputs):
            joined.add(table)
        wanted_whole = table.inputs and demand.thorough_readers >= (1 if table in joined else 2)
        if demand.readers > 1 and (table in parsed or wanted_whole):
            shared.add(table)
    return shared


def _frame(table: Table, inputs: list[pl.LazyFrame], demand: Demand) -> pl.LazyFrame:
    operation = pruned(table.operation, demand.columns)
    if isinstance(operation, Scan):
        return only(
            operation.source.scan([name for name in table.schema if name in demand.columns]), table, demand.columns
        )
    if isinstance(operation, Concat):
        inputs = [only(frame, table, demand.columns) for frame in inputs]
    frame = operation.apply(*inputs, ordered=demand.ordered)
    # A replaced column whose old value was never read would otherwise move to the end.
    replaces = isinstance(operation, Project) and any(name in table.inputs[0].schema for name in operation.columns)
    return only(frame, table, demand.columns) if replaces else frame


def only(frame: pl.LazyFrame, table: Table, columns: Collection[str]) -> pl.LazyFrame:
    wanted = set(columns)
    return frame.select(column(name) for name in table.schema if name in wanted) if wanted else frame
