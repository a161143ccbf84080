"""One expression has one meaning: inline or in a macro, and for a plain value, an array or a column."""

from datetime import date, datetime, timedelta
from itertools import product
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.evaluation import columns, complaint, execute, values

OSLO = ZoneInfo("Europe/Oslo")
SALES = {"g": ["a", "a", "b"], "p": [10, 20, 30], "q": [1, 3, 2], "s": ["x", None, "yz"], "f": [True, False, True]}


def outcome(source, **variables):
    try:
        return execute(source, **variables)["r"].to_dict(as_series=False)
    except (TypeError, NameError):
        return "refused"


def combined(parts):
    two = st.tuples(parts, parts)
    return st.one_of(
        two.map("({0[0]} * {0[1]})".format),
        two.map("({0[0]} - {0[1]})".format),
        two.map("max({0[0]}, {0[1]})".format),
        two.map("({0[0]} if {0[1]} > 2 and f else 7)".format),
    )


ROWS = st.recursive(st.sampled_from(["p", "q", "len(s)", "lag(q)"]), combined, max_leaves=3)
AGGREGATES = st.tuples(st.sampled_from(["sum({})", "mean({})", "({}).max()", "first(p, order=desc({}))"]), ROWS)
GROUPS = st.recursive(AGGREGATES.map(lambda pair: pair[0].format(pair[1])) | st.just("q"), combined, max_leaves=3)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(GROUPS, st.sampled_from(["q = sum(q), f = any(f)", "q = mean(q), p = max(p), s = count(), f = all(f)"]))
def test_a_macro_reads_summaries_and_inputs_as_its_body_would_inline(body, earlier):
    verb = f"r = df t |> group_by(g) |> summarize({earlier}, y = {{}})"
    inline = outcome(verb.format(body), t=SALES)
    assert inline != "refused"
    assert outcome(f"m = (p, q, s, f) => {body}\n" + verb.format("m(p, q, s, f)"), t=SALES) == inline


def test_summaries_in_macros():
    found = execute(
        """
total = x => sum(x)
weighted = (p, q) => total(p * q) / total(q)
both = (a, b) => sum(a > 1 and b)
r = df t |> group_by(g) |> summarize(q = sum(q), f = sum(f), a = total(p * q), p = weighted(p, q), b = both(q, f))
""",
        t=SALES,
    )
    assert found["r"].drop("g").rows() == [(4, 1, 70, 17.5, 0), (2, 1, 60, 30.0, 1)]


def test_python_code_may_calculate_with_a_summary_but_not_aggregate_it():
    assert columns("summarize(q = sum(q), y = h(q))", SALES, h=lambda x: x.abs())["y"] == [6]
    assert "another name" in complaint("summarize(q = sum(q), y = h(q))", SALES, h=lambda x: x.sum())


@pytest.mark.parametrize(
    "body", ["g.upper() if isinstance(g, str) else g", "0 if type(g) == int else g", "callable(g)"]
)
def test_a_builtin_cant_look_at_a_whole_column_in_a_macro_either(body):
    assert outcome(f"r = df t |> select(y = {body})", t=SALES) == "refused"
    assert outcome(f"m = g => {body}\nr = df t |> select(y = m(g))", t=SALES) == "refused"


@pytest.mark.parametrize(
    "expression",
    [
        *("x + days(1)", "hours(24) + x", "x - hours(30)", "x + minutes(45) - x", "(y - x) / hours(1)", "x < y"),
        *("x == y", "x + months(1)", "x - months(1)", "trunc(x, 'week')", "trunc(x, 'day')", "date_range(x, y)"),
        *("date_range(x, y, days(2))", "date_range(x, y, hours(13))", "to_zone(x, 'America/Lima') + days(1)"),
    ],
)
def test_times_in_a_zone(expression):
    starts = [(3, 30, 12, 0), (3, 30, 2, 30), (3, 31, 12, 0), (10, 26, 2, 30), (10, 27, 2, 30), (9, 27, 2, 30)]
    pairs = [(x, x + timedelta(days=3)) for x in (datetime(2024, *each, tzinfo=OSLO) for each in starts)]
    pairs += [(pairs[4][0], pairs[4][0].replace(fold=1)), (datetime(2024, 11, 27, 2, 30, tzinfo=OSLO),) * 2]
    xs, ys = map(list, zip(*pairs, strict=True))

    def spelt(value):
        return list(map(spelt, value)) if isinstance(value, list) else str(value)

    ours = "[(to_zone(x, 'Europe/Oslo'), to_zone(y, 'Europe/Oslo')) for x, y in pairs]"
    plain = execute(f"r = [{expression} for x, y in {ours}]", pairs=pairs)["r"]
    assert spelt(plain) == spelt(values(expression, x=xs, y=ys))


def test_a_day_is_24_hours_but_a_range_of_days_follows_the_clock():
    noon, midnight = datetime(2024, 3, 30, 12, tzinfo=OSLO), datetime(2024, 3, 30, tzinfo=OSLO)
    found = columns("select(a = start + days(1), b = x + days(1))", {"x": [noon]}, start=noon)
    assert found["a"] == found["b"] == [datetime(2024, 3, 31, 13, tzinfo=OSLO)]
    days = [midnight + timedelta(days=n) for n in range(4)]
    assert values("date_range(x, y)", x=days[:1], y=days[-1:]) == [days]


