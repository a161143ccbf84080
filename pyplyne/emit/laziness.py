"""Which tables stay plans, so that Polars reads only the columns and rows that later steps use."""

import ast
from collections import Counter
from collections.abc import Iterator

from pyplyne.catalogue import Mode
from pyplyne.dag.graph import Effect, Node
from pyplyne.dag.lowered import arguments, helper_name, verb_of
from pyplyne.dag.select import Selection

MAX_STAGES = 30  # of a plan, with those of the plans that it reads. Polars' optimiser is slow on longer ones
MAX_REPEATED_STAGES = 10  # of one that each of several readers computes again
_WORTH_KEEPING = {"summarize", "arrange", "distinct", "pivot", "sample", "check"}


def lazy_tables(selection: Selection) -> set[str]:
    """The names that only verbs read, and that no Python code could notice being computed later."""
    nodes = selection.nodes
    bindings = Counter(name for node in nodes for name in node.binds)
    reads = Counter(part.id for node in nodes for part in ast.walk(node.code) if isinstance(part, ast.Name))
    by_verbs = Counter(name for node in nodes for name in _verb_inputs(node.code))
    last_unknown = max((node.index for node in nodes if node.effect is Effect.ANYTHING), default=-1)
    stages: dict[str, int] = {}
    for node in nodes:
        name, verbs = node.binds[0] if node.binds else "", [*filter(None, map(verb_of, ast.walk(node.code)))]
        is_private = bindings[name] == 1 and 0 < by_verbs[name] == reads[name] - 1 and name not in selection.shown
        if (
            is_private
            and node.index > last_unknown
            and _is_plan(node)
            and all(verb.access != "writes" for verb in verbs)
        ):
            size = len(verbs) + sum(stages.get(source, 0) for source in _verb_inputs(node.code))
            is_cheap = size <= MAX_REPEATED_STAGES and not any(verb.name in _WORTH_KEEPING for verb in verbs)
            if is_cheap or (by_verbs[name] == 1 and size <= MAX_STAGES):
                stages[name] = size
    return set(stages)


def _is_plan(node: Node) -> bool:
    match node.code:
        case ast.Assign(value=ast.Call(args=[plan]) as value) if helper_name(value) == "auto":
            return bool((verb := verb_of(plan)) and verb.gives == "df")
    return False


def _verb_inputs(code: ast.AST) -> Iterator[str]:
    """The names that table verbs are given, outside lambdas."""
    pending = [code]
    while pending:
        part = pending.pop()
        if isinstance(part, ast.Call) and (verb := verb_of(part)) and verb.takes in ("df", "any"):
            given = (argument for argument, mode in arguments(part, verb) if mode in (None, Mode.TABLE))
            yield from (argument.id for argument in given if isinstance(argument, ast.Name))
        if not isinstance(part, ast.Lambda | ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp):
            pending += ast.iter_child_nodes(part)
