"""Wadler's pretty printer: a group stays on one line if it fits, and otherwise breaks at each of its own breaks."""

from dataclasses import dataclass
from typing import TypeAlias

WIDTH = 88
INDENT = 2


@dataclass(frozen=True)
class Break:
    """A place where a line may end. `flat` is written if it doesn't, and `before` ends the line if it does."""

    flat: str
    before: str = ""
    always: bool = False


@dataclass(frozen=True)
class IfBroken:
    """Text that is written only if its group doesn't stay on one line."""

    text: str


class Indent:
    def __init__(self, *parts: "Doc") -> None:
        self.parts = parts


class Group:
    def __init__(self, *parts: "Doc", broken: bool = False) -> None:
        self.parts = parts
        self.broken: bool = broken or _must_break(parts)


Doc: TypeAlias = "str | Break | IfBroken | Indent | Group | list[Doc]"
SPACE, NOTHING, NEWLINE = Break(" "), Break(""), Break("", always=True)


def render(doc: Doc, step: int = INDENT) -> str:
    written: list[str] = []
    column = 0
    pending: list[tuple[Doc, int, bool]] = [(doc, 0, True)]
    while pending:
        doc, indent, broken = pending.pop()
        if isinstance(doc, Break):
            doc = f"{doc.before}\n{' ' * indent}" if broken or doc.always else doc.flat
        elif isinstance(doc, IfBroken):
            doc = doc.text if broken else ""
        if isinstance(doc, str):
            written.append(doc)
            column = len(doc) - doc.rfind("\n") - 1 if "\n" in doc else column + len(doc)
            continue
        if isinstance(doc, Group) and broken:
            broken = doc.broken or not _fits(doc, pending, WIDTH - column)
        indent += step if isinstance(doc, Indent) else 0
        pending += [(part, indent, broken) for part in reversed(_parts(doc))]
    return "".join(written)


def _parts(doc: "Indent | Group | list[Doc]") -> "tuple[Doc, ...] | list[Doc]":
    return doc if isinstance(doc, list) else doc.parts


def _must_break(parts: tuple[Doc, ...]) -> bool:
    pending = list(parts)
    while pending:
        doc = pending.pop()
        if isinstance(doc, Indent | list):
            pending += _parts(doc)
        elif (isinstance(doc, Group) and doc.broken) or (isinstance(doc, Break) and doc.always):
            return True
    return False


def _fits(group: Group, rest: list[tuple[Doc, int, bool]], room: int) -> bool:
    """Whether there is room for the group on one line, and for what follows it up to the next break."""
    following = reversed(rest)
    pending = [(iter(group.parts), False)]
    while room >= 0:
        if not pending:
            after, _, broken = next(following, (NEWLINE, 0, True))
            pending.append((iter([after]), broken))
        parts, broken = pending[-1]
        doc = next(parts, None)
        if doc is None:
            pending.pop()
        elif isinstance(doc, Break):
            if broken or doc.always:
                return room >= len(doc.before.partition("  #")[0])
            room -= len(doc.flat)
        elif isinstance(doc, IfBroken):
            room -= len(doc.text) if broken else 0
        elif isinstance(doc, str):
            if "\n" in doc:
                return doc.index("\n") <= room
            room -= len(doc)
        else:
            pending.append((iter(_parts(doc)), broken))
    return False
