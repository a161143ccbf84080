"""Definition, references and rename, across files."""

import ast
from collections.abc import Iterator
from itertools import pairwise
from keyword import iskeyword
from typing import NamedTuple

from pyplyne.analysis import Analysis
from pyplyne.compiler.program import Reference
from pyplyne.compiler.surface import PLACEHOLDER
from pyplyne.dag.graph import Node
from pyplyne.diagnostics import UsageError
from pyplyne.lsp.positions import Point, holds
from pyplyne.lsp.python_files import PythonDefinition, find_definition
from pyplyne.lsp.words import Words
from pyplyne.lsp.workspace import EditorWorkspace
from pyplyne.source import Source, Span
from pyplyne.syntax import Lexeme
from pyplyne.syntax.keywords import SOFT_KEYWORDS

SourceSpan = tuple[Source, Span]


class _Variable(NamedTuple):
    """All bindings of a name in one file are one variable, since a lambda reads whichever is current."""

    file: str
    name: str
    parameter: Span | None  # of a lambda or comprehension


def python_definition(workspace: EditorWorkspace, analysis: Analysis, point: Point) -> PythonDefinition | None:
    """Of a name such as `helpers.fee`, that a Python file of the project defines."""
    words = Words(analysis)
    statement = next((each for each in words.statements if holds(each.span, point)), None)
    chain: list[Lexeme] = []
    for before, token in pairwise(["", *statement.tokens()] if statement else []):
        if isinstance(token, Lexeme) and token.type == "NAME":
            chain = [*chain, token] if before == "." and chain else [] if before == "." else [token]
            if holds(token.span, point):
                break
        elif token != ".":
            chain = []
    else:
        return None
    reference = _reference_at(analysis, chain[0].span[:2]) if chain else None
    node = binding_of(analysis, reference) if reference else None
    imported = (
        next((each for name, each in node.imports.items() if name.rpartition(".")[2] == chain[0]), None)
        if node
        else None
    )
    names = [each.meaning for each in chain]
    if imported:
        names[0] = imported.dotted
    elif not (chain and statement and statement.data in ("import", "from_import")):
        return None
    return find_definition(".".join(names), workspace.folders((node.source if node else analysis.program.source).name))


def definition(workspace: EditorWorkspace, analysis: Analysis, point: Point) -> SourceSpan | None:
    if defined := python_definition(workspace, analysis, point):
        return defined.source, defined.span
    reference = _reference_at(analysis, point)
    if reference is None:
        return None
    binding = analysis.program.bindings.get(reference.name)
    module = analysis.program.modules.get((binding and binding.stands_for) or "")
    return reference.definition or ((module, Span(1, 1, 1, 1)) if module else None)


def references(
    workspace: EditorWorkspace, analysis: Analysis, point: Point, with_definitions: bool
) -> list[SourceSpan]:
    start = _reference_at(analysis, point)
    found = (each for _, each in _uses(workspace, analysis, start)) if start and start.definition else ()
    return [each[:2] for each in found if with_definitions or each.definition != each[:2]]


def renamable(analysis: Analysis, point: Point) -> Reference | None:
    """Not a column, nor a name that a Python module or a file gives."""
    reference = _reference_at(analysis, point)
    if reference is None or reference.definition is None:
        return None
    node = _statement_at(analysis, reference.definition)
    aliases = node.code.names if node and isinstance(node.code, ast.Import | ast.ImportFrom) else []
    return None if aliases and all(alias.asname != reference.name for alias in aliases) else reference


def rename(workspace: EditorWorkspace, analysis: Analysis, point: Point, new: str) -> list[tuple[Source, Span, str]]:
    start = renamable(analysis, point)
    if start is None:
        raise UsageError("only the program's own variables can be renamed")
    if not new.isidentifier() or iskeyword(new) or new in SOFT_KEYWORDS or PLACEHOLDER.fullmatch(new):
        raise UsageError(f"{new!r} can't be a variable's name")
    variable = _variable(analysis, start)
    # `from clean import orders as o` gives it a second name, which is this file's alone.
    uses = [
        (owner, each)
        for owner, each in _uses(workspace, analysis, start)
        if each.name == start.name and (start.name == variable.name or each.source.name == start.source.name)
    ]
    columns: set[str] = set()
    for owner in {each.source.name: owner for owner, each in uses}.values():
        _refuse_unsafe(owner, new if new != start.name else "", variable.parameter)
        columns.update(name for stage in owner.findings.stages for table in stage.inputs for name in table.columns)
    return [(each.source, each.span, f"@{new}" if each.maybe_column and new in columns else new) for _, each in uses]


def binding_of(analysis: Analysis, reference: Reference) -> Node | None:
    """The statement that gave it its value."""
    if reference.definition is None or _variable(analysis, reference).parameter:
        return None
    return _statement_at(analysis, reference.definition)


def _statement_at(analysis: Analysis, place: SourceSpan) -> Node | None:
    source, span = place
    nodes = [node for node in analysis.graph.nodes if node.source is source and holds(node.span, span[:2])]
    parts = (node for node in nodes[1:] if source.span_of(node.code) == span)  # of an unpacking
    return next(parts, nodes[0] if nodes else None)


def _refuse_unsafe(analysis: Analysis, new: str, parameter: Span | None) -> None:
    source = analysis.program.source
    if broken := next((each.span for each in analysis.program.diagnostics if each.source is source), None):
        raise UsageError(f"fix {source.name}:{broken.line} first, or the rename would miss it")
    for statement in Words(analysis).statements:
        if parameter is None or holds(statement.span, parameter[:2]):
            tokens = list(statement.tokens())
            for before, token in zip(["", *tokens], tokens, strict=False):
                if token.type == "NAME" and token.meaning == new and before != ".":
                    raise UsageError(f"`{new}` is already used at {source.name}:{token.line}")


def _reference_at(analysis: Analysis, point: Point) -> Reference | None:
    word = Words(analysis).at(point)
    return word.meaning if word and isinstance(word.meaning, Reference) else None


def _variable(analysis: Analysis, reference: Reference) -> _Variable:
    assert reference.definition
    source, span = reference.definition
    node = _statement_at(analysis, reference.definition)
    match node and node.code:
        case ast.Assign(targets=[target]) if source.span_of(target) != span:
            return _Variable(source.name, reference.name, span)
        case ast.Expr():
            return _Variable(source.name, reference.name, span)
    written = source.excerpt(span)  # a whole statement, if that didn't parse
    return _Variable(source.name, written if written.isidentifier() else reference.name, None)


def _uses(workspace: EditorWorkspace, analysis: Analysis, start: Reference) -> Iterator[tuple[Analysis, Reference]]:
    """Each with the analysis of its own file."""
    variable = _variable(analysis, start)
    for name in [variable.file] if variable.parameter else workspace.mentioning(variable.name, variable.file):
        owner = workspace.analysis(name)
        words, found = Words(owner), {}
        for each in owner.program.references:
            source, span = each.definition or (None, None)
            is_candidate = source and span and variable.name in (each.name, source.excerpt(span))
            if is_candidate and each.source is owner.program.source and _variable(owner, each) == variable:
                found[each.span] = each
        yield from ((owner, found[span]) for span in sorted(found) if not words.is_column(span))
