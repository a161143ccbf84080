"""Looks inside lists and structs."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl


def leaves(values: pl.Series) -> Iterator[pl.Series]:
    """The plain values at every depth."""
    if isinstance(values.dtype, pl.Struct):
        for field in values.struct.unnest() if values.dtype.fields else ():
            yield from leaves(field)
    elif isinstance(values.dtype, pl.List | pl.Array):
        yield from leaves(values.explode())
    else:
        yield values


def leaf_types(dtype: Any) -> list[pl.DataType]:
    if isinstance(dtype, pl.Struct):
        return [leaf for field in dtype.fields for leaf in leaf_types(field.dtype)]
    return leaf_types(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else [dtype]


def with_leaf_types(dtype: Any, change: Callable[[pl.DataType], pl.DataType]) -> pl.DataType:
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: with_leaf_types(field.dtype, change) for field in dtype.fields})
    if isinstance(dtype, pl.Array):
        return pl.Array(with_leaf_types(dtype.inner, change), dtype.size)
    return pl.List(with_leaf_types(dtype.inner, change)) if isinstance(dtype, pl.List) else change(dtype)
