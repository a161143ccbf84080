import operator
import random
import re
from datetime import date
from decimal import Decimal

import polars as pl
import pytest

from pyplyne.plan.range_join import Inequality, RangeJoin
from tests.evaluation import columns, complaint

NAN, INF = float("nan"), float("inf")
SYMBOLS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
KINDS = [
    (pl.Int64, [-(2**63), -1, 0, 1, 2, 2**63 - 1]),
    (pl.UInt64, [0, 1, 2**63, 2**64 - 1]),
    (pl.Float64, [-INF, -0.0, 0.0, 0.5, INF, NAN]),
    (pl.Decimal(38, 2), [Decimal("-1.5"), Decimal(0), Decimal(10**30)]),
    (pl.String, ["", "B", "a", "é"]),
    (pl.Categorical, ["z", "a", "m"]),
    (pl.Date, [date(1960, 1, 1), date(2024, 2, 29), date(2024, 3, 1)]),
    (pl.Boolean, [True, False]),
    (pl.Null, []),
]


def by_trying_every_pair(left, right, tests, how, has_key, nulls_equal):
    def matches(a, b):
        is_equal = not has_key or (a["k"] == b["k"] and (nulls_equal or a["k"] is not None))
        return is_equal and all(None not in (a[x], b[y]) and SYMBOLS[symbol](a[x], b[y]) for x, symbol, y in tests)

    found = [(a, [b for b in right if matches(a, b)]) for a in left]
    if how in ("semi", "anti"):
        return [(a["i"], a["k"]) for a, others in found if bool(others) == (how == "semi")]
    spare = [{"j": None}] * (how in ("left", "full"))
    rows = [(a["i"], a["k"], b["j"]) for a, others in found for b in others or spare]
    lone = [b for b in right if how in ("right", "full") and all(j != b["j"] for *_, j in rows)]
    return rows + [(None, b["k"] if has_key else None, b["j"]) for b in lone]


@pytest.mark.parametrize("how", ["inner", "left", "right", "full", "semi", "anti"])
def test_a_join_gives_what_trying_every_pair_would(how):
    chance = random.Random(how)
    for dtype, cells in KINDS * 4:
        frames = []
        for number, *names in ("iab", "jcd"):
            height = chance.choice([0, 1, 9, 9, 14, 14])
            data = {name: pl.Series(chance.choices([*cells, None], k=height), dtype=dtype) for name in names}
            keys = pl.Series(chance.choices(["p", "q", None], k=height), dtype=pl.String)
            frames.append(pl.DataFrame({"k": keys, **data}).with_row_index(number))
        count, has_key, nulls_equal = chance.choice([0, 1, 2, 2, 3, 3]), chance.random() < 0.6, chance.random() < 0.4
        tests = [(chance.choice("ab"), chance.choice(list(SYMBOLS)), chance.choice("cd")) for _ in range(count)]
        has_key |= not tests
        on = " and ".join(["k"] * has_key + [" ".join(test) for test in tests])
        step = f'join(u, on = {on}, how="{how}", suffix="2", nulls_equal={nulls_equal})'
        found = columns(step, frames[0], u=frames[1])
        expected = by_trying_every_pair(*(each.to_dicts() for each in frames), tests, how, has_key, nulls_equal)
        assert list(zip(*(found[name] for name in "ikj" if name in found), strict=True)) == expected, (step, dtype)


BANDS = pl.DataFrame({"low": [0, 10], "high": [10.0, 20.0], "band": ["a", "b"]})


@pytest.mark.parametrize("on", ["x >= low and x < high", "low <= x < high", "high > x >= low", "[low <= X, high > X]"])
def test_a_range_may_be_written_either_way_round(on):
    found = columns(f'join(u, on = {on}, how="left")', {"x": [10, 25, 3]}, u=BANDS)
    assert found["band"] == ["b", None, "a"]
    assert columns(f"join(t2, on = {on})", BANDS, t2=pl.DataFrame({"x": [10, 25, 3]}))["band"] == ["a", "b"]


def test_validate_finds_ranges_that_overlap():
    step = 'join(u, on = low <= x {} high, how="{}", validate="{}")'
    assert columns(step.format("<", "left", "m:1"), {"x": [10, 10]}, u=BANDS)["band"] == ["b", "b"]
    refusal = complaint(step.format("<=", "semi", "m:1"), {"x": [3, 10]}, u=BANDS)
    assert re.search(r"left table matches several\s+x +\(rows\)\s+10 +2", refusal)
    assert "right table matches several" in complaint(step.format("<", "inner", "1:m"), {"x": [3, 4]}, u=BANDS)


def test_validate_counts_nulls_where_they_are_equal():
    step, twice = 'join(u, on=k, validate="m:1", nulls_equal={})', pl.DataFrame({"k": [None, None, 1]})
    assert columns(step.format(False), {"k": [1]}, u=twice) == {"k": [1]}
    assert "duplicated key" in complaint(step.format(True), {"k": [1]}, u=twice)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("join(u, on = x < band)", "`x < band` mixes"),
        ("join(u, on = x < hihg)", "did you mean `high`"),
        ("join(u, on = x != low)", "joined on columns"),
        ("join(u, on = x < low + 1)", "mutate first"),
        ("join_asof(u, on = x >= low)", "direction="),
        ("join(df t, on = x < x)", "suffix="),
        ("join(u, on = x < low, nulls_equal=1)", "True or False"),
    ],
)
def test_mistakes(step, words):
    assert words in complaint(step, {"x": [1]}, u=BANDS)


@pytest.mark.parametrize(("how", "high", "height"), [("inner", 1, 300_000), ("left", 0, 300_000), ("anti", 10**9, 0)])
def test_pairs_that_cannot_matter_are_never_made(how, high, height):
    """There are 45,000 million, so that trying them would not end."""
    left = pl.select(x=pl.int_range(300_000)).with_columns(k=pl.col("x") % 2)
    right = left.select(low="x", high=pl.col("x") + high, j="k")
    step = RangeJoin((("k", "j"),), (Inequality("x", ">=", "low"), Inequality("x", "<", "high")), how)
    assert step.apply(left.lazy(), right.lazy()).collect().height == height


@pytest.mark.parametrize("symbols", ["<<<", "<><", ">><"])
@pytest.mark.parametrize("equal", [(), (("k", "j"),)])
def test_pairs_that_a_third_comparison_drops_are_not_held(symbols, equal):
    left, right = (pl.LazyFrame(schema=dict.fromkeys(names, pl.Int64)) for names in ("abck", "xyzj"))
    query = RangeJoin(equal, tuple(map(Inequality, "abc", symbols, "xyz")), "inner").apply(left, right)
    nodes = query.show_graph(raw_output=True, engine="streaming", plan_stage="physical")
    assert "range-join" in nodes and "in-memory-join" not in nodes
