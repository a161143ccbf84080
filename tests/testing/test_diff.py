import subprocess
from collections import Counter

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyplyne.testing.comparison import compare_rows
from tests.inprocess import command

ROWS = st.lists(st.tuples(st.sampled_from([1, 2, None]), st.sampled_from([0.5, 1.5, float("nan"), None])), max_size=7)


@settings(max_examples=60)
@given(ROWS, ROWS)
def test_rows_differ_as_multisets_do(old, new):
    frames = (pl.DataFrame(rows, {"row": pl.Int64, "^v$": pl.Float64}, orient="row") for rows in (old, new))
    changes = compare_rows(*frames, ["row"])

    def counts(*parts):
        return Counter(repr(row) for rows in parts for row in rows)

    assert counts(changes.removed.rows(), changes.before.rows()) == counts(old) - counts(new)
    assert counts(changes.added.rows(), changes.after.rows()) == counts(new) - counts(old)
    assert changes.before["row"].to_list() == changes.after["row"].to_list()
    assert set(changes.added["row"]).isdisjoint(changes.removed["row"])


@pytest.mark.parametrize(
    ("old", "new", "count"),
    [
        ([0.1 + 0.2 + 0.3, 5.0], [5.0, 0.3 + 0.2 + 0.1, 0.1], 1),
        ([0.1 + 0.2 - 0.3], [0.0], 0),
        ([1e9], [1e9 + 0.01], 2),
        ([1e-20], [2e-20], 2),
        ([float("inf")], [1e308], 2),
        ([float("nan")], [None], 2),
        ([1, 2], [2.0, 1.0], 0),
        ([2**60], [2**60 + 1], 2),
        ([[1, None], None], [None, [1, None]], 0),
        ([{"a": 1}], [{"a": 2}], 2),
        ([None], [None, None], 1),
        (["1"], [[1]], 2),
    ],
)
def test_values(old, new, count):
    assert compare_rows(pl.DataFrame({"v": old}), pl.DataFrame({"v": new})).total == count


@pytest.fixture
def diff(project):
    def diff(*arguments, exit, file="p.ply"):
        before = {path: path.stat().st_mtime_ns for path in project.folder.rglob("*")}
        done = command("diff", file, "--against", *arguments, cwd=project.folder)
        assert done.returncode == exit, done.stdout + done.stderr
        assert {path: path.stat().st_mtime_ns for path in project.folder.rglob("*")} == before
        return done.stdout + done.stderr

    return diff


def test_the_report(project, diff):
    project.write(
        'r = df {"id": [1, 2, 4], "v": [1.0, None, 4.0], "new": [0, 0, 0]}',
        old_ply='r = df {"id": [3, 2, 1], "v": [3, 2, 1], "old": ["a", "b", "c"]}',
    )
    assert diff("old.ply", "--key", "id", exit=1).splitlines() == [
        "r: 3 -> 3 rows, 1 added, 1 removed, 1 changed",
        "  column added: new (Int64)",
        "  column removed: old (String)",
        "  type changed: v (Int64 -> Float64)",
        *("  1 row added", "    id  v", "    4   4.0"),
        *("  1 row removed", "    id  v", "    3   3"),
        *("  1 row changed: v in 1", "    id  v", "    2   2 -> null"),
    ]
    assert "did you mean `id`" in diff("old.ply", "--key", "idd", exit=2)
    assert "no target matches" in diff("old.ply", "-t", "s", exit=2)
    assert "neither a version" in diff("older.ply", exit=2)


def test_with_no_target_all_that_is_written_or_given(project, diff):
    old = 'a = df {"v": [1, 2]}\na |> write_csv("o.csv")\na |> write_database("t", "sqlite:///s.db")\nn = len(a)\n'
    project.write(old.replace("a ", "b ").replace("(a)", "(b)").replace("o.csv", "./o.csv"), old_ply=old)
    assert diff("old.ply", exit=0) == "n: same\no.csv: same, 2 rows\nt: same, 2 rows\n"
    project.write(old.replace("2]", "2, 2]").replace("o.csv", "p.csv"))
    shown = diff("old.ply", exit=1)
    assert "n: 2 -> 3" in shown and "o.csv: only in the old" in shown and "t: 2 -> 3 rows, 1 added" in shown
    assert diff("old.ply", "-t", "t", exit=1).startswith("t: 2 -> 3 rows")


