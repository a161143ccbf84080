from pathlib import Path

import polars as pl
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
