import collections
import datetime
import decimal
import pathlib
import pkgutil
import re

import polars as pl
import pytest

from pyplyne import Pipeline, run_file
from pyplyne.dag import safe, values
from pyplyne.dag.graph import Effect
from pyplyne.dag.helpers import local_modules
from pyplyne.runner.loading import load

PRELUDE = """\
import datetime as dt
import functools, itertools, json, math, operator, os, re, sys
import polars as pl
import polars.selectors as cs
from pathlib import Path
t = df {"x": [1], "s": ["a"], "d": [dt.date(2024, 1, 1)]}
rows = t |> to_rows()
"""


def last_node(folder, source):
    (folder / "p.ply").write_text(PRELUDE + source)
    return load(folder / "p.ply").graph.nodes[-1]


@pytest.mark.parametrize(
    "source",
    [
        'r = " ".join(w.title() for w in "a b".split())',
        'r = {k: v for k, v in {"a": 1}.items()}.get("a", 0) + math.floor(2.5)',
        'r = [re.sub("a", m => m.group(0).upper(), row["s"]) for row in rows]',
        'r = json.loads(json.dumps(rows[0]["s"])).strip()',
        'r = t.height + t["x"].max() + t["d"].max().year + len(t.columns)',
        'r = t["d"].max().strftime("%Y-%m")',
        'r = t.filter(pl.col("x") > 0).group_by("s").agg(cs.numeric().sum()).to_dicts()[0]["s"].upper()',
        "r = t |> mutate(u = s.upper(), y = d.dt.year(), z = pl.when(x > 0).then(1).otherwise(0), w = x.cast(float))",
        'r = t |> where(s in {"a", "b"} and s.is_in({"a"})) |> mutate(m = d.strftime("%B"))',
        "r = rows |> filter(x > 0) |> set_fields(y = s.upper()) |> map(_['y']) |> reduce(_1 + _2)",
        "r = rows |> map(s) |> map(str.upper) |> map(len) |> reduce(operator.add)",
        'r = sorted({row["s"] for row in rows})',
        'r = sorted(rows, key=operator.itemgetter("x"))[0]["d"].isoformat()',
        "double = x => x * 2\ntwice = f => x => f(f(x))\nr = twice(double)(1)",
        "fact = n => 1 if n < 2 else n * fact(n - 1)\nr = fact(5)",
        'r = (Path("a") / "b.csv").with_suffix(".txt").stem.upper()',
        'd = dict(zip(t.columns, (x for x in [1])))\nr = [f"{i + 1}. {k}" for i, k in enumerate(d.keys())]',
        "first = next((row for row in rows), None)\nr = first['s'].upper()",
        "pairs = list(enumerate(reversed(rows)))\nr = len(pairs)",
        "import collections\nc = collections.Counter(row['s'] for row in rows)\nr = c.most_common(1)[0][0].upper()",
        "r = [a + b for a, b in zip([1], [2])] + list(itertools.chain([1], [2]))",
        "import cfg\nr = t |> where(x > round(cfg.LIMIT, 2))",
    ],
)
def test_ordinary_code_is_pure(tmp_path, source):
    (tmp_path / "cfg.py").write_text("LIMIT = 1")
    node = last_node(tmp_path, source)
    assert (node.effect, node.changed_in_place) == (Effect.NONE, False), node.calls


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ('r = list({"a", "b"})', "depends on hashing"),
        ('r = seq {row["s"] for row in rows} |> head(1)', "depends on hashing"),
        ('r = [k for k in rows[0].keys() - ["x"]]', "depends on hashing"),
        ('r = hash("a")', "depends on hashing"),
        ('r = rows[0]["d"].strftime("%B")', "depends on the process's settings"),
        ("r = f\"{rows[0]['d']:%a}\"", "depends on the process's settings"),
        ("import time\nr = [t.height, time.timezone]", "depends on the process's settings"),
        ("r = rows |> map(d) |> map(d => d.today())", "reads the clock"),
        ('e = os.environ\nr = [e["HOME"], t.height]', "reads the environment"),
        ("r = t |> mutate(y = x.shuffle())", "is random"),
        ('r = [p.read_text() for p in [Path("a")]]', "looks at files"),
        ("r = rows |> map(print)", "prints"),
        ("add = rows.append\nr = add(1)", "changes add"),
        ('r = t.write_csv("a")', "calls Python (t.write_csv)"),
        ('r = [Path("a"), "a"][0].replace("b")', "calls Python (replace)"),
        ('r = [os, "a"][0].replace("a", "b")', "calls Python (replace)"),
        ('r = max(["a"], key=os.remove)', "calls Python (os.remove)"),
        ('r = max(["a"], **{"key": os.remove})', "calls Python (os.remove)"),
        ('fs = {}\nfs.update(go=os.remove)\nr = fs["go"]("a")', "calls Python (os.remove)"),
        ('r = (f => f("a"))(os.remove)', "calls Python (os.remove)"),
        ('go = lambda f=os.remove: f("a")\nr = go()', "calls Python (os.remove)"),
        ('it = itertools.starmap(os.remove, [["a"]])\nr = list(it)', "calls Python (os.remove)"),
        ('it = (os.remove(p) for p in ["a"])\nr = list(it)', "calls Python (os.remove)"),
        ('e = pl.col("s").map_elements(os.remove)\nr = t |> select(y = e)', "calls Python (os.remove)"),
        ("r = t |> mutate(y = os.getpid() + x)", "calls Python (os.getpid)"),
        ('r = abs(t.to_numpy()).tofile("a")', "calls Python (tofile)"),
        ('r = print(1, file=open("a", "w"))', "calls Python (open)"),
        ("r = functools.reduce(functools.reduce, [functools.reduce])", "calls Python"),
    ],
)
def test_effects_are_found_wherever_a_value_goes(tmp_path, source, reason):
    node = last_node(tmp_path, source)
    assert node.effect > Effect.NONE and node.calls.startswith(reason), node.calls


