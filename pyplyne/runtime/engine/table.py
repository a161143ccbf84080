"""A table that may not have been computed yet."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import count
from typing import NamedTuple, TypeVar

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.runtime.context import Site
from pyplyne.runtime.engine.operations import Data, Grouping, Guard, Operation, Scan

PASSING = (Guard, Grouping)
Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)
_clock = count()


class Redo(NamedTuple):
    """A verb's call, kept while its input's types are a guess."""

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
        copy.site, copy.redo, copy.built = self.site, self.redo, self.built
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


def layouts_in(frame: pl.DataFrame | pl.LazyFrame) -> dict[str, str]:
    """See `provenance.date_layouts`."""
    return getattr(frame, "ply_layouts", {})


def with_layouts(frame: Frame, layouts: dict[str, str]) -> Frame:
    if layouts:
        frame.ply_layouts = layouts  # type: ignore[attr-defined]
    return frame


def cloned(frame: pl.DataFrame) -> pl.DataFrame:
    """For wherever Python code could change a frame in place."""
    return with_layouts(frame.clone(), layouts_in(frame))


def as_table(value: object) -> Table:
    if isinstance(value, Table):
        return value
    if isinstance(value, pl.DataFrame):
        return Table(Data(cloned(value)), schema=value.schema)
    if isinstance(value, pl.LazyFrame):
        return getattr(value, "ply_table", None) or Table(Data(value))
    if hasattr(value, "__arrow_c_stream__"):  # a pandas or Arrow table from Python
        from pyplyne.runtime.tables.convert import as_df

        return as_table(as_df(value))
    raise with_hint(
        TypeError(f"a df verb expects a table, got {type(value).__name__}"), "put `df` before the value to convert it"
    )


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
