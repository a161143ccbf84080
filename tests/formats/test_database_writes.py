"""A write keeps every value, the table's definition and other tables' rows, or changes nothing."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import polars as pl
import pytest

from tests.formats.sql import execute

SQLITE = "sqlite:///a.db"
WRITE = 'df rows |> write_database("t", uri, mode=mode)'
REPLACE = 'df rows |> write_database("t", uri)'
READ = 'read_database("t", uri)'
NANOSECOND = pl.Series([1])


@pytest.mark.parametrize("mode", ["append", "replace"])
@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("numeric(10, 2)", 0.004),
        ("numeric(10, 2)", Decimal("1.005")),
        ("numeric(10, 2)", "ten"),
        ("numeric(10, 2)", date(2024, 1, 1)),
        ("integer", 2.5),
        ("integer", "007"),
        ("integer", date(2024, 1, 1)),
        ("bigint", pl.Series([2**63], dtype=pl.UInt64)),
        ("double precision", 2**53 + 1),
        ("boolean", 2),
        ("date", 5),
        ("date", datetime(2024, 1, 1, 12)),
        ("timestamptz", datetime(2024, 1, 1)),
        ("timestamp", NANOSECOND.cast(pl.Datetime("ns"))),
    ],
)
def test_a_value_that_would_change_is_refused(declared, value, mode, uri, failure):
    execute(uri, f"CREATE TABLE t (id integer PRIMARY KEY, v {declared})", "INSERT INTO t (id) VALUES (7)")
    rows = pl.DataFrame({"id": [1], "v": value if isinstance(value, pl.Series) else [value]})
    assert "column v is" in failure(WRITE, rows=rows, uri=uri, mode=mode)
    assert execute(uri, "SELECT * FROM t") == [(7, None)]


@pytest.mark.parametrize(
    ("declared", "kept", "changed"),
    [
        ("real", 16777216, 123456789),
        ("real", 0.1, 0.123456789012),
        ("short", "ABC", "ABCDEF"),
        ("shorter", "AB", "AB   "),
        ("short[]", "{ABC, D}", "{ABCDEF}"),
        ("char(3)", "AB", "ABCD"),
        ("varchar(3)", "ABC", "ABC "),
        ('"char"', "A", "AB"),
        ("name", "a" * 63, "a" * 64),
        ("bit(3)", "101", "1011"),
        ("cents", 0.25, 0.255),
        ("numeric(5, -2)", 1200, 1234),
        ("numeric", "1.50", "01.5"),
        ("numeric(4, 1)[]", "{1.5}", "{1.55}"),
        ("money", Decimal("1.50"), Decimal("1.505")),
        ("timestamp(0)", datetime(2024, 1, 1), datetime(2024, 1, 1, 0, 0, 0, 500000)),
        ("timestamp", "2024-01-01T10:00", "2024-01-01T10:00+02:00"),
        ("timestamp", date(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC)),
        ("time(0)", time(1), time(1, 0, 0, 5)),
        ("time", time(1, 0, 0, 5), NANOSECOND.cast(pl.Time)),
        ("interval day", "2 days", "2 days 3 hours"),
        ("interval", "1.5 seconds", "1.0000001 seconds"),
        ("jsonb", '{"b":1,"a":"x:y"}', '{"a": 1, "a": 2}'),
        ("uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "nonsense"),
    ],
)
def test_postgres_types_have_their_limits(declared, kept, changed, empty_postgres, ply, failure):
    domains = {"short": "varchar(3)", "shorter": "short", "cents": "numeric(10, 2)"}
    execute(empty_postgres, *(f"CREATE DOMAIN {name} AS {base}" for name, base in domains.items()))
    execute(empty_postgres, f"CREATE TABLE t (v {declared})")
    ply(WRITE, rows={"v": [kept, None]}, uri=empty_postgres, mode="append")
    rows = pl.DataFrame({"v": changed if isinstance(changed, pl.Series) else [changed]})
    assert "can't write t" in failure(WRITE, rows=rows, uri=empty_postgres, mode="append")
    assert execute(empty_postgres, "SELECT count(*), count(v) FROM t") == [(2, 1)]


@pytest.mark.parametrize(
    ("declared", "values"),
    [
        ("REAL", [float("nan")]),
        ("STRING", ["007"]),
        ("UUID", ["1e5"]),
        ("INTEGER PRIMARY KEY", [None, 5]),
        ("INTEGER UNIQUE ON CONFLICT REPLACE", [1, 1]),
        ("INTEGER UNIQUE ON CONFLICT IGNORE", [1, 1]),
        ("NUMERIC", [Decimal("0.12345678901234567891")]),
        ("DATE", pl.Series([3_000_000]).cast(pl.Date)),
    ],
)
def test_what_sqlite_would_change_by_itself_is_refused(declared, values, failure):
    execute(SQLITE, f"CREATE TABLE t (v {declared})")
    assert "can't write t" in failure(WRITE, rows=pl.DataFrame({"v": values}), uri=SQLITE, mode="append")
    assert execute(SQLITE, "SELECT * FROM t") == []


def test_a_sqlite_table_can_be_read_and_written_back(ply):
    execute(
        SQLITE,
        "CREATE TABLE t (id integer PRIMARY KEY, a DATETIME, b DATETIME, c TEXT, d NUMERIC, e JSON, f, g INT)",
        "INSERT INTO t VALUES (1, 17, '2024-01-01 10:00:00+00:00', '2024-01-01', 9007199254740993, '{}', 'x', 1)",
    )
    before = execute(SQLITE, "SELECT * FROM t")
    ply(f'{READ} |> mutate(g = g == 1) |> write_database("t", uri)', uri=SQLITE)
    assert execute(SQLITE, "SELECT * FROM t") == before


@pytest.mark.parametrize("rows", ["id,n,at\n1,,\n", "id,n,at\n", "ID,n\n1,2.0\n", "id,n,at\n1,2,2024-01-01\n"])
def test_replace_keeps_the_table(rows, uri, ply, save, failure):
    execute(uri, "CREATE TABLE t (id integer PRIMARY KEY, n integer, at timestamp)", "CREATE INDEX i ON t (n)")
    save("in.csv", rows)
    assert ply(f'read_csv("in.csv") |> write_database("t", uri)\n{READ}', uri=uri).height == rows.count("\n") - 1
    assert "can't write" in failure(REPLACE, rows={"id": [1, 1]}, uri=uri)
    execute(uri, "DROP INDEX i")


@pytest.mark.parametrize(
    "definition",
    [
        "CREATE TABLE t (n integer PRIMARY KEY)",
        "CREATE TABLE t (n integer CHECK (n > 0))",
        "CREATE TABLE t (n integer NOT NULL)",
        "CREATE TABLE t (n integer DEFAULT 1)",
        "CREATE TABLE t (n integer); CREATE INDEX i ON t (n)",
    ],
)
def test_a_table_with_more_than_columns_is_remade_only_when_asked(definition, uri, ply, failure):
    execute(uri, *definition.split(";"))
    rows = {"n": [1], "extra": ["a"]}
    message = failure(REPLACE, rows=rows, uri=uri)
    assert "no column extra, and making it anew would lose" in message
    assert "remake=True" in message
    assert ply(f'df rows |> write_database("t", uri, remake=True)\n{READ}', rows=rows, uri=uri).rows() == [(1, "a")]
    assert "remake=" in failure('df rows |> write_database("t", uri, mode="append", remake=True)', rows=rows, uri=uri)


@pytest.mark.parametrize("grant", ["SELECT", "SELECT (n)"])
def test_grants_are_kept(grant, empty_postgres, failure):
    execute(empty_postgres, "CREATE TABLE t (n integer)", f"GRANT {grant} ON t TO PUBLIC")
    assert "would lose" in failure(REPLACE, rows={"m": [1]}, uri=empty_postgres)


def test_a_plain_table_follows_its_rows(uri, ply):
    for values in ([1], [0.5], [2**53 + 1], ["007"], [Decimal("0.5")], [Decimal("0.125")], [date(2024, 1, 1)], [True]):
        assert ply(f"{REPLACE}\n{READ}", rows={"v": values}, uri=uri)["v"].to_list() == values
    assert ply(f"{REPLACE}\n{READ}", rows={"v": [None]}, uri=uri).schema == {"v": pl.Boolean}
    assert ply(f"{REPLACE}\n{READ}", rows={"w": [1]}, uri=uri).columns == ["w"]


def test_names_that_postgres_would_cut_are_refused(empty_postgres, ply, failure):
    fits, long = "é" * 31 + "a", "é" * 32
    program = "df rows |> write_database(name, uri)\nread_database(name, uri)"
    assert ply(program, rows={fits: [1]}, name=fits, uri=empty_postgres).columns == [fits]
    for column, name in ((long, "t"), ("n", fits + "b"), ("n", f"{long}.t")):
        assert "63 bytes" in failure(program, rows={column: [1]}, name=name, uri=empty_postgres)
    assert "63 bytes" in failure("read_database(name, uri)", name=fits + "b", uri=empty_postgres)


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL", "SET DEFAULT"])
def test_replace_leaves_the_rows_that_refer_to_it(action, uri, ply, failure):
    execute(
        uri,
        "CREATE TABLE t (id integer PRIMARY KEY, up integer REFERENCES t ON DELETE CASCADE)",
        f"CREATE TABLE child (t_id integer REFERENCES t ON DELETE {action})",
        "INSERT INTO t VALUES (5, NULL), (6, 5)",
    )
    ply(REPLACE, rows={"id": [1]}, uri=uri)
    execute(uri, "INSERT INTO child VALUES (1)")
    message = failure(REPLACE, rows={"id": [2]}, uri=uri)
    assert "rows of child, through the foreign key child" in message
    assert "can't write" in failure('df {"x": [1]} |> write_database("t", uri, remake=True)', uri=uri)
    assert execute(uri, "SELECT * FROM t, child") == [(1, None, 1)]


_PURGE = "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM other; RETURN NULL; END'"


@pytest.mark.parametrize(
    ("cause", "statements"),
    [
        ("inheritance", ["CREATE TABLE t (id int)", "ALTER TABLE other INHERIT t"]),
        ("the view t", ["CREATE VIEW t AS SELECT id FROM other"]),
        ("the rule r", ["CREATE TABLE t AS SELECT 1 id", "CREATE RULE r AS ON DELETE TO t DO ALSO DELETE FROM other"]),
        (
            "the trigger g",
            ["CREATE TABLE t (id int)", _PURGE, "CREATE TRIGGER g AFTER DELETE ON t EXECUTE FUNCTION f()"],
        ),
        (
            "the foreign key k",
            [
                "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id)",
                "CREATE TABLE part PARTITION OF t DEFAULT",
                "INSERT INTO t VALUES (1)",
                "ALTER TABLE other ADD CONSTRAINT k FOREIGN KEY (id) REFERENCES part ON DELETE CASCADE",
            ],
        ),
    ],
)
@pytest.mark.parametrize("settings", ["", "?options=-ctrack_counts%3Doff"])
def test_replace_leaves_other_postgres_tables(cause, statements, settings, empty_postgres, failure):
    execute(empty_postgres, "CREATE TABLE other AS SELECT 1 AS id", *statements)
    assert f"through {cause}" in failure(REPLACE, rows={"id": [2]}, uri=empty_postgres + settings)
    assert execute(empty_postgres, "SELECT * FROM other") == [(1,)]


def test_a_partitioned_table_keeps_its_partitions(empty_postgres, ply, failure):
    definition = "CREATE TABLE t (id int) PARTITION BY RANGE (id)", "CREATE TABLE part PARTITION OF t DEFAULT"
    execute(empty_postgres, *definition, "INSERT INTO t VALUES (1)")
    ply(REPLACE, rows={"id": [2]}, uri=empty_postgres)
    for name in ("t", "part"):
        assert "would lose" in failure('df {"x": [1]} |> write_database(name, uri)', name=name, uri=empty_postgres)
    assert execute(empty_postgres, "SELECT * FROM part") == [(2,)]


def test_a_sqlite_trigger_may_add_rows_elsewhere_but_not_remove_them(ply, failure):
    execute(SQLITE, "CREATE TABLE t AS SELECT 1 AS id", "CREATE TABLE log (id)")
    execute(SQLITE, "CREATE TRIGGER audit AFTER DELETE ON t BEGIN INSERT INTO log VALUES (old.id); END")
    ply(REPLACE, rows={"id": [2]}, uri=SQLITE)
    execute(SQLITE, "CREATE TRIGGER purge AFTER DELETE ON t BEGIN DELETE FROM log; END")
    assert "rows of log, through the trigger purge" in failure(REPLACE, rows={"id": [3]}, uri=SQLITE)
    assert execute(SQLITE, "SELECT * FROM t, log") == [(2, 1)]


@pytest.mark.parametrize(("event", "message"), [("INSERT", "would drop 2 of the rows"), ("DELETE", "keeps old rows")])
def test_a_trigger_may_not_overrule_a_write(event, message, uri, failure):
    execute(uri, "CREATE TABLE t AS SELECT 1 AS id")
    action = "BEGIN SELECT RAISE(IGNORE); END"
    if not uri.startswith("sqlite"):
        execute(uri, "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'")
        action = "EXECUTE FUNCTION f()"
    execute(uri, f"CREATE TRIGGER g BEFORE {event} ON t FOR EACH ROW {action}")
    assert message in failure(REPLACE, rows={"id": [2, 3]}, uri=uri)
    assert execute(uri, "SELECT * FROM t") == [(1,)]


def test_a_view_takes_rows_but_does_not_empty_its_table(uri, ply, failure):
    execute(uri, "CREATE TABLE other AS SELECT 1 AS id, 'kept' AS note", "CREATE VIEW t AS SELECT id FROM other")
    if uri.startswith("sqlite"):
        execute(
            uri,
            "CREATE TRIGGER i INSTEAD OF INSERT ON t BEGIN INSERT INTO other (id) VALUES (new.id); END",
            "CREATE TRIGGER d INSTEAD OF DELETE ON t BEGIN DELETE FROM other WHERE id = old.id; END",
        )
    ply(WRITE, rows={"id": [2]}, uri=uri, mode="append")
    assert "rows of other" in failure(REPLACE, rows={"id": [3]}, uri=uri)
    assert execute(uri, "SELECT * FROM other ORDER BY id") == [(1, "kept"), (2, None)]
