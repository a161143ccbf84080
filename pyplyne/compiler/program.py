"""What the compiler hands on: lowered statements, in the order in which they would run."""

import ast
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from pyplyne.catalogue import Shape
from pyplyne.diagnostics import Diagnostic
from pyplyne.source import Source, Span

LIBRARY = "__ply__"  # the runtime library, in lowered code
COLUMNS = "__c__"  # the parameter of a lowered table expression

# What a name certainly holds. A shape is weaker: a user's function keeps the shape, whatever it returns.
Holds = Literal["table", "function", "module", "value", "unknown"]


class FoundModule(NamedTuple):
    """A module whose own imports start somewhere else, or that has other names than the one asked for."""

    name: str  # unique in its program
    source: Source
    loader: "Loader"


# Gives the .ply module of a dotted name, or None if the name is Python's. It may raise ImportError,
# or ModuleNotFoundError if Python can't find it either, which is only a suspect: the program may extend `sys.path`.
Loader = Callable[[str], FoundModule | Source | str | None]


class Binding(NamedTuple):
    shape: Shape | None = None
    holds: Holds = "unknown"
    # Set for a name that is no variable at run time: `orders` stands for "clean.orders", and `clean` for its module.
    stands_for: str | None = None
    members: Mapping[str, "Binding"] | None = None  # of a .ply module, or of a folder of them
    plans: tuple[int, ...] | None = None  # of a step: the positions of the parameters that may be plans


class Reference(NamedTuple):
    """One place where a variable is written in the source, for editors."""

    source: Source
    span: Span
    definition: tuple[Source, Span] | None  # where that binding was made; its own place, if this is it
    name: str
    maybe_column: bool = False  # a bare name in a verb, where a column of that name would win or clash


class Statement(NamedTuple):
    code: ast.stmt  # lowered; names that an imported module binds are qualified, as in Name("clean.orders")
    source: Source
    span: Span
    module: str = ""  # the dotted name of its .ply module; empty in the main file
    binding: Binding = Binding()  # of its value


class Program(NamedTuple):
    """A main file linked with the modules that it imports, whose statements come first."""

    source: Source
    statements: list[Statement]
    bindings: dict[str, Binding]  # every name that it binds, after the last statement
    diagnostics: list[Diagnostic]  # a statement with an error is left out of `statements`
    references: list[Reference]
    modules: dict[str, Source]
    pipelines: Sequence[str] = ()  # for a folder, whose main file is empty: the modules that run whole, in order
    imports: Collection[tuple[str, str]] = ()  # each module, with a module that imports it
