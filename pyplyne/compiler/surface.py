"""The program as written: Python's own AST nodes, plus these for what Python lacks.

Every node has true positions. All forms of lambda are `ast.Lambda`, and placeholders are `ast.Name`.
A call whose named arguments come before positional ones is an `ast.Call`, whose source order is in the positions.
A statement is `ast.Import`, `ast.ImportFrom`, `ast.Assign` to one name, `ast.Expr` or `Param`.
"""

import ast
from typing import TYPE_CHECKING, Any


class _Expression(ast.expr):
    if TYPE_CHECKING:

        def __init__(self, *fields: Any, **named: Any) -> None: ...


class Pipe(_Expression):
    """`subject |> stage |> stage`, flat so that a long pipeline isn't a deep tree."""

    _fields = ("subject", "stages")
    subject: ast.expr
    stages: list[ast.expr]


class Piped(_Expression):
    """The piped value in a stage that starts with a dot: `.m(a)` is `Call(Attribute(Piped(), "m"), [a])`."""

    _fields = ()


class Bracketed(_Expression):
    """A stage in brackets, whose value is the function to apply: `v |> (make(2))` is `make(2)(v)`."""

    _fields = ("value",)
    value: ast.expr


class Annotate(_Expression):
    """`df value` or `seq value`. The parser leaves `df[...]` and `df(...)` as a subscript and a call."""

    _fields = ("shape", "value")
    shape: str
    value: ast.expr


class Prefixed(_Expression):
    """`defer value` or `cache value`."""

    _fields = ("keyword", "value")
    keyword: str
    value: ast.expr


class ColumnName(_Expression):
    """A name in backticks."""

    _fields = ("name",)
    name: str


class VariableName(_Expression):
    """`@name`."""

    _fields = ("name",)
    name: str


class ColumnKeyword(ast.keyword):
    """An argument whose name is in backticks, and so is never an option."""


class Param(ast.stmt):
    """`param target: annotation = default`."""

    _fields = ("target", "annotation", "default")
    target: ast.Name
    annotation: ast.Name | None
    default: ast.expr | None

    if TYPE_CHECKING:

        def __init__(self, *fields: Any, **named: Any) -> None: ...