@pytest.mark.parametrize("function", ["date", "datetime"])
def test_dates_in_text(function):
    days = ["2024-01-05", "20240105", "2024-1-5", "2024-02-30", "2024-W01-5", "24-01-05", "2024-01", "202401"]
    times = ["", "T10", " 10:15", "T1015", "T101530", " 10:15:30.25", "T10:15:30,5", " 25:00", "x10:15", " 10:15 AM"]
    texts = list(map("".join, product(days, times)))
    expression = f"{function}(x, default=None)"
    plain = execute(f"r = [{expression} for x in texts]", texts=texts)["r"]
    assert dict(zip(texts, values(expression, x=texts), strict=True)) == dict(zip(texts, plain, strict=True))
    assert values(f"date({function}(x))", x=days[:3]) == [date(2024, 1, 5)] * 3


@pytest.mark.parametrize("expression", ["int(x, default=None)", "float(x, default=None)"])
def test_numbers_in_text(expression):
    texts = ["1_000", "1_0_0_0", "1__0", "_1", "1_", "+1", "-0", "1_0.5_0", "1e3", ".5", "5.", "0x10", "1,000", "inf"]
    assert values(expression, x=texts) == execute(f"r = [{expression} for x in texts]", texts=texts)["r"]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-(10**17), 10**17), min_size=20, max_size=20), st.integers(-2, 6), st.integers(1, 2))
def test_rounding_half_up(digits, places, extra):
    numbers = [float(f"{each}5e{-places - extra}") for each in digits] + [12345678901234.125, 1e15 + 0.5]
    expression = f"round_half_up(x, {places})"
    assert values(expression, x=numbers) == execute(f"r = [{expression} for x in xs]", xs=numbers)["r"]


def test_a_narrow_float_counts_as_it_is_spelt():
    assert values("round_half_up(x, 2)", pl.Float32, x=[1.005, 2.675, 0.285]) == [1.01, 2.68, 0.29]


def test_json_numbers_keep_their_digits_as_text():
    texts = [
        '{"a": 1.10, "b": [0.1234567890123456789012, "x\\" 1.50"], "n": 2.0, "z": "3.0"}',
        '{"a": 1, "n": 7}',
        None,
    ]
    expected = [
        {"a": "1.10", "b": ["0.1234567890123456789012", 'x" 1.50'], "n": 2},
        {"a": "1", "b": None, "n": 7},
        None,
    ]
    expression = 'from_json(x, {"a": str, "b": [str], "n": int})'
    assert values(expression, x=texts) == execute(f"r = [{expression} for x in xs]", xs=texts)["r"] == expected


@pytest.mark.parametrize("make", [np.array, lambda x: pl.Series(np.array(x)), pd.Series])
@pytest.mark.parametrize("body", ["v + v", "10 // v", "-v", "v * v - 1", "1 / v", "7 % v", "v ** 2", "p + v * 2"])
def test_arrays(make, body):
    found = execute(
        f"m = (v, p) => {body}\n"
        f"r = df t |> mutate(k = a) |> select(x = {body.replace('v', 'a')}, y = m(a, p), z = m(k, p))",
        t=SALES,
        a=make(np.array([200, 0, 2], dtype=np.uint8)),
    )["r"]
    assert found["x"].to_list() == found["y"].to_list() == found["z"].to_list()


def test_arrays_overflow_and_keep_their_own_length_and_nulls():
    assert "overflow" in complaint("select(y = a * 4)", SALES, a=np.array([2**62] * 3))
    assert columns("select(y = p in a * 10)", SALES, a=np.array([1, 3]))["y"] == [True, False, True]
    assert columns("select(y = a)", SALES, a=np.array([1, None, 3]))["y"] == [1, None, 3]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("select(c = max(c, 'mid'))", ["mid", "mid", "hi"]),
        ("select(c = min(c, 'mid'))", ["lo", "mid", "mid"]),
        ("mutate(m = 'mid') |> where(c >= m)", ["mid", "hi"]),
        ("mutate(c = coalesce(c, 'lo')) |> arrange(c)", ["lo", "mid", "hi"]),
        ("mutate(c = c if p > 10 else 'any') |> arrange(c)", ["mid", "hi", "any"]),
        ("join(df {'c': ['hi', 'lo', 'other']}, on=c, how='left') |> arrange(c)", ["lo", "mid", "hi"]),
        ("join(df {'c': ['hi', 'lo', 'other']}, on=c) |> arrange(c)", ["lo", "hi"]),
        ("join(df {'m': ['mid']}, on = c >= m)", ["mid", "hi"]),
    ],
)
def test_labels_keep_their_order(steps, expected):
    assert columns(f"mutate(c = cut(p, [10, 20], ['lo', 'mid', 'hi'])) |> {steps}", SALES)["c"] == expected


@pytest.mark.parametrize(
    "item",
    [
        *("c: coalesce(c, 0)", "c: 0 if c is None else c", "c: c.upper()", "c + '_n': c is None", "c + '_n': c == 0"),
        *("c + '_n': coalesce(c, q)", "c + '_n': 1 if c is None else 0"),
    ],
)
def test_a_forgotten_col(item):
    assert "col(c)" in complaint(f"mutate(**{{{item} for c in ['p']}})", SALES)


def test_names_may_still_be_tested_and_used_as_text():
    steps = (
        "mutate(**{k: 0 if c is None else col(c) for k, c in [('a', None), ('b', 'p')]}, **{'of_' + c: c for c in 'q'})"
    )
    assert columns(f"{steps} |> select(a, b, of_q) |> head(1)", SALES) == {"a": [0], "b": [10], "of_q": ["q"]}
