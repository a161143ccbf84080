"""Loads into tables that others have defined, with each store's own rules."""

import os
from datetime import date, datetime, time
from decimal import Decimal

import polars as pl
import pytest

from tests.formats.sql import execute

SQLITE, DUCKDB = "sqlite:///a.db", "duckdb:///a.duckdb"
UUID = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
MERGE, HISTORY = 'mode="merge", on=id', 'mode="history", on=id'


@pytest.fixture(params=["sqlite", "postgres", "duckdb"])
def any_uri(request):
    return {"sqlite": SQLITE, "duckdb": DUCKDB}.get(request.param) or request.getfixturevalue("empty_postgres")


def writing(options="", table="t"):
    return f'df rows |> write_database("{table}", uri, {options})'


def test_a_collation_decides_keys_and_not_conditions(any_uri, ply, failure):
    if "postgres" in any_uri:
        execute(any_uri, "CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    execute(
        any_uri, "CREATE TABLE t (id text COLLATE nocase, v int)", "INSERT INTO t VALUES ('a', 1), ('A', 2), ('b', 3)"
    )
    ply(writing('replace_where = id == "a"'), rows={"id": ["a"], "v": [4]}, uri=any_uri)
    ply(writing(MERGE), rows={"id": ["B"], "v": [5]}, uri=any_uri)
    assert "more than one" in failure(writing(MERGE), rows={"id": ["c", "C"], "v": [6, 7]}, uri=any_uri)
    assert execute(any_uri, "SELECT * FROM t ORDER BY v") == [("A", 2), ("a", 4), ("b", 5)]


def test_a_merge_keeps_keys_defaults_and_children(any_uri, ply, failure):
    execute(
        any_uri,
        "CREATE TABLE t (id int PRIMARY KEY, v int CHECK (v > 0), note text DEFAULT 'new')",
        "CREATE TABLE child (parent int REFERENCES t (id))",
        "INSERT INTO t VALUES (1, 1, 'old')",
        "INSERT INTO child VALUES (1)",
    )
    ply(writing(MERGE), rows={"id": [1, 2], "v": [2, 3]}, uri=any_uri)
    assert "check" in failure(writing(MERGE), rows={"id": [1, 3], "v": [9, 0]}, uri=any_uri).lower()
    assert "foreign key" in failure(writing("replace_where = id == 1"), rows=[], uri=any_uri)
    assert "foreign key" in failure(writing(table="child"), rows={"parent": [1, 7]}, uri=any_uri)
    assert execute(any_uri, "SELECT * FROM t ORDER BY id") == [(1, 2, "old"), (2, 3, "new")]
    assert execute(any_uri, "SELECT * FROM child") == [(1,)]


def test_a_parents_rows_are_not_renumbered(uri, failure):
    execute(
        uri,
        "CREATE TABLE t (id integer PRIMARY KEY, name text)",
        "CREATE TABLE child (parent int REFERENCES t)",
        "INSERT INTO t VALUES (1, 'a'), (2, 'b')",
        "INSERT INTO child VALUES (1)",
    )
    message = failure(writing(), rows={"name": ["b", "a"]}, uri=uri)
    assert 'mode="merge"' in message and ("child(parent)" in message or "child_parent_fkey of child" in message)
    assert execute(uri, "SELECT * FROM t ORDER BY id") == [(1, "a"), (2, "b")]


@pytest.mark.parametrize("options", ["", MERGE, HISTORY, "replace_where = id == 1"])
@pytest.mark.parametrize("any_uri", ["postgres", "duckdb"], indirect=True)
def test_a_missing_schema_is_made(options, any_uri, ply):
    if "postgres" in any_uri:
        execute(any_uri, 'DROP SCHEMA IF EXISTS "Raw" CASCADE')
    ply(writing(options, "Raw.t"), rows={"id": [1]}, uri=any_uri)
    assert execute(any_uri, 'SELECT id FROM "Raw".t') == [(1,)]


def test_sqlite_moments_are_matched_however_they_are_spelt(ply):
    execute(
        SQLITE,
        "CREATE TABLE t (id DATETIME, day TEXT, v int)",
        "INSERT INTO t VALUES ('2024-01-01T10:00', '2024-01-01', 1), ('2024-01-01 11:00:00.000', '2024-01-02', 2)",
    )
    rows = {"id": [datetime(2024, 1, 1, 10), datetime(2024, 1, 1, 11)], "v": [3, 4]}
    ply(writing(MERGE), rows=rows, uri=SQLITE)
    assert execute(SQLITE, "SELECT v FROM t") == [(3,), (4,)]
    ply(writing("replace_where = day == d"), rows={"day": [date(2024, 1, 2)], "v": [5]}, d=date(2024, 1, 2), uri=SQLITE)
    ply(writing("replace_where = id < noon"), rows=[], noon=datetime(2024, 1, 1, 12), uri=SQLITE)
    assert execute(SQLITE, "SELECT * FROM t") == [(None, "2024-01-02", 5)]


