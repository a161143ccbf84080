"""Runs that may read what another writes: a backfill's values, a folder's pipelines, and jobs."""

import sqlite3
from contextlib import closing

import pytest

from pyplyne.batch.execution import RunRequest
from pyplyne.batch.overlap import examine
from pyplyne.runner.options import Options
from pyplyne.runner.sql_text import queries_in, tables_filled_by
from tests.inprocess import command

DB = '"sqlite:///w.db"'
ROW = 'df {"d": [n]}'
SLICE = f'write_database("t", {DB}, replace_where = d == n)'


def column(project, query):
    with closing(sqlite3.connect(project.folder / "w.db")) as connection, connection:
        return [row[0] for row in connection.execute(query)]


@pytest.mark.parametrize(
    ("source", "is_chained"),
    [
        (f'read_database("t", {DB}) |> {SLICE}', True),
        (f'read_database("a_view", "sqlite:///./w.db") |> {SLICE}', True),
        (f'read_database("t", {DB}) |> write_database("t", {DB}, mode="append")', True),
        (f'read_database(f"t{{n - 1}}", {DB}) |> write_database(f"t{{n}}", {DB})', True),
        ('read_database("t", f"duckdb:///{n - 1}.db") |> write_database("t", f"duckdb:///{n}.db")', True),
        (f'read_database("t", open("uri").read()) |> {SLICE}', True),
        ('read_csv(open("path").read()) |> write_csv(f"out/{n}.csv")', True),
        ('read_csv(f"out/{n - 1}.csv") |> write_csv(open(f"{n}.txt").read())', True),
        ('read_csv("out/*.csv") |> write_csv(f"out/{n}.csv")', True),
        ('read_parquet("t") |> write_parquet("t", partition_by=d, replace_where = d == n)', True),
        (f'open(f"out/{{n - 1}}.csv")\n{ROW} |> write_csv(f"out/{{n}}.csv")', True),
        (f'read_csv(f"http://127.0.0.1:9/{{n}}.csv") |> {SLICE}', False),
        ('read_json(f"http://127.0.0.1:9/?day={n}") |> write_csv(f"out/{n}.csv")', False),
        ('read_csv(f"http://127.0.0.1:9/{n}.csv") |> write_csv(f"out/{n}.csv")', False),
        ('read_csv(f"http://127.0.0.1:9/{n - 1}.csv") |> write_csv(f"out/{n}.csv")', True),
        ('read_csv(f"http://127.0.0.1:9/{n}.csv") |> print', False),
        (f"{ROW} |> {SLICE}", False),
        (f'read_csv(f"in/{{n}}.csv") |> {SLICE}', False),
        (f'path = open("path").read()\nread_csv(path) |> {SLICE}', False),
        (f'read_database("t", "sqlite:///other.db") |> {SLICE}', False),
        (f'read_database("t", {DB}) |> write_csv(f"out/{{n}}.csv")', False),
        (f'{ROW} |> write_csv(f"{{n}}.csv")\nread_csv(f"{{n}}.csv") |> {SLICE}', False),
        ('read_database("t", f"sqlite:///{n}.db") |> write_database("u", f"sqlite:///{n}.db")', False),
    ],
)
def test_values_are_chained_if_one_may_read_what_another_writes(project, monkeypatch, source, is_chained):
    project.write(f"param n: int\n{source}\n")
    monkeypatch.chdir(project.folder)
    assert bool(examine(RunRequest("p.ply", {}, Options()), [{"n": n} for n in "123"])) == is_chained


def test_a_running_balance_is_right_after_a_failure_and_a_corrected_input(project):
    project.write(
        'param n: int\nbefore = read_database("t", "sqlite:///w.db", missing="empty") |> where(d < n)\n'
        "  |> summarize(total = coalesce(max(total), 0)) |> mutate(d = n)\n"
        'read_csv(f"in/{n}.csv") |> mutate(d = n) |> join(before, on=d) |> mutate(total = total + x)\n'
        f"  |> {SLICE}\n",
        **{f"in__{n}_csv": "x\n10\n" for n in (1, 2, 4)},
    )
    arguments = "backfill", "p.ply", "--over", "n=1..4", "--jobs", "4"
    assert "1 failed, 1 not started" in command(*arguments, cwd=project.folder).stderr
    project.write(in__1_csv="x\n11\n", in__3_csv="x\n10\n")
    assert command(*arguments, cwd=project.folder).returncode == 0
    assert column(project, "select total from t order by d") == [11, 21, 31, 41]


def test_a_folder_is_chained_by_what_its_pipelines_share(project):
    project.write(
        pyplyne_toml="",
        load_ply=f"param n: int\n{ROW} |> {SLICE}\n",
        mart_ply=f'param n: int\nread_database("t", {DB}) |> summarize(s = sum(d)) |> write_csv(f"{{n}}.csv")\n',
    )
    done = command("backfill", ".", "--over", "n=1..3", "--jobs", "3", cwd=project.folder)
    assert "one at a time" in done.stderr
    assert [project.read(f"{n}.csv") for n in "123"] == ["s\n1\n", "s\n3\n", "s\n6\n"]


@pytest.mark.parametrize(
    ("sql", "queries", "filled"),
    [
        ("insert into m select v from raw", ["select v from raw"], ["m"]),
        ('create table "M" as select 1; delete from t', ["select 1"], ["M"]),
        ("update m set v = r.v from raw r", ["from raw r"], ["m"]),
        ("merge into m as x using raw on true", ["from raw on true"], ["m"]),
        ("delete from m using raw", ["from raw"], []),
        ("DELETE FROM m where note = 'from raw' -- from raw", [], []),
        ("create table if not exists raw (v integer)", [], []),
    ],
)
def test_what_a_statement_reads_and_fills(sql, queries, filled):
    assert (queries_in(sql), tables_filled_by(sql)) == (queries, filled)


def test_statements_go_after_what_they_read_and_before_what_reads_them(project):
    project.write(
        pyplyne_toml="",
        a_ply=f'read_database("select v from top", {DB}) |> write_database("report", {DB})\n',
        b_ply=f'execute("create table top as select v from mart", {DB})\n',
        c_ply=f'execute("create table mart as select v from raw", {DB})\n',
        d_ply=f'execute("create table raw (v integer)", {DB})\nexecute("delete from raw", {DB})\n',
        e_ply=f'df {{"v": [2]}} |> write_database("raw", {DB}, mode="append")\n',
    )
    done = command("run", ".", cwd=project.folder)
    assert done.returncode == 0, done.stderr
    assert column(project, "select v from report") == column(project, "select v from raw") == [2]


def test_a_job_is_blocked_by_the_load_that_its_statement_reads(project, capfd):
    project.write(
        pyplyne_toml="".join(f'[jobs.{name}]\npipeline = "{name}.ply"\ncron = "0 5 * * *"\n' for name in "ab"),
        a_ply=f'execute("create table mart as select v from raw", {DB})\n',
        b_ply=f'df {{"v": [3]}} |> check(v < 0) |> write_database("raw", {DB})\n',
    )
    column(project, "create table raw (v integer)")
    command("schedule", "tick", "--now", "2024-01-01T06:00:00", cwd=project.folder)
    assert "blocked: a" in capfd.readouterr().err
    assert column(project, "select name from sqlite_master") == ["raw"]