def test_a_parameter_that_only_one_version_has(project, diff):
    project.write("param k = 1\nr = 2 * k", old_ply="r = 4")
    diff("old.ply", "-p", "k=2", exit=0)
    diff("old.ply", exit=1)
    diff("old.ply", "-p", "j=2", exit=2)


def test_a_revision_has_its_own_code_and_todays_data(project, diff):
    def git(*arguments):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
        subprocess.run(["git", *identity, *arguments], cwd=project.folder, check=True, capture_output=True)

    project.write(
        shop__pyplyne_toml="",
        shop__marts__m_ply="from staging.s import t\nfrom lib import fees\nr = t |> mutate(v = v + @fees.fee())",
        shop__staging__s_ply='t = read_csv("a.csv") |> mutate(v = v * 2)',
        shop__lib__fees_py="import pathlib\ndef fee():\n"
        "    return int(pathlib.Path(__file__).with_name('fee.txt').read_text())\n",
        shop__lib__fee_txt="1",
        a_csv="id,v\n1,1\n",
    )
    git("init"), git("add", "."), git("commit", "-m", "first")
    project.write(a_csv="id,v\n1,10\n", shop__lib__fee_txt="100")
    arguments, file = ("HEAD", "--key", "id"), "shop/marts/m.ply"
    diff(*arguments, exit=0, file=file)
    project.write(shop__staging__s_ply='t = read_csv("a.csv") |> mutate(v = v * 3)')
    assert "120 -> 130" in diff(*arguments, exit=1, file=file)
    project.write(shop__lib__fees_py="def fee():\n    return 5\n")
    assert "120 -> 35" in diff(*arguments, exit=1, file=file)
    assert "120 -> 35" in diff(*arguments, exit=1, file="shop")
    project.write(a_csv="id,w\n1,1\n", shop__new_ply="r = 1")
    assert "HEAD:staging/s.ply:1:" in diff("HEAD", exit=2, file=file)
    assert "there is no shop/new.ply in HEAD" in diff("HEAD", exit=2, file="shop/new.ply")


def test_statements_are_compared_and_not_run(project, diff):
    old = 'execute("delete from t where a = ?", "sqlite:///s.db", params=[1])'
    project.write(old, old_ply=old)
    diff("old.ply", exit=0)
    project.edit("[1]", "[2]")
    assert "statements in sqlite:///s.db: 1 -> 1 row, 1 added, 1 removed" in diff("old.ply", exit=1)


def database(options="", uri="sqlite:///a.db"):
    return f'write_database("t", "{uri}", {options})'


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        (database('mode="merge", on=id'), database(), "mode changed: merge -> replace\n  on changed: id -> not set"),
        (database('mode="merge", on=id'), database('mode="merge", on=v'), "on changed: id -> v"),
        (
            database("replace_where = id == 1"),
            database("replace_where = id > 0"),
            "replace_where changed: id == 1 -> id > 0",
        ),
        (database("replace_where = id in [*range(99)]"), database("replace_where = id in [*range(98), 100]"), "where"),
        (database("replace_where = id + 1 > 0 and v in ['a']"), database("replace_where=id+1>0 and v in ['a']"), None),
        (database(), database('mode="replace"', "sqlite:///./a.db"), None),
        (database(), database(uri="sqlite:///b.db"), "destination changed: sqlite:///a.db -> sqlite:///b.db"),
        (
            database(uri="postgresql://u:hunter22@127.0.0.1/a"),
            database(uri="postgresql://u:hunter22@127.0.0.1/b"),
            "/b",
        ),
        ('write_delta("t")', 'write_delta("t", mode="append")', "mode changed: replace -> append"),
        ('write_parquet("t")', 'write_parquet("t", partition_by=id)', "partition_by changed: not set -> ['id']"),
        ('write_csv("t")', 'write_csv("t", separator=";")', "separator changed: not set -> ';'"),
    ],
)
def test_how_and_where_rows_are_written(project, diff, old, new, shown):
    rows = 'df {"id": [1], "v": ["a"]} |> '
    project.write(rows + new, old_ply=rows + old)
    report = diff("old.ply", exit=int(bool(shown)))
    assert (shown or "t: same, 1 row") in report and "hunter22" not in report


def test_a_folder_against_a_copy_of_its_project(project, diff):
    project.write(pyplyne_toml="", a__x_ply="r = 1", b__y_ply="s = 1")
    project.write(old__pyplyne_toml="", old__a__x_ply="r = 2", old__b__y_ply="s = 1")
    assert diff("old", file="a", exit=1) == "a.x.r: 2 -> 1\n"
