"""Feeds several aggregates from one read of a large table, a batch at a time.

Polars would compute one of them and hold the table's rows for the others, or else read the table again for each.
"""

import polars as pl

from pyplyne.executor.queries import Queries
from pyplyne.optimizer.piecewise import Piecewise, Reduction, piecewise_from
from pyplyne.plan import thresholds
from pyplyne.plan.demand import Demand, demands
from pyplyne.plan.lowering import Root, lower, replaced
from pyplyne.plan.operations import Data
from pyplyne.plan.polars_internals import batches
from pyplyne.plan.properties import estimate_bytes, reads_rows_lazily
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import Table, ancestry, place_of, rewrite


def share_scans(roots: list[Root], queries: Queries) -> list[Root]:
    tables = ancestry(root.table for root in roots)
    sizes = estimate_bytes(tables)
    large = [table for table in tables if sizes[table] > thresholds.LARGE_TABLE_BYTES]
    asked = demands(tables, roots) if large else {}
    for table in large:
        if table in asked and asked[table].readers > 1 and reads_rows_lazily(table):
            pieces = piecewise_from(table, tables, asked, roots)
            if isinstance(pieces, Piecewise) and not pieces.sides:
                queries.applied(Rewrite.SHARED_SCAN, place=place_of(table), aggregates=len(pieces.reductions))
                roots = replaced(roots, _in_batches(table, asked[table], pieces.reductions, queries))
                tables = ancestry(root.table for root in roots)
                asked = demands(tables, roots)
    return roots


def _in_batches(table: Table, demand: Demand, reductions: list[Reduction], queries: Queries) -> dict[Table, Table]:
    """What replaces each aggregate. Nothing does if their groups outgrow the memory budget."""

    def partials(rows: pl.DataFrame) -> list[pl.DataFrame]:
        plans = rewrite((each.partial for each in reductions), known={table: Table(Data(rows), schema=table.schema)})
        return queries.collect(lower([Root(plan, plan.schema.names(), demand.ordered) for plan in plans]))

    frame = queries.frame_of(Root(table, demand.columns, demand.ordered))
    results = [[rows] for rows in partials(pl.DataFrame(schema=frame.collect_schema()))]
    room = thresholds.room_for_groups() / len(reductions)
    for batch in batches(frame, thresholds.batch_rows(len(demand.columns))):
        for reduction, pieces, rows in zip(reductions, results, partials(batch), strict=True):
            pieces.append(rows)
            is_long = sum(piece.height for piece in pieces) > max(thresholds.UNMERGED_ROWS, 2 * pieces[0].height)
            if is_long or sum(piece.estimated_size() for piece in pieces) > 2 * room:
                pieces[:] = [reduction.combined(pieces, demand.ordered)]
                if pieces[0].estimated_size() > room:
                    queries.note("the groups outgrow the memory budget, so each aggregate reads the table by itself")
                    return {}
    return {
        reduction.aggregate: reduction.merged(pieces) for reduction, pieces in zip(reductions, results, strict=True)
    }
