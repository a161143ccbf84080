"""Where one entry ends, for front ends that get their input a line at a time."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from pyplyne.diagnostics import PyPlyneParseError
from pyplyne.source import Source
from pyplyne.syntax import parse_source
from pyplyne.syntax.layout import LineStarts

Completeness = Literal["complete", "incomplete", "invalid"]
_ENDS_GROUPED = re.compile(r"\|>\s*group_by\([^|\n]*\)[ \t]*\Z")


def is_command(text: str) -> bool:
    return text.lstrip().startswith(":")


def completeness(text: str) -> Completeness:
    """A `group_by` waits for its `summarize`."""
    found = "complete" if is_command(text) else _by_syntax(text)
    return "incomplete" if found == "complete" and _ENDS_GROUPED.search(text) else found


def _by_syntax(text: str) -> Completeness:
    try:
        parse_source(f"_ {text.lstrip()}" if text.lstrip().startswith("|>") else text)
    except PyPlyneParseError as error:
        return "incomplete" if error.incomplete else "invalid"
    return "complete"


def goes_on(first_line: str, following: str) -> bool:
    """Whether the first code in `following` belongs to the statement, whatever came between."""
    layout = LineStarts(Source(f"{first_line}\n{following}"))
    return layout.continues(layout.next_code(2), layout.indent(1))


def entries_in(lines: Iterable[str]) -> Iterator[str]:
    """An entry ends where the next line of code starts another statement, or at a pause, given as empty text."""
    entry: list[str] = []
    lines = iter(lines)
    for line in lines:
        is_code = line.strip()[:1] not in ("", "#")
        if entry and (not line or (is_code and not goes_on(entry[0], line))) and _is_whole(entry, paused=not line):
            yield "".join(entry).rstrip()
            entry = []
        if entry:
            entry += filter(None, [line])
        elif line.strip() == ":paste":
            yield pasted(line.rstrip("\n") for line in lines if line)
        elif is_command(line):
            yield line
        elif is_code:
            entry = [line]
    if entry:
        yield "".join(entry).rstrip()


def _is_whole(entry: list[str], paused: bool) -> bool:
    last = entry[-1].rstrip()
    if last.endswith(",") and "#" not in last and entry[0].rstrip().endswith(("[", "{", "(")):
        return False  # saves parsing a long list again at each line
    return (completeness if paused else _by_syntax)("".join(entry).rstrip()) != "incomplete"


def pasted(lines: Iterable[str]) -> str:
    """The lines up to a lone dot."""
    taken = []
    for line in lines:
        if line.strip() == ".":
            break
        taken.append(line)
    return "\n".join(taken)
