"""What the compiler knows of each node of lowered code, as classes to `match` on.

A fact is a subclass of the Python node that runs, and its properties are views of that node's children. So there is
one tree, which can be compiled, printed, copied and pickled. Match by keyword: `case MethodCall(name="append")`.
Whatever is no fact is Python as it was written: a literal, an operator, a subscript, a lambda or a comprehension.
"""

import ast
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from pyplyne.catalogue import BY_ATTRIBUTE, FUNCTIONS, Function, Mode, Verb


class Fact(ast.expr):
    def __init_subclass__(cls) -> None:
        # Visitors, and so `ast.unparse`, dispatch on `__name__`. Pickle goes by `__qualname__`.
        cls.__name__ = next(base.__name__ for base in cls.__mro__ if base.__module__ != __name__)


def _view(read: Callable[[Any], object]) -> Any:
    return property(read)


def _argument(position: int) -> Any:
    return _view(lambda call: _forced(call.args[position]))


def _text(position: int) -> Any:
    return _view(lambda call: call.args[position].value)


def _keyword(name: str) -> Any:
    return _view(lambda call: next((_forced(each.value) for each in call.keywords if each.arg == name), None))


# What only the runtime needs


class RuntimeName(Fact, ast.Name):
    """`__ply__` or `__c__`."""


class RuntimeCall(Fact, ast.Call):
    """A part of a `MacroBody`."""


class RuntimeMember(Fact, ast.Attribute):
    """A function of `__ply__` or `__c__`."""


class Delayed(Fact, ast.Lambda):
    """`lambda: body`, which the call that it is given to evaluates at once or never."""


def _forced(node: Any) -> Any:
    return node.body if isinstance(node, Delayed) else node


