"""Time zones."""

import datetime as dt
from typing import Any

from pyplyne.diagnostics import did_you_mean, with_hint
from pyplyne.expressions.scalars.time import Now, as_moment, datetime, zoned
from pyplyne.expressions.scalars.wrappers import null_for_null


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


@null_for_null
def to_zone(x: Any, zone: str) -> Any:
    if not (getattr(as_moment(x), "tzinfo", None) or isinstance(x, Now)):
        raise no_zone()
    return zoned((dt.datetime.combine(x, x.timetz()) if isinstance(x, Now) else x).astimezone(zone_named(zone)))


def check_zone_change(old: object, new: object, ambiguous: object, non_existent: object) -> None:
    if old and new and str(old) != new:
        error = TypeError(f"this time is in {old} already, and with_zone would make it another instant")
        raise with_hint(error, f'for the same instant, write to_zone(x, "{new}")')
    if not isinstance(ambiguous, str) or ambiguous not in ("raise", "earliest", "latest", "null"):
        raise ValueError('ambiguous= is "raise", "earliest", "latest" or "null"')
    if not isinstance(non_existent, str) or non_existent not in ("raise", "null"):
        raise ValueError('non_existent= is "raise" or "null"')


@null_for_null
def with_zone(x: Any, zone: str | None, *, ambiguous: str = "raise", non_existent: str = "raise") -> Any:
    moment = datetime(as_moment(x))
    check_zone_change(moment.tzinfo, zone, ambiguous, non_existent)
    if zone is None or moment.tzinfo:
        return zoned(moment) if zone else dt.datetime.combine(moment, moment.time())
    local = dt.datetime.combine(moment, moment.time(), zone_named(zone))
    early, late = (zoned(local.replace(fold=fold)) for fold in (0, 1))
    if early.utcoffset() == late.utcoffset():
        return early
    skipped = early.utcoffset() < late.utcoffset()
    choice = non_existent if skipped else ambiguous
    if choice == "raise":
        hint = 'non_existent="null" gives null' if skipped else 'choose with ambiguous="earliest", "latest" or "null"'
        raise with_hint(ValueError(f"{moment} {'never comes' if skipped else 'comes twice'} in {zone}"), hint)
    return {"earliest": early, "latest": late}.get(choice)
