"""A few rows, as lines of text."""

from collections.abc import Iterable, Sequence

import polars as pl

from pyplyne.diagnostics import counted
from pyplyne.secrets import shorten

SHOWN_ROWS, CELL_WIDTH = 10, 60


def cell(value: object) -> str:
    """Text is quoted wherever it could be taken for something else."""
    text = "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    is_plain = text.isprintable() and text == text.strip() and value not in ("", "null")
    return shorten(text if is_plain else repr(text), CELL_WIDTH)


def aligned(header: Sequence[str], rows: Iterable[Sequence[str]], total: int) -> list[str]:
    lines = [list(map(cell, header)), *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    shown = ["  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return shown + [f"  and {total - len(lines) + 1:,} more"] * (total >= len(lines))


def sample(title: str, rows: pl.DataFrame) -> list[str]:
    if not rows.height:
        return []
    shown = (list(map(cell, row)) for row in rows.head(SHOWN_ROWS).iter_rows())
    return [f"{counted(rows.height)} {title}", *aligned(rows.columns, shown, rows.height)]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {part}" for line in lines for part in line.splitlines()]
