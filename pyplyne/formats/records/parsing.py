"""Python's parser is exact and Polars' is quick. This has the exact one, and the proof that the quick one agrees."""

import json
import re
from typing import Any

import polars as pl

from pyplyne.formats.cells.digits import any_rounded, is_rounded
from pyplyne.formats.nested import leaves

EXACT_IN_FLOAT = 2**53
_HALF_PAIR = re.compile(rb"\\u[dD](?:[89abAB]..(?!\\u[dD][c-fC-F])|[c-fC-F](?<!\\u[dD][89abAB]..\\u..))")
_SURROGATE = re.compile("[\ud800-\udfff]")


class RepeatedKey(ValueError):
    pass


def _record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        for key, value in pairs:
            if record[key] is None:
                record[key] = value
            elif value is not None and value != record[key]:
                raise RepeatedKey(f"the key {key!r:.60} has two values, {value!r:.40} and {record[key]!r:.40}")
    return record


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**63 else digits


def _fraction(digits: str) -> float | str:
    return digits if is_rounded(digits) else float(digits)


# Python writes NaN and Infinity, which JSON doesn't have. As text among numbers, an infinity is read as one.
DECODER = json.JSONDecoder(
    object_pairs_hook=_record,
    parse_int=_integer,
    parse_float=_fraction,
    parse_constant=lambda word: None if word == "NaN" else word,
)
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def dumped(record: object) -> str:
    text = _ENCODER.encode(record)
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def is_faithful(data: bytes, frame: pl.DataFrame) -> bool:
    """Polars drops a repeated key, rounds long numbers, and misreads half a surrogate pair."""
    long = pl.Series([data]).cast(pl.String).str.extract_all(r'[0-9][0-9.]{15,}[eE"]?')[0]
    if any_rounded(long.filter(long.str.contains(r"\.[0-9]+$"))):
        return False
    if b"\\" in data and _HALF_PAIR.search(data.replace(b"\\\\", b"").replace(b'\\"', b"")):
        return False
    if any(each.dtype.is_float() and is_long(each) for series in unnamed(frame) for each in leaves(series)):
        return False
    return has_every_value(data, frame)


def has_every_value(data: bytes, frame: pl.DataFrame) -> bool:
    """False if a value was lost to a repeated key."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    text = pl.Series([data]).cast(pl.String)
    if text.str.contains_any(['" ', '"\t']).item():
        text = pl.Series([data.translate(None, b" \t")]).cast(pl.String)
    keys, *nulls = (int(text.str.count_matches(mark, literal=True).item()) for mark in ('":', '":null', '": null'))
    return keys - sum(nulls) == sum(series.count() + _inner_values(series) for series in unnamed(frame))


def unnamed(frame: pl.DataFrame) -> list[pl.Series]:
    """The methods of a series take a name such as `*` for a pattern."""
    return [series.alias("") for series in frame.get_columns()]


def is_long(numbers: pl.Series) -> bool:
    return not numbers.is_between(-EXACT_IN_FLOAT, EXACT_IN_FLOAT, closed="none").all()


def _inner_values(values: pl.Series) -> int:
    if isinstance(values.dtype, pl.List):
        return _inner_values(values.explode())
    if isinstance(values.dtype, pl.Struct) and values.dtype.fields:
        return sum(field.count() + _inner_values(field) for field in unnamed(values.struct.unnest()))
    return 0
