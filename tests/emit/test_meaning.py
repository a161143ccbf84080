"""Programs that lean on the corners of the translation, and generated ones, mean the same as Python."""

import ast
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyplyne.diagnostics import CompileError
from pyplyne.emit import to_python
from pyplyne.emit.comments import CommentQueue
from pyplyne.emit.printer import PythonPrinter
from pyplyne.source import Source
from pyplyne.syntax import comments
from tests.emit.running import compare
from tests.syntax.programs import programs, python_expressions
from tests.syntax.test_properties import python_reading

SETTING = """\
import math
import polars as pl
param limit = 2
param rate = 0.06
param flag = True
nothing = None
unknown = [3][0]
double = x => x * 2
vip = df {"n": [1, 3]}
t = df {"n": [1, 2, 3, None], "x": [0.5, float("nan"), 0.0, 2.0],
    "s": ["a", "bb", "3", None], "ok": [True, False, None, True]}
  |> mutate(d = decimal(n, 2) * 0.07)
rows = seq [{"n": 1, "s": "a", "unit price": 2}, {"n": 3, "ok": True}]
"""
CORNERS = [
    "t |> where(n > 1 and s != 'a' or not ok, x < 2)",
    "t |> where(n is not None and n < 3) |> where(not (s == 'a'))",
    "t |> where(s.str.contains('^[ab]'), not n.is_in([1, None]), 'bb' in s.split(',')) |> mutate(a = n.alias('z'))",
    "t |> where(s.isdigit() and int(s) > 2)",
    "t |> where(d == rate + 0.01, d == 0.06 + 0.01)",
    "t |> where(nothing is None or n == nothing, flag and n > 1, nothing or ok)",
    "t |> where(n in vip['n'], n not in [2, None], 1 <= n <= unknown, 'a' in s or n.is_in([3]))",
    "t |> mutate(`unit price` = 1, `by` = n, `class` = s, a = [n, 2], b = {'k': n})",
    "t |> mutate(a = f'{{{n:>3}}} {s!r}' + f'{limit}')",
    "t |> mutate(a = 'lo' if n < 2 else 'hi' if n > 2 else None, b = n if flag else 0, c = 1 if unknown else n)",
    "t |> mutate(a = double(n), b = double(2) + n, c = math.sqrt(4) * n, e = n.cast(float), f = pl.lit(1) / 0)",
    "t |> mutate(a = pl.when(n > 1).then(1).otherwise(0), b = pl.col('n').rank(), c = sum([1, 2]), e = max(1, limit))",
    "t |> mutate(a = coalesce(*[n * k for k in [1, 2]]), b = s[:1], c = '{}!'.format(s), **{'order': 1})",
    "t |> select(a = n + 1, s, pl.col('^x$')) |> rename(`b c` = a, `s 2` = s) |> arrange(desc(`b c`), -x)",
    "t |> group_by(k = 1, ok) |> summarize(top = max(n), gap = top - min(n), rows = pl.len())",
    "((u, k) => df u |> where(k < n, n in [k, 3]) |> mutate(m = k * 2 + days(k).days))(t, 1)",
    "t |> where(n in (vip |> where(n > 1))['n']) |> .height |> str |> (x => x + '!')",
    "[(defer t |> head(1))][0] |> .collect()",
    "rows |> filter(n > limit or ok) |> set_fields(a = n * 2, b = s, c = limit, e = _['n']) |> keep_fields(a, b, c, e)",
    "rows |> map(`unit price`) |> filter(_) |> map(double) |> map(str) |> map(str.upper) |> reduce(_1 + _2, '')",
    "rows |> arrange(desc(n * 2), s) |> map(math.sqrt(n)) |> flat_map([_, _]) |> distinct() |> head(1)",
    "[f() for f in seq [1, 2] |> map(x => () => x)]",
    "seq range(3) |> map(double) |> map([_ for _ in range(_)]) |> map(seq _ |> map(_ + 1))",
    r"""f"{rows[0]["s"]!r:>{limit * 3}} {'\n'.join('ab')} {{}} \"q\" {f'{limit}'}", b"\xff\"", r"\d'", 1e999, 0x10""",
]
PROGRAMS = [
    "t, (b, *c), _ = df {'n': [1, 2]} |> where(n > 1), (1, 2, 3), 4\nprint(t |> mutate(m = n + b + len(c)))",
    "a, b = cache df [{'n': [k]} for k in (1, 2)]\na, b = b, a\nprint(df a |> concat(b))",
    "ply = 1\ncol = 2\nresult = 3\nitem = 4\ndate = 5\nround = 6\n"
    "t = df {'a': [1.26]} |> mutate(b = a + ply + col + round(1.26, 1), c = date(2024, 1, result))\n"
    "seq [1] |> map(_ + item) |> print\nprint(t, result)",
    "x = 1\nf = () => x\nx = x |> (v => v + 1) |> (v => v + f())\nprint(x)",
    "import time\nfrom datetime import date\nt = df {'time': [datetime(2024, 1, 1, 9)], 'date': [date(2024, 1, 1)]}\n"
    "t |> where(time.hour == 9, date.year == 2024, date == date(2024, 1, 1)) |> print",
    "f = t => df t |> where(total > 1)\ntotal = f({'total': [1, 2]})\nprint(total)",
    "user = df {'id': [9]}\ndf {'user': [{'id': 1}]} |> mutate(a = user['id']) |> print",
    "plan = defer df {'a': [1]} |> where(a > 0)\nsame = x => x\nkept = []\nkept.append(plan)\n"
    "a = same(plan)\nb = kept[0]\nprint(type(plan), type(a), type(b))",
    "head = [len][0]\ncount = [3][0]\nprint(seq [1, 2] |> head, df {'a': [1]} |> summarize(n = count() + count))",
    "df {'a': [1]} |> write_csv('a.csv')\nold = read_csv('a.csv')\ndf {'a': [2]} |> write_csv('a.csv')\n"
    "old |> head(1) |> print",
    "param day = date(2024, 1, 2)\ndf {'a': [1]} |> write_csv('in/a.csv')\n"
    "read_csv('in/*.csv') |> write_csv(f'in/all-{day}.csv') |> print",
    "by_a = t => df t |> group_by(a)\ntotal = t => df t |> summarize(n = count())\n"
    "df {'a': [1, 1]} |> by_a |> total |> print",
    "param label: str = env('NO_SUCH_VARIABLE', 'unset')\nprint(label, '''a\n  b''')",
]


