"""One mistake gives one message, which names it, in `check`, `run` and the editor."""

import pytest

from pyplyne import Pipeline
from pyplyne.diagnostics import CompileError
from pyplyne.lsp.workspace import EditorWorkspace
from pyplyne.runner.schemas import analyze_file

START = 't = read_csv("s.csv")\nxs = seq [{"qty": 1}]\n'
MISTAKES = [
    # program, the text that is marked
    ("t |> wher(amount > 10) |> select(region, other)", "wher"),
    ("wher(t, amount > 10)", "wher"),
    ("u = t |> mutat(net = amount * 2)\nprint(u |> where(net > 1))", "mutat"),
    ("t |> groupby(region) |> summarize(n = sum(amount))", "groupby"),
    ("t |> group_by(region) |> summarise(n = sum(amount), m = n_distinct(region))", "summarise"),
    ("xs |> filtr(qty > 1) |> map(qty)", "filtr"),
    ("step = x => x |> wher(amount > 1)\nt |> step\nt |> step", "wher"),
    ('t |> write_cvs("o.csv")\nread_csv("o.csv") |> select(amount)', "write_cvs"),
    ("t |> mutate(x = rond(amount)) |> where(x)", "rond"),
    ("totl = 1\nprint(total)\nprint(total + 1)", "total"),
    ("u = t |> mutate(nett = amount)\nu |> where(net > 1) |> select(net)\nu |> arrange(net)", "net"),
    ('t |> select(amount, regon) |> where(region == "n")', "regon"),
    ("t |> group_by(regon) |> summarize(n = count(), r = region) |> select(region)", "regon"),
    ("t |> unpivot(amont) |> where(value > 1)", "amont"),
    ("t |> join(t, on=regon) |> select(other)", "regon"),
    ("tt |> head(1)\ntt |> where(amount > 1)", "tt"),
    ("xs |> mapp(_ * 2)\nxs |> mapp(_ * 3)", "mapp"),
    ("print(tt)\ntt |> head(1)\nprint(tt)", "tt"),
    ("t |> join(t, on=region) |> select(amount_right)", "join(t, on=region)"),
    ("t |> rename(amount = region) |> where(amount > 1)", "rename(amount = region)"),
    ('region = "n"\nt |> where(region == region)', "region"),
    ("t |> mutate(amount = 1, a = amount, b = amount)", "amount"),
    ("if xs:\n    a = 1\nelif t:\n    b = 2\nelse:\n    a = 3\nprint(a, b)", "if"),
    ("try:\n    import json\nexcept ImportError:\n    json = None\nprint(json)", "try"),
    ("t |> mutate(x = amount + region) |> where(x > 1) |> summarize(s = sum(x))", "amount + region"),
    ("tt |> group_by(region) |> summarize(n = count())", "tt"),
    ("u = tt\nu |> where(amount > 1)\nu |> select(region)", "tt"),
    ("print(where(tt |> .head(), amount > 1))", "tt"),
    ("(t if xs else tt) |> head(1)", "tt"),
    ("late |> head(1)\nlate = t", "late"),
    ("t |> to_row() |> map(amount)", "to_row"),
    ('u = read_cvs("s.csv")\nu |> where(amount > 1)', "read_cvs"),
    ("wher(t, amount > 10) |> select(region)", "wher"),
    ("u = xs |> mapp(_ * 2)\nu |> filter(_)", "mapp"),
    ("t |> wher(`amount` > 1)", "wher"),
    ("t |> arange(desc(amount))", "arange"),
    ("t |> mutat(r = row_number())", "mutat"),
    ("from staging.nosuch import o, p\no |> where(v > 0)\np |> head(1)", "from staging.nosuch import o, p"),
    ("import staging.ordres\nu = staging.ordres.o\nu |> head(1)", "import staging.ordres"),
    ("from staging import ordres\nordres.o |> select(v)", "from staging import ordres"),
    ("import nosuch as n\nprint(head(n.rows, 1))", "import nosuch as n"),
    ("from lib.nosuch import o\no |> head(1)", "from lib.nosuch import o"),
    ("from lib import o\no |> head(1)", "head(1)"),
    ("from math import pi\npi |> head(1)", "head(1)"),
]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.csv").write_text("region,amount\nn,1\n")
    for name, text in {"staging/orders.ply": "o = df []", "lib/__init__.py": "o = []"}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)

    def write(program):
        (tmp_path / "p.ply").write_text(START + program)
        return str(tmp_path / "p.ply")

    return write


@pytest.mark.parametrize(("program", "marked"), MISTAKES)
def test_one_mistake_gives_one_message(program, marked, write):
    path = write(program)
    with pytest.raises(CompileError) as refusal:
        Pipeline(path).run()
    for found in (
        analyze_file(path, {})[0].diagnostics,
        refusal.value.diagnostics,
        EditorWorkspace().analysis(path).diagnostics,
    ):
        assert [each.source.excerpt(each.span) for each in found] == [marked]


@pytest.mark.parametrize(
    ("program", "marked"),
    [
        ("t |> where(amont > 1) |> mutat(x = amount)", ["amont", "mutat"]),
        ("t |> summarize(x = summ(amont))", ["summ", "amont"]),
        ('t |> select(id)\ndf {"n": [1]} |> select(id)', ["id", "id"]),
        ("prnt(totl)", ["prnt", "totl"]),
    ],
)
def test_two_mistakes_give_two(program, marked, write):
    assert [each.source.excerpt(each.span) for each in analyze_file(write(program), {})[0].diagnostics] == marked


def test_the_cell_that_made_a_column_text_is_named_after_a_rename(write, tmp_path):
    (tmp_path / "s.csv").write_text("region,amount\n" + "n,1\n" * 30 + "s,about 2\n")
    [mistake] = analyze_file(write("u = t |> rename(x = amount)\nu |> summarize(s = sum(x))"), {})[0].diagnostics
    assert "'about 2' in s.csv, line 32" in mistake.hint
