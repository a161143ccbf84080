"""The nightly mart (3 inputs, 6 outputs) in plain Polars.

usage: plain_polars.py DATA_DIR {csv|parquet} OUT_DIR [TARGET...]
"""

import sys
from datetime import date
from pathlib import Path

import polars as pl
from polars import col as c


def read(data, name, fmt):
    if fmt == "csv":
        return pl.scan_csv(f"{data}/{name}.csv", try_parse_dates=True)
    return pl.scan_parquet(f"{data}/{name}.parquet")


def mart(data, fmt):
    lineitem, orders, customer = (read(data, n, fmt) for n in ("lineitem", "orders", "customer"))
    lines = lineitem.filter(c.l_shipdate >= date(1994, 1, 1)).with_columns(net=c.l_extendedprice * (1 - c.l_discount))
    placed = orders.join(customer, left_on="o_custkey", right_on="c_custkey")
    sales = lines.join(placed, left_on="l_orderkey", right_on="o_orderkey")
    net = c.net.sum()
    return {
        "totals": lines.group_by("l_returnflag", "l_linestatus")
        .agg(net=net, n=pl.len())
        .sort("l_returnflag", "l_linestatus"),
        "late": lines.filter(c.l_receiptdate > c.l_commitdate)
        .group_by("l_shipmode")
        .agg(n=pl.len())
        .sort("l_shipmode"),
        "monthly": sales.with_columns(month=c.o_orderdate.dt.truncate("1mo"))
        .group_by("month", "c_mktsegment")
        .agg(net=net)
        .sort("month", "c_mktsegment"),
        "nations": sales.group_by("c_nationkey").agg(net=net, n=pl.len()).sort("c_nationkey"),
        "top_customers": sales.group_by("o_custkey").agg(net=net).sort("net", descending=True).head(100),
        "priorities": placed.group_by("o_orderpriority", "c_mktsegment")
        .agg(price=c.o_totalprice.mean())
        .sort("o_orderpriority", "c_mktsegment"),
    }


if __name__ == "__main__":
    data, fmt, out, *targets = sys.argv[1:]
    Path(out).mkdir(parents=True, exist_ok=True)
    plans = mart(data, fmt)
    sinks = [p.sink_csv(f"{out}/{n}.csv", lazy=True) for n, p in plans.items() if not targets or n in targets]
    if targets:
        for sink in sinks:
            sink.collect()
    else:
        pl.collect_all(sinks)
