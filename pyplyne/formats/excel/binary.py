"""Checks the sheets of .xls and .xlsb workbooks, which are series of records, before the library reads them."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from struct import unpack_from
from zipfile import ZipFile

from pyplyne.formats.excel.limits import Limits

_XLS_START, _XLS_END, _XLS_DIMENSIONS, _XLS_NUMBERS, _XLS_PASSWORD = 0x809, 0x0A, 0x200, 0xBD, 0x2F
_XLS_CELLS = {0x06, _XLS_NUMBERS, 0xD6, 0xFD, 0x203, 0x204, 0x205, 0x27E}
_XLS_STRINGS, _XLS_CONTINUE, _XLS_SHARED = 0xFC, 0x3C, 0xFD
_XLSB_ROW, _XLSB_SHARED, _XLSB_STRING = 0, 7, 19
_XLSB_CELLS = range(2, 12)


def check_xls(data: bytes, limits: Limits) -> None:
    from olefile import OleFileIO

    with OleFileIO(data) as container:
        stream = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
    check_xls_records(stream, limits)


def check_xls_records(stream: bytes, limits: Limits) -> None:
    position = rows = columns = filled = depth = 0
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
            count = (size - 6) // 6 if kind == _XLS_NUMBERS else 1
            rows, columns, filled = max(rows, row + 1), max(columns, column + count), filled + count
            if kind == _XLS_SHARED and size >= 10:
                uses[unpack_from("<I", stream, position + 6)[0]] += 1
        elif kind == _XLS_STRINGS or (kind == _XLS_CONTINUE and position - 4 == strings_end):
            strings_end = position + size
            strings.append(stream[position:strings_end])
        elif kind == _XLS_DIMENSIONS and size in (10, 14):  # room is reserved for what it declares
            _, declared_rows, _, declared_columns = unpack_from("<IIHH" if size == 14 else "<HHHH", stream, position)
            limits.check_extent(declared_rows, declared_columns, len(stream) // 6)
        elif kind == _XLS_PASSWORD:
            raise OSError("the records are encrypted")
        elif kind == _XLS_START:
            depth += 1
        elif kind == _XLS_END and (depth := depth - 1) <= 0:
            limits.check_extent(rows, columns, filled, spanned_before)
            spanned_before += rows * columns
            rows = columns = 0
        position += size
    limits.check_extent(rows, columns, filled, spanned_before)
    limits.check_bytes(sum(uses[number] * length for number, length in enumerate(_xls_lengths(strings))))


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


def check_xlsb(archive: ZipFile, limits: Limits) -> None:
    def parts(pattern: str) -> Iterator[bytearray]:
        return (limits.unpack(archive, name) for name in archive.namelist() if re.search(pattern, name, re.IGNORECASE))

    strings = (record for part in parts(r"sharedStrings\.bin$") for record in _xlsb_records(part))
    sizes = [size for kind, _, size in strings if kind == _XLSB_STRING]
    for part in parts(r"sheets[/\\][^/\\]*\.bin$"):
        row = rows = columns = filled = copied = 0
        for kind, position, size in _xlsb_records(part):
            if kind == _XLSB_ROW and size >= 4:
                (row,) = unpack_from("<I", part, position)
            elif kind in _XLSB_CELLS and size >= 8:
                (column,) = unpack_from("<I", part, position)
                rows, columns, filled = max(rows, row + 1), max(columns, column + 1), filled + 1
                if kind == _XLSB_SHARED and size >= 12:
                    (use,) = unpack_from("<I", part, position + 8)
                    copied += sizes[use] if use < len(sizes) else 0
        limits.check_extent(rows, columns, filled)
        limits.check_bytes(copied)


def _xlsb_records(part: bytearray) -> Iterator[tuple[int, int, int]]:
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
