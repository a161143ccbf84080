"""The nightly mart in DuckDB SQL. usage: plain_duckdb.py DATA_DIR {csv|parquet} OUT_DIR"""

import sys
from pathlib import Path

import duckdb

STAGES = {
    "lines": (
        "l_orderkey, l_returnflag, l_linestatus, l_receiptdate, l_commitdate, l_shipmode, net",
        "select *, l_extendedprice * (1 - l_discount) as net from lineitem where l_shipdate >= date '1994-01-01'",
    ),
    "placed": (
        "o_orderkey, o_custkey, o_orderdate, o_orderpriority, o_totalprice, c_mktsegment, c_nationkey",
        "select * from orders join customer on o_custkey = c_custkey",
    ),
    "sales": (
        "net, o_custkey, o_orderdate, c_mktsegment, c_nationkey",
        "select * from lines join placed on l_orderkey = o_orderkey",
    ),
}
OUTPUTS = {
    "totals": "select l_returnflag, l_linestatus, sum(net) net, count(*) n from lines group by all order by 1, 2",
    "late": "select l_shipmode, count(*) n from lines where l_receiptdate > l_commitdate group by all order by 1",
    "monthly": "select date_trunc('month', o_orderdate)::date as month, c_mktsegment, sum(net) net from sales group by all order by 1, 2",
    "nations": "select c_nationkey, sum(net) net, count(*) n from sales group by all order by 1",
    "top_customers": "select o_custkey, sum(net) net from sales group by all order by 2 desc limit 100",
    "priorities": "select o_orderpriority, c_mktsegment, avg(o_totalprice) price from placed group by all order by 1, 2",
}

if __name__ == "__main__":
    data, fmt, out = sys.argv[1:]
    Path(out).mkdir(parents=True, exist_ok=True)
    db = duckdb.connect()
    for name in ("lineitem", "orders", "customer"):
        db.sql(f"create view {name} as from '{data}/{name}.{fmt}'")
    for name, (columns, sql) in STAGES.items():
        db.sql(f"create table {name} as select {columns} from ({sql})")
    for name, sql in OUTPUTS.items():
        db.sql(f"copy ({sql}) to '{out}/{name}.csv'")
