"""A program's dependency graph: one node for each statement."""

import ast
from collections.abc import Mapping
from enum import IntEnum
from typing import Literal, NamedTuple

from pyplyne.catalogue import Format, Shape, StoreKind, Verb
from pyplyne.compiler.facts import CachedExpression, VerbCall
from pyplyne.source import Source, Span

NodeKind = Literal["import", "param", "value", "effect"]


class Effect(IntEnum):
    """The most that a statement's Python may do. Each level includes those below it."""

    NONE = 0  # its value depends only on its code and on what it reads
    VOLATILE = 1  # it may give another value each time, or change a variable
    PRINTS = 2  # it shows something or looks at files, so what comes before it must have happened
    ANYTHING = 3  # it may also change files


class Access(NamedTuple):
    """One call of a reader or a writer."""

    writes: bool
    place: ast.expr | None  # gives the path, or for a database the URI
    table: ast.expr | None  # a database's query or table
    span: Span
    call: VerbCall
    cached: bool = False  # it is part of a cached call, which observes what it reads and writes

    @property
    def verb(self) -> Verb:
        return self.call.verb

    @property
    def format(self) -> Format:
        return self.verb.format or Format("")  # a check sets rows aside in a plain file


class Import(NamedTuple):
    dotted: str  # what the name stands for
    module: str
    local: bool  # it lies beside the pipeline
    known: bool  # importing it does nothing, and `dag.safe` lists its safe members


class Node:
    def __init__(
        self, index: int, name: str, kind: NodeKind, code: ast.stmt, source: Source, span: Span, module: str = ""
    ) -> None:
        self.index = index  # its place in program order
        self.name = name  # unique: an earlier binding of `x` is `x@LINE`, and a bare statement has its path or line
        self.kind = kind
        self.code = code
        self.source = source
        self.span = span
        self.module = module
        self.digest = ""  # of its syntax, once it has been loaded for a run
        self.binds: tuple[str, ...] = ()
        self.shape: Shape | None = None
        self.holds_table = False  # certainly, where `shape` only says how it may be piped
        self.deferred = False
        self.cached_calls: list[CachedExpression] = []  # also those in the lambdas that it calls
        self.constant = False  # cheap, harmless, and known from parameters, the clock and the environment
        self.effect: Effect = Effect.NONE
        self.uncached_effect: Effect = Effect.NONE  # that of all but its cached calls
        self.calls = ""  # why it has that effect, in words for the user: "calls Python (fees.fee)"
        self.callee = ""  # what gives it that effect, such as "fees.fee"
        self.may_write_anywhere = False  # and not only to the paths that it gives to Python
        self.looks_at_files = False  # by known Python, outside its cached calls
        self.sets_up_library = False  # it is a bare call of an installed module's, such as `np.random.seed(1)`
        self.changes_values = False  # outside its cached calls, it may change a variable or a module
        self.only_changes = False  # but for changing its variables, it has no effect
        self.reads_environment = False  # its value may come from an environment variable
        self.environment: set[str] = set()  # the variables that it reads by `env("NAME")`
        self.reads_date = False  # by `today()`
        self.imports: dict[str, Import] = {}
        self.reads: dict[str, int] = {}  # variable -> the node that bound it
        self.members: set[tuple[str, ...]] = set()  # what it takes from imports: ("cfg", "LIMIT")
        self.text_reads: set[str] = set()  # those that unknown code may find by name, as SQL does
        self.unknown_reads: set[str] = set()  # those whose attributes, operators and loops may run code
        self.needs_value: set[str] = set()  # the variables that it can't take as lazy plans
        self.mentions: set[int] = set()  # for a lambda: what its body would read if called at once
        self.precedes_change = False  # it makes or reads a value that it or a later statement may change
        self.changed_in_place = False  # it makes one
        self.stays_bound = False  # a lambda that reads it may be called by any later unknown code
        self.mutates: set[int] = set()
        self.may_change: set[int] = set()  # tables that it gives to code which could change them
        self.after: set[int] = set()  # nodes that may have changed what it reads
        self.requires: set[int] = set()  # those known to have done so, and the checks on its tables
        self.follows: set[int] = set()  # nodes whose work it may see in files or the process's state
        self.finished_by: set[int] = set()  # the last of the later nodes that may change its value
        self.checked_by: set[int] = set()  # the last of the bare checks on its value
        self.accesses: list[Access] = []
        self.given_paths: list[ast.expr] = []  # arguments of its Python calls that may be paths
        self.commands: list[VerbCall] = []
        self.constant_parts: set[ast.expr] = set()  # arguments that are constants if their variables are

    @property
    def cached(self) -> bool:
        """It has cached calls, and no effect besides theirs."""
        return bool(self.cached_calls) and self.uncached_effect is Effect.NONE

    @property
    def fans_out(self) -> bool:
        return any(call.is_task for call in self.cached_calls)

    @property
    def disturbs(self) -> bool:
        """Outside its cached calls, it may change what they depend on."""
        return self.changes_values or self.uncached_effect is Effect.ANYTHING

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def text(self) -> str:
        return self.source.excerpt(self.span)


class Place(NamedTuple):
    """Where an access goes, once parameters are known."""

    label: str  # a path, or a database and table, with no secrets; the source text where it isn't known
    writes: bool
    path: str | None  # normalised; None where only running the program would tell
    table: str | None = None  # in a database: the table written, or the query read
    store: StoreKind = StoreKind.FILE
    unmasked: str = ""  # the label with its secrets
    outline: str | None = None  # of an `output` whose path isn't known: a pattern that it matches


class Graph(NamedTuple):
    """Nodes in program order, with the edges that files add for one set of parameters.

    A node's `after` and `follows` are order-only edges. They select nodes, but aren't drawn and pass on no failure.
    """

    nodes: list[Node]
    places: list[list[Place]]  # for each node, one for each of its accesses
    needs: list[set[int]]  # for each node, those whose values, files or checks it takes
    constants: dict[int, object]  # the values that are known without running the program
    path_arguments: dict[int, list[str]]  # by node: the paths that its calls are given
    aliases: Mapping[str, str] = {}  # `orders` for `clean.orders`, once it is imported
    pipelines: frozenset[str] = frozenset([""])  # the modules that run whole: the main file, or a folder's files
    # What a target also brings in, for files that it may read. A negative number stands for a group of nodes.
    may_need: Mapping[int, set[int]] = {}
    may_be_credentials: Mapping[int, set[ast.AST]] = {}  # by node: code from which only a run can tell them

    def name_of(self, node: Node) -> str:
        """A bare writer is named by its path."""
        written = [place.label for place in self.places[node.index] if place.writes]
        return written[-1] if written and not node.binds else node.name

    def writes(self, node: Node) -> bool:
        return any(place.writes for place in self.places[node.index])

    def pipeline_of(self, node: Node) -> str:
        """The file that it runs as part of."""
        return (node if node.module in self.pipelines else self.nodes[-1]).source.name

    def outputs_from(self, index: int) -> list[Place]:
        """The files and folders that this node or a later one is the first to write."""
        first: dict[str, tuple[int, Place]] = {}
        for position, places in enumerate(self.places):
            for place in places:
                if place.writes and place.path and place.table is None:
                    first.setdefault(place.path, (position, place))
        return [place for position, place in first.values() if position >= index]
