import polars as pl
import pytest

from tests.evaluation import complaint, values

SIZES = pl.Series(["mid", "low", "high", None], dtype=pl.Enum(["low", "mid", "high"]))


def test_an_enum_is_in_the_order_of_its_levels():
    assert values('e > "low"', e=SIZES) == [True, False, True, None]
    assert values("rank(e)", e=SIZES) == [2, 1, 3, None]
    assert values("max(e)", e=SIZES) == ["high"]
    assert values('e == "huge"', e=SIZES) == [False, False, False, None]
    assert "levels" in complaint('where(e > "huge")', {"e": SIZES})


def test_categories_are_in_alphabetical_order():
    assert values("max(c)", pl.Categorical, c=["mid", "low", "high"]) == ["mid"]


def test_a_tuple_in_a_list_of_tuples():
    t = {"a": [1, 1, 2], "b": ["x", "y", "y"]}
    assert values('(a, b) in {(1, "x"), (2, "y")}', **t) == [True, False, True]
    assert values("(a, b) not in []", **t) == [True] * 3
    assert "tuples of 2" in complaint("where((a, b) in [1, 2])", t)


@pytest.mark.parametrize(
    ("condition", "word"), [("a > 0 & b > 0", "and"), ("a == 1 | b == 2", "or"), ("a > 0.5 & b > 0", "and")]
)
def test_bit_operators_between_bare_comparisons_are_refused(condition, word):
    assert f"`{word}`" in complaint(f"where({condition})", {"a": [1], "b": [1]})


def test_bit_operators_that_mean_what_they_say():
    assert values("(a > 0) & (b > 0) and 0 < a & 4 < 8", a=[4, 1], b=[1, 1]) == [True, False]
