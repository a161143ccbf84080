"""A picture in Graphviz's language."""

import re
from collections import Counter
from itertools import groupby

import graphviz

from pyplyne.dag.render.description import Arrow, BoxDescription, BoxStatus, BoxStatuses, GraphDescription
from pyplyne.dag.render.labels import captions, column_lines, one_line, tooltip
from pyplyne.dag.render.styles import INK, style_of

# Layout time grows steeply with the number of columns that arrows cross. Past this total, a long arrow starts at a
# small copy of its source instead.
MAX_CROSSED = 1500
QUICK_LAYOUT_BOXES = 250

_MARGINS = {"hexagon": "0.02,0", "note": "0.22,0.07"}
_ARROWS: dict[Arrow, dict[str, str]] = {
    "data": {"weight": "4"},
    "setting": {"color": "#e3bf8a", "penwidth": "0.8"},
    "order": {"style": "dashed", "color": "#94a3b8", "penwidth": "0.8"},
}


def dot_of(graph: GraphDescription, statuses: BoxStatuses, font: str = "Helvetica") -> str:
    boxes = graph["boxes"]
    dot = graphviz.Digraph("pipeline")
    rank = _ranks(graph)
    # In a tall picture arrows are steep, and need more room between columns to be told apart.
    gap = min(1.6, 0.45 + 0.04 * max(Counter(rank).values(), default=0))
    dot.attr(rankdir="LR", nodesep="0.22", ranksep=f"{gap:.2f}", pad="0.2", fontname=font, fontsize="12", tooltip=" ")
    dot.attr("node", fontname=font, fontsize="12", fontcolor=INK, margin="0.14,0.07", height="0.3", penwidth="1.2")
    dot.attr("edge", color="#64748b", arrowsize="0.65", penwidth="1.1")
    if len(boxes) > QUICK_LAYOUT_BOXES:
        dot.attr(nslimit="0.2", nslimit1="1", mclimit="0.1", remincross="false", splines="line")

    for module, members in groupby(enumerate(boxes), key=lambda pair: pair[1]["module"]):
        group = graphviz.Digraph(f"cluster_{module}" if module else None)
        if module:
            group.attr(label=_text(one_line(module)), labeljust="l", fontcolor="#475569", tooltip=_tooltip(module))
            group.attr(style="rounded,filled", color="#cbd5e1", fillcolor="#f8fafc", margin="12")
        for number, box in members:
            group.node(f"n{number}", **_attributes(box, statuses.get(box["name"])))
        dot.subgraph(group)

    too_long = _too_long(graph, rank)
    for tail, head, arrow in graph["arrows"]:
        start, box = f"n{tail}", boxes[tail]
        if (tail, head) in too_long:
            start += f"_n{head}"
            color = style_of(box, None).line
            dot.node(start, _text(box["title"]), shape="plain", fontcolor=color, tooltip=_tooltip(tooltip(box, None)))
        dot.edge(start, f"n{head}", tooltip=_tooltip(f"{box['title']} → {boxes[head]['title']}"), **_ARROWS[arrow])
    source: str = dot.source
    return source


def _attributes(box: BoxDescription, status: BoxStatus | None) -> dict[str, str]:
    style = style_of(box, status)
    lines = [box["title"], *captions(box, status)]
    if columns := column_lines(box):
        shape = "record"
        label = r"\n".join(map(_field, lines)) + "|" + "".join(_field(line) + r"\l" for line in columns)
    else:
        shape = "box" if "place" not in box else "cylinder" if box["in_database"] else "note"
        shape = "hexagon" if box["kind"] == "param" else shape
        label = r"\n".join(map(_text, lines))
    return {
        "label": graphviz.nohtml(label),
        "shape": shape,
        "style": "filled" + ",rounded" * style.rounded + ",dashed" * style.dashed,
        "color": style.line,
        "fillcolor": style.fill,
        "tooltip": _tooltip(tooltip(box, status)),
        "class": box["kind"],
    } | ({"margin": _MARGINS[shape]} if shape in _MARGINS else {})


def _text(text: str) -> str:
    """Graphviz would expand entities and backslash escapes, and take <...> for markup."""
    escaped: str = graphviz.escape(text.replace("&", "&amp;"))
    return escaped


def _tooltip(text: str) -> str:
    """Its backslashes are expanded twice, and its entities once."""
    escaped: str = graphviz.nohtml(graphviz.escape(_text(text)).replace("\n", r"\n"))
    return escaped


def _field(text: str) -> str:
    return re.sub(r"[{}|<>]", r"\\\g<0>", _text(text))


def _ranks(graph: GraphDescription) -> list[int]:
    """Roughly the column of each box."""
    rank = [0] * len(graph["boxes"])
    for tail, head, _ in graph["arrows"]:
        rank[head] = max(rank[head], rank[tail] + 1)
    return rank


def _too_long(graph: GraphDescription, rank: list[int]) -> set[tuple[int, int]]:
    crossed = {(tail, head): rank[head] - rank[tail] - 1 for tail, head, _ in graph["arrows"]}
    excess = sum(crossed.values()) - MAX_CROSSED
    too_long = set()
    for arrow in sorted(crossed, key=crossed.__getitem__, reverse=True):
        if excess <= 0:
            break
        too_long.add(arrow)
        excess -= crossed[arrow]
    return too_long
