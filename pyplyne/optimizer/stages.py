"""Keeps memory flat where several branches read one very large table.

Polars feeds such branches one after the other, and holds the table's rows in the meantime.
"""

from pyplyne.executor.queries import Queries
from pyplyne.executor.spilling import Spill
from pyplyne.optimizer.plans import kept
from pyplyne.plan import thresholds
from pyplyne.plan.demand import Demand, demands
from pyplyne.plan.lowering import Root, replaced
from pyplyne.plan.operations import Aggregate, Data, Scan
from pyplyne.plan.properties import estimate_bytes, reads_rows_lazily
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import Table, ancestry, place_of


def run_in_stages(roots: list[Root], queries: Queries) -> list[Root]:
    """Computes the aggregates of such a table one at a time. Text is parsed only once, into a temporary file."""
    while True:
        if not reads_rows_lazily(*(root.table for root in roots)):
            return roots
        tables = ancestry(root.table for root in roots)
        sizes = estimate_bytes(tables)
        if max(sizes.values()) <= thresholds.staged_table_bytes():
            return roots
        asked = demands(tables, roots)
        shared = {
            t
            for t in tables
            if asked[t].readers > 1 and t.rows is None and thresholds.staged_table_bytes() < sizes[t] < float("inf")
        }
        below: set[Table] = set()
        for table in tables:
            if table in shared or not below.isdisjoint(table.inputs):
                below.add(table)
        aggregate = next((table for table in tables if table in below and isinstance(table.operation, Aggregate)), None)
        if aggregate is None:
            return roots
        first = next(table for table in ancestry([aggregate]) if table in shared)
        if any(isinstance(t.operation, Scan) and t.operation.source.parses_text for t in ancestry([first])):
            queries.applied(Rewrite.PARSED_ONCE, place=place_of(first))
            roots = replaced(roots, {first: _spilled(first, asked[first], sizes[first], queries)})
        else:
            queries.applied(Rewrite.STAGED_AGGREGATE, place=place_of(aggregate))
            frame = queries.frame_of(Root(aggregate, asked[aggregate].columns, asked[aggregate].ordered))
            roots = replaced(roots, {aggregate: Table(kept(frame, queries), schema=aggregate.schema)})


def _spilled(table: Table, demand: Demand, size: float, queries: Queries) -> Table:
    spill = Spill()
    queries.run_as_given([Root(table, demand.columns, demand.ordered)], [spill.sink])
    return Table(Data(spill.scan(), spill, size), schema=table.schema)
