"""Titles, footers and row lengths, and what `write_csv` does so that nothing is taken for one of them."""

import gzip
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

TABLE = "shop,n,price\n" + "Alder,1,1.5\nBirch,2,2.5\n" * 10


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (
            '"Source","Survey",\n\n"Updated","2024-06-28",\n\n' + TABLE.replace("\n", ",\n"),
            "line 1: dropped as a title",
        ),
        ("Account:,1234,\nFrom:,2024-01-01,\n" + TABLE, ""),
        ("Takings, spring 2024\n" + TABLE, "line 1: dropped as a title"),
        ("```csv\n" + TABLE + "```\n", "line 23: the notes"),
        (TABLE + "Grand total,30,40.0\n", "line 22: dropped, as it is the total"),
        (TABLE + "\nTotal,30,2.0\n\nSource: the till,,\n", "line 25: the notes"),
        (TABLE + "\n\nPrinted on 3 May", "line 24: the notes"),
        (TABLE.replace("5\nAlder", "5\nshop,n,price\nAlder"), ""),
        (TABLE[:-12] + "\ufeffshop,n,price\nBirch,2,2.5\n", ""),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_lines_around_the_table_are_no_rows(text, warning, pack, any_size, save, ply):
    save("a.csv", pack(text.encode()))
    assert ply('read_csv("a.csv") |> summarize(shops = count(shop))').item() == 20
    assert warning in ply.warnings
    assert ply('read_csv("a.csv") |> summarize(s = sum(n * price))').item() == 65


@pytest.mark.parametrize("late", ["x,1,1,", "x,1,1,,,,,5", 'x,1,1,""', "x,1,,,"])
@pytest.mark.parametrize("early", ["", "y,1,\n"])
def test_a_long_row_shows_whichever_fields_are_empty(late, early, any_size, save, failure):
    save("a.csv", TABLE.replace("price\n", f"price\n{early}") + late + "\n" + TABLE[13:] * 9)
    assert "but the header has 3" in failure('read_csv("a.csv") |> summarize(s = sum(n))')


def test_a_short_row_shows_in_a_column_that_is_often_empty(any_size, save, ply):
    save("a.csv", "k,n,note\n" + "a,1,\n" * 50 + "b,2\n" + "a,1,\n" * 99)
    assert ply('read_csv("a.csv") |> summarize(s = sum(n))').item() == 151
    assert "line 52: 1 row(s) have fewer fields" in ply.warnings


@pytest.mark.parametrize("units", [",pieces,EUR", ",-,£", "(name),,(EUR)"])
def test_a_row_of_units_is_refused_by_name(units, save, ply, failure):
    save("a.csv", TABLE.replace("price\n", f"price\n{units}\n"))
    assert "a.csv, line 2: this row has words above the numbers" in failure('read_csv("a.csv")')
    assert ply('read_csv("a.csv", skip_rows_after_header=1)')["n"].sum() == 30


@pytest.mark.parametrize(
    ("days", "first"),
    [
        ("25/04/24 13/05/24", date(2024, 4, 25)),
        ("13/04/98 14/05/01", date(1998, 4, 13)),
        ("24/01/05 24/02/17", "24/01/05"),
        ("23.12.30 24.01.02", "23.12.30"),
        ("25-Apr-24 13-Jan-65", "25-Apr-24"),
    ],
)
def test_two_digit_years_are_read_only_where_they_are_clear(days, first, any_size, save, ply):
    early, late = days.split()
    save("a.csv", "k,day\n" + f"k,{early}\n" * 30 + f"k,{late}\n")
    assert ply('read_csv("a.csv") |> select(day)')[0, 0] == first


@pytest.mark.parametrize(
    "text",
    [
        '"id","n"\n"1","5"\n',
        'id,n\n"1","5"\n',
        'id,n\n1,"5"\n',
        '"Order id",n\n1,"5"\n',
        '"n"\n"5"\n',
        'id,n\n1,"5,0"\n',
    ],
)
def test_other_programs_quoted_numbers_are_numbers(text, save, ply):
    save("a.csv", text)
    assert ply('read_csv("a.csv") |> select(n)').item() == 5


