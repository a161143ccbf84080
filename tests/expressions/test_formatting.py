from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pytest

from tests.evaluation import assert_as_python, values

FLOATS = [0.0, -0.0, 1.0, 2.5, -2.675, 1.005, 0.125, 1234567.891, 1e15, 1e16, 1e22, 1e-4, 1.5e-5, 1e-7, -0.001, 9.999]
MOMENTS = [datetime(2024, 1, 31), datetime(2024, 1, 31, 8, 5, 1, 2500)]


@pytest.mark.parametrize(
    ("samples", "specs"),
    [
        ([0, 7, -42, 1234567, -(2**63)], ["d", "5", "<5", "^6", "05d", "+d", ",", "_d", ".2f", "*>9,", ".0%"]),
        ([0, 255, -1234567], ["x", "#X", "08b", "o", "012,d", "e"]),
        ([*FLOATS, float("nan")], ["e", ".2E", "g", ".3g", ".3", "012,.2f", "z.1f"]),
        ([*FLOATS, float("nan"), float("-inf")], [".2f", ".0f", "f", ",.2f", "+.1f", "08.2f", ".1%", "10", ","]),
        ([Decimal("1.250"), Decimal("-1234.355"), Decimal("0.000")], [".2f", ",.1f", "f", ">10", ".1%"]),
        (["", "é", "it's", "a\"'\n"], ["s", ">4", ".1", "-^5"]),
        ([True, False], ["d"]),
        ([date(2024, 1, 31)], ["%d.%m.%Y", "%b %Y %H"]),
        (MOMENTS, ["%H:%M:%S.%f"]),
        ([time(8, 30)], ["%H"]),
        ([timedelta(0), timedelta(1, 5), timedelta(seconds=-1), timedelta(12, 36000, 7)], []),
    ],
)
def test_values_are_spelt_as_python_spells_them(samples, specs):
    expressions = ["str(x)", 'f"<{x}>"', '"{}-{y}".format(x, y=x)', *(f'f"{{x:{spec}}}"' for spec in specs)]
    assert_as_python(expressions, [{"x": sample} for sample in samples])


def test_conversions():
    assert_as_python(['f"{x!r}"', 'f"{x!s:>9}"'], [{"x": text} for text in ("a", "it's", "\"'\\\n")])


def test_null_stays_null():
    assert values('f"{x}!{x:.1f}"', x=[1.0, None]) == ["1.0!1.0", None]
