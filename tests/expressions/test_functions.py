"""What the comparison with DuckDB can't show: plain values, edges and mistakes."""

import hashlib
import math
from datetime import date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.evaluation import columns, complaint, execute, table, values

NAN, INF = math.nan, math.inf
OSLO = ZoneInfo("Europe/Oslo")
NIGHT = [datetime(2024, 10, 27, 2, 30), datetime(2024, 3, 31, 2, 30), datetime(2024, 7, 1)]


@pytest.mark.parametrize(
    ("expression", "given", "expected"),
    [
        ("sqrt(x)", [4, -1, 0], [2.0, NAN, 0.0]),
        ("sqrt(x)", [Decimal("2.25")], [1.5]),
        ("log(x)", [1.0, 0.0, -1.0, INF, NAN], [0.0, -INF, NAN, INF, NAN]),
        ("floor(log(x, 10))", [1000, 999, 10**15, 1], [3, 2, 15, 0]),
        ("log(x, 2)", [8.0, 0.0, NAN], [3.0, -INF, NAN]),
        ("exp(x)", [0, 1000, -1000], [1.0, INF, 0.0]),
        ("[floor(x), ceil(x)]", [Decimal("-1.50"), Decimal("2.00")], [[-2, -1], [2, 2]]),
        ("floor(x)", [2**62 + 1], [2**62 + 1]),
        ("round_half_up(x)", [0.5, 2.5, -2.5, 0.49999999999999994], [1, 3, -3, 0]),
        ("round_half_up(x, 2)", [1.005, -2.675, 1.0049, 1e300, INF, NAN], [1.01, -2.68, 1.0, 1e300, INF, NAN]),
        ("round_half_up(x, -1)", [25, -25, 24], [30, -30, 20]),
        ("round_half_up(x, -1)", [25.0, 24.9], [30.0, 20.0]),
        ("round_half_up(x, 1)", [Decimal("0.25"), Decimal("-0.25")], [Decimal("0.3"), Decimal("-0.3")]),
        ("cut(x, [0, 10])", [0.0, 0.5, 11.0, NAN], ["(-inf, 0]", "(0, 10]", "(10, inf]", None]),
        ("cut(x, [0, 9], ['out', 'in', 'out'], right=False)", [-1, 0, 9], ["out", "in", "out"]),
        ("cut(x, [date(2024, 1, 1)], ['old', 'new'])", [date(2024, 1, 2)], ["new"]),
        ("int(x, default=-1)", ["1", "1.5", " ", "n/a"], [1, -1, None, -1]),
        ("int(x, default=None)", [1.5, NAN, INF], [1, None, None]),
        ("float(x, default=0.0)", ["1.5", "x"], [1.5, 0.0]),
        ("decimal(x, 1, default=None)", ["1.5", "x"], [Decimal("1.5"), None]),
        ("parse_number(x, default=None)", ["$1,000", "1,5"], [1000.0, None]),
        ("date(x, default=date(2000, 1, 1))", ["2024-02-30", "03-04-24"], [date(2000, 1, 1)] * 2),
        ("datetime(x, default=None)", ["2024-01-02T03:04", "soon"], [datetime(2024, 1, 2, 3, 4), None]),
        ("parse_date(x, '%d/%m/%Y', default=None)", ["3/4/2024", "4/13/2024"], [date(2024, 4, 3), None]),
        ("months_between(date(2024, 1, 31), x)", [date(2024, 2, 29), date(2023, 12, 31), date(2024, 1, 1)], [1, -1, 0]),
        ("months_between(x, '2024-03-05')", [datetime(2024, 1, 5, 1), datetime(2024, 1, 5)], [1, 2]),
        ("date_range(x, '2024-01-02')", [date(2024, 1, 2), date(2024, 1, 3)], [[date(2024, 1, 2)], []]),
        ("len(date_range(x, date(2024, 1, 31), months(2)))", [date(2023, 9, 30), date(2024, 2, 1)], [3, 0]),
        ("len(date_range(x, x + days(1), every=hours(6)))", [date(2024, 1, 1)], [5]),
        ("len(date_range(x, '2024-04-01', hours(1)))", [datetime(2024, 3, 31, tzinfo=OSLO)], [24]),
        (
            "str(with_zone(x, 'Europe/Oslo', ambiguous='latest', non_existent='null')) if x.month != 3 else None",
            NIGHT,
            ["2024-10-27 02:30:00+01:00", None, "2024-07-01 00:00:00+02:00"],
        ),
        ("with_zone(to_zone(with_zone(x, 'UTC'), 'Asia/Kolkata'), None)", NIGHT[2:], [datetime(2024, 7, 1, 5, 30)]),
        ("md5(x)", ["", "é"], [hashlib.md5(text.encode()).hexdigest() for text in ("", "é")]),
        ("sha256(x)", [b"\xff"], [hashlib.sha256(b"\xff").hexdigest()]),
        ("to_json(x)", ['"é\n}'], ['"\\"é\\n}"']),
        ("to_json(x)", [{"a": [1.5, NAN], "d": date(2024, 1, 2)}], ['{"a":[1.5,null],"d":"2024-01-02"}']),
        ("from_json(x, int)", ["9007199254740993", '"7"', "2.0", "null", " "], [9007199254740993, 7, 2, None, None]),
        (
            "from_json(x, {'a': [float], 'b': {'c': bool}})",
            ['{"a": [1, 0.1], "z": 0}', '{"a": 2,\n"b": {"c": true}}'],
            [{"a": [1.0, 0.1], "b": None}, {"a": [2.0], "b": {"c": True}}],
        ),
    ],
)
def test_columns_records_and_plain_values_agree(expression, given, expected):
    assert repr(values(expression, x=given)) == repr(expected)
    rows = [{"x": each} for each in given]
    names = execute(
        f"plain = [{expression} for x in given_]\nrecords = seq rows |> map({expression})", given_=given, rows=rows
    )
    assert repr(names["plain"]) == repr(names["records"]) == repr(expected)


