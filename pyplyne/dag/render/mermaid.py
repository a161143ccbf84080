"""A picture as a Mermaid flowchart, for Markdown pages."""

import re
from itertools import groupby

from pyplyne.dag.render.description import BoxDescription, BoxStatus, BoxStatuses, GraphDescription
from pyplyne.dag.render.labels import captions, column_lines
from pyplyne.dag.render.styles import INK, Style, style_of


def mermaid_of(graph: GraphDescription, statuses: BoxStatuses) -> str:
    lines = ["flowchart LR"]
    styles: dict[str, Style] = {}
    for module, group in groupby(enumerate(graph["boxes"]), key=lambda pair: pair[1]["module"]):
        declared = []
        for number, box in group:
            status = statuses.get(box["name"])
            name = f"ply_{box['kind']}_{status['status']}" if status else f"ply_{box['kind']}"
            styles[name] = style_of(box, status)
            declared.append(f"  n{number}{_outline(box, status)}:::{name}")
        if module:
            declared = [f'  subgraph m{number} ["{_text(module)}"]', *(f"  {box}" for box in declared), "  end"]
        lines += declared
    lines += [f"  n{tail} {'-.->' if arrow == 'order' else '-->'} n{head}" for tail, head, arrow in graph["arrows"]]
    for name, style in styles.items():
        dashes = ",stroke-dasharray:5 3" * style.dashed
        lines.append(f"  classDef {name} fill:{style.fill},stroke:{style.line},color:{INK}{dashes}")
    return "\n".join(lines) + "\n"


def _outline(box: BoxDescription, status: BoxStatus | None) -> str:
    small_print = "".join(f"<br/><small>{_text(line)}</small>" for line in (*captions(box, status), *column_lines(box)))
    label = f'"<b>{_text(box["title"])}</b>{small_print}"'
    if "place" in box:
        return f"[({label})]" if box["in_database"] else f"[/{label}/]"
    if box["kind"] == "param":
        return "{{" + label + "}}"
    return f"({label})" if style_of(box, status).rounded else f"[{label}]"


def _text(text: str) -> str:
    """Mermaid reads HTML, Markdown, maths and its own directives in labels."""
    return re.sub(r"""[#"&<>`*$%\\\[\]~]|\b_|_\b|:(?=\S)""", lambda match: f"#{ord(match[0])};", text)
