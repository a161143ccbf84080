"""Checks the sheets of an .ods workbook, where one element can stand for millions of cells."""

from collections.abc import Iterator
from io import BytesIO
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from pyplyne.formats.excel.limits import Limits, SheetFacts

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"


def check_ods(archive: ZipFile, limits: Limits) -> dict[str, SheetFacts]:
    sheets, facts = {}, SheetFacts([], [])
    row = rows = columns = filled = copied = 0
    spanned_before = 0  # the library holds every sheet at once
    for _, element in iterparse(BytesIO(limits.unpack(archive, "content.xml"))):
        if element.tag == f"{_TABLE}table-row":
            down = int(element.get(f"{_TABLE}number-rows-repeated", 1))
            for cell, column, across in _filled_cells(element):
                rows, columns, filled = row + down, max(columns, column + across), filled + 1
                limits.check_extent(rows, columns, filled, spanned_before)
                spaces = sum(int(each.get(f"{_TEXT}c", 1)) for each in cell.iter(f"{_TEXT}s"))
                copied += down * across * (spaces + sum(map(len, [*cell.itertext(), *cell.attrib.values()])))
                limits.check_bytes(copied)
                if cell.get(f"{_CALC}value-type") == "error" and "#N/A" not in cell.itertext():
                    facts.errors.append((row, column))
                elif f"{_TABLE}formula" in cell.attrib and f"{_OFFICE}value-type" not in cell.attrib and not len(cell):
                    facts.uncalculated.append((row, column))
            row += down
            element.clear()
        elif element.tag == f"{_TABLE}table":
            sheets[element.get(f"{_TABLE}name", "")], facts = facts, SheetFacts([], [])
            spanned_before += rows * columns
            row = rows = columns = 0
            element.clear()
    return sheets


def _filled_cells(row: Element) -> Iterator[tuple[Element, int, int]]:
    """Each with its column, and the number of columns that it stands for."""
    column = 0
    for cell in row:
        across = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        if any(name.startswith(_OFFICE) or name == f"{_TABLE}formula" for name in cell.attrib):
            yield cell, column, across
        column += across
