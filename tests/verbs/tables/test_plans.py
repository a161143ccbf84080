"""The rules for right results must not cost Polars its pushdowns, its streaming or its freedom to reorder."""

import polars as pl
import pytest

from tests.evaluation import execute


@pytest.fixture
def plan(tmp_path):
    path = tmp_path / "t.parquet"
    pl.DataFrame({"k": [1], "x": [2], "f": [0.5], "s": ["a"], "unused": [0]}).write_parquet(path)
    return lambda steps: execute(f"r = defer read_parquet(path) |> {steps}", path=path)["r"]


@pytest.mark.parametrize("condition", ['s in ["a", "b"]', "f > 0.1", "0 < x <= 5, like(s, 'a%')", "x / k > 1"])
def test_filters_and_projections_reach_the_scan(plan, condition):
    text = plan(f"mutate(y = x * k) |> where({condition}) |> select(y)").explain()
    assert "SELECTION" in text
    assert "FILTER" not in text
    assert "unused" not in text


@pytest.mark.parametrize(
    "steps",
    [
        "group_by(s) |> summarize(a = sum(x * k), b = mean(f), c = count(), d = sum(1), e = n_distinct(x))",
        "mutate(y = cumsum(x), by=s, order=k)",
        "distinct(k, keep='last')",
    ],
)
def test_verbs_stream(plan, steps):
    assert "in-memory-map" not in plan(steps).show_graph(raw_output=True, engine="streaming")


@pytest.mark.parametrize(
    ("steps", "ordered"),
    [
        ("where(x == max(x), by=s) |> summarize(a = count(), b = n_distinct(x), c = median(f))", False),
        ("where(x == first(x), by=s) |> summarize(a = count())", True),
        ("mutate(y = lag(x)) |> summarize(a = sum(y))", True),
        ("summarize(a = n_distinct(x.shift()))", True),
    ],
)
def test_a_join_keeps_its_order_only_where_that_shows(plan, monkeypatch, steps, ordered):
    orders, join = [], pl.LazyFrame.join

    def noting_join(*frames, **options):
        orders.append(options["maintain_order"])
        return join(*frames, **options)

    monkeypatch.setattr(pl.LazyFrame, "join", noting_join)
    plan(f'join(df {{"k": [1]}}, on=k) |> {steps}')
    assert (orders[-1] != "none") == ordered
