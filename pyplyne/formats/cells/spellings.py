"""The ways in which a number, a date or a truth value can be written, and which of them a column uses."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

import polars as pl

from pyplyne.formats.cells.digits import SURE_DIGITS, SURE_FRACTION, any_rounded

TEXT = "text"  # a value that is none of the others
PADDED = "padded"  # spaces around a value
MARKER = "marker"  # a word for null
BOOKED = "booked"  # a negative number as accountants write it: (5) or 5-
WIDE = "wide"  # digits and signs in their full-width forms
NARROWED = {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789+-.,/:"}
_NARROWING = str.maketrans(NARROWED)
FINE, FAR = "fine", "far"  # a datetime with nanoseconds; one whose year is out of their range
ROUNDED = "rounded"  # a fraction with more digits than a float holds
PRICED = "priced"  # text whose first values are all numbers, some with a currency or percent sign
FINE_PATTERN = r":[0-9]{2}\.[0-9]{6,8}[1-9]"
_FAR_PATTERN = r"^[^:]*\b(0[0-9]|1[0-6]|2[2-9]|[3-9][0-9])[0-9]{2}\b"
# Of dates with two digits for the year, the numbers that come first and last. Together they show which is the year.
FIRSTS, LASTS = ({f"{end} {number}": number for number in range(100)} for end in ("first", "last"))
FLAGS = frozenset({PADDED, MARKER, BOOKED, WIDE, FINE, FAR, ROUNDED, PRICED, *FIRSTS, *LASTS})
BOOKED_PATTERN = r"^\(([0-9][0-9.,'’\s]*)\)$|^([0-9][0-9.,'’\s]*)-$"
WHOLE_CELL, FRACTION_CELL = "whole cell", "fraction cell"  # a sheet's own numbers, which no mark makes ambiguous
MARKERS = (
    *("NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "#N/A", "#NA", "<NA>", "NaN", "nan", "NAN", "NaT"),
    *("NULL", "null", "Null", "(null)", "None", "none", "NONE", "nil", "\\N", "-", "--", "–", "—"),
)
CURRENCY = "EUR|USD|GBP|CHF"
GROUPING = " \u00a0\u202f\u2009'’"  # stands between thousands, whatever the decimal mark
_FEW_VALUES = 400  # up to here, Python is quicker than a call to Polars


class Spelling(NamedTuple):
    """`kinds` has what such a value is in each style that allows it: a decimal mark, or an order of day and month."""

    pattern: str  # for Python and Polars alike
    kinds: Mapping[str, str]
    format: str = ""  # for strptime, with day and month as {} where the style decides


_SIGN = "[-+−]?"
_WHOLE = "(?:0|[1-9][0-9]{0,14})"  # a float holds this many digits exactly
_LEAD = "[1-9][0-9]{0,2}"
_EXPONENT = "(?:[eE][-+]?0*[0-9]{1,3})"
CODE_LIKE, DURATION, ADDRESS = "12E3", "PT90S", "192.168.100.200"
_OCTET = "(?:[01][0-9]{2}|2[0-4][0-9]|25[0-5])"
_INTEGER = {".": "integer", ",": "integer"}


def _grouped(marks: str, times: str = "{1,5}") -> str:
    return f"{_LEAD}(?:[{marks}][0-9]{{3}}){times}"


# A pattern may also match values of an earlier one, provided that finding both changes no reading.
_PLAIN = {
    "integer": Spelling(f"-?{_WHOLE}", _INTEGER),
    "1.234": Spelling(rf"-?{_LEAD}\.[0-9]{{3}}", {".": "float", ",": "integer"}),
    "1,234": Spelling(f"[-+]?{_LEAD},[0-9]{{3}}", {".": "integer", ",": "float"}),
    "−1,234": Spelling(f"−{_LEAD},[0-9]{{3}}", {".": "integer", ",": "float"}),
    "1e-3": Spelling(f"[-+]?{_WHOLE}[eE][-+]0*[0-9]{{1,3}}", {".": "float", ",": "float"}),
    "1e3": Spelling("[-+]?[0-9][eE][0-9]{1,2}", {".": "float", ",": "float"}),
    CODE_LIKE: Spelling(f"[-+]?{_WHOLE}[eE]0*[12]?[0-9]{{1,2}}", {".": "float", ",": "float"}),
    "inf": Spelling("[-+]?(?:(?i:inf|infinity)|NaN)", {".": "float", ",": "float"}),
    "1.5": Spelling(
        rf"[-+]?(?:(?:(?:0|[1-9][0-9]*)?\.[0-9]+|{_WHOLE}\.0*){_EXPONENT}?|(?i:inf|infinity)|NaN)", {".": "float"}
    ),
    "1,50": Spelling(f"[-+]?{_WHOLE},[0-9]{{2}}", {",": "float"}),  # an amount, and no list
    "1,5": Spelling(f"[-+]?{_WHOLE}?,[0-9]+{_EXPONENT}?", {",": "float"}),
    "long": Spelling("-?[1-9][0-9]{15,18}", {".": "long", ",": "long"}),
    "+1": Spelling(rf"\+(?:0|[1-9][0-9]{{0,6}})|−{_WHOLE}", _INTEGER),  # with more digits it is a phone number
    "1,234.5": Spelling(rf"{_SIGN}(?:{_WHOLE}|{_grouped(',' + GROUPING)})\.[0-9]+", {".": "float"}),
    "1.234,5": Spelling(f"{_SIGN}(?:{_WHOLE}|{_grouped('.' + GROUPING)}),[0-9]+", {",": "float"}),
    "1,234,567": Spelling(f"{_SIGN}{_grouped(',')}", {".": "integer"}),
    ADDRESS: Spelling(rf"(?:[1-9][0-9]?|1[0-9]{{2}}|2[0-4][0-9]|25[0-5])(?:\.{_OCTET}){{3}}", {",": "integer"}),
    "1.234.567": Spelling(f"{_SIGN}{_grouped('.', '{2,5}')}", {",": "integer"}),
    "1 234": Spelling(f"[-−]?{_grouped(GROUPING)}", _INTEGER),
    "12,34,567": Spelling(rf"{_SIGN}[1-9][0-9]?(?:,[0-9]{{2}}){{1,5}},[0-9]{{3}}(?:\.[0-9]+)?", {".": "float"}),
    WHOLE_CELL: Spelling("-?[0-9]+", _INTEGER),
    FRACTION_CELL: Spelling("[-+0-9.,e]+", {".": "float", ",": "float"}),
    "true": Spelling("(?i:true|false)", {"": "boolean"}),
    DURATION: Spelling(r"-?PT[0-9]{1,12}(?:\.[0-9]{1,9})?S", {"": "duration"}),
    "10:30:00": Spelling(r"(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,9})?", {"": "time"}),
}
_FRACTIONS = ("1.5", "1,5", "1,50", "1,234.5", "1.234,5", "12,34,567")  # those that can be long

_SMALL, _LARGE, _DAY = "(?:0?[1-9]|1[0-2])", "(?:1[3-9]|2[0-9]|3[01])", "(?:0?[1-9]|[12][0-9]|3[01])"
_YEAR = "[1-9][0-9]{3}"
_MONTH = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?)"
)
DAY_FIRST, MONTH_FIRST = "day first", "month first"
_EITHER = (DAY_FIRST, MONTH_FIRST)
_DATES: dict[str, tuple[str, tuple[str, ...]]] = {
    "%Y-%m-%d": (f"[0-9]{{4}}-{_SMALL}-{_DAY}", _EITHER),
    "%Y/%m/%d": (f"{_YEAR}/{_SMALL}/{_DAY}", _EITHER),
    "%Y.%m.%d": (rf"{_YEAR}\.[01][0-9]\.[0-3][0-9]", _EITHER),
    "%d.%m.%Y": (rf"{_DAY}\.{_SMALL}\.{_YEAR}", _EITHER),  # nobody puts the month first with points
    "%d.%m.%y": (r"[0-3][0-9]\.[01][0-9]\.[0-9]{2}", _EITHER),
    **{
        mark.join((*order, year)): (mark.join((*parts, digits)), styles)
        for mark, year, digits in (("/", "%Y", _YEAR), ("-", "%Y", _YEAR), ("/", "%y", "[0-9]{2}"))
        for order, parts, styles in (
            (("{}", "{}"), (_SMALL, _SMALL), _EITHER),
            (("%d", "%m"), (_LARGE, _SMALL), (DAY_FIRST,)),
            (("%m", "%d"), (_SMALL, _LARGE), (MONTH_FIRST,)),
        )
    },
    "%d %B %Y": (f"{_DAY} {_MONTH} {_YEAR}", _EITHER),
    "%d-%B-%Y": (f"{_DAY}-{_MONTH}-{_YEAR}", _EITHER),
    "%d-%B-%y": (f"{_DAY}-{_MONTH}-[0-9]{{2}}", _EITHER),
    "%B %d, %Y": (f"{_MONTH} {_DAY}, {_YEAR}", _EITHER),
    "%B %d %Y": (f"{_MONTH} {_DAY} {_YEAR}", _EITHER),
}
_REAL_ISO_DATE = (
    "(?:19|2[01])[0-9]{2}-"
    "(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
)
_MINUTE, _SECOND = "(?:[01]?[0-9]|2[0-3]):[0-5][0-9]", r":[0-5][0-9](?:\.[0-9]{1,9})?"
_ZONES = {"": "", "%#z": " ?(?:Z|[-+][01][0-9](?::?[0-5][0-9])?)", " UTC": " UTC"}
_TIMES: dict[str, tuple[str, str]] = {
    "": ("", "date"),
    **{
        lead + clock + zone: (lead + digits + offset, "instant" if zone else "datetime")
        for lead in " T"
        for clock, digits in (("%H:%M:%S%.f", _MINUTE + _SECOND), ("%H:%M", _MINUTE))
        for zone, offset in _ZONES.items()
    },
    " %I:%M %p": (f" {_SMALL}:[0-5][0-9] (?i:[ap]m)", "datetime"),
    " %I:%M:%S %p": (f" {_SMALL}:[0-5][0-9]:[0-5][0-9] (?i:[ap]m)", "datetime"),
}


@cache
def spelling(name: str) -> Spelling:
    if name in _PLAIN:
        return _PLAIN[name]
    date, _, time = name.partition("|")
    (day, styles), (clock, kind) = _DATES[date], _TIMES[time]
    return Spelling(day + clock, dict.fromkeys(styles, kind), date + time)


def without_nanoseconds(pattern: str) -> str:
    """A datetime's pattern, less the values that are `FINE`."""
    return pattern.replace(_SECOND, _SECOND.replace("{1,9}", "{1,6}0{0,3}"))


