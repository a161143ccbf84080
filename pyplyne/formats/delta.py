"""Delta tables, whose own log makes each write atomic."""

import dataclasses
import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats import lossless
from pyplyne.formats.absence import NotThere, may_be_missing
from pyplyne.formats.errors import bad_file, naming, refuse_unknown
from pyplyne.formats.modes import Load
from pyplyne.formats.sinks import refuse_missing_keys
from pyplyne.formats.transaction import Found, Overtaken, Transaction, distinct
from pyplyne.formats.transaction_sink import TransactionSink
from pyplyne.plan.operations import column
from pyplyne.plan.polars_internals import arrow_stream
from pyplyne.plan.protocols import TableSource
from pyplyne.secrets import remember_options
from pyplyne.stores.extras import require
from pyplyne.stores.locations import ABSENT, DeltaFolder
from pyplyne.stores.paths import missing, prove_absent

_MERGE_OPTIONS = ("writer_properties", "commit_properties", "post_commithook_properties", "session_config")


class DeltaSource(TableSource):
    """One version of the table, whatever is committed later."""

    def __init__(self, path: object, storage_options: Any = None, **options: Any) -> None:
        refuse_unknown("read_delta", options, ["version", "missing", "storage_options", "delta_table_options"])
        remember_options(storage_options)
        deltalake, location = require("deltalake", "delta"), DeltaFolder(path, storage_options)
        self.label = location.name
        with naming("read", self.label):
            is_absent = may_be_missing(options) and _holds_nothing(location)
        if is_absent:
            raise NotThere
        options.pop("missing", None)
        if location.local_path and not os.path.exists(location.local_path):
            raise missing(location.name)
        with naming("read", self.label):
            try:
                self.frame = _scan(location, **options)
                self.schema = self.frame.collect_schema()
            except deltalake.exceptions.TableNotFoundError:
                raise bad_file(self.label, "it is not a Delta table", "for plain files, try read_parquet") from None

    def scan(self, columns: Collection[str]) -> pl.LazyFrame:
        return self.frame


def _holds_nothing(location: DeltaFolder) -> bool:
    """A folder of other files isn't a missing table, but a mistake."""
    path = location.local_path
    if path and not os.path.exists(path):
        prove_absent(path)
        return True
    return not os.listdir(path) if path else location.version() == ABSENT and not location.folder.files()


class DeltaSink(TransactionSink):
    location: DeltaFolder

    def __init__(self, location: DeltaFolder, load: Load, keys: list[str], options: Mapping[str, Any]) -> None:
        require("deltalake", "delta")
        self.location, self.label, self.options = location, location.name, dict(options)
        given_keys = self.options.pop("partition_by", None) or keys
        self.keys = [given_keys] if isinstance(given_keys, str) else list(given_keys)
        schema_mode = self.options.pop("schema_mode", None)
        if schema_mode not in (None, "merge", "overwrite"):
            raise ValueError(f'schema_mode is "merge" or "overwrite", not {schema_mode!r}')
        adds = load.add_columns or schema_mode == "merge"
        self.load = load._replace(remake=schema_mode == "overwrite", add_columns=adds)
        if "mode" in options:
            raise with_hint(ValueError("delta_write_options can't set the mode"), "give mode= to write_delta itself")
        if options.get("predicate") and (load.keys or load.replace_where):
            raise with_hint(ValueError("a predicate doesn't go with on= or replace_where="), "leave it out")
        if self.load.remake and (
            options.get("predicate") or load.replace_where or load.mode not in ("replace", "fail")
        ):
            error = ValueError('schema_mode "overwrite" would change the meaning of the rows that stay')
            raise with_hint(error, "leave it out; add_columns=True adds columns")

    def refuse_unstorable(self, schema: pl.Schema) -> None:
        if schema:
            refuse_missing_keys(self.keys, schema)
        for name, dtype in schema.items():
            _new_type(name, dtype)

    def begin(self) -> Transaction:
        return DeltaTransaction(self.location, self.keys, self.options)


class _Change(NamedTuple):
    found: Found
    value: pl.Series | None  # None deletes the rows


