"""The language's functions on plain values. None of them loads Polars."""

import builtins
import datetime as dt
import math
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from decimal import MAX_PREC, ROUND_HALF_UP, Context, Decimal, InvalidOperation
from functools import wraps
from itertools import pairwise
from typing import Any

from pyplyne import context, secrets
from pyplyne.catalogue import Function
from pyplyne.catalogue.types import PARSE_DATE, read_moment
from pyplyne.diagnostics import did_you_mean, with_hint

LONGEST_RANGE = 10_000_000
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


def implementation(entry: Function) -> Any:
    """Python's builtins take no `default=`."""
    return globals().get(entry.name) or _WITH_DEFAULT.get(entry.name) or getattr(builtins, entry.name)


def _takes_default(convert: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        if "default" not in options or not arguments:
            return convert(*arguments, **options)
        if len(arguments) > 2:
            raise no_default()
        default, x = options.pop("default"), arguments[0]
        if x is None or (isinstance(x, str) and not x.strip()):
            return None
        try:
            return convert(*arguments, **options)
        except BadOption:
            raise
        except (ValueError, OverflowError):
            return default

    return named(convert.__name__, call)


def no_default() -> Exception:
    return TypeError("default= is for converting one value, not for making a date of its parts")


class BadOption(ValueError):
    """The call is at fault and not the value, so no default stands in."""


_WITH_DEFAULT = {kind.__name__: or_columns(_takes_default(kind)) for kind in (int, float)}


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
@_takes_default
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
        raise BadOption(f'decimal= is "." or ",", not {decimal!r}')
    point, group = (r"\.", "[,'’]") if decimal == "." else (",", "[.'’]")
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}}"
    return rf"^[-+]?(({whole})({point}[0-9]*)?|{point}[0-9]+)([eE][-+]?[0-9]+)?$", group


def not_text(option: str, cause: str, column: str = "name") -> Exception:
    hint = f'read it as text, with schema_overrides={{"{column}": str}}, or use it as it is if it is right'
    return with_hint(BadOption(f"{option} can't be applied: {cause}"), hint)


@_keeps_null
@_takes_default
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
@_takes_default
def date(*parts: Any, **named: Any) -> dt.date | None:
    if len(parts) != 1 or named:
        return dt.date(*parts, **named)
    moment: dt.datetime | None = datetime(*parts)
    return moment and moment.date()


@or_columns
@_takes_default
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
@_takes_default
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


@_keeps_null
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
    moments = [_moment(read_moment(end, "date") if isinstance(end, str) else end) for end in ends]
    if any(isinstance(moment, dt.datetime) for moment in moments):
        moments = list(map(datetime, moments))
    zone = next((moment.tzinfo for moment in moments if getattr(moment, "tzinfo", None)), None)
    return [(m.astimezone(zone) if m.tzinfo else m.replace(tzinfo=zone)) if zone else m for m in moments]


def check_step(every: object) -> None:
    if not isinstance(every, dt.timedelta | Months):
        raise with_hint(TypeError(f"every= takes a duration, not {every!r}"), "give it a unit, as in days(7)")
    if every.count <= 0 if isinstance(every, Months) else every <= dt.timedelta(0):
        raise ValueError(f"every= must be longer than nothing, not {every}")


