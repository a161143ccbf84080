"""Whether a write and a read can touch the same data, going by their names alone."""

import ast
import posixpath
import re
from fnmatch import fnmatchcase

from pyplyne.dag.graph import Place


def scheme_of(path: str) -> str | None:
    """None for a local path."""
    found = re.match(r"(?!file:)([a-zA-Z][\w+]+)://", path)
    return found[1].lower() if found else None


def normalise(path: str) -> str:
    return path if scheme_of(path) else posixpath.normpath(path.removeprefix("file://").replace("\\", "/"))


def is_pattern(path: str) -> bool:
    return any(char in path for char in "*?[")


def outline_of(path: ast.expr | None) -> str | None:
    """Of an f-string, or parts joined by `+` or `/`: the path with `*` for each that isn't written out."""
    is_joined = isinstance(path, ast.BinOp) and isinstance(path.op, ast.Add | ast.Div)
    return normalise(_outline(path)) if path and (is_joined or isinstance(path, ast.JoinedStr)) else None


def _outline(part: ast.expr) -> str:
    match part:
        case ast.Constant():
            return str(part.value)
        case ast.JoinedStr():
            return "".join(map(_outline, part.values))
        case ast.BinOp(op=ast.Add() | ast.Div()):
            return _outline(part.left) + "/" * isinstance(part.op, ast.Div) + _outline(part.right)
    return "*"


def overlaps(written: str, read: str) -> bool:
    """Either may be a folder, and `read` may be a pattern."""
    names, patterns = normalise(written).split("/"), normalise(read).split("/")
    if "**" in patterns:
        deep = patterns.index("**")
        if len(names) > deep and "." in names[-1] and patterns[-1] != "**" and not fnmatchcase(names[-1], patterns[-1]):
            return False
        patterns = patterns[:deep]
    return all(name == pattern or fnmatchcase(name, pattern) for name, pattern in zip(names, patterns, strict=False))


def may_meet(written: Place, other: Place) -> bool:
    if written.path is None or other.path is None:
        return True
    if written.table is not None and other.table is not None:
        # A view can hide which tables a query reads, so only another write is told apart by its table.
        return written.path == other.path and (not other.writes or may_be_one_table(written.table, other.table))
    return overlaps(written.path, other.path)


def may_be_one_table(first: str, second: str) -> bool:
    """A name may leave out its schema, SQLite ignores case, and "" is a name that only a run can tell."""
    pairs = zip(reversed(first.casefold().split(".")), reversed(second.casefold().split(".")), strict=False)
    return not (first and second) or all(one == other for one, other in pairs)
