"""Puts the errors that Polars raises in the middle of a run into the language's words."""

import re

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.plan.dtypes import MAX_DIGITS, SHORTEN_FACTOR

_CONVERSION = re.compile(r"conversion from `(.+?)` to `(.+?)` failed.*? values: \[(.*?)\]$", re.DOTALL | re.MULTILINE)
_DETAIL = re.compile(r"\n\n|\n(Resolved plan|This error occurred)")
_FIRST_TEXT = re.compile(r'"(.*?)("|…)(, |$)', re.DOTALL)


def explain(error: BaseException) -> BaseException:
    """A short error of an ordinary type, without Polars' plan. Other errors pass as they are."""
    if not isinstance(error, pl.exceptions.PolarsError) or type(error).__module__.startswith("pyplyne"):
        return error
    message = _DETAIL.split(str(error))[0].strip()
    if conversion := _CONVERSION.search(message):
        return _failed_conversion(*conversion.groups())
    if "overflow" in message and "decimal" in message:
        overflow = OverflowError(f"decimal overflow: the result needs more than {MAX_DIGITS} digits")
        return with_hint(overflow, SHORTEN_FACTOR)
    if "non-equal length inputs" in message:
        error = ValueError("an expression gave another number of values than the table has rows")
        return with_hint(error, "methods such as unique() and filter() change the number; use distinct or where")
    if parts := re.match(r"Invalid (date|time) components (\(.*?\))", message):
        return ValueError(f"{parts[2]} isn't a valid {parts[1]}")
    return type(error)(message)


def _failed_conversion(source: str, target: str, values: str) -> Exception:
    if source in ("i128", "u128", "u64") and target == "i64":
        overflow = OverflowError("integer overflow: the result doesn't fit in 64 bits")
        return with_hint(overflow, "for larger numbers, use decimal(x) or float(x)")
    if source == "i64" and target == "u32" and values.startswith("-"):
        return with_hint(ValueError(f"{values.split(', ')[0]} is negative"), "for a negative power, use float(x) ** n")
    if source.startswith("f") and values.startswith(("NaN", "inf", "-inf")):
        error = ValueError(f"{values.split(', ')[0]} can't be made a whole number")
        return with_hint(error, "leave such rows out, as in int(x) if x.is_finite() else None")
    if source != "str":
        return ValueError(f"can't convert {values.split(', ')[0]} from {source} to {target}")
    first = _FIRST_TEXT.search(values)
    text = first[1].removesuffix("?") + first[2].strip('"') if first else values
    if text == "substring not found":
        return with_hint(ValueError(text), "find(...) gives -1 instead of failing")
    if target.startswith(("date", "time")):
        example = "%Y-%m-%dT%H:%M:%S%z" if re.search(r":\d\d(\.\d+)?(Z|[-+][\d:]+)$", text) else "%d/%m/%Y"
        hint = f'give parse_date the format that the text has, as in parse_date(x, "{example}")'
        return with_hint(ValueError(f"can't read {text!r} as a date"), hint)
    noun = "an integer" if target[0] in "iu" else "a number"
    hint = 'parse_number(x) reads separators and currency signs, with decimal="," for a decimal comma'
    return with_hint(ValueError(f"can't read {text!r} as {noun}"), hint)
