"""What lowered code says about itself."""

import ast
import copy

from pyplyne.catalogue import Mode
from pyplyne.compiler import compile_program, facts

NAMES = "import m\nt = df []\nxs = seq []\nlimit = 3\nyear = m.f()\n"


def last(text):
    program = compile_program(NAMES + text)
    assert program.diagnostics == []
    return facts.inside(program.statements[-1].code.value, "auto")


def body(text):
    return last(f"t |> where({text})").arguments[0].value.body


def test_a_verb_gives_each_argument_with_its_mode_and_name():
    call = copy.deepcopy(last("t |> mutate(by=k, y = x + 1, **m.more)"))
    assert (call.verb.name, call.subject.id) == ("mutate", "t")
    assert [each[1:] for each in call.arguments] == [
        (Mode.EXPRESSION, "y", False),
        (Mode.VALUE, None, False),
        (Mode.COLUMN, "by", True),
    ]
    assert call.option("by").value == "k"
    assert last('"a.csv" |> read_csv').subject is None


def test_what_the_compiler_adds_is_no_argument():
    call = last("xs |> set_fields(a = 1) |> keep_fields(a)").subject
    assert "pending=True" in ast.unparse(call)
    assert [each.name for each in call.arguments] == ["a"]


def test_calls_read_alike_inside_and_outside_verbs():
    for read in (last, body):
        method, python, function = read("m.f(limit)"), read("print(limit)"), read("year(limit)")
        assert isinstance(method, facts.MethodCall) and method.name == "f" and len(method.arguments) == 1
        assert isinstance(python, facts.PythonCall) and isinstance(python.callee, facts.BuiltinRead)
        assert isinstance(function, facts.FunctionCall) and function.function.name == function.variable.id == "year"
        assert read("month(limit)").variable is None
        assert isinstance(read("m.a"), facts.AttributeRead) and read("m.a").name == "a"


def test_names_say_what_they_are():
    column, either, variable = body("[amount, limit, @limit]").elts
    assert isinstance(column, facts.ColumnRead) and column.name == "amount"
    assert isinstance(either, facts.ColumnOrVariable) and either.variable.id == "limit"
    assert isinstance(variable, facts.VariableRead)
    assert isinstance(last("limit => limit").body, facts.LocalRead)
    formula = last("xs |> filter(qty > limit)").arguments[0].value
    assert [(each.name, each.variable and each.variable.id) for each in formula.inputs] == [
        ("qty", None),
        ("limit", "limit"),
    ]


def test_a_parameter_gives_its_type_and_default():
    given, required = last("param n: int = 5"), last("param n")
    assert (given.name, given.declared, given.default.value) == ("n", "int", 5)
    assert (required.declared, required.default) == (None, None)


def test_parts_leave_out_what_only_the_runtime_needs():
    assert [type(part) for part in facts.parts(body("a and b"))] == [facts.ColumnRead] * 2
