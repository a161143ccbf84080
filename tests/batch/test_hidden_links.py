"""Runs that share data in ways that their text doesn't show, and what a load does when it can't be sure."""

import pytest

from pyplyne.batch.execution import Execution, RunRequest
from pyplyne.batch.supervisor import RecordedRun, supervise
from pyplyne.formats.databases.sqlite.writing import SqliteTransaction
from pyplyne.runner.events import ignore
from pyplyne.runner.options import Options
from tests.formats.conftest import empty_postgres, postgres  # noqa: F401
from tests.formats.sql import execute
from tests.inprocess import command


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def uri(request, project):
    if request.param == "postgres":
        return request.getfixturevalue("empty_postgres")
    return f"{request.param}:///{project.folder}/w.db"


def run(project, *arguments, exit=0):
    done = command(*arguments, cwd=project.folder)
    assert done.returncode == exit, done.stderr
    return done.stderr


def jobs(*names):
    return "".join(f'[jobs.{name}]\npipeline = "{name}.ply"\ncron = "@daily"\n' for name in names)


def appends_two(uri):
    """It reads the database too, so either order is possible."""
    return f'read_database("other", "{uri}") |> concat(df {{"n": [2]}}) |> write_database("t", "{uri}", mode="append")'


def behind_views(project, uri):
    execute(uri, "create table t (n bigint)", "insert into t values (1)", "create table other (n bigint)")
    execute(uri, "create view inner_v as select n from t", "create view v as select n from inner_v")
    project.write(
        a_ply=f'read_database("v", "{uri}") |> write_database("mart", "{uri}")',
        b_ply=appends_two(uri),
    )


def test_a_folder_is_ordered_through_views(project, uri):
    behind_views(project, uri)
    run(project, "run", ".")
    assert execute(uri, "select n from mart order by n") == [(1,), (2,)]


def test_jobs_are_ordered_through_views(project):
    behind_views(project, uri := f"sqlite:///{project.folder}/w.db")
    project.write(pyplyne_toml=jobs("a", "b"))
    run(project, "schedule", "tick")
    assert execute(uri, "select n from mart order by n") == [(1,), (2,)]


def test_a_folder_is_ordered_through_a_trigger(project):
    uri = f"sqlite:///{project.folder}/w.db"
    execute(uri, "create table t (n integer)", "create table audit (n integer)", "create table other (n integer)")
    execute(uri, "create trigger copy after insert on t begin insert into audit values (new.n); end")
    project.write(
        a_ply=f'read_database("audit", "{uri}") |> write_database("mart", "{uri}")',
        b_ply=appends_two(uri),
    )
    run(project, "run", ".")
    assert execute(uri, "select n from mart") == [(2,)]


HELPER = """
import os
def get():
    with open(PATH) as file:
        return int(file.read().split()[-1])
def put():
    with open(PATH, "w") as file:
        file.write("n\\n2\\n")
"""
SPELT, COMPUTED = HELPER + 'PATH = "mid.csv"', HELPER + 'PATH = os.extsep.join(["mid", "csv"])'
READERS = 'import h\ndf {"n": [h.get()]} |> write_csv("out.csv")', 'read_csv("mid.csv") |> write_csv("out.csv")'
WRITERS = "import h\nh.put()", 'df {"n": [2]} |> write_csv("mid.csv")'


@pytest.mark.parametrize(("reader", "writer"), [(READERS[0], WRITERS[1]), (READERS[1], WRITERS[0])])
def test_a_path_that_a_helper_spells_orders_a_folder(project, reader, writer):
    project.write(a_ply=reader, b_ply=writer, h_py=SPELT)
    run(project, "run", ".")
    assert project.read("out.csv") == "n\n2\n"


