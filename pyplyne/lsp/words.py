"""What each word of a file stands for."""

from collections.abc import Iterator
from typing import NamedTuple

from pyplyne.analysis import Analysis
from pyplyne.analysis.frames import Stage
from pyplyne.analysis.values import Inferred, KnownTable
from pyplyne.catalogue import FUNCTIONS, VERBS, Function, Verb
from pyplyne.compiler.program import Reference
from pyplyne.lsp.positions import Point, holds
from pyplyne.source import Span
from pyplyne.syntax import Lexeme, SyntaxNode, parse_recovering

Meaning = Reference | Inferred | Stage | Verb | Function  # an Inferred is a column


class Word(NamedTuple):
    token: Lexeme
    meaning: Meaning | None


class Words:
    def __init__(self, analysis: Analysis) -> None:
        source, findings = analysis.program.source, analysis.findings
        self.statements: list[SyntaxNode] = parse_recovering(source)[0].children
        self._columns = {source.span_of(each.code): each.value for each in findings.mentions if each.source is source}
        self._stages = {source.span_of(each.code)[:2]: each for each in findings.stages if each.source is source}
        self._variables = {each.span[2:]: each for each in analysis.program.references if each.source is source}

    def __iter__(self) -> Iterator[Word]:
        for statement in self.statements:
            yield from self._within(statement)

    def at(self, point: Point) -> Word | None:
        statements = (statement for statement in self.statements if holds(statement.span, point))
        words = (word for statement in statements for word in self._within(statement))
        return next((word for word in words if word.meaning and holds(word.token.span, point)), None)

    def is_column(self, span: Span) -> bool:
        return span in self._columns

    def _within(self, statement: SyntaxNode) -> Iterator[Word]:
        called: set[Span] = set()
        made: dict[Span, Inferred] = {}
        for node in statement.iter_subtrees():
            if isinstance(node, SyntaxNode) and node.data == "call" and node.children[0].data == "name":
                called.add(node.first.span)
                made |= self._new_columns(node)
        for token in statement.tokens():
            yield Word(token, made.get(token.span) or self._meaning(token, token.span in called))

    def _new_columns(self, call: SyntaxNode) -> dict[Span, Inferred]:
        """The names left of `=` in a verb."""
        stage = self._stages.get(call.span[:2])
        if not (stage and isinstance(stage.result, KnownTable) and stage.inputs):
            return {}
        names = (argument.first for argument in call.children[1].nodes if argument.data == "keyword")
        columns = stage.result.columns
        return {
            name.span: columns[name.meaning]
            for name in names
            if name.meaning in columns and (name.type == "COLUMN" or name.meaning not in stage.verb.options)
        }

    def _meaning(self, token: Lexeme, is_called: bool) -> Meaning | None:
        span = token.span
        if span in self._columns:
            return self._columns[span]
        if token.type != "NAME":
            return None
        if span[2:] in self._variables:
            return self._variables[span[2:]]
        if (stage := self._stages.get(span[:2])) and stage.verb.name == token.meaning:
            return stage
        return (FUNCTIONS.get(token.meaning) or VERBS.get(token.meaning, [None])[0]) if is_called else None