@pytest.mark.parametrize(
    "call",
    [
        *("sqrt(x)", "log(x, 2)", "exp(x)", "floor(x)", "round_half_up(x, 1)", "cut(x, [1])", "int(x, default=1)"),
        *("months_between(x, x)", "date_range(x, x)", "with_zone(x, 'UTC')", "to_zone(x, 'UTC')", "md5(x)"),
        *("to_json(x)", "from_json(x, [int])"),
    ],
)
def test_null_gives_null(call):
    assert values(call, x=[None]) == [None]
    assert execute(f"x = None\ny = {call}")["y"] is None


def test_aggregates_and_windows_of_no_values_and_of_lists():
    for call in ("var(x)", "corr(x, x)", "first(x, order=x)", "cummax(x)", "rolling_min(x, 1)"):
        assert values(call, x=[None]) == [None]
    found = execute("y = [var([1, 3]), corr([1, 2, 4], [2, 4, 8]) > 0.99, first([1, 2], order=[2, 1]), cummin([2, 1])]")
    assert found["y"] == [2.0, True, 2, [2, 1]]


def test_nan_is_treated_as_by_the_aggregates():
    x = [NAN, 1.0, NAN, None, 0.0]
    assert repr(values("cummax(x)", x=x)) == repr([NAN, 1.0, 1.0, 1.0, 1.0])
    assert repr(values("rolling_max(x, 2, min_rows=1)", x=x)) == repr([NAN, 1.0, 1.0, NAN, 0.0])
    assert repr(values("[var(x), corr(x, y)]", x=x, y=[1, 2, 3, 4, 5])) == repr([[NAN, NAN]])
    assert values("corr(x, y)", x=[0.1, 0.1, 0.1, 5.0], y=[1, 2, 3, None]) == [None]


