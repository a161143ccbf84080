"""The writer of every store that has transactions."""

import os
import random
import time
from abc import abstractmethod
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

import polars as pl

from pyplyne.formats import modes
from pyplyne.formats.errors import naming
from pyplyne.formats.null_transaction import NullTransaction
from pyplyne.formats.transaction import Overtaken, Transaction
from pyplyne.plan import thresholds
from pyplyne.plan.protocols import TableSink
from pyplyne.stores.appends import Commit
from pyplyne.stores.copies import scratch_path
from pyplyne.stores.preview import Setting
from pyplyne.stores.versions import digest

_MOST_SLICES = 500
_ATTEMPTS = 50
_pauses = random.Random()  # the program's own random numbers must not depend on other writers


class TransactionSink(TableSink):
    """The rows wait in a scratch file until the pass has succeeded, and are then written in one transaction."""

    load: modes.Load
    spool: str | None = None
    commit: Commit | None = None  # a backfill's say in an append

    @property
    def adds_rows(self) -> bool:
        return self.load.mode != "replace" or self.load.replace_where is not None

    def settings(self) -> dict[str, Setting]:
        return super().settings() | self.load.settings()

    @abstractmethod
    def refuse_unstorable(self, schema: pl.Schema) -> None:
        """Fails for what no table of this kind could take, before any row is computed."""

    @abstractmethod
    def begin(self) -> Transaction: ...

    def query(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        self.discard()
        with naming("write", self.label):
            self.load.refuse_unsuitable(frame.collect_schema())
            self.refuse_unstorable(frame.collect_schema())
            self.spool = scratch_path()
            return frame.sink_ipc(self.spool, compression="lz4", lazy=True)

    def stage(self, result: pl.DataFrame) -> None:
        pass

    def publish(self) -> None:
        assert self.spool
        with naming("write", self.label):
            rows = _in_slices(pl.scan_ipc(self.spool, glob=False))
            if self.commit:
                self.commit(_digest_rows(rows), partial(self._write, rows))
            else:
                self._write(rows)
        self.discard()

    def rehearse(self) -> None:
        assert self.spool
        rows = pl.scan_ipc(self.spool, glob=False)
        if rows.collect_schema():  # whether no columns will do depends on the store
            with naming("write", self.label):
                modes.write(NullTransaction(), rows, self.load)

    def discard(self) -> None:
        if self.spool:
            with suppress(FileNotFoundError):
                os.remove(self.spool)
            self.spool = None

    def _write(self, rows: pl.LazyFrame, committing: Callable[[bool], None] = lambda may_have: None) -> None:
        for attempt in range(_ATTEMPTS):
            with suppress(Overtaken), closing(self.begin()) as transaction:
                modes.write(transaction, rows, self.load)
                committing(True)
                try:
                    return transaction.commit()
                except Exception as error:
                    if isinstance(error, Overtaken) or self.location.local_path:  # a server's answer may be lost
                        committing(False)
                    raise
            time.sleep(_pauses.uniform(0, 0.05 * attempt))
        raise TimeoutError(f"other writers changed the table during each of {_ATTEMPTS} attempts")


def _in_slices(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Within one scan, Polars reads far ahead of a store that takes rows slowly, and holds what it has read."""
    height = rows.select(pl.len()).collect().item()
    size = max(2 * thresholds.FETCHED_ROWS, height // _MOST_SLICES)
    return pl.concat(rows.slice(start, size) for start in range(0, height, size)) if height > size else rows


def _digest_rows(rows: pl.LazyFrame) -> str | None:
    """The same in any order. None if there are none."""
    if not (schema := rows.collect_schema()):
        return None
    sums = (pl.struct(pl.all()).hash(seed).sum().alias(str(seed)) for seed in (1, 2))
    count, *hashes = rows.select(pl.len(), *sums).collect(engine="streaming").row(0)
    return digest(str(schema), count, hashes) if count else None
