"""The language's functions on text."""

import re
from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.expressions.column import Column
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.fallback import takes_default
from pyplyne.expressions.file_text import number_with_mark
from pyplyne.expressions.literals import plain_text
from pyplyne.expressions.scalars.text import BOOKED_MINUS, like_as_regex, number_spelling
from pyplyne.plan.polars_internals import regex_fault


def to_convert(x: Column) -> pl.Expr:
    """Text about to be read as another type: trimmed, and null if blank."""
    x.draft.fallible += 1
    text = x.draft.reusable(x).text.str.strip_chars()
    return pl.when(text != "").then(text)


def like(draft: Draft, x: Column, pattern: Any) -> pl.Expr:
    pattern = plain_text(pattern, "the pattern")
    inner = pattern.strip("%")
    if not re.search(r"[%_\\]", inner):
        match pattern.startswith("%"), pattern.endswith("%"):
            case True, True:
                return x.text.str.contains(inner, literal=True)
            case True, False:
                return x.text.str.ends_with(inner)
            case False, True:
                return x.text.str.starts_with(inner)
    # Anchored wildcards would stop the regex engine from skipping ahead to the first word.
    regex = re.sub(r"^\^(\.\*)+|(\.\*)+\$$", "", f"^{like_as_regex(pattern, pl.escape_regex)}$")
    return x.text.str.contains(f"(?s){regex}")


def _groups(pattern: str) -> list[str]:
    """Checks a regular expression now, rather than in the middle of a run."""
    try:
        pl.Series([""]).str.contains(pattern)
        return pl.Series([""]).str.extract_groups(f"({pattern})").struct.fields[1:]
    except pl.exceptions.PolarsError as error:
        message = f"bad regular expression {pattern!r}: {regex_fault(error)}"
        raise with_hint(ValueError(message), "in a table, patterns have no look-around or backreferences") from None


def matches(draft: Draft, x: Column, pattern: Any) -> pl.Expr:
    if isinstance(pattern, Column):
        draft.fallible += 1
        return x.text.str.contains(pattern.text)
    _groups(plain_text(pattern, "the pattern"))
    return x.text.str.contains(pattern)


def extract(draft: Draft, x: Column, pattern: Any, group: Any = None) -> pl.Expr:
    groups = _groups(plain_text(pattern, "the pattern"))
    if group is None:
        group = min(1, len(groups))
    elif isinstance(group, str) and group in groups:
        group = groups.index(group) + 1
    elif not isinstance(group, int) or not 0 <= group <= len(groups):
        raise ValueError(f"the pattern {pattern!r} has no group {group!r}")
    return x.text.str.extract(pattern, group)


@takes_default
def parse_number(draft: Draft, x: Column, decimal: Any = None) -> pl.Expr:
    number, group = number_spelling("." if decimal is None else plain_text(decimal, "decimal="))
    if x.kind != "str":  # the option wins over what a reader made of 1.234
        return x.to(pl.Float64) if decimal is None else number_with_mark(x, decimal)
    original = to_convert(x)
    plain = original.str.replace_all(group, "").str.replace_many({",": ".", "−": "-"}).str.strip_suffix("-")
    # The question mark makes sure that the cast fails, even where it could read the text in some other way.
    value = pl.when(original.str.contains(number)).then(plain).otherwise(original + "?").cast(pl.Float64)
    return value * pl.when(original.str.contains(BOOKED_MINUS)).then(-1.0).otherwise(1.0)