HELPERS = {
    "pure": "def same(x):\n    return x\ndef each(f, xs):\n    return [f(x) for x in xs]\n"
    "def count():\n    yield from range(5)\n",
    "keeper": "kept = []\ndef keep(x):\n    kept.append(x)\n    return kept\ndef bump():\n    kept[0].append(9)\n",
    "wild": "import os\nkept = []\ndef keep(x):\n    kept.append(x)\ndef fire():\n    return kept[0]()\n"
    "def size():\n    return len(kept[0])\ndef bump():\n    kept[0].append(9)\n",
}


@pytest.mark.parametrize(
    "source",
    [
        "xs = [[1]]\nys = list(xs)\nys[0].append(n)\nr = str(xs)",
        "xs = [[1]]\ndone = [x.append(n) for x in xs]\nr = str(xs)",
        "xs = [[1]]\ndone = seq xs |> map(_.append(n))\nr = str(xs)",
        'xs = [{"a": [1]}]\ndone = seq xs |> map(a.append(n))\nr = str(xs)',
        "xs = [1]\nys = seq xs\nys.append(n)\nr = str(xs)",
        "xs = [1]\nys = max([xs], key=len)\nys.append(n)\nr = str(xs)",
        "xs = [1]\nys = {}.setdefault(1, xs)\nys.append(n)\nr = str(xs)",
        "xs = [1]\nys = coalesce(None, xs)\nys.append(n)\nr = str(xs)",
        "xs = [1]\nys = xs if n else []\nys.append(n)\nr = str(xs)",
        "xs = [1]\nys = []\nys.append(xs)\nxs.append(n)\nr = str(ys)",
        "xs = [1]\nlist.append(xs, n)\nr = str(xs)",
        "xs = [1]\nadd = xs.append\nadd(n)\nr = str(xs)",
        "d = {}\nget = d.get\nd.update(a=n)\nr = get('a')",
        "d = {}\nvalues = d.values()\nd.update(a=n)\nr = list(values)",
        "xs = [1]\nadd = y => xs.append(y)\nadd(n)\nr = str(xs)",
        "add = (xs => y => [xs.append(y), len(xs), sum(xs)])([])\nadd(n)\nr = add(1)",
        "add = lambda y, xs=[]: [xs.append(y), sum(xs)]\nadd(n)\nr = add(1)",
        "it = iter([1, 2, 3])\nfirst = next(it)\nr = [n, *it]",
        "its = [iter([1, 2, 3])]\nfirst = next(its[0])\nr = [n, *its[0]]",
        "k = 1\nit = (x * k for x in [1, 2])\nk = n\nr = list(it)",
        "import itertools\nk = 1\nit = itertools.starmap(x => x * k, [[1]])\nk = n\nr = list(it)",
        "xs = [1]\nit = (x for x in xs)\nxs.append(n)\nr = list(it)",
        "import random\nrandom.seed(n)\na = random.random()\nr = random.random()",
        "import random\nxs = list(range(9))\nrandom.seed(n)\nrandom.shuffle(xs)\nr = str(xs)",
        't = df {"x": [1]}\nu = df t\nu.extend(df {"x": [n]})\nr = t["x"].sum()',
        't = df {"x": [1]}\nt.vstack(df {"x": [n]}, in_place=True)\nr = t["x"].sum()',
        's = (df {"x": [1, n, 0]})["x"]\ns.sort(in_place=True)\nr = s.to_list()',
        "import pure\nxs = [1]\nys = pure.same(xs)\nys.append(n)\nr = str(xs)",
        "import pure\nxs = [1]\npure.each(xs.append, [n])\nr = str(xs)",
        "import pure\nxs = [1]\npure.each(y => xs.append(y), [n])\nr = str(xs)",
        "import pure\nk = 1\nf = pure.same(x => x * k)\nk = n\nr = f(2)",
        "import pure\nit = pure.count()\na = next(it)\nr = [n, *it]",
        "import pure\nit = pure.count()\na = seq it |> head(2)\nr = [n, *it]",
        "import pure\nit = pure.count()\na = next(it)\nr = seq it |> head(n)",
        "import keeper\nxs = [n]\na = keeper.keep(xs)\nb = keeper.bump()\nr = str(xs)",
        "import keeper\na = keeper.keep(n)\nr = len(keeper.kept) + keeper.kept[0]",
        "import wild\nxs = [n]\na = wild.keep(xs)\nb = wild.bump()\nr = str(xs)",
        "import wild\nxs = []\nwild.keep(xs)\nxs.extend([0] * n)\nr = wild.size()",
        "import wild\nk = 1\nwild.keep(() => k)\nk = n\nr = wild.fire()",
        "import wild\nxs = []\nwild.keep(() => xs.append(n))\na = wild.fire()\nr = str(xs)",
        "import wild\nk = (seq [n] |> map(_ * 2))\nwild.keep(() => k[0])\nr = wild.fire()",
        "import wild\nwild.keep(() => k[0])\nk = (seq [n] |> map(_ * 2))\na = wild.fire()\nr = wild.fire()",
        "xs = [1]\nit = (y for y in (x * k for x in xs))\nk = n\nxs.append(2)\nr = list(it)",
        "d = dict(a=iter([1, 2, n]))\nx = next(d['a'])\nr = list(d['a'])",
        "it = iter([1, 2, n])\npairs = enumerate(it)\nx = next(it)\nr = list(pairs)",
        "xs = [[1]]\nd = dict(zip('a', xs))\nd['a'].append(n)\nr = str(xs)",
        "xs = [1]\nd = dict.fromkeys(iter('a'), xs)\nd['a'].append(n)\nr = str(xs)",
        'k = n\nr = eval("k + 1")',
    ],
)
def test_targeted_and_cached_runs_equal_plain_execution(tmp_path, source):
    for name, text in HELPERS.items():
        (tmp_path / f"{name}.py").write_text(text)
    for run, n in enumerate([2, 2, 3, 2]):
        for name, text in HELPERS.items():  # so that it is imported afresh
            (tmp_path / f"{name}.py").write_text(f"{text}# {run} planned")
        (tmp_path / "p.ply").write_text(f"param n = {n}\n{source}\nr")
        planned = Pipeline.load(tmp_path / "p.ply").run(["r"])["r"]
        for name, text in HELPERS.items():
            (tmp_path / f"{name}.py").write_text(f"{text}# {run} plain")
        assert planned == run_file(tmp_path / "p.ply").result


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("import math\nRATE = 2\ndef f(id):\n    print(id)\n    return math.floor(id) * RATE", values.HELPER),
        ("import polars as pl\ndef f(t):\n    return t.filter(pl.col('x') > 0)", values.HELPER),
        ("import other\ndef f():\n    return other.g()", values.HELPER),
        ("def f(xs):\n    xs.append(1)", values.HELPER | values.CHANGER),
        ("n = 0\ndef f():\n    global n\n    n = 1", values.HELPER | values.CHANGER),
        ("def f(open): pass\ndef g():\n    open('a')", values.UNKNOWN),
        ("def f(t):\n    t.write_csv('a')", values.UNKNOWN),
        ("def f(t):\n    getattr(t, 'write_csv')('a')", values.UNKNOWN),
        ("def f():\n    import os", values.UNKNOWN),
        ("from polars import read_csv", values.UNKNOWN),
        ("from math import *", values.UNKNOWN),
        ("import json\nf = json.codecs.open", values.UNKNOWN),
        ("import other\nf = other.json.load", values.UNKNOWN),
        ("f = __builtins__['open']", values.UNKNOWN),
        ("f = ().__class__", values.UNKNOWN),
        ("def f(d):\n    return d.timestamp()", values.UNKNOWN),
        ("import wild", values.UNKNOWN),
        ("def f(:", values.UNKNOWN),
    ],
)
def test_which_helpers_are_self_contained(text, kinds):
    files = {"h": text.encode(), "other": b"import json\ndef g(): pass", "wild": b"import os"}
    assert local_modules(["h"], files.get)["h"] == kinds


