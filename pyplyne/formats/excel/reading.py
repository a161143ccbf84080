"""One sheet of a workbook. Its cells are typed as a CSV file's are, so numbers stored as text become numbers."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

import fastexcel
import polars as pl

from pyplyne.diagnostics import did_you_mean
from pyplyne.formats.cells.headers import ROWS_FOR_HEADER, header_position, looks_like_total
from pyplyne.formats.cells.spellings import FRACTION_CELL, TEXT, WHOLE_CELL, spellings_in
from pyplyne.formats.cells.table import TYPING_OPTIONS, Evidence, Nulls, TextTable
from pyplyne.formats.errors import bad_file, naming, refuse_unknown
from pyplyne.formats.inputs import COMMON_OPTIONS, InputFile, find_inputs
from pyplyne.formats.magic import refuse_other_format

_SHEET_OPTIONS = ("sheet", "sheet_name", "sheet_id")
_LINE = "line"


class Sheet(NamedTuple):
    """The rows below the header. For each position there is a text column, and one that says if a cell is a number."""

    name: str
    header_line: int
    header: tuple[str, ...]
    rows: pl.DataFrame
    warnings: list[str]


def _text(position: int) -> pl.Expr:
    return pl.col(f"text {position}")


def _is_number(position: int) -> pl.Expr:
    return pl.col(f"is number {position}")


class ExcelSource(TextTable):
    parses_text = True

    def __init__(self, path: object, **options: Any) -> None:
        refuse_unknown("read_excel", options, {*COMMON_OPTIONS, *TYPING_OPTIONS, *_SHEET_OPTIONS})
        super().__init__(path, find_inputs(path, options), options)
        self.sheets: dict[str, Sheet] = {}
        for found in self.inputs:
            with naming("read", found.name):
                self.sheets[found.path] = _load(found, options, self.nulls)
        self.decide({path: self._evidence(sheet) for path, sheet in self.sheets.items()})
        self.warnings += [warning for sheet in self.sheets.values() for warning in sheet.warnings]
        self.refuse_misfits()
        places = dict.fromkeys(f"sheet {sheet.name}, from row {sheet.header_line}" for sheet in self.sheets.values())
        self.notes = [*places, f"types: {self.describe_columns()}"]

    def _evidence(self, sheet: Sheet) -> Evidence:
        columns = []
        for position in range(len(sheet.header)):
            texts, is_number = sheet.rows.select(_text(position), _is_number(position))
            found = spellings_in(texts.filter(~is_number), self.nulls.among_values)
            if TEXT not in found and is_number.any():
                whole = texts.filter(is_number).str.contains("^-?[0-9]+$").all()
                found.add(WHOLE_CELL if whole else FRACTION_CELL)
            columns.append(tuple(sorted(found)))
        last = sheet.rows.tail(1).select(_text(position).fill_null("") for position in range(len(columns))).rows()
        return Evidence(sheet.header, tuple(columns), "", any(map(looks_like_total, last)))

    def scan_files(self, inputs: list[InputFile], columns: list[str]) -> pl.LazyFrame:
        frames = []
        for found in inputs:
            fields = self.fields[found.path]
            cells = {name: self.cell(name, fields.get(name), self._spelled(found, name)) for name in columns}
            frames.append(self.with_cells(self.sheets[found.path].rows.lazy(), cells, found))
        return pl.concat(frames)

    def scan_text(self, inputs: list[InputFile], columns: list[str]) -> pl.LazyFrame:
        def texts(found: InputFile) -> pl.LazyFrame:
            cells = {name: _text(self.fields[found.path][name].position) for name in columns}
            return self.with_cells(self.sheets[found.path].rows.lazy(), cells, found)

        return pl.concat(map(texts, inputs))

    def _spelled(self, found: InputFile, name: str) -> pl.Expr | None:
        """A column's text, with its number cells in the style of its text cells."""
        if name not in self.fields[found.path]:
            return None
        position, reading = self.fields[found.path][name]
        text = _text(position)
        if reading.style != "," or not reading.dtype.is_numeric():
            return text
        return pl.when(_is_number(position)).then(text.str.replace(".", ",", literal=True)).otherwise(text)

    def locate(self, found: InputFile, position: int, misfit: Callable[[pl.Expr], pl.Expr]) -> tuple[int, str] | None:
        first = self.sheets[found.path].rows.filter(misfit(_text(position))).select(_LINE, _text(position))
        return (first[0, 0], first[0, 1]) if first.height else None


