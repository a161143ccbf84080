import math
import random
import struct
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest

from pyplyne.expressions import digits
from tests.evaluation import assert_as_python, table, values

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


def assert_formats(samples, specs, dtype):
    fields = ", ".join(f'y{n} = f"{{x:{spec}}}"' for n, spec in enumerate(specs))
    found = table(f"select({fields})", pl.DataFrame({"x": [*samples, None]}, {"x": dtype}))
    for spec, column in zip(specs, found, strict=True):
        assert column.to_list() == [*(format(sample, spec) for sample in samples), None], spec


@pytest.mark.parametrize("seed", range(2))
def test_significant_digits_equal_pythons(seed):
    chance = random.Random(seed)
    anywhere = [struct.unpack("d", chance.randbytes(8))[0] for _ in range(1500)]
    halves = [float(f"{chance.randrange(10 ** chance.randint(0, 15))}5e{chance.randint(-45, 30)}") for _ in range(3000)]
    powers = [math.nextafter(10.0**n, to) for n in range(-323, 309, 1) for to in (0, 10.0**n, math.inf)]
    samples = [*FLOATS, *anywhere, *halves, *powers, 999999.5, 5e-324, sys.float_info.max, -math.inf, math.nan]
    specs = [f"{chance.choice(['', '+', '012', '^25', ','])}.{chance.randint(0, 14)}{kind}" for kind in ("e", "G", "")]
    assert_formats(samples, ["e", "g", ".0e", ".15g", ".1", *specs], pl.Float64)


@pytest.mark.parametrize(
    ("dtype", "least", "most"),
    [(pl.Int64, -(2**63), 2**63), (pl.UInt64, 0, 2**64), (pl.Int8, -128, 128), (pl.Int128, -(2**127), 2**127)],
)
def test_other_bases_equal_pythons(dtype, least, most):
    chance = random.Random(0)
    samples = [0, least, most - 1, *(chance.randrange(least, most) >> chance.randrange(64) for _ in range(300))]
    assert_formats(samples, ["x", "+#020X", "#o", "*<#9b"], dtype)


def test_ordinary_numbers_are_formatted_without_python(monkeypatch):
    asked = []
    monkeypatch.setattr(digits, "format", lambda value, spec: asked.append(value) or format(value, spec), raising=False)
    assert values('f"{x:e} {x:.2g} {int(x):x}"', x=[255.0, 1.2e-30]) == [
        "2.550000e+02 2.6e+02 ff",
        "1.200000e-30 1.2e-30 0",
    ]
    assert not asked
    assert values("f'{sum(x):.2e}'", x=[1.0, 2.0]) == ["3.00e+00"]


def test_more_places_than_a_float_has_digits():
    assert_formats([0.1, 1 / 3, 0.9876543219876543], [".16f", ".20f", ".40f", ".17%"], pl.Float64)


def test_a_float_too_long_for_a_decimal_keeps_its_value():
    samples = [1.5, 1e35, 1e36, -9.97e36, 1e300]
    assert list(map(float, values('f"{x:.2f}"', x=samples))) == samples
