from datetime import date
from decimal import Decimal

import polars as pl
import pytest

from tests.evaluation import columns, complaint, execute, table

T = {"g": ["b", "a", "b", None], "d": [2, 1, 1, 1], "x": [20, 5, None, 1]}
U = {"g": ["a", "b", "b", None, "c"], "v": [1, 2, 3, 4, 5]}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("mutate(y = x + 1, z = y * 2) |> select(z)", {"z": [42, 12, None, 4]}),
        ("mutate(y = x, x = 0) |> select(x, y)", {"x": [0] * 4, "y": T["x"]}),
        ("mutate(d = -d, n = row_number(), by=g, order=d) |> select(n)", {"n": [2, 1, 1, 1]}),
        ("mutate(`order` = 1) |> select(`order`) |> head(1)", {"order": [1]}),
        ("select(one = 1)", {"one": [1] * 4}),
        ("select(*['x', 'g']) |> tail(1)", {"x": [1], "g": [None]}),
        ("select(X) |> head(1)", {"X": [20]}),
        ("select(d = x, x = d) |> head(1)", {"d": [20], "x": [2]}),
        ("rename(d = x, x = d) |> head(1)", {"g": ["b"], "x": [2], "d": [20]}),
        ("rename(`^a.*$` = x, `*` = d) |> select(y = `^a.*$` + `*`) |> head(1)", {"y": [22]}),
        ("arrange(g, d, descending=True) |> select(x)", {"x": [20, None, 5, 1]}),
        ("arrange(-x) |> select(x)", {"x": [20, 5, 1, None]}),
        ("distinct(g, keep='none') |> select(x)", {"x": [5, 1]}),
        ("select(d) |> distinct()", {"d": [2, 1]}),
        ("group_by(d = d > 1) |> summarize(s = sum(d))", {"d": [True, False], "s": [2, 3]}),
        ("group_by(d) |> summarize(y = round(sum(round(x / 8, 1)) % 1.5, 2))", {"d": [2, 1], "y": [1.0, 0.7]}),
        ("mutate(y = lag(round(x / 8, 1)), by=d) |> select(y)", {"y": [None, None, 0.6, None]}),
        ("group_by(d) |> summarize(y = d * count())", {"d": [2, 1], "y": [2, 3]}),
        ("group_by(d) |> summarize(y = sum(d), n = sum(1))", {"d": [2, 1], "y": [2, 3], "n": [1, 3]}),
        ("group_by(d) |> summarize(y = sum(x > mean(x)))", {"d": [2, 1], "y": [0, 1]}),
        ("group_by(d) |> summarize(y = max(cumsum(x)))", {"d": [2, 1], "y": [20, 6]}),
        ("group_by(d) |> summarize(y = '+'.join(g.drop_nulls().implode()))", {"d": [2, 1], "y": ["b", "a+b"]}),
        ("summarize(x = mean(x), top = max(x), gap = top - x) |> select(top)", {"top": [20]}),
        ("where(False) |> summarize(s = sum(x), m = max(x), n = count())", {"s": [0], "m": [None], "n": [0]}),
        ("where(x == max(x), by=d) |> select(x)", {"x": [20, 5]}),
        ("where(row_number() == 1, by=g, order=desc(d)) |> select(x)", {"x": [20, 5, 1]}),
        ("mutate(r = rank(), order=d) |> select(r)", {"r": [4, 1, 1, 1]}),
        ("mutate(f = first(x), by=d, order=x) |> select(f)", {"f": [20, 1, 1, 1]}),
        ("select(y = min(x, d), z = max(x, 6))", {"y": [2, 1, 1, 1], "z": [20, 6, 6, 6]}),
        ("where(g in u['g'].head(1)) |> select(x)", {"x": [5]}),
        ("select(y = pl.when(d > 1).then(x).otherwise(0) + pl.col('d'))", {"y": [22, 1, 1, 1]}),
        ("select(y = x.fill_null(0).cast(float))", {"y": [20.0, 5.0, 0.0, 1.0]}),
        ("mutate(y = x.shift(), by=d) |> select(y)", {"y": [None, None, 5, None]}),
        ("select(y = x.sum().over(d))", {"y": [20, 6, 6, 6]}),
        ("mutate(y = (x - x.max()).abs().over(d) + sum(x)) |> select(y)", {"y": [26, 26, None, 30]}),
        ("mutate(t = sum(x), y = sum(x).over(d)) |> select(y, t)", {"y": [20, 6, 6, 6], "t": [26] * 4}),
        ("select(y = lag(x).over(d), n = pl.int_range(pl.len()))", {"y": [None, None, 5, None], "n": [0, 1, 2, 3]}),
        ("select(y = (v => (v - v.min()).abs().over('d'))(x))", {"y": [0, 4, None, 0]}),
        ("summarize(y = max(x.count().over(d)))", {"y": [2]}),
        ("select(y = pl.concat_list(x, d).list.eval(pl.element() * 2).list.sum()) |> head(1)", {"y": [44]}),
        ("select(y = {'a': 1, 'b': None}.get(g, 0.5), z = {}.get(g))", {"y": [None, 1, None, 0.5], "z": [None] * 4}),
        ("select(y = (n => n * 2)(d))", {"y": [4, 2, 2, 2]}),
        ("select(s = {'name': g, 'n': d}) |> select(y = s.name, z = s['n']) |> head(1)", {"y": ["b"], "z": [2]}),
        ("join(u, on=g) |> select(x, v)", {"x": [20, 20, 5, None, None], "v": [2, 3, 1, 2, 3]}),
        ("summarize(g = max(g)) |> join(u, on=g, how='full') |> select(v)", {"v": [2, 3, 1, 4, 5]}),
        ("join(u, on=g, how='anti') |> select(x)", {"x": [1]}),
        (
            "head(2) |> join(u, on=g, how='right') |> select(g, v)",
            {"g": ["b", "b", "a", None, "c"], "v": [2, 3, 1, 4, 5]},
        ),
        ("join(u, on = d == v, suffix='2') |> head(1)", {"g": ["b"], "d": [2], "x": [20], "g2": ["b"], "v": [2]}),
        ("join(u, on=g, how='semi', validate='m:m') |> select(d)", {"d": [2, 1, 1]}),
        ("head(1) |> concat(u |> head(1))", {"g": ["b", "a"], "d": [2, None], "x": [20, None], "v": [None, 1]}),
        ("pivot(names=d, values=x, fill=0)", {"g": ["b", "a", None], "2": [20, 0, 0], "1": [0, 5, 1]}),
        ("head(1) |> unpivot(d, x)", {"g": ["b", "b"], "name": ["d", "x"], "value": [2, 20]}),
        ("select(p = g.split('b')) |> explode(p)", {"p": ["", "", "a", "", "", None]}),
        ("join_asof(u, on = d == v, by=g) |> select(v)", {"v": [2, 1, None, None]}),
        ("join_asof(u |> drop(g), on = x == v, tolerance=2) |> select(v)", {"v": [None, 5, None, 1]}),
        ("check(count() == 4) |> check(count() < 3, by=g) |> select(d)", {"d": T["d"]}),
    ],
)
def test_results(steps, expected):
    found = columns(steps, T, u=pl.DataFrame(U), pl=pl)
    assert list(found.items()) == list(expected.items())


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("mutate(x = 1, y = x)", "overwrote"),
        ("mutate(y = 1, by=g)", "no window or aggregate"),
        ("mutate(order = 1)", "backticks"),
        ("where(x)", "takes booleans"),
        ("select(x, x = d)", "two columns named `x`"),
        ("rename(d = x)", "two columns named `d`"),
        ("group_by(g)", "must be followed by summarize"),
        ("group_by(g) |> mutate(y = 1)", "must be followed by summarize"),
        ("group_by(g) |> summarize(y = x)", "`x` isn't aggregated"),
        ("summarize(y = lag(x))", "needs an aggregate around it"),
        ("summarize(y = sum(max(x)))", "already an aggregate"),
        ("head(-1)", "at least 0"),
        ("join(u)", "on=g"),
        ("join(u, on = v == d)", "on = d == v"),
        ("join(u, on = d == v)", "both tables have `g`"),
        ("join(u |> drop(g), on = g == v)", "mixes text with an integer"),
        ("join(u, on=g, how='outer')", 'how="full"'),
        ("join(u, on=g, validate='m:1')", "right table has a duplicated key\n    g  (rows)\n    b  2"),
        ("join(u, on=g, validate='1:m')", "left table"),
        ("concat(u |> select(x = g))", "`x` mixes"),
        ("select(d, x) |> pivot(names=d, values=x)", "duplicate rows"),
        ("explode(g)", "split it first"),
        ("check(x > 1, 'too small')", "too small (2 rows)\n    x     g     d\n    null  b     1\n    1     null  1"),
        ("check(x > 1) |> head(0)", "2 rows"),
        ("where(False) |> check(count() > 0, 'empty')", "empty"),
        ("check(n_distinct(d) == count())", "n_distinct(d)  count()\n    2              4"),
        ("check(sum(x) > 9, by=g)", "2 groups"),
    ],
)
def test_mistakes_are_named(steps, words):
    assert words in complaint(steps, T, u=pl.DataFrame(U))