def _load(found: InputFile, options: dict[str, Any], nulls: Nulls) -> Sheet:
    refuse_other_format(found, "read_excel")
    with open(found.path, "rb") as file:
        data = file.read()  # given bytes, fastexcel goes by the contents and not by the name
    try:
        book = fastexcel.read_excel(data)
    except fastexcel.FastExcelError:
        if data.startswith((b"PK", b"\xd0\xcf")):
            raise bad_file(found.name, "the workbook is cut off, damaged or protected by a password") from None
        raise bad_file(found.name, "it is not a workbook", "if it is text, try read_csv") from None
    wanted = next((options[name] for name in _SHEET_OPTIONS if options.get(name) is not None), None)
    sheet, warnings = _choose_sheet(found, book, wanted)
    cells = _cells(book, sheet)
    cells = cells.slice(options.get("skip_rows") or 0)
    texts = [_text(position) for position in range(sheet.width)]
    filled = pl.any_horizontal(text.str.strip_chars() != "" for text in texts).fill_null(False)
    cells = cells.filter(filled.cum_max())
    if cells.is_empty():
        raise bad_file(found.name, f"the sheet {sheet.name} has no rows")
    top = cells.head(ROWS_FOR_HEADER).select(text.fill_null("") for text in texts).rows()
    has_header = options.get("has_header", True)
    position = header_position(top) if has_header and "skip_rows" not in options else 0
    header = top[position] if has_header else ("",) * sheet.width
    rows = cells.slice(position + has_header).filter(filled)
    rows = rows.with_columns(pl.when(~text.is_in(["", *nulls.everywhere])).then(text) for text in texts)
    if any(series.has_nulls() for series in rows):
        warnings += _error_cells(found, sheet)
    return Sheet(sheet.name, cells[position, _LINE], header, rows, warnings)


def _open_sheet(book: Any, name: str, dtype: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _choose_sheet(found: InputFile, book: Any, wanted: object) -> tuple[Any, list[str]]:
    names: list[str] = book.sheet_names
    if wanted is None:
        shown = (_open_sheet(book, name, "string") for name in names)
        filled = (sheet for sheet in shown if sheet.height and sheet.visible == "visible")
        seen = []
        for sheet in filled:
            seen.append(sheet)
            if len(seen) > 1 and not all(map(_is_cover, seen)):
                break
        if not seen:
            raise bad_file(found.name, "the workbook is empty")
        sheet = next((sheet for sheet in seen if not _is_cover(sheet)), seen[0])
        warning = f"{found.name}: read the sheet {sheet.name}; sheet= chooses among {', '.join(names)}"
        return sheet, [warning] if len(seen) > 1 else []
    alike = [name for name in names if name.strip().casefold() == str(wanted).strip().casefold()]
    if isinstance(wanted, int) and 1 <= wanted <= len(names):
        alike = [names[wanted - 1]]
    if not alike:
        hint = did_you_mean(str(wanted), names) or f"its sheets, numbered from 1, are {', '.join(names)}"
        raise bad_file(found.name, f"there is no sheet {wanted}", hint)
    sheet = _open_sheet(book, str(wanted) if wanted in alike else alike[0], "string")
    if not sheet.width:
        raise bad_file(found.name, f"the sheet {sheet.name} is empty")
    return sheet, []


def _is_cover(sheet: Any) -> bool:
    """A few lines of notes, rather than a table."""
    return bool(sheet.width == 1 and sheet.height <= 10)


def _cells(book: Any, sheet: Any) -> pl.DataFrame:
    """fastexcel gives one type a column and rounds numbers that it turns into text, so the sheet is read three ways."""
    numbers, truths = (_open_sheet(book, sheet.name, dtype).to_polars() for dtype in ("float", "boolean"))
    columns = []
    for position, three in enumerate(zip(sheet.to_polars(), numbers, truths, strict=True)):
        text, number = pl.col("text"), pl.col("number")
        is_number = pl.col("truth").is_not_null() & ~text.is_in(["true", "false"])
        whole = (number == number.round()) & (number.abs() < 2**63)
        digits = (
            pl.when(whole).then(number.cast(pl.Int64, strict=False).cast(pl.String)).otherwise(number.cast(pl.String))
        )
        moment = text.str.replace(r"^1899-12-31 (\d\d:[\d:.]+)$|^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}${2}")
        columns += (
            pl.DataFrame(dict(zip(("text", "number", "truth"), three, strict=True)))
            .select(
                pl.when(is_number).then(digits).otherwise(moment).alias(f"text {position}"),
                is_number.alias(f"is number {position}"),
            )
            .get_columns()
        )
    return pl.DataFrame(columns).with_row_index(_LINE, 1)


def _error_cells(found: InputFile, sheet: Any) -> list[str]:
    """Cells such as #DIV/0! are null. fastexcel can tell where they are only through PyArrow."""
    errors = sheet.to_arrow_with_errors()[1] if find_spec("pyarrow") else None
    lines = [error.position[0] + 1 for error in (errors.errors if errors else ()) if "(NA)" not in error.detail]
    if not lines:
        return []
    return [f"{found.name}, line {min(lines)}: {len(lines)} cell(s) hold an error such as #DIV/0! and are null"]
