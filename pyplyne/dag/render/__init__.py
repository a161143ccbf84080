"""Draws a graph. Each format loads its own libraries, so a description can also be made in a browser."""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from pyplyne.dag.graph import Graph, Node
from pyplyne.dag.render.description import BoxStatus, BoxStatuses, GraphDescription, TableDescription, statuses_by_name
from pyplyne.dag.render.labels import one_line
from pyplyne.dag.render.mermaid import mermaid_of
from pyplyne.dag.render.picture import Box, Picture, description_of, picture_of
from pyplyne.diagnostics import UsageError
from pyplyne.secrets import redact

if TYPE_CHECKING:
    import networkx

FORMATS = ("svg", "png", "dot", "mermaid", "json", "html")


def render(
    graph: Graph,
    format: str = "svg",
    nodes: Iterable[Node] | None = None,
    statuses: Mapping[int, tuple[str, str]] = {},
    tables: Mapping[int, TableDescription] = {},
    task_counts: Mapping[int, int] = {},
    title: str = "Pipeline",
) -> bytes:
    """The graph, or the part of it made of `nodes`. The mappings are keyed by node index.

    Each of `statuses` comes with its reason.
    """
    if format not in FORMATS:
        raise UsageError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    picture = picture_of(graph, nodes)
    described = description_of(graph, picture, tables, task_counts)
    by_index = {index: BoxStatus(status=status, note=redact(reason)) for index, (status, reason) in statuses.items()}
    by_name = statuses_by_name(described, by_index)
    if format == "json":
        return (json.dumps(_as_data(picture, described, by_name), indent=2) + "\n").encode()
    if format == "mermaid":
        return mermaid_of(described, by_name).encode()
    if format == "html":
        from pyplyne.dag.render.viewer import page_of

        return page_of(described, by_name, one_line(title)).encode()
    if format == "dot":
        from pyplyne.dag.render.dot import dot_of

        return dot_of(described, by_name).encode()
    from pyplyne.dag.render.images import png_of, svg_of

    return png_of(described, by_name) if format == "png" else svg_of(described, by_name).encode()


def to_networkx(graph: Graph) -> "networkx.DiGraph[str]":
    """The nodes and edges of the JSON form, with each node's fields as its attributes."""
    import networkx

    picture = picture_of(graph)
    result: networkx.DiGraph[str] = networkx.DiGraph()
    result.add_nodes_from((box.name, _fields(box)) for box in picture.boxes)
    result.add_edges_from((tail.name, head.name) for tail, head in picture.arrows)
    return result


def _fields(box: Box) -> dict[str, object]:
    is_file = box.place is not None
    fields: dict[str, object] = {
        "name": box.name,
        "kind": box.kind,
        "shape": None if is_file else box.node.shape,
        "deferred": box.node.deferred and not is_file,
        "line": box.node.line,
    }
    return fields | ({"module": box.node.module} if box.node.module else {})


def _as_data(picture: Picture, graph: GraphDescription, statuses: BoxStatuses) -> dict[str, object]:
    nodes = [_fields(box) for box in picture.boxes]
    for node, box in zip(nodes, graph["boxes"], strict=True):
        if status := statuses.get(box["name"]):
            node["status"], node["reason"] = status["status"], status["note"]
        if "tasks" in box:
            node["tasks"] = box["tasks"]
        if table := box.get("table"):
            node["columns"] = {column["name"]: column["type"] for column in table["columns"]}
            node["columns_complete"] = table["complete"]
    return {"nodes": nodes, "edges": [[tail.name, head.name] for tail, head in picture.arrows]}
