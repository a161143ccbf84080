from datetime import date

import numpy as np
import polars as pl
import pytest

from tests.evaluation import columns, complaint, execute

T = {"x": [1, None, 3], "s": ["a", "b", "c"], "d": [date(2024, 1, 31)] * 3}


@pytest.mark.parametrize(
    ("body", "name", "expected"),
    [
        ("coalesce(v, 0)", "x", [1, 0, 3]),
        ("v - mean(v)", "x", [-1, None, 1]),
        ("lag(v)", "x", [None, 1, None]),
        ("like(v, 'a%')", "s", [True, False, False]),
        ("date(year(v), 1, 1)", "d", [date(2024, 1, 1)] * 3),
    ],
)
def test_the_programs_function_may_pass_a_column_to_the_languages(body, name, expected):
    result = execute(f"f = v => {body}\nr = df t |> mutate(y = f({name}))", t=T)["r"]
    assert result["y"].to_list() == expected


def test_a_numpy_number_on_the_left():
    found = columns("select(a = n < x, b = n / (x - 1), c = np.square(x))", T, n=np.int64(2), np=np)
    assert found == {"a": [False, None, True], "b": [None, None, 1.0], "c": [1, None, 9]}


def test_a_table_named_like_a_column_is_the_table_where_only_that_fits():
    found = columns('select(a = x in x["id"], b = x + x.height)', T, x=pl.DataFrame({"id": [3, 4]}))
    assert found == {"a": [False, None, True], "b": [3, None, 5]}


def test_aggregates_of_another_tables_column_skip_nulls():
    found = columns('select(y = max(u["x"]) + sum(u["x"]))', T, u=pl.DataFrame(T))
    assert found == {"y": [7] * 3}


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("clean(s)", "Polars expression, which has no `strip`"),
        ("np.where(x > 1, 1, 0)", "whole column"),
        ("x.isna()", "x is None"),
        ("s.contains('a')", "x.str.contains"),
        ("s % x", "f-string"),
    ],
)
def test_mistakes_are_named(expression, words):
    assert words in complaint(f"select(y = {expression})", T, np=np, clean=lambda text: text.strip())


def test_a_guard_holds_inside_a_polars_window():
    t = {"g": [1, 1, 1], "s": ["1", "x", "2"]}
    found = columns("mutate(y = (int(s) if s.isdigit() else 0).cum_sum(), by=g)", t)
    assert found["y"] == [1, 1, 3]
