"""The program as written: Python's own AST nodes, plus these for what Python lacks.

Every node has true positions. All forms of lambda are `ast.Lambda`, and placeholders are `ast.Name`.
A call whose named arguments come before positional ones is an `ast.Call`, whose source order is in the positions.
A name, keyword or attribute has a `spelling` if Python's form of it isn't the written one.
A statement is `ast.Import`, `ast.ImportFrom`, `ast.Assign` to one name, `ast.Expr`, `Unpacking` or `Param`.
"""

import ast
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pyplyne.compiler.nodes import at, start

PLACEHOLDER = re.compile(r"_([0-9]{1,3})?")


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
    code: ast.expr  # set once the stages before it are lowered


class Bracketed(_Expression):
    """A stage in brackets, whose value is the function to apply: `v |> (make(2))` is `make(2)(v)`."""

    _fields = ("value",)
    value: ast.expr


class Annotate(_Expression):
    """`df value` or `seq value`."""

    _fields = ("shape", "value")
    shape: str
    value: ast.expr


class ShapeWord(ast.Name):
    """The name in `df[...]` or `df(...)`, which are built as a subscript and a call."""

    operand: ast.expr  # the brackets' other reading


class PlaceholderLambda(ast.Lambda):
    """The callback of `across`, written as an expression with `_`."""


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


class Unpacking(ast.stmt):
    """`a, (b, *c) = value`."""

    _fields = ("target", "value")
    target: ast.expr
    value: ast.expr

    if TYPE_CHECKING:

        def __init__(self, *fields: Any, **named: Any) -> None: ...


EXPRESSIONS = _Expression.__subclasses__()
_LEFTMOST = {ast.BinOp: "left", ast.Attribute: "value", ast.Subscript: "value", ast.Call: "func"}


def as_annotation(node: ast.expr, is_variable: Callable[[str], bool]) -> ast.expr:
    """`df[a] * 2` as `df ([a] * 2)`, if it starts that way and `df` is no variable. Otherwise the node itself."""
    spine = [node]
    while (field := _LEFTMOST.get(type(spine[-1]))) and start(inner := getattr(spine[-1], field)) == start(node):
        spine.append(inner)
    word = spine.pop()
    if not spine or not isinstance(word, ShapeWord) or is_variable(word.id):
        return node
    operand = word.operand
    if len(spine) > 1:
        setattr(spine[-2], _LEFTMOST[type(spine[-2])], operand)
    return at(node, Annotate(word.id, node if len(spine) > 1 else operand))


def column_name(node: ast.Name | ast.keyword) -> str:
    """As it is written. Python takes `nº` for `no`, but a column's name is data."""
    return str(getattr(node, "spelling", None) or (node.id if isinstance(node, ast.Name) else node.arg))


def field_name(node: ast.Attribute) -> str:
    """As it is written, like a column's."""
    return getattr(node, "spelling", node.attr)


def as_call(stage: ast.expr) -> ast.Call:
    """The stage `f` is short for `f()`."""
    return stage if isinstance(stage, ast.Call) else at(stage, ast.Call(stage, [], []))


def piped_in(stage: ast.expr) -> Piped | None:
    while field := _LEFTMOST.get(type(stage)):
        stage = getattr(stage, field)
    return stage if isinstance(stage, Piped) else None


def parameters_of(signature: ast.arguments) -> list[ast.arg]:
    every = (*signature.posonlyargs, *signature.args, signature.vararg, *signature.kwonlyargs, signature.kwarg)
    return [parameter for parameter in every if parameter]


def names_in(target: ast.expr) -> list[ast.Name]:
    """In source order."""
    return sorted((node for node in ast.walk(target) if isinstance(node, ast.Name)), key=start)
