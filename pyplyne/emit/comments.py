"""The source's comments, handed out as the code on their lines is printed."""

from collections import deque
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from pyplyne.source import Source
from pyplyne.syntax import Comment
from pyplyne.syntax.pretty import NEWLINE, NOTHING, Break, Doc, Indent


class Taken(NamedTuple):
    trailing: str  # for the end of the line above
    lines: list[Comment]


class CommentQueue:
    def __init__(self, source: Source, comments: Iterable[Comment]) -> None:
        self._source = source
        self._waiting = deque(comments)

    def take(self, line: int) -> Taken:
        """Those above this line of the source."""
        lines = []
        while self._waiting and self._waiting[0].span.line < line:
            text, span = self._waiting.popleft()
            lines.append(Comment(text.replace("\0", "").rstrip(), span))  # Python refuses a NUL
        trailing = list(takewhile(lambda each: not self._source.line(each.span.line).lstrip().startswith("#"), lines))
        return Taken("".join(f"  {comment.text}" for comment in trailing), lines[len(trailing) :])

    def before(self, line: int, plain: Break) -> Doc:
        """What goes before code from this line: `plain`, unless there are comments."""
        trailing, lines = self.take(line)
        if not (trailing or lines):
            return plain
        parts: list[Doc] = [Break("", trailing, always=True)]
        for comment in lines:
            parts += [comment.text, NEWLINE]
        return parts

    def before_closer(self, line: int) -> Doc:
        trailing, lines = self.take(line)
        if not (trailing or lines):
            return NOTHING
        *inner, last = (Break("", text, always=True) for text in (trailing, *(comment.text for comment in lines)))
        return [Indent(*inner), last]
