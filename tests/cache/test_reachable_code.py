import os
import subprocess
import sys
from importlib import import_module

import pytest

from pyplyne.cache.code import CodeDigests
from pyplyne.runner import imports

UNUSED = "\ndef unused(): return 'A'\nUNUSED = ['A']\n"

# Each has a 1 that `f` can reach. Text after `---` is the module g.
REACHED = {
    "a helper": "def a(): return 1\ndef f(): return a()",
    "a constant": "K = {'k': (1, {'x', 'y'})}\ndef f(): return [K for _ in 'ab']",
    "mutual recursion": "def a(n): return f(n - 1)\ndef f(n): return n and a(n)",
    "a default": "def f(x=1): return x",
    "a keyword default": "def f(*, x=lambda: 1): return x()",
    "a closure": "def make(n): return lambda: n\nf = make(1)",
    "a decorator": "def d(g): return lambda: g() + 1\n@d\ndef f(): return 0",
    "under a decorator": "import contextlib\n@contextlib.contextmanager\ndef f(): yield 1",
    "under a memo": "import functools\n@functools.cache\ndef f(): return 1",
    "a partial": "import functools\nf = functools.partial(max, 1)",
    "a dispatch": "import functools\n@functools.singledispatch\ndef f(x): pass\nf.register(int, lambda x: 1)",
    "a table of lambdas": "T = {'a': lambda: 1, 'b': lambda: 2}\ndef f(): return T['a']()",
    "a function's attribute": "def f(): return f.k\nf.k = 1",
    "a base's method": "class A:\n def m(self): return 1\nclass B(A): pass\ndef f(): return B().m()",
    "a property": "class A:\n @property\n def p(self): return 1\nf = A()",
    "a class method": "import abc\nclass A(abc.ABC):\n @classmethod\n def m(c): return 1\nf = A.m",
    "a dataclass": "import dataclasses\n@dataclasses.dataclass\nclass f:\n k: int = 1",
    "a named tuple": "import typing\nclass f(typing.NamedTuple):\n k: int = 1",
    "a class named by its address": "class f: k = 1\nf.ref = f'f:{id(f)}'",
    "an enum": "import enum\nclass E(enum.Enum):\n X = 1\ndef f(): return E.X",
    "an instance": "class A:\n __slots__ = ('k', 'me')\no = A(); o.k = 1; o.me = o\ndef f(): return o",
    "an array": "import numpy as np\nW = np.array([[1, 5], [6, 7]]).T\ndef f(): return np.sum(W)",
    "a frame": "import polars as pl\nT = pl.DataFrame({'x': [1]})\ndef f(): return T",
    "a pattern": "import re\nP = re.compile('a{1}')\ndef f(): return P",
    "beside a lock and a log": "import logging, threading\nfrom random import shuffle\nfrom sys import stderr\n"
    "L = threading.Lock(), logging.getLogger('x'), stderr, shuffle\ndef f(): return L, 1",
    "another module": "import g\ndef f(): return g.a()\n---\ndef a(): return 1",
    "an imported name": "from g import a\ndef f(): return a()\n---\nK = 1\ndef a(): return K",
    "an import inside": "def f():\n import g as x\n return x.a()\n---\ndef a(): return 1",
    "a name imported inside": "def f():\n from g import a\n return a()\n---\ndef a(): return 1",
    "a name in text": "K = 1\ndef f(t): return t.query('a > @K')",
    "a name in a variable's text": "K = 1\nQ = {'q': 'from K'}\ndef f(t): return t.sql(Q['q'])",
    "a patched library": "import sched\ndef m(): return 1\nsched.m = m\ndef f(): pass",
    "a setting": "import re\nre.compile('a1')\ndef f(): pass",
    "a registered class": "import pytest\n@pytest.mark.filterwarnings('error')\n"
    "class A:\n def m(s): return 1\ndef f(): pass",
    "another module's setup": "import g\ndef f(): pass\n---\nimport sched\nsched.k = 1",
}
WHOLE = {
    "a subclass": "class A:\n @classmethod\n def m(c): return c.__subclasses__()\nclass B(A): k = 1\nf = A.m",
    "getattr": "import g\ndef f(n): return getattr(g, n)\n---\ndef a(): return 1",
    "a module's dict": "import g\ndef f(n): return g.__dict__[n]\n---\ndef a(): return 1",
    "globals": "def a(): return 1\ndef f(n): return globals()[n]",
    "eval": "K = 1\ndef f(): return eval('K')",
    "import_module": "import importlib\ndef f(n): return importlib.import_module(n)\n---\nK = 1",
    "a connection": "import sqlite3\nC = sqlite3.connect(':memory:', 1)\ndef f(): return C",
    "an import that fails": "def f():\n import g\n---\nraise ValueError(1)",
}


