"""Each rewrite fires where it should, says so, and leaves the result as plain execution gives it."""

import polars as pl
import pytest

from pyplyne import run_file

TABLES = """
facts = read_parquet("facts.parquet")
shops = read_csv("shops.csv")
"""


@pytest.fixture
def explained(project, sizes, monkeypatch):
    monkeypatch.chdir(project.folder)
    pl.DataFrame({"k": [2, 1, None, 2, 3, 1, 9], "v": [5, None, 1, 7, 2, 4, 8]}).write_parquet("facts.parquet")

    def explain(source):
        project.write(TABLES + source, shops_csv="k,town\n1,b\n2,a\n2,c\n3,b\n")
        assert project.value("r") == run_file("p.ply").result.to_dicts()
        return project.run("-t", "r", "--explain", "--no-cache").stderr

    return lambda source: explain(f"{source}\nr")


@pytest.mark.parametrize(
    ("steps", "fires"),
    [
        ("join(shops, on=k) |> group_by(town) |> summarize(s = sum(v), m = mean(v), n = count(), top = max(v))", True),
        ('join(shops, on=k, how="left") |> group_by(t = town.upper()) |> summarize(n = count(v))', True),
        ('join(shops, on=k) |> where(town != "a") |> summarize(n = count())', True),
        ("join(shops, on=k) |> group_by(town) |> summarize(m = median(v))", False),
        ("join(shops, on=k) |> group_by(town, v) |> summarize(n = count())", False),
        ("join(shops, on=k) |> where(v > 2) |> group_by(town) |> summarize(n = count())", False),
        ("join(shops, on=k) |> group_by(town) |> summarize(s = sum(v * len(town)))", False),
    ],
)
def test_aggregating_before_a_join(explained, steps, fires):
    assert ("aggregates before the join" in explained(f"r = facts |> {steps}")) == fires


@pytest.mark.parametrize(
    "steps",
    [
        "join(shops, on=k) |> group_by(town) |> summarize(s = max(v * 1152921504606846976))",
        'join(shops, on=k, how="left") |> where(town != "a") |> summarize(s = max(v + 9223372036854775800))',
        "join(shops, on=k) |> summarize(d = str(max(date(2024, v + 5, 1))))",
    ],
)
def test_a_row_that_is_dropped_cannot_fail_an_early_aggregate(explained, steps):
    plan = explained(f"r = facts |> {steps}")
    assert "again without early aggregation" in plan


def test_an_early_aggregate_does_not_merge_the_two_zeros(explained):
    source = """
zeros = df {"z": [0.0, -0.0], "v": [1, 2]}
r = zeros |> join(df {"z": [0.0]}, on=z) |> group_by(s = str(z)) |> summarize(n = sum(v))"""
    assert "aggregates before the join" not in explained(source)


def test_a_very_large_shared_table_is_read_in_stages(explained):
    source = "a = {0} |> summarize(n = n_distinct(k))\nr = {0} |> summarize(n = max(k)) |> concat(a)"
    assert "by itself, to bound memory" in explained(source.format("facts"))
    assert "once, into a temporary file" in explained(source.format("shops"))


def test_a_deep_plan_is_cut_and_keeps_only_the_columns_in_use(explained):
    steps = " |> mutate(v = v + 1) |> where(v > 0)" * 4
    assert "too deep: keeps v\n" in explained(f"r = facts{steps} |> select(v)")


@pytest.mark.parametrize(("amount", "ties"), [("sum(v) / 2", False), ("count() / 2", True)])
def test_top_groups_are_found_unordered_unless_they_tie(explained, amount, ties):
    plan = explained(f"r = facts |> group_by(k) |> summarize(a = {amount}) |> arrange(desc(a)) |> head(2)")
    assert "finds the top rows at p.ply:4 unordered" in plan and ("again without unordered top rows" in plan) == ties


def test_aggregates_share_one_scan(explained):
    source = """
kept = facts |> where(v != 2)
a = kept |> group_by(k) |> summarize(x = mean(v), y = first(v))
r = kept |> where(k > 1) |> summarize(x = max(v), y = last(v)) |> concat(a)"""
    assert "one scan of the table at p.ply:5 feeds 2 aggregates" in explained(source)
