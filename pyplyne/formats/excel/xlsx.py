"""Checks an .xlsx sheet before the library reads it. Patterns skip the ordinary cells, so it isn't parsed twice."""

import posixpath
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from pyplyne.formats.excel.dates import DateStyles
from pyplyne.formats.excel.limits import (
    MOST_SPANNED,
    SPANNED_PER_FILLED,
    Limits,
    NegativeCell,
    Place,
    SheetFacts,
    cell_name,
)

T = TypeVar("T")

_CELL = re.compile(rb'<c r="([A-Z]{1,7})([0-9]{1,10})"([^>]*)>')
_FORMULA = rb"<f(?:\s[^>]*)?(?:/>|(?<!/)>[^<]*</f>)\s*+"
_VALUE = rb"<is[\s>]|<v(?:\s[^>]*)?(?<!/)>"


class XlsxPackage:
    def __init__(self, archive: ZipFile, limits: Limits, wanted: object = None) -> None:
        self.archive, self.limits = archive, limits
        self.parts = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        targets = {link.get("Type", "").rpartition("/")[2]: to for link, to in self._links("")}
        main = targets.get("officeDocument", "xl/workbook.xml")
        book, links = fromstring(self._read(main)), self._links(main)
        by_id = {link.get("Id"): to for link, to in links}
        self.sheets = {
            sheet.get("name"): by_id.get(value, "")
            for sheet in book.iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id")
        }
        # The likely sheet is measured on another core, while the strings are checked and the library reads them.
        first = next(iter(self.sheets), None) if wanted is None else str(wanted)
        self._ahead = {first: _meanwhile(lambda: self._measured(first))} if first and first in self.sheets else {}
        self.strings = next((to for link, to in links if link.get("Type", "").endswith("/sharedStrings")), "")
        self.styles = next((to for link, to in links if link.get("Type", "").endswith("/styles")), "")
        self.is_1904 = any(each.get("date1904") in ("1", "true") for each in book.iterfind("{*}workbookPr"))
        # A program that can't calculate stores 0 for every formula, and asks Excel to calculate on opening.
        self.zero_is_blank = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
        for name, part in self.parts.items():
            if name.endswith((".xml", ".rels")) and name not in (self.strings, *self.sheets.values()):
                limits.unpack(archive, part)
        self.string_sizes = list(map(len, re.split(rb"<(?:\w+:)?si[\s/>]", self._read(self.strings))))[1:]

    def _read(self, name: str) -> bytes:
        return self.limits.unpack(self.archive, self.parts[name]) if name in self.parts else b""

    def _links(self, part: str) -> list[tuple[Element, str]]:
        folder, name = posixpath.split(part)
        links = fromstring(self._read(posixpath.join(folder, "_rels", f"{name}.rels")) or b"<none/>")
        paths = (posixpath.join("/", folder, link.get("Target", "").replace("\\", "/").lower()) for link in links)
        return [(link, posixpath.normpath(path).lstrip("/")) for link, path in zip(links, paths, strict=True)]

    def is_filled(self, sheet: str) -> bool:
        """Going by its start."""
        with self.archive.open(self.parts[self.sheets[sheet]]) as part:
            return bool(re.search(rb"</(?:\w+:)?(?:v|is|f)>", part.read(1 << 20)))

    def _measured(self, sheet: str) -> tuple[bytes, tuple[int, int]]:
        """Its text, and the rows and columns that it reaches at most."""
        xml = self._read(self.sheets[sheet])
        extent = None if re.search(rb":c[\s>]", xml) else _extent(xml)
        if extent is None:
            xml = _with_plain_cells(xml)
            extent = _extent(xml)
        if extent is None:
            raise ValueError(f"the sheet {sheet} has a cell with no valid address")
        return xml, extent

    def check(self, sheet: str) -> Future[SheetFacts]:
        """Once it returns, the library may read the sheet. The facts are found meanwhile."""
        xml, extent = self._ahead.pop(sheet).result() if sheet in self._ahead else self._measured(sheet)
        spanned = extent[0] * extent[1]
        if spanned > MOST_SPANNED and spanned > SPANNED_PER_FILLED * (filled := xml.count(b"</c>")):
            self.limits.check_extent(*_exact_extent(xml), filled)
        sizes = self.string_sizes
        if max(sizes, default=0) * (len(xml) // 20) > self.limits.most_bytes:  # each use of a string is a copy
            uses = (int(use[1]) for use in re.finditer(rb"""t=["']s["'][^>]*>\s*<v>([0-9]+)""", xml))
            self.limits.check_bytes(sum(sizes[use] for use in uses if use < len(sizes)))
        return _meanwhile(lambda: self._facts(xml))

    def _facts(self, xml: bytes) -> SheetFacts:
        return SheetFacts(self._uncalculated(xml), [], _negatives(xml) if re.search(rb"v>\s*-", xml) else ())

    def date_styles(self) -> DateStyles:
        styles = fromstring(self._read(self.styles) or b"<none/>")
        formats = styles.iterfind("{*}numFmts/{*}numFmt")
        return DateStyles(
            self.is_1904,
            {int(each.get("numFmtId", 0)): each.get("formatCode", "") for each in formats},
            [int(each.get("numFmtId", 0)) for each in styles.iterfind("{*}cellXfs/{*}xf")],
        )

    def _uncalculated(self, xml: bytes) -> list[Place]:
        stored = _VALUE + (rb"(?!<|0<)" if self.zero_is_blank else rb"(?!<)")
        places = []
        for formula in re.finditer(_FORMULA + rb"(?!%s)" % stored, xml):
            cell = _CELL.match(xml, xml.rfind(b"<c ", 0, formula.start()))
            if cell and not xml[cell.end() : formula.start()].strip():
                is_text = b'"str"' in cell[3] and xml.startswith(b"<v", formula.end())  # as from =IF(..., "")
                places += [] if is_text else [_place(cell[1], cell[2])]
        return places


def _meanwhile(work: Callable[[], T]) -> Future[T]:
    pool = ThreadPoolExecutor(1)
    result = pool.submit(work)
    pool.shutdown(wait=False)
    return result


def _negatives(xml: bytes) -> Iterator[NegativeCell]:
    cells = _CELL.pattern + rb"\s*(?:%s)?<v(?:\s[^>]*)?>\s*(-[0-9.]+(?:[eE][-+]?[0-9]+)?)\s*<" % _FORMULA
    for cell in re.finditer(cells, _with_plain_cells(xml)):
        if style := re.search(rb"""\ss\s*=\s*["']([0-9]+)""", cell[3]):
            yield NegativeCell(_place(cell[1], cell[2]), float(cell[4]), int(style[1]))


def _place(letters: bytes, digits: bytes) -> Place:
    return int(digits) - 1, sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1


def _extent(xml: bytes) -> tuple[int, int] | None:
    """Up to twice the rows and columns that filled cells reach. None if a cell isn't written in the usual way."""
    letters, digits, position = b"A", b"9", 0
    while True:
        inside = b' r="%s%s"' % (_up_to(letters, b"A", b"Z"), _up_to(digits, b"0", b"9"))
        outside = re.compile(rb"<c(?!%s)(?=[\s>])(?![^>]*/>)" % inside).search(xml, position)
        if not outside:
            row, column = _place(letters, digits)
            return row + 1, column + 1
        if not (cell := _CELL.match(xml, outside.start())):
            return None
        letters = max(letters, cell[1][:1].ljust(len(cell[1]), b"Z"), key=_counting_order)
        digits = max(digits, cell[2][:1].ljust(len(cell[2]), b"9"), key=_counting_order)
        position = cell.end()


def _counting_order(numeral: bytes) -> tuple[int, bytes]:
    return len(numeral), numeral


def _up_to(last: bytes, lowest: bytes, highest: bytes) -> bytes:
    """A pattern for the numerals up to one such as 2999 or BZ."""
    rest = b"[%s-%s]" % (lowest, highest)
    shorter = b"|%s{1,%d}" % (rest, len(last) - 1) if len(last) > 1 else b""
    return b"(?:[%s-%s]%s%s)" % (lowest, last[:1], rest * (len(last) - 1), shorter)


def _exact_extent(xml: bytes) -> tuple[int, int]:
    filled = [_place(cell[1], cell[2]) for cell in _CELL.finditer(xml) if not cell[3].endswith(b"/")]
    return max(row for row, _ in filled) + 1, max(column for _, column in filled) + 1


def _with_plain_cells(xml: bytes) -> bytes:
    """Without prefixes, and with each cell's address first. A row or cell that has none follows the one before."""
    row, column = -1, -1

    def plain(tag: re.Match[bytes]) -> bytes:
        nonlocal row, column
        given = re.search(rb"""\sr\s*=\s*["']([A-Za-z]{0,7})([0-9]{1,10})["']""", tag[2])
        if tag[1] == b"row":
            row, column = int(given[2]) - 1 if given else row + 1, -1
            return tag[0]
        own_row, column = _place(given[1].upper(), given[2]) if given else (row, column + 1)
        return b'<c r="%s"%s>' % (cell_name(own_row, column).encode(), tag[2])

    return re.sub(rb"<(row|c)(?=[\s/>])([^>]*)>", plain, re.sub(rb"<(/?)[\w.-]+:", rb"<\1", xml))
