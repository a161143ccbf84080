"""The functions of the language."""

import builtins
import re
from collections.abc import Sequence
from typing import Any

from pyplyne.catalogue.entry import Function

_NUMBER = ("int", "float", "decimal")
_AMOUNT = (*_NUMBER, "bool", "duration")
_DAY = ("date", "datetime")
_TEXT = ("str",)


def _total(first: str | None, _: object) -> str | None:
    return "int" if first == "bool" else first if first in _AMOUNT else None


def _average(first: str | None, _: object) -> str | None:
    return first if first in ("duration", "datetime") else "float" if first in _AMOUNT else None


def _rounded(first: str | None, others: Sequence[object]) -> str | None:
    return first if others and first != "bool" else "int"


def _parsed_date(_: object, others: Sequence[object]) -> str | None:
    directives = set(re.findall(r"%-?(.)", others[-1])) if others and isinstance(others[-1], str) else set()
    return "datetime" if "H" in directives else "date" if directives and directives <= set("aAbBdejmyY") else None


def _entry(module: str, signature: str, doc: str, example: str, prints: str, **facts: Any) -> Function:
    """A function that has a builtin's name is implemented as `name_`."""
    name = signature.partition("(")[0]
    builtin = hasattr(builtins, name)
    if callable(facts["returns"]):
        facts |= {"returns": None, "returns_for": facts["returns"]}
    facts.setdefault("outside_verbs", not builtin)
    return Function(name, f"expressions.{module}:{name}{'_' * builtin}", signature, doc, example, prints, **facts)


def _on(values: str, verb: str, call: str) -> str:
    return f't = df {{"x": {values}}} |> {verb}(y = {call})\nprint(*t["y"])'


def _aggregate(signature: str, doc: str, call: str, prints: str, returns: Any, *accepts: str, **facts: Any) -> Function:
    example = _on("[4, None, 1, 4]", "summarize", call)
    facts |= {"kind": "aggregate", "group": "Aggregates", "returns": returns, "accepts": accepts}
    return _entry("aggregates", signature, doc, example, prints, **facts)


def _window(signature: str, doc: str, call: str, prints: str, returns: Any, *accepts: str, **facts: Any) -> Function:
    facts |= {"kind": "window", "group": "Windows", "returns": returns, "accepts": accepts}
    example = _on("[4, 1, 4, None]", "mutate", call)
    return _entry("windows", signature, doc, example, prints, outside_verbs="(x" in signature, **facts)


def _value(
    group: str, signature: str, doc: str, values: str, call: str, prints: str, returns: Any, *accepts: str, **facts: Any
) -> Function:
    facts |= {"group": group, "returns": returns, "accepts": accepts}
    return _entry(group.lower(), signature, doc, _on(values, "mutate", call), prints, **facts)


def _data_test(signature: str, doc: str, call: str, prints: str, **facts: Any) -> Function:
    facts |= {"kind": "window", "group": "Data tests", "returns": "bool", "outside_verbs": False, "takes_columns": True}
    return _entry("data_tests", signature, doc, _on("[4, 1, 4, None]", "mutate", call), prints, **facts)


def _part(name: str, doc: str, prints: str, *accepts: str) -> Function:
    return _value("Time", f"{name}(x)", doc, "[datetime(2024, 1, 31, 8, 30)]", f"{name}(x)", prints, "int", *accepts)


def _length(name: str, doc: str, prints: str, *whole_days: str | None) -> Function:
    values = "[datetime(2024, 1, 31)]"
    return _value(
        "Time", f"{name}(n)", doc, values, f"x + {name}(1)", prints, "duration", *_NUMBER, whole_days=whole_days
    )


def _volatile(group: str, signature: str, doc: str, example: str, prints: str, returns: str | None) -> Function:
    name = signature.partition("(")[0]
    facts: dict[str, Any] = {"group": group, "returns": returns, "outside_verbs": True, "volatile": True}
    return Function(name, f"scalars:{name}", signature, doc, example, prints, **facts)


