"""Recognises the forms of lowered code."""

import ast
from collections.abc import Iterator

from pyplyne.catalogue import BY_ATTRIBUTE, Mode, Verb
from pyplyne.compiler.program import COLUMNS, LIBRARY


def helper_name(node: ast.AST) -> str | None:
    """`auto` for a call of `__ply__.auto`, `functions.year` for one of `__ply__.functions.year`."""
    if not isinstance(node, ast.Call):
        return None
    parts, base = [], node.func
    while isinstance(base, ast.Attribute):
        parts.append(base.attr)
        base = base.value
    return ".".join(reversed(parts)) if isinstance(base, ast.Name) and base.id == LIBRARY else None


def scope_method(node: ast.AST) -> str | None:
    """`method` for a call of `__c__.method`."""
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=method)) if name == COLUMNS:
            return method
    return None


def verb_of(node: ast.AST) -> Verb | None:
    return BY_ATTRIBUTE.get(helper_name(node) or "")


def unwrapped(node: ast.expr, *helpers: str) -> ast.expr:
    while helper_name(node) in helpers:
        assert isinstance(node, ast.Call)
        node = node.args[0]
    return node


def arguments(call: ast.Call, verb: Verb) -> Iterator[tuple[ast.expr, Mode | None]]:
    """A verb's arguments with their modes. The subject's is None."""
    positional = list(call.args)
    if verb.takes and positional:
        yield positional.pop(0), None
    for position, argument in enumerate(positional):
        yield (
            argument,
            verb.arguments[position] if position < len(verb.arguments) else verb.rest or verb.named or Mode.VALUE,
        )
    for keyword in call.keywords:
        yield keyword.value, verb.options.get(keyword.arg or "", Mode.VALUE)


def plain(node: ast.expr) -> ast.expr:
    """The Python that a name, attribute or call inside a verb was lowered from, one level deep."""
    if not isinstance(node, ast.Call):
        return node
    match scope_method(node) or helper_name(node), node.args:
        case "name", [_, ast.Lambda(body=variable)]:
            return variable
        case "builtin", [ast.Constant(value=str(name))]:
            return ast.Name(name, ast.Load())
        case "pick", [_, variable]:
            return variable
        case "attribute", [base, ast.Constant(value=str(name))]:
            return ast.Attribute(base, name, ast.Load())
        case "method", [base, ast.Constant(value=str(name)), *rest]:
            return ast.Call(ast.Attribute(base, name, ast.Load()), rest, node.keywords)
        case ("call" | "call_step", [function, *rest]) | ("either", [_, function, *rest]):
            return ast.Call(function, rest, node.keywords)
    return node


def is_column(node: ast.AST) -> bool:
    return isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name) and node.value.id == COLUMNS
