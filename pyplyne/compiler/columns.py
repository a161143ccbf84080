"""Rewrites an expression over a table's columns, so that it builds a Polars expression."""

import ast
from collections.abc import Collection
from copy import deepcopy
from functools import reduce
from typing import Any

from pyplyne.catalogue import FUNCTIONS
from pyplyne.compiler import facts, nodes, surface
from pyplyne.compiler.lowering import Lowerer, Role, is_language_call
from pyplyne.compiler.names import VerbExpression, is_builtin
from pyplyne.compiler.nodes import constant, delayed, scoped
from pyplyne.compiler.operators import SYMBOLS
from pyplyne.compiler.program import COLUMNS

_AGGREGATES = {name for name, entry in FUNCTIONS.items() if entry.kind == "aggregate"}
_AGGREGATE_METHODS = {*_AGGREGATES, "len", "n_unique", "null_count", "product", "var", "implode"}


class TableExprRewriter(VerbExpression):
    def __init__(self, outer: Lowerer, summaries: Collection[str] = ()) -> None:
        super().__init__(outer.scope, outer.verb)
        self.python: Lowerer = outer.python if isinstance(outer, TableExprRewriter) else outer
        self.summaries = summaries  # what earlier arguments of summarize have named; none inside an aggregate

    def rewrite(self, node: ast.expr) -> ast.expr:
        return nodes.at(node, nodes.function(self.lower(node), COLUMNS, kind=facts.TableExpression))

    def column(self, node: ast.expr, name: str) -> ast.expr:
        if name in self.summaries:
            return scoped(facts.SummaryRead, node, "summary", constant(node, name))
        scope = nodes.name(node, COLUMNS, facts.RuntimeName)
        return nodes.at(node, facts.ColumnRead(scope, constant(node, name), nodes.LOAD))

    def builtin(self, node: ast.Name, role: Role) -> ast.expr:
        return scoped(facts.ColumnOrBuiltin, node, "builtin", constant(node, node.id))

    def lower_ColumnName(self, node: surface.ColumnName, role: Role) -> ast.expr:
        return self.column(node, node.name)

    def lower_Name(self, node: ast.Name, role: Role) -> ast.expr:
        name = node.id
        if name in self.scope.parameters:
            return self.scope.read(node, name)
        variable = self.variable(name, role)
        if variable and (name not in self.summaries or variable.holds == "value"):
            read = delayed(self.scope.read(node, name, True))
            return scoped(facts.ColumnOrVariable, node, "name", constant(node, name), read)
        if role is Role.ARGUMENT and name not in self.summaries and is_builtin(name):
            return self.builtin(node, role)
        if name == "_":
            hint = "name the column itself, as in where(amount > 0)"
            raise self.scope.error(node, "`_` is a placeholder only in the callback of a sequence verb", hint)
        return self.column(node, name)

    # Tables inside an expression are plain Python values.

    def lower_Pipe(self, node: Any, role: Role) -> Any:
        if not isinstance(node, surface.Pipe) or any(self.is_verb(surface.as_call(each).func) for each in node.stages):
            return self.python.lower(node)
        value = node.subject
        for stage in node.stages:
            if piped := surface.piped_in(stage):
                piped.code = value
            else:
                stage = surface.as_call(stage)
                stage.args.insert(0, value)
            value = stage
        return self.lower(value, role)

    lower_Annotate = lower_Prefixed = lower_Pipe

    def lower_Piped(self, node: surface.Piped, role: Role) -> Any:
        return node.code if isinstance(node.code, facts.VerbCall) else self.lower(node.code, role)

    def lower_Call(self, node: ast.Call, role: Role) -> Any:
        if self.calls_verb(node):
            return self.python.lower(node)
        summaries = self.summaries
        if summaries and self.aggregates(node):
            self.summaries = ()
        lowered = self.call(node)
        self.summaries = summaries
        return lowered

    def aggregates(self, node: ast.Call) -> bool:
        if isinstance(node.func, ast.Attribute):
            return node.func.attr in _AGGREGATE_METHODS
        name = node.func.id if isinstance(node.func, ast.Name) and is_language_call(node, self.scope) else ""
        return name in _AGGREGATES and not (name in ("min", "max") and len(node.args) > 1)

    def call(self, node: ast.Call, *piped: ast.expr) -> ast.expr:
        target = node.func
        kind: type[facts.Invocation]
        if isinstance(target, ast.Attribute) and not self.module_member(target):
            kind, method, head = facts.ScopeMethodCall, "method", [self.owner(target), constant(target, target.attr)]
        elif isinstance(target, ast.Name) and is_language_call(node, self.scope):
            kind, method, head = facts.ScopeFunctionCall, "function", [constant(target, target.id)]
            binding = self.scope.find(target.id)
            if binding and binding.holds == "unknown" and self.scope.exists(target.id):
                kind, method, head = facts.ScopePickedCall, "either", [*head, self.scope.read(target, target.id)]
            elif FUNCTIONS[target.id].looks_up and len(node.args) in (2, 3):
                node.args[1:] = [self.key_of(node.args[1], node.args[2:] or [deepcopy(node.args[0])])]
        else:
            kind, method, head = facts.ScopePythonCall, "call", [self.callee(target)]
        given, keywords = self.arguments(node)
        return scoped(kind, node, method, *head, *given, keywords=keywords)

    def key_of(self, table: ast.expr, key: list[ast.expr]) -> ast.expr:
        """`df table |> select(key)`, which stays a plan."""
        rows = self.python.flow(nodes.at(table, surface.Annotate("df", table)))
        call = nodes.at(key[0], ast.Call(nodes.at(key[0], ast.Name("select", nodes.LOAD)), key, []))
        piped = nodes.at(table, surface.Piped())
        piped.code = self.python.verb(self.python, call, rows, "auto").code
        return piped

    def attribute(self, node: ast.Attribute) -> ast.expr:
        return scoped(facts.ScopeAttribute, node, "attribute", self.owner(node), constant(node, node.attr))

    # What Python doesn't let an object overload

    def lower_BoolOp(self, node: ast.BoolOp, role: Role) -> Any:
        method = "and_" if isinstance(node.op, ast.And) else "or_"
        operands = map(self.lower, node.values)
        return reduce(lambda left, right: scoped(facts.Connective, node, method, left, delayed(right)), operands)

    def lower_UnaryOp(self, node: ast.UnaryOp, role: Role) -> Any:
        self.parts(node)
        return scoped(facts.Negation, node, "not_", node.operand) if isinstance(node.op, ast.Not) else node

    def lower_IfExp(self, node: ast.IfExp, role: Role) -> ast.expr:
        self.parts(node)
        return scoped(facts.Conditional, node, "if_else", node.test, delayed(node.body), delayed(node.orelse))

    def lower_Compare(self, node: ast.Compare, role: Role) -> ast.expr:
        self.parts(node)
        symbols = [SYMBOLS[type(operator)] for operator in node.ops]
        if len(symbols) == 1 and not symbols[0][0].isalpha():
            return node
        links = zip(symbols, node.comparators, strict=True)
        rest = (part for symbol, right in links for part in (constant(node, symbol), right))
        return scoped(facts.ComparisonChain, node, "compare", node.left, *rest)

    def lower_BinOp(self, node: ast.BinOp, role: Role) -> ast.expr:
        left, right = self.lower(node.left), self.lower(node.right)
        node.left, node.right = _exact(left, right), _exact(right, left)
        return node

    def lower_JoinedStr(self, node: ast.JoinedStr, role: Role) -> ast.expr:
        if all(isinstance(part, ast.Constant) for part in node.values):
            return node.values[0] if node.values else constant(node, "")
        return scoped(facts.Interpolation, node, "format", *map(self.lower, node.values))

    def lower_FormattedValue(self, node: ast.FormattedValue, role: Role) -> ast.expr:
        conversion = constant(node, chr(node.conversion) if node.conversion > 0 else "")
        value, spec = self.lower(node.value), self.lower(node.format_spec or constant(node, ""))
        return nodes.pair(node, value, conversion, spec, kind=facts.InterpolatedField)


def _exact(operand: ast.expr, other: ast.expr) -> ast.expr:
    """Beside a column, a float literal is exact anyway. Elsewhere it has to remember its digits."""
    number = operand.operand if isinstance(operand, ast.UnaryOp) else operand
    if not (isinstance(number, ast.Constant) and type(number.value) is float):
        return operand
    return operand if isinstance(other, facts.ColumnRead) else scoped(facts.ExactNumber, operand, "exact", operand)