@pytest.fixture
def check(tmp_path):
    def run(text, **options):
        (tmp_path / "work").mkdir(exist_ok=True)
        (tmp_path / "work" / "p.ply").write_text(text)
        return compare(tmp_path / "work", **options)[1]

    return run


@pytest.mark.parametrize("expression", CORNERS)
def test_corners(expression, check):
    assert check(f"{SETTING}r = {expression}\n", targets=["r"])


@pytest.mark.parametrize("text", PROGRAMS)
def test_programs(text, check):
    assert check(text, runs=2)


def test_the_last_import_of_a_name_wins(check):
    assert check("from polars import sum as f\nfrom math import sqrt as f\nprint(f(4))") == "2.0\n"


def test_a_python_argument_may_have_any_name(check):
    text = "df {'a': [1]} |> select(b = '{x y}'.format(`x y` = a)) |> to_rows() |> print(dict(class = 1, `nº` = 2))"
    assert check(text) == "[{'b': '1'}] {'class': 1, 'nº': 2}\n"


def test_a_name_that_python_would_normalise_is_the_column_as_written(check):
    text = "df {'nº': [1]} |> mutate(m = nº, µg = 2) |> to_rows() |> filter(nº > 0) |> set_fields(ª = µg) |> print"
    assert check(text) == "[{'nº': 1, 'm': 1, 'µg': 2, 'ª': 2}]\n"


@pytest.mark.parametrize(
    "steps",
    [
        "where(d == step + step * 6)",
        "mutate(a = maybe and n > 1)",
        "rename(z = @name) |> where(z > 1)",
        "to_rows() |> map(maybe)",
        "to_rows() |> map([n, maybe])",
    ],
)
def test_what_a_default_shows_is_not_relied_on(steps, check):
    chosen = "step = 1 if flag else 0.01\nmaybe = True if flag else None\nname = 'n' if flag else 'x'\n"
    assert check(f"{SETTING}{chosen}t |> {steps} |> print\n", params=["flag=false"])


@pytest.mark.parametrize(
    "expression",
    [
        "where(n or 5)",
        "where(not n)",
        "where(s == s)",
        "summarize(m = max('n'))",
        "group_by(n)",
        "mutate(a = str.upper(s) * ok.nope)",
    ],
)
def test_what_a_run_refuses_is_refused(expression, check):
    assert check(f"{SETTING}s = 'a'\nt |> {expression} |> print\n") is None


@pytest.mark.parametrize(
    "steps",
    [
        "where(n > least)",
        "mutate(m = least)",
        "mutate(m = n if flag and least > 1 else 0)",
        "group_by(n) |> summarize(m = sum(n) * least)",
        "arrange(n * least)",
        "(u => df u |> check(n < least * 9, 'large'))",
        "to_rows() |> filter(n > least)",
        "to_rows() |> map(least)",
        "to_rows() |> set_fields(m = n * least)",
    ],
)
@pytest.mark.parametrize("default", ["2", "[2][0]"])
@pytest.mark.parametrize("column", ["least", "other"])
def test_a_variable_is_refused_only_if_the_data_has_its_name(steps, default, column, check, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "t.csv").write_text(f"n,{column}\n3,1\n")
    printed = check(f"least = {default}\nflag = True\nread_csv('t.csv') |> {steps} |> print\n")
    assert (printed is None) == (column == "least")


ATOMS = {
    "N": ["n", "x", "d", "limit", "rate", "unknown", "@limit", "1", "0.1", "-2", "pl.col('n')", "vip.height", "sum(n)"],
    "B": ["ok", "flag", "True", "n is None", "nothing is None", "n in vip['n']", "'a' in s", "s.startswith('b')"],
}
FORMS = {
    "N": [
        *(f"(N {operator} N)" for operator in ("+", "-", "*", "/", "//", "%")),
        *[
            "(-N)",
            "abs(N)",
            "round(N, 1)",
            "coalesce(N, N)",
            "max(N, N)",
            "double(N)",
            "(N if B else N)",
            "len(f'{N}')",
        ],
    ],
    "B": ["(B and B)", "(B or B)", "(not B)", "(N < N)", "(N == N)", "(N < N <= N)", "(N not in [1, N])", "(B & B)"],
}


@st.composite
def column_expressions(draw, kind, depth=3):
    if not depth or not draw(st.integers(0, 4)):
        return f"({draw(st.sampled_from(ATOMS[kind]))})"
    form = draw(st.sampled_from(FORMS[kind]))
    return "".join(draw(column_expressions(char, depth - 1)) if char in FORMS else char for char in form)


@settings(max_examples=20)
@given(column_expressions("N"), column_expressions("B"))
def test_generated_column_expressions(tmp_path_factory, number, condition):
    folder = tmp_path_factory.mktemp("work")
    (folder / "p.ply").write_text(f"{SETTING}t |> mutate(a = {number}, b = {condition}) |> to_rows |> print")
    compare(folder)


@settings(max_examples=100)
@given(python_expressions)
def test_printing_keeps_pythons_ast(text):
    if tree := python_reading(f"({text})"):
        source = Source(f"({text})")
        printed = PythonPrinter(source, CommentQueue(source, [])).text(ast.Expr(tree))
        assert ast.dump(ast.parse(printed).body[0].value) == ast.dump(tree).replace(", kind='u'", "")


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@settings(max_examples=60)
@given(programs)
def test_whatever_compiles_is_python_with_the_same_comments(text):
    with suppress(CompileError):
        python = to_python(text)
        compile(python, "p.py", "exec")
        assert remarks(python) == remarks(text)


def remarks(text):
    return "  ".join(each.text for each in comments(Source(text)))
