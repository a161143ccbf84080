"""Rounds floats as Python does, by their exact value."""

import polars as pl

WHOLE_FLOATS = 2.0**52  # from here on, a float has no fraction
_SPLITTER = 2.0**27 + 1


def scaled_to_whole(value: pl.Expr, places: int) -> pl.Expr:
    """`value * 10**places`, rounded to a whole number.

    2.675 is a little less than it looks, yet times 100 it becomes exactly 267.5. Dekker's product recovers what the
    multiplication lost, which settles such false ties.
    """
    if not places:
        return value.round()
    factor = 10.0**places
    scaled = value * factor
    spread = value * _SPLITTER
    high = spread - (spread - value)
    lost = (high * factor - scaled) + (value - high) * factor
    return pl.when(scaled - scaled.floor() == 0.5).then(scaled + lost.sign() * 0.5).otherwise(scaled).round()
