import pytest

from pyplyne.dag.select import select
from pyplyne.runner.loading import load

# A program, and the lines that its last statement needs.
NEEDS = [
    ("a = 1\nb = 2\nr = a", [1]),
    ("a = 1\na = 2\nr = a", [2]),
    ("f = x => x + late\nlate = 1\nr = f(1)", [1, 2]),
    ("x = 1\nr = [x for x in range(3)]", []),
    ("items = [1]\nprint(items)\nitems.append(2)\nr = len(items)", [1, 3]),
    ("items = [1]\nx = items.pop()\nr = len(items)", [1, 2]),
    ("a = [1]\nb = a\nb.append(2)\nr = len(a)", [1, 2, 3]),
    ("from lib import fill\nitems = []\nfill(items)\nr = len(items)", [1, 2, 3]),
    ("import random\nrandom.seed(0)\nr = random.random()", [1, 2]),
    ('import mail\nt = df {"x": [1]}\nmail.send(t)\nr = mail.count()', [1, 2, 3]),
    ('import web\nweb.fetch("a.csv")\nr = read_csv("a.csv")', [1, 2]),
    ('df [] |> write_csv("a.csv")\ndf [] |> write_csv("b.csv")\nr = read_csv("./a.csv")', [1]),
    ('df [] |> write_csv("in/a.csv")\ndf [] |> write_csv("out/a.csv")\nr = read_csv("in/*.csv")', [1]),
    ('param d = "x"\ndf [] |> write_csv(f"{d}.csv")\ndf [] |> write_csv("y.csv")\nr = read_csv("x.csv")', [1, 2]),
    ('d = defer read_parquet("a.pq")\ndf [] |> write_parquet("a.pq")\nr = d |> collect()', [1, 2]),
    ('import web\nweb.fetch()\nprint(1)\nx = 1 / 0\ncache web.get()\nr = read_csv("a.csv")', [1, 2]),
    ('import web\nweb.fetch()\nr = df {"x": [1]}', []),
    ('import glob\ndf [] |> write_csv("a.csv")\nr = glob.glob("*")', [1, 2]),
    ('import h\ndf [] |> write_csv(h.path())\nr = read_csv("a.csv")', [1, 2]),
]


@pytest.mark.parametrize(("source", "lines"), NEEDS)
def test_what_a_target_needs(tmp_path, source, lines):
    (tmp_path / "p.ply").write_text(source)
    assert [node.line for node in select(load(tmp_path / "p.ply").graph, ["r"]).nodes[:-1]] == lines


@pytest.mark.parametrize(
    ("targets", "lines", "shown"),
    [
        (["s_*"], [1, 2, 3], ["s_a", "s_b"]),
        (["s_b", "t"], [1, 3], ["s_b", "t"]),
        (["s_a+"], [1, 2, 4], ["s_a"]),
        (["out/a.csv"], [1, 2, 4], []),
    ],
)
def test_targets(tmp_path, targets, lines, shown):
    (tmp_path / "p.ply").write_text('t = df []\ns_a = t |> head(1)\ns_b = t |> head(2)\ns_a |> write_csv("out/a.csv")')
    selection = select(load(tmp_path / "p.ply").graph, targets)
    assert ([node.line for node in selection.nodes], list(selection.shown)) == (lines, shown)


@pytest.mark.parametrize(
    "statement",
    [
        'x = Path("a").replace("b")',
        'x = Path("a").replace(target="b")',
        'x = Path.unlink(Path("a"))',
        'x = max(("a", "a"), key=os.remove)',
        'o = os\nx = o.replace("a", "b")',
        'P = Path\nx = P.replace(Path("a"), "b")',
        'x = read_csv(str(Path("a").rename("b")))',
    ],
)
def test_building_the_graph_changes_no_file(tmp_path, monkeypatch, statement):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").touch()
    (tmp_path / "p.ply").write_text(f"import os\nfrom pathlib import Path\n{statement}")
    load("p.ply")
    assert (tmp_path / "a").exists()


def test_two_spellings_of_a_path_are_one_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to("real")
    (tmp_path / "p.ply").write_text(f'df [] |> write_csv("real/a.csv")\nr = read_csv("{tmp_path}/link/*.csv")')
    assert len(select(load("p.ply").graph, ["r"]).nodes) == 2
