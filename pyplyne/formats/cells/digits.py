"""Whether a float holds a number as it is written. It does if the digits are few, or are those of a printed float."""

import re
from decimal import Decimal

import polars as pl

SURE_DIGITS = 15
# Programs print floats with up to 17 digits, and not all round the last one rightly. In a small number that one is
# past the tenth decimal place, so it is no part of an amount.
_PRINTED_DIGITS, _SMALL = 17, 1e6
_HELD_DIGITS = {whole: _PRINTED_DIGITS if 10**whole <= _SMALL else SURE_DIGITS for whole in range(1, SURE_DIGITS)}
_HELD = (rf"[1-9][0-9]{{{whole - 1}}}\.[0-9]{{1,{digits - whole}}}" for whole, digits in _HELD_DIGITS.items())
SURE_FRACTION = rf"-?(?:0\.0{{0,4}}[0-9]{{1,{_PRINTED_DIGITS}}}|{'|'.join(_HELD)})"  # matches none that is rounded
_FRACTION = re.compile(r"[^0-9]*?((?:[0-9][0-9.,'’\s]*)?)([.,])([0-9]+)[-)\s]*")


def is_rounded(text: str) -> bool:
    """For a fraction with either mark. A number with an exponent is meant as a float."""
    if len(text) <= SURE_DIGITS or not (parts := _FRACTION.fullmatch(text)) or parts[2] in parts[1]:
        return False
    places = parts[3].rstrip("0")
    written = Decimal(f"0{re.sub('[^0-9]', '', parts[1])}.{places}")
    if written < _SMALL and len(written.as_tuple().digits) <= _PRINTED_DIGITS:
        return False
    value = float(written)
    return written not in (Decimal(repr(value)), Decimal(f"{value:.{len(places)}f}"))


def is_surely_held(text: pl.Expr, value: pl.Expr) -> pl.Expr:
    """True for nearly all the numbers that aren't rounded, and for no other. Each test is dearer than the last."""
    digits = text.str.strip_chars_start("-0.,").str.len_bytes() - (value.abs() >= 1).cast(pl.UInt32)
    return (
        pl.when(text.str.len_bytes() <= SURE_DIGITS)
        .then(True)
        .when((digits <= _PRINTED_DIGITS) & (value.abs() < _SMALL))
        .then(True)
        .otherwise(
            text.str.contains("[eE]")
            | (text.str.contains("[.,]") & (value.cast(pl.String) == text.str.replace(",", ".", literal=True)))
        )
    )


def any_rounded(texts: pl.Series) -> bool:
    if (texts := texts.filter(texts.str.len_bytes() > SURE_DIGITS)).is_empty():
        return False
    value = pl.first().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    unsure = texts.to_frame().filter(~is_surely_held(pl.first(), value).fill_null(False))
    return any(map(is_rounded, unsure.to_series()))
