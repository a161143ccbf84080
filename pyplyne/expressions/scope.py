"""`__c__`: what a lowered expression calls. Where no column is involved, each method does what Python would."""

import builtins
import inspect
import operator
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib import import_module
from types import BuiltinFunctionType, MethodDescriptorType, ModuleType
from typing import Any

import polars as pl

from pyplyne.catalogue import FUNCTIONS, Function, types
from pyplyne.catalogue import columns as rules
from pyplyne.catalogue.functions import AGGREGATE_METHODS
from pyplyne.catalogue.selectors import ACROSS
from pyplyne.diagnostics import with_hint
from pyplyne.executor.boundary import collect, concrete
from pyplyne.expressions import comparison, formatting, logic, macros, members, operands, operators, scalars, several
from pyplyne.expressions.column import Column, NamedColumns
from pyplyne.expressions.draft import Draft, project
from pyplyne.expressions.exact import Exact
from pyplyne.expressions.literals import holds_column, is_array
from pyplyne.expressions.scalars.wrappers import hides_function
from pyplyne.expressions.summaries import InputReadings
from pyplyne.plan.conversion import series
from pyplyne.plan.frames import as_table
from pyplyne.plan.table import Table

_PLAIN: dict[str, Callable[[Any, Any], Any]] = {
    **comparison.OPERATORS,
    "is": operator.is_,
    "is not": operator.is_not,
    "in": lambda item, container: item in container,
    "not in": lambda item, container: item not in container,
}

_BUILTINS = {getattr(builtins, name): name for name in FUNCTIONS if hasattr(builtins, name)}


