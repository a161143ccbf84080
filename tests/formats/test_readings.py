from datetime import UTC, date, datetime, time
from itertools import combinations, product, starmap

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyplyne.formats.cells.datetimes import parse_datetime
from pyplyne.formats.cells.readings import Conventions, choose, decimal_mark
from pyplyne.formats.cells.spellings import MARKERS, spellings_in

TEXT = object()
JAN_2, APR_25 = date(2024, 1, 2), date(2024, 4, 25)


def reading_of(texts, mark="."):
    return choose(spellings_in(texts, MARKERS), Conventions(mark))


def converted(texts, reading, strict=True):
    return pl.DataFrame({"x": texts}).select(reading.convert(pl.col("x"), strict)).to_series()


@pytest.mark.parametrize(
    ("texts", "mark", "values"),
    [
        (["1", "-2", "+3", " 4 ", "−5", "n/a"], ".", [1, -2, 3, 4, -5, None]),
        (["1", "2.5", ".5", "1e3", "NaN"], ".", [1.0, 2.5, 0.5, 1000.0, None]),
        (["1,234.50", "1,234", "7"], ".", [1234.5, 1234.0, 7.0]),
        (["1,234", "12"], ".", [1234, 12]),
        (["1,234", "12"], ";", [1.234, 12.0]),
        (["1,234", "12"], None, TEXT),
        (["1.234", "12"], ";", TEXT),
        (["1.234", "12"], ",", [1234, 12]),
        (["1.234", "1,5"], ".", [1234.0, 1.5]),
        (["1.234", "1.5"], ",", [1.234, 1.5]),
        (["1 234,5", "1\u00a0000", "1'000"], ";", [1234.5, 1000.0, 1000.0]),
        (["(1,234.50)", "7-", "2"], ".", [-1234.5, -7.0, 2.0]),
        (["１２３４．５", "－２", "3"], ".", [1234.5, -2.0, 3.0]),
        (["00７"], ".", TEXT),
        (["12E3", "45"], ".", TEXT),
        (["12E3", "4.5"], ".", [12000.0, 4.5]),
        (["2019-", "2020"], ".", TEXT),
        (["1.5", "1,5"], ";", TEXT),
        (["0870", "1"], ".", TEXT),
        (["01.5", "1.5"], ".", TEXT),
        (["9223372036854775807"], ".", [2**63 - 1]),
        (["9223372036854775808"], ".", TEXT),
        (["9007199254740993", "0.5"], ".", TEXT),
        (["+491701234567"], ".", TEXT),
        (["192.168.100.200"], ".", TEXT),
        (["NA", "DE"], ".", TEXT),
        (["NA"], ".", TEXT),
        (["TRUE", "false", "NULL"], ".", [True, False, None]),
        (["2024-01-02", "2024/4/25", "2 Jan 2024", "April 25, 2024"], ".", [JAN_2, APR_25, JAN_2, APR_25]),
        (["02/01/2024", "25/04/2024"], ".", [JAN_2, APR_25]),
        (["1/2/24", "4/25/24"], ".", [JAN_2, APR_25]),
        (["02.01.2024"], ".", [JAN_2]),
        (["02/01/2024", "03/04/2024"], ".", TEXT),
        (["25/04/2024", "04/25/2024"], ".", TEXT),
        (["2024-02-30"], ".", TEXT),
        (["1.2.10"], ".", TEXT),
        (["2024-01-02", "2024-01-02T10:30"], ".", [datetime(2024, 1, 2), datetime(2024, 1, 2, 10, 30)]),
        (["4/25/2024 1:05 PM"], ".", [datetime(2024, 4, 25, 13, 5)]),
        (["2024-01-02 12:00:00+02:00", "2024-01-02T10:00:00Z"], ".", [datetime(2024, 1, 2, 10, tzinfo=UTC)] * 2),
        (["2024-01-02T10:00:00Z", "2024-01-02T10:00:00"], ".", TEXT),
        (["10:30:00"], ".", [time(10, 30)]),
    ],
)
def test_a_column_takes_the_one_reading_that_fits(texts, mark, values):
    found = converted(texts, reading_of(texts, mark)).to_list()
    expected = texts if values is TEXT else values
    assert (found, list(map(type, found))) == (expected, list(map(type, expected)))


