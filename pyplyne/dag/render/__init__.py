"""Draws a graph. Each format loads its own libraries, so DOT also works in a browser."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pyplyne.dag.graph import Graph, Node
from pyplyne.dag.render.picture import ColumnTypes, Picture, Statuses, picture_of
from pyplyne.diagnostics import UsageError

if TYPE_CHECKING:
    import networkx

__all__ = ["FORMATS", "render", "to_dot", "to_networkx"]

FORMATS = ("svg", "png", "dot", "mermaid", "json")


def render(
    graph: Graph,
    format: str = "svg",
    nodes: Iterable[Node] | None = None,
    statuses: Statuses | None = None,
    columns: ColumnTypes | None = None,
) -> bytes:
    """The graph, or the part of it made of `nodes`. `statuses` and `columns` are keyed by node index."""
    if format not in FORMATS:
        raise UsageError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    if format == "json":
        text = json.dumps(_as_data(picture_of(graph, nodes, statuses, columns)), indent=2) + "\n"
    elif format == "mermaid":
        from pyplyne.dag.render.mermaid import mermaid_of

        text = mermaid_of(picture_of(graph, nodes, statuses, columns))
    else:
        text = to_dot(graph, nodes, statuses, columns)
    if format in ("svg", "png"):
        from pyplyne.dag.render.images import png_of, svg_of

        return png_of(svg_of(text)) if format == "png" else svg_of(text).encode()
    return text.encode()


def to_dot(
    graph: Graph,
    nodes: Iterable[Node] | None = None,
    statuses: Statuses | None = None,
    columns: ColumnTypes | None = None,
) -> str:
    from pyplyne.dag.render.dot import dot_of

    return dot_of(picture_of(graph, nodes, statuses, columns))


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
