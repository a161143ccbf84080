"""From the spellings in a column to its type, and to the expressions that convert its text."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from pyplyne.formats.cells.datetimes import parse_datetime
from pyplyne.formats.cells.digits import is_surely_held
from pyplyne.formats.cells.durations import parse_duration
from pyplyne.formats.cells.spellings import (
    ADDRESS,
    BOOKED,
    BOOKED_PATTERN,
    CODE_LIKE,
    CURRENCY,
    DAY_FIRST,
    FAR,
    FINE,
    FIRSTS,
    FLAGS,
    GROUPING,
    LASTS,
    MARKER,
    MARKERS,
    MONTH_FIRST,
    NARROWED,
    PRICED,
    ROUNDED,
    TEXT,
    WIDE,
    date_format,
    spelling,
    spellings_in,
    without_nanoseconds,
)

_TYPES: dict[tuple[str, ...], pl.DataType] = {
    **dict.fromkeys([("integer",), ("long",), ("integer", "long")], pl.Int64()),
    **dict.fromkeys([("float",), ("float", "integer")], pl.Float64()),
    **dict.fromkeys([("datetime",), ("date", "datetime")], pl.Datetime("us")),
    ("date",): pl.Date(),
    ("instant",): pl.Datetime("us", "UTC"),
    ("duration",): pl.Duration("us"),
    ("time",): pl.Time(),
    ("boolean",): pl.Boolean(),
}
_UNGROUPED = {
    ".": {"integer", "long", "1e-3", "1e3", CODE_LIKE, "inf", "1.5", "1.234"},
    ",": {"integer", "long", "1e-3", "1e3", CODE_LIKE, "inf", "1,50", "1,5", "1,234"},
}
AMBIGUOUS = {"1.234", "1,234", "−1,234"}
_ISO_DATE = "%Y-%m-%d|"
_INEXACT = pl.lit("a value that the type would change")  # it fails to convert
_UNIT_DIGITS = {"ms": 3, "us": 6}
_SIGN, _AMOUNT = rf"(?:[$€£¥₹%]|{CURRENCY})", r"[-+]?[0-9][0-9.,' ]*?([.,])[0-9]{1,2}"
_WITH_SIGN = re.compile(rf"[-+(]?(?:{_SIGN}\s?{_AMOUNT}|{_AMOUNT}\s?{_SIGN})\)?")
_PRICE = re.compile(rf"[-+(]?(?:{_SIGN}\s*+)?[-+(]?[0-9.,'\s]*+\)?{_SIGN}?[-)]?")  # also 0, $- and $(5)
ROWS_FOR_AMOUNTS = 50
_LATE_YEAR = 30  # as likely the end of a month
_UNSAFE_YEARS = range(40, 70)  # before them are this century's, after them the last one's


class Conventions(NamedTuple):
    """What a file tells about its columns, beyond their own values."""

    mark: str | None = "."  # of decimals, where a column's values leave it open
    mark_is_given: bool = False
    dates: bool = True
    lists: bool | None = None  # where commas part the fields, whether decimal points show that 2,3 is a list
    keeps_nan: bool = False


class Reading(NamedTuple):
    """How one column's text becomes values."""

    dtype: pl.DataType
    style: str = ""  # the decimal mark, or the order of day and month
    spellings: frozenset[str] = frozenset({TEXT})
    markers: tuple[str, ...] = MARKERS
    doubt: str = ""  # why it stays text, though more values could settle that
    forced: bool = False  # the type is the program's choice
    is_borrowed: bool = False  # the file's other columns had a say

    @property
    def _names(self) -> list[str]:
        return sorted(self.spellings - FLAGS)

    @property
    def orders_dates(self) -> bool:
        return any("{}" in name or name.startswith(("%d/", "%m/", "%d-%m", "%m-")) for name in self.spellings)

    def refuses(self, text: pl.Expr) -> pl.Expr:
        return self.bare(text).is_not_null() & self.convert(text, strict=False).is_null()

    def bare(self, text: pl.Expr) -> pl.Expr:
        """Without spaces, words for null or an accountant's brackets."""
        if not self.spellings & FLAGS and not self.forced:
            return text
        text = text.str.strip_chars()
        text = text.str.replace_many(NARROWED) if WIDE in self.spellings else text
        text = text.str.replace(BOOKED_PATTERN, "-${1}${2}") if BOOKED in self.spellings else text
        return pl.when(~text.is_in(["", *self.markers])).then(text)

    def convert(self, text: pl.Expr, strict: bool = True) -> pl.Expr:
        if self.dtype in (pl.String, pl.Categorical) or isinstance(self.dtype, pl.Enum):
            return text.cast(self.dtype, strict=strict)
        text = self.bare(text)
        if isinstance(self.dtype, pl.Decimal):
            return _exact_decimal(self._number(text), self.dtype, strict)
        if self.dtype.is_numeric():
            return self._number(text).cast(self.dtype, strict=strict)
        if self.dtype == pl.Boolean:
            words = {"true": "1", "false": "0"} | ({"1": "1", "0": "0"} if self.forced else {})
            digit = text.str.to_lowercase().replace_strict(words, default="neither true nor false")
            return pl.when(text.is_not_null()).then(digit).cast(pl.Int8, strict=strict) == 1
        if self.dtype == pl.Time:
            return text.str.to_time("%H:%M:%S%.f", strict=strict)
        if isinstance(self.dtype, pl.Duration):
            return parse_duration(text, self.dtype, strict)
        return self._moment(text, strict)

    def _number(self, text: pl.Expr) -> pl.Expr:
        names = set(self._names)
        # With text among them, no spelling vouches for the groups, so only the decimal mark is read.
        if names <= _UNGROUPED.get(self.style, set()) or TEXT in names:
            return text.str.replace(",", ".", literal=True) if self.style == "," else text
        swaps = {".": "", ",": "."} if self.style == "," else {",": ""}
        return text.str.replace_many(swaps | dict.fromkeys(GROUPING, "") | {"−": "-"})

    def _moment(self, text: pl.Expr, strict: bool) -> pl.Expr:
        names = [name for name in self._names if "|" in name] or [_ISO_DATE]
        zone = getattr(self.dtype, "time_zone", None)

        def parsed(name: str) -> pl.Expr:
            own = pl.when(_matches(text, [name])).then(text) if len(names) > 1 else text
            layout = date_format(name, self.style)
            if self.dtype == pl.Date and name.endswith("|"):
                return own.str.to_date(layout, strict=strict, cache=layout != "%Y-%m-%d")  # ISO has a quicker way
            own_zone = "UTC" if layout.endswith(("%#z", "UTC")) else zone
            unit: Any = getattr(self.dtype, "time_unit", "us")
            if self.dtype == pl.Date:
                moment = own.str.to_datetime(layout, time_zone=own_zone, strict=False)
                own = pl.when(moment.dt.time() != pl.time(0)).then(_INEXACT).otherwise(own)
            elif self.forced and unit in _UNIT_DIGITS and "%.f" in layout:
                is_finer = own.str.contains(rf":[0-9]{{2}}\.[0-9]{{{_UNIT_DIGITS[unit]},}}[1-9]")
                own = pl.when(is_finer).then(_INEXACT).otherwise(own)
            return parse_datetime(own, layout, unit, own_zone, strict).cast(self.dtype)

        return pl.coalesce(map(parsed, names)) if len(names) > 1 else parsed(names[0])

    def holds(self, text: pl.Expr, value: pl.Expr) -> pl.Expr | None:
        """For a guess: false in a row that would change it, though `convert` gives it a value. Null counts as true."""
        if TEXT in self.spellings or (self.dtype == pl.String and self._names and not self.doubt):
            return None
        if self.doubt or not self._names or self.spellings & {FINE, *LASTS}:
            return text.is_in(self.markers) if MARKER in self.spellings and not self._names else text.is_null()
        if any("%.f" in name for name in self._names):
            return self.bare(text).str.contains(without_nanoseconds(_pattern(self._names)))
        if self.spellings == {_ISO_DATE}:
            return text.str.len_bytes() == 10
        if not self.spellings <= _UNGROUPED.get(self.style, set()) or (self.is_borrowed and "1,50" in self.spellings):
            matches = _matches(self.bare(text), self._names)
            return matches & is_surely_held(text, value) if self.dtype == pl.Float64 else matches
        # These find a leading zero or plus, several times sooner than a pattern would.
        if self.dtype.is_integer():
            return _any(text >= "1", text == "0", (text >= "-1") & (text < "."))
        unpadded = _any(text >= "0:", (text >= "-0:") & (text < "00"), (text >= "-") & (text < "-00"))
        if self.style == ",":
            unpadded &= ~text.str.contains(".", literal=True)
        value = value.cast(pl.Float64)
        # An exponent that is too long for any spelling gives zero or a huge value.
        is_plain_zero = _any((value != 0) | (text.str.len_bytes() < len("0e300")), ~text.str.contains("[eE]"))
        is_usual = (value.abs() < 1e300) & is_plain_zero
        return unpadded & is_usual & is_surely_held(text, value)


