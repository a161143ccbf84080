"""Proves from a file's bytes that its rows have as many fields as the header.

Polars counts a row's fields only when it reads them all, and never tells a missing field from an empty one.
A file's *marks* are its separators, quotes and line feeds. Outside quotes, they must be the same in every row.
Quotes must enclose whole fields, as Polars drops any others in silence.
"""

import math
import os
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, lru_cache
from itertools import islice
from typing import IO, Any

import polars as pl

from pyplyne.formats import decoding
from pyplyne.formats.delimited.layout import Layout

_PIECE_BYTES = 3 << 20
_FEW_BYTES = 1 << 19  # up to here, Python is quicker than the calls to Polars
_MOST_WORKERS = 8  # one thread reads for them all
_LONGEST_QUOTE = 16 << 20
_LINE_FEED = ord("\n")


class _Piece:
    """Whole rows, after a line feed so that some byte comes before each quote. Fresh memory would double the time."""

    def __init__(self, size: int) -> None:
        self.buffer, self.size, self.end = bytearray(1 + size), size, 1
        self.buffer[0] = _LINE_FEED

    def fill(self, file: Any, quote: bytes) -> bool:
        self.end = end = 1 + int(file.readinto(memoryview(self.buffer)[1 : 1 + self.size]))
        quotes = (_as_numbers(self.buffer).slice(0, end) == ord(quote)).sum() if self.has(quote) else 0
        rest = _rest_of_row(file, quote, int(quotes))
        self.end += len(rest)
        if self.end > len(self.buffer):
            self.buffer = self.buffer + bytes(2 * len(rest))
        self.buffer[end : self.end] = rest
        return self.end > 1

    def has(self, text: bytes) -> bool:
        return bool(text) and self.buffer.find(text, 1, self.end) > 0

    def lines(self) -> bytes:
        return bytes(self.buffer[1 : self.end])


def even_rows(path: str, layout: Layout) -> int | None:
    """How many rows there are, if every line that isn't empty has the header's number of separators outside quotes."""
    if not (layout.separator + (layout.quote or "")).isascii():  # Polars can't read such a file as it is
        return None
    rows = _RowMarks(layout)
    with decoding.open_bytes(path) as file:
        deque(islice(file, layout.skip), 0)
        size = math.inf if decoding.is_compressed(path) else os.path.getsize(path)
        if size <= _FEW_BYTES:
            return rows.count(file.read())
        if size <= 2 * _PIECE_BYTES:  # as in a glob, where threads and spare room would cost more than the work
            piece = _Piece(int(size))
            return (rows.count_plain(piece) or rows.count(piece.lines())) if piece.fill(file, rows.quote) else 0
        total = 0
        for piece, found in _tried(file, rows):
            if (count := found or rows.count(piece.lines())) is None:
                return None
            total += count
        return total


def quotes_whole_fields(lines: bytes, separator: bytes, quote: bytes) -> bool:
    """Unlike `5" pipe`, or `"say \\"hi\\""`."""
    outside = lines.split(quote)[::2]
    edges = {part[-1:] for part in outside[:-1]} | {part[:1].replace(b"\r", b"\n") for part in outside[1:]}
    return lines.count(quote) % 2 == 0 and edges <= {separator, b"\n", b""}


def _rest_of_row(file: IO[bytes], quote: bytes, quotes: int) -> bytearray:
    """Given the number of quotes so far."""
    rest = bytearray()
    while line := file.readline():
        rest += line
        quotes += line.count(quote) if quote else 0
        if quotes % 2 == 0 or len(rest) > _LONGEST_QUOTE:
            break
    return rest


def _tried(file: IO[bytes], rows: "_RowMarks") -> Iterator[tuple[_Piece, int | None]]:
    """Each piece in order, and its rows if they are plainly even. That is found on several cores."""
    ahead: deque[tuple[_Piece, Future[int | None]]] = deque()
    with ThreadPoolExecutor(workers := min(pl.thread_pool_size(), _MOST_WORKERS)) as pool:
        piece = _Piece(_PIECE_BYTES)
        while piece.fill(file, rows.quote):
            ahead.append((piece, pool.submit(rows.count_plain, piece)))
            if len(ahead) > workers:
                piece, verdict = ahead.popleft()
                yield piece, verdict.result()
            else:
                piece = _Piece(_PIECE_BYTES)
        yield from ((piece, verdict.result()) for piece, verdict in ahead)


