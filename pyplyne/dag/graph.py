"""A program's dependency graph: one node for each statement."""

import ast
from dataclasses import dataclass, field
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
        assert self.verb.format
        return self.verb.format


class Import(NamedTuple):
    dotted: str  # what the name stands for
    module: str
    local: bool  # it lies beside the pipeline
    known: bool  # importing it does nothing, and `dag.safe` lists its safe members


@dataclass(eq=False)
class Node:
    index: int  # its place in program order
    name: str  # unique: an earlier binding of `x` is `x@LINE`, and a bare statement is named by its path or its line
    kind: NodeKind
    code: ast.stmt
    source: Source
    span: Span
    module: str = ""
    digest: str = ""  # of its syntax, once it has been loaded for a run
    binds: tuple[str, ...] = ()
    shape: Shape | None = None
    holds_table: bool = False  # certainly, where `shape` only says how it may be piped
    deferred: bool = False
    cached_calls: list[CachedExpression] = field(default_factory=list)  # also those in the lambdas that it calls
    constant: bool = False  # cheap, harmless, and known from parameters, the clock and the environment
    effect: Effect = Effect.NONE
    uncached_effect: Effect = Effect.NONE  # that of all but its cached calls
    calls: str = ""  # why it has that effect, in words for the user: "calls Python (fees.fee)"
    callee: str = ""  # what gives it that effect, such as "fees.fee"
    looks_at_files: bool = False  # by known Python, outside its cached calls
    sets_up_library: bool = False  # it is a bare call of an installed module's, such as `np.random.seed(1)`
    changes_values: bool = False  # outside its cached calls, it may change a variable or a module
    only_changes: bool = False  # but for changing its variables, it has no effect
    reads_environment: bool = False  # its value may come from an environment variable
    environment: set[str] = field(default_factory=set)  # the variables that it reads by `env("NAME")`
    reads_date: bool = False  # by `today()`
    imports: dict[str, Import] = field(default_factory=dict)
    reads: dict[str, int] = field(default_factory=dict)  # variable -> the node that bound it
    members: set[tuple[str, ...]] = field(default_factory=set)  # what it takes from imports: ("cfg", "LIMIT")
    text_reads: set[str] = field(default_factory=set)  # those that unknown code may find by name, as SQL does
    unknown_reads: set[str] = field(default_factory=set)  # those whose attributes, operators and loops may run code
    needs_value: set[str] = field(default_factory=set)  # the variables that it can't take as lazy plans
    mentions: set[int] = field(default_factory=set)  # for a lambda: what its body would read if called at once
    precedes_change: bool = False  # it makes or reads a value that it or a later statement may change
    changed_in_place: bool = False  # it makes one
    stays_bound: bool = False  # a lambda that reads it may be called by any later unknown code
    mutates: set[int] = field(default_factory=set)
    may_change: set[int] = field(default_factory=set)  # tables that it gives to code which could change them
    after: set[int] = field(default_factory=set)  # nodes that may have changed what it reads
    requires: set[int] = field(default_factory=set)  # those known to have done so, and the checks on its tables
    follows: set[int] = field(default_factory=set)  # nodes whose work it may see in files or the process's state
    finished_by: set[int] = field(default_factory=set)  # the last of the later nodes that may change its value
    checked_by: set[int] = field(default_factory=set)  # the last of the bare checks on its value
    accesses: list[Access] = field(default_factory=list)
    given_paths: list[ast.expr] = field(default_factory=list)  # arguments of its Python calls that may be paths
    commands: list[VerbCall] = field(default_factory=list)
    constant_parts: set[ast.expr] = field(default_factory=set)  # arguments that are constants if their variables are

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


@dataclass
class Graph:
    """Nodes in program order, with the edges that files add for one set of parameters.

    A node's `after` and `follows` are order-only edges. They select nodes, but aren't drawn and pass on no failure.
    """

    nodes: list[Node]
    places: list[list[Place]]  # for each node, one for each of its accesses
    needs: list[set[int]]  # for each node, those whose values, files or checks it takes
    constants: dict[int, object]  # the values that are known without running the program
    path_arguments: dict[int, list[str]] = field(default_factory=dict)  # by node: the paths that its calls are given
    aliases: dict[str, str] = field(default_factory=dict)  # `orders` for `clean.orders`, once it is imported
    pipelines: frozenset[str] = frozenset([""])  # the modules that run whole: the main file, or a folder's files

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
