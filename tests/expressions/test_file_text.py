"""`parse_number` and `parse_date` give one result, however their table was computed."""

import datetime as dt
import re

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pyplyne import Pipeline, run_file, to_python
from pyplyne.formats.delimited import survey
from tests.evaluation import execute
from tests.project import Project

NUMBER, DATE = 'parse_number(m, decimal=",")', 'parse_date(m, "%m.%d.%Y")'
REFUSAL = "can't be applied"
# Each leaves the rows of `m` and `k` as they are.
STEPS = [
    "{t} |> distinct()",
    "{t} |> distinct(k)",
    "{t} |> where(k >= 0) |> arrange(k) |> tail(99)",
    "{t} |> rename(n = m) |> select(k, m = n)",
    "{t} |> group_by(m, k) |> summarize(n = count()) |> drop(n)",
    "{t} |> group_by(k) |> summarize(m = first(m))",
    "{t} |> select(k) |> join({t}, on=k)",
    '{t} |> join({t} |> select(k), on=k, how="full")',
    "{t} |> where(k < 1) |> concat({t} |> where(k >= 1), {t} |> select(k) |> head(0))",
    "{t} |> check(k >= 0)",
    "cache {t}",
    "defer {t}",
    "df collect({t})",
    "df [{t}][0]",
]
numbers = st.lists(st.sampled_from(["7", "950", "1.234", "2.000", "-1.005", "999.999", "1500"]), min_size=1, max_size=4)
dates = st.lists(st.sampled_from(["01.02.2024", "3.4.2024", "12.11.1999"]), min_size=1, max_size=3)


@pytest.fixture
def check(project, monkeypatch):
    """Checks the column `d`, or the refusal, in a planned run and in plain execution."""
    monkeypatch.chdir(project.folder)

    def check(source, expected, **files):
        project.write(f"{source}\nr", **files)
        if expected == REFUSAL:
            assert re.search(f"(?s)p.ply:.*{REFUSAL}.*schema_overrides=", project.run("-t", "r", exit=1).stderr)
            with pytest.raises(Exception, match=REFUSAL):
                run_file("p.ply")
        else:
            assert Pipeline.load("p.ply").run(["r"])["r"]["d"].to_list() == expected
            assert run_file("p.ply").result["d"].to_list() == expected

    return check


@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    column=st.tuples(st.just(NUMBER), numbers) | st.tuples(st.just(DATE), dates),
    steps=st.lists(st.tuples(st.sampled_from(STEPS), st.booleans()), max_size=4),
    warmed=st.integers(0, 4),
)
def test_one_result_through_any_verbs_prints_and_cache_states(tmp_path_factory, monkeypatch, column, steps, warmed):
    (call, texts), project = column, Project(tmp_path_factory.mktemp("notations"))
    monkeypatch.chdir(project.folder)
    lines = ['t0 = read_csv("d.csv")']
    for number, (step, prints) in enumerate(steps):
        lines += [f"t{number + 1} = {step.format(t=f't{number}')}", f"print(t{number + 1})" * prints]
    source = "\n".join([*lines, f"r = df t{len(steps)} |> select(d = str({call}))", "r"])
    project.write(source, d_csv="k,m\n" + "".join(f"{k},{text}\n" for k, text in enumerate(texts)))
    if call == NUMBER:
        expected = [{"d": str(float(text.replace(".", "")))} for text in texts]
    else:
        expected = [{"d": str(dt.datetime.strptime(text, "%m.%d.%Y").date())} for text in texts]
    project.run("-t", f"t{min(warmed, len(steps))}")
    assert project.value("r") == project.value("r", "--no-cache") == run_file("p.ply").result.to_dicts() == expected
    exec(to_python(source.removesuffix("\nr")), exported := {})
    assert exported["r"].to_dicts() == expected


