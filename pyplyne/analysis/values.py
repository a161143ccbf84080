"""What is known of a value without running the program."""

import ast
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from pyplyne.catalogue import types
from pyplyne.dag.link import UNKNOWN as UNKNOWN
from pyplyne.source import Source


class SourceColumn(NamedTuple):
    """A column of a file, of a query, or of data written in the program."""

    source: str
    column: str | None  # None for its rows as a whole or, if not `certain`, for any of its columns
    certain: bool = True


Origins = frozenset[SourceColumn]
Selector = Callable[[str, str | None], bool | None]  # from a column's name and type; None if those don't tell


class Inferred(NamedTuple):
    """A plain value, a column, or an expression over columns. Every default says that nothing is known."""

    type: str | None = None  # as in `catalogue.types`
    origins: Origins = frozenset()
    guessed: bool = False  # the type may turn out otherwise, so it proves no mistake
    is_column: bool = False
    constant: Any = UNKNOWN
    items: "tuple[Known, ...] | None" = None  # of a list
    fields: "Mapping[str, Known] | None" = None  # of a dict
    name: str | None = None  # of a column that is passed on as it is
    ungrouped: str | None = None  # a column that it reads outside any aggregate
    whole_days: bool = False  # of a duration
    from_literals: bool = False  # like `0.9 if c else 1`, it may be exact beside a decimal
    selects: Selector | None = None
    stands_for_each: bool = False  # its `fields` are a function's results for the columns of a selector

    @property
    def sure_type(self) -> str | None:
        return None if self.guessed else self.type


class KnownTable(NamedTuple):
    columns: Mapping[str, Inferred]
    complete: bool = True  # it has no other columns
    rest: Origins = frozenset()  # where any others come from; `SAME_NAME` stands for each one's name
    doubtful: bool = False  # its file may be rewritten before it is read, so even these columns prove no mistake
    keys: Mapping[str, Inferred] | None = None  # between group_by and summarize

    def other_column(self, name: str) -> Inferred:
        """A column that an incomplete table may have."""
        origins = (origin._replace(column=name) if origin.column == SAME_NAME else origin for origin in self.rest)
        return Inferred(origins=frozenset(origins), is_column=True)

    def origins(self) -> Origins:
        return self.rest.union(*(value.origins for value in self.columns.values()))

    def types(self) -> dict[str, str | None]:
        return {name: value.type for name, value in self.columns.items()}


class Unread(NamedTuple):
    """A reader's table, whose file is opened only if its columns matter."""

    read: Callable[[], KnownTable]


class KnownLambda(NamedTuple):
    code: ast.Lambda
    source: Source
    locals: "Mapping[str, Known]"


class Imported(NamedTuple):
    dotted: str


Known = Inferred | KnownTable | Unread | KnownLambda | Imported

ANY = Inferred()
SAME_NAME = "\0"


def of_constant(constant: object) -> Inferred:
    return Inferred(types.of_value(constant), constant=constant)


def as_value(known: Known) -> Inferred:
    """Of a table that Python code gets, all that stays known is where it came from."""
    if isinstance(known, KnownTable):
        return Inferred(origins=frozenset(SourceColumn(origin.source, None, False) for origin in known.origins()))
    return known if isinstance(known, Inferred) else ANY


def as_table(known: Known) -> KnownTable:
    if isinstance(known, Unread):
        return known.read()
    return known if isinstance(known, KnownTable) else KnownTable({}, False, as_value(known).origins)


def made_from(parts: Iterable[Known], type: str | None = None) -> Inferred:
    origins: Origins = frozenset()
    guessed = is_column = from_literals = False
    ungrouped = None
    for part in map(as_value, parts):
        origins = origins | part.origins if origins and part.origins else origins or part.origins
        guessed |= part.guessed
        is_column |= part.is_column
        from_literals |= part.from_literals
        ungrouped = ungrouped or part.ungrouped
    return Inferred(type, origins, guessed, is_column, ungrouped=ungrouped, from_literals=from_literals)


def stored(value: Inferred) -> Inferred:
    """As a column of a table."""
    return Inferred(value.type, value.origins, value.guessed, True)


def as_data(known: Known) -> Any:
    """The Python value, or UNKNOWN if any part of it isn't known."""
    value = as_value(known)
    if value.items is not None:
        items = list(map(as_data, value.items))
        return UNKNOWN if any(item is UNKNOWN for item in items) else items
    if value.fields is not None:
        fields = {name: as_data(field) for name, field in value.fields.items()}
        return UNKNOWN if any(field is UNKNOWN for field in fields.values()) else fields
    return value.constant
