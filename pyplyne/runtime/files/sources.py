"""Opens what a reader names."""

from importlib import import_module
from typing import Any

from pyplyne.runtime.files.protocols import TableSource
from pyplyne.secrets import remember_options

_OPENERS = {
    "read_csv": "delimited:CsvSource",
    "read_excel": "excel_reading:ExcelSource",
    "read_json": "records:open_json",
    "read_jsonl": "records:open_jsonl",
    "read_parquet": "columnar:open_parquet",
    "read_ipc": "columnar:open_ipc",
    "read_delta": "delta:DeltaSource",
    "read_database": "database:DatabaseSource",
}


def open_source(verb: str, *arguments: Any, **options: Any) -> TableSource:
    """Prints nothing and writes no output, so a static check may call it. A run then calls `report`."""
    remember_options(options.get("storage_options"))
    module, _, name = _OPENERS[verb].partition(":")
    source: TableSource = getattr(import_module(f"pyplyne.runtime.files.{module}"), name)(*arguments, **options)
    return source
