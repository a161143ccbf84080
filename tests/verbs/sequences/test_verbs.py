import subprocess
import sys
from collections import defaultdict, namedtuple
from copy import deepcopy
from dataclasses import dataclass

import pytest

from pyplyne.catalogue.sequences import VERBS
from pyplyne.diagnostics import hint_of
from tests.compiler.running import value

ROWS = [{"id": 1, "qty": 3}, {"id": 2}, {"id": 3, "qty": 0}]
Point = namedtuple("Point", "x y")


@dataclass
class Item:
    qty: int

    @property
    def twice(self):
        return self.qty * 2


@pytest.fixture(autouse=True, params=[1, 100], ids=["inlined", "general"])
def _both_ways(request, monkeypatch):
    monkeypatch.setattr("pyplyne.verbs.sequences.records.INLINE_ROWS", request.param)


def on_rows(step, before=""):
    rows = deepcopy(ROWS)
    result = value(f"{before}\nseq rows |> {step}", rows=rows)
    assert rows == ROWS
    return result


@pytest.mark.parametrize("verb", VERBS, ids=lambda verb: verb.name)
def test_examples(verb, capsys):
    value(verb.example)
    assert capsys.readouterr() == (verb.prints + "\n", "")


@pytest.mark.parametrize(
    ("test", "ids"),
    [
        ("qty", [1]),
        ("not qty", [2, 3]),
        ("id", [1, 2, 3]),
        ("qty == qty", [1, 3]),
        ("qty == None", []),
        ("qty != 3", [2, 3]),
        ("qty < 1 or 3 <= qty", [1, 3]),
        ("qty is None", [2]),
        ("qty in {0, None}", [3]),
        ("qty not in [3]", [2, 3]),
        ("qty and 6 / qty == 2", [1]),
        ("`qty` > limit", [1]),
        ("is_odd", [1, 3]),
        ("is_odd({'id': id + 1})", [2]),
        ("above(2)", [3]),
        ("_['id'] == limit", [1]),
        ("any(id == k for k in [2, qty])", [2]),
    ],
)
def test_filter(test, ids):
    before = "limit = 1\nis_odd = r => r['id'] % 2\nabove = n => r => r['id'] > n"
    assert on_rows(f"filter({test}) |> map(id)", before) == ids


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        *(("qty", None), ("[qty]", [None]), ("{'q': qty}", {"q": None}), ("qty and 1", None), ("qty or 5", 5)),
        *(("qty if id else 0", None), ("coalesce(qty, 0) + 1", 1), ("(v => v)(qty)", None), ("qty > 1", False)),
    ],
)
def test_a_missing_field_never_reaches_a_result_as_a_marker(expression, expected):
    assert repr(on_rows(f"set_fields(y = {expression})")[1]["y"]) == repr(expected)


@pytest.mark.parametrize("expression", ["qty * 2", "1 - qty", "-qty", "qty.real", "abs(qty)", "'%s' % qty"])
def test_calculating_with_a_missing_field_names_it_and_the_row(expression):
    with pytest.raises(TypeError, match="`qty` is missing from row 2") as caught:
        on_rows(f"map({expression})")
    assert caught.type is TypeError
    assert "coalesce(qty" in hint_of(caught.value)


