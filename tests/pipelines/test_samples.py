import shutil
from pathlib import Path

import duckdb
import polars as pl
import pytest

from pyplyne import Pipeline

PIPELINES = Path(__file__).parents[2] / "pipelines"
TOTALS = """
    with latest as (
      from 'data/orders-*.csv' where updated_at::date <= ?
      qualify row_number() over (partition by order_id order by updated_at desc) = 1)
    select region, count(*), sum(quantity * price::decimal(9, 2) - coalesce(discount, 0)::decimal(9, 2)) as revenue
    from latest join 'data/products.csv' p on upper(latest.sku) = p.sku join 'data/stores.csv' using (store_id)
    where status != 'cancelled' group by region order by revenue desc
"""


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(PIPELINES, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("out", ".pyplyne"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("run_date", ["2024-03-31", "2024-02-10"])
def test_sales_totals_equal_duckdb(run_date):
    Pipeline.load("sales.ply").run(params={"run_date": run_date})
    written = pl.read_csv(f"out/totals-{run_date}.csv", schema_overrides={"revenue": pl.Decimal(scale=2)})
    assert written.drop("share").rows() == duckdb.execute(TOTALS, [run_date]).fetchall()
    to_date = pl.read_parquet("out/monthly.parquet").group_by("region").agg(pl.last("to_date"))
    assert dict(to_date.rows()) == dict(written["region", "revenue"].rows())
    assert pl.read_csv("out/best_sellers.csv")["category"].n_unique() == 3


def test_a_failed_check_shows_its_rows_and_leaves_every_output_as_it_was(cli):
    def outputs():
        return {path: path.read_bytes() for path in Path("out").iterdir()}

    Pipeline.load("sales.ply").run()
    before = outputs()
    # Too old for best_sellers, whose own filter would drop it.
    with open("data/orders-2024-01.csv", "a") as export:
        export.write("7777,2024-01-05,1,GD-01,1,500.00,paid,2024-01-05T10:00:00\n")
    for targets in ([], ["-t", "out/best_sellers.csv"]):
        result = cli("run", "sales.ply", *targets)
        assert result.returncode == 1
        assert all(text in result.stderr for text in ("discount exceeds the price", "1 row", "7777", "-481.25"))
        assert outputs() == before


def test_sessions_equal_duckdb():
    Pipeline.load("sessions.ply").run()
    expected = duckdb.sql("""
        with views as (
          select "user", time::timestamp as at_time, split_part(url, '?', 1) as page,
            coalesce(at_time - lag(at_time) over (partition by "user" order by at_time) > '30 min', true) as new
          from 'data/access.jsonl' where status = 200 and agent not ilike '%bot%' and url not like '/static/%'),
        numbered as (select *, sum(new::int) over (partition by "user" order by at_time) as session from views)
        select "user", session, min(at_time) as start, epoch(max(at_time) - min(at_time)), count(*),
          arg_min(page, at_time), bool_or(page = '/checkout')
        from numbered group by all order by start
    """).fetchall()
    assert pl.read_parquet("out/sessions.parquet").rows() == expected
    assert pl.read_csv("out/landings.csv")["visits"].sum() == len(expected)
