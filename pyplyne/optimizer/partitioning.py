"""Sorts, windows and aggregates a large table a part at a time.

A part fits in the processor's cache, where Polars' in-memory engine is several times quicker than its streaming one is
on the whole, and only a few parts' working memory is in use at once.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import polars as pl

from pyplyne.executor.partitions import Partitions
from pyplyne.executor.queries import Queries
from pyplyne.optimizer.group_local import GroupSteps, group_steps, starts_group_steps
from pyplyne.optimizer.plans import PassPlans
from pyplyne.plan import thresholds
from pyplyne.plan.lowering import Root
from pyplyne.plan.operations import Aggregate, Data, Sort, column
from pyplyne.plan.polars_internals import batches, dtype_of, frame_from_pieces
from pyplyne.plan.properties import is_row_local, schema_for
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import Table, place_of

_KEY_PARTS = 64
_MOST_RANGES = 256
_SAMPLES_PER_RANGE = 500


def run_by_parts(roots: list[Root], queries: Queries) -> list[Root]:
    if Rewrite.PARTITIONS in queries.withdrawn:
        return roots
    plans = PassPlans(roots, queries)
    for step in plans.each(lambda operation: isinstance(operation, Sort) or starts_group_steps(operation)):
        if isinstance(step.operation, Sort):
            if _is_whole_sort(plans, step):
                _sort_by_ranges(plans, step)
        else:
            # To put every row back in its place costs what the parts save, so that is done only to bound memory.
            is_huge = plans.sizes[step] > thresholds.staged_table_bytes()
            used = plans.used(step)
            streams = isinstance(used, Aggregate) and not any(each.holds_values for each in used.measures.values())
            if (is_huge or not streams) and (steps := group_steps(plans, step, needs_aggregate=not is_huge)):
                _compute_by_keys(plans, steps)
    return plans.roots


def _is_whole_sort(plans: PassPlans, step: Table) -> bool:
    """Polars does better where a later `head` or filter lets it sort fewer rows."""
    sort, schema, asked = step.operation, step.inputs[0].schema, plans.asked[step]
    assert isinstance(sort, Sort)
    if not (asked.ordered and asked.thorough_readers and is_row_local(sort.keys, schema)):
        return False
    dtype = dtype_of(sort.keys[0], schema_for(sort.keys[0], schema))
    is_ranged = dtype.is_numeric() or dtype.is_temporal() or dtype in (pl.String, pl.Enum)
    return is_ranged and bool(sort.keys[0].meta.root_names())


def _sort_by_ranges(plans: PassPlans, step: Table) -> None:
    """Rows with equal first keys share a range and stay in order there, so ties are as in one sort."""
    sort = step.operation
    assert isinstance(sort, Sort)
    table, key = plans.input_of(step), sort.keys[0].to_physical()
    if not plans.is_large(table):
        return
    plans.queries.applied(Rewrite.RANGES, place=place_of(step))
    step, frame = plans.current(step), plans.frame(table, ordered=plans.asked[table].ordered)
    batch_rows = thresholds.batch_rows(len(frame.collect_schema()))
    spacing = max(1, batch_rows // 2 // _SAMPLES_PER_RANGE)
    sample = frame.select(key.gather_every(spacing)).collect().to_series().drop_nulls().sort()
    width = max(batch_rows // 2 // spacing, len(sample) // _MOST_RANGES, 1)
    bounds = sample.gather_every(width, width)

    def number(rows: pl.DataFrame) -> pl.Series:
        values = rows.select(key).to_series()
        found = bounds.search_sorted(values).cast(pl.Int32) * (-1 if sort.descending[0] else 1)
        return pl.select(pl.when(values.is_null()).then(len(bounds) + 1).otherwise(found)).to_series()

    parts = Partitions(frame.collect_schema(), number)
    for rows in batches(frame, batch_rows):
        parts.add(rows)
    within = sort
    if len(sort.keys) == 1 and bounds.dtype == pl.String:  # with a second key, Polars first copies the text together
        within = Sort((*sort.keys, pl.int_range(pl.len())), (*sort.descending, False))
    plans.replace(step, _stacked(parts, within, like=step, size=plans.sizes[step]))


def _compute_by_keys(plans: PassPlans, steps: GroupSteps) -> None:
    table = plans.input_of(steps.first, parses_again=True)
    if not plans.is_large(table):
        return
    plans.queries.applied(Rewrite.PARTITIONS, place=place_of(steps.first))
    last, keys = plans.current(steps.last), pl.struct(map(column, steps.keys))
    asked = plans.asked[last]
    frame = plans.frame(table, steps.columns_read(table, asked.columns)).with_row_index(steps.position)
    parts = Partitions(frame.collect_schema(), lambda rows: rows.select(keys.hash() % _KEY_PARTS).to_series())
    # Polars streams an aggregate well until its groups outgrow the cache. A window holds all the rows in any case.
    least = thresholds.MANY_GROUPS * (20 if len(steps.operations) == 1 else 1)
    batch_rows = thresholds.batch_rows(len(parts.schema))
    least = min(least, max(thresholds.MANY_GROUPS, batch_rows // 20))
    for rows in batches(frame, batch_rows):
        if not parts.height and rows.select(keys).n_unique() < least:
            plans.queries.note("there are too few groups, so they are computed together")
            return
        parts.add(rows)
    query = partial(steps.query, table, asked.columns)
    span = max(batch_rows, parts.height // _MOST_RANGES)
    results = Partitions(query(frame).collect_schema(), lambda rows: rows[steps.position] // span)
    for rows in _computed_together(parts, query):
        results.add(rows)
    order = Sort((column(steps.position),), (False,), stable=False) if asked.ordered else None
    plans.replace(last, _stacked(results, order, like=last, size=plans.sizes[last]))


def _computed_together(parts: Partitions, query: Callable[[pl.LazyFrame], pl.LazyFrame]) -> Iterator[pl.DataFrame]:
    """Two at once, as one keeps the cores busy only some of the time."""
    numbers = parts.numbers()
    with ThreadPoolExecutor(2) as pool:
        for start in range(0, len(numbers), 8):
            for pieces in pool.map(lambda number: list(parts.computed(number, query)), numbers[start : start + 8]):
                yield from pieces


def _stacked(parts: Partitions, step: Sort | None, like: Table, size: float) -> Table:
    """The parts one after the other. Each is sorted only when its reader gets to it."""
    numbers = parts.numbers()

    def pieces() -> Iterator[pl.DataFrame]:
        for number in numbers:
            yield from parts.computed(number, step.apply if step else pl.LazyFrame.lazy)

    return Table(Data(frame_from_pieces(pieces, parts.schema), parts, size), schema=like.schema)
