import ast
import warnings
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyplyne import compile_ast, parse_source
from pyplyne.compiler import compile_program
from pyplyne.compiler.program import Binding
from pyplyne.syntax.limits import MAX_DEPTH, MAX_STAGES
from tests.compiler.running import lowered, mistakes, value

NAMES = 't = df {"x": [1, 2]}\nxs = seq [1, 2]\nf = v => v\n'


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("a = [1]", "a = [1]"),
        ("a = f(1)", "a = ply.auto(f(1))"),
        ("a = defer t |> head(1) |> f", "a = ply.defer(f(ply.defer(ply.head(t, 1))))"),
        ("param n: int = 5", "n = ply.param('n', 'int', lambda: 5)"),
        ("param n", "n = ply.param('n', None, None)"),
        ("a = [t |> head(1)]", "a = [ply.auto(ply.head(t, 1))]"),
        ("t |> concat(t |> head(1))", "ply.auto(ply.concat(t, ply.head(t, 1)))"),
        ("head(t, 1)", "ply.auto(ply.head(t, 1))"),
        ("xs |> head(1)", "ply.head_items(xs, 1)"),
        ("'a.csv' |> read_csv", "ply.auto(ply.read_csv('a.csv'))"),
        ("t |> select(b = 1, x, `c d`, *xs)", "ply.auto(ply.select(t, ('b', lambda c: 1), 'x', 'c d', *xs))"),
        ("t |> mutate(`by` = 1, by = [x])", "ply.auto(ply.mutate(t, ('by', lambda c: 1), by=['x']))"),
        ("t |> join(t, on = a == b and c)", "ply.auto(ply.join(t, t, on=[('a', 'b'), 'c']))"),
        ("t |> where(t > 1)", "ply.auto(ply.where(t, lambda c: c['t'] > 1))"),
        ("t |> arrange(desc(xs))", "ply.auto(ply.arrange(t, lambda c: c.function('desc', c['xs'])))"),
    ],
)
def test_lowered_forms(text, code):
    assert lowered(NAMES + text) == code


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3 |> pow(2) |> str", "9"),
        ("import math\n16 |> math.sqrt |> (x => x + 1) |> .real", 5.0),
        ("add = n => x => x + n\n1 |> (add(2))", 3),
        ("'a b' |> .split()[0].upper()", "A"),
        ("seq [1] + [2] |> len", 2),
        ("(() => 1)() + ((a, b) => a * b)(2, 3) + (fn x: x)(4)", 11),
        ("seq[1, 2] + [3] |> map(_ * 2)", [2, 4, 6]),
        ("seq[(1, 2)] |> map(len)", [2]),
        ("seq(range(2)) |> map(str)", ["0", "1"]),
        ("df[{'a': 1}] * 2", [{"a": 1}] * 2),
        ("(df({'a': [1, 2]})).height", 2),
        ("seq = [5]\ndf = abs\n(seq[0], df(-1), (df => df[0])([7]))", (5, 1, 7)),
        ("a = seq [1]\nb = seq [2]\n(a if False else b) |> map(_ + 1)", [3]),
        ("g = seq 'ab'.upper().split() |> enumerate\n[g |> map(_[1]), list(g)]", [["AB"], [(0, "AB")]]),
        # Whose function it is
        ("where = (t, n) => n\n1 |> where(2)", 2),
        ("from functools import reduce\nreduce(max, [1, 3])", 3),
        ("head = 1\nseq [4, 5] |> head(head)", [4]),
        ("head = [1][0]\nseq [4, 5] |> head(head) |> map(_ + 1)", [5]),
        ("where = [1][0]\ndf {'x': [1, 2]} |> where(x > @where)", [{"x": 2}]),
        ("head = [max][0]\n4 |> head(5)", 5),
        ("head = [max][0]\nseq [4] |> head([5])", [5]),
        ("top = (xs, head) => seq xs |> head(head)\ntop([1, 2], 1)", [1]),
        ("param year = 2024\nyear(date(2024, 1, 1)) == year", True),
        ("year = [str][0]\nyear(1)", "1"),
        ("max = 3\nmax(max, 4)", 4),
        ("from datetime import date\nimport datetime\ndate('2024-01-02') == datetime(2024, 1, 2).date()", True),
        ("sorted([date(2025, 1, 1), date(2024, 2, 1)], key=year)[0].month", 2),
        ("count = n => 1 + count(n - 1) if n else 0\ncount(3)", 3),
        ("f = x => mean(x)\nfrom statistics import fmean as mean\nf(iter([1]))", 1.0),
        ("__ply__ = 1\n__c__ = 2\ndf {'x': [0]} |> select(y = __ply__ + __c__ + x)", [{"y": 3}]),
    ],
)
def test_meanings(text, expected):
    assert value(text) == expected


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("read_csv('a')", "df"),
        ("t |> to_rows()", "seq"),
        ("xs |> to_table()", "df"),
        ("xs |> reduce(_1 + _2)", None),
        ("xs |> write_csv('a') |> f |> .copy()", "seq"),
        ("defer t |> collect()", "df"),
        ("seq (t |> f)", "seq"),
        ("t.height", None),
        ("t.to_dicts()", None),
        ("[t]", None),
        ("t if f else xs", None),
    ],
)
def test_shapes(text, shape):
    assert compile_program(f"{NAMES}a = {text}").bindings["a"].shape == shape


