"""A source that can be asked for only some of its rows."""

from abc import abstractmethod
from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from pyplyne.plan.conditions import Condition
from pyplyne.plan.protocols import TableSource


class SelectedRows(NamedTuple):
    rows: pl.LazyFrame
    size: float
    query: str  # for --explain


class SelectiveSource(TableSource):
    """It fetches its rows when they are first needed, and keeps them."""

    @abstractmethod
    def select(self, columns: Collection[str], condition: Condition) -> SelectedRows:
        """At least these columns and the rows that may satisfy the condition, in order and typed as in `schema`."""

    @abstractmethod
    def fetch(self) -> None:
        """Gets all of it now. That settles it."""
