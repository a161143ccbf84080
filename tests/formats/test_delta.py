from datetime import date, datetime, time
from decimal import Decimal

import deltalake
import polars as pl
import pytest

SLICE = 'df rows |> write_delta("t", delta_write_options={"predicate": "d = 2"})'
APPEND = 'df rows |> write_delta("t", mode="append")'


@pytest.mark.parametrize("write", [SLICE, APPEND])
@pytest.mark.parametrize(
    ("held", "fits", "changes"),
    [
        (Decimal("0.49"), 3, 0.004),
        (1, 2.0, "007"),
        (0.5, 2, 2**53 + 1),
        (True, 0, 2),
        (date(2024, 1, 1), datetime(2024, 1, 2), datetime(2024, 1, 2, 3)),
        ([1], [2.0], [2.5]),
        ({"a": 1, "b": "x"}, {"b": "y", "a": 2.0}, {"a": 1, "b": "x", "c": 3}),
        ([{"a": [1]}], [{"a": [2.0]}], [{"a": [2.5]}]),
    ],
)
def test_rows_that_join_others_take_their_types(held, fits, changes, write, ply, failure):
    first = pl.DataFrame({"d": [1], "v": [held]})
    ply('df rows |> write_delta("t", partition_by=d)', rows=first)
    assert "can't hold" in failure(write, rows=pl.DataFrame({"d": [2], "v": [changes]}))
    found = ply(f'{write}\nread_delta("t") |> arrange(d)', rows=pl.DataFrame({"d": [2], "v": [fits]}))
    assert found.schema == first.schema
    assert found["v"].to_list() == [held, fits.date() if isinstance(fits, datetime) else fits]


def test_a_slice_changes_the_columns_only_by_merging(ply, failure):
    ply('df {"d": [1], "s": [{"a": 1}]} |> write_delta("t", partition_by=d)')
    rows = pl.DataFrame({"d": [2], "s": [{"a": 2, "b": 3}], "new": ["x"]})
    assert "no column new" in failure(SLICE, rows=rows)
    with_mode = SLICE.replace("{", '{"schema_mode": how, ')
    assert "rows that stay" in failure(with_mode, rows=rows, how="overwrite")
    found = ply(f'{with_mode}\nread_delta("t") |> arrange(d) |> select(d, s, new)', rows=rows, how="merge")
    assert found.rows() == [(1, {"a": 1, "b": None}, None), (2, {"a": 2, "b": 3}, "x")]


@pytest.mark.parametrize(
    "values",
    [[""], [b"a"], [time(1)], pl.Series([2**63], dtype=pl.UInt64), pl.Series([1]).cast(pl.Datetime("ns"))],
)
def test_what_delta_cannot_keep_is_refused(values, failure):
    rows = pl.DataFrame({"k": values, "n": [1]})
    assert "column k" in failure('df rows |> write_delta("t", partition_by=k)', rows=rows)
    assert "no such" in failure('read_delta("t")')


def test_replace_keeps_the_type_of_a_column_without_values(ply):
    ply('df {"n": [1], "x": [0.5]} |> write_delta("t")')
    found = ply('df {"n": [2], "x": [None]} |> write_delta("t")\nread_delta("t")')
    assert (found.dtypes, found.rows()) == ([pl.Int64, pl.Float64], [(2, None)])


def test_replace_keeps_a_columns_rules_unless_asked(ply, failure):
    deltalake.DeltaTable.create("t", deltalake.Schema([deltalake.Field("n", "integer", nullable=False)]))
    assert ply('df {"n": [1]} |> write_delta("t")\nread_delta("t")').schema == {"n": pl.Int32}
    assert "can't write" in failure('df {"n": [1, None]} |> write_delta("t")')
    assert "would lose the rules for its column n" in failure('df {"m": [1]} |> write_delta("t")')
    remake = 'df {"m": [1]} |> write_delta("t", delta_write_options={"schema_mode": "overwrite"})'
    assert ply(f'{remake}\nread_delta("t")').columns == ["m"]


@pytest.mark.parametrize(
    ("root", "refused"), [("", "[]|"), ("s3://lake/delta-paths/", "[]|#?%")], ids=["local", "bucket"]
)
def test_a_path_leads_to_its_own_table_or_is_refused(root, refused, s3, ply, failure):
    program = 'df {"k": ["a é"], "n": [1]} |> write_delta(path, partition_by=k)\nread_delta(path)'
    for odd in [' é{}`<>"', "+'&=@,;~!$()", *"[]|#?", "%41"]:
        if odd[0] in refused:
            assert f"can't hold {odd[0]}" in failure(program, path=f"{root}a{odd}b")
        else:
            assert ply(program, path=f"{root}a{odd}b").to_dicts() == [{"k": "a é", "n": 1}]
