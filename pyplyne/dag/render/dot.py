"""A picture in Graphviz's language."""

import re
from collections import Counter
from itertools import groupby

import graphviz

from pyplyne.dag.render.picture import Arrow, Box, Picture, one_line
from pyplyne.dag.render.styles import INK, style_of

FONT = "Helvetica,Arial,sans-serif"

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


def dot_of(picture: Picture) -> str:
    dot = graphviz.Digraph("pipeline")
    rank = _ranks(picture)
    # In a tall picture arrows are steep, and need more room between columns to be told apart.
    gap = min(1.6, 0.45 + 0.04 * max(Counter(rank.values()).values(), default=0))
    dot.attr(rankdir="LR", nodesep="0.22", ranksep=f"{gap:.2f}", pad="0.2", fontname=FONT, fontsize="12", tooltip=" ")
    dot.attr("node", fontname=FONT, fontsize="12", fontcolor=INK, margin="0.14,0.07", height="0.3", penwidth="1.2")
    dot.attr("edge", color="#64748b", arrowsize="0.65", penwidth="1.1", tailport="e", headport="w")
    if len(picture.boxes) > QUICK_LAYOUT_BOXES:
        dot.attr(nslimit="0.2", nslimit1="1", mclimit="0.1", remincross="false", splines="line")

    ids = {box: f"n{number}" for number, box in enumerate(picture.boxes)}
    for module, boxes in groupby(picture.boxes, key=lambda box: box.node.module):
        group = graphviz.Digraph(f"cluster_{module}" if module else None)
        if module:
            group.attr(label=_text(one_line(module)), labeljust="l", fontcolor="#475569", tooltip=_tooltip(module))
            group.attr(style="rounded,filled", color="#cbd5e1", fillcolor="#f8fafc", margin="12")
        for box in boxes:
            group.node(ids[box], **_attributes(box))
        dot.subgraph(group)

    too_long = _too_long(picture, rank)
    for (tail, head), arrow in picture.arrows.items():
        start = ids[tail]
        if (tail, head) in too_long:
            start = f"{start}_{ids[head]}"
            color = style_of(tail).line
            dot.node(start, _text(tail.title), shape="plain", fontcolor=color, tooltip=_tooltip(tail.tooltip))
        dot.edge(start, ids[head], tooltip=_tooltip(f"{tail.title} → {head.title}"), **_ARROWS[arrow])
    source: str = dot.source
    return source


def _attributes(box: Box) -> dict[str, str]:
    style = style_of(box)
    lines = [box.title, *box.captions()]
    if columns := box.column_lines():
        shape = "record"
        label = r"\n".join(map(_field, lines)) + "|" + "".join(_field(line) + r"\l" for line in columns)
    else:
        shape = "box" if not box.place else "cylinder" if box.place.table else "note"
        shape = "hexagon" if box.kind == "param" else shape
        label = r"\n".join(map(_text, lines))
    return {
        "label": graphviz.nohtml(label),
        "shape": shape,
        "style": "filled" + ",rounded" * style.rounded + ",dashed" * style.dashed,
        "color": style.line,
        "fillcolor": style.fill,
        "tooltip": _tooltip(box.tooltip),
        "class": box.look,
    } | ({"margin": _MARGINS[shape]} if shape in _MARGINS else {})


def _text(text: str) -> str:
    """Graphviz would expand entities and backslash escapes, and take <...> for markup."""
    escaped: str = graphviz.escape(text.replace("&", "&amp;"))
    return escaped


def _tooltip(text: str) -> str:
    """A tooltip is expanded twice."""
    escaped: str = graphviz.nohtml(_text(_text(text)).replace("\n", r"\n"))
    return escaped


def _field(text: str) -> str:
    return re.sub(r"[{}|<>]", r"\\\g<0>", _text(text))


def _ranks(picture: Picture) -> dict[Box, int]:
    """Roughly the column of each box."""
    rank = dict.fromkeys(picture.boxes, 0)
    for tail, head in picture.arrows:
        rank[head] = max(rank[head], rank[tail] + 1)
    return rank


def _too_long(picture: Picture, rank: dict[Box, int]) -> set[tuple[Box, Box]]:
    crossed = {(tail, head): rank[head] - rank[tail] - 1 for tail, head in picture.arrows}
    excess = sum(crossed.values()) - MAX_CROSSED
    too_long = set()
    for arrow in sorted(crossed, key=crossed.__getitem__, reverse=True):
        if excess <= 0:
            break
        too_long.add(arrow)
        excess -= crossed[arrow]
    return too_long
