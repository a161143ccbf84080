"""Makes the nodes of lowered code, each at the place in the source that it stands for."""

import ast
from collections.abc import Iterable
from typing import Any, TypeVar

from pyplyne.compiler.program import COLUMNS, LIBRARY

N = TypeVar("N", bound=ast.AST)
LOAD = ast.Load()


def at(origin: Any, node: N) -> N:
    place = node.__dict__
    place["lineno"], place["col_offset"] = origin.lineno, origin.col_offset
    place["end_lineno"], place["end_col_offset"] = origin.end_lineno, origin.end_col_offset
    return node


def name(origin: Any, identifier: str) -> ast.expr:
    return at(origin, ast.Name(identifier, LOAD))


def constant(origin: Any, value: Any) -> ast.expr:
    return at(origin, ast.Constant(value))


def assignment(origin: Any, identifier: str, value: ast.expr) -> ast.stmt:
    return at(origin, ast.Assign([at(origin, ast.Name(identifier, ast.Store()))], value, lineno=origin.lineno))


def pair(origin: Any, *items: ast.expr) -> ast.expr:
    return at(origin, ast.Tuple(list(items), LOAD))


def function(body: ast.expr, *parameters: str) -> ast.expr:
    signature = ast.arguments([], [at(body, ast.arg(each)) for each in parameters], None, [], [], None, [])
    return at(body, ast.Lambda(signature, body))


def member(origin: Any, path: str, root: str = LIBRARY) -> ast.expr:
    """It has no width, since Python reports a method call on the line where its attribute ends."""
    line, column = origin.lineno, origin.col_offset
    found: ast.expr = ast.Name(root, LOAD, lineno=line, col_offset=column, end_lineno=line, end_col_offset=column)
    for part in path.split("."):
        found = at(found, ast.Attribute(found, part, LOAD))
    return found


def helper(origin: Any, path: str, *arguments: ast.expr, keywords: Iterable[ast.keyword] = ()) -> ast.expr:
    """A call into the runtime library."""
    return at(origin, ast.Call(member(origin, path), list(arguments), list(keywords)))


def scoped(origin: Any, method: str, *arguments: ast.expr, keywords: Iterable[ast.keyword] = ()) -> ast.expr:
    """A call on the scope of a table expression."""
    return at(origin, ast.Call(member(origin, method, COLUMNS), list(arguments), list(keywords)))


def start(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset
