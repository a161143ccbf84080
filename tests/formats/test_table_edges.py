"""A table's first and last rows: what is dropped is proved to be no data, and an option keeps it."""

import csv

import pytest
from xlsxwriter import Workbook

SHOPS = "Oslo,1200\nBern,3400\nRome,800\n"
MANY = "".join(f"shop {n},{100 + n}\n" for n in range(60))  # 7770


@pytest.fixture(params=["csv", "sampled csv", "excel"])
def reader(request, save, monkeypatch):
    """Saves the text, and gives the call that reads it."""
    if request.param == "sampled csv":
        monkeypatch.setattr("pyplyne.formats.delimited.source._FEW_FILES", 0)
        monkeypatch.setattr("pyplyne.formats.delimited.survey.SAMPLE_BYTES", 512)

    def call(text, options=""):
        if request.param != "excel":
            save("a.csv", text)
            return f'read_csv("a.csv"{options})'
        with Workbook("a.xlsx", {"strings_to_numbers": True}) as book:
            sheet = book.add_worksheet()
            for at, row in enumerate(csv.reader(text.splitlines())):
                sheet.write_row(at, 0, row)
        return f'read_excel("a.xlsx"{options})'

    return call


@pytest.mark.parametrize(
    ("rows", "total"),
    [
        (SHOPS + "Total,5400\nAverage,1800\n", 5400),
        (SHOPS + "\nAverage,1800\nTotal,5400\nRows,3\n\nSource: the till,\n", 5400),
        (MANY + "Subtotal,7770\nTotal,7770\nMax,159\n", 7770),
        ("Ann,1200\nMax,800\nTotal,2000\nCount,2\n", 2000),
        ("Total,5400\n" + SHOPS, 5400),
        ("Total,7770\n" + MANY, 7770),
    ],
    ids=range(6),
)
def test_a_total_is_not_counted_again(rows, total, reader, ply):
    assert ply(reader("shop,sales\n" + rows))["sales"].sum() == total
    assert "dropped, as it is the total" in ply.warnings
    keep = "skip_rows_after_header=0" if rows.startswith("Total") else "skip_footer=0"
    assert keep in ply.warnings
    assert ply(reader("shop,sales\n" + rows, f", {keep}")).height == rows.count(",")


def test_a_total_that_comes_first_in_a_later_file(any_size, save, ply):
    save("1.csv", "shop,sales\n" + MANY)
    save("2.csv", "shop,sales\nTotal,7770\n" + MANY)
    assert ply('read_csv("*.csv") |> summarize(s = sum(sales))').item() == 2 * 7770


@pytest.mark.parametrize(
    ("rows", "count", "total"),
    [
        (MANY + "Total,7770\n\nParis,700\n", 2, 7770),
        (SHOPS + "Subtotal,5400\nVAT,1080\nTotal,6480\n", 3, 5400),
        ("18,5\n19,4\n20,3\nunknown,12\n", 1, 12),
        (SHOPS + "Total,5401\n", 1, 5400),
        ("2024-01-01,12\n2024-01-02,30\nClosing balance,500\n", 1, 42),
    ],
    ids=range(5),
)
def test_rows_that_could_be_data_or_a_summary_are_refused(rows, count, total, reader, ply, failure):
    assert f"skip_footer={count} drops" in failure(reader("k,n\n" + rows))
    assert ply(reader("k,n\n" + rows, f", skip_footer={count}"))["n"].sum() == total


@pytest.mark.parametrize(
    "text",
    [
        "title,year,rating\nAlien,1979,8.5\nHeat,1995,8.3\nMission: Impossible 9,,\n",
        "title,year,rating\nAlien,1979,8.5\n1917,2019,8.3\nThe Next One,,\n",
        "title,year,rating\nAlien,1979,8.5\nTotal Recall,1990,7.5\nThe Next One,,\n",
        "age,n\n18,1\n19,1\nunknown,2\n",
        "sex,n\nMale,5\nFemale,6\nTotal,11\nMale,7\nFemale,8\nTotal,15\n",
        "firm,n\nTotal,7\nShell,5\nEni,6\n",
        "id,score\nA,absent\nB,3\nC,4\nD,5\n",
        "Student name,Score\nAnn Lee,absent\nBo Ito,3\nCy Roe,4\n",
        "Name,Score\nAnn,Absent\nBo,3\nCy,4\n",
        "patient,dose,weight\nAnn,pending,unknown\nBob,3,70\nCy,4,80\n",
        "field,type,length\nname,text,max\nage,int,3\nzip,int,5\n",
        "item,plan,actual\nrent,2000,2000\nfood,350,410\nfuel,80,75\n",
        "shop,sales\nOslo,2023\nBern,25\nRome,30\n",
        "name,from,to\nAnn,2022,2023\nBo,1999,2004\nCy,2010,2011\n",
        "country,2024\nFrance,Paris\nItaly,Rome\nPeru,Lima\n",
        "name,2024-03-01\nAnn,present\nBo,absent\nCy,present\n",
        "metric,value\nTotal sales,500\n",
        "title,year,rating\nTotal Recall,1990,\n",
        "title,year,rating\nAlien,1979,8.5\nHeat,1995,8.3\nTotal Recall,1990,\n",
        "title,director,year\nAlien,Scott,1979\nHeat,Mann,1985\nTotal Recall,,1990\n",
        "title,year,rating\nGhost,1990,7.1\nTotal Recall,1990,7.5\n",
        "test,year,value\nTotal protein,2024,7.1\nAlbumin,2024,4.2\nTotal bilirubin,2024,0.8\n",
        "item,qty,price\nMilk,1,1.20\nBread,1,2.50\nColgate Total,1,3.10\n",
        "firm,sales,listed\n" + "".join(f"f{n},{100 + n},{int(n % 25 == 0)}\n" for n in range(99)) + "Total,300,1\n",
    ],
    ids=range(24),
)
def test_every_row_of_a_clean_file_is_read(text, reader, ply):
    table = ply(reader(text))
    assert (table.columns, table.height) == (text.split("\n")[0].split(","), text.count("\n") - 1)


