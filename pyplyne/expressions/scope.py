"""`__c__`: what a lowered expression calls. Where no column is involved, each method does what Python would."""

import builtins
import inspect
import operator
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import polars as pl

from pyplyne.catalogue import FUNCTIONS, Function, types
from pyplyne.catalogue import columns as rules
from pyplyne.diagnostics import with_hint
from pyplyne.executor.boundary import concrete
from pyplyne.expressions import comparison, formatting, members, scalars
from pyplyne.expressions.column import Column
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.exact import Exact
from pyplyne.expressions.literals import from_literals, holds_column, unify
from pyplyne.plan.table import Table

_PLAIN: dict[str, Callable[[Any, Any], Any]] = {
    **comparison.OPERATORS,
    "is": operator.is_,
    "is not": operator.is_not,
    "in": lambda item, container: item in container,
    "not in": lambda item, container: item not in container,
}


class Scope:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft

    def __getitem__(self, name: str) -> Column:
        draft = self._draft
        if name in draft.results and name not in draft.visible:
            return draft.results[name]
        return draft.stored(draft.find(name))

    def _has(self, name: str) -> bool:
        return name in self._draft.visible or name in self._draft.results

    def name(self, name: str, variable: Callable[[], Any]) -> Any:
        try:
            value = variable()
        except NameError:
            return self[name]
        gives_way = callable(value) or isinstance(value, Table | pl.DataFrame | pl.LazyFrame | ModuleType)
        if self._has(name):
            if gives_way or type(value).__name__ in ("DataFrame", "Table"):  # pandas' and Arrow's
                found = Column(self._draft, self[name].expr, self[name].dtype)
                if isinstance(value, Table | pl.DataFrame):
                    found.table = lambda: concrete(value)
                return found
            raise rules.also_a_variable(name)
        if gives_way and any(known.casefold() == name.casefold() for known in self._draft.visible):
            return self[name]
        if isinstance(value, Table):
            return concrete(value)
        return Exact(value) if type(value) is float else members.adopt(self._draft, value)

    def builtin(self, name: str) -> Any:
        return self[name] if self._has(name) else getattr(builtins, name)

    def summary(self, name: str) -> Column:
        return self._draft.results[name] if name in self._draft.results else self[name]

    def exact(self, number: Any) -> Any:
        return Exact(number) if isinstance(number, float) else number

    def and_(self, left: Any, right: Callable[[], Any]) -> Any:
        return self._connect("and", left, right)

    def or_(self, left: Any, right: Callable[[], Any]) -> Any:
        return self._connect("or", left, right)

    def _connect(self, word: str, left: Any, later: Callable[[], Any]) -> Any:
        draft, undecided = self._draft, word == "and"
        if not isinstance(left, pl.Expr) and left is not None:
            return later() if bool(left) == undecided else left
        if left is None:
            right = later()
            if not isinstance(right, pl.Expr):
                return None if undecided else right
            return self._connect(word, draft.lift(None), lambda: right)
        first, fallible = comparison.truth(draft.lift(left), word), draft.fallible
        second = comparison.truth(draft.shielded(later), word)
        if draft.fallible > fallible:  # as in Python, the left side shields the right from values that it fails on
            first = draft.reusable(draft.wrap(first)).expr
            second = pl.when(first.ne_missing(not undecided)).then(second)
        result = Column(draft, first & second if undecided else first | second, pl.Boolean())
        return draft.guarded(result) if draft.fallible > fallible else result

    def not_(self, value: Any) -> Any:
        if not isinstance(value, pl.Expr):
            return not value
        return Column(self._draft, ~comparison.truth(self._draft.lift(value), "not"), pl.Boolean())

    def if_else(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        if not isinstance(condition, pl.Expr):
            return then() if condition else otherwise()
        draft = self._draft
        test = comparison.truth(draft.lift(condition), "if")
        fallible = draft.fallible
        branches = [draft.shielded(then), draft.shielded(otherwise)]
        may_fail = draft.fallible > fallible

        def choose(*choices: Column) -> Column:
            yes, no = unify(choices, "`if ... else`")
            result = Column(draft, pl.when(test).then(yes).otherwise(no))
            return draft.guarded(result) if may_fail else result

        return from_literals(choose, *branches)

    def compare(self, left: Any, symbol: str, right: Any, *rest: Any) -> Any:
        if rest and isinstance(right, Column) and right.meant_as:
            error = TypeError("`&` and `|` bind more tightly than comparisons, so this doesn't join two conditions")
            raise with_hint(error, f"write `{right.meant_as}`")
        result = self._compare(left, symbol, right)
        return self.and_(result, lambda: self.compare(right, *rest)) if rest else result

    def _compare(self, left: Any, symbol: str, right: Any) -> Any:
        draft = self._draft
        is_row = isinstance(left, tuple) and symbol in ("in", "not in") and holds_column(left)
        if not (isinstance(left, pl.Expr) or holds_column(right) or is_row):
            return _PLAIN[symbol](left, right)
        if symbol in comparison.OPERATORS:
            return comparison.compare(symbol, draft.lift(left), draft.lift(right))
        if is_row:
            found = comparison.contains_row(list(map(draft.lift, left)), right)
        elif symbol in ("in", "not in"):
            found = comparison.contains(draft.lift(left), right)
        elif left is None or right is None:
            found = draft.lift(right if left is None else left).expr.is_null()
        elif isinstance(right, bool):
            found = comparison.truth(draft.lift(left), "is").eq_missing(right)
        else:
            raise with_hint(TypeError("`is` compares a column with None, True or False only"), "write ==")
        return Column(draft, ~found if "not" in symbol else found, pl.Boolean())

    def format(self, *parts: str | tuple[Any, str, str]) -> Any:
        return formatting.interpolate(self._draft, parts)

    def attribute(self, subject: Any, name: str) -> Any:
        return members.attribute(self._draft, subject, name)

    def method(self, subject: Any, name: str, /, *arguments: Any, **options: Any) -> Any:
        return members.method(self._draft, subject, name, arguments, options)

    def call(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        return members.call(self._draft, function, arguments, options)

    def either(self, name: str, variable: Any, /, *arguments: Any, **options: Any) -> Any:
        if scalars.hides_function(variable):
            return self.call(variable, *arguments, **options)
        return self.function(name, *arguments, **options)

    def function(self, name: str, /, *arguments: Any, **options: Any) -> Any:
        draft, entry = self._draft, FUNCTIONS[name]
        arguments = members.rereadable(arguments)
        if not holds_column([arguments, options]) and _is_plain_call(entry, arguments):
            if entry.kind == "aggregate" and len(arguments) == 1 and isinstance(arguments[0], pl.Series):
                return scalars.over_values(name)(*arguments, **options)  # Python's own would fail on nulls
            plain = getattr(scalars if entry.outside_verbs else builtins, name)
            return plain(*arguments, **options)
        if entry.volatile:
            raise TypeError(f"{name} takes plain values, not columns")
        if entry.kind != "value" and arguments and isinstance(arguments[0], str) and not _is_row_wise(entry, arguments):
            raise rules.text_for_column(name, arguments[0])
        arguments = tuple(members.adopt(draft, each) for each in arguments)
        if arguments and entry.accepts and not isinstance(arguments[0], list | tuple):
            arguments = (draft.lift(arguments[0]), *arguments[1:])
            types.call(entry, arguments[0].kind)
        implementation = _load(entry.implementation)
        try:
            result = implementation(draft, *arguments, **options)
        except TypeError:
            _check_arguments(entry, implementation, arguments, options)
            raise
        if entry.kind == "aggregate":
            draft.labels = dict.fromkeys(result.meta.root_names(), name) | draft.labels
        return draft.wrap(result) if isinstance(result, pl.Expr) else result


def _is_plain_call(entry: Function, arguments: tuple[Any, ...]) -> bool:
    if entry.kind == "value":
        return entry.name != "desc"
    first = arguments[0] if arguments else None
    return _is_row_wise(entry, arguments) or (isinstance(first, Iterable) and not isinstance(first, str))


def _is_row_wise(entry: Function, arguments: tuple[Any, ...]) -> bool:
    return entry.name in ("min", "max") and len(arguments) > 1


def _check_arguments(entry: Function, implementation: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
    try:
        inspect.signature(implementation).bind(None, *arguments, **options)
    except TypeError as error:
        raise with_hint(TypeError(f"{entry.name}: {error}"), f"write {entry.signature}") from None


@cache
def _load(implementation: str) -> Any:
    module, _, name = implementation.partition(":")
    return getattr(import_module(f"pyplyne.{module}"), name)
