"""Groups by integer codes in place of text, where several aggregates read a table that has to be kept for them anyway.

Each text is then hashed once. Several keys become one integer, which Polars groups by twice as fast.
"""

from collections import Counter
from dataclasses import replace
from math import prod
from typing import NamedTuple

import polars as pl

from pyplyne.executor.queries import Queries
from pyplyne.optimizer.partials import carrying, derived
from pyplyne.optimizer.plans import PassPlans
from pyplyne.plan import thresholds
from pyplyne.plan.demand import renames
from pyplyne.plan.lowering import Root
from pyplyne.plan.operations import Aggregate, Project, column, unused_name
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import Table, place_of

_SAMPLE_ROWS = 100_000


class _CodedReader(NamedTuple):
    """An aggregate of the shared table."""

    steps: list[Table]  # row by row, and then the aggregate
    keys: dict[str, str]  # those that are columns of the shared table, with their names there


def group_by_codes(roots: list[Root], queries: Queries) -> list[Root]:
    if Rewrite.KEY_CODES in queries.withdrawn:
        return roots
    plans, tried = PassPlans(roots, queries), set()
    for aggregate in plans.each(lambda operation: isinstance(operation, Aggregate) and operation.keys):
        table = _steps_to(plans, aggregate)[0].inputs[0]
        if table not in tried and plans.is_kept_anyway(table):
            tried.add(table)
            _encode(plans, table)
    return plans.roots


def _steps_to(plans: PassPlans, aggregate: Table) -> list[Table]:
    steps = [aggregate]
    while plans.asked[before := steps[0].inputs[0]].readers == 1 and plans.is_by_row(before):
        steps.insert(0, before)
    return steps


def _reader(steps: list[Table]) -> _CodedReader:
    assert isinstance(steps[-1].operation, Aggregate)
    keys = {key: key for key in steps[-1].operation.keys}
    for step in reversed(steps):
        if isinstance(step.operation, Project):
            old_names = {new: old for old, new in renames(step).items()}
            keys = {key: old_names[name] for key, name in keys.items() if name in old_names}
    return _CodedReader(steps, keys)


def _encode(plans: PassPlans, table: Table) -> None:
    runs = (_steps_to(plans, each) for each in plans.tables if isinstance(each.operation, Aggregate))
    readers = [_reader(steps) for steps in runs if steps[0].inputs[0] is table]
    uses = Counter(name for reader in readers for name in reader.keys.values() if table.schema[name] == pl.String)
    texts = [name for name in uses if uses[name] > 1]
    if not (texts and plans.is_cheap(table, parses_again=True)):
        return
    plans.queries.applied(Rewrite.KEY_CODES, place=place_of(table))
    sample = plans.frame(table, texts).head(_SAMPLE_ROWS).collect()
    texts = [name for name in texts if sample[name].n_unique() <= sample.height * (1 - thresholds.DROPPED_SHARE / 5)]
    if not texts:
        return
    # Polars forgets a dictionary once no column has its type.
    dictionaries = {name: pl.Series(dtype=pl.Categorical(pl.Categories.random())) for name in texts}
    taken = {name for reader in readers for step in (table, *reader.steps) for name in step.schema}
    codes = {name: unused_name(taken, f"__code{number}_") for number, name in enumerate(texts)}
    encodings = {codes[name]: column(name).cast(each.dtype).to_physical() for name, each in dictionaries.items()}
    coded = derived(Project(encodings, keep=True), table, like=table)
    groups = [_grouped(reader, coded, codes) for reader in readers]
    plans.replace(table, derived(Project({name: column(name) for name in table.schema}, keep=False), coded, like=table))
    for reader, grouped in zip(readers, groups, strict=True):
        last = reader.steps[-1]
        decodings = {
            key: _decoded(column(codes[name]), dictionaries[name]) for key, name in reader.keys.items() if name in codes
        }
        columns = {name: column(name) for name in last.schema} | decodings
        plans.replace(plans.current(last), derived(Project(columns, keep=False), grouped, like=last))
    plans.keep(coded)
    for grouped in groups:
        _pack_keys(plans, plans.current(grouped))


def _decoded(code: pl.Expr, dictionary: pl.Series) -> pl.Expr:
    """The expression holds on to the empty column, whose first value is null."""
    return code.cat.to(dictionary.dtype).fill_null(pl.lit(dictionary).first()).cast(pl.String)


def _grouped(reader: _CodedReader, table: Table, codes: dict[str, str]) -> Table:
    *steps, last = reader.steps
    assert isinstance(last.operation, Aggregate)
    for step in steps:
        table = derived(carrying(step.operation, codes.values()), table, like=step)
    keys = (codes.get(reader.keys[key], key) if key in reader.keys else key for key in last.operation.keys)
    return derived(replace(last.operation, keys=tuple(keys)), table, like=last)


def _pack_keys(plans: PassPlans, grouped: Table) -> None:
    """The keys become the digits of one number, with 0 for null."""
    aggregate, [table] = grouped.operation, grouped.inputs
    assert isinstance(aggregate, Aggregate)
    keys = aggregate.keys
    if len(keys) < 3 or not all(table.schema[key].is_integer() for key in keys):
        return
    ends = [pl.struct(least=column(key).min(), most=column(key).max()).alias(key) for key in keys]
    ranges = [
        (each["least"] or 0, each["most"] or 0) for each in plans.frame(table, keys).select(ends).collect().row(0)
    ]
    sizes = [most - least + 2 for least, most in ranges]
    if prod(sizes) >= 2**63 or any(abs(end) >= 2**62 for both in ranges for end in both):
        return
    name, packed, unpacked = unused_name({*table.schema, *grouped.schema}), pl.lit(0, pl.Int64), {}
    for place, (key, (least, _), size) in enumerate(zip(keys, ranges, sizes, strict=True)):
        packed = packed * size + (column(key).cast(pl.Int64) - (least - 1)).fill_null(0)
        digit = column(name) // prod(sizes[place + 1 :]) % size
        unpacked[key] = (pl.when(digit > 0).then(digit) + (least - 1)).cast(table.schema[key])
    table = derived(Project({name: packed}, keep=True), table, like=grouped)
    table = derived(replace(aggregate, keys=(name,)), table, like=grouped)
    plans.replace(grouped, derived(Project(unpacked, keep=True), table, like=grouped))
