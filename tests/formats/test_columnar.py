from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def test_a_glob_matches_columns_by_name_and_widens_types(ply, failure):
    pl.DataFrame({"a": [1], "b": ["x"]}).write_parquet("1.parquet")
    pl.DataFrame({"B": ["y"], "a": [2.5], "c": [True]}).write_parquet("2.parquet")
    assert ply('read_parquet("*.parquet")').rows() == [(1.0, "x", None), (2.5, "y", True)]
    assert ply('read_parquet("*.parquet") |> summarize(n = count())').item() == 2
    pl.DataFrame({"a": [[1]], "b": [None]}).cast({"b": pl.Date}).write_parquet("3.parquet")
    assert "3.parquet: the column" in failure('read_parquet("*.parquet")')


def test_partitions_keep_their_types_and_leave_nothing_stale(ply):
    program = 'df t |> write_parquet("out", partition_by=k)\nread_parquet("out")'
    table = pl.DataFrame({"k": ["007", "a/b", None], "n": [1, 2, 3]})
    assert ply(program, t=table).sort("n").equals(table)
    assert ply(program, t=table.head(1)).rows() == [("007", 1)]
    assert ply(program, t=table.clear()).schema == table.schema


def test_other_programs_partitions_get_their_keys_from_the_folders(ply):
    for year in (2023, 2024):
        Path(f"in/year={year}").mkdir(parents=True)
        pl.DataFrame({"n": [1]}).write_parquet(f"in/year={year}/part.parquet")
    assert ply('read_parquet("in")').rows() == [(1, 2023), (1, 2024)]


def test_partitions_never_replace_other_files(save, failure):
    save("out/notes.txt", "mine")
    assert "notes.txt" in failure('df {"k": [1]} |> write_parquet("out", partition_by=k)')
    assert Path("out/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("verb", ["parquet", "ipc"])
def test_a_cut_file_is_named(verb, ply, failure):
    assert ply(f'df {{"n": [1]}} |> write_{verb}("a")\nread_{verb}("a")').item() == 1
    Path("a").write_bytes(Path("a").read_bytes()[:-20])
    assert "a: it is cut off" in failure(f'read_{verb}("a")')


def test_delta_versions_and_modes(ply, failure, save):
    ply('df {"k": ["a"], "n": [1]} |> write_delta("t", partition_by=k)')
    ply('df {"k": ["b"], "n": [2]} |> write_delta("t", mode="append")')
    assert ply('read_delta("t") |> arrange(n)').rows() == [("a", 1), ("b", 2)]
    assert "can't hold Float64" in failure('df {"k": ["c"], "n": [2.5]} |> write_delta("t", mode="append")')
    assert "can't write t" in failure('df {"n": [3]} |> write_delta("t", mode="fail")')
    ply('read_delta("t") |> summarize(total = sum(n)) |> write_delta("t")')
    assert (ply('read_delta("t")').rows(), ply('read_delta("t", version=0)').rows()) == ([(3,)], [("a", 1)])
    save("plain/a.txt", "")
    assert "not a Delta table" in failure('read_delta("plain")')


def test_a_table_of_no_columns_is_no_rows_for_delta_and_partitions(ply, failure):
    assert "name them with select" in failure('df [] |> write_delta("t")')
    ply('df {"k": ["a"], "n": [1]} |> write_delta("t", partition_by=k) |> write_parquet("p", partition_by=k)')
    assert ply('df [] |> write_delta("t", mode="append")\nread_delta("t")')["n"].to_list() == [1]
    assert ply('df [] |> write_delta("t", partition_by=k)\nread_delta("t")')["n"].to_list() == []
    assert ply('df [] |> write_parquet("p", partition_by=k)\nread_parquet("p")')["k"].to_list() == []


MOMENT = datetime(2024, 1, 1, 0, 0, 0, 123456)


def two_files(verb, first, second):
    for name, values in (("1", first), ("2", second)):
        getattr(pl.DataFrame({"x": values, "n": 1}), f"write_{verb}")(f"{name}.{verb}")


@pytest.mark.parametrize("verb", ["parquet", "ipc"])
@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        (pl.Series([datetime(2024, 1, 1)], dtype=pl.Datetime("ms")), [MOMENT], None),
        (pl.Series([timedelta(1)], dtype=pl.Duration("ms")), [timedelta(microseconds=1)], None),
        ([date(2024, 1, 1)], [MOMENT], [datetime(2024, 1, 1), MOMENT]),
        (pl.Series([MOMENT]).dt.replace_time_zone("Asia/Tokyo"), [MOMENT.replace(tzinfo=UTC)], None),
        ([-1], pl.Series([2**64 - 1], dtype=pl.UInt64), None),
        ([2**53], [0.5], None),
        ([Decimal("123456.5")], [Decimal("0.001")], None),
        ([{"a": 1}, None], [{"b": 3, "a": 2.5}], [{"a": 1, "b": None}, None, {"a": 2.5, "b": 3}]),
        ([[{"a": 1}]], [[{"b": "x"}]], [[{"a": 1, "b": None}], [{"a": None, "b": "x"}]]),
        (pl.Series(["a"], dtype=pl.Enum(["a"])), pl.Series(["b"], dtype=pl.Enum(["b"])), None),
    ],
)
def test_a_glob_widens_without_loss(verb, first, second, values, ply):
    two_files(verb, first, second)
    assert ply(f'read_{verb}("*.{verb}")')["x"].to_list() == (values or [*first, *second])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([0.5], [2**53 + 1]),
        ([[0.5]], [[2**63 - 1]]),
        ([0.5], [Decimal("0.12345678901234567890")]),
        ([Decimal("0.0000000001")], [Decimal(10**35)]),
        (pl.Series([MOMENT], dtype=pl.Datetime("ns")), [datetime(9999, 1, 1)]),
        ([MOMENT], [MOMENT.replace(tzinfo=UTC)]),
        ([MOMENT], [timedelta(1)]),
        ([{"a": 1}], [{"a": MOMENT}]),
        ([1], [[1]]),
    ],
)
def test_a_glob_that_would_change_a_value_is_refused(first, second, failure):
    two_files("parquet", first, second)
    assert "2.parquet: the column x is" in failure('read_parquet("*.parquet")')


def test_int96_moments_keep_their_years_or_their_nanoseconds(ply):
    def save(**columns):
        pq.write_table(pa.table(columns), "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)

    far, fine = [datetime(9999, 12, 31), datetime(1, 1, 1)], pa.array([1, 2], pa.timestamp("ns"))
    save(far=far, inside=[far, []], fine=fine)
    back = ply('read_parquet("a.parquet")')
    assert (back["far"].to_list(), back["inside"].to_list()) == (far, [far, []])
    assert back["fine"].to_physical().to_list() == [1, 2]
