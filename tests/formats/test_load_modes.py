"""What merge, replace_where and history must do, in every store that has transactions."""

import datetime
from decimal import Decimal

import deltalake
import polars as pl
import pytest

from tests.formats.stores import TRANSACTIONAL, new_store

DAYS = [None, *(datetime.date(2024, 1, day) for day in range(1, 10))]


@pytest.fixture(params=TRANSACTIONAL)
def store(request, tmp_path):
    return new_store(request, tmp_path)


@pytest.fixture
def load(store, ply):
    """Writes the columns with these options, and gives all the stored rows."""

    def load(options, variables=None, **columns):
        source = f"df batch |> {store.write(options=options)}\n{store.read()}"
        return sorted(ply(source, batch=pl.DataFrame(columns), **variables or {}).rows(), key=str)

    return load


@pytest.fixture
def refusal(store, ply, failure):
    """The message of a write that must fail and change nothing."""

    def refusal(options, variables=None, **columns):
        before = ply(store.read())
        message = failure(f"df batch |> {store.write(options=options)}", batch=pl.DataFrame(columns), **variables or {})
        assert ply(store.read()).sort(pl.all()).equals(before.sort(pl.all()))
        return message

    return refusal


MERGE = 'mode="merge", on=id'


def test_merge_updates_and_inserts_and_can_be_repeated(load):
    assert load(MERGE, id=[1, 2], v=["a", "b"], w=[1, 2]) == [(1, "a", 1), (2, "b", 2)]
    for _ in range(2):
        assert load(MERGE, v=[None, "c"], ID=[2.0, 3.0]) == [(1, "a", 1), (2, None, 2), (3, "c", None)]
    assert load(MERGE, id=[1, 4]) == [(1, "a", 1), (2, None, 2), (3, "c", None), (4, None, None)]
    assert len(load(MERGE)) == len(load(MERGE, id=[], v=[])) == 4


@pytest.mark.parametrize(
    "keys",
    [
        ["a", "A", "a "],
        ["", "'", 'a,"b"'],
        DAYS[1:4],
        [datetime.datetime(2024, 1, 1, microsecond=n) for n in (0, 1, 1000)],
        [datetime.datetime(2024, 1, 1, n, tzinfo=datetime.UTC) for n in range(3)],
        [Decimal("1.10"), Decimal("1.00"), Decimal("0.01")],
        [0.1, 0.1 + 2**-56, 1e300],
        [2**53, 2**53 + 1, -1],
    ],
    ids=lambda keys: repr(keys[0]),
)
def test_values_of_each_type_are_told_apart(keys, load):
    merge = 'mode="merge", on=[`a.B c`, n]'
    load(merge, **{"a.B c": keys[:2], "n": [0, 0], "v": [0, 1]})
    assert {*load(merge, **{"a.B c": keys[1:], "n": [0, 0], "v": [2, 3]})} == {
        *zip(keys, [0] * 3, [0, 2, 3], strict=True)
    }
    found = load("replace_where = `a.B c` == k", {"k": keys[1]}, **{"a.B c": [keys[1]], "n": [0], "v": [4]})
    assert {*found} == {*zip(keys, [0] * 3, [0, 4, 3], strict=True)}


@pytest.mark.parametrize("mode", ["merge", "history"])
def test_bad_keys_and_values_change_nothing(mode, load, refusal):
    options = f"mode={mode!r}, on=[id, k]"
    load(options, id=[1], k=["a"], v=[1])
    assert "has the key id = 7771, k = 'x'" in refusal(options, id=[1, 7771, 7771], k=["x"] * 3, v=[1, 2, 2])
    assert "the key k is null in 1" in refusal(options, id=[1, 2], k=["a", None], v=[5, 5])
    assert "can't hold" in refusal(options, id=[1], k=["a"], v=[2.5])
    assert "add_columns=True" in refusal(options, id=[1], k=["a"], extra=[1])
    assert "no column k" in refusal(options, id=[1], v=[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ('mode="merge"', "needs the columns that identify a row"),
        ("on=id", 'on= goes with mode="merge" or mode="history"'),
        ('mode="merge", on=id + 1', "on= takes columns' names"),
        ('mode="append", replace_where = id == 1', 'replace_where= goes with mode="replace"'),
        ('mode="merge", on=id, close_missing=True', 'close_missing= goes with mode="history"'),
        ('mode="history", on=id, as_of="soon"', "as_of= is a date or a datetime"),
        ('mode="history", on=id', "isn't a history table"),
        ('add_columns="yes"', "True or False"),
        ("replace_where = id >= min(id)", "each row alone"),
        ("replace_where = id == 2", "a new row doesn't satisfy replace_where: it has id = 1"),
        ("replace_where = id + 1", "replace_where"),
    ],
)
@pytest.mark.parametrize("store", ["sqlite", "delta"], indirect=True)
def test_options_that_make_no_sense(options, message, load, refusal):
    load(None, id=[1])
    assert message in refusal(options, id=[1])


