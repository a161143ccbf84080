"""From a lowered expression over columns to one that reads like Polars."""

from pyplyne.emit.columns.calls import ColumnExpression
from pyplyne.emit.columns.operators import Unreadable

__all__ = ["ColumnExpression", "Unreadable"]
