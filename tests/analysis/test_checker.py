import pytest

from pyplyne import analyze
from pyplyne.runner.schemas import read_header
from tests.analysis.oracle import compare_tables, execute

TABLES = """\
t = df {"id": [1, 2], "region": ["n", "s"], "Amount": [1.5, 2.5], "day": [date(2024, 1, 1), date(2024, 2, 1)]}
u = df {"id": [1], "region": ["n"], "key": ["k"]}
"""

MISTAKES = [
    # program, the text that is marked, part of the message or hint
    ("t |> where(amont > 0)", "amont", "did you mean `Amount`?"),
    ("t |> select(region) |> arrange(desc(id))", "id", "the columns are region"),
    ("t |> rename(place = region) |> drop(region)", "region", "no column `region`"),
    ("t |> mutate(n = row_number(), order=[day, idd])", "idd", "did you mean `id`?"),
    ('names = ["id", "regoin"]\nt |> select(*names)', "*names", "did you mean `region`?"),
    ("t |> group_by(region) |> summarize(n = count()) |> where(id > 1)", "id", "the columns are region, n"),
    ('t |> unpivot(id, Amount) |> where(name == "id" and val > 1)', "val", "did you mean `value`?"),
    ('t |> join(u, on=id, how="semi") |> select(key)', "key", "no column `key`"),
    ("t |> join(u, on=key, how='anti')", "key", "in the left table"),
    ("t |> join(u, on = key == region, how='semi')", "key", "on = region == key"),
    ("t |> join(u, on=id)", "join(u, on=id)", "both tables have `region`"),
    ('t |> join(u, on = id == key, suffix="_u")', "key", "mixes an integer with text"),
    ('t |> concat(df {"id": ["x"]})', 'concat(df {"id": ["x"]})', "the column `id` mixes"),
    ("t |> rename(id = region)", "rename(id = region)", "two columns named `id`"),
    ("t |> where(day >= 2024-12-15)", "day >= 2024-12-15", "can't compare a date with an integer"),
    ('t |> where(day >= "01/02/2024")', 'day >= "01/02/2024"', "isn't an ISO date"),
    ('t |> where(id in ["a", "b"])', 'id in ["a", "b"]', "can't compare"),
    ('param least = "5"\nt |> where(id > least)', "id > least", "can't compare an integer with text"),
    ("t |> mutate(x = region + 1)", "region + 1", "can't apply +"),
    ("t |> mutate(x = id or 5)", "id", "coalesce"),
    ('t |> mutate(x = 1 if id > 1 else "a")', '1 if id > 1 else "a"', "mixes"),
    ("t |> where(id)", "id", "takes booleans"),
    ("t |> summarize(x = sum(region))", "sum(region)", "sum takes a number"),
    ('t |> summarize(x = max("id"))', 'max("id")', "backticks"),
    ("t |> group_by(region) |> summarize(x = sum(id) + Amount)", "sum(id) + Amount", "isn't aggregated"),
    ("t |> mutate(id = id + 1, twice = id * 2)", "id", "overwrote"),
    ('region = "n"\nt |> where(`region` == region)', "region", "@region"),
    ("recent = (rows, n) => df rows |> where(age < n)\nt |> recent(3)", "age", "no column `age`"),
    ('t |> write_parquet("a.parquet")\nread_parquet("a.parquet") |> where(region > 1)', "region > 1", "compare"),
    ('t |> write_csv("a.csv")\nread_csv("a.csv") |> select(regoin)', "regoin", "did you mean"),
    ('t |> write_parquet("parts", partition_by=regoin)', "regoin", "did you mean"),
    ('open("log.txt", "w").write("x")\nread_csv("a.csv") |> select(olde)', "olde", "did you mean"),
    ('import logging\nlogging.getLogger().info("x")\nread_csv("a.csv") |> select(olde)', "olde", "did you mean"),
    ("late = x => x > 15\nt |> where(late(region))", "x > 15", "compare"),
    ("t |> mutate(across([id, idd], _ + 1))", "idd", "did you mean `id`?"),
    ('t |> mutate(across(numeric(), abs, names="{}_abs")) |> select(id_ab)', "id_ab", "did you mean `id_abs`?"),
    ("t |> summarize(across(numeric(), _ + 1))", "across(numeric(), _ + 1)", "isn't aggregated"),
    ('t |> summarize(**{f"top_{c}": max(col(c)) for c in ["id"]}) |> select(top)', "top", "top_id"),
    ("import polars.selectors as cs\nt |> drop(cs.numeric()) |> arrange(id)", "id", "no column `id`"),
    ('known = (u, c) => df u |> check(@c is not None)\nt |> known("id")', "@c is not None", "col(c)"),
    ("total = 1\nprint(totl)", "totl", "did you mean `total`?"),
    ("print(late)\nlate = 1", "late", "bound further down"),
    ("t |> wher(True)", "wher", "did you mean `where`?"),
    ("seq [1] |> map(x => x * rate)", "rate", "is not defined"),
]

