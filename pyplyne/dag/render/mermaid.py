"""A picture as a Mermaid flowchart, for Markdown pages."""

import re
from itertools import groupby

from pyplyne.dag.render.picture import Box, Picture
from pyplyne.dag.render.styles import INK, style_of


def mermaid_of(picture: Picture) -> str:
    ids = {box: f"n{number}" for number, box in enumerate(picture.boxes)}
    lines = ["flowchart LR"]
    for module, group in groupby(picture.boxes, key=lambda box: box.node.module):
        boxes = list(group)
        declared = [f"  {ids[box]}{_outline(box)}:::{_class_name(box)}" for box in boxes]
        if module:
            declared = [f'  subgraph m{ids[boxes[0]]} ["{_text(module)}"]', *(f"  {box}" for box in declared), "  end"]
        lines += declared
    for (tail, head), arrow in picture.arrows.items():
        lines.append(f"  {ids[tail]} {'-.->' if arrow == 'order' else '-->'} {ids[head]}")
    for name, style in {_class_name(box): style_of(box) for box in picture.boxes}.items():
        dashes = ",stroke-dasharray:5 3" * style.dashed
        lines.append(f"  classDef {name} fill:{style.fill},stroke:{style.line},color:{INK}{dashes}")
    return "\n".join(lines) + "\n"


def _class_name(box: Box) -> str:
    return f"ply_{box.look}_{box.status[0]}" if box.status else f"ply_{box.look}"


def _outline(box: Box) -> str:
    small_print = "".join(f"<br/><small>{_text(line)}</small>" for line in (*box.captions(), *box.column_lines()))
    label = f'"<b>{_text(box.title)}</b>{small_print}"'
    if box.place:
        return f"[({label})]" if box.place.table else f"[/{label}/]"
    if box.kind == "param":
        return "{{" + label + "}}"
    return f"({label})" if style_of(box).rounded else f"[{label}]"


def _text(text: str) -> str:
    """Mermaid reads HTML, Markdown, maths and its own directives in labels."""
    return re.sub(r"""[#"&<>`*$%\\\[\]~]|\b_|_\b|:(?=\S)""", lambda match: f"#{ord(match[0])};", text)
