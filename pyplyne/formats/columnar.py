"""Parquet and Arrow IPC, whose files know their own types."""

import inspect
import os
from collections.abc import Callable
from itertools import groupby
from typing import Any

import polars as pl

from pyplyne.formats.errors import bad_file, naming, refuse_unknown
from pyplyne.formats.inputs import COMMON_OPTIONS, FileSet, InputFile, find_inputs, spellings_by_file
from pyplyne.formats.magic import refuse_other_format
from pyplyne.plan.operations import column
from pyplyne.plan.polars_internals import batches
from pyplyne.stores.findings import in_memory


def open_parquet(path: object, **options: Any) -> "ColumnarSource":
    return ColumnarSource("read_parquet", pl.scan_parquet, path, options)


def open_ipc(path: object, **options: Any) -> "ColumnarSource":
    return ColumnarSource("read_ipc", pl.scan_ipc, path, options)


class ColumnarSource(FileSet):
    def __init__(self, verb: str, scanner: Callable[..., pl.LazyFrame], path: object, options: dict[str, Any]) -> None:
        if options:
            refuse_unknown(verb, options, COMMON_OPTIONS | set(inspect.signature(scanner).parameters))
        super().__init__(path, find_inputs(path, options, download=False), options)
        self.verb, self.scanner = verb, scanner
        ours = COMMON_OPTIONS - {"storage_options", "low_memory"}
        self.passed_on = {name: value for name, value in options.items() if name not in ours}
        self.schemas = {found.path: self._schema_of(found) for found in self.inputs}
        spellings = spellings_by_file(schema.names() for schema in self.schemas.values())
        self.spellings = dict(zip(self.schemas, spellings, strict=True))
        self.set_schema(self._common_types())

    def holds(self, found: InputFile, name: str) -> bool:
        return name in self.spellings[found.path]

    def _scan(self, inputs: list[InputFile]) -> pl.LazyFrame:
        return self.scanner([found.path for found in inputs], glob=False, hive_partitioning=False, **self.passed_on)

    def _schema_of(self, found: InputFile) -> pl.Schema:
        def read() -> pl.Schema:
            try:
                return self._scan([found]).collect_schema()
            except pl.exceptions.PolarsError as error:
                if not os.path.exists(found.path):
                    raise
                refuse_other_format(found, self.verb)
                cause = str(error).partition("\n")[0]
                raise bad_file(found.name, f"it is cut off, damaged or in another format ({cause})") from None

        with naming("read", found.name):
            return in_memory(found.path, self.verb, read) if found.is_local and not self.passed_on else read()

    def _common_types(self) -> dict[str, pl.DataType]:
        types: dict[str, pl.DataType] = {}
        for found in self.inputs:
            for name, own in self.spellings[found.path].items():
                dtype = self.schemas[found.path][own]
                if types.setdefault(name, dtype) != dtype:
                    types[name] = _wider(found, name, types[name], dtype)
        return types

    def scan_files(self, inputs: list[InputFile], columns: list[str]) -> pl.LazyFrame:
        def likeness(found: InputFile) -> object:
            return self.schemas[found.path], self.options.get("include_file_paths") and found.name

        frames = []
        for _, alike in groupby(inputs, likeness):
            first, *rest = alike
            own = self.spellings[first.path]
            frame, stored = self._scan([first, *rest]), self.schemas[first.path]
            as_stored = columns and all(stored.get(name) == self.data_schema[name] for name in columns)
            if as_stored and "include_file_paths" not in self.options:
                frames.append(frame.select(map(column, columns)))
                continue
            cells = {
                name: (column(own[name]) if name in own else pl.lit(None)).cast(self.data_schema[name])
                for name in columns
            }
            frames.append(self.with_cells(frame, cells, first))
        return pl.concat(frames)

    def settle(self) -> bool:
        """The types are certain, so this only looks for a damaged file."""
        for found in self.inputs:
            with naming("read", found.name):
                for _ in batches(self._scan([found])):
                    pass
        return False

    def recipe(self, file: str) -> str:
        return f"{super().recipe(file)}{self.spellings[file]}"


def _wider(found: InputFile, name: str, first: pl.DataType, second: pl.DataType) -> pl.DataType:
    blanks = [pl.LazyFrame(schema={"x": dtype}) for dtype in (first, second)]
    try:
        if pl.Null in (first, second) or first.is_temporal() == second.is_temporal():
            return pl.concat(blanks, how="vertical_relaxed").collect_schema()["x"]
    except pl.exceptions.PolarsError:
        pass
    hint = "read the files separately, convert the column and concat them"
    raise bad_file(found.name, f"the column {name} is {second} here, but {first} in earlier files", hint)
