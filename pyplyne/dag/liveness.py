"""Which of a table's columns later statements may read. It errs only towards too many."""

import ast
from collections.abc import Iterable
from typing import cast

from pyplyne.catalogue import Mode
from pyplyne.compiler.program import COLUMNS, LIBRARY
from pyplyne.dag.graph import Node
from pyplyne.dag.lowered import arguments, is_column, scope_method, unwrapped, verb_of
from pyplyne.dag.plan import Step

# They look only at the columns that they name, and pass the others on.
_PASSING = frozenset({"where", "mutate", "group_by", "arrange", "head", "tail", "join", "join_asof", "rename", "drop"})
_NARROWING = frozenset({"select", "summarize"})

Words = frozenset[str] | None  # names that may be columns, case folded; None for every column


def live_words(steps: list[Step], nodes: list[Node]) -> dict[int, Words]:
    live: dict[int, Words] = {}
    for step in reversed(steps):
        found = [_read_by(reader, step.node, live[reader.index], nodes) for reader in step.readers]
        live[step.node.index] = (
            None if step.fate != "lazy" or None in found else frozenset().union(*filter(None, found))
        )
    return live


def live_columns(columns: Iterable[str], words: Words) -> list[str]:
    """A word may be a column's name with a join's suffix after it."""
    return [name for name in columns if words is None or any(word.startswith(name.casefold()) for word in words)]


def _read_by(reader: Node, origin: Node, afterwards: Words, nodes: list[Node]) -> Words:
    assert isinstance(reader.code, ast.Assign | ast.Expr)
    words: set[str] = set()
    uses = [part for part in ast.walk(reader.code.value) if isinstance(part, ast.Name) and part.id in origin.binds]
    plain_values = {name for name, index in reader.reads.items() if nodes[index].constant}
    explained = 0
    # Follows the table down from the statement's result, noting whether its unnamed columns can still get there.
    stack = [(unwrapped(reader.code.value, "auto", "defer"), afterwards)]
    while stack:
        part, above = stack.pop()
        part = unwrapped(part, "as_df")
        if isinstance(part, ast.Name) and part.id in origin.binds:
            if above is None:
                return None
            words |= above
            explained += 1
        elif isinstance(part, ast.Call) and (verb := verb_of(part)):
            given = list(arguments(part, verb))
            named = _words_in([a for a, mode in given if mode not in (None, Mode.TABLE, Mode.VALUE)], plain_values)
            if any(mode is Mode.COLUMN and _is_computed(argument) for argument, mode in given):
                named = None
            if verb.name in _NARROWING:
                above = named
            else:
                above = above | named if verb.name in _PASSING and above is not None and named is not None else None
            stack += [(argument, above) for argument, mode in given if mode in (None, Mode.TABLE)]
        else:
            stack += [(child, None) for child in ast.iter_child_nodes(part) if isinstance(child, ast.expr)]
    return frozenset(words) if explained == len(uses) > 0 else None


def _words_in(given: list[ast.expr], plain_values: set[str]) -> Words:
    words: set[str] = set()
    for argument in given:
        is_expression = isinstance(argument.elts[-1] if isinstance(argument, ast.Tuple) else argument, ast.Lambda)
        for part in ast.walk(argument):
            # A Python call, or a variable that holds a name or a Polars expression, may stand for any column.
            if scope_method(part) in ("call", "either", "method"):
                return None
            if isinstance(part, ast.Name) and part.id not in (LIBRARY, COLUMNS):
                if not (is_expression and part.id in plain_values):
                    return None
            elif isinstance(part, ast.Constant) and isinstance(part.value, str):
                words.add(part.value.casefold())
    return frozenset(words)


def _is_computed(argument: ast.expr) -> bool:
    """Where a name is wanted, an expression may work one out: `select(f"{prefix}_id")`."""
    return isinstance(argument, ast.Lambda) and not (
        scope_method(argument.body) == "function" and all(map(is_column, cast(ast.Call, argument.body).args[1:]))
    )
