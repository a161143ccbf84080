"""Which types go together, and what comes of them. The runtime and the static checker share these rules.

A type is one of: int, float, decimal, str, bool, date, datetime, duration, time, list, struct, null. None stands for
one that isn't known, and is never an error. A broken rule raises a TypeError with a hint.
"""

import datetime
from decimal import Decimal

from pyplyne.catalogue.entry import Function
from pyplyne.diagnostics import with_hint

NUMBERS = ("int", "decimal", "float")  # each holds the ones before it
MOMENTS = ("date", "datetime")
PARSE_DATE = 'read the text with parse_date, as in parse_date(x, "%d/%m/%Y")'

_PYTHON: dict[type, str] = {
    bool: "bool",
    int: "int",
    float: "float",
    Decimal: "decimal",
    str: "str",
    datetime.datetime: "datetime",
    datetime.date: "date",
    datetime.timedelta: "duration",
    datetime.time: "time",
    list: "list",
    tuple: "list",
    dict: "struct",
    type(None): "null",
}
_WORDS = {"int": "an integer", "str": "text", "bool": "a boolean", "null": "null", None: "a value"}


def of_value(value: object) -> str | None:
    return _PYTHON.get(type(value)) or next((name for kind, name in _PYTHON.items() if isinstance(value, kind)), None)


def describe(kind: str | None) -> str:
    return _WORDS.get(kind, f"a {kind}")


def comparison(left: str | None, right: str | None) -> str:
    """For `==`, `<` and the like, and `in`. Text beside a date must be ISO text, which `read_moment` checks."""
    if not _alike(left, right) and {left, right} not in ({"str", "date"}, {"str", "datetime"}):
        raise _mismatch(f"can't compare {describe(left)} with {describe(right)}", left, right)
    return "bool"


def read_moment(text: str, beside: str) -> datetime.date | datetime.time:
    """ISO text that stands beside a date, datetime or time."""
    try:
        if beside == "time":
            return datetime.time.fromisoformat(text)
        return (datetime.date if len(text) <= len("2024-01-31") else datetime.datetime).fromisoformat(text)
    except ValueError:
        example = '"08:30"' if beside == "time" else '"2024-01-31" or date(2024, 1, 31)'
        error = TypeError(f"can't compare {describe(beside)} with the text {text!r}, which isn't an ISO {beside}")
        raise with_hint(error, f"write it like {example}") from None


def common(left: str | None, right: str | None, where: str) -> str | None:
    """The type that holds both, for the branches of a conditional, `coalesce`, `concat` and so on."""
    if not _alike(left, right):
        raise _mismatch(f"{where} mixes {describe(left)} with {describe(right)}", left, right)
    if left is None or right is None:
        return None
    if left == right or "null" in (left, right):
        return right if left == "null" else left
    return max(left, right, key=(*NUMBERS, *MOMENTS).index)


def arithmetic(operator: str, left: str | None, right: str | None) -> str | None:
    """For `+ - * / // % **`. A float that the program spells out counts as a decimal beside a decimal."""
    if left is None or right is None or "null" in (left, right):
        return None
    a, b = ("int" if kind == "bool" else kind for kind in (left, right))
    if a in NUMBERS and b in NUMBERS:
        if operator == "**":
            return None if a == b == "int" else "float"  # a negative power of an integer is a float
        return "float" if operator == "/" else max(a, b, key=NUMBERS.index)
    match operator, "number" if a in NUMBERS else a, "number" if b in NUMBERS else b:
        case ("+", "str", "str") | ("+", "list", "list"):
            return a
        case "*", _, _ if {a, b} == {"str", "int"}:
            return "str"
        case ("+" | "-", "date", "duration") | ("+", "duration", "date"):
            return None  # a date for whole days, else a datetime
        case ("+" | "-", "datetime", "duration") | ("+", "duration", "datetime"):
            return "datetime"
        case ("-", "date" | "datetime", "date" | "datetime") | ("-", "time", "time"):
            return "duration"
        case ("+" | "-" | "%", "duration", "duration") | ("*" | "/" | "//", "duration", "number"):
            return "duration"
        case "*", "number", "duration":
            return "duration"
        case "/" | "//", "duration", "duration":
            return "float" if operator == "/" else "int"
    error = TypeError(f"can't apply {operator} to {describe(left)} and {describe(right)}")
    if (operator, a) == ("%", "str"):
        raise with_hint(error, 'write an f-string, as in f"{x:.2f}"')
    if {a, b} & set(MOMENTS) and {a, b} & set(NUMBERS):
        raise with_hint(error, "give the number a unit, as in days(7)")
    raise _mismatch(str(error), left, right)


def condition(kind: str | None, where: str) -> str:
    """For an operand of `and`, `or` or `not`, or the condition of `if`, `where` or `check`."""
    if kind not in ("bool", "null", None):
        hint = (
            "to replace nulls, write coalesce(x, 5)" if where == "or" else "compare it, as in x != 0 or x is not None"
        )
        raise with_hint(TypeError(f"`{where}` takes booleans, not {describe(kind)}"), hint)
    return "bool"


def call(function: Function, first: str | None) -> str | None:
    """The result of a function of the language, given the type of its first argument."""
    if function.accepts and first not in (*function.accepts, "null", None):
        wanted = function.accepts[0]
        noun = "a number" if wanted in NUMBERS else describe(wanted)
        message = f"{function.name} takes {noun}, not {describe(first)}"
        if first == "duration" and wanted in NUMBERS:
            raise with_hint(TypeError(message), "divide it by a unit, as in x / days(1)")
        if first == "list" and function.kind == "aggregate":
            raise with_hint(TypeError(message), "for each row's list, use Polars' methods, as in x.list.sum()")
        raise _mismatch(message, first, wanted)
    return first if function.returns == "same" else function.returns


def _alike(left: str | None, right: str | None) -> bool:
    both = {left, right}
    return left == right or bool(both & {None, "null"}) or both <= set(NUMBERS) or both <= set(MOMENTS)


def _mismatch(message: str, left: str | None, right: str | None) -> TypeError:
    both, hint = {left, right}, None
    if "str" in both and both & {*MOMENTS, "duration"}:
        hint = PARSE_DATE
    elif "str" in both and both & set(NUMBERS):
        hint = "convert with int(x), float(x), parse_number(x) or str(x)"
    elif both & set(MOMENTS) and both & set(NUMBERS):
        hint = "write a date as date(2024, 12, 15)"
    elif "duration" in both and both & set(NUMBERS):
        hint = "give the number a unit, as in days(7)"
    elif "bool" in both and both & set(NUMBERS):
        hint = "write True or False, or convert with int(x)"
    return with_hint(TypeError(message), hint)
