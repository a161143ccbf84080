"""The comments inside a statement, each kept in the gap between the same two tokens."""

from collections import deque

from pyplyne.syntax.pretty import NEWLINE, Break, Doc, Indent
from pyplyne.syntax.tree import Comment, Lexeme, SyntaxNode


class Gaps:
    def __init__(self, statement: SyntaxNode, comments: deque[Comment]) -> None:
        """Takes the comments that lie before the statement's last token."""
        self._before: dict[int, tuple[str, list[str]]] = {}  # what ends the line above, and whole lines
        trailing = ""
        lines: list[str] = []
        previous = statement.first
        for token in statement.tokens():
            while comments and comments[0].span < token.span:
                text, span = comments.popleft()
                if span.line == previous.end_line and not trailing and not lines:
                    trailing = f"  {text.rstrip()}"
                else:
                    lines.append(text.rstrip())
            previous = token
            if (trailing or lines) and (token.type != "COMMA" or token is statement.last):  # commas come and go
                self._before[id(token)] = trailing, lines
                trailing, lines = "", []

    def has_comment(self, following: SyntaxNode | Lexeme) -> bool:
        return id(_first(following)) in self._before

    def before(self, following: SyntaxNode | Lexeme, plain: str | Break) -> Doc:
        """What goes before a token or node: `plain`, unless there are comments."""
        if not self.has_comment(following):
            return plain
        trailing, lines = self._before[id(_first(following))]
        parts: list[Doc] = [Break("", trailing, always=True)]
        for line in lines:
            parts += [line, NEWLINE]
        return parts if isinstance(plain, Break) else Indent(parts)

    def before_closer(self, closer: Lexeme, comma: str) -> Doc:
        """The end of the last line in brackets. Comments below it are indented as it is."""
        if not self.has_comment(closer):
            return Break("", comma)
        trailing, lines = self._before[id(closer)]
        endings = [comma + trailing, *lines]
        return [Indent([Break("", text, always=True) for text in endings[:-1]]), Break("", endings[-1], always=True)]


def _first(child: SyntaxNode | Lexeme) -> Lexeme:
    return child.first if isinstance(child, SyntaxNode) else child