def _exact_decimal(number: pl.Expr, dtype: pl.Decimal, strict: bool) -> pl.Expr:
    rounded = number.cast(dtype, strict=False).cast(pl.String).cast(pl.Float64)
    is_changed = (
        pl.when(number.str.contains("[eE]"))
        .then(rounded != number.cast(pl.Float64, strict=False))
        .otherwise(number.str.contains(rf"\.[0-9]{{{dtype.scale},}}[1-9]"))
    )
    return pl.when(is_changed).then(_INEXACT).otherwise(number).cast(dtype, strict=strict)


def _any(*tests: pl.Expr) -> pl.Expr:
    """Unlike `|`, leaves out the later tests for a batch of rows that the earlier ones pass."""
    return reduce(lambda rest, test: pl.when(test).then(True).otherwise(rest), reversed(tests))


def _matches(text: pl.Expr, names: Sequence[str]) -> pl.Expr:
    return text.str.contains(_pattern(names))


def _pattern(names: Sequence[str]) -> str:
    return f"^(?:{'|'.join(spelling(name).pattern for name in names)})$"


def styles_of(spellings: Collection[str]) -> set[str]:
    """The styles in which all these spellings mean something."""
    if TEXT in spellings or not set(spellings) - FLAGS:
        return set()
    return reduce(set.intersection, (set(spelling(name).kinds) for name in spellings if name not in FLAGS))


