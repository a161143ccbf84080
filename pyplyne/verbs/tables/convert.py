"""Verbs that turn rows into a table, and a table into rows."""

from typing import Any

import polars as pl

from pyplyne.executor import boundary
from pyplyne.plan.conversion import as_df
from pyplyne.plan.frames import as_table
from pyplyne.plan.table import Table


def to_table(rows: Any) -> Table | pl.DataFrame | pl.LazyFrame:
    return as_df(rows)


def to_rows(table: Any) -> list[dict[str, Any]]:
    return boundary.collect(as_table(table)).to_dicts()


def collect(value: Any) -> Any:
    return boundary.collect(as_table(value)) if isinstance(value, Table | pl.LazyFrame) else value
