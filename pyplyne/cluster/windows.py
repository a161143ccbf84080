"""Windows over partitions that each hold whole groups."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from pyplyne.cluster.exchange import Exchange
from pyplyne.cluster.partitions import Partition, Partitioned
from pyplyne.executor.queries import Queries
from pyplyne.optimizer.plans import PassPlans
from pyplyne.optimizer.rankings import add_candidates
from pyplyne.plan.lowering import Root
from pyplyne.plan.operations import Project, Window, column
from pyplyne.plan.properties import is_row_local
from pyplyne.plan.table import Table


def with_candidates(roots: Sequence[Root]) -> list[Root]:
    """Where a window picks each group's top rows, each partition first picks its own."""
    plans = PassPlans(list(roots), Queries())
    for step in plans.each(lambda operation: isinstance(operation, Project) and bool(operation.windows)):
        add_candidates(plans, step)
    return plans.roots


def groups_of(window: Window, schema: pl.Schema) -> tuple[str, ...]:
    return window.by if is_row_local((key for key, _ in window.order or ()), schema) else ()


def positions_in(tables: list[Table]) -> dict[tuple[Table, str], tuple[str, ...]]:
    """The working columns that number all rows, but only so that a window can order each group's, with its keys."""
    found = {}
    for table in tables:
        for window in table.operation.windows.values() if isinstance(table.operation, Project) else ():
            for name, expression in window.position.items():
                step = table.inputs[0]
                while step.inputs and not (isinstance(step.operation, Project) and name in step.operation.columns):
                    step = step.inputs[0]
                if isinstance(step.operation, Project) and step.operation.columns[name].meta.eq(expression):
                    found[step, name] = groups_of(window, table.inputs[0].schema)
    return found


def over_partitions(operation: Project, rows: Partitioned, exchange: Exchange) -> Partitioned:
    """A window that Polars groups takes about 100 bytes a row, so one over a single large group is done by itself."""
    windows = {
        name: window
        for name, window in operation.windows.items()
        if name in operation.columns and frozenset(window.by) == rows.keys
    }
    partitions = []
    for each in rows.partitions:
        frames, columns, files = [each.frame], dict(operation.columns), list(each.files)
        for name, window in windows.items() if each.is_one_group else ():
            columns[name] = column(own := exchange.new_name())
            values = _over_one_group(window, each.frame, own, exchange.new_name())
            stored = exchange.stored(Partitioned.single(values, 0)).merged()
            frames, files = frames + stored.frames, files + stored.files
        frame = replace(operation, columns=columns).apply(pl.concat(frames, how="horizontal"))
        partitions.append(Partition(frame, each.size, files, each.is_one_group))
    return replace(rows, partitions=partitions, is_cheap=False)


def _over_one_group(window: Window, frame: pl.LazyFrame, name: str, row: str) -> pl.LazyFrame:
    if not window.order:
        return frame.with_columns(window.function.alias(name)).select(name)
    keys, descending = zip(*window.order, strict=True)
    ordered = frame.with_row_index(row).sort(keys, descending=descending, nulls_last=True, maintain_order=True)
    return ordered.select(row, window.function.alias(name)).sort(row).select(name)