def familiar_patterns(known: Collection[str]) -> list[str]:
    """For the usual values that would add nothing to these spellings, not even a flag."""
    patterns = [_PLAIN[name].pattern for name in ("integer", "true", "10:30:00") if name in known]
    patterns += [SURE_FRACTION] * ("1.5" in known)
    clocks = [clock for time, (clock, _) in _TIMES.items() if f"%Y-%m-%d|{time}" in known]
    return patterns + [_REAL_ISO_DATE + (clock if FINE in known else without_nanoseconds(clock)) for clock in clocks]


def name_of(value: str) -> str:
    """The spelling of one value that has no spaces around it."""
    if len(value) > 64 or not re.match(
        r"[-+−.,]?[0-9]|[-+]?[.,][0-9]|-?PT[0-9]|NaN|(?i:[-+]?inf|true|false|[a-z]{3,9} [0-9])", value
    ):
        return TEXT
    return next(_names(value), TEXT)


def _names(value: str) -> Iterator[str]:
    if not re.match("[0-9]+[-/]", value):
        yield from (name for name, known in _PLAIN.items() if "cell" not in name and re.fullmatch(known.pattern, value))
    for date, (day, _) in _DATES.items():
        if start := re.match(f"{day}(?![0-9])", value):
            rest = value[start.end() :]
            yield from (f"{date}|{time}" for time, (clock, _) in _TIMES.items() if re.fullmatch(clock, rest))


