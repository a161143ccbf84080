"""Checks the sheets of .xls and .xlsb workbooks, which are series of records, before the library reads them."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from struct import pack, unpack, unpack_from
from typing import NamedTuple
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from pyplyne.formats.excel.dates import DateStyles
from pyplyne.formats.excel.limits import Limits, NegativeCell, Place, SheetFacts

_XLS_START, _XLS_END, _XLS_DIMENSIONS, _XLS_PASSWORD, _XLS_SHEET = 0x809, 0x0A, 0x200, 0x2F, 0x85
_XLS_FORMULA, _XLS_FLOAT, _XLS_SHORT, _XLS_SHORTS = 0x06, 0x203, 0x27E, 0xBD
_XLS_STRINGS, _XLS_CONTINUE, _XLS_SHARED = 0xFC, 0x3C, 0xFD
_XLS_CELLS = {_XLS_FORMULA, _XLS_FLOAT, _XLS_SHORT, _XLS_SHORTS, _XLS_SHARED, 0xD6, 0x204, 0x205}
_XLS_1904, _XLS_FORMAT, _XLS_STYLE, _XLS_ENGINE, _XLS_UNCALCULATED = 0x22, 0x41E, 0xE0, 0x1C1, 0x5E
_XLSB_ROW, _XLSB_SHORT, _XLSB_FLOAT, _XLSB_SHARED, _XLSB_STRING = 0, 2, 5, 7, 19
_XLSB_CELLS, _XLSB_FORMULAS, _XLSB_TEXT_FORMULA, _XLSB_FLOAT_FORMULA = range(2, 12), range(8, 12), 8, 9
_XLSB_BOOK, _XLSB_SHEET, _XLSB_ENGINE, _XLSB_FORMAT, _XLSB_STYLE, _XLSB_CELL_STYLES = 153, 156, 157, 44, 47, 617


class BinaryFacts(NamedTuple):
    sheets: list[SheetFacts]  # in the workbook's order
    date_styles: DateStyles


class _Cells:
    """Of one sheet. These formats always store a formula's value, so a program that can't calculate stores 0 or ""."""

    def __init__(self, wants_calculation: bool = False) -> None:
        self.wants_calculation = wants_calculation
        self.has_results = False
        self.blank_formulas: list[Place] = []
        self.negatives: list[NegativeCell] = []

    def note_formula(self, place: Place, is_blank: bool) -> None:
        self.blank_formulas += [place] * is_blank
        self.has_results |= not is_blank

    def note_number(self, place: Place, style: int, stored: bytes) -> None:
        """`stored` is a float, or a number in the short form of four bytes, and has its sign bit set."""
        if len(stored) == 8:
            (value,) = unpack("<d", stored)
        else:
            (bits,) = unpack("<i", stored)
            value = (bits >> 2 if bits & 2 else unpack("<d", pack("<ii", 0, bits & ~3))[0]) / (100 if bits & 1 else 1)
        self.negatives += [NegativeCell(place, value, style)] * (value < 0)


def _facts(sheets: list[_Cells], engine: int) -> list[SheetFacts]:
    """A 0 is a result if the workbook names the `engine` that calculated it, or some formula has another."""
    is_calculated = engine or any(each.has_results for each in sheets)
    return [
        SheetFacts(each.blank_formulas if each.wants_calculation or not is_calculated else [], [], each.negatives)
        for each in sheets
    ]


def check_xls(data: bytes, limits: Limits) -> BinaryFacts:
    from olefile import OleFileIO

    with OleFileIO(data) as container:
        stream = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
    return check_xls_records(stream, limits)


def check_xls_records(stream: bytes, limits: Limits) -> BinaryFacts:
    position = rows = columns = filled = depth = engine = 0
    cells, sheets, starts = _Cells(), dict[int, _Cells](), list[int]()
    is_1904, formats, styles = False, dict[int, str](), list[int]()
    strings: list[bytes] = []
    uses: Counter[int] = Counter()
    strings_end = -1
    spanned_before = 0  # the library holds every sheet at once
    while position + 4 <= len(stream):
        kind, size = unpack_from("<HH", stream, position)
        position += 4
        if position + size > len(stream):
            break
        if kind in _XLS_CELLS and size >= 6:
            row, column = unpack_from("<HH", stream, position)
            count = (size - 6) // 6 if kind == _XLS_SHORTS else 1
            rows, columns, filled = max(rows, row + 1), max(columns, column + count), filled + count
            if kind == _XLS_SHARED and size >= 10:
                uses[unpack_from("<I", stream, position + 6)[0]] += 1
            elif kind in (_XLS_FLOAT, _XLS_FORMULA) and size >= 14:
                stored = stream[position + 6 : position + 14]
                if kind == _XLS_FORMULA:
                    cells.note_formula((row, column), not any(stored) or (stored[0], stored[6:]) == (3, b"\xff\xff"))
                if stored[-1] > 127:
                    cells.note_number((row, column), unpack_from("<H", stream, position + 4)[0], stored)
            elif kind in (_XLS_SHORT, _XLS_SHORTS) and size >= 10:
                for own, at in enumerate(range(position + 4, position + 4 + 6 * count, 6), column):
                    if stream[at + 5] > 127:
                        cells.note_number((row, own), unpack_from("<H", stream, at)[0], stream[at + 2 : at + 6])
        elif kind == _XLS_STRINGS or (kind == _XLS_CONTINUE and position - 4 == strings_end):
            strings_end = position + size
            strings.append(stream[position:strings_end])
        elif kind == _XLS_DIMENSIONS and size in (10, 14):  # room is reserved for what it declares
            _, declared_rows, _, declared_columns = unpack_from("<IIHH" if size == 14 else "<HHHH", stream, position)
            limits.check_extent(declared_rows, declared_columns, len(stream) // 6)
        elif kind == _XLS_PASSWORD:
            raise OSError("the records are encrypted")
        elif kind == _XLS_SHEET and size >= 4:
            starts += unpack_from("<I", stream, position)
        elif kind == _XLS_ENGINE and size >= 8:
            (engine,) = unpack_from("<I", stream, position + 4)
        elif kind == _XLS_UNCALCULATED:
            cells.wants_calculation = True
        elif kind == _XLS_1904:
            is_1904 = any(stream[position : position + size])
        elif kind == _XLS_FORMAT and size >= 5:  # only its ASCII matters, whichever width the characters have
            is_old = stream[position + 2] == size - 3
            code = stream[position + (3 if is_old else 5) : position + size].replace(b"\0", b"")
            formats[unpack_from("<H", stream, position)[0]] = code.decode("latin-1")
        elif kind == _XLS_STYLE and size >= 4:
            styles += unpack_from("<H", stream, position + 2)
        elif kind == _XLS_START:
            if depth <= 0:
                cells = sheets[position - 4] = _Cells()
            depth += 1
        elif kind == _XLS_END and (depth := depth - 1) <= 0:
            limits.check_extent(rows, columns, filled, spanned_before)
            spanned_before += rows * columns
            rows = columns = 0
        position += size
    limits.check_extent(rows, columns, filled, spanned_before)
    limits.check_bytes(sum(uses[number] * length for number, length in enumerate(_xls_lengths(strings))))
    facts = _facts([sheets.get(start, _Cells()) for start in starts], engine)
    return BinaryFacts(facts, DateStyles(is_1904, formats, styles))


def _xls_lengths(records: list[bytes]) -> Iterator[int]:
    """Of the shared strings. One that runs on into the next record says there again how wide its characters are."""
    data, ends = b"".join(records), list(accumulate(map(len, records)))
    position = 8
    while position + 3 <= len(data):
        length, flags = unpack_from("<HB", data, position)
        position += 3
        trailer = 0
        for flag, size, factor in ((8, 2, 4), (4, 4, 1)):  # formatting, then phonetics
            if flags & flag:
                trailer += factor * int.from_bytes(data[position : position + size], "little")
                position += size
        left = length
        while left and position < len(data):
            end, width = ends[bisect_left(ends, position)], 1 + flags % 2
            if left * width <= end - position or end == len(data):
                position += left * width
                break
            left -= (end - position) // width
            position, flags = end + 1, data[end]
        position += trailer
        yield length


def check_xlsb(archive: ZipFile, limits: Limits) -> BinaryFacts:
    def names(pattern: str) -> list[str]:
        return [name for name in archive.namelist() if re.search(pattern, name, re.IGNORECASE)]

    def records(pattern: str) -> Iterator[tuple[int, bytes]]:
        for part in (limits.unpack(archive, name) for name in names(pattern)):
            yield from ((kind, part[position : position + size]) for kind, position, size in _xlsb_records(part))

    is_1904, engine, wants_calculation, links = False, 0, False, list[str]()
    for kind, body in records(r"workbook\.bin$"):
        if kind == _XLSB_BOOK and body:
            is_1904 = bool(body[0] & 1)
        elif kind == _XLSB_ENGINE and len(body) > 24:
            engine, wants_calculation = unpack_from("<I", body)[0], bool(body[24] & 1)
        elif kind == _XLSB_SHEET:
            links.append(_xlsb_text(body[8:]))
    formats, styles = dict[int, str](), list[int]()
    for kind, body in records(r"styles\.bin$"):
        if kind == _XLSB_FORMAT:
            formats[int.from_bytes(body[:2], "little")] = _xlsb_text(body[2:])
        elif kind == _XLSB_CELL_STYLES:  # those before are the named styles
            styles.clear()
        elif kind == _XLSB_STYLE:
            styles.append(int.from_bytes(body[2:4], "little"))
    sizes = [len(body) for kind, body in records(r"sharedStrings\.bin$") if kind == _XLSB_STRING]
    parts = {}
    for name in names(r"sheets[/\\][^/\\]*\.bin$"):
        cells = parts[_xlsb_part(name)] = _Cells(wants_calculation)
        _check_xlsb_sheet(limits.unpack(archive, name), cells, sizes, limits)
    listed = (link for name in names(r"workbook\.bin\.rels$") for link in fromstring(limits.unpack(archive, name)))
    by_link = {link.get("Id"): parts.get(_xlsb_part(link.get("Target", ""))) for link in listed}
    facts = _facts([by_link.get(link) or _Cells() for link in links], engine)
    return BinaryFacts(facts, DateStyles(is_1904, formats, styles))


def _xlsb_part(path: str) -> tuple[str, ...]:
    return tuple(re.split(r"[/\\]", path.lower())[-2:])


def _xlsb_text(data: bytes) -> str:
    return data[4 : 4 + 2 * int.from_bytes(data[:4], "little")].decode("utf-16-le", "replace")


def _check_xlsb_sheet(part: bytes, cells: _Cells, string_sizes: list[int], limits: Limits) -> None:
    row = rows = columns = filled = copied = 0
    for kind, position, size in _xlsb_records(part):
        if kind == _XLSB_ROW and size >= 4:
            (row,) = unpack_from("<I", part, position)
        elif kind in _XLSB_CELLS and size >= 8:
            column, style = unpack_from("<II", part, position)
            rows, columns, filled = max(rows, row + 1), max(columns, column + 1), filled + 1
            width = 8 if kind in (_XLSB_FLOAT, _XLSB_FLOAT_FORMULA) else 4
            stored = part[position + 8 : position + 8 + width] if size >= 8 + width else b"\0"
            if kind == _XLSB_SHARED and (use := int.from_bytes(stored, "little")) < len(string_sizes):
                copied += string_sizes[use]
            if kind in _XLSB_FORMULAS:
                cells.note_formula((row, column), kind in (_XLSB_TEXT_FORMULA, _XLSB_FLOAT_FORMULA) and not any(stored))
            if kind in (_XLSB_SHORT, _XLSB_FLOAT, _XLSB_FLOAT_FORMULA) and stored[-1] > 127:
                cells.note_number((row, column), style & 0xFFFFFF, stored)
    limits.check_extent(rows, columns, filled)
    limits.check_bytes(copied)


def _xlsb_records(part: bytes) -> Iterator[tuple[int, int, int]]:
    """The kind, position and size of each."""
    position = 0

    def number() -> int:
        nonlocal position
        value = shift = 0
        while position < len(part) and shift < 28:
            byte, position = part[position], position + 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                break
        return value

    while position < len(part):
        kind, size = number(), number()
        if position + size <= len(part):
            yield kind, position, size
        position += size
