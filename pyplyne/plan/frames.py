"""Between Polars' frames, which Python code holds, and our tables."""

from typing import TypeVar

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.plan.conversion import as_df
from pyplyne.plan.operations import Data
from pyplyne.plan.table import Table

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def layouts_in(frame: pl.DataFrame | pl.LazyFrame) -> dict[str, str]:
    """See `provenance.date_layouts`."""
    return getattr(frame, "ply_layouts", {})


def with_layouts(frame: Frame, layouts: dict[str, str]) -> Frame:
    if layouts:
        frame.ply_layouts = layouts  # type: ignore[attr-defined]
    return frame


def cloned(frame: pl.DataFrame) -> pl.DataFrame:
    """For wherever Python code could change a frame in place."""
    return with_layouts(frame.clone(), layouts_in(frame))


def as_table(value: object) -> Table:
    if isinstance(value, Table):
        return value
    if isinstance(value, pl.DataFrame):
        return Table(Data(cloned(value)), schema=value.schema)
    if isinstance(value, pl.LazyFrame):
        return getattr(value, "ply_table", None) or Table(Data(value))
    if hasattr(value, "__arrow_c_stream__"):  # a pandas or Arrow table from Python
        return as_table(as_df(value))
    raise with_hint(
        TypeError(f"a df verb expects a table, got {type(value).__name__}"), "put `df` before the value to convert it"
    )