def test_bands_sort_in_their_order():
    steps = "mutate(b = cut(x, [1, 2], ['low', 'mid', 'high'])) |> mutate(top = cummax(b)) |> arrange(b)"
    found = columns(steps, {"x": [2, 3, 1]})
    assert (found["b"], found["top"]) == (["low", "mid", "high"], ["high", "mid", "high"])


def test_a_value_or_column_named_like_a_function_hides_nothing_but_a_function_does():
    source = "exp = 2\nfloor = x => 'mine'\ny = df {'log': [1]} |> select(a = log(log) + exp(exp - 2), b = floor(1))"
    assert execute(source)["y"].rows() == [(1.0, "mine")]


def test_a_window_of_time_counts_ties_and_needs_no_sorted_rows():
    t = {"d": [date(2024, 1, n) if n else None for n in (8, 1, 0, 7, 7, 30)], "x": [100, 1, 5, 10, 20, None]}
    steps = (
        "mutate(a = rolling_sum(x, days(7)), b = rolling_sum(1, hours(25)), c = rolling_max(x, months(1), 2), order=d)"
    )
    found = columns(steps, t)
    assert found["a"] == [130, 1, None, 31, 31, None]
    assert found["b"] == [3, 1, None, 2, 2, 1]
    assert found["c"] == [100, None, None, 20, 20, 100]


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_a_day_in_a_window_has_24_hours(unit):
    times = pl.Series([datetime(2024, 3, 30, 12, tzinfo=OSLO), datetime(2024, 3, 31, 12, tzinfo=OSLO)])
    t = {"t": times.dt.cast_time_unit(unit), "x": [Decimal("0.10"), Decimal("0.20")]}
    assert columns("mutate(x = rolling_sum(x, days(1)), order=t)", t)["x"] == [Decimal("0.10"), Decimal("0.30")]
    assert columns("mutate(x = rolling_min(x, hours(23)), order=t)", t)["x"] == t["x"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("lag(int(s)) if s != 'x' else -1", [None, -1, None, 3]),
        ("lag(int(s)) if lag(s) != 'x' else -1", [-1, 1, -1, 3]),
        ("-1 if s == 'x' else cumsum(int(s))", [1, -1, 4, 8]),
        ("lead(int(s)) if s == '3' else None", [None, None, 4, None]),  # an excluded row's good value still counts
        ("sum(int(s)) if all(s.isdigit()) else 0", [0, 0, 0, 0]),
        ("s != 'x' and max(int(s)) == int(s)", [False, False, False, True]),
        ("(cummax(s.cast(int)) if int(s) > 1 else 0) if s.isdigit() else -1", [0, -1, 3, 4]),
    ],
)
@pytest.mark.parametrize("options", ["", ", by=g", ", by=g, order=n"])
def test_a_condition_shields_a_window_from_the_rows_that_it_excludes(expression, expected, options):
    t = {"s": ["1", "x", "3", "4"], "g": [0] * 4, "n": [1, 2, 3, 4]}
    assert columns(f"mutate(y = {expression}{options})", t)["y"] == expected


def test_a_condition_shields_only_the_groups_that_it_excludes():
    t = {"s": ["1", "x", "3"], "g": [0, 1, 0]}
    assert columns("group_by(g) |> summarize(y = sum(int(s)) if g == 0 else None)", t)["y"] == [4, None]
    assert "can't read 'x'" in complaint("group_by(g) |> summarize(y = sum(int(s)) if g == 1 else None)", t)
    assert "can't read 'x'" in complaint("mutate(y = lag(int(s)) if g >= 0 else None)", t)


