"""Dates, times and durations."""

import datetime as dt
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from operator import eq, ge, gt, le, lt, ne
from typing import Any

from pyplyne import context
from pyplyne.catalogue.types import PARSE_DATE, read_moment
from pyplyne.diagnostics import did_you_mean, with_hint
from pyplyne.expressions.scalars import iso
from pyplyne.expressions.scalars.text import not_text
from pyplyne.expressions.scalars.wrappers import allows_default, named, null_for_null, or_columns

LONGEST_RANGE = 10_000_000
UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
_SAME_FIELD = str.maketrans({"b": "m", "B": "m", "h": "m", "e": "d", "F": "Ymd", "+": "Ymd"})


@dataclass(frozen=True, order=True)
class Months:
    """A number of calendar months, whose length in days depends on the date that it is added to."""

    count: int

    def __repr__(self) -> str:
        return f"months({self.count})"

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Months):
            return Months(self.count + other.count)
        if not isinstance(other, dt.date):
            return NotImplemented
        from calendar import monthrange

        year, month = divmod(other.year * 12 + other.month - 1 + self.count, 12)
        return _on_day(other, dt.date(year, month + 1, min(other.day, monthrange(year, month + 1)[1])))

    __radd__ = __add__

    def __neg__(self) -> "Months":
        return type(self)(-self.count)

    def __sub__(self, other: Any) -> Any:
        return self + -other if isinstance(other, Months) else NotImplemented

    def __rsub__(self, other: Any) -> Any:
        return (-self).__add__(other)

    def __mul__(self, times: Any) -> Any:
        return Months(self.count * times) if isinstance(times, int) else NotImplemented

    __rmul__ = __mul__


def _by_instant(compare: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda self, other: compare(_instant(self), _instant(other) if isinstance(other, dt.datetime) else other)


class Zoned(dt.datetime):
    """A time in a zone that, like a column's, counts the time that passes. Python's go by what the clock shows."""

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, dt.timedelta):
            return NotImplemented
        return zoned((_instant(self) + other).astimezone(self.tzinfo)) if self.tzinfo else _plain_datetime(self) + other

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, dt.datetime):
            return _instant(self) - _instant(other)
        return self + -other if isinstance(other, dt.timedelta) else NotImplemented

    def __rsub__(self, other: Any) -> Any:
        return _instant(other) - _instant(self) if isinstance(other, dt.datetime) else NotImplemented

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_by_instant, (eq, ne, lt, le, gt, ge))

    def __hash__(self) -> int:
        return hash(_instant(self))

    def astimezone(self, tz: dt.tzinfo | None = None) -> Any:
        return zoned(_plain_datetime(self).astimezone(tz))  # a zone adds its offset to the clock's reading

    def __repr__(self) -> str:
        return repr(_plain_datetime(self))


def zoned(moment: Any) -> Any:
    """With a fixed offset or none, Python's arithmetic is right as it is."""
    if type(moment) is not dt.datetime or isinstance(moment.tzinfo, dt.timezone | None):
        return moment
    return Zoned.combine(moment, moment.timetz()).replace(fold=moment.fold)


def _plain_datetime(moment: dt.datetime) -> dt.datetime:
    return dt.datetime.combine(moment, moment.timetz())


def _instant(moment: dt.datetime) -> dt.datetime:
    return _plain_datetime(moment).astimezone(dt.UTC) if moment.tzinfo else _plain_datetime(moment)


def _on_day(moment: Any, day: dt.date) -> Any:
    """The same time of day. If that comes twice or never, it stays on the side of the clock change where it was."""
    moved = moment.replace(year=day.year, month=day.month, day=day.day)
    if not getattr(moment, "tzinfo", None):
        return moved
    return zoned(_instant(moved.replace(fold=0 if moment.dst() else 1)).astimezone(moment.tzinfo))


class Now(dt.datetime):
    """This machine's local time, which beside a column with a time zone is an instant and not that zone's clock."""

    def __repr__(self) -> str:
        return repr(_plain_datetime(self))


@or_columns
@allows_default
def date(*parts: Any, **named: Any) -> dt.date | None:
    if len(parts) != 1 or named:
        return dt.date(*parts, **named)
    moment: dt.datetime | None = iso.read(x, iso.DAY_SPELLINGS) if isinstance(x := parts[0], str) else datetime(x)
    return moment and moment.date()


@or_columns
@allows_default
def datetime(*parts: Any, **named: Any) -> dt.datetime | None:
    if len(parts) != 1 or named:
        return zoned(dt.datetime(*parts, **named))  # type: ignore[no-any-return]
    match parts[0]:
        case None | dt.datetime() as moment:
            return moment
        case dt.date() as day:
            return dt.datetime.combine(day, dt.time())
        case str(text):
            return iso.read(text, iso.MOMENT_SPELLINGS)
    raise with_hint(TypeError(f"can't make a date from {parts[0]!r}"), "write a date as date(2024, 12, 15)")


def has_time_of_day(format: str) -> bool:
    return any(code in "HIklMSTRrXcs+" for code in re.findall(r"%[-_0]?(.)", format))