def marks_of_amounts(cells: Iterable[str]) -> str:
    """The decimal marks in text such as `12,50 €` or `$3.10`."""
    amounts = filter(None, map(_WITH_SIGN.fullmatch, map(str.strip, cells)))
    return "".join(sorted({amount[1] or amount[2] for amount in amounts}))


def price_flag(cells: Iterable[str]) -> list[str]:
    """To add to the spellings of the column that starts with these."""
    values = list(islice((cell for cell in map(str.strip, cells) if cell and cell not in MARKERS), ROWS_FOR_AMOUNTS))
    text = "".join(values)
    return (
        [PRICED] if re.search(_SIGN, text) and re.search("[0-9]", text) and all(map(_PRICE.fullmatch, values)) else []
    )


def decimal_mark(columns: Collection[Collection[str]], separator: str, amounts: str = "") -> str | None:
    """The mark that a file's clearest columns use, or else its `amounts`, or else the one that goes with its separator.

    ";" is a comma that isn't proved, and "?" leaves both marks in doubt.
    """
    clear = {*(mark for column in columns if len(marks := styles_of(column)) == 1 for mark in marks)}
    clear &= {"."} | ({","} if any({"1,50", "1,5", "1.234,5"} & set(column) for column in columns) else set())
    clear = clear or set(amounts)
    if not clear and separator != ";" and any("1.234.567" in column and styles_of(column) for column in columns):
        return "?"  # those may be codes
    if clear == {","} and separator == ",":  # beside commas, "1,2" may be a list, so it proves nothing of 1.234
        return ";"
    if not clear and separator == "," and any("1.234" in column and styles_of(column) for column in columns):
        return None  # nor does 1.234 prove that "100,200" is a number
    return clear.pop() if len(clear) == 1 else {",": ".", ";": ";"}.get(separator)


def has_points(columns: Collection[Collection[str]]) -> bool:
    return any(styles_of(column) == {"."} for column in columns)


