"""Makes and takes apart nodes. Lowered code is shared, so nothing here changes a node that it is given."""

import ast
from collections.abc import Callable, Iterator
from copy import copy
from keyword import iskeyword
from typing import Any, TypeVar
from unicodedata import normalize

N = TypeVar("N", bound=ast.AST)


def at(origin: ast.AST, node: N) -> N:
    """Comments find their place by lines."""
    return ast.copy_location(node, origin)


def call(function: ast.expr, /, *arguments: ast.expr, **keywords: ast.expr) -> ast.Call:
    return ast.Call(function, list(arguments), [ast.keyword(name, value) for name, value in keywords.items()])


def method(subject: ast.expr, name: str, *arguments: ast.expr) -> ast.Call:
    return call(ast.Attribute(subject, name), *arguments)


def signature(*names: str, defaults: list[ast.expr] | None = None) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, defaults or [])


def with_parts(node: N, change: Callable[[Any], Any]) -> N:
    """A copy, in which each expression directly inside it has been changed."""

    def changed(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(changed, part))
        if isinstance(part, ast.keyword | ast.comprehension | ast.arguments | ast.arg):
            return with_parts(part, change)
        return change(part) if isinstance(part, ast.expr) else part

    made = copy(node)
    for field, part in ast.iter_fields(node):
        setattr(made, field, changed(part))
    return made


def identifiers(node: ast.AST) -> Iterator[str]:
    """Every name that it reads or binds."""
    for part in ast.walk(node):
        if isinstance(part, ast.Name | ast.arg):
            yield part.id if isinstance(part, ast.Name) else part.arg
        elif isinstance(part, ast.alias):
            yield part.asname or part.name.partition(".")[0]


def renamed(node: N, names: dict[str, str]) -> N:
    made = with_parts(node, lambda part: renamed(part, names))
    if isinstance(made, ast.Name):
        made.id = names.get(made.id, made.id)
    elif isinstance(made, ast.Lambda):
        for argument in (part for part in ast.iter_child_nodes(made.args) if isinstance(part, ast.arg)):
            argument.arg = names.get(argument.arg, argument.arg)
    return made


def unused(name: str, taken: set[str]) -> str:
    while name in taken or iskeyword(name):
        name += "_"
    return name


def is_identifier(name: str) -> bool:
    return name.isidentifier() and not iskeyword(name) and name != "__debug__" and normalize("NFKC", name) == name
