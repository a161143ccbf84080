from datetime import date
from decimal import Decimal
from itertools import product

import polars as pl
import pytest

from tests.evaluation import assert_as_python, complaint, table, values

OPERATORS = ("+", "-", "*", "/", "//", "%", "<", "<=", ">", ">=")
INTEGERS = [0, 1, -1, 3, -7, 10, 49, 2**31]
FLOATS = [0.0, 0.1, -2.5, 3.0, 49.0, 1e10, float("nan")]
BIG = 2**63 - 1


@pytest.mark.parametrize(("left", "right"), list(product([INTEGERS, FLOATS], repeat=2)))
def test_operators_give_what_python_gives_and_null_for_division_by_zero(left, right):
    expressions = [f"a {symbol} {other}" for symbol in OPERATORS for other in ("b", "10", "49", "-3", "0", "0.5", "4")]
    expressions += [f"7 {symbol} b" for symbol in OPERATORS]
    assert_as_python(expressions, [{"a": a, "b": b} for a, b in product(left, right)], ZeroDivisionError)


def test_floats_of_any_size_are_floor_divided_as_in_python():
    sizes = [0.0, 5e-324, 1e-300, 0.1, 5.0, 7.0, 1e17, 1e40, 3e304, 1e305, float("inf"), float("nan")]
    floats = [*sizes, *(-size for size in sizes), None]
    expressions = [f"{a} {symbol} {b}" for symbol in ("//", "%") for a, b in (("a", "b"), ("a", 7), (1e40, "b"))]
    assert_as_python(
        expressions, [{"a": a, "b": b} for a, b in product(floats, floats)], (ZeroDivisionError, TypeError)
    )
    t = {"g": [1, 1, 2], "a": [1e40, 9.0, 8.0]}
    found = table("group_by(g) |> summarize(x = sum(a % 7), y = max(a) % 7)", t)
    assert found.rows() == [(1, 6.0, 4.0), (2, 1.0, 1.0)]


def test_other_operators():
    expressions = ["-a", "abs(a)", "a ** 2", "a ** -1", "a << 2", "a >> 1", "a & 6", "~a", "(a > 0) + (a > 1)"]
    assert_as_python([*expressions, "round(a, -1)"], [{"a": a} for a in (1, -7, 15, 25, 2**31)])


def test_floats_round_as_in_python():
    floats = [0.5, 1.5, -2.5, 2.675, 1.005, 0.125, 1234.5, 0.285, 1e17, -0.04, 150.0]
    expressions = ["round(x)", "int(x)", *(f"round(x, {digits})" for digits in (-2, 0, 1, 2))]
    assert_as_python(expressions, [{"x": x} for x in floats])


@pytest.mark.parametrize(
    "expression",
    ["a + 1", "-a - 2", "a * 2", "a * a", "a ** 2", "a << 1", "abs(-a - 1)", "(-a - 1) // -1", "sum(a)", "cumsum(a)"],
)
def test_overflow_is_an_error(expression):
    assert "OverflowError" in complaint(f"select(y = {expression})", {"a": [BIG, 1]})


def test_narrow_and_unsigned_types_widen():
    assert values("a * a + a", pl.Int8, a=[127]) == [16256]
    assert values("a - b", pl.UInt32, a=[0], b=[2**32 - 1]) == [1 - 2**32]
    assert values("a - b", pl.UInt64, a=[2**64 - 2], b=[2**64 - 1]) == [-1]
    assert values("sum(a)", pl.Int32, a=[2**31 - 1] * 2) == [2**32 - 2]
    assert values("sum(a)", a=[BIG, BIG, -BIG]) == [BIG]
    assert values("a > -1 and a < 1000 and a != 256 and a not in [256, -1]", pl.UInt8, a=[0]) == [True]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a * a", Decimal("0.0049")),
        ("a * a * (1 - a)", Decimal("0.004557")),
        ("a * 1.19", Decimal("0.0833")),
        ("a + 0.001", Decimal("0.071")),
        ("a == 0.06 + 0.01", True),
        ("a <= 0.06 + 0.01", True),
        ("a > 0.065", True),
        ("a < 0.0701", True),
        ("a in [0.07]", True),
        ("a in [0.074]", False),
        ("a / 0.01", 7.0),
        ("a / (a - a)", None),
        ("a % (a - a)", None),
        ("a // 0.02", Decimal(3)),
        ("a % 0.02", Decimal("0.01")),
        ("a if a > 1 else 0.005", Decimal("0.005")),
        ("a * (0.9 if a > 0 else 1)", Decimal("0.063")),
        ("(1 if a > 1 else None if a > 2 else 0.9) * a", Decimal("0.063")),
        ("a * (1 - (0.1 if a > 0 else 0))", Decimal("0.063")),
        ("a * -(0.9 if a > 0 else 1)", Decimal("-0.063")),
        ("a * ((9 if a > 0 else 1) * 0.1)", Decimal("0.063")),
        ("a == (0.06 if a > 0 else 1) + 0.01", True),
        ("a if a > 1 else 0.005 if a > 0 else 1", Decimal("0.005")),
        ("sum(a * (0.9 if a > 0 else 1))", Decimal("0.063")),
        ("0.9 if a > 0 else 1", 0.9),
        ("a * (float(a) if a > 1 else 0.5)", 0.035),
        ("round(a, 1)", Decimal("0.1")),
        ("sum(a * a)", Decimal("0.0049")),
        ("mean(a)", 0.07),
    ],
)
def test_decimals_are_exact(expression, expected):
    [found] = values(expression, pl.Decimal(15, 2), a=[Decimal("0.07")])
    assert (found, type(found)) == (expected, type(expected))


