import http.client
import json
import os
import shutil
import subprocess

import polars as pl
import pytest

from pyplyne.cache import first_rows, values
from pyplyne.ui.outputs import outputs_of
from pyplyne.ui.project import ProjectRuns
from pyplyne.ui.routes import ProjectPages
from pyplyne.ui.runs import RunView
from tests.batch.processes import statuses
from tests.conftest import PYPLYNE
from tests.inprocess import command
from tests.project import write
from tests.ui.serving import TOKEN, serving

TWO = """
a = read_csv("in/*.csv")
a |> write_csv("mid.csv")
read_csv("mid.csv") |> write_csv("a.csv")
read_csv("b.txt") |> write_csv("b.csv")
"""


def freshness(folder):
    found = outputs_of(ProjectRuns(str(folder), [str(folder)]), "", 0, 50)
    return {each.output.path: each.freshness.state for each in found}


@pytest.mark.parametrize(
    ("files", "a", "b"),
    [
        ({"b_txt": "x\n2\n"}, "up to date", "up to date"),
        ({"b_txt": "x\n3\n"}, "up to date", "out of date"),
        ({"in__2_csv": "x\n1\n"}, "out of date", "up to date"),
        ({"mid_csv": "x\n9\n"}, "out of date", "up to date"),
        ({"b_csv": "x\n9\n"}, "up to date", "out of date"),
        ({"p_ply": TWO + "c = 1\n"}, "not known", "not known"),
    ],
)
def test_an_output_follows_its_own_inputs(project, files, a, b):
    project.write(TWO, in__1_csv="x\n1\n", b_txt="x\n2\n")
    project.run()
    project.write(**files)
    found = freshness(project.folder)
    assert (found["a.csv"], found["b.csv"]) == (a, b)
    project.run()
    assert set(freshness(project.folder).values()) == {"up to date"}


@pytest.mark.parametrize(
    "value",
    ['env("N", "1")', "today().year", "helper.N", "helper.one()", "cache helper.one()", "day.day", "time.time()"],
)
def test_what_only_running_could_tell_is_not_known(project, value):
    source = f'import helper\nimport time\nparam day = today()\nn = {value}\ndf {{"x": [n]}} |> write_csv("o.csv")\n'
    project.write(source, helper_py="N = 1\ndef one():\n    return 1\n")
    project.run()
    assert freshness(project.folder) == {"o.csv": "not known"}


def test_there_is_no_proof_in_a_copy_or_without_the_cache(project, tmp_path_factory):
    project.write('read_csv("*.csv") |> write_csv("all.csv")\n', a_csv="x\n1\n")
    project.run()
    assert freshness(project.folder) == {"all.csv": "up to date"}
    copy = shutil.copytree(project.folder, tmp_path_factory.mktemp("copy") / "p")
    command("cache", "clean", "p.ply", cwd=project.folder)
    assert freshness(copy) == freshness(project.folder) == {"all.csv": "not known"}


