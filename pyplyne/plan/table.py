"""A table that may not have been computed yet."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import count
from typing import NamedTuple

import polars as pl

from pyplyne.context import Site
from pyplyne.diagnostics import with_hint
from pyplyne.plan.operations import Data, Grouping, Guard, Operation, Scan

PASSING = (Guard, Grouping)
_clock = count()


class Redo(NamedTuple):
    """Builds a verb's plan again. It is kept while its input's types are a guess."""

    call: "Callable[[], Table]"
    tables: "tuple[Table, ...]"


class Table:
    """An operation on other tables. Once computed, it holds the rows instead, for everything that refers to it."""

    def __init__(self, operation: Operation, *inputs: "Table", schema: pl.Schema | None = None) -> None:
        self.operation = operation
        self.inputs = inputs
        self.schema = _resolve_schema(operation, inputs) if schema is None else schema
        self.site: Site | None = None
        self.redo: Redo | None = None
        self.guards: list[tuple[Guard, Table]] = []  # those that its verb made, each with its probe
        self.built = tick()
        self.provisional: bool = any(table.provisional for table in inputs) or (
            isinstance(operation, Scan) and not operation.source.settled
        )

    @cached_property
    def blank(self) -> pl.LazyFrame:
        return pl.LazyFrame(schema=self.schema)

    def copy(self) -> "Table":
        """The same plan, in a table that can be computed without this one changing."""
        copy = Table(self.operation, *self.inputs, schema=self.schema)
        copy.site, copy.redo, copy.built, copy.provisional = self.site, self.redo, self.built, self.provisional
        return copy

    def become(self, other: "Table") -> None:
        site = self.site
        self.__dict__ = dict(other.__dict__)
        self.site = site

    def hold(self, frame: pl.DataFrame | pl.LazyFrame, backing: object = None) -> None:
        """Replaces the plan by its result. That isn't a change of type, so nothing built on it is out of date."""
        self.operation, self.inputs = Data(frame, backing), ()
        self.redo, self.provisional = None, False

    @property
    def rows(self) -> pl.DataFrame | None:
        """The rows, if they are in memory."""
        operation = self.operation
        return operation.frame if isinstance(operation, Data) and isinstance(operation.frame, pl.DataFrame) else None


def place_of(table: Table) -> str:
    """The words that end a sentence about it in --explain."""
    return f" at {table.site.filename}:{table.site.position[0]}" if table.site else ""


def tick() -> int:
    return next(_clock)


def _resolve_schema(operation: Operation, inputs: tuple[Table, ...]) -> pl.Schema:
    if isinstance(operation, Scan):
        return operation.source.schema
    if isinstance(operation, PASSING):
        return inputs[0].schema
    return operation.apply(*(table.blank for table in inputs)).collect_schema()


def refuse_grouping(table: Table) -> None:
    if isinstance(table.operation, Grouping):
        error = TypeError("group_by(...) must be followed by summarize(...)")
        raise with_hint(error, "add `|> summarize(n = count())`, or use `by=` on mutate or where")


def ancestry(roots: Iterable[Table], parents: Callable[[Table], Iterable[Table]] = lambda t: t.inputs) -> list[Table]:
    """The roots and all that they are made from, inputs first. Plans can be too deep for recursion."""
    found: list[Table] = []
    seen: set[Table] = set()
    stack = [(table, False) for table in reversed(list(roots))]
    while stack:
        table, expanded = stack.pop()
        if expanded:
            found.append(table)
        elif table not in seen:
            seen.add(table)
            stack.append((table, True))
            stack.extend((parent, False) for parent in reversed(list(parents(table))))
    return found


def rewrite(
    roots: Iterable[Table],
    rule: Callable[[Table], Table | None] = lambda table: None,
    known: Mapping[Table, Table] | None = None,
) -> list[Table]:
    """A copy of the plans with the `known` replacements, in which `rule` may replace any other table, inputs first."""
    roots = list(roots)
    copies = dict(known or {})
    for table in ancestry(roots, lambda table: () if table in copies else table.inputs):
        if table in copies:
            continue
        inputs = tuple(copies[parent] for parent in table.inputs)
        copy = table
        if inputs != table.inputs:
            copy = Table(table.operation, *inputs, schema=table.schema)
            copy.site = table.site
        copies[table] = rule(copy) or copy
    return [copies[root] for root in roots]
