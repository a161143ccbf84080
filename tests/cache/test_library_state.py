"""What one call leaves in a library, and a later one finds there. Each run is a process of its own."""

import os
import subprocess
import sys

import pytest

from tests.project import write

# For each: what the helpers import, how one sets the state to `n`, and what the other then gives.
RESTORED = {
    "decimal": ("import decimal", "decimal.getcontext().prec = n", "decimal.Decimal(1) / 3"),
    "numpy": ("import numpy as np", "np.set_printoptions(precision=n)", "np.array([1 / 3])"),
    "pandas": ("import pandas as pd", "pd.options.display.precision = n", "pd.Series([1 / 3])"),
    "matplotlib": (
        "import matplotlib as m",
        "m.rcParams['font.serif'].insert(0, str(n))",
        "m.rcParams['font.serif'][0]",
    ),
    "pyplot": ("import matplotlib.pyplot as plt", "plt.rcParams['font.size'] = n", "plt.rcParams['font.size']"),
    "polars": ("import polars as pl", "pl.Config.set_float_precision(n)", "pl.Series([1 / 3])"),
    "a limit": ("import sys", "sys.setrecursionlimit(n * 1000)", "sys.getrecursionlimit()"),
}
REPEATED = {
    "putenv": ("import os", "os.putenv('PLY_N', str(n))", "os.popen('echo $PLY_N').read()"),
    "a list": ("import sys", "sys.path.append(f'/none/{n}')", "[p for p in sys.path if '/none/' in p]"),
    "a setter": ("import calendar", "calendar.setfirstweekday(n)", "calendar.weekheader(2)"),
    "a result that is kept": ("import calendar", "return calendar.setfirstweekday(n)", "calendar.weekheader(2)"),
    "a patch": ("import string", "string.capwords = lambda s: s * n", "string.capwords('-')"),
    "a package": ("from conf import settings", "settings.choose(n)", "settings.chosen()"),
    "an alias": ("import conf.settings as s", "own = s.current(); own.n = n", "s.chosen()"),
    "a registry": (
        "import matplotlib as m",
        "m.colormaps.register(m.colormaps['jet'].resampled(n), name='own')",
        "m.colormaps['own'].N",
    ),
    "a native registry": (
        "import sqlite3",
        "sqlite3.register_adapter(range, lambda _: n)",
        "sqlite3.connect('').execute('select ?', [range(1)]).fetchone()",
    ),
    "duckdb": (
        "import duckdb",
        "duckdb.sql(f'create table t as select {n} as n')",
        "duckdb.sql('from t').fetchall()",
    ),
}
PACKAGE = """import types
_now = types.SimpleNamespace(n=0)
def current(): return _now
def choose(n): current().n = n
def chosen(): return _now.n
"""


def program(folder, imports, change, use, *, call="cache h.change(n)", inside=False):
    top, own = ("", f"{imports}; ") if inside else (imports, "")
    helper = f"{top}\ndef change(n): {own}print('change'); {change}\ndef use(tag): {own}return tag + str({use})\n"
    source = f"import h\nparam n = 3\nparam tag = 'a'\na = {call}\nprint([cache h.use(tag + t) for t in 'xy'])\n"
    installed = {"site-packages/conf/__init__.py": "", "site-packages/conf/settings.py": PACKAGE}
    write(folder, {"h.py": helper, "p.ply": source} | installed)


@pytest.fixture
def run(cli, tmp_path):
    def once(*arguments):
        done = cli("run", "p.ply", *arguments, env={"PYTHONPATH": str(tmp_path / "site-packages")})
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return once


@pytest.mark.parametrize("name", RESTORED | REPEATED)
def test_a_later_call_finds_what_an_earlier_one_left(tmp_path, run, name):
    program(tmp_path, *(RESTORED | REPEATED)[name], inside=name in ("numpy", "pyplot", "a setter", "a package"))
    three, five = run()[-1], run("-p", "n=5", "--no-cache")[-1]
    assert three != five
    assert run("-p", "n=5", "-j", "2")[-1] == five
    *printed, edited = run("-p", "n=5", "-p", "tag=b")
    assert edited == five.replace("'ax", "'bx").replace("'ay", "'by").replace('"ax', '"bx').replace('"ay', '"by')
    assert printed == ([] if name in RESTORED else ["change"])


@pytest.mark.parametrize("name", ["decimal", "a setter"])
@pytest.mark.parametrize("call", ["h.change(n)", "[h.change(n), cache h.use('z')]"])
def test_and_what_uncached_python_left(tmp_path, run, name, call):
    program(tmp_path, *(RESTORED | REPEATED)[name], call=call)
    (tmp_path / "p.ply").write_text((tmp_path / "p.ply").read_text() + "print(a)")
    assert run() != run("-p", "n=5", "-j", "2") == run("-p", "n=5", "--no-cache")


def test_and_what_a_library_s_own_function_left(tmp_path, run):
    program(tmp_path, *REPEATED["a setter"], call="1\nimport calendar\ncache calendar.setfirstweekday(n)")
    assert run() != run("-p", "n=5") == run("-p", "n=5", "--no-cache")


