"""Lists on standard output."""

import sys
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

import typer

ListFormat = Annotated[Literal["text", "json"], typer.Option(help="A table, or JSON.")]


def print_rows(rows: Sequence[Mapping[str, object]], if_none: str) -> None:
    """In aligned columns under their keys, with a line for each row whatever its text holds."""
    from pyplyne.dag.render.picture import one_line

    if not rows:
        return print(if_none, file=sys.stderr)
    lines = [list(rows[0]), *([one_line(str(cell)) if cell else "-" for cell in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
