"""A SQL statement, as a write that has no rows."""

from contextlib import closing

import polars as pl

from pyplyne.formats.databases.source import as_params
from pyplyne.formats.databases.tables import connect, label_of
from pyplyne.formats.errors import naming
from pyplyne.plan.protocols import TableSink
from pyplyne.stores.locations import DatabaseTable


class StatementSink(TableSink):
    location: DatabaseTable

    def __init__(self, statement: str, uri: str, params: object) -> None:
        self.label, self.location, self.statement = label_of(statement, uri), DatabaseTable(uri), statement
        self.params = as_params(params)

    def query(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        return frame

    def stage(self, result: pl.DataFrame) -> None:
        pass

    def publish(self) -> None:
        with naming("execute", self.label), closing(connect(self.location, writing=True)) as database:
            database.execute(self.statement, self.params)

    def discard(self) -> None:
        pass
