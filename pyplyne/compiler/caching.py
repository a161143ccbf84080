"""Lowers `cache expression`, and finds where such calls are the tasks of a fan-out."""

import ast
from hashlib import blake2b

from pyplyne.compiler import facts, nodes
from pyplyne.compiler.keys import syntax_of


def written_form(expression: ast.expr) -> str:
    """Taken before it is lowered, so that a release which lowers it otherwise still finds its results."""
    return blake2b(syntax_of(expression).encode(errors="backslashreplace"), digest_size=16).hexdigest()


def cached(origin: ast.expr, code: ast.expr, form: str) -> ast.expr:
    receiver = facts.receiver_of(code)
    given = [form, receiver.id] if receiver else [form]
    flags = (nodes.at(origin, facts.RuntimeFlag(each)) for each in given)
    return nodes.helper(facts.CachedExpression, origin, "cache", nodes.delayed(code), *flags)


def make_task(element: ast.expr) -> bool:
    """If all of it is a cached call, it now gives that call unmade, for whoever gathers the items."""
    call = facts.inside(element, "auto")
    if isinstance(call, facts.CachedExpression):
        call.keywords.append(nodes.at(call, ast.keyword("is_task", nodes.at(call, facts.RuntimeFlag(True)))))
    return isinstance(call, facts.CachedExpression)
