"""`pyplyne test` with many tests of one pipeline, beside one of them."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness import PYPLYNE, Row, process, side_by_side

TESTS = 50
PIPELINE = """
param least = 0
orders = read_csv("orders.csv")
totals = orders
  |> check(id is not None, "no id")
  |> check(amount >= 0, "an amount is negative")
  |> where(amount >= least)
  |> group_by(region)
  |> summarize(total = sum(amount), orders = count())
  |> write_csv("out/totals.csv")
"""
TEST = """
[[test]]
name = "case {n:02}"
pipeline = "shop.ply"
params = {{ least = {least} }}
given.orders = "region,amount\\nnorth,{amount}\\nnorth,7\\nsouth,9"
expect.totals = "region,total\\nsouth,9\\nnorth,{total}"
"""


def write_project(folder: Path) -> None:
    (folder / "tests").mkdir()
    (folder / "shop.ply").write_text(PIPELINE)
    (folder / "orders.csv").write_text("id,region,amount\n1,north,5\n")
    tests = (TEST.format(n=n, least=n % 5, amount=n + 5, total=n + 12) for n in range(TESTS))
    (folder / "tests/shop.toml").write_text("".join(tests))


def measure(data: Path) -> Iterable[Row]:
    with tempfile.TemporaryDirectory() as name:
        write_project(folder := Path(name))
        rivals = {
            "all": lambda: process([PYPLYNE, "test"], folder),
            "one": lambda: process([PYPLYNE, "test", "-k", "case 00"], folder),
        }
        costs = side_by_side(rivals)
    yield Row(f"{TESTS} unit tests", costs["all"].seconds, "one of them", costs["one"].seconds, at_most=3.0)
