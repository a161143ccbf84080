"""Each recipe of docs/cookbook.md beside DuckDB, on the page's files and on larger random ones."""

import json
import random
from datetime import date, datetime, timedelta

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.examples import ROOT, blocks_of
from tests.inprocess import command

BLOCKS = blocks_of(ROOT / "docs/cookbook.md")
QUERIES = {
    "retention": """
        with months as (
            select customer, date_trunc('month', day)::date as month, min(month) over (partition by customer) as cohort
            from 'orders.csv'
        )
        select cohort, date_diff('month', cohort, month) as age, count(distinct customer) as customers,
            customers / (select count(distinct customer) from months as m where m.cohort = months.cohort) as share
        from months group by cohort, age order by cohort, age""",
    "funnel": """
        with viewed as (select user, min(time) as t from 'events.csv' where step = 'view' group by user),
        carted as (select user, min(time) as t from 'events.csv' join viewed using (user)
            where step = 'cart' and time > viewed.t group by user),
        bought as (select distinct user from 'events.csv' join carted using (user) where step = 'buy' and time > t)
        select step, users, users / lag(users) over (order by place) as rate from (
            select 1 as place, 'view' as step, count(*) as users from viewed
            union all select 2, 'cart', count(*) from carted union all select 3, 'buy', count(*) from bought
        ) order by place""",
    "daily": """
        with days as (select unnest(range(min(day), max(day) + 1, interval 1 day))::date as day from 'orders.csv'),
        sold as (select day, coalesce(sum(units), 0) as units from days left join 'orders.csv' using (day) group by day)
        select *, avg(units) over (order by day rows 6 preceding) as average from sold order by day""",
    "priced": """
        select id, price, units * price as total from 'orders.csv' as o left join 'prices.csv' as p
        on o.sku = p.sku and start <= day and (day < "end" or "end" is null) order by id""",
    "report": """
        select if(grouping(region), 'all', region) as region, if(grouping(sku), 'all', sku) as sku,
            sum(units) as units, count(distinct customer) as customers
        from 'orders.csv' group by rollup (region, sku)""",
    "lines": """
        with orders as (select unnest(data) as o from 'response.json')
        select o.id, o.customer.id as customer_id, o.customer.address.city, item.sku, item.units
        from orders left join unnest(o.items) as items(item) on true""",
    "answers": """
        select ID as id,
            nullif(nullif(lower(trim(columns('^Q (.*)'))), ''), 'n/a') as "q_\\1",
            nullif(columns('^Score (.*)'), -99) as "score_\\1"
        from read_csv('survey.csv', auto_type_candidates=['bigint', 'varchar'])
        where ID is not null qualify count(*) over (partition by ID) = 1""",
}
UNORDERED = ("report", "lines", "answers")


def write_random_files(folder):
    chance, rows = random.Random(1), range(400)

    def some(*cells):
        return chance.choices(cells, k=len(rows))

    days = [date(2023, 12, 1) + timedelta(n) for n in range(0, 300, 3)]
    orders = {"id": rows, "customer": some(*(f"c{n}" for n in range(90))), "day": some(*days)}
    orders |= {"region": some("north", "south", None), "sku": some("tea", "jam", "oil"), "units": some(1, 2, 7)}
    times = [datetime(2024, 1, 1, hour) for hour in range(24)]
    events = {"user": some(*range(80)), "step": some("view", "cart", "buy"), "time": some(*times)}
    survey = {"ID": some(None, *range(900))}
    survey |= {f"Q {n}": some(" Yes", "NO ", "N/A", " ", None, "maybe") for n in range(20)}
    survey |= {f"Score {n}": some(1, 5, -99, None) for n in range(20)}
    for name, columns in {"orders": orders, "events": events, "survey": survey}.items():
        pl.DataFrame(columns).write_csv(folder / f"{name}.csv")
    customers = some(None, {"id": 1, "address": None}, {"id": 2, "address": {"city": "Bergen"}})
    items = some(None, [], [{"sku": "tea", "units": 1}], [{"sku": "jam"}, {"sku": "oil", "units": 3}])
    data = [{"id": n, "customer": customers[n], "items": items[n]} for n in rows]
    (folder / "response.json").write_text(json.dumps({"page": 1, "data": data}))


@pytest.mark.parametrize("is_random", [False, True])
@pytest.mark.parametrize("recipe", [each for each in BLOCKS if each.language == "ply"], ids=lambda each: each.title)
def test_a_recipe_equals_duckdb(recipe, is_random, tmp_path, monkeypatch):
    name = recipe.title.removesuffix(".ply")
    assert "import" not in recipe.text
    for block in BLOCKS:
        (tmp_path / block.title).write_text(block.text)
    if is_random:
        write_random_files(tmp_path)
    (tmp_path / recipe.title).write_text(f'{recipe.text}{name} |> write_parquet("out.parquet")\n')
    done = command("run", recipe.title, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    monkeypatch.chdir(tmp_path)
    ours, theirs = pl.read_parquet("out.parquet"), duckdb.connect().sql(QUERIES[name]).pl().rename(str.lower)
    assert_frame_equal(ours, theirs.cast(ours.schema), check_row_order=name not in UNORDERED)
