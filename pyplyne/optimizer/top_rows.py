"""Finds the top groups without keeping rows in order on the way there, provided that none of them tie.

Order only serves to break ties, and keeping it through joins and groups can cost a third of a query. A tie
makes the query fail, and the pass is then run again without this rewrite.
"""

from dataclasses import replace

import polars as pl

from pyplyne.executor.queries import Queries
from pyplyne.optimizer.partials import derived
from pyplyne.plan import thresholds
from pyplyne.plan.demand import demands, unique_key
from pyplyne.plan.lowering import Root
from pyplyne.plan.operations import Filter, Head, Sort
from pyplyne.plan.polars_internals import dtype_of
from pyplyne.plan.properties import estimate_bytes, is_row_local
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import Table, ancestry, place_of, rewrite

MOST_ROWS = 1000


def find_top_rows_unordered(roots: list[Root], queries: Queries) -> list[Root]:
    def unordered(table: Table) -> Table | None:
        head, ranked = table.operation, table.inputs[0] if table.inputs else table
        sort = ranked.operation
        if not (isinstance(head, Head) and isinstance(sort, Sort) and head.count <= MOST_ROWS and _is_worth_it(ranked)):
            return None
        queries.applied(Rewrite.TOP_ROWS, place=place_of(table))
        keys = pl.struct(key.alias(str(position)) for position, key in enumerate(sort.keys))
        no_ties = (-keys.is_duplicated().cast(pl.Int8)).cast(pl.UInt8) == 0  # -1 fails the cast
        top = derived(replace(sort, stable=False), ranked.inputs[0], like=ranked)
        for step in (Head(head.count + 1), Filter(no_ties), head):
            top = derived(step, top, like=table)
        return top

    if Rewrite.TOP_ROWS in queries.withdrawn:
        return roots
    tables = rewrite((root.table for root in roots), unordered)
    return [root._replace(table=table) for root, table in zip(roots, tables, strict=True)]


def _is_worth_it(ranked: Table) -> bool:
    """Amounts of money seldom tie, where counts often do."""
    [groups], keys = ranked.inputs, ranked.operation.expressions()
    if not unique_key(groups) or not is_row_local(keys, groups.schema):
        return False
    amounts = any(dtype_of(key, groups.schema).base_type() in (pl.Float64, pl.Decimal) for key in keys)
    tables = ancestry([ranked])
    ordered = demands(tables, [Root.whole(ranked)])[groups].ordered
    return amounts and ordered and max(estimate_bytes(tables).values()) > thresholds.LARGE_TABLE_BYTES
