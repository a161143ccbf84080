"""Between our spans and the protocol's ranges."""

from lsprotocol import types as lsp

from pyplyne.source import Source, Span

Point = tuple[int, int]  # line and column, as in a Span


def point_of(source: Source, position: lsp.Position) -> Point:
    return position.line + 1, source.column_at_utf16(position.line + 1, position.character)


def range_of(source: Source, span: Span) -> lsp.Range:
    start = lsp.Position(span.line - 1, source.utf16_offset(span.line, span.column))
    return lsp.Range(start, lsp.Position(span.end_line - 1, source.utf16_offset(span.end_line, span.end_column)))


def holds(span: Span, point: Point) -> bool:
    """The cursor may also stand just after it."""
    return span[:2] <= point <= span[2:]
