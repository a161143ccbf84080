import ast

import pytest

from pyplyne.compiler import compile_program
from pyplyne.compiler.modules import MAX_IMPORT_DEPTH
from tests.compiler.running import lowered, mistakes, value

MODULES = {
    "clean": "from lib.base import numbers\nparam limit = 1\nlarge = numbers |> filter(_ > limit)",
    "lib.base": "import os.path\nnumbers = seq [1, 2, 3]\nname = p => os.path.basename(p)\ntop = xs => max(xs)",
    "lib.tables": "orders = df {'x': [1, 2]}\nlimit = 1",
    "lib": "version = 7",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("import clean\nclean.large |> map(_ * 2)", [4, 6]),
        ("import clean as c\nc.numbers |> head(1)", [1]),
        ("from clean import large as big, limit\nbig |> map(_ + limit)", [3, 4]),
        ("import lib.base, lib.tables, lib\n(lib.base.name('a/b'), lib.tables.limit, lib.version)", ("b", 1, 7)),
        ("from lib import tables\ntables.orders |> where(x > tables.limit)", [{"x": 2}]),
        ("from lib import tables\ntables.orders |> to_rows() |> filter(x > tables.limit)", [{"x": 2}]),
        ("from lib.tables import orders, limit\norders |> where(x > limit)", [{"x": 2}]),
        ("import clean\nlimit = 9\nlarge = 0\n(clean.limit, clean.large)", (1, [2, 3])),
        ("from clean import limit\nf = () => limit\nbefore = f()\nlimit = 5\n(before, f())", (1, 5)),
        ("from lib.base import top\nmax = xs => 0\ntop([1, 2])", 2),
        ("from clean import large\nclean = large |> head(1)\n(clean, large)", ([2], [2, 3])),
    ],
)
def test_meanings(text, expected):
    assert value(text, MODULES) == expected


def test_a_modules_parameter_is_set_by_its_qualified_name():
    assert value("from clean import large\nlarge", MODULES, {"clean.limit": "2", "limit": "0"}) == [3]


def test_a_folder_may_hold_both_kinds_of_module():
    text = "import json.mine\nimport json.decoder\n(json.mine.n, json.dumps(1))"
    assert value(text, {"json.mine": "n = 1"}) == (1, "1")


def test_each_module_is_compiled_once_and_before_those_that_import_it():
    asked = []
    program = compile_program("x = 1\nimport clean, lib.base", lambda name: asked.append(name) or MODULES.get(name))
    assigned = [each.code.targets[0].id for each in program.statements if isinstance(each.code, ast.Assign)]
    assert assigned == ["lib.base.numbers", "lib.base.name", "lib.base.top", "clean.limit", "clean.large", "x"]
    assert asked.count("lib.base") == 1
    assert program.modules["lib.base"].name == "lib/base.ply"


def test_references_cross_files():
    program = compile_program("import clean\nfrom clean import large\nlarge, clean.large", MODULES.get)
    uses = [each for each in program.references if each.name == "large" and each.source is program.source]
    assert [each.span[:2] for each in uses] == [(2, 19), (3, 1), (3, 14)]
    assert {(each.definition[0].name, each.definition[1].line) for each in uses} == {("clean.ply", 3)}


def test_a_later_snippet_knows_the_imports_of_an_earlier_one():
    bindings = compile_program("import clean\nfrom clean import limit", MODULES.get, {}).bindings
    assert lowered("clean.large |> head(limit)", bindings=bindings) == "ply.head_items(clean.large, clean.limit)"


@pytest.mark.parametrize(
    ("text", "marked", "message", "hint"),
    [
        ("from clean import lrge\nlrge |> head", "lrge", "the module clean has no name `lrge`", "`large`"),
        ("import clean\nclean.lrge", "clean.lrge", "the module clean has no name `lrge`", "`large`"),
        ("import clean\nprint(clean)", "clean", "`clean` is a .ply module, not a value", "clean.numbers"),
        ("import a", "b", "these modules import each other in a cycle: b -> c -> b", "move what they share"),
        ("import bad\nbad.x |> head", "map(str)", "map requires a known seq pipeline", "seq 1"),
    ],
)
def test_mistakes(text, marked, message, hint):
    modules = MODULES | {"a": "import b", "b": "import c", "c": "import b", "bad": "x = 1 |> map(str)"}
    [found] = mistakes(text, modules)
    assert found[:2] == (marked, message)
    assert hint in found[2]


def test_a_module_that_cannot_be_loaded():
    def loader(name):
        raise ImportError("it could be clean.py or clean.ply")

    [found] = compile_program("x = 1\nimport clean\nclean.orders |> head", loader).diagnostics
    assert (found.span.line, found.message) == (2, "can't import clean: it could be clean.py or clean.ply")


def test_imports_may_nest_up_to_a_limit():
    chain = {f"m{n}": f"from m{n + 1} import x" for n in range(MAX_IMPORT_DEPTH)} | {f"m{MAX_IMPORT_DEPTH}": "x = 1"}
    assert value("from m1 import x\nx", chain) == 1
    [(_, message, _)] = mistakes("from m0 import x", chain)
    assert "nested too deep" in message
