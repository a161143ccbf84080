"""The questions of db-benchmark, on seeded data of the shape that it describes."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.jobs import Job, generated

FEW = 100


def _labels(numbers: np.ndarray, digits: int = 0) -> pl.Series:
    return "id" + pl.Series(numbers).cast(pl.String).str.zfill(digits)


def groups(rows: int) -> Path:
    def piece(start: int, count: int) -> pl.DataFrame:
        random, many = np.random.default_rng([3, start]), max(1, rows // FEW)
        tops = {"id1": FEW, "id2": FEW, "id3": many, "id4": FEW, "id5": FEW, "id6": many, "v1": 5, "v2": 15}
        drawn = {name: random.integers(1, top + 1, size=count) for name, top in tops.items()}
        texts = {name: _labels(drawn[name], digits) for name, digits in {"id1": 3, "id2": 3, "id3": 10}.items()}
        return pl.DataFrame(drawn | texts | {"v3": (random.random(count) * 100).round(6)})

    return generated("groups.csv", rows, piece)


GROUP_BY = Job(
    "db-benchmark's ten group-by questions, CSV",
    {"groups": groups},
    """
x = read_csv("{groups}")
x |> group_by(id1) |> summarize(v1 = sum(v1)) |> write_parquet("q1.parquet")
x |> group_by(id1, id2) |> summarize(v1 = sum(v1)) |> write_parquet("q2.parquet")
x |> group_by(id3) |> summarize(v1 = sum(v1), v3 = mean(v3)) |> write_parquet("q3.parquet")
x |> group_by(id4) |> summarize(v1 = mean(v1), v2 = mean(v2), v3 = mean(v3)) |> write_parquet("q4.parquet")
x |> group_by(id6) |> summarize(v1 = sum(v1), v2 = sum(v2), v3 = sum(v3)) |> write_parquet("q5.parquet")
x |> group_by(id4, id5) |> summarize(middle = median(v3), spread = std(v3)) |> write_parquet("q6.parquet")
x |> group_by(id3) |> summarize(span = max(v1) - min(v2)) |> write_parquet("q7.parquet")
x |> where(row_number() <= 2, by=id6, order=desc(v3)) |> select(id6, v3) |> write_parquet("q8.parquet")
x |> group_by(id2, id4) |> summarize(r2 = corr(v1, v2) ** 2) |> write_parquet("q9.parquet")
x |> group_by(id1, id2, id3, id4, id5, id6) |> summarize(v3 = sum(v3), n = count()) |> write_parquet("q10.parquet")
""",
    {
        "q1": "SELECT id1, sum(v1) AS v1 FROM x GROUP BY ALL",
        "q2": "SELECT id1, id2, sum(v1) AS v1 FROM x GROUP BY ALL",
        "q3": "SELECT id3, sum(v1) AS v1, avg(v3) AS v3 FROM x GROUP BY ALL",
        "q4": "SELECT id4, avg(v1) AS v1, avg(v2) AS v2, avg(v3) AS v3 FROM x GROUP BY ALL",
        "q5": "SELECT id6, sum(v1) AS v1, sum(v2) AS v2, sum(v3) AS v3 FROM x GROUP BY ALL",
        "q6": "SELECT id4, id5, median(v3) AS middle, stddev(v3) AS spread FROM x GROUP BY ALL",
        "q7": "SELECT id3, max(v1) - min(v2) AS span FROM x GROUP BY ALL",
        "q8": "SELECT id6, v3 FROM x QUALIFY row_number() OVER (PARTITION BY id6 ORDER BY v3 DESC) <= 2",
        "q9": "SELECT id2, id4, corr(v1, v2) ** 2 AS r2 FROM x GROUP BY ALL",
        "q10": "SELECT id1, id2, id3, id4, id5, id6, sum(v3) AS v3, count(*) AS n FROM x GROUP BY ALL",
    },
    setup="CREATE TABLE x AS FROM '{groups}';",
)


def _side(name: str, keys: int, rows: int) -> Path:
    """A table to join, with the first few keys. Its last is unique, except in `x`, and a tenth find no partner."""
    rows = rows * 3 // 10
    sizes = [10, max(10, rows // 1000), rows][:keys]

    def piece(start: int, count: int) -> pl.DataFrame:
        random = np.random.default_rng([4, keys, start, name == "x"])
        drawn = [random.integers(size, size=count) for size in sizes]
        if name != "x":
            drawn[-1] = np.arange(start, start + count) * 2_147_483_647 % sizes[-1] + sizes[-1] // 10
        numbers = {f"id{place + 1}": values for place, values in enumerate(drawn)}
        texts = {f"id{place + 4}": _labels(values) for place, values in enumerate(drawn)}
        return pl.DataFrame(numbers | texts | {"v1" if name == "x" else "v2": (random.random(count) * 100).round(6)})

    return generated(f"{name}-of-{rows}.csv", sizes[-1], piece)


def _joined(other: str, key: str, kind: str = "") -> str:
    clashes = {"small": (1, 4), "medium": (1, 2, 4, 5), "big": range(1, 7)}[other]
    columns = ", ".join(f"y.id{number} AS id{number}_y" for number in clashes if f"id{number}" != key)
    return f"SELECT x.*, {columns}, v2 FROM x {kind} JOIN {other} y USING ({key})"


_SIDES = {"x": 3, "small": 1, "medium": 2, "big": 3}
JOINS = Job(
    "db-benchmark's five joins, CSV",
    {name: partial(_side, name, keys) for name, keys in _SIDES.items()},
    """
x = read_csv("{x}")
medium = read_csv("{medium}")
x |> join(read_csv("{small}"), on=id1, suffix="_y") |> write_parquet("q1.parquet")
x |> join(medium, on=id2, suffix="_y") |> write_parquet("q2.parquet")
x |> join(medium, on=id2, how="left", suffix="_y") |> write_parquet("q3.parquet")
x |> join(medium, on=id5, suffix="_y") |> write_parquet("q4.parquet")
x |> join(read_csv("{big}"), on=id3, suffix="_y") |> write_parquet("q5.parquet")
""",
    {
        "q1": _joined("small", "id1"),
        "q2": _joined("medium", "id2"),
        "q3": _joined("medium", "id2", "LEFT"),
        "q4": _joined("medium", "id5"),
        "q5": _joined("big", "id3"),
    },
    setup="".join(f"CREATE TABLE {name} AS FROM '{{{name}}}';" for name in _SIDES),
)
