"""`missing="empty"`: a source that isn't there yet."""

from collections.abc import Collection, Mapping

import polars as pl

from pyplyne.plan.protocols import TableSource


class NotThere(Exception):
    """A source raises this only if it `may_be_missing`, and only for proven absence."""


def may_be_missing(options: Mapping[str, object]) -> bool:
    if (given := options.get("missing", "error")) not in ("error", "empty"):
        raise ValueError(f'missing= is "error" or "empty", not {given!r}')
    return given == "empty"


class AbsentSource(TableSource):
    """Like `df []`, it has no rows, and so whichever columns are asked of it."""

    is_fetched = True
    notes = ("it isn't there, so it has no rows",)

    def __init__(self, label: str) -> None:
        self.label, self.schema = label, pl.Schema()

    def scan(self, columns: Collection[str]) -> pl.LazyFrame:
        return pl.LazyFrame()
