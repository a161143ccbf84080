import json

import polars as pl
import pytest

from pyplyne import Pipeline

TWO_OUTPUTS = """
t = read_csv("a.csv")
big = t |> where(x > 1)
big |> write_csv("big.csv")
big |> summarize(n = count()) |> write_csv("n.csv")
"""


def test_all_outputs_share_one_pass(project):
    project.write(TWO_OUTPUTS, a_csv="x\n1\n2\n")
    done = project.run("--explain")
    assert {tuple(node["passes"]) for node in done.record["nodes"]} == {(1,)}
    assert done.record["outputs"] == ["big.csv", "n.csv"]
    assert "pass 1 fuses t, big, big.csv, n.csv" in done.stderr and "optimised plan" in done.stderr


def test_a_late_error_is_traced_to_its_verb_and_nothing_after_it_is_written(project):
    source = """
first = df {"x": [1]} |> write_csv("first.csv")
t = read_csv("a.csv")
  |> mutate(n = int(s))
  |> where(n > 0)
t |> write_csv("out.csv")
df {"x": [1]} |> write_csv("last.csv")
"""
    project.write(source, a_csv="s\n1\noops\n")
    done = project.run(exit=1)
    assert "p.ply:4:6: error in t" in done.stderr and "oops" in done.stderr
    assert done.statuses == {"first": "ran", "t": "failed", "out.csv": "skipped", "last.csv": "skipped"}
    assert sorted(path.name for path in project.folder.glob("*.csv")) == ["a.csv", "first.csv"]
    assert project.run("--keep-going", exit=1).statuses["last.csv"] == "ran"


def test_a_python_error_has_its_place_and_no_traceback_unless_asked(project):
    project.write("import h\nx = 1\ny = h.boom(x)", h_py="def boom(x):\n    return {}[x]")
    message = project.run(exit=1).stderr
    assert "p.ply:3:5: error in y: KeyError: 1" in message and "h.py:2" in message and "Traceback" not in message
    assert "Traceback" in project.run("--traceback", exit=1).stderr


@pytest.mark.parametrize("sizes", ["as they are", "all large"], indirect=True)
def test_python_cannot_change_what_was_read_before_it(project, sizes):
    project.write('import os\nt = read_csv("a.csv")\nos.remove("a.csv")\nr = t |> select(y)\nprint(r["y"][0])')
    project.write(a_csv="x,y\n1,2\n")
    assert project.run().stdout == "2\n"


def test_python_sees_what_was_written_before_it(project):
    project.write('df {"x": [1]} |> write_csv("a.csv")\nprint(open("a.csv").read())')
    assert project.run().stdout == "x\n1\n\n"


def test_a_table_changed_in_place_is_seen_by_later_verbs(project):
    project.write('t = df {"x": [1]} |> where(x > 0)\nt.extend(df {"x": [2]})\nr = t |> summarize(s = sum(x))')
    assert project.value("r") == project.value("r") == [{"s": 3}]


def test_a_glob_never_reads_the_outputs_of_later_statements(project):
    project.write('r = read_csv("*.csv") |> summarize(x = sum(x)) |> write_csv("sum.csv")', a_csv="x\n2\n")
    assert project.value("r") == project.value("r", "--force") == [{"x": 2}]


def test_formats(project):
    source = """
        from decimal import Decimal
        print("aside")
        t = df {"d": [date(2024, 1, 2)], "p": [Decimal("12345678901234567.89")], "f": [float("nan")]}
        n = t.height
    """
    project.write(source)
    done = project.run("-t", "n", "-t", "t", "-t", "line 3", "--format", "json")
    assert done.stdout == '{"n": 1, "t": [{"d": "2024-01-02", "p": 12345678901234567.89, "f": null}]}\n'
    assert "aside" in done.stderr
    assert project.run("-t", "t", "--format", "csv").stdout == "d,p,f\n2024-01-02,12345678901234567.89,NaN\n"
    assert project.run("-t", "n", "-t", "t").stdout.startswith("n = 1\n\nt\nshape: (1, 3)")


