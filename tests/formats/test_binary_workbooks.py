"""What .xls and .xlsb store for formulas and for dates before 1900. The files are made here, record by record."""

from datetime import date, datetime, timedelta
from pathlib import Path
from struct import pack
from zipfile import ZipFile

import pytest

PLAIN, DATE, OWN_DATE, CLOCK = range(4)
FORMATS, OWN_FORMAT = (0, 14, 164, 20), "yyyy-mm-dd hh:mm"


def xls(cells, engine):
    def record(kind, body=b""):
        return pack("<HH", kind, len(body)) + body

    def start(kind):
        return record(0x809, pack("<HHHHII", 0x600, kind, 0, 0, 0, 6))

    def cell(row, column, style, value):
        place = pack("<HHH", row, column, style)
        if isinstance(value, str):
            return record(0x204, place + pack("<HB", len(value), 0) + value.encode())
        if isinstance(value, list):
            return record(0x06, place + pack("<dHIHBH", value[0], 0, 0, 3, 0x1E, 1))
        return (
            record(0x27E, place + pack("<i", value << 2 | 2))
            if type(value) is int
            else record(0x203, place + pack("<d", value))
        )

    top = start(5) + record(0x41E, pack("<HHB", 164, len(OWN_FORMAT), 0) + OWN_FORMAT.encode())
    top += b"".join(record(0xE0, pack("<HH16x", 0, number)) for number in FORMATS) + record(
        0x1C1, pack("<HHI", 0x1C1, 0, engine)
    )
    top += record(0x85, pack("<IHBBc", len(top) + 17, 0, 1, 0, b"S")) + record(0x0A)
    stream = (top + start(16) + b"".join(cell(*each) for each in cells) + record(0x0A)).ljust(4096, b"\0")

    def entry(name, kind, child, first, size):
        name = f"{name}\0".encode("utf-16-le")
        return pack("<64sHBBiii36xiQ", name, len(name), kind, 1, -1, -1, child, first, size)

    header = bytes.fromhex("d0cf11e0a1b11ae1") + pack("<16x5H10x3i5i", 62, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, -2, 0, -2, 0)
    sectors = pack("<10i", -3, -2, *range(3, 10), -2).ljust(512, b"\xff")
    entries = (entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)).ljust(512, b"\0")
    Path("a.xls").write_bytes((header + bytes(4)).ljust(512, b"\xff") + sectors + entries + stream)
    return "a.xls"


def xlsb(cells, engine):
    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(body)]) + body

    def text(value):
        return pack("<I", len(value)) + value.encode("utf-16-le")

    def cell(row, column, style, value):
        start, place = record(0, pack("<I13x", row)), pack("<II", column, style)
        if isinstance(value, str):
            return start + record(6, place + text(value))
        if isinstance(value, list):
            return start + record(9, place + pack("<dHIBHI", value[0], 0, 3, 0x1E, 1, 0))
        return start + (
            record(2, place + pack("<i", value << 2 | 2))
            if type(value) is int
            else record(5, place + pack("<d", value))
        )

    link = '<Relationships><Relationship Id="r1" Type="{}/worksheet" Target="worksheets/sheet1.bin"/></Relationships>'
    styles = record(615, pack("<I", 1)) + record(44, pack("<H", 164) + text(OWN_FORMAT)) + record(616)
    styles += record(617, pack("<I", 4)) + b"".join(record(47, pack("<HH12x", 0, number)) for number in FORMATS)
    book = (
        record(156, bytes(8) + text("r1") + text("S")) + record(144) + record(157, pack("<I22x", engine)) + record(132)
    )
    sheet = record(148, pack("<4I", 0, 9, 0, 1)) + record(145) + b"".join(cell(*each) for each in cells) + record(146)
    with ZipFile("a.xlsb", "w") as archive:
        archive.writestr(
            "xl/_rels/workbook.bin.rels",
            link.format("http://schemas.openxmlformats.org/officeDocument/2006/relationships"),
        )
        for name, data in {"workbook": book, "styles": styles + record(618), "worksheets/sheet1": sheet}.items():
            archive.writestr(f"xl/{name}.bin", data)
    return "a.xlsb"


@pytest.fixture(params=[xls, xlsb])
def book(request):
    """A value in a list is what a formula has stored."""

    def book(values, style=PLAIN, engine=0):
        rows = [("n", "x"), *enumerate(values, 5)]
        return request.param(
            [(row, *cell) for row, (n, x) in enumerate(rows) for cell in ((0, PLAIN, n), (1, style, x))], engine
        )

    return book


@pytest.mark.parametrize(
    ("values", "style", "expected"),
    [
        ([-18140, 18264], DATE, [date(1850, 5, 1), date(1950, 1, 1)]),
        ([-18140.25], OWN_DATE, [datetime(1850, 4, 30, 18)]),
        ([-0.25, 0.5], CLOCK, [timedelta(hours=-6), timedelta(hours=12)]),
        ([-18140, -0.25], PLAIN, [-18140, -0.25]),
    ],
)
def test_negative_dates(values, style, expected, book, ply):
    assert ply("read_excel(path)", path=book(values, style))["x"].to_list() == expected


def test_a_formula_that_was_never_calculated_fails_where_it_is_used(book, ply, failure):
    path = book([1, [0]])
    assert ply("read_excel(path) |> summarize(s = sum(n))", path=path).item() == 11
    assert "the formula in B3 (column x) has no stored value" in failure("read_excel(path)", path=path)


@pytest.mark.parametrize(("values", "engine"), [([0, 2], 0), ([0, 0], 191029)])
def test_a_calculated_zero_is_a_zero(values, engine, book, ply):
    assert ply("read_excel(path)", path=book([[each] for each in values], engine=engine))["x"].to_list() == values