def spellings_in(values: pl.Series | Iterable[str], markers: Collection[str], known: Collection[str] = ()) -> set[str]:
    """The spellings of these values, added to those `known` from earlier ones. Text makes the others irrelevant."""
    values = values if isinstance(values, pl.Series) else list(values)
    found = _spellings(values, markers, set(known))
    if not found.isdisjoint(_FRACTIONS):
        long = values if isinstance(values, pl.Series) else [value for value in values if len(value) > SURE_DIGITS]
        found |= {ROUNDED} if len(long) and any_rounded(pl.Series(long, dtype=pl.String)) else set()
    if any("%.f" in name for name in found):
        texts = pl.Series(values, dtype=pl.String)
        found |= {FINE} if texts.str.contains(FINE_PATTERN).any() else set()
        found |= {FAR} if texts.str.contains(_FAR_PATTERN).any() else set()
    if short := [name.partition("|")[0] for name in found if "%y" in name]:
        is_short = "|".join(_DATES[date][0] for date in short)
        dates = (
            pl.Series(values, dtype=pl.String)
            .str.replace_many(NARROWED)
            .str.extract(rf"^\s*({is_short})\b")
            .drop_nulls()
            .unique()
        )
        found |= {
            flag for date in dates for flag in (f"first {int(re.split('[-./]', date)[0])}", f"last {int(date[-2:])}")
        }
    return found


