"""`__ply__.records`: what the compiler makes of a sequence verb's arguments, and how they are applied to rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, compress, repeat, starmap
from types import ModuleType
from typing import Any, NamedTuple

from pyplyne.context import CachedCall, observer
from pyplyne.diagnostics import hint_of, with_hint
from pyplyne.verbs.sequences.convert import computed, is_any_table
from pyplyne.verbs.sequences.fields import ABSENT, Missing, MissingFieldError, Rows, read
from pyplyne.verbs.sequences.loops import calculator

INLINE_ROWS = 2_000  # fewer don't repay the writing of a loop
Thunk = Callable[[], Any]
is_function = callable


class RecordName(NamedTuple):
    """A name in a record expression. It is the field if any row has one, else the variable or the function."""

    name: str
    when_missing: Any
    variable: Thunk | None
    function: Thunk | None


class Formula(NamedTuple):
    calculate: Callable[..., Any]  # takes one argument for each input
    inputs: tuple[RecordName, ...]
    inline: str = ""  # the function's body, if it has only operators, so that trying it and starting again is harmless


class ReversedKey(NamedTuple):
    key: Any


def formula(calculate: Callable[..., Any], *inputs: RecordName, inline: str = "") -> Formula:
    return Formula(calculate, inputs, inline)


def operand(name: str, variable: Thunk | None = None, function: Thunk | None = None) -> RecordName:
    return RecordName(name, Missing(name), variable, function)


def value(name: str, variable: Thunk | None = None, function: Thunk | None = None) -> RecordName:
    return RecordName(name, None, variable, function)


def named(values: Mapping[str, Any]) -> list[tuple[str, Callable[[Any], Any]]]:
    """`**values` among a verb's named arguments."""
    return [(name, each if callable(each) else _always(each)) for name, each in values.items()]


def _always(fixed: Any) -> Callable[[Any], Any]:
    return lambda _: fixed


def lasting(result: Any) -> Any:
    """A sequence that is bound to a name can be read twice."""
    return list(result) if isinstance(result, Iterator) else result


def apply(callback: Any, rows: Rows, verb: str) -> list[Any]:
    """The callback's result for each row. For `filter`, the rows for which it is true."""
    if not isinstance(callback, Formula):
        require_function(callback, verb)
        return _gather(map(callback, _seen(rows)), rows, [], verb)
    if not rows.items:
        return []
    constants = [_resolve(each, rows) for each in callback.inputs]
    fields = [each.name for each, found in zip(callback.inputs, constants, strict=True) if found is ABSENT]
    for name in dict.fromkeys(fields):
        rows.warn_if_absent(name)
    is_long = len(rows.items) >= INLINE_ROWS
    if callback.inline and fields and is_long and rows.all_dicts and rows.added.keys().isdisjoint(fields):
        with suppress(Exception):  # a missing field or a mistake, which the general way deals with
            return _inlined(callback, constants, rows, verb == "filter")
    return _gather(_results(callback, constants, rows), rows, fields, verb)


def _inlined(formula: Formula, constants: list[Any], rows: Rows, filters: bool) -> list[Any]:
    parameters = formula.calculate.__code__.co_varnames
    is_field = tuple(found is ABSENT for found in constants)
    loop: Callable[..., list[Any]] = calculator(formula.inline, parameters, is_field, filters)
    pairs = zip(formula.inputs, constants, strict=True)
    return loop(rows.items, *(each.name if found is ABSENT else found for each, found in pairs))


def _gather(pending: Iterable[Any], rows: Rows, fields: list[str], verb: str) -> list[Any]:
    results: list[Any] = []
    try:
        results.extend(pending)
        if len(results) < len(rows.items):
            raise RuntimeError(f"the callback of {verb} raised StopIteration")
    except Exception as error:
        if len(results) < len(rows.items):
            _explain(error, rows, len(results), fields)
        raise
    if results and type(results[0]) is CachedCall:
        results = observer.get().tasks(results)
    return list(compress(rows.items, results)) if verb == "filter" else results


def require_function(callback: Any, verb: str) -> None:
    if not callable(callback):
        error = TypeError(f"{verb} expects a function, got {type(callback).__name__}")
        raise with_hint(error, "write a lambda, or an expression with placeholders such as _1 + _2")


def _results(formula: Formula, constants: list[Any], rows: Rows) -> Iterable[Any]:
    if not any(found is ABSENT for found in constants):
        first = formula.calculate(*constants)
        if callable(first):  # filter(make_test(2))
            return map(first, _seen(rows))
        return chain([first], starmap(formula.calculate, repeat(constants, len(rows.items) - 1)))
    columns = [
        rows.column(each.name, each.when_missing) if found is ABSENT else repeat(found)
        for each, found in zip(formula.inputs, constants, strict=True)
    ]
    return map(formula.calculate, *columns)


def _resolve(source: RecordName, rows: Rows) -> Any:
    """The one value that a name has for all rows, or ABSENT for a field."""
    fallback = source.variable or source.function
    try:
        found = fallback() if fallback else ABSENT
    except NameError:
        return ABSENT
    if found is ABSENT or not rows.has(source.name):
        return computed(found)
    if callable(found) or isinstance(found, ModuleType) or is_any_table(found):
        return ABSENT
    error = NameError(f"`{source.name}` is both a field and a variable")
    raise with_hint(error, f"write `{source.name}` in backticks for the field, or @{source.name} for the variable")


def _seen(rows: Rows) -> list[Any]:
    """The rows as a function receives them."""
    return rows.guarded() if rows.added else rows.items


def _explain(error: Exception, rows: Rows, position: int, fields: list[str]) -> None:
    """Names the row that an error came from, and any field that the row lacks."""
    row, number = rows.items[position], position + 1
    if isinstance(error, MissingFieldError):
        missing = TypeError(_missing_from(row, number, error.args[0]))
        raise with_hint(missing, _advice(rows, error.args[0])).with_traceback(error.__traceback__) from None
    if hint_of(error):
        return
    # Python doesn't say which value it refused, so its error stands, and the hint has what is known of the row.
    may_be_of_none = isinstance(error, TypeError) or (isinstance(error, AttributeError) and error.obj is None)
    found = {name: read(row, name, ABSENT) for name in fields if may_be_of_none and name not in rows.added}
    hint = f"this happened on row {number} of {len(rows.items)}"
    if lacking := next((name for name in found if found[name] is ABSENT), None):
        hint = f"{_missing_from(row, number, lacking)}: {_advice(rows, lacking)}"
    elif null := next((name for name in found if found[name] is None), None):
        hint += f", where `{null}` is None: test `{null} is not None` first, or use coalesce({null}, ...)"
    with_hint(error, hint)


def _missing_from(row: Any, number: int, name: str) -> str:
    kind = "" if isinstance(row, Mapping) else f" ({type(row).__name__})"
    return f"the field `{name}` is missing from row {number}{kind}"


def _advice(rows: Rows, name: str) -> str:
    usual = f"give a default with coalesce({name}, ...), or drop such rows with filter({name} is not None)"
    return (not rows.has(name) and rows.suggestion(name)) or usual