@pytest.mark.parametrize(("reader", "writer"), [(0, 1), (1, 0), (0, 0)])
def test_a_reader_that_went_first_fails_the_run_and_then_waits(project, reader, writer):
    project.write(a_ply=READERS[reader], b_ply=WRITERS[writer], h_py=COMPUTED, mid_csv="n\n1\n")
    assert "a.ply reads mid.csv, but didn't wait for b.ply" in run(project, "run", ".", exit=1)
    project.write(mid_csv="n\n1\n")
    run(project, "run", ".")
    assert project.read("out.csv") == "n\n2\n"


def test_what_polars_opens_for_a_helper_is_seen(project, cli):
    helper = 'import polars as pl\ndef get(): return pl.read_parquet("mid" + ".parquet").item()'
    project.write(a_ply=READERS[0], b_ply='df {"n": [2]} |> write_parquet("mid.parquet")', h_py=helper)
    assert "didn't wait for b.ply" in cli("run", ".").stderr
    assert cli("run", ".").returncode == 0 and project.read("out.csv") == "n\n2\n"


def test_a_cycle_through_a_helper_always_fails(project):
    project.write(a_ply=READERS[0], b_ply='read_csv("out.csv") |> write_csv("mid.csv")', h_py=COMPUTED, mid_csv="n\n1")
    run(project, "run", ".", exit=1)
    assert "cycle" in run(project, "run", ".", exit=1)


def test_a_path_that_only_running_shows_is_a_link_too(project):
    project.write(
        a_ply='read_csv(open("a.txt").read()) |> write_csv("out.csv")',
        b_ply='read_csv(open("b.txt").read()) |> write_csv("mid.csv")',
        a_txt="mid.csv",
        b_txt="in.csv",
        in_csv="n\n2",
        mid_csv="n\n1",
    )
    assert "a.ply reads mid.csv, but didn't wait for b.ply" in run(project, "run", ".", exit=1)
    run(project, "run", ".")
    assert project.read("out.csv") == "n\n2\n"


def test_values_may_not_write_one_computed_path(project):
    project.write('param n = 0\ndf {"n": [n]} |> write_csv(open("where.txt").read())', where_txt="out.csv")
    assert "n=1 and n=2 have both written out.csv" in run(project, "backfill", "p.ply", "--over", "n=1..3", exit=1)


def test_a_job_that_raced_with_its_writer_fails_and_then_waits(project):
    project.write(a_ply=READERS[0], b_ply=WRITERS[1], h_py=COMPUTED, mid_csv="n\n1\n", pyplyne_toml=jobs("a", "b"))
    slow = 'import os, time\nwhile not os.path.exists(".pyplyne/links.json"): time.sleep(0.01)'
    project.write(b_ply="import slow\n" + WRITERS[1], slow_py=slow)
    run(project, "schedule", "tick", "--now", "2024-05-01T06:00Z", exit=1)
    project.write(mid_csv="n\n1\n")
    run(project, "schedule", "tick", "--now", "2024-05-02T06:00Z")
    assert project.read("out.csv") == "n\n2\n"


BALANCE = """
import os
def carry(n):
    before = int(open(f"state/{n - 1}").read()) if os.path.exists(f"state/{n - 1}") else 0
    with open(f"state/{n}", "w") as file:
        file.write(str(before + int(open(f"in/{n}").read())))
"""


def test_values_that_python_links_do_not_pass_at_once_nor_stay_stale(project):
    project.write("import h\nparam n = 0\nh.carry(n)", h_py=BALANCE)
    for path, text in {"in/1": "1", "in/2": "2", "state/0": "0"}.items():
        (project.folder / path).parent.mkdir(exist_ok=True)
        (project.folder / path).write_text(text)
    backfill = "backfill", "p.ply", "--over", "n=1..2"
    assert "n=2 reads state/1, which n=1 writes" in run(project, *backfill, "--jobs", "2", exit=1)
    (project.folder / "in/1").write_text("bad")
    run(project, *backfill, exit=1)
    (project.folder / "in/1").write_text("10")
    run(project, *backfill)
    assert project.read("state/2") == "12"


