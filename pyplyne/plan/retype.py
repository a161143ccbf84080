"""A large text file is typed from a sample. If the whole of it disagrees, the verbs built on it are called again."""

from collections.abc import Callable, Iterable
from copy import copy
from types import CodeType, FunctionType
from typing import Any

from pyplyne.context import on_behalf_of
from pyplyne.plan.operations import Aggregate, Head, Opaque, Scan, Sort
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
    return refresh(roots) or changed


def prepare(roots: list[Table]) -> None:
    """Before a pass. A query that stops early would not find out that a guess was wrong, so that is settled first."""
    roots = [root for root in roots if root.provisional]
    stops_early: set[Table] = set()
    for table in reversed(ancestry(roots, lambda table: [parent for parent in table.inputs if parent.provisional])):
        operation = table.operation
        takes_some = isinstance(operation, Head) or (isinstance(operation, Opaque) and operation.reads == frozenset())
        if takes_some or (table in stops_early and not isinstance(operation, Sort | Aggregate)):
            stops_early.update(table.inputs)
    settle(table for table in stops_early if isinstance(table.operation, Scan))
    refresh(roots)


def refresh(roots: Iterable[Table]) -> bool:
    """Builds again whatever was built on types that have since changed. True if anything was."""
    latest: dict[Table, int] = {}  # when each table's types last changed
    rebuilt = False
    for table in ancestry([root for root in roots if root.provisional], _provisional_parents):
        operation = table.operation
        if isinstance(operation, Scan) and table.schema is not operation.source.schema:
            table.become(Table(operation))
            table.provisional = rebuilt = True
        # A parent that has been computed since is no longer provisional, but may have changed type first.
        upstream = max((latest.get(parent, parent.built) for parent in _with_arguments(table)), default=-1)
        if table.redo and upstream > table.built:
            redo = table.redo
            with on_behalf_of(table.site):
                table.become(redo.call())
            table.redo, table.built = redo, tick()
            table.provisional = rebuilt = True
        latest[table] = max(upstream, table.built)
    return rebuilt


def frozen(argument: Any) -> Any:
    """A verb's argument, cut loose from the program's variables, which may have changed by the time of a redo."""
    if type(argument) in (tuple, list):
        return type(argument)(map(frozen, argument))
    if not isinstance(argument, FunctionType):
        return argument
    live = argument.__globals__
    variables = {name: _snapshot(live[name]) for name in _names(argument.__code__) if name in live}
    function: Callable[..., Any] = FunctionType(
        argument.__code__, variables, argument.__name__, argument.__defaults__, argument.__closure__
    )
    return function


def _snapshot(value: object) -> object:
    return copy(value) if isinstance(value, list | set | dict) else value


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
