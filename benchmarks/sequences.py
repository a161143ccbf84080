"""Records through the sequence verbs, beside the comprehension that one would write by hand."""

import os
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness import Row, side_by_side
from pyplyne import PyPlyneSession

RECORDS = int(os.environ.get("BENCH_RECORDS", "1000000"))
PIPELINE = "seq rows |> filter(qty > 1) |> set_fields(total = qty * price) |> keep_fields(id, total)"


def by_hand(rows):
    return [{"id": row["id"], "total": row["qty"] * row["price"]} for row in rows if row["qty"] > 1]


def measure(data: Path) -> Iterable[Row]:
    rows = [{"id": n, "qty": n % 10, "price": n % 97 / 4, "shop": "ab"[n % 2]} for n in range(RECORDS)]
    session = PyPlyneSession({"rows": rows})

    def piped():
        return session.run(PIPELINE, store_result=False).result

    assert piped() == by_hand(rows)
    costs = side_by_side({"ours": piped, "theirs": lambda: by_hand(rows)})
    work = f"{RECORDS:,} records through filter, set_fields and keep_fields"
    yield Row(work, costs["ours"].seconds, "a comprehension", costs["theirs"].seconds, at_most=2.0)
