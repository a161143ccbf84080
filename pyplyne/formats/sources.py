"""Opens what a reader names."""

from importlib import import_module
from typing import Any

from pyplyne.plan.protocols import TableSource
from pyplyne.secrets import remember_options

_OPENERS = {
    "read_csv": "delimited.source:CsvSource",
    "read_excel": "excel.reading:ExcelSource",
    "read_json": "records.source:open_json",
    "read_jsonl": "records.source:open_jsonl",
    "read_parquet": "columnar:open_parquet",
    "read_ipc": "columnar:open_ipc",
    "read_delta": "delta:DeltaSource",
    "read_database": "databases.common:DatabaseSource",
}


def open_source(verb: str, *arguments: Any, **options: Any) -> TableSource:
    """Prints nothing and writes no output, so a static check may call it. A run then calls `report`."""
    remember_options(options.get("storage_options"))
    module, _, name = _OPENERS[verb].partition(":")
    source: TableSource = getattr(import_module(f"pyplyne.formats.{module}"), name)(*arguments, **options)
    return source
