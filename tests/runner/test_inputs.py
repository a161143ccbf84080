"""Whatever Python does to a file, a table that was read before has the rows that the file had then."""

import polars as pl
import pytest

from pyplyne import Pipeline

HELPER = """
import os
def act(how):
    if how == "rewrite": open("in/a.csv", "w").write("x,y\\n100,p\\n")
    if how == "remove": os.remove("in/a.csv")
    if how == "add": open("in/c.csv", "w").write("x,y\\n100,p\\n")
    if how == "chdir": os.chdir("in")
    if how == "setenv": os.environ["EXTRA"] = "100"
    return len(how)
"""
FILES = {"h_py": HELPER, "in__a_csv": "x,y\n1,p\n2,q\n", "in__b_csv": "x,y\n4,r\n", "in__skip_csv": "x,y\n50,r\n"}
SOURCE = """
import h
param how = ""
t = read_csv("./in/*.csv", exclude="skip.csv", include_file_paths="file")
u = t |> mutate(x = x + int(env("EXTRA", "0")))
n = h.act(how)
r = u |> summarize(s = sum(x), file = first(file), n = @n)
"""


@pytest.mark.parametrize("sizes", ["as they are", "all large"], indirect=True)
@pytest.mark.parametrize("how", ["rewrite", "remove", "add", "chdir", "setenv"])
@pytest.mark.parametrize("before", ["nothing", "a run", "no cache"])
def test_python_changes_an_input_for_the_first_time(project, sizes, monkeypatch, how, before):
    monkeypatch.setenv("EXTRA", "0")
    monkeypatch.chdir(project.folder)
    project.write(SOURCE, **FILES)
    pipeline = Pipeline("p.ply")
    if before == "a run":
        pipeline.run("r")
    found = pipeline.run("r", {"how": how}, cache=before != "no cache")["r"]
    assert found.rows() == [(7, "./in/a.csv", len(how))]
    monkeypatch.chdir(project.folder)
    assert pipeline.run("r")["r"].equals(pipeline.run("r", cache=False)["r"])


def test_a_change_within_the_statement_that_reads_the_table(project, sizes):
    project.write(SOURCE.replace("n = h.act(how)", "").replace("@n", "h.act(how)"), **FILES)
    assert project.value("r", "-p", "how=rewrite")[0]["s"] == 7


def test_partitions_keep_their_keys(project, sizes):
    (project.folder / "lake/k=a").mkdir(parents=True)
    pl.DataFrame({"x": [1]}).write_parquet(project.folder / "lake/k=a/0.parquet")
    project.write('import shutil\nt = read_parquet("lake")\nshutil.rmtree("lake")\nt |> write_csv("o.csv")')
    project.run()
    assert project.read("o.csv") == "x,k\n1,a\n"


def test_a_deferred_plan_holds_its_table_as_it_was(project, sizes):
    source = (
        'import h\nt = read_csv("in/a.csv")\np = defer t |> where(x > 0)\nh.act("rewrite")\nprint(p.collect()["x"][0])'
    )
    project.write(source, **FILES)
    assert project.run().stdout == "1\n"


def test_an_unchanged_run_computes_and_copies_nothing(project, sizes):
    project.write(SOURCE.replace('int(env("EXTRA", "0"))', "1") + 'r |> write_csv("o.csv")', **FILES)
    project.run()
    project.run()
    copies = set(project.folder.glob(".pyplyne/cache/*.input"))
    assert list(project.run().ran) == ["n"]
    assert copies and copies == set(project.folder.glob(".pyplyne/cache/*.input"))


def test_with_no_room_for_copies_the_table_is_computed(project, sizes, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("pyplyne.cache.backups.shutil.copyfile", full)
    project.write(SOURCE, **FILES)
    project.run()
    assert project.value("r", "-p", "how=rewrite")[0]["s"] == 7


def test_a_later_statement_overwrites_the_input_of_an_up_to_date_table(project, sizes):
    source = 'param n = 1\nt = read_csv("a.csv")\ndf {"x": [n]} |> write_csv("a.csv")\nprint(t["x"][0] + n)'
    project.write(source, a_csv="x\n1\n")
    assert [project.run("-p", f"n={n}").stdout for n in (1, 1, 5, 5)] == ["2\n", "2\n", "6\n", "10\n"]