def test_a_refused_run_still_has_a_record(project):
    project.write("x = 1 +")
    record = project.run(exit=2).record
    assert not record["ok"] and record["errors"][0]["line"] == 1


def test_the_programs_own_exit(project):
    project.write("import sys\nprint(1)\nsys.exit(3)\nprint(2)")
    assert project.run(exit=3).stdout == "1\n"


def test_pipeline_api(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write(
        'param n = 1\nsales = read_csv("missing.csv")\nplan = defer sales |> where(x > n)\nr = plan |> head(1)'
    )
    pipeline = Pipeline.load("p.ply")
    values = pipeline.run(["r", "plan"], params={"n": 2}, inputs={"sales": pl.DataFrame({"x": [2, 3, 4]})})
    assert values["r"].rows() == [(3,)] and values["plan"].collect().height == 2
    assert pipeline.graph.has_edge("sales", "plan") and "<svg" in pipeline._repr_svg_()
    with pytest.raises(FileNotFoundError, match=r"missing\.csv"):
        pipeline.run()
    with pytest.raises(ValueError, match="no node 'sale'"):
        pipeline.run(inputs={"sale": 1})
    assert json.dumps(pipeline.record.as_json())


def test_plans_pass_through_the_programs_own_steps(project):
    source = """
        above = (t, n) => df t |> where(x > n)
        counted = t => df t |> mutate(n = t.height)
        s = read_csv("a.csv")
        fused = s |> where(x < 9) |> above(1) |> above(2) |> summarize(s = sum(x))
        other = s |> counted() |> above(2)
    """
    project.write(source, a_csv="x\n1\n2\n3\n")
    done = project.run("-t", "fused", "--format", "csv", "--explain")
    assert done.stdout == "s\n3\n" and "pass 2" not in done.stderr
    assert project.value("other") == [{"x": 3, "n": 3}]


def test_a_modules_name_is_a_target_under_both_its_names(project):
    project.write("from clean import orders\nprint(1)", clean_ply='param n = 1\norders = df {"x": [n]}')
    assert project.value("orders") == project.value("clean.orders") == [{"x": 1}]
    assert project.value("orders", "-p", "clean.n=2") == [{"x": 2}]


def test_a_long_web_of_constants(project):
    project.write("x0 = 1\nx1 = 1\n" + "".join(f"x{n + 2} = x{n + 1} + x{n} - x{n}\n" for n in range(500)))
    assert project.value("x501") == 1


def test_each_pipeline_has_its_own_helpers(project):
    source = "import h\nr = h.f()"
    project.write(source, h_py="def f(): return 1", inner__p_ply=source, inner__h_py="def f(): return 2")
    paths = [project.folder / name for name in ("p.ply", "inner/p.ply", "p.ply")]
    assert [Pipeline(path).run("r")["r"] for path in paths] == [1, 2, 1]


def test_the_environment_may_be_set_by_an_earlier_call(project, monkeypatch):
    monkeypatch.setenv("R", "before")
    project.write('import h\nh.load_env()\nparam p = env("R")\nr = p + env("R")')
    project.write(h_py="import os\ndef load_env(): os.environ['R'] = 'x'")
    assert project.value("r") == "xx"


def test_sql_finds_the_programs_tables(project):
    project.write(
        'import polars as pl\nt = df {"v": [1, 2]} |> head(2)\nr = pl.sql("select sum(v) v from t", eager=True)'
    )
    assert project.value("r") == [{"v": 3}]


def test_the_cell_that_makes_a_column_text_is_named(project):
    project.write('r = read_csv("a.csv") |> summarize(s = sum(n))', a_csv="k,n\na,1\nb,about 3\nc,4\n")
    assert "'about 3' in a.csv, line 3" in project.run(exit=2).stderr


@pytest.mark.parametrize(
    ("step", "hint"),
    [("summarize(m = avg(x))", "mean(x)"), ("where(x == null)", "None"), ("order_by(x)", "arrange(...)")],
)
def test_words_from_other_languages_get_a_hint(project, step, hint):
    project.write(f'r = df {{"x": [1]}} |> {step}')
    assert f"hint: write {hint}" in project.run(exit=2).stderr
