import csv
import gzip
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyplyne.formats.delimited import scanning, survey
from pyplyne.formats.delimited import source as delimited
from pyplyne.formats.sources import open_source
from pyplyne.stores import findings

CLEAN = 'city,n,price,day\nKöln,1,1234.5,2024-01-02\n"Größe, ""süß""",2,0.25,2024-04-25\n'
ROWS = [("Köln", 1, 1234.5, date(2024, 1, 2)), ('Größe, "süß"', 2, 0.25, date(2024, 4, 25))]
GERMAN = 'city;n;price;day\nKöln;1;1.234,50;02.01.2024\n"Größe, ""süß""";2;0,25;25.04.2024\n'
FILLER = "a,b,c\n" + "1,1.5,x\n" * 40


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\r\n").rstrip().encode(),
        CLEAN.replace("\n", ",,\n").encode(),
        CLEAN.replace("\n", "\n\n,,,\n  \n").encode(),
        CLEAN.replace('""', '\\"').encode(),
        CLEAN.replace(",", ", ").replace(",  ", ", ").encode(),
        ("Sales report\nExported:,2024-05-01\n\n" + CLEAN).encode(),
        GERMAN.encode("cp1252"),
        ("sep=;\n" + GERMAN).encode(),
        ("Umsatz, März;;;\n;;;\n" + GERMAN).encode("cp1252"),
        GERMAN.replace(";", "\t").encode("utf-16"),
        GERMAN.replace(";", "|").encode(),
        gzip.compress(GERMAN.encode("cp1252")),
    ],
    ids=range(15),
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(data, save, ply):
    save("a.csv", data)
    table = ply('read_csv("a.csv")')
    assert (table.columns, table.rows(), ply.warnings) == (["city", "n", "price", "day"], ROWS, "")


@pytest.mark.parametrize(
    ("late", "last"),
    [
        ("2.5,2,y", (2.5, 2.0, "y")),
        ("01067,2,y", ("01067", 2.0, "y")),
        ("2,0870,y", (2, "0870", "y")),
        ("NA,n/a,NA", (None, None, "NA")),
        ("\n,,\n2,2,y", (2, 2.0, "y")),
        ('2,2,5" nail\n3,3,6" nail', (3, 3.0, '6" nail')),
        ('2,2,"two\nlines"', (2, 2.0, "two\nlines")),
        ("2,2,Käse für Größe", (2, 2.0, "Käse für Größe")),
        ("2,2", (2, 2.0, None)),
    ],
)
def test_a_late_row_counts(late, last, any_size, save, ply):
    save("a.csv", f"{FILLER}{late}\n", "cp1252")
    table = ply('read_csv("a.csv")')
    assert (table.row(-1), table.height) == (last, 41 + ("nail" in late))
    assert ("line 42: 1 row(s) have fewer fields" in ply.warnings) == (late == "2,2")


def test_a_windows_file_is_decoded_only_for_columns_that_need_it(any_size, save, ply, monkeypatch):
    save("a.csv", "Größe für Käse;n;k\n" + "Müsli;1,5;x\n" * 30 + "ä;2;Ã©\n", "cp1252")
    assert ply('read_csv("a.csv") |> select(k)')[-1, 0] == "Ã©"
    if any_size != "small":
        save("b.csv", Path("a.csv").read_bytes())
        monkeypatch.delattr("pyplyne.formats.decoding.as_utf8")
        assert ply('read_csv("b.csv", encoding="cp1252") |> summarize(s = sum(n))').item() == 47


def test_a_column_with_no_values_suits_any_use(any_size, save, ply):
    save("a.csv", "k,discount\n" + "k,\n" * 50)
    assert ply('read_csv("a.csv") |> summarize(s = sum(coalesce(discount, 1)))').item() == 50
    save("a.csv", "k,day\n")
    assert ply('read_csv("a.csv") |> where(day > date(2024, 1, 1)) |> summarize(s = sum(k))').item() == 0


