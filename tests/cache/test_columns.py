"""An edit reruns only the outputs whose columns it can affect."""

import pytest

START = 't = read_csv("a.csv") |> mutate(w = v * 2, y = v + 1)\n'
FILES = {
    "a_csv": "k,v,s\nx,1,a\ny,3,b\nx,2,c\n",
    "b_csv": "k,name\nx,X\ny,Y\n",
    "lib_ply": 'u = read_csv("b.csv") |> mutate(n = 1)\n',
}
# Each uses `w`, and none uses `y`.
STEPS = [
    "where(w > 2) |> select(k)",
    'join(read_csv("b.csv"), on=k) |> select(name, w)',
    'select(total = pl.sum_horizontal(pl.selectors.matches("^[vw]$")))',
    "arrange(-w % 5) |> head(2) |> select(s)",
    "group_by(k) |> summarize(m = mean(w) * 2, n = count(), unused = max(y)) |> select(k, m)",
    "distinct(w) |> select(s)",
    "mutate(c = cumsum(w) + sum(w), by=k) |> select(c)",
    'select(pl.selectors.starts_with("w"))',
    'check(w > 0, "positive") |> select(w)',
    'rename(other = w) |> concat(df {"other": [1]}) |> select(other)',
    "mutate(twice = double(w)) |> select(twice)",
    'mutate(json = pl.struct("w").struct.json_encode()) |> select(json)',
]


def rerun(project):
    """What ran. The outputs are held to those of a run with no cache."""
    ran = project.run().ran
    made = {path: path.read_bytes() for path in project.folder.glob("o*.csv")}
    project.run("--no-cache")
    assert made == {path: path.read_bytes() for path in made}
    return ran


@pytest.mark.parametrize("step", STEPS)
def test_only_the_columns_in_use_count(project, step):
    project.write(f'import polars as pl\ndouble = c => c * 2\n{START}r = t |> {step} |> write_csv("o.csv")', **FILES)
    project.run()
    project.edit("y = v + 1", "y = v + 7, z = v - 1")
    assert "r" not in rerun(project)
    project.edit("v * 2", "v * 3")
    assert "r" in rerun(project)


@pytest.mark.parametrize(
    "step", ["distinct() |> summarize(n = count())", "select(pl.selectors.numeric())", "unpivot([w, y])"]
)
def test_a_step_over_all_columns_sees_a_new_one(project, step):
    project.write(f'import polars as pl\n{START}r = t |> {step} |> write_csv("o.csv")', **FILES)
    project.run()
    project.edit("y = v + 1", "y = v + 1, z = v - 1")
    assert "r" in rerun(project)


def test_the_reason_and_the_next_run(project):
    project.write(
        f'{START}a = t |> summarize(s = sum(w)) |> write_csv("oa.csv")\nb = t |> write_csv("ob.csv")', **FILES
    )
    project.run()
    project.edit("v + 1", "v + 2")
    done = project.run("--explain")
    assert "a needn't write oa.csv, as the columns that this uses are unchanged" in done.stderr
    assert [(node["status"], node["reason"]) for node in done.record["nodes"]] == [
        ("ran", "code changed"),
        ("cached", "the columns that it uses are unchanged"),
        ("ran", "t changed"),
    ]
    assert not project.run().ran
    project.edit("v + 2", "v + 3")
    project.write(oa_csv="edited")
    assert "a" in project.run().ran and project.read("oa.csv") == "s\n12\n"
    project.edit("v + 3", "v + 4")
    assert "a" in project.run("--force").ran


def test_a_name_that_shows_in_the_values(project):
    source = 'import polars as pl\nread_csv("a.csv") |> mutate(own = v) |> select(j = JSON) |> write_csv("o.csv")'
    project.write(source.replace("JSON", 'pl.struct("own").struct.json_encode()'), **FILES)
    project.run()
    project.edit("own", "mine")
    assert rerun(project) and "mine" in project.read("o.csv")


def test_a_stored_table_counts_as_its_plan(project):
    project.write(
        f"""{START}names = read_csv("b.csv") |> mutate(n = 1) |> write_csv("on.csv")
        r = t |> join(names, on=k) |> select(name, w) |> write_csv("o.csv")""".replace("    ", ""),
        **FILES,
    )
    project.run()
    project.edit("v + 1", "v + 2")
    assert set(rerun(project)) == {"t"}
    project.edit("n = 1", "n = 2")
    assert set(rerun(project)) == {"t", "names"}


def test_through_a_module(project):
    project.write('from lib import u\nr = u |> select(k) |> write_csv("o.csv")', **FILES)
    project.run()
    project.write(lib_ply=FILES["lib_ply"].replace("n = 1", "n = 2, m = 3"))
    assert "r" not in rerun(project)


def test_a_check_is_judged_again_and_still_guards(project):
    source = f'{START}u = t |> check(w > 2, "low", warn=True) |> check(y < 5, "high")\n'
    project.write(source + 'r = u |> select(w) |> write_csv("o.csv")', **FILES)
    project.run()
    project.edit('"low"', '"small"')
    assert "check failed: small (1 row)" in project.run().stderr
    project.edit("v + 1", "v + 2")
    assert project.run(exit=1).statuses["r"] == "skipped"
    assert project.run(exit=1).statuses["r"] == "skipped"


def test_two_writes_of_one_path_keep_their_order(project):
    project.write(f'{START}t |> select(y, w) |> write_csv("o.csv") |> select(w) |> write_csv("./o.csv")', **FILES)
    project.run()
    project.edit("v + 1", "v + 2")
    rerun(project)
    assert project.read("o.csv") == "w\n2\n6\n4\n"