class _RowMarks:
    def __init__(self, layout: Layout) -> None:
        self.separator, self.quote = layout.separator.encode(), (layout.quote or "").encode()
        self.comment = (layout.comment or "").encode()
        self.row = self.separator * (len(layout.header) - 1) + b"\n"

    def count(self, lines: bytes) -> int | None:
        """None unless they are even."""
        if self.comment:  # one with a quote could be the end of a field
            comment = b"(?m)^%b[^\n%b]*$" % (re.escape(self.comment), re.escape(self.quote))
            lines = re.sub(comment, b"", lines)
        if not (lines := lines.strip(b"\r\n")):
            return 0
        lines += b"\n"
        return self._fitting(lines) or self._fitting(re.sub(rb"\n[\r\n]+", b"\n", lines))

    def _fitting(self, lines: bytes) -> int | None:
        marks = lines.translate(None, self._unmarked)
        if self.quote and self.quote in marks:
            if not quotes_whole_fields(lines, self.separator, self.quote):
                return None
            marks = b"".join(marks.split(self.quote)[::2])
        return count if marks == self.row * (count := marks.count(b"\n")) else None

    @cached_property
    def _unmarked(self) -> bytes:
        return bytes(range(256)).translate(None, self.separator + self.quote + b"\n")

    def count_plain(self, piece: _Piece) -> int | None:
        """Quicker than `count`, but None for blank lines and comments."""
        if piece.has(self.comment) or piece.buffer[piece.end - 1] != _LINE_FEED:
            return None
        text = _as_numbers(piece.buffer).slice(0, piece.end)
        is_mark = (text == ord(self.separator)) | (text == _LINE_FEED)
        if piece.has(self.quote):
            marks = self._outside_quotes(text, is_mark, piece.has(b"\r"))
        else:
            marks = text.slice(1).filter(is_mark.slice(1))
        if marks is None or not marks.equals(_repeated(self.row, len(marks))):
            return None
        return len(marks) // len(self.row)

    def _outside_quotes(self, text: pl.Series, is_mark: pl.Series, has_returns: bool) -> pl.Series | None:
        """The text starts and ends with a line feed, of which the first isn't among the marks."""
        quote = ord(self.quote)
        is_mark = is_mark | (is_quote := text == quote)
        marks = text.filter(is_mark).slice(1)
        quotes = _counting(len(marks).bit_length()).slice(0, len(marks)).filter(marks == quote)
        if len(quotes) % 2:
            return None
        opens = _repeated(b"\1\0", len(quotes)) == 1
        is_quote = is_quote.slice(1, len(text) - 2)
        is_end = is_mark | (text == ord("\r")) if has_returns else is_mark
        before, after = is_mark.slice(0, len(is_quote)).filter(is_quote), is_end.slice(2).filter(is_quote)
        if not ((before & opens) | (after & ~opens)).all():
            return None
        firsts, ends = quotes.filter(opens) + 1, quotes.filter(~opens)
        if (encloses := firsts < ends).any():
            inner = pl.int_ranges(firsts.filter(encloses), ends.filter(encloses), dtype=pl.UInt32)
            marks.scatter(pl.LazyFrame().select(inner.explode()).collect(engine="in-memory").to_series(), quote)
        return marks.filter(marks != quote)


def _as_numbers(data: bytes | bytearray) -> pl.Series:
    """Without a copy."""
    from arro3.core import Array

    return pl.Series(Array.from_buffer(data))


def _repeated(pattern: bytes, length: int) -> pl.Series:
    return _repeats(pattern, (length // len(pattern)).bit_length()).slice(0, length)


@lru_cache(8)
def _repeats(pattern: bytes, bits: int) -> pl.Series:
    return _as_numbers(pattern * (1 << bits))


@lru_cache(4)
def _counting(bits: int) -> pl.Series:
    """To filter these is ten times quicker than `arg_true`."""
    return pl.int_range(1 << bits, dtype=pl.UInt32, eager=True).rechunk()