@pytest.mark.parametrize(
    ("text", "marked", "message", "hint"),
    [
        ("xs |> where(x)", "where(x)", "where is a df verb, but the current pipeline is seq", "to_table()"),
        ("t |> filter(x)", "filter(x)", "filter is a seq verb, but the current pipeline is df", "or use where"),
        ("[1] |> map(f)", "map(f)", "map requires a known seq pipeline", "seq [1] |> map"),
        ("import m\nmap(m.f, [1])", "map(m.f, [1])", "map requires a known seq pipeline", "comes first"),
        ("u => u |> head", "head", "head requires a known df or seq pipeline", "df u |> head"),
        ("xs |> reduce(max) |> map(f)", "map(f)", "map requires a known seq pipeline", "seq"),
        ("where()", "where()", "where has nothing to work on", "data |> where"),
        ("t |> where", "where", "where needs an argument", "where(condition"),
        ("t |> where(x = 1)", "x = 1", "where has no option `x`", "x =="),
        ("t |> where(r => r)", "r => r", "where takes an expression over columns, not a lambda", "to_rows"),
        ("t |> where(_ > 1)", "_", "`_` is a placeholder only", "name the column"),
        ("t |> head(1, 2)", "2", "too many arguments for head", "head(n=5, by=)"),
        ("t |> arrange(x, decending=1)", "decending=1", "arrange has no option", "`descending`"),
        ("t |> join(t, on = a != b)", "a != b", "tables are joined on columns, with", "a == b"),
        ("xs |> set_fields(a)", "a", "each argument of set_fields needs a name", "name = "),
        ("xs |> map(_ + _1)", "_", "cannot mix _ with numbered placeholders", "_1"),
        ("xs |> reduce(_1 + _3)", "_3", "numbered placeholders must start at _1 and be consecutive", "lambda"),
        ("xs |> map(_1 + _2)", "_1 + _2", "map gives its callback one item", "_[0]"),
        ("xs |> reduce(_ + 1)", "_ + 1", "reduce gives its callback two values", "lambda"),
        ("t |> .to_dicts() |> map(f)", "map(f)", "map is a seq verb", "restate it: seq (...)"),
        ("xs |> filter('a')", "'a'", "filter needs a test", "bare"),
        ("xs |> map(max('a'))", "max('a')", "max was given the text 'a'", "max(`a`)"),
        ("xs |> sorted(key=_[0])", "_", "`_` is a placeholder only", "lambda"),
        ("print(`a b`)", "`a b`", "a name in backticks is a column", "quotes"),
        ("desc(1)", "desc", "desc has no meaning here", "arrange(desc(x))"),
        ("f(a=1, 2)", "2", "a positional argument can't follow a named one", "move it"),
        ("f(**t, *xs)", "*xs", "a positional argument can't follow a named one", "move it"),
        ("f(a=1, a=2)", "a", "the argument `a` is repeated", "keep one"),
        ("f(a=1, `a`=2)", "`a`=2", "the argument `a` is repeated", "keep one"),
        ("param n: lst", "lst", "a parameter can't have the type lst", "str, int"),
        ("param n\nparam n", "n", "the parameter n is declared twice", "keep one"),
        ("'é' + (xs |> to_rows)", "to_rows", "to_rows is a df verb", "remove it"),
    ],
)
def test_mistakes(text, marked, message, hint):
    [found] = mistakes(NAMES + text)
    assert found[0] == marked
    assert found[1].startswith(message)
    assert hint in found[2]


