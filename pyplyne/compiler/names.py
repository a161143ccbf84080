"""The parts of the name rule that tables and records share."""

import ast
import builtins

from pyplyne.catalogue import FUNCTIONS
from pyplyne.compiler import nodes, surface
from pyplyne.compiler.lowering import Lowerer, Role, is_language_call
from pyplyne.compiler.program import Binding
from pyplyne.compiler.scopes import UNKNOWN_BINDING

# Common names of columns, and of no use as a function to apply.
_NEVER_BUILTIN = {"id", "input", "help", "license", "credits", "copyright", "exit", "quit"}
_COLUMN_ATTRIBUTES = {*dir(str), "dt", "str", "list", "struct", "cast", "is_in", "is_null", "is_not_null"}
_COLUMN_ATTRIBUTES -= {"count", "join"}


class VerbExpression(Lowerer):
    """An expression in which a bare name may be a column."""

    def variable(self, name: str, role: Role) -> Binding | None:
        """The variable that a bare name may mean. A table counts only where it is used as one."""
        binding = self.scope.find(name)
        if binding is None and self.scope.may_yet_bind() and not _is_taken(name):
            return UNKNOWN_BINDING
        if binding is None or (binding.members is not None and binding.stands_for):
            return None
        return None if binding.holds == "table" and role in (Role.RESULT, Role.OPERAND) else binding

    def builtin(self, node: ast.Name, role: Role) -> ast.expr:
        """Lowers a name that is a column if there is one, and else Python's builtin."""
        raise NotImplementedError

    def owner(self, node: ast.Attribute | ast.Subscript) -> ast.expr:
        value, attribute = node.value, node.attr if isinstance(node, ast.Attribute) else ""
        if isinstance(value, ast.Name) and self.scope.find(value.id) is None:
            kind = getattr(builtins, value.id, None)
            if isinstance(kind, type) and hasattr(kind, attribute):  # str.isdigit
                return self.builtin(value, Role.OWNER)
        lowered: ast.expr = self.lower(value, Role.OPERAND if attribute in _COLUMN_ATTRIBUTES else Role.OWNER)
        return lowered

    def arguments(self, node: ast.Call) -> tuple[list[ast.expr], list[ast.keyword]]:
        if is_language_call(node, self.scope) and FUNCTIONS[getattr(node.func, "id", "")].takes_types:
            node.args = list(map(_with_types, node.args))
            for keyword in node.keywords:
                keyword.value = _with_types(keyword.value)
        return super().arguments(node)

    def argument_role(self, node: ast.Call) -> Role:
        role = super().argument_role(node)
        counts_rows = role is Role.RESULT and isinstance(node.func, ast.Name) and node.func.id == "len"
        return Role.MEASURED if counts_rows else role


def _with_types(node: ast.expr) -> ast.expr:
    """In `{"id": int}`, `int` is Python's type and not a column."""
    match node:
        case ast.Name("int" | "float" | "str" | "bool" as name):
            return nodes.at(node, surface.VariableName(name))
        case ast.Name("date" | "datetime" | "decimal" as name):  # no values, but the function can say what to do
            return nodes.constant(node, name)
        case ast.Dict(values=parts) | ast.List(elts=parts):
            parts[:] = map(_with_types, parts)
    return node


def _is_taken(name: str) -> bool:
    """By the language or by Python, which reserves names like `__file__`."""
    return name in FUNCTIONS or hasattr(builtins, name) or name[:2] == name[-2:] == "__"


def is_builtin(name: str) -> bool:
    return name not in _NEVER_BUILTIN and callable(getattr(builtins, name, None))