@pytest.mark.parametrize(
    "text",
    [
        "shop,Sales,Cost\n,2023,2023\nOslo,10,4\nBern,25,7\n",
        "shop,Sales,Sales\nshop,2020,2024\nOslo,10,4\nBern,25,7\n",
        "shop,Sales\n,2023\n" + MANY,
        "shop,Sales,Cost\nname,2024-01,2024-02\nOslo,10,4\nBern,25,7\n",
        "Population,in millions,Source UN\ncountry,2022,2023\nFR,67.1,68.2\nDE,83.3,84.5\nIT,59.1,58.9\n",
        "Staff list,2024-03-01\nname,city\nAnn,Oslo\nBo,Rome\n",
        "Staff list,March 2024\nname,city\nAnn,Oslo\nBo,Rome\n",
        "name,city,n\n,,-\nAnn,Oslo,1\nBo,Rome,5\n",
        "Details,Values\nName,Amount\nAnn,5\nBo,7\n",
        "Readings\nvalue\n1\n2\n",
    ],
    ids=range(10),
)
def test_two_rows_that_could_be_the_header_are_refused(text, reader, ply, failure):
    assert "line 2: this row has" in failure(reader(text))
    for option in ("skip_rows", "skip_rows_after_header"):
        assert ply(reader(text, f", {option}=1")).height == text.count("\n") - 2


@pytest.mark.parametrize("names", [["Total", "a", "b"], ["a", "b", "Total", "Average"], ["a", "b", "Total", "c"]])
def test_written_totals_come_back(names, ply):
    columns = {"k": names, "n": [10 if name == "Total" else 5 for name in names]}
    assert ply(f'df {columns} |> write_csv("a.csv")\nread_csv("a.csv")').to_dict(as_series=False) == columns


def test_two_spellings_of_one_number_draw_a_warning(any_size, save, ply):
    save("a.csv", "k,v\na,1.10\nb,1.1\n" + "c,2.0\n" * 30)
    assert ply('read_csv("a.csv")')["v"][0] == 1.1
    assert "1.1 and 1.10 in v are read as one number" in ply.warnings
    assert ply('read_csv("a.csv", schema_overrides={"v": str})')["v"][0] == "1.10"
    assert not ply.warnings


@pytest.mark.parametrize("last", ["Dim sum,3,8.10", "Total sales,,999", "Total,,1"])
def test_a_row_that_is_a_total_in_part_is_refused(last, reader, failure):
    assert "skip_footer=1 drops" in failure(reader(f"item,qty,price\nMilk,1,1.20\nBread,2,2.50\n{last}\n"))


def test_a_first_row_that_is_nearly_the_total_is_refused(reader, ply, failure):
    assert "line 2: this row is called a total" in failure(reader("k,n\nTotal,5401\n" + SHOPS))
    assert ply(reader("k,n\nTotal,5401\n" + SHOPS, ", skip_rows_after_header=1"))["n"].sum() == 5400


@pytest.mark.parametrize("top", ["|k|n|\n|:--|---:|\n", "k|n\n-----|---\n"])
def test_a_rule_under_the_header_is_no_row(top, save, ply):
    edge = "|" * top.startswith("|")
    save("a.csv", top + f"{edge}a|1{edge}\n{edge}b|2{edge}\n")
    assert ply('read_csv("a.csv")').rows() == [("a", 1), ("b", 2)]


@pytest.mark.parametrize("cells", [("$9.50", "$10"), ("9 %", "10 %"), ("03/04/2024", "04/03/2025")])
@pytest.mark.parametrize(
    "verb",
    ["arrange(v)", "summarize(m = max(v))", "mutate(r = rank(v))", "select(v) |> join(t, on = v <= x) |> head(1)"],
)
def test_values_that_stay_text_are_not_put_in_order(cells, verb, reader, ply, failure):
    text = "k,x\n" + "".join(f"r{n},{cells[n % 2]}\n" for n in range(80))
    program = "t = {}\nlen(t)\nt |> rename(v = x) |> " + verb
    assert "`v` is text and would sort wrongly" in failure(program.format(reader(text)))
    assert ply(program.format(reader(text, ', schema_overrides={"x": str}'))).height in (1, 80)


