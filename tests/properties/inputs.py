"""The files that a generated program finds: tables with a column of each type, and Python helpers."""

import io
import json
from datetime import date
from decimal import Decimal
from random import Random

import polars as pl

# Floats are multiples of a quarter, so that a sum is the same in any order.
CELLS = {
    "k": [1, 1, 2, 2, 3, 4, None],
    "v": [1, 2, 3, 5, 8, 20, -4, None],
    "x": [0.5, 1.25, 1.25, -2.0, 7.75, float("nan"), None],
    "m": [Decimal("1.50"), Decimal("0.05"), Decimal("-12.00"), None],
    "s": ["ash", "elm", "né ash", "a,b", None],
    "d": [date(2024, 1, 2), date(2024, 2, 3), date(2023, 12, 11), None],
    "b": [True, False, None],
    "big": [1, 2, 3_000_000_000],
    "code": [7, 12, 450],
}
TYPES = [pl.Int64, pl.Int64, pl.Float64, pl.Decimal(38, 2), pl.String, pl.Date, pl.Boolean, pl.Int64, pl.Int64]
# What the last row of a file may hold. A sample of a CSV file doesn't reach that far.
SURPRISES = {"fraction": ("v", 2.5), "text": ("code", "oops"), "zeros": ("code", "007"), "huge": ("big", 2**63 - 1)}
TABLES = ["a.csv", "b.csv", "c.parquet", "e.jsonl", "in/1.csv", "in/2.csv", "parts/1.parquet", "parts/2.parquet"]

HELPER = """\
import os
from rates import RATE

CALLS = []
LEVEL = 1
_state = {"count": 0}

def _traced(function):
    def call(*arguments):
        CALLS.append(function.__name__)
        return function(*arguments)
    return call

@_traced
def scaled(x): return x * RATE
@_traced
def size(path): return len(open(path).read())
@_traced
def peek(): return len(open("b.csv").read())
@_traced
def extend(path, n):
    with open(path, "a") as file:
        file.write(f"3,{n},0.25,2.00,oak,2024-05-06,true,1,7\\n")
@_traced
def spoil(n): extend("a.csv", n)
@_traced
def arrive(n): open("in/9.csv", "w").write(f"k,v,x,m,s,d,b,big,code\\n2,{n},0.5,1.00,oak,2024-05-06,true,1,7\\n")
@_traced
def push(items, n): items.append(n)
@_traced
def keep(items): _state["kept"] = items
@_traced
def grow(): _state.get("kept", []).append(4)
@_traced
def same(value): return value
@_traced
def reverse(table): table.replace_column(table.columns.index("v"), table["v"].reverse())
@_traced
def bump():
    _state["count"] += 1
    return _state["count"]
@_traced
def raise_level():
    global LEVEL
    LEVEL += 1
@_traced
def set_mode(n): os.environ["PLY_MODE"] = str(n)
@_traced
def numbers(n): return (bump() for _ in range(n))
@_traced
def refuse(n):
    if n % 2:
        raise LookupError("odd")
    return n
"""
CODE = {
    "helper.py": HELPER,
    "rates.py": "RATE = 2\n",
    "pure.py": (
        "from rates import RATE\n"
        "def scaled(x): return x * RATE\n"
        "def size(path): return len(open(path).read())\n"
        "def listed(n): return [n, RATE]\n"
        "def top(table): return table.head(RATE + 2)\n"
    ),
    "lib.ply": (
        'raw = read_csv("b.csv") |> mutate(m = decimal(m, 2), tags = s.split(" "))\n'
        'raw |> check(coalesce(v, 0) < 20, "too much")\n'
        "clean = raw |> where(k is not None)\n"
    ),
    "steps.ply": "least = 2\npositive = t => df t |> where(v > least)\n",
}


def table(name, seed, surprise=None, height=8):
    """The bytes of a file. Its first row has no nulls, so that each column has a type."""
    random = Random(f"{name} {seed}")
    rows = [{column: cells[0] for column, cells in CELLS.items()}]
    rows += [{column: random.choice(cells) for column, cells in CELLS.items()} for _ in range(height - 1)]
    if surprise == "huge" or (surprise and name.endswith(".csv")):
        rows[-1].update([SURPRISES[surprise]])
    if name.endswith(".csv"):
        return "".join(",".join(map(_cell, row)) + "\n" for row in [CELLS, *map(dict.values, rows)]).encode()
    for row in rows:
        row["tags"] = ["p"] if row is rows[0] else random.choice([["p", "q"], ["q"], [], None])
    if name.endswith(".jsonl"):
        rows = [row | {"x": row["x"] if row["x"] == row["x"] else None} for row in rows]
        return "".join(json.dumps(row, default=str) + "\n" for row in rows).encode()
    schema = dict(zip(CELLS, TYPES, strict=True)) | {"tags": pl.List(pl.String)}
    pl.DataFrame(rows, schema).write_parquet(file := io.BytesIO())
    return file.getvalue()


def _cell(value):
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else "NaN" if value != value else f'"{value}"' if "," in str(value) else str(value)
