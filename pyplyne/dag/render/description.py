"""A graph as plain data, ready for JSON. Every drawing is made from this, and a run records it.

Its text is masked already. Recorded runs hold it, so a change of its meaning needs a new version.
"""

from collections.abc import Mapping
from typing import Literal, NotRequired, TypedDict

VERSION = 1

BoxKind = Literal["param", "input", "table", "deferred", "sequence", "scalar", "effect", "output"]
Arrow = Literal["data", "setting", "order"]


class ColumnDescription(TypedDict):
    name: str
    type: str | None
    sources: list[str]  # its lineage, in words: "from sales.csv: amount"


class TableDescription(TypedDict):
    columns: list[ColumnDescription]
    complete: bool  # it has no other columns


class BoxDescription(TypedDict):
    """A statement or a file. A bare writer is one box, which is both."""

    name: str  # unique
    kind: BoxKind
    index: int  # of its statement; for a file, of the first that uses it
    is_statement: bool
    title: str  # short
    caption: str  # what it is and does: "table · where"
    module: str
    file: str
    line: int
    source: str
    comment: str
    place: NotRequired[str]  # of an input or output: its `Place.label`
    in_database: NotRequired[bool]
    table: NotRequired[TableDescription]
    tasks: NotRequired[int]  # of a fan-out, where their number is known


class GraphDescription(TypedDict):
    version: int
    boxes: list[BoxDescription]
    arrows: list[tuple[int, int, Arrow]]  # by position in `boxes`; each points to a later one


class BoxStatus(TypedDict):
    status: str  # a node's status, "running", "waiting", "warning", "written", "up_to_date" or "not_written"
    note: NotRequired[str]  # a few words for the box: "120 rows · 3 ms"
    reason: NotRequired[str]  # of any length, shown when the box is selected


BoxStatuses = Mapping[str, BoxStatus]  # by the name of the box


def statuses_by_name(graph: GraphDescription, by_index: Mapping[int, BoxStatus]) -> dict[str, BoxStatus]:
    """Gives each statement's box the status of its node."""
    statements = (box for box in graph["boxes"] if box["is_statement"])
    return {box["name"]: by_index[box["index"]] for box in statements if box["index"] in by_index}
