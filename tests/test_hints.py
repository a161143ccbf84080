"""A hint names only what could have been meant."""

import pytest

from pyplyne import analyze
from pyplyne.diagnostics import did_you_mean

NAMES = ["lag", "lead", "mean", "min", "rate", "amount", "region", "order_total", "id", "summarize"]
MEANT = {"lga": "lag", "meen": "mean", "amt": "amount", "regoin": "region", "total": "order_total", "ids": "id"}


@pytest.mark.parametrize(("typed", "meant"), [*MEANT.items(), ("AMOUNT", "amount"), ("sumarise", "summarize")])
def test_a_slip_is_recognised(typed, meant):
    assert did_you_mean(typed, NAMES) == f"did you mean `{meant}`?"


@pytest.mark.parametrize("typed", ["log", "sin", "date", "head", "count", "reason", ""])
def test_another_word_is_no_slip(typed):
    assert did_you_mean(typed, NAMES) is None


def test_a_verb_is_not_suggested_inside_an_expression():
    [outside] = analyze('df {"a": [1]} |> arange()').diagnostics
    [inside] = analyze('df {"a": [1]} |> mutate(b = arange(a))').diagnostics
    assert "`arrange`" in outside.hint and "`arrange`" not in (inside.hint or "")
