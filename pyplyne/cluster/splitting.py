"""Runs a plan step by step over partitions. A step that isn't known to allow that gets all its rows in one task."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from pyplyne.cluster import sizes
from pyplyne.cluster.exchange import Exchange, partition_count
from pyplyne.cluster.joins import Matching, PartitionedJoin
from pyplyne.cluster.partitions import OrderKey, Partitioned
from pyplyne.cluster.scans import split_rows, split_source
from pyplyne.cluster.tasks import TaskRunner
from pyplyne.cluster.windows import groups_of, over_partitions, positions_in, with_candidates
from pyplyne.optimizer.partials import split
from pyplyne.plan import thresholds
from pyplyne.plan.candidates import Candidates
from pyplyne.plan.demand import demands, pruned, renames
from pyplyne.plan.lowering import Root
from pyplyne.plan.operations import (
    Aggregate,
    Concat,
    Data,
    Distinct,
    Filter,
    Head,
    Opaque,
    Operation,
    Project,
    Scan,
    Sort,
    column,
)
from pyplyne.plan.polars_internals import dtype_of
from pyplyne.plan.properties import is_row_local, is_volatile, schema_for
from pyplyne.plan.table import Table, ancestry, place_of

_STEPS = {
    Aggregate: "aggregate",
    Project: "window",
    Candidates: "window",
    Filter: "filter",
    Scan: "scan",
    Data: "table",
}


def can_move(table: Table) -> bool:
    """Databases and buckets need credentials, and Python functions may have effects or read the program's state."""
    match table.operation:
        case Scan(source):
            return bool(source.files)
        case Data():
            return table.rows is not None
    return not is_volatile(table.operation)


