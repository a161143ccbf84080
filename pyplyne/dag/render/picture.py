"""What every format shows: a box for each statement and each file, and the arrows between them."""

import ast
import re
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from pyplyne.compiler.facts import VerbCall
from pyplyne.dag.credentials import shown_text
from pyplyne.dag.graph import Graph, Node, Place
from pyplyne.dag.places import overlaps
from pyplyne.dag.render.description import VERSION, Arrow, BoxDescription, BoxKind, GraphDescription, TableDescription
from pyplyne.dag.render.labels import MAX_LINE, one_line, printable, short_line
from pyplyne.secrets import shorten

Kind = Literal["param", "input", "value", "effect", "output"]

MAX_SOURCE = 5000


class Box:
    def __init__(
        self, name: str, kind: Kind, node: Node, place: Place | None = None, is_statement: bool = False
    ) -> None:
        self.name = name
        self.kind = kind
        self.node = node  # for a file, the first statement that uses it
        self.place = place
        self.is_statement = is_statement

    @property
    def look(self) -> BoxKind:
        """The key of its style."""
        if self.kind != "value":
            return self.kind
        if self.node.deferred:
            return "deferred"
        return "table" if self.node.shape == "df" else "sequence" if self.node.shape == "seq" else "scalar"

    @property
    def title(self) -> str:
        if self.place:
            name = one_line(self.name)
            return name if len(name) <= MAX_LINE else "…" + name[1 - MAX_LINE :]
        return short_line(self.name.removeprefix(f"{self.node.module}."))

    @property
    def caption(self) -> str:
        what = {"param": "parameter", "scalar": "value", "effect": f"line {self.node.line}"}.get(self.look, self.look)
        steps = [] if self.kind in ("input", "effect") or (self.place and self.node.binds) else _steps(self.node)
        return short_line(f"{what} · {' › '.join(steps)}" if steps else what)


class Picture(NamedTuple):
    boxes: list[Box]  # every arrow points to a later one
    arrows: dict[tuple[Box, Box], Arrow]


def describe(
    graph: Graph,
    nodes: Iterable[Node] | None = None,
    tables: Mapping[int, TableDescription] | None = None,
    task_counts: Mapping[int, int] = {},
) -> GraphDescription:
    """Of the graph, or of the part of it made of `nodes`. The other arguments are keyed by node index."""
    return description_of(graph, picture_of(graph, nodes), tables or {}, task_counts)


def description_of(
    graph: Graph, picture: Picture, tables: Mapping[int, TableDescription], task_counts: Mapping[int, int]
) -> GraphDescription:
    boxes = []
    for box in picture.boxes:
        node, text = box.node, shown_text(graph, box.node)
        described = BoxDescription(
            name=box.name,
            kind=box.look,
            index=node.index,
            is_statement=box.is_statement,
            title=short_line(text) if box.kind == "effect" else box.title,
            caption=box.caption,
            module=node.module,
            file=node.source.name,
            line=node.line,
            source=printable(shorten(text.expandtabs(4), MAX_SOURCE)),
            comment=printable(shorten(_comment(graph, node), MAX_SOURCE)) if box.is_statement else "",
        )
        if box.place:
            described["place"], described["in_database"] = box.place.label, bool(box.place.table)
        if box.is_statement and node.index in tables:
            described["table"] = tables[node.index]
        if box.is_statement and node.index in task_counts:
            described["tasks"] = task_counts[node.index]
        boxes.append(described)
    position = {box: number for number, box in enumerate(picture.boxes)}
    arrows = [(position[tail], position[head], arrow) for (tail, head), arrow in picture.arrows.items()]
    return {"version": VERSION, "boxes": boxes, "arrows": arrows}


def picture_of(graph: Graph, nodes: Iterable[Node] | None = None) -> Picture:
    sketch = _Sketch(graph)
    for node in sorted(graph.nodes if nodes is None else nodes, key=lambda node: node.index):
        if node.kind != "import":
            sketch.add(node).is_statement = True
    _make_names_unique(sketch.boxes)
    return Picture(sketch.boxes, sketch.arrows)


