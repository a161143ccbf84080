"""Run, change one thing, run again, and see what ran and why."""

import os
import subprocess
import sys

import pytest

from pyplyne import run_file

SALES = """
param limit = 1
sales = read_csv("sales.csv")
large = sales |> where(x > limit)
total = large |> summarize(s = sum(x)) |> write_csv("total.csv")
count = sales |> summarize(n = count()) |> write_csv("count.csv")
"""


@pytest.fixture
def sales(project):
    project.write(SALES, sales_csv="x\n1\n2\n3\n")
    assert set(project.run().ran.values()) == {"first run"}
    return project


def reasons(project, *arguments):
    """Those of a real run, which a dry run must have foretold."""
    foretold = project.run("--dry-run", *arguments).ran
    done = project.run(*arguments)
    assert done.ran == foretold
    assert all(reason in done.stderr for reason in done.ran.values())
    return done.ran


def test_nothing_changed(sales):
    before = os.stat(sales.folder / "total.csv")
    sales.write(sales_csv="x\n1\n2\n3\n")
    assert reasons(sales) == {}
    assert os.stat(sales.folder / "total.csv").st_mtime_ns == before.st_mtime_ns


def test_an_input_changed(sales):
    sales.write(sales_csv="x\n1\n2\n4\n")
    assert reasons(sales) == dict.fromkeys(["sales", "large", "total", "count"], "sales.csv changed")


def test_a_parameter_changed(sales):
    changed = dict.fromkeys(["limit", "large", "total"], "limit: 1 -> 2")
    assert reasons(sales, "-p", "limit=2") == changed | {"sales": "needed by large"}
    assert sales.read("total.csv") == "s\n3\n"
    sales.run()
    assert sales.read("total.csv") == "s\n5\n"


def test_code_changed(sales):
    sales.edit("n = count()", "rows = count()")
    assert reasons(sales) == {"sales": "needed by count", "count": "code changed"}


def test_an_output_was_lost_or_edited(sales):
    (sales.folder / "count.csv").unlink()
    assert reasons(sales)["count"] == "count.csv is missing"
    sales.write(count_csv="n\n9\n")
    assert reasons(sales)["count"] == "count.csv was edited"
    assert sales.read("count.csv") == "n\n3\n"


def test_small_results_are_stored(sales):
    done = sales.run("-t", "total", "--format", "csv")
    assert (done.stdout, done.ran) == ("s\n5\n", {})


def test_force_and_no_cache(sales):
    assert set(reasons(sales, "--force").values()) == {"forced"}
    sales.write(sales_csv="x\n7\n")
    assert set(reasons(sales, "--no-cache").values()) == {"the cache is off"}
    assert reasons(sales)["sales"] == "sales.csv changed"


def test_an_up_to_date_run_loads_neither_polars_nor_the_parser(sales):
    code = (
        "import sys, pyplyne; pyplyne.Pipeline('p.ply').run('total.csv'); print({'polars', 'lark'} & set(sys.modules))"
    )
    runs = [
        subprocess.run([sys.executable, "-c", code], cwd=sales.folder, capture_output=True, text=True) for _ in "12"
    ]
    assert runs[1].stdout == "set()\n", runs[1].stderr


def test_python_always_runs_and_an_unchanged_value_stops_there(project):
    source = """
        import fees
        sales = read_csv("sales.csv")
        fee = fees.fee()
        net = sales |> mutate(x = x - fee) |> write_csv("net.csv")
    """
    project.write(source, sales_csv="x\n5\n", fees_py="def fee(): return 1")
    project.run()
    assert project.run().ran == {"fee": "calls Python (fees.fee)"}
    project.write(fees_py="def fee(): return 2")
    assert project.run().ran["net"] == "fee changed"
    assert project.read("net.csv") == "x\n3\n"


def test_an_unchanged_file_between_nodes_stops_there(project):
    source = (
        'read_csv("a.csv") |> summarize(m = max(x)) |> write_csv("m.csv")\nr = read_csv("m.csv") |> write_csv("r.csv")'
    )
    project.write(source, a_csv="x\n1\n9\n")
    project.run()
    project.write(a_csv="x\n2\n9\n")
    assert project.run().ran == {"m.csv": "a.csv changed"}


