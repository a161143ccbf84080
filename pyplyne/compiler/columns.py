"""Rewrites an expression over a table's columns, so that it builds a Polars expression."""

import ast
from collections.abc import Collection
from copy import deepcopy
from typing import Any

from pyplyne.catalogue import FUNCTIONS, Function
from pyplyne.catalogue.columns import not_a_name
from pyplyne.catalogue.functions import AGGREGATE_METHODS
from pyplyne.catalogue.selectors import ACROSS, TYPES, has_type, unknown_type
from pyplyne.compiler import facts, nodes, surface, table_rules
from pyplyne.compiler.lowering import Lowerer, Role, function_called, is_language_call
from pyplyne.compiler.names import VerbExpression, is_builtin
from pyplyne.compiler.nodes import constant, delayed, scoped
from pyplyne.compiler.program import COLUMNS
from pyplyne.diagnostics import hint_of

ANY_SUMMARY = ""  # among summaries, it stands for those whose names only the run gives


class TableExprRewriter(VerbExpression):
    def __init__(self, outer: Lowerer, summaries: Collection[str] = ()) -> None:
        super().__init__(outer.scope, outer.verb)
        self.python: Lowerer = outer.python if isinstance(outer, TableExprRewriter) else outer
        self.summaries = summaries  # what earlier arguments of summarize have named; none inside an aggregate
        self.variables_win = False  # where no column could be meant
        self.items: list[ast.expr] = []  # of a spread

    def rewrite(self, node: ast.expr, *, is_condition: bool = False, is_spread: bool = False) -> ast.expr:
        """`is_spread`, it follows `*` or `**`."""
        is_several = is_spread or function_called(node, self.scope) is ACROSS
        outer, self.scope.in_table = self.scope.in_table, True
        try:
            body = self.spread(node) if is_spread else self.lower(node)
        finally:
            self.scope.in_table = outer
        if is_condition and is_several:
            body = scoped(facts.ScopeFunctionCall, node, "function", constant(node, "all"), body)
        if is_condition and _may_test_a_name(body):
            body = scoped(facts.ColumnlessCondition, node, "condition", table_rules.throughout(body))
        return nodes.at(node, nodes.function(body, COLUMNS, kind=facts.TableExpression))

    def spread(self, node: ast.expr) -> Any:
        """The items follow the name rule. What they are made from, such as a list of names, prefers variables."""
        self.variables_win = True
        match node:
            case ast.Dict(keys=keys, values=values):
                self.items = [value for key, value in zip(keys, values, strict=True) if key]
            case ast.DictComp(value=item) | ast.ListComp(elt=item) | ast.GeneratorExp(elt=item):
                self.items = [item]
        return self.lower(node)

    def lower(self, node: Any, role: Role = Role.RESULT) -> Any:
        if not (self.variables_win and node in self.items):
            return super().lower(node, role)
        self.variables_win = False
        lowered = super().lower(node, role)
        self.variables_win = True
        return lowered

    def column(self, node: ast.expr, name: str) -> ast.expr:
        if name in self.summaries or ANY_SUMMARY in self.summaries:
            return scoped(facts.SummaryRead, node, "summary", constant(node, name))
        scope = nodes.name(node, COLUMNS, facts.RuntimeName)
        return nodes.at(node, facts.ColumnRead(scope, constant(node, name), nodes.LOAD))

    def builtin(self, node: ast.Name, role: Role) -> ast.expr:
        return scoped(facts.ColumnOrBuiltin, node, "builtin", constant(node, node.id))

    def lower_ColumnName(self, node: surface.ColumnName, role: Role) -> ast.expr:
        return self.column(node, node.name)

    def lower_Name(self, node: ast.Name, role: Role) -> ast.expr:
        name, column = node.id, surface.column_name(node)
        if name in self.scope.parameters or (self.variables_win and self.scope.exists(name)):
            return self.scope.read(node, name)
        variable = self.variable(name, role)
        if variable and (column not in self.summaries or variable.holds == "value"):
            read = delayed(self.scope.read(node, name, True))
            return scoped(facts.ColumnOrVariable, node, "name", constant(node, column), read)
        if role is Role.ARGUMENT and column not in self.summaries and is_builtin(column):
            return self.builtin(node, role)
        if name == "_":
            hint = "name the column itself, as in where(amount > 0)"
            raise self.scope.error(node, "`_` is a placeholder only in the callback of a sequence verb", hint)
        return self.column(node, column)

    # Tables inside an expression are plain Python values.

    def lower_Pipe(self, node: Any, role: Role) -> Any:
        if not isinstance(node, surface.Pipe) or any(self.is_verb(surface.as_call(each).func) for each in node.stages):
            return table_rules.throughout(self.python.lower(node))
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
            return table_rules.throughout(self.python.lower(node))
        if (entry := function_called(node, self.scope)) and entry.selects:
            return self.selector(node, entry)
        summaries = self.summaries
        if summaries and self.aggregates(node):
            self.summaries = ()
        lowered = self.call(node)
        self.summaries = summaries
        return lowered

    def selector(self, node: ast.Call, entry: Function) -> Any:
        """Its arguments are no columns, though it is easily taken for a test of one."""
        for each in node.args:
            if isinstance(each, ast.Name) and not (self.scope.find(each.id) or each.id in TYPES or is_builtin(each.id)):
                error = not_a_name(entry.name) if entry.selects is not has_type else unknown_type(each.id)
                raise self.scope.error(each, str(error), hint_of(error))
        return self.python.lower(node)

    def aggregates(self, node: ast.Call) -> bool:
        if isinstance(node.func, ast.Attribute):
            return node.func.attr in AGGREGATE_METHODS
        entry = function_called(node, self.scope)
        return entry is not None and (entry is ACROSS or entry.aggregates(len(node.args)))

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
        return table_rules.attribute(node, self.owner(node), surface.field_name(node))

    # What Python doesn't let an object overload

    def lower_BoolOp(self, node: ast.expr, role: Role) -> Any:
        return table_rules.applied(self.parts(node))

    lower_UnaryOp = lower_IfExp = lower_Compare = lower_BinOp = lower_JoinedStr = lower_FormattedValue = lower_BoolOp


def _may_test_a_name(condition: ast.expr) -> bool:
    return not any(map(_names_column, ast.walk(condition))) and any(map(_may_compare, ast.walk(condition)))


def _may_compare(code: ast.AST) -> bool:
    is_ours = isinstance(code, facts.PythonCall) and not isinstance(code.callee, facts.BuiltinRead)
    return is_ours or isinstance(code, ast.Compare | facts.ComparisonChain)


def _names_column(code: ast.AST) -> bool:
    return isinstance(code, facts.ColumnRead | facts.SummaryRead) or (
        isinstance(code, facts.FunctionCall) and code.function.finds_columns
    )
