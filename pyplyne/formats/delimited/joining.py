"""Joins many small files into one text whose rows say which file they came from.

Polars takes longer over each file, and over each step of a plan for each file, than over a few hundred rows.
"""

from collections.abc import Sequence

from pyplyne.formats import decoding
from pyplyne.formats.delimited.layout import Layout
from pyplyne.formats.delimited.widths import quotes_whole_fields

FEWEST_FILES = 64
_LARGEST_FILE_BYTES, _MOST_BYTES = 64 << 10, 128 << 20


def joined(paths: Sequence[str], layout: Layout) -> bytes | None:
    """Their rows, each after a field with its file's position. None unless every line is one row of the full width."""
    if len(paths) < FEWEST_FILES or layout.comment or layout.marked or not layout.skip or len(layout.header) < 2:
        return None
    separator, quote = layout.separator.encode(), (layout.quote or "").encode()
    others = bytes(set(range(256)) - {*separator, *quote, *b"\n"})
    row = separator * (len(layout.header) - 1) + b"\n"
    text = bytearray()
    for position, path in enumerate(paths):
        with open(path, "rb", buffering=0) as file:
            data = file.read(_LARGEST_FILE_BYTES)
            if file.read(1) or len(text) > _MOST_BYTES or data.startswith((decoding.GZIP_START, decoding.ZSTD_START)):
                return None
        if not (body := b"".join(data.split(b"\n", layout.skip)[layout.skip :]).removesuffix(b"\n")):
            continue
        marks = body.translate(None, others) + b"\n"
        lines = marks.count(b"\n")
        if quote and quote in marks:
            if not quotes_whole_fields(body, separator, quote):
                return None
            marks = b"".join(marks.split(quote)[::2])
        if marks != row * lines:  # also if a line ends within quotes
            return None
        start = b"%d%s" % (position, separator)
        text += start + body.replace(b"\n", b"\n" + start) + b"\n"
    return bytes(text) or None
