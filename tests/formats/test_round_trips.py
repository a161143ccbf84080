"""Whatever a writer writes, its reader gives back, in the sense that the manual states for the format."""

import shutil
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from pyplyne import run

LOOKALIKES = [
    *("1", "007", "1.10", "1,234", "1e3", "-0", "(5)", "9" * 25, "2024-01-02", "03/04/2024", "10:30:00", "PT1H2M3S"),
    *("NA", "null", "#N/A", "-", "true", "FALSE", "", " ", " a ", "Total", "=1+1", "<r>&</r>", "_x0041_", "a\r\nb"),
    *("\0\x1b", '"', "a,b;c", "é😀", "\uffff"),
]
WHOLE_MS = st.integers(-(10**13), 10**13).map(lambda count: timedelta(milliseconds=count))
VALUES = {
    pl.String(): st.sampled_from(LOOKALIKES),
    pl.Categorical(): st.sampled_from(LOOKALIKES),
    pl.Boolean(): st.booleans(),
    pl.Int8(): st.integers(-128, 127),
    pl.Int64(): st.integers(-(2**63), 2**63 - 1),
    pl.UInt64(): st.integers(0, 2**64 - 1),
    pl.Float32(): st.floats(width=32),
    pl.Float64(): st.floats() | st.sampled_from([0.1 + 0.2, 1.0, 1.234, 2.0**63]),
    pl.Decimal(12, 8): st.integers(-(10**11), 10**11).map(lambda units: Decimal(units).scaleb(-8)),
    pl.Decimal(30, 2): st.integers(-(10**25), 10**25).map(lambda units: Decimal(units).scaleb(-2)),
    pl.Date(): st.dates() | st.dates(date(1900, 1, 1)),
    pl.Time(): st.times() | st.times().map(lambda time: time.replace(microsecond=0)),
    pl.Datetime("us"): st.datetimes(),
    pl.Datetime("ms"): st.datetimes(datetime(1900, 1, 1)),
    pl.Datetime("us", "Europe/Paris"): st.datetimes(datetime(1950, 1, 1), datetime(2090, 1, 1), timezones=st.just(UTC)),
    pl.Duration("us"): WHOLE_MS,
}


@st.composite
def tables(draw):
    height = draw(st.integers(0, 4))
    names = draw(st.lists(st.sampled_from(["a", "b c", "2024", "Total", "é"]), min_size=1, max_size=3, unique=True))
    types = [draw(st.just(pl.String()) | st.sampled_from(list(VALUES))) for _ in names]
    cells = [draw(st.lists(st.none() | VALUES[dtype], min_size=height, max_size=height)) for dtype in types]
    return pl.DataFrame([pl.Series(*column) for column in zip(names, cells, types, strict=True)])


def for_tables(count):
    quick = settings(
        max_examples=count, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    return lambda test: quick(given(table=tables())(test))


def round_trip(verb, table, writing="", reading=""):
    program = f'df t |> write_{verb}("out"{writing})\nread_{verb}("out"{reading})'
    return run(program, {"t": table, "types": dict(table.schema)}).result


def assert_same(table, back):
    assert_frame_equal(back, table, check_exact=True, categorical_as_str=True)


@pytest.mark.parametrize(("verb", "count"), [("parquet", 25), ("ipc", 25), ("excel", 150)])
def test_typed_formats_give_the_same_table(verb, count):
    for_tables(count)(lambda table: assert_same(table, round_trip(verb, table)))()


@for_tables(60)
def test_partitions_give_the_same_rows_in_some_order(table):
    assume(table.dtypes[0] != pl.Duration)  # refused as a key
    shutil.rmtree("out", ignore_errors=True)
    table = table.rename({table.columns[0]: "key"}).with_row_index("row")
    assert_same(table, round_trip("parquet", table, ", partition_by=key").sort("row"))


@pytest.mark.parametrize("verb", ["json", "jsonl"])
@for_tables(50)
def test_json_gives_the_same_table_given_its_types(verb, table):
    if any(not series.is_finite().all() for series in table if series.dtype.is_float()):
        with pytest.raises(ValueError, match="NaN or infinity"):
            round_trip(verb, table)
        return
    assert_same(table, round_trip(verb, table, reading=", schema=types"))
    plain = [name for name, dtype in table.schema.items() if dtype in (pl.String, pl.Boolean, pl.Int64, pl.Float64)]
    back = round_trip(verb, table, reading=", try_parse_dates=False")
    assert all(back[name].to_list() == table[name].to_list() for name in plain if table.height)


@for_tables(60)
def test_csv_gives_the_same_values_and_given_its_types_the_same_table(table):
    assert_same(table, round_trip("csv", table, reading=", schema=types"))
    # Text doesn't tell a number's width or that it is a decimal.
    exact = table.select(~(cs.decimal() | cs.by_dtype(pl.Float32, pl.UInt64)))
    back = round_trip("csv", table)
    assert back.columns == table.columns
    assert_same(exact, back.select(exact.columns).cast(dict(exact.schema)))
    assert all(back[series.name].dtype == pl.String for series in table.select(cs.string()) if series.count())
