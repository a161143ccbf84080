"""Generates programs whose statements share tables, files, lists and Python calls, and runs them in two ways."""

import contextlib
import io
from pathlib import Path
from typing import NamedTuple

import polars as pl
from hypothesis import strategies as st

from pyplyne import compile_ast, parse_source, runtime_globals
from pyplyne.runner import imports
from pyplyne.runner.loading import load
from pyplyne.runner.options import Options
from pyplyne.runner.run import run

FILES = {
    "a.csv": "k,v\n1,10\n2,20\n1,30\n3,\n",
    "b.csv": "k,v\n2,5\n4,7\n",
    "in/1.csv": "k,v\n3,1\n1,2\n",
    "in/2.csv": "k,v\n1,4\n2,8\n",
    "helper.py": (
        "from rates import RATE\n"
        "def scaled(x): return x * RATE\n"
        "def overwrite(n): open('b.csv', 'w').write(f'k,v\\n9,{n}\\n')\n"
        "def size(path): return len(open(path).read())\n"
    ),
    "rates.py": "RATE = 2\n",
}
PRELUDE = """\
import helper
param limit = 5
items = [1]
t0 = read_csv("a.csv")
t1 = read_csv("in/*.csv")
t2 = df {"k": [1, 2, 2], "v": [3, 4, 5]}
above = (t, n) => df t |> where(v > n) |> check(v > n, "never")
n0 = 1
n1 = limit + 1
"""
# Every table has the columns k and v, so that any step can follow any other.
STEPS = [
    "where(v > {n})",
    "where(v < limit * {i})",
    "mutate(v = v + {i})",
    "mutate(v = cumsum(v), by=k)",
    "where(v >= mean(v))",
    "group_by(k) |> summarize(v = sum(v))",
    "group_by(k) |> summarize(v = count())",
    "group_by(k = k % 2) |> summarize(v = max(v) - first(v))",
    "group_by(k) |> summarize(v = int(mean(v) * 4))",
    "arrange(desc(v))",
    "arrange(k)",
    "group_by(k) |> summarize(m = mean(v), v = sum(v)) |> arrange(desc(m)) |> head({i}) |> drop(m)",
    "head({i})",
    "above({n})",
    "distinct(k)",
    "concat({u})",
    'join({u}, on=k, suffix="2") |> select(k, v = v + v2)',
    'join({u}, on=k, how="left", suffix="2") |> select(k = coalesce(v2, k), v)',
    'join({u}, on=k, suffix="2") |> group_by(k = v2) |> summarize(v = sum(v) + count())',
    'join({u}, on=k, suffix="2") |> group_by(k = v2 % 3) |> summarize(v = min(v)) |> arrange(k)',
    'join({u}, on=k, how="anti")',
    "where(v > {u}.height)",
    'check(k is None or k > -1000, "never")',
    'write_csv("{file}")',
]
STATEMENTS = [
    *["{t} = {u} |> {steps}"] * 6,
    '{t} = read_csv("{file}") |> mutate(k = int(k), v = int(v)) |> {steps}',
    '{t} = read_csv("in/*.csv") |> {steps}',
    '{u} |> {steps} |> write_csv("{file}")',
    '{u} |> {steps} |> write_csv("out/{i}.csv")',
    "{t} = (defer {u} |> {steps}) |> head(50)",
    "{t} = {u}",
    "{m} = {u}.height + {n}",
    "{m} = sum(items)",
    "{m} = helper.scaled({n})",
    "{m} = cache helper.scaled({n})",
    '{m} = helper.size("{file}")',
    "{m} = {u} |> to_rows() |> map(_['k'] or 0) |> reduce(_1 + _2, 0)",
    "items.append({n})",
    "print({u} |> to_rows(), {n})",
    "helper.overwrite({n})",
]
NAMES = ["t0", "t1", "t2", "n0", "n1"]


@st.composite
def statements(draw):
    def filled(template):
        choices = {
            "t": NAMES[:3],
            "u": NAMES[:3],
            "m": NAMES[3:],
            "n": NAMES[3:],
            "i": [1, 2, 3],
            "file": ["a.csv", "b.csv"],
        }
        return template.format_map(
            {name: draw(st.sampled_from(options)) for name, options in choices.items() if f"{{{name}}}" in template}
            | {"steps": "{steps}"}
        )

    line = filled(draw(st.sampled_from(STATEMENTS)))
    if "{steps}" in line:
        steps = draw(st.lists(st.sampled_from(STEPS), min_size=1, max_size=3))
        line = line.replace("{steps}", " |> ".join(map(filled, steps)))
    return line


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


class Outcome(NamedTuple):
    values: dict
    printed: str
    files: dict


def _outcome(values, printed):
    plain = {name: (v.schema, v.rows()) if isinstance(v, pl.DataFrame) else v for name, v in values.items()}
    files = {str(path): path.read_text() for path in Path().rglob("*.csv")}
    return Outcome(plain, printed.getvalue(), files)


def run_plainly(folder, params=None):
    """Top to bottom, with no planner and no cache."""
    with contextlib.chdir(folder), imports.beside(str(folder)), contextlib.redirect_stdout(io.StringIO()) as printed:
        variables = runtime_globals(params)
        exec(compile(compile_ast(parse_source(Path("p.ply").read_text())), "p.ply", "exec"), variables)
        return _outcome({name: variables[name] for name in NAMES}, printed)


def run_planned(folder, params=None, **options):
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
        record = run(load("p.ply", params), Options(**options))
        for error, _ in record.failures:
            raise error
        return _outcome(record.values, printed)
