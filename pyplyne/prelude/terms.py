"""Column expressions, which become Polars expressions once their verb knows the table's columns and types."""

import builtins
import operator
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NoReturn

Scope = Any  # a table expression's `__c__`, whose module would load Polars
_ARITHMETIC = attrgetter("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "neg")(operator)


def _operator(apply: Callable[..., Any], reflected: bool = False) -> Callable[..., "Term"]:
    def method(self: "Term", *other: object) -> "Term":
        operands = (*other, self) if reflected else (self, *other)
        prepare = operand if apply in _ARITHMETIC else lambda value: value
        return Term(lambda scope: apply(*map(prepare, resolve(operands, scope))))

    return method


def _operators(apply: Callable[[Any, Any], Any]) -> tuple[Callable[..., "Term"], Callable[..., "Term"]]:
    return _operator(apply), _operator(apply, reflected=True)


def _connective(word: str, bitwise: Callable[[Any, Any], Any]) -> Callable[..., "Term"]:
    def method(self: "Term", other: object) -> "Term":
        def build(scope: Scope) -> Any:
            left = resolve(self, scope)
            if getattr(left, "kind", None) == "bool":
                return getattr(scope, word)(left, lambda: resolve(other, scope))
            return bitwise(left, resolve(other, scope))

        return Term(build)

    return method


class Term:
    """It has Python's operators under the language's rules, and the methods of text, dates and Polars expressions."""

    __array_ufunc__ = None  # so that NumPy's numbers leave the operator to us

    def __init__(self, build: Callable[[Scope], Any]) -> None:
        self._build = build

    def __getattr__(self, name: str) -> "Term":
        if name.startswith("__"):
            raise AttributeError(name)
        return _TermAttribute(self, name)

    def alias(self, name: str) -> "Term":
        return Alias(self, name)

    def is_in(self, container: object) -> "Term":
        return _comparison(self, "in", container)

    def contains(self, /, *arguments: object, **options: object) -> "Term":
        """`item in self`. Of a namespace, as in `.str.contains(...)`, it is Polars' method."""

        def build(scope: Scope) -> Any:
            from pyplyne.expressions.column import Unfinished

            subject = resolve(self, scope)
            is_namespace = isinstance(subject, Unfinished) or hasattr(subject, "contains")
            asked = ask("method", subject, "contains", *arguments, **options) if is_namespace else None
            return resolve(_comparison(arguments[0], "in", subject) if asked is None else asked, scope)

        return Term(build)

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("a column has no single value: join conditions with & and |, and call functions with ply.call")

    __bool__ = __iter__ = __str__ = __format__ = __hash__ = _refuse

    __add__, __radd__ = _operators(operator.add)
    __sub__, __rsub__ = _operators(operator.sub)
    __mul__, __rmul__ = _operators(operator.mul)
    __matmul__, __rmatmul__ = _operators(operator.matmul)
    __truediv__, __rtruediv__ = _operators(operator.truediv)
    __floordiv__, __rfloordiv__ = _operators(operator.floordiv)
    __mod__, __rmod__ = _operators(operator.mod)
    __pow__, __rpow__ = _operators(operator.pow)
    __lshift__, __rlshift__ = _operators(operator.lshift)
    __rshift__, __rrshift__ = _operators(operator.rshift)
    __xor__, __rxor__ = _operators(operator.xor)
    __and__, __rand__ = _connective("and_", operator.and_), _operator(operator.and_, reflected=True)
    __or__, __ror__ = _connective("or_", operator.or_), _operator(operator.or_, reflected=True)
    __eq__, __ne__ = _operator(operator.eq), _operator(operator.ne)  # type: ignore[assignment]
    __lt__, __le__ = _operator(operator.lt), _operator(operator.le)
    __gt__, __ge__ = _operator(operator.gt), _operator(operator.ge)
    __neg__, __pos__, __invert__ = _operator(operator.neg), _operator(operator.pos), _operator(operator.invert)
    __getitem__ = _operator(operator.getitem)


class _TermAttribute(Term):
    def __init__(self, subject: Term, name: str) -> None:
        super().__init__(lambda scope: scope.attribute(resolve(subject, scope), name))
        self._subject, self._name = subject, name

    def __call__(self, /, *arguments: object, **options: object) -> Term:
        return ask("method", self._subject, self._name, *arguments, **options)


class Alias(Term):
    """A named argument, where a keyword can't be used."""

    def __init__(self, subject: object, name: str) -> None:
        super().__init__(ask("method", subject, "alias", name)._build)
        self._pair = name, subject


class When:
    """`when(test).then(value)`, any number of times, and then `.otherwise(value)`."""

    def __init__(self, *parts: object) -> None:
        self._parts = parts

    def when(self, part: object) -> "When":
        return When(*self._parts, part)

    then = when

    def otherwise(self, value: object) -> Term:
        test, chosen, *rest = self._parts
        other = When(*rest).otherwise(value) if rest else value
        return Term(
            lambda scope: scope.if_else(
                resolve(test, scope), lambda: resolve(chosen, scope), lambda: resolve(other, scope)
            )
        )


def holds_term(value: object) -> bool:
    if type(value) is dict:
        value = list(value.values())
    elif type(value) is slice:
        value = [value.start, value.stop, value.step]
    return any(map(holds_term, value)) if type(value) in (list, tuple) else isinstance(value, Term)  # type: ignore[call-overload]


def resolve(value: Any, scope: Scope) -> Any:
    if isinstance(value, Term):
        return value._build(scope)
    if not holds_term(value):
        return value
    if isinstance(value, dict):
        return {key: resolve(item, scope) for key, item in value.items()}
    if isinstance(value, slice):
        return slice(*resolve((value.start, value.stop, value.step), scope))
    return type(value)(resolve(item, scope) for item in value)


def ask(method: str, /, *arguments: object, **options: object) -> Term:
    """What this method of the verb's scope gives."""
    return Term(lambda scope: getattr(scope, method)(*resolve(arguments, scope), **resolve(options, scope)))


def _comparison(left: object, symbol: str, right: object) -> Term:
    return ask("compare", left, symbol, right)


def col(name: str) -> Term:
    """The column of this name."""
    return ask("function", "col", name)


def across(columns: object, callback: Callable[[Term], object], names: object = "{}") -> Term:
    """One result for each of the columns, which the callback is given in turn."""

    def build(scope: Scope) -> Any:
        def calculate(column: object) -> Any:
            return resolve(callback(Term(lambda _: column)), scope)

        return scope.function("across", resolve(columns, scope), calculate, resolve(names, scope))

    return Term(build)


def summary(name: str) -> Term:
    """In `summarize`, what an earlier argument has computed."""
    return ask("summary", name)


def column_or(name: str, value: object) -> Term:
    """The column of this name if the table has one, and else the value."""
    return ask("builtin", name) if value is getattr(builtins, name, ...) else ask("name", name, lambda: value)


def expr(value: object) -> Term:
    """A plain value or a Polars expression, as a column expression."""
    from pyplyne.expressions.members import adopt

    return Term(lambda scope: adopt(scope.draft, resolve(value, scope)))


def call(function: object, /, *arguments: object, **options: object) -> Term:
    """Calls a Python function with whole columns, as Polars expressions."""
    return ask("call", function, *arguments, **options)


def when(test: object) -> When:
    return When(test)


def not_(value: object) -> Term:
    return ask("not_", value)


def and_(left: object, right: object) -> Term:
    return _logic("and_", left, right)


def or_(left: object, right: object) -> Term:
    return _logic("or_", left, right)


def _logic(word: str, left: object, right: object) -> Term:
    return Term(lambda scope: getattr(scope, word)(resolve(left, scope), lambda: resolve(right, scope)))


def format(template: str, /, *values: object) -> Term:
    """`str.format`, for each row."""
    return ask("method", template, "format", *values)


def operand(value: Any) -> Any:
    """An array or a time in a zone, whose next arithmetic has the rules of columns. Any other value passes."""
    from pyplyne.expressions import operands

    return operands.operand(value)


def exact(number: Any) -> Any:
    """A float that keeps its written digits in arithmetic, so that 0.06 + 0.01 is 0.07 beside a decimal column."""
    from pyplyne.expressions.exact import Exact

    return Exact(number) if type(number) is float else number
