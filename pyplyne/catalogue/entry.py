"""What the catalogue says about a verb or a function."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from types import MappingProxyType
from typing import Literal, NamedTuple

Shape = Literal["df", "seq"]
# From a selector's arguments and a column's name and type: whether it is chosen. None if the type doesn't tell.
Selects = Callable[[Sequence[str], str, str | None], bool | None]


class Mode(Enum):
    """How the compiler reads one argument of a verb."""

    VALUE = "a plain Python value"
    TABLE = "another table, which may stay lazy"
    EXPRESSION = "an expression over columns"
    COLUMN = "a column's name, a list of names or *names; failing that, an expression over columns"
    JOIN_KEYS = "a column's name, a list of names, or comparisons of a left and a right column joined by and"
    CALLBACK = "a function, an expression with placeholders, or an expression over a record's fields"
    FIELD = "a field's name or *names"
    PATH = "the path of a file"


class ColumnRule(Enum):
    """How the columns of a verb's result follow from its input's."""

    UNKNOWN = "only a run can tell"
    KEEP = "the same columns"
    ADD = "each named argument adds or replaces one"
    SELECT = "one for each argument"
    RENAME = "each named argument gives one a new name, and a function all the others"
    DROP = "all but the arguments"
    GROUP = "the same columns, with the arguments as keys for the next verb"
    SUMMARIZE = "the keys, and one for each named argument, which sees the earlier ones"
    COUNT = "one for each argument, and the number of rows"
    DESCRIBE = "always the same, with a row for each column"
    JOIN = "those of both tables, as `how=` and `suffix=` say; without a `how=` option, as in a left join"
    STACK = "those of all the tables, matched by name"
    WIDEN = "those that the options don't read, and others whose names are in the data"
    LENGTHEN = "all but the arguments, and two named by `names=` and `values=`"
    UNNEST = "all but the arguments, and others whose names are in their types"
    RETYPE = "the same columns, of which the arguments get other types"


class StoreKind(Enum):
    """The kind of place that a format is kept in."""

    FILE = "a file, a glob, or a folder that is replaced whole"
    VERSIONED_FOLDER = "a folder to which each write commits a version, as its `mode=` says"
    DATABASE = "a table or query, then a URI; a write has a `mode=`"


class StepRole(Enum):
    """The part that a verb with no subject has in a Python call or a command."""

    INPUT = "it gives paths to read"
    OUTPUT = "it gives a path to write, which the call around it publishes"
    COMMAND = "it runs a program"


class Format(NamedTuple):
    """What a reader and its writer share."""

    source: str  # "module:name" under pyplyne: what makes a `TableSource` of the reader's arguments, if any
    store: StoreKind = StoreKind.FILE
    keeps: Literal["types", "names"] | None = None  # what the reader is sure to give back of a table that was written
    has_header: bool = False  # a sample of it shows every column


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
    format: Format | None = None  # for every verb with an `access`
    runs_statement: bool = False  # it writes by SQL, which may change any table of its database in any way
    columns: ColumnRule = ColumnRule.UNKNOWN
    conditions: bool = False  # its positional expressions or its callback must be true or false
    all_by_default: bool = False  # given no columns, it goes by them all
    keys: bool = False  # its `FIELD` arguments may also be callbacks, or desc(key)
    combines: bool = False  # its callback takes two values, where others take one item
    keeps_items: bool = False  # it gives some of a sequence's own items
    stops_early: bool = False  # it reads only the start of a sequence, which may be endless
    guards: bool = False  # it passes its input on, or stops the run
    computes: bool = False  # it gives rows for a plan
    costly: bool = False  # its result is worth keeping for a second reader
    random_unless: str | None = None  # it gives other rows each time, unless it has this option
    role: StepRole | None = None
    counterpart: str | None = None  # the verb that does its job for the other shape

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
    # For the checker, where `returns` can't say: from the first argument's type and the others' values, if constant
    returns_for: Callable[[str | None, Sequence[object]], str | None] | None = None
    chooses: bool = False  # given several arguments, it gives one of them for each row
    default_at: int | None = None  # the position of its `default`, which it may give in place of a value
    whole_days: tuple[str | None, ...] = ()  # the types of first argument for which its duration is whole days
    takes_columns: bool = False  # it takes names, lists and selectors whole, where a verb would take columns
    looks_up: bool = False  # its second argument is another table, and its third is that one's key
    converts: bool = False  # it takes `default=`, for the values that it can't convert
    pairs: bool = False  # it aggregates two arguments, row for row
    nested: bool = False  # it may give a list or a dict
    takes_types: bool = False  # an argument is a type, such as `int`, or a dict or list of them
    sort_key: bool = False  # it gives no value, but an order
    selects: Selects | None = None  # of a selector
    finds_columns: bool = False  # it is given the verb's scope, and may run the program's code

    def is_row_wise(self, arguments: int) -> bool:
        """As in `max(a, b)`."""
        return self.kind == "aggregate" and self.chooses and arguments > 1

    def aggregates(self, arguments: int) -> bool:
        return self.kind == "aggregate" and not self.is_row_wise(arguments)