class Splitter:
    """Rounds of tasks run as the plan is walked, so each choice can go by the sizes that the last one found."""

    def __init__(self, roots: Sequence[Root], tasks: TaskRunner, note: Callable[[str], None]) -> None:
        self.roots, self._say = with_candidates(roots), note
        self.tables = ancestry(root.table for root in self.roots)
        self.asked = demands(self.tables, self.roots)
        self.exchange = Exchange(tasks, {name for table in self.tables for name in table.schema})
        self.sources = {table: self._source(table) for table in self.tables if not table.inputs and can_move(table)}
        self.positions = positions_in(self.tables)

    def is_worthwhile(self) -> bool:
        """Files can't hold Python objects, nor the height of a table with no columns."""
        is_storable = all(table.schema and pl.Object not in table.schema.values() for table in self.tables)
        spilled = (table.operation.size for table in self.tables if isinstance(table.operation, Data))
        known = [*(source.size for source in self.sources.values()), *filter(math.isfinite, spilled)]
        return is_storable and max(known, default=0) > sizes.PARTITION_BYTES

    def run(self) -> list[tuple[pl.LazyFrame, bool]]:
        """For each root, the query that gathers its rows, and whether a worker may run that."""
        done: dict[Table, Partitioned] = {}
        depths: dict[Table, int] = {}
        read = {parent for table in self.tables for parent in table.inputs}
        for table in self.tables:
            demand, result = self.asked[table], self._step(table, [done[parent] for parent in table.inputs])
            result = (result if demand.ordered else result.without_order()).keeping(self._columns(table))
            depths[table] = 1 + max((depths[parent] for parent in table.inputs), default=0)
            is_shared = demand.readers > 1 and not result.is_cheap
            if is_shared or depths[table] > thresholds.PLAN_DEPTH / 2 or (table in read and not result.is_movable):
                result, depths[table] = self.exchange.stored(result), 0
            done[table] = result.shared() if demand.readers > 1 else result
        queries = []
        for table, columns, ordered in self.roots:
            result = done[table] if ordered else done[table].without_order()
            result = result.keeping([name for name in self._columns(table) if name in columns or not columns])
            queries.append((self.exchange.whole(self._in_sequence(table, result)), result.is_movable))
        return queries

    def _columns(self, table: Table) -> list[str]:
        return [name for name in table.schema if name in self.asked[table].columns]

    def _note(self, table: Table, text: str) -> None:
        operation = table.operation
        if isinstance(operation, Opaque):
            step = operation.label.partition("(")[0]
        elif isinstance(operation, Scan):
            step = f"scan of {operation.source.label}"
        else:
            step = "join" if Matching.of(operation) else _STEPS.get(type(operation), type(operation).__name__.lower())
        self._say(f"the {step}{place_of(table)} {text}")

    def _source(self, table: Table) -> Partitioned:
        columns = self._columns(table)
        if isinstance(table.operation, Scan):
            return split_source(table.operation.source, columns)
        assert table.rows is not None
        return split_rows(table.rows.select(map(column, columns)))

    def _step(self, table: Table, inputs: list[Partitioned]) -> Partitioned:
        operation = pruned(table.operation, self.asked[table].columns)
        if (source := self.sources.get(table)) is not None:
            if not source.is_small:
                count = len(source.partitions)
                self._note(
                    table, f"is split into {count} partitions" if count > 1 else "is one task: it has no row groups"
                )
            return source
        if not can_move(table):
            self._note(table, "runs in this process, as it calls Python, is random or doesn't read local files")
            return replace(self._in_one_task(table, operation, inputs), is_movable=False)
        if all(each.is_small and len(each.partitions) == 1 for each in inputs):
            return self._in_one_task(table, operation, inputs)
        outcome = self._split(table, operation, inputs)
        if isinstance(outcome, Partitioned):
            return outcome
        self._note(table, f"is one task, as {outcome}")
        return self._in_one_task(table, operation, inputs)

    def _in_one_task(self, table: Table, operation: Operation, inputs: list[Partitioned]) -> Partitioned:
        if isinstance(operation, Scan):
            return Partitioned.single(operation.source.scan(self._columns(table)), 0)
        if isinstance(operation, Concat):
            inputs = [each.keeping(self._columns(table)) for each in inputs]
        frames = [self.exchange.whole(self._in_sequence(table, each)) for each in inputs]
        frame = operation.apply(*frames, ordered=self.asked[table].ordered)
        return Partitioned.single(frame, sum(each.size for each in inputs))

    def _in_sequence(self, table: Table, rows: Partitioned) -> Partitioned:
        result = self.exchange.in_sequence(rows)
        if rows.order and len(result.partitions) > 1:
            self._say(f"the rows{place_of(table)} are put in order in {len(result.partitions)} ranges")
        return result

    def _split(self, table: Table, operation: Operation, inputs: list[Partitioned]) -> Partitioned | str:
        """Or else why not."""
        rows, schema = inputs[0], table.inputs[0].schema
        if matching := Matching.of(operation):
            ordered = [self.asked[each].ordered for each in (*table.inputs, table)]
            join = PartitionedJoin(matching, ordered, self.exchange, partial(self._note, table))
            return join.run(*inputs) or "it has no equal keys, and no small side that could go to every task"
        match operation:
            case Filter() if is_row_local(operation.expressions(), schema):
                return rows.map(operation.apply)
            case Filter():
                return "it looks at all rows"
            case Project():
                return self._project(table, operation, rows)
            case Aggregate():
                return self._aggregate(table, operation, rows)
            case Distinct(keys, keep):
                if keep != "none" and not rows.has_together(keys):
                    rows = self._with_best_keys(table, rows, keys) if keep == "first" else rows
                    self._note(table, "first drops each partition's own repeats")
                    rows = self.exchange.bounded(rows).sorted().map(operation.apply)
                return self._together(table, rows, keys).sorted().map(operation.apply)
            case Candidates():
                self._note(table, "first keeps each partition's own top rows")
                return self.exchange.bounded(rows).map(operation.apply)
            case Sort():
                return self._sort(operation, rows, schema)
            case Head(count):
                if rows.order:
                    self._note(table, "first takes each partition's own top rows")
                    rows = self._in_sequence(table, rows.sorted().map(operation.apply))
                return Partitioned.single(operation.apply(pl.concat(rows.frames)), min(rows.size, count * 1000))
            case Concat():
                parts = [self._in_sequence(table, each.keeping(self._columns(table))) for each in inputs]
                return Partitioned([partition for each in parts for partition in each.partitions])
            case Opaque(row_by_row=True, reads=reads):
                rows = self._in_sequence(table, rows) if reads is None else rows  # it would drop working columns
                return replace(rows.map(operation.apply), has_ties=True, keys=None)
        return "it isn't known to work on a part of the rows"

    def _with_best_keys(self, table: Table, rows: Partitioned, keys: Sequence[str]) -> Partitioned:
        """Only the rows that lead their group by the first sort key, if finding those moves far fewer bytes."""
        if rows.is_sorted or not (keys and rows.is_cheap) or rows.is_small:
            return rows
        (name, descending), schema = rows.order[0], rows.schema()
        leaders = Candidates(tuple(keys), (name,), (descending,), 1)
        is_flat = not any(schema[key].is_nested() or schema[key] == pl.Null for key in keys)
        if not (is_flat and leaders.is_extreme(schema) and len(schema) >= 2 * len(leaders.columns)):
            return rows
        best = self.exchange.stored(Partitioned(rows.shared().map(leaders.best).partitions))
        if not best.is_small:
            best = self.exchange.by_hash(best, keys, partition_count(best.size), ordered=False)
        best = self.exchange.stored((best.merged() if best.keys is None else best).map(leaders.best))
        if not best.is_small:
            return rows
        self._note(table, "first finds each group's best key, and reads the rows again for those")
        found, on = best.merged().frames[0], leaders.expressions()
        return self.exchange.stored(
            rows.map(lambda frame: frame.join(found, on=on, how="semi", nulls_equal=True, maintain_order="left"))
        )

    def _together(self, table: Table, rows: Partitioned, keys: Sequence[str]) -> Partitioned:
        """With all of a group's rows in one partition."""
        if rows.has_together(keys):
            return rows
        if rows.is_small:
            return replace((self.exchange.rereadable(rows)).merged(), keys=frozenset())
        buckets = partition_count(rows.size)
        self._note(table, f"is split by {', '.join(keys)} into {buckets} partitions")
        rows = self.exchange.by_hash(rows, keys, buckets, self.asked[table.inputs[0]].ordered)
        if isinstance(table.operation, Project):
            rows = self.exchange.with_large_groups_apart(rows, keys)
            if large := sum(each.is_one_group for each in rows.partitions):
                self._note(table, f"has a task for each of its {large} largest groups")
        return rows

    def _project(self, table: Table, operation: Project, rows: Partitioned) -> Partitioned | str:
        schema, expressions = table.inputs[0].schema, operation.columns.values()
        groups = [
            groups_of(operation.windows[name], schema)
            if name in operation.windows
            else self.positions.get((table, name), ())
            for name, expression in operation.columns.items()
            if not is_row_local([expression], schema)
        ]
        if groups:
            if not (keys := [key for key in groups[0] if all(key in by for by in groups)]):
                return "it looks at all rows, with no by="
            rows = self._together(table, rows, keys).sorted()
        if not operation.keep:
            if not any(expression.meta.root_names() for expression in expressions):
                return "it reads no column"
            operation = replace(operation, columns={**operation.columns, **{n: column(n) for n in rows.order_names}})
        passed = {old: new for old, new in renames(table).items() if new in self.asked[table].columns}
        together = frozenset(map(passed.__getitem__, rows.keys or ())) if rows.has_together(passed) else None
        is_cheap = all(expression.meta.is_column() for expression in expressions)
        result = over_partitions(operation, rows, self.exchange) if groups else rows.map(operation.apply, is_cheap)
        return replace(result, keys=together)

    def _aggregate(self, table: Table, operation: Aggregate, rows: Partitioned) -> Partitioned | str:
        keys, ordered = operation.keys, self.asked[table].ordered
        parts = None if keys and rows.has_together(keys) else split(operation, table.inputs[0].schema, "__cluster_part")
        if parts is None:
            if not keys:
                return "it can't be merged from parts, and has no groups"
            return _grouped(self._together(table, rows, keys), operation, ordered)
        if any(measure.kind in ("first", "last") for measure in operation.measures.values()):
            if rows.order and keys:  # the partial results would have to say where each value was
                return _grouped(self._together(table, rows, keys), operation, ordered)
            rows = self._in_sequence(table, rows)
        elif not (ordered and keys):
            rows = rows.without_order()
        elif not rows.is_sorted:
            rows = self.exchange.bounded(rows)
        self._note(table, f"is merged from the partial results of {len(rows.partitions)} partitions")
        rows = self.exchange.stored(_grouped(rows, Aggregate(keys, parts.partial), ordered))
        rows = self._together(table, rows, keys) if keys else rows.merged()
        results = [expression.cast(table.schema[name]).alias(name) for name, expression in parts.results.items()]
        merged = _grouped(rows, Aggregate(keys, parts.merging), ordered)
        return merged.map(lambda frame: frame.with_columns(results))

    def _sort(self, operation: Sort, rows: Partitioned, schema: pl.Schema) -> Partitioned | str:
        if not is_row_local(operation.keys, schema):
            return "a key looks at all rows"
        if any(dtype_of(key, schema_for(key, schema)).is_nested() for key in operation.keys):
            return "a key is a list or a struct"
        keys = {self.exchange.new_name(): key for key in operation.keys}
        keyed = rows.map(lambda frame: frame.with_columns(**keys), all(key.meta.is_column() for key in keys.values()))
        return replace(keyed, order=(*map(OrderKey, keys, operation.descending), *rows.order), is_sorted=False)


def _grouped(rows: Partitioned, operation: Aggregate, ordered: bool) -> Partitioned:
    """Each partition by itself. A group takes the place of its first row."""
    if not operation.keys:
        return rows.map(operation.apply)
    keys, places = list(map(column, operation.keys)), rows.order_names if ordered else []
    measures = [*operation.expressions(), *(column(name).first() for name in places)]
    groups = rows.sorted().map(lambda frame: frame.group_by(keys, maintain_order=ordered).agg(measures))
    return groups if ordered else replace(groups, order=(), has_ties=True)