@pytest.mark.parametrize("make", [np.array, pl.Series, pd.Series])
def test_an_array_is_a_column(make):
    t, a = {"x": [3, 1, 2], "g": [0, 1, 0]}, make([10, 20, 30])
    steps = "arrange(x) |> mutate(p = a, q = a * x, r = sum(x * a), s = lag(a), u = x if a > 15 else 0, by=g)"
    found = table(f"{steps} |> where(x > 1) |> select(p, q, r, s, u)", t, a=a)
    assert found.rows() == [(20, 40, 130, None, 2), (30, 90, 130, 20, 3)]
    assert columns("arrange(x) |> where(a > 15) |> summarize(n = sum(x), m = len(a))", t, a=a) == {"n": [5], "m": [3]}
    assert "array is 1, but that of the table is 3" in complaint("mutate(p = x + a)", t, a=make([1]))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("mutate(y = sqrt(s))", "sqrt takes a number, not text"),
        ("mutate(y = log(n, 1))", "other than 1"),
        ("mutate(y = floor(n * 1e30))", "can't convert"),
        ("mutate(y = corr(n, s))", "corr takes a number, not text"),
        ("mutate(y = ntile(0))", "at least 1"),
        ("mutate(y = cut(n, [2, 1]))", "greater than the one before"),
        ("mutate(y = cut(n, [1, 2], ['a']))", "needs 3 labels"),
        ("mutate(y = int(s, default=0.5))", "default= must be an integer"),
        ("mutate(y = float(int(s), default=0))", "as an integer"),
        ("mutate(y = date(n, 13, 1, default=None))", "default= is for"),
        ("mutate(y = md5(n))", "md5 takes text"),
        ("mutate(y = from_json(s, [int]))", "can't read '1],[2' as JSON"),
        ("mutate(y = from_json(str(n / 2), int))", "can't read '0.5' as an integer"),
        ("mutate(y = from_json(str(n), {'a': int}))", "where an object was expected"),
        ("mutate(y = from_json(s, {'a': date}))", "read a date as str first"),
        ("mutate(y = to_zone(at, 'UTC'))", "with_zone"),
        ("mutate(y = with_zone(at, 'Europe/Olso'))", "Europe/Oslo"),
        ("mutate(y = with_zone(at, 'Europe/Oslo'))", "ambiguous"),
        ("mutate(y = with_zone(with_zone(at, 'UTC'), 'Asia/Tokyo'))", "to_zone"),
        ("mutate(y = date_range(at, at, every=1))", "days(7)"),
        ("mutate(y = date_range('2000-01-01', '2024-01-01', seconds(1)))", "the most is 10,000,000"),
        ("mutate(y = rolling_sum(n, days(7)))", "needs order="),
        ("mutate(y = rolling_sum(n, days(7)), order=desc(at))", "going up"),
        ("mutate(y = rolling_sum(n, days(7)), order=n)", "not an integer"),
        ("mutate(y = rolling_sum(n, days(0)), order=at)", "longer than nothing"),
        ("mutate(y = rolling_sum(n * 2**61 + 2**61, days(999)), order=at)", "overflow"),
    ],
)
def test_mistakes_are_named(steps, message):
    assert message in complaint(steps, {"n": [1, 2], "s": ["1],[2", "[]"], "at": NIGHT[::2]})


def test_a_list_keeps_the_lists_in_it():
    assert values("[x, [3], None]", x=[[1, 2]]) == [[[1, 2], [3], None]]
    assert values("[[x], [x, x]]", x=[1]) == [[[1], [1, 1]]]
    assert values("[1, 2.5]", x=[1, 2]) == [[1.0, 2.5]] * 2


def test_a_lookup_gives_lists_but_no_columns():
    assert values("{'a': [1], 'b': [2, 3]}.get(x)", x=["b", "c", "a"]) == [[2, 3], None, [1]]
    assert "must be plain" in complaint("select(y = {'a': x}.get(x))", {"x": ["a"]})


def test_blank_text_is_a_null_decimal_outside_a_table_too():
    assert execute("found = [decimal(''), decimal(' ', 2)]")["found"] == [None, None]