@pytest.mark.parametrize("cells", [("$9.50", "$10"), ("9 %", "10 %"), ("03/04/2024", "04/03/2025")])
def test_values_that_stay_text_are_described_without_extremes(cells, reader, ply):
    text = "k,x\n" + "".join(f"r{n},{cells[n % 2]}\n" for n in range(80))
    described = ply(reader(text) + " |> describe()").select("column", "distinct", "min", "max")
    assert described.rows() == [("k", 80, "r0", "r9"), ("x", 2, None, None)]


def test_dates_that_a_late_row_settles_are_put_in_order(any_size, save, ply):
    save("a.csv", "d,n\n" + "03/04/2024,1\n" * 50 + "25/03/2024,2\n")
    assert ply('read_csv("a.csv") |> arrange(d)')["n"][0] == 2


def test_a_written_row_of_dashes_comes_back(ply):
    program = 'df {"a": ["---", "x"], "b": ["---", "y"]} |> write_csv("a.csv")\nread_csv("a.csv")'
    assert ply(program).rows() == [("---", "---"), ("x", "y")]


@pytest.mark.parametrize("start", [["0"], ["$-"], ["$.50"], ["$(5.00)"], ["5 %"], [""] * 60], ids=range(6))
def test_amounts_in_any_form_are_put_in_order_only_once_parsed(start, reader, failure):
    text = "k,x\n" + "".join(f"r,{cell}\n" for cell in [*start, "$10", "$9"])
    assert "would sort wrongly" in failure(reader(text) + " |> summarize(m = max(x))")


def test_the_cure_that_is_named_for_percentages_works(reader, ply, failure):
    call, cure = reader("k,x\na,10%\nb,9%\n"), 'parse_number(x.replace("%", ""))'
    assert cure in failure(f"{call} |> arrange(x)")
    assert ply(f"{call} |> arrange({cure})")["k"].to_list() == ["b", "a"]


GROUPS = "East,tea,1200.50\nEast,jam,300.25\n{0},1500.75\nWest,tea,800.10\nWest,jam,150.40\n{1},950.50\n"


@pytest.mark.parametrize(
    "rows",
    [
        GROUPS.format("East Total,", "West Total,") + "Grand Total,,2451.25\n",
        GROUPS.format(",", ",") + ",,2451.25\n",
        GROUPS.format(",Result", ",Result") + "Overall Result,,2451.25\n",
        GROUPS.format("East Ergebnis,", "West Ergebnis,"),
        GROUPS.format("Subtotal,", "Subtotal,") + "Total,,2451.25\n",
        GROUPS.format("Subtotal,", "West,jam,0\n" * 50 + "Subtotal,"),
    ],
    ids=range(6),
)
def test_subtotals_are_refused_with_a_cure_that_loses_no_row(rows, reader, ply, failure):
    assert "skip_footer=0, and then leave out the totals" in failure(reader("region,item,n\n" + rows))
    kept = ply(reader("region,item,n\n" + rows, ", skip_footer=0") + ' |> where(item in ["tea", "jam"])')
    assert kept["n"].sum() == pytest.approx(2451.25)


@pytest.mark.parametrize(
    ("rows", "height"),
    [
        ("a,x,12.50 EUR\nb,y,7.25 EUR\nSumme,,19.75 EUR\n", 2),
        ("2024-02-03,Rent,1211.25\nTotal,,1211.25\n", 1),
        ("2024-01-05,Pay,2500.15\n2024-01-15,Rent,-600.00\n2024-01-31,Closing balance,1900.15\n", 2),
    ],
    ids=range(3),
)
def test_other_totals_that_are_proved(rows, height, reader, ply):
    assert ply(reader("k,text,n\n" + rows)).height == height


def test_a_total_that_misses_the_last_row_is_refused(reader, failure):
    assert "line 5: this row is called a total" in failure(reader("k,n\nx,10.25\ny,20.50\nz,9.00\nTotal,30.75\n"))


def test_routine_warnings_of_a_glob_do_not_hide_another(save, ply):
    for month in range(11):
        save(f"{month:02}.csv", "k,n\nx,10.25\ny,20.50\nTotal,30.75\n")
    save("11.csv", "k,n\nShell,5\nEni,6\nTotal,7\n")
    ply('read_csv("*.csv")')
    assert "(and in 8 more)" in ply.warnings
    assert "11.csv, line 4: this row looks like a total" in ply.warnings


def test_a_number_cell_among_amounts_with_commas_keeps_its_value(reader, ply):
    call = reader('k,a\nx,1.125\ny,"1.300,50 €"\nz,"(7,50 €)"\n')
    found = ply(f'{call} |> select(a = parse_number(a, decimal=","))')["a"].to_list()
    assert found == [1.125 if "excel" in call else 1125, 1300.5, -7.5]
