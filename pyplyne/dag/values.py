"""What is known of a value without running anything: the kinds of object that it may be, hold and share."""

import ast
import re
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from pyplyne.source import Source

# Kinds are bits of a plain integer, as `enum.Flag` would double the time of an analysis.
LITERAL = 1 << 0  # a scalar as the program spells it
SCALAR = 1 << 1  # text, a number, a date, a pattern: nothing in it can change
DECIMAL = 1 << 2  # its arithmetic follows the process's decimal context
TUPLE = 1 << 3
CONTAINER = 1 << 4  # a list, a dict, or one of `collections`
VIEW = 1 << 5  # a dict's keys or items, whose operators give sets
SET = 1 << 6
ITERATOR = 1 << 7  # reading it changes it
PATH = 1 << 8
TABLE = 1 << 9
SERIES = 1 << 10
EXPRESSION = 1 << 11  # a column, or a Polars expression
FUNCTION = 1 << 12
ENVIRONMENT = 1 << 13
HELPER = 1 << 14  # from a self-contained Python file
CHANGER = 1 << 15  # with HELPER: that file's code may change what it can reach
UNKNOWN = 1 << 16
SQL = 1 << 17  # with UNKNOWN: it looks for tables among the program's variables

DATA = SCALAR | CONTAINER
FRAME = TABLE | SERIES
HOLDERS = TUPLE | CONTAINER | VIEW | SET | ITERATOR
OPAQUE = HELPER | CHANGER | UNKNOWN | SQL
MUTABLE = CONTAINER | VIEW | SET | ITERATOR | FRAME | OPAQUE

_WORD = re.compile(r"(?<![\w./])[^\W\d]\w*(?![\w./])|(?<=@)\w+")  # and no part of a path


def words_in(text: str, names: frozenset[str]) -> frozenset[str]:
    return names.intersection(_WORD.findall(text))


class Member(NamedTuple):
    """A Python module or something in one."""

    dotted: str


class Method(NamedTuple):
    """An attribute of the value that carries it."""

    name: str
    of: int  # that value's kinds


class Locals:
    """The parameters of a lambda, or the variables of a comprehension."""

    def __init__(self, values: "dict[str, Abstract]", outer: "Locals | None", statement: int) -> None:
        self.values = values
        self.outer = outer
        self.statement = statement


class Captured(NamedTuple):
    """Code of the program's that runs later, with the locals around it."""

    code: ast.Lambda | ast.GeneratorExp
    outer: Locals
    source: Source


class Pending(NamedTuple):
    """A function that runs whenever the iterator, expression or lazy table that carries it is read."""

    function: Member | Method | Captured


Code = Member | Method | Captured | Pending


class Abstract(NamedTuple):
    """An abstract value: it stands for any value that fits it."""

    kinds: int = 0
    inner: int = 0  # the kinds of what it holds, at any depth
    code: frozenset[Code] = frozenset()  # that it is or holds
    regions: "frozenset[Region]" = frozenset()  # whose objects it is or holds; none if it is new
    words: frozenset[str] = frozenset()  # the variables that its text may name

    @property
    def deep(self) -> int:
        return self.kinds | self.inner

    def join(self, other: "Abstract") -> "Abstract":
        if not (other.code or other.regions or other.words):
            return Abstract(self.kinds | other.kinds, self.inner | other.inner, *self[2:])
        return Abstract(*(mine | theirs for mine, theirs in zip(self, other, strict=True)))  # type: ignore[operator]

    def inside(self, kinds: int) -> "Abstract":
        """A new object of these kinds that holds it."""
        return Abstract(kinds, self.deep, *self[2:])

    def items(self) -> "Abstract":
        """What indexing it or looping over it gives."""
        kinds = self.inner | self.kinds & (OPAQUE | EXPRESSION | PATH)
        kinds |= SCALAR if self.kinds & (LITERAL | SCALAR | ENVIRONMENT) else 0
        kinds |= FRAME | DATA if self.kinds & TABLE else SERIES | DATA if self.kinds & SERIES else 0
        shares = self.inner & MUTABLE or self.kinds & OPAQUE
        is_lazy = kinds & (ITERATOR | EXPRESSION | TABLE)
        code = frozenset(each for each in self.code if is_lazy or not isinstance(each, Pending))
        return Abstract(
            kinds, kinds if kinds & HOLDERS else 0, code, self.regions if shares else frozenset(), self.words
        )


NOTHING = Abstract()


def joined(values: Iterable[Abstract]) -> Abstract:
    return reduce(Abstract.join, values, NOTHING)


class Region:
    """Objects that may share parts, so that a change to one is a change to all. Statements go by their index."""

    def __init__(self, escaped: bool = False) -> None:
        self.escaped = escaped  # unknown code can reach them
        self.merged_into: Region | None = None
        self.stored: Abstract = NOTHING  # what has been put into them
        self.changes: set[int] = set()  # the latest, which come after all earlier ones
        self.sure_changes: set[int] = set()  # the latest that are known to be changes
        self.loops: set[int] = set()  # the latest over an opaque object, which may be an iterator
        self.replays: set[int] = set()  # the pipelines over such an object since then
        self.callback_reads: set[str] = set()  # the variables of lambdas that unknown code may have kept
        self.makers: list[int] = []  # since the last change
        self.readers: list[int] = []  # since the last change

    @property
    def leader(self) -> "Region":
        region = self
        while region.merged_into:
            region = region.merged_into
        if region is not self:
            self.merged_into = region
        return region


def merged(regions: Iterable[Region]) -> Region:
    leaders = sorted({region.leader for region in regions}, key=lambda each: len(each.makers) + len(each.readers))
    leader = leaders.pop() if leaders else Region()
    for other in leaders:
        other.merged_into = leader
        leader.escaped |= other.escaped
        leader.stored = leader.stored.join(other.stored)
        leader.changes |= other.changes
        leader.sure_changes |= other.sure_changes
        leader.loops |= other.loops
        leader.replays |= other.replays
        leader.callback_reads |= other.callback_reads
        leader.makers += other.makers
        leader.readers += other.readers
    return leader
