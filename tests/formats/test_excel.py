from datetime import UTC, date, datetime, time
from pathlib import Path
from zipfile import ZipFile

import polars as pl
import pytest
from xlsxwriter import Workbook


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
