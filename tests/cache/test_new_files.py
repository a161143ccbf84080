"""Whatever becomes of a glob's files, reading only some of them gives what reading all of them does."""

import os
import random
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from pyplyne.cache import fingerprints
from pyplyne.formats.delimited import joining
from pyplyne.optimizer import by_file
from pyplyne.plan import thresholds


def put(project, number, seed=0):
    draw = random.Random(number + 100 * seed).choices
    rows = {
        "id": range(number * 10, number * 10 + 10),
        "g": draw(["a", "b", "c", None, f"only{number}"], k=10),
        "x": draw([1, 2, 2, 3, None], k=10),
        "y": draw([1e9 + 0.1, 1e9 + 0.2, 1e9 + 7, None], k=10),
        "same": [0.1] * 10,
    }
    (project.folder / "in").mkdir(exist_ok=True)
    pl.DataFrame(rows).write_parquet(project.folder / "in" / f"{number}.parquet")


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    "steps",
    [
        'arrange(x) |> distinct(g, keep="last")',
        'distinct(g, keep="last") |> select(id)',
        "mutate(r = rank(), by=g, order=desc(x)) |> where(r <= 2)",
        "arrange(desc(x)) |> head(4) |> select(id)",
        "group_by(g) |> summarize(n = n_distinct(x), s = std(y), v = var(x), z = std(same) == 0, f = first(x))",
        "where(id < 0 or id >= 30) |> summarize(n = n_distinct(g), s = std(y))",
    ],
)
def test_only_new_files_are_read(project, monkeypatch, steps, is_large):
    def files_read():
        done = project.run("--explain")
        found = pl.read_parquet(project.folder / "out.parquet")
        project.run("--no-cache")
        assert_frame_equal(found, pl.read_parquet(project.folder / "out.parquet"), rel_tol=1e-6)
        return int(done.stderr.partition("file by file: ")[2].partition(" of ")[0])

    if is_large:  # all the files are then one batch
        monkeypatch.setattr(by_file, "FEW_GROUPS_BYTES", -1)
        for name in ("LARGE_TABLE_BYTES", "SPILL_BYTES"):
            monkeypatch.setattr(thresholds, name, 0)
    project.write(f'read_parquet("in/*") |> {steps} |> write_parquet("out.parquet")')
    for number in (1, 2, 3):
        put(project, number)
    assert files_read() == 3
    put(project, 4)
    assert files_read() == 1
    put(project, 4, seed=1)
    assert files_read() == 1
    put(project, 3, seed=1)
    assert files_read() == (3 if is_large else 1)
    (project.folder / "in" / "3.parquet").unlink()
    assert files_read() == 0


def test_a_result_as_large_as_its_input_is_not_kept(project, monkeypatch):
    for name in ("FEW_GROUPS_BYTES", "LARGE_PARTIAL_BYTES"):
        monkeypatch.setattr(by_file, name, 0)
    for name in ("LARGE_TABLE_BYTES", "SPILL_BYTES"):
        monkeypatch.setattr(thresholds, name, 0)
    project.write('r = read_parquet("in/*") |> group_by(id) |> summarize(n = count()) |> summarize(n = sum(n))')
    put(project, 1), put(project, 2)
    assert project.value("r") == [{"n": 20}]
    put(project, 3)
    assert "nearly as many groups as rows" in project.run("--explain").stderr


@pytest.mark.parametrize("keys", ['"g"', '["ten", "g"]'])
def test_new_rows_join_a_partitioned_folder(project, keys):
    def contents():
        files = filter(Path.is_file, (project.folder / "out").rglob("*"))
        return {file: pl.read_parquet(file, hive_partitioning=False).to_dicts() for file in files}

    def files_read():
        done, found = project.run("--explain"), contents()
        assert not project.run().ran
        project.run("--no-cache")
        assert found == contents()
        return done.stderr.partition("gains the rows of new files: ")[2].partition(" files read")[0]

    steps = (
        'where(id >= 20) |> mutate(g = g.upper() if id >= 40 and x == 2 else g, ten = id // 10) |> check(id > 0, "ids")'
    )
    project.write(f'read_parquet("in/*") |> {steps} |> write_parquet("out", partition_by={keys})')
    put(project, 1)
    assert files_read() == ""
    for number in (2, 3, 4, 5):  # the first rows, shared partitions, and names that differ only in case
        put(project, number)
        assert files_read() == f"1 of {number}"
    put(project, 3, seed=1)
    assert files_read() == ""
    (project.folder / "in" / "2.parquet").unlink()
    assert files_read() == ""
    for number, spoil in enumerate([Path.unlink, pl.DataFrame({"id": [0]}).write_parquet], start=6):
        spoil(min(contents()))
        put(project, number)
        assert files_read() == ""


def test_large_new_input_is_known_by_its_stamp_until_it_is_written_again(project, monkeypatch):
    monkeypatch.setattr(fingerprints, "HASHED_INPUT_BYTES", 0)
    monkeypatch.setattr(fingerprints, "is_settled", lambda stamp: True)
    project.write('r = read_csv("a.csv") |> write_csv("o.csv")')
    ran = []
    for number, text in enumerate(["x\n1\n", None, "x\n1\n", "x\n1\n", "x\n2\n"]):
        if text:
            project.write(a_csv=text)
            os.utime(project.folder / "a.csv", (number, number))
        ran.append(bool(project.run().ran))
    assert ran == [True, False, True, False, True] and project.read("o.csv") == "x\n2\n"


@pytest.mark.parametrize("odd", [b"k,v,w\n3,\xe9,1\n", b"k,v,w\n3,c,1\n"])
def test_what_is_remembered_of_many_files_follows_each(project, odd):
    project.write('r = read_csv("in/*.csv", include_file_paths="file") |> select(k, file)')
    project.write(**{f"in__{number}_csv": f"k,v,w\n{number},a,1\n" for number in range(10)})
    (project.folder / "in" / "3.csv").write_bytes(odd)
    rows = [{"k": number, "file": f"in/{number}.csv"} for number in range(10)]
    assert project.value("r") == rows
    project.write(in__5_csv="k,v,w\n5,a,1\n\nSource: the annual report\n")
    assert project.value("r") == rows


@pytest.mark.parametrize(
    "odd", ['3,"a,""b""",1', "3,a,1\r\n", '3,"a\nb",1\n', "3,a,1\n\n4,b,2\n", "3,a\n", "", "x,,\n"]
)
def test_small_files_give_the_same_when_they_are_joined(project, monkeypatch, odd):
    project.write('r = read_csv("in/*.csv", include_file_paths="file") |> where(w != 9)')
    project.write(**{f"in__{number}_csv": f"k,v,w\n{number},a,1\n7,b,9\n" for number in range(10)})
    project.write(in__3_csv=f"k,v,w\n{odd}")
    apart = project.value("r", "--no-cache")
    monkeypatch.setattr(joining, "FEWEST_FILES", 1)
    assert project.value("r", "--no-cache") == apart and apart[-1]["file"] == "in/9.csv"
