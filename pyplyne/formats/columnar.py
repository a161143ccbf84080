"""Parquet and Arrow IPC, whose files know their own types."""

import inspect
import os
from collections.abc import Callable, Collection
from functools import partial
from itertools import groupby
from typing import Any

import polars as pl

from pyplyne.formats import int96
from pyplyne.formats.errors import bad_file, naming, refuse_unknown
from pyplyne.formats.inputs import COMMON_OPTIONS, FileSet, InputFile, driver_options, find_inputs, spellings_by_file
from pyplyne.formats.magic import refuse_other_format
from pyplyne.formats.widening import keeps_values, widened, wider
from pyplyne.plan.operations import column
from pyplyne.plan.polars_internals import batches
from pyplyne.stores.findings import in_memory, remembered

_SEPARATELY = "read the files separately, convert the column and concat them"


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
        ours = COMMON_OPTIONS - {"low_memory"}
        self.passed_on = {name: value for name, value in options.items() if name not in ours}
        if storage_options := driver_options(path, options):
            self.passed_on["storage_options"] = storage_options
        self.schemas = {found.path: self._schema_of(found) for found in self.inputs}
        self.coarser = {found.path: schema for found in self.inputs if (schema := self._unclamped(found))}
        self.schemas |= self.coarser
        self.proved: set[tuple[str, str]] = set()  # files and columns that widen without loss
        spellings = spellings_by_file(schema.names() for schema in self.schemas.values())
        self.spellings = dict(zip(self.schemas, spellings, strict=True))
        self.set_schema(self._common_types())

    def rows_in_metadata(self) -> int | None:
        if self.scanner is not pl.scan_parquet or not self.files or self.passed_on or "n_rows" in self.options:
            return None
        try:
            return sum(in_memory(found.path, "rows", partial(self._count_rows, found)) for found in self.inputs)
        except (pl.exceptions.PolarsError, OSError):  # the scan will say what is wrong
            return None

    def _count_rows(self, found: InputFile) -> int:
        return int(self._scan([found]).select(pl.len()).collect().item())

    def holds(self, found: InputFile, name: str) -> bool:
        return name in self.spellings[found.path]

    def _scan(self, inputs: list[InputFile], schema: pl.Schema | None = None) -> pl.LazyFrame:
        options = self.passed_on | ({"schema": schema} if schema else {})
        return self.scanner([found.path for found in inputs], glob=False, hive_partitioning=False, **options)

    def _unclamped(self, found: InputFile) -> pl.Schema | None:
        """The schema to ask for, if the file's own would change its moments."""
        schema = self.schemas[found.path]
        if self.scanner is not pl.scan_parquet or "schema" in self.passed_on or not int96.fine_columns(schema):
            return None

        def find() -> list[str]:
            return int96.clamped_columns(lambda wanted: self._scan([found], wanted), schema)

        with naming("read", found.name):
            names = remembered(found.path, "INT96", find) if found.is_local else find()
        return int96.in_microseconds(schema, names) if names else None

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
                    if (wide := wider(types[name], dtype)) is None:
                        cause = f"the column {name} is {dtype} here, but {types[name]} in earlier files"
                        raise bad_file(found.name, cause, _SEPARATELY)
                    types[name] = wide
        return types

    def scan_files(self, inputs: list[InputFile], columns: list[str]) -> pl.LazyFrame:
        def likeness(found: InputFile) -> object:
            origin = self.options.get("include_file_paths") and found.name
            return self.schemas[found.path], found.path in self.coarser, origin

        frames = []
        for _, alike in groupby(inputs, likeness):
            first, *rest = alike
            own = self.spellings[first.path]
            frame, stored = self._scan([first, *rest], self.coarser.get(first.path)), self.schemas[first.path]
            as_stored = columns and all(stored.get(name) == self.data_schema[name] for name in columns)
            if as_stored and "include_file_paths" not in self.options:
                frames.append(frame.select(map(column, columns)))
                continue
            for name in filter(own.__contains__, columns):
                for found in [first, *rest] if stored[own[name]] != self.data_schema[name] else ():
                    self._refuse_loss(found, name)
            cells = {
                name: widened(column(own[name]) if name in own else pl.lit(None), self.data_schema[name])
                for name in columns
            }
            frames.append(self.with_cells(frame, cells, first))
        return pl.concat(frames)

    def _refuse_loss(self, found: InputFile, name: str) -> None:
        own = self.spellings[found.path][name]
        narrow, wide = self.schemas[found.path][own], self.data_schema[name]
        if (found.path, name) not in self.proved:
            if not keeps_values(self._scan([found], self.coarser.get(found.path)), column(own), narrow, wide):
                cause = f"the column {name} is {narrow} here, and {wide}, which other files need, can't hold its values"
                raise bad_file(found.name, cause, _SEPARATELY)
            self.proved.add((found.path, name))

    def row_groups(self, file: str, columns: Collection[str]) -> list[tuple[int, int]]:
        import pyarrow.parquet

        if self.scanner is not pl.scan_parquet:
            return []
        try:
            metadata = pyarrow.parquet.read_metadata(file)
        except (pyarrow.ArrowException, OSError):  # the scan will say what is wrong, if anything is
            return []
        names = [self.spellings[file][name] for name in columns if name in self.spellings[file]]
        paths = (metadata.schema.column(at).path for at in range(metadata.num_columns))
        read = [at for at, path in enumerate(paths) if path in names or path.partition(".")[0] in names]

        def size(chunk: Any) -> int:
            """Encoding hides a number's size, and text has 16 bytes besides its own."""
            values, stored = chunk.num_values, chunk.total_uncompressed_size
            return int(16 * values + stored if chunk.physical_type == "BYTE_ARRAY" else 8 * values)

        groups = map(metadata.row_group, range(metadata.num_row_groups))
        return [(group.num_rows, sum(size(group.column(at)) for at in read)) for group in groups]

    def settle(self) -> bool:
        """The types are certain, so this only looks for a damaged file."""
        for found in self.inputs:
            with naming("read", found.name):
                for _ in batches(self._scan([found])):
                    pass
        return False

    def recipe(self, file: str) -> str:
        return f"{super().recipe(file)}{self.spellings[file]}"
