"""Durations as ISO 8601 writes them, such as `P1DT2H30M` or `-PT0.5S`. Polars writes these, but doesn't parse them."""

import polars as pl

_PARTS = r"^(-?)P(?:([0-9]+)D)?(?:T(?:([0-9]+)H)?(?:([0-9]+)M)?(?:([0-9]+)(?:\.([0-9]{1,9}))?S)?)?$"
_NANOSECONDS = {"ms": 10**6, "us": 10**3, "ns": 1}


def parse_duration(text: pl.Expr, dtype: pl.Duration, strict: bool) -> pl.Expr:
    """A value that is finer than the type's unit doesn't fit."""
    parts, unit = text.str.extract_groups(_PARTS).struct, _NANOSECONDS[dtype.time_unit]
    days, hours, minutes, seconds = (parts[at].cast(pl.Int128, strict=strict).fill_null(0) for at in range(1, 5))
    fraction = parts[5].str.pad_end(9, "0").cast(pl.Int128).fill_null(0)
    total = (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 10**9 + fraction
    fits = parts[0].is_not_null() & text.str.contains("[0-9]") & (total % unit == 0)
    count = pl.when(fits).then(parts[0] + (total // unit).cast(pl.String))
    return (
        count.otherwise(pl.when(text.is_not_null()).then(pl.lit("no duration")))
        .cast(pl.Int64, strict=strict)
        .cast(dtype)
    )
