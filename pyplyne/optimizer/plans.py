"""A pass's plans while a rewriter changes them, and computes parts of them ahead of the rest."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import chain

import polars as pl

from pyplyne.executor.queries import Queries
from pyplyne.executor.spilling import Spill
from pyplyne.plan import thresholds
from pyplyne.plan.demand import Demand, demands, pruned
from pyplyne.plan.lowering import Root, worth_sharing
from pyplyne.plan.operations import Concat, Data, Filter, Operation, Project, Scan
from pyplyne.plan.polars_internals import batches, frame_from_pieces
from pyplyne.plan.properties import estimate_bytes, is_foreign, is_row_local
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import Table, ancestry, place_of, rewrite


class PassPlans:
    """A replacement makes copies of the tables after it. `current` finds a table's copy."""

    def __init__(self, roots: list[Root], queries: Queries) -> None:
        self.roots, self.queries = roots, queries
        self.tables = ancestry(root.table for root in roots)
        self._copies: dict[Table, Table] = {}

    @cached_property
    def asked(self) -> dict[Table, Demand]:
        return demands(self.tables, self.roots)

    @cached_property
    def sizes(self) -> dict[Table, float]:
        return estimate_bytes(self.tables)

    def replace(self, table: Table, other: Table) -> None:
        copies = dict(zip(self.tables, rewrite(self.tables, known={table: other}), strict=True))
        self._copies |= {old: new for old, new in copies.items() if old is not new}
        self.roots = [root._replace(table=copies[root.table]) for root in self.roots]
        self.tables = ancestry(root.table for root in self.roots)
        for name in ("asked", "sizes", "_shared"):
            vars(self).pop(name, None)

    def current(self, table: Table) -> Table:
        while table in self._copies:
            table = self._copies[table]
        return table

    def each(self, suits: Callable[[Operation], object]) -> Iterator[Table]:
        """The steps of that kind on large tables, inputs first. The plans may change meanwhile."""
        for table in map(self.current, [table for table in self.tables if suits(table.operation)]):
            if table in self.sizes and suits(table.operation) and self.is_large(table.inputs[0]):
                schema = table.inputs[0].schema
                if not any(schema[name].is_object() for name in self.asked[table.inputs[0]].columns):
                    yield table

    def is_large(self, table: Table) -> bool:
        return thresholds.LARGE_TABLE_BYTES <= self.sizes[table] < float("inf")

    def reader_of(self, table: Table) -> Table | None:
        """The step that reads it, if nothing else does."""
        readers = (each for each in self.tables if table in each.inputs)
        return next(readers, None) if self.asked[table].readers == 1 else None

    def used(self, table: Table) -> Operation:
        """Its operation, without the results that nothing uses."""
        return pruned(table.operation, self.asked[table].columns)

    def is_by_row(self, table: Table) -> bool:
        operation = self.used(table)
        return isinstance(operation, Filter | Project) and is_row_local(operation.expressions(), table.inputs[0].schema)

    def frame(self, table: Table, columns: Collection[str] | None = None, ordered: bool = True) -> pl.LazyFrame:
        return self.queries.frame_of(Root(table, self.asked[table].columns if columns is None else columns, ordered))

    def input_of(self, step: Table, *, parses_again: bool = False) -> Table:
        """The step's input, in a form that can be read apart from the rest of the pass, more than once.

        What would be costly to compute again is computed now, and kept. With `parses_again`, the caller will seldom
        read more than the start twice, so a text file is kept only for its other readers.
        """
        while True:
            table = self.current(step).inputs[0]
            costly = next(filter(self.is_kept_anyway, ancestry([table])), None)
            if costly is None and self.is_cheap(table, parses_again=parses_again):
                return table
            self.keep(costly or table)

    def is_kept_anyway(self, table: Table) -> bool:
        """Whether it is costly and has several readers, for which Polars would hold its rows."""
        return table in self._shared and not self.is_cheap(table)

    @cached_property
    def _shared(self) -> set[Table]:
        return worth_sharing(self.tables, self.asked)

    def is_cheap(self, table: Table, *, parses_again: bool = False) -> bool:
        def is_cheap(step: Table) -> bool:
            if isinstance(step.operation, Scan):
                return parses_again or not step.operation.source.parses_text
            return (isinstance(step.operation, Data | Concat) and not is_foreign(step)) or self.is_by_row(step)

        return all(map(is_cheap, ancestry([table])))

    def keep(self, table: Table) -> None:
        self.queries.applied(Rewrite.COMPUTED_FIRST, place=place_of(table))
        frame = self.frame(table, ordered=self.asked[table].ordered)
        self.replace(table, Table(kept(frame, self.queries), schema=table.schema))


def kept(frame: pl.LazyFrame, queries: Queries) -> Data:
    """In memory, unless it turns out to be large."""
    schema = frame.collect_schema()
    pieces = batches(frame, thresholds.batch_rows(len(schema)))
    held, size = deque([schema.to_frame()]), 0.0
    for rows in pieces:
        held.append(rows)
        if (size := size + rows.estimated_size()) > thresholds.spill_bytes():
            break
    else:
        return Data(pl.concat(held))
    start, spill = (held.popleft() for _ in range(len(held))), Spill()
    queries.collect([spill.sink(frame_from_pieces(lambda: chain(start, pieces), schema))])
    size = os.fstat(spill.file.fileno()).st_size
    return Data(spill.scan(), spill, size)
