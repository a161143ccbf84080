"""What the catalogue says about a verb or a function."""

from collections.abc import Mapping
from enum import Enum
from types import MappingProxyType
from typing import Literal, NamedTuple

Shape = Literal["df", "seq"]


class Mode(Enum):
    """How the compiler reads one argument of a verb."""

    VALUE = "a plain Python value"
    TABLE = "another table, which may stay lazy"
    EXPRESSION = "an expression over columns"
    COLUMN = "a column's name, a list of names or *names; failing that, an expression over columns"
    JOIN_KEYS = "a column's name, a list of names, or left == right pairs joined by and"
    CALLBACK = "a function, an expression with placeholders, or an expression over a record's fields"
    FIELD = "a field's name or *names"
    PATH = "the path of a file"


class Verb(NamedTuple):
    """A step of a pipeline. One name may have an entry for each shape, as `head` does."""

    name: str
    implementation: str  # "module:function" under pyplyne
    signature: str
    doc: str
    example: str  # a whole program, run as a test
    prints: str  # what the example prints
    takes: Shape | Literal["any"] | None  # None for a reader, which has no subject
    gives: Shape | Literal["same"] | None  # None for a scalar
    arguments: tuple[Mode, ...] = ()  # the positional ones after the subject
    rest: Mode | None = None  # any further positional ones
    named: Mode | None = None  # `name = argument` that isn't an option; VALUE passes it on as a keyword
    options: Mapping[str, Mode] = MappingProxyType({})
    required: int = 0  # how many of `arguments` must be given
    access: Literal["reads", "writes"] | None = None  # of files or a database

    @property
    def attribute(self) -> str:
        """Its name on the runtime library, in lowered code."""
        return self.implementation.partition(":")[2]


class Function(NamedTuple):
    """A function of the language, for use in a verb's expressions."""

    name: str
    implementation: str  # "module:function" under pyplyne
    signature: str
    doc: str
    example: str
    prints: str
    kind: Literal["value", "aggregate", "window"] = "value"
    group: str = "Values"  # its heading in the reference
    returns: str | None = None  # int, float, decimal, str, bool, date, datetime, duration; "same" as its first argument
    accepts: tuple[str, ...] = ()  # the types that its first argument may have; empty for any
    outside_verbs: bool = False  # it also takes plain values, and Python has no builtin of this name
    volatile: bool = False  # it reads the clock or the environment