@pytest.mark.parametrize(
    ("source", "paths"),
    [
        ('t |> write_csv("./x/../o.csv")', ["./x/../o.csv"]),
        ('n = len(t)\nt |> write_csv(f"{n}.csv")', ["2.csv"]),
        ('[t |> write_csv(f"{n}.csv") for n in range(2)]', ["0.csv", "1.csv"]),
        ('t |> check(x > 1, rejects="bad.csv") |> write_csv("o.csv")', ["bad.csv", "o.csv"]),
        ('read_csv("a.csv", rejects="bad.csv") |> write_csv("o.csv")', ["bad.csv", "o.csv"]),
        ('t |> write_database("t", "sqlite:///a.db")', ["t in sqlite:///a.db"]),
        ("sh(f\"echo > {output('o.txt')}\")", ["o.txt"]),
        ("cache sh(f\"echo > {output('o.txt')}\")", ["o.txt"]),
        ('output("o.txt").write_text("a")', ["o.txt"]),
    ],
)
def test_each_kind_of_output_is_recorded_once(project, source, paths):
    project.write(f't = df {{"x": [1, 2]}}\n{source}\n', a_csv="x,y\n1,2\n1,2,3\n")
    writes = project.run().record["writes"]
    assert sorted((each["path"], each["state"]) for each in writes) == [(path, "written") for path in paths]
    assert "not_written" not in {each["state"] for each in project.run().record["writes"]}
    for flag in ("--no-write", "--dry-run"):
        if "sh(" not in source and "output(" not in source:
            assert {each["state"] for each in project.run(flag, "--force").record["writes"]} == {"not_written"}


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("x,y\n1,2\n3,4\n", "", 2),
        ('x,y\n1,"a\nb"\n\n,\n3,4', "", 2),
        ("x,y\n1,2\n3,4\n", ", has_header=False", 3),
        ("x,y\n1,2\n3,4\n", ", skip_rows_after_header=1", 1),
        ("x,y\n#a,b\n3,4\n", ', comment_prefix="#"', 1),
        ("x,y\n1,2\n3,4\n", ", n_rows=1", 1),
        ("x\n1\n\n3\n", "", 2),
        pytest.param("x,y\n" + '1,"a\nb"\n' * 200_000, "", 200_000, id="large"),
        pytest.param("x,y\n" + "10,20\n" * 300_000 + ",\n" + "10,20\n" * 9_999, "", 309_999, id="late blank row"),
        pytest.param("x,y\n" + "10,20\n" * 300_000 + "x,y\n" + "10,20\n" * 9_999, "", 309_999, id="late header"),
    ],
)
def test_a_csv_file_is_counted(project, text, options, rows):
    project.write(f't = read_csv("a.csv"{options}) |> write_parquet("o.parquet")\n', a_csv=text)
    record = project.run().record
    assert [each["rows"] for each in record["inputs"]] == [rows] == [len(pl.read_parquet(project.folder / "o.parquet"))]


def test_each_kind_of_input_is_counted(project):
    writers = ['json("a.json")', 'jsonl("a.jsonl")', 'excel("a.xlsx")', 'database("t", "sqlite:///a.db")']
    readers = [*writers, 'database("select * from t where x > 1", "sqlite:///a.db")', 'csv("in/*.csv")']
    source = 't = df {"x": [1, 2, 3]}\n' + "".join(f"t |> write_{each}\n" for each in writers)
    source += "".join(f'read_{each} |> write_csv("{n}.csv")\n' for n, each in enumerate(readers))
    project.write(source, **{f"in__{n}_csv": "x,y\n" + "1,2\n" * n for n in range(1, 11)})
    assert [each["rows"] for each in project.run().record["inputs"]] == [3, 3, 3, 3, 2, 55]


def test_a_run_has_the_columns_that_it_saw(project):
    project.write('t = read_csv("a.csv") |> mutate(z = x + 1)\nt |> write_csv("o.csv")\n')
    for text in ("x\n1\n", "x,y\n1.5,a\n", "x,y\n1.5,a\n", "x\n1\n"):
        project.write(a_csv=text)
        project.run()
    project.write(a_csv="other\n1\n")
    pipeline = ProjectRuns(str(project.folder), [str(project.folder)]).pipelines["p.ply"]
    tables = [RunView.recorded(pipeline, id).graph["boxes"][1]["table"] for id in (1, 2, 3, 4)]
    first, second = {"x": "int", "z": "int"}, {"x": "float", "y": "str", "z": "float"}
    assert [{each["name"]: each["type"] for each in t["columns"]} for t in tables] == [first, second, second, first]
    assert all(t["complete"] and t["columns"][-1]["sources"] == ["from a.csv: x"] for t in tables)


def test_an_unchanged_run_describes_nothing_and_keeps_no_journal(project, monkeypatch):
    project.write(TWO, in__1_csv="x\n1\n", b_txt="x\n2\n")
    project.run()
    monkeypatch.delattr("pyplyne.batch.execution.Execution.describe")
    monkeypatch.delattr("pyplyne.batch.execution.Execution.describe_tables")
    monkeypatch.delattr("pyplyne.batch.journal.RunJournal._flush")
    assert not project.run().ran


