"""Parses datetimes. Polars is seven times quicker with a format of fixed width, so ISO ones are sorted by length."""

import re
from typing import Any

import polars as pl

_ISO = re.compile(r"(%Y-%m-%d[ T]%H:%M:%S)%\.f(%#z)?")
_SECONDS_END = len("2024-01-31 10:00:00")


def parse_datetime(text: pl.Expr, layout: str, unit: Any, zone: str | None, strict: bool) -> pl.Expr:
    """The same as `str.to_datetime`."""

    def parsed(is_chosen: pl.Expr, layout: str, cache: bool = False) -> pl.Expr:
        own = pl.when(is_chosen).then(text)  # a branch that any row takes is computed for all
        return own.str.to_datetime(layout, time_unit=unit, time_zone=zone, strict=strict, cache=cache)

    if not (iso := _ISO.fullmatch(layout)):
        return text.str.to_datetime(layout, time_unit=unit, time_zone=zone, strict=strict)
    seconds, end = iso[1], "Z" if iso[2] else ""
    length = text.str.len_bytes() - len(end)
    length = pl.when(text.str.ends_with(end) & ~text.str.ends_with(" Z")).then(length).otherwise(0) if end else length
    whole = (length == _SECONDS_END) & ~text.str.contains(".", literal=True)
    has_point = text.str.find(".", literal=True).eq_missing(_SECONDS_END)
    millis, micros = ((length == _SECONDS_END + 1 + digits) & has_point for digits in (3, 6))
    return (
        pl.when(whole)
        .then(parsed(whole, seconds + end))
        .when(micros)
        .then(parsed(micros, f"{seconds}.%6f{end}"))
        .when(millis)
        .then(parsed(millis, f"{seconds}.%3f{end}"))
        .otherwise(parsed(~(whole | millis | micros), layout, cache=True))
    )