@pytest.mark.parametrize("step", ["filter(qtty > 1)", "keep_fields(qtty)", "drop_fields(qtty)", "arrange(qtty)"])
def test_a_field_that_no_row_has_draws_one_warning(step, capsys):
    on_rows(step)
    assert capsys.readouterr().err == "p.ply:2: warning: no row has a field `qtty`; did you mean `qty`?\n"


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("set_fields(a = id + 1, b = a * 2, c = _['b']) |> keep_fields(c, 'id') |> head(1)", [{"c": 4, "id": 1}]),
        ("set_fields(id = id * 2, `a b` = 0) |> head(1)", [{"id": 2, "qty": 3, "a b": 0}]),
        ("set_fields(id = -id) |> keep_fields(qty, id)", [{"qty": 3, "id": -1}, {"id": -2}, {"qty": 0, "id": -3}]),
        ("set_fields(**{'k': 1}) |> drop_fields(*['id'], qty)", [{"k": 1}] * 3),
        ("set_fields(`if` = 1, `a b` = 2) |> map(`if` + `a b`)", [3] * 3),
        ("set_fields(len = [0]) |> map(len(len))", [1] * 3),
        ("set_fields(xs = [1, 2]) |> map(seq xs |> map(_ * id) |> sum)", [3, 6, 9]),
        ("map(max([1, 2], key = k => k * (id - 2)))", [1, 1, 2]),
        ("map(seq _.values() |> map(_ + 1))", [[2, 4], [3], [4, 1]]),
        ("map([_ for _ in [id]])", [[1], [2], [3]]),
        ("map(len)", [2, 1, 2]),
        ("flat_map([id] * id if qty else None)", [1]),
        ("arrange(qty) |> map(id)", [3, 1, 2]),
        ("arrange(desc(qty)) |> map(id)", [1, 3, 2]),
        ("arrange(id % 2, desc('id')) |> map(id)", [2, 3, 1]),
        ("arrange(len(_), descending=True) |> map(id)", [1, 3, 2]),
        ("arrange(id % 2, id, descending=[False, True]) |> map(id)", [2, 3, 1]),
        ("arrange(id % 2, id, descending=[False, False]) |> map(id)", [2, 1, 3]),
        ("distinct(id % 2, keep='last') |> map(id)", [2, 3]),
        ("distinct(id % 2, keep='none') |> map(id)", [2]),
        ("map(id) |> reduce((a, b) => a * b, initial=10)", 60),
        ("head(0) |> filter(nothing) |> set_fields(a = b) |> keep_fields(a) |> arrange(a) |> distinct()", []),
    ],
)
def test_steps(step, expected, capsys):
    assert repr(on_rows(step)) == repr(expected)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("seq ['1', 'a'] |> filter(str.isdigit) |> map(int)", [1]),
        ("seq [{'str': 1}, {}] |> map(str)", [1, None]),
        ("seq [{'a': 1}] |> filter(type) |> len", 0),
        ("seq [{'a': 1}] |> map(isinstance(a, int))", [True]),
        ("seq [abs] |> map(_(-3))", [3]),
        ("title = s => s + '!'\nseq ['a'] |> map(title)", ["a!"]),
        ("import time\nseq [{'time': 1}] |> map(time)", [1]),
        ("seq [date(2024, 1, 1)] |> map([year, weekday(date(year, month, 2))])", [[2024, 1]]),
        ("seq [date(2024, 1, 1)] |> map(weekday)", [0]),
        ("n = 5\nseq [{'n': 1}] |> map(`n` + @n)", [6]),
        ("it = iter([7, 8])\nseq [{}, {}] |> set_fields(n = next(it))", [{"n": 7}, {"n": 8}]),
        ("seq [Point(1, 2)] |> set_fields(z = x + y)", [{"x": 1, "y": 2, "z": 3}]),
        ("seq [Item(1), Item(2)] |> filter(twice > 2) |> keep_fields(qty, twice)", [{"qty": 2, "twice": 4}]),
        ("seq [defaultdict(int), {'a': 1}] |> keep_fields(a)", [{}, {"a": 1}]),
        ("seq [2.0, None, float('nan'), 1.0] |> arrange() |> map(str)", ["1.0", "2.0", "nan", "None"]),
        ("seq [2.0, None, float('nan'), 1.0] |> arrange(desc(_)) |> map(str)", ["2.0", "1.0", "nan", "None"]),
        ("seq [{'a': [1]}, {'a': [1]}, Item(1), Item(1)] |> distinct() |> len", 2),
        ("seq df {'a': [1]}", [{"a": 1}]),
        ("import pandas\nseq pandas.DataFrame({'a': [1]})", [{"a": 1}]),
        ("g = seq zip([1], [2])\n[g |> map(_[0]), list(g)]", [[1], [(1, 2)]]),
        ("g = iter([1, 2])\n[seq g |> head(1), seq g |> map(-_), seq g]", [[1], [-1, -2], [1, 2]]),
        ("import itertools\nseq itertools.count() |> head(2)", [0, 1]),
    ],
)
def test_programs(text, expected):
    assert value(text, Point=Point, Item=Item, defaultdict=defaultdict) == expected


def test_operators_on_long_lists_of_dicts_take_no_call_for_each_row():
    rows, calls = [{"id": n, "row": n % 3, "k0": "{'"} for n in range(3000)], []
    steps = 'filter(row > least and k0 in ["{\'"]) |> set_fields(y = -id * 2) |> keep_fields(id, y)'
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_filename))
    try:
        result = value(f"least = 1\nseq rows |> {steps}", rows=rows)
    finally:
        sys.setprofile(None)
    assert result == [{"id": n, "y": -n * 2} for n in range(2, 3000, 3)]
    assert calls.count("p.ply") < 10


def test_an_expression_runs_once_for_each_row():
    calls = []
    value("seq rows |> filter(note(id) or qty > 1)", rows=ROWS, note=calls.append)
    assert calls == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "error", "message", "hint"),
    [
        ("seq 5", TypeError, "seq annotation expects iterable data, got int", "list"),
        ("seq {'a': 1}", TypeError, "got mapping", ".items()"),
        ("seq 'ab'", TypeError, "got str", ".split()"),
        ("n = 1\nseq [{}, {'n': 1}] |> filter(n == n)", NameError, "both a field and a variable", "@n"),
        ("seq [{'a': 1}] |> set_fields(a = 2, b = a)", NameError, "overwritten", "second set_fields"),
        ("seq [{'a': 1}] |> set_fields(a = 2, b = _.get('a'))", NameError, "overwritten", "second set_fields"),
        ("seq [{'a': 1}, 2] |> drop_fields(a)", TypeError, "row 2 is int", "map("),
        ("seq [{'a': None}] |> filter(a > 1)", TypeError, "NoneType", "row 1 of 1, where `a` is None"),
        ("seq [1, 0] |> map(1 / _)", ZeroDivisionError, "division", "row 2 of 2"),
        ("seq [[1], []] |> map(next(iter(_)))", RuntimeError, "StopIteration", "row 2 of 2"),
        ("seq ['ab'] |> flat_map(_)", TypeError, "row 1 gave str", "use map"),
        ("seq [] |> reduce(max)", TypeError, "empty sequence", "reduce(f, 0)"),
        ("seq [1] |> reduce(0, max)", TypeError, "expects a function, got int", "lambda"),
        ("seq [1, 'a'] |> arrange()", TypeError, "not supported", "one type"),
    ],
)
def test_errors(text, error, message, hint):
    with pytest.raises(error, match=message) as caught:
        value(text)
    assert hint in hint_of(caught.value)


def test_plain_lists_never_load_polars():
    program = "seq [{'a': 1}] |> filter(a) |> set_fields(b = coalesce(a)) |> keep_fields(b) |> arrange(b) |> len"
    script = f"import sys, pyplyne; assert pyplyne.run({program!r}).result == 1; assert 'polars' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_another_mistake_on_a_row_that_lacks_a_field_keeps_its_own_words():
    with pytest.raises(TypeError, match="invalid keyword") as caught:
        on_rows("map(int('1', Missing=1) if qty is None else 0)")
    assert "missing from" not in str(caught.value)
