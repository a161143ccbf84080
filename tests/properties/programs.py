"""Generates programs whose statements share tables, files and Python objects, and the changes made between runs."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.properties.inputs import SURPRISES, TABLES
from tests.properties.shortcuts import LOWERED

# Every table has the same columns, so that any step can follow any other. A step that loses some makes them up again.
MADE_UP = {
    "k": "1",
    "v": "k",
    "x": "k / 4",
    "m": "decimal(k, 2)",
    "s": "str(k)",
    "d": "date(2024, 1, 1) + days(k % 9)",
    "b": "k > 1",
    "big": "1",
    "code": "7",
    "tags": 'str(k).split("-")',
}


def _widened(step, kept):
    made_up = ", ".join(f"{name} = {value}" for name, value in MADE_UP.items() if name not in kept.split())
    return f"{step} |> mutate({made_up})"


FROM_CSV = 'mutate(m = decimal(m, 2), tags = s.split(" "))'
READERS = [
    f'read_csv("a.csv") |> {FROM_CSV}',
    f'read_csv("b.csv") |> {FROM_CSV}',
    f'read_csv("in/*.csv") |> {FROM_CSV}',
    'read_parquet("c.parquet")',
    'read_parquet("parts/*.parquet")',
    'read_jsonl("e.jsonl") |> mutate(m = decimal(m, 2))',
]
# A program starts with those that it mentions. That matters for a module, of which only what is needed runs.
PRELUDE = {
    **{module: f"import {module}" for module in ("lib", "steps", "helper", "pure", "os", "random", "shutil")},
    "pl": "import polars as pl",
    "Path": "from pathlib import Path",
    "partial": "from functools import partial",
    "bump": "from helper import bump",
    "limit": "param limit = 5",
    "n0": "n0 = 1",
    "n1": "n1 = limit + 1",
    "items": "items = [1]",
    "alias": "alias = items",
    "config": 'config = {"n": 2, "all": items}',
    "stream": "stream = iter([1, 2, 3])",
    "action": "action = j => j + n0",
    "path": 'path = "b.csv"',
    "t0": f"t0 = {READERS[0]}",
    "t1": f"t1 = {READERS[2]}",
    "t2": f"t2 = {READERS[3]}",
    "plan": f"plan = defer {READERS[1]}",
    "above": 'above = (t, n) => df t |> where(v > n) |> check(v > n, "never")',
    "shifted": "shifted = c => c + n0",
}
NAMES = ["t0", "t1", "t2", "n0", "n1", "items"]

# These fail on a file's surprising cell. Each has a twin that puts another value in the place of that cell.
_SMALL = "({fill} if big > 10 ** 15 else big)"
FALLIBLE = {
    "int(code)": 'int(str(code).replace("oops", "{fill}"))',
    "(big * 2)": f"({_SMALL} * 2)",
    "(sum(big) + sum(big))": f"(sum({_SMALL}) * 2)",
}

ROW_STEPS = [
    "where(v > {n})",
    "where(v < limit * {i} or b)",
    "where(x >= 0.5, d > date(2023, 12, 31))",
    'where("ash" in s or len(tags) > 1)',
    "where(k in items)",
    "where(m * 2 != 3.00)",
    'where(str(code) != "7")',
    "where(v > {u}.height)",
    "mutate(v = v + {i})",
    "mutate(v = shifted(v))",
    "mutate(v = helper.scaled(v))",
    "mutate(v = v + helper.bump())",
    "mutate(v = v + config['n'], b = not b)",
    'mutate(v = v + int(env("PLY_MODE", "0")))',
    "mutate(x = x * v, m = m + 0.25)",
    "mutate(v = v // {i}, k = coalesce(k, 0))",
    'mutate(s = f"{v}/{code}")',
    "mutate(s = s.upper() if b else str(x))",
    'mutate(d = trunc(d + months({i}), "month"))',
    "mutate(x = parse_number(v))",
    'mutate(x = parse_number(big, decimal=","))',
    'mutate(d = parse_date(d, "%Y-%m-%d"))',
    'mutate(d = parse_date(str(d), "%Y-%m-%d"))',
    'mutate(pl.col("v", "x") * 2)',
    "mutate(pl.col(pl.Float64) + 1)",
    'where(pl.any_horizontal(pl.col("k", "v") > 2))',
    "mutate(s = code.upper())",  # only if it turns out to be text
    "mutate(v = int(code))",
    "mutate(v = (big * 2) % 7)",
    "where(int(code) > 7)",
    "rename(w = v) |> mutate(v = w) |> drop(w)",
    "rename(v = k, w = v) |> mutate(k = int(w)) |> drop(w)",
    _widened("select(k, v)", "k v"),
    _widened("select(k, s, x, code)", "k s x code"),
    "steps.positive()",
    "above({n})",
]
ORDER_STEPS = [
    "mutate(v = cumsum(v), by=k)",
    "mutate(v = rank(desc(x)), by=b)",
    "mutate(v = rank(code, dense=True))",
    "mutate(v = row_number(), by=s, order=desc(d))",
    "mutate(v = lag(v, default=0), s = lead(s), by=k)",
    "mutate(v = rolling_sum(v, 2, min_rows=1), x = fill_down(x))",
    "mutate(v = rolling_sum(k, days(3)), x = cummax(x), by=b, order=d)",
    "mutate(v = ntile(3), s = first(s, order=desc(k)), by=b)",
    "where(v >= mean(v))",
    "where(v == max(v), by=k)",
    "where(row_number() <= {i}, by=k, order=x)",
    "arrange(desc(v))",
    "arrange(k)",
    "arrange(desc(x), s)",
    "arrange(code)",
    "head({i})",
    "tail({i})",
    "sample(4, seed={i})",
    "arrange(desc(v), x) |> distinct(k)",
    'arrange(desc(x)) |> where(b) |> distinct(s, keep="last")',
    "arrange(d) |> head({i}, by=b)",
    "drop_nulls(k, x) |> rename(str.upper) |> rename(_.lower()) |> tail({i}, by=s)",
    "sample(fraction=0.5, by=b, seed={i})",
    "distinct()",
    "distinct(k)",
    'distinct(x, b, keep="last")',
    'distinct(s, keep="none")',
    'explode(tags) |> mutate(s = tags) |> mutate(tags = s.split(" "))',
    _widened('select(k, v, x) |> unpivot(v, x, names="s", values="x")', "k s x"),
    _widened(
        'select(k, v, side = "w") |> concat(df {"k": [0], "side": ["w"]}) |> pivot(names=side, values=sum(v))'
        " |> rename(v = w)",
        "k v",
    ),
]
AGGREGATES = [
    _widened("group_by(k) |> summarize(v = sum(v))", "k v"),
    _widened("group_by(k) |> summarize(v = count(), m = sum(m), d = min(d), x = max(x))", "k v m d x"),
    _widened("group_by(k = k % 2) |> summarize(v = max(v) - first(v), s = last(s), b = any(b))", "k v s b"),
    _widened("group_by(s) |> summarize(k = count(v), v = int(mean(v) * 4), x = sum(x))", "k v s x"),
    _widened("group_by(code, b) |> summarize(k = n_distinct(s), x = median(x))", "k x code b"),
    _widened("group_by(x) |> summarize(k = min(k), b = all(b))", "k x b"),
    _widened("summarize(k = count(), v = sum(v), x = min(x))", "k v x"),
    _widened("group_by(k) |> summarize(v = (sum(big) + sum(big)) % 7)", "k v"),
    _widened("group_by(k) |> summarize(v = sum(int(code)), x = sum(x))", "k v x"),
    _widened("group_by(k) |> summarize(x = max(x), v = sum(v)) |> arrange(desc(x)) |> head({i})", "k v x"),
    _widened("group_by(s) |> summarize(m = sum(m), k = count()) |> arrange(m) |> head({i})", "k m s"),
    _widened("select(k, s) |> distinct()", "k s"),
    _widened("group_by(k, s, subtotals=True) |> summarize(v = sum(v) + subtotal, x = max(x))", "k v s x"),
    _widened("count(k, code, sort=True) |> rename(v = n)", "k v code"),
]
_JOIN = 'join({u} |> select(k, w = v) |> head(6), on=k, how="{how}")'
JOINS = [
    "mutate(code = str(code)) |> concat({u} |> mutate(code = str(code)))",
    _JOIN + " |> mutate(v = v + w) |> drop(w)",
    _widened(_JOIN + " |> group_by(k = int(w)) |> summarize(v = sum(v) + count())", "k v"),
    _widened(_JOIN + " |> group_by(k) |> summarize(v = sum(int(code)), x = max(x))", "k v x"),
    _widened('join({u}, on=k, suffix="2") |> select(k, v = v + v2, s = s2)', "k v s"),
    _widened('join({u}, on=[k, s], how="left", suffix="2") |> group_by(k = k % 3) |> summarize(v = min(v2))', "k v"),
    _widened('join(df {"k": [1, 2, 2], "w": [3, 4, 5]}, on=k) |> group_by(k = w) |> summarize(v = sum(v))', "k v"),
    'join({u} |> select(k, w = v) |> head(6), on = k and v >= w, how="{how}") |> drop(w)',
    _widened(
        'join({u} |> select(low = k, high = v) |> head(6), on = low <= k < high, how="{how}")'
        " |> group_by(k = low) |> summarize(v = sum(v))",
        "k v",
    ),
    _widened(_JOIN[:-1] + ", nulls_equal=True) |> group_by(k = w) |> summarize(v = sum(v))", "k v"),
    'join({u} |> select(y = x, e = d), on = x < y and d >= e, how="semi")',
    'join({u}, on=k, how="anti")',
    'join({u}, on=s, how="semi")',
    'join({u} |> summarize(w = max(v)), how="cross") |> where(v < w) |> drop(w)',
    "join_asof({u} |> select(d, w = v), on=d) |> mutate(v = w) |> drop(w)",
]
CHECKS = [
    'check(k is None or k > -1000, "never")',
    'check(coalesce(v, 0) < 20 * {i}, "too large")',
    'check(count() > 1, "too few")',
    "check(references(k, {u}), not_null(s), unique(k, v), warn=True)",
    'check(v > 0, unique(code), rejects="out/rejects{i}.parquet", warn=True)',
    'check(count() < 4 * {i}, "too many", by=k)',
    'check(x > 0, "only a warning", warn=True)',
    'check(str(code) != "oops", "bad code")',
    'check(pl.all_horizontal(pl.col("big", "k").fill_null(0) < 10 ** 15), "huge")',
    'join({u} |> distinct(k, b) |> select(k), on=k, how="left", validate="m:1")',
]
STEPS = [ROW_STEPS] * 5 + [ORDER_STEPS, AGGREGATES, JOINS] * 2 + [CHECKS, ['write_parquet("out/{i}.parquet")']]

TABLE_STATEMENTS = [
    *["{t} = {u} |> {steps}"] * 7,
    *["{t} = {reader} |> {steps}"] * 3,
    "{t} = {u}",
    "{t} = lib.clean |> {steps}",
    "{t} = (defer {u} |> {steps}) |> head(50)",
    "{t} = cache {u} |> mutate(v = pure.scaled(v)) |> {aggregate}",
    "{t} = df (cache pure.top({u}))",
    "{t} = df helper.same({u}) |> {steps}",
    "{u} |> {check}",
    "{m} = {u}.height + {n}",
    "{m} = {u} |> select(k) |> to_rows() |> map(_['k'] or 0) |> reduce(_1 + _2, 0)",
    "{m} = sum([({u} |> where(k > j)).height for j in items])",
]
OUTPUTS = [
    '{u} |> {steps} |> drop(tags) |> write_csv("out/{i}.csv")',
    '{u} |> {steps} |> select(k, v) |> write_csv("out/{i}.csv")',
    '{u} |> {aggregate} |> write_jsonl("out/{i}.jsonl")',
    '{u} |> {steps} |> write_parquet("out/{i}.parquet")',
    '{u} |> {steps} |> write_parquet("c.parquet")',
    '{u} |> {steps} |> select(k, v, x, m, s, d, b, big, code) |> write_csv("{file}")',
    "print({u} |> {steps} |> select(k, v, s) |> to_rows(), {n})",
]
# A program keeps to one or two of these, so that its statements meet.
THEMES = {
    "objects": [
        "{m} = sum(items) + len(alias)",
        "{m} = config['n'] + len(config['all'])",
        "{m} = cache pure.scaled(len(alias))",
        "{m} = seq alias |> map(_ * {n}) |> reduce(_1 + _2, 0)",
        "items = cache pure.listed({n})",
        "items = [{n}]",
        "alias = helper.same(items)",
        "alias = config['all']",
        "alias = list(items)",
        "alias = items if {n} > 1 else [2]",
        "alias = seq [config] |> map(_['all']) |> reduce(_1 + _2)",
        "items.append({n})",
        "alias.append({i})",
        "config['all'].append({i})",
        "config.update(n = {n})",
        "config.update(all = alias)",
        "helper.push(alias, {n})",
        "helper.keep(alias)",
        "helper.grow()",
        "[items.append(j) for j in range({i})]",
        "{t} = {u} |> where(k in alias)",
        "{t} = {u} |> mutate(v = v + config['n'])",
        "print({n}, items)",
    ],
    "functions": [
        "action = j => j + {n} + len(items)",
        "action = j => items.append(j) or j",
        "action = (lambda step: lambda j: j + step)({n})",
        "action = partial(max, {n})",
        "action = j => helper.bump()",
        "action = j => helper.spoil(j) or j",
        'action = j => read_csv("a.csv").height',
        'action = j => (df {u} |> head(j) |> select(k) |> write_csv("out/1.csv")).height',
        "action = j => (df {u} |> where(k > j)).height",
        *["{m} = action({i})"] * 3,
        "{m} = sum(seq [1, 2] |> map(action))",
        "{m} = max([1, 2], key=action)",
        "{t} = {u} |> where(v > action(1))",
        "{t} = {u} |> mutate(v = shifted(v))",
        "items = [{n}, 2]",
        "{m} = {n} + 1",
    ],
    "iterators": [
        *["{m} = next(stream, 0)"] * 2,
        "{m} = sum(stream)",
        "{m} = int(2 in stream)",
        "items = [j for j in stream]",
        "items = [*stream]",
        "items.append({n})",
        "stream = helper.numbers({i})",
        "stream = iter(items[:3])",
        "stream = (j + {n} for j in range(4))",
        "stream = (j + 1 for j in stream)",
        "stream = (len(items) for j in range(3))",
        "stream = (helper.peek() for j in range(3))",
        'helper.extend("b.csv", {n})',
        "{m} = helper.bump()",
        "{t} = {u} |> where(v > next(stream, 0))",
    ],
    "state": [
        "{m} = helper.scaled({n})",
        "{m} = cache pure.scaled({n})",
        "{m} = helper.bump()",
        "{m} = bump()",
        "{m} = helper.LEVEL",
        "{m} = helper.refuse({n})",
        '{m} = int(env("PLY_MODE", "0"))',
        '{m} = int(os.environ.get("PLY_MODE", "0"))',
        "{m} = random.randrange(9)",
        "random.seed({n})",
        "helper.raise_level()",
        "helper.set_mode({n})",
        "os.environ.update(PLY_MODE = str({n}))",
        '{t} = {u} |> mutate(v = v + int(env("PLY_MODE", "0")))',
        "{t} = {u} |> mutate(v = v + helper.LEVEL)",
        """{u} |> select(k) |> write_csv(f"out/{env('PLY_MODE', '1')}.csv")""",
    ],
    "files": [
        '{m} = cache pure.size("{file}")',
        "{m} = cache pure.size(path)",
        '{m} = helper.size("{file}")',
        "{m} = helper.peek()",
        "{m} = len(Path(path).read_text())",
        '{m} = len(os.listdir("out"))',
        'path = "{file}"',
        'path = helper.same("{file}")',
        'helper.extend("{file}", {n})',
        "helper.spoil({n})",
        "helper.arrive({n})",
        'shutil.copy("in/2.csv", "{file}")',
        'Path("in/1.csv").unlink(missing_ok=True)',
        '{u}.select("k", "v").write_csv("out/{i}.csv")',
        '{u}.head(3).write_parquet("c.parquet")',
        '{u} |> select(k, v) |> write_csv(f"out/{abs({n}) % 3}.csv")',
        "{u} |> head(5) |> select(k, v, x, m, s, d, b, big, code) |> write_csv(path)",
        "{t} = read_csv(path) |> " + FROM_CSV,
        "{t} = {reader}",
        '{t} = df pl.scan_parquet("c.parquet") |> {step}',
        "plan = defer {reader} |> {step}",
        "plan = defer {u} |> {step}",
        "{t} = plan |> {step}",
    ],
    "frames": [
        *["helper.reverse({u})", "{t} = {u}"] * 2,
        "{t} = df helper.same({u})",
        "{t} = df (cache pure.top({u}))",
        "{t} = {u} |> head(50)",
        "{t} = df {u}.clone()",
        "{u}.extend({u}.head(1))",
        "config.update(table = {u})",
        "helper.reverse(config.get('table', {u}))",
        "{m} = {u}.height",
        "plan = defer {u} |> {step}",
        "{t} = plan |> collect()",
    ],
}
CHOICES = {
    "t": [NAMES[:3]],
    "u": [NAMES[:3]],
    "m": [NAMES[3:5]],
    "n": [NAMES[3:5]],
    "i": [["1", "2", "3"]],
    "file": [["a.csv", "b.csv"]],
    "how": [["inner", "left", "right", "full"]],
    "reader": [READERS],
    "check": [CHECKS[:-1]],
    "aggregate": [AGGREGATES],
    "steps": [["{step}", "{step} |> {step}", "{step} |> {step} |> {step}"]],
    "step": STEPS,
}


def _filled(template, random):
    pattern = r"\{(" + "|".join(CHOICES) + r")\}"
    return re.sub(pattern, lambda hole: _filled(random.choice(random.choice(CHOICES[hole[1]])), random), template)


def statement(random, themes):
    kinds = [TABLE_STATEMENTS] * 3 + [OUTPUTS] * 2 + [THEMES[theme] for theme in themes] * 7
    return _filled(random.choice(random.choice(kinds)), random)


def program(lines, targets=()):
    lines = ["random.seed(0)"] * any("random" in line for line in lines) + lines
    for name, line in reversed(PRELUDE.items()):
        if name in targets or re.search(rf"\b{name}\b", "\n".join(lines)):
            lines = [line, *lines]
    return "\n".join(lines)


def mended(source, fill):
    for fallible, twin in FALLIBLE.items():
        source = source.replace(fallible, twin.format(fill=fill))
    return source


@dataclass
class Run:
    """A run, and what was changed before it."""

    lines: dict = field(default_factory=dict)  # by position
    tables: dict = field(default_factory=dict)  # by file: a seed and a surprise, or None to remove it
    texts: dict = field(default_factory=dict)
    harm: tuple = ()  # to the cache: how, and where
    limit: int = 5
    targets: tuple = ()
    cache: bool = True
    from_python: bool = False


class History(NamedTuple):
    lines: list
    runs: list
    lowered: tuple = ()  # the sizes from which tiny tables count as large


def _contents(random):
    return random.randint(0, 99), random.choice([None] * 8 + list(SURPRISES))


def _change(random, length, themes):
    match random.choice(["code", "code", "input", "input", "new file", "lost file", "output", "helper", "cache", None]):
        case "code":
            return Run(lines={random.randrange(length): statement(random, themes)})
        case "input":
            return Run(tables={random.choice(TABLES): _contents(random)})
        case "new file":
            return Run(tables={random.choice(["in/0.csv", "in/3.csv", "parts/3.parquet"]): _contents(random)})
        case "lost file":
            return Run(tables={random.choice(["in/1.csv", "parts/2.parquet", "out/1.csv", "out/2.parquet"]): None})
        case "output":
            return Run(texts={f"out/{random.randint(1, 3)}.{random.choice(['csv', 'jsonl'])}": "k,v\n0,0\n"})
        case "helper":
            return Run(texts={"rates.py": f"RATE = {random.randint(1, 9)}\n"})
        case "cache":
            return Run(harm=(random.choice(["truncate", "garble", "delete"]), random.randint(0, 60_000)))
    return Run()


def history(random, runs=1, targeted=False):
    themes = random.sample(list(THEMES), random.choice([0, 0, 1, 1, 1, 2]))  # calls break a run into many small passes
    lines = [statement(random, themes) for _ in range(random.randint(2, 6 + 3 * len(themes)))]
    made = [Run(tables={name: _contents(random) for name in TABLES}, cache=runs > 1 or random.randrange(2) > 0)]
    made += [_change(random, len(lines), themes) for _ in range(runs - 1)]
    names = [name for name in NAMES if name in str(lines)] or NAMES
    for run in made:
        targets = (
            sorted({*random.choices(names, k=2)})
            if targeted or (run is not made[0] and random.randrange(4) == 3)
            else ()
        )
        run.targets, run.from_python = tuple(targets), random.randrange(3) == 2
        run.limit = random.choice([5, 5, 5, 5, 5, 2])
    return History(lines, made, tuple(name for name in LOWERED if random.randrange(3) < 2))
