"""Finds the notation of typed columns. It must be the same for a guess that a scan has proved as for a whole survey."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import reduce

import polars as pl

from pyplyne.formats.cells.readings import AMBIGUOUS, DOUBTS, Reading
from pyplyne.formats.cells.spellings import FLAGS, FRACTION_CELL, PRICED, WHOLE_CELL, date_format
from pyplyne.formats.inputs import InputFile
from pyplyne.plan.notations import DateNotation, Notation, NoValues, NumberNotation, UnreadValues, common_notation
from pyplyne.plan.operations import column

_UNMARKED = {"integer", "long", "+1", "1 234", WHOLE_CELL}


def find_notations(
    parts: Iterable[tuple[str, Reading, list[InputFile]]],
    scan_text: Callable[[list[InputFile], list[str]], pl.LazyFrame],
) -> dict[str, Notation]:
    """`parts` has each column, with the files in which it is converted in one way."""
    found: dict[str, list[Notation | None]] = defaultdict(list)
    doubtful: dict[tuple[InputFile, ...], dict[str, Reading]] = defaultdict(dict)
    for name, reading, files in parts:
        dtype, spellings = reading.dtype, reading.spellings - FLAGS
        if not spellings and not reading.forced:
            found[name].append(NoValues())
        elif dtype == pl.String:
            found[name].append(_unread(reading))
        elif not dtype.is_numeric():
            found[name].append(date_notation(reading))
        elif spellings - _UNMARKED == {FRACTION_CELL} or (spellings and spellings <= _UNMARKED and dtype.is_integer()):
            found[name].append(NumberNotation())
        elif spellings <= _UNMARKED | AMBIGUOUS and (dtype.is_integer() or dtype == pl.Float64):
            doubtful[tuple(files)][name] = reading
        else:
            found[name].append(NumberNotation(reading.style))
    for group, readings in doubtful.items():
        probes = (_probe(column(name), reading).alias(name) for name, reading in readings.items())
        seen = scan_text(list(group), list(readings)).select(probes).collect().row(0, named=True)
        for name, reading in readings.items():
            found[name].append(_of_numbers(reading, **seen[name]))
    return {name: notation for name, each in found.items() if (notation := reduce(common_notation, each))}


def _unread(reading: Reading) -> UnreadValues | None:
    """Codes and lists are in order as text."""
    doubt = "signs" if PRICED in reading.spellings and not reading.forced else reading.doubt
    return None if doubt in ("", "groups", "lists") else UnreadValues(DOUBTS[doubt])


def date_notation(reading: Reading) -> DateNotation | None:
    spellings = reading.spellings - FLAGS
    formats = {date_format(name, reading.style) if "|" in name else "" for name in spellings}
    if len(formats) != 1 or not (format := formats.pop()):
        return None
    shifted = format.endswith("%#z")
    if reading.forced and (shifted or format.endswith("UTC") or (reading.dtype == pl.Date and "%M" in format)):
        return None  # the program's type has lost a part of the text
    # A format for the month's full name reads the short one too.
    return DateNotation(format.replace("%B", "%b").removesuffix("%#z"), shifted)


def _probe(text: pl.Expr, reading: Reading) -> pl.Expr:
    """For a column whose values may all be like 12 or 1.234."""
    value, text = reading.convert(text, strict=False).cast(pl.Float64), reading.bare(text)
    is_integer, is_plain = reading.dtype.is_integer(), ~text.str.contains("[.,a-zA-Z]")
    mark = "." if (reading.style == ".") != is_integer else ","
    is_marked = text.str.contains(f"^[-+−]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$")
    # An integer's size has to show whether it had a mark. Whole floats that could have had one are few enough to list.
    fits = is_marked | (is_plain & (value.abs() < 1000) if is_integer else is_plain)
    is_listed = (value == value.round()) & (value.abs() < (0 if is_integer else 1000))
    return pl.struct(
        unmarked=is_plain.all(),
        ambiguous=fits.all(),
        marked=value.filter(is_listed & is_marked).unique().implode(),
        plain=value.filter(is_listed & is_plain).unique().implode(),
    )


def _of_numbers(
    reading: Reading, unmarked: bool, ambiguous: bool, marked: list[float], plain: list[float]
) -> NumberNotation:
    if unmarked:
        return NumberNotation()
    if not ambiguous or not set(marked).isdisjoint(plain):
        return NumberNotation(reading.style)
    return NumberNotation(reading.style, True, tuple(sorted(marked)), tuple(sorted(plain)))
