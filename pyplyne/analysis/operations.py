"""The types of operators, functions and methods. Each raises a TypeError where the run is certain to."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import reduce

from pyplyne.analysis.values import Inferred, Known, as_value, made_from
from pyplyne.catalogue import Function, columns, types
from pyplyne.diagnostics import with_hint

_METHODS = {
    (subject, name): result
    for subject, result, names in (
        ("str", "str", "capitalize casefold center ljust lower lstrip removeprefix removesuffix replace rjust rstrip"),
        ("str", "str", "strip swapcase title upper zfill"),
        ("str", "bool", "endswith isalnum isalpha isdecimal isdigit islower isnumeric isspace isupper startswith"),
        ("str", "int", "find index rfind"),
        ("str", "list", "split rsplit splitlines"),
        ("date", "str", "strftime"),
        ("datetime", "str", "strftime"),
        ("datetime", "date", "date"),
        ("duration", "float", "total_seconds"),
    )
    for name in names.split()
}
_PARTS = ("year", "month", "day", "hour", "minute", "second")


def _apply(rule: Callable[[], str | None], operands: Sequence[Inferred], fallback: str | None = None) -> Inferred:
    """Plain values follow Python's rules rather than ours, and a guessed type proves nothing."""
    result = made_from(operands)
    try:
        return result._replace(type=rule())
    except TypeError:
        if result.is_column and not result.guessed:
            raise
        return result._replace(type=fallback)


def _beside(value: Inferred, other: Inferred, reads_text: bool = True) -> str | None:
    """The type that a plain value takes beside a column."""
    if value.is_column:
        return None if value.from_literals and (value.type, other.type) == ("float", "decimal") else value.type
    if value.type == "float" and other.type == "decimal":
        short = isinstance(value.constant, float) and math.isfinite(value.constant) and len(str(value.constant)) < 16
        return "decimal" if short else None
    if value.type == "str" and reads_text and other.type in (*types.MOMENTS, "time"):
        if isinstance(value.constant, str) and other.is_column:
            moment = types.of_value(types.read_moment(value.constant, other.type))
            return other.type if other.type == "datetime" else moment
        return None
    return value.type


def arithmetic(symbol: str, left: Inferred, right: Inferred) -> Inferred:
    def rule() -> str | None:
        kinds = _beside(left, right, symbol == "-"), _beside(right, left, symbol == "-")
        kind = types.arithmetic(symbol, *kinds)
        if set(kinds) == {"date", "duration"} and (left.whole_days or right.whole_days):
            return "date"
        return kind

    result = _apply(rule, (left, right))
    may_be_none = any(not side.is_column and side.sure_type in (None, "null") for side in (left, right))
    return result._replace(ungrouped=None) if may_be_none else result  # which gives null for every row


def plain_time_shift(symbol: str, left: Inferred, right: Inferred) -> Inferred:
    """Hours, minutes or seconds, outside the verbs."""
    if "date" in (left.type, right.type):
        error = TypeError("a date has no time of day, so outside a table verb Python would drop this duration")
        raise with_hint(error, "make it a datetime first, as in datetime(day) + hours(6)")
    return arithmetic(symbol, left, right)


def comparison(symbol: str, left: Inferred, right: Inferred) -> Inferred:
    def rule() -> str:
        if symbol in ("in", "not in"):
            for item in map(as_value, right.items or ()):
                types.comparison(_beside(left, item), _beside(item, left))
        elif symbol not in ("is", "is not"):
            types.comparison(_beside(left, right), _beside(right, left))
        return "bool"

    result = _apply(rule, (left, right), "bool")
    if result.is_column:
        return result._replace(guessed=False)
    return result if left.type and right.type else result._replace(type=None)  # Python's == may give anything


def bitwise(*operands: Inferred) -> Inferred:
    kinds = {operand.type for operand in operands}
    return made_from(operands, kinds.pop() if kinds in ({"int"}, {"bool"}) else None)


def either(values: Sequence[Inferred], where: str) -> Inferred:
    """Alternatives for one result."""

    def rule() -> str | None:
        kinds = [value.type for value in values]
        for other in values:
            if other.type in ("decimal", "time", *types.MOMENTS):
                kinds = [
                    _beside(value, other._replace(is_column=True)) if kind == value.type else kind
                    for kind, value in zip(kinds, values, strict=True)
                ]
        return reduce(lambda left, right: types.common(left, right, where), kinds)

    result = _apply(rule, values)
    return result if result.is_column or len({value.type for value in values}) == 1 else result._replace(type=None)


def attribute(subject: Inferred, name: str) -> Inferred:
    is_part = (name in _PARTS and subject.type in types.MOMENTS) or (name, subject.type) == ("days", "duration")
    return made_from([subject], "int" if is_part else None)._replace(ungrouped=None)


def method(subject: Inferred, name: str, arguments: Sequence[Known]) -> Inferred:
    """Polars' own methods may aggregate."""
    result = made_from([subject, *arguments], _METHODS.get((subject.type or "", name)))
    return result if result.type else result._replace(ungrouped=None, is_column=subject.is_column)


def function(entry: Function, arguments: Sequence[Inferred], options: Mapping[str, Inferred]) -> Inferred:
    name, first = entry.name, arguments[0] if arguments else None
    result = made_from([*arguments, *options.values()])
    if entry.sort_key:
        return Inferred(origins=result.origins)
    if entry.takes_columns:
        return Inferred(entry.returns, result.origins, is_column=True)
    if entry.chooses and (entry.kind == "value" or len(arguments) > 1):
        return either(arguments, name) if arguments else result
    if entry.kind != "value":
        if first and not first.is_column:  # Python's own, perhaps, or one across a list of columns
            if isinstance(first.constant, str):
                raise columns.text_for_column(name, first.constant)
            return Inferred(origins=result.origins)
        result = result._replace(is_column=True, ungrouped=None)
    if first is None:
        return result._replace(type=None if entry.returns == "same" else entry.returns)
    if first.type == "list" and not first.is_column:
        return Inferred(entry.returns if "list" in entry.accepts else None, result.origins)
    kind = _apply(lambda: types.call(entry, first.type), [first]).type
    if entry.returns_for:
        kind = entry.returns_for(first.type, [each.constant for each in (*arguments[1:], *options.values())])
    elif entry.default_at and (default := [*arguments[entry.default_at :], options.get("default")][0]):
        kind = None
        with suppress(TypeError):
            kind = either([first, default], "default=").type
    kind = None if kind == "null" else kind
    may_be_none = not result.is_column and first.sure_type in (None, "null")  # a plain None gives None
    guessed = may_be_none or (result.guessed and entry.returns in (None, "same"))
    return result._replace(type=kind, whole_days=first.type in entry.whole_days, guessed=guessed)
