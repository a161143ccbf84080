"""The text of a box in a still drawing, where nothing can be selected to see more."""

import re

from pyplyne.dag.render.description import BoxDescription, BoxStatus
from pyplyne.secrets import redact, shorten

MAX_LINE = 44
MAX_COLUMNS = 24
MAX_TOOLTIP = 2000

_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def one_line(text: str) -> str:
    return " ".join(printable(redact(text)).split())


def short_line(text: str) -> str:
    return shorten(one_line(text), MAX_LINE)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def captions(box: BoxDescription, status: BoxStatus | None) -> list[str]:
    """The small print: what it is, what it does, and how it fared."""
    lines = [box["caption"]]
    if (tasks := box.get("tasks")) is not None:
        lines.append(f"{tasks} task{'s' * (tasks != 1)}")
    if status:
        lines += [status["status"].replace("_", " "), status.get("note", "")]
    return [short_line(line) for line in lines if line]


def column_lines(box: BoxDescription) -> list[str]:
    if not (table := box.get("table")):
        return []
    lines = [
        short_line(f"{each['name']}: {each['type']}" if each["type"] else each["name"]) for each in table["columns"]
    ]
    if len(lines) > MAX_COLUMNS:
        lines[MAX_COLUMNS - 1 :] = [f"and {len(lines) - MAX_COLUMNS + 1} more"]
    if not table["complete"]:
        lines.append("… other columns unknown" if lines else "columns unknown")
    return lines


def tooltip(box: BoxDescription, status: BoxStatus | None) -> str:
    reason = status and (status.get("reason") or status.get("note"))
    text = f"{box['file']}:{box['line']}\n{box['source']}" + (f"\n\n{reason}" if reason else "")
    return printable(shorten(text, MAX_TOOLTIP))