def test_many_values_are_judged_like_few():
    many = [str(number) for number in range(2000)]
    for odd in ("2.5", " 7", "007", "n/a", "1,000", "99999999999999999999"):
        assert reading_of(pl.Series([*many, odd]))[:2] == reading_of([*many, odd])[:2]


@settings(max_examples=300)
@given(
    st.sampled_from(["1", "1.5", "1,5", "1,234.5", "2024-01-02", "25/04/2024", "03/04/2024", "true", "NA", "10:30:00"]),
    st.text("0019.,-+e/ ", min_size=1, max_size=6)
    | st.sampled_from(["0e000", "12e010", "0e999", "1e305", "1.5e0001", "1e-9999", "1e+0001"])
    | st.sampled_from(["03-04-24", "04/25/2024", "1" * 17, "1" * 25, "nan", "-007", "x", "0870", "+49170123456"]),
)
def test_a_value_that_passes_a_guess_would_not_have_changed_it(first, late):
    guess, truth = reading_of([first]), reading_of([first, late])
    value = converted([late], guess, strict=False)
    holds = guess.holds(pl.lit(late), pl.lit(value))
    if value[0] is not None and (holds is None or pl.select(holds).item() is not False):
        assert (truth.dtype, converted([late], truth)[0]) == (guess.dtype, value[0])


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize(("ending", "zone"), [("", None), ("", "Europe/Paris"), ("%#z", "UTC")])
def test_datetimes_of_every_length_are_parsed_as_by_the_general_format(ending, zone, unit):
    days = ["2024-02-29", "2023-02-29", "1969-12-31", "2024-1-2", "0001-01-01", "2024-13-01"]
    clocks = ["23:59:59", "1:02:03", "24:00:00", "23:59:60", "10:00", "1a:00:00"]
    fractions = ["", ".", ".5", ".12", ".123", ".1234", ".000001", ".123456789", ".12x", ".+12"]
    parts = product(days[: 4 if unit == "ns" else None], "T ", clocks, fractions, ["", "Z", " Z", "+01", "+01:00"])
    texts, text = pl.DataFrame({"text": [None, "", *map("".join, parts)]}), pl.col("text")
    layout = f"%Y-%m-%dT%H:%M:%S%.f{ending}"
    expected = texts.select(text.str.to_datetime(layout, time_unit=unit, time_zone=zone, strict=False)).to_series()
    assert texts.select(parse_datetime(text, layout, unit, zone, False)).to_series().equals(expected)
    valid = texts.filter(expected.is_not_null())
    assert valid.select(parse_datetime(text, layout, unit, zone, True)).to_series().equals(expected.drop_nulls())


def test_a_reading_does_not_depend_on_which_value_is_met_first():
    values = "7 1E1 12E3 1e-3 1.5 1.234 +1.234 1,234 1,5 1,50 1.234,5 1,234.5 1,234,567 1.234.567 192.168.100.200 inf"

    def outcomes(order):
        found = set()
        for value in order:  # in a series, a value that fits a known spelling isn't looked at
            found = spellings_in(pl.Series([value]), MARKERS, found)
        conventions = starmap(Conventions, product((".", ",", ";", None), [False], [True], (None, True)))
        readings = [choose(found, each) for each in conventions]
        return [(each.dtype, each.style, each.doubt) for each in readings], [decimal_mark([found], s) for s in ",;\t"]

    for cells in combinations(values.split(), 3):
        assert outcomes(cells) == outcomes(cells[::-1]), cells