@pytest.mark.parametrize("options", ['mode="append"', MERGE, "replace_where = id == 2", 'mode="history", on=id'])
def test_add_columns(options, load, store, ply):
    load(options if "history" in options else None, id=[1, 2][: 1 if "append" in options else 2])
    load(f"{options}, add_columns=True", id=[2], new=[DAYS[1]])
    rows = ply(store.read())
    rows = rows.filter(pl.col("valid_to").is_null()) if "history" in options else rows
    assert rows.select("id", "new").sort("id").rows() == [(1, None), (2, DAYS[1])]


@pytest.mark.parametrize(
    ("condition", "left"),
    [
        ('k == "a"', [1, 2, 3]),
        ('k != "a"', [0, 2]),
        ("k is None", [0, 1, 3]),
        ('k > "B"', [1, 2]),
        ("day == d", [1, 2, 3]),
        ("not (day == d)", [0, 3]),
        ("d < day <= d + days(1) or k is None", [0, 3]),
        ('k.lower() == "a" and n / 2 == 0.5', [0, 2, 3]),
        ("n in [1, 3]", [0, 2]),
        ("day is None and k is None", [0, 1, 2, 3]),
        ("d is not None", []),
    ],
)
def test_a_condition_means_what_it_does_in_where(condition, left, load, store, ply):
    rows = {"n": [0, 1, 2, 3], "k": ["a", "A", None, "é"], "day": [*DAYS[1:4], None]}
    load(None, **rows)
    source = f"df batch |> where(False) |> {store.write(options=f'replace_where = {condition}')}\n{store.read()}"
    assert sorted(ply(source, batch=pl.DataFrame(rows), d=DAYS[1])["n"]) == left
    assert ply(f"df batch |> where({condition})", batch=pl.DataFrame(rows), d=DAYS[1]).height == 4 - len(left)


def test_replace_where_makes_the_table_and_can_be_repeated_or_emptied(load, store, ply):
    def day(number, **columns):
        return load("replace_where = day == d", {"d": DAYS[number]}, **columns)

    ply(f"df [] |> {store.write(options='replace_where = day == 1')}")
    day(1, day=[DAYS[1]] * 2, n=[1, 1])
    for n in (2, 3, 3):
        assert day(2, day=[DAYS[2]], n=[n]) == [(DAYS[1], 1), (DAYS[1], 1), (DAYS[2], n)]
    assert day(1) == [(DAYS[2], 3)]


def test_a_condition_is_run_once_and_sees_stored_values_of_a_wider_type(load):
    load(None, x=[0.5, 2.5])
    limits = [9, 2]
    assert load("replace_where = x >= limits.pop()", {"limits": limits}, x=[3]) == [(0.5,), (3.0,)]
    assert limits == [9]


@pytest.fixture
def history(load):
    def history(day, options="", **columns):
        rows = load(f'mode="history", on=id, as_of=d{options}', {"d": DAYS[day]}, **columns)
        return [(*row[:-2], *map(DAYS.index, row[-2:])) for row in rows]

    return history


