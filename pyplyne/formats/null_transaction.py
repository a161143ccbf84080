"""A store that has no table and keeps nothing, so a write to it fails only for what is wrong with the rows."""

from collections.abc import Mapping, Sequence

import polars as pl

from pyplyne.formats.transaction import Found, Transaction, distinct


class NullTransaction(Transaction):
    def columns(self) -> None:
        return None

    def attachments(self) -> Sequence[str]:
        return ()

    def suits(self, rows: pl.LazyFrame) -> bool:
        return True

    def create(self, schema: Mapping[str, pl.DataType]) -> None:
        self._empty = pl.LazyFrame(schema=schema)

    def stored_type(self, column: str, given: pl.DataType) -> pl.DataType:
        return given

    def find(self, by: Sequence[str], also: Sequence[str] = (), among: Found | None = None) -> Found:
        return distinct(self._empty, by, also, among)

    def _ignore(self, *arguments: object, **options: object) -> None:
        pass

    add_columns = clear = delete = update = insert = upsert = commit = close = _ignore
