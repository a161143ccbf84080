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
_ORDERED = (*_AMOUNT, *_DAY, "time", *_TEXT)


def _total(first: str | None, _: object) -> str | None:
    return "int" if first == "bool" else first if first in _AMOUNT else None


def _average(first: str | None, _: object) -> str | None:
    return first if first in ("duration", "datetime") else "float" if first in _AMOUNT else None


def _rounded(first: str | None, others: Sequence[object]) -> str | None:
    return first if others and first != "bool" else "int"


def _parsed_date(_: object, others: Sequence[object]) -> str | None:
    directives = set(re.findall(r"%-?(.)", others[0])) if others and isinstance(others[0], str) else set()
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
    module = "rolling" if signature.startswith("rolling") else "windows"
    return _entry(module, signature, doc, example, prints, outside_verbs="(x" in signature, **facts)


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
    return Function(name, f"expressions.scalars.{group.lower()}:{name}", signature, doc, example, prints, **facts)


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
    _aggregate("var(x)", "The sample variance.", "var(x)", "3.0", "float", *_NUMBER, "bool"),
    _aggregate("corr(x, y)", "Pearson's correlation, over the rows that have both. It is null if either has only one "
               "value there.", "round(corr(x, -x), 2)", "-1.0", "float", *_NUMBER, "bool", pairs=True),
    _aggregate("min(x, ...)", "The least value. With several arguments, the least in each row.",
               "min(x)", "1", "same", chooses=True),
    _aggregate("max(x, ...)", "The greatest value. With several arguments, the greatest in each row.",
               "max(x)", "4", "same", chooses=True),
    _aggregate("first(x, order=)", "The first value that isn't null. `order=` takes a key or a list of keys, and sorts "
               "the rows as `arrange` would, with null keys last.", "first(x, order=x)", "1", "same"),
    _aggregate("last(x, order=)", "The last value that isn't null, with `order=` as for `first`. To pass over rows "
               "whose key is null, write `first(x, order=desc(key))`.", "last(x)", "4", "same"),
    _aggregate("any(condition)", "Whether some value is true.", "any(x > 3)", "True", "bool", "bool"),
    _aggregate("all(condition)", "Whether no value is false.", "all(x > 3)", "False", "bool", "bool"),

    _window("row_number()", "The row's position, from 1.", "row_number()", "1 2 3 4", "int"),
    _window("rank(x, dense=False)", "The rank by `x`, by `desc(x)` or, with no argument, by `order=`. Ties share the "
            "lowest rank, and `dense=True` leaves no gap after them.", "rank(desc(x))", "1 3 1 None", "int"),
    _window("lag(x, n=1, default=None)", "The value `n` rows earlier.", "lag(x)", "None 4 1 4", "same", default_at=2),
    _window("lead(x, n=1, default=None)", "The value `n` rows later.", "lead(x, default=0)", "1 4 None 0", "same",
            default_at=2),
    _window("cumsum(x)", "The total up to this row, skipping nulls.", "cumsum(x)", "4 5 9 9", _total, *_AMOUNT),
    _window("cummin(x)", "The least value up to this row, skipping nulls.", "cummin(x)", "4 1 1 1", "same", *_ORDERED),
    _window("cummax(x)", "The greatest value up to this row, skipping nulls.", "cummax(x)", "4 4 4 4", "same",
            *_ORDERED),
    _window("ntile(n)", "Deals the rows, in order, into buckets 1 to `n` of equal size. The first buckets take any "
            "rows left over, and ties may be split.", "ntile(3), order=x", "1 1 2 3", "int"),
    _window("rolling_sum(x, n, min_rows=n)", "The total of this row and the `n - 1` before it. It is null where "
            "fewer than `min_rows` of them have a value. `n` may also be [a stretch of time](#windows), "
            "such as `days(7)`.", "rolling_sum(x, 2)", "None 5 5 None", _total, *_NUMBER, "bool"),
    _window("rolling_mean(x, n, min_rows=n)", "The average over the same rows as `rolling_sum`.",
            "rolling_mean(x, 2, min_rows=1)", "4.0 2.5 2.5 4.0", "float", *_NUMBER, "bool"),
    _window("rolling_min(x, n, min_rows=n)", "The least value in the same rows as `rolling_sum`.",
            "rolling_min(x, 2)", "None 1 1 None", "same", *_AMOUNT, *_DAY),
    _window("rolling_max(x, n, min_rows=n)", "The greatest value in the same rows as `rolling_sum`.",
            "rolling_max(x, 2, min_rows=1)", "4 4 4 4", "same", *_AMOUNT, *_DAY),
    _window("fill_down(x)", "Replaces a null with the last value before it.", "fill_down(x)", "4 1 4 4", "same"),
    _entry("windows", "desc(x)", "Reverses the order of a key in `arrange`, `order=` or `rank`.",
           't = df {"x": [1, 3, 2]} |> arrange(desc(x))\nprint(*t["x"])', "3 2 1",
           group="Windows", returns="same", outside_verbs=False, sort_key=True),

    _value("Values", "coalesce(a, b, ...)", "The first argument that isn't null.",
           "[1, None]", "coalesce(x, 0)", "1 0", None, chooses=True),
    _value("Values", "round(x, digits)", "Rounds as Python does: halves go to the even side, and without `digits` "
           "the result is an integer.", "[2.5, 3.14159]", "round(x, 2)", "2.5 3.14", _rounded, *_NUMBER),
    _value("Values", "round_half_up(x, digits)", "Rounds as a spreadsheet does: halves go away from zero. A float "
           "counts as it is spelt, so 1.005 is a half.", "[0.125, -1.005]", "round_half_up(x, 2)",
           "0.13 -1.01", _rounded,
           *_NUMBER),
    _value("Values", "abs(x)", "The absolute value.", "[-2, 3]", "abs(x)", "2 3", "same", *_NUMBER, "duration"),
    _value("Values", "int(x, default=)", "Converts to an integer, dropping any fraction.",
           '["12", " -3 ", "n/a"]', "int(x, default=0) + 1", "13 -2 1", "int", *_NUMBER, "bool", "str", converts=True),
    _value("Values", "float(x, default=)", "Converts to a float.",
           '["1.5", "2"]', "float(x)", "1.5 2.0", "float", *_NUMBER, "bool", "str", converts=True),
    _value("Values", "decimal(x, scale, default=)", "Converts to an exact number with `scale` decimal places. A column "
           "of text or floats needs `scale`.", '["1.5", "2"]', "decimal(x, 2)", "1.50 2.00", "decimal",
           *_NUMBER, "str", converts=True),
    _value("Values", "str(x)", "Converts to text, spelt as Python spells it.",
           "[1, 2]", 'str(x > 1) + "!"', "False! True!", "str"),
    _value("Values", "len(x)", "The number of characters in a text or items in a list.",
           '["né", ""]', "len(x)", "2 0", "int", "str", "list"),
    _volatile("Values", "env(name, default)", "An environment variable. Without `default`, it must be set.",
              'print(env("SALES_REGION", "EU"))', "EU", None),

    _value("Numbers", "sqrt(x)", "The square root.", "[9, -1]", "sqrt(x)", "3.0 nan", "float", *_NUMBER),
    _value("Numbers", "log(x, base)", "The logarithm, which is the natural one without `base`.",
           "[1000, 0]", "log(x, 10)", "3.0 -inf", "float", *_NUMBER),
    _value("Numbers", "exp(x)", "*e* to the power of `x`.", "[0, 1]", "round(exp(x), 2)", "1.0 2.72",
           "float", *_NUMBER),
    _value("Numbers", "floor(x)", "The greatest integer up to `x`.", "[1.5, -1.5]", "floor(x)", "1 -2",
           "int", *_NUMBER),
    _value("Numbers", "ceil(x)", "The least integer from `x` up.", "[1.5, -1.5]", "ceil(x)", "2 -1", "int", *_NUMBER),
    _value("Numbers", "cut(x, breaks, labels, right=True)", "The label of the band that `x` is in. There is a band "
           "below the first break and one above the last, so one more label than breaks. A break belongs to the band "
           "below it, or with `right=False` to the one above. A column's labels sort in their bands' order, and are "
           "like `(17, 64]` unless given. NaN gives null.", "[17, 18, 70]",
           'cut(x, [17, 64], ["child", "adult", "senior"])', "child adult senior", "str",
           *_NUMBER, *_DAY, "duration", "time"),

    _value("Text", "like(x, pattern)", "SQL's `LIKE`: `%` stands for any text and `_` for one character. A backslash "
           "makes the next character plain.", '["brass", "tin"]', 'like(x, "b%s")', "True False", "bool", *_TEXT),
    _value("Text", "matches(x, pattern)", "Whether a regular expression matches anywhere in the text.",
           '["a1", "b"]', r'matches(x, r"\d")', "True False", "bool", *_TEXT),
    _value("Text", "extract(x, pattern, group)", "What a regular expression's first group matches, or its whole "
           "match if it has no group. Null where it doesn't match.",
           '["id=42", "none"]', r'extract(x, r"id=(\d+)")', "42 None", "str", *_TEXT),
    _value("Text", 'parse_number(x, decimal=".", default=)', "Reads a number written with thousands separators or a "
           "currency sign; `(7.50)` is negative. Blank text gives null, and other text is an error. With `decimal=`, "
           "numbers that a reader has typed are read as the file wrote them.",
           '["1.234,50 €", ""]', 'parse_number(x, decimal=",")', "1234.5 None", "float",
           *_TEXT, *_NUMBER, converts=True),

    _value("Encodings", "to_json(x)", "Compact JSON text. Dates and decimals become JSON strings, and NaN and the "
           "infinities `null`.", "[1, 2]", 'to_json({"id": x, "tags": ["a"]})',
           '{"id":1,"tags":["a"]} {"id":2,"tags":["a"]}', "str"),
    _value("Encodings", "from_json(x, type)", "Reads JSON text. `type` is `int`, `float`, `str`, `bool`, a dict of the "
           "fields wanted or a list of one type, nested at will. Blank text and a missing field give null, a lone "
           "value counts as a list of one, and any other misfit is an error. A number read as `str` keeps its digits. "
           "A plain value needs no `type`.",
           """['{"id": 7, "tags": ["a"]}', "{}"]""", 'from_json(x, {"id": int, "tags": [str]}).id', "7 None", None,
           *_TEXT, takes_types=True, nested=True),
    _value("Encodings", "md5(x)", "The MD5 digest of text in UTF-8, or of bytes, in hexadecimal.",
           '["abc"]', "md5(x)", "900150983cd24fb0d6963f7d28e17f72", "str", *_TEXT),
    _value("Encodings", "sha256(x)", "The SHA-256 digest, as for `md5`.",
           '["abc"]', "sha256(x)[:16]", "ba7816bf8f01cfea", "str", *_TEXT),

    _value("Time", "date(year, month, day)", "A date from its parts. `date(x)` takes a datetime or ISO text.",
           "[1, 2]", "date(2024, x, 1)", "2024-01-01 2024-02-01", "date", converts=True),
    _value("Time", "datetime(year, month, day, hour=0, minute=0, second=0)", "A datetime from its parts. "
           "`datetime(x)` takes a date or ISO text. In a column, text with an offset gives the time in UTC.",
           '["2024-01-31T08:30"]', "datetime(x)", "2024-01-31 08:30:00", "datetime", converts=True),
    _value("Time", "parse_date(x, format, default=)", "Reads text with a `strptime` format, giving a datetime if the "
           "format has a time of day. Dates that a reader has typed are read as the file wrote them.",
           '["03/04/2024"]', 'parse_date(x, "%d/%m/%Y")', "2024-04-03", _parsed_date, *_TEXT, *_DAY, "int",
           converts=True),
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
    _value("Time", "months_between(start, end)", "The whole months from `start` to `end`, negative if `end` is "
           "earlier. To count calendar months, `trunc` both to the month first.",
           "[date(2024, 2, 28), date(2024, 2, 29)]",
           "months_between(date(2024, 1, 31), x)", "0 1", "int"),
    _entry("time", "date_range(first, last, every=days(1))", "A list of dates or datetimes that includes both ends. "
           "Given columns, it makes a list for each row, ready for `explode`. In a time zone, whole days keep the "
           "time of day. "
           "A plain one has at most 10,000,000 items.",
           't = df {"day": date_range(date(2024, 1, 31), date(2024, 3, 31), every=months(1))}\nprint(*t["day"])',
           "2024-01-31 2024-02-29 2024-03-31", group="Time", returns="list", nested=True),
    _value("Time", 'with_zone(x, zone, ambiguous="raise", non_existent="raise")', "Says which time zone a local time "
           "is in, or with `None` drops the zone. The clock's reading stays. A time that comes twice or never, as the "
           'clocks change, is an error unless `ambiguous=` is `"earliest"`, `"latest"` or `"null"`, or `non_existent=` '
           'is `"null"`.', "[datetime(2024, 7, 1, 12)]", 'with_zone(x, "Europe/Oslo")', "2024-07-01 12:00:00+02:00",
           "datetime", "datetime", "date"),
    _value("Time", "to_zone(x, zone)", "The same instant on another zone's clock. `x` must have a zone.",
           "[datetime(2024, 7, 1, 12)]", 'to_zone(with_zone(x, "UTC"), "Asia/Tokyo")', "2024-07-01 21:00:00+09:00",
           "datetime", "datetime"),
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

AGGREGATE_METHODS = {entry.name for entry in FUNCTIONS if entry.kind == "aggregate"}
AGGREGATE_METHODS |= {  # Polars' own
    *("len", "n_unique", "approx_n_unique", "null_count", "has_nulls", "is_empty", "is_sorted", "implode", "index_of"),
    *("arg_max", "arg_min", "max_by", "min_by", "nan_max", "nan_min", "bitwise_and", "bitwise_or", "bitwise_xor"),
    *("product", "dot", "approx_quantile", "entropy", "kurtosis", "skew"),
}
