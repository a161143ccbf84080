"""Each column is read exactly, or refused by name."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import polars as pl
import pytest

from tests.formats.sql import execute

SQLITE = "sqlite:///a.db"
READ = "read_database(query, uri, params=params)"


def test_postgres_values_are_exact(empty_postgres, ply):
    execute(
        empty_postgres,
        "CREATE DOMAIN price AS money",
        "CREATE TYPE mood AS ENUM ('ok')",
        "CREATE TYPE pair AS (a int, b text)",
        "CREATE TYPE dated AS (a money, b date)",
    )
    expected = {
        "array[1.5::money, null]": [Decimal("1.50"), None],
        "2.5::price": Decimal("2.50"),
        "array[2.5::price]": ["$2.50"],
        "array[12345678901234567890.1]": [Decimal("12345678901234567890.1")],
        "1e-38": Decimal("1e-38"),
        "1e60": 1e60,
        "0.5::numeric(60, 50)": Decimal("0.5"),
        "12345::numeric(3, -2)": Decimal(12300),
        "'Infinity'::numeric": float("inf"),
        "4000000000::oid": 4000000000,
        "'now'::regproc": "now",
        "'ok'::mood": "ok",
        "array['ok'::mood]": ["ok"],
        "row(1, 'x')::pair": {"a": 1, "b": "x"},
        "row(1, 'infinity')::dated": "($1.00,infinity)",
        "row(1, 2)": "(1,2)",
        "'{}'::int[]": [],
        "array[date '2024-01-02']": [date(2024, 1, 2)],
        "time '23:59:59.999999'": time.max,
        "timestamptz '9999-12-31 00:00+00'": datetime(9999, 12, 31, tzinfo=UTC),
        "timetz '01:00+02'": "01:00:00+02",
        "int4range(1, 3)": "[1,3)",
        "B'101'": "101",
        "array['{}'::jsonb]": ["{}"],
    }
    row = ply(READ, query=f"select {', '.join(expected)}", uri=empty_postgres, params=None).row(0)
    assert dict(zip(expected, row, strict=True)) == expected


def test_every_built_in_type_of_postgres_can_be_read(postgres, ply):
    builtin = "SELECT oid::regtype::text FROM pg_type WHERE oid < 10000 AND typtype IN ('b', 'r', 'm')"
    types = [name for (name,) in execute(postgres, builtin)]
    query = "select " + ", ".join(f"null::{name}" for name in types)
    assert ply(READ, query=query, uri=postgres, params=None).row(0) == (None,) * len(types)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("date 'infinity'", "infinity"),
        ("date '-infinity'", "infinity"),
        ("timestamp 'infinity'", "infinity"),
        ("array[timestamptz '-infinity']", "infinity"),
        ("timestamp '294276-01-01'", "too far off"),
        ("date '5000000-01-01'", "too far off"),
        ("time '24:00'", "24:00:00"),
        ("array[time '24:00']", "24:00:00"),
        ("'{{1,2},{3,4}}'::int[]", "several dimensions"),
        ("array[[gen_random_uuid()]]", "several dimensions"),
        ("'[0:1]={1,2}'::int[]", "start at 1"),
        ("1e60 + 1", "38 digits"),
        ("unnest(array['NaN', 12345678901234567.89])", "38 digits"),
    ],
)
def test_what_postgres_holds_and_no_column_can_is_refused(value, cause, postgres, failure):
    message = failure(READ, query=f"select 1 as fine, {value} as odd", uri=postgres, params=None)
    assert "the column odd holds" in message
    assert cause in message


@pytest.mark.parametrize("rows", ["select null", "select 1 where false", "select 1"])
def test_a_declared_scale_holds_whatever_the_rows(rows, postgres, ply):
    query = f"select n::numeric(12, 2) a, n::numeric::money b from ({rows}) t (n)"
    found = ply(READ, query=query, uri=postgres, params=None)
    assert found.dtypes == [pl.Decimal(38, 2), pl.Decimal(38, 2)]


def test_none_and_an_empty_list_take_the_type_of_their_place(postgres, ply):
    query = """select '$1' a, $$ $1 $$ as "$1", E'\\'$1' b, 1 = $1 c, 1 = any($3) d, $2 + 1 e -- it's $2
        where $1 is null or current_date > $1"""
    found = ply(READ, query=query, uri=postgres, params=[None, 2**70, []])
    assert found.to_dicts() == [{"a": "$1", "$1": " $1 ", "b": "'$1", "c": None, "d": False, "e": 2**70 + 1}]


@pytest.mark.parametrize("name", ["Sales", "order", "my table", 'a "b"; --', "2024-01"])
def test_a_table_is_read_by_the_name_it_was_written_with(name, uri, ply):
    assert ply('df {" N ": [1]} |> write_database(t, uri)\nread_database(t, uri)', t=name, uri=uri)[" N "].item() == 1


def column_of(declared, values):
    with closing(sqlite3.connect("a.db")) as connection, connection:
        connection.execute(f"CREATE TABLE t (odd {declared})")
        connection.executemany("INSERT INTO t VALUES (?)", [(value,) for value in values])


@pytest.mark.parametrize(
    ("declared", "stored", "expected"),
    [
        ("", [1, 2.5, "", None], [1.0, 2.5, None, None]),
        ("", [2**60 + 1, ""], [2**60 + 1, None]),
        ("", [1, "NA", "1,234", 0.5], ["1", "NA", "1,234", "0.5"]),
        ("", [1, "007"], ["1", "007"]),
        ("BOOLEAN", [0, 2], [0, 2]),
        ("DECIMAL(10,2)", [0.1, 3], [Decimal("0.10"), Decimal("3.00")]),
        ("DECIMAL(10,2)", [0.004], [0.004]),
        ("TEXT", ["2024-01-02", ""], [date(2024, 1, 2), None]),
        ("TEXT", ["2024-01-02", "2024-01-02T10:30"], [datetime(2024, 1, 2), datetime(2024, 1, 2, 10, 30)]),
        ("TEXT", ["2024-01-02T10:30:00+02:00", "2024-01-02 08:30Z"], [datetime(2024, 1, 2, 8, 30, tzinfo=UTC)] * 2),
        *[
            ("DATETIME", texts, texts)
            for texts in (
                ["2024-01-02", "n/a"],
                ["2024-02-30"],
                ["02.01.2024"],
                ["2024-01-02 10:00:00", "2024-01-02 10:00:00+02:00"],
                ["2024-01-02 10:00:00.123456789"],
                ["2016-12-31 23:59:60"],
                ["24:00:00"],
            )
        ],
    ],
)
def test_sqlite_values_are_exact(declared, stored, expected, ply):
    column_of(declared, stored)
    assert repr(ply('read_database("t", uri)', uri=SQLITE)["odd"].to_list()) == repr(pl.Series(expected).to_list())


@pytest.mark.parametrize("stored", [[2**53 + 1, 0.5], [b"a", "a"], [b"a", 1]])
def test_a_sqlite_column_that_fits_no_type_is_refused(stored, failure):
    column_of("", stored)
    assert "the column odd holds" in failure('read_database("t", uri)', uri=SQLITE)


def test_a_failed_sqlite_read_gives_up_its_lock(ply):
    column_of("", ["a", b"\xff", "b", "c"])
    with pytest.raises(ValueError, match="can't read") as failed:  # whose traceback keeps the cursor alive
        ply('read_database("select cast(odd as text) from t", uri)', uri=SQLITE)
    with closing(sqlite3.connect("a.db", timeout=0)) as connection, connection:
        assert connection.execute("DELETE FROM t").rowcount == 4, failed


@pytest.mark.parametrize(
    "value",
    [
        datetime(2024, 1, 1, 1, 2, 3, 120000),
        datetime(2024, 1, 1, 1, tzinfo=timezone(timedelta(hours=2))),
        time(1, 2, 3, 500000),
        Decimal(2**60 + 1),
        Decimal("0.10"),
    ],
)
def test_a_parameter_equals_the_value_that_was_stored(value, uri, ply):
    query = f"select count(*) from t where v = {'?' if uri.startswith('sqlite') else '$1'}"
    program = f'df {{"v": params}} |> write_database("t", uri)\n{READ}'
    assert ply(program, query=query, uri=uri, params=[value]).item() == 1


def test_the_options_of_a_sqlite_uri(ply, failure):
    ply('df {"n": [1]} |> write_database("t", "sqlite:///a.db?timeout=5")')
    assert ply('read_database("t", "sqlite:///a.db?mode=ro")').item() == 1
    assert "readonly" in failure('df {"n": [2]} |> write_database("t", "sqlite:///a.db?mode=ro")')
    assert "no option timeuot" in failure('read_database("t", "sqlite:///a.db?timeuot=1")')
