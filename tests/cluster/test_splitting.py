"""Tiny tables are split as large ones are, and must give what a local run does. Tasks run in this process."""

import pickle
import random
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyplyne.cluster import sizes
from pyplyne.plan import thresholds
from tests.inprocess import command

START = """
import polars as pl
t = read_parquet("t.parquet")
u = read_parquet("u*.parquet")
tiny = df {"k": [1, 1, 3, None, 77], "w": [5, 6, 7, 8, 9]}
"""
SAME = "select(id, k, f, c, v)"
W = f"mutate(v = w) |> {SAME}"
SPLIT_BY_K, RIGHT_SENT, ONE_TASK = "is split by k into", "sends its right side", "is one task"
# Each leaves the columns that it found, so any can follow any other. Beside it is what --explain says of it alone.
STEPS = {
    "where(v % 3 != 0) |> mutate(v = v + 1)": "t.parquet at p.ply:3 is split into",
    "where(id < 0)": "",
    "where(id > 35)": "",
    "arrange(k)": "put in order",
    "arrange(desc(f), c)": "put in order",
    "arrange(desc(c), v % 2)": "put in order",
    "arrange(v - mean(v))": ONE_TASK,
    "arrange(desc(v)) |> head(7)": "own top rows",
    "head(30)": "",
    "tail(30)": ONE_TASK,
    "sample(30, seed=1)": ONE_TASK,
    "distinct(k)": "own repeats",
    'distinct(f, c, keep="last")': "is split by f, c",
    'distinct(k, v, keep="none")': "is split by k, v",
    "arrange(desc(v)) |> distinct(k)": "own repeats",
    "mutate(id = id % 2, v = 1) |> distinct()": "partial results",
    "mutate(v = cumsum(v), by=k)": "largest groups",
    "mutate(v = lag(id), by=f, order=v)": "is split by f",
    "mutate(v = lead(id) + sum(v), by=[c, k], order=[desc(v), f])": "is split by c, k",
    "where(row_number() <= 2, by=k, order=desc(v))": "own top rows",
    "where(rank(v) <= 2, by=c)": "is split by c",
    "tail(2, by=k)": SPLIT_BY_K,
    "mutate(v = row_number())": ONE_TASK,
    'mutate(v = pl.col("v").map_elements(abs, pl.Int64))': "runs in this process",
    "group_by(k, f, c) |> summarize(id = min(id), v = sum(v))": "partial results",
    "group_by(k, c) |> summarize(id = last(id), f = first(f), v = int(8 * mean(k * 0 + 1)))": "partial results",
    "group_by(f, c) |> summarize(id = n_distinct(id), k = first(k), v = int(median(v)))": "is split by f, c",
    "summarize(id = count(), k = last(k), f = first(f), c = first(c), v = sum(v))": "partial results",
    "summarize(id = n_distinct(id), k = last(k), f = first(f), c = first(c), v = sum(v))": ONE_TASK,
    **{f'join(u |> select(k, w), on=k, how="{how}") |> {W}': SPLIT_BY_K for how in ("inner", "left", "right", "full")},
    **{f'join(u |> where(w > 4), on=[k, f], how="{how}")': "split by k, f" for how in ("semi", "anti")},
    f"join(u |> arrange(desc(w)) |> select(c, f, w), on=[c, f], nulls_equal=True) |> {W}": "is split by",
    f'join(u |> distinct(k) |> select(k, w), on=k, how="left", validate="m:1") |> {W}': "join",
    f'join(t |> arrange(f) |> select(id, w = v), on=id, how="full") |> {W}': "is split by id",
    f'join(tiny, on=k, how="left") |> {W}': RIGHT_SENT,
    f'join(tiny, on=k, how="full") |> {W}': SPLIT_BY_K,
    f'join(tiny |> select(w) |> head(2), how="cross") |> {W}': RIGHT_SENT,
    f'(rows => tiny |> join(rows, on=k, how="right")) |> {W}': "sends its left side",
    f"(rows => tiny |> arrange(desc(w)) |> join(rows, on=k)) |> {W}": "sends its left side",
    f'join(u |> select(k, w), on = k == k and v < w, how="full") |> {W}': SPLIT_BY_K,
    f'join(tiny |> select(w), on = v >= w, how="left") |> {W}': RIGHT_SENT,
    'join(u |> select(w, x = f), on = v > w and f < x, how="anti")': "",
    f"join_asof(u |> select(k, v = w, w = f), on=v, by=k) |> mutate(f = w) |> {SAME}": SPLIT_BY_K,
    f'join_asof(tiny |> select(v = w, w = k), on=v, direction="nearest") |> {W}': RIGHT_SENT,
    "mutate(v = [v, id]) |> explode(v)": "",
    f'mutate(a = v, b = id) |> drop(v) |> unpivot(a, b, values="v") |> {SAME}': "",
    "concat(t |> arrange(v))": "put in order",
    'check(v < 8, "small", warn=True)': "partial results",
    'check(count() < 5, "few", by=k, warn=True)': "partial results",
}


class InProcess:
    """What is used of a Dask client."""

    def map(self, task, items, pure, **options):
        return [pickle.loads(pickle.dumps((task, item, options))) for item in items]

    def gather(self, futures):
        return [task(item, **options) for task, item, options in futures]


