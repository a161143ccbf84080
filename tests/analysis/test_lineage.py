import pytest

from pyplyne import analyze
from pyplyne.analysis.checker import Checker
from pyplyne.analysis.impact import impact_of
from pyplyne.analysis.inputs import header_reader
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


MACROS = """\
fill = x => 0 if x is None else x
large = c => col(c) > 100
sales = read_csv("sales.csv") |> mutate(across([amount, discount], fill, names="{}_0"))
totals = sales |> where(large("id")) |> summarize(**{f"top_{c}": max(col(c + "_0")) for c in ["amount"]}, n = count())
totals |> write_parquet("totals.parquet")
again = read_parquet("totals.parquet") |> select(twice = top_amount * 2)
named = sales |> select(across(starts_with("disc") - ends_with("_0"), _ * 2), store)
"""


def impact(program, target):
    graph = analyze(program, "p.ply", loader=MODULES.get, schemas=SCHEMAS).graph
    found = impact_of(Checker(graph, header_reader(SCHEMAS)), target).affected
    return [f"{node}:{column or through or ''}{'' if certain else '?'}" for node, column, certain, through in found]


def test_origins_through_macros_and_across():
    analysis = analyze(MACROS, "p.ply", schemas=SCHEMAS)
    assert analysis.ok and list(analysis.columns["named"]) == ["discount", "store"]
    found = lineage_of(analysis.graph, analysis.findings, *find_column(analysis.graph, "again.twice"))
    assert [origin.column for origin in found.origins] == ["Amount"]


@pytest.mark.parametrize(
    ("program", "target", "expected"),
    [
        (MACROS, "sales.amount_0", ["totals:top_amount", "totals.parquet:top_amount", "again:twice"]),
        (MACROS, "totals.parquet.top_amount", ["again:twice"]),
        (MACROS, "sales.discount_0", []),
        (MACROS, "sales.csv.id", ["sales:id", "totals:where", "totals.parquet:totals", "again:totals.parquet"]),
        (PROGRAM, "other.csv.x", ["unseen:twice", "unseen:?", "both:twice", "both:?"]),
        (PROGRAM, "joined.id_store", []),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_a_column_affects(program, target, expected):
    assert impact(program, target) == expected


def test_a_join_key_decides_rows_and_python_may_use_anything():
    assert {"joined:join", "totals:joined", "scored:score?"} < set(impact(PROGRAM, "clean.sales.store"))
    with pytest.raises(UsageError, match="no column `stor` in sales"):
        impact(PROGRAM, "sales.csv.stor")