def test_history_keeps_each_version(history):
    first = history(1, id=[1, 2, 3], v=["a", None, "c"])
    assert history(2, id=[1, 2], v=["a", None]) == first == [(1, "a", 1, 0), (2, None, 1, 0), (3, "c", 1, 0)]
    third = [(1, "a", 1, 3), (1, None, 3, 0), (2, "b", 3, 0), (2, None, 1, 3), (3, "c", 1, 3)]
    for _ in range(2):
        assert history(3, ", close_missing=True", id=[1, 2], v=[None, "b"]) == third
    assert history(4, id=[3], v=["c"]) == [*third, (3, "c", 4, 0)]
    assert all(end for *_, end in history(5, ", close_missing=True"))


def test_the_same_as_of_corrects_its_load(history):
    first = history(1, id=[1], v=["a"])
    history(2, id=[1, 2], v=["typo", "b"])
    assert history(2, id=[1], v=["right"]) == [(1, "a", 1, 2), (1, "right", 2, 0), (2, "b", 2, 0)]
    assert history(2, ", close_missing=True", id=[1], v=["a"]) == first


def test_an_earlier_as_of_may_only_repeat_itself(history, refusal):
    history(1, id=[1, 2], v=["a", "b"])
    latest = history(3, id=[1, 2], v=["A", "b"])
    assert history(1, id=[1, 2], v=["a", "b"]) == history(2, id=[1], v=["a"]) == latest
    for key, value in (1, "A"), (2, "B"), (3, "c"):
        message = refusal('mode="history", on=id, as_of="2024-01-02"', id=[key], v=[value])
        assert f"goes on after 2024-01-02, and these rows would change it for id = {key}" in message
    assert "can't hold" in refusal('mode="history", on=id, as_of="2024-01-05 10:00"', id=[1], v=["z"])


def test_as_of_is_now_unless_it_is_given(load):
    start = datetime.datetime.now(datetime.UTC)
    load('mode="history", on=id', id=[1], x=[float("inf")])
    load('mode="history", on=id', id=[1], x=[float("inf")])
    (_, _, second, end), (_, _, first, closed) = load('mode="history", on=id', id=[1], x=[0.5])
    assert start <= first < closed == second <= datetime.datetime.now(datetime.UTC) and end is None


@pytest.mark.parametrize("store", ["delta", "postgresql", "duckdb"], indirect=True)
def test_lists_and_nan_are_kept_and_compared(history):
    columns = {"id": [1, 2, 3], "tags": [["a", None, 'q"\\,{'], [], None], "on": [[DAYS[1]], None, []]}
    columns["x"] = [float("nan"), 0.1, None]
    first = history(1, **columns)
    assert [row[1:3] for row in first] == list(zip(columns["tags"], columns["on"], strict=True))
    assert str(history(2, **columns)) == str(first)
    assert len(history(3, **columns | {"tags": [["a"], None, None]})) == 5


@pytest.mark.parametrize("store", ["delta", "postgresql", "duckdb"], indirect=True)
def test_a_slice_by_floats_that_are_spelt_or_compared_oddly(load):
    load(None, x=[0.0, -0.0, float("nan"), -float("nan"), 1.0, None])
    assert load("replace_where = x != 1", x=[2.0]) == [(1.0,), (2.0,), (None,)]


def test_a_slice_of_many_values_and_null(load):
    load(None, k=[None, "", *map(str, range(200))])
    assert load('replace_where = k is None or k > "0"', k=["x"]) == [("",), ("0",), ("x",)]


@pytest.mark.parametrize("store", ["delta on s3"], indirect=True)
def test_loads_in_a_bucket(load):
    load(MERGE, id=[1, 2], v=[1, 2])
    load(MERGE, id=[2, 3], v=[4, 5])
    assert load("replace_where = v == 1", id=[9], v=[1]) == [(2, 4), (3, 5), (9, 1)]


@pytest.mark.parametrize("store", ["delta"], indirect=True)
def test_a_delta_tables_constraints_hold(store, load, refusal):
    load(MERGE, id=[1], v=[1])
    deltalake.DeltaTable(store.location().local_path).alter.add_constraint({"positive": "v > 0"})
    for options in MERGE, "replace_where = id == 1":
        assert "valid" in refusal(options, id=[1], v=[-1])