def test_a_sum_of_decimals_outgrows_their_precision():
    assert values("sum(a)", pl.Decimal(3, 2), a=[Decimal("9.99")] * 2) == [Decimal("19.98")]
    assert "overflow" in complaint("select(y = a * a)", {"a": [Decimal("9" * 25)]})
    assert "overflow" in complaint("select(y = sum(a))", {"a": [Decimal("9" * 38)] * 2})


def test_a_guard_shields_what_would_fail():
    assert values("int(s) if s.isdigit() else -1", s=["1", "x"]) == [1, -1]
    assert values("s.isdigit() and int(s) > 0", s=["1", "x"]) == [True, False]
    assert values("sum(int(s) if s.isdigit() else 0)", s=["1", "x"]) == [1]
    assert values("round(float(s) // 2, 1) if s.isdigit() else -1", s=["9", "x"]) == [4, -1]
    assert values("coalesce(a, int(s))", a=[None, 2], s=["1", "x"]) == [1, 2]
    assert values("a * 2 if a < 9 else 0", a=[1, BIG]) == [2, 0]
    assert values("a < 9 and a * 2 > 0", a=[1, BIG]) == [True, False]
    assert values("s.isdigit() and s.cast(int) > 0", s=["1", "x"]) == [True, False]
    assert values("x > 0 and round(x) > 1", x=[2.2, float("nan")]) == [True, False]
    assert values("(int(s) if a > 0 else 0) if s.isdigit() else -1", a=[1, 1], s=["7", "x"]) == [7, -1]


def test_logic_has_three_values():
    pairs = {"a": [True, False, None, None], "b": [None, None, True, False]}
    assert values("a and b", **pairs) == [None, False, None, False]
    assert values("a or b", **pairs) == [True, None, True, None]
    assert values("1 if not a else 2", **pairs) == [2, 1, 2, 2]
    assert values("x in [1]", x=[1, 2, None]) == [True, False, None]
    assert values("x in [1, None]", x=[1, 2, None]) == [True, False, True]


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("x or 5", "coalesce"),
        ("not x", "takes booleans"),
        ("x + s", "can't apply + to an integer and text"),
        ("x == s", "can't compare"),
        ("x in ['1']", "can't compare"),
        ("x if x > 0 else s", "mixes"),
        ("max('x')", "backticks"),
        ("sum(s)", "takes a number"),
        ("int(s)", "can't read 'a' as an integer"),
        ("math.sqrt(x)", "whole column"),
        ("repr(x)", "whole column"),
        ("'%s' % s", "whole column"),
        ("s.uper()", "upper"),
    ],
)
def test_mistakes_are_named(expression, words):
    import math

    assert words in complaint(f"select(y = {expression})", {"x": [1], "s": ["a"]}, math=math)


@pytest.mark.parametrize(
    ("test", "good", "bad"),
    [
        ("2**x > 1", 2, -1),
        ("x**2 > 1", 2, 2**40),
        ("abs(x) > 1", 2, -(2**63)),
        ("decimal(x, 30) > 1", 2, 2**60),
        ("days(x) > days(1)", 2.0, 1e300),
        ("date(2024, 1, 1) + months(x) > date(2024, 1, 1)", 2, 2**40),
        ("x.replace(day=31) > x", date(2024, 1, 1), date(2024, 2, 1)),
        ("matches('a', x)", "a", "("),
    ],
)
def test_each_operation_that_can_fail_is_shielded(test, good, bad):
    given = {"x": [good, bad], "ok": [True, False]}
    assert values(f"ok and {test}", **given) == [True, False]
    assert values(f"coalesce(None if ok else False, {test})", **given) == [True, False]
