"""Finds the best keys of each group from those columns alone, and only then fetches the rows that have them.

Memory then grows with the number of groups and not of rows, and only the fetched rows are sorted.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import polars as pl

from pyplyne.executor.queries import Queries
from pyplyne.optimizer.partials import derived
from pyplyne.optimizer.plans import PassPlans
from pyplyne.optimizer.rankings import add_candidates, may_rank
from pyplyne.plan import thresholds
from pyplyne.plan.candidates import Candidates
from pyplyne.plan.lowering import Root
from pyplyne.plan.operations import Opaque, column, unused_name
from pyplyne.plan.polars_internals import batches
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import Table, place_of

_TRIAL_BATCHES = 8


def fetch_rows_late(roots: list[Root], queries: Queries) -> list[Root]:
    if Rewrite.LATE_ROWS in queries.withdrawn:
        return roots
    plans = PassPlans(roots, queries)
    for step in plans.each(lambda operation: may_rank(operation) or isinstance(operation, Candidates)):
        if candidates := step if isinstance(step.operation, Candidates) else add_candidates(plans, step):
            table = plans.input_of(candidates)
            plans.replace(
                plans.current(candidates), _fetched(plans, candidates, table) if plans.is_large(table) else table
            )
    return plans.roots


def _fetched(plans: PassPlans, candidates: Table, table: Table) -> Table:
    assert isinstance(candidates.operation, Candidates)
    plans.queries.applied(Rewrite.LATE_ROWS, place=place_of(candidates))
    rows_at_once = thresholds.batch_rows(2 * len(candidates.operation.columns))  # several are held at a time
    pieces = batches(plans.frame(table, candidates.operation.columns, ordered=False), rows_at_once)
    first = next(pieces, None)
    if first is None:
        return table
    step = _simplified(candidates.operation, first)
    best = _best(step, (piece.select(step.expressions()) for piece in chain([first], pieces)))
    if best is None:
        plans.queries.note("too few rows can be dropped, so all are fetched")
        return table
    # A test that Polars can make while it decodes a file. Two keys with one hash only let another row through.
    key = pl.struct(step.expressions()).hash()
    is_best = key.is_in(best.select(key).to_series().implode())
    fetch = Opaque("candidates", lambda frame: frame.filter(is_best), frozenset(step.columns))
    return derived(fetch, table, like=candidates)


def _simplified(step: Candidates, sample: pl.DataFrame) -> Candidates:
    """Later keys only break ties. If the first has few, its extreme is far quicker to find than a sort."""
    if step.count > 1 or len(step.keys) == 1 or not step.has_extreme(sample.schema):
        return step
    first = replace(step, keys=step.keys[:1], descending=step.descending[:1])
    sample = sample.head(50_000)
    return first if sample.select(first.expressions()).n_unique() > 0.9 * sample.height else step


def _best(step: Candidates, pieces: Iterator[pl.DataFrame]) -> pl.DataFrame | None:
    """None if it would drop too few rows to pay, or the keys outgrow the memory budget."""
    held: list[pl.DataFrame] = []
    limits, seen = None, 0
    for number, piece in enumerate(pieces):
        seen += piece.height
        held.append(piece if limits is None else _within(limits, piece, step))
        # Waiting until the rows held have multiplied keeps the work linear, however many groups there are.
        if number and sum(map(len, held[1:])) < 2 * len(held[0]):
            continue
        best = step.best(pl.concat(held).lazy()).collect()
        held = [best.select(step.expressions())]
        if number >= _TRIAL_BATCHES and len(best) > seen * (1 - thresholds.DROPPED_SHARE / 5):
            return None
        if best.estimated_size() > thresholds.room_for_groups():
            return None
        if step.by and not step.is_extreme(piece.schema):  # the first key of each full group's worst row
            limits = best.filter(pl.last() == step.count - 1).select(map(column, (*step.by, step.keys[0])))
    best = step.best(pl.concat(held).lazy()).collect() if len(held) > 1 else held[0]
    return best if len(best) <= seen * (1 - thresholds.DROPPED_SHARE) else None


def _within(limits: pl.DataFrame, rows: pl.DataFrame, step: Candidates) -> pl.DataFrame:
    """Without the rows that are already beaten, which is most of them unless they come worst first."""
    key, name = column(step.keys[0]), unused_name(rows.columns)
    limit, by = column(name), list(map(column, step.by))
    paired = rows.lazy().join(limits.lazy().rename({step.keys[0]: name}), on=by, how="left", nulls_equal=True)
    is_beaten = key < limit if step.descending[0] else key > limit
    return paired.filter(is_beaten.ne_missing(True)).drop(name).collect()
