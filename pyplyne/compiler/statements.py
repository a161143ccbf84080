"""Lowers one statement that isn't an import."""

import ast

from pyplyne.compiler import nodes, surface
from pyplyne.compiler.lowering import Lowerer, Role
from pyplyne.compiler.nodes import constant, helper
from pyplyne.compiler.program import Binding
from pyplyne.compiler.scopes import Scope
from pyplyne.compiler.steps import lower_verb
from pyplyne.diagnostics import did_you_mean

PARAM_TYPES = ("str", "int", "float", "bool", "date", "datetime")


def lower_statement(scope: Scope, statement: ast.stmt) -> tuple[ast.stmt, Binding]:
    lowerer = Lowerer(scope, lower_verb)
    if isinstance(statement, surface.Param):
        value, binding = _param(lowerer, statement), Binding(None, "value")
    else:
        assert isinstance(statement, ast.Assign | ast.Expr)
        value, binding = _value(lowerer, statement)
    target = target_of(statement)
    if target is None:
        return nodes.at(statement, ast.Expr(value)), binding
    stored = nodes.at(target, ast.Name(scope.qualified(target.id), ast.Store()))
    return nodes.at(statement, ast.Assign([stored], value, lineno=statement.lineno)), binding


def target_of(statement: ast.stmt) -> ast.Name | None:
    target = statement.targets[0] if isinstance(statement, ast.Assign) else getattr(statement, "target", None)
    return target if isinstance(target, ast.Name) else None


def _value(lowerer: Lowerer, statement: ast.Assign | ast.Expr) -> tuple[ast.expr, Binding]:
    written = statement.value
    flow = lowerer.flow(written, role=Role.RESULT)
    code = flow.code
    if isinstance(written, surface.Prefixed) and written.keyword == "defer":
        return code, Binding(flow.shape, flow.holds)
    if flow.shape == "seq" and flow.holds == "unknown" and isinstance(written, surface.Pipe):
        if isinstance(statement, ast.Assign):  # a function may have given an iterator
            code = helper(written, "records.lasting", code)
    if flow.plan or flow.holds in ("table", "unknown") or isinstance(written, surface.Prefixed):
        code = helper(written, "auto", code)
    return code, Binding(flow.shape, flow.holds)


def _param(lowerer: Lowerer, statement: surface.Param) -> ast.expr:
    scope, annotation, default = lowerer.scope, statement.annotation, statement.default
    name = statement.target.id
    if name in scope.params:
        raise scope.error(statement.target, f"the parameter {name} is declared twice", "keep one of them")
    scope.params.add(name)
    if annotation and annotation.id not in PARAM_TYPES:
        hint = did_you_mean(annotation.id, PARAM_TYPES) or f"the types are {', '.join(PARAM_TYPES)}"
        raise scope.error(annotation, f"a parameter can't have the type {annotation.id}", hint)
    declared = constant(statement, annotation and annotation.id)
    usual = nodes.function(lowerer.lower(default)) if default else constant(statement, None)
    return helper(statement, "param", constant(statement.target, scope.qualified(name)), declared, usual)