def test_a_trigger_may_skip_only_an_update_that_changes_nothing(uri, ply, failure):
    execute(uri, "CREATE TABLE t (id int, v int)", "INSERT INTO t VALUES (1, 1)")
    if "postgres" in uri:
        execute(uri, "CREATE FUNCTION skip() RETURNS trigger AS 'BEGIN RETURN NULL; END' LANGUAGE plpgsql")
    action = "EXECUTE FUNCTION skip()" if "postgres" in uri else "BEGIN SELECT RAISE(IGNORE); END"
    execute(uri, f"CREATE TRIGGER frozen BEFORE UPDATE ON t FOR EACH ROW {action}")
    ply(writing(MERGE), rows={"id": [1, 2], "v": [1, 2]}, uri=uri)
    assert "would drop 1 of the rows" in failure(writing(MERGE), rows={"id": [1, 3], "v": [9, 3]}, uri=uri)
    assert execute(uri, "SELECT * FROM t ORDER BY id") == [(1, 1), (2, 2)]


def test_a_merge_through_a_view(empty_postgres, ply):
    uri = empty_postgres
    execute(uri, "CREATE TABLE base AS SELECT 1 AS id, 1 AS v", "CREATE VIEW t AS TABLE base")
    ply(writing(MERGE), rows={"id": [1, 2], "v": [3, 4]}, uri=uri)
    assert execute(uri, "SELECT * FROM base ORDER BY id") == [(1, 3), (2, 4)]


@pytest.mark.parametrize("options", ["", MERGE, "replace_where = id is not None"])
def test_arrays_uuid_and_jsonb_are_written_back(options, empty_postgres, ply):
    uri = empty_postgres
    execute(
        uri,
        f"""CREATE TABLE t AS SELECT '{UUID}'::uuid AS id, '{{"a": [1, null]}}'::jsonb AS j, '{{"b":  1}}'::json AS k,
            '{{1,NULL}}'::int[] AS a, '{{"x,y","NULL",NULL,""}}'::varchar(4)[] AS b, '{{1.50}}'::numeric(4, 2)[] AS c,
            '{{{UUID}}}'::uuid[] AS d, '{{"2024-01-01 10:00:00.5+02"}}'::timestamptz[] AS e, '{{}}'::bool[] AS f,
            ARRAY['\\x00ff'::bytea] AS g, '{{0.1,NaN,-Infinity}}'::float8[] AS h, ARRAY['[1]'::jsonb] AS i""",
    )
    query = "SELECT t::text, pg_typeof(id)::text, pg_typeof(a)::text, pg_typeof(d)::text FROM t"
    before = execute(uri, query)
    ply(f'rows = read_database("t", uri)\n{writing(options)}\n{writing(options, "copy")}', uri=uri)
    assert execute(uri, query) == before
    assert execute(uri, "SELECT copy::text FROM copy") == [before[0][:1]]


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("int[]", [2.5]),
        ("numeric(4, 1)[]", [Decimal("0.25")]),
        ("varchar(2)[]", ["abc"]),
        ("time(0)[]", [time(1, 2, 3, 4)]),
    ],
)
def test_an_item_that_would_change_is_refused(declared, value, empty_postgres, failure):
    execute(empty_postgres, f"CREATE TABLE t (v {declared})")
    assert "can't hold" in failure(writing('mode="append"'), rows=pl.DataFrame({"v": [value]}), uri=empty_postgres)


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("DECIMAL(4, 2)", 0.004),
        ("TINYINT", 300),
        ("TIMESTAMP_S", datetime(2024, 1, 1, microsecond=1000)),
        ("ENUM('a')", "b"),
        ("UUID", "x"),
        ("INTEGER[2]", [1]),
        ("STRUCT(a INTEGER)", {"a": 1, "b": 2}),
    ],
)
def test_duckdb_refuses_a_value_that_would_change(declared, value, failure):
    execute(DUCKDB, f"CREATE TABLE t (v {declared})")
    assert "can't hold" in failure(writing('mode="append"'), rows=pl.DataFrame({"v": [value]}), uri=DUCKDB)


