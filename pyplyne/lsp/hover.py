"""What the editor shows for the word under the pointer."""

import re

from lsprotocol import types as lsp

from pyplyne.analysis import Analysis
from pyplyne.analysis.frames import Stage
from pyplyne.analysis.values import Inferred, Known, KnownLambda, KnownTable
from pyplyne.catalogue import Function, Verb
from pyplyne.compiler.program import Reference
from pyplyne.dag.graph import Node
from pyplyne.dag.render.labels import one_line
from pyplyne.lsp.navigation import binding_of, python_definition
from pyplyne.lsp.positions import Point, range_of
from pyplyne.lsp.words import Words
from pyplyne.lsp.workspace import EditorWorkspace

MAX_LISTED = 60


def hover(workspace: EditorWorkspace, analysis: Analysis, point: Point) -> lsp.Hover | None:
    if defined := python_definition(workspace, analysis, point):
        blocks = [_block([defined.heading], "python"), *([_block(defined.doc.splitlines())] if defined.doc else [])]
        return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, "\n".join(blocks)))
    word = Words(analysis).at(point)
    if word is None:
        return None
    name, meaning = str(word.token.meaning), word.meaning
    if isinstance(meaning, Reference):
        text = _variable(analysis, meaning, name)
    elif isinstance(meaning, Inferred):
        text = _column(name, meaning)
    elif isinstance(meaning, Stage):
        listed = _columns(meaning.result)
        text = manual(meaning.verb) + (f"\n\nGives:\n{_block(listed)}" if listed else "")
    else:
        assert meaning is not None
        text = manual(meaning)
    return lsp.Hover(
        lsp.MarkupContent(lsp.MarkupKind.Markdown, text), range_of(analysis.program.source, word.token.span)
    )


def manual(entry: Verb | Function) -> str:
    return f"{_block([entry.signature], 'ply')}\n{entry.doc}"


def describe(node: Node, known: Known | None) -> str:
    """In a few words, such as "deferred df" or "param int"."""
    if node.kind == "import":
        return "import"
    kind = node.shape or (
        "function" if isinstance(known, KnownLambda) else known.type if isinstance(known, Inferred) else None
    )
    words = ("param" if node.kind == "param" else "deferred" if node.deferred else None, kind)
    return " ".join(filter(None, words)) or "value"


def _variable(analysis: Analysis, reference: Reference, name: str) -> str:
    node = binding_of(analysis, reference)
    if node is None:
        return _block([name])
    known = analysis.findings.values.get(node.index)
    return _block([f"{name}: {describe(node, known)}", *(f"  {line}" for line in _columns(known))])


def _column(name: str, value: Inferred) -> str:
    origins = sorted({f"  from {each.source}: {each.column}" for each in value.origins if each.column and each.certain})
    return _block([f"{name}: {value.type or 'unknown'} column", *origins[:MAX_LISTED]])


def _columns(known: Known | None) -> list[str]:
    if not isinstance(known, KnownTable) or not known.columns:
        return []
    lines = [f"{name}: {kind}" if kind else name for name, kind in known.types().items()]
    if len(lines) > MAX_LISTED:
        return [*lines[:MAX_LISTED], f"and {len(lines) - MAX_LISTED} more"]
    return lines if known.complete else [*lines, "and perhaps more"]


def _block(lines: list[str], language: str = "text") -> str:
    """No header in a file can close the fence."""
    text = "\n".join("  " * line.startswith(" ") + one_line(line) for line in lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
