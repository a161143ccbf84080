"""No value is wrapped around, rounded, merged or dropped in silence."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

from pyplyne import analyze, run

DAY, BIG = date(2024, 1, 1), 2**53 + 1


def result(source, **context):
    return run(source, context).result


def spans(count, days):
    ends = {"a": [datetime(1900, 1, 1)] * count, "b": [datetime(1900, 1, 1) + timedelta(days)] * count}
    return pl.DataFrame(ends).cast(pl.Datetime("ns"))


@pytest.mark.parametrize("total", ["sum(b - a)", "cumsum(b - a)", "(b - a) + (b - a)"])
def test_durations_add_up_or_fail(total):
    source = f"t |> mutate(total = {total}) |> select(n = total / days(1))"
    assert result(source, t=spans(2, 50_000))["n"][-1] == 100_000
    with pytest.raises(OverflowError):
        result(source, t=spans(2, 60_000))


def test_a_span_too_long_for_nanoseconds_fails():
    with pytest.raises(OverflowError):
        result("t |> select(span = b - a)", t=spans(1, 110_000))


@pytest.mark.parametrize(
    ("shift", "moment"),
    [
        ("{} + hours(6)", datetime(2024, 1, 1, 6)),
        ("minutes(90) + {}", datetime(2024, 1, 1, 1, 30)),
        ("{} - hours(1) + days(1)", datetime(2024, 1, 1, 23)),
        ("{} + days(2)", date(2024, 1, 3)),
        ("{} + months(1)", date(2024, 2, 1)),
    ],
)
@pytest.mark.parametrize("day", ["d", "day", "date(2024, 1, 1)"])
def test_a_plain_date_is_shifted_as_a_column_is(shift, moment, day):
    assert result(f"t |> mutate(m = {shift.format(day)})", t=pl.DataFrame({"d": [DAY]}), day=DAY)["m"][0] == moment


@pytest.mark.parametrize(("start", "is_refused"), [("today()", True), ("day", True), ("datetime(day)", False)])
def test_outside_the_verbs_a_date_takes_no_hours(start, is_refused):
    found = analyze(f"param day: date\ncutoff = {start} + hours(6)\nnext = {start} + days(1)").diagnostics
    assert ["no time of day" in each.message for each in found] == [True] * is_refused


@pytest.mark.parametrize(
    "step",
    [
        "join(u, on=id)",
        'join(u, on = id >= id, how="semi")',
        "concat(u)",
        "check(references(id, u, id))",
        "unpivot(id, x)",
    ],
)
def test_an_integer_is_not_rounded_to_meet_a_float(step):
    def tables(key):
        return {"t": pl.DataFrame({"id": [key, None], "x": 0.5}), "u": pl.DataFrame({"id": [float(key)]})}

    assert result(f"t |> {step}", **tables(BIG + 1)).row(0, named=True).get("id", BIG + 1) == BIG + 1
    with pytest.raises(ValueError, match=f"{BIG} would be rounded"):
        result(f"t |> {step}", **tables(BIG))


def test_pivot_keeps_null_apart_from_its_name():
    source = "t |> pivot(names=k, values=sum(v))"
    assert result(source, t=pl.DataFrame({"k": ["a", None], "v": [1, 2]})).row(0, named=True) == {"a": 1, "null": 2}
    with pytest.raises(ValueError, match="two columns called `null`"):
        result(source, t=pl.DataFrame({"k": ["null", None], "v": [1, 2]}))


@pytest.mark.parametrize("method", ["map_elements", "map_batches"])
def test_polars_can_be_given_a_lambda_that_is_written_in_the_verb(method):
    source = f"t |> mutate(y = x.{method}(v => v + 1, return_dtype=whole))"
    assert result(source, t=pl.DataFrame({"x": [1, 2]}), whole=pl.Int64)["y"].to_list() == [2, 3]


@pytest.mark.parametrize("start", [datetime(2024, 1, 1), timedelta(1)])
@pytest.mark.parametrize(("coarse", "fine"), [("ms", "us"), ("us", "ns")])
def test_times_of_two_units_meet_in_the_finer(start, coarse, fine):
    a = pl.DataFrame({"t": [start]}).select(pl.col.t.dt.cast_time_unit(coarse))
    exact = a.select(pl.col.t.dt.cast_time_unit(fine))
    b = exact.select(pl.col.t.to_physical() + 1).cast(exact.schema)
    both = pl.concat([exact, b])
    assert result("concat(a, b)", a=a, b=b).equals(both)
    assert result("a |> join(both, on=t)", a=a, both=both).equals(exact)
    nested = [each.select(s=pl.struct(inner=pl.concat_list("t"))) for each in (a, b, both)]
    assert result("concat(a, b)", a=nested[0], b=nested[1]).equals(nested[2])


def test_times_of_two_zones_meet_in_the_finer_unit():
    moment = datetime(2024, 1, 1, 0, 0, 0, 1, UTC)
    a, b = (pl.DataFrame({"t": [moment]}).cast(pl.Datetime(*kind)) for kind in (("ms", "UTC"), ("us", "Europe/Paris")))
    assert result("concat(a, b)", a=a, b=b)["t"].to_list() == [moment.replace(microsecond=0), moment]


@pytest.mark.parametrize("mixed", [[DAY, 1], [1.5, timedelta(1)], [{"a": 1}, 2], [DAY, timedelta(1)]])
def test_dates_and_records_arent_made_numbers_or_nulls(mixed):
    with pytest.raises(TypeError, match="the column `x` mixes"):
        result('df {"x": mixed}', mixed=mixed)


@pytest.mark.parametrize("mixed", [[BIG, 0.5], [0.5, Decimal(BIG)], [DAY, 1]])
@pytest.mark.parametrize("item", ["v", "[v]", '{"k": [v]}'])
def test_a_mixed_column_changes_no_number(mixed, item):
    with pytest.raises(TypeError, match="the column `x` mixes"):
        result(f'df {{"x": [{item} for v in mixed]}}', mixed=mixed)
    with pytest.raises(TypeError, match="the lookup mixes"):
        result(
            f'codes = {{i: {item} for i, v in enumerate(mixed)}}\ndf {{"x": [0]}} |> select(y = codes.get(x))',
            mixed=mixed,
        )


def test_numbers_mix_where_each_keeps_its_value():
    assert result('df {"x": [1, "a"]}')["x"].to_list() == ["1", "a"]
    assert result('df {"x": x}', x=[2**60, Decimal("0.1"), None, 0.5])["x"].to_list() == [2**60, 0.1, None, 0.5]
    with pytest.raises(OverflowError, match="the column `x` has"):
        result('df {"x": [2**127 + 1, -1]}')


def test_a_record_keeps_the_slots_of_its_base_classes():
    base = type("Base", (), {"__slots__": ("a",)})
    for body in ({"__slots__": "b"}, {}):
        record = type("Record", (base,), body)()
        record.a, record.b = 1, 2
        assert result("df [record]", record=record).to_dicts() == [{"a": 1, "b": 2}]


@pytest.mark.parametrize("start", [datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC), timedelta(1)])
@pytest.mark.parametrize(("coarse", "fine"), [("ms", "us"), ("us", "ns"), ("ms", "ns")])
def test_times_of_two_units_are_compared_and_added_in_the_finer(start, coarse, fine):
    t = pl.DataFrame({"a": [start]}).select(pl.col.a.dt.cast_time_unit(coarse), tick=pl.lit(5).cast(pl.Duration(fine)))
    t = t.with_columns(b=pl.col.a.dt.cast_time_unit(fine) + pl.col.tick)
    t = t.with_columns(p=pl.concat_list("a"), q=pl.concat_list("b"), r=pl.struct(k="a"), s=pl.struct(k="b"))
    for test in ("a != b", "a < b", "b > a", "not a >= b", "a not in [b]", "a not in q", "p != q", "r != s"):
        assert result(f"t |> select(y = {test})", t=t).item() is True, test
    for later in ("a + tick", "tick + a", "a - -tick", "max(a, b)", "coalesce(b, a)", "a if a is None else b"):
        assert result(f"t |> select(b = {later})", t=t).equals(t.select("b")), later


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Paris"])
def test_a_plain_time_is_compared_exactly_with_a_column_of_another_unit(zone):
    start = pl.lit(datetime(2024, 1, 1)).dt.replace_time_zone(zone)
    t = pl.select(a=start.dt.cast_time_unit("ms"), b=start.dt.cast_time_unit("ns") + pl.duration(nanoseconds=5))
    tests = 'a < "2024-01-01T00:00:00.000005", a == "2024-01-01", b > "2024-01-01", b < "9999-12-31"'
    assert result(f"t |> where({tests})", t=t).height == 1


def test_nanoseconds_beside_a_time_that_they_cant_hold():
    t = spans(1, 1).with_columns(day=date(9999, 12, 31), end=datetime(9999, 12, 31))
    assert result("t |> where(a < day, a < end)", t=t).height == 1
    with pytest.raises(OverflowError):
        result("t |> select(y = a - days(100_000))", t=t)
