"""Sources that aren't there yet, SQL statements, and checks that ask a source for its columns."""

import errno
import os
from pathlib import Path

import polars as pl
import pytest

from pyplyne.diagnostics import CompileError
from pyplyne.runner.loading import load
from pyplyne.runner.options import Options
from pyplyne.runner.run import run
from pyplyne.runner.schemas import analyze_file
from tests.formats.sql import execute


@pytest.fixture(params=["sqlite", "postgres", "duckdb"])
def uri(request):
    return request.getfixturevalue("empty_postgres") if request.param == "postgres" else f"{request.param}:///shop.db"


def program(source, uri=""):
    Path("p.ply").write_text(f"uri = {uri!r}\n{source}")
    return "p.ply"


def values_of(source, uri, *targets, **options):
    record = run(load(program(source, uri), {}), Options(targets, **options))
    for error, _ in record.failures:
        raise error
    return {name: value.rows() for name, value in record.values.items()}


def mistakes(source, uri="", connects=True):
    return [each.message for each in analyze_file(program(source, uri), {}, connects)[0].diagnostics]


@pytest.mark.parametrize("reader", ["csv", "parquet", "ipc", "json", "jsonl", "excel", "delta"])
@pytest.mark.parametrize("folder", ["out", "s3://lake"])
def test_a_missing_source_has_no_rows_until_it_appears(request, ply, reader, folder):
    if folder != "out":
        request.getfixturevalue("s3")
    source = f'r = read_{reader}("{folder}/first.{reader}", missing="empty") |> summarize(n = count(), top = max(v))'
    assert mistakes(source) == []
    assert values_of(source, "", "r") == {"r": [(0, None)]}
    ply(f'df {{"v": [4]}} |> write_{reader}("{folder}/first.{reader}")')
    assert values_of(source, "", "r") == {"r": [(1, 4)]}
    if folder != "out":
        client = request.getfixturevalue("s3")
        for found in client.list_objects_v2(Bucket="lake", Prefix="first.")["Contents"]:
            client.delete_object(Bucket="lake", Key=found["Key"])


def test_only_absence_counts(uri, ply, failure, save):
    assert ply('read_database("t", uri, missing="empty")', uri=uri).is_empty()
    execute(uri, "CREATE TABLE other (a INTEGER)")
    assert ply('read_database("s.t", uri, missing="empty")', uri=uri).is_empty()
    for query in ("selec a from other", "select b from other", "select a from othre"):
        assert "can't read" in failure('read_database(query, uri, missing="empty")', query=query, uri=uri)


def test_what_is_there_but_wrong_is_still_an_error(failure, save, postgres):
    save("plain/a.csv", "a\n1\n")
    assert "not a Delta table" in failure('read_delta("plain", missing="empty")')
    assert "a.csv" in failure('read_parquet("plain/a.csv", missing="empty")')
    assert '"error" or "empty"' in failure('read_csv("plain/a.csv", missing="skip")')
    refusing = postgres.replace("tester", "stranger")
    assert "can't read" in failure('read_database("t", uri, missing="empty")', uri=refusing)


def test_statements_happen_in_program_order(uri):
    mark = "$1" if uri.startswith("postgres") else "?"
    source = f"""execute("create table t (s text)", uri)
execute("insert into t values ({mark})", uri, params=["O'Neil"])
before = read_database("t", uri)
execute("update t set s = 'Ito'", uri)
execute("vacuum", uri)
print(1)
a = before |> head(5)
b = read_database("t", uri)"""
    assert values_of(source, uri, "a", "b") == {"a": [("O'Neil",)], "b": [("Ito",)]}


def test_a_statement_waits_for_the_checks_before_it(uri, failure):
    execute(uri, "CREATE TABLE t (a INTEGER)", "INSERT INTO t VALUES (1)")
    with pytest.raises(Exception, match="check failed"):
        values_of('read_database("t", uri) |> check(a > 1)\nexecute("delete from t", uri)', uri)
    values_of('execute("delete from t", uri)', uri, write=False)
    assert "can't execute delete frm t" in failure('execute("delete frm t", uri)', uri=uri)
    assert execute(uri, "SELECT a FROM t") == [(1,)]


@pytest.mark.parametrize("what", ["orders", "select amount from orders", "log"])
def test_a_typo_is_found_before_the_first_write(uri, what):
    execute(uri, "CREATE TABLE orders (amount INTEGER)", "CREATE TABLE log (amount INTEGER)")
    source = f"""df {{"amount": [1]}} |> write_database("log", uri, mode="append")
read_database({what!r}, uri) |> where(amont > 1) |> write_csv("a.csv")"""
    assert mistakes(source, uri, connects=False) == []
    [message] = mistakes(source, uri)
    assert "amont" in message
    with pytest.raises(CompileError, match="amont"):
        values_of(source, uri)
    assert execute(uri, "SELECT * FROM log") == []


@pytest.mark.parametrize(
    ("change", "what"),
    [
        ('execute("alter table orders add column extra integer", uri)', "orders"),
        ('df {"extra": [1]} |> write_database("orders", uri)', "select * from orders"),
        ('df {"extra": [1]} |> write_database("fresh", uri, mode="append")', "fresh"),
    ],
)
def test_a_table_that_the_program_makes_or_changes_is_not_judged_as_it_is_now(uri, change, what):
    execute(uri, "CREATE TABLE orders (amount INTEGER)")
    source = f"{change}\nr = read_database({what!r}, uri) |> select(extra)"
    assert mistakes(source, uri) == []
    assert "r" in values_of(source, uri, "r")


def test_a_check_that_connects_finds_mistakes_in_sql_and_beside_parameters(uri):
    execute(uri, "CREATE TABLE orders (amount INTEGER)")
    [message] = mistakes('read_database("select amont from orders", uri) |> head(1)', uri)
    assert "amont" in message
    query = "select amount from orders where amount > " + ("$1" if uri.startswith("postgres") else "?")
    [message] = mistakes(f"read_database({query!r}, uri, params=[1]) |> select(amont)", uri)
    assert "amont" in message


def test_a_check_that_connects_looks_in_buckets(s3):
    pl.DataFrame({"amount": [1]}).write_parquet("a.parquet")
    s3.upload_file("a.parquet", "lake", "checked.parquet")
    source = 'read_parquet("s3://lake/checked.parquet") |> select(amont)'
    assert (len(mistakes(source, connects=False)), len(mistakes(source))) == (0, 1)


@pytest.mark.parametrize(("start", "folder"), [("sales [2024]", "in"), (".", "in [1]")])
def test_exclude_takes_a_folder_that_exists_for_no_pattern(start, folder, save, ply, monkeypatch):
    save(f"{start}/{folder}/new.csv", "n\n1\n")
    save(f"{start}/{folder}/old.csv", "n\n2\n")
    monkeypatch.chdir(start)
    assert ply(f'read_csv("{folder}/*.csv", exclude="{folder}/old*")').rows() == [(1,)]


def test_a_glob_does_not_pass_over_a_folder_that_it_may_not_list(save, failure, monkeypatch):
    save("in/a/1.csv", "n\n1\n")
    save("in/b/1.csv", "n\n2\n")
    scandir = os.scandir

    def refusing(path):  # permissions don't stop root
        if str(path).endswith("in/b"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert "Permission denied" in failure('read_csv("in/*/*.csv")')
