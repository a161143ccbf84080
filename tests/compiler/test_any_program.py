"""What holds of every program, however odd."""

import ast
import pickle
import random
import sys
import warnings

from pyplyne.catalogue import FUNCTIONS, VERBS
from pyplyne.compiler import compile_program, facts

ATOMS = [
    *("t", "xs", "f", "x", "_", "_1", "_2", "`a b`", "`x`", "@x", "0.5", "'s'", "None", "m", "m.t", "m.f", "é"),
    *("head", "year", "max", "id", "str", "df", "seq", "__c__", "__debug__", "[]"),
]
FORMS = [
    *("{} |> {verb}({})", "({} |> {verb})", "t |> {verb}({}, k={})", "xs |> {verb}({})", "xs |> {verb}(`k` = {})"),
    *("t |> {verb}({}, on={})", "t |> {verb}(by={}, *{})", "{verb}({}, {})", "t |> {verb}(**{})", "{function}({})"),
    *("({} |> .a({}))", "({} |> ({}))", "({} |> f({}))", "(df {})", "seq[{}]", "df({}).a", "(defer {})", "(cache {})"),
    *("(x => {})", "(lambda _, k={}: {})", "[{} for x in ({}) if ({})]", "({} if {} else {})", "({} == {})"),
    *("({} and {})", "-({})", "({}) + ({})", "({})[{}:]", "({}).a", "({})({}, k={})", "[{}, *({})]", "{{{}: {}}}"),
    *('f"{{({})!r:>{{x}}}}"', "({} in {})", "desc({})"),
]
NAMES = "import m\nt = df []\nxs = seq []\nf = v => v\nhead = f(1)\n"


def expression(chance, depth):
    if not depth or chance.random() < 0.2:
        return chance.choice(ATOMS)
    parts = [expression(chance, depth - 1) for _ in range(3)]
    return chance.choice(FORMS).format(*parts, verb=chance.choice([*VERBS]), function=chance.choice([*FUNCTIONS]))


def views(node):
    """Its class, and what each of its properties gives."""
    kind = type(node)
    found = [getattr(node, name) for name in dir(kind) if isinstance(getattr(kind, name), property)]
    return kind, [type(each) if isinstance(each, ast.AST | list) else each for each in found]


def check_program(seed):
    chance = random.Random(seed)
    starts = ["", "x = ", "year = ", "param max = "]
    text = NAMES + "\n".join(chance.choice(starts) + expression(chance, 3) for _ in range(10))
    program = compile_program(text, {"m": NAMES.partition("\n")[2]}.get)
    assert all(each.span and each.display() for each in program.diagnostics)
    for reference in program.references:
        assert reference.name.startswith(reference.source.excerpt(reference.span)), text
    for statement in program.statements:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            compile(ast.Module([statement.code], []), "p", "exec")
        restored = pickle.loads(pickle.dumps(statement.code))
        assert list(map(views, ast.walk(restored))) == list(map(views, ast.walk(statement.code))), text
        for node in ast.walk(statement.code):
            assert type(node).__module__ in ("ast", facts.__name__), text
            reads_name = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
            assert isinstance(node, facts.Fact) or not (reads_name or isinstance(node, ast.Call | ast.Attribute)), text
            if isinstance(node, ast.expr):
                assert statement.span.line <= node.lineno <= node.end_lineno <= statement.span.end_line


def test_each_statement_is_a_located_mistake_or_code_that_python_compiles():
    for seed in range(150):
        check_program(seed)


def calls_to_compile(statements):
    step = "t{n} = t{m} |> where(x > {n} + {size}) |> mutate(y = sum(x))\nf{n} = v => v + t{n}.height + {size}\n"
    text = "t0 = df []\n" + "".join(step.format(n=n + 1, m=n, size=statements) for n in range(statements // 2))
    calls = []
    sys.setprofile(lambda *_: calls.append(1))
    try:
        program = compile_program(text)
    finally:
        sys.setprofile(None)
    assert program.diagnostics == []
    return len(calls)


def test_the_work_grows_in_step_with_the_program():
    calls_to_compile(2)
    assert calls_to_compile(400) < 10.5 * calls_to_compile(40)
