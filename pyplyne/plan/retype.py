"""A large text file is typed from a sample. If the whole of it disagrees, the verbs built on it are built again."""

from collections.abc import Iterable

from pyplyne.context import on_behalf_of
from pyplyne.plan.operations import Aggregate, Filter, Head, Opaque, Scan, Sort
from pyplyne.plan.polars_internals import columns_of
from pyplyne.plan.table import Table, ancestry, tick


def _with_arguments(table: Table) -> Iterable[Table]:
    return (*table.inputs, *table.redo.tables) if table.redo else table.inputs


def _provisional_parents(table: Table) -> Iterable[Table]:
    return [parent for parent in _with_arguments(table) if parent.provisional]


def settle(roots: Iterable[Table]) -> bool:
    """Has every source under these tables look at all its data. True if that changed anything."""
    roots = list(roots)
    changed = False
    for table in ancestry(roots, _with_arguments):
        if isinstance(table.operation, Scan):
            with on_behalf_of(table.site):
                changed |= table.operation.source.settle()
    changed |= refresh(roots)
    for table in ancestry(roots, _provisional_parents):
        table.redo, table.provisional = None, False
    return changed


def prepare(roots: list[Table]) -> None:
    """Before a pass. A query that stops early would not find out that a guess was wrong, so that is settled first."""
    roots = [root for root in roots if root.provisional]
    stops_early: set[Table] = set()
    for table in reversed(ancestry(roots, lambda table: [parent for parent in table.inputs if parent.provisional])):
        operation = table.operation
        takes_some = isinstance(operation, Head) or (isinstance(operation, Opaque) and operation.reads == frozenset())
        takes_some |= isinstance(operation, Filter) and not columns_of(operation.condition)  # it may take none
        if takes_some or (table in stops_early and not isinstance(operation, Sort | Aggregate)):
            stops_early.update(table.inputs)
    settle(table for table in stops_early if isinstance(table.operation, Scan))
    refresh(roots)


def refresh(roots: list[Table]) -> bool:
    """Builds again whatever was built on types that have since changed. True if anything was."""
    latest: dict[Table, int] = {}  # when each table's types last changed
    rebuilt = False
    for table in ancestry([root for root in roots if root.provisional], _provisional_parents):
        operation = table.operation
        if isinstance(operation, Scan) and table.schema is not operation.source.schema:
            table.become(Table(operation))
            table.provisional = rebuilt = True
        # A parent that has been computed or settled since is no longer provisional, but may have changed type first.
        upstream = max((latest.get(parent, parent.built) for parent in _with_arguments(table)), default=-1)
        if table.redo and upstream > table.built:
            redo = table.redo
            with on_behalf_of(table.site):
                table.become(redo.call())
            table.redo, table.built = redo, tick()
            table.provisional = rebuilt = True
        latest[table] = max(upstream, table.built)
    if rebuilt:  # a verb that is built again may settle its other inputs
        refresh(roots)
    return rebuilt
