"""The verbs that write. Each passes its input on."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.executor import io
from pyplyne.formats.errors import refuse_unknown
from pyplyne.formats.modes import TransactionSink
from pyplyne.formats.records.writing import fit_for_json, write_json_array
from pyplyne.formats.sinks import FileSink, PartitionSink
from pyplyne.plan.frames import as_table
from pyplyne.plan.protocols import TableSink
from pyplyne.plan.table import Table
from pyplyne.secrets import remember_options
from pyplyne.stores import appends
from pyplyne.stores.locations import DatabaseTable, DeltaFolder, Location

_SET_BY_US = {"self", "path", "workbook", "lazy", "mkdir", "check_extension", "engine", "optimizations"}


def write_csv(subject: object, path: object, **options: Any) -> object:
    from pyplyne.formats.delimited.writing import CsvWriter

    _check_options("write_csv", options, pl.LazyFrame.sink_csv)
    storage_options = options.pop("storage_options", None)
    writer = CsvWriter(_with_compression(path, options))
    return _write(subject, FileSink(path, storage_options, sink=writer.sink, write=writer.finish))


def write_jsonl(subject: object, path: object, **options: Any) -> object:
    sink = _streamed("write_jsonl", pl.LazyFrame.sink_ndjson, path, options, compresses_by_name=True, fit=fit_for_json)
    return _write(subject, sink)


def write_ipc(subject: object, path: object, **options: Any) -> object:
    return _write(subject, _streamed("write_ipc", pl.LazyFrame.sink_ipc, path, options))


def write_parquet(subject: object, path: object, partition_by: object = None, **options: Any) -> object:
    if not (keys := _names(partition_by)):
        return _write(subject, _streamed("write_parquet", pl.LazyFrame.sink_parquet, path, options))
    _check_options("write_parquet", options, pl.LazyFrame.sink_parquet)
    return _write(subject, PartitionSink(path, options.pop("storage_options", None), keys, options))


def write_json(subject: object, path: object, **options: Any) -> object:
    refuse_unknown("write_json", options, ["storage_options"])
    return _write(subject, FileSink(path, **options, write=write_json_array))


def write_excel(subject: object, path: object, sheet: str | None = None, **options: Any) -> object:
    from pyplyne.formats.excel.writing import write_workbook

    storage_options = options.pop("storage_options", None)
    _check_options("write_excel", options, pl.DataFrame.write_excel, "sheet")
    options = {"worksheet": sheet, **options}
    return _write(subject, FileSink(path, storage_options, write=lambda rows, to: write_workbook(rows, to, options)))


def write_delta(
    subject: object, path: object, mode: str = "replace", partition_by: object = None, **options: Any
) -> object:
    from pyplyne.formats.delta import DeltaSink

    refuse_unknown("write_delta", options, ["mode", "partition_by", "storage_options", "delta_write_options"])
    remember_options(options.get("storage_options"))
    location = DeltaFolder(path, options.get("storage_options"))
    sink = DeltaSink(location, _mode(mode, location), _names(partition_by), options.get("delta_write_options") or {})
    return _commit(subject, sink)


def write_database(
    subject: object, table: str, uri: str, mode: str = "replace", *, remake: bool = False, **options: Any
) -> object:
    from pyplyne.formats.databases.tables import DatabaseSink

    refuse_unknown("write_database", options, ["mode", "remake"])
    return _commit(subject, DatabaseSink(table, uri, _mode(mode, DatabaseTable(str(uri))), remake))


def _commit(subject: object, sink: TransactionSink) -> object:
    if sink.mode == "append" and appends.guards:
        sink.commit = appends.guards[-1](sink.location.identity, sink.label)
        if sink.commit is None:
            return _write(subject, None)
    return _write(subject, sink)


def _write(subject: object, sink: TableSink | None) -> object:
    """With no sink, it only passes its input on."""
    if isinstance(subject, Table | pl.DataFrame | pl.LazyFrame):
        return io.write(subject, sink) if sink else as_table(subject)
    from pyplyne.plan.conversion import as_df

    rows = list(subject) if isinstance(subject, Iterator) else subject
    if sink:
        io.write(as_df(rows), sink)
    return rows


def _streamed(
    verb: str,
    method: Callable[..., Any],
    path: object,
    options: dict[str, Any],
    compresses_by_name: bool = False,
    fit: Callable[[pl.LazyFrame], pl.LazyFrame] = lambda frame: frame,
) -> FileSink:
    _check_options(verb, options, method)
    storage_options = options.pop("storage_options", None)
    if compresses_by_name:
        options = _with_compression(path, options)
    return FileSink(path, storage_options, sink=lambda frame, to: method(fit(frame), to, lazy=True, **options))


def _with_compression(path: object, options: dict[str, Any]) -> dict[str, Any]:
    by_name = {"gz": "gzip", "zst": "zstd"}.get(str(path).rpartition(".")[2], "uncompressed")
    return {"compression": by_name, **options, "check_extension": False}


def _check_options(verb: str, options: Mapping[str, Any], method: Callable[..., Any], *ours: str) -> None:
    if options:
        refuse_unknown(verb, options, {*inspect.signature(method).parameters, *ours} - _SET_BY_US)


def _names(columns: object) -> list[str]:
    if isinstance(columns, list | tuple):
        return [name for each in columns for name in _names(each)]
    if columns is not None and not isinstance(columns, str):
        raise with_hint(TypeError("partition_by= takes column names"), "compute the key with mutate first")
    return [] if columns is None else [columns]


def _mode(mode: str, location: Location) -> str:
    mode = {"overwrite": "replace", "error": "fail"}.get(mode, mode)  # Polars' names for Delta
    if mode not in location.modes:
        *others, last = (f'"{each}"' for each in location.modes)
        raise ValueError(f"mode= is {', '.join(others)} or {last}, not {mode!r}")
    return mode
