"""The language's functions on dates, times and durations."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import polars as pl

from pyplyne.catalogue import types
from pyplyne.diagnostics import with_hint
from pyplyne.expressions.column import Column, Owner
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.fallback import takes_default
from pyplyne.expressions.file_text import date_text
from pyplyne.expressions.literals import plain_text, unify
from pyplyne.expressions.scalars.iso import DAY_SPELLINGS, MOMENT_SPELLINGS, Spellings
from pyplyne.expressions.scalars.time import UNITS, Months, check_step, check_unit, has_time_of_day
from pyplyne.expressions.scalars.zones import check_zone_change, no_zone, zone_named
from pyplyne.expressions.text import to_convert
from pyplyne.plan.dtypes import USUAL, zone_of

DAY, SECOND = timedelta(days=1), timedelta(seconds=1)
_EVERY = dict(zip(UNITS, ("1y", "1q", "1mo", "1w", "1d", "1h", "1m", "1s"), strict=True))
_ISO_MOMENT = "%Y-%m-%d %H:%M:%S%.f"
_PART_TYPES = (pl.Int32, *[pl.Int8] * 5, pl.Int32)  # Polars' own conversion to these would make a large number null


class ColumnOfMonths(Months):
    """`months(n)` where `n` is a column."""

    def __add__(self, other: Any) -> Any:
        count: Any = self.count
        if isinstance(other, Months):
            return ColumnOfMonths(count + other.count)
        return count.draft.scope.operate("+", self, other)

    __radd__ = __add__


def _moment(x: Column) -> pl.Expr:
    return x.to(USUAL["datetime"]) if x.kind == "null" else x.expr


def _numbers(draft: Draft, name: str, parts: tuple[Any, ...]) -> list[pl.Expr]:
    columns = [draft.lift(part) for part in parts]
    if len(parts) < 3 or any(part.kind not in ("int", "null") for part in columns):
        raise TypeError(f"{name} takes one date or ISO text, or whole numbers for the year, month and day")
    draft.fallible += 1
    return [part.to(dtype) for part, dtype in zip(columns, _PART_TYPES, strict=False)]


def _single(draft: Draft, x: Any) -> Column:
    value = draft.lift(x)
    if value.kind not in (*types.MOMENTS, "str", "null"):
        raise with_hint(TypeError(f"can't make a date from {types.describe(value.kind)}"), types.PARSE_DATE)
    return value


def _read(text: pl.Expr, dtype: Any, format: str, century: str | None, strict: bool = True) -> pl.Expr:
    if century:  # Polars would read 03-04-24 as the year 3
        text = pl.when(text.str.contains(century)).then(text).otherwise(text + "?")
    return text.str.strptime(dtype, format, strict=strict)


@takes_default
def date(draft: Draft, year: Any, month: Any = ..., day: Any = ...) -> pl.Expr:
    if month is not ...:
        return pl.date(*_numbers(draft, "date", (year, month) if day is ... else (year, month, day)))
    x = _single(draft, year)
    if x.kind != "str":
        return _moment(x).dt.date()
    return _read(_respelt(x, DAY_SPELLINGS), pl.Date, "%Y-%m-%d", r"^\d{4}-")


def _respelt(x: Column, spellings: Spellings) -> pl.Expr:
    text = to_convert(x)
    for pattern, replacement in spellings:
        text = text.str.replace(pattern, re.sub(r"\\g<(\d)>", r"${\1}", replacement))
    return text


@takes_default
def datetime(
    draft: Draft,
    year: Any,
    month: Any = ...,
    day: Any = ...,
    hour: Any = 0,
    minute: Any = 0,
    second: Any = 0,
    microsecond: Any = 0,
) -> pl.Expr:
    if month is not ...:
        parts = (year, month) if day is ... else (year, month, day, hour, minute, second, microsecond)
        return pl.datetime(*_numbers(draft, "datetime", parts))
    x = _single(draft, year)
    if x.kind != "str":
        return x if x.kind == "datetime" else x.to(USUAL["datetime"])
    return read_iso(x)


def read_iso(x: Column, zone: str | None = None) -> pl.Expr:
    """Text with an offset is moved to `zone`, or to UTC, since a column's type can't wait for its values."""
    text = _respelt(x, MOMENT_SPELLINGS)
    has_offset = text.str.contains(r":[\d.]+ ?(Z|[-+][\d:]+)$")
    local = _read(pl.when(~has_offset).then(text), USUAL["datetime"], _ISO_MOMENT, r"^\d{4}")
    moved = pl.when(has_offset).then(text).str.strptime(pl.Datetime("us"), f"{_ISO_MOMENT}%#z")
    if zone:
        return pl.coalesce(local.dt.replace_time_zone(zone), moved.dt.convert_time_zone(zone))
    return pl.coalesce(local, moved.dt.replace_time_zone(None))


@takes_default
def parse_date(draft: Draft, x: Column, format: Any) -> pl.Expr:
    format = plain_text(format, "the format")
    if "%" not in format:
        raise with_hint(ValueError(f"{format!r} isn't a date format"), 'write it like "%d/%m/%Y"')
    timed = has_time_of_day(format)
    x = x if x.kind == "str" else date_text(x, format)
    if x.kind in types.MOMENTS:
        return (datetime if timed else date)(draft, x)
    spelt = format.replace(".%f", "%.f").replace("%z", "%#z")
    text = to_convert(x)
    if not timed and not re.search("%-?[dejFDxUWV]", format):  # a month or a year stands for its first day
        missing = " %d" if re.search("%-?[mbBh]", format) else " %d %m"
        text, spelt = text + re.sub("%.", "1", missing), spelt + missing
    if timed and not re.search("%-?[MRTXcrs+]", format):  # Polars takes no hour without its minute
        text, spelt = text + " 0", spelt + " %M"
    if not re.search("%-?[YyGgFDxcs+]", format):  # as in Python, where Polars would take the year 1
        text, spelt = text + " 1900", spelt + " %Y"
    dtype, century = pl.Datetime("us") if timed else pl.Date, r"\d{4}" if "%Y" in format else None
    if "%f" in spelt:  # Polars would count nanoseconds. With no point before it, a fraction needs a fixed length
        short = _read(text, dtype, spelt.replace("%f", "%3f"), century, strict=False)
        found = pl.coalesce(
            short, _read(pl.when(short.is_null()).then(text), dtype, spelt.replace("%f", "%6f"), century)
        )
    else:
        found = _read(text, dtype, spelt, century)
    if re.search("%-?[yDx]", format):  # Python's two-digit years start at 1969, and Polars' at 1970
        return pl.when(found.dt.year() == 2069).then(found.dt.offset_by("-100y")).otherwise(found)
    return found


def _part(name: str) -> Callable[[Draft, Column], pl.Expr]:
    def function(draft: Draft, x: Column) -> pl.Expr:
        part: pl.Expr = getattr(_moment(x).dt, name)()
        return part.cast(pl.Int64)

    return function


PARTS = {name: _part(name) for name in ("year", "month", "day", "hour", "minute", "second")}
year, month, day, hour, minute, _ = PARTS.values()


def weekday(draft: Draft, x: Column) -> pl.Expr:
    return _moment(x).dt.weekday().cast(pl.Int64) - 1


def isoweekday(draft: Draft, x: Column) -> pl.Expr:
    return weekday(draft, x) + 1


def strftime(draft: Draft, x: Column, format: Any) -> pl.Expr:
    moment = x.to(USUAL["datetime"]) if x.kind == "date" else x.expr
    return moment.dt.to_string(
        "%%".join(part.replace("%f", "%6f") for part in plain_text(format, "the format").split("%%"))
    )


def isoformat(draft: Owner, x: Column, sep: Any = "T") -> pl.Expr:
    if x.kind == "date":
        return x.text
    layout = "%H:%M:%S%.6f" if x.kind == "time" else f"%Y-%m-%d{plain_text(sep, 'sep')}%H:%M:%S%.6f"
    zone = "%:z" if zone_of(x.dtype) else ""
    return x.expr.dt.to_string(layout + zone).str.replace(".000000", "", literal=True)


def replace(draft: Draft, x: Column, **parts: Any) -> pl.Expr:
    if x.kind == "date" and (extra := parts.keys() - {"year", "month", "day"}):  # Polars would ignore a time of day
        raise with_hint(TypeError(f"a date has no {min(extra)}"), "write datetime(x).replace(...)")
    draft.fallible += 1
    return x.expr.dt.replace(**parts)


METHODS: dict[str, Callable[..., pl.Expr]] = {
    method.__name__: method for method in (date, weekday, isoweekday, strftime, isoformat, replace)
}


def trunc(draft: Draft, x: Column, unit: Any) -> pl.Expr:
    check_unit(plain_text(unit, "the unit"))
    if x.kind == "date" and unit in ("day", "hour", "minute", "second"):
        return x
    if x.kind == "date" and unit in ("month", "year"):  # several times quicker than Polars' own way
        days = draft.reusable(x).expr
        return (days.to_physical() - (days.dt.day() if unit == "month" else days.dt.ordinal_day()) + 1).cast(pl.Date)
    return _moment(x).dt.truncate(_EVERY[unit])


def _length(unit: timedelta) -> Callable[[Draft, Column], pl.Expr]:
    def function(draft: Draft, n: Column) -> pl.Expr:
        length: Column = n * unit if n.kind != "null" else draft.wrap(n.to(USUAL["duration"]))
        return length

    return function


seconds, minutes, hours, days, weeks = map(_length, (SECOND, 60 * SECOND, 3600 * SECOND, DAY, 7 * DAY))


def months(draft: Draft, n: Any) -> ColumnOfMonths:
    if n.kind not in ("int", "null"):
        raise with_hint(TypeError("months and years take whole numbers"), "convert with int(x) or round(x)")
    return ColumnOfMonths(n)


def years(draft: Draft, n: Column) -> ColumnOfMonths:
    return months(draft, n * 12)


def _ends(draft: Draft, name: str, *ends: Any) -> list[pl.Expr]:
    """Dates or datetimes, of one type."""
    both = [draft.reusable(draft.wrap(end)) for end in unify([draft.lift(end) for end in ends], name)]
    if both[0].kind not in (*types.MOMENTS, "null"):
        hint = types.PARSE_DATE if both[0].kind == "str" else None
        raise with_hint(TypeError(f"{name} takes dates, not {types.describe(both[0].kind)}"), hint)
    return [end.to(pl.Date) if end.kind == "null" else end.expr for end in both]


def months_between(draft: Draft, start: Any, end: Any) -> pl.Expr:
    first, last = _ends(draft, "months_between", start, end)
    timed = draft.dtype_of(first) != pl.Date

    def completed(early: pl.Expr, late: pl.Expr) -> pl.Expr:
        due, day = early.dt.day().clip(upper_bound=late.dt.days_in_month()), late.dt.day()
        is_short = (day < due) | ((day == due) & (late.dt.time() < early.dt.time())) if timed else day < due
        return (late.dt.year() - early.dt.year()).cast(pl.Int64) * 12 + (late.dt.month() - early.dt.month()) - is_short

    return pl.when(first <= last).then(completed(first, last)).otherwise(-completed(last, first))


def date_range(draft: Draft, first: Any, last: Any, every: Any = DAY) -> pl.Expr:
    if isinstance(every, pl.Expr | ColumnOfMonths):
        raise TypeError("every= can't come from a column")
    check_step(every)
    start, end = _ends(draft, "date_range", first, last)
    in_months = isinstance(every, Months)
    if not in_months and every % DAY:
        return pl.datetime_ranges(start, end, f"{every // timedelta.resolution}us")
    ranges = pl.date_ranges if draft.dtype_of(start) == pl.Date else pl.datetime_ranges
    return ranges(start, end, f"{every.count}mo" if in_months else f"{every.days}d")  # these follow the zone's clock


def to_zone(draft: Draft, x: Column, zone: Any) -> pl.Expr:
    zone_named(plain_text(zone, "the zone"))
    if x.kind != "null" and not zone_of(x.dtype):
        raise no_zone()
    return _moment(x).dt.convert_time_zone(zone)


def with_zone(draft: Draft, x: Column, zone: Any, *, ambiguous: Any = "raise", non_existent: Any = "raise") -> pl.Expr:
    if zone is not None:
        zone_named(plain_text(zone, "the zone"))
    check_zone_change(zone_of(x.dtype), zone, ambiguous, non_existent)
    draft.fallible += 1
    moment = x.expr if x.kind == "datetime" else x.to(USUAL["datetime"])
    return moment.dt.replace_time_zone(zone, ambiguous=ambiguous, non_existent=non_existent)
