"""Opens a workbook of any format, within the limits, and gives a sheet's cells as Python values."""

import io
from collections.abc import Sequence
from datetime import time
from itertools import chain, islice
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pyplyne.formats.errors import bad_file
from pyplyne.formats.excel.binary import BinaryFacts, check_xls, check_xlsb
from pyplyne.formats.excel.dates import DateStyles
from pyplyne.formats.excel.limits import Limits, Place, SheetFacts
from pyplyne.formats.excel.manifest import Manifest, read_manifest
from pyplyne.formats.excel.ods import check_ods
from pyplyne.formats.excel.xlsx import XlsxPackage
from pyplyne.formats.inputs import InputFile
from pyplyne.formats.magic import refuse_other_format


class Grid(NamedTuple):
    """The rectangle of a sheet's filled cells. One list holds them row by row, so that a column is a slice."""

    name: str
    lines: range  # the number of each row, from 1
    first_column: int
    width: int
    cells: list[Any]
    facts: SheetFacts

    def row(self, line: int) -> list[Any]:
        start = (line - self.lines.start) * self.width
        return self.cells[start : start + self.width] if line in self.lines else [None] * self.width

    def column(self, position: int, lines: Sequence[int]) -> list[Any]:
        """`lines` are in order."""
        top, width = self.lines.start, self.width
        if lines and lines[-1] - lines[0] + 1 == len(lines) and lines[0] in self.lines and lines[-1] in self.lines:
            return self.cells[(lines[0] - top) * width + position : (lines[-1] + 1 - top) * width : width]
        return [self.cells[(line - top) * width + position] if line in self.lines else None for line in lines]

    def offset_of(self, place: Place) -> int | None:
        """In `cells`."""
        line, position = place[0] + 1, place[1] - self.first_column
        is_inside = line in self.lines and 0 <= position < self.width
        return (line - self.lines.start) * self.width + position if is_inside else None


class _Uncalculated:
    """Stands in the cell of a formula that has no stored value."""


UNCALCULATED = _Uncalculated()


class WorkbookFile:
    def __init__(self, found: InputFile, wanted: object = None) -> None:
        """`wanted` is the sheet that will probably be asked for."""
        self.wanted = wanted
        refuse_other_format(found, "read_excel")
        with open(found.path, "rb") as file:
            data = file.read()  # given bytes, the library goes by the contents and not by the name
        if not data.startswith((b"PK", b"\xd0\xcf")):
            raise bad_file(found.name, "it is not a workbook", "if it is text, try read_csv")
        self.package: XlsxPackage | None = None
        self.manifest: Manifest | None = None
        self.facts: dict[str, SheetFacts] = {}
        self.binary = BinaryFacts([], DateStyles(False, {}, []))
        try:
            limits = Limits(found.name, len(data))
            self._check(data, limits)
            self.book = _opened(data, limits)
        except (CalamineError, BadZipFile, ParseError, OSError):
            raise bad_file(found.name, "the workbook is cut off, damaged or protected by a password") from None
        sheets = [sheet for sheet in self.book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.names: list[str] = self.book.sheet_names
        self.facts |= zip(self.names, self.binary.sheets, strict=False)
        self.worksheets = {sheet.name for sheet in sheets}
        self.visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]

    def _check(self, data: bytes, limits: Limits) -> None:
        if not data.startswith(b"PK"):
            self.binary = check_xls(data, limits)
            return
        archive = ZipFile(io.BytesIO(data))
        limits.check_bytes(sum(entry.file_size for entry in archive.infolist()))
        if "content.xml" in archive.namelist():
            self.facts = check_ods(archive, limits)
        elif any(name.lower().endswith("workbook.bin") for name in archive.namelist()):
            self.binary = check_xlsb(archive, limits)
        elif not any(name.lower().endswith(".rels") for name in archive.namelist()):
            raise bad_file(limits.file, "it is a zip archive, but no workbook", "if it holds CSV files, try read_csv")
        else:
            self.package, self.manifest = XlsxPackage(archive, limits, self.wanted), read_manifest(archive)

    def is_filled(self, name: str) -> bool:
        return (
            self.package.is_filled(name)
            if self.package
            else bool(self.book.get_sheet_by_name(name, load_merged_cells=False).height)
        )

    def grid(self, name: str) -> Grid:
        if name not in self.worksheets:
            return Grid(name, range(0), 0, 0, [], SheetFacts([], []))
        finding = self.package.check(name) if self.package else None
        sheet = self.book.get_sheet_by_name(name, load_merged_cells=False)
        facts = finding.result() if finding else self.facts.get(name, SheetFacts([], []))
        top, left = sheet.start or (0, 0)
        rows = sheet.iter_rows(preserve_errors=True, empty_as_none=True) if sheet.start else ()
        cells = list(chain.from_iterable(islice(rows, top, None)))  # it starts at the first row, filled or not
        grid = Grid(name, range(top + 1, top + 1 + sheet.height), left, sheet.width, cells, facts)
        if facts.negatives and time in set(map(type, cells)):
            styles = self.package.date_styles() if self.package else self.binary.date_styles
            for cell in facts.negatives:
                if (at := grid.offset_of(cell.place)) is not None and type(cells[at]) is time:
                    grid.cells[at] = styles.moment(cell)
        return _with_marks(grid, facts.uncalculated) if facts.uncalculated else grid


def _opened(data: bytes, limits: Limits) -> CalamineWorkbook:
    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(data))
    except CalamineError:  # unlike Excel, it refuses an archive whose two lists of parts differ, even in a date
        repacked = io.BytesIO()
        with ZipFile(io.BytesIO(data)) as archive, ZipFile(repacked, "w") as copy:
            for name in archive.namelist():
                copy.writestr(name, limits.unpack(archive, name))
                limits.check_bytes(repacked.tell())
        return CalamineWorkbook.from_filelike(io.BytesIO(repacked.getvalue()))


def _with_marks(grid: Grid, places: list[Place]) -> Grid:
    """The cells may lie outside the rectangle that the library found."""
    corners = (
        [(grid.lines[0] - 1, grid.first_column), (grid.lines[-1] - 1, grid.first_column + grid.width - 1)]
        if grid.cells
        else []
    )
    rows, columns = zip(*places, *corners, strict=True)
    lines, first, width = range(min(rows) + 1, max(rows) + 2), min(columns), max(columns) + 1 - min(columns)
    cells: list[Any] = [None] * (len(lines) * width)
    for line in grid.lines:
        start = (line - lines.start) * width + grid.first_column - first
        cells[start : start + grid.width] = grid.row(line)
    for row, column in places:
        cells[(row + 1 - lines.start) * width + column - first] = UNCALCULATED
    return Grid(grid.name, lines, first, width, cells, grid.facts)