class Scope:
    """The methods run the program's code and decide what is plain Python. What they `record` builds the columns."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        draft.scope = self
        self._compared_name: str | None = None  # of a column, which was compared as text
        self._tested_names: list[str] = []  # those that were tested as only a column's values would be

    def __getitem__(self, name: str) -> Any:
        return self.draft.record(_column, name)

    def name(self, name: str, variable: Callable[[], Any]) -> Any:
        try:
            value = variable()
        except NameError:
            return self[name]
        draft = self.draft
        if callable(value) or isinstance(value, ModuleType) or _is_table(value):  # these give way to a column
            if _has(draft, name) and isinstance(value, Table | pl.DataFrame):
                return draft.record(partial(_column_or_table, value), name)
            if _has(draft, name) or any(known.casefold() == name.casefold() for known in draft.visible):
                return self[name]
        draft.record(_refuse_column, name)
        if isinstance(value, Table):
            return concrete(value)
        return Exact(value) if type(value) is float else members.adopt(draft, value)

    def builtin(self, name: str) -> Any:
        return self[name] if _has(self.draft, name) else getattr(builtins, name)

    def summary(self, name: str) -> Any:
        draft, running = self.draft, macros.in_verb()
        value = draft.record(_summary, name)
        if not (running and name in draft.results and rules.spelling_of(name, draft.visible)):
            return value
        running.readings = running.readings or InputReadings()
        return running.readings.note(value, lambda: self[name])

    operand = staticmethod(operands.operand)

    def exact(self, number: Any) -> Any:
        return Exact(number) if isinstance(number, float) else number

    def operate(self, symbol: str, *values: Any) -> Any:
        return self.draft.record(operators.operate, symbol, *map(operands.bare, values))

    def and_(self, left: Any, right: Callable[[], Any], none_is_null: bool = True) -> Any:
        return self._connect("and", left, right, none_is_null)

    def or_(self, left: Any, right: Callable[[], Any], none_is_null: bool = True) -> Any:
        return self._connect("or", left, right, none_is_null)

    def _connect(self, word: str, left: Any, later: Callable[[], Any], none_is_null: bool) -> Any:
        undecided = word == "and"
        if _is_column(left):
            return self._connected(word, left, later)
        if left is not None or not none_is_null:
            return later() if bool(left) == undecided else left
        right = later()
        if _is_column(right):
            return self._connected(word, None, lambda: right)
        return None if undecided else right

    def _connected(self, word: str, left: Any, later: Callable[[], Any]) -> Any:
        test, right = self.draft.record(logic.branch_on, left, word), later()
        return _either_reading(
            [left, right],
            lambda: self.draft.record(logic.connect, word, test, right),
            lambda: self._connected(word, _of_inputs(left), lambda: _of_inputs(right)),
        )

    def not_(self, value: Any) -> Any:
        return self.draft.record(logic.negate, value) if _is_column(value) else not value

    def if_else(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        if not _is_column(condition):
            return then() if condition else otherwise()
        record = self.draft.record
        test, chosen = record(logic.branch_on, condition, "if"), then()
        record(Draft.switch_branch)
        other = otherwise()
        return _either_reading(
            [condition, chosen, other],
            lambda: record(logic.choose, test, chosen, other),
            lambda: self.if_else(_of_inputs(condition), lambda: _of_inputs(chosen), lambda: _of_inputs(other)),
        )

    def compare(self, left: Any, symbol: str, right: Any, *rest: Any) -> Any:
        if rest and isinstance(right, Column) and right.meant_as:
            error = TypeError("`&` and `|` bind more tightly than comparisons, so this doesn't join two conditions")
            raise with_hint(error, f"write `{right.meant_as}`")
        is_row = isinstance(left, tuple) and symbol in ("in", "not in") and holds_column(left)
        if isinstance(left, pl.Expr | NamedColumns) or is_row or (not isinstance(right, dict) and holds_column(right)):
            result = self.draft.record(_compare, is_row, symbol, left, *members.rereadable((right,)))
        else:
            result = self._compare_plain(left, symbol, right)
        return self.and_(result, lambda: self.compare(right, *rest)) if rest else result

    def _compare_plain(self, left: Any, symbol: str, right: Any) -> Any:
        named = [each for each in (left, right) if isinstance(each, str) and _has(self.draft, each)]
        if len(named) != 1 or symbol in ("in", "not in"):
            return _PLAIN[symbol](left, right)
        self._compared_name = named[0]
        if not all(isinstance(each, str) and each for each in (left, right)):
            self._tested_names += named
        try:
            return _PLAIN[symbol](left, right)
        except TypeError:
            raise rules.text_compared(named[0]) from None

    def condition(self, value: Any) -> Any:
        """One that is the same for every row, as it tests a column's name, was meant to test the column."""
        if self._compared_name is not None and isinstance(value, bool):
            raise rules.text_compared(self._compared_name)
        return value

    def results(self, values: Iterable[Any]) -> None:
        """One that is the same for every row, after a test of a column's name, was meant to come from the column."""
        unread = [name for name in self._tested_names if name not in self.draft.read]
        if unread and not all(holds_column(each) or is_array(each) for each in values):
            raise rules.text_compared(unread[0])

    def format(self, *parts: str | tuple[Any, str, str]) -> Any:
        return formatting.interpolate(self.draft, parts)

    def attribute(self, subject: Any, name: str) -> Any:
        return members.attribute(self.draft, subject, name)

    def method(self, subject: Any, name: str, /, *arguments: Any, **options: Any) -> Any:
        # A dict has `get` and an array `item` too, so the compiler can't take them for aggregates.
        if name in AGGREGATE_METHODS or (name in ("get", "item") and isinstance(subject, Column)):
            subject, arguments, options = _of_inputs((subject, arguments, options))
        return members.method(self.draft, subject, name, arguments, options)

    def call(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        if arguments and holds_column(arguments[0]):  # as in `across(numeric(), @f)`, where `f` is `sum` or `str.strip`
            if isinstance(function, BuiltinFunctionType | type) and function in _BUILTINS:
                return self.function(_BUILTINS[function], *arguments, **options)
            if isinstance(function, MethodDescriptorType) and function.__objclass__ is str:
                return self.method(arguments[0], function.__name__, *arguments[1:], **options)
        return members.call(self.draft, function, arguments, options)

    def either(self, name: str, variable: Any, /, *arguments: Any, **options: Any) -> Any:
        if hides_function(variable):
            return self.call(variable, *arguments, **options)
        return self.function(name, *arguments, **options)

    def function(self, name: str, /, *arguments: Any, **options: Any) -> Any:
        entry, arguments = FUNCTIONS[name], members.rereadable(arguments)
        if entry is ACROSS or entry.aggregates(len(arguments)):
            arguments, options = _of_inputs((arguments, options))
        if entry.selects:
            return _load(entry.implementation)(*arguments, **options)
        if entry.finds_columns:
            _check_arguments(entry, _load(entry.implementation), arguments, options)
            return _load(entry.implementation)(self, *arguments, **options)
        first = arguments[0] if arguments and not entry.takes_columns else None
        if isinstance(first, NamedColumns) and entry.kind != "value" and not first.stands_for_each:
            arguments = (list(first), *arguments[1:])
        elif isinstance(first, NamedColumns) or several.is_for_each(self.draft, first):
            return several.for_each(self, first, lambda each: self.function(name, each, *arguments[1:], **options))
        elif entry.kind != "value":
            self.condition(first)
        elif entry.chooses and isinstance(first, str) and _has(self.draft, first):  # text is never null
            if holds_column(arguments):
                raise rules.text_for_column(name, first)
            self._tested_names.append(first)
        if holds_column([arguments, options]) or not _is_plain_call(entry, arguments):
            return self.draft.record(_function, name, arguments, options)
        # Python's own aggregates would fail on a series' nulls.
        of_series = len(arguments) == 1 and isinstance(arguments[0], pl.Series)
        if entry.kind != "value" and (entry.outside_verbs or of_series):
            return apply_to_values(name, *arguments, **options)
        return scalars.implementation(entry)(*arguments, **options)


def apply_to_values(name: str, values: Any, *arguments: Any, **options: Any) -> Any:
    """An aggregate or window of a plain list."""
    if isinstance(values, str) or not isinstance(values, Iterable) or hasattr(values, "columns"):
        raise TypeError(f"outside a table verb, {name} takes a list of values, not {type(values).__name__}")
    draft = Draft(as_table(series("x", values).to_frame()))
    if FUNCTIONS[name].pairs:
        arguments = tuple(series("y", each) for each in arguments)
    if isinstance(options.get("order"), list | tuple):
        options["order"] = series("order", options["order"])
    result = Scope(draft).function(name, draft.stored("x"), *arguments, **options)
    if FUNCTIONS[name].kind == "aggregate":
        return collect(draft.summarize({"y": result.expr})).item()
    return collect(project(draft.table, {"y": result.expr}))["y"].to_list()


def _of_inputs(value: Any) -> Any:
    """As an aggregate is to read it."""
    readings = macros.readings()
    return readings.of_inputs(value) if readings else value


def _either_reading(parts: list[Any], of_summaries: Callable[[], Any], of_inputs: Callable[[], Any]) -> Any:
    """For a conditional, whose branches have to be opened again for the second reading."""
    readings = macros.readings()
    return readings.both(parts, of_summaries, of_inputs) if readings else of_summaries()


def _is_column(value: object) -> bool:
    return isinstance(value, pl.Expr) or is_array(value)


def _is_table(value: object) -> bool:
    kind = type(value)  # pandas' and Arrow's have these attributes
    return issubclass(kind, Table | pl.LazyFrame) or (hasattr(kind, "__arrow_c_stream__") and hasattr(kind, "columns"))


def _has(draft: Draft, name: str) -> bool:
    return name in draft.visible or name in draft.results


def _column(draft: Draft, name: str) -> Column:
    return (
        draft.results[name] if name in draft.results and name not in draft.visible else draft.stored(draft.find(name))
    )


def _column_or_table(table: object, draft: Draft, name: str) -> Column:
    found = _column(draft, name).duplicate()
    found.table = lambda: concrete(table)
    return found


def _summary(draft: Draft, name: str) -> Column:
    return draft.results[name] if name in draft.results else _column(draft, name)


def _refuse_column(draft: Draft, name: str) -> None:
    if _has(draft, name):
        raise rules.also_a_variable(name)


def _compare(draft: Draft, is_row: bool, symbol: str, left: Any, right: Any) -> Column:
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


def _function(draft: Draft, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    entry = FUNCTIONS[name]
    if entry.volatile:
        raise TypeError(f"{name} takes plain values, not columns")
    takes_text = entry.kind == "value" or entry.takes_columns or entry.is_row_wise(len(arguments))
    if arguments and isinstance(arguments[0], str) and not takes_text:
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
    takes_whole = entry.name == "len" or entry.aggregates(len(arguments))
    if not takes_whole and any(map(is_array, arguments)):
        return False
    if entry.kind == "value":
        return entry.name != "desc"
    first = arguments[0] if arguments else None
    is_list = isinstance(first, Iterable) and not (isinstance(first, str) or entry.takes_columns)
    return is_list or entry.is_row_wise(len(arguments))


def _check_arguments(entry: Function, implementation: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
    own = {name: value for name, value in options.items() if not (entry.converts and name == "default")}
    try:
        inspect.signature(implementation).bind(None, *arguments, **own)
    except TypeError as error:
        raise with_hint(TypeError(f"{entry.name}: {error}"), f"write {entry.signature}") from None


@cache
def _load(implementation: str) -> Any:
    module, _, name = implementation.partition(":")
    return getattr(import_module(f"pyplyne.{module}"), name)