# fmt: off
FUNCTIONS: list[Function] = [
    _aggregate("count(x)", "The number of values that aren't null, or of rows for `count()`.", "count(x)", "3", "int"),
    _aggregate("n_distinct(x)", "The number of different values, nulls aside.", "n_distinct(x)", "2", "int"),
    _aggregate("sum(x)", "The total, which is 0 for no values. True counts as 1.", "sum(x)", "9", _total, *_AMOUNT),
    _aggregate("mean(x)", "The average.", "mean(x)", "3.0", _average, *_AMOUNT, *_DAY, "time"),
    _aggregate("median(x)", "The middle value.", "median(x)", "4.0", _average, *_AMOUNT, *_DAY, "time"),
    _aggregate("quantile(x, q)", "The value at fraction `q` of the sorted values, interpolated linearly.",
               "quantile(x, 0.25)", "2.5", _average, *_AMOUNT, *_DAY),
    _aggregate("std(x)", "The sample standard deviation.", "round(std(x), 2)", "1.73", _average, *_AMOUNT),
    _aggregate("min(x, ...)", "The least value. With several arguments, the least in each row.",
               "min(x)", "1", "same", chooses=True),
    _aggregate("max(x, ...)", "The greatest value. With several arguments, the greatest in each row.",
               "max(x)", "4", "same", chooses=True),
    _aggregate("first(x)", "The first value that isn't null.", "first(x)", "4", "same"),
    _aggregate("last(x)", "The last value that isn't null.", "last(x)", "4", "same"),
    _aggregate("any(condition)", "Whether some value is true.", "any(x > 3)", "True", "bool", "bool"),
    _aggregate("all(condition)", "Whether no value is false.", "all(x > 3)", "False", "bool", "bool"),

    _window("row_number()", "The row's position, from 1.", "row_number()", "1 2 3 4", "int"),
    _window("rank(x, dense=False)", "The rank by `x`, by `desc(x)` or, with no argument, by `order=`. Ties share the "
            "lowest rank, and `dense=True` leaves no gap after them.", "rank(desc(x))", "1 3 1 None", "int"),
    _window("lag(x, n=1, default=None)", "The value `n` rows earlier.", "lag(x)", "None 4 1 4", "same", default_at=2),
    _window("lead(x, n=1, default=None)", "The value `n` rows later.", "lead(x, default=0)", "1 4 None 0", "same",
            default_at=2),
    _window("cumsum(x)", "The total up to this row, skipping nulls.", "cumsum(x)", "4 5 9 9", _total, *_AMOUNT),
    _window("rolling_sum(x, n, min_rows=n)", "The total of this row and the `n - 1` before it. It is null where "
            "fewer than `min_rows` of them have a value.", "rolling_sum(x, 2)", "None 5 5 None", _total,
            *_NUMBER, "bool"),
    _window("rolling_mean(x, n, min_rows=n)", "The average over the same rows as `rolling_sum`.",
            "rolling_mean(x, 2, min_rows=1)", "4.0 2.5 2.5 4.0", "float", *_NUMBER, "bool"),
    _window("fill_down(x)", "Replaces a null with the last value before it.", "fill_down(x)", "4 1 4 4", "same"),
    _entry("windows", "desc(x)", "Reverses the order of a key in `arrange`, `order=` or `rank`.",
           't = df {"x": [1, 3, 2]} |> arrange(desc(x))\nprint(*t["x"])', "3 2 1",
           group="Windows", returns="same", outside_verbs=False, sort_key=True),

    _value("Values", "coalesce(a, b, ...)", "The first argument that isn't null.",
           "[1, None]", "coalesce(x, 0)", "1 0", None, chooses=True),
    _value("Values", "round(x, digits)", "Rounds as Python does: halves go to the even side, and without `digits` "
           "the result is an integer.", "[2.5, 3.14159]", "round(x, 2)", "2.5 3.14", _rounded, *_NUMBER),
    _value("Values", "abs(x)", "The absolute value.", "[-2, 3]", "abs(x)", "2 3", "same", *_NUMBER, "duration"),
    _value("Values", "int(x)", "Converts to an integer, dropping any fraction.",
           '["12", " -3 "]', "int(x) + 1", "13 -2", "int", *_NUMBER, "bool", "str"),
    _value("Values", "float(x)", "Converts to a float.",
           '["1.5", "2"]', "float(x)", "1.5 2.0", "float", *_NUMBER, "bool", "str"),
    _value("Values", "decimal(x, scale)", "Converts to an exact number with `scale` decimal places. A column of text "
           "or floats needs `scale`.", '["1.5", "2"]', "decimal(x, 2)", "1.50 2.00", "decimal", *_NUMBER, "str"),
    _value("Values", "str(x)", "Converts to text, spelt as Python spells it.",
           "[1, 2]", 'str(x > 1) + "!"', "False! True!", "str"),
    _value("Values", "len(x)", "The number of characters in a text or items in a list.",
           '["né", ""]', "len(x)", "2 0", "int", "str", "list"),
    _volatile("Values", "env(name, default)", "An environment variable. Without `default`, it must be set.",
              'print(env("SALES_REGION", "EU"))', "EU", None),

    _value("Text", "like(x, pattern)", "SQL's `LIKE`: `%` stands for any text and `_` for one character. A backslash "
           "makes the next character plain.", '["brass", "tin"]', 'like(x, "b%s")', "True False", "bool", *_TEXT),
    _value("Text", "matches(x, pattern)", "Whether a regular expression matches anywhere in the text.",
           '["a1", "b"]', r'matches(x, r"\d")', "True False", "bool", *_TEXT),
    _value("Text", "extract(x, pattern, group)", "What a regular expression's first group matches, or its whole "
           "match if it has no group. Null where it doesn't match.",
           '["id=42", "none"]', r'extract(x, r"id=(\d+)")', "42 None", "str", *_TEXT),
    _value("Text", 'parse_number(x, decimal=".")', "Reads a number written with thousands separators or a currency "
           "sign. Blank text gives null, and other text is an error. With `decimal=`, numbers that a reader has "
           "typed are read as the file wrote them.",
           '["1.234,50 €", ""]', 'parse_number(x, decimal=",")', "1234.5 None", "float", *_TEXT, *_NUMBER),

    _value("Time", "date(year, month, day)", "A date from its parts. `date(x)` takes a datetime or ISO text.",
           "[1, 2]", "date(2024, x, 1)", "2024-01-01 2024-02-01", "date"),
    _value("Time", "datetime(year, month, day, hour=0, minute=0, second=0)", "A datetime from its parts. "
           "`datetime(x)` takes a date or ISO text. In a column, text with an offset gives the time in UTC.",
           '["2024-01-31T08:30"]', "datetime(x)", "2024-01-31 08:30:00", "datetime"),
    _value("Time", "parse_date(x, format)", "Reads text with a `strptime` format, giving a datetime if the format has "
           "a time of day. Dates that a reader has typed are read as the file wrote them.",
           '["03/04/2024"]', 'parse_date(x, "%d/%m/%Y")', "2024-04-03", _parsed_date, *_TEXT, *_DAY, "int"),
    _part("year", "The year.", "2024", *_DAY),
    _part("month", "The month, from 1.", "1", *_DAY),
    _part("day", "The day of the month.", "31", *_DAY),
    _part("weekday", "The day of the week, from Monday = 0.", "2", *_DAY),
    _part("hour", "The hour, from 0 to 23.", "8", "datetime", "time"),
    _part("minute", "The minute of the hour.", "30", "datetime", "time"),
    _value("Time", "trunc(x, unit)", "The start of the year, quarter, month, week (a Monday), day, hour, minute or "
           "second.", "[date(2024, 5, 17)]", 'trunc(x, "month")', "2024-05-01", "same", *_DAY),
    _length("seconds", "A duration in seconds.", "2024-01-31 00:00:01"),
    _length("minutes", "A duration in minutes.", "2024-01-31 00:01:00"),
    _length("hours", "A duration in hours.", "2024-01-31 01:00:00"),
    _length("days", "A duration in days. Divide by `days(1)` to count the days in a duration.",
            "2024-02-01 00:00:00", "int"),
    _length("weeks", "A duration in weeks.", "2024-02-07 00:00:00", "int"),
    _length("months", "Calendar months to add or subtract. A day that the new month lacks becomes its last.",
            "2024-02-29 00:00:00", *_NUMBER, None),
    _length("years", "Calendar years to add or subtract.", "2025-01-31 00:00:00", *_NUMBER, None),
    _volatile("Time", "today()", "The local date.", "print(today() > date(2024, 1, 1))", "True", "date"),
    _volatile("Time", "now()", "The local date and time.", "print(now() > datetime(2024, 1, 1))", "True", "datetime"),
    _data_test("not_null(column, ...)", "Whether none of these columns is null.", "not_null(x)",
               "True True True False"),
    _data_test("unique(column, ...)", "Whether no other row has the same values in all of these columns. A row with a "
               "null among them passes.", "unique(x)", "False True False True"),
    _data_test("references(column, table, key)", "Whether the value is null, or is in the other table's `key`, which "
               "has the same name if it is left out. Lists make a key of several columns.",
               'references(x, df {"id": [1, 2]}, id)', "False True False True", looks_up=True),
]
# fmt: on
