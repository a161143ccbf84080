"""What the page asks of the compiler. It runs in the browser."""

import csv
import json
from collections.abc import Iterator, Mapping

from pygments.lexer import Lexer
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String

from pyplyne.analysis import analyze
from pyplyne.analysis.inputs import Header, ReaderCall
from pyplyne.analysis.lineage import described_tables
from pyplyne.dag.graph import Graph
from pyplyne.dag.render.picture import describe
from pyplyne.diagnostics import CompileError
from pyplyne.emit import python_modules
from pyplyne.runtime.library import Library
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


class SampleHeaders:
    """Stands in for the files, which the page can't see."""

    def __init__(self, samples: Mapping[str, str]) -> None:
        self.samples = samples
        self.asked: dict[str, list[str]] = {}

    def __call__(self, reading: ReaderCall) -> Header:
        names = self.asked[reading.label] = column_names(self.samples.get(reading.label, ""))
        added = reading.options.get("include_file_paths")
        return Header(dict.fromkeys([*names, added] if names and isinstance(added, str) else names))


def column_names(sample: str) -> list[str]:
    """From the first line, as it is typed or pasted from a file or a spreadsheet."""
    lines = sample.removeprefix("\ufeff").strip().splitlines()[:1]
    readings = (next(csv.reader(lines, delimiter=mark, skipinitialspace=True), []) for mark in "\t;,|")
    return [name.strip() for name in max(readings, key=len) if name.strip()]


def tables_read(graph: Graph) -> Iterator[str]:
    """The labels of the sources of tables, but for the files that the pipeline has written by then."""
    written = set()
    for node, places in zip(graph.nodes, graph.places, strict=True):
        for access, place in zip(node.accesses, places, strict=True):
            if place.writes:
                written.add(place.label)
            elif access.verb.gives == "df" and place.label not in written:
                yield place.label


def view(request: str) -> str:
    asked = json.loads(request)
    headers = SampleHeaders(asked["headers"])
    analysis = analyze(asked["source"], asked["name"], schemas=headers, library=Library({}))
    diagnostics, python = analysis.diagnostics, None
    try:
        # Without the samples: the Python must guard against whichever columns the real files have.
        python = coloured(python_modules(analyze(asked["source"], asked["name"]))[""], PythonLexer())
    except CompileError as error:
        diagnostics = diagnostics or list(error.diagnostics)
    tables = described_tables(analysis.graph, analysis.findings)
    inputs = [
        {"label": label, "takes_header": label in headers.asked, "columns": len(headers.asked.get(label, ()))}
        for label in dict.fromkeys([*tables_read(analysis.graph), *headers.asked])
    ]
    return json.dumps(
        {
            "diagnostics": [{**each.as_dict(), "severity": each.severity} for each in diagnostics],
            "lines": by_line(coloured(asked["source"], PyPlyneLexer())),
            "python": python,
            "graph": describe(analysis.graph, tables=tables),
            "inputs": inputs,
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