def _spellings(values: pl.Series | list[str], markers: Collection[str], found: set[str]) -> set[str]:
    if TEXT in found:
        return found
    if isinstance(values, pl.Series):
        found |= {MARKER} if values.is_in(list(markers)).any() else set()  # such as NaN, which is spelt as a float too
        values = _without(values.drop_nulls(), found - FLAGS)
        while len(values) > _FEW_VALUES:
            values = values.unique()
            found = _spellings(values.head(_FEW_VALUES).to_list(), markers, found)
            if TEXT in found:
                return found
            values = values.slice(_FEW_VALUES)
            values = _without(values.str.strip_chars() if PADDED in found else values, found - FLAGS)
        values = values.to_list()
    return _few_spellings(set(values) - {""}, markers, found)


def _few_spellings(values: set[str], markers: Collection[str], found: set[str]) -> set[str]:
    bare = {value.strip() for value in values}
    rest = [value for value in bare if value and value not in markers]
    found |= {flag for flag, holds in ((PADDED, bare != values), (MARKER, len(rest) < len(bare - {""}))) if holds}
    if not "".join(rest).isascii() and (narrow := [value.translate(_NARROWING) for value in rest]) != rest:
        rest, found = narrow, found | {WIDE}
    for position, value in enumerate(rest):
        if value[-1] in ")-" and (booked := re.match(BOOKED_PATTERN, value)) and not re.match(r"(19|20)\d\d-", value):
            rest[position] = f"-{booked[1] or booked[2]}"
            found.add(BOOKED)
    while rest:
        name = name_of(rest[0])
        if name == TEXT:
            return {TEXT}
        fits = re.compile(spelling(name).pattern).fullmatch
        if not all(_exists(name, value) for value in rest if (name == "long" or "|" in name) and fits(value)):
            return {TEXT}
        found.add(name)
        rest = [value for value in rest if not fits(value)]
    return found


def _without(values: pl.Series, names: Iterable[str]) -> pl.Series:
    """Leaves the values that these spellings don't vouch for."""
    for name in names:
        if not values.is_empty():
            fits = values.str.contains(f"^(?:{spelling(name).pattern})$")
            if name == "long":
                fits &= values.cast(pl.Int64, strict=False).is_not_null()
            elif "|" in name:
                fits &= values.str.to_datetime(date_format(name, DAY_FIRST), strict=False).is_not_null()
            values = values.filter(~fits)
    return values


def date_format(name: str, style: str) -> str:
    return spelling(name).format.format(*(("%m", "%d") if style == MONTH_FIRST else ("%d", "%m")))


def _exists(name: str, value: str) -> bool:
    """A pattern can't tell that the 30th of February isn't a date, or that an integer is too large."""
    if name == "long":
        return -(2**63) <= int(value) < 2**63
    if not re.search(r"(?<![0-9:])(?:29|3[0-9]|00)(?![0-9:])|[0-9]\.1[3-9]\.", value):
        return True
    return _is_date(re.split(r"[ T][0-9]+:", value)[0], name.partition("|")[0] + "|")


@cache
def _is_date(value: str, name: str) -> bool:
    return pl.Series([value]).str.to_date(date_format(name, DAY_FIRST), strict=False)[0] is not None