class _Sketch:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.boxes: list[Box] = []
        self.arrows: dict[tuple[Box, Box], Arrow] = {}
        self.statements: dict[int, Box] = {}
        self.outputs: dict[int, list[Box]] = {}
        self.files: dict[tuple[str, str | None], Box] = {}  # the box for what a file holds at this point

    def add(self, node: Node) -> Box:
        places = self.graph.places[node.index]
        needs = sorted(self.graph.needs[node.index] & self.statements.keys())
        inputs = [self._input(place, node, needs) for place in places if not place.writes]
        outputs = [Box(place.label, "output", node, place) for place in places if place.writes]
        if outputs and not node.binds:
            box = outputs[-1]  # a bare writer is its output
        else:
            box = Box(node.name, "param" if node.kind == "param" else "value" if node.binds else "effect", node)
        others = [output for output in outputs if output is not box]
        self.boxes += [box, *others]
        self.statements[node.index], self.outputs[node.index] = box, outputs
        self.files.update((_identity(output.place), output) for output in outputs if output.place)

        self.arrows.update(((file, box), "data") for file in inputs)
        self.arrows.update(((box, output), "data") for output in others)
        read = set(node.reads.values())
        for index in needs:
            tail = self.statements[index]
            if index in read:
                self.arrows[tail, box] = "setting" if tail.look in ("param", "scalar") else "data"
            elif not any(out is file or (out, file) in self.arrows for out in self.outputs[index] for file in inputs):
                self.arrows[tail, box] = "order"
        return box

    def _input(self, place: Place, node: Node, needs: list[int]) -> Box:
        if known := self.files.get(_identity(place)):
            return known
        box = Box(place.label, "input", node, place)
        self.boxes.append(box)
        writers = [output for index in needs for output in self.outputs[index] if _feeds(output.place, place)]
        self.arrows.update(((writer, box), "data") for writer in writers)
        if not writers:
            self.files[_identity(place)] = box
        return box


def _identity(place: Place) -> tuple[str, str | None]:
    return place.path or place.label, place.table


def _feeds(written: Place | None, read: Place) -> bool:
    """Whether a glob or folder covers a written file, or a query names a written table."""
    if not (written and written.path and read.path):
        return False
    if written.table and read.table:
        return written.path == read.path and bool(re.search(rf"\b{re.escape(written.table)}\b", read.table, re.I))
    return overlaps(written.path, read.path)


def _make_names_unique(boxes: list[Box]) -> None:
    """As with variables, the last use of a path has the plain name."""
    taken = {box.name for box in boxes if not box.place}
    for box in reversed(boxes):
        if box.place:
            while box.name in taken:
                box.name += f"@{box.node.line}"
            taken.add(box.name)


def _steps(node: Node) -> list[str]:
    """The verbs that a statement applies, in order, or else the Python that it calls."""
    found = sorted(
        (call.end_lineno or 0, call.end_col_offset or 0, call.verb.name)
        for call in ast.walk(node.code)
        if isinstance(call, VerbCall) and not call.verb.access
    )
    steps = list(dict.fromkeys(name for _, _, name in found))
    if "summarize" in steps and "group_by" in steps:
        steps.remove("group_by")
    if len(steps) > 3:
        steps[2:-1] = ["…"]
    return steps or ([node.callee] if node.callee else [])


def _comment(graph: Graph, node: Node) -> str:
    """The comment lines just above a statement, and the one at its end."""
    source, above = node.source, graph.nodes[node.index - 1]
    limit = above.span.end_line if node.index and above.source is source else 0
    first = node.line
    while first - 1 > limit and source.line(first - 1).lstrip().startswith("#"):
        first -= 1
    lines = [*source.lines[first - 1 : node.line - 1], source.line(node.span.end_line)[node.span.end_column - 1 :]]
    comments = (line.strip() for line in lines if line.lstrip().startswith("#"))
    return "\n".join(comment.lstrip("#").removeprefix(" ") for comment in comments).strip()
