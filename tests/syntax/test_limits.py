import ast

import pytest

from pyplyne.diagnostics import PyPlyneParseError
from pyplyne.syntax import parse_source
from pyplyne.syntax.formatter import format_source
from pyplyne.syntax.limits import MAX_CHARACTERS, MAX_DEPTH, MAX_NESTING, MAX_STAGES
from tests.syntax.programs import build

DEEP = {
    "sum": lambda n: "1" + " + 1" * n,
    "or": lambda n: "0" + " or 1" * n,
    "signs": lambda n: "-" * n + "1",
    "powers": lambda n: "1" + " ** 1" * n,
    "attributes": lambda n: "a" + ".b" * n,
    "calls": lambda n: "a" + "()" * n,
    "lambdas": lambda n: "x => " * n + "1",
    "conditionals": lambda n: "1 if a else " * n + "1",
    "clauses": lambda n: "[1" + " for a in b" * n + "]",
    "brackets": lambda n: "f(k=" * (n // 5) + "-" * (n // 3) + "1" + ")" * (n // 5),
}


@pytest.mark.parametrize("kind", DEEP)
def test_the_deepest_expressions_are_built_compiled_and_formatted(kind):
    text = DEEP[kind](MAX_DEPTH - 3)
    assert compile(ast.Module(build(text), []), "p", "exec")
    assert "".join(format_source(text).split()) == "".join(text.split())


@pytest.mark.parametrize("kind", DEEP)
def test_deeper_ones_are_refused(kind):
    with pytest.raises(PyPlyneParseError, match=r"too deep.*the limit is"):
        parse_source(DEEP[kind](3000))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("[" * 100_000, MAX_NESTING),
        ('f"{' * 100_000, MAX_NESTING),
        ('f"' + "{a:" * 100_000, MAX_NESTING),
        ("a" + " |> f" * (MAX_STAGES + 1), MAX_STAGES),
        ("#" * (MAX_CHARACTERS + 1), MAX_CHARACTERS),
    ],
    ids=["brackets", "f-strings", "formats", "stages", "size"],
)
def test_other_limits(text, limit):
    with pytest.raises(PyPlyneParseError, match=f"the limit is {limit:,}"):
        parse_source(text)


def test_large_programs_are_fine():
    assert len(build("".join(f"x{n} = {n}\n" for n in range(5000)))) == 5000
    assert len(build("t" + "\n  |> f(1)" * MAX_STAGES)[0].value.stages) == MAX_STAGES
    assert len(build("[" + "'é', " * 30_000 + "]")[0].value.elts) == 30_000