def field_order(format: str) -> str:
    """Of the year, month and day, such as "dmY"."""
    return "".join(re.findall("%[-_0]?([YymbBhdeF+])", format)).translate(_SAME_FIELD)


def has_iso_order(format: str) -> bool:
    """Then it can't disagree with a reader, which takes any text that starts with a full year in this order."""
    return field_order(format) == "Ymd"


@null_for_null
@allows_default
def parse_date(x: Any, format: str) -> dt.date | None:
    if isinstance(x, dt.date) and not has_iso_order(format):
        raise not_text("the format", f"{x} is already a date, and how it was written isn't known")
    if not str(x).strip():
        return None
    moment: dt.date | None = datetime(x) if isinstance(x, dt.date) else dt.datetime.strptime(str(x).strip(), format)
    return moment if has_time_of_day(format) else date(moment)


def as_moment(x: Any) -> Any:
    if isinstance(x, dt.date | dt.time):
        return x
    raise with_hint(TypeError(f"expected a date, got {x!r}"), PARSE_DATE if isinstance(x, str) else None)


def _part(name: str) -> Callable[..., Any]:
    return null_for_null(named(name, lambda x: getattr(as_moment(x), name)))


year, month, day, hour, minute = map(_part, ("year", "month", "day", "hour", "minute"))


@null_for_null
def weekday(x: Any) -> Any:
    return as_moment(x).weekday()


def check_unit(unit: object) -> None:
    if unit not in UNITS:
        hint = did_you_mean(str(unit), UNITS) or f"the units are {', '.join(UNITS)}"
        raise with_hint(ValueError(f"trunc has no unit {unit!r}"), hint)


@null_for_null
def trunc(x: Any, unit: str) -> Any:
    check_unit(unit)
    if isinstance(as_moment(x), dt.datetime):
        finer = ("hour", "minute", "second", "microsecond")[max(0, UNITS.index(unit) - UNITS.index("day")) :]
        x = x.replace(**dict.fromkeys(finer, 0))
    if unit == "week":
        return _on_day(x, date(x) - dt.timedelta(days=x.weekday()))
    span = {"year": 12, "quarter": 3, "month": 1}.get(unit)
    return x.replace(month=x.month - (x.month - 1) % span, day=1) if span else x


def _duration(unit: str) -> Callable[..., Any]:
    return null_for_null(named(unit, lambda n: dt.timedelta(**{unit: float(n) if isinstance(n, Decimal) else n})))


seconds, minutes, hours, days, weeks = map(_duration, ("seconds", "minutes", "hours", "days", "weeks"))


@null_for_null
def months(n: Any) -> Months:
    if n != int(n):
        raise ValueError(f"months takes a whole number, not {n!r}")
    return Months(int(n))


@null_for_null
def years(n: Any) -> Any:
    return months(n * 12)


def today() -> dt.date:
    context.observer.get().read_setting(None)
    return dt.date.today()


def now() -> dt.datetime:
    return Now.now()


@null_for_null
def months_between(start: Any, end: Any) -> int | None:
    if end is None:
        return None
    first, last = _ends(start, end)
    if last < first:
        return -int(months_between(last, first))
    count: int = (last.year - first.year) * 12 + last.month - first.month
    return count - int(first + Months(count) > last)


def _ends(*ends: Any) -> list[Any]:
    """Dates or datetimes, of one type and zone."""
    moments = [as_moment(read_moment(end, "date") if isinstance(end, str) else end) for end in ends]
    if any(isinstance(moment, dt.datetime) for moment in moments):
        moments = list(map(datetime, moments))
    zone = next((moment.tzinfo for moment in moments if getattr(moment, "tzinfo", None)), None)
    return [zoned(m.astimezone(zone) if m.tzinfo else m.replace(tzinfo=zone)) if zone else m for m in moments]


def check_step(every: object) -> None:
    if not isinstance(every, dt.timedelta | Months):
        raise with_hint(TypeError(f"every= takes a duration, not {every!r}"), "give it a unit, as in days(7)")
    if every.count <= 0 if isinstance(every, Months) else every <= dt.timedelta(0):
        raise ValueError(f"every= must be longer than nothing, not {every}")


@null_for_null
def date_range(first: Any, last: Any, every: Any = dt.timedelta(days=1)) -> list[Any] | None:
    check_step(every)
    if last is None:
        return None
    start, end = _ends(first, last)
    if isinstance(every, Months):
        return [start + Months(n) for n in range(0, months_between(start, end) + (start <= end), every.count)]
    if every % dt.timedelta(days=1):
        start, end = datetime(start), datetime(end)
    if (count := (end - start) // every + 1) > LONGEST_RANGE:
        raise ValueError(f"this range would have {count:,} values, and the most is {LONGEST_RANGE:,}")
    if every % dt.timedelta(days=1) or not getattr(start, "tzinfo", None):
        return [start + every * n for n in range(count)]
    local_days = (_on_day(start, start.date() + every * n) for n in range(count + 1))  # one may be short
    return [moment for moment in local_days if moment <= end]
