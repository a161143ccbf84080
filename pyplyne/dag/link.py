"""Adds the edges that files make, which depend on the values of parameters."""

import ast
from collections.abc import Callable
from contextlib import suppress
from os import PathLike, fspath
from types import SimpleNamespace

from pyplyne.compiler.program import LIBRARY
from pyplyne.dag.constants import is_constant
from pyplyne.dag.graph import Access, Effect, Graph, Node, Place
from pyplyne.dag.places import is_pattern, may_meet, normalise, overlaps
from pyplyne.secrets import redact

UNKNOWN = object()

# Stands in for the runtime where there is none, so that only literals and defaults are known.
_LITERALS = SimpleNamespace(auto=lambda value: value, param=lambda name, declared, default: default())


def link(nodes: list[Node], library: object = _LITERALS, known: dict[int, object] | None = None) -> Graph:
    """Of the program, only constant expressions are evaluated. `known` has any values already worked out."""
    graph = Graph(nodes, [], [], dict(known or {}))
    constants = Constants(graph, library)
    for node in nodes:
        if node.constant and node.kind != "import" and node.index not in graph.constants:
            constants.record(node)
        graph.places.append([place_of(node, access, constants.value) for access in node.accesses])
        graph.needs.append({*node.reads.values(), *node.after, *node.mentions})
    _order_by_files(graph, constants)
    return graph


class Constants:
    def __init__(self, graph: Graph, library: object) -> None:
        self.graph = graph
        self.library = library

    def record(self, node: Node) -> None:
        assert isinstance(node.code, ast.Assign)
        if (value := self._evaluate(node, node.code.value)) is not UNKNOWN:
            self.graph.constants[node.index] = value

    def value(self, node: Node, expression: ast.expr) -> object:
        constant = isinstance(expression, ast.Constant) or is_constant(expression, self.graph.nodes, node.reads)
        return self._evaluate(node, expression) if constant else UNKNOWN

    def _evaluate(self, node: Node, expression: ast.expr) -> object:
        if isinstance(expression, ast.Constant):
            return expression.value
        variables: dict[str, object] = {LIBRARY: self.library}
        with suppress(Exception):  # the run will meet the same error, and report it
            for name in {part.id for part in ast.walk(expression) if isinstance(part, ast.Name)} & node.reads.keys():
                origin = self.graph.nodes[node.reads[name]]
                if origin.kind == "import" and origin.constant and self.library is not _LITERALS:
                    exec(compile(ast.Module([origin.code], []), origin.source.name, "exec"), variables)
                else:
                    variables[name] = self.graph.constants[origin.index]
            return eval(compile(ast.Expression(expression), node.source.name, "eval"), variables)
        return UNKNOWN


def place_of(node: Node, access: Access, evaluate: Callable[[Node, ast.expr], object]) -> Place:
    path = _as_path(evaluate(node, access.place)) if access.place else None
    if access.table is None:
        if path is None:
            text = node.source.excerpt(node.source.span_of(access.place)) if access.place else f"{access.verb}(...)"
            return Place(redact(text or f"{access.verb}(...)"), access.writes, None)
        return Place(redact(path), access.writes, normalise(path))
    table = evaluate(node, access.table) if hasattr(access.table, "lineno") else UNKNOWN
    table = table if isinstance(table, str) else ""
    return Place(redact(f"{' '.join(table.split())} in {path or 'a database'}".strip()), access.writes, path, table)


def _as_path(value: object) -> str | None:
    path = fspath(value) if isinstance(value, str | PathLike) else None
    return path if isinstance(path, str) else None


def _order_by_files(graph: Graph, constants: Constants) -> None:
    """A read needs the earlier writes that it may see. So does a write that adds to a table, or replaces a file."""
    by_path: dict[str, tuple[int, Place]] = {}  # the last write of each plain file
    others: list[tuple[int, Place]] = []  # writes to folders, databases and unknown places
    for node, places in zip(graph.nodes, graph.places, strict=True):
        given = [_as_path(constants.value(node, argument)) for argument in node.given_paths]
        handed = [Place(path, False, normalise(path)) for path in given if path]
        for place in [*places, *handed]:
            path = place.path
            if path is None or is_pattern(path) or not _has_extension(path):
                candidates = [*by_path.values(), *others]
            else:
                candidates = [by_path[path], *others] if path in by_path else others
            graph.needs[node.index].update(
                index
                for index, write in candidates
                if index != node.index and may_meet(write, place) and (place not in handed or _both_known(write, place))
            )
        changed = [place._replace(writes=True) for place in handed] if node.effect is Effect.ANYTHING else []
        for place in [*(place for place in places if place.writes), *changed]:
            if place.path and place.table is None and _has_extension(place.path) and not is_pattern(place.path):
                by_path[place.path] = node.index, place
            else:
                others.append((node.index, place))


def _both_known(write: Place, handed: Place) -> bool:
    return write.path is not None and handed.path is not None and overlaps(write.path, handed.path)


def _has_extension(path: str) -> bool:
    """Parquet and Delta folders are named either way."""
    return path.endswith((".csv", ".json", ".jsonl", ".xlsx", ".txt", ".tsv", ".arrow", ".ipc"))
