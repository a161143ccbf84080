"""Source text and places in it.

Lark counts characters from 1, Python's AST counts UTF-8 bytes from 0 and editors count UTF-16 units from 0.
A `Span` uses Lark's way, and every conversion is here.
"""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple, Protocol


class Span(NamedTuple):
    """Lines and characters count from 1, and the end column is one past the last character."""

    line: int
    column: int
    end_line: int
    end_column: int


class Positioned(Protocol):
    """A node of Python's AST."""

    lineno: int
    col_offset: int
    end_lineno: int | None
    end_col_offset: int | None


class Source:
    """A program's name and its text, with no BOM and with LF line ends."""

    def __init__(self, text: str, name: str = "<pyplyne>") -> None:
        self.name = name
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.lines = self.text.split("\n")

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def excerpt(self, span: Span) -> str:
        lines = [self.line(number) for number in range(span.line, span.end_line + 1)]
        lines[-1] = lines[-1][: span.end_column - 1]
        lines[0] = lines[0][span.column - 1 :]
        return "\n".join(lines)

    def byte_offset(self, line: int, column: int) -> int:
        text = self.line(line)
        return column - 1 if text.isascii() else _byte_offsets(text)[min(column - 1, len(text))]

    def column_at_byte(self, line: int, offset: int) -> int:
        text = self.line(line)
        if text.isascii():
            return offset + 1
        return bisect_right(_byte_offsets(text), offset)

    def utf16_offset(self, line: int, column: int) -> int:
        return len(self.line(line)[: column - 1].encode("utf-16-le", "surrogatepass")) // 2

    def column_at_utf16(self, line: int, offset: int) -> int:
        return len(self.line(line).encode("utf-16-le", "replace")[: offset * 2].decode("utf-16-le", "ignore")) + 1

    def span_of(self, node: Positioned) -> Span:
        return self.span_of_bytes(node.lineno, node.end_lineno, node.col_offset, node.end_col_offset)

    def span_of_bytes(self, line: int, end_line: int | None, start: int | None, end: int | None) -> Span:
        """The arguments are in the order of a code object's `co_positions`."""
        end_line = end_line or line
        end_column = len(self.line(end_line)) + 1 if end is None else self.column_at_byte(end_line, end)
        return Span(line, self.column_at_byte(line, start or 0), end_line, end_column)


@lru_cache(maxsize=8)
def _byte_offsets(line: str) -> list[int]:
    """Where each character starts. Kept, so that a long line isn't encoded again for each of its tokens."""
    return list(accumulate((len(char.encode(errors="surrogatepass")) for char in line), initial=0))