CELLS = ["", " ", "1", "-7", "007", "2.5", "1.234", "1,5", "NA", "x", "é", 'a"b', "a\nb", "2024-01-02", "03/04/2024"]
ROW = st.lists(st.sampled_from([*CELLS, "25/04/2024", "true", "(5)", " 3"]), min_size=3, max_size=3)


@settings(max_examples=60)
@given(ROW, st.lists(ROW, max_size=2), st.sampled_from(",;"), st.sampled_from(["a", "b", "c, a", "a, b, c"]))
def test_guessing_from_a_sample_never_shows(ply, usual, late, separator, columns):
    with open("a.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["a", "b", "c"], *[usual] * 40, *late])
    program = f'read_csv("a.csv", separator="{separator}", decimal_comma={separator == ";"}) |> select({columns})'
    expected = ply(program).rows()
    for limit in (0, 1 << 20):
        with (
            patch.multiple(survey, SAMPLE_BYTES=64),
            patch.multiple(delimited, _FEW_FILES=0),
            patch.multiple(scanning, _LARGE_BYTES=limit),
        ):
            findings._memo.clear()
            assert repr(ply(program).rows()) == repr(expected)
    findings._memo.clear()


def test_rejects_finds_a_long_row_whose_first_surplus_field_is_empty(any_size, save, ply, tmp_path):
    save("a.csv", f"{FILLER}77,2,y,,5\n1,2,z\n")
    assert 77 not in ply('read_csv("a.csv", rejects="bad.csv") |> select(a)')["a"]
    assert "77,2,y,,5" in (tmp_path / "bad.csv").read_text()


def test_a_filter_does_not_hide_a_late_value(any_size, save, ply):
    save("a.csv", f"{FILLER}01067,2,y\n")
    assert ply('read_csv("a.csv") |> where(c == "x") |> select(a)')["a"].dtype == pl.String
    assert ply('read_csv("a.csv") |> head(1)')["a"].dtype == pl.String


def test_late_values_fill_an_empty_column_and_settle_the_order_of_dates(any_size, save, ply):
    save("a.csv", "k,n,day\n" + "k,,03/04/2024\n" * 30 + "k,5,04/25/2024\n")
    assert ply('read_csv("a.csv") |> summarize(n = sum(n), day = min(day))').rows() == [(5, date(2024, 3, 4))]
    assert ply('read_csv("a.csv") |> select(day)')[0, 0] == date(2024, 3, 4)


@pytest.mark.parametrize("blank", ["\n", ",,\n", " , , \n"])
def test_blank_rows_are_not_counted(blank, any_size, save, ply):
    for text in (FILLER + blank, f"{FILLER}{blank}".replace("c\n", f"c\n{blank}")):
        save("a.csv", text)
        assert ply('read_csv("a.csv") |> summarize(n = count())').item() == 40


@pytest.mark.parametrize(
    ("late", "cause"),
    [
        ("2,2,Smith, John\n3,3,z\n", "line 42: this row has 4 field(s)"),
        ('2,2,"open\n3,3,z\n', "line 42: a quote is never closed"),
        ("2,2", "line 42: the file seems cut off"),
    ],
)
def test_a_bad_row_is_an_error_even_if_its_columns_are_not_used(late, cause, any_size, save, failure):
    save("a.csv", FILLER + late)
    assert f"a.csv, {cause}" in failure('read_csv("a.csv") |> summarize(s = sum(a))')


def test_rejects_sets_bad_rows_aside(any_size, save, ply):
    save("a.csv", f"{FILLER}2,2,Smith, John\n3,3,z\n")
    assert ply('read_csv("a.csv", rejects="bad.csv") |> summarize(s = sum(a))').item() == 43
    assert Path("bad.csv").read_text() == "a,b,c\n2,2,Smith, John\n"
    assert "1 row(s) set aside in bad.csv" in ply.warnings
    save("a.csv", FILLER)
    assert ply('read_csv("*.csv", rejects="bad.csv")').height == 40
    assert Path("bad.csv").read_text() == ""


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "a.csv: the file is empty"),
        (b"\n \n", "a.csv: the file is empty"),
        (b"PAR1\x15\0\0", "try read_parquet"),
        (b'[{"a": 1}]', "try read_json"),
        (b"<!DOCTYPE html><p>Sign in</p>", "HTML"),
        ("a,b\n1,2\n".encode("utf-16-le"), "encoding="),
        ("a\nKöln\n".encode() + b"K\xf6ln\n", "a.csv, line 3: the text isn't valid utf-8"),
        (gzip.compress(FILLER.encode())[:-12], "can't read a.csv: Compressed file ended"),
    ],
    ids=range(8),
)
def test_bad_input_names_the_file_and_the_cause(data, message, save, failure):
    save("a.csv", data)
    assert message in failure('read_csv("a.csv")')


