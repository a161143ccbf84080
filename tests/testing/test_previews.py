import sqlite3

import polars as pl
import pytest

from pyplyne import Pipeline
from pyplyne.diagnostics import UsageError
from tests.inprocess import command

T = 'df {"k": [1, 1, 2], "v": [10, 20, 30]}'


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.name != "record.json")
    return {path: path.is_file() and path.read_bytes() for path in paths if not path.name.endswith(("-wal", "-shm"))}


@pytest.mark.parametrize(
    "writer",
    [
        *(f'write_{kind}("out/new/t.{kind}")' for kind in ("csv", "parquet", "json", "jsonl", "ipc")),
        'write_excel("out/t.xlsx")',
        'write_parquet("out/t", partition_by=k)',
        'write_parquet("out/t", partition_by=k, replace_where = k > 0)',
        'write_delta("out/t", mode="append")',
        'write_database("t", "duckdb:///s.duckdb", mode="merge", on=v)',
        'write_database("t", "sqlite:///s.db", mode="append")',
    ],
)
def test_nothing_changes_before_or_after_a_real_run(project, writer):
    project.write(f"r = {T} |> {writer}")
    for _ in range(2):
        before = contents(project.folder)
        done = project.run("--no-write", "-t", "r", "--format", "csv")
        assert contents(project.folder) == before
        assert done.record["outputs"] == [] and "not written" in done.stderr and "2,30" in done.stdout
        assert project.run().statuses["r"] == "ran"
        project.edit("10, 20", "10, 20 + 1")


@pytest.mark.parametrize(
    ("writer", "reader"),
    [
        ('write_csv("o/a.csv")', 'read_csv("o/a.csv")'),
        ('write_csv("o/a.csv")', 'read_csv("./o/../o/*.csv", include_file_paths="f")'),
        ('write_csv("o/a.csv")', 'read_csv("link/*.csv", include_file_paths="f")'),
        ('write_csv("o/a.csv")', 'read_csv(["o/b.csv", "link/a.csv"])'),
        ('write_csv("o/a.csv")', 'read_csv("o")'),
        ('write_csv("o/a.csv")', 'files("o/*.csv") |> map(f => {"text": f.read_text()}) |> to_table()'),
        ('write_csv("o/a.csv")', 'file("o/a.csv").read_text()'),
        ('write_csv("o/a.csv.gz")', 'read_csv("o/a.csv.gz")'),
        ('write_excel("n/a.xlsx")', 'read_excel("n/*.xlsx")'),
        ('write_parquet("n/t", partition_by=k)', 'read_parquet("n/t")'),
        ('write_parquet("n/t", partition_by=k, replace_where = k > 0)', 'read_parquet("n/t")'),
        ('write_parquet("n/t", partition_by=k)', 'read_parquet("n/t/*/*.parquet")'),
    ],
)
def test_a_later_reader_gets_what_a_real_run_gives(project, writer, reader):
    project.write(f"{T} |> {writer}\nr = {reader}", o__b_csv="k,v\n9,9\n")
    (project.folder / "link").symlink_to("o")
    for _ in range(2):  # with no such file, and then with an old one and a stored result
        previewed = project.value("r", "--no-write")
        assert previewed == project.value("r")
        project.edit("[1, 1, 2]", "[1, 1, 3]") if "[1, 1, 2]" in project.read("p.ply") else None


def test_a_reader_before_the_write_keeps_the_old_rows(project):
    project.write(
        'a = read_csv("t.csv")\na |> mutate(v = v + 1) |> write_csv("t.csv")\nb = read_csv("t.csv")\n'
        'b |> mutate(v = v * 10) |> write_csv("t.csv")\nr = a |> concat(b) |> concat(read_csv("t.csv"))',
        t_csv="v\n1\n",
    )
    assert project.value("r", "--no-write") == [{"v": 1}, {"v": 2}, {"v": 20}]
    assert project.read("t.csv") == "v\n1\n"


@pytest.mark.parametrize(
    ("writer", "reader"),
    [
        ('write_database("t", "sqlite:///s.db")', 'read_database("t", "sqlite:///./s.db")'),
        ('write_delta("t")', 'read_delta("t")'),
        ('write_delta("t")', 'read_parquet("t/*.parquet")'),
        ('write_csv("t.csv")', 'open("t.csv").read()'),
        ('write_csv("t.csv")', 'cache pl.read_csv("t.csv")'),
    ],
)
def test_a_reader_that_would_find_the_old_rows_is_refused(project, writer, reader):
    project.write(f"import polars as pl\n{T} |> {writer}\nr = {reader}")
    project.run("-t", "r")
    project.edit("30", "31")
    assert "would miss the write to" in project.run("--no-write", "-t", "r", exit=1).stderr


