"""Which nodes a set of targets needs."""

import ast
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from pyplyne.compiler.facts import UnpackingTarget
from pyplyne.dag.graph import Graph, Node, Place
from pyplyne.dag.places import is_pattern, normalise
from pyplyne.diagnostics import UsageError, did_you_mean, with_hint


class Selection(NamedTuple):
    nodes: list[Node]  # in program order
    shown: dict[str, Node]  # the names whose values were asked for, in that order
    roots: set[int]  # the nodes that were asked for


def select(graph: Graph, targets: Sequence[str] = (), given: Iterable[int] = ()) -> Selection:
    """With no targets, each pipeline whole. `given` are nodes whose values come from outside, and so need nothing."""
    names = {name: node for node in graph.nodes for name in variables_of(node)}
    roots: set[int] = set() if targets else {node.index for node in graph.nodes if node.module in graph.pipelines}
    shown: dict[str, Node] = {}
    for target in targets:
        stem = target if target in names else target.removesuffix("+")
        if meant := full_name(graph, names, stem):
            names[stem] = names[meant]
        named, writers = _match(graph, names, stem)
        found = {node.index for node in (*named.values(), *writers)}
        shown |= named
        if stem != target:
            below = _downstream(graph, found | _readers(graph, stem, is_path=not named))
            shown |= {name: node for name, node in names.items() if node.index in below and _is_value(node)}
            found |= below
        if not found:
            raise _unknown(graph, names, stem)
        roots |= found
    selected = needed_for(graph, roots, set(given))
    return Selection([node for node in graph.nodes if node.index in selected], shown, roots)


def full_name(graph: Graph, names: Mapping[str, Node], name: str) -> str | None:
    """What an imported name stands for. In a folder, a name needs its file's only if several files have it."""
    if graph.aliases.get(name) in names:
        return graph.aliases[name]
    found = sorted(f"{module}.{name}" for module in graph.pipelines if f"{module}.{name}" in names)
    found = [each for each in found if _is_value(names[each])]
    if len(found) > 1:
        raise with_hint(UsageError(f"several pipelines have {name!r}"), f"choose among {', '.join(found)}")
    return found[0] if found else None


def results_of(graph: Graph, nodes: list[Node]) -> dict[str, Node]:
    """The pipelines' own names, less the tables that only feed other names."""
    feeding = {index for node in nodes if node.binds for index in node.reads.values()}
    names = {name: node for node in nodes for name in variables_of(node) if node.module in graph.pipelines}
    return {name: n for name, n in names.items() if _is_value(n) and not (n.shape == "df" and n.index in feeding)}


def variables_of(node: Node) -> tuple[str, ...]:
    """What it binds that the program can name. Each name of an unpacking has a node of its own."""
    return () if isinstance(node.code, ast.Assign) and isinstance(node.code.targets[0], UnpackingTarget) else node.binds


def _is_value(node: Node) -> bool:
    return node.kind != "import"


def _match(graph: Graph, names: dict[str, Node], target: str) -> tuple[dict[str, Node], list[Node]]:
    """The names that it stands for, or else the statements of that file, or that write that path."""
    if target in names:
        return {target: names[target]}, []
    matching = [name for name, node in names.items() if _is_value(node) and fnmatchcase(name, target)]
    if matching:
        return {name: names[name] for name in sorted(matching, key=lambda name: names[name].index)}, []
    return {}, [
        node
        for node, places in zip(graph.nodes, graph.places, strict=True)
        if node.name == target
        or (node.module and normalise(node.source.name) == normalise(target))
        or any(_writes(place, target) for place in places)
    ]


def _writes(place: Place, target: str) -> bool:
    if place.outline:  # of a fan-out, which is run whole for any of its items
        return _is_at(place.outline, target) or fnmatchcase(normalise(target), place.outline)
    return place.writes and (_is_at(place.path, target) or place.table == target)


def _is_at(path: str | None, target: str) -> bool:
    target = normalise(target)
    return path is not None and (path == target or (is_pattern(target) and fnmatchcase(path, target)))


def _readers(graph: Graph, target: str, is_path: bool) -> set[int]:
    def reads(place: Place) -> bool:
        return _is_at(place.path, target) or (is_path and _is_at(normalise(target), place.path or "."))

    return {index for index, places in enumerate(graph.places) if any(map(reads, places))}


def _downstream(graph: Graph, start: set[int]) -> set[int]:
    found = set(start)
    for node in graph.nodes:
        if not graph.needs[node.index].isdisjoint(found):
            found.add(node.index)
    return found


def upstream(graph: Graph, start: Iterable[int], given: Collection[int] = ()) -> set[int]:
    return _reachable(start, lambda index: () if index in given else graph.needs[index])


def needed_for(graph: Graph, roots: set[int], given: Collection[int] = ()) -> set[int]:
    """All that has to run for their values to be as a whole run leaves them."""

    def edges(index: int, across_modules: bool) -> Iterator[int]:
        yield from () if index in given else graph.may_need.get(index, ())
        if index < 0:
            return
        node = graph.nodes[index]
        if index not in given:
            yield from graph.needs[index] | node.after
            yield from (each for each in node.follows if across_modules or graph.nodes[each].module == node.module)
        yield from node.checked_by if node.module else ()

    roots = roots.union(*(graph.nodes[index].finished_by | graph.nodes[index].checked_by for index in roots))
    # Even a whole run does only what it uses of a module.
    whole = _reachable(
        roots | {node.index for node in graph.nodes if node.module in graph.pipelines},
        lambda index: edges(index, False),
    )
    return {index for index in _reachable(roots, lambda index: edges(index, True)) & whole if index >= 0}


def _reachable(start: Iterable[int], edges: Callable[[int], Iterable[int]]) -> set[int]:
    waiting = list(found := set(start))
    while waiting:
        new = set(edges(waiting.pop())) - found
        found |= new
        waiting += new
    return found


def _unknown(graph: Graph, names: dict[str, Node], target: str) -> UsageError:
    known = [name for name, node in names.items() if _is_value(node)]
    known += [place.label for places in graph.places for place in places if place.writes and place.path]
    listing = ", ".join(known[:20]) + (", ..." if len(known) > 20 else "")
    hint = did_you_mean(target, known) or (f"the targets are {listing}" if known else None)
    return with_hint(UsageError(f"no target matches {target!r}"), hint)
