"""What each `mode=` of a writer does, for every store that has transactions."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import closing

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats.sinks import SpooledSink, no_columns, refuse_lossy


class Transaction(ABC):
    """Changes to one table. Nothing shows until `commit`, and `close` undoes whatever wasn't committed."""

    @abstractmethod
    def columns(self) -> Mapping[str, pl.DataType] | None:
        """Waits for other writers of the table, then gives its columns. None if there is no such table."""

    @abstractmethod
    def can_hold(self, schema: pl.Schema) -> bool:
        """Whether the table, as it is defined, can take rows with these columns."""

    @abstractmethod
    def create(self, schema: pl.Schema) -> None:
        """Makes an empty table, in place of any that is there."""

    @abstractmethod
    def clear(self) -> None:
        """Removes every row, and keeps the table's definition."""

    @abstractmethod
    def insert(self, rows: pl.LazyFrame) -> None: ...

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class TransactionSink(SpooledSink):
    mode: str  # one of its location's `modes`

    @abstractmethod
    def begin(self) -> Transaction: ...

    def load(self, rows: pl.LazyFrame) -> None:
        schema = rows.collect_schema()  # empty for `df []`, which suits any table
        with closing(self.begin()) as transaction:
            held = transaction.columns()
            if held is None:
                if not schema:
                    raise no_columns()
                transaction.create(schema)
            elif self.mode == "fail":
                raise with_hint(FileExistsError("the table exists"), 'mode="replace" or "append" writes to it anyway')
            elif self.mode == "append":
                by_case = {name.casefold(): name for name in held}
                rows = rows.rename({name: by_case.get(name.casefold(), name) for name in schema if name not in held})
                refuse_lossy(rows.collect_schema(), held)
            elif not schema or transaction.can_hold(schema):
                transaction.clear()
            else:
                transaction.create(schema)
            if schema:
                transaction.insert(rows)
            transaction.commit()