def test_duckdb_keeps_a_table_that_is_more_than_columns(ply, failure):
    execute(DUCKDB, "CREATE TABLE t (id int PRIMARY KEY)")
    assert "would lose its NOT NULL" in failure(writing(), rows={"other": [1]}, uri=DUCKDB)
    rows = pl.DataFrame({"s": [{"a b": [1]}], "d": [Decimal("1.50")], "t": [time(1, 2, 3, 4)]})
    assert ply(f'{writing("remake=True")}\n{writing()}\nread_database("t", uri)', rows=rows, uri=DUCKDB).equals(rows)


@pytest.mark.parametrize("any_uri", ["postgres", "duckdb"], indirect=True)
def test_a_value_that_the_database_respells_is_no_change(any_uri, ply):
    kind = "jsonb" if "postgres" in any_uri else "json"
    execute(any_uri, f"CREATE TABLE t (id uuid, v {kind}, valid_from timestamptz, valid_to timestamptz)")
    for _ in range(2):
        ply(writing(HISTORY), rows={"id": [UUID], "v": ['{"b":1,"a":2}']}, uri=any_uri)
    assert execute(any_uri, "SELECT count(*) FROM t") == [(1,)]


@pytest.fixture(params=["local", "s3"])
def folder(request):
    return "out/t" if request.param == "local" else request.getfixturevalue("s3") and f"s3://lake/{os.urandom(4).hex()}"


def test_slices_of_a_parquet_folder(folder, ply, failure):
    def program(condition, keys="[k, day]"):
        return f"df rows |> write_parquet(folder, partition_by={keys}, replace_where = {condition})"

    def load(condition, **rows):
        found = ply(f"{program(condition)}\nread_parquet(folder)", rows=rows or [], folder=folder, d=first)
        return sorted(found.rows(), key=str)

    first, second = date(2024, 1, 1), date(2024, 1, 2)
    load("day >= d", k=["007", "a/b", None], day=[first, first, second], n=[1, 2, 3])
    for _ in range(2):
        found = load('day == d and k != "007"', k=["A/B"], day=[first], n=[4.0])
        assert found == [("007", first, 1), ("A/B", first, 4), (None, second, 3)]
    for source, rows, message in [
        (program("n == 1"), {"n": [1]}, "replaced by whole partitions"),
        (program('k == "x"'), {"k": ["y"]}, "doesn't satisfy"),
        (program('k == "x"', "k"), {}, "partitioned by k, day"),
        (program('k == "x"'), {"n": [0.5]}, "can't hold"),
        (program('k == "x"'), {"extra": [1]}, "add_columns=True"),
    ]:
        assert message in failure(source, rows={"k": ["x"], "day": [first]} | rows, folder=folder)
    assert load("k is None, add_columns=True", k=[None], day=[first], extra=[1])[1:] == [
        ("A/B", first, 4, None),
        (None, first, None, 1),
    ]
    assert load("day == d") == []
    assert load("day > d", k=["z"], day=[second], n=[5]) == [("z", second, 5, None)]
    assert folder.startswith("s3") or os.listdir("out") == ["t"]


def test_the_checker_knows_the_columns_of_keys_and_conditions(project, cli):
    project.write(
        'param d = 1\nt = df {"id": [1], "day": [1]}\n'
        't |> write_database("t", "sqlite:///a.db", mode="merge", on=idd)\n'
        't |> write_delta("t", replace_where = dya == d)\n'
    )
    done = cli("check", "p.ply")
    assert done.returncode and "`id`" in done.stderr + done.stdout and "`day`" in done.stderr + done.stdout


def test_a_preview_sees_its_slices_and_the_stored_ones(project):
    slices = 'df {"k": [K]} |> write_parquet(to, partition_by=k, replace_where = k == K)\n'
    project.write(f'param to = "a/t"\n{slices.replace("K", "1")}')
    project.run()
    project.write(f'param to = "a/t"\n{slices.replace("K", "2")}{slices.replace("K", "3")}r = read_parquet(to)')
    assert project.value("r", "--no-write") == [{"k": 1}, {"k": 2}, {"k": 3}]
    assert project.value("r", "--no-write", "-p", "to=b/t") == [{"k": 2}, {"k": 3}]
    assert (os.listdir("a/t"), os.path.exists("b")) == (["k=1"], False)
