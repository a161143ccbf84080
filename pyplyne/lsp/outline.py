"""A file's symbols and semantic tokens."""

from keyword import iskeyword

from lsprotocol import types as lsp

from pyplyne.analysis import Analysis
from pyplyne.analysis.values import Inferred, Known, KnownLambda
from pyplyne.compiler.program import Reference
from pyplyne.dag.graph import Node
from pyplyne.dag.select import variables_of
from pyplyne.lsp.hover import describe
from pyplyne.lsp.positions import range_of
from pyplyne.lsp.words import Word, Words
from pyplyne.syntax.keywords import SOFT_KEYWORDS

TOKEN_TYPES = ["keyword", "function", "variable", "parameter", "property", "namespace"]


def symbols(analysis: Analysis) -> list[lsp.DocumentSymbol]:
    """Bindings, and the outputs of bare writers."""
    source, graph, found = analysis.program.source, analysis.graph, []
    for node in graph.nodes:
        if node.source is source and node.kind != "import":
            whole = range_of(source, node.span)
            if variables_of(node):
                known = analysis.findings.values.get(node.index)
                kind, detail = _symbol_kind(node, known), describe(node, known)
                target = range_of(source, source.span_of(node.code.targets[0]))  # type: ignore[attr-defined]
                found.append(lsp.DocumentSymbol(node.binds[0], kind, whole, target, detail))
            elif (path := graph.name_of(node)) != node.name and path.strip():
                found.append(lsp.DocumentSymbol(path, lsp.SymbolKind.File, whole, whole, "output"))
    return found


def _symbol_kind(node: Node, known: Known | None) -> lsp.SymbolKind:
    if node.kind == "param":
        return lsp.SymbolKind.Constant
    if node.deferred or node.shape:
        return lsp.SymbolKind.Struct if node.deferred or node.shape == "df" else lsp.SymbolKind.Array
    return lsp.SymbolKind.Function if isinstance(known, KnownLambda) else lsp.SymbolKind.Variable


def semantic_tokens(analysis: Analysis) -> lsp.SemanticTokens:
    """Only for what the editor's own grammar can't tell: a column from a variable, a soft keyword from a name."""
    source = analysis.program.source
    roles = {name: "parameter" for node in analysis.graph.nodes if node.kind == "param" for name in node.binds}
    for name, binding in analysis.program.bindings.items():
        if binding.holds in ("function", "module"):
            roles[name] = "function" if binding.holds == "function" else "namespace"
    data: list[int] = []
    line = start = 0
    for word in Words(analysis):
        if kind := _token_type(word, roles):
            place = range_of(source, word.token.span)
            first = place.start
            moved = first.character - start if first.line == line else first.character
            data += [first.line - line, moved, place.end.character - first.character, TOKEN_TYPES.index(kind), 0]
            line, start = first.line, first.character
    return lsp.SemanticTokens(data)


def _token_type(word: Word, roles: dict[str, str]) -> str | None:
    token, meaning = word
    if token.type not in ("NAME", "COLUMN"):
        is_keyword = token.type in SOFT_KEYWORDS.values() or (iskeyword(token) and token.type == token.upper())
        return "keyword" if is_keyword else None
    if isinstance(meaning, Reference):
        return roles.get(token.meaning, "variable")
    return "property" if isinstance(meaning, Inferred) or token.type == "COLUMN" else meaning and "function"
