"""The language's functions on plain values. None of them loads Polars."""

import datetime as dt
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Context, Decimal, InvalidOperation
from functools import wraps
from typing import Any

from pyplyne import context, secrets
from pyplyne.catalogue.types import PARSE_DATE
from pyplyne.diagnostics import did_you_mean, with_hint

UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
NUMBER_NOISE = r"[\s$€£¥₹]"
_SAME_FIELD = str.maketrans({"b": "m", "B": "m", "h": "m", "e": "d", "F": "Ymd", "+": "Ymd"})
_REQUIRED: Any = object()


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
        return other.replace(year=year, month=month + 1, day=min(other.day, monthrange(year, month + 1)[1]))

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


class Now(dt.datetime):
    """This machine's local time, which beside a column with a time zone is an instant and not that zone's clock."""

    def __repr__(self) -> str:
        return repr(dt.datetime.combine(self, self.timetz()))


def or_columns(function: Callable[..., Any], keeps_null: bool = False) -> Callable[..., Any]:
    """A function of the program's may hand on the column that it was given."""

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        for each in arguments:
            if hasattr(type(each), "call_function"):
                return each.call_function(function.__name__, *arguments, **options)
        return None if keeps_null and arguments and arguments[0] is None else function(*arguments, **options)

    return call


def _keeps_null(function: Callable[..., Any]) -> Callable[..., Any]:
    return or_columns(function, keeps_null=True)


def named(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    return function


def hides_function(variable: object) -> bool:
    """Whether a program's variable takes the place of the language's function of the same name."""
    return callable(variable) and variable not in (dt.date, dt.datetime)


def env(name: str, default: Any = _REQUIRED) -> Any:
    context.observer.get().read_setting(name)
    value = os.environ.get(name, default)
    if value is _REQUIRED:
        error = LookupError(f"the environment variable {name} isn't set")
        raise with_hint(error, f'set it, or give a default: env("{name}", "...")')
    if isinstance(value, str):
        secrets.remember_variable(name, value)
    return value


@or_columns
def coalesce(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)


@_keeps_null
def decimal(x: Any, scale: int | None = None) -> Decimal:
    try:
        number = Decimal(str(x))
        return number if scale is None else number.quantize(Decimal(1).scaleb(-scale), context=Context(prec=38))
    except InvalidOperation:
        raise ValueError(f"can't read {x!r} as a decimal") from None


def like_as_regex(pattern: str, escape: Callable[[str], str]) -> str:
    wildcards = {"%": ".*", "_": "."}
    return "".join(wildcards.get(part) or escape(part[-1]) for part in re.findall(r"(?s)\\?.", pattern))


@_keeps_null
def like(x: str, pattern: str) -> bool:
    return re.fullmatch(like_as_regex(pattern, re.escape), x, re.DOTALL) is not None


@_keeps_null
def matches(x: str, pattern: str) -> bool:
    return re.search(pattern, x) is not None


@_keeps_null
def extract(x: str, pattern: str, group: int | str | None = None) -> str | None:
    found = re.search(pattern, x)
    return found[min(1, found.re.groups) if group is None else group] if found else None


def number_spelling(decimal: str) -> tuple[str, str]:
    """Patterns for a whole number and for its thousands separator. Groups are checked, so that 1,5 is never 15."""
    if decimal not in (".", ","):
        raise ValueError(f'decimal= is "." or ",", not {decimal!r}')
    point, group = (r"\.", "[,'’]") if decimal == "." else (",", "[.'’]")
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}}"
    return rf"^[-+]?(({whole})({point}[0-9]*)?|{point}[0-9]+)([eE][-+]?[0-9]+)?$", group


def not_text(option: str, cause: str, column: str = "name") -> Exception:
    hint = f'read it as text, with schema_overrides={{"{column}": str}}, or use it as it is if it is right'
    return with_hint(ValueError(f"{option} can't be applied: {cause}"), hint)


@_keeps_null
def parse_number(x: Any, decimal: str | None = None) -> float | None:
    number, group = number_spelling("." if decimal is None else decimal)
    if not isinstance(x, str):
        if decimal is not None:
            raise not_text(f'decimal="{decimal}"', f"{x} is already a number, and how it was written isn't known")
        return float(x)
    text = re.sub(NUMBER_NOISE, "", x).replace("−", "-")
    if text and not re.match(number, text):
        raise with_hint(ValueError(f"can't read {x!r} as a number"), 'decimal="," or "." names the decimal mark')
    return float(re.sub(group, "", text).replace(",", ".")) if text else None


