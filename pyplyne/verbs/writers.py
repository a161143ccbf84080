"""The verbs that write. Each passes its input on."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.executor import io
from pyplyne.formats.errors import refuse_unknown
from pyplyne.formats.records.writing import fit_for_json, write_json_array
from pyplyne.formats.sinks import FileSink, PartitionSink
from pyplyne.formats.transaction_sink import TransactionSink
from pyplyne.plan.frames import as_table
from pyplyne.plan.protocols import TableSink
from pyplyne.plan.table import Table
from pyplyne.secrets import remember_options
from pyplyne.stores import appends
from pyplyne.stores.locations import DatabaseTable, DeltaFolder, file_location
from pyplyne.verbs import loads

_SET_BY_US = {"self", "path", "workbook", "lazy", "mkdir", "check_extension", "engine", "optimizations"}


def write_csv(subject: object, path: object, **options: Any) -> object:
    from pyplyne.formats.delimited.writing import CsvWriter

    _check_options("write_csv", options, pl.LazyFrame.sink_csv)
    storage_options = options.pop("storage_options", None)
    writer = CsvWriter(_with_compression(path, options))
    return _write(subject, FileSink(path, storage_options, sink=writer.sink, write=writer.finish), "csv", options)


def write_jsonl(subject: object, path: object, **options: Any) -> object:
    sink = _streamed("write_jsonl", pl.LazyFrame.sink_ndjson, path, options, compresses_by_name=True, fit=fit_for_json)
    return _write(subject, sink, "jsonl", options)


def write_ipc(subject: object, path: object, **options: Any) -> object:
    return _write(subject, _streamed("write_ipc", pl.LazyFrame.sink_ipc, path, options), "ipc", options)


def write_parquet(subject: object, path: object, partition_by: object = None, **options: Any) -> object:
    keys = loads.column_names(subject, partition_by, "partition_by")
    ours: dict[str, Any] = {name: options.pop(name) for name in ("replace_where", "add_columns") if name in options}
    if ours.get("replace_where") is not None and not keys:
        raise with_hint(ValueError("replace_where= replaces partitions of a folder"), "add partition_by=")
    if not keys:
        return _write(subject, _streamed("write_parquet", pl.LazyFrame.sink_parquet, path, options), "parquet", options)
    _check_options("write_parquet", options, pl.LazyFrame.sink_parquet, "replace_where", "add_columns")
    storage_options = options.pop("storage_options", None)
    described = {"partition_by": keys, **options}
    if ours.get("replace_where") is None:
        return _write(subject, PartitionSink(path, storage_options, keys, options), "parquet", described)
    from pyplyne.formats.partition_slices import SliceSink

    def sink(table: Table) -> TransactionSink:
        load = loads.load_of(table, file_location(path), "replace", ours)
        return SliceSink(path, storage_options, keys, load, options)

    return _commit(subject, sink, {"format": "parquet", **described})


def write_json(subject: object, path: object, **options: Any) -> object:
    refuse_unknown("write_json", options, ["storage_options"])
    return _write(subject, FileSink(path, **options, write=write_json_array), "json", {})


def write_excel(subject: object, path: object, sheet: str | None = None, **options: Any) -> object:
    from pyplyne.formats.excel.writing import WorkbookSink

    storage_options = options.pop("storage_options", None)
    _check_options("write_excel", options, pl.DataFrame.write_excel, "sheet")
    options = {"worksheet": sheet, **options}
    sink = WorkbookSink(path, storage_options, options)
    return _write(subject, sink, "excel", options)


def write_delta(
    subject: object, path: object, mode: str = "replace", partition_by: object = None, **options: Any
) -> object:
    from pyplyne.formats.delta import DeltaSink

    known = ["mode", "partition_by", "storage_options", "delta_write_options", *loads.OPTIONS]
    refuse_unknown("write_delta", options, known)
    remember_options(options.get("storage_options"))
    location = DeltaFolder(path, options.get("storage_options"))
    keys, passed_on = (
        loads.column_names(subject, partition_by, "partition_by"),
        options.get("delta_write_options") or {},
    )
    return _commit(
        subject,
        lambda rows: DeltaSink(location, loads.load_of(rows, location, mode, options), keys, passed_on),
        {"format": "delta", "partition_by": keys or None, **passed_on, "storage_options": None},
    )


def write_database(subject: object, table: str, uri: str, mode: str = "replace", **options: Any) -> object:
    from pyplyne.formats.databases.sink import DatabaseSink

    refuse_unknown("write_database", options, ["mode", "remake", *loads.OPTIONS])
    location = DatabaseTable(str(uri))
    return _commit(subject, lambda rows: DatabaseSink(table, uri, loads.load_of(rows, location, mode, options)), {})


def _commit(subject: object, make_sink: Callable[[Table], TransactionSink], arguments: Mapping[str, object]) -> object:
    table, result = _table_of(subject)
    sink = make_sink(table)
    sink.arguments = arguments
    if sink.load.mode == "append" and appends.guards:
        sink.commit = appends.guards[-1](sink.location.identity, sink.label)
        if sink.commit is None:  # a backfill has made it already
            return result
    io.write(table, sink)
    return result


def _write(subject: object, sink: TableSink, format: str, options: Mapping[str, object]) -> object:
    sink.arguments = {"format": format, **options}
    table, result = _table_of(subject)
    io.write(table, sink)
    return result


def _table_of(subject: object) -> tuple[Table, object]:
    """What to write, and what to pass on."""
    if isinstance(subject, Table | pl.DataFrame | pl.LazyFrame):
        table = as_table(subject)
        return table, table
    from pyplyne.plan.conversion import as_df

    rows = list(subject) if isinstance(subject, Iterator) else subject
    return as_table(as_df(rows)), rows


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