class DeltaTransaction(Transaction):
    """Gathers what is to be one commit. There are no locks, so one that rests on what was read must be the next."""

    def __init__(self, location: DeltaFolder, keys: list[str], options: Mapping[str, Any]) -> None:
        self.deltalake, self.address = require("deltalake", "delta"), _address(location)
        self.keys, self.options = keys, {"storage_options": _driver_options(location), **options}
        self.location = location
        self.adds_columns = self.has_read = False
        self.changes: list[_Change] = []
        self.merge_keys: Sequence[str] = ()
        self.table: Any = None
        self.held: Mapping[str, pl.DataType] = {}
        self.rows = pl.LazyFrame()
        self.action: dict[str, Any] = {"mode": "append", "partition_by": keys or None}

    def columns(self) -> Collection[str] | None:
        if self.deltalake.DeltaTable.is_deltatable(self.address, self.options["storage_options"]):
            self.table = self.deltalake.DeltaTable(self.address, storage_options=self.options["storage_options"])
            self.held = pl.Schema(self.table.schema().to_arrow())
            self.rows = pl.LazyFrame(schema=self.held)
        return self.held or None

    def attachments(self) -> Sequence[str]:
        if self.options.get("predicate"):
            return ["the rows that the predicate leaves"]
        fields = self.table.schema().fields
        return [f"the rules for its column {field.name}" for field in fields if field.metadata or not field.nullable]

    def suits(self, rows: pl.LazyFrame) -> bool:
        schema = rows.collect_schema()
        if schema.names() != list(self.held) or self.keys != self.table.metadata().partition_columns:
            return False
        return all(_new_type(name, schema[name]) == self.held[name] or lossless.is_empty(rows, name) for name in schema)

    def create(self, schema: Mapping[str, pl.DataType]) -> None:
        self.held = {}
        self.action = {"mode": "overwrite", "schema_mode": "overwrite"} if self.table else {"mode": "error"}
        self.action["partition_by"] = self.keys

    def add_columns(self, schema: Mapping[str, pl.DataType]) -> None:
        if self.held:
            self.adds_columns, self.action["schema_mode"] = True, "merge"

    def find(self, by: Sequence[str], also: Sequence[str] = (), among: Found | None = None) -> Found:
        self.has_read = True
        rows = (
            _scan(self.location, version=self.table.version()) if self.held else pl.LazyFrame(schema={by[0]: pl.Null})
        )
        return distinct(rows, by, also, among)

    def delete(self, found: Found) -> None:
        self.changes.append(_Change(found, None))

    def update(self, found: Found, value: pl.Series) -> None:
        self.changes.append(_Change(found, value))

    def upsert(self, rows: pl.LazyFrame, keys: Sequence[str]) -> None:
        self.insert(rows)
        self.merge_keys, self.has_read = keys, True

    def clear(self) -> None:
        self.action["mode"] = "overwrite"

    def stored_type(self, column: str, given: pl.DataType) -> pl.DataType:
        new = _new_type(column, given)
        if column not in self.held:
            return new
        return _with_fields(self.held[column], new) if self.adds_columns else self.held[column]

    def insert(self, rows: pl.LazyFrame) -> None:
        schema = rows.collect_schema()
        keys = self.table.metadata().partition_columns if self.held else self.keys
        for position, (name, dtype) in enumerate(schema.items()):
            # The log keeps a partition's value as text, in which nothing stands for null, and bytes are garbled.
            if name in keys and dtype in (pl.String, pl.Binary):
                is_lost = pl.first() == "" if dtype == pl.String else pl.first().is_not_null()
                if (lost := rows.select(pl.nth(position)).filter(is_lost).head(1).collect()).height:
                    raise lossless.cannot_hold(name, "a partition key", lost.to_series())
        self.rows = rows

    def commit(self) -> None:
        if not (self.table or self.rows.collect_schema()):
            return
        if self.has_read or not self.table:
            properties = self.options.get("commit_properties") or self.deltalake.CommitProperties()
            self.options["commit_properties"] = dataclasses.replace(properties, max_commit_retries=0)
        version = self.table.version() if self.table else None
        try:
            self._commit()
        except self.deltalake.exceptions.DeltaError as error:
            is_conflict = isinstance(error, self.deltalake.exceptions.CommitFailedError) and self.has_read
            if is_conflict or (version is None and self.columns()):
                raise Overtaken from error
            raise

    def _commit(self) -> None:
        if self.held and (self.changes or self.merge_keys):
            self._merge()
            return
        schema = self.rows.collect_schema()
        is_idle = self.held and self.has_read and all(self.held.get(name) == dtype for name, dtype in schema.items())
        if not (is_idle and self.rows.head(1).collect().is_empty()):
            self.deltalake.write_deltalake(
                self.table or self.address, arrow_stream(self.rows), **self.action | self.options
            )

    def _merge(self) -> None:
        """Each row of the source is a new one, or else has the number of its change and the values that find it."""
        if self.keys and self.keys != self.table.metadata().partition_columns:
            raise with_hint(ValueError("the table has other partitions"), "leave out partition_by=")
        given = self.rows.collect_schema().names()
        marker = "change" + "_" * max(map(len, [*self.held, *given]))
        parts, matches = [self.rows.with_columns(pl.lit(-1).alias(marker))], []
        keys = self.merge_keys or self.changes[0].found.by
        for number, (found, _) in enumerate(self.changes):
            values = found.values.select(map(column, keys)).unique()
            parts.append(values.lazy().with_columns(pl.lit(number).alias(marker)))
        sought = pl.concat(parts[1:] or parts).select(map(column, keys)).collect()
        for key in sought:
            matches += _equalities(key, "true" if self.merge_keys else f"new.{marker} >= 0")
            if key.name in self.table.metadata().partition_columns:
                matches += _partitions(key)
        source = pl.concat(parts, how="diagonal")
        new_values = {_quoted(name): f"new.{_quoted(name)}" for name in given}
        merge = self.table.merge(
            arrow_stream(source),
            " AND ".join(matches),
            "new",
            "stored",
            merge_schema=self.adds_columns,
            **{name: value for name, value in self.options.items() if name in _MERGE_OPTIONS},
        )
        if self.merge_keys:
            merge = merge.when_matched_update(new_values)
        for number, (_, value) in enumerate(self.changes):
            if value is None:
                merge = merge.when_matched_delete(f"new.{marker} = {number}")
            else:
                merge = merge.when_matched_update({_quoted(value.name): _moment(value)}, f"new.{marker} = {number}")
        merge.when_not_matched_insert(new_values, f"new.{marker} < 0").execute()

    def close(self) -> None:
        pass


