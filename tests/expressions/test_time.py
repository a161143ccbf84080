from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from tests.evaluation import columns, complaint, execute, values

DAYS = [date(2024, 1, 31), date(2024, 2, 29), date(1969, 12, 28)]
MOMENTS = [datetime(2024, 1, 31, 23, 59, 59, 5), datetime(1969, 12, 28)]
SHARED = [
    *(f"{name}(x)" for name in ("year", "month", "day", "weekday", "date", "datetime", "str")),
    *(f"trunc(x, {unit!r})" for unit in ("year", "quarter", "month", "week", "day", "hour")),
    *("x + months(1)", "x - years(1)", "x - days(7)", "weeks(1) + x", "x + days(day(x))", "x - months(month(x))"),
    *(
        "x.replace(day=1)",
        "x.year",
        "x.weekday()",
        "x.isoweekday()",
        "x.isoformat()",
        "x.strftime('%j %a %%f %f')",
        "date(year(x), 1, 1)",
    ),
    *("(x - trunc(x, 'year')) / days(1)", "(x - trunc(x, 'year')).days", "(x - trunc(x, 'year')).total_seconds()"),
]


@pytest.mark.parametrize("samples", [DAYS, MOMENTS])
def test_a_column_gives_what_plain_values_give(samples):
    plain = execute(f"r = [[{', '.join(SHARED)}] for x in samples]", samples=samples)["r"]
    for expression, expected in zip(SHARED, zip(*plain, strict=True), strict=True):
        assert values(expression, x=[*samples, None]) == [*expected, None], expression


def test_calendar_arithmetic():
    assert values("x + months(1)", x=DAYS[:1]) == [date(2024, 2, 29)]
    assert values("x + hours(36)", x=DAYS[:1]) == [datetime(2024, 2, 1, 12)]
    assert values("weekday(x)", x=[date(2024, 1, 1)]) == [0]
    assert values("x - date(2024, 1, 1)", x=DAYS[:1]) == [timedelta(30)]


def test_iso_text_is_compared_as_a_date():
    assert values('x >= "2024-02-01"', x=DAYS) == [False, True, False]
    assert values('x in ["2024-01-31"]', x=DAYS) == [True, False, False]
    assert values('x > "2024-01-31"', x=MOMENTS) == [True, False]
    assert values("x < s", x=DAYS[:1], s=["2024-02-01"]) == [True]
    berlin = datetime(2024, 1, 1, 0, 30, tzinfo=ZoneInfo("Europe/Berlin"))
    assert values("x >= date(2024, 1, 1)", x=[berlin]) == [True]


@pytest.mark.parametrize(
    ("call", "text", "expected"),
    [
        ("parse_date(s, '%d.%m.%Y')", " 1.2.2024 ", date(2024, 2, 1)),
        ("parse_date(s, '%b %Y')", "Mar 2024", date(2024, 3, 1)),
        ("parse_date(s, '%d/%m/%y %H:%M')", "03/04/24 08:30", datetime(2024, 4, 3, 8, 30)),
        ("parse_date(s, '%Y-%m-%d %H')", "2024-04-03 08", datetime(2024, 4, 3, 8)),
        ("parse_date(s, '%Y%m%d')", 20240403, date(2024, 4, 3)),
        ("parse_date(s, '%Y%m%d')", "", None),
        ("parse_date(s, '%Y-%m-%d %H:%M:%S,%f')", "2024-04-03 08:30:01,250", datetime(2024, 4, 3, 8, 30, 1, 250000)),
        ("parse_date(s, '%Y%m%d%H%M%S%f')", "20240403083001250001", datetime(2024, 4, 3, 8, 30, 1, 250001)),
        ("parse_date(s, '%H:%M:%S,%f', default=None)", "08:30:01,", None),
        ("parse_date(s, '%d/%m/%y')", "03/04/69", date(1969, 4, 3)),
        ("parse_date(s, '%d/%m/%y')", "03/04/68", date(2068, 4, 3)),
        ("parse_date(s, '%b %d %H:%M')", "Apr 03 08:30", datetime(1900, 4, 3, 8, 30)),
        ("parse_date(s, '%H:%M')", "08:30", datetime(1900, 1, 1, 8, 30)),
        ("parse_date(s, '%B')", "April", date(1900, 4, 1)),
        ("parse_date(s, '%Y-%m-%dT%H:%M:%S%z')", "2024-04-03T08:30:00Z", datetime(2024, 4, 3, 8, 30, tzinfo=UTC)),
        ("date(s)", "2024-04-03T08:30:00", date(2024, 4, 3)),
        ("datetime(s)", "2024-04-03T08:30:00.25", datetime(2024, 4, 3, 8, 30, 0, 250000)),
    ],
)
def test_text_is_read_alike_in_and_out_of_tables(call, text, expected):
    assert values(call, s=[text]) == [expected]
    assert execute(f"r = {call}", s=text)["r"] == expected


