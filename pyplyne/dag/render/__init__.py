"""Draws a graph. Each format loads its own libraries, so DOT also works in a browser."""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from pyplyne.dag.graph import Graph, Node
from pyplyne.dag.render.mermaid import mermaid_of
from pyplyne.dag.render.picture import ColumnTypes, Picture, Statuses, picture_of
from pyplyne.diagnostics import UsageError

if TYPE_CHECKING:
    import networkx

FORMATS = ("svg", "png", "dot", "mermaid", "json")


def render(
    graph: Graph,
    format: str = "svg",
    nodes: Iterable[Node] | None = None,
    statuses: Statuses | None = None,
    columns: ColumnTypes | None = None,
    task_counts: Mapping[int, int] = {},
) -> bytes:
    """The graph, or the part of it made of `nodes`. The other arguments are keyed by node index."""
    if format not in FORMATS:
        raise UsageError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    picture = picture_of(graph, nodes, statuses, columns, task_counts)
    if format == "json":
        return (json.dumps(_as_data(picture), indent=2) + "\n").encode()
    if format == "mermaid":
        return mermaid_of(picture).encode()
    from pyplyne.dag.render.dot import dot_of

    if format == "dot":
        return dot_of(picture).encode()
    from pyplyne.dag.render.images import png_of, svg_of

    svg = svg_of(dot_of(picture))
    return png_of(svg) if format == "png" else svg.encode()


def to_networkx(graph: Graph) -> "networkx.DiGraph[str]":
    """The nodes and edges of the JSON form, with each node's fields as its attributes."""
    import networkx

    picture = picture_of(graph)
    result: networkx.DiGraph[str] = networkx.DiGraph()
    result.add_nodes_from((box.name, box.as_dict()) for box in picture.boxes)
    result.add_edges_from((tail.name, head.name) for tail, head in picture.arrows)
    return result


def _as_data(picture: Picture) -> dict[str, object]:
    return {
        "nodes": [box.as_dict() for box in picture.boxes],
        "edges": [[tail.name, head.name] for tail, head in picture.arrows],
    }
