from xml.etree import ElementTree

import pytest

from pyplyne.diagnostics import UsageError
from pyplyne.interactive.assist import describe
from pyplyne.interactive.console import Console
from pyplyne.interactive.showing import text_of


@pytest.fixture
def console(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shops.csv").write_text("shop,city\na,Oslo\n")
    (tmp_path / "clean.ply").write_text("orders = seq [1]")
    console = Console()
    for snippet in (
        "import math\nimport clean\nlimit = 4\ncalls = []",
        'sales = df {"shop": ["a", "b"], "amount": [5, 1], "unit price": [1.5, 2.0]}',
        'rows = seq [{"qty": 1}]',
    ):
        console.session.run(snippet)
    return console


def completed(console, text):
    start, matches = console.complete(text)
    return [text[:start] + match for match in matches]


@pytest.mark.parametrize(
    ("text", "endings"),
    [
        ("sal", ["es"]),
        ("math.sq", ["rt"]),
        ("clean.", ["orders"]),
        (":sh", ["apes"]),
        ("sales |> mu", ["tate"]),
        ("rows |> mu", []),
        ("rows |> set_", ["fields"]),
        ("rows |> filter(qt", ["y"]),
        ("sales |> where(", ["shop", "amount", "`unit price`"]),
        ("sales |> where(`un", ["it price`"]),
        ("sales |> where(amount > @li", ["mit"]),
        ('sales |> where(shop == "am', []),
        ("sales |> where(amount > 1) # am", []),
        ("x = 1\nsales\n  |> mutate(net = amount - limit)\n  |> select(net, s = shop)\n  |> arrange(", ["net", "s"]),
        ("sales |> group_by(shop) |> summarize(n = sum(amo", ["unt"]),
        ('read_csv("shops.csv") |> where(ci', ["ty"]),
    ],
)
def test_completion(console, text, endings):
    assert completed(console, text) == [text + ending for ending in endings]


def test_completion_has_no_effects(console, tmp_path):
    console.session.run("noted = t => calls.append(1) or t")
    for stage in ("noted", "head(calls.append(1) or 1)", 'write_csv("out.csv")'):
        assert completed(console, f"sales |> {stage} |> where(amo") == [f"sales |> {stage} |> where(amount"]
    assert console.session.get("calls") == [] and not (tmp_path / "out.csv").exists()


def test_inspection(console):
    assert describe(console.session, "sales |> where(amount > ", 24).startswith("where(condition")
    assert "table of 2 rows" in (table := describe(console.session, "sales", 2)) and "  amount: Int64" in table
    assert describe(console.session, "math.sqrt", 9).startswith("math.sqrt(x")
    assert describe(console.session, "nothing", 3) is None


def test_commands(console):
    console.session.run('uri = "postgresql://ann:hunter2hunter2@db/shop"')
    listed = console.command(":vars")
    assert "sales  table of 2 rows: shop, amount, unit price" in listed and "hunter2" not in listed
    assert console.command(":shapes") == "sales: df\nrows: seq"
    with pytest.raises(UsageError, match="did you mean `:vars`"):
        console.command(":var")


def test_the_graph_has_what_led_to_the_present_names_and_files(console, tmp_path):
    for snippet in (
        "sales.height",
        "big = 0",
        "big = sales |> head(1)",
        "big = big |> head(1)",
        'big |> write_csv("o.csv")',
    ):
        console.session.run(snippet)
    outline = [" ".join(line.split()) for line in console.command(":graph").split("\n")]
    assert outline == ["limit", "calls", "sales", "rows", "big@7 <- sales", "big <- big@7", "o.csv <- big"]
    console.command(":graph g.svg")
    assert "o.csv" in "".join(ElementTree.parse(tmp_path / "g.svg").getroot().itertext())


def test_a_leading_pipe_keeps_a_plan_deferred_and_needs_a_success_before_it(console):
    console.session.run("plan = defer sales")
    assert console.begin("  |> head(1)") == "plan = defer plan |> head(1)"
    assert console.begin("|> head(1)") == "|> head(1)"


def test_long_values_are_cut_short():
    assert text_of(list(range(100_000))).endswith("... +99900\n]")