def test_iso_text_with_an_offset():
    texts = ["2024-01-31T08:30Z", "2024-01-31T10:30:00+02:00", "2024-01-31 03:30:00.0-0500", "2024-01-31T08:30"]
    assert values("datetime(s)", s=texts) == [datetime(2024, 1, 31, 8, 30)] * 4
    oslo = datetime(2024, 1, 31, 9, 30, tzinfo=ZoneInfo("Europe/Oslo"))
    assert values("s == x", s=texts, x=pl.Series([oslo] * 4)) == [True, True, True, False]


def test_a_date_beside_a_zoned_datetime_is_its_local_midnight():
    midnight = datetime(2024, 1, 31, tzinfo=ZoneInfo("Europe/Oslo"))
    t = {"x": pl.Series([midnight]), "d": DAYS[:1]}
    assert values("x - d", **t) == [timedelta(0)]
    assert values("coalesce(d, x)", **t) == [midnight]
    assert columns("join(u, on = x == d, how='semi') |> select(d)", t, u=pl.DataFrame(t).select("d")) == {"d": DAYS[:1]}
    assert "time zone" in complaint("where(x > datetime(d))", t)


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Denver"])
def test_now_is_one_instant_in_every_zone(zone):
    assert values("x > now() - minutes(5) and x <= now()", x=pl.Series([datetime.now(ZoneInfo(zone))])) == [True]


def test_datetimes_and_durations():
    assert values("datetime(2024, 1, n, hour=n)", n=[2]) == [datetime(2024, 1, 2, 2)]
    assert values("std(days(n))", n=[1, 2, 3]) == [timedelta(1)]
    assert values("x", x=[date(2024, 1, 1), datetime(2024, 1, 1, 3)]) == [datetime(2024, 1, 1), datetime(2024, 1, 1, 3)]


def test_parse_date_reads_the_files_own_text(tmp_path):
    (tmp_path / "a.csv").write_text("n,d\n1,03/04/2024\n2,23/04/2024\n")
    source = 'r = read_csv(path) |> where(n < 2) |> mutate(d = parse_date(d, "%m/%d/%Y"))'
    assert execute(source, path=tmp_path / "a.csv")["r"].rows() == [(1, date(2024, 3, 4))]


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("d > 2024", "can't compare a date with an integer"),
        ("d > '31/01/2024'", "ISO"),
        ("d + 1", "days(7)"),
        ("int(d - d)", "x / days(1)"),
        ("(d - d).seconds", "x / seconds(1)"),
        ("year(s)", "parse_date"),
        ("s > d", "parse_date"),
        ("parse_date(s, '%Y-%m-%d')", "'03/04/24'"),
        ("parse_date(s, '%d/%m/%Y')", "'03/04/24'"),
        ("date(year(d), 2, 30)", "valid date"),
        ("trunc(d, 'months')", "`month`"),
    ],
)
def test_mistakes_are_named(expression, words):
    assert words in complaint(f"select(y = {expression})", {"d": DAYS[:1], "s": ["03/04/24"]})


@pytest.mark.parametrize("call", ["date(31, 1, n)", "date(2024, n, 1)", "datetime(2024, 1, 1, n)"])
def test_a_part_far_out_of_range_is_an_error(call):
    assert "2024" in complaint(f"select(y = {call})", {"n": [2024]})


def test_a_date_has_no_time_of_day_to_replace():
    assert "a date has no hour" in complaint("select(y = x.replace(hour=3))", {"x": DAYS})


@pytest.mark.parametrize("length", ["months(n) + years(1)", "years(1) + months(n)", "years(n) - months(n * 5)"])
def test_months_from_columns_add_up(length):
    assert values(f"x + ({length})", x=DAYS[:1], n=[2]) == [date(2025, 3, 31)]
