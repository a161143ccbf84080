"""Aggregates a large table by its join keys before the join, where only aggregates read the result.

The measures then see rows that the join would drop. If one of those fails, the pass is run again without this rewrite.
"""

from dataclasses import replace

from pyplyne.executor.queries import Queries
from pyplyne.optimizer.partials import Split, carrying, derived, split
from pyplyne.plan import thresholds
from pyplyne.plan.demand import (
    ORDER_BLIND_MEASURES,
    Demand,
    columns_in,
    columns_read,
    demands,
    pruned,
    renames,
)
from pyplyne.plan.lowering import Root, replaced
from pyplyne.plan.operations import Aggregate, Filter, Join, Measure, Operation, Project, column
from pyplyne.plan.properties import estimate_bytes, is_row_local
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import Table, ancestry, place_of


def aggregate_early(roots: list[Root], queries: Queries) -> list[Root]:
    if Rewrite.EARLY_AGGREGATION in queries.withdrawn:
        return roots
    tables = ancestry(root.table for root in roots)
    joins = [t for t in tables if isinstance(t.operation, Join) and t.operation.how in ("inner", "left")]
    sizes = estimate_bytes(tables) if joins else {}
    for join in reversed(joins):
        facts, other = join.inputs
        # A filter on the other table would drop most rows before they are aggregated at all.
        filtered = any(isinstance(table.operation, Filter) for table in ancestry([other]))
        pays = sizes[facts] > max(thresholds.LARGE_TABLE_BYTES, thresholds.JOIN_SIZE_RATIO * sizes[other])
        if pays and not filtered and join in tables and (replacements := _rewritten(join, tables, roots)):
            queries.applied(Rewrite.EARLY_AGGREGATION, place=place_of(join))
            roots = replaced(roots, replacements)
            tables = ancestry(root.table for root in roots)
    return roots


def _rewritten(join: Table, tables: list[Table], roots: list[Root]) -> dict[Table, Table] | None:
    """Replacements for the aggregates that read it."""
    assert isinstance(join.operation, Join)
    facts, other = join.inputs
    asked = demands(tables, roots)
    found = _readers(join, tables, asked)
    if not found or any(root.table in found[0] for root in roots) or not any(s.partial for s in found[1].values()):
        return None
    steps, splits = found
    # What the steps need apart from the measures' arguments must be no finer than the keys.
    needed: dict[Table, set[str]] = {step: set() for step in steps}
    for table in splits:
        needed[table.inputs[0]].update(_keys(table))
    for step in reversed(steps[1:]):
        read = columns_read(_only(step.operation, needed[step]), needed[step])
        needed[step.inputs[0]].update(step.inputs[0].schema if read is None else read)
    # Equal floats can still be told apart, as 0.0 and -0.0 are.
    exact_keys = {key for key in join.operation.left_keys if not facts.schema[key].is_float()}
    if not needed[join] & facts.schema.keys() <= exact_keys:
        return None
    partials: dict[str, Measure] = {}
    for parts in splits.values():
        partials |= parts.partial
    unique, aliases = _without_repeats(partials)
    early = derived(Aggregate(join.operation.left_keys, unique, complete=False), facts, like=join)
    rebuilt = {join: derived(join.operation, early, other, like=join)}
    for step in steps[1:]:
        operation = carrying(_only(step.operation, needed[step]), unique)
        rebuilt[step] = derived(operation, rebuilt[step.inputs[0]], like=step)
    return {
        table: parts._replace(
            merging={name: replace(measure, argument=column(aliases[name])) for name, measure in parts.merging.items()}
        ).merge(Aggregate(_keys(table), {}), rebuilt[table.inputs[0]], table)
        for table, parts in splits.items()
    }


def _only(operation: Operation, wanted: set[str]) -> Operation:
    if not isinstance(operation, Project):
        return operation
    return replace(operation, columns={name: e for name, e in operation.columns.items() if name in wanted})


def _keys(table: Table) -> tuple[str, ...]:
    assert isinstance(table.operation, Aggregate)
    return table.operation.keys


def _readers(
    join: Table, tables: list[Table], asked: dict[Table, Demand]
) -> tuple[list[Table], dict[Table, Split]] | None:
    """The join and the row-by-row steps after it, and the aggregates that they all end in."""
    assert isinstance(join.operation, Join)
    facts = join.inputs[0]
    intact = {join: set(facts.schema)}  # the columns that are still the large table's own
    splits: dict[Table, Split] = {}
    for table in tables:
        if intact.keys().isdisjoint(table.inputs):
            continue
        operation, parent = pruned(table.operation, asked[table].columns), table.inputs[0]
        if isinstance(operation, Aggregate):
            measures = operation.measures.values()
            read = columns_in(measure.argument for measure in measures)
            suits = (
                read is not None and read <= intact[parent] and all(m.kind in ORDER_BLIND_MEASURES for m in measures)
            )
            parts = split(operation, parent.schema, f"__part{len(splits)}_") if suits else None
            if parts is None:
                return None
            splits[table] = parts
        elif not (isinstance(operation, Filter | Project) and is_row_local(operation.expressions(), parent.schema)):
            return None
        elif isinstance(operation, Project):
            intact[table] = {old for old, new in renames(table).items() if old == new} & intact[parent]
        else:
            intact[table] = intact[parent]
    return (list(intact), splits) if splits else None


def _without_repeats(measures: dict[str, Measure]) -> tuple[dict[str, Measure], dict[str, str]]:
    """Each different measure once, and for each name the one that it equals."""
    unique: dict[str, Measure] = {}
    aliases = {}
    for name, measure in measures.items():
        equal = (
            known for known, m in unique.items() if m.kind == measure.kind and m.argument.meta.eq(measure.argument)
        )
        aliases[name] = next(equal, name)
        unique.setdefault(aliases[name], measure)
    return unique, aliases
