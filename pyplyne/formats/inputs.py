"""What the readers of files share: finding the files, and the options that every format takes."""

import os
import shutil
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import polars as pl

from pyplyne.context import observer
from pyplyne.diagnostics import did_you_mean
from pyplyne.formats.absence import NotThere, may_be_missing
from pyplyne.formats.errors import bad_file, naming
from pyplyne.formats.partitions import partition_texts, partition_values
from pyplyne.plan.operations import column
from pyplyne.plan.protocols import TableSource
from pyplyne.secrets import without_credentials
from pyplyne.stores import findings, paths
from pyplyne.stores.copies import copy_of
from pyplyne.stores.locations import BucketPath, FileLocation, StorageOptions, WebAddress, file_location
from pyplyne.stores.outputs import LaterOutputs, files_to_read, later_outputs
from pyplyne.stores.preview import as_written
from pyplyne.stores.preview_reads import as_previewed
from pyplyne.stores.staging import clear_leftovers

T = TypeVar("T")
COMMON_OPTIONS = {
    *(
        "exclude",
        "missing",
        "storage_options",
        "headers",
        "columns",
        "n_rows",
        "row_index_name",
        "row_index_offset",
        "include_file_paths",
    ),
    *("hive_partitioning", "hive_schema"),
    *("glob", "low_memory", "rechunk", "cache"),  # these change no result
}
_NOT_IN_RECIPE = ("exclude", "missing", "storage_options", "headers")


class InputFile(NamedTuple):
    name: str  # for messages
    path: str  # where Polars finds it
    is_local: bool = True


def find_inputs(path: object, options: dict[str, Any], download: bool = True) -> list[InputFile]:
    exclude = options.get("exclude") or []
    exclude = [exclude] if isinstance(exclude, str | os.PathLike) else list(exclude)
    exclude += [options["rejects"]] if options.get("rejects") else []
    locations = [as_previewed(file_location(each, options.get("storage_options"))) for each in _each_path(path)]
    later, found, optional = later_outputs(), list[InputFile](), may_be_missing(options)
    for location in locations:
        if isinstance(location, WebAddress):
            found += _downloaded(location.name, options.get("headers"), optional)
            continue
        inputs = {each.name: each for each in _inputs(location, exclude, later, download, optional)}
        names = later.without_listed(location, list(inputs), locations) if location.is_many else inputs
        found += (inputs[name] for name in names)
    if optional and not found:
        raise NotThere
    return found


def _downloaded(url: str, headers: object, optional: bool) -> list[InputFile]:
    from pyplyne.stores.web import NotFound, download

    with naming("read", url), suppress(*[NotFound] * optional):  # its name can become a column, and so reach an output
        copy = copy_of(url, f"download with {headers}", partial(download, url, headers), object())
        return [InputFile(without_credentials(url), copy, False)]
    return []


def _each_path(path: object) -> list[object]:
    return [inner for each in path for inner in _each_path(each)] if isinstance(path, list | tuple) and path else [path]


def _inputs(
    location: FileLocation, exclude: paths.Exclude, later: LaterOutputs, download: bool, optional: bool
) -> list[InputFile]:
    def listed() -> list[str]:
        return files_to_read(location, exclude, later, optional)

    name = location.name
    if isinstance(location, BucketPath):
        with naming("read", name):
            urls = listed()
            return [InputFile(url, location.bucket.fetch(url) if download else url, False) for url in urls]
    if not os.path.exists(as_written(name)):
        clear_leftovers(*os.path.split(os.path.realpath(name)))
    files = observer.get().input_files(name, listed)
    wanted = [name] if name in files else paths.without_excluded(list(files), exclude)
    places = zip(wanted, paths.absolute(wanted), strict=True)
    return [InputFile(file, backup, False) if (backup := files[file]) else _local(file, path) for file, path in places]


def driver_options(path: object, options: dict[str, Any]) -> StorageOptions:
    """The `storage_options` with which Polars scans these files in place."""
    locations = (file_location(each, options.get("storage_options")) for each in _each_path(path))
    return next((each.driver_options for each in locations if isinstance(each, BucketPath)), None)


