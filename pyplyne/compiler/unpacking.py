"""Lowers `a, (b, c) = value` to a statement that takes the value apart, and one for each name that takes its part."""

import ast
from collections.abc import Iterator
from copy import deepcopy
from typing import TypeGuard

from pyplyne.compiler import caching, facts, nodes, surface
from pyplyne.compiler.lowering import Flow, Lowerer
from pyplyne.compiler.program import Binding
from pyplyne.compiler.scopes import FileScope
from pyplyne.compiler.statements import finish, lower_value
from pyplyne.compiler.verbs import lower_verb

DISCARDED = "_"


def lower_unpacking(scope: FileScope, statement: surface.Unpacking) -> list[tuple[ast.stmt, Binding]]:
    target, value = statement.target, statement.value
    if isinstance(value, surface.Prefixed) and value.keyword == "defer":
        raise scope.error(value, "`defer` keeps one table lazy, so it can't be unpacked", "give each name a statement")
    names = [name for name in surface.names_in(target) if name.id != DISCARDED]
    first: dict[str, ast.Name] = {}
    for name in names:
        if first.setdefault(name.id, name) is not name:
            raise scope.error(name, f"the name `{name.id}` is repeated", "write _ for a part that you don't need")
    are_tables = _take_annotation(statement)
    rests = {getattr(each.value, "id", None) for each in ast.walk(target) if isinstance(each, ast.Starred)}
    flows: dict[str, Flow] = {}
    scope.has_producers, scope.lambdas = False, []
    code = _lower_parts(Lowerer(scope, lower_verb), target, statement.value, flows)
    spelt = ", ".join(name.id for name in surface.names_in(target))
    whole = scope.qualified(f"({spelt})")  # reads like the statement, and can't be a variable's name
    holder = nodes.at(target, facts.UnpackingTarget(whole, ast.Store()))
    lowered: list[tuple[ast.stmt, Binding]] = [
        (nodes.at(statement, ast.Assign([holder], _taken_apart(code, target), lineno=statement.lineno)), Binding())
    ]
    finish(lowered[0][0], scope)
    for position, name in enumerate(names):
        flow = flows[name.id]
        part: ast.expr = facts.UnpackedPart(nodes.name(name, whole), nodes.constant(name, position), nodes.LOAD)
        part, binding = nodes.at(name, part), Binding(flow.shape, flow.holds)
        if are_tables and name.id not in rests:
            part, binding = nodes.boundary(name, "df", part), Binding("df", "table")
        elif name.id in rests:
            binding = Binding("seq", "value")
        if binding.holds in ("table", "unknown"):
            part = nodes.boundary(name, "auto", part)
        scope.bind(name.id, binding, scope.source.span_of(name), flow.suspect)
        lowered.append((nodes.assignment(name, scope.qualified(name.id), part), binding))
    return lowered


def _take_annotation(statement: surface.Unpacking) -> bool:
    """In `a, b = df split(t)`, `df` is said of each part, as no table has parts to name."""
    holder = statement.value if isinstance(statement.value, surface.Prefixed) else statement
    if isinstance(holder.value, surface.Annotate) and holder.value.shape == "df":
        holder.value = holder.value.value
        return True
    return False


def _lower_parts(lowerer: Lowerer, target: ast.expr, value: ast.expr, flows: dict[str, Flow]) -> ast.expr:
    """Notes in `flows` what is known of each name."""
    if _is_spelt_out(target) and _is_spelt_out(value):
        if len(target.elts) != len(value.elts):
            message = f"this gives {len(value.elts)} values, and the left side takes {len(target.elts)}"
            raise lowerer.scope.error(value, message, "write _ for a part that you don't need, or *rest for many")
        value.elts = [_lower_parts(lowerer, *pair, flows) for pair in zip(target.elts, value.elts, strict=True)]
        return value
    flow = lower_value(lowerer, value, is_kept=True)
    if isinstance(target, ast.Name):
        flows[target.id] = flow
    else:  # a function that a table is piped into keeps its shape, here for each part
        shape = flow.shape if (flow.shape, flow.holds) == ("df", "unknown") else None
        flows |= {name.id: Flow(flow.code, shape, suspect=flow.suspect) for name in surface.names_in(target)}
    return flow.code


def _is_spelt_out(node: ast.expr) -> TypeGuard[ast.Tuple | ast.List]:
    return isinstance(node, ast.Tuple | ast.List) and not any(isinstance(item, ast.Starred) for item in node.elts)


def _taken_apart(code: ast.expr, target: ast.expr) -> ast.expr:
    """The parts are what is cached, since the whole may be an iterator. Their names aren't in the key."""
    pattern = deepcopy(target)
    kept = nodes.pair(target, *_numbered(pattern))
    call = facts.inside(code, "auto")
    thunk = call.args[0] if isinstance(call, facts.CachedExpression) else None
    whole = nodes.boundary(code, "auto", thunk.body) if isinstance(thunk, ast.Lambda) else code
    clause = ast.comprehension(pattern, nodes.at(target, ast.List([whole], nodes.LOAD)), [], 0)
    listed = nodes.at(target, ast.ListComp(kept, [clause]))
    parts = nodes.at(target, facts.Unpacked(listed, nodes.constant(target, 0), nodes.LOAD))
    parts.written = target
    if not isinstance(call, facts.CachedExpression):
        return parts
    call.args[0] = nodes.delayed(parts)
    call.args[1] = nodes.at(call, facts.RuntimeFlag(caching.written_form(ast.Tuple([pattern, call.args[1]]))))
    return code


def _numbered(pattern: ast.expr) -> Iterator[ast.expr]:
    """Renames its variables by position, and gives a read of each that is kept."""
    for position, name in enumerate(surface.names_in(pattern)):
        is_kept, name.id = name.id != DISCARDED, f"__part{position}__"
        if is_kept:
            yield nodes.name(name, name.id, facts.LocalRead)
