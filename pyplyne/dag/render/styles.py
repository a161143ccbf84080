"""The colours and outlines that tell kinds of node apart, in Graphviz and in Mermaid."""

from typing import NamedTuple

from pyplyne.dag.render.description import BoxDescription, BoxStatus


class Style(NamedTuple):
    fill: str
    line: str
    rounded: bool = True
    dashed: bool = False


INK = "#1f2937"

_LOOKS = {
    "param": Style("#fef3c7", "#d97706", rounded=False),
    "input": Style("#f1f5f9", "#64748b", rounded=False),
    "table": Style("#dbeafe", "#2563eb"),
    "deferred": Style("#f0f6ff", "#2563eb", dashed=True),
    "sequence": Style("#ede9fe", "#7c3aed"),
    "scalar": Style("#ffffff", "#94a3b8"),
    "effect": Style("#fff1f2", "#be7185", rounded=False),
    "output": Style("#ecfeff", "#0e7490", rounded=False),
}

_STATUS_FILLS = {
    "ran": "#bbf7d0",
    "cached": "#e5e7eb",
    "would_run": "#ffe4c4",
    "failed": "#fca5a5",
    "skipped": "#ffffff",
    "running": "#bfdbfe",
    "waiting": "#ffffff",
    "warning": "#fde68a",
    "written": "#bbf7d0",
    "up_to_date": "#e5e7eb",
    "not_written": "#ffffff",
}


def style_of(box: BoxDescription, status: BoxStatus | None) -> Style:
    """The outline always gives the kind. The fill gives the status, if there is one."""
    style = _LOOKS[box["kind"]]
    return style._replace(fill=_STATUS_FILLS.get(status["status"], style.fill)) if status else style