def rows(seed, count, key):
    pick = random.Random(seed).choices
    return pl.DataFrame(
        {
            "id": range(count),
            "k": pl.Series(pick([1, 1, 1, 2, 3, 4, 5, 10 + seed, None], k=count), dtype=key),
            "f": pl.Series(pick([0.0, -0.0, 1.5, float("nan"), -float("nan"), None], k=count), dtype=pl.Float64),
            "c": pl.Series(pick(["z", "b", "", "a", None], k=count), dtype=pl.Categorical),
            "v": pl.Series(pick([*range(9), None], k=count), dtype=pl.Int64),
        }
    )


def outcome(folder, *options):
    done = command("run", "p.ply", *options, cwd=folder)
    tables = {path.relative_to(folder): pl.read_parquet(path) for path in Path(folder).glob("out/**/*.parquet")}
    for path in tables:
        Path(folder, path).unlink()
    return done, {path: repr((table.schema, table.rows())) for path, table in tables.items()}


def hold(program, seed=0, size=400, exit=0, cache="--no-cache", height=40):
    """Gives the explanation."""
    with tempfile.TemporaryDirectory() as folder:
        rows(seed, height, pl.Int32).write_parquet(f"{folder}/t.parquet", row_group_size=7 * height // 40)
        for number, count in enumerate((14, 0, 11)):
            other = rows(seed + number + 1, count, pl.UInt8).select("k", "f", "c", w="v")
            other.write_parquet(f"{folder}/u{number}.parquet")
        Path(folder, "p.ply").write_text(START + program)
        local, expected = outcome(folder, "--no-cache")
        assert local.returncode == exit, local.stderr
        with (
            mock.patch("pyplyne.runner.cluster.connected", lambda _: nullcontext(InProcess())),
            mock.patch.multiple(sizes, PARTITION_BYTES=size, MOST_PARTITIONS=3),
            mock.patch.object(thresholds, "LARGE_TABLE_BYTES", size),
        ):
            spread, found = outcome(folder, "--scheduler", "local", "--explain", cache)
        assert (spread.returncode, spread.stdout, found) == (exit, local.stdout, expected), spread.stderr
        told = [line for line in local.stderr.splitlines() if line.startswith(("p.ply:", "    "))]
        assert [line for line in spread.stderr.splitlines() if line in told] == told
        assert not list(Path(folder).glob(".pyplyne/.cluster*"))
        return spread.stderr


def chain(steps):
    return "t |> " + " |> ".join(steps) + ' |> write_parquet("out/r.parquet")\n'


@pytest.mark.parametrize(("step", "said"), STEPS.items())
def test_each_step(step, said):
    explanation = hold(chain([step]))
    assert said in explanation and "a task failed" not in explanation


@settings(max_examples=15 if settings.default.derandomize else 600)
@given(
    st.lists(st.sampled_from(list(STEPS)), min_size=2, max_size=4),
    st.sampled_from(["", " |> group_by(k) |> summarize(v = sum(v)) |> arrange(k)", " |> select(v)"]),
    st.integers(0, 50),
    st.sampled_from([300, 900, 1400]),
)
def test_any_steps(steps, ending, seed, size):
    assert "a task failed" not in hold(chain([*steps[:-1], steps[-1] + ending]), seed, size)


@pytest.mark.parametrize(
    "key",
    [
        "v > 3",
        "decimal(v / 2, 1)",
        "date(2024, 1, v + 1)",
        'pl.col("c").cast(pl.String).cast(pl.Enum(["z", "", "b", "a"]))',
        'pl.col("f").cast(pl.Float32)',
        "[f, v % 2]",
        "None",
    ],
)
def test_keys_of_other_types(key):
    steps = [f"mutate(x = {key})", "mutate(n = row_number(), by=x)"]
    assert "a task failed" not in hold(chain(steps + ["arrange(desc(x))"] * (key[0] != "[")))


def test_the_cache_keeps_the_partial_results_of_a_glob():
    program = """
u |> join(tiny |> rename(v = w), on=k) |> group_by(c) |> summarize(v = sum(v)) |> write_parquet("out/r.parquet")
read_parquet("u*.parquet") |> arrange(w) |> distinct(k) |> write_parquet("out/s.parquet")
"""
    with mock.patch("pyplyne.optimizer.by_file.SMALL_SIDE_BYTES", 0):
        explanation = hold(program, cache="--force")
    assert "3 of 3 files read" in explanation and "a task failed" not in explanation


def test_outputs_that_share_a_table():
    program = """
j = t |> join(u |> select(k, w), on=k) |> arrange(w)
j |> write_parquet("out/parts", partition_by=c)
j |> distinct(f) |> write_parquet("out/r.parquet")
print(j.rows())
"""
    assert "a task failed" not in hold(program)


def test_an_error_is_that_of_a_local_run():
    assert "p.ply:6:" in hold(chain(['mutate(n = int("q" if id == 30 else "1"))', "arrange(v)"]), exit=1)
    assert "duplicated key" in hold(chain(['join(u |> select(k, w), on=k, validate="m:1")']), exit=1)


@pytest.mark.parametrize(
    ("steps", "goes_by_keys"),
    [
        ("arrange(desc(v)) |> distinct(k)", True),
        ("arrange(f, desc(id)) |> distinct(c)", True),
        ("arrange(v) |> distinct(k, f)", True),
        ("arrange(v) |> distinct(id)", False),
        ("arrange(c) |> distinct(k)", False),
        ('arrange(v) |> distinct(k, keep="last")', False),
    ],
)
def test_only_the_leading_rows_of_few_groups_are_moved(steps, goes_by_keys):
    assert ("best key" in hold(chain([steps]), size=20_000, height=4000)) == goes_by_keys