def test_rejects_and_outputs_of_commands(project):
    project.write(
        'good = read_csv("a.csv", rejects="bad/rows.csv")\n'
        "made = cache sh(f\"echo hello > {output('out/x.txt')}\")\n"
        'r = cache sh(f"cat {made.outputs}")\ntext = r.stdout',
        a_csv="a,b\n1,2\n3,4\n5,6,7\n8,9\n",
    )
    before = contents(project.folder)
    project.run("--no-write", "-j", "2")
    assert project.value("text", "--no-write") == "hello\n"
    assert contents(project.folder) == before
    project.run()
    project.edit("hello", "bye")
    assert project.value("text", "--no-write") == "bye\n"
    assert project.read("out/x.txt") == "hello\n" and project.read("bad/rows.csv")


def test_unknown_python_runs_and_the_run_says_so(project):
    project.write(
        f'import helper\n{T} |> write_csv("t.csv")\nhelper.save()',
        helper_py='def save():\n    open("own.txt", "w").write("x")\n',
    )
    assert "helper.save runs as usual: it finds the outputs as they were" in project.run("--no-write").stderr
    assert project.read("own.txt") == "x" and not (project.folder / "t.csv").exists()


def test_a_writer_in_a_thread_is_refused(project):
    project.write(
        "from concurrent.futures import ThreadPoolExecutor\n"
        f'save = n => {T} |> write_csv("t.csv")\nr = list(ThreadPoolExecutor().map(save, [1]))'
    )
    assert "another thread" in project.run("--no-write", exit=1).stderr
    assert not (project.folder / "t.csv").exists()


def test_stored_results_are_used_and_it_is_not_in_the_history(project):
    project.write('r = read_csv("a.csv") |> summarize(n = sum(v))', a_csv="v\n1\n")
    project.run("-t", "r")
    assert project.run("-t", "r", "--no-write").ran == {}
    assert sqlite3.connect(project.folder / ".pyplyne/history.db").execute("select count(*) from runs").fetchone() == (
        1,
    )


def test_inputs_need_a_choice_about_writing(project):
    project.write(
        'a = read_csv("a.csv")\nn = a |> summarize(n = count())\nr = a |> write_csv("o.csv")\n'
        'd = defer read_csv("o.csv")'
    )
    pipeline, inputs = Pipeline.load("p.ply", cwd=project.folder), {"a": pl.DataFrame({"v": [7]})}
    assert pipeline.run("n", inputs=inputs)["n"].item() == 1
    with pytest.raises(UsageError, match=r"p\.ply:3: .* would write o\.csv"):
        pipeline.run("r", inputs=inputs)
    assert pipeline.run("d", inputs=inputs, write=False)["d"].collect().item() == 7
    assert not (project.folder / "o.csv").exists()
    pipeline.run("r", inputs=inputs, write=True)
    assert project.read("o.csv") == "v\n7\n"


def test_a_folder_of_pipelines(project):
    project.write('r = read_csv("mid.csv") |> write_csv("o.csv")', z_ply='df {"a": [1]} |> write_csv("mid.csv")')
    done = command("run", ".", "--no-write", cwd=project.folder)
    assert done.returncode == 0, done.stderr
    assert sorted(path.name for path in project.folder.iterdir()) == ["p.ply", "z.ply"]


@pytest.mark.parametrize("writer", ['write_database("t", "sqlite:///s.db", ', 'write_delta("t", '])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ('mode="merge", on=k', "more than one of the rows has the key k = 1"),
        ('mode="history", on=k', "more than one of the rows has the key k = 1"),
        ('mode="merge", on=[v, n]', "the key n is null in 1 of the rows"),
        ("replace_where = v > 10", "a new row doesn't satisfy replace_where: it has v = 10"),
        ('mode="history", on=v', None),
        ("replace_where = v > 0", None),
    ],
)
def test_rows_that_no_table_would_take_are_refused(project, writer, options, message):
    project.write(f'df {{"k": [1, 1], "v": [10, 20], "n": [1, None]}} |> {writer}{options})')
    for arguments in (["--no-write"], []):
        assert (message or "") in project.run(*arguments, exit=int(bool(message))).stderr
