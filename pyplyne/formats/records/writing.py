"""Refuses the values that JSON has no way to write."""

from functools import partial

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats.nested import leaf_types, leaves
from pyplyne.plan.operations import column


def fit_for_json(frame: pl.LazyFrame) -> pl.LazyFrame:
    """The same rows, from a query that fails where Polars would write null for a number."""
    checked = []
    for name, dtype in frame.collect_schema().items():
        if any(each in (pl.Binary, pl.Object) for each in leaf_types(dtype)):
            raise with_hint(ValueError(f"JSON can't hold the column {name}, which is {dtype}"), "convert it to text")
        if any(each.is_float() for each in leaf_types(dtype)):
            checked.append(column(name).map_batches(partial(_finite, name), dtype, is_elementwise=True))
    return frame.with_columns(checked)


def _finite(name: str, values: pl.Series) -> pl.Series:
    if not all(each.is_finite().all() for each in leaves(values) if each.dtype.is_float()):
        error = ValueError(f"JSON can't hold NaN or infinity, as in the column {name}")
        raise with_hint(error, "replace them with None first, or write Parquet")
    return values


def write_json_array(rows: pl.DataFrame, path: str) -> None:
    with open(path, "wb") as file:
        fit_for_json(rows.lazy()).collect().write_json(file)
