import pytest

from pyplyne import analyze
from pyplyne.analysis.lineage import find_column, lineage_of
from pyplyne.diagnostics import UsageError

SCHEMAS = {"sales.csv": ["id", "Amount", "discount", "store"], "stores.csv": ["store", "id", "region"]}
MODULES = {"clean": 'sales = read_csv("sales.csv") |> where(id > 0) |> mutate(net = amount - discount)'}
PROGRAM = """\
import clean, model
joined = clean.sales |> join(read_csv("stores.csv"), on=store, how="left", suffix="_store") |> rename(area = region)
totals = joined |> group_by(area) |> summarize(total = sum(net), n = count(), each = total / n, one = 1)
totals |> write_parquet("out/totals.parquet")
again = read_parquet("out/totals.parquet") |> concat(df {"total": [0]})
unseen = read_csv("other.csv") |> mutate(twice = x * 2)
both = unseen |> join(read_csv("third.csv"), on=k)
scored = clean.sales |> model.score |> select(score)
limit = 5
"""
NET = ["sales.csv:Amount", "sales.csv:discount"]


def origins(target):
    analysis = analyze(PROGRAM, "p.ply", loader=MODULES.get, schemas=SCHEMAS)
    found = lineage_of(analysis.graph, analysis.findings, *find_column(analysis.graph, target))
    return [f"{source}:{column}{'' if certain else '?'}" for source, column, certain in found.origins]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("clean.sales.net", NET),
        ("joined.store", ["sales.csv:store"]),
        ("joined.id_store", ["stores.csv:id"]),
        ("totals.area", ["stores.csv:region"]),
        ("totals.total", NET),
        ("totals.n", ["sales.csv:None", "stores.csv:None"]),
        ("totals.one", []),
        ("out/totals.parquet.total", NET),
        ("again.total", ["p.ply:5:total", *NET]),
        ("unseen.twice", ["other.csv:x"]),
        ("both.y", ["other.csv:y?", "third.csv:y?"]),
        ("scored.score", ["sales.csv:None?"]),
    ],
)
def test_origins(target, expected):
    assert origins(target) == expected


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("totals.totl", "no column `totl`"),
        ("total.x", "no node"),
        ("totals", "names no column"),
        ("limit.x", "isn't a table"),
    ],
)
def test_a_bad_target(target, said):
    with pytest.raises(UsageError, match=said):
        origins(target)
