"""What the page asks of the compiler. It runs in the browser."""

import json

from pygments.lexer import Lexer
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String

from pyplyne.analysis import analyze
from pyplyne.analysis.lineage import described_tables
from pyplyne.dag.render import render
from pyplyne.diagnostics import CompileError
from pyplyne.emit import python_modules
from pyplyne.syntax.highlight import PyPlyneLexer

STYLES = {
    Comment: "comment",
    Keyword: "keyword",
    Operator.Word: "keyword",
    Name.Function: "function",
    Name.Builtin: "function",
    Number: "number",
    String: "string",
}


def view(request: str) -> str:
    asked = json.loads(request)
    analysis = analyze(asked["source"], asked["name"])
    diagnostics, python = analysis.diagnostics, None
    try:
        python = coloured(python_modules(analysis)[""], PythonLexer())
    except CompileError as error:
        diagnostics = diagnostics or list(error.diagnostics)
    columns = described_tables(analysis.graph, analysis.findings) if asked["columns"] else {}
    return json.dumps(
        {
            "diagnostics": [{**each.as_dict(), "severity": each.severity} for each in diagnostics],
            "lines": by_line(coloured(asked["source"], PyPlyneLexer())),
            "python": python,
            "dot": render(analysis.graph, "dot", tables=columns).decode(),
        }
    )


def coloured(text: str, lexer: Lexer) -> list[tuple[str, str]]:
    return [
        ("operator" if piece in ("|>", "=>") else next((STYLES[each] for each in STYLES if kind in each), ""), piece)
        for _, kind, piece in lexer.get_tokens_unprocessed(text)
    ]


def by_line(tokens: list[tuple[str, str]]) -> list[list[tuple[str, str]]]:
    lines: list[list[tuple[str, str]]] = [[]]
    for style, text in tokens:
        first, *rest = text.split("\n")
        lines[-1].append((style, first))
        lines += [[(style, piece)] for piece in rest]
    return lines