@pytest.mark.parametrize(
    ("text", "options", "columns"),
    [
        ("a;b,c\n1;2,3\n", 'separator=","', {"a;b": ["1;2"], "c": [3]}),
        ("x,y\na,b\n1,2\n", "skip_rows=1", {"a": [1], "b": [2]}),
        ("1,2\n3,4\n", 'has_header=False, new_columns=["a"]', {"a": [1, 3], "column_1": [2, 4]}),
        ("a,b\n007,1\n", 'schema_overrides={"a": int, "B": str}', {"a": [7], "b": ["1"]}),
        ("a;b\n1.234,50;x\n", 'schema_overrides={"a": pl.Decimal(9, 2)}', {"a": [Decimal("1234.50")], "b": ["x"]}),
        ("a,b\n-999,NA\n1,2\n", 'null_values="-999"', {"a": [None, 1], "b": ["NA", "2"]}),
        ("a,b\n?,?\n1,x\n", 'null_values={"a": "?"}', {"a": [None, 1], "b": ["?", "x"]}),
        ("a;b\n1.234;1\n", "decimal_comma=True", {"a": [1234], "b": [1]}),
        ("a;b\n1.234;1\n", "decimal_comma=False", {"a": [1.234], "b": [1]}),
        ("a,b\n1,2024-01-02\n", "infer_schema=False", {"a": ["1"], "b": ["2024-01-02"]}),
        ("a\n2024-01-02\n", "try_parse_dates=False", {"a": ["2024-01-02"]}),
        ("#x\na,b\n#y,z,w\n1,2\n", 'comment_prefix="#"', {"a": [1], "b": [2]}),
        ('a,b\n"x,1\n', "quote_char=None", {"a": ['"x'], "b": [1]}),
        ("a,b\n1,2,3\n1,2\n", "truncate_ragged_lines=True, n_rows=1, columns=[1]", {"b": [2]}),
        ("a\né\n", 'encoding="latin-1", include_file_paths="f"', {"a": ["Ã©"], "f": ["a.csv"]}),
        ("a;b, EUR\nx;1,5\n", "", {"a": ["x"], "b, EUR": [1.5]}),
        ("x^2,x^2,\n1,2,3\n", "", {"x^2": [1], "x^2_2": [2], "column_2": [3]}),
        (",n\na,1\nb,2\n", "", {"column_0": ["a", "b"], "n": [1, 2]}),
        ("name\nA; B\nC\nD\n", "", {"name": ["A; B", "C", "D"]}),
    ],
)
def test_options_win_and_odd_headers_keep_their_columns(text, options, columns, save, ply):
    save("a.csv", text)
    assert ply(f'read_csv("a.csv", {options})', pl=pl).to_dict(as_series=False) == columns


def test_a_value_that_is_not_of_the_given_type_is_located(any_size, save, failure):
    save("a.csv", f"{FILLER}\nten,2,y\n")
    assert "a.csv, line 43: 'ten' in the column a" in failure('read_csv("a.csv", schema_overrides={"a": int})')


