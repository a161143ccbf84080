"""Lark's trees and tokens, as the parser gives them. Parses share them, so nothing may change one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from lark import Token, Tree
from lark.tree import Meta

from pyplyne.source import Source, Span


class Lexeme(Token):
    """A token. `value` is its text, and `meaning` a literal's value or a name in normal form."""

    __slots__ = ("meaning",)
    meaning: Any
    line: int
    column: int
    end_line: int
    end_column: int

    @property
    def span(self) -> Span:
        return Span(self.line, self.column, self.end_line, self.end_column)

    def touches(self, following: "Lexeme") -> bool:
        return self.end_column == following.column and self.end_line == following.line


def lexeme(kind: str, text: str, meaning: Any, line: int, column: int, end_line: int, end_column: int) -> Lexeme:
    token = str.__new__(Lexeme, text)  # Token's own constructor makes two further calls for each token
    token.type, token.value, token.meaning = kind, text, meaning
    token.line, token.column, token.end_line, token.end_column = line, column, end_line, end_column
    token.start_pos = token.end_pos = None
    return token


class SyntaxNode(Tree[Any]):
    """A rule of the grammar, which reaches from its `first` token to its `last`."""

    children: list[Any]
    first: Lexeme
    last: Lexeme

    def __init__(self, data: str, children: list[Any], meta: Meta | None = None) -> None:
        self.data, self.children, self._meta = str(data), children, meta
        if children:
            first, last = children[0], children[-1]
            self.first = first.first if isinstance(first, SyntaxNode) else first
            self.last = last.last if isinstance(last, SyntaxNode) else last

    @property
    def span(self) -> Span:
        if not self.children:
            return Span(1, 1, 1, 1)
        return Span(self.first.line, self.first.column, self.last.end_line, self.last.end_column)

    @property
    def meta(self) -> Meta:
        if self._meta is None:
            self._meta = meta = Meta()
            meta.empty = False
            meta.line, meta.column, meta.end_line, meta.end_column = self.span
        return self._meta

    @property
    def nodes(self) -> list["SyntaxNode"]:
        """The children that aren't tokens."""
        return [child for child in self.children if isinstance(child, SyntaxNode)]

    def tokens(self) -> Iterator[Lexeme]:
        pending: list[SyntaxNode | Lexeme] = [self]
        while pending:
            child = pending.pop()
            if isinstance(child, SyntaxNode):
                pending += reversed(child.children)
            else:
                yield child

    def moved(self, lines: int) -> "SyntaxNode":
        """A copy that lies so many lines further down."""
        children = [
            it.moved(lines)
            if isinstance(it, SyntaxNode)
            else lexeme(it.type, it.value, it.meaning, it.line + lines, it.column, it.end_line + lines, it.end_column)
            for it in self.children
        ]
        return SyntaxNode(self.data, children)


class SyntaxTree(SyntaxNode):
    """A program: its children are statements. `broken` has the name and place of each that didn't parse."""

    source: Source
    broken: list[tuple[str | None, Span]]


class Comment(NamedTuple):
    text: str  # with its `#`
    span: Span


class Mistake(Exception):
    """A syntax error on its way to becoming a diagnostic."""

    def __init__(self, message: str, span: Span, hint: str | None = None, *, incomplete: bool = False) -> None:
        self.message, self.span, self.hint, self.incomplete = message, span, hint, incomplete


class UnclosedString(Mistake):
    pass