def test_a_table_from_python_is_known_by_its_contents(project):
    source = 'import api\nt = df api.rows() |> where(x > 0)\nr = t |> summarize(s = sum(x)) |> write_csv("r.csv")'
    project.write(source, api_py="def rows(): return [{'x': 1}]")
    project.run()
    assert list(project.run().ran) == ["t"]
    project.write(api_py="def rows(): return [{'x': 2}]")
    project.run()
    assert project.read("r.csv") == "s\n2\n"


def test_a_cached_model_may_be_used_by_later_python(project):
    model = "class Model:\n    def predict(self): return 4\ndef fit(n): return Model()"
    project.write("import ml\nmodel = cache ml.fit(3)\nr = model.predict()", ml_py=model)
    assert project.value("r") == 4
    assert list(project.run().ran) == ["r"]


def test_the_environment_is_an_input_and_its_secrets_are_not_stored(project):
    project.write('r = df {"x": [1]} |> mutate(token = env("API_TOKEN"))')
    for token in ("first-secret", "other-secret"):
        assert token in project.run("-t", "r", "--format", "csv", env={"API_TOKEN": token}).stdout
    stored = b"".join(path.read_bytes() for path in (project.folder / ".pyplyne").rglob("*") if path.is_file())
    assert b"-secret" not in stored


def test_a_cached_check_still_warns(project):
    project.write('df {"x": [-1]} |> check(x > 0, "negative", warn=True) |> write_csv("a.csv")')
    project.run()
    done = project.run()
    assert done.ran == {} and "negative" in done.stderr


def test_an_input_that_changes_during_the_run_is_not_recorded(project):
    source = 'import h\nt = read_csv("a.csv")\nh.bump()\nt |> write_csv("out.csv")'
    project.write(source, a_csv="x\n1\n", h_py="def bump(): open('a.csv', 'a').write('2\\n')")
    project.run()
    assert project.read("out.csv") == "x\n1\n"
    project.run()
    assert project.read("out.csv") == "x\n1\n2\n"


PATH = "from pathlib import Path\n"
TABLE = 'read_csv("a.csv")'


@pytest.mark.parametrize(
    ("source", "change"),
    [
        (PATH + 'base = Path("a.csv")\nr = [p.read_text() for p in [base]]', {"a_csv": "x\n2\n"}),
        (PATH + 'r = seq [Path("a.csv")] |> map(_.read_text())', {"a_csv": "x\n2\n"}),
        (PATH + 'read = p => p.read_text()\nr = read(Path("a.csv"))', {"a_csv": "x\n2\n"}),
        ('import h\nr = cache h.load("a.csv")', {"a_csv": "x\n2\n"}),
        (f"import h\nt = {TABLE}\nh.fix(t)\nr = t |> summarize(s = sum(x))", {"h_py": "def fix(t): t[0, 'x'] = 8"}),
        ('import h\nt = df {"x": [1]}\na = t |> head(1)\nh.fix(t)\nr = a |> head(1)', ("r = a |> head(1)", "r = a")),
        (f"import h\nr = {TABLE} |> mutate(y = h.LIMIT)", {"h_py": "LIMIT = 2"}),
        (f'from os import environ\nr = {TABLE} |> mutate(e = environ["R"])', "R"),
        ('g = (f, x) => f(x).read()\nr = g(open, "a.csv")', {"a_csv": "x\n2\n"}),
        ('d = {"f": print}\nr = d["f"]("y")', {}),
        ('names = {"in": "a.csv"}\nr = read_csv([names["in"]])', {"a_csv": "x\n2\n"}),
        ('names = ["b.csv"]\nnames.insert(0, "a.csv")\nr = read_csv(names[0])', {"a_csv": "x\n2\n"}),
        (f"t = {TABLE}\nw = t\nt.extend(t * 2)\nr = w |> head(9)", ("* 2", "* 3")),
        (f"t = {TABLE}\nl = [t]\nl[0].extend(t * 2)\nr = t |> head(9)", ("* 2", "* 3")),
        ("import decimal\ndecimal.setcontext(decimal.Context(3))\nr = decimal.Decimal(1) / 3", ("(3)", "(28)")),
        ("xs = [1]\nlist.append(xs, 2)\nr = sum(xs)", ("xs, 2", "xs, 5")),
        ("xs = [1]\nadd = xs.append\nadd(2)\nr = sum(xs)", ("add(2)", "add(5)")),
        ('import re\ng = re.finditer("a", "aa")\na = len(list(g))\nr = len(list(g))', ("r = ", "r = 0 + ")),
        ("g = (() => iter([1]))()\na = list(g)\nr = list(g)", ("r = ", "r = [] + ")),
        ('from collections import defaultdict\nd = defaultdict(int)\nx = d["a"]\nr = len(d)', ("r = ", "r = 0 + ")),
    ],
)
def test_hidden_dependencies_never_leave_a_stale_result(project, monkeypatch, source, change):
    helper = "LIMIT = 1\ndef load(path): return open(path).read()\ndef fix(t): t[0, 'x'] = 7"
    project.write(source + "\nprint(r)", a_csv="x\n1\n", h_py=helper)
    monkeypatch.setenv("R", "a")
    monkeypatch.chdir(project.folder)
    project.run()
    if isinstance(change, dict):
        project.write(**change)
    elif isinstance(change, tuple):
        project.edit(*change)
    else:
        monkeypatch.setenv(change, "b")
    assert project.run().stdout == run_file("p.ply").stdout


