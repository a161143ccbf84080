"""A glob may match what its own or a later statement writes. Compiled code has to say so itself."""

import ast
from collections.abc import Iterator

from pyplyne.dag.graph import Access, Graph, Node, Place
from pyplyne.dag.places import is_pattern, outline_of, overlaps
from pyplyne.dag.select import Selection
from pyplyne.emit import build


def later_outputs(node: Node, graph: Graph, selection: Selection) -> dict[ast.Call, list[ast.expr]]:
    """For each of the node's readers, the paths of those outputs."""
    found: dict[ast.Call, list[ast.expr]] = {}
    for access, place in zip(node.accesses, graph.places[node.index], strict=True):
        outline = None if access.writes or access.table else _outline(access, place)
        if outline and (paths := list(_later_outputs(node, outline, graph, selection))):
            found[access.call] = paths
    return found


def _later_outputs(reader: Node, read: str, graph: Graph, selection: Selection) -> Iterator[ast.expr]:
    if not is_pattern(read) and "." in read.rpartition("/")[2]:
        return
    earlier = {place.path for places in graph.places[: reader.index] for place in places if place.writes} - {None}
    for node in graph.nodes[reader.index :]:
        for access, place in zip(node.accesses, graph.places[node.index], strict=True):
            written = _outline(access, place) if access.writes and access.table is None else None
            if written and written != read and place.path not in earlier and overlaps(written, read):
                assert access.place
                sources = {node.reads.get(name, -1) for name in build.identifiers(access.place)} - {-1}
                ready = {each.index for each in selection.nodes if each.index < reader.index}
                if sources <= ready and _is_constant(access.place, node, sources, graph):
                    yield _unplaced(access.place)
                else:
                    yield ast.Constant(written)


def _is_constant(path: ast.expr, node: Node, sources: set[int], graph: Graph) -> bool:
    return path in node.constant_parts and all(graph.nodes[index].constant for index in sources)


def _outline(access: Access, place: Place) -> str | None:
    """The path, with `*` for each field of an f-string that only a run can fill."""
    return place.path or outline_of(access.place)


def _unplaced(path: ast.expr) -> ast.expr:
    """It must not draw the comments above its own line to the reader."""
    made = build.with_parts(path, lambda part: part)
    made.lineno = made.end_lineno = 0
    return made