def test_a_warning_check_reports_and_passes_the_table_on(capsys):
    assert columns("check(d > 1, 'low', warn=True)", T) == T
    assert "low (3 rows)" in capsys.readouterr().err


@pytest.mark.parametrize("window", ["order=[a, b]", "by=a, order=[desc(a), desc(b)]", "by=a, order=[a, desc(b)]"])
def test_ties_in_a_window_keep_the_order_of_their_rows(window):
    found = table(f"mutate(n = row_number(), {window})", {"a": [1] * 99, "b": [1, 2, 3] * 33})
    assert all(group["n"].is_sorted() for group in found.partition_by("b"))


def test_samples():
    numbers = {"x": range(1000)}
    seeded = columns("sample(10, seed=1)", numbers)["x"]
    assert seeded == sorted(set(seeded)) == columns("sample(10, seed=1)", numbers)["x"]
    assert len(seeded) == 10
    assert seeded != columns("sample(10, seed=2)", numbers)["x"]
    names = execute("s = defer df t |> sample(10)\na = s |> select(x)\nb = s |> select(x)", t=numbers)
    assert names["a"].equals(names["b"])


def test_keys_of_different_types_match_by_value():
    left = pl.DataFrame({"k": [1, 2]}, schema={"k": pl.Int8})
    assert table("join(u, on=k)", left, u=pl.DataFrame({"k": [Decimal("2.0"), Decimal("1.4")]})).rows() == [(2,)]
    categories = pl.DataFrame({"g": ["a"]}, schema={"g": pl.Categorical})
    assert table("join(u, on=g)", categories, u=pl.DataFrame(U)).rows() == [("a", 1)]


