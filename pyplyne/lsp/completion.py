"""Completion. The text is cut at the cursor, a marker is put there, and the analysis says what the marker would be."""

import re
from collections.abc import Iterator
from keyword import iskeyword

from lsprotocol import types as lsp
from lsprotocol.types import CompletionItemKind as Kind

from pyplyne.analysis import Analysis
from pyplyne.analysis.frames import Stage
from pyplyne.analysis.values import KnownLambda, KnownTable
from pyplyne.catalogue import BY_ATTRIBUTE, FUNCTIONS, Function, Shape, Verb
from pyplyne.dag.select import variables_of
from pyplyne.lsp.hover import describe, manual
from pyplyne.lsp.positions import Point, holds, range_of
from pyplyne.lsp.workspace import EditorWorkspace
from pyplyne.source import Source, Span
from pyplyne.syntax import ends_in_prose, parse_recovering
from pyplyne.syntax.limits import MAX_NESTING
from pyplyne.syntax.scanner import CLOSERS

MARKER = "cursor__"
_KEYWORDS = ("df", "seq", "defer", "cache", "param", "import", "from", "True", "False", "None")


def complete(workspace: EditorWorkspace, source: Source, point: Point) -> list[lsp.CompletionItem]:
    line, column = point
    text = source.line(line)[: column - 1]
    typed = _typed(text)
    before = "\n".join([*source.lines[: line - 1], text.removesuffix(typed)])
    if ends_in_prose(Source(before + MARKER)):
        return []
    # A backtick that the editor closed by itself is replaced too.
    end = column + (typed.startswith("`") and source.line(line)[column - 1 : column] == "`")
    replaced = range_of(source, Span(line, column - len(typed), line, end))
    items = list(_items(workspace, source.name, before, typed, (line, column - len(typed))))
    for position, item in enumerate(items):
        item.sort_text = f"{position:05}"
        item.text_edit = lsp.TextEdit(replaced, item.insert_text or item.label)
        item.filter_text = f"`{item.label}`" if typed.startswith("`") else typed[:1] * (typed[:1] == "@") + item.label
        item.insert_text = None
    return items


def _typed(text: str) -> str:
    """The part of a name that is there already."""
    if text.count("`") % 2:
        return text[text.rindex("`") :]
    backwards = re.match(r"\w*@?", text[::-1])
    return backwards[0][::-1] if backwards else ""


def _items(
    workspace: EditorWorkspace, name: str, before: str, typed: str, point: Point
) -> Iterator[lsp.CompletionItem]:
    if before.rstrip().endswith("|>"):
        analysis = workspace.analyze(closed(before + MARKER, name))
        yield from _verbs(_shape_at(analysis, point))
        yield from _variables(analysis, only_functions=True)
    elif owner := re.search(r"(?<![\w.])([^\W\d][\w.]{0,200})\.$", before[-250:]):
        yield from _variables(workspace.analyze(Source(before, name)), within=f"{owner[1]}.")
    elif not before.endswith("."):
        analysis = workspace.analyze(closed(before + MARKER, name))
        stage = _stage_at(analysis, point)
        tables = stage.inputs if stage else ()
        if typed.startswith("@"):
            yield from _variables(analysis, mark="@")
            return
        yield from _columns(tables, analysis, quoted=typed.startswith("`"))
        if not typed.startswith("`"):
            yield from _variables(analysis, tables=tables)
            yield from (
                lsp.CompletionItem(f"{key}=", kind=Kind.Property) for key in (stage.verb.options if stage else ())
            )
            yield from (_entry(entry) for entry in FUNCTIONS.values() if tables or entry.outside_verbs)
            yield from (_entry(verb) for verb in BY_ATTRIBUTE.values() if verb.takes is None and not tables)
            yield from (lsp.CompletionItem(word, kind=Kind.Keyword) for word in _KEYWORDS)


def closed(text: str, name: str) -> Source:
    """With the brackets that its last statement leaves open closed."""
    source = Source(text, name)
    for _ in range(MAX_NESTING):
        tree, mistakes = parse_recovering(source)
        span = mistakes[-1].span if mistakes and tree.broken[-1][1].end_line == len(source.lines) else None
        if span is None or source.excerpt(span) not in CLOSERS:
            break
        source = Source(source.text + CLOSERS[source.excerpt(span)], name)
    return source


def _stage_at(analysis: Analysis, point: Point) -> Stage | None:
    source = analysis.program.source
    stages = [(source.span_of(stage.code), stage) for stage in analysis.findings.stages if stage.source is source]
    around = [(span, stage) for span, stage in stages if holds(span, point)]
    return max(around, key=lambda pair: pair[0][:2])[1] if around else None


def _shape_at(analysis: Analysis, point: Point) -> Shape | None:
    """Where the pipeline is a whole statement, as an unknown step keeps the shape."""
    node = analysis.graph.nodes[-1] if analysis.graph.nodes else None
    return node.shape if node and node.span[2:] == (point[0], point[1] + len(MARKER)) else None


def _verbs(shape: Shape | None) -> Iterator[lsp.CompletionItem]:
    fitting = (verb for verb in BY_ATTRIBUTE.values() if verb.takes and (not shape or verb.takes in (shape, "any")))
    yield from {verb.name: _entry(verb) for verb in fitting}.values()


def _entry(entry: Verb | Function) -> lsp.CompletionItem:
    documentation = lsp.MarkupContent(lsp.MarkupKind.Markdown, manual(entry))
    return lsp.CompletionItem(entry.name, kind=Kind.Function, detail=entry.signature, documentation=documentation)


def _columns(tables: tuple[KnownTable, ...], analysis: Analysis, *, quoted: bool) -> Iterator[lsp.CompletionItem]:
    for name, kind in {name: kind for table in tables for name, kind in table.types().items()}.items():
        binding = analysis.program.bindings.get(name)
        clashes = binding is not None and binding.holds not in ("table", "function", "module")
        spelling = f"`{name}`" if quoted or clashes or iskeyword(name) or not name.isidentifier() else name
        if name.isprintable() and "`" not in name:
            yield lsp.CompletionItem(name, kind=Kind.Field, detail=kind, insert_text=spelling)


def _variables(
    analysis: Analysis,
    tables: tuple[KnownTable, ...] = (),
    mark: str = "",
    within: str = "",
    only_functions: bool = False,
) -> Iterator[lsp.CompletionItem]:
    """`within` is a module's name and a dot."""
    nodes = {name: node for node in analysis.graph.nodes for name in variables_of(node)}
    current = analysis.graph.nodes[-1] if analysis.graph.nodes else None
    unfinished = current.binds if current and MARKER in current.text and current.name not in current.reads else ()
    earlier = {name for node in analysis.graph.nodes[:-1] for name in node.binds}
    for qualified in dict.fromkeys([*analysis.program.bindings, *nodes]):
        name, node = qualified.removeprefix(within), nodes.get(qualified)
        if not qualified.startswith(within) or "." in name or (qualified in unfinished and qualified not in earlier):
            continue
        known = analysis.findings.values.get(node.index) if node else None
        if not only_functions or isinstance(known, KnownLambda) or (node and node.kind == "import"):
            detail = describe(node, known) if node else None
            spelling = f"@{name}" if any(name in table.columns for table in tables) else mark + name
            yield lsp.CompletionItem(name, kind=Kind.Variable, detail=detail, insert_text=spelling)
