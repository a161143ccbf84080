"""Incremental runs over a glob, and the tables that are kept for the edit loop."""

import polars as pl
import pytest

ROWS = {
    "1": {"g": ["b", "a"], "x": [1, None]},
    "2": {"g": ["c", "b"], "x": [5, 2]},
    "0": {"g": ["d", "a"], "x": [7, 8]},
}
SUMMARY = """
names = df {"g": ["a", "b", "c", "d"], "name": ["A", "B", "C", "A"]}
r = read_FORMAT("in/*")
  |> where(g != "z")
  |> join(names, on=g, how="left", validate="m:1")
  |> check(g != "", "no group")
  |> group_by(name)
  |> summarize(s = sum(x), m = mean(x), n = count(x), low = min(x), a = first(x), z = last(x), big = any(x > 4))
"""


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl"])
def test_only_new_and_changed_files_are_read(project, format):
    def put(name, rows):
        getattr(pl.DataFrame(rows), f"write_{format.replace('jsonl', 'ndjson')}")(project.folder / "in" / name)

    def files_read():
        done = project.run("-t", "r", "--explain")
        assert done.stdout == project.run("-t", "r", "--no-cache").stdout
        return done.stderr.partition("file by file: ")[2].partition(" files read")[0]

    project.write(SUMMARY.replace("FORMAT", format))
    (project.folder / "in").mkdir()
    put("1", ROWS["1"])
    put("2", ROWS["2"])
    assert files_read() == "2 of 2"
    put("0", ROWS["0"])
    assert files_read() == "1 of 3"
    put("2", ROWS["0"])
    assert files_read() == "1 of 3"
    (project.folder / "in" / "1").unlink()
    assert files_read() == "0 of 2"
    project.edit('"C", "A"', '"C", "D"')
    assert files_read() == "2 of 2"


def test_a_new_file_may_change_a_type(project):
    project.write('r = read_csv("in/*.csv") |> summarize(s = sum(x))', in__1_csv="x\n1\n", in__2_csv="x\n2\n")
    assert project.value("r") == [{"s": 3}]
    project.write(in__3_csv="x\n0.5\n")
    assert project.value("r") == [{"s": 3.5}]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("summarize(m = median(x))", "can't be merged from parts at p.ply:2"),
        ("mutate(c = cumsum(x)) |> summarize(m = max(c))", "spans rows at p.ply:2"),
        ("where(x > 0)", "rows are all wanted at p.ply:2"),
    ],
)
def test_explain_names_the_step_that_needs_every_file(project, step, cause):
    project.write(f'r = read_csv("in/*.csv")\n  |> {step}', in__1_csv="x\n1\n", in__2_csv="x\n2\n")
    assert cause in project.run("-t", "r", "--explain").stderr


def test_parsed_columns_are_kept_from_the_first_edit_on(project, sizes):
    project.write('t = read_csv("a.csv")\nr = t |> summarize(s = sum(x) + 0)', a_csv="x,y\n1,a\n2,b\n")
    notes = []
    for number in range(1, 5):
        if number == 4:
            [kept] = (project.folder / ".pyplyne" / "cache").glob("*.arrow")
            kept.write_bytes(kept.read_bytes()[::-1])
        done = project.run("-t", "r", "--format", "csv", "--explain")
        assert done.stdout == f"s\n{number + 2}\n"
        notes.append([line for line in done.stderr.splitlines() if line.startswith("the parsed")])
        project.edit(f"+ {number - 1}", f"+ {number}")
    keeping = ["the parsed a.csv is kept for later runs"]
    assert notes == [[], keeping, ["the parsed a.csv comes from the cache"], keeping]


def test_a_join_is_kept_once_it_has_cost_enough(project, sizes):
    pl.DataFrame({"k": [1, 2], "x": [3, 4]}).write_parquet(project.folder / "a.parquet")
    project.write(
        'param n = 0\na = read_parquet("a.parquet")\nr = a |> join(a, on=k, suffix="2") |> summarize(s = sum(x2) + n)'
    )
    runs = [project.run("-t", "r", "--format", "csv", "--explain", "-p", f"n={n}") for n in range(4)]
    assert [done.stdout for done in runs] == [f"s\n{7 + n}\n" for n in range(4)]
    assert "the join at p.ply:3 comes from the cache" in runs[-1].stderr
