"""Loads one after another, at the same time, and cut short."""

import datetime
import random
import signal
import subprocess
import sys
from collections import Counter

import polars as pl
import pytest

from tests.formats.stores import TRANSACTIONAL, new_store

SCHEMA = {"id": pl.Int64, "k": pl.String, "v": pl.Int64}
CONDITIONS = {
    "k == x": lambda row, x: row[1] == x,
    "k is None or id > 4": lambda row, x: row[1] is None or row[0] > 4,
    "not (v < 2) and k != x": lambda row, x: row[2] is not None and row[2] >= 2 and row[1] not in (None, x),
}


@pytest.fixture(params=TRANSACTIONAL)
def store(request, tmp_path):
    return new_store(request, tmp_path)


@pytest.fixture
def load(store, ply):
    def load(rows, options, **variables):
        batch = pl.DataFrame(rows, SCHEMA, orient="row")
        options += ", partition_by=k" * (store.format == "delta")
        return Counter(
            ply(f"df batch |> {store.write(options=options)}\n{store.read()}", batch=batch, **variables).rows()
        )

    return load


def some_rows(choose, values=(None, 1, 2, 3)):
    keys = choose.sample(range(6), choose.randrange(6))
    return [(key, choose.choice([None, "a", "A"]), choose.choice(values)) for key in keys]


def test_generated_loads_equal_a_list_of_rows(load):
    choose, model = random.Random(15), []
    for _ in range(30):
        rows, x = some_rows(choose), choose.choice("aA")
        match choose.choice(["merge", "merge", "append", "replace", *CONDITIONS]):
            case "merge":
                new, old = {row[0]: row for row in rows}, {row[0] for row in model}
                model = [new.get(row[0], row) for row in model] + [row for row in rows if row[0] not in old]
                options = 'mode="merge", on=id'
            case "append" | "replace" as mode:
                model, options = model * (mode == "append") + rows, f"mode={mode!r}"
            case condition:
                rows = [row for row in rows if CONDITIONS[condition](row, x)]
                model = [row for row in model if not CONDITIONS[condition](row, x)] + rows
                options = f"replace_where = {condition}"
        assert load(rows, options, x=x) == Counter(model), options


def test_generated_history_equals_the_runs_in_its_snapshots(load):
    choose, day, current, snapshots = random.Random(15), datetime.date(2024, 1, 1), {}, {}
    for _ in range(25):
        day += datetime.timedelta(choose.randrange(2))
        rows, closes = some_rows(choose, values=[None]), choose.random() < 0.4
        current = snapshots[day] = ({} if closes else current) | {row[0]: row for row in rows}
        expected, started = [], {}
        for moment, snapshot in [*snapshots.items(), (None, {})]:
            expected += [(*row, started.pop(row), moment) for row in list(started) if row not in snapshot.values()]
            started = dict.fromkeys(snapshot.values(), moment) | started
        assert load(rows, f'mode="history", on=id, as_of=day, close_missing={closes}', day=day) == Counter(expected)


def python(script, *arguments):
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-c", script, *map(str, arguments)], stdin=pipe, stdout=pipe, text=True)


# Each waits for the other to be ready, and dawdles between reading the table and committing.
RIVAL = """
import sys, time, pyplyne, deltalake, duckdb, pyarrow
from pyplyne.formats import modes
write = modes.write
modes.write = lambda *arguments: (write(*arguments), time.sleep(0.1))
print(flush=True), input()
for turn in range(3):
    pyplyne.run(f'df {{"id": [{turn}, {sys.argv[2]}{turn}], "v": [1, 1]}} |> ' + sys.argv[1])
"""


def test_overlapping_merges_lose_no_row_even_of_a_new_table(store, ply):
    rivals = [python(RIVAL, store.write(mode="merge", options="on=id"), tens) for tens in (1, 2)]
    for rival in rivals:
        rival.stdout.readline()
    for rival in rivals:
        print(file=rival.stdin, flush=True)
    assert [(rival.communicate(), rival.returncode)[1] for rival in rivals] == [0, 0]
    assert sorted(ply(store.read())["id"]) == [0, 1, 2, 10, 11, 12, 20, 21, 22]


def test_overlapping_slices_of_a_folder_are_all_kept(ply):
    write = 'mutate(k = max(id)) |> write_parquet("t", partition_by=k, replace_where = k == int(f"{TENS}{TURN}"))'
    script = RIVAL.replace("sys.argv[1])", "sys.argv[1], {'TENS': sys.argv[2], 'TURN': turn})")
    rivals = [python(script, write, tens) for tens in (1, 2)]
    for rival in rivals:
        rival.stdout.readline()
    for rival in rivals:
        print(file=rival.stdin, flush=True)
    assert [(rival.communicate(), rival.returncode)[1] for rival in rivals] == [0, 0]
    assert sorted(ply('read_parquet("t")')["k"].unique()) == [10, 11, 12, 20, 21, 22]


# It dies with all its changes made and none committed. Delta makes them as it commits, so there it dies on being
# asked for more rows to write.
VICTIM = """
import os, signal, sys, polars, pyarrow, pyplyne
from pyplyne.formats import delta, modes
def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)
def dying(rows):
    table = rows.collect().to_arrow()
    return pyarrow.RecordBatchReader.from_batches(table.schema, (b or die() for b in [*table.to_batches(), None]))
write, delta.arrow_stream = modes.write, dying
if "write_delta" not in sys.argv[1]:
    modes.write = lambda *arguments: die(write(*arguments))
pyplyne.run(sys.argv[1])
"""


@pytest.mark.parametrize("options", ['mode="merge", on=id', "replace_where = id >= 0", 'mode="history", on=id'])
def test_a_killed_load_leaves_the_old_table_and_a_rerun_ends_right(options, store, ply):
    def program(count, value):
        return f'df {{"id": list(range({count}))}} |> mutate(v = {value!r} * 100) |> {store.write(options=options)}'

    def current():
        rows = ply(store.read())
        rows = rows.filter(pl.col("valid_to").is_null()) if "history" in options else rows
        return rows.height, rows["v"].str.head(1).unique().to_list()

    ply(program(100, "a"))
    victim = python(VICTIM, program(25_000, "b"))  # more than SQLite keeps in memory
    victim.communicate()
    assert (victim.returncode, current()) == (-signal.SIGKILL, (100, ["a"]))
    ply(program(25_000, "b"))
    assert current() == (25_000, ["b"])