def _local(file: str, path: str) -> InputFile:
    if (stand_in := as_written(file)) != file:
        return InputFile(file, stand_in, False)
    if os.path.isfile(file):
        return InputFile(file, path)
    with naming("read", file):  # a pipe, such as /dev/stdin, can be read only once
        return InputFile(file, copy_of(file, "download", partial(_save_stream, file), "once"), False)


def _save_stream(name: str, path: str) -> None:
    with open(name, "rb") as stream, open(path, "wb") as saved:
        shutil.copyfileobj(stream, saved)


def of_each_input(inputs: Sequence[InputFile], recipe: str, find: Callable[[InputFile], T]) -> list[T]:
    """Small JSON data that depends only on a file's contents and the recipe, and so needn't be found again."""

    def compute(position: int) -> T:
        with naming("read", inputs[position].name):
            return find(inputs[position])

    are_local = all(found.is_local for found in inputs)
    each = findings.remembered_of_each if are_local else findings.compute_each
    return each([found.path for found in inputs], recipe, compute)


def names_of(paths: pl.Expr, scanned: Sequence[str], inputs: Sequence[InputFile]) -> pl.Expr:
    """Turns the paths that Polars was given into the files' names. Most differ only by one start."""
    names = [found.name for found in inputs]
    cut, start = len(os.path.commonprefix(list(scanned))), os.path.commonprefix(names)  # noqa: RUF071
    if all(path[cut:] == name[len(start) :] for path, name in zip(scanned, names, strict=True)):
        return pl.lit(start) + paths.str.slice(cut)
    return paths.replace_strict(dict(zip(scanned, names, strict=True)), return_dtype=pl.String)


def spellings_by_file(headers: Iterable[Sequence[str]]) -> list[dict[str, str]]:
    """For each file, its own spelling of each column. The first file's spelling stands for those in another case."""
    first: dict[str, str] = {}
    known: set[str] = set()
    result = []
    for names in headers:
        own, taken = {}, set(names)
        for name in names:
            earlier = first.get(name.casefold(), name)
            shared = name if name in known or earlier in taken else earlier
            first.setdefault(name.casefold(), name)
            known.add(shared)
            taken.add(shared)
            own[shared] = name
        result.append(own)
    return result


