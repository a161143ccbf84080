"""The verb that changes a database by SQL."""

from pyplyne.executor import io
from pyplyne.formats.databases.statements import StatementSink


def execute(sql: str, uri: str, params: object = None) -> None:
    io.change(StatementSink(sql, uri, params), {"sql": sql, "params": repr(params)})
