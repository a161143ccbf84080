"""Files that suit two readings: the reader proves one, or says that it can't."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest
from xlsxwriter import Workbook


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        ("kg;price\n2,5;1,5\n", "kg,price\n1.125,2.5\n", [2.5, 1.125]),
        ("kg,n\n2.5,x\n", "kg;n\n1,234;z\n", [2.5, 1.234]),
        ("kg;price\n2,5;1,5\n1.000;1,5\n", "kg;price\n1.125;2.5\n", [2.5, 1000, 1.125]),
        ("kg;n\n2,5;x\n", "kg;n\n1.234;z\n", [2.5, 1234]),
        ("kg,n\n2.5,x\n", "kg;n\n1.234;z\n", ["2.5", "1.234"]),
    ],
)
def test_a_files_own_decimal_mark_comes_first(first, second, values, any_size, save, ply):
    save("1.csv", first)
    save("2.csv", second)
    assert ply('read_csv("*.csv") |> select(kg)')["kg"].to_list() == values
    assert ("decimal_comma=" in ply.warnings) == isinstance(values[0], str)


@pytest.mark.parametrize("comma", [True, False])
@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "columns", [{"kg": [1.125]}, {"kg": [1.125], "n": [1]}, {"kg": [1.125, 1e-9, float("inf")], "k": list("abc")}]
)
def test_numbers_come_back_with_any_separator_and_mark(columns, separator, comma, ply):
    ply('t |> write_csv("a.csv", separator=s, decimal_comma=c)', t=pl.DataFrame(columns), s=separator, c=comma)
    assert ply('read_csv("a.csv")').to_dict(as_series=False) == columns


@pytest.mark.parametrize("comma", [True, False])
@pytest.mark.parametrize("separator", ";\t|")
def test_text_comes_back_with_any_separator(separator, comma, ply):
    columns = {"kg": [1.125, 2.375], "sizes, cm": ["1,5", "2,5"], "zip": ["", "10115"]}
    ply('t |> write_csv("a.csv", separator=s, decimal_comma=c)', t=pl.DataFrame(columns), s=separator, c=comma)
    assert ply('read_csv("a.csv")').to_dict(as_series=False) == columns
    assert ply('read_csv("a.csv", separator=s)', s=separator).to_dict(as_series=False) == columns


@pytest.mark.parametrize("options", ['separator=";"', "decimal_comma=True"])
def test_numbers_that_start_late_come_back(options, any_size, ply):
    table = pl.DataFrame({"n": range(99), "kg": [None] * 98 + [1.125]})
    ply(f't |> write_csv("a.csv", {options})', t=table)
    assert ply('read_csv("a.csv")').equals(table)


def test_a_format_of_the_programs_own_says_how_to_read_it(ply):
    ply('df {"k": [1.125], "n": [1]} |> write_csv("a.csv", decimal_comma=True, quote_style="always")')
    assert "pass decimal_comma=True" in ply.warnings


@pytest.mark.parametrize("long", ["99999999999999.99", "1.123456789012345678", "-12345678901234567.89"])
def test_digits_that_a_float_would_lose_are_kept(long, any_size, save, ply):
    save("a.csv", "x,n\n" + "0.30000000000000004,1\n" * 20 + f"{long},1\n")
    save("a.jsonl", f'{{"x": 1.5}}\n{{"x": {long}}}\n')
    save("a.json", f'[{{"x": {long}}}]')
    for verb in ("csv", "jsonl", "json"):
        assert ply(f'read_{verb}("a.{verb}")')["x"][-1] == long
        assert "more digits than a float holds" in ply.warnings
        exact = ply(f'read_{verb}("a.{verb}", schema_overrides=types)', types={"x": pl.Decimal(38, 18)})
        assert exact["x"][-1] == Decimal(long)


def test_long_numbers_with_groups_keep_their_digits(any_size, save, ply):
    save("a.csv", "x;n\n" + "1.234,50;1\n" * 20 + "99.999.999.999.999,99;1\n")
    assert ply('read_csv("a.csv")')["x"][-1] == "99.999.999.999.999,99"


@pytest.mark.parametrize("form", ["{!r}", "{:.17g}", "{:.18e}", "{:.25f}"])
def test_printed_floats_stay_floats(form, any_size, save, ply):
    values = [0.1, 1 / 3, -2 / 3e3, 1e9 / 7, 1e14 / 3] * 5
    save("a.csv", "x,n\n" + "".join(f"{form.format(value)},1\n" for value in values))
    save("a.jsonl", "".join(f'{{"x": {form.format(value)}}}\n' for value in values))
    assert ply('read_csv("a.csv")')["x"].to_list() == ply('read_jsonl("a.jsonl")')["x"].to_list() == values


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('[{"a": 3}, {"a": ""}]', {"a": [3, None]}),
        ('[{"a": "2024-01-01"}, {"a": ""}]', {"a": ["2024-01-01", ""]}),
        ('[{"a": "2024-01-01"}, {"a": "NA"}]', {"a": ["2024-01-01", "NA"]}),
        (
            '[{"^a.*$": 1, "*": "2024-01-01", "ab": {"*": 1.5}}]',
            {"^a.*$": [1], "*": [date(2024, 1, 1)], "ab": [{"*": 1.5}]},
        ),
    ],
)
def test_json_keeps_its_text_and_its_keys(text, columns, save, ply):
    save("a.json", text)
    assert ply('read_json("a.json")').to_dict(as_series=False) == columns


def test_records_with_no_fields_are_never_counted_as_none(save, ply, failure):
    save("a.json", "[{}, {}]")
    assert "its records have no fields" in failure('read_json("a.json")')
    assert ply('read_json("a.json", schema={"id": int}) |> summarize(n = count())').item() == 2
    save("b.json", "{}")
    assert ply('read_json("b.json") |> summarize(n = count())').item() == 0


@pytest.mark.parametrize(
    ("cells", "format", "values"),
    [
        ([-18140, 18264], "yyyy-mm-dd", [date(1850, 5, 1), date(1950, 1, 1)]),
        ([-18140.25], 22, [datetime(1850, 4, 30, 18)]),
        ([-0.25, 0.5], "h:mm", [timedelta(hours=-6), timedelta(hours=12)]),
        ([0.25], "h:mm", [time(6)]),
        (["1.10", "1.1"], "@", ["1.10", "1.1"]),
        (["1.10", "1.2"], "@", [1.1, 1.2]),
    ],
)
def test_cells_keep_their_meaning(cells, format, values, ply):
    with Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 1, ["x", "n"])
        sheet.write_column(1, 1, cells, book.add_format({"num_format": format}))
        sheet.write_column(1, 2, [-1] * len(cells))
    assert ply('read_excel("a.xlsx")')["x"].to_list() == values


@pytest.mark.parametrize(
    ("text", "names", "height", "warning"),
    [
        (
            "Account,Giro\nCurrency,EUR\n\ndate,amount\n2024-01-01,1.50\n2024-01-02,2.50\n2024-01-03,3.50\n",
            "date amount",
            3,
            "line 1: dropped",
        ),
        ("name,,\nann,x,y\nbob,1,2\ncy,3,4\n", "ann x y", 2, "line 1: dropped"),
        ("k,n\na,A12\nb,2\nc,3\n", "k n", 3, ""),
        ("k,n\na,open\nb,2\na,3\n", "k n", 3, ""),
        ("k,n\na,1\nb,2\nc,4\nGesamtergebnis,7\n", "k n", 3, "line 5: dropped"),
        ("k,n\na,1\nb,2\nc,4\nAll,7\n", "k n", 4, "line 5: read as data, though it is the sum"),
        ("k,n\n" + "a,13\n" * 90 + "All,1170\n", "k n", 90, "line 92: dropped"),
        ("k;n\n" + "a;-1,5\nb;1.000,5\n" * 30 + ";29.970,0\n", "k n", 60, "line 62: dropped"),
        ("d,k,n\n2024-01-01,a,101\n2024-01-02,b,22\n,,123\n", "d k n", 2, "line 4: dropped"),
        ("k,n\na,1\nb,2\nTotal,40\nRows,2\n", "k n", 4, "line 4: this row looks like a total"),
        ("k,n\na,1\nb,2\nc,40\n", "k n", 3, ""),
        ("name,age\nann,1\nbob,2\nSource: Eurostat,\n", "name age", 2, "line 4: the notes"),
        ("name,age\nann,1\nbob,2\n\nExported by,Ann\n", "name age", 2, "line 5: the notes"),
        ("name,age\nann,1\nbob,2\nMary Ann Lee,\n", "name age", 3, ""),
    ],
    ids=range(14),
)
def test_no_line_around_a_table_is_dropped_or_kept_in_silence(text, names, height, warning, any_size, save, ply):
    save("a.csv", text)
    table = ply('read_csv("a.csv")')
    assert (table.columns, table.height) == (names.split(), height)
    assert warning in ply.warnings if warning else not ply.warnings


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('x\n1.0\n""\n\n3.0\n', [1, None, 3]),
        ("x\n" + "1.5\n" * 99 + '""\n3.0\n', [*[1.5] * 99, None, 3]),
        ("x;n\n192.168.100.200;1\n172.217.160.110;2\n", ["192.168.100.200", "172.217.160.110"]),
        ("x;n\n192.168.100.200;1\n1.500.000;2\n", [192168100200, 1500000]),
        ('w,x\n1.125,"100,200"\n2.375,"300,400"\n', ["100,200", "300,400"]),
        ("x,n\n23.12.31,1\n24.01.31,2\n", ["23.12.31", "24.01.31"]),
    ],
    ids=range(6),
)
def test_values_that_only_look_like_others(text, values, any_size, save, ply):
    save("a.csv", text)
    assert ply('read_csv("a.csv")')["x"].to_list() == values


@pytest.mark.parametrize(
    ("dtype", "fitting", "value", "misfit"),
    [
        (pl.Decimal(10, 2), "2.550", Decimal("2.55"), "2.555"),
        (pl.Decimal(10, 2), "2.555e1", Decimal("25.55"), "1e-7"),
        (pl.Date, "2024-01-01 00:00:00", date(2024, 1, 1), "2024-01-01 10:00:00"),
        (pl.Datetime("ms"), "2024-01-01 10:00:00.000000", datetime(2024, 1, 1, 10), "2024-01-01 10:00:00.0005"),
    ],
)
def test_a_named_type_never_rounds(dtype, fitting, value, misfit, any_size, save, ply, failure):
    save("a.csv", "x,n\n" + f"{fitting},1\n" * 20)
    assert ply('read_csv("a.csv", schema_overrides={"x": t})', t=dtype)["x"][0] == value
    save("b.csv", "x,n\n" + f"{fitting},1\n" * 20 + f"{misfit},1\n")
    assert f"line 22: '{misfit}'" in failure('read_csv("b.csv", schema_overrides={"x": t})', t=dtype)


@pytest.mark.parametrize(
    ("above", "header", "skipped"),
    [
        ("Sales report,March 2024\n", "name,amount", 1),
        ("sep=,\nSales,March\n", "name,amount", 2),
        ("\nSales,2024\n", "name,Q1", 2),
    ],
)
def test_a_title_as_wide_as_the_table_is_refused_with_its_cure(above, header, skipped, any_size, save, ply, failure):
    save("a.csv", f"{above}{header}\n" + "Ann,5\nBo,7\n" * 20)
    refusal = failure('read_csv("a.csv")')
    assert f"line {skipped + 1}: this row has words" in refusal
    assert f"skip_rows={skipped};" in refusal
    table = ply(f'read_csv("a.csv", skip_rows={skipped})')
    assert (table.columns, table[:, 1].sum()) == (header.split(","), 240)
    assert ply('read_csv("a.csv", has_header=True)').height == 41


@pytest.mark.parametrize("names", ['new_columns=["k", "n"]', 'schema={"k": str, "n": int}'])
def test_names_never_replace_a_row_of_data(names, save, ply, failure):
    save("a.csv", "Ann,5\nBo,7\n")
    assert "has_header=False or True" in failure(f'read_csv("a.csv", {names})')
    assert ply(f'read_csv("a.csv", {names}, has_header=False)')["n"].sum() == 12


def test_mac_roman(save, ply):
    save("a.csv", "name,city\nMüller,Köln\n", "mac_roman")
    assert ply('read_csv("a.csv")').rows() == [("Müller", "Köln")]
    assert "read as mac-roman, a guess" in ply.warnings


@pytest.mark.parametrize("files", [1, 70])
@pytest.mark.parametrize("above", [2, 300])
@pytest.mark.parametrize(
    ("written", "meant"),
    [(r'"say \"hi\" now"', 'say "hi" now'), (r'"12\" pie"', '12" pie'), ('"A "Best" Ltd"', '"A "Best" Ltd"')],
)
def test_quotes_within_a_field_mean_the_same_in_any_row(written, meant, above, files, any_size, save, ply):
    for number in range(files):
        rows = [f'{row},"abc",1\n' for row in range(above)] + [f"-1,{written},2\n"] * (number == files - 1)
        save(f"{number:02}.csv", "id,name,v\n" + "".join(rows))
    assert ply('read_csv("*.csv", include_file_paths="file") |> where(id < 0)')["name"].to_list() == [meant]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("n\tprice\n83.200\t12,50 €\n950\t3,00 €\n", [83200, 950]),
        ("n;price\n1,200;$12.50\n950;$3.00\n", [1200, 950]),
        ("n|share\n1,200|12,5%\n950|3,0%\n", [1.2, 950]),
        ("n\tprice\n1.200\tUSD 12.50\n950\tUSD 3.00\n", [1.2, 950]),
        ("n\tmore\n83.200\t1.234.567\n950\t3.000.000\n", ["83.200", "950"]),
    ],
)
def test_amounts_that_stay_text_show_the_decimal_mark(text, values, any_size, save, ply):
    header, rows = text.split("\n", 1)
    save("a.csv", f"{header}\n{rows * 20}")
    assert ply('read_csv("a.csv") |> select(n)')["n"].to_list() == values * 20
    assert ("decimal_comma=" in ply.warnings) == isinstance(values[0], str)


@pytest.mark.parametrize("separator", ",;\t")
def test_numbers_come_back_beside_amounts_with_the_other_mark(separator, ply):
    columns = {"kg": [1.125, 2.375], "price": ["12,50 €", "3,00 €"]}
    ply('t |> write_csv("a.csv", separator=s)', t=pl.DataFrame(columns), s=separator)
    assert ply('read_csv("a.csv")').to_dict(as_series=False) == columns


@pytest.mark.parametrize(("separator", "last"), [(";", date(2024, 2, 3)), (",", "03/02/2024")])
def test_only_a_file_of_the_same_kind_lends_its_order_of_day_and_month(separator, last, any_size, save, ply):
    save("1.csv", "day;n\n25/01/2024;1\n")
    save("2.csv", f"day{separator}n\n03/02/2024{separator}2\n")
    assert ply('read_csv("*.csv")')["day"][1] == last


@pytest.mark.parametrize("height", [2, 3, 4])
def test_a_table_is_never_taken_for_the_titles_of_a_shorter_one(height, save, ply, failure):
    first = "day,what,amount\n" + "".join(f"2024-01-0{row + 1},shop,{row * 7}.5\n" for row in range(height))
    header, row = "account,currency,opening,credits,debits,closing\n", "12345,EUR,100.0,25.0,9.5,115.5\n"
    save("a.csv", f"{first}\n{header}{row}")
    assert f"skip_rows={height + 2}; for the first, skip_rows=0, skip_footer=2" in failure('read_csv("a.csv")')
    assert ply('read_csv("a.csv", skip_rows=0, skip_footer=2)').shape == (height, 3)
    save("a.csv", f"{first}\n{header}{row * 30}")
    assert ply('read_csv("a.csv")').shape == (30, 6) and "line 1: dropped as a title" in ply.warnings


@pytest.mark.parametrize(
    "text", ["Name, Vorname;n\nMeier, Hans;12\nKurz, Eva;13\n", "freq,unit,geo\tn\nA,PC,AT\t12\nA,PC,BE\t13\n"]
)
def test_the_separator_that_parts_numbers_from_text_wins(text, save, ply):
    save("a.csv", text)
    assert ply('read_csv("a.csv")')["n"].to_list() == [12, 13]


@pytest.mark.parametrize("text", ["k;v\na;1,1\nb;1,10\n", "k,v\na,250.0\nb,250.00\n"])
def test_two_spellings_of_one_number_draw_a_warning(text, save, ply):
    save("a.csv", text)
    assert ply('read_csv("a.csv")')["v"].n_unique() == 1 and "are read as one number" in ply.warnings


def test_equally_long_lists_of_records_are_not_columns(save, ply):
    save("a.json", '{"data": [{"id": 1}, {"id": 2}], "included": [{"n": 7}, {"n": 8}]}')
    assert ply('read_json("a.json")').rows() == [([{"id": 1}, {"id": 2}], [{"n": 7}, {"n": 8}])]
