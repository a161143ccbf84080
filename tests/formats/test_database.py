import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

from tests.formats.sql import execute

TABLE = pl.DataFrame(
    {
        'odd "name"; --': ["O'Neil'); DROP TABLE t; --", None],
        "code": ["0870", "12"],
        "n": [2**60, None],
        "x": [1.5, 2.0],
        "paid": [True, False],
        "day": [date(2024, 1, 2), None],
        "at": [datetime(2024, 1, 2, 3, 4, 5, 6), None],
        "instant": [datetime(2024, 1, 2, 3, tzinfo=UTC), None],
        "clock": [time(10, 30), None],
        "blob": [b"\0\1", None],
    }
)


def test_types_and_awkward_text_round_trip(uri, ply):
    program = 'df t |> write_database("t", uri)\nread_database("select * from t;", uri)'
    assert ply(program, t=TABLE, uri=uri).equals(TABLE)
    assert ply(program, t=TABLE.clear(), uri=uri).schema == TABLE.schema


def test_values_are_bound(uri, ply):
    ply('df t |> write_database("t", uri)', t=TABLE, uri=uri)
    first, second = ("?", "?") if uri.startswith("sqlite") else ("$1", "$2")
    program = f'read_database("select paid from t where code = {first} and day = {second}", uri, params=values)'
    assert ply(program, uri=uri, values=["0870", date(2024, 1, 2)]).rows() == [(True,)]
    assert ply(program, uri=uri, values=["' or ''='", date(2024, 1, 2)]).rows() == []


def test_modes_keep_the_tables_constraints_and_a_failure_changes_nothing(uri, ply, failure):
    execute(uri, "CREATE TABLE t (id integer PRIMARY KEY, s varchar(9))", "CREATE VIEW v AS SELECT id FROM t")
    ply('df {"id": [1], "s": ["a"]} |> write_database("t", uri)', uri=uri)
    ply('df {"ID": [2]} |> write_database("t", uri, mode="append")', uri=uri)
    for rows, mode, message in [
        ('{"id": [3, 3], "s": ["a", "b"]}', "replace", "can't write t"),
        ('{"id": [3, 1]}', "append", "can't write t"),
        ('{"id": [3.5]}', "append", "can't hold Float64"),
        ('{"idd": [3]}', "append", "did you mean `id`"),
        ('{"id": [3]}', "fail", "the table exists"),
        ('{"id": [[3]]}', "replace", "List(Int64)"),
    ]:
        assert message in failure(f'df {rows} |> write_database("t", uri, mode="{mode}")', uri=uri)
    assert ply('read_database("v", uri) |> arrange(id)', uri=uri).rows() == [(1,), (2,)]


def test_a_reader_changes_nothing(uri, ply, failure):
    ply('df {"n": [1]} |> write_database("t", uri)', uri=uri)
    assert "can't read" in failure('read_database("delete from t returning n", uri)', uri=uri)
    assert (
        ply(
            'read_database("t", uri) |> mutate(n = n / 2) |> write_database("t", uri)\nread_database("t", uri)', uri=uri
        ).item()
        == 0.5
    )


def test_postgres_keeps_decimals_and_gives_other_types_as_text(postgres, ply):
    execute(postgres, "CREATE TABLE money (id uuid, amount numeric(12, 2), doc jsonb)")
    row = {"id": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "amount": Decimal("1234567890.10"), "doc": '{"a": 1}'}
    program = 'df [row] |> write_database("public.money", uri, mode="append")\nread_database("money", uri)'
    assert ply(program, row=row, uri=postgres).to_dicts() == [row]
    query = "select 1.5::money, interval '1 mon', array[1.5], inet '10.0.0.0/8', 'NaN'::numeric"
    assert (
        str(ply("read_database(q, uri)", q=query, uri=postgres).row(0))
        == "(Decimal('1.50'), '1 mon', [Decimal('1.5')], '10.0.0.0/8', nan)"
    )


def test_sqlite_types_come_from_all_values_and_a_missing_file_is_not_made(ply, failure):
    with closing(sqlite3.connect("a.db")) as connection, connection:
        connection.execute("CREATE TABLE t (n)")
        connection.executemany("INSERT INTO t VALUES (?)", [(1,)] * 2000 + [(2.5,), ("",)])
    assert ply('read_database("t", "sqlite:///a.db") |> summarize(s = sum(n))').item() == 2002.5
    assert "no such file: b.db" in failure('read_database("t", "sqlite:///b.db")')
    assert not Path("b.db").exists()


@pytest.mark.parametrize("wrong", [False, True])
def test_the_password_shows_nowhere(wrong, postgres, cli, save, tmp_path):
    uri = postgres.replace("s3cr3t", "s3cr3t-not") if wrong else postgres
    save("p.ply", f'df {{"n": [1]}} |> write_database("leak", "{uri}")\nr = read_database("leak", env("DB"))\n')
    run = cli("run", "p.ply", "--explain", "--summary", "run.json", env={"DB": uri})
    assert run.returncode == wrong
    shown = run.stdout + run.stderr + cli("graph", "p.ply", "--format", "dot").stdout
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and path.name != "p.ply")
    assert "127.0.0.1" in shown
    assert not any(part in shown or part.encode() in kept for part in ("s3cr3t", "pass/word"))


def test_a_table_of_no_columns_is_no_rows_for_one_that_exists(uri, ply, failure):
    assert "name them with select" in failure('df [] |> write_database("t", uri)', uri=uri)
    ply('df {"n": [1]} |> write_database("t", uri)', uri=uri)
    for mode, left in (("append", [1]), ("replace", [])):
        program = 'df [] |> write_database("t", uri, mode=mode)\nread_database("t", uri)'
        assert ply(program, uri=uri, mode=mode)["n"].to_list() == left