def test_tables_take_their_types_from_all_rows():
    rows = [{"a": 1}] * 200 + [{"a": 2.5, "d": date(2024, 1, 1)}]
    assert table("tail(1)", rows).rows() == [(2.5, date(2024, 1, 1))]
    assert columns("head()", {"a": 1, "b": "x"}) == {"a": [1], "b": ["x"]}
    assert "table-shaped data, got int" in complaint("head()", 5)
    assert "different lengths" in complaint("head()", {"a": [1], "b": []})


def test_concat_matches_the_fields_of_structs_by_name():
    found = columns("concat(u)", {"s": [{"a": 1, "b": 2}, None]}, u=pl.DataFrame({"s": [{"c": 3, "a": 4}]}))
    assert found == {"s": [{"a": 1, "b": 2, "c": None}, None, {"a": 4, "b": None, "c": 3}]}


def test_join_asof_matches_nothing_to_nan():
    other = pl.DataFrame({"x": [0.0, 1.5, float("nan")], "v": [1, 2, 3]})
    found = columns("join_asof(u, on=x, direction='nearest')", {"x": [1.5, float("nan")]}, u=other)
    assert found["v"] == [2, None]


def test_pivot_keeps_a_column_named_like_a_pattern():
    found = columns("pivot(names=k, values=v)", {"^i$": [1, 2], "k": ["a", "a"], "v": [3, 4]})
    assert found == {"^i$": [1, 2], "a": [3, 4]}


