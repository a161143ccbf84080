"""Finds a sheet's header and rows among its titles, totals and notes, by the rules that CSV files have."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from pyplyne.formats.cells.footers import (
    given_footer,
    may_start_with_total,
    settled_first_row,
    settled_footer,
)
from pyplyne.formats.cells.headers import ROWS_FOR_HEADER, Row, doubt_about, looks_like_data, repeats, settled_heading
from pyplyne.formats.cells.totals import ROWS_FOR_FOOTER
from pyplyne.formats.errors import bad_file
from pyplyne.formats.excel.values import cell_column
from pyplyne.formats.excel.workbook import UNCALCULATED, Grid
from pyplyne.formats.inputs import InputFile


class TableLines(NamedTuple):
    header: int  # or the first row, if there is none
    rows: list[int]
    remarks: list[tuple[int, str]]


def texts_of(values: Sequence[Any]) -> tuple[str, ...]:
    values = [0 if value is UNCALCULATED else value for value in values]
    return tuple(cell_column(values, set(map(type, values))).text.fill_null(""))


def _text_rows(grid: Grid, lines: Sequence[int]) -> list[Row]:
    cells, width = texts_of([value for line in lines for value in grid.row(line)]), grid.width
    return [cells[start : start + width] for start in range(0, len(cells), width)]


def _is_filled(value: object) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value is not None


def find_table(found: InputFile, grid: Grid, options: Mapping[str, Any]) -> TableLines:
    skipped = options.get("skip_rows") or 0
    lines = list(grid.lines[max(0, skipped + 1 - grid.lines.start) :])
    lines = [
        line
        for line, first in zip(lines, grid.column(0, lines), strict=True)
        if (first.strip() if type(first) is str else first is not None) or any(map(_is_filled, grid.row(line)))
    ]
    if not lines:
        raise bad_file(found.name, f"the sheet {grid.name} has no rows")
    header = lines[0]
    remarks: list[tuple[int, str]] = []
    if options.get("has_header", True):
        if "skip_rows" not in options:
            top = range(lines[0], min(lines[0] + ROWS_FOR_HEADER, lines[-1] + 1))
            heading = settled_heading(found.name, _text_rows(grid, top), top, top.start - 1, options)
            header = top[heading.position]
            if heading.doubtful is not None:
                remarks = [(top[heading.doubtful], doubt_about(top[heading.doubtful], header))]
        lines = lines[bisect_right(lines, header + (options.get("skip_rows_after_header") or 0)) :]
        lines = _without_repeats(grid, header, lines)
    table = TableLines(header, lines, remarks)
    if (count := given_footer(options)) is not None:
        table = table._replace(rows=lines[: -count or None])
    elif lines:
        table = _without_footer(found, grid, table)
    is_settled = "skip_rows_after_header" in options or not options.get("has_header", True)
    return table if is_settled or not table.rows else _without_first_total(found, grid, table)


def _without_repeats(grid: Grid, header: int, lines: list[int]) -> list[int]:
    values = grid.row(header)
    names = texts_of(values)
    if looks_like_data(names) or not repeats(names, names):
        return lines
    at = next(at for at, name in enumerate(names) if name)
    if values[at] not in (cells := grid.column(at, lines)):
        return lines
    return [line for line, cell in zip(lines, cells, strict=True) if cell != values[at] or grid.row(line) != values]


def _text_columns(grid: Grid, lines: list[int]) -> Iterator[pl.Series]:
    for position in range(grid.width):
        values = grid.column(position, lines)
        yield cell_column(values, set(map(type, values))).text


def _without_first_total(found: InputFile, grid: Grid, table: TableLines) -> TableLines:
    rows = _text_rows(grid, table.rows[:ROWS_FOR_FOOTER])
    if not may_start_with_total(rows):
        return table
    verdict = settled_first_row(found.name, table.rows[0], rows[0], _text_columns(grid, table.rows[1:]))
    return TableLines(table.header, table.rows[verdict.is_total :], [*table.remarks, (table.rows[0], verdict.remark)])


def _without_footer(found: InputFile, grid: Grid, table: TableLines) -> TableLines:
    lines = table.rows
    last = range(max(lines[0], lines[-1] + 1 - ROWS_FOR_FOOTER), lines[-1] + 1)

    def columns_above(line: int) -> Iterator[pl.Series]:
        return _text_columns(grid, lines[: bisect_left(lines, line)])

    end, remarks = settled_footer(found.name, _text_rows(grid, last), last, grid.width, columns_above)
    return TableLines(table.header, lines[: bisect_left(lines, end)] if end else lines, table.remarks + remarks)