class FileSet(TableSource):
    """The files of one reader's call, as one table."""

    def __init__(self, path: object, inputs: list[InputFile], options: dict[str, Any]) -> None:
        self.label = ", ".join(map(str, path)) if isinstance(path, list | tuple) else str(path)
        self.inputs = inputs
        self.options = options
        self.files = tuple(found.path for found in inputs) if all(found.is_local for found in inputs) else ()
        self.splits = bool(self.files) and options.get("n_rows") is None and not options.get("row_index_name")
        self.names = {found.path: found.name for found in inputs}
        self._key_texts = partition_texts(path, list(self.names.values()), options.get("hive_partitioning"))
        self._key_types: dict[str, pl.DataType] = {}
        self._key_values: dict[str, dict[str, Any]] = {}  # by file, for the keys that it doesn't hold itself

    @abstractmethod
    def scan_files(self, inputs: list[InputFile], columns: list[str]) -> pl.LazyFrame:
        """These columns of the data, and the column of `include_file_paths`."""

    def holds(self, found: InputFile, name: str) -> bool:
        """Whether this file has one of the columns that were given to `set_schema`."""
        return True

    def rows_of(self, found: InputFile) -> int | None:
        """As `known_rows`, for one file."""
        return None

    def known_rows(self) -> int | None:
        total, limit = 0, self.options.get("n_rows")
        for found in self.inputs:
            if (rows := self.rows_of(found)) is None:
                return None
            total += rows
        return min(total, limit) if isinstance(limit, int) else total

    def _find_keys(self, data: dict[str, pl.DataType]) -> None:
        """A `key=value` folder gives its column to the files that lack it."""
        self._key_types, self._key_values = {}, {}
        types = {**(self.options.get("hive_schema") or {}), **data}
        for key, texts in self._key_texts.items():
            lacking = {found.path for found in self.inputs if key not in data or not self.holds(found, key)}
            if own := {file: text for file, text in zip(self.names, texts, strict=True) if file in lacking}:
                with naming("read", f"the folders {key}= of {self.label}"):
                    values = partition_values(key, list(own.values()), types)
                self._key_types[key] = values.dtype
                for file, value in zip(own, values, strict=True):
                    self._key_values.setdefault(file, {})[key] = value

    def set_schema(self, stored: dict[str, pl.DataType]) -> None:
        self._find_keys(stored)
        data = stored | self._key_types
        chosen = self.options.get("columns") or list(data)
        chosen = [chosen] if isinstance(chosen, str) else chosen
        names = [list(data)[name] if isinstance(name, int) else self.find_column(name, data) for name in chosen]
        self.data_schema = {name: data[name] for name in names if name in stored}
        index, origin = self.options.get("row_index_name"), self.options.get("include_file_paths")
        if clash := next((name for name in (index, origin) if name in names), None):
            raise bad_file(self.label, f"it has a column {clash} already", "give the new column another name")
        types = {name: data[name] for name in names}
        self.schema = pl.Schema(
            ({index: pl.Int64()} if index else {}) | types | ({origin: pl.String()} if origin else {})
        )

    def find_column(self, name: str, known: Collection[str]) -> str:
        """The column that an option names, which may differ in case."""
        alike = [name] if name in known else [each for each in known if each.casefold() == str(name).casefold()]
        if len(alike) != 1:
            raise bad_file(self.label, f"there is no column {name}", did_you_mean(str(name), known))
        return alike[0]

    def scan(self, columns: Collection[str]) -> pl.LazyFrame:
        return self.scan_some(self.inputs, columns)

    def scan_some(self, inputs: list[InputFile], columns: Collection[str]) -> pl.LazyFrame:
        columns = set(columns)
        with naming("read", self.label):
            frame = self._scan_with_keys(inputs, columns)
        if (limit := self.options.get("n_rows")) is not None:
            frame = frame.head(limit)
        if index := self.options.get("row_index_name"):
            frame = frame.with_row_index(index, self.options.get("row_index_offset", 0)).cast({index: pl.Int64})
        names = [name for name in self.schema if name in columns]
        if not self.schema:  # its rows still count
            return frame.drop("row", strict=False)
        return frame.select(map(column, names)) if names else frame

    def _scan_with_keys(self, inputs: list[InputFile], columns: set[str]) -> pl.LazyFrame:
        stored = [name for name in self.data_schema if name in columns]
        if columns.isdisjoint(self._key_types):
            return self.scan_files(inputs, stored)

        def keys_of(found: InputFile) -> dict[str, Any]:
            return {key: value for key, value in self._key_values.get(found.path, {}).items() if key in columns}

        return pl.concat(
            self.scan_files(list(alike), stored).with_columns(
                pl.lit(value, self._key_types[key]).alias(key) for key, value in keys.items()
            )
            for keys, alike in groupby(inputs, keys_of)
        )

    def with_cells(self, frame: pl.LazyFrame, cells: dict[str, pl.Expr], found: InputFile | pl.Expr) -> pl.LazyFrame:
        """Just these columns, with as many rows as `frame` even if each is a constant. `found` is each row's file."""
        if origin := self.options.get("include_file_paths"):
            cells = {**cells, origin: pl.lit(found.name) if isinstance(found, InputFile) else found}
        cells = cells or {"row": pl.lit(True)}
        return frame.with_columns(cell.alias(name) for name, cell in cells.items()).select(map(column, cells))

    def part(self, start: int, stop: int) -> TableSource | None:
        return _Part(self, self.inputs[start:stop]) if self.splits else None

    def recipe(self, file: str) -> str:
        options = {name: value for name, value in self.options.items() if name not in _NOT_IN_RECIPE}
        return f"{type(self).__name__}{self.schema}{sorted(options.items())}{self.own_recipe(file)}"

    def own_recipe(self, file: str) -> str:
        """The part of it that comes from the file's name."""
        return f"{self.names.get(file) if 'include_file_paths' in self.options else ''}{self._key_values.get(file, '')}"


class _Part(TableSource):
    """Some of a source's files, for the length of one pass."""

    def __init__(self, source: FileSet, inputs: list[InputFile]) -> None:
        self.source, self.inputs = source, inputs
        self.label, self.schema, self.parses_text = source.label, source.schema, source.parses_text
        self.files = tuple(found.path for found in inputs)

    def scan(self, columns: Collection[str]) -> pl.LazyFrame:
        return self.source.scan_some(self.inputs, columns)
