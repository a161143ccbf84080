"""Lowers `cache expression`, and finds where such calls are the tasks of a fan-out."""

import ast
from hashlib import blake2b
from typing import Any

from pyplyne.catalogue.entry import StepRole
from pyplyne.compiler import facts, nodes
from pyplyne.compiler.keys import syntax_of


def written_form(expression: ast.expr) -> str:
    """Taken before it is lowered, so that a release which lowers it otherwise still finds its results."""
    return blake2b(syntax_of(expression).encode(errors="backslashreplace"), digest_size=16).hexdigest()


def cached(origin: ast.expr, code: ast.expr, form: str) -> ast.expr:
    receiver = facts.receiver_of(code)
    given: list[Any] = [form, receiver.id if receiver else None, _path_parts(code)]
    flags = (nodes.at(origin, facts.RuntimeFlag(each)) for each in given)
    return nodes.helper(facts.CachedExpression, origin, "cache", nodes.delayed(code), *flags)


def _path_parts(code: ast.expr) -> tuple[str, ...]:
    """The texts and variables that only go into `file`, `files`, `output` or `sh`, which tell of their whole paths."""
    words: dict[bool, set[str]] = {True: set(), False: set()}  # by whether they are told of
    waiting: list[tuple[ast.AST, StepRole | None]] = [(code, None)]
    while waiting:
        part, role = waiting.pop()
        match part:
            case ast.Name(id=word) | ast.Constant(value=str(word)):
                words[role is not None].add(word)
            case facts.VerbCall() if part.verb.role:
                role = part.verb.role
            case facts.Invocation() if role is StepRole.COMMAND:  # it may read what it is given
                role = None
        waiting += ((each, role) for each in ast.iter_child_nodes(part))
    return tuple(sorted(words[True] - words[False]))


def make_task(element: ast.expr) -> bool:
    """If all of it is a cached call, it now gives that call unmade, for whoever gathers the items."""
    call = facts.inside(element, "auto")
    if isinstance(call, facts.CachedExpression):
        call.keywords.append(nodes.at(call, ast.keyword("is_task", nodes.at(call, facts.RuntimeFlag(True)))))
    return isinstance(call, facts.CachedExpression)
