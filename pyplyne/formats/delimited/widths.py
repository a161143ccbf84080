"""Proves from a file's bytes that its rows have as many fields as the header.

Polars counts a row's fields only when it reads them all, and never tells a missing field from an empty one.
A file's *marks* are its separators, quotes and line feeds. Outside quotes, they must be the same in every row.
"""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, lru_cache
from itertools import islice

import polars as pl

from pyplyne.formats import decoding
from pyplyne.formats.delimited.layout import Layout

_PIECE_BYTES = 4 << 20
_FEW_BYTES = 1 << 18  # up to here, Python is quicker than the calls to Polars
_LINE_FEED = ord("\n")

Piece = list[bytes]  # together they are whole lines, and joining them would cost a copy


def is_even(path: str, layout: Layout) -> bool:
    """Whether every line that isn't empty has the header's number of separators outside quotes."""
    rows = _RowMarks(layout)
    for piece, is_proved in _tried(path, layout, rows):
        if (rows.is_in_quotes or not is_proved) and not rows.follow(b"".join(piece)):
            return False
    return not rows.is_in_quotes


def _tried(path: str, layout: Layout, rows: "_RowMarks") -> Iterator[tuple[Piece, bool]]:
    """Each piece in order, and whether it is plainly even. That is found on all cores."""
    ahead: deque[tuple[Piece, Future[bool]]] = deque()
    with decoding.open_bytes(path) as file, ThreadPoolExecutor(workers := pl.thread_pool_size()) as pool:
        deque(islice(file, layout.skip), 0)
        while len(data := file.read(_PIECE_BYTES)) > _FEW_BYTES:
            piece = [data, file.readline()]
            ahead.append((piece, pool.submit(rows.are_plainly_even, piece)))
            if len(ahead) > workers:
                piece, verdict = ahead.popleft()
                yield piece, verdict.result()
        yield from ((piece, verdict.result()) for piece, verdict in ahead)
        yield [data, file.read()], False


class _RowMarks:
    def __init__(self, layout: Layout) -> None:
        self.separator, self.quote = layout.separator.encode(), (layout.quote or "").encode()
        self.comment = (layout.comment or "").encode()
        self.row = self.separator * (len(layout.header) - 1) + b"\n"
        self.is_in_quotes = False
        self.unfinished = b""  # the marks so far of the row that has the open quote

    def follow(self, lines: bytes) -> bool:
        """Takes in the next lines. False if a row that ends in them is uneven."""
        if self.comment:  # one with a quote could be the end of a field
            comment = b"(?m)^%b[^\n%b]*$" % (re.escape(self.comment), re.escape(self.quote))
            lines = re.sub(comment, b"", lines)
        if not (lines := lines.strip(b"\r\n")):
            return True
        lines = self.quote * self.is_in_quotes + lines + b"\n"
        return self._fits(lines) or self._fits(re.sub(rb"\n[\r\n]+", b"\n", lines))

    def _fits(self, lines: bytes) -> bool:
        marks, is_in_quotes = lines.translate(None, self._unmarked), False
        if self.quote and self.quote in (marks := marks.replace(2 * self.quote, b"")):
            parts = lines.split(self.quote)
            if not all(lead in self.separator + b"\n" for lead in {part[-1:] for part in parts[:-1:2]}):
                return False  # within a field, as in 5" pipe, a quote opens nothing
            marks, is_in_quotes = b"".join(marks.split(self.quote)[::2]), len(parts) % 2 == 0
        marks = self.unfinished + marks
        end = marks.rfind(b"\n") + 1
        if marks[:end] != self.row * (end // len(self.row)):
            return False
        self.unfinished, self.is_in_quotes = marks[end:], is_in_quotes
        return True

    @cached_property
    def _unmarked(self) -> bytes:
        return bytes(range(256)).translate(None, self.separator + self.quote + b"\n")

    def are_plainly_even(self, piece: Piece) -> bool:
        """For lines that start outside quotes: true only if they also end there, and `follow` would pass them."""
        if len(self.separator) > 1 or len(self.quote) > 1 or not piece[-1].endswith(b"\n"):
            return False
        if self.comment and self.comment in b"".join(piece):
            return False
        text = _as_numbers([b"\n", *piece])
        data, previous = text.slice(1), text.slice(0, len(text) - 1)
        is_mark = (data == ord(self.separator)) | (data == _LINE_FEED)
        has_quotes = self.quote and any(self.quote in part for part in piece)
        marks = self._outside_quotes(data, previous, is_mark) if has_quotes else data.filter(is_mark)
        return marks is not None and marks.equals(_repeated(self.row, len(marks)))

    def _outside_quotes(self, data: pl.Series, previous: pl.Series, is_mark: pl.Series) -> pl.Series | None:
        quote = ord(self.quote)
        is_quote = data == quote
        marks = data.filter(is_mark | is_quote)
        quotes = _counting(len(marks).bit_length()).slice(0, len(marks)).filter(marks == quote)
        if len(quotes) % 2:
            return None
        opens = _repeated(b"\1\0", len(quotes)) == 1
        firsts, ends = quotes.filter(opens) + 1, quotes.filter(~opens)
        if (encloses := firsts < ends).any():
            leads = previous.filter(is_quote).filter(opens)
            if not ((leads == ord(self.separator)) | (leads == _LINE_FEED) | (leads == quote)).all():
                return None
            inner = pl.int_ranges(firsts.filter(encloses), ends.filter(encloses), dtype=pl.UInt32)
            marks.scatter(pl.LazyFrame().select(inner.explode()).collect(engine="in-memory").to_series(), quote)
        return marks.filter(marks != quote)


def _as_numbers(parts: Piece) -> pl.Series:
    return pl.Series([part for part in parts if part], dtype=pl.Binary).cast(pl.List(pl.UInt8)).explode()


def _repeated(pattern: bytes, length: int) -> pl.Series:
    return _repeats(pattern, (length // len(pattern)).bit_length()).slice(0, length)


@lru_cache(8)
def _repeats(pattern: bytes, bits: int) -> pl.Series:
    return _as_numbers([pattern * (1 << bits)])


@lru_cache(4)
def _counting(bits: int) -> pl.Series:
    """To filter these is ten times quicker than `arg_true`."""
    return pl.int_range(1 << bits, dtype=pl.UInt32, eager=True).rechunk()