@pytest.mark.parametrize(
    "steps",
    [
        "where(x > 1 and s.startswith('a'), x == max(x), by=g)",
        "mutate(one = 1, y = x * 2, x = year(day), n = row_number(), by=g, order=desc(d))",
        "arrange(desc(x), g) |> distinct(g) |> distinct() |> head(1) |> tail(1) |> sample(1, seed=1)",
        "rename(y = x) |> drop(g) |> check(y > 0)",
        "join(u, on=g) |> join(u, on = k == g, how='left') |> join(u, how='cross') |> join_asof(u, on=v)",
        "unpivot(x, y) |> explode(value) |> pivot(names=name, values=value)",
        "concat(df [])",
    ],
)
def test_a_table_of_no_columns_and_no_rows_has_any_column(steps):
    u = pl.DataFrame(U)
    assert columns(f"{steps} |> select(a, b = c + 1, one = 1)", [], u=u) == {"a": [], "b": [], "one": []}
    totals = columns(f"{steps} |> summarize(n = count(), s = sum(a), m = max(b))", [], u=u)
    assert totals == {"n": [0], "s": [0], "m": [None]}
    groups = columns(f"{steps} |> group_by(a, b = b > 1) |> summarize(s = sum(c))", [], u=u)
    assert groups == {"a": [], "b": [], "s": []}


def test_a_table_of_no_columns_on_the_right_of_a_join():
    for how in ("left", "full", "anti"):
        assert columns(f"join(df [], on=g, how='{how}')", T) == T
    for how in ("inner", "right", "semi"):
        assert columns(f"join(df [], on=g, how='{how}') |> select(x)", T) == {"x": []}
    assert columns("join(df u, on=g, how='full')", [], u=U) == U
    assert columns("join_asof(df [], on=d)", T) == T
    assert "no column `k`" in complaint("join(df [], on=k)", T)


def test_an_empty_table_that_has_columns_has_no_others():
    assert "no column `y`" in complaint("select(x) |> where(y > 1)", [])
    assert "check failed" in complaint("check(count() > 0)", [])


@pytest.mark.parametrize("how", ["right", "full"])
def test_a_join_has_room_for_a_column_named_like_its_working_one(how):
    left, right = {"k": [1], "j": [1], "k__right": [5]}, pl.DataFrame({"k": [1, 2], "i": [1, 2]})
    assert table(f'join(u, on=[k, j == i], how="{how}")', left, u=right).rows() == [(1, 1, 5, 1), (2, None, None, 2)]


@pytest.mark.parametrize(
    ("tolerance", "expected"),
    [
        ("0.29", [1, None, None]),
        ("0.499", [1, None, None]),
        ("decimal('0.5')", [1, 1, None]),
        ("2", [1, 1, 1]),
        ("float('inf')", [1, 1, 1]),
    ],
)
def test_a_tolerance_between_decimals_is_in_their_own_unit(tolerance, expected):
    steps = "select(k = decimal(k, 2)) |> join_asof(df {'k': [decimal('1.0')], 'v': [1]}, on=k, tolerance=%s)"
    assert columns(steps % tolerance, {"k": ["1.29", "1.5", "3"]})["v"] == expected


@pytest.mark.parametrize(("key", "tolerance"), [("k", "-1"), ("k", "float('nan')"), ("days(k)", "days(-1)")])
def test_a_tolerance_below_zero_is_refused(key, tolerance):
    steps = f"select(k = {key}) |> join_asof(t |> select(k = {key}), on=k, tolerance={tolerance})"
    assert "must be zero or more" in complaint(steps, pl.DataFrame({"k": [1]}))
