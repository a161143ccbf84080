"""`__ply__.records`: what the compiler makes of a sequence verb's arguments, and how they are applied to rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, repeat, starmap
from types import ModuleType
from typing import Any, NamedTuple

from pyplyne.diagnostics import hint_of, with_hint
from pyplyne.runtime.library import Library
from pyplyne.runtime.sequences.convert import is_table
from pyplyne.runtime.sequences.fields import ABSENT, Missing, MissingFieldError, Rows, read

Thunk = Callable[[], Any]
is_function = callable


class Input(NamedTuple):
    """A name in a record expression. It is the field if any row has one, else the variable or the function."""

    name: str
    when_missing: Any
    variable: Thunk | None
    function: Thunk | None


class Formula(NamedTuple):
    calculate: Callable[..., Any]  # takes one argument for each input
    inputs: tuple[Input, ...]


class Descending(NamedTuple):
    key: Any


def formula(calculate: Callable[..., Any], *inputs: Input) -> Formula:
    return Formula(calculate, inputs)


def operand(name: str, variable: Thunk | None = None, function: Thunk | None = None) -> Input:
    return Input(name, Missing(name), variable, function)


def value(name: str, variable: Thunk | None = None, function: Thunk | None = None) -> Input:
    return Input(name, None, variable, function)


def named(values: Mapping[str, Any]) -> list[tuple[str, Callable[[Any], Any]]]:
    """`**values` among a verb's named arguments."""
    return [(name, each if callable(each) else _always(each)) for name, each in values.items()]


def _always(fixed: Any) -> Callable[[Any], Any]:
    return lambda _: fixed


def lasting(result: Any) -> Any:
    """A sequence that is bound to a name can be read twice."""
    return list(result) if isinstance(result, Iterator) else result


def apply(callback: Any, rows: Rows, verb: str) -> list[Any]:
    """The callback's result for each row. `map` and `extend` keep the loop out of the interpreter."""
    results: list[Any] = []
    if not isinstance(callback, Formula):
        require_function(callback, verb)
    if not rows.items:
        return results
    fields, pending = _bind(callback, rows) if isinstance(callback, Formula) else ([], map(callback, _seen(rows)))
    try:
        results.extend(pending)
        if len(results) < len(rows.items):
            raise RuntimeError(f"the callback of {verb} raised StopIteration")
    except Exception as error:
        if len(results) < len(rows.items):
            _explain(error, rows, len(results), fields)
        raise
    return results


def require_function(callback: Any, verb: str) -> None:
    if not callable(callback):
        error = TypeError(f"{verb} expects a function, got {type(callback).__name__}")
        raise with_hint(error, "write a lambda, or an expression with placeholders such as _1 + _2")


def _bind(formula: Formula, rows: Rows) -> tuple[list[str], Iterable[Any]]:
    """The fields that it reads, and its results to come."""
    constants = [_resolve(each, rows) for each in formula.inputs]
    fields = [each.name for each, found in zip(formula.inputs, constants, strict=True) if found is ABSENT]
    if not fields:
        first = formula.calculate(*constants)
        if callable(first):  # filter(make_test(2))
            return [], map(first, _seen(rows))
        return [], chain([first], starmap(formula.calculate, repeat(constants, len(rows.items) - 1)))
    for name in dict.fromkeys(fields):
        rows.warn_if_absent(name)
    columns = [
        rows.column(each.name, each.when_missing) if found is ABSENT else repeat(found)
        for each, found in zip(formula.inputs, constants, strict=True)
    ]
    return fields, map(formula.calculate, *columns)


def _resolve(source: Input, rows: Rows) -> Any:
    """The one value that a name has for all rows, or ABSENT for a field."""
    fallback = source.variable or source.function
    try:
        found = fallback() if fallback else ABSENT
    except NameError:
        return ABSENT
    if found is ABSENT or not rows.has(source.name):
        return Library.auto(found)
    if callable(found) or isinstance(found, ModuleType) or is_table(found):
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
        lacking = [error.args[0]]
    elif isinstance(error, TypeError) and not hint_of(error) and ("NoneType" in str(error) or "Missing" in str(error)):
        lacking = [name for name in fields if name not in rows.added and read(row, name, ABSENT) is ABSENT]
    else:
        lacking = []
    if lacking:
        name = lacking[0]
        kind = "" if isinstance(row, Mapping) else f" ({type(row).__name__})"
        advice = f"give a default with coalesce({name}, ...), or drop such rows with filter({name} is not None)"
        missing = TypeError(f"the field `{name}` is missing from row {number}{kind}")
        with_hint(missing, (not rows.has(name) and rows.suggestion(name)) or advice)
        raise missing.with_traceback(error.__traceback__) from None
    if not hint_of(error):
        hint = f"this happened on row {number} of {len(rows.items)}"
        suspects = fields if "NoneType" in str(error) else []
        if null := next((name for name in suspects if name not in rows.added and read(row, name, 0) is None), None):
            hint += f", where `{null}` is None: test `{null} is not None` first, or use coalesce({null}, ...)"
        with_hint(error, hint)
