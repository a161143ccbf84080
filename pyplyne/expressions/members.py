"""Attributes, methods and Python calls inside an expression."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NoReturn
from unicodedata import normalize

import polars as pl

from pyplyne.catalogue import FUNCTIONS, types
from pyplyne.diagnostics import did_you_mean, mentions_type, with_hint
from pyplyne.expressions import aggregates, formatting, macros, strings, time, values
from pyplyne.expressions.column import FOR_EACH_ROW, Column, Descending, Unfinished
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.exact import Exact
from pyplyne.expressions.literals import holds_column, is_array
from pyplyne.plan.polars_internals import is_out_of_context

_NAMESPACES = {"str": "str", "list": "list", **dict.fromkeys((*types.MOMENTS, "time", "duration"), "dt")}
_INSTEAD = {"timedelta": "write days(x), hours(x) or minutes(x)", "strptime": types.PARSE_DATE}
_FROM_PANDAS = {
    **dict.fromkeys(("isna", "isnull"), "x is None"),
    **dict.fromkeys(("notna", "notnull"), "x is not None"),
    **{
        "fillna": "coalesce(x, 0)",
        "between": "low <= x <= high",
        "nunique": "n_distinct(x)",
        "astype": "x.cast(float)",
    },
}


def adopt(draft: Draft, value: Any) -> Any:
    """Puts a Polars expression under our rules. A selector or `pl.element()` stays as it is, having no one type."""
    if isinstance(value, Column) or not isinstance(value, pl.Expr) or value.meta.has_multiple_outputs():
        return value
    return draft.record(_adopted, value)


def _adopted(draft: Draft, value: pl.Expr) -> pl.Expr:
    try:
        return draft.lift(value)
    except pl.exceptions.InvalidOperationError:
        if not is_out_of_context(value):
            raise
        return value


def _fields(subject: Column) -> list[str]:
    return [field.name for field in subject.dtype.fields] if isinstance(subject.dtype, pl.Struct) else []


def _means_table(subject: Any, name: str) -> bool:
    return bool(subject.table) and hasattr(pl.DataFrame, name) and not hasattr(subject.expr, name)


def attribute(draft: Draft, subject: Any, name: str) -> Any:
    if not isinstance(subject, Column):
        return adopt(draft, getattr(subject, normalize("NFKC", name)))  # as Python reads a name
    return draft.record(_column_attribute, subject, name)


def _column_attribute(draft: Draft, subject: Column, name: str) -> Any:
    fields = _fields(subject)
    if name in fields:
        return Column(draft, subject.expr.struct.field(name))
    if name in time.PARTS and subject.kind in (*types.MOMENTS, "time", "null"):
        return draft.wrap(time.PARTS[name](draft, subject))
    if name == "days" and subject.kind == "duration":
        return subject // draft.lift(time.DAY)
    if name == "dt" and subject.kind == "str":
        raise with_hint(TypeError("`.dt` needs a date, but this is text"), types.PARSE_DATE)
    if _means_table(subject, name):
        return getattr(subject.table(), name)
    if not hasattr(subject.expr, name) or (fields and name not in ("struct", "meta")):
        raise _no_member(subject, name, fields)
    member = getattr(subject.text if name == "str" and subject.kind == "str" else subject.expr, name)
    # A column that seems to be empty may yet turn out to have a field of this name.
    return member if subject.kind == "null" else _finished_or_not(draft, member)


def _finished_or_not(draft: Draft, result: Any) -> Any:
    is_part = not isinstance(result, pl.Expr) and type(result).__module__.startswith("polars.expr")
    return Unfinished(draft, result) if is_part else adopt(draft, result)


def rereadable(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Looking for columns in an iterator would use it up."""
    return tuple(list(each) if isinstance(each, Iterator) else each for each in arguments)


