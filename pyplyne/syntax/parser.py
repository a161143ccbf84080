"""Parses one statement at a time, so that a broken statement spoils no other and an unchanged one is reused."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from keyword import iskeyword
from typing import NamedTuple

from lark import UnexpectedToken

from pyplyne.diagnostics import Diagnostic, PyPlyneParseError
from pyplyne.source import Source, Span
from pyplyne.syntax.explain import explain, unclosed
from pyplyne.syntax.keywords import mark_soft_keywords
from pyplyne.syntax.layout import LineStarts
from pyplyne.syntax.limits import MAX_CHARACTERS, MAX_DEPTH, check_depth
from pyplyne.syntax.scanner import Scanner
from pyplyne.syntax.tables import statement_parser
from pyplyne.syntax.tree import Comment, Mistake, SyntaxNode, SyntaxTree, UnclosedString, lexeme

MEMO_CHARACTERS = 1_000_000
_BOUND = re.compile(
    r"(?:(?:param|df|seq|def|class|let|var|const)\s+)?(\w+(?:\s*,\s*\w+)*)\s*(?:[-+*/:]?=(?![=>])|<-|:)"
    r"|(?:def|class|param)\s+(\w+)|(?:from\s.*\s)?import\s(.*)"
)
# One of Python's blocks is one mistake, with all its clauses and the names that they bind.
_BLOCK = re.compile(r"(if|for|while|with|try)\b")
_NEXT_CLAUSE = re.compile(r"(elif|else|except|finally)\b")


def parse_source(source: str | Source, filename: str = "<pyplyne>") -> SyntaxTree:
    """The program's tree, or `PyPlyneParseError` for its first mistake."""
    source = Source(source, filename) if isinstance(source, str) else source
    tree = _empty_tree(source)
    for outcome in _parse_statements(source):
        if isinstance(outcome, _Broken):
            error = PyPlyneParseError(outcome.diagnostic(source))
            error.incomplete = outcome.mistake.incomplete
            raise error
        _append(tree, outcome)
    return tree


def parse_recovering(source: Source) -> tuple[SyntaxTree, list[Diagnostic]]:
    """The tree of every statement that parses, and one diagnostic for each that doesn't."""
    tree, diagnostics = _empty_tree(source), []
    for outcome in _parse_statements(source):
        if isinstance(outcome, _Broken):
            diagnostics.append(outcome.diagnostic(source))
            tree.broken += [(name, outcome.span) for name in outcome.names] or [(None, outcome.span)]
        else:
            _append(tree, outcome)
    return tree, diagnostics


def comments(source: Source) -> list[Comment]:
    """Every comment, in order."""
    if "#" not in source.text:
        return []
    layout = LineStarts(source)
    scanner, line = Scanner(source, layout), 1
    while line < layout.end:
        code = layout.code(line)
        if code.startswith("#"):
            end = len(source.line(line)) + 1
            scanner.comments.append(Comment(code, Span(line, end - len(code), line, end)))
        elif code:
            with suppress(Mistake):
                scanner.scan(line)
            line = scanner.line
        line += 1
    return scanner.comments


def ends_in_prose(source: Source) -> bool:
    """Whether the text stops inside a comment or a string."""
    if any(comment.span.line == len(source.lines) for comment in comments(source)):
        return True
    last = [*_parse_statements(source)][-1:]
    return any(isinstance(each, _Broken) and isinstance(each.mistake, UnclosedString) for each in last)


class _Broken(NamedTuple):
    mistake: Mistake
    span: Span
    names: list[str]

    def diagnostic(self, source: Source) -> Diagnostic:
        return Diagnostic(self.mistake.message, "parse", source, self.mistake.span, self.mistake.hint)


