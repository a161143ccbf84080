"""Python's string methods, as Polars expressions that give what Python gives."""

import inspect
import re
from collections.abc import Callable
from functools import cache, reduce
from operator import or_
from typing import Any

import polars as pl

from pyplyne.catalogue import types
from pyplyne.diagnostics import with_hint
from pyplyne.expressions.column import FOR_EACH_ROW, Column
from pyplyne.expressions.literals import plain_text, whole_number
from pyplyne.expressions.subscripts import backwards

_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_SPACE, _WORD = r"[\s\x1c-\x1f]", r"[^\s\x1c-\x1f]"
_BREAKS = r"\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029"
_LAST_LETTER = 0x32400  # no letter or digit lies beyond
METHODS: dict[str, Callable[..., pl.Expr]] = {}
# What each search gives when it finds nothing.
_SEARCHES = {"find": -1, "rfind": -1, "index": -1, "rindex": -1, "count": 0, "startswith": False, "endswith": False}


def call(subject: Column, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> pl.Expr:
    subject.draft.fallible += name in ("index", "rindex")
    if name == "join" and len(arguments) == 1:
        return _join(subject, arguments[0])
    if name in _SEARCHES and len(arguments) in (2, 3) and not options:
        return _search_between(subject, name, *arguments)
    if name not in METHODS:
        error = TypeError(f"the string method {name} isn't available in a table")
        raise with_hint(error, FOR_EACH_ROW)
    try:
        inspect.signature(METHODS[name]).bind(subject, *arguments, **options)
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from None
    return METHODS[name](subject.text, *arguments, **options)


def _search_between(subject: Column, name: str, part: Any, start: Any, end: Any = None) -> pl.Expr:
    """A search that is given `start` and `end`. Nothing is found, not even empty text, if `start` lies beyond."""
    draft, size = subject.draft, _length(subject.text)

    def position(given: Any) -> pl.Expr:
        number = draft.lift(given).to(pl.Int64)
        return pl.when(number < 0).then((number + size).clip(0)).otherwise(number)

    first, last = position(0 if start is None else start), size if end is None else position(end).clip(None, size)
    searched = name.replace("index", "find")
    found = METHODS[searched](subject[start:end].text, part)
    if "find" in searched:
        found = pl.when(found < 0).then(found).otherwise(found + first)
    found = pl.when(first > last).then(_SEARCHES[name]).otherwise(found)
    return found if searched == name else _insist(found)


def _method(function: Callable[..., pl.Expr]) -> Callable[..., pl.Expr]:
    METHODS[function.__name__] = function
    return function


def _text(value: Any) -> pl.Expr:
    if isinstance(value, Column):
        if value.kind not in ("str", "null"):
            raise with_hint(TypeError(f"expected text, not {types.describe(value.kind)}"), "convert it with str(x)")
        return value.text
    return pl.lit(plain_text(value, "the argument"))


def _length(text: pl.Expr) -> pl.Expr:
    return text.str.len_chars().cast(pl.Int64)


def _width(value: Any) -> pl.Expr:
    return (value.to(pl.Int64) if isinstance(value, Column) else pl.lit(whole_number(value, "the width"))).clip(0)


@cache
def _characters(test: Callable[[str], bool]) -> str:
    """The inside of a regex class, by Python's own tables."""
    flags = bytes(map(test, map(chr, range(_LAST_LETTER))))
    return "".join(rf"\x{{{run.start():x}}}-\x{{{run.end() - 1:x}}}" for run in re.finditer(b"\x01+", flags))


@cache
def _exceptions(wanted: Callable[[str], str], usual: Callable[[str], str]) -> dict[str, str]:
    """How to mend the result of one change of case to get another's."""
    return {usual(char): wanted(char) for char in map(chr, range(0x10000)) if wanted(char) != usual(char)}


def _join(separator: Column, items: Any) -> pl.Expr:
    if isinstance(items, list | tuple):
        return pl.concat_str([part for item in items for part in (separator.text, _text(item))][1:])
    if not isinstance(items, Column) or items.dtype not in (pl.List(pl.String), pl.List(pl.Null)):
        raise with_hint(TypeError("join takes a list of texts"), 'for a group\'s values, write ", ".join(x.implode())')
    return items.to(pl.List(pl.String)).list.join(separator.text)


def _affix(test: str) -> Callable[..., pl.Expr]:
    def method(s: pl.Expr, affix: Any) -> pl.Expr:
        options = affix if isinstance(affix, tuple) else (affix,)
        tests: list[pl.Expr] = [getattr(s.str, test)(_text(option)) for option in options]
        return reduce(or_, tests or [s != s])

    return method


def _strip(side: str) -> Callable[..., pl.Expr]:
    return lambda s, chars=None: getattr(s.str, side)(_text(_SPACES if chars is None else chars))


def _made_of(test: Callable[[str], bool]) -> Callable[..., pl.Expr]:
    return lambda s: s.str.contains(f"^[{_characters(test)}]+$")


def _one_case(wanted: str, other: str) -> Callable[..., pl.Expr]:
    return lambda s: s.str.contains(rf"\p{{{wanted}}}") & ~s.str.contains(rf"[\p{{{other}}}\p{{Lt}}]")


METHODS.update(
    upper=lambda s: s.str.to_uppercase(),
    lower=lambda s: s.str.to_lowercase(),
    strip=_strip("strip_chars"),
    lstrip=_strip("strip_chars_start"),
    rstrip=_strip("strip_chars_end"),
    startswith=_affix("starts_with"),
    endswith=_affix("ends_with"),
    removeprefix=lambda s, prefix: s.str.strip_prefix(_text(prefix)),
    removesuffix=lambda s, suffix: s.str.strip_suffix(_text(suffix)),
    ljust=lambda s, width, fill=" ": s.str.pad_end(_width(width), fill),
    rjust=lambda s, width, fill=" ": s.str.pad_start(_width(width), fill),
    center=lambda s, width, fill=" ": centre(s, whole_number(width, "the width"), fill, bool(width % 2)),
    count=lambda s, part: s.str.count_matches(_text(part), literal=True).cast(pl.Int64),
    isascii=lambda s: s.str.len_bytes() == s.str.len_chars(),
    isprintable=lambda s: ~s.str.contains(r"[\p{C}\p{Z}--[ ]]"),
    isidentifier=lambda s: s.str.contains(r"^[_\p{XID_Start}]\p{XID_Continue}*$"),
    istitle=lambda s: s.str.contains(r"^\P{Cased}*([\p{Uppercase}\p{Lt}]\p{Lowercase}*(\P{Cased}+|$))+$"),
    isupper=_one_case("Uppercase", "Lowercase"),
    islower=_one_case("Lowercase", "Uppercase"),
    **{
        test.__name__: _made_of(test)
        for test in (str.isalpha, str.isalnum, str.isdigit, str.isdecimal, str.isnumeric, str.isspace)
    },
)


def centre(s: pl.Expr, width: int, fill: str, extra_on_left: bool) -> pl.Expr:
    left = ((width - _length(s)).clip(0) + int(extra_on_left)) // 2
    return s.str.pad_start(_length(s) + left, fill).str.pad_end(max(width, 0), fill)


@_method
def zfill(s: pl.Expr, width: Any) -> pl.Expr:
    sign = s.str.extract("^[-+]?", 0)
    return sign + s.str.slice(_length(sign)).str.pad_start((_width(width) - _length(sign)).clip(0), "0")


@_method
def casefold(s: pl.Expr) -> pl.Expr:
    return s.str.to_lowercase().str.replace_many(_exceptions(str.casefold, str.lower))


@_method
def capitalize(s: pl.Expr) -> pl.Expr:
    head = s.str.head(1)
    special = {char: char.title() for char in _titled_apart()}
    first = pl.when(head.is_in(list(special))).then(head.str.replace_many(special)).otherwise(head.str.to_uppercase())
    return first + s.str.to_lowercase().str.slice(_length(head.str.to_lowercase()))


@cache
def _titled_apart() -> list[str]:
    return [char for char in map(chr, range(0x10000)) if char.title() != char.upper()]


@_method
def title(s: pl.Expr) -> pl.Expr:
    return s.str.extract_all(r"\p{Cased}+|\P{Cased}+").list.eval(capitalize(pl.element())).list.join("")


@_method
def swapcase(s: pl.Expr) -> pl.Expr:
    run = pl.element()
    swapped = pl.when(run.str.contains(r"^\p{Uppercase}")).then(run.str.to_lowercase())
    swapped_too = swapped.when(run.str.contains(r"^\p{Lowercase}")).then(run.str.to_uppercase()).otherwise(run)
    runs = s.str.extract_all(r"\p{Uppercase}+|\p{Lowercase}+|[^\p{Uppercase}\p{Lowercase}]+")
    return runs.list.eval(swapped_too).list.join("")


@_method
def replace(s: pl.Expr, old: Any, new: Any, count: Any = -1) -> pl.Expr:
    limit = whole_number(count, "count")
    if isinstance(old, Column) or isinstance(new, Column):
        if limit >= 0:
            raise TypeError("replace takes a count only with plain text")
        old, new = _text(old), _text(new)
        joined = s.str.split(old).list.join(new)
        padded = pl.when(old != "").then(joined).when(s == "").then(new).otherwise(new + joined + new)
        return pl.when((old + new).is_not_null()).then(padded)
    if limit < 0:
        return s.str.replace_all(_text(old), _text(new), literal=True)
    if not old:
        return replace(s.str.head(limit - 1), old, new) + s.str.slice(limit - 1) if limit else s
    return _split(s, old, limit).list.join(_text(new))


@_method
def find(s: pl.Expr, part: Any) -> pl.Expr:
    """Polars counts bytes, and Python characters."""
    before = s.str.splitn(_text(part), 2).struct.field("field_0")
    found = s.str.contains(_text(part), literal=True)
    return pl.when(~found).then(-1).when(found & (_text(part) == "")).then(0).otherwise(_length(before)).cast(pl.Int64)


@_method
def rfind(s: pl.Expr, part: Any) -> pl.Expr:
    from_end = find(backwards(s), part[::-1])
    return pl.when(from_end < 0).then(-1).otherwise(_length(s) - from_end - _length(_text(part)))


def _insist(position: pl.Expr) -> pl.Expr:
    return pl.when(position < 0).then(pl.lit("substring not found")).otherwise(position.cast(pl.String)).cast(pl.Int64)


METHODS.update(index=lambda s, part: _insist(find(s, part)), rindex=lambda s, part: _insist(rfind(s, part)))


def _split(s: pl.Expr, sep: Any, limit: int) -> pl.Expr:
    if sep is None:
        if limit < 0:
            return s.str.extract_all(f"{_WORD}+")
        words = s.str.extract_all(f"{_WORD}+").list.head(limit)
        rest = s.str.replace(f"^{_SPACE}*({_WORD}+({_SPACE}+|$)){{0,{limit}}}", "")
        return words.list.concat(rest.str.extract_all("(?s).+"))
    if isinstance(sep, str) and not sep:
        raise ValueError("empty separator")
    parts = s.str.split(_text(sep))
    if limit < 0:
        return parts
    joined = parts.list.head(limit).list.concat(parts.list.slice(limit).list.join(_text(sep)))
    return pl.when(parts.list.len() > limit).then(joined).otherwise(parts)


@_method
def split(s: pl.Expr, sep: Any = None, maxsplit: Any = -1) -> pl.Expr:
    return _split(s, sep, whole_number(maxsplit, "maxsplit"))


def _mirrored(parts: pl.Expr) -> pl.Expr:
    return parts.list.eval(backwards(pl.element())).list.reverse()


@_method
def rsplit(s: pl.Expr, sep: Any = None, maxsplit: Any = -1) -> pl.Expr:
    return _mirrored(split(backwards(s), None if sep is None else sep[::-1], maxsplit))


@_method
def partition(s: pl.Expr, sep: Any) -> pl.Expr:
    parts = _split(s, sep, 1)
    middle = pl.when(parts.list.len() > 1).then(_text(sep)).otherwise(pl.lit(""))
    three = pl.concat_list(parts.list.first(), middle, parts.list.get(1, null_on_oob=True).fill_null(""))
    return pl.when(s.is_not_null()).then(three)


@_method
def rpartition(s: pl.Expr, sep: Any) -> pl.Expr:
    return _mirrored(partition(backwards(s), sep[::-1]))


@_method
def splitlines(s: pl.Expr, keepends: Any = False) -> pl.Expr:
    lines = s.str.extract_all(rf"[^{_BREAKS}]*(\r\n|[{_BREAKS}])|[^{_BREAKS}]+")
    return lines if keepends else lines.list.eval(pl.element().str.replace_all(f"[{_BREAKS}]", ""))
