"""Makes the nodes of lowered code, each at the place in the source that it stands for."""

import ast
from collections.abc import Callable, Iterable
from copy import copy
from typing import Any, TypeVar

from pyplyne.compiler import facts
from pyplyne.compiler.program import COLUMNS, LIBRARY

N = TypeVar("N", bound=ast.AST)
C = TypeVar("C", bound=ast.Call)
LOAD = ast.Load()


def at(origin: Any, node: N) -> N:
    place = node.__dict__
    place["lineno"], place["col_offset"] = origin.lineno, origin.col_offset
    place["end_lineno"], place["end_col_offset"] = origin.end_lineno, origin.end_col_offset
    return node


def name(origin: Any, identifier: str, kind: type[ast.Name] = facts.VariableRead) -> ast.Name:
    return at(origin, kind(identifier, LOAD))


def constant(origin: Any, value: Any) -> ast.expr:
    return at(origin, ast.Constant(value))


def assignment(origin: Any, identifier: str, value: ast.expr) -> ast.stmt:
    return at(origin, ast.Assign([at(origin, ast.Name(identifier, ast.Store()))], value, lineno=origin.lineno))


def pair(origin: Any, *items: ast.expr, kind: type[ast.Tuple] = ast.Tuple) -> ast.expr:
    return at(origin, kind(list(items), LOAD))


def function(body: ast.expr, *parameters: str, kind: type[ast.Lambda] = ast.Lambda) -> ast.expr:
    signature = ast.arguments([], [at(body, ast.arg(each)) for each in parameters], None, [], [], None, [])
    return at(body, kind(signature, body))


def delayed(body: ast.expr) -> ast.expr:
    return function(body, kind=facts.Delayed)


def member(origin: Any, path: str, root: str = LIBRARY, kind: type[ast.Attribute] = facts.RuntimeMember) -> ast.expr:
    """It has no width, since Python reports a method call on the line where its attribute ends."""
    found: ast.expr = name(origin, root, facts.RuntimeName)
    found.end_lineno, found.end_col_offset = start(origin)
    *owners, last = path.split(".")
    for owner in owners:
        found = at(found, facts.RuntimeMember(found, owner, LOAD))
    return at(found, kind(found, last, LOAD))


def helper(kind: type[C], origin: Any, path: str, *arguments: ast.expr, keywords: Iterable[ast.keyword] = ()) -> C:
    """A call into the runtime library."""
    return at(origin, kind(member(origin, path), list(arguments), list(keywords)))


def scoped(kind: type[C], origin: Any, method: str, *arguments: ast.expr, keywords: Iterable[ast.keyword] = ()) -> C:
    """A call on the scope of a table expression."""
    return at(origin, kind(member(origin, method, COLUMNS), list(arguments), list(keywords)))


_BOUNDARIES = {"df": "as_df", "seq": "as_seq", "lasting": "records.lasting"}


def boundary(origin: Any, kind: str, value: ast.expr) -> ast.expr:
    return helper(facts.Boundary, origin, _BOUNDARIES.get(kind, kind), value)


def with_parts(node: N, change: Callable[[Any], Any]) -> N:
    """The node if `change` leaves each expression directly inside it alone, and else a copy."""

    def changed(part: Any) -> Any:
        if isinstance(part, list):
            items = list(map(changed, part))
            return part if items == part else items
        if isinstance(part, ast.keyword | ast.comprehension | ast.arguments):
            return with_parts(part, change)
        return change(part) if isinstance(part, ast.expr) else part

    made = node
    for field, part in ast.iter_fields(node):
        if (new := changed(part)) is not part:
            made = copy(node) if made is node else made
            setattr(made, field, new)
    return made


def start(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset
