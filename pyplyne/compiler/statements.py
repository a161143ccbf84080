"""Lowers one statement that isn't an import, and binds its name."""

import ast

from pyplyne.catalogue import FUNCTIONS, VERBS
from pyplyne.catalogue.entry import StepRole
from pyplyne.compiler import commands, facts, nodes, surface, table_rules
from pyplyne.compiler.lowering import Flow, Lowerer, Role, holds_by_syntax
from pyplyne.compiler.nodes import constant, helper
from pyplyne.compiler.program import Binding, Holds
from pyplyne.compiler.scopes import FileScope
from pyplyne.compiler.steps import as_step
from pyplyne.compiler.verbs import lower_verb

PARAM_TYPES = ("str", "int", "float", "bool", "date", "datetime", "path")
_LIST_TYPES = ("list", *(f"list[{item}]" for item in PARAM_TYPES))


def lower_statement(scope: FileScope, statement: ast.stmt) -> tuple[ast.stmt, Binding]:
    scope.has_producers, scope.lambdas = False, []
    lowered, binding = _statement(scope, statement)
    finish(lowered, scope)
    return lowered, binding


def finish(lowered: ast.stmt, scope: FileScope) -> None:
    """What can only be done once the whole statement is lowered."""
    if scope.has_producers:
        commands.mark_producers(lowered, scope)
    for function in scope.lambdas:
        function.body = table_rules.as_macro(function.body)


def _statement(scope: FileScope, statement: ast.stmt) -> tuple[ast.stmt, Binding]:
    lowerer = Lowerer(scope, lower_verb)
    match statement:
        case surface.Param(target=target):
            param = _param(lowerer, statement)
            flow = Flow(param, "seq" if param.declared in _LIST_TYPES else None, "value")
        case ast.Assign(targets=[ast.Name() as target]):
            flow = lower_value(lowerer, statement.value, is_kept=True)
        case _:
            assert isinstance(statement, ast.Expr)
            flow = lower_value(lowerer, statement.value, is_kept=False)
            _refuse_lost_filter(scope, flow.code)
            return nodes.at(statement, ast.Expr(flow.code)), Binding(flow.shape, flow.holds)
    code, plans = as_step(flow.code)
    binding = Binding(flow.shape, flow.holds, plans=plans)
    scope.bind(target.id, binding, scope.source.span_of(target), flow.suspect)
    return nodes.at(statement, nodes.assignment(target, scope.qualified(target.id), code)), binding


def _refuse_lost_filter(scope: FileScope, code: ast.expr | None) -> None:
    """A bare check guards its table's later readers, but one with `rejects=` would leave them the bad rows."""
    while code and isinstance(code := facts.inside(code, "auto"), facts.VerbCall) and code.verb.guards:
        rejects, warn = code.option("rejects"), code.option("warn")
        sets_aside = rejects and not (isinstance(rejects, ast.Constant) and rejects.value is None)
        if sets_aside and not (isinstance(warn, ast.Constant) and warn.value is True):
            hint = "assign the result, as in good = t |> check(...); to only list the bad rows, add warn=True"
            raise scope.error(code, "the rows that pass this check aren't kept, so the bad ones would go on", hint)
        code = code.subject


def will_hold(statement: ast.stmt | None, name: str) -> Holds:
    """What a statement further down will put into a name, as far as its syntax shows."""
    if isinstance(statement, ast.Assign):
        return holds_by_syntax(statement.value)
    if isinstance(statement, surface.Unpacking):
        return "unknown"
    if isinstance(statement, ast.ImportFrom):
        hides = (name in VERBS or name in FUNCTIONS) and name not in ("date", "datetime")
        return "function" if hides else "unknown"
    return "module" if isinstance(statement, ast.Import) else "value"


def lower_value(lowerer: Lowerer, written: ast.expr, is_kept: bool) -> Flow:
    flow = lowerer.flow(written, role=Role.RESULT)
    prefix = written.keyword if isinstance(written, surface.Prefixed) else None
    code = flow.code
    if is_kept and (flow.shape, flow.holds) == ("seq", "unknown") and isinstance(written, surface.Pipe):
        code = nodes.boundary(written, "lasting", code)  # a function may have given an iterator
    if prefix != "defer" and (prefix or flow.plan or flow.holds in ("table", "unknown")):
        code = nodes.boundary(written, "auto", code)
    return flow._replace(code=code)


def _param(lowerer: Lowerer, statement: surface.Param) -> facts.ParamValue:
    scope, annotation, default = lowerer.scope, statement.annotation, statement.default
    name = statement.target.id
    if name in scope.params:
        raise scope.error(statement.target, f"the parameter {name} is declared twice", "keep one of them")
    scope.params.add(name)
    if annotation and annotation.id not in PARAM_TYPES + _LIST_TYPES:
        hint = f"the types are {', '.join(PARAM_TYPES)}, and lists such as list[int]"
        raise scope.error(annotation, f"a parameter can't have the type {annotation.id}", hint)
    code, kind = default and lowerer.lower(default), annotation and annotation.id
    given = code and facts.inside(code, "auto")
    if not kind and isinstance(given, facts.VerbCall) and given.verb.role is StepRole.INPUT:
        kind = "list[path]" if given.verb.gives == "seq" else "path"  # so a default that isn't used needn't exist
    declared = constant(statement, kind)
    usual = nodes.delayed(code) if code else constant(statement, None)
    return helper(
        facts.ParamValue, statement, "param", constant(statement.target, scope.qualified(name)), declared, usual
    )
