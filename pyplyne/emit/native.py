"""Plain Polars, where the columns' names and types are known and none of the language's rules would change a result."""

import ast
from typing import Any

from pyplyne.analysis.values import KnownTable
from pyplyne.compiler import facts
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
    def __init__(self, names: Namespace, table: KnownTable) -> None:
        self.names, self.columns = names, table.columns

    def translate(self, node: ast.expr) -> ast.expr | None:
        return build.at(node, self._condition(node)) if self._is_native(node) else None

    def _type(self, node: ast.expr) -> str | None:
        name = node.name if isinstance(node, facts.ColumnRead) else ""
        is_pattern = name[:1] in "*^"  # to Polars
        return None if is_pattern or name not in self.columns else self.columns[name].sure_type

    def _is_native(self, node: ast.expr) -> bool:
        match node:
            case facts.Connective():
                return self._is_native(node.left) and self._is_native(node.right)
            case facts.Negation():
                return self._is_native(node.operand)
            case facts.ComparisonChain(operands=[left, ast.Constant(value=None)], symbols=["is" | "is not"]):
                return self._type(left) is not None
            case ast.Compare(left=left, ops=[operator], comparators=[right]):
                kind, other = self._type(left), self._type(right) or type(_constant(right)).__name__
                is_literal = not isinstance(right, facts.ColumnRead)
                if kind == "float":  # Polars has NaN above every number
                    return other in ("int", "float") and is_literal and isinstance(operator, ast.Lt | ast.LtE)
                is_equality = is_literal and isinstance(operator, ast.Eq | ast.NotEq)
                return kind == other and (kind == "int" or (kind in ("str", "bool") and is_equality))
        return self._type(node) == "bool"

    def _condition(self, node: ast.expr) -> ast.expr:
        match node:
            case facts.Connective():
                operator = ast.BitAnd() if node.word == "and" else ast.BitOr()
                return ast.BinOp(self._condition(node.left), operator, self._condition(node.right))
            case facts.Negation():
                return ast.UnaryOp(ast.Invert(), self._condition(node.operand))
            case facts.ComparisonChain(operands=[left, _], symbols=[symbol]):
                return build.method(self._condition(left), "is_null" if symbol == "is" else "is_not_null")
            case facts.ColumnRead():
                return self.names.polars("col", node.slice)
        return build.with_parts(node, self._condition)


def _constant(node: Any) -> object:
    """None for anything but a literal that fits a column."""
    number = node.operand if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) else None
    value = getattr(number or node, "value", None) if isinstance(number or node, ast.Constant) else None
    if (number and type(value) not in (int, float)) or (isinstance(value, int) and abs(value) >= 2**63):
        return None
    return value
