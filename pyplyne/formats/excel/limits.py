"""How large a workbook may be. The library allocates a sheet's whole rectangle, and aborts the process if it can't."""

from collections.abc import Iterable
from copy import copy
from io import BytesIO
from typing import NamedTuple
from zipfile import ZipFile

from pyplyne.formats.errors import bad_file

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384
MOST_SPANNED, SPANNED_PER_FILLED = 20_000_000, 10
MOST_BYTES, BYTES_PER_STORED = 1 << 30, 100

Place = tuple[int, int]  # row and column, from 0


class NegativeCell(NamedTuple):
    place: Place
    value: float
    style: int


class SheetFacts(NamedTuple):
    """What the library doesn't report of a sheet's cells."""

    uncalculated: list[Place]
    errors: list[Place]
    negatives: Iterable[NegativeCell] = ()


def cell_name(row: int, column: int) -> str:
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"


class Limits:
    """Those of one file."""

    def __init__(self, file: str, size: int) -> None:
        self.file = file
        self.most_bytes = max(MOST_BYTES, BYTES_PER_STORED * size)

    def check_bytes(self, count: int) -> None:
        if count > self.most_bytes:
            cause = f"the workbook expands to more than the limit of {self.most_bytes >> 20:,} MB"
            raise bad_file(self.file, cause, "save the sheet as CSV")

    def check_extent(self, rows: int, columns: int, filled: int, spanned_before: int = 0) -> None:
        if spanned_before + rows * columns > max(MOST_SPANNED, SPANNED_PER_FILLED * filled):
            cause = (
                f"a sheet reaches {cell_name(rows - 1, columns - 1)} with only {filled:,} filled cell(s), "
                f"and the limit for so sparse a workbook is {MOST_SPANNED:,} cells"
            )
            raise bad_file(self.file, cause, "delete the stray cells below or beside the table")

    def unpack(self, archive: ZipFile, name: str) -> bytes:
        """A part, to its true end: the archive may understate its size."""
        entry = copy(archive.getinfo(name))
        self.check_bytes(entry.file_size)
        entry.file_size = self.most_bytes + (1 << 21)
        data = BytesIO()  # which gives up its bytes with no copy
        with archive.open(entry) as part:
            while data.write(part.read(1 << 20)):
                self.check_bytes(data.tell())
        return data.getvalue()
