"""A table that is read by name gives what `SELECT *` gives, whatever is left to the database."""

import random
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from pyplyne.formats.databases.duckdb.reading import DuckDB
from pyplyne.formats.databases.postgres.reading import PostgreSQL
from pyplyne.formats.databases.sqlite import bulk
from pyplyne.formats.databases.sqlite.reading import SQLite
from pyplyne.plan import thresholds
from pyplyne.runner.loading import load
from pyplyne.runner.options import Options
from pyplyne.runner.run import run
from tests.formats.sql import execute

ROWS = [
    "1, 5, 1.5, 'a', 'a', 1.25, '2024-01-01', '2024-01-01 10:00:00', TRUE",
    "2, -3, -0.0, 'A', 'A', -2.50, '2024-02-29', '2024-01-01T10:00:00.5', FALSE",
    "3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL",
    "4, 9007199254740993, {nan}, 'a ', 'b', 0.10, '1999-12-31', '2024-01-01 10:00:00.000001', TRUE",
    "5, 0, 1e300, 'é', 'B', 3, '2024-03-01', '2023-12-31 23:59:59', FALSE",
    "6, 5, 0.1, '12', '', 1.25, '2024-01-01', '2024-06-01 00:00:00', TRUE",
    "7, 7, 2, 'O''Neil; --', 'Z', 100, '2030-01-01', '2024-01-01 10:00:00.500000', NULL",
]
PUSHED = [
    *("n == 5", "n != 5", "3 < n", "n >= 9007199254740993", "n == None", "n != None", "n in [0, 5]", "n not in [0, 5]"),
    *("x > 1", "x <= 0.1", "x == 0", "x != 1.5", "s == 'a'", "s != 'a'", "s < 'a'", "s >= 'Z'", "s in ['a', '12']"),
    *('s == "O\'Neil; --"', "c == 'a'", "c > 'B'", "c not in ['b']", "m == 1.25", "m > 0.1", "m <= 3", "b", "not b"),
    *("d >= date(2024, 2, 29)", "d == date(2024, 1, 1)", "t > datetime(2024, 1, 1, 10)", "d < '2024-01-02'"),
    "t == datetime(2024, 1, 1, 10, 0, 0, 500000)",
    "d > coalesce(None, date(2024, 1, 1))",
]
OTHERS = ["n / 2 > 2", "n > 4.5", "n == 9007199254740992.0", "m > 0.105", "s.lower() == 'a'", "n in [5, None]"]
OTHERS += [
    "x > mean(x)",
    "n > id",
    "id < count() - 2",
    "id > row_number() - 1",
    "n in range(0, 6)",
    "d < datetime(2024, 1, 1, 5)",
    "x != float('nan')",
]


@pytest.fixture(params=["sqlite", "postgres", "duckdb"])
def uri(request):
    return request.getfixturevalue("empty_postgres") if request.param == "postgres" else f"{request.param}:///shop.db"


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    for name, size in {"FETCHED_ROWS": 3, "SAMPLED_ROWS": 2, "SMALL_TABLE_BYTES": 100}.items():
        monkeypatch.setattr(thresholds, name, size)


@pytest.fixture
def queries(monkeypatch):
    """Those that fetch rows, other than samples."""
    sent = []
    monkeypatch.setattr(bulk, "is_installed", lambda: False)
    for kind in (SQLite, PostgreSQL, DuckDB):

        def batches(self, query, params, few=False, original=kind.batches):
            sent.extend([query] * (" LIMIT " not in query))
            return original(self, query, params, few)

        monkeypatch.setattr(kind, "batches", batches)
    return sent