class _Memo:
    """Recent statements by their text. An editor parses the same ones again at each keystroke."""

    def __init__(self) -> None:
        self._statements: dict[str, SyntaxNode] = {}
        self._characters = 0

    def recall(self, text: str, line: int) -> SyntaxNode | None:
        statement = self._statements.get(text)
        if statement is not None and statement.first.line != line:
            statement = self._statements[text] = statement.moved(line - statement.first.line)
        return statement

    def keep(self, text: str, statement: SyntaxNode) -> None:
        self._characters += len(text)
        if self._characters > MEMO_CHARACTERS:
            self._statements, self._characters = {}, 0
        else:
            self._statements[text] = statement


_memo = _Memo()


def _empty_tree(source: Source) -> SyntaxTree:
    tree = SyntaxTree("start", [])
    tree.source, tree.broken = source, []
    return tree


def _append(tree: SyntaxTree, statement: SyntaxNode) -> None:
    tree.children.append(statement)
    tree.first, tree.last = tree.children[0].first, statement.last


def _parse_statements(source: Source) -> Iterator[SyntaxNode | _Broken]:
    if len(source.text) > MAX_CHARACTERS:
        message = f"this program is too large: the limit is {MAX_CHARACTERS:,} characters"
        start = Span(1, 1, 1, 2)
        yield _Broken(Mistake(message, start, "keep data in files of its own, or split the program"), start, [])
        return
    layout = LineStarts(source)
    scanner = Scanner(source, layout)
    last = 0
    while (first := layout.next_code(last + 1)) < layout.end:
        indent = layout.indent(first)
        last = layout.last_line(first, indent)
        text = "\n".join(source.lines[first - 1 : last])
        try:
            statement = _memo.recall(text, first)
            if statement is None:
                statement = _parse_statement(source, scanner, first, last)
                if scanner.line == last and statement.first.line == first:
                    _memo.keep(text, statement)
                last = scanner.line
        except Mistake as mistake:
            # With a bracket left open, the scanner has read on into other statements.
            reached = mistake.span.line if scanner.opened else scanner.line
            last = layout.last_line(max(reached, last), indent)
            while _NEXT_CLAUSE.match(layout.code(following := layout.next_code(last + 1))):
                last = layout.last_line(following, indent)
            span = Span(first, 1, last, len(source.line(last)) + 1)
            lines = range(first, (last if _BLOCK.match(layout.code(first)) else first) + 1)
            names = dict.fromkeys(name for line in lines for name in _names_bound(layout.code(line)))
            yield _Broken(mistake, span, list(names))
        else:
            yield statement


def _parse_statement(source: Source, scanner: Scanner, first: int, seeming_last: int) -> SyntaxNode:
    unreadable = None
    try:
        scanner.scan(first)
    except Mistake as mistake:
        unreadable = mistake
    tokens, opened = scanner.tokens, scanner.opened
    mark_soft_keywords(tokens)
    state = statement_parser().parse_interactive("").parser_state
    try:
        for token in tokens:
            state.feed_token(token)
        if unreadable:
            raise unreadable
        if opened:
            raise unclosed(opened[-1], incomplete=scanner.at_end)
        statement: SyntaxNode = state.feed_token(lexeme("$END", "", "", first, 1, first, 1), is_end=True)
    except UnexpectedToken as error:
        still_open = [bracket for bracket in opened if bracket.line <= seeming_last and bracket.value in "([{"]
        if still_open and error.token.line > seeming_last:
            raise unclosed(still_open[-1], incomplete=False) from None
        if unreadable and error.token is tokens[-1] and error.token.type != "RESERVED":
            unreadable.incomplete = False  # no further line would mend the token before it
            raise unreadable from None
        raise explain(source, tokens, error, at_end=scanner.at_end) from None
    if len(tokens) > MAX_DEPTH // 2:
        check_depth(statement)
    return statement


def _names_bound(line: str) -> list[str]:
    """A guess at the names that a broken statement was meant to bind."""
    match = _BOUND.match(line[:1000])
    words = re.findall(r"\w+", match[match.lastindex or 0].partition("#")[0]) if match else []
    return [unicodedata.normalize("NFKC", word) for word in words if word.isidentifier() and not iskeyword(word)]