@_keeps_null
def date_range(first: Any, last: Any, every: Any = dt.timedelta(days=1)) -> list[Any] | None:
    check_step(every)
    if last is None:
        return None
    start, end = _ends(first, last)
    if isinstance(every, Months):
        return [start + Months(n) for n in range(0, months_between(start, end) + (start <= end), every.count)]
    if every % dt.timedelta(days=1):
        start, end = datetime(start), datetime(end)
    zone = getattr(start, "tzinfo", None)
    if zone:  # Python would add to the clock's reading, and not to the instant
        start, end = start.astimezone(dt.UTC), end.astimezone(dt.UTC)
    if (count := (end - start) // every + 1) > LONGEST_RANGE:
        raise ValueError(f"this range would have {count:,} values, and the most is {LONGEST_RANGE:,}")
    moments = [start + every * n for n in range(count)]
    return [moment.astimezone(zone) for moment in moments] if zone else moments


def zone_named(name: str) -> dt.tzinfo:
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = did_you_mean(name, sorted(zoneinfo.available_timezones())) or 'write it like "Europe/Oslo" or "UTC"'
        raise with_hint(ValueError(f"there is no time zone {name!r}"), hint) from None


def no_zone() -> Exception:
    error = TypeError("to_zone needs to know which zone the time is in")
    return with_hint(error, 'say so first, as in to_zone(with_zone(x, "UTC"), "Europe/Oslo")')


@_keeps_null
def to_zone(x: Any, zone: str) -> Any:
    if not (getattr(_moment(x), "tzinfo", None) or isinstance(x, Now)):
        raise no_zone()
    return x.astimezone(zone_named(zone))


def check_zone_change(old: object, new: object, ambiguous: object, non_existent: object) -> None:
    if old and new and str(old) != new:
        error = TypeError(f"this time is in {old} already, and with_zone would make it another instant")
        raise with_hint(error, f'for the same instant, write to_zone(x, "{new}")')
    if not isinstance(ambiguous, str) or ambiguous not in ("raise", "earliest", "latest", "null"):
        raise ValueError('ambiguous= is "raise", "earliest", "latest" or "null"')
    if not isinstance(non_existent, str) or non_existent not in ("raise", "null"):
        raise ValueError('non_existent= is "raise" or "null"')


@_keeps_null
def with_zone(x: Any, zone: str | None, *, ambiguous: str = "raise", non_existent: str = "raise") -> Any:
    moment = datetime(_moment(x))
    check_zone_change(moment.tzinfo, zone, ambiguous, non_existent)
    if zone is None or moment.tzinfo:
        return moment if zone else moment.replace(tzinfo=None)
    early, late = (moment.replace(tzinfo=zone_named(zone), fold=fold) for fold in (0, 1))
    if early.utcoffset() == late.utcoffset():
        return early
    skipped = early.utcoffset() < late.utcoffset()
    choice = non_existent if skipped else ambiguous
    if choice == "raise":
        hint = 'non_existent="null" gives null' if skipped else 'choose with ambiguous="earliest", "latest" or "null"'
        raise with_hint(ValueError(f"{moment} {'never comes' if skipped else 'comes twice'} in {zone}"), hint)
    return {"earliest": early, "latest": late}.get(choice)


def _number(x: Any) -> float:
    if isinstance(x, str):
        raise with_hint(TypeError(f"expected a number, got {x!r}"), "convert with float(x) or parse_number(x)")
    return float(x)


@_keeps_null
def sqrt(x: Any) -> float:
    return math.nan if _number(x) < 0 else math.sqrt(x)


@_keeps_null
def exp(x: Any) -> float:
    try:
        return math.exp(_number(x))
    except OverflowError:
        return math.inf


def log_of_base(base: Any) -> float:
    if not 0 < _number(base) < math.inf or base == 1:
        raise ValueError(f"the base must be a positive number other than 1, not {base}")
    return math.log(base)


@_keeps_null
def log(x: Any, base: Any = None) -> float:
    natural = math.log(x) if _number(x) > 0 else -math.inf if x == 0 else math.nan
    if base is None:
        return natural
    power = natural / log_of_base(base)
    with suppress(OverflowError, ValueError):  # of infinities and NaN
        return float(round(power)) if float(base) ** round(power) == float(x) else power
    return power


floor, ceil = _keeps_null(math.floor), _keeps_null(math.ceil)


@_keeps_null
def round_half_up(x: Any, digits: int | None = None) -> Any:
    if not math.isfinite(x):
        return round(x, digits)
    exact = Decimal(str(+x))
    if -int(exact.as_tuple().exponent) > (digits or 0):
        unit = Decimal(1).scaleb(-(digits or 0))
        exact = Decimal(f"{exact.quantize(unit, ROUND_HALF_UP, Context(prec=MAX_PREC)):f}")
    if digits is None or isinstance(x, int):
        return int(exact)
    return exact if isinstance(x, Decimal) else float(exact)


def bands(breaks: Any, labels: Any, right: bool) -> tuple[list[Any], list[str]]:
    """The breaks and labels of `cut`."""
    if isinstance(breaks, str) or not isinstance(breaks, Iterable):
        raise with_hint(TypeError("cut takes a list of breaks"), "for buckets with equally many rows, use ntile(n)")
    limits = list(breaks.tolist() if hasattr(breaks, "tolist") else breaks)
    if not limits or any(each is None or each != each for each in limits) or any(a >= b for a, b in pairwise(limits)):
        raise ValueError("cut needs one break or more, each greater than the one before")
    if labels is None:
        form = "({}, {}]" if right else "[{}, {})"
        return limits, [form.format(*ends) for ends in pairwise(["-inf", *limits, "inf"])]
    names = list(labels)
    if isinstance(labels, str) or not all(isinstance(name, str) for name in names):
        raise TypeError("cut's labels must be a list of texts")
    if len(names) != len(limits) + 1:
        error = ValueError(f"cut needs {len(limits) + 1} labels for these breaks, not {len(names)}")
        raise with_hint(error, "one band lies below the first break, and one above the last")
    return limits, names


@_keeps_null
def cut(x: Any, breaks: Any, labels: Any = None, *, right: bool = True) -> str | None:
    limits, names = bands(breaks, labels, right)
    return None if x != x else names[sum(x > limit if right else x >= limit for limit in limits)]


def _digest(name: str) -> Callable[..., Any]:
    def digest(x: Any) -> str:
        import hashlib

        if not isinstance(x, str | bytes):
            raise with_hint(TypeError(f"{name} takes text, not {type(x).__name__}"), "convert with str(x)")
        return hashlib.new(name, x.encode() if isinstance(x, str) else x).hexdigest()

    return _keeps_null(named(name, digest))


md5, sha256 = _digest("md5"), _digest("sha256")


@_keeps_null
def to_json(x: Any) -> str:
    import json

    def spelt(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: spelt(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(spelt, value))
        if isinstance(value, dt.date | dt.time | Decimal):
            return value.isoformat() if isinstance(value, dt.datetime) and value.tzinfo else str(value)
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(spelt(x), ensure_ascii=False, separators=(",", ":"))


def check_json_type(kind: Any) -> None:
    if (isinstance(kind, dict) and kind) or (isinstance(kind, list) and len(kind) == 1):
        for each in kind.values() if isinstance(kind, dict) else kind:
            check_json_type(each)
    elif not any(kind is each for each in (int, float, str, bool)):
        error = TypeError("from_json's type is made of int, float, str, bool, dicts and lists of one item")
        raise with_hint(error, 'write it like {"id": int, "tags": [str]}, and read a date as str first')


def not_json(text: str) -> Exception:
    return ValueError(f"can't read {secrets.shorten(text, 60)!r} as JSON")


@_keeps_null
def from_json(x: str, type: Any = None) -> Any:
    import json

    try:
        value = json.loads(x) if x.strip() else None
    except ValueError:
        raise not_json(x) from None
    if type is not None:
        check_json_type(type)
    return value if type is None else _typed(value, type)


def _typed(value: Any, kind: Any) -> Any:
    if value is None:
        return None
    if isinstance(kind, dict) and isinstance(value, dict):
        return {name: _typed(value.get(name), each) for name, each in kind.items()}
    if isinstance(kind, list) and not isinstance(value, dict):
        return [_typed(item, kind[0]) for item in (value if isinstance(value, list) else [value])]
    if isinstance(value, dict | list) or isinstance(kind, dict) or (kind is bool and not isinstance(value, bool)):
        raise ValueError("the JSON has another kind of value than was expected")
    return value if kind is bool else kind(value if isinstance(value, str) else to_json(value).removesuffix(".0"))
