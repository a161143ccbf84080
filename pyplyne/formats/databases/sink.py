"""Writing a table, whichever the database."""

from typing import Any

import polars as pl

from pyplyne.formats.databases.duckdb.writing import DuckTransaction
from pyplyne.formats.databases.postgres.writing import PostgresTransaction
from pyplyne.formats.databases.sqlite.writing import SqliteTransaction
from pyplyne.formats.databases.tables import connect, label_of
from pyplyne.formats.databases.transaction import SqlTransaction
from pyplyne.formats.modes import Load
from pyplyne.formats.transaction import Transaction
from pyplyne.formats.transaction_sink import TransactionSink
from pyplyne.stores.locations import DatabaseTable

_TRANSACTIONS: dict[str, type[SqlTransaction[Any]]] = {
    "sqlite": SqliteTransaction,
    "postgresql": PostgresTransaction,
    "duckdb": DuckTransaction,
}


class DatabaseSink(TransactionSink):
    location: DatabaseTable

    def __init__(self, table: str, uri: str, load: Load) -> None:
        self.label = label_of(table, uri)
        self.location, self.table, self.load = DatabaseTable(uri, table), table, load

    def refuse_unstorable(self, schema: pl.Schema) -> None:
        for name, dtype in schema.items():
            _TRANSACTIONS.get(self.location.engine, SqlTransaction).new_type(name, dtype)

    def begin(self) -> Transaction:
        database = connect(self.location, writing=True)
        return _TRANSACTIONS[self.location.engine](database, self.table)
