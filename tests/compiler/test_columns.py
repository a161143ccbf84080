import pytest

from tests.compiler.running import lowered, value

NAMES = "import polars as pl\nt = df {'x': [1, 4], 'n': [9, 9], 's': ['a', 'b']}\nvip = df {'id': [4]}\nlimit = 2\n"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("x > limit", "c['x'] > c.name('limit', lambda: limit)"),
        ("`limit` > @limit", "c['limit'] > limit"),
        ("a and not b or d", "c.or_(c.and_(c['a'], lambda: c.not_(c['b'])), lambda: c['d'])"),
        ("1 < a <= 2", "c.compare(1, '<', c['a'], '<=', 2)"),
        ("a is not None", "c.compare(c['a'], 'is not', None)"),
        ("a * 0.5 + -0.1", "c['a'] * 0.5 + c.exact(-0.1)"),
        ("f'n={a!r:>4}{b:{limit}}'", "c.format('n=', (c['a'], 'r', '>4'), (c['b'], '', c.format((%s, '', ''))))"),
        ("a.b.cast(float)", "c.method(c.attribute(c['a'], 'b'), 'cast', c.builtin('float'))"),
        ("a.is_between(id, 1)", "c.method(c['a'], 'is_between', c['id'], 1)"),
        ("str(type)", "c.function('str', c['type'])"),
        ("vip.lower()", "c.method(c['vip'], 'lower')"),
        ("vip.height", "c.attribute(c.name('vip', lambda: vip), 'height')"),
        ("a |> abs |> .round(1)", "c.method(c.function('abs', c['a']), 'round', 1)"),
    ],
)
def test_lowered_forms(text, code):
    code = code.replace("%s", "c.name('limit', lambda: limit)")
    assert lowered(f"{NAMES}t |> where({text})") == f"ply.auto(ply.where(t, lambda c: {code}))"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("t |> where(x > limit) |> select(x)", [4]),
        ("t |> where(x in vip['id'] and len(vip) == 1) |> select(x)", [4]),
        ("t |> where(x in (vip |> mutate(id = id - 3))['id']) |> select(x)", [1]),
        ("x = vip\nt |> select(y = x + 1)", [2, 5]),
        ("x = v => v * 2\nt |> select(y = x(x))", [2, 8]),
        ("x = 5\nt |> arrange(desc(x)) |> select(x)", [4, 1]),
        ("step = (u, n) => df u |> where(x < n) |> select(x)\nt |> step(2)", [1]),
        ("pick = (u, name) => df u |> select(name)\nt |> pick('s')", ["a", "b"]),
        ("step = u => df u |> select(y = x + extra)\nextra = 1\nt |> step", [2, 5]),
        ("t |> select(y = sum([x * n for n in (1, 2)][1]))", [10]),
        ("t |> select(y = pl.when(x > 1).then(x).otherwise(0))", [0, 4]),
        ("t |> summarize(x = mean(x), y = x + sum(x) + x.max() + max(x, 0)) |> select(y)", [14.0]),
        (
            "t |> summarize(x = sum(x), y = x.nan_max() * 100 + x.approx_n_unique() * 10 + x.arg_max()) |> select(y)",
            [421],
        ),
        ("t |> summarize(x = sum(x), y = x.max_by(s) * 100 + x.dot(x)) |> select(y)", [417]),
        ("t |> summarize(x = sum(x), y = x.get(1) * 100 + (x * 2).get(0) * 10 + x) |> select(y)", [425]),
        ("second = v => v.get(1)\nt |> summarize(x = sum(x), y = second(x)) |> select(y)", [4]),
        ("t |> head(1) |> summarize(x = sum(x) + 1, y = x.item()) |> select(y)", [1]),
        ("t |> summarize(x = sum(x), y = {5: 'summary'}.get(x)) |> select(y)", ["summary"]),
        ("t |> rename(**{'y': 'x'}) |> mutate(**{'z': pl.col('y') + 1}) |> select(z)", [2, 5]),
        ("from math import floor as round\nt |> select(y = x + round(1.9))", [2, 5]),
    ],
)
def test_meanings(text, expected):
    assert [cell for row in value(NAMES + text) for cell in row.values()] == expected


@pytest.mark.parametrize("step", ["where(n == n)", "summarize(limit = sum(x), y = limit * 2)"])
def test_a_name_that_is_both_a_column_and_a_value(step):
    with pytest.raises(NameError, match="both a column and a variable"):
        value(f"{NAMES}n = 1\nt |> {step}")


@pytest.mark.parametrize("name", ["µg", "nº", "จำนวน", "__c__"])
@pytest.mark.parametrize(
    "steps",
    [
        "mutate(N = N + 1)",
        "mutate(`N` = N + 1) |> select(N) |> arrange(desc(N))",
        "mutate(across(N, _ + 1))",
        "summarize(N = sum(N) + 1, m = N) |> select(N = m)",
        "to_rows() |> filter(N > 0) |> set_fields(N = N + 1) |> keep_fields(N)",
    ],
)
def test_a_column_is_named_as_it_is_written(name, steps):
    assert value(f"df {{'N': [1]}} |> {steps}".replace("N", name)) == [{name: 2}]


def test_a_field_is_named_as_it_is_written():
    text = """
from types import SimpleNamespace
plain = SimpleNamespace(no = 3)
number = v => v.nº
df [{"u": {"nº": 1, "no": 2}}]
  |> select(a = u.nº, b = u.no, c = number(u), d = u |> .nº, e = plain.nº, f = number(plain))
"""
    assert value(text) == [{"a": 1, "b": 2, "c": 1, "d": 1, "e": 3, "f": 3}]


def test_a_cached_expression_is_keyed_by_its_columns_as_they_are_written():
    keys = (lowered(f"cache df [] |> select({name})").rpartition(")), ")[2] for name in ("nº", "no"))
    assert len(set(keys)) == 2