TEXTS = ["007", "NA", "", " x ", " ", "1,5", "5", "2024-01-01", "true", "a;b", "Total", "k", 'a"b', "a\n\nb", "\r", "é"]
VALUES = {
    pl.String(): st.sampled_from(TEXTS),
    pl.Int64(): st.integers(-3, 3),
    pl.Float64(): st.sampled_from([1.234, 2.0, 1e22, 1e-7, float("nan"), float("inf")]),
    pl.Duration("us"): st.sampled_from([timedelta(0), timedelta(days=2), timedelta(microseconds=-1500)]),
}


@st.composite
def tables(draw):
    names = draw(st.lists(st.sampled_from(["k", "a b", "x;y", "n", "Name:"]), min_size=1, max_size=3, unique=True))
    height, dtypes = draw(st.integers(1, 4)), [draw(st.sampled_from(list(VALUES))) for _ in names]
    columns = (st.lists(VALUES[dtype] | st.none(), min_size=height, max_size=height) for dtype in dtypes)
    cells = [draw(column.filter(lambda cells: set(cells) != {None})) for column in columns]
    return pl.DataFrame(list(map(pl.Series, names, cells, dtypes)))


@settings(max_examples=150)
@given(tables(), st.sampled_from(["a.csv", "a.csv.gz"]))
def test_what_is_written_is_read_back(ply, table, name):
    assert_frame_equal(ply(f'table |> write_csv("{name}")\nread_csv("{name}")', table=table), table)


def test_only_a_file_that_needs_the_mark_has_it(ply):
    ply('df {"id": [1, 2], "zip": ["007", "5"]} |> write_csv("a.csv")')
    ply('df {"id": [1, 2], "zip": ["7", "5"]} |> write_csv("b.csv")')
    assert Path("a.csv").read_text() == "id,zip\n1,007\n2,5\n"
    assert Path("b.csv").read_text() == 'id,"zip"\n1,"7"\n2,"5"\n'


@pytest.mark.parametrize(
    ("text", "names", "warning"),
    [
        ("# made, by hand\n# in May\na,b\n1,2\n", ["a", "b"], "line 1: dropped as a title"),
        ('"From","us",\n\n"Land","Code","1960","1961",\n"A","a","","5.5",\n', ["Land", "Code", "1960", "1961"], ""),
        ("name,,\nAnn,Rome,x\nBo,Oslo,y\n", ["Ann", "Rome", "x"], "line 1: dropped as a title"),
        ("tags\nred;blue\nred;green\n", ["tags"], "separator=';'"),
        ("name,\nAnn,5\nBo,6\n", ["name", "column_1"], ""),
        ('n\n1\n""\n3\n', ["n"], ""),
    ],
)
def test_a_line_that_could_be_the_header_is_not_dropped_in_silence(text, names, warning, save, ply):
    save("a.csv", text)
    assert ply('read_csv("a.csv")').columns == names
    assert warning in ply.warnings


def test_a_name_above_text_with_commas_is_no_title(save, failure):
    save("a.csv", "name\nSmith, John\nDoe, Jane\n")
    assert "if the file has one column" in failure('read_csv("a.csv")')


def test_nanoseconds_are_kept_where_the_years_allow(any_size, save, ply):
    text = "k,at\n" + "k,2024-01-01T00:00:00.5\n" * 20 + "k,2024-01-01T00:00:00.123456789\n"
    save("a.csv", text)
    assert ply('read_csv("a.csv") |> select(at)')["at"].dt.nanosecond()[-1] == 123456789
    save("a.csv", text + "k,9999-12-31T23:59:59.9999999\n")
    assert ply('read_csv("a.csv") |> select(at)')[-1, 0].year == 9999
