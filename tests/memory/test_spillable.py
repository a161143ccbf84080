"""Steps that go by row numbers give the rows of plain execution, in its order."""

from random import Random

import polars as pl
import pytest

from pyplyne import Pipeline, run_file
from pyplyne.plan.rewrites import Rewrite
from tests.inprocess import command
from tests.optimizer.test_by_key import CELLS
from tests.properties.shortcuts import watched

JOINS = [
    *(f'join(u |> select(k, w = id), on=k, how="{how}")' for how in ("inner", "left", "right", "full", "semi", "anti")),
    *(f'join(u |> select(s, x, w = l), on=[s, x], how="{how}")' for how in ("inner", "left", "full", "anti")),
    'join(u |> select(j = v, w = id), on=k == j, how="left")',
    "join(u |> select(x, w = id), on=x) |> select(w, x)",
    "where(id > 30) |> join(u |> select(k, w = id), on=k) |> join(u |> select(w = id, z = s), on=w) |> head(40)",
    "where(id < 0) |> join(u |> select(k, w = id), on=k)",
    'join(u |> where(id < 0) |> select(k, w = id), on=k, how="left")',
    "join(u |> select(id = id + 55, w = s), on=id)",
]
DISTINCTS = [
    *(f'distinct({keys}, keep="{keep}")' for keys in ("k, s", "x, d", "l, m") for keep in ("first", "last")),
    "select(k, b, x) |> distinct()",
    "select(s, b) |> distinct()",
    "distinct(s, v) |> summarize(n = sum(id))",
    "where(id < 0) |> distinct(k)",
]
AGGREGATES = [
    "group_by(s, k) |> summarize(n = count(), a = first(v), z = last(d), m = sum(m))",
    "group_by(x) |> summarize(a = median(v), n = n_distinct(s))",
]


@pytest.mark.parametrize("reader", ['read_parquet("t.parquet")', 'read_parquet("t.parquet") |> tail(59)'])
@pytest.mark.parametrize("steps", JOINS + DISTINCTS + AGGREGATES)
def test_the_rows_and_their_order_are_the_same(steps, reader, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = Random(steps)
    for name, rows in ("t", 60), ("u", 12):
        cells = {name: pl.Series(random.choices(values, k=rows)) for name, values in CELLS.items()}
        table = pl.DataFrame(cells).with_columns(id=pl.int_range(rows), l=pl.concat_list("k"))
        table.write_parquet(f"{name}.parquet", row_group_size=25)
    (tmp_path / "p.ply").write_text(f'u = read_parquet("u.parquet")\nr = {reader} |> {steps}\nr')
    with watched(["STEP_SHARE"], found := set()), monkeypatch.context() as patch:
        patch.setattr("pyplyne.plan.thresholds.BATCH_ROWS", 7)
        ours = Pipeline("p.ply").run("r", cache=False)["r"]
    plain = run_file("p.ply").result
    assert (ours.schema, str(ours.rows())) == (plain.schema, str(plain.rows()))  # which tells the two zeros apart
    assert Rewrite.NUMBERED in found


def test_a_shared_scan_gives_up_beyond_the_budget(tmp_path, monkeypatch):
    monkeypatch.setattr("pyplyne.plan.thresholds.LARGE_TABLE_BYTES", 0)
    monkeypatch.setattr("pyplyne.plan.thresholds.STEP_SHARE", 0.02)
    table = pl.select(k=pl.int_range(200_000).reverse(), v=1)
    table.write_parquet(tmp_path / "t.parquet")
    sums = (f't |> group_by(k) |> summarize(v = {n}(v)) |> write_parquet("{n}.parquet")' for n in ("min", "max"))
    (tmp_path / "p.ply").write_text("\n".join(['t = read_parquet("t.parquet")', *sums]))
    done = command("p.ply", "--memory", "64MB", "--explain", "--no-cache", cwd=tmp_path)
    assert "the groups outgrow the memory budget" in done.stderr
    assert all(pl.read_parquet(tmp_path / f"{name}.parquet").rows() == table.rows() for name in ("min", "max"))
