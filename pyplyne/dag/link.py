"""Adds the edges that files make, which depend on the values of parameters."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from os import PathLike, fspath
from types import SimpleNamespace

from pyplyne.catalogue.entry import StepRole
from pyplyne.compiler.program import LIBRARY, Program
from pyplyne.dag.command_words import words_of
from pyplyne.dag.credentials import remember_credentials
from pyplyne.dag.graph import Access, Effect, Graph, Node, Place
from pyplyne.dag.places import is_pattern, may_meet, normalise, outline_of
from pyplyne.secrets import redact
from pyplyne.secrets.urls import remember_url

UNKNOWN = object()

# Stands in for the runtime where there is none, so that only literals and defaults are known.
_LITERALS = SimpleNamespace(auto=lambda value: value, param=lambda name, declared, default: default())


# Gives one path for all the spellings of a file or a database, or None if it could be any.
Canonical = Callable[[Place], str | None]


def _as_spelt(place: Place) -> str | None:
    return place.path


def link(program: Program, nodes: list[Node], library: object = None, canonical: Canonical = _as_spelt) -> Graph:
    """Of the program, only constant expressions are evaluated."""
    aliases = {name: binding.stands_for for name, binding in program.bindings.items() if binding.stands_for}
    graph = Graph(nodes, [], [], {}, {}, aliases, frozenset(program.pipelines or [""]))
    constants = Constants(graph, library or _LITERALS)
    for node in nodes:
        if node.constant and node.kind != "import":
            constants.record(node)
        node.accesses = [each for access in node.accesses for each in _one_for_each_path(node, access, constants)]
        graph.needs.append({*node.reads.values(), *node.requires, *node.mentions})
    suspects = remember_credentials(graph, constants.value)  # before labels are masked
    graph.places.extend([place_of(node, access, constants.value) for access in node.accesses] for node in nodes)
    _number_alike_labels(graph)
    _order_by_files(graph, constants, canonical)
    return graph._replace(may_be_credentials=suspects)


def _number_alike_labels(graph: Graph) -> None:
    """Masking can give different places one label, and a label is what records and lineage know a place by."""
    numbers: dict[str, dict[str, int]] = {}
    for places in graph.places:
        for position, place in enumerate(places):
            alike = numbers.setdefault(place.label, {})
            if (number := alike.setdefault(place.unmasked, len(alike) + 1)) > 1:
                places[position] = place._replace(label=f"{place.label} ({number})")


def _one_for_each_path(node: Node, access: Access, constants: "Constants") -> list[Access]:
    """A list that comes from the environment may be another by the time that it is read."""
    if access.place and not (access.writes or access.table or node.reads_environment):
        listed = constants.value(node, access.place)
        if isinstance(listed, list | tuple) and listed and all(paths := list(map(_as_path, listed))):
            return [access._replace(place=ast.copy_location(ast.Constant(path), access.place)) for path in paths]
    return [access]


class Constants:
    def __init__(self, graph: Graph, library: object) -> None:
        self.graph = graph
        self.library = library

    def record(self, node: Node) -> None:
        assert isinstance(node.code, ast.Assign)
        if (value := self._evaluate(node, node.code.value)) is not UNKNOWN:
            self.graph.constants[node.index] = value
            if isinstance(value, str):
                remember_url(value)

    def value(self, node: Node, expression: ast.expr) -> object:
        constant = isinstance(expression, ast.Constant) or expression in node.constant_parts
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
    remember_url(path or "")
    table = None
    if access.table is not None:
        table = found if isinstance(found := evaluate(node, access.table), str) else ""
        label = f"{' '.join(table.split())} in {path or 'a database'}".strip()
        table = "" if access.verb.runs_statement else table
    elif path is None:
        label = (access.place and node.source.excerpt(node.source.span_of(access.place))) or f"{access.verb.name}(...)"
    else:
        label, path = path, normalise(path)
    outline = outline_of(access.place) if path is None and access.verb.role is StepRole.OUTPUT else None
    return Place(redact(label), access.writes, path, table, access.format.store, label, outline)


def _as_path(value: object) -> str | None:
    path = fspath(value) if isinstance(value, str | PathLike) else None
    return path if isinstance(path, str) else None


def _order_by_files(graph: Graph, constants: Constants, canonical: Canonical) -> None:
    """A read needs the earlier writes that it may see. So does a write that adds to a table, or replaces a file."""
    writes, declared = WriteIndex(), cache(partial(_declared, graph, canonical))
    late: dict[int, set[Place]] = {}  # what each deferred table will read when its readers run
    for node, spelt in zip(graph.nodes, graph.places, strict=True):
        places = [place._replace(path=canonical(place)) for place in spelt]
        if node.reads_environment and node.follows:  # unknown code may have set the variables that make its paths
            places = [place._replace(path=None) for place in places]
        values = [constants.value(node, argument) for argument in node.given_paths]
        given = [_as_path(each) for value in values for each in (value if isinstance(value, list | tuple) else [value])]
        words = [word for command in node.commands for word in words_of(command, partial(constants.value, node))]
        words += [quoted for text in given if text for quoted in re.findall(r"'([^']+)'", text)]  # as in SQL
        given += [word for word in dict.fromkeys(words) if word.isprintable() and _names(word, declared(), canonical)]
        graph.path_arguments[node.index] = [path for path in given if path and path.isprintable()]
        named = [Place(path, False, normalise(path)) for path in graph.path_arguments[node.index]]
        named = [place._replace(path=canonical(place)) for place in named]
        inherited = {place for index in node.reads.values() for place in late.get(index, ())}
        if node.deferred:
            late[node.index] = inherited | {place for place in places if not place.writes}
        for place in [*places, *named, *inherited]:
            graph.needs[node.index].update(
                index
                for index, write in writes.near(place)
                if may_meet(write, place) and (place not in named or write.path is not None)
            )
        changed = [place._replace(writes=True) for place in named] if node.effect is Effect.ANYTHING else []
        for place in [*(place for place in places if place.writes), *changed]:
            writes.add(node.index, place)


def _declared(graph: Graph, canonical: Canonical) -> "WriteIndex":
    index = WriteIndex()
    for place in {place._replace(label="", path=canonical(place)) for places in graph.places for place in places}:
        if place.path:
            index.add(0, place)
    return index


def _names(word: str, declared: "WriteIndex", canonical: Canonical) -> bool:
    """Whether a reader or writer has such a path. Otherwise two commands would be linked by `echo`."""
    place = Place(word, False, normalise(word))
    place = place._replace(path=canonical(place))
    return any(may_meet(other, place) or may_meet(place, other) for _, other in declared.near(place))


class WriteIndex:
    """The writes so far, each with its node. Those to plain paths are indexed, as there may be thousands."""

    def __init__(self) -> None:
        self.last: dict[str, tuple[int, Place]] = {}
        self.inside: dict[str, set[str]] = {}  # by folder
        self.others: list[tuple[int, Place]] = []

    def add(self, index: int, place: Place) -> None:
        if place.path is None or place.table is not None or is_pattern(place.path):
            self.others.append((index, place))
            return
        self.last[place.path] = index, place
        for folder in _folders(place.path):
            self.inside.setdefault(folder, set()).add(place.path)

    def near(self, place: Place) -> list[tuple[int, Place]]:
        if place.path is None or is_pattern(place.path):
            return [*self.last.values(), *self.others]
        paths = {place.path, *_folders(place.path), *self.inside.get(place.path, ())}
        return [self.last[path] for path in paths if path in self.last] + self.others


def _folders(path: str) -> list[str]:
    return [path[:position] for position, char in enumerate(path) if char == "/"]
