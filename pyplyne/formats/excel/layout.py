"""Finds a sheet's header and rows among its titles, totals and notes, by the rules that CSV files have."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pyplyne.formats.cells.footers import NOTES_REMARK, ROWS_FOR_FOOTER, find_footer, judge_total
from pyplyne.formats.cells.headers import RIVAL_REMARK, ROWS_FOR_HEADER, Row, find_heading, looks_like_data, repeats
from pyplyne.formats.errors import bad_file
from pyplyne.formats.excel.values import cell_column
from pyplyne.formats.excel.workbook import UNCALCULATED, Grid
from pyplyne.formats.inputs import InputFile

_SETTLING_OPTIONS = {
    "has_header",
    "skip_rows_after_header",
    "null_values",
    "infer_schema",
    "schema",
    "schema_overrides",
}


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
    lines = [
        line
        for line, row in zip(grid.lines, grid.rows, strict=True)
        if line > skipped and (type(row[0]) is float or any(map(_is_filled, row)))
    ]
    if not lines:
        raise bad_file(found.name, f"the sheet {grid.name} has no rows")
    header = lines[0]
    remarks: list[tuple[int, str]] = []
    if options.get("has_header", True):
        if "skip_rows" not in options:
            header, remarks = _find_header(found, grid, lines, options)
        lines = lines[lines.index(header) + 1 + (options.get("skip_rows_after_header") or 0) :]
        lines = _without_repeats(grid, header, lines)
    return _without_footer(grid, TableLines(header, lines, remarks)) if lines else TableLines(header, [], remarks)


def _find_header(
    found: InputFile, grid: Grid, lines: list[int], options: Mapping[str, Any]
) -> tuple[int, list[tuple[int, str]]]:
    top = range(lines[0], min(lines[0] + ROWS_FOR_HEADER, lines[-1] + 1))
    heading = find_heading(_text_rows(grid, top))
    header = top[heading.position]
    if heading.is_double and _SETTLING_OPTIONS.isdisjoint(options):
        cause = "this row has words above the numbers, like units or a second header"
        hint = "to drop it, pass skip_rows_after_header=1; to read it as data, has_header=True"
        raise bad_file(found.name, cause, hint, lines[lines.index(header) + 1])
    remarks = []
    if heading.doubtful is not None:
        remark = f"dropped as a title above the header in line {header}; skip_rows= chooses"
        remarks.append((top[heading.doubtful], remark))
    if heading.rival is not None and _SETTLING_OPTIONS.isdisjoint(options):
        remarks.append((top[heading.rival], RIVAL_REMARK))
    return header, remarks


def _without_repeats(grid: Grid, header: int, lines: list[int]) -> list[int]:
    values = grid.row(header)
    names, rows = texts_of(values), grid.rows_at(lines)
    if looks_like_data(names) or not repeats(names, names) or values not in rows:
        return lines
    return [line for line, row in zip(lines, rows, strict=True) if row != values]


def _without_footer(grid: Grid, table: TableLines) -> TableLines:
    lines, remarks = table.rows, table.remarks
    last = range(max(lines[0], lines[-1] + 1 - ROWS_FOR_FOOTER), lines[-1] + 1)
    rows = _text_rows(grid, last)
    notes, total = find_footer(rows, grid.width)
    end = None
    if total is not None:
        above = zip(*grid.rows_at([line for line in lines if line < last[total]]), strict=True)
        is_total, remark = judge_total(rows[total], (cell_column(each, set(map(type, each))).text for each in above))
        if is_total:
            end = last[total]
        else:
            notes = find_footer(rows, grid.width, by_sum=False).notes
        remarks = [*remarks, (last[total], remark)] if remark else remarks
    if notes < len(last):
        remarks = [*remarks, (last[notes], NOTES_REMARK)]
    end = end or last.start + notes
    return TableLines(table.header, lines if end > lines[-1] else [line for line in lines if line < end], remarks)