def test_a_sample_whose_seed_is_none_is_drawn_again(project):
    project.write('s = None\nr = df {"x": list(range(9999))} |> sample(9, seed=s)')
    assert project.value("r") != project.value("r")


def test_a_helpers_unchanged_constant_and_a_cached_call_leave_readers_cached(project):
    source = 'import h\nf = x => h.g(x)\nm = cache f(1)\ndf {"x": [m]} |> where(x > h.LIMIT) |> write_csv("o.csv")'
    project.write(source, h_py="LIMIT = 0\ndef g(x): return x")
    project.run()
    assert project.run().ran == {}


def test_a_clock_under_another_name_is_still_read(project):
    project.write("from datetime import datetime\nclock = datetime.now\nr = clock()")
    assert project.value("r") != project.value("r")


def test_paths_from_a_literal_dict_are_known(project):
    project.write('at = {"in": "a.csv", "out": "o.csv"}\nread_csv(at["in"]) |> write_csv(at["out"])', a_csv="x\n1\n")
    project.run()
    assert project.run().statuses == {"at": "cached", "o.csv": "cached"}


def test_parse_date_reads_the_files_text_wherever_the_table_has_been(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write('t = read_csv("d.csv")\nr = t |> select(p = parse_date(e, "%y/%m/%d"))', d_csv="e\n13/04/12\n")
    expected = [{"p": "2013-04-12"}]
    project.value("t")
    assert project.value("r") == project.value("r", "--no-cache") == expected
    project.edit("\nr =", "\nprint(t)\nr =")
    project.edit('d"))', 'd"))\nprint(r.item())')
    assert project.run("--no-cache").stdout.endswith("2013-04-12\n") and run_file("p.ply").stdout.endswith(
        "2013-04-12\n"
    )


def test_reading_a_value_that_python_might_change_is_cached_by_its_contents(project):
    source = 'import json\nc = json.load(open("c.json"))\ndf {"x": [c["n"]]} |> write_csv("o.csv")\nn = c.get("n")'
    project.write(source, c_json='{"n": 1}')
    project.run()
    assert project.run().statuses["o.csv"] == "cached"
    project.write(c_json='{"n": 2}')
    project.run()
    assert project.read("o.csv") == "x\n2\n"


@pytest.mark.parametrize("archive", ['os.remove("a.csv")', "h.archive()"])
def test_a_large_input_may_be_archived_after_it_is_read(project, sizes, archive):
    source = f'import os\nimport h\nt = read_csv("a.csv")\n{archive}\nt |> head(1) |> write_csv("o.csv")'
    project.write(source, h_py="import os\ndef archive(): os.remove('a.csv')")
    for edit, status in [("head(1)", "ran"), ("head(1)", "cached"), ("head(2)", "ran")]:
        project.write(source.replace("head(1)", edit), a_csv="x\n1\n2\n")
        assert project.run().statuses["o.csv"] == status
    assert project.read("o.csv") == "x\n1\n2\n"