def choose(spellings: Collection[str], conventions: Conventions, markers: tuple[str, ...] = MARKERS) -> Reading:
    """The one reading that fits. With none or several, the column is text."""
    text = Reading(pl.String(), "", frozenset(spellings), markers)
    names, styles = set(spellings) - FLAGS, styles_of(spellings)
    if conventions.mark_is_given:
        styles -= {".", ","} - {conventions.mark}
    if not styles or (not conventions.dates and styles & {DAY_FIRST, MONTH_FIRST}):
        return text
    if styles == {DAY_FIRST, MONTH_FIRST}:
        if any("{}" in name for name in names):
            return text._replace(doubt="order")
        styles = {DAY_FIRST}
    if _doubts_years(spellings, DAY_FIRST in styles):
        return text._replace(doubt="year")
    if names - {"integer", "long", "1e3"} == {CODE_LIKE}:
        return text._replace(doubt="groups")
    if conventions.lists is not None and names & {"1,5", "1,50"} and names <= {"integer", "1,5", "1,50", "1,234"}:
        if conventions.lists and "1,5" in names:
            return text._replace(doubt="lists")
        text = text._replace(is_borrowed=True)
    if names in ({"1 234"}, {ADDRESS}) or (names <= {"1.234.567", ADDRESS} and conventions.mark not in (",", ";")):
        return text._replace(doubt="groups")  # as likely phone numbers or addresses
    if ROUNDED in spellings:
        return text._replace(doubt="digits")
    if styles == {".", ","}:
        mark = _likely_mark(names, conventions.mark)
        if mark is None:
            return text._replace(doubt="mark")
        styles, text = {mark}, text._replace(is_borrowed=not conventions.mark_is_given and bool(names & AMBIGUOUS))
    style = styles.pop()
    dtype = _TYPES.get(tuple(sorted({spelling(name).kinds[style] for name in names})))
    if isinstance(dtype, pl.Datetime) and FINE in spellings and FAR not in spellings:
        dtype = pl.Datetime("ns", dtype.time_zone)
    return text if dtype is None else text._replace(dtype=dtype, style=style)


def _doubts_years(spellings: Collection[str], may_lead: bool) -> bool:
    """Whether two-digit years suit either century, or look more like days than the days do, as if the year led."""
    days, years = ([number for flag, number in ends.items() if flag in spellings] for ends in (FIRSTS, LASTS))
    if not years or any(year in _UNSAFE_YEARS for year in years):
        return bool(years)
    like_days = max(years) - min(years) > max(days) - min(days) or max(years) >= _LATE_YEAR > max(days)
    return may_lead and min(years) >= 1 and max(years) <= 31 and like_days


def _likely_mark(names: set[str], usual: str | None) -> str | None:
    """For values such as 1.234, which are numbers with either mark. A usual mark of ";" is a semicolon file's."""
    comma = bool(names & {"1,234", "−1,234"})
    if not comma and "1.234" not in names:
        return "."
    if usual in (".", ","):
        return usual
    if usual == ";":
        return "," if comma else None
    return None if comma or usual == "?" else "."


def as_dtype(wanted: Any) -> pl.DataType:
    """A Polars type, given one or a Python type."""
    return pl.DataFrame(schema={"column": wanted}).schema["column"]


def forced(
    wanted: Any, spellings: Collection[str], conventions: Conventions, markers: tuple[str, ...] = MARKERS
) -> Reading:
    """The reading for a type that the program has named."""
    dtype = as_dtype(wanted)
    found = choose(set(spellings) - {ROUNDED}, conventions._replace(dates=True, lists=None), markers)
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise TypeError(f"text can't be read as {dtype}")
    if (dtype.is_numeric() and found.doubt == "mark") or (dtype.is_temporal() and found.doubt in ("order", "year")):
        raise ValueError(DOUBTS[found.doubt])
    if found.dtype == pl.String or found.dtype.is_numeric() != dtype.is_numeric():
        comma = conventions.mark in (",", ";")
        found = Reading(dtype, "," if comma else ".", found.spellings if found.doubt else frozenset({TEXT}), markers)
    return found._replace(dtype=dtype, doubt="", forced=True)


DOUBTS: Mapping[str, str] = {
    "mark": "its values, like 1.234 or 1,234, could be decimals or thousands: pass decimal_comma=True or False",
    "order": 'its dates could have the day or the month first: read it with parse_date(x, "%d/%m/%Y")',
    "year": 'its two-digit years could come first, or be of either century: give parse_date a format like "%y/%m/%d"',
    "lists": 'values like 2,3 stand beside decimal points: parse_number(x, decimal=",") reads them as numbers',
    "digits": "its numbers have more digits than a float holds: give it a Decimal type, or float, in schema_overrides=",
    "signs": 'its numbers have a currency or percent sign: read it with parse_number(x.replace("%", ""))',
    "groups": "its values could be numbers or codes: parse_number reads them as numbers",
}


def typed_texts(texts: Sequence[str | None], wanted: Any = None) -> pl.Series:
    values = pl.Series("texts", texts, pl.String)
    spellings = spellings_in(values, ())
    reading = choose(spellings, Conventions(), ()) if wanted is None else forced(wanted, spellings, Conventions(), ())
    return values.to_frame().select(reading.convert(pl.first())).to_series()
