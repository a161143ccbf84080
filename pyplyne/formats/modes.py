"""What each `mode=` of a writer does, for every store that has transactions."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing, suppress

import polars as pl

from pyplyne.diagnostics import did_you_mean, with_hint
from pyplyne.formats import lossless
from pyplyne.formats.errors import naming
from pyplyne.plan.protocols import TableSink
from pyplyne.stores.appends import Commit
from pyplyne.stores.copies import scratch_path
from pyplyne.stores.versions import digest


class Transaction(ABC):
    """Changes to one table. Nothing shows until `commit`, and `close` undoes whatever wasn't committed."""

    adds_columns = False  # whether rows may bring columns that the table lacks
    new_column_hint: str  # how the user can let them

    @abstractmethod
    def columns(self) -> Collection[str] | None:
        """Waits for other writers of the table, then names its columns. None if there is no such table."""

    @abstractmethod
    def attachments(self) -> Sequence[str]:
        """What `create` would lose besides the rows, such as keys, indexes and grants."""

    @abstractmethod
    def suits(self, rows: pl.LazyFrame) -> bool:
        """Whether the table's columns are the right ones for these rows, if they are to be all that it holds."""

    @abstractmethod
    def create(self, schema: Mapping[str, pl.DataType]) -> None:
        """Makes an empty table, in place of any that is there."""

    @abstractmethod
    def clear(self) -> None:
        """Removes every row and keeps the table's definition. Fails if another table would lose by it."""

    @abstractmethod
    def stored_type(self, column: str, given: pl.DataType) -> pl.DataType:
        """The type that values of the `given` type must take to go into the column."""

    @abstractmethod
    def insert(self, rows: pl.LazyFrame) -> None:
        """The rows have their stored types. Fails if the store would change a value all the same."""

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class TransactionSink(TableSink):
    """The rows wait in a scratch file until the pass has succeeded, and are then written in one transaction."""

    mode: str  # one of its location's `modes`
    remake = False  # whether "replace" is to make the table anew, whatever is attached to it
    spool: str | None = None
    commit: Commit | None = None  # a backfill's say in an append

    @abstractmethod
    def refuse_unstorable(self, schema: pl.Schema) -> None:
        """Fails for what no table of this kind could take, before any row is computed."""

    @abstractmethod
    def begin(self) -> Transaction: ...

    def query(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        self.discard()
        with naming("write", self.label):
            self.refuse_unstorable(frame.collect_schema())
            self.spool = scratch_path()
            return frame.sink_ipc(self.spool, compression="lz4", lazy=True)

    def stage(self, result: pl.DataFrame) -> None:
        pass

    def publish(self) -> None:
        assert self.spool
        with naming("write", self.label):
            rows = pl.scan_ipc(self.spool, glob=False)
            if self.commit:
                self.commit(_digest_rows(rows), lambda: self.load(rows))
            else:
                self.load(rows)
        self.discard()

    def discard(self) -> None:
        if self.spool:
            with suppress(FileNotFoundError):
                os.remove(self.spool)
            self.spool = None

    def load(self, rows: pl.LazyFrame) -> None:
        schema = rows.collect_schema()  # empty for `df []`, which suits any table
        with closing(self.begin()) as transaction:
            held = transaction.columns()
            if held is None:
                if not schema:
                    raise with_hint(
                        ValueError("a new table needs columns, and there are none"), "name them with select"
                    )
                transaction.create(schema)
            elif self.mode == "fail":
                raise with_hint(FileExistsError("the table exists"), 'mode="replace" or "append" writes to it anyway')
            elif self.mode == "append":
                rows = _named_as(held, rows, transaction)
            elif schema and (self.remake or not (transaction.attachments() or transaction.suits(rows))):
                transaction.create(schema)
            else:
                rows = _named_as(held, rows, transaction, transaction.attachments())
                transaction.clear()
            if schema:
                types = {name: transaction.stored_type(name, dtype) for name, dtype in rows.collect_schema().items()}
                transaction.insert(lossless.converted(rows, types))
            transaction.commit()


def _named_as(
    held: Collection[str], rows: pl.LazyFrame, transaction: Transaction, attachments: Sequence[str] = ()
) -> pl.LazyFrame:
    """The rows with the table's spelling of their columns."""
    names, by_case = rows.collect_schema().names(), {name.casefold(): name for name in held}
    spellings = {name: by_case.get(name.casefold(), name) for name in names if name not in held}
    for name in spellings.values():
        if name not in held and not transaction.adds_columns:
            loss = f", and making it anew would lose {', '.join(attachments[:3])}" if attachments else ""
            raise with_hint(
                ValueError(f"the table has no column {name}{loss}"),
                did_you_mean(name, held) or transaction.new_column_hint,
            )
    return rows.rename(spellings)


def _digest_rows(rows: pl.LazyFrame) -> str | None:
    """The same in any order. None if there are none."""
    if not (schema := rows.collect_schema()):
        return None
    sums = (pl.struct(pl.all()).hash(seed).sum().alias(str(seed)) for seed in (1, 2))
    count, *hashes = rows.select(pl.len(), *sums).collect(engine="streaming").row(0)
    return digest(str(schema), count, hashes) if count else None
