import re
from datetime import date, time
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


def folders(root="lake"):
    return sorted(path.parent.relative_to(root).as_posix() for path in Path(root).rglob("*.parquet"))


ODD_KEYS = [
    *("a", "A", "Ab", "aB", "%41", "é", "É", "x.", "x ", ".", "..", "", "a/b", "a\\b", 'a:*?"<>|', "nul", "\n", None),
    *("__HIVE_DEFAULT_PARTITION__", "__hive_default_partition__", "a#[1]+"),
]


@pytest.mark.parametrize("key", ["k", ".k", "con.k", "a/b=c?"])
def test_every_key_has_a_folder_of_its_own_on_any_system(key, ply):
    rows = pl.DataFrame({key: ODD_KEYS, "n": range(len(ODD_KEYS))})
    ply(f'rows |> write_parquet("lake", partition_by={key!r})', rows=rows)
    names = folders()
    assert len({name.lower() for name in names}) == len(ODD_KEYS)
    assert not [name for name in names if re.search(r'[\x00-\x1f/\\:*?"<>|]|[. ]$|^con\.', name)]
    assert ply('read_parquet("lake") |> arrange(n)').equals(rows)
    for file in Path("lake").rglob("*.parquet"):  # the folders alone give the keys back too
        pl.read_parquet(file.read_bytes()).drop(key).write_parquet(file.with_name("new"))
        file.with_name("new").replace(file)
    found = ply('read_parquet("lake") |> arrange(n)')[key].to_list()
    assert [each or None for each in found] == [each or None for each in ODD_KEYS]


def test_capitals_are_escaped_only_where_they_would_clash(ply):
    ply('df {"k": ["North", "s", "s", "S"], "j": ["X", "X", "x", "Y"]} |> write_parquet("lake", partition_by=[k, j])')
    assert folders() == ["k=%53/j=Y", "k=North/j=X", "k=s/j=%58", "k=s/j=x"]


def test_odd_keys_in_a_bucket(s3, ply):
    rows = pl.DataFrame({"k": ODD_KEYS, "n": range(len(ODD_KEYS))})
    program = 'rows |> write_parquet("s3://lake/odd", partition_by=k)\nread_parquet("s3://lake/odd") |> arrange(n)'
    assert ply(program, rows=rows).equals(rows)


def test_keys_of_other_types(ply, failure):
    rows = pl.DataFrame({"t": [time(1, 2, 3), time(1, 2, 3, 500)], "b": [b"\xff", None], "l": [[1], [2]]})
    assert ply('rows |> write_parquet("lake", partition_by=[t, b])\nread_parquet("lake")', rows=rows).height == 2
    assert "can't name a folder" in failure('rows |> write_parquet("lake", partition_by=l)', rows=rows)