@pytest.mark.parametrize(
    ("texts", "call", "expected"),
    [
        ("1.234|(2.500)| 3 |NA", NUMBER, [1234, -2500, 3, None]),
        ("12|13", NUMBER, [12, 13]),
        ("1,5|1.234,5", NUMBER, [1.5, 1234.5]),
        ("1,234|5", 'parse_number(m, decimal=".")', [1234, 5]),
        ("1.5|1.234", NUMBER, REFUSAL),
        ("2|2.000", NUMBER, REFUSAL),
        ("1500|1,234", NUMBER, REFUSAL),
        ("1.234|2.500", 'parse_number(m + 0, decimal=",")', REFUSAL),
        ("5 Apr 2024|6 May 2024", 'parse_date(m, "%d %b %Y")', [dt.date(2024, 4, 5), dt.date(2024, 5, 6)]),
        ("5 April 2024", 'parse_date(m, "%d %B %Y")', [dt.date(2024, 4, 5)]),
        ("2024-04-05T10:00:00Z", 'parse_date(m, "%Y-%m-%dT%H:%M:%SZ")', [dt.datetime(2024, 4, 5, 10)]),
        ("2024-04-05 00:30+02:00", 'hour(parse_date(m, "%Y-%m-%d %H:%M%z"))', [22]),
        ("2024-04-05 00:30+02:00", 'hour(parse_date(m, "%Y-%m-%d %H:%M%:z"))', [22]),
        ("2024-04-05T00:30:00+02:00", 'hour(parse_date(m, "%+"))', [22]),
        ("02.03.2024 00:30+02:00", 'parse_date(m, "%m.%d.%Y %H:%M%z")', REFUSAL),
        ("01.02.2024|2024-03-04", DATE, REFUSAL),
        ("2024-03-04", 'parse_date(m + days(1), "%Y-%m-%d")', [dt.date(2024, 3, 5)]),
        ("01.02.2024", 'parse_date(m + days(1), "%m.%d.%Y")', REFUSAL),
    ],
)
def test_a_notation_is_used_or_the_option_is_refused(check, texts, call, expected):
    rows = "".join(f'1,"{text}"\n' for text in texts.split("|"))
    check(f'r = read_csv("d.csv") |> select(d = {call})', expected, d_csv="k,m\n" + rows)


@pytest.mark.parametrize(
    ("usual", "late", "call", "expected"),
    [
        ("12", "1,234", NUMBER, [12, 1.234]),
        ("1.234", "2.000", NUMBER, [1234, 2000]),
        ("1.234", "2.5", NUMBER, REFUSAL),
        ("01.02.2024", "2024-03-04", DATE, REFUSAL),
    ],
)
def test_a_late_row_counts_as_one_in_the_sample_does(check, monkeypatch, usual, late, call, expected):
    monkeypatch.setattr(survey, "SAMPLE_BYTES", 64)
    rows = "k,m\n" + f"1,{usual}\n" * 200 + f'1,"{late}"\n'
    check(f'r = read_csv("d.csv") |> select(d = {call}) |> distinct()', expected, d_csv=rows)


@pytest.mark.parametrize(
    "steps",
    [
        "u = t.with_columns(k=2)",
        't.replace_column(1, t["m"] * 2)\nu = t',
        'u = t |> write_parquet("t.parquet") |> head(0) |> concat(read_parquet("t.parquet"))',
        'u = t |> concat(read_csv("other.csv"))',
    ],
)
def test_values_from_elsewhere_have_no_notation(check, steps):
    source = f't = read_csv("d.csv")\n{steps}\nr = df u |> select(d = {NUMBER})'
    check(source, REFUSAL, d_csv="k,m\n1,1.234\n1,2\n", other_csv="k,m\n1,2.000\n")


@pytest.mark.parametrize(("text", "call"), [("1.234", NUMBER), ("01.02.2024", DATE)])
def test_a_single_value_has_no_notation(check, text, call):
    check(f'r = read_csv("d.csv") |> to_rows() |> map({call})', REFUSAL, d_csv=f"k,m\n1,{text}\n")


def test_sheets_and_json_tell_text_from_numbers(check):
    pl.DataFrame({"m": ["1.234", "5"], "n": [1.234, 5]}).write_excel("d.xlsx")
    source = 't = {}\nprint(t)\nr = t |> distinct() |> select(d = parse_number({}, decimal=","))'
    check(source.format('read_excel("d.xlsx")', "m"), [1234, 5])
    check(source.format('read_excel("d.xlsx")', "n"), [1.234, 5])
    records = '[{"m": "1.234", "n": 1.234}, {"m": 5, "n": 5}]'
    check(source.format('read_json("d.json")', "m"), [1234, 5], d_json=records)
    check(source.format('read_json("d.json")', "n"), [1.234, 5])


@pytest.mark.parametrize("cells", [("$9.50", "$10"), ("9%", "10%"), ("03/04/2024", "04/03/2025")])
@pytest.mark.parametrize("use", ['v > "5"', '"5" <= v', "k < v", 'max(v, "5")', "min([k, v])"])
def test_values_that_stay_text_are_not_compared_for_order(cells, use, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("k,v\na,{}\nb,{}\n".format(*cells))
    with pytest.raises(TypeError, match="`v` is text and would sort wrongly"):
        execute(f"r = read_csv(path) |> select(y = {use})", path=path)
    as_text = f'r = read_csv(path, schema_overrides={{"v": str}}) |> select(y = {use})'
    assert execute(as_text, path=path)["r"].height == 2
    assert execute("r = read_csv(path) |> where(v == cell)", path=path, cell=cells[0])["r"].height == 1
