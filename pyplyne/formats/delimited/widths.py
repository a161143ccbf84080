"""Proves from a file's bytes that its rows have as many fields as the header.

Polars counts a row's fields only when it reads them all, and never tells a missing field from an empty one.
"""

import os
import re
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

import polars as pl

from pyplyne.formats import decoding
from pyplyne.formats.delimited.layout import Layout

_CHUNK = 1 << 19
_LONGEST_QUOTE = 16 << 20


def is_dense(path: str, layout: Layout) -> bool:
    """Whether no field after the first is empty. Then a row that is short or long shows in a scan of the last field
    and of one past it. This is several times quicker than `is_even`."""
    with decoding.open_bytes(path) as file:
        if not file.seekable() or layout.encoding != decoding.UTF8:
            return False
    starts, workers = range(0, os.path.getsize(path), _CHUNK), pl.thread_pool_size()
    with ThreadPoolExecutor(workers) as pool:
        return all(pool.map(partial(_is_dense_from, path, layout), (starts[at::workers] for at in range(workers))))


def _is_dense_from(path: str, layout: Layout, starts: range) -> bool:
    endings = [layout.separator, "\n", "\r"]
    empty = (
        pl.first().cast(pl.String).str.contains("|".join(pl.escape_regex(layout.separator + end) for end in endings))
    )
    with open(path, "rb") as file:
        for start in starts:
            file.seek(start)
            chunk = file.read(_CHUNK + 8)  # the pieces overlap, and are cut to whole characters
            if not chunk[:1].isascii() or not chunk[-1:].isascii():
                chunk = chunk.decode(errors="ignore").encode()
            try:
                if pl.Series([chunk]).to_frame().select(empty).item():
                    return False
            except pl.exceptions.PolarsError:
                return False
        file.seek(-1, os.SEEK_END)
        return file.read() != layout.separator.encode()


def is_even(path: str, layout: Layout) -> bool:
    """Whether every line that isn't empty has the header's number of separators outside quotes."""
    separator, quote = layout.separator.encode(), (layout.quote or "").encode()
    others = bytes(set(range(256)) - {*separator, *quote, *b"\n"})
    row = separator * (len(layout.header) - 1) + b"\n"

    def fits(lines: bytes) -> bool:
        marks = lines.translate(None, others)
        if quote:
            marks = b"".join(marks.replace(2 * quote, b"").split(quote)[::2])
        return marks == row * marks.count(b"\n")

    with decoding.open_bytes(path) as file:
        deque(islice(file, layout.skip), 0)
        while lines := file.read(_CHUNK) + file.readline():
            is_open = quote and lines.count(quote) % 2
            rest = bytearray()
            while is_open:
                if not (line := file.readline()) or len(rest) > _LONGEST_QUOTE:
                    return False
                rest += line
                is_open = not line.count(quote) % 2
            lines = (lines + rest).strip(b"\r\n") + b"\n"
            if lines != b"\n" and not fits(lines) and not fits(re.sub(rb"\n[\r\n]+", b"\n", lines)):
                return False
    return True
