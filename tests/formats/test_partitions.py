from datetime import date
from pathlib import Path

import polars as pl
import pytest

WRITERS = {"csv": "csv", "jsonl": "ndjson", "json": "json", "parquet": "parquet", "ipc": "ipc", "excel": "excel"}


def partitions(verb, *folders):
    for number, folder in enumerate(folders):
        Path("in", folder).mkdir(parents=True)
        name = f"in/{folder}/part.{'xlsx' if verb == 'excel' else verb}"
        getattr(pl.DataFrame({"n": [number]}), f"write_{WRITERS[verb]}")(name)


@pytest.mark.parametrize("verb", WRITERS)
def test_every_reader_takes_keys_from_the_folders(verb, ply):
    partitions(verb, "day=2024-01-02/k=a%2Fb", "day=2024-01-03/k=__HIVE_DEFAULT_PARTITION__")
    assert ply(f'read_{verb}("in")').rows() == [(0, date(2024, 1, 2), "a/b"), (1, date(2024, 1, 3), None)]
    assert ply(f'read_{verb}("in") |> select(k)').rows() == [("a/b",), (None,)]
    assert ply(f'read_{verb}("in", columns=["k", "n"])').columns == ["k", "n"]
    assert ply(f'read_{verb}("in/day=2024-01-02")').columns == ["n", "k"]
    assert ply(f'read_{verb}("in", hive_partitioning=False)').columns == ["n"]


@pytest.mark.parametrize(
    "values", [["1.1", "1.10"], ["1.10", "1.2"], ["1", "1.0"], ["1e3", "5"], ["TRUE", "true"], [1, 2.5], [-1, 7]]
)
def test_folders_never_merge_or_change_a_number(values, ply):
    partitions("parquet", *(f"n{number}/v={value}" for number, value in enumerate(values)))
    assert ply('read_parquet("in")')["v"].to_list() == values


def test_a_folder_fills_in_only_for_files_that_lack_the_column(ply):
    partitions("parquet", "k=1", "k=2")
    pl.DataFrame({"n": [5], "k": ["two"]}).write_parquet("in/k=2/part.parquet")
    assert ply('read_parquet("in")').rows() == [(0, "1"), (5, "two")]
