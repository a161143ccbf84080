"""Rewrites that work key by key give the rows of plain execution, in its order, on data full of ties and gaps."""

from datetime import date
from decimal import Decimal
from random import Random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from pyplyne import Pipeline, run_file
from pyplyne.plan import thresholds
from pyplyne.plan.rewrites import Rewrite
from tests.properties.shortcuts import watched

CELLS = {
    "k": [*range(6), None],
    "s": ["ash", "elm", "a rather long piece of text", "", None],
    "v": [*range(-3, 5), None],
    "x": [0.0, -0.0, 1.5, -2.25, float("inf"), float("nan"), None],
    "m": [Decimal("1.50"), Decimal("-0.05"), Decimal("12.00"), None],
    "d": [date(2024, 1, 2), date(2024, 2, 3), date(2023, 12, 11), None],
    "b": [True, False, None],
}


@pytest.fixture
def taken(tmp_path, monkeypatch, sizes):
    """Runs steps on the table `t`, and gives the rewrites that were applied."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(thresholds, "BATCH_ROWS", 16)
    monkeypatch.setattr(thresholds, "PLAN_DEPTH", 40)

    def run(steps, reader='read_parquet("t.parquet")', seed=0, rows=90):
        random = Random(f"{steps}{seed}")
        cells = {name: random.choices(values, k=rows) for name, values in CELLS.items()}
        table = pl.DataFrame(cells, {name: pl.Series(values).dtype for name, values in CELLS.items()})
        table = table.with_columns(id=pl.int_range(rows), u=pl.int_range(rows) * 37 % 101, l=pl.concat_list("k"))
        table.write_parquet("t.parquet", row_group_size=25)
        table.drop("l").write_csv("t.csv")
        (tmp_path / "p.ply").write_text(f"import polars as pl\nt = {reader}\nr = t |> {steps}\nr")
        with watched((), found := set()):
            ours = Pipeline("p.ply").run("r", cache=False)["r"]
        plain = run_file("p.ply").result
        assert_frame_equal(ours, plain)
        assert str(ours.rows()) == str(plain.rows())  # which tells the two zeros apart
        assert Rewrite.RERUN not in found
        return found

    return run


FIRST_ROWS = [
    *(f"arrange({keys}) |> distinct(k)" for keys in ("v", "desc(v)", "x", "desc(x)", "desc(s)", "m", "desc(d)", "b")),
    *(f'arrange({keys}) |> distinct(s, b, keep="last")' for keys in ("v", "desc(v)", "x", "desc(x), d")),
    "arrange(desc(u), id) |> distinct(s)",
    "arrange(b, desc(v), x) |> distinct(k)",
    "arrange(k, desc(d)) |> distinct(k)",
    "arrange(v) |> distinct(x)",
    "arrange(v % 2, s.upper()) |> distinct(k % 2)",
    "arrange(desc(v)) |> where(b) |> mutate(v = -k) |> select(id, v, g = s) |> distinct(g)",
    "arrange(s) |> arrange(v) |> distinct(k) |> summarize(n = sum(id))",
    "arrange(desc(v)) |> head(2, by=k)",
    "arrange(desc(x)) |> where(row_number() == 2, by=[k, b])",
    "arrange(s) |> where(row_number() < 3, by=k, order=d)",
    "where(row_number() <= 3, by=k, order=[desc(v), s])",
    "where(3 >= row_number(), by=s, order=desc(x))",
    "where(row_number() in [1, 3], b, by=k, order=v)",
    "where(row_number() <= 4, order=[v, desc(x)])",
    "where(rank() <= 2, by=k, order=[b, desc(d)])",
    "where(rank(dense=True) <= 2, by=k, order=[b, desc(d)])",
    "where(rank(desc(x)) == 1, by=k)",
    "where(rank(x, dense=True) < 4, by=b)",
    "mutate(n = row_number(), by=k, order=desc(m)) |> rename(place = n) |> where(b) |> where(place <= 2)",
    "where(v == max(v), by=k)",
    "mutate(least = min(d), by=s) |> where(least == d and b)",
    "join(t |> group_by(k) |> summarize(n = count()), on=k) |> arrange(v) |> distinct(n)",
    "arrange(v) |> distinct(k) |> arrange(desc(d)) |> distinct(b)",
]


@pytest.mark.parametrize("steps", FIRST_ROWS)
def test_the_first_rows_of_groups_are_fetched_late(taken, steps):
    assert Rewrite.LATE_ROWS in taken(steps)


@pytest.mark.parametrize(
    "steps",
    [
        "distinct(k)",
        'arrange(v) |> distinct(k, keep="none")',
        "arrange(v) |> mutate(n = cumsum(v)) |> distinct(k)",
        "arrange(v) |> distinct(l)",
        "arrange(v) |> tail(2, by=k)",
        "where(row_number() >= 2, by=k, order=v)",
        "where(row_number() <= 2 or b, by=k, order=v)",
        "where(row_number() <= 2, count() > 12, by=k, order=v)",
        "mutate(n = row_number(), after = lead(v), by=k, order=v) |> where(n == 1)",
        "mutate(n = row_number(), by=k, order=v) |> mutate(n = v) |> where(n == 1)",
        "mutate(top = max(v), v = k, by=s) |> where(v == top)",
        "where(v < max(v), by=k)",
    ],
)
def test_rows_that_may_matter_are_all_fetched(taken, steps):
    assert Rewrite.LATE_ROWS not in taken(steps)


def test_text_is_parsed_once_for_both_readings(taken):
    assert {Rewrite.LATE_ROWS, Rewrite.COMPUTED_FIRST} <= taken(FIRST_ROWS[1], 'read_csv("t.csv")')


@pytest.mark.parametrize("rows", [0, 1, 400])
def test_keys_that_are_all_different(taken, monkeypatch, rows):
    monkeypatch.setattr(thresholds, "DROPPED_SHARE", 0.5)
    assert Rewrite.LATE_ROWS in taken("arrange(v) |> distinct(id)", rows=rows)


@pytest.fixture(params=[0, 1 << 30], ids=["on disk", "in memory"])
def held(request, monkeypatch, taken):
    monkeypatch.setattr(thresholds, "HELD_BYTES", request.param)


@pytest.mark.parametrize(
    "steps",
    [
        *(f"arrange({keys})" for keys in ("v", "desc(v), s", "x, desc(d)", "desc(x)", "s", "desc(s), m", "desc(m)")),
        "arrange(d, b) |> select(id)",
        "arrange(desc(u % 7), x) |> mutate(n = cumsum(v))",
        "mutate(e = s.cast(pl.Enum(['elm', '', 'ash', 'a rather long piece of text']))) |> arrange(desc(e))",
        "mutate(c = s.cast(pl.Categorical)) |> arrange(c)",
        "where(v is None) |> arrange(v)",
        "where(v > 99) |> arrange(v)",
        "join(t |> select(k, w = v) |> head(9), on=k) |> arrange(w)",
    ],
)
def test_sorting_by_ranges(taken, held, steps):
    assert Rewrite.RANGES in taken(steps)


@pytest.mark.parametrize("steps", ["arrange(v) |> head(3)", "arrange(v) |> where(b)", "arrange(l)"])
def test_sorts_that_are_left_to_polars(taken, steps):
    assert Rewrite.RANGES not in taken(steps)


@pytest.mark.parametrize(
    "steps",
    [
        "group_by(k, s) |> summarize(n = n_distinct(v), f = first(d), e = last(id))",
        "group_by(x) |> summarize(h = median(v)) |> head(3)",
        "group_by(k) |> summarize(h = median(v)) |> summarize(h = max(h))",
        "mutate(gap = v - lag(v), by=k, order=d) |> group_by(k) |> summarize(n = sum(gap), p = n_distinct(s))",
        "mutate(n = cumsum(v), by=s, order=[desc(d), x]) |> where(n > 0) |> rename(g = s) |> group_by(b, g)"
        " |> summarize(n = last(n))",
        "mutate(a = lag(id), by=k, order=v) |> mutate(c = lead(a), z = sum(v), by=[b, k], order=[s, desc(m)])",
        "mutate(a = row_number(), by=k, order=[s, desc(s.upper())]) |> mutate(k = v) |> mutate(c = lag(a), by=k)",
        "mutate(a = cumsum(v), by=[k, b]) |> mutate(c = lag(a), by=k) |> group_by(s) |> summarize(c = first(c))",
        "mutate(a = lag(id), by=k, order=v) |> mutate(c = lag(a), by=s, order=d)",
        "mutate(a = lag(id), by=k, order=v) |> mutate(c = lag(a), order=[d, desc(m)])",
        "mutate(a = lag(id), by=k, order=v) |> group_by(k) |> summarize(a = first(a))",
        "mutate(a = lag(id), by=k, order=v) |> mutate(c = lag(a), by=k) |> distinct(k, b)",
        "mutate(a = lag(id), c = cumsum(a), r = rank(), z = sum(v), by=[k, b], order=[desc(x), s]) |> where(r < 9)",
        "mutate(a = fill_down(v), by=k) |> distinct(k, a) |> select(id, a)",
        "arrange(d) |> mutate(a = lag(id), by=k) |> mutate(c = row_number())",
        "where(v > 99) |> mutate(a = lag(id), by=k, order=d)",
    ],
)
def test_groups_in_parts(taken, held, steps):
    assert Rewrite.PARTITIONS in taken(steps)


def test_few_groups_are_computed_together(taken, monkeypatch):
    monkeypatch.setattr(thresholds, "MANY_GROUPS", 5)
    assert Rewrite.PARTITIONS in taken("group_by(b) |> summarize(n = n_distinct(v))", 'read_csv("t.csv")')


@pytest.mark.parametrize(
    "steps",
    [
        "group_by(s) |> summarize(n = count(), f = first(s))",
        "where(b) |> select(g = s, k, v, id) |> group_by(v, g, k) |> summarize(n = sum(id))",
        "group_by(s, k, w = id * 3_000_000_000_000_000, u) |> summarize(n = count())",
        "where(v > 99) |> group_by(s, k, v) |> summarize(n = count())",
        "mutate(also = s) |> group_by(s, also, d) |> summarize(n = count())",
        "group_by(s) |> summarize(n = count()) |> join(t |> unpivot(v, k), on=s)",
    ],
)
def test_grouping_by_codes(taken, steps):
    others = "t |> group_by(s) |> summarize(h = median(id)), t |> group_by(s, b) |> summarize(h = median(id))"
    assert Rewrite.KEY_CODES in taken(f"{steps} |> concat({others})", 'read_csv("t.csv")')


@pytest.mark.parametrize("keys", ["desc(v), s", "x, desc(d)", "desc(s), v, d", "desc(m), s"])
def test_a_window_in_mixed_directions_follows_arrange(taken, keys):
    numbered = f"mutate(a = row_number(), by=b, order=[{keys}]) |> arrange({keys}) |> mutate(c = row_number(), by=b)"
    taken(f"{numbered} |> check(a == c)")