def test_a_helper_that_unknown_code_imports_is_unknown():
    assert local_modules(["h", "wild"], {"h": b"RATE = 1", "wild": b"import h, os"}.get)["h"] == values.UNKNOWN


def test_every_listed_member_exists():
    for dotted in safe.LIBRARY.keys() - {"operator.itemgetter()", "itertools.batched"}:
        assert pkgutil.resolve_name(dotted) is not None


def test_no_type_has_an_unlisted_method_by_a_name_that_another_lists():
    column, table = pl.col("x"), pl.DataFrame({"x": [1]})
    spaces = [getattr(column, name) for name in ("arr", "bin", "cat", "dt", "list", "name", "str", "struct")]
    examples = {
        values.SCALAR: [datetime.datetime, decimal.Decimal, re.Pattern, re.Match],
        values.CONTAINER: [list, collections.deque, collections.Counter, collections.OrderedDict],
        values.SET: [set],
        values.PATH: [pathlib.Path],
        values.TABLE: [table, table.lazy(), table.group_by("x")],
        values.SERIES: [table["x"]],
        values.EXPRESSION: [column, *spaces],
    }
    listed = {name for methods in safe.METHODS.values() for name in methods}
    found = {
        name
        for kind, objects in examples.items()
        for each in objects
        for name in listed.intersection(dir(each))
        if not safe.methods(kind, name)
    }
    assert not found, " ".join(sorted(found))


@pytest.mark.parametrize(
    "line",
    [
        "v{i} = x => v{j}(x) + v{j}(x)",
        "v{i} = [v{j}]",
        "v{i} = (x for x in v{j})",
        "v{i} = os.stat(x => x + v{j})",
        'v{i} = os.stat(read_csv("{i}.csv") |> write_csv("o{i}.csv"), v{j})',
    ],
)
def test_edges_stay_linear(tmp_path, line):
    lines = [line.format(i=i + 1, j=i) for i in range(1200)]
    (tmp_path / "p.ply").write_text("\n".join(["import os", "v0 = x => x", *lines, "r = v1200(1)"]))
    graph = load(tmp_path / "p.ply").graph
    assert (
        sum(
            len(needs) + len(node.after) + len(node.follows)
            for node, needs in zip(graph.nodes, graph.needs, strict=True)
        )
        < 8000
    )
