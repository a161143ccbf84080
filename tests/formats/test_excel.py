import re
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from struct import pack
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl
import pytest
from xlsxwriter import Workbook

from pyplyne.formats.excel import limits
from pyplyne.formats.excel.binary import check_xls_records


def workbook(path="a.xlsx", **sheets):
    with Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)


def test_a_sheet_as_people_keep_it(ply):
    header = [" code", "price", "day", "at", "paid"]
    first = ["0870", 1.234, date(2024, 1, 2), time(10, 30), True]
    second = [12, "1.234,50", "25.04.2024", None, False]
    workbook(
        Empty=[],
        Notes=[["Read me"], ["Exported today"]],
        Sales=[[], ["Sales"], ["As of", date(2024, 5, 1)], [], header, first, [], second, ["NA", 1e-12]],
    )
    assert ply('read_excel("a.xlsx")').to_dict(as_series=False) == {
        "code": ["0870", "12", "NA"],
        "price": [1.234, 1234.5, 1e-12],
        "day": [date(2024, 1, 2), date(2024, 4, 25), None],
        "at": [time(10, 30), None, None],
        "paid": [True, False, None],
    }


@pytest.mark.parametrize(
    ("options", "row"),
    [
        ("", (5, 1.5, date(1999, 1, 2))),
        (", null_values={'n': 5}", (None, 1.5, date(1999, 1, 2))),
        (", null_values='1.5', try_parse_dates=False", (5, None, "1999-01-02")),
        (", infer_schema=False", ("5", "1.5", "1999-01-02")),
        (", decimal_comma=True", (5, 1.5, date(1999, 1, 2))),
    ],
)
def test_options_hold_for_columns_of_numbers_and_dates(options, row, ply):
    workbook(S=[[], [], ["n", "x", "day"], [5, 1.5, date(1999, 1, 2)], [], [7, 2, None]])
    table = ply(f'read_excel("a.xlsx"{options})')
    assert (table.row(0), table.height, table[1, "day"]) == (row, 2, None)


def test_a_title_as_wide_as_the_table(ply, failure):
    workbook(S=[[], ["Sales report", "March 2024"], ["name", "amount"], ["Ann", 5], ["Bo", 7]])
    assert "pass skip_rows=2;" in failure('read_excel("a.xlsx")')
    assert ply('read_excel("a.xlsx", skip_rows=2)')["amount"].to_list() == [5, 7]


def test_choosing_a_sheet(ply, failure):
    workbook(First=[["n"], [1]], Second=[["n"], [2]])
    assert [ply(f'read_excel("a.xlsx", sheet={sheet})').item() for sheet in ('"second"', "2")] == [2, 2]
    assert ply('read_excel("a.xlsx")').item() == 1
    assert "sheet= chooses among First, Second" in ply.warnings
    assert "did you mean `Second`" in failure('read_excel("a.xlsx", sheet="Secnd")')


def test_types_hold_for_every_row_of_every_workbook(ply):
    workbook("1.xlsx", S=[["n"], *[[1]] * 1100])
    workbook("2.xlsx", S=[["N"], [2.5]])
    assert ply('read_excel("*.xlsx") |> summarize(s = sum(n))').item() == 1102.5


def test_error_cells_and_misfits_are_located(ply, failure):
    with Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["k", "a", "b"])
        sheet.write_column(0, 1, ["n", 1])
        sheet.write_formula(2, 1, "=1/0", None, "#DIV/0!")
    assert ply('read_excel("a.xlsx")')["n"].to_list() == [1, None]
    assert "a.xlsx, line 3: 1 cell(s) hold an error" in ply.warnings
    assert "a.xlsx, line 2: 'a' in the column k" in failure('read_excel("a.xlsx", schema_overrides={"k": int})')


@pytest.mark.parametrize(("data", "cause"), [(b"", "empty"), (b"a,b\n", "read_csv"), (b"PK\x03\x04abc", "cut off")])
def test_bad_workbooks(data, cause, save, failure):
    save("a.xlsx", data)
    assert cause in failure('read_excel("a.xlsx")')


def test_what_is_written_comes_back_and_is_never_a_formula(ply):
    table = pl.DataFrame(
        {
            "=text": ["=1+1", "{=A1}", "http://example.com"],
            "id": [2**60 + 1, 1, None],
            "day": [date(1850, 1, 2), date(2024, 1, 2), None],
            "at": [datetime(2024, 1, 2, 3, tzinfo=UTC)] * 3,
        }
    )
    assert ply('df t |> write_excel("a.xlsx", sheet="Out")\nread_excel("a.xlsx", sheet="Out")', t=table).equals(table)
    assert b"<f" not in ZipFile("a.xlsx").read("xl/worksheets/sheet1.xml")


def test_text_too_long_for_a_cell_is_refused(failure):
    assert "longer text" in failure('df {"t": ["x" * 40000]} |> write_excel("a.xlsx")')
    assert not list(Path().iterdir())