@pytest.fixture
def shop(uri):
    is_postgres = uri.startswith("postgres")
    if is_postgres:
        execute(uri, "CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    columns = "id BIGINT, n BIGINT, x DOUBLE PRECISION, s TEXT, c TEXT COLLATE nocase, m DECIMAL(10, 2), d DATE"
    rows = ", ".join(f"({row})" for row in ROWS).format(nan="NULL" if uri.startswith("sqlite") else "'NaN'::float8")
    execute(uri, f"CREATE TABLE t ({columns}, t TIMESTAMP, b BOOLEAN)", f"INSERT INTO t VALUES {rows}")
    execute(uri, "CREATE INDEX by_n ON t (n, id)")
    return uri


def outcome(source, uri, *targets):
    """The targets' values, and the SQL that --explain shows."""
    Path("p.ply").write_text(f"from datetime import date, datetime\nuri = {uri!r}\n{source}")
    events = []
    record = run(load("p.ply", {}), Options(targets, cache=False, explain=True, listener=events.append))
    for error, _ in record.failures:
        raise error
    notes = (getattr(event, "text", "") for event in events)
    return record.values, [note.partition(" is read with: ")[2] for note in notes if " is read with: " in note]


def assert_same(found, expected, note=""):
    assert (found.schema, repr(found.rows())) == (expected.schema, repr(expected.rows())), note


def test_pushed_filters_keep_the_rows_that_unpushed_ones_do(shop):
    chance = random.Random(0)
    forms = ["not ({})", "({}) and ({})", "({}) or ({})", "not (({}) and ({}))", "not (({}) or not ({}))"]
    mixed = [chance.choice(forms).format(*chance.sample(PUSHED + OTHERS, 2)) for _ in range(15)]
    conditions = PUSHED + OTHERS + mixed
    lines = ['whole = read_database("select * from t", uri)']
    for n, condition in enumerate(conditions):
        lines += [f'a{n} = read_database("t", uri) |> where({condition})', f"b{n} = whole |> where({condition})"]
    values, sent = outcome("\n".join(lines), shop, *(f"{v}{n}" for n in range(len(conditions)) for v in "ab"))
    for n, condition in enumerate(conditions):
        assert_same(values[f"a{n}"], values[f"b{n}"], condition)
    assert [condition for condition, sql in zip(PUSHED, sent) if " WHERE " not in sql] == []  # noqa: B905


def test_only_the_columns_in_use_are_fetched_and_values_are_bound(shop):
    source = 'r = read_database("t", uri) |> rename(k = n) |> arrange(desc(id)) |> where(k == 5) |> select(id)'
    values, [sql] = outcome(source, shop, "r")
    assert values["r"].rows() == [(6,), (1,)]
    assert sql.startswith('SELECT "id", "n" FROM "t" WHERE ') and sql.endswith("with params=[5]")


@pytest.mark.parametrize("step", ["head(3)", "mutate(n = n + 1)", "mutate(top = max(id))", "distinct(b)"])
def test_a_filter_stays_behind_a_step_that_it_would_change(shop, step):
    source = "\n".join(
        f"{name} = read_database({what!r}, uri) |> {step} |> where(n == 5 or n == 1)"
        for name, what in (("a", "t"), ("b", "select * from t"))
    )
    values, _ = outcome(source, shop, "a", "b")
    assert_same(values["a"], values["b"])


def test_a_table_is_fetched_once_for_all_its_readers(shop, queries):
    source = """t = read_database("t", uri)
t |> where(n == 5) |> select(id) |> write_csv("a.csv")
print(1)
t |> where(n == 7) |> select(s) |> write_csv("b.csv")"""
    outcome(source, shop)
    assert (pl.read_csv("a.csv").rows(), pl.read_csv("b.csv").rows()) == ([(1,), (6,)], [("O'Neil; --",)])
    assert len(queries) == 1


def test_a_read_sees_neither_a_later_write_nor_a_later_call(uri, save):
    execute(uri, "CREATE TABLE t (n BIGINT)", "INSERT INTO t VALUES (1), (2)")
    save("helper.py", "from tests.formats.sql import execute\ndef wipe(uri):\n    execute(uri, 'DELETE FROM t')\n")
    source = """import helper
first = read_database("t", uri)
first |> where(n == 2) |> write_database("t", uri, mode="append")
second = read_database("t", uri)
helper.wipe(uri)
first |> write_csv("a.csv")
second |> where(n > 1) |> write_csv("b.csv")"""
    outcome(source, uri)
    assert (pl.read_csv("a.csv").rows(), pl.read_csv("b.csv").rows()) == ([(1,), (2,)], [(2,), (2,)])


def test_a_copy_within_one_database_is_filtered_there(shop):
    _, [sql] = outcome('read_database("t", uri) |> where(n == 7) |> select(id) |> write_database("u", uri)', shop)
    assert " WHERE " in sql
    assert execute(shop, "SELECT * FROM u") == [(7,)]


@pytest.mark.parametrize(
    ("declared", "values", "dtype"),
    [
        ("INTEGER", "1, 2, 3, 4, 5.5", pl.Float64),
        ("INTEGER", "1, 2, 3, 4, 'n/a'", pl.String),
        ("", "1, 2.0, 3, 4.5, 5, 6, 'x'", pl.String),
        ("INTEGER", "'', '', '', 4, ''", pl.Int64),
        ("", "NULL, NULL, NULL, NULL, 5", pl.Int64),
        ("BOOLEAN", "1, 0, 1, 0, 2", pl.Int64),
        ("DECIMAL(5, 1)", "1.5, 2, 3, 4, 5.25", pl.Float64),
        ("TEXT", "'2024-01-01', '2024-01-02', '', '2024-01-03', '2024-02-30'", pl.String),
        ("TEXT", "'2024-01-01', '2024-01-02', '', '2024-01-03', '2024-02-03 10:00'", pl.Datetime("us")),
        ("TEXT", "'2024-01-01 10:00:00', '2024-01-01 10:00:01', NULL, '2024-01-01 24:00:00'", pl.String),
        ("numeric", "1, 2, 3.5, 4, 5.125", pl.Decimal(38, 3)),
        ("numeric(5, 1)", "1, 2, 3.5, 4, 'NaN'", pl.Float64),
        ("numeric[]", "'{1}', '{2}', NULL, '{4}', '{5.25}'", pl.List(pl.Decimal(38, 2))),
    ],
)
def test_a_type_depends_on_neither_the_filter_nor_the_batches(request, monkeypatch, declared, values, dtype):
    uri = request.getfixturevalue("empty_postgres") if declared.startswith("numeric") else "sqlite:///a.db"
    rows = ", ".join(f"({n}, {value})" for n, value in enumerate(values.split(", ")))
    execute(uri, f"CREATE TABLE t (id INTEGER, v {declared})", f"INSERT INTO t VALUES {rows}")
    source = 'a = read_database("t", uri) |> where(id < 2)\nb = read_database("select * from t", uri)'
    found, _ = outcome(source, uri, "a", "b")
    monkeypatch.setattr(thresholds, "FETCHED_ROWS", 100)
    expected = outcome(source, uri, "b")[0]["b"]
    assert expected.schema["v"] == dtype
    assert_same(found["a"], expected.head(2))
    assert_same(found["b"], expected)


@pytest.mark.parametrize(
    ("declared", "usual", "last", "is_bulk"),
    [
        *(("", usual, usual, True) for usual in ("1", "1.5", "'a'", "NULL", "'2024-01-01'")),
        ("DECIMAL(5, 1)", "1.5", "2", True),
        ("DECIMAL(5, 1)", "1.5", "2.25", True),
        ("TEXT", "'2024-01-01'", "'soon'", True),
        *(("", "1", last, False) for last in ("1.5", "''", "'a'")),
        *(("", "'a'", last, False) for last in ("0.30000000000000004", "x'41'", "CAST(x'ff' AS TEXT)")),
        ("", "1.5", "9007199254740993", False),
        ("", "NULL", "'a'", False),
        ("", "x'41'", "'a'", False),
    ],
)
def test_both_of_sqlites_drivers_give_the_same(monkeypatch, declared, usual, last, is_bulk):
    def read():
        try:
            rows = outcome('r = read_database("select * from t order by id desc;", uri)', "sqlite:///a.db", "r")[0]["r"]
        except ValueError as error:
            return str(error)
        return rows.schema, rows.rows()

    rows = ", ".join(f"({-n}, {value})" for n, value in enumerate([usual] * 12 + [last]))
    execute("sqlite:///a.db", f"CREATE TABLE t (id INTEGER, v {declared})", f"INSERT INTO t VALUES {rows}")
    taken, original = [], bulk.fetch
    monkeypatch.setattr(bulk, "fetch", lambda *arguments: taken.append(original(*arguments)) or taken[-1])
    found = read()
    with closing(sqlite3.connect("a.db")):  # whose locks the other driver would drop
        assert read() == found
    assert [each is not None for each in taken] == [is_bulk, False]


def test_a_query_with_parameters_comes_in_batches(shop):
    mark = "?" if shop.startswith("sqlite") else "$1"
    values, _ = outcome(
        f'r = read_database("select id from t where id > {mark} order by 1 desc;", uri, params=[1])', shop, "r"
    )
    assert values["r"]["id"].to_list() == [7, 6, 5, 4, 3, 2]


def test_a_second_fetch_is_refused_if_the_table_has_changed(uri):
    from pyplyne.formats.databases.source import open_database

    execute(uri, "CREATE TABLE t (a BIGINT, b BIGINT)", "INSERT INTO t VALUES (1, 2)")
    source = open_database("t", uri)
    assert source.select(["a"], None).rows.collect().rows() == [(1,)]
    execute(uri, "INSERT INTO t VALUES (3, 4)")
    with pytest.raises(ValueError, match="changed while the run was reading it"):
        source.select(["b"], None)


def test_duckdb_types_are_exact_or_text(ply, failure):
    uri = "duckdb:///a.duckdb"
    execute(uri, "CREATE TYPE mood AS ENUM ('ok')")
    query = "select sum(1) a, interval 1 month b, 'ok'::mood c, [1.5] d, {'x': 1} e, '101'::bit f -- note"
    [row] = ply("read_database(query, uri)", query=query, uri=uri).rows()
    assert row == (1, "1 month", "ok", [1.5], {"x": 1}, "101")
    assert "column d holds infinity" in failure("read_database(q, uri)", q="select 'infinity'::date d", uri=uri)
    assert "one SELECT" in failure("read_database(q, uri)", q="create table t (a int)", uri=uri)
