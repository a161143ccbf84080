import math

import polars as pl
import polars.selectors as cs
import pytest

from tests.evaluation import columns, complaint

FLOATS = {"i": [0, 1, 2, 3, 4, 5], "f": [math.nan, 1.0, None, math.inf, -math.nan, -2.0], "g": [1] * 6}
T = {"g": [1, 1, 2], "x": [1, 2, None]}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("arrange(f)", [5, 1, 3, 0, 4, 2]),
        ("arrange(desc(f))", [3, 1, 5, 0, 4, 2]),
        ("arrange(g, f, descending=True) |> head(2)", [3, 1]),
        ("mutate(i = rank(f))", [4, 2, None, 3, 4, 1]),
        ("mutate(i = rank(desc(f)), by=g)", [4, 2, None, 1, 4, 3]),
        ("mutate(i = row_number(), by=g, order=desc(f))", [4, 2, 6, 1, 5, 3]),
        ("mutate(i = rank(), order=[desc(g), desc(f)])", [4, 2, 6, 1, 4, 3]),
    ],
)
def test_nan_comes_after_every_number(steps, expected):
    assert columns(steps, FLOATS)["i"] == expected


def test_a_median_over_nan_is_nan():
    found = columns("group_by(i < 2 and i > 0) |> summarize(m = median(f), q = quantile(f, 0))", FLOATS)
    assert repr([found["m"], found["q"]]) == "[[nan, 1.0], [nan, 1.0]]"


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("mutate(m = x - mean(x), y = pl.sum_horizontal(pl.all()))", [1.5, 3.5, 2]),
        ("mutate(y = pl.sum_horizontal(cs.numeric()) + row_number(), by=g * 100)", [3, 5, 3]),
        ("mutate(y = row_number(), order=desc(pl.sum_horizontal(pl.all())))", [2, 1, 3]),
        ("mutate(y = count(), by=pl.any_horizontal(pl.all().is_null()))", [2, 2, 1]),
        ("where(x == max(x) or pl.any_horizontal(pl.all().is_null())) |> select(y = g)", [1, 2]),
        ("select(y = pl.sum_horizontal(pl.all()), m = max(x))", [2, 3, 2]),
        ("select(y = pl.int_range(pl.len()), m = max(x))", [0, 1, 2]),
        ("group_by(g) |> summarize(y = sum(pl.sum_horizontal(pl.col('^[gx]$'))))", [5, 2]),
        ("mutate((pl.all() * 2).name.suffix('2')) |> select(y = x2)", [2, 4, None]),
        ("group_by(g) |> summarize(pl.exclude('g').max().name.prefix('top_')) |> select(y = top_x)", [2, None]),
        ("select(y = pl.nth(1) + 1)", [2, 3, None]),
    ],
)
def test_a_selector_sees_the_tables_columns_and_no_others(steps, expected):
    assert columns(steps, T, pl=pl, cs=cs)["y"] == expected


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("check(pl.all_horizontal(pl.all().is_not_null()), 'nulls')", "nulls (1 row)"),
        ("check(count() > 0 and pl.all_horizontal(cs.numeric() > 0), 'nulls', by=g)", "nulls (1 row)"),
        ("check(pl.nth(1) is not None, 'nulls')", "nulls (1 row)"),
        ("check(pl.int_range(pl.len()) < 1, 'rows')", "rows (2 rows)"),
        ("check(pl.Series([True, False, True]), 'rows')", "rows (1 row)"),
        ("where(cs.numeric() > 1)", "several columns"),
        ("check(cs.string() is not None)", "no columns"),
        ("summarize(m = mean(cs.numeric()))", "several columns"),
        ("summarize(y = pl.sum_horizontal(pl.all()))", "aggregate"),
    ],
)
def test_selectors_hide_no_bad_row_or_mistake(steps, words):
    assert words in complaint(steps, T, pl=pl, cs=cs)
