"""How many tasks each fan-out has, without running anything."""

import ast
from collections.abc import Iterable, Sized
from contextlib import suppress

from pyplyne.cache.store import Store
from pyplyne.catalogue.entry import StepRole
from pyplyne.compiler import facts
from pyplyne.dag.graph import Graph, Node
from pyplyne.runner.loading import Loaded
from pyplyne.runner.undeclared import Undeclared
from pyplyne.stores.locations import LocalPath
from pyplyne.stores.outputs import files_to_read


def task_counts(loaded: Loaded, nodes: Iterable[Node]) -> dict[int, int]:
    """From the constant or the glob that it goes over, or else from its last run."""
    store = Store(loaded.folder, writable=False)
    undeclared = Undeclared(store, loaded.path, loaded.graph)
    counts = {}
    for node in (node for node in nodes if node.fans_out):
        sizes = [_length(loaded.graph, node, part) for part in ast.walk(node.code) if _has_tasks(part)]
        is_single = len(sizes) == len(node.cached_calls) == 1 and not _is_repeated(node)
        count = sizes[0] if is_single and sizes[0] is not None else undeclared.task_count(node)
        if count is not None:
            counts[node.index] = count
    store.close()
    return counts


def _has_tasks(code: ast.AST) -> bool:
    if isinstance(code, facts.VerbCall):
        callbacks = (getattr(each.value, "calculation", each.value) for each in code.arguments)
        bodies = (facts.inside(each.body, "auto") for each in callbacks if isinstance(each, ast.Lambda))
        return any(isinstance(body, facts.CachedExpression) and body.is_task for body in bodies)
    return isinstance(code, facts.Boundary) and code.kind == "gather"


def _is_repeated(node: Node) -> bool:
    """Whether the fan-out is itself inside a lambda or a comprehension."""
    loops = (part for part in ast.walk(node.code) if hasattr(part, "generators") or type(part) is ast.Lambda)
    return any(_has_tasks(inner) for loop in loops for inner in ast.walk(loop))


def _length(graph: Graph, node: Node, code: ast.AST | None) -> int | None:
    match code:
        case facts.Boundary(kind="auto" | "seq" | "lasting" | "gather"):
            return _length(graph, node, code.value)
        case ast.List(elts=items) | ast.Tuple(elts=items) if not any(isinstance(each, ast.Starred) for each in items):
            return len(items)
        case ast.ListComp(generators=[ast.comprehension(iter=source, ifs=[])]):
            return _length(graph, node, source)
        case facts.VariableRead() if code.id in node.reads:
            origin = graph.nodes[node.reads[code.id]]
            if isinstance(value := graph.constants.get(origin.index), Sized):
                return len(value)
            return None if origin.changed_in_place else _length(graph, origin, getattr(origin.code, "value", None))
        case facts.VerbCall() if code.verb.role is StepRole.INPUT and code.verb.gives == "seq" and not code.keywords:
            paths = [p.path for a, p in zip(node.accesses, graph.places[node.index], strict=True) if a.call is code]
            with suppress(OSError, ValueError):
                return len(files_to_read(LocalPath(paths[0]))) if len(paths) == 1 and paths[0] else None
        case facts.VerbCall() if code.verb.name == "map":
            return _length(graph, node, code.subject)
    return None
