"""The verbs that read."""

from collections.abc import Callable
from typing import Any

from pyplyne.executor import io
from pyplyne.formats.sources import open_source
from pyplyne.plan.protocols import TableSource
from pyplyne.plan.table import Table


def _reader(verb: str) -> Callable[..., Table]:
    def read(path: object, **options: Any) -> Table:
        def opened() -> TableSource:
            source = open_source(verb, path, **options)
            source.report()
            return source

        return io.read(path, opened)

    read.__name__ = read.__qualname__ = verb
    return read


read_csv, read_parquet, read_excel, read_json, read_jsonl, read_ipc, read_delta = map(
    _reader, ("read_csv", "read_parquet", "read_excel", "read_json", "read_jsonl", "read_ipc", "read_delta")
)


def read_database(query: str, uri: str, **options: Any) -> Table:
    return io.read(None, lambda: open_source("read_database", query, uri, **options))
