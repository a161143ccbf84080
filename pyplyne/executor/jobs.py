"""The things that a pass has to get done, each with one query."""

import polars as pl

from pyplyne.context import current_site, observer
from pyplyne.executor.spilling import Spill
from pyplyne.plan import thresholds
from pyplyne.plan.frames import Frame, with_notations
from pyplyne.plan.lowering import Root
from pyplyne.plan.polars_internals import discard_rows
from pyplyne.plan.properties import size_of
from pyplyne.plan.protocols import TableSink
from pyplyne.plan.provenance import notations_of
from pyplyne.plan.table import Table
from pyplyne.stores.locations import LocalPath, Stream
from pyplyne.stores.preview import withholds


class Job:
    label = "compute"
    is_optional = False  # only the cache would have a use for what it gives
    is_spared = False  # there is nothing to finish, as what an earlier run did stands

    def __init__(self, table: Table, owner: object) -> None:
        self.table = table
        self.owner = owner  # whatever the runner uses for the statement that asked
        self.site = table.site
        self.done = False
        self.error: BaseException | None = None

    def root(self) -> Root:
        return Root.whole(self.table)

    def query(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        return frame

    def finish(self, result: pl.DataFrame) -> None:
        """Called in program order, once the whole pass has run."""

    def _hold(self, frame: Frame, backing: object = None) -> None:
        self.table.hold(with_notations(frame, notations_of(self.table, self.table.schema)), backing)

    def abandon(self) -> None:
        """Clears away whatever `query` left that `finish` hasn't used."""

    def explain(self, error: BaseException) -> BaseException:
        """For a failure of `query` itself, rather than of the plan."""
        return error


class Collect(Job):
    def finish(self, result: pl.DataFrame) -> None:
        self._hold(result)


class Drain(Job):
    """For a table that nothing reads, whose errors must still show."""

    def query(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        return discard_rows(frame)


class Pin(Job):
    """Computes a table whose input may be about to change. A large one waits on disk."""

    label = "keep its rows"
    spill: Spill | None = None

    def query(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        self.spill = Spill() if size_of(self.table) > thresholds.spill_bytes() else None
        return self.spill.sink(frame) if self.spill else frame

    def finish(self, result: pl.DataFrame) -> None:
        if self.table.rows is not None:  # another job of the pass has collected it
            return None
        return self._hold(self.spill.scan(), self.spill) if self.spill else self._hold(result)

    def abandon(self) -> None:
        if self.spill:
            self.spill.file.close()


class Check(Job):
    """One guard of a verb's result. It is looked up late, since the verb may be called again before the pass."""

    label = "check"

    def __init__(self, table: Table, owner: object, position: int) -> None:
        super().__init__(table, owner)
        self.position = position
        self.judged = False
        self.probe: pl.DataFrame | None = None
        self.failure: Exception | None = None  # where it was judged ahead of its turn

    def root(self) -> Root:
        return Root.whole(self.table.guards[self.position][1])

    def finish(self, result: pl.DataFrame) -> None:
        if self.failure:
            raise self.failure
        if not self.judged:
            self.judged, self.probe = True, result
            self.table.guards[self.position][0].judge(result)


class Publish(Job):
    def __init__(self, table: Table, owner: object, sink: TableSink) -> None:
        super().__init__(table, owner)
        self.sink, self.label = sink, f"write {sink.label}"
        self.site = current_site()
        self.new_rows: Root | None = None  # where the sink has the others already

    def root(self) -> Root:
        return self.new_rows or super().root()

    def query(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        return self.sink.query(frame)

    def finish(self, result: pl.DataFrame) -> None:
        self.sink.stage(result)
        is_local = isinstance(self.sink.location, LocalPath | Stream)
        if not (is_local and self.sink.stages_whole) and withholds(self.sink.location):  # or else `Staged` asks
            self.sink.rehearse()
            return
        if not is_local:
            observer.get().committing(self.sink.location)
        self.sink.publish()
        if not is_local:
            observer.get().committed(self.sink.location)

    def abandon(self) -> None:
        self.sink.discard()

    def explain(self, error: BaseException) -> BaseException:
        cause = str(error).partition("\n")[0]
        return (OSError if isinstance(error, OSError) else ValueError)(f"can't write {self.sink.label}: {cause}")