def test_every_mistake_is_reported_once_and_in_order():
    text = "a = 1 |> map(str)\nb = a |> f\nc = b |> where(x)\nd = 1 +* 2\nd |> head\nseq [1] |> select(x)\nok = 1"
    program = compile_program(text)
    assert [(each.span.line, each.node) for each in program.diagnostics] == [(1, "a"), (4, None), (6, None)]
    assert [each.span.line for each in program.statements] == [2, 3, 5, 7]


def test_compile_ast_raises_a_located_syntax_error():
    with pytest.raises(SyntaxError) as caught:
        compile_ast(parse_source("x = 1\nx |> map(str)"), filename="p.ply")
    assert (caught.value.filename, caught.value.lineno, caught.value.offset) == ("p.ply", 2, 6)


def test_a_verbs_call_has_the_verbs_own_position():
    text = "t = read_csv('é')\n  |> where(x > 1\n    and y)\n  |> head(1)"
    module = compile_ast(parse_source(text))
    calls = {node.func.attr: node for node in ast.walk(module) if isinstance(node, ast.Call)}
    assert ast.get_source_segment(text, calls["read_csv"]) == "read_csv('é')"
    where = calls["where"]
    assert ast.get_source_segment(text, where) == "where(x > 1\n    and y)"
    assert (2, 3, where.col_offset, where.end_col_offset) in compile(module, "p", "exec").co_positions()


def test_references_lead_to_the_binding_in_force():
    text = "n = 1\nn = n + 1\nf = n => n + later\nlater = df [] |> where(x > n and @n) |> select(n)"
    found = [
        (each.span.line, each.span.column, each.definition[1][:2], each.maybe_column)
        for each in compile_program(text).references
        if each.span != each.definition[1]
    ]
    expected = [(2, 5, (1, 1), False), (3, 10, (3, 5), False), (3, 14, (4, 1), False)]
    assert found == [*expected, (4, 28, (2, 1), True), (4, 35, (2, 1), False)]


def test_a_snippet_asks_only_for_the_names_that_it_uses():
    class Names(dict):
        __iter__ = keys = items = values = None

    bindings = Names(_=Binding("seq", "value"))
    assert lowered("_ |> filter(_ > 1)", bindings=bindings) == "ply.filter_items(_, lambda _: _ > 1)"