def _scan(location: DeltaFolder, **options: Any) -> pl.LazyFrame:
    if not location.local_path and re.search(r'[^!-~]|["<>`{}^]', location.name):
        require("pyarrow", "database")  # Polars' own reader would ask the bucket for the URL-encoded name
        options["use_pyarrow"] = True
    return pl.scan_delta(_address(location), storage_options=_driver_options(location), **options)


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _moment(value: pl.Series) -> str:
    """SQL for the one value, which is a date, a datetime, the text of one, or null."""
    text = value.to_frame().select(lossless.conversion(pl.first(), value.dtype, pl.String()).values).item()
    return "NULL" if text is None else f"'{text}'"


def _equalities(key: pl.Series, is_sought: str) -> list[str]:
    """SQL for a stored row to have the source's value in this column, or null as it has.

    The join hashes only on a plain `=`. It compares every pair of rows that passes that, and a slice's old and new
    rows all would, so `is_sought` is part of the equality.
    """
    stored, new = (f"{table}.{_quoted(key.name)}" for table in ("stored", "new"))
    if key.dtype.is_float():  # a NaN can have other bits than the next
        stored, new = (f"nanvl({value}, CAST('NaN' AS DOUBLE))" for value in (stored, new))
    hashed, exact = "{}", []
    if key.has_nulls():
        has_one_text = not (key.dtype.is_nested() or key.dtype.is_float() or key.dtype == pl.Binary)
        hashed = "coalesce(CAST({} AS STRING), '')" if has_one_text else "({} IS NULL)"
        exact = [f"({stored} IS NOT DISTINCT FROM {new})"]
    return [f"{hashed.format(stored)} = CASE WHEN {is_sought} THEN {hashed.format(new)} END", *exact]


def _partitions(key: pl.Series) -> list[str]:
    """A condition that spares the merge the other partitions, where the values are plain enough to spell out."""
    values = key.unique()
    if not (0 < len(values) <= 1000 and (key.dtype.is_integer() or key.dtype in (pl.Date, pl.String))):
        return []
    texts = values.cast(pl.String)
    if texts.has_nulls() or not texts.str.contains(r"^[\w-]+$").all():
        return []
    mark = "" if key.dtype.is_integer() else "'"
    return [f"stored.{_quoted(key.name)} IN ({', '.join(mark + text + mark for text in texts)})"]


def _address(location: DeltaFolder) -> str:
    """deltalake reads a path as a URL, in which some characters fail and others lead to a different table."""
    path = os.path.realpath(location.local_path) if location.local_path else location.name
    if found := re.search(r"[][|]" if location.local_path else r"[][|#?%\\]", path):
        raise with_hint(ValueError(f"the path of a Delta table can't hold {found[0]}"), "give the folder another name")
    return path


def _driver_options(location: DeltaFolder) -> dict[str, Any] | None:
    return dict(location.driver_options) if location.driver_options else None


def _new_type(name: str, dtype: Any) -> pl.DataType:
    """Delta has no unsigned, categorical or null columns, and its times are microseconds in UTC."""
    if dtype in (pl.Time, pl.Duration, pl.Object):
        raise with_hint(TypeError(f"the column {name} holds {dtype}, which Delta has no type for"), "convert it first")
    if isinstance(dtype, pl.List | pl.Array):
        return pl.List(_new_type(name, dtype.inner))
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _new_type(name, field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.Datetime):
        return pl.Datetime("us", dtype.time_zone and "UTC")
    if isinstance(dtype, pl.Categorical | pl.Enum | pl.Null):
        return pl.String()
    if dtype.is_unsigned_integer() or dtype == pl.Int128:
        return pl.Int64()
    return pl.Float32() if dtype == pl.Float16 else dtype


def _with_fields(held: Any, new: Any) -> Any:
    """The stored type, with any fields that only the new one has."""
    if isinstance(held, pl.List) and isinstance(new, pl.List):
        return pl.List(_with_fields(held.inner, new.inner))
    if isinstance(held, pl.Struct) and isinstance(new, pl.Struct):
        fields, added = held.to_schema(), new.to_schema()
        return pl.Struct(
            {name: _with_fields(fields.get(name, added.get(name)), added.get(name)) for name in {**fields, **added}}
        )
    return held