def method(draft: Draft, subject: Any, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    is_typed = isinstance(subject, Column | Unfinished)
    if is_typed or isinstance(subject, str):
        arguments = rereadable(arguments)
    if isinstance(subject, str) and name == "format" and any(map(is_array, (*arguments, *options.values()))):
        return formatting.fill_in(draft, subject, arguments, options)
    if isinstance(subject, str) and holds_column([arguments, options]):
        if name == "format":
            return formatting.fill_in(draft, subject, arguments, options)
        subject, is_typed = draft.record(Draft.lift, subject), True
    if isinstance(subject, Mapping) and name == "get" and holds_column(arguments[:1]):
        return draft.record(
            lambda draft, given, named: values.look_up(draft, *given, **named), (subject, *arguments), options
        )
    if not is_typed or (_gives_function(arguments, options) and hasattr(subject, name)):
        return call(draft, getattr(subject.expr if isinstance(subject, Column) else subject, name), arguments, options)
    return draft.record(_column_method, subject, name, arguments, options)


def _column_method(draft: Draft, subject: Any, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if isinstance(subject, Unfinished):
        return call(draft, getattr(subject, name), arguments, options)
    bare = not (arguments or options)
    only_polars = (bare and name == "count") or (name == "replace" and any(map(_is_collection, arguments)))
    if hasattr(str, name) and subject.kind in ("str", "null") and not only_polars:
        return draft.wrap(strings.call(draft.reusable(subject), name, arguments, options))
    if bare and name == "count":  # Polars' own is unsigned
        return draft.wrap(aggregates.count(draft, subject))
    if bare and name == "sum" and subject.kind in ("int", "bool"):  # Polars' own wraps around on overflow
        return draft.wrap(aggregates.sum_(draft, subject))
    if subject.kind in types.MOMENTS and name in time.METHODS:
        return draft.wrap(time.METHODS[name](draft, subject, *arguments, **options))
    if name == "total_seconds" and subject.kind == "duration":
        return subject / draft.lift(time.SECOND)
    if _means_table(subject, name):
        return call(draft, getattr(subject.table(), name), arguments, options)
    if not hasattr(subject.expr, name):
        raise _no_member(subject, name, dir(str) if subject.kind == "str" else _fields(subject))
    return call(draft, getattr(subject.expr, name), arguments, options)


def call(draft: Draft, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    owner = getattr(function, "__self__", function)
    module = getattr(owner, "__module__", None) or ""
    if module.startswith("polars"):
        arguments = rereadable(arguments)
        is_pure = module.startswith(("polars.expr", "polars.functions")) and not _gives_function(arguments, options)
        if is_pure and holds_column([arguments, options]):
            return draft.record(partial(_call_polars, function), arguments, options)
        return _call_polars(function, draft, arguments, options)
    arguments, options = _hand_over(arguments, options, to_polars=False)
    name = str(getattr(function, "__name__", "<lambda>")).replace("<lambda>", "the function")
    expansions = macros.expansions()
    try:
        result = function(*arguments, **options)
    except TypeError as error:
        if not mentions_type(error, Column):
            raise
        raise with_hint(TypeError(f"{name} can't take a whole column"), _INSTEAD.get(name, FOR_EACH_ROW)) from None
    except AttributeError as error:
        if not isinstance(error.obj, pl.Expr):
            raise
        problem = AttributeError(f"{name} was given a column as a Polars expression, which has no `{error.name}`")
        hint = "use Polars' methods in it, as in x.str.strip_chars(), or write the expression in the verb itself"
        raise with_hint(problem, hint) from None
    is_macro = macros.expansions() > expansions  # whose conditions may rightly choose a plain value
    if holds_column([arguments, options]) and not (is_macro or holds_column(result) or _is_unfinished(result)):
        message = f"{name} was given a whole column, and returned {type(result).__name__} instead of one"
        raise with_hint(TypeError(message), FOR_EACH_ROW)
    return _adopt_from(draft, name, result, [arguments, options])


def _adopt_from(draft: Draft, function: str, result: Any, given: list[Any]) -> Any:
    """What Polars' own methods have made of a summary can't be made again of the input column of its name."""
    readings, measures = macros.readings(), len(draft.measures)
    if isinstance(result, Column) or not (readings and isinstance(result, pl.Expr) and readings.differ(given)):
        return adopt(draft, result)

    def refuse() -> NoReturn:
        error = TypeError(f"{function} aggregates a name that is both a column and an earlier summary")
        raise with_hint(error, "give the summary another name, or put it after this argument")

    result = adopt(draft, result)
    return refuse() if len(draft.measures) > measures else readings.note(result, refuse)


def _call_polars(function: Any, draft: Draft, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    arguments, options = _hand_over(arguments, options, to_polars=True)
    return _finished_or_not(draft, function(*arguments, **options))


def _gives_function(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Polars may call it at once, as `pipe` does."""
    return any(callable(each) and not isinstance(each, type) for each in (*arguments, *options.values()))


def _is_collection(value: object) -> bool:
    return isinstance(value, Mapping | list | tuple | pl.Series)


def _is_unfinished(result: object) -> bool:
    if isinstance(result, type):  # from `type(x)`
        return False
    return isinstance(result, Iterator | Unfinished | Descending) or type(result).__module__.startswith("polars.expr")


def _hand_over(arguments: tuple[Any, ...], options: dict[str, Any], to_polars: bool) -> tuple[Any, dict[str, Any]]:
    def plain(value: Any) -> Any:
        if isinstance(value, Exact):
            return float(value)
        if to_polars and type(value) in (list, tuple):
            return type(value)(map(plain, value))
        return value.expr if to_polars and isinstance(value, Column) else value

    return tuple(map(plain, arguments)), {name: plain(value) for name, value in options.items()}


def _no_member(subject: Column, name: str, known: list[str]) -> AttributeError:
    if subject.kind == "str" and (name in time.PARTS or name in time.METHODS):
        hint: str | None = types.PARSE_DATE
    elif subject.kind == "duration" and name in ("seconds", "minutes", "hours", "weeks"):
        hint = f"write x / {name}(1)"
    elif name in FUNCTIONS or name in _FROM_PANDAS:
        hint = f"write {_FROM_PANDAS.get(name) or FUNCTIONS[name].signature}"
    elif (space := _NAMESPACES.get(subject.kind or "")) and hasattr(getattr(subject.expr, space), name):
        hint = f"write x.{space}.{name}(...)"
    elif subject.kind == "struct":
        hint = did_you_mean(name, known) or f"the fields are {', '.join(known)}"
    else:
        hint = did_you_mean(name, [each for each in known or dir(pl.Expr) if not each.startswith("_")])
    noun = "field" if subject.kind == "struct" else "attribute"
    return with_hint(AttributeError(f"{types.describe(subject.kind)} has no {noun} `{name}`"), hint)
