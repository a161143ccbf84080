"""Sessions and runs share the results of cached calls."""

import numpy as np
import pytest

from pyplyne import PyPlyneSession, run_file

HELPER = """
import polars as pl
def fit(t, k):
    print("training")
    return t["x"].sum() * k * pl.read_csv("rate" + ".csv").item()
"""
PROGRAM = 'import h\nt = read_csv("t.csv") |> where(x > 0)\nmodel = cache h.fit(t, 2)\n'


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    for name, text in {"h.py": HELPER, "p.ply": PROGRAM, "t.csv": "x\n1\n2\n", "rate.csv": "r\n1\n"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)


def test_the_repl_finds_what_a_run_trained(cli, tmp_path):
    assert cli("run", "p.ply").stdout == "training\n"
    assert cli("repl", "--load", "p.ply", input="model\n").stdout == "6\n"
    assert cli("repl", input="from p import model\nmodel\n").stdout == "6\n"
    assert cli("repl", input=PROGRAM + "model\n").stdout == "6\n"
    (tmp_path / "q.ply").write_text("from p import model\nprint(model)\n")
    assert cli("run", "q.ply").stdout == "6\n"


def test_a_run_finds_what_the_repl_trained_unless_a_file_has_changed(cli, tmp_path):
    again = 'model = cache h.fit(t, 2)\nmodel\nwritten = df {"r": [10]} |> write_csv("rate.csv")\n'
    done = cli("repl", input=PROGRAM + again * 2)
    assert (done.stdout, done.stderr) == ("training\n6\ntraining\n60\n", "")
    assert cli("run", "p.ply").stdout == ""


def test_a_hosts_session_sees_the_files_that_native_code_reads(tmp_path):
    session = PyPlyneSession()
    assert session.load_file("p.ply").stdout == "training\n"
    assert session.run("[cache h.fit(t, k) for k in (2,)]").stderr == ""
    both = session.run("[cache h.fit(t, k) for k in (2, 3)]")
    assert (both.result, both.stdout, both.stderr) == ([6, 9], "training\n", "")
    (tmp_path / "rate.csv").write_text("r\n10\n")
    assert session.run("cache h.fit(t, 2)").result == 60
    failed = session.run("x = 1\ny = cache h.fit(t, None)", raise_on_error=False).diagnostic
    assert (failed.error_type, failed.span.line, failed.node) == ("TypeError", 2, "y")


def test_a_query_depends_on_the_table_that_it_names():
    session = PyPlyneSession({"query": "select sum(x) from t"})
    session.run("import duckdb")
    for number in (1, 2):
        session.run(f't = df {{"x": [{number}]}}')
        assert session.run("cache duckdb.sql(query).fetchall()[0][0]").result == number


def test_a_seed_that_the_session_has_set_holds():
    session = PyPlyneSession()
    for snippet in ("import numpy as np", "np.random.seed(1)"):
        session.run(snippet)
    assert session.run("cache np.random.randint(10**9)").result == np.random.RandomState(1).randint(10**9)


def test_plain_execution_stores_nothing(tmp_path):
    assert [run_file("p.ply").stdout for _ in range(2)] == ["training\n"] * 2
    assert not (tmp_path / ".pyplyne" / "cache").exists()
