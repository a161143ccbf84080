"""Plain Polars, where the columns' names and types are known and none of the language's rules would change a result."""

import ast
from collections.abc import Mapping
from typing import Any

from pyplyne.dag.lowered import is_column, scope_method
from pyplyne.emit import build
from pyplyne.emit.names import Namespace

_SIMPLE = (int, float, str, bool)


def is_data_frame(node: ast.expr) -> bool:
    """Whether it is a literal that `pl.DataFrame` reads as `df` does: each column has one simple type."""
    if isinstance(node, ast.Dict):
        names: Any = node.keys
        columns = [getattr(value, "elts", None) if isinstance(value, ast.List) else None for value in node.values]
    elif isinstance(node, ast.List) and node.elts and all(isinstance(row, ast.Dict) for row in node.elts):
        rows: list[Any] = node.elts
        names = rows[0].keys
        if len({tuple(_constant(key) for key in row.keys) for row in rows}) > 1:
            return False
        columns = [list(column) for column in zip(*(row.values for row in rows), strict=True)]
    else:
        return False
    if not (columns and all(columns) and all(type(_constant(name)) is str for name in names)):
        return False
    types = [{type(_constant(item)) for item in column or ()} for column in columns]
    same_height = len({len(column or ()) for column in columns}) == 1
    return same_height and all(len(found) == 1 and found <= set(_SIMPLE) for found in types)


class NativeCondition:
    def __init__(self, names: Namespace, types: Mapping[str, str | None]) -> None:
        self.names, self.types = names, types

    def translate(self, node: ast.expr) -> ast.expr | None:
        return build.at(node, self._condition(node)) if self._is_native(node) else None

    def _type(self, node: Any) -> str | None:
        return self.types.get(node.slice.value) if is_column(node) else None

    def _is_native(self, node: Any) -> bool:
        match scope_method(node), node:
            case "and_" | "or_", ast.Call(args=[left, ast.Lambda(body=right)]):
                return self._is_native(left) and self._is_native(right)
            case "not_", ast.Call(args=[operand]):
                return self._is_native(operand)
            case "compare", ast.Call(args=[left, ast.Constant(value="is" | "is not"), ast.Constant(value=None)]):
                return self._type(left) is not None
            case None, ast.Compare(left=left, ops=[operator], comparators=[right]):
                kind, other = self._type(left), self._type(right) or type(_constant(right)).__name__
                is_equality = isinstance(operator, ast.Eq | ast.NotEq) and not is_column(right)
                if kind == "float":  # Polars has NaN above every number
                    return other in ("int", "float") and not is_column(right) and isinstance(operator, ast.Lt | ast.LtE)
                return kind == other and (kind == "int" or (kind in ("str", "bool") and is_equality))
        return self._type(node) == "bool"

    def _condition(self, node: Any) -> ast.expr:
        match scope_method(node):
            case "and_" | "or_" as word:
                operator = ast.BitAnd() if word == "and_" else ast.BitOr()
                return ast.BinOp(self._condition(node.args[0]), operator, self._condition(node.args[1].body))
            case "not_":
                return ast.UnaryOp(ast.Invert(), self._condition(node.args[0]))
            case "compare":
                test = "is_null" if node.args[1].value == "is" else "is_not_null"
                return build.method(self._condition(node.args[0]), test)
        return self.names.polars("col", node.slice) if is_column(node) else build.with_parts(node, self._condition)


def _constant(node: Any) -> object:
    """None for anything but a literal that fits a column."""
    number = node.operand if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) else None
    value = getattr(number or node, "value", None) if isinstance(number or node, ast.Constant) else None
    if (number and type(value) not in (int, float)) or (isinstance(value, int) and abs(value) >= 2**63):
        return None
    return value
