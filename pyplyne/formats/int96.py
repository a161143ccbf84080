"""Spark and Hive store moments as INT96. Polars reads those in nanoseconds, clamping them to the years 1677 to 2262."""

from collections.abc import Callable

import polars as pl

from pyplyne.formats.nested import leaf_types, leaves, with_leaf_types
from pyplyne.plan.operations import column
from pyplyne.plan.polars_internals import batches

_CLAMPED = [-(2**63), 2**63 - 1]


def _is_fine(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns"


def fine_columns(schema: pl.Schema) -> list[str]:
    return [name for name, dtype in schema.items() if any(map(_is_fine, leaf_types(dtype)))]


def in_microseconds(schema: pl.Schema, names: list[str]) -> pl.Schema:
    def coarser(dtype: pl.DataType) -> pl.DataType:
        return pl.Datetime("us", getattr(dtype, "time_zone", None)) if _is_fine(dtype) else dtype

    return pl.Schema({name: with_leaf_types(own, coarser) if name in names else own for name, own in schema.items()})


def clamped_columns(scan: Callable[[pl.Schema], pl.LazyFrame], schema: pl.Schema) -> list[str]:
    """Those that have to be read in microseconds."""
    names = []
    for name in fine_columns(schema):
        try:
            scan(in_microseconds(schema, [name])).select(column(name)).head(1).collect()
        except pl.exceptions.SchemaError:  # only INT96 can be read in either unit
            continue
        clamps = has_nanoseconds = False
        for batch in batches(scan(schema).select(column(name))):
            for counts in (each.to_physical() for each in leaves(batch.to_series()) if _is_fine(each.dtype)):
                clamps |= counts.is_in(_CLAMPED).any()
                has_nanoseconds |= ((counts % 1000 != 0) & ~counts.is_in(_CLAMPED)).any()
        if clamps and has_nanoseconds:
            raise ValueError(
                f"no type holds the INT96 column {name}, which has nanoseconds and years outside 1677-2262"
            )
        names += [name] if clamps else []
    return names
