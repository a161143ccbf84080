"""Asks a database for no more of a table than the program uses."""

from collections.abc import Callable, Iterable
from functools import partial

from pyplyne.context import on_behalf_of
from pyplyne.executor.queries import Queries
from pyplyne.plan.conditions import ColumnTest, Condition, all_of, any_of, condition_of, mapped
from pyplyne.plan.demand import demands, renames
from pyplyne.plan.lowering import Root, bare, replaced
from pyplyne.plan.operations import Data, Filter, Project, Scan, Sort
from pyplyne.plan.polars_internals import may_fail
from pyplyne.plan.properties import is_row_local
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.selective import SelectiveSource
from pyplyne.plan.table import Table, ancestry


def push_down(used_later: Callable[[], Iterable[Table]], roots: list[Root], queries: Queries) -> list[Root]:
    """What later passes may use is fetched too, so that the table is read once and all see one state of it."""
    scans = {table: source for table in ancestry(root.table for root in roots) if (source := unfetched_source(table))}
    if not scans:
        return roots
    uses = [*roots, *map(Root.whole, bare(list(used_later())))]
    tables = ancestry(root.table for root in uses)
    asked, conditions = demands(tables, uses), _conditions(tables, uses, scans)
    selections = {}
    for scan, source in scans.items():
        with on_behalf_of(scan.site):
            selection = source.select(asked[scan].columns, conditions[scan])
        queries.applied(Rewrite.PUSHDOWN, source=source.label, query=selection.query)
        selections[scan] = Table(Data(selection.rows, source, selection.size), schema=scan.schema)
    return replaced(roots, selections)


def unfetched_source(table: Table) -> SelectiveSource | None:
    source = table.operation.source if isinstance(table.operation, Scan) else None
    return source if isinstance(source, SelectiveSource) and not source.is_fetched else None


def _conditions(tables: list[Table], roots: list[Root], scans: Iterable[Table]) -> dict[Table, Condition]:
    """For each table that is made from a scan, a bound on the rows that make any difference to the roots."""
    wanted: dict[Table, list[Condition]] = {scan: [] for scan in scans}
    for table in tables:
        if any(parent in wanted for parent in table.inputs):
            wanted[table] = []
    for table in wanted.keys() & (root.table for root in roots):
        wanted[table].append(None)
    found = {}
    for table in filter(wanted.__contains__, reversed(tables)):
        found[table] = any_of(wanted[table])
        for parent in filter(wanted.__contains__, table.inputs):
            wanted[parent].append(_of_input(table, found[table]))
    return found


def _of_input(table: Table, wanted: Condition) -> Condition:
    operation = table.operation
    if not (isinstance(operation, Filter) or (wanted and isinstance(operation, Project | Sort))):
        return None
    expressions = operation.expressions()
    if not is_row_local(expressions, table.inputs[0].schema):
        return None
    if any(map(may_fail, expressions)):  # on a row that only a later filter drops
        wanted = None
    if isinstance(operation, Filter):
        return all_of([condition_of(operation.condition), wanted])
    if isinstance(operation, Project):
        return mapped(wanted, partial(_renamed, {new: old for old, new in renames(table).items()}))
    return wanted


def _renamed(names: dict[str, str], test: ColumnTest) -> Condition:
    return test._replace(column=names[test.column]) if test.column in names else None
