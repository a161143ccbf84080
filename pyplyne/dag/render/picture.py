"""What every format shows: a box for each statement and each file, and the arrows between them."""

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from pyplyne.catalogue import BY_ATTRIBUTE
from pyplyne.compiler.program import LIBRARY
from pyplyne.dag.graph import Graph, Node, Place
from pyplyne.secrets import redact, shorten

Statuses = Mapping[int, tuple[str, str]]  # node index -> status and note
ColumnTypes = Mapping[int, Mapping[str, str | None]]  # node index -> column -> type, where it is known
Kind = Literal["param", "input", "value", "effect", "output"]
Arrow = Literal["data", "setting", "order"]

MAX_LINE = 44
MAX_COLUMNS = 24
MAX_TOOLTIP = 2000

_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(eq=False)
class Box:
    name: str
    kind: Kind
    node: Node  # for a file, the first statement that uses it
    place: Place | None = None
    status: tuple[str, str] | None = None
    columns: Mapping[str, str | None] | None = None
    tasks: int | None = None  # of a fan-out, where their number is known

    @property
    def look(self) -> str:
        """The key of its style."""
        if self.kind != "value":
            return self.kind
        if self.node.deferred:
            return "deferred"
        return {"df": "table", "seq": "sequence", None: "scalar"}[self.node.shape]

    @property
    def title(self) -> str:
        if self.place:
            name = one_line(self.name)
            return name if len(name) <= MAX_LINE else "…" + name[1 - MAX_LINE :]
        if self.kind == "effect":
            return _shorten(self.node.text)
        return _shorten(self.name.removeprefix(f"{self.node.module}."))

    def captions(self) -> list[str]:
        """The small print: what it is, what it does, and how it fared."""
        what = {"param": "parameter", "scalar": "value", "effect": f"line {self.node.line}"}.get(self.look, self.look)
        steps = [] if self.kind in ("input", "effect") or (self.place and self.node.binds) else _steps(self.node)
        lines = [f"{what} · {' › '.join(steps)}" if steps else what]
        if self.tasks is not None:
            lines.append(f"{self.tasks} task{'s' * (self.tasks != 1)}")
        if self.status:
            lines += [self.status[0].replace("_", " "), self.status[1]]
        return [_shorten(line) for line in lines if line]

    def column_lines(self) -> list[str]:
        lines = [_shorten(f"{name}: {kind}" if kind else name) for name, kind in (self.columns or {}).items()]
        if len(lines) > MAX_COLUMNS:
            lines[MAX_COLUMNS - 1 :] = [f"and {len(lines) - MAX_COLUMNS + 1} more"]
        return lines

    @property
    def tooltip(self) -> str:
        note = f"\n\n{self.status[1]}" if self.status and self.status[1] else ""
        text = f"{self.node.source.name}:{self.node.line}\n{self.node.text}{note}"
        return _UNPRINTABLE.sub(" ", shorten(text, MAX_TOOLTIP))

    def as_dict(self) -> dict[str, object]:
        statement = self.place is None
        data: dict[str, object] = {
            "name": self.name,
            "kind": self.kind,
            "shape": self.node.shape if statement else None,
            "deferred": self.node.deferred and statement,
            "line": self.node.line,
        }
        if self.node.module:
            data["module"] = self.node.module
        if self.status:
            data["status"], data["reason"] = self.status[0], redact(self.status[1])
        if self.tasks is not None:
            data["tasks"] = self.tasks
        if self.columns is not None:
            data["columns"] = dict(self.columns)
        return data


class Picture(NamedTuple):
    boxes: list[Box]  # every arrow points to a later one
    arrows: dict[tuple[Box, Box], Arrow]


def picture_of(
    graph: Graph,
    nodes: Iterable[Node] | None = None,
    statuses: Statuses | None = None,
    columns: ColumnTypes | None = None,
    task_counts: Mapping[int, int] = {},
) -> Picture:
    sketch = _Sketch(graph)
    for node in sorted(graph.nodes if nodes is None else nodes, key=lambda node: node.index):
        if node.kind != "import":
            box = sketch.add(node)
            box.status = (statuses or {}).get(node.index)
            box.tasks = task_counts.get(node.index)
            box.columns = (columns or {}).get(node.index)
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
    """Whether a glob matches a written file, or a query names a written table."""
    if not (written and written.path and read.path):
        return False
    if written.table and read.table:
        return written.path == read.path and bool(re.search(rf"\b{re.escape(written.table)}\b", read.table, re.I))
    return fnmatchcase(written.path, read.path)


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
        (call.end_lineno or 0, call.end_col_offset or 0, verb.name)
        for call in ast.walk(node.code)
        if isinstance(call, ast.Call)
        and isinstance(call.func, ast.Attribute)
        and isinstance(call.func.value, ast.Name)
        and call.func.value.id == LIBRARY
        and (verb := BY_ATTRIBUTE.get(call.func.attr))
        and not verb.access
    )
    steps = list(dict.fromkeys(name for _, _, name in found))
    if "summarize" in steps and "group_by" in steps:
        steps.remove("group_by")
    if len(steps) > 3:
        steps[2:-1] = ["…"]
    return steps or ([node.callee] if node.callee else [])


def one_line(text: str) -> str:
    return " ".join(_UNPRINTABLE.sub(" ", redact(text)).split())


def _shorten(text: str) -> str:
    return shorten(one_line(text), MAX_LINE)
