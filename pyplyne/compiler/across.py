"""Spells out the arguments of `across` and of selectors, so that they are lowered like any others."""

import ast
from collections.abc import Callable

from pyplyne.catalogue import Function
from pyplyne.catalogue.selectors import ACROSS, TYPES
from pyplyne.compiler import nodes, surface

_ITEM = "_"


def spell_out(entry: Function, call: ast.Call, is_variable: Callable[[str], bool]) -> None:
    if entry.selects:
        call.args = [_word(each, lambda name: name in TYPES and not is_variable(name)) for each in call.args]
    elif entry is ACROSS:
        changes = {"columns": lambda node: _columns(node, is_variable), "callback": _callback}
        for position, change in enumerate(list(changes.values())[: len(call.args)]):
            call.args[position] = change(call.args[position])
        for keyword in call.keywords:
            keyword.value = changes[keyword.arg](keyword.value) if keyword.arg in changes else keyword.value


def _word(node: ast.expr, is_word: Callable[[str], bool]) -> ast.expr:
    return nodes.constant(node, surface.column_name(node)) if type(node) is ast.Name and is_word(node.id) else node


def _columns(node: ast.expr, is_variable: Callable[[str], bool]) -> ast.expr:
    if isinstance(node, ast.List | ast.Tuple):
        node.elts = [_columns(each, is_variable) for each in node.elts]
    if isinstance(node, surface.ColumnName):
        return nodes.constant(node, node.name)
    return _word(node, lambda name: not is_variable(name))


def _callback(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Lambda | ast.Starred):
        return node
    if not any(isinstance(part, ast.Name) and part.id == _ITEM for part in ast.walk(node)):
        if not isinstance(node, ast.Name):
            return node
        node = nodes.at(node, ast.Call(node, [nodes.name(node, _ITEM, ast.Name)], []))  # so `mean` is no column
    return nodes.function(node, _ITEM, kind=surface.PlaceholderLambda)