RIGHT = [
    "r = t |> where(amount > 2) |> select(amount, REGION)",
    "r = df [] |> where(x > 1) |> mutate(y = x * 2) |> group_by(g) |> summarize(s = sum(y))",
    'r = t |> join(df [], on=id, how="left") |> select(region)',
    'r = read_json("none.json") |> where(x > 1) |> select(y)',
    "r = t |> select(y = decimal(Amount, 2) * (1 - (0.1 if id > 1 else 0)), z = 0.1 if id > 1 else 0)",
    "r = t |> mutate(a = id + 1, b = a * 2) |> select(c = b + 1, d = c + 1)",
    "r = t |> group_by(month = month(day), id = id > 1) |> summarize(s = sum(id), half = s / 2, next = month + 1)",
    'r = t |> join(u, on=id, suffix="_u", how="full") |> select(region_u, key)',
    "r = t |> pivot(names=region, values=Amount) |> select(n, s, id)",
    'r = t |> where(day >= "2024-01-15", id in [1, 2.0], region in u["region"])',
    "flag = False\nr = t |> mutate(x = absent if flag else id) |> where(flag and absent > 1 or True)",
    "flag = len([1]) > 1\nr = t |> mutate(x = absent if flag else id)",
    'r = (t |> select(extra)) if "extra" in t.columns else t',
    "region = u\nday = x => x\nr = t |> where(region == 'n') |> mutate(x = @day(id))",
    'import polars as pl\nr = t |> mutate((id + 1).alias("next")) |> select(pl.all()) |> where(next > 1)',
    'import polars as pl\nr = t |> mutate(pl.col("id").cast(str).alias("id")) |> where(id == "1")',
    "r = t |> summarize(s = id.sum(), top = Amount.max() + 1)",
    'r = t |> .with_row_index("row") |> where(row == 0)',
    'names = ["nope"]\nnames.clear()\nnames.append("id")\nr = t |> select(*names)',
    'same = t\nsame.insert_column(0, u["key"].extend_constant("x", 1))\nr = t |> select(key)',
    'open("a.csv", "w").write("fresh\\n1\\n")\nr = read_csv("a.csv") |> select(fresh)',
    't |> write_csv("a.csv")\nr = read_csv("a.csv") |> select(region)',
    't.write_csv("a.csv")\nr = read_csv("a.csv") |> select(region)',
    'import os\n[open("log", "w"), os.system("echo fresh > a.csv")]\nr = read_csv("a.csv") |> select(fresh)',
    'import os\nos.system("echo fresh > a.csv")\nr = read_csv("a.csv") |> select(fresh)',
    'r = [open("a.csv", "w").write("fresh\\n1\\n"), read_csv("a.csv") |> select(fresh)]',
    't |> write_csv("a-2.csv")\nr = read_csv("a*.csv") |> select(region, old)',
    't |> select(code = str(id)) |> write_csv("b.csv", quote_style="never")\nr = read_csv("b.csv") |> where(code > 1)',
    'r = read_csv("a.csv", has_header=False) |> select(column_0)',
    'import polars as pl\nr = read_csv("a.csv", schema_overrides={"old": pl.String}) |> where(old == "1")',
    'r = df {"n": len("ab"), "xs": [1, 2]} |> where(len(xs) == n)',
    "twice = x => x * factor\nfactor = 2\nr = t |> mutate(x = twice(id))",
    "keep = rows => df rows |> where(id > least)\nleast = 1\nr = t |> keep",
    "r = t |> mutate(x = '%d!' % 3, y = max([1, 2]), z = id * len('ab'))",
    'exec("made = 1", globals())\nr = t |> head(made)',
    "loop = (rows, n) => rows if n == 0 else loop(loop(rows, n - 1), n - 1)\nr = t |> loop(2) |> select(id)",
]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("old\n1\n")
    (tmp_path / "none.json").write_text("[]")


@pytest.mark.parametrize(("program", "marked", "said"), MISTAKES)
def test_a_mistake_is_reported_once_at_its_place_and_the_run_does_fail(program, marked, said):
    analysis = analyze(TABLES + program, schemas=read_header)
    [mistake] = analysis.diagnostics
    assert mistake.source.excerpt(mistake.span) == marked
    assert said in f"{mistake.message} {mistake.hint}"
    with pytest.raises((NameError, TypeError, ValueError)):
        execute(analysis)


@pytest.mark.parametrize("program", RIGHT)
def test_a_program_that_runs_raises_no_alarm(program):
    analysis = analyze(TABLES + program, schemas=read_header)
    assert [each.display() for each in analysis.diagnostics] == []
    compare_tables(analysis, execute(analysis))


def test_every_mistake_is_reported_at_once():
    program = "a = t |> where(x > 1, y > 1)\nb = 1 +* 2\nc = seq [1] |> where(True)\nd = a |> select(z)\nprint(e)"
    assert [each.span.line for each in analyze(TABLES + program).diagnostics] == [3, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    "program",
    [
        "t = t |> mutate(new = id +* 2)\nr = t |> select(new)",
        "t = t |> mutate(new = 1) |> map(_)\nr = t |> select(new)",
        "limit = (1\nr = t |> where(id > limit)\nprint(limit)",
        't |> write_csv("b.csv",, 1)\nr = read_csv("b.csv") |> select(id)',
    ],
)
def test_a_broken_statement_causes_no_further_errors(program):
    assert [each.span.line for each in analyze(TABLES + program, schemas=read_header).diagnostics] == [3]


def test_mistakes_in_and_across_modules():
    modules = {"clean": 'orders = df {"id": [1]} |> mutate(n = di)\nbad = (1'}
    program = "from clean import orders, bad\nr = orders |> select(n, m)\nprint(bad)"
    found = analyze(program, "main.ply", loader=modules.get).diagnostics
    assert [(each.source.name, each.span.line) for each in found] == [
        ("clean.ply", 1),
        ("clean.ply", 2),
        ("main.ply", 2),
    ]


def test_a_long_pipeline_is_followed_to_its_end():
    [mistake] = analyze(TABLES + "r = t" + " |> where(id > 0)" * 190 + " |> select(nope)").diagnostics
    assert "`nope`" in mistake.message
