"""Opens a workbook of any format, within the limits, and gives a sheet's cells as Python values."""

import io
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from datetime import time
from itertools import chain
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
    """A sheet from its first filled column on, without its blank rows."""

    name: str
    lines: Sequence[int]  # the number of each row, from 1
    first_column: int
    rows: list[list[Any]]
    facts: SheetFacts

    @property
    def width(self) -> int:
        return len(self.rows[0]) if self.rows else 0

    def row(self, line: int) -> list[Any]:
        place = bisect_left(self.lines, line)
        return self.rows[place] if line in self.lines[place : place + 1] else [None] * self.width

    def rows_at(self, lines: list[int]) -> list[list[Any]]:
        start = bisect_left(self.lines, lines[0]) if lines else 0
        if lines == list(self.lines[start : start + len(lines)]):
            return self.rows[start : start + len(lines)]
        return list(map(self.row, lines))


class _Uncalculated:
    """Stands in the cell of a formula that has no stored value."""


UNCALCULATED = _Uncalculated()


class WorkbookFile:
    def __init__(self, found: InputFile) -> None:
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
            self.package, self.manifest = XlsxPackage(archive, limits), read_manifest(archive)

    def is_filled(self, name: str) -> bool:
        return (
            self.package.is_filled(name)
            if self.package
            else bool(self.book.get_sheet_by_name(name, load_merged_cells=False).height)
        )

    def grid(self, name: str) -> Grid:
        if name not in self.worksheets:
            return Grid(name, [], 0, [], SheetFacts([], []))
        facts = self.package.check(name) if self.package else self.facts.get(name, SheetFacts([], []))
        sheet = self.book.get_sheet_by_name(name, load_merged_cells=False)
        top, left = sheet.start or (0, 0)
        rows: list[list[Any]] = sheet.to_python(preserve_errors=True, empty_as_none=True) if sheet.start else []
        if facts.negatives and time in map(type, chain.from_iterable(rows)):
            styles = self.package.date_styles() if self.package else self.binary.date_styles
            for cell in facts.negatives:
                with suppress(IndexError):  # a cell that the library passed over
                    row, column = rows[cell.place[0] - top], cell.place[1] - left
                    if type(row[column]) is time:
                        row[column] = styles.moment(cell)
        lines: Sequence[int] = range(top + 1, top + 1 + len(rows))
        blank = [None] * sheet.width
        if facts.uncalculated or blank in rows:
            by_line = {line: row for line, row in zip(lines, rows, strict=True) if row != blank}
            by_line, left = _with_marks(by_line, left, facts.uncalculated)
            lines, rows = list(by_line), list(by_line.values())
        return Grid(name, lines, left, rows, facts)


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


def _with_marks(rows: dict[int, list[Any]], left: int, places: list[Place]) -> tuple[dict[int, list[Any]], int]:
    """The cells may lie outside the rectangle that the library found."""
    right = left + len(next(iter(rows.values()), ()))
    first, last = min([left, *(column for _, column in places)]), max([right, *(column + 1 for _, column in places)])
    rows = {number: [None] * (left - first) + row + [None] * (last - right) for number, row in rows.items()}
    for number, column in places:
        rows.setdefault(number + 1, [None] * (last - first))[column - first] = UNCALCULATED
    return dict(sorted(rows.items())), first