@pytest.mark.parametrize(("holder", "other"), [(".", "m/a.ply"), ("m/a.ply", "."), ("m", ".")])
def test_a_folder_and_its_files_share_their_locks(project, monkeypatch, holder, other):
    project.write(pyplyne_toml="", m__a_ply="from s import k\nparam n = 1\nprint(n + k)", s_ply="param k = 1")
    monkeypatch.chdir(project.folder)
    holding = RecordedRun(Execution(RunRequest(holder, {}, Options()), ignore))
    try:
        assert holding.start().ok
        assert "holds the lock" in run(project, "run", other, exit=75)
        run(project, "run", other, "-p", "n=2")
    finally:
        holding.release()
    run(project, "run", other)


@pytest.mark.parametrize("commits", [True, False])
def test_an_append_that_was_cut_off_in_its_commit_is_not_repeated(project, monkeypatch, commits):
    uri, commit = f"sqlite:///{project.folder}/w.db", SqliteTransaction.commit
    project.write(f'param n = 0\ndf {{"n": [n]}} |> write_database("t", "{uri}", mode="append")')
    execute(uri, "create table t (n integer)")

    def cut_off(transaction):
        if commits:
            commit(transaction)
        raise KeyboardInterrupt

    def value(**options):
        request = RunRequest(str(project.folder / "p.ply"), {"n": "1"}, Options(**options), work="key")
        return supervise(Execution(request, ignore), ignore)

    with monkeypatch.context() as patch:
        patch.setattr(SqliteTransaction, "commit", cut_off)
        assert not value().ok
    assert "cut off while committing" in value().errors[0].message
    assert execute(uri, "select n from t") == [(1,)] * commits
    execute(uri, "delete from t")
    assert value(force=True).ok and value().ok and execute(uri, "select n from t") == [(1,)]


@pytest.mark.parametrize("sql", ["select m from t where n > $1", "selec n from t where n > $1", "from t x y $1"])
def test_a_mistake_in_sql_is_found_before_the_first_write(project, uri, sql):
    execute(uri, "create table t (n bigint)")
    load = f'df {{"n": [1]}} |> write_database("t", "{uri}", mode="append")\n'
    project.write(f'{load}read_database("{sql}", "{uri}", params=[0]) |> write_csv("out.csv")')
    assert "p.ply:2" in run(project, "run", "p.ply", exit=2) and execute(uri, "select n from t") == []


def test_so_is_one_in_a_statement(project, uri):
    execute(uri, "create table t (n bigint)")
    load = f'df {{"n": [1]}} |> write_database("t", "{uri}", mode="append")\n'
    project.write(f'{load}execute("updat t set n = $1", "{uri}", params=[2])')
    assert "can't execute" in run(project, "run", "p.ply", exit=2) and execute(uri, "select n from t") == []
    project.write(f'{load}execute("update t set n = $1", "{uri}", params=[2])')
    run(project, "run", "p.ply")
    assert execute(uri, "select n from t") == [(2,)]


def test_sql_may_read_what_the_run_has_yet_to_make(project, uri):
    execute(uri, "create table old (n bigint)")
    project.write(
        f'df {{"n": [1]}} |> write_database("t", "{uri}", mode="append")\n'
        f'read_database("select n from t where n > $1", "{uri}", params=[0]) |> write_csv("out.csv")'
    )
    run(project, "run", "p.ply")
    assert project.read("out.csv") == "n\n1\n"


def loads_of_nulls_then_numbers(project, writer):
    def load(value, exit=0):
        project.write(f'df {{"id": [1], "n": [{value}]}} |> {writer}, mode="append")')
        return run(project, "run", "p.ply", exit=exit)

    load(None)
    assert "n is text with no value yet" in load(5, exit=1)
    load('"5"')


def test_a_column_that_began_all_null_does_not_make_text_of_numbers(project, uri):
    loads_of_nulls_then_numbers(project, f'write_database("t", "{uri}"')
    assert execute(uri, "select n from t where n is not null") == [("5",)]


def test_nor_does_one_in_a_delta_table(project):
    loads_of_nulls_then_numbers(project, 'write_delta("t"')