def test_doubts_are_named(save, ply):
    save("a.csv", "a;b\n1.234;x\n")
    assert ply('read_csv("a.csv")').rows() == [("1.234", "x")]
    assert "decimal_comma=" in ply.warnings
    save("a.csv", "miasto\nKraków Łódź Gdańsk Wrocław\n", "cp1250")
    assert ply('read_csv("a.csv")').item() == "Kraków Łódź Gdańsk Wrocław"
    assert "read as cp1250" in ply.warnings
    save("a.csv", 'ids,weight\n"1,2",1.234\n')
    assert ply('read_csv("a.csv")')[0, 1] == "1.234"
    save("a.csv", "Name, Vorname;Betrag, EUR\nA, B;1,5\n")
    assert ply('read_csv("a.csv")').width == 2 or "separator=" in ply.warnings
    save("a.csv", "x,1.5\ny,2.5\n")
    ply('read_csv("a.csv")')
    assert "has_header=False" in ply.warnings
    save("a.csv", "k,n,x\na,1,1\nb,2,about 2\nTotal,3,3\n")
    assert ply('read_csv("a.csv")').height == 2
    assert "'about 2' in a.csv, line 3" in open_source("read_csv", "a.csv").why_text("x")


def test_parse_date_reads_the_files_own_text(any_size, save, ply):
    for day in (3, 23):
        save("a.csv", "d\n" + f"{day:02}/04/2024\n" * 20)
        assert ply('read_csv("a.csv") |> select(d = parse_date(d, "%d/%m/%Y"))')[0, 0] == date(2024, 4, day)


def test_parse_date_also_suits_rows_that_are_in_memory(save, ply):
    save("a.csv", "d\n23/04/24\n")
    assert ply('t = read_csv("a.csv")\nt |> select(d = parse_date(d, "%y/%m/%d"))').item() == date(2023, 4, 24)


def test_the_files_of_a_glob_may_differ(any_size, save, ply):
    save("in/1.csv", "x,day\n" + "1,13/04/2024\n" * 20)
    save("in/2.csv", "x,day\n")
    save("in/3.csv", "DAY;X;note\n25/04/2024;2,5;Käse für Größe\n", "cp1252")
    table = ply('read_csv("in/*.csv")')
    assert table.rows()[-2:] == [(1.0, date(2024, 4, 13), None), (2.5, date(2024, 4, 25), "Käse für Größe")]
    assert "in/1.csv and 1 more: there is no column note" in ply.warnings


def test_many_alike_files_are_one_scan_and_one_sample(save, monkeypatch):
    for number in range(30):
        save(f"in/{number:02}.csv", f"n,k\n{number},x\n")
    sampled, sample = [], survey.start
    monkeypatch.setattr(survey, "start", lambda found, *rest: sampled.append(found.name) or sample(found, *rest))
    source = open_source("read_csv", "in/*.csv")
    assert source.scan(["n"]).explain().count("SCAN") == 1
    assert source.part(3, 5).scan(["n"]).collect().rows() == [(3,), (4,)]
    assert sampled == ["in/00.csv"]


def test_compressed_files_round_trip(ply):
    for name in ("a.csv.gz", "a.csv.zst"):
        assert ply(f'df {{"n": [1, 2]}} |> write_csv("{name}")\nread_csv("{name}")').rows() == [(1,), (2,)]
        assert not Path(name).read_bytes().startswith(b"n")


def test_a_clean_file_loads_no_detector(save):
    save("a.csv", CLEAN)
    program = "import sys, pyplyne; pyplyne.run('read_csv(\"a.csv\")'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "polars" in loaded
    assert not {"chardet", "boto3", "fastexcel"} & set(loaded)


@pytest.mark.parametrize("name", ["n", "x", "d", "s"])
def test_a_quoted_empty_field_far_down_is_null(project, name):
    project.write(a_csv="n,x,d,s,z\n" + "1,1.5,2024-01-02,a,1\n" * 40_000 + '"","","","",1\n')
    project.write(f'r = read_csv("a.csv") |> summarize(missing = count() - count({name}))')
    assert project.value("r") == [{"missing": 1}]


@pytest.mark.parametrize("rows", [2, 100_000])
def test_nan_is_null_in_a_file_of_any_size(project, rows):
    project.write('r = read_csv("a.csv") |> tail(1)', a_csv="k,x\n" + "1,0.5\n" * rows + "2,NaN\n")
    project.edit("tail(1)", "summarize(n = count() - count(x))")
    assert project.value("r") == [{"n": 1}]