@or_columns
def date(*parts: Any, **named: Any) -> dt.date | None:
    if len(parts) != 1 or named:
        return dt.date(*parts, **named)
    moment: dt.datetime | None = datetime(*parts)
    return moment and moment.date()


@or_columns
def datetime(*parts: Any, **named: Any) -> dt.datetime | None:
    if len(parts) != 1 or named:
        return dt.datetime(*parts, **named)
    match parts[0]:
        case None | dt.datetime() as moment:
            return moment
        case dt.date() as day:
            return dt.datetime.combine(day, dt.time())
        case str(text):
            try:
                return dt.datetime.fromisoformat(text.strip()) if text.strip() else None
            except ValueError:
                raise with_hint(ValueError(f"{text!r} isn't an ISO date"), PARSE_DATE) from None
    raise with_hint(TypeError(f"can't make a date from {parts[0]!r}"), "write a date as date(2024, 12, 15)")


def has_time_of_day(format: str) -> bool:
    return any(code in "HIklMSTRrXcs+" for code in re.findall(r"%[-_0]?(.)", format))


def field_order(format: str) -> str:
    """Of the year, month and day, such as "dmY"."""
    return "".join(re.findall("%[-_0]?([YymbBhdeF+])", format)).translate(_SAME_FIELD)


def has_iso_order(format: str) -> bool:
    """Then it can't disagree with a reader, which takes any text that starts with a full year in this order."""
    return field_order(format) == "Ymd"


@_keeps_null
def parse_date(x: Any, format: str) -> dt.date | None:
    if isinstance(x, dt.date) and not has_iso_order(format):
        raise not_text("the format", f"{x} is already a date, and how it was written isn't known")
    if not str(x).strip():
        return None
    moment: dt.date | None = datetime(x) if isinstance(x, dt.date) else dt.datetime.strptime(str(x).strip(), format)
    return moment if has_time_of_day(format) else date(moment)


def _moment(x: Any) -> Any:
    if isinstance(x, dt.date | dt.time):
        return x
    raise with_hint(TypeError(f"expected a date, got {x!r}"), PARSE_DATE if isinstance(x, str) else None)


def _part(name: str) -> Callable[..., Any]:
    return _keeps_null(named(name, lambda x: getattr(_moment(x), name)))


year, month, day, hour, minute = map(_part, ("year", "month", "day", "hour", "minute"))


@_keeps_null
def weekday(x: Any) -> Any:
    return _moment(x).weekday()


def check_unit(unit: object) -> None:
    if unit not in UNITS:
        hint = did_you_mean(str(unit), UNITS) or f"the units are {', '.join(UNITS)}"
        raise with_hint(ValueError(f"trunc has no unit {unit!r}"), hint)


@_keeps_null
def trunc(x: Any, unit: str) -> Any:
    check_unit(unit)
    if isinstance(_moment(x), dt.datetime):
        finer = ("hour", "minute", "second", "microsecond")[max(0, UNITS.index(unit) - UNITS.index("day")) :]
        x = x.replace(**dict.fromkeys(finer, 0))
    if unit == "week":
        return x - dt.timedelta(days=x.weekday())
    span = {"year": 12, "quarter": 3, "month": 1}.get(unit)
    return x.replace(month=x.month - (x.month - 1) % span, day=1) if span else x


def _duration(unit: str) -> Callable[..., Any]:
    return _keeps_null(named(unit, lambda n: dt.timedelta(**{unit: float(n) if isinstance(n, Decimal) else n})))


seconds, minutes, hours, days, weeks = map(_duration, ("seconds", "minutes", "hours", "days", "weeks"))


@_keeps_null
def months(n: Any) -> Months:
    if n != int(n):
        raise ValueError(f"months takes a whole number, not {n!r}")
    return Months(int(n))


@_keeps_null
def years(n: Any) -> Any:
    return months(n * 12)


def today() -> dt.date:
    context.observer.get().read_setting(None)
    return dt.date.today()


def now() -> dt.datetime:
    return Now.now()