def test_a_snippets_lambda_sees_the_variables_of_later_snippets():
    assert "c.name('limit', lambda: limit)" in lowered("f = t => df t |> where(`x` > limit)", in_session=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("df {'x': [1]}" + " |> head(1) |> .head()" * (MAX_STAGES // 2), [{"x": 1}]),
        ("seq [0]" + " |> map(_ + 1)" * MAX_STAGES, [MAX_STAGES]),
        ("1" + " + 1" * (MAX_DEPTH - 5), MAX_DEPTH - 4),
        ("seq [{'x': 1}] |> map(x" + " + x" * (MAX_DEPTH - 10) + ")", [MAX_DEPTH - 9]),
        ("seq [1] |> map(_" + ".real" * (MAX_DEPTH // 2) + ")", [1]),
        ("df {'x': [1]} |> where(x > 0" + " or x > 1" * (MAX_DEPTH - 10) + ")", [{"x": 1}]),
        ("df {'x': [1]} |> select(y = " + "0 if x < 0 else " * (MAX_DEPTH // 2) + "x)", [{"y": 1}]),
    ],
    ids=range(7),
)
def test_programs_at_the_limits_run(text, expected):
    assert value(text) == expected


def _compound(inner):
    forms = [
        *(f"{{}} {sign} {{}}" for sign in "+ - * // % & | < == != and or in".split()),  # noqa: SIM905
        *("-{}", "not {}", "({})", "[{}, {}]", "{} if {} else {}", "{} < {} <= {}", "({}) is None", "xs[{}:{}]"),
        *("abs({})", "max({}, {})", "len(str({}))", "({}).real", "sum(a for a in xs if ({}))", "[({}) for b in xs]"),
        *("(lambda a, c={}: {})({})", "dict(k={})['k']", "[*xs, {}]", "0.5 * {}", "f'{{a!r:>3}}' + str({})"),
    ]
    return st.builds(lambda form, parts: form.format(*parts), st.sampled_from(forms), st.tuples(inner, inner, inner))


def _outcome(evaluate, *arguments):
    with warnings.catch_warnings(action="ignore"):
        try:
            return repr(evaluate(*arguments))
        except (ArithmeticError, AttributeError, TypeError, SyntaxError) as error:
            return SyntaxError if isinstance(error, SyntaxError) else "an error"


@settings(max_examples=250)
@given(st.recursive(st.sampled_from(["a", "b", "xs", "0", "2", "True", "None", "'s'"]), _compound, max_leaves=8))
def test_an_expression_means_what_it_does_in_python_also_over_fields(text):
    expected = _outcome(eval, f"[{text}]", {"a": 3, "b": -1, "xs": [1, 2]})
    if expected is not SyntaxError:
        assert _outcome(value, f"a = 3\nb = -1\nxs = [1, 2]\n[{text}]") == expected
        for rows in (1, 2):
            with mock.patch("pyplyne.verbs.sequences.records.INLINE_ROWS", rows):
                assert _outcome(value, f"seq [dict(a=3, b=-1, xs=[1, 2])] |> map({text})") == expected


STEP = 'above = (t, n) => df t |> where(x > n)\ns = df {"x": [1, 2, 3]}\n'


def test_plans_pass_into_and_out_of_a_step():
    assert "auto(ply.head(ply.call_step(above, ply.head(s, 2), 1), 1))" in lowered(
        STEP + "s |> head(2) |> above(1) |> head(1)"
    )
    assert value(STEP + "s |> head(2) |> above(1)") == [{"x": 2}]


def test_python_code_gets_rows_from_a_step():
    assert value(STEP + "[each.height for each in [above(s, 1), (f => f(s, n=2))(above)]]") == [2, 1]
    assert value(STEP + "import inspect\nlist(inspect.signature(above).parameters)") == ["t", "n"]
    assert value(STEP + "defer s |> above(1) |> (t => type(t).__name__)") == "DataFrame"


def test_a_step_gets_rows_where_it_could_tell():
    assert value(STEP + "f = (t, u) => df t |> mutate(n = u.height) |> head(1)\nf(s, s |> head(2))") == [
        {"x": 1, "n": 2}
    ]
    assert "call_step(f, s, ply.auto(" in lowered(STEP + "f = (t, unused) => df t |> head(1)\nf(s, s |> head(2))")


def test_a_cached_call_is_known_by_its_syntax_alone():
    code = lowered(NAMES + "a = cache f(t)")
    assert code.startswith("a = ply.auto(ply.cache(lambda: f(t), '")
    assert code == lowered(NAMES + "a = cache f(\n    t,  # the table\n)")
    assert code[-36:] != lowered(NAMES + "a = cache f(t, 1)")[-36:]