def parts(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.iter_child_nodes`, without what only the runtime needs."""
    return (_forced(part) for part in ast.iter_child_nodes(node) if not isinstance(part, RuntimeName | RuntimeMember))


# Names


class VariableRead(Fact, ast.Name):
    """A variable of the program, or a name that nothing binds. A module's `id` is qualified: `clean.orders`."""


class BuiltinRead(Fact, ast.Name):
    """One of Python's builtins. In a session, a later snippet may yet hide it."""


class LocalRead(Fact, ast.Name):
    """A parameter of a lambda, a placeholder, or a comprehension's variable."""


class FunctionRead(Fact):
    """A function of the language, outside table expressions. If `variable` turns out to be a function, it wins."""

    function: Function = _view(lambda read: FUNCTIONS[read.attr])
    variable: ast.Name | None = None


class LibraryFunction(FunctionRead, ast.Attribute): ...


class PickedFunction(FunctionRead, ast.Call):
    function = _view(lambda read: FUNCTIONS[read.args[0].value])
    variable = _argument(1)


# Python's calls and attributes. Those in a table expression go through its scope, and may be given columns.


class AttributeRead(Fact):
    owner: ast.expr = _view(lambda read: read.value)
    name: str = _view(lambda read: read.attr)


class PlainAttribute(AttributeRead, ast.Attribute):
    spelling: str  # only if Python's form of the name isn't the written one. In a macro, it may be a struct's field


class ScopeAttribute(AttributeRead, ast.Call):
    owner, name = _argument(0), _text(1)


class Invocation(Fact, ast.Call):
    """A call that the program wrote, other than a verb's. Its named arguments are `keywords`."""

    arguments: list[ast.expr] = _view(lambda call: call.args)
    in_table = False

    @property
    def is_spelt_out(self) -> bool:
        """It has no `*` and no `**`."""
        return all(each.arg for each in self.keywords) and not any(isinstance(each, ast.Starred) for each in self.args)


class PythonCall(Invocation):
    """`callee(...)`, where the callee is neither an attribute nor the language's."""

    callee: ast.expr = _view(lambda call: call.func)


class MethodCall(Invocation):
    """`receiver.name(...)`. The receiver may be a Python module."""

    receiver: ast.expr = _view(lambda call: call.func.owner)
    name: str = _view(lambda call: call.func.name)


class FunctionCall(Invocation):
    """A function of the language. If `variable` turns out to be a function, that is called instead."""

    function: Function = _view(lambda call: call.func.function)
    variable: ast.Name | None = _view(lambda call: call.func.variable)


class StepCall(PythonCall):
    """A call of a variable that holds a step. It may give a plan."""

    callee, arguments = _argument(0), _view(lambda call: call.args[1:])
    plans: tuple[int, ...]  # the positions of the arguments that may be plans


class ScopePythonCall(PythonCall):
    callee, arguments, in_table = _argument(0), _view(lambda call: call.args[1:]), True


class ScopeMethodCall(MethodCall):
    receiver, name, arguments, in_table = _argument(0), _text(1), _view(lambda call: call.args[2:]), True


class ScopeFunctionCall(FunctionCall):
    function = _view(lambda call: FUNCTIONS[call.args[0].value])
    variable, arguments, in_table = None, _view(lambda call: call.args[1:]), True


class ScopePickedCall(ScopeFunctionCall):
    variable, arguments = _argument(1), _view(lambda call: call.args[2:])


# Statements and verbs

BoundaryKind = Literal["auto", "defer", "cache", "df", "seq", "lasting", "step", "producing", "gather"]


class Boundary(Fact, ast.Call):
    """`auto` computes a plan, `lasting` lists an iterator, and `step` makes a function of a lambda that gives a plan.

    `gather` does the tasks of a comprehension. The other kinds are the language's own words.
    """

    kind: BoundaryKind = _view(lambda call: call.func.attr.removeprefix("as_"))
    value: ast.expr = _argument(0)


class CachedExpression(Boundary):
    """`cache value`. As a task, it is one item of the comprehension or verb around it."""

    is_task: bool = _view(lambda call: bool(call.keywords))


class Unpacked(Fact, ast.Subscript):
    """A flat tuple of what the names in `written` take from `whole`, less those called `_`."""

    whole: ast.expr = _view(lambda parts: parts.value.generators[0].iter.elts[0])
    written: ast.expr  # the left side of the statement


class UnpackingTarget(Fact, ast.Name):
    """Holds such a tuple until each name has its part. It is no variable of the program's."""


class UnpackedPart(Fact, ast.Subscript):
    """One name's part of it."""


class Producing(Boundary):
    """Around a call that `output(...)` may stage files for, which it publishes if the call succeeds."""


def receiver_of(code: ast.expr) -> ast.Name | None:
    """The name at the start of a chain of method calls, as in `model.fit(x).score(y)`."""
    code = inside(code.whole if isinstance(code, Unpacked) else code, "auto", "producing")
    if not isinstance(code, MethodCall):
        return None
    while isinstance(code, MethodCall | AttributeRead | ast.Subscript):
        code = code.receiver if isinstance(code, MethodCall) else getattr(code, "owner", None) or code.value  # type: ignore[union-attr]
    return code if isinstance(code, VariableRead | LocalRead) else None


def inside(node: ast.expr, *kinds: BoundaryKind) -> ast.expr:
    """The node without any boundaries of these kinds around it."""
    while isinstance(node, Boundary) and node.kind in kinds:
        node = node.value
    return node


class ParamValue(Fact, ast.Call):
    """The value of `param name: declared = default`."""

    name: str = _text(0)
    declared: str | None = _text(1)
    default: ast.expr | None = _view(lambda call: call.args[2].body if isinstance(call.args[2], Delayed) else None)


class NamedArgument(Fact, ast.Tuple):
    """`name = value` in a verb, where the name is a column's or a field's."""

    name: str = _view(lambda pair: pair.elts[0].value)
    value: ast.expr = _view(lambda pair: pair.elts[1])


class VerbArgument(NamedTuple):
    """`*names` is an `ast.Starred`, and `**options` an option without a name. Both have the mode VALUE."""

    value: ast.expr
    mode: Mode
    name: str | None = None
    is_option: bool = False  # a keyword of the verb's function; any other name is a column's or a field's


class VerbCall(Fact, ast.Call):
    verb: Verb = _view(lambda call: BY_ATTRIBUTE[call.func.attr])
    subject: ast.expr | None = _view(lambda call: call.args[0] if call.verb.takes else None)
    modes: tuple[Mode, ...]  # of the `args` after the subject

    @property
    def arguments(self) -> list[VerbArgument]:
        """All but the subject, in source order, with the options last."""
        verb = self.verb
        given = [
            VerbArgument(each.value, mode, each.name) if isinstance(each, NamedArgument) else VerbArgument(each, mode)
            for each, mode in zip(self.args[bool(verb.takes) :], self.modes, strict=True)
        ]
        options = (each for each in self.keywords if not isinstance(each.value, RuntimeFlag))
        return given + [VerbArgument(o.value, verb.options.get(o.arg or "", Mode.VALUE), o.arg, True) for o in options]

    def option(self, name: str) -> ast.expr | None:
        return next((each.value for each in self.keywords if each.arg == name), None)


class RuntimeFlag(Fact, ast.Constant):
    """An argument that the compiler has added to a call."""


class IsFunction(Fact, ast.Call):
    """The test of `f(...) if ... else verb(...)`, where a variable has a verb's name."""

    variable: ast.Name = _argument(0)


# Table expressions. Arithmetic, single comparisons and subscripts stay as written.


class TableExpression(Fact, ast.Lambda):
    """An argument over columns, whose `body` the verb evaluates once it knows them."""


class MacroBody(Fact, ast.IfExp):
    """A lambda's body as Python has it and, for when a table expression calls it, with that expression's rules."""

    plain: ast.expr = _view(lambda choice: choice.orelse)
    expansion: TableExpression = _view(lambda choice: choice.body.args[0])


class ColumnlessCondition(Fact, ast.Call):
    """A verb's condition that names no column, and so may be testing a column's name by mistake."""

    value: ast.expr = _argument(0)


class ColumnRead(Fact, ast.Subscript):
    name: str = _view(lambda read: read.slice.value)


class SummaryRead(Fact, ast.Call):
    """In `summarize`, the result of an earlier argument."""

    name: str = _text(0)


class ColumnOrVariable(Fact, ast.Call):
    """A bare name that is a variable, unless the table has such a column."""

    name: str = _text(0)
    variable: ast.Name = _argument(1)


class ColumnOrBuiltin(Fact, ast.Call):
    name: str = _text(0)


class ExactNumber(Fact, ast.Call):
    """A float literal, perhaps signed, that keeps its digits in arithmetic."""

    number: ast.expr = _argument(0)


class Operand(Fact, ast.Call):
    """One side of arithmetic in which neither is certain to be a column."""

    value: ast.expr = _argument(0)


class Connective(Fact, ast.Call):
    word: Literal["and", "or"] = _view(lambda call: call.func.attr.removesuffix("_"))
    left: ast.expr = _argument(0)
    right: ast.expr = _argument(1)


class Negation(Fact, ast.Call):
    operand: ast.expr = _argument(0)


class Conditional(Fact, ast.Call):
    test: ast.expr = _argument(0)
    then: ast.expr = _argument(1)
    otherwise: ast.expr = _argument(2)


class ComparisonChain(Fact, ast.Call):
    """`a in b`, `a is b` or `a < b <= c`."""

    operands: list[ast.expr] = _view(lambda call: call.args[::2])
    symbols: list[str] = _view(lambda call: [symbol.value for symbol in call.args[1::2]])


class Interpolation(Fact, ast.Call):
    """An f-string. Its `args` are texts and fields."""


class InterpolatedField(Fact, ast.Tuple):
    value: ast.expr = _view(lambda field: field.elts[0])
    conversion: str = _view(lambda field: field.elts[1].value)  # "r", "s", "a" or ""
    spec: ast.expr = _view(lambda field: field.elts[2])


# The arguments of sequence verbs


class FieldRead(LocalRead):
    """In a formula's body, the parameter that stands for one of its inputs."""


class FormulaInput(Fact, ast.Call):
    """A record's field. If no record has it, it is `variable` or `function`, where there is one."""

    name: str = _text(0)
    is_operand: bool = _view(lambda call: call.func.attr == "operand")  # a missing field is a marker, and not None
    variable: ast.Name | None = _keyword("variable")
    function: ast.expr | None = _keyword("function")


class RecordFormula(Fact, ast.Call):
    """An expression over a record's fields: `calculation` has one parameter for each of the `inputs`."""

    calculation: ast.Lambda = _argument(0)
    inputs: list[FormulaInput] = _view(lambda call: call.args[1:])


class DescendingKey(Fact, ast.Call):
    key: ast.expr = _argument(0)


class SpreadFields(Fact, ast.Call):
    """`**mapping` where a verb takes named arguments. It stands in an `ast.Starred`."""

    mapping: ast.expr = _argument(0)