def test_items_that_each_set_an_option_are_stored_and_run_side_by_side(tmp_path, run):
    helper = "import decimal, os\ndef f(i):\n print('ran', i)\n decimal.getcontext().prec = 4\n return os.getpid()"
    source = "import h\nparam n = 8\npids = [cache h.f(i) for i in range(n)]\nprint(len(set(pids)))"
    write(tmp_path, {"h.py": helper, "p.ply": source})
    assert int(run("-j", "2")[-1]) > 1
    assert run("-j", "2")[:-1] == []
    assert run("-p", "n=10", "-j", "2")[:-1] == ["ran 8", "ran 9"]


def test_a_library_s_own_caches_and_output_are_no_change(tmp_path, run):
    lines = [
        "logging.getLogger('x').info('hi'); logging.warning('w'); warnings.filterwarnings('ignore')",
        "json.dump({'a': i}, open(f'{i}.json', 'w')); shutil.copy(f'{i}.json', f'{i}.bak')",
        "sys.stderr.write('.'); time.sleep(0); fnmatch.fnmatch('a', f'*{i}'); gc.collect()",
        "duckdb.sql(f\"copy (select {i}) to '{i}.csv'\"); pathlib.Path(f'{i}.txt').write_text('a')",
        "print('ran')",
    ]
    imports = "import duckdb, fnmatch, gc, json, logging, pathlib, shutil, sys, time, warnings"
    helper = f"{imports}\ndef f(i):\n " + "\n ".join(lines)
    write(tmp_path, {"h.py": helper, "p.ply": "import h\nparam n = 2\n[cache h.f(i) for i in range(n)]"})
    assert run() == ["ran"] * 2
    assert run("-p", "n=3") == ["ran"]


PLOTS = """import matplotlib.pyplot as plt
def draw(n): plt.plot([0, n]); return n
def save(name): plt.savefig(f'{name}.png', bbox_inches='tight')
def forgetful(n): print('ran'); draw(n); save(n)
def clearing(n): plt.figure(figsize=(n, 1)); forgetful(n); plt.clf()
def returning(n): print('ran'); draw(n); return plt.gcf()
"""


@pytest.mark.parametrize("saver", ["cache h.save('a')", "h.save('a')"])
def test_an_unsaved_figure_is_drawn_again_for_the_call_that_saves_it(tmp_path, run, saver):
    write(tmp_path, {"h.py": PLOTS, "p.ply": f"import h\nn = [cache h.draw(n) for n in [1, 2]]\n{saver}"})
    images = set()
    for options in (["-j", "2"], [], ["--no-cache"]):
        run(*options)
        images.add((tmp_path / "a.png").read_bytes())
        os.remove(tmp_path / "a.png")
    assert len(images) == 1


def test_a_saved_figure_is_closed_and_its_call_stored(tmp_path, run):
    source = (
        "import h\nparam n = 1\ncache h.clearing(n)\n[cache h.forgetful(n) for n in [3, 4]]\nf = cache h.returning(1)"
    )
    write(tmp_path, {"h.py": PLOTS, "p.ply": source})
    assert run("-j", "2") == ["ran"] * 4
    assert run("-p", "n=2") == ["ran"]
    image = (tmp_path / "4.png").read_bytes()
    run("-p", "n=2", "--no-cache")
    assert (tmp_path / "4.png").read_bytes() == image


@pytest.mark.parametrize("connect", ["duckdb.connect()", "sqlite3.connect(':memory:')"])
@pytest.mark.parametrize("load", ["cache h.load(n)", "done = h.load(n)", "c = cache h.connect()\ncache h.load(n, c)"])
def test_what_a_connection_holds_in_memory_counts(tmp_path, run, connect, load):
    helper = f"""import {connect.partition(".")[0]}
def connect(): return {connect}
con = connect()
def load(n, c=None): (c or con).execute(f'create table t as select {{n}} as n')
def total(k, c=None): return (c or con).execute('select sum(n) from t').fetchone()[0] * k
"""
    given = "k, c" if "connect" in load else "k"
    source = f"import h\nparam n = 1\nparam k = 1\n{load}\nprint(cache h.total({given}))"
    write(tmp_path, {"h.py": helper, "p.ply": source})
    assert run() + run("-p", "n=2") + run("-p", "n=2", "-p", "k=5", "-j", "2") == ["1", "2", "10"]


def test_a_target_still_brings_in_a_call_that_found_its_option_set_already(tmp_path, run):
    program(tmp_path, *RESTORED["decimal"])
    write(tmp_path, {"p.ply": "import h\na = cache h.change(2)\nb = cache h.use('')"})
    script = "import pyplyne; p = pyplyne.Pipeline.load('p.ply'); p.run(['b']); p.run(['b'])"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert run("-t", "b")[-1] == "0.33"


def test_a_library_s_own_worker_processes_leave_no_outputs(tmp_path, run):
    helper = "import joblib\ndef f(i): print('ran'); return joblib.Parallel(2)(joblib.delayed(abs)(n) for n in [i, 2])"
    write(tmp_path, {"h.py": helper, "p.ply": "import h\nr = [cache h.f(i) for i in [1, 2]]"})
    assert (run(), run()) == (["ran"] * 2, [])


def test_a_watched_module_may_load_while_a_library_is_half_imported(tmp_path, run):
    helper = "def f():\n import pandas, dateutil.parser\n return dateutil.parser.parse('2024-01-02').day == 2"
    write(tmp_path, {"h.py": helper, "p.ply": "import h\nprint(cache h.f())"})
    assert run() == ["True"]
