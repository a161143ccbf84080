"""Gives lowered code the rules of table expressions, where Python doesn't let a column overload them.

Names keep their meaning, so this serves both a verb's arguments and the lambdas that they call.
"""

import ast
from functools import partial, reduce
from typing import Any

from pyplyne.catalogue import FUNCTIONS
from pyplyne.compiler import facts, nodes, surface
from pyplyne.compiler.nodes import constant, delayed, helper, scoped
from pyplyne.compiler.operators import ARITHMETIC, SYMBOLS
from pyplyne.compiler.program import COLUMNS


def as_macro(body: ast.expr) -> ast.expr:
    """For a lambda, a body that has the rules whenever a table expression calls it."""
    ruled: ast.expr = throughout(body)
    if ruled is body:
        return body
    expansion = helper(facts.RuntimeCall, body, "expand", nodes.function(ruled, COLUMNS, kind=facts.TableExpression))
    return nodes.at(body, facts.MacroBody(helper(facts.RuntimeCall, body, "in_verb"), expansion, body))


def throughout(code: Any) -> Any:
    """For code that was lowered as Python's. It is left as it is, and shares the parts that don't change."""
    match code:
        case facts.MacroBody():
            return code.expansion.body
        case facts.Invocation(in_table=False) if not isinstance(code, facts.StepCall):
            return _call(code)
        case facts.PlainAttribute():
            return attribute(code, throughout(code.owner), surface.field_name(code))
        case facts.VerbCall() if code.verb.takes == "seq":
            return nodes.with_parts(code, throughout)
        case facts.Boundary(kind="auto" | "seq") | facts.NamedArgument() | facts.Invocation(in_table=True):
            return nodes.with_parts(code, throughout)
        case facts.Fact():
            return code
        case ast.Compare(ops=[_, _, *_]) if all(isinstance(each, ast.Name) for each in code.comparators[:-1]):
            links = zip([code.left, *code.comparators], code.ops, code.comparators, strict=False)
            tests: list[ast.expr] = [nodes.at(code, ast.Compare(a, [op], [b])) for a, op, b in links]
            code = nodes.at(code, ast.BoolOp(ast.And(), tests))  # Python stops at the first link that is false
    return applied(nodes.with_parts(code, throughout), as_python=True)


def _call(code: facts.Invocation) -> ast.expr:
    kind: type[facts.Invocation]
    head: list[ast.expr]
    match code:
        case facts.MethodCall():
            kind, method, head = facts.ScopeMethodCall, "method", [throughout(code.receiver), constant(code, code.name)]
        case facts.FunctionCall(variable=ast.Name() as variable):
            kind, method, head = facts.ScopePickedCall, "either", [constant(code, code.function.name), variable]
        case facts.FunctionCall() if code.function.selects:
            return code
        case facts.FunctionCall():
            kind, method, head = facts.ScopeFunctionCall, "function", [constant(code, code.function.name)]
        case facts.PythonCall(callee=facts.BuiltinRead(id=name)) if name in FUNCTIONS:
            kind, method, head = facts.ScopeFunctionCall, "function", [constant(code, name)]
        case facts.PythonCall(callee=facts.BuiltinRead()) if all(type(each) is ast.Constant for each in code.args):
            return nodes.with_parts(code, throughout)
        case _:
            kind, method, head = facts.ScopePythonCall, "call", [throughout(code.func)]
    keywords = [nodes.with_parts(each, throughout) for each in code.keywords]
    return scoped(kind, code, method, *head, *map(throughout, code.arguments), keywords=keywords)


def attribute(origin: ast.expr, owner: ast.expr, name: str) -> ast.expr:
    return scoped(facts.ScopeAttribute, origin, "attribute", owner, constant(origin, name))


def applied(node: Any, *, as_python: bool = False) -> Any:
    """For one node, whose parts have the rules already. `as_python`, plain values never count as columns."""
    match node:
        case ast.BoolOp():
            return reduce(partial(_connective, node, as_python), node.values)
        case ast.UnaryOp(op=ast.Not()):
            return scoped(facts.Negation, node, "not_", node.operand)
        case ast.UnaryOp(op=ast.USub()) if not _is_column(node):
            return nodes.with_parts(node, _operand)
        case ast.IfExp():
            return scoped(facts.Conditional, node, "if_else", node.test, delayed(node.body), delayed(node.orelse))
        case ast.Compare():
            return _comparison(node, as_python)
        case ast.BinOp():
            left, right = _exact(node.left, node.right), _exact(node.right, node.left)
            if SYMBOLS[type(node.op)] in ARITHMETIC and not _is_column(node):
                left, right = _operand(left), _operand(right)
            return node if (left, right) == (node.left, node.right) else nodes.at(node, ast.BinOp(left, node.op, right))
        case ast.JoinedStr() if all(isinstance(part, ast.Constant) for part in node.values):
            return node.values[0] if node.values else constant(node, "")
        case ast.JoinedStr():
            return scoped(facts.Interpolation, node, "format", *node.values)
        case ast.FormattedValue():
            conversion = constant(node, chr(node.conversion) if node.conversion > 0 else "")
            spec = node.format_spec or constant(node, "")
            return nodes.pair(node, node.value, conversion, spec, kind=facts.InterpolatedField)
    return node


def _connective(node: ast.BoolOp, as_python: bool, left: ast.expr, right: ast.expr) -> ast.expr:
    method = "and_" if isinstance(node.op, ast.And) else "or_"
    keywords = [nodes.at(node, ast.keyword("none_is_null", nodes.at(node, facts.RuntimeFlag(False))))] * as_python
    return scoped(facts.Connective, node, method, left, delayed(right), keywords=keywords)


def _comparison(node: ast.Compare, may_be_of_text: bool) -> ast.expr:
    """The scope also has to see one that may be of a column's name in place of the column."""
    symbols = [SYMBOLS[type(operator)] for operator in node.ops]
    may_be_of_text |= isinstance(node.left, facts.LocalRead) and node.left.id != "_"
    if len(symbols) == 1 and not symbols[0][0].isalpha() and not may_be_of_text:
        return node
    links = zip(symbols, node.comparators, strict=True)
    rest = (part for symbol, right in links for part in (constant(node, symbol), right))
    return scoped(facts.ComparisonChain, node, "compare", node.left, *rest)


def _is_column(node: ast.expr) -> bool:
    """Certainly."""
    match node:
        case ast.BinOp():
            return _is_column(node.left) or _is_column(node.right)
        case ast.UnaryOp(operand=inner) | facts.Operand(value=inner):
            return _is_column(inner)
        case facts.ScopeFunctionCall(variable=None, arguments=[first, *_]):
            return _is_column(first)
    return isinstance(node, facts.ColumnRead | facts.SummaryRead)


def _operand(node: ast.expr) -> ast.expr:
    """It may be an array, a date or a time in a zone, whose own operators have other rules."""
    is_literal = isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)
    if is_literal or isinstance(node, facts.ExactNumber | facts.Operand | facts.Interpolation | ast.List | ast.Tuple):
        return node
    return scoped(facts.Operand, node, "operand", node)


def _exact(operand: ast.expr, other: ast.expr) -> ast.expr:
    """Beside a column, a float literal is exact anyway. Elsewhere it has to remember its digits."""
    number = operand.operand if isinstance(operand, ast.UnaryOp) else operand
    if not (isinstance(number, ast.Constant) and type(number.value) is float):
        return operand
    return operand if isinstance(other, facts.ColumnRead) else scoped(facts.ExactNumber, operand, "exact", operand)