def repack(path, change):
    with ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, change(data) if "worksheets/sheet" in name else data)


def ods(rows):
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    with ZipFile("a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        table = f'<table:table table:name="S">{rows}</table:table>'
        archive.writestr("content.xml", f"<office:document-content {spaces}>{table}</office:document-content>")


def ods_row(*cells, repeats=1):
    inner = "".join(f"<table:table-cell {cell}></table:table-cell>" for cell in cells)
    return f'<table:table-row table:number-rows-repeated="{repeats}">{inner}</table:table-row>'


def ods_text(text):
    return f'office:value-type="string" office:string-value="{text}"'


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: xml,
        lambda xml: re.sub(rb'<dimension ref="[^"]*"', b'<dimension ref="A1"', xml),
        lambda xml: re.sub(rb'<c (r="\w+") (t="s")', rb"<c \2 \1", xml),
        lambda xml: re.sub(rb"<(/?)(?=[a-z])", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="),
    ],
    ids=["plain", "false dimension", "attributes in another order", "prefixes"],
)
def test_a_stray_cell_is_read_nearby_and_refused_far_away(change, ply, failure):
    for name, corner in {"near.xlsx": "C90000", "far.xlsx": "WZZ900000"}.items():
        with Workbook(name) as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["a", 1])
            sheet.write(corner, "x")
            sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
        repack(name, change)
    assert ply('read_excel("near.xlsx", skip_rows=0)').rows() == [(1, None), (None, "x")]
    assert "far.xlsx: a sheet reaches WZZ900000" in failure('read_excel("far.xlsx")')


def test_the_extent_of_other_formats(failure):
    one = 'office:value-type="float" office:value="1"'
    ods(ods_row(f'{one} table:number-columns-repeated="90"', repeats=1_000_000))
    assert "a.ods: a sheet reaches CL1000000" in failure('read_excel("a.ods")')
    with ZipFile("a.xlsb", "w") as archive:
        archive.writestr("xl/workbook.bin", "")
        archive.writestr("xl/worksheets/sheet1.bin", pack("<BBIBBIId", 0, 4, 999_999, 5, 16, 701, 0, 1.0))
    assert "a.xlsb: a sheet reaches ZZ1000000" in failure('read_excel("a.xlsb")')
    with pytest.raises(ValueError, match="reaches ZZ65536"):
        check_xls_records(pack("<HHHHHd", 0x203, 14, 65_535, 701, 0, 1.0), limits.Limits("a.xls", 18))


def test_what_a_workbook_may_expand_to(failure, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 1 << 20)
    workbook("padded.xlsx", S=[["a"], [1]])
    repack("padded.xlsx", lambda xml: xml + b" " * (2 << 20))
    workbook("repeated.xlsx", S=[["x" * 30_000]] * 100)
    ods(ods_row(ods_text("x" * 1000), repeats=2000))
    for name in ("padded.xlsx", "repeated.xlsx", "a.ods"):
        assert f"{name}: the workbook expands to more than the limit of 1 MB" in failure(f'read_excel("{name}")')
    strings = pack("<HHIIHBcHB", 0xFC, 15, 0, 2, 1, 0, b"a", 8000, 0) + pack("<HHB", 0x3C, 8001, 0) + b"x" * 8000
    uses = b"".join(pack("<HHHHHI", 0xFD, 10, row, 0, 0, 1) for row in range(200))
    with pytest.raises(ValueError, match="expands to more"):
        check_xls_records(strings + uses, limits.Limits("a.xls", 1))


@pytest.mark.parametrize("stored", [b"<v>0</v>", b"<v></v>", b"<v/>", b""])
def test_a_formula_with_no_stored_value_fails_only_where_it_is_used(stored, ply, failure):
    workbook(S=[["n", "twice"], [1, "=B2*2"], [2, "=B3*2"]])
    repack("a.xlsx", lambda xml: xml.replace(b"<v>0</v></c></row>", stored + b"</c></row>"))
    assert ply('read_excel("a.xlsx") |> summarize(s = sum(n))').item() == 3
    for use in ("", "|> summarize(s = sum(twice))", "|> where(twice > 0) |> select(n)"):
        assert "a.xlsx: the formula in C2 (column twice) has no stored value" in failure(f'read_excel("a.xlsx") {use}')


def test_calculated_formulas_keep_their_zeros_and_empty_text(ply):
    with Workbook("a.xlsx") as book:
        book.calc_on_load = False
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["zero", "text"])
        sheet.write_row(1, 0, ["=1-1", '=""'])
    repack("a.xlsx", lambda xml: xml.replace(b'><f>""</f><v>0</v>', b' t="str"><f>""</f><v></v>'))
    assert ply('read_excel("a.xlsx")').rows() == [(0, None)]


