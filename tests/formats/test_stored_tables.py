"""Whatever `write_database` and `write_delta` accept, their readers give back."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import count

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

TEXTS = ["", "007", "7", "1e3", " 1", "NA", "true", "2024-01-02", "2024-01-02T03:04:05", "10:30", "é'\"\\\n"]
VALUES = {
    pl.Boolean(): st.booleans(),
    pl.Int8(): st.integers(-128, 127),
    pl.Int64(): st.integers(-(2**63), 2**63 - 1),
    pl.UInt64(): st.integers(0, 2**63 + 2**60),
    pl.Float32(): st.floats(width=32),
    pl.Float64(): st.floats(),
    pl.Decimal(38, 2): st.decimals(-(10**12), 10**12, places=2),
    pl.Decimal(38, 9): st.decimals(-(10**9), 10**9, places=9),
    pl.String(): st.sampled_from(TEXTS),
    pl.Categorical(): st.sampled_from(TEXTS),
    pl.Binary(): st.binary(max_size=3),
    pl.Date(): st.dates(),
    pl.Datetime("us"): st.datetimes(),
    pl.Datetime("us", "UTC"): st.datetimes(timezones=st.just(UTC)),
    pl.Time(): st.times(),
}
COLUMNS = st.one_of(
    st.lists(values | st.none(), min_size=2, max_size=2).map(lambda found, dtype=dtype: pl.Series(found, dtype=dtype))
    for dtype, values in VALUES.items()
)
NAMES = st.sampled_from(["v", "V w", " v", 'a"b', "é", "select"])


def same(written, read):
    """Across types, text may stand for what it spells, and a float for its shortest decimal."""
    if written == read or (written != written and read != read):
        return True
    if isinstance(written, str) != isinstance(read, str) and None not in (written, read):
        text, value = (written, read) if isinstance(written, str) else (read, written)
        if isinstance(value, date | time):
            return same(value, (time if isinstance(value, time) else datetime).fromisoformat(text))
        return text == str(value).lower() or same(value, Decimal(text))
    if {type(written), type(read)} == {date, datetime}:
        return len({datetime.fromisoformat(value.isoformat()) for value in (written, read)}) == 1
    if isinstance(written, float | Decimal) and isinstance(read, float | Decimal):
        return pl.Series([float(written), float(read)]).cast(pl.Float32).n_unique() == 1
    return False


@pytest.mark.parametrize("store", ["sqlite", "postgres", "delta"])
def test_what_is_written_is_read_back(store, ply, request):
    uri = request.getfixturevalue("empty_postgres") if store == "postgres" else "sqlite:///a.db"
    write, read = "write_database(t, uri, mode=mode)", "read_database(t, uri)"
    if store == "delta":
        write, read = "write_delta(t, mode=mode)", "read_delta(t)"
    tables, accepted = count(), []

    @settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(NAMES, COLUMNS, COLUMNS, st.sampled_from(["append", "replace"]))
    def check(name, first, second, second_mode):
        table, expected = f"t{next(tables)}", []
        for start, values, mode in ((0, first, "fail"), (2, second, second_mode)):
            rows = pl.DataFrame({"id": [start, start + 1], name: values})
            try:
                ply(f"df rows |> {write}", rows=rows, t=table, uri=uri, mode=mode)
            except (ValueError, TypeError) as error:
                assert "column" in str(error)
                if not expected:
                    return
            else:
                accepted.append(mode)
                expected = (expected if mode == "append" else []) + values.to_list()
            found = ply(read, t=table, uri=uri).sort("id")[name].to_list()
            if mode == "fail":
                assert pl.Series(found, dtype=values.dtype).equals(values)
            assert len(found) == len(expected)
            assert all(map(same, expected, found)), (expected, found)

    check()
    assert set(accepted) == {"fail", "append", "replace"}
