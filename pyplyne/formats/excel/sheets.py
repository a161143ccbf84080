"""Chooses a workbook's sheet, and finds the table in it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from typing import Any, NamedTuple

import polars as pl
from python_calamine import CellError, CellErrorType

from pyplyne.diagnostics import did_you_mean
from pyplyne.formats.cells.readings import ROWS_FOR_AMOUNTS, marks_of_amounts
from pyplyne.formats.cells.spellings import FRACTION_CELL, TEXT, WHOLE_CELL, spellings_in
from pyplyne.formats.cells.table import Nulls
from pyplyne.formats.errors import BadFile, bad_file
from pyplyne.formats.excel.layout import find_table, texts_of
from pyplyne.formats.excel.limits import cell_name
from pyplyne.formats.excel.manifest import Manifest
from pyplyne.formats.excel.values import as_text, cell_column, from_text, native_column
from pyplyne.formats.excel.workbook import UNCALCULATED, Grid, WorkbookFile
from pyplyne.formats.inputs import InputFile

SHEET_OPTIONS = ("sheet", "sheet_name", "sheet_id")
SKIPPING_OPTIONS = {"skip_rows", "skip_rows_after_header", "skip_footer"}


class SheetColumn(NamedTuple):
    cells: pl.Series  # as text, unless they are all numbers or all dates
    is_number: pl.Series
    spellings: tuple[str, ...]
    typed: pl.Series | None  # the values, if the workbook itself gives their type
    uncalculated: tuple[int, str] | None  # the row, from 0, and address of the first formula with no stored value

    @property
    def text(self) -> pl.Series:
        return as_text(self.cells)


class Sheet(NamedTuple):
    name: str
    header_line: int
    header: tuple[str, ...]
    lines: list[int]  # of the rows below the header
    columns: list[SheetColumn]
    warnings: list[str]
    is_ours: bool  # `write_excel` wrote it


def uncalculated_error(file: str, address: str) -> BadFile:
    hint = "open the workbook in a spreadsheet program and save it, which calculates its formulas"
    return bad_file(file, f"the formula in {address} has no stored value", hint)


def load_sheet(found: InputFile, options: Mapping[str, Any], nulls: Nulls) -> Sheet:
    wanted = next((options[name] for name in SHEET_OPTIONS if options.get(name) is not None), None)
    book = WorkbookFile(found, wanted)
    grid, warnings = _first_table(found, book) if wanted is None else (_named(found, book, wanted), [])
    has_header = options.get("has_header", True)
    manifest = book.manifest if has_header and SKIPPING_OPTIONS.isdisjoint(options) else None
    if manifest:
        header_line, lines = manifest.header_line, [manifest.header_line + 1 + row for row in range(manifest.height)]
    else:
        header_line, lines, remarks = find_table(found, grid, options)
        warnings += [f"{found.name}, line {line}: {remark}" for line, remark in remarks]
    names = grid.row(header_line) if has_header else [None] * grid.width
    if UNCALCULATED in names:
        raise uncalculated_error(found.name, cell_name(header_line - 1, grid.first_column + names.index(UNCALCULATED)))
    header = texts_of(names)
    columns, errors = [], [row + 1 for row, _ in grid.facts.errors if row + 1 >= header_line]
    blank = _column([None] * len(lines), set(), nulls)
    for position, name in enumerate(header):
        values = grid.column(position, lines)
        kinds = set(map(type, values))
        column = blank if kinds == {type(None)} else _column(values, kinds, nulls)
        if manifest and name in manifest.schema:
            column = _as_written(column, name, manifest)
        if type(UNCALCULATED) in kinds:
            row = values.index(UNCALCULATED)
            address = cell_name(lines[row] - 1, grid.first_column + position)
            column = column._replace(spellings=column.spellings or (WHOLE_CELL,), uncalculated=(row, address))
        if CellError in kinds:
            errors += [line for line, value in zip(lines, values, strict=True) if _is_failure(value)]
        columns.append(column)
    if errors:
        warnings.append(
            f"{found.name}, line {min(errors)}: {len(errors)} cell(s) hold an error such as #DIV/0! and are null"
        )
    return Sheet(grid.name, header_line, header, lines, columns, warnings, manifest is not None)


def _is_failure(value: object) -> bool:
    return isinstance(value, CellError) and value.type != CellErrorType.NA


def _column(values: Sequence[Any], kinds: set[type], nulls: Nulls) -> SheetColumn:
    """Only text cells need their spellings found: the others are spelled by us."""
    if not nulls.everywhere and (cells := native_column(values, kinds)) is not None:
        numbers = {WHOLE_CELL if cells.dtype.is_integer() else FRACTION_CELL}
        spellings = numbers if float in kinds else spellings_in(as_text(cells.drop_nulls().head(1)), ())
        return SheetColumn(cells, cells.is_not_null() & (float in kinds), tuple(sorted(spellings)), None, None)
    text, by_kind = cell_column(values, kinds)
    is_null = text.is_in(["", *nulls.everywhere]).fill_null(True)
    text = text.set(is_null, None)
    is_number = pl.repeat(False, len(text), eager=True)
    written = text.filter(by_kind[str].is_not_null()) if str in by_kind else text.clear()
    spellings = spellings_in(written, nulls.among_values)
    if by_kind.keys() == {str} and TEXT not in spellings and _would_merge(written):
        spellings = {TEXT}
    for kind, cells in by_kind.items():
        if (cells := cells.filter(~is_null).drop_nulls()).is_empty() or kind is str:
            continue
        if kind in (int, float):
            is_number |= by_kind[kind].is_not_null()
            is_whole = kind is int or ((cells == cells.round()) & (cells.abs() < 2**63)).all()
            spellings |= set() if TEXT in spellings else {WHOLE_CELL if is_whole else FRACTION_CELL}
        else:
            spellings = spellings_in(as_text(cells.head(1)), (), spellings)
    if TEXT in spellings and float in by_kind and marks_of_amounts(written.drop_nulls().head(ROWS_FOR_AMOUNTS)) == ",":
        text = text.str.replace(".", ",", literal=True).zip_with(
            is_number, text
        )  # for `parse_number` to read all alike
    typed = _durations(values, nulls) if timedelta in kinds or (time in kinds and str in kinds) else None
    return SheetColumn(text, is_number, tuple(sorted(spellings)), typed, None)


def _would_merge(texts: pl.Series) -> bool:
    """Whether two are the same number, as the versions 1.1 and 1.10 are."""
    numbers = texts.str.strip_chars().unique().cast(pl.Float64, strict=False).drop_nulls()
    return numbers.n_unique() < len(numbers)


def _durations(values: Sequence[Any], nulls: Nulls) -> pl.Series | None:
    """If some cell is a duration, and the others are too, or are clock times or words for null."""
    spans: list[timedelta | None] = []
    proved, words = False, ("", *nulls.among_values, *nulls.everywhere)
    for value in values:
        # The library leaves an .ods duration of a day or more as text.
        if isinstance(value, str) and (parts := re.fullmatch(r"(-?)PT(\d+)H(\d+)M([\d.]+)S", value)):
            value = timedelta(hours=int(parts[2]), minutes=int(parts[3]), seconds=float(parts[4]))
            value = -value if parts[1] else value
        if isinstance(value, timedelta):
            spans.append(value)
            proved = True
        elif isinstance(value, time):
            spans.append(timedelta(0, value.second, value.microsecond, minutes=value.minute, hours=value.hour))
        elif not isinstance(value, date | int | float | str) or str(value).strip() in words:
            spans.append(None)
        else:
            return None
    return pl.Series(spans, dtype=pl.Duration("us")) if proved else None


def _as_written(column: SheetColumn, name: str, manifest: Manifest) -> SheetColumn:
    dtype = manifest.schema[name]
    text = column.text.clone().scatter(rows, "") if (rows := manifest.empty_texts.get(name)) else column.text
    if dtype == pl.String:
        return column._replace(typed=text, spellings=(TEXT,) if text.count() else ())
    with suppress(pl.exceptions.PolarsError):  # a format of the user's can turn numbers into dates
        return column._replace(typed=from_text(text, dtype) if column.typed is None else column.typed.cast(dtype))
    return column


def _first_table(found: InputFile, book: WorkbookFile) -> tuple[Grid, list[str]]:
    filled = [name for name in book.visible if book.is_filled(name)]
    if not filled:
        raise bad_file(found.name, "the workbook is empty")
    grids = map(book.grid, filled)
    grid = next(grids)
    if _is_cover(grid):
        grid = next((other for other in grids if not _is_cover(other)), grid)
    warning = f"{found.name}: read the sheet {grid.name}; sheet= chooses among {', '.join(book.names)}"
    return grid, [warning] if len(filled) > 1 else []


def _is_cover(grid: Grid) -> bool:
    """A few lines of notes, rather than a table."""
    return grid.width <= 1 and grid.lines.stop <= 11


def _named(found: InputFile, book: WorkbookFile, wanted: object) -> Grid:
    names = book.names
    alike = [name for name in names if name.strip().casefold() == str(wanted).strip().casefold()]
    if isinstance(wanted, int) and 1 <= wanted <= len(names):
        alike = [names[wanted - 1]]
    if not alike:
        hint = did_you_mean(str(wanted), names) or f"its sheets, numbered from 1, are {', '.join(names)}"
        raise bad_file(found.name, f"there is no sheet {wanted}", hint)
    grid = book.grid(str(wanted) if wanted in alike else alike[0])
    if not grid.cells:
        raise bad_file(found.name, f"the sheet {grid.name} is empty")
    return grid