@pytest.fixture
def reach(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def of(text, then=lambda module: None):
        for name, part in zip(("h.py", "g.py"), text.split("\n---\n"), strict=False):
            (tmp_path / name).write_text(part)
        with imports.beside(str(tmp_path)):
            then(module := import_module("h"))
            return CodeDigests(str(tmp_path), imports.loaded).of([module.f])

    return of


@pytest.mark.parametrize("text", (REACHED | WHOLE).values(), ids=REACHED | WHOLE)
def test_what_can_be_reached_counts(reach, text):
    first, again, edited = (reach(each).digest for each in (text, text, text.replace("1", "3")))
    assert first and edited
    assert first == again != edited


@pytest.mark.parametrize("text", REACHED.values(), ids=REACHED)
def test_comments_positions_and_other_functions_do_not_count(reach, text):
    moved = "# top\n\n" + text.replace("\n", "  # why\n\n").replace("---  # why", "---").replace("\n\n---", "\n---")
    assert reach(text + UNUSED).digest == reach(moved + UNUSED.replace("A", "B")).digest


def test_digests_are_the_same_in_another_process(tmp_path):
    for number, text in enumerate(text for text in REACHED.values() if "---" not in text):
        (tmp_path / f"m{number}.py").write_text(text)
    code = (
        "import glob; from pyplyne.cache.code import CodeDigests\n"
        "for file in sorted(glob.glob('m*.py')): print(CodeDigests('.', {}).of([__import__(file[:-3]).f]).digest)"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second
    assert b"None" not in first


def test_it_is_of_the_code_and_variables_in_memory(reach, tmp_path):
    text = "K = [1]\ndef f(): return K"
    before = reach(text).digest
    assert reach(text, lambda module: (tmp_path / "h.py").write_text("def f(): pass")).digest == before
    assert reach(text, lambda module: module.K.append(2)).digest != before


def test_an_environment_variable_that_the_code_names_counts(reach, monkeypatch):
    text = "import os\nNAME = 'PLY_RATE'\ndef f(): return os.environ.get(NAME)"
    unset = reach(text).digest
    monkeypatch.setenv("PLY_OTHER", "1")
    assert reach(text).digest == unset
    monkeypatch.setenv("PLY_RATE", "1")
    assert reach(text).digest != unset


def test_a_database_that_a_module_keeps_open_counts(reach):
    text = "import sqlite3\nC = sqlite3.connect('x.db')\ndef f(): return C"
    assert reach(text).digest != reach(text, lambda module: module.C.execute("create table t (x)")).digest


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("f = (x for x in [1])", "a generator can't be compared"),
        ("import sqlite3\ndef f():\n global C\n C = sqlite3.connect('')\n return C\nf()", "h.C: a Connection"),
        ("f = []\nfor _ in range(5000): f = [f]", "nested too deeply"),
    ],
)
def test_what_cannot_be_compared_has_no_digest(reach, text, doubt):
    code = reach(text)
    assert code.digest is None
    assert doubt in code.doubt


def test_the_memos_that_it_reaches_can_be_cleared(reach):
    code = reach("import functools\n@functools.cache\ndef a(): return 1\ndef f(): return a()\nf()")
    assert [memo.cache_info().currsize for memo in code.memos] == [1]
    code.clear_memos()
    assert code.memos[0].cache_info().currsize == 0