def test_pages_run_nothing_change_nothing_and_show_no_secret(project, monkeypatch):
    source = (
        'import helper\nparam password: str\nt = df {"x": [1]} |> write_csv(f"{password}.csv")\ncache helper.Thing()\n'
    )
    project.write(source, helper_py="class Thing: pass\n")
    project.run("-p", "password=given-made-up")
    project.write(helper_py="open('imported', 'w')\n")
    monkeypatch.chdir(project.folder)
    for name in ("loads", "load"):
        monkeypatch.delattr(f"pickle.{name}")

    def files():
        return {path: os.stat(path).st_mtime_ns for path in project.folder.rglob("*")}

    before, site = files(), ProjectPages(str(project.folder))
    for path in site.pages.keys() - {"/backfill"}:
        for node in "123":
            status, text = site.answer(path, {"pipeline": "p.ply", "id": "1", "node": node})
            assert status == 200 and "given-made-up" not in text
    assert files() == before
    assert b"given-made-up" not in b"".join(path.read_bytes() for path in project.folder.glob(".pyplyne/history*"))


def test_a_folder_and_its_job_are_shown(project):
    jobs = '[jobs.all]\npipeline = "."\ncron = "@daily"\n'
    project.write(a_ply='df {"x": [1]} |> write_csv("a.csv")\n', b_ply='read_csv("a.csv") |> write_csv("b.csv")\n')
    project.write(pyplyne_toml=jobs)
    assert command("run", ".", cwd=project.folder).returncode == 0
    assert freshness(project.folder) == {"a.csv": "up to date", "b.csv": "up to date"}
    pages = ProjectPages(str(project.folder))
    assert "run 1 of 1" in pages.answer("/run", {"pipeline": "./", "id": "1"})[1]
    assert pages.answer("/", {})[1].count('href="/runs?pipeline=.%2F"') == 2


def test_a_damaged_journal_still_gives_a_killed_run(project):
    project.write("x = 1\n")
    note = {"entry": ["p.ply", 1.0, "run"], "params": {}, "outputs": [], "process": 1}
    wrong = {"time": 2, "inputs": [{"node": 0, "path": 5, "files": 0, "rows": 0}]}
    write(project.folder, {".pyplyne/locks/a.run-1": f'{json.dumps(note)}\n{json.dumps(wrong)}\n[]\n{{"time": 3, "no'})
    project.run()
    assert statuses(project.folder) == ["ok", "killed"]


def test_only_a_table_is_read_from_a_stored_value():
    table = pl.DataFrame({"x": range(1000), "d": pl.Series([10**7] * 1000).cast(pl.Date), "l": [[None]] * 1000})
    found = first_rows.of_stored(values.encode(table, 1 << 20))
    assert (found.height, len(found.rows), found.rows[1][0]) == (1000, 20, "1")
    others = [b"junk", *(values.encode(value, 1 << 20) for value in ([1, table], (table, table), "text"))]
    assert list(map(first_rows.of_stored, others)) == [None] * 4


def test_requests_are_screened(project):
    project.write("x = 1\n")
    project.run()
    signed = {"Authorization": f"Bearer {TOKEN}"}
    with serving(project.folder) as address:

        def status(path, headers, method="GET"):
            connection = http.client.HTTPConnection(address.removeprefix("http://"))
            connection.request(method, path, headers=headers)
            with connection.getresponse() as response:
                connection.close()
                return response.status

        assert status("/", signed) == 200
        assert status("/", {}) == status(f"/?token={TOKEN}", {}) == status("/", {}, "POST") == 401
        assert status("/", signed | {"Host": "other.invalid"}) == status("/", signed | {"Origin": "null"}) == 403
        for path in (
            "/x",
            "/run?pipeline=p.ply&id=nan",
            "/run?pipeline=p.ply&id=2",
            "/rows?pipeline=p.ply&id=1&output=p.ply",
        ):
            assert status(path, signed) == 404
        (project.folder / ".pyplyne/history.db").write_bytes(b"junk" * 100)
        assert status("/", signed) == 200


