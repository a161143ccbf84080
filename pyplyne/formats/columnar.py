"""Parquet and Arrow IPC, whose files know their own types."""

import inspect
import os
from collections.abc import Callable
from itertools import groupby
from typing import Any
from urllib.parse import unquote

import polars as pl

from pyplyne.formats.errors import bad_file, naming, refuse_unknown
from pyplyne.formats.inputs import COMMON_OPTIONS, FileSet, InputFile, find_inputs, spellings_by_file
from pyplyne.formats.magic import refuse_other_format
from pyplyne.plan.operations import column
from pyplyne.plan.polars_internals import batches
from pyplyne.stores.findings import in_memory

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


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
        ours = COMMON_OPTIONS - {"storage_options", "low_memory"} | {"hive_partitioning", "hive_schema"}
        self.passed_on = {name: value for name, value in options.items() if name not in ours}
        self.schemas = {found.path: self._schema_of(found) for found in self.inputs}
        spellings = spellings_by_file(schema.names() for schema in self.schemas.values())
        self.spellings = dict(zip(self.schemas, spellings, strict=True))
        stored = self._common_types()
        self.keys = self._partition_keys(path)
        self.set_schema(stored | {name: values.dtype for name, values in self.keys.items() if name not in stored})
        self.positions = {found.path: position for position, found in enumerate(self.inputs)}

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

    def _partition_keys(self, path: object) -> dict[str, pl.Series]:
        """For each `key=value` folder whose key isn't in the files, its value for every file."""
        wanted = self.options.get("hive_partitioning")
        if wanted is False:
            return {}
        # Folders that the path itself names are partitions only on request.
        named = set() if wanted else set(str(path).replace(os.sep, "/").split("/"))
        folders = [found.name.replace(os.sep, "/").split("/")[:-1] for found in self.inputs]
        values = [dict(part.split("=", 1) for part in parts if "=" in part and part not in named) for parts in folders]
        keys = {}
        for key in dict.fromkeys(key for own in values for key in own):
            if any(unquote(key) not in own for own in self.spellings.values()):
                texts = [
                    unquote(own[key]) if own.get(key, _NULL_PARTITION) != _NULL_PARTITION else None for own in values
                ]
                from pyplyne.formats.cells.readings import typed_texts

                keys[unquote(key)] = typed_texts(texts, (self.options.get("hive_schema") or {}).get(unquote(key)))
        return keys

    def _values(self, found: InputFile) -> dict[str, Any]:
        return {name: values[self.positions[found.path]] for name, values in self.keys.items()}

    def scan_files(self, inputs: list[InputFile], columns: list[str]) -> pl.LazyFrame:
        def likeness(found: InputFile) -> object:
            return self.schemas[found.path], self._values(found), self.options.get("include_file_paths") and found.name

        frames = []
        for _, alike in groupby(inputs, likeness):
            first, *rest = alike
            own, values = self.spellings[first.path], self._values(first)
            frame, stored = self._scan([first, *rest]), self.schemas[first.path]
            as_stored = columns and all(stored.get(name) == self.data_schema[name] for name in columns)
            if as_stored and "include_file_paths" not in self.options:
                frames.append(frame.select(map(column, columns)))
                continue
            cells = {
                name: (column(own[name]) if name in own else pl.lit(values.get(name))).cast(self.data_schema[name])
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
        return f"{super().recipe(file)}{self.spellings[file]}{self._values(self.inputs[self.positions[file]])}"


def _wider(found: InputFile, name: str, first: pl.DataType, second: pl.DataType) -> pl.DataType:
    blanks = [pl.LazyFrame(schema={"x": dtype}) for dtype in (first, second)]
    try:
        if pl.Null in (first, second) or first.is_temporal() == second.is_temporal():
            return pl.concat(blanks, how="vertical_relaxed").collect_schema()["x"]
    except pl.exceptions.PolarsError:
        pass
    hint = "read the files separately, convert the column and concat them"
    raise bad_file(found.name, f"the column {name} is {second} here, but {first} in earlier files", hint)
