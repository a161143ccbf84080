"""The kinds of value that a JSON field has been seen to hold."""

from functools import reduce
from typing import Any

import polars as pl

from pyplyne.formats.records.parsing import EXACT_IN_FLOAT, is_long, unnamed

# A name from `_SCALARS`, a list of one shape, or a shape for each field. Unlike a Polars type, it can be stored.
Shape = Any
MIXED = "mixed"  # values of several kinds, which are read as text
_SCALARS = {"NoneType": pl.Null, "bool": pl.Boolean, "int": pl.Int64, "float": pl.Float64, "str": pl.String}
LONG = "long"  # an integer that a float may round
_NUMBERS = {frozenset({"int", "float"}): "float", frozenset({"int", LONG}): LONG}


def shape_of(value: object) -> Shape:
    if isinstance(value, dict):
        return {name: shape_of(each) for name, each in value.items()}
    if isinstance(value, list):
        return [reduce(merged, map(shape_of, value), "NoneType")]
    return LONG if isinstance(value, int) and abs(value) >= EXACT_IN_FLOAT else type(value).__name__


def shape_of_frame(frame: pl.DataFrame) -> dict[str, Shape]:
    return dict(zip(frame.columns, map(_shape_of_series, unnamed(frame)), strict=True))


def _shape_of_series(values: pl.Series) -> Shape:
    dtype = values.dtype
    if isinstance(dtype, pl.Struct):
        return shape_of_frame(values.struct.unnest()) if dtype.fields else {}
    if isinstance(dtype, pl.List):
        return [_shape_of_series(values.explode())]
    if dtype == pl.Int64 and is_long(values):
        return LONG
    return next((name for name, scalar in _SCALARS.items() if dtype == scalar), "str")


def merged(first: Shape, second: Shape) -> Shape:
    if first == second or "NoneType" in (first, second):
        return second if first == "NoneType" else first
    if isinstance(first, dict) and isinstance(second, dict):
        return {name: merged(first.get(name, "NoneType"), second.get(name, "NoneType")) for name in first | second}
    if isinstance(first, list) and isinstance(second, list):
        return [merged(first[0], second[0])]
    return _NUMBERS.get(frozenset(map(str, (first, second))), MIXED)


def type_of(shape: Shape) -> pl.DataType:
    if isinstance(shape, dict) and shape:
        return pl.Struct({name: type_of(each) for name, each in shape.items()})
    if isinstance(shape, list):
        return pl.List(type_of(shape[0]))
    return pl.String() if shape in ({}, MIXED, "NoneType") else _SCALARS["int" if shape == LONG else shape]()