def test_durations(ply, failure):
    with Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["worked", 26.5 / 24, "n/a", -0.5], book.add_format({"num_format": "[h]:mm"}))
    assert ply('read_excel("a.xlsx")')["worked"].to_list() == [timedelta(hours=26.5), None, timedelta(hours=-12)]
    spans = (f'office:value-type="time" office:time-value="PT{hours}H30M00S"' for hours in ("26", "08"))
    ods(ods_row(ods_text("worked"), ods_text("f")) + "".join(ods_row(span, 'table:formula="of:=1"') for span in spans))
    assert ply('read_excel("a.ods") |> select(worked)').rows() == [(timedelta(hours=26.5),), (timedelta(hours=8.5),)]
    assert "the formula in B2" in failure('read_excel("a.ods")')


def test_our_types_give_way_to_options_and_to_edits(ply):
    ply('df {"code": ["1", "2"], "n": [1.0, 2.0]} |> write_excel("a.xlsx", position="C3")')
    assert ply('read_excel("a.xlsx")').dtypes == [pl.String, pl.Float64]
    assert ply('read_excel("a.xlsx", schema_overrides={"code": int})').dtypes == [pl.Int64, pl.Float64]
    row = b'<row r="9"><c r="D9"><v>7</v></c></row></sheetData>'
    repack("a.xlsx", lambda xml: xml.replace(b"</sheetData>", row))
    assert ply('read_excel("a.xlsx")').rows() == [(1, 1), (2, 2), (None, 7)]


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ({"a": [1]}, ', table_name="my sales"', "my sales"),
        ({"a": [1]}, ', table_name="A1"', "A1"),
        ({"a": [1]}, ', sheet="a/b"', "a/b"),
        ({"a": [1], "A": [2]}, "", "differ only in case"),
        ({"": [1]}, "", "a column named ''"),
        ({"a": ["😀" * 20_000]}, "", "longer text"),
        ({"a": [timedelta(microseconds=1)]}, "", "durations this fine"),
        ({"a": [[1]]}, "", "can't hold these List"),
        ({"a": [b"1"]}, "", "can't hold these Binary"),
        ({"a": pl.repeat(True, 1_048_576, eager=True)}, "", "1,048,575 rows"),
    ],
)
def test_what_a_sheet_cannot_hold_is_refused(table, options, cause, failure):
    assert cause in failure(f'df t |> write_excel("a.xlsx"{options})', t=pl.DataFrame(table))
    assert not list(Path().iterdir())


def test_an_archive_whose_headers_disagree_on_a_time(ply):
    workbook(S=[["a"], [1]])
    data = bytearray(Path("a.xlsx").read_bytes())
    for entry in ZipFile("a.xlsx").infolist():
        data[entry.header_offset + 10] ^= 1
    Path("a.xlsx").write_bytes(data)
    assert ply('read_excel("a.xlsx")').rows() == [(1,)]


def test_totals_notes_and_repeated_headers_are_no_data(ply):
    rows = [["item", "n"], ["a", 0.1], ["item", "n"], ["b", 0.2]]
    workbook(S=[*rows, ["Total", 0.3], [], ["Source: our own books"]])
    assert ply('read_excel("a.xlsx")').rows() == [("a", 0.1), ("b", 0.2)]
    assert "line 5: dropped, as it is the total" in ply.warnings
    assert "line 7: the notes" in ply.warnings
    workbook(S=[[0, 0]] * 3)
    assert ply('read_excel("a.xlsx")').height == 2
    workbook(S=[*rows, ["Total", 7.5]])
    assert ply('read_excel("a.xlsx")').height == 3
    ply('df {"item": ["a", "b", "Total"], "n": [1, 2, 3]} |> write_excel("a.xlsx")')
    assert (ply('read_excel("a.xlsx")').height, ply.warnings) == (3, "")


def test_a_row_of_units_is_refused_until_it_is_settled(ply, failure):
    workbook(S=[["mass", "length"], ["kg", "m"], [1, 2], [3, 4]])
    assert "a.xlsx, line 2: this row has words above the numbers" in failure('read_excel("a.xlsx")')
    assert ply('read_excel("a.xlsx", skip_rows_after_header=1)').rows() == [(1, 2), (3, 4)]


def test_a_writer_does_not_lose_a_workbook_s_other_sheets(ply, failure):
    write = 'df {{"a": [1]}} |> write_excel("{}.xlsx"{})\n'.format
    assert "would lose its sheet Detail" in failure(write("r", ', sheet="Detail"') + write("r", ', sheet="Summary"'))
    assert ply(write("r", ', sheet="Detail"') + 'read_excel("r.xlsx", sheet="Detail")').item() == 1
    with Workbook("book.xlsx") as book:
        book.add_worksheet("Data")
        book.add_worksheet("Notes")
    assert "would lose its sheet Notes" in failure(write("book", ""))