def test_the_command_keeps_its_token_out_of_a_log(project):
    with subprocess.Popen([PYPLYNE, "ui", "--port", "0"], cwd=project.folder, stderr=subprocess.PIPE, text=True) as ui:
        try:
            line = ui.stderr.readline()
            with open(line.split()[-1]) as file:
                token = file.read()
        finally:
            ui.terminate()
        assert len(token) > 30 and token not in line + ui.stderr.read()
    assert not os.listdir(project.folder)


def rows_page(project, output):
    return ProjectPages(str(project.folder)).answer("/rows", {"pipeline": "p.ply", "id": "1", "output": output})[1]


def test_rows_made_from_a_secret_are_withheld(project):
    source = """
param api_token: str
key = env("API_TOKEN")
t = df {"x": ["visible"]}
a = t |> mutate(k = key)
a |> write_csv("a.csv")
read_csv("a.csv") |> write_csv("b.csv")
t |> mutate(k = api_token) |> write_csv("c.csv")
t |> mutate(k = env("API_TOKEN")) |> write_csv("d.csv")
read_csv("in.csv", storage_options={"token": key}) |> write_csv("e.csv")
"""
    project.write(source, in_csv="x\nvisible\n")
    project.run("-p", "api_token=made-up-given", env={"API_TOKEN": "made-up-variable"})
    assert all("made from a secret" in rows_page(project, f"{name}.csv") for name in "abcd")
    assert "visible" in rows_page(project, "e.csv")
    (project.folder / "e.csv").unlink()
    assert "the file is gone" in rows_page(project, "e.csv")


def test_a_mask_in_a_line_ends_with_its_cell(tmp_path):
    (tmp_path / "a.csv").write_text("http://h/p?id=7,1\nhttp://h/p?token=abc,2\ndb://me:a,b@h/x,3\n")
    rows = first_rows.of_file(str(tmp_path / "a.csv")).rows
    assert rows == [["http://h/p?id=7,1"], ["http://h/p?token=***,2"], ["db://me:***@h/x,3"]]


def test_an_output_follows_other_pipelines_and_is_named_from_the_root(project):
    project.write('read_csv("in.csv") |> write_csv("mid.csv")\n', in_csv="x\n1\n")
    project.write(sub__z_ply='read_csv("../mid.csv") |> write_csv("mid.csv")\n')
    project.run()
    assert command("run", "z.ply", cwd=project.folder / "sub").returncode == 0
    for text, state in (("x\n1\n", "up to date"), ("x\n2\n", "out of date")):
        project.write(in_csv=text)
        runs = ProjectRuns(str(project.folder), [str(project.folder), str(project.folder / "sub")])
        found = {each.name: each.freshness.state for each in outputs_of(runs, "", 0, 50)}
        assert found == {"mid.csv": state, "sub/mid.csv": state}


def test_lists_count_warnings_but_not_parameters(project):
    project.write('param n = 0\ndf {"x": [1]} |> check(x > n, warn=True) |> write_csv("o.csv")\n')
    project.run()
    project.run("-p", "n=1")
    pages = ProjectPages(str(project.folder))
    text = pages.answer("/runs", {"status": "with warnings"})[1]
    assert "#2<" in text and "#1<" not in text and ">1 warning<" in text and ">1 ran<" in text
    assert ">set<" in pages.answer("/run", {"pipeline": "p.ply", "id": "2"})[1]


def test_jobs_that_cant_be_read_are_not_called_absent(project):
    project.write(pyplyne_toml='[jobs.gone]\npipeline = "no.ply"\ncron = "@daily"\n')
    text = ProjectPages(str(project.folder)).answer("/", {})[1]
    assert "no.ply" in text and "No job is scheduled" not in text


def test_an_output_is_listed_once_after_runs_of_its_file_and_its_folder(project):
    project.write('read_csv("in.csv") |> write_csv("o.csv")\n', in_csv="x\n1\n")
    assert command("run", ".", cwd=project.folder).returncode == 0
    project.write(in_csv="x\n2\n")
    project.run()
    found = outputs_of(ProjectRuns(str(project.folder), [str(project.folder)]), "", 0, 50)
    assert [(each.name, each.freshness.state) for each in found] == [("o.csv", "up to date")]
