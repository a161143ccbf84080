"""Puts the errors that Polars raises in the middle of a run into the language's words."""

import re

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.plan import polars_internals
from pyplyne.plan.dtypes import MAX_DIGITS, SHORTEN_FACTOR, WOULD_ROUND


def explain(error: BaseException) -> BaseException:
    """A short error of an ordinary type, without Polars' plan. Other errors pass as they are."""
    if not isinstance(error, pl.exceptions.PolarsError) or type(error).__module__.startswith("pyplyne"):
        return polars_internals.without_expression(error)
    if conversion := polars_internals.failed_conversion(error):
        return _failed_conversion(*conversion)
    if polars_internals.is_decimal_overflow(error):
        overflow = OverflowError(f"decimal overflow: the result needs more than {MAX_DIGITS} digits")
        return with_hint(overflow, SHORTEN_FACTOR)
    if polars_internals.is_length_mismatch(error):
        error = ValueError("an expression gave another number of values than the table has rows")
        return with_hint(error, "methods such as unique() and filter() change the number; use distinct or where")
    if polars_internals.is_explode_mismatch(error):
        error = ValueError("the lists in one row have different lengths, so their items can't be paired")
        return with_hint(error, "for every combination, give each column a step of its own")
    if polars_internals.is_text_subtraction(error):
        error = TypeError("can't subtract text from text")
        return with_hint(error, "a selector minus a name is arithmetic; to leave a column out, add drop(x)")
    if parts := polars_internals.invalid_components(error):
        return ValueError(f"{parts[1]} isn't a valid {parts[0]}")
    if wanted := polars_internals.json_mismatch(error):
        noun = {"struct": "an object", "list": "an array", "boolean": "a boolean"}.get(wanted, "text or a number")
        return ValueError(f"the JSON has another kind of value where {noun} was expected")
    return type(error)(polars_internals.message_of(error))


def _failed_conversion(source: str, target: str, text: str) -> Exception:
    if source in ("i128", "u128", "u64") and target == "i64":
        overflow = OverflowError("integer overflow: the result doesn't fit in 64 bits")
        return with_hint(overflow, "for larger numbers, use decimal(x) or float(x)")
    if source == "i64" and target == "u32" and text.startswith("-"):
        return with_hint(ValueError(f"{text} is negative"), "for a negative power, use float(x) ** n")
    if source.startswith("f") and text.startswith(("NaN", "inf", "-inf")):
        error = ValueError(f"{text} can't be made a whole number")
        return with_hint(error, "leave such rows out, as in int(x) if x.is_finite() else None")
    if source != "str":
        return ValueError(f"can't convert {text} from {source} to {target}")
    if text.endswith(WOULD_ROUND):
        return with_hint(ValueError(text), "convert the other column with int(x), or this one with float(x)")
    if text == "substring not found":
        return with_hint(ValueError(text), "find(...) gives -1 instead of failing")
    if target.startswith(("date", "time")):
        example = "%Y-%m-%dT%H:%M:%S%z" if re.search(r":\d\d(\.\d+)?(Z|[-+][\d:]+)$", text) else "%d/%m/%Y"
        hint = f'give parse_date the format that the text has, as in parse_date(x, "{example}")'
        return with_hint(ValueError(f"can't read {text!r} as a date"), hint)
    if target == "enum":
        return ValueError(f"{text!r} isn't one of the enum's values")
    noun = "an integer" if target[0] in "iu" else "a number"
    hint = 'parse_number(x) reads separators and currency signs, with decimal="," for a decimal comma'
    return with_hint(ValueError(f"can't read {text!r} as {noun}"), hint if re.search(r"\d", text) else None)
