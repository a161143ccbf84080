"""One sheet of each workbook. Its cells are typed as a CSV file's are, so numbers stored as text become numbers."""

from collections.abc import Callable
from typing import Any

import polars as pl

from pyplyne.formats.cells.readings import ROWS_FOR_AMOUNTS, marks_of_amounts, price_flag
from pyplyne.formats.cells.table import TYPING_OPTIONS, Evidence, TextTable
from pyplyne.formats.errors import naming, refuse_unknown
from pyplyne.formats.excel.sheets import (
    SHEET_OPTIONS,
    SKIPPING_OPTIONS,
    Sheet,
    SheetColumn,
    load_sheet,
    uncalculated_error,
)
from pyplyne.formats.inputs import COMMON_OPTIONS, InputFile, find_inputs


class ExcelSource(TextTable):
    parses_text = True

    def __init__(self, path: object, **options: Any) -> None:
        refuse_unknown("read_excel", options, {*COMMON_OPTIONS, *TYPING_OPTIONS, *SHEET_OPTIONS, *SKIPPING_OPTIONS})
        super().__init__(path, find_inputs(path, options), options)
        self.sheets: dict[str, Sheet] = {}
        self.given: dict[str, pl.DataType] = {}  # the types that the workbooks themselves give
        for found in self.inputs:
            with naming("read", found.name):
                self.sheets[found.path] = load_sheet(found, options, self.nulls)
        self.decide({path: _evidence(sheet) for path, sheet in self.sheets.items()})
        self.warnings += [warning for sheet in self.sheets.values() for warning in sheet.warnings]
        self.refuse_misfits()
        places = dict.fromkeys(f"sheet {sheet.name}, from row {sheet.header_line}" for sheet in self.sheets.values())
        self.notes = [*places, f"types: {self.describe_columns()}"]

    def rows_of(self, found: InputFile) -> int:
        return len(self.sheets[found.path].lines)

    def _column(self, path: str, name: str) -> SheetColumn:
        return self.sheets[path].columns[self.fields[path][name].position]

    def set_schema(self, stored: dict[str, pl.DataType]) -> None:
        for name in stored:
            holders = {path: own[name] for path, own in self.fields.items() if name in own}
            columns = [self._column(path, name) for path in holders]
            types = {None if each.typed is None else each.typed.dtype for each in columns if each.spellings}
            types = types or {each.typed.dtype for each in columns if each.typed is not None}
            is_forced = any(field.reading.forced for field in holders.values())
            if len(types) == 1 and (dtype := types.pop()) is not None and not is_forced:
                self.given[name] = dtype
                for path, field in holders.items():
                    self.fields[path][name] = field._replace(reading=field.reading._replace(dtype=dtype, doubt=""))
        super().set_schema(stored | self.given)

    def _frame(self, found: InputFile, columns: dict[str, pl.Series]) -> pl.LazyFrame:
        return pl.LazyFrame(columns or {"line": self.sheets[found.path].lines})

    def scan_files(self, inputs: list[InputFile], columns: list[str]) -> pl.LazyFrame:
        frames = []
        for found in inputs:
            fields = self.fields[found.path]
            held = {name: self._values(found, name) for name in columns if name in fields}
            keys = {name: str(number) for number, name in enumerate(held)}
            cells = {
                name: pl.col(keys[name])
                if name in held and (name in self.given or held[name].dtype != pl.String)
                else self.cell(name, fields.get(name), pl.col(keys[name]) if name in held else None)
                for name in columns
            }
            frames.append(self.with_cells(self._frame(found, {keys[name]: held[name] for name in held}), cells, found))
        return pl.concat(frames)

    def _values(self, found: InputFile, name: str) -> pl.Series:
        """Typed if the cells have the column's type. Else text, with number cells in the style of the text cells."""
        column, reading = self._column(found.path, name), self.fields[found.path][name].reading
        limit = self.options.get("n_rows")
        if column.uncalculated and (limit is None or column.uncalculated[0] < limit):
            raise uncalculated_error(found.name, f"{column.uncalculated[1]} (column {name})")
        if name in self.given:
            return (column.text if column.typed is None else column.typed).cast(self.given[name])
        if column.cells.dtype == reading.dtype and not reading.forced and "null_values" not in self.options:
            return column.cells
        text = column.text
        if reading.style != "," or not reading.dtype.is_numeric():
            return text
        return text.str.replace(".", ",", literal=True).zip_with(column.is_number, text)

    def scan_text(self, inputs: list[InputFile], columns: list[str]) -> pl.LazyFrame:
        return pl.concat(
            self._frame(found, {name: self._column(found.path, name).text for name in columns}) for found in inputs
        )

    def locate(self, found: InputFile, position: int, misfit: Callable[[pl.Expr], pl.Expr]) -> tuple[int, str] | None:
        sheet = self.sheets[found.path]
        cells = pl.DataFrame({"line": sheet.lines, "text": sheet.columns[position].text})
        first = cells.filter(misfit(pl.col("text")))
        return (first[0, 0], first[0, 1]) if first.height else None

    def recipe(self, file: str) -> str:
        return f"{super().recipe(file)}{self.given}"


def _evidence(sheet: Sheet) -> Evidence:
    texts = [each.cells if each.cells.dtype == pl.String else each.cells.clear() for each in sheet.columns]
    flags = (price_flag(cells.drop_nulls()) for cells in texts)
    spellings = tuple((*column.spellings, *flag) for column, flag in zip(sheet.columns, flags, strict=True))
    amounts = marks_of_amounts(cell for cells in texts for cell in cells.head(ROWS_FOR_AMOUNTS).drop_nulls())
    return Evidence(sheet.header, spellings, "", amounts, sheet.is_ours)
