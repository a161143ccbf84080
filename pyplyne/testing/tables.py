"""A test's tables, from CSV text or a file."""

import csv
import io
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats.cells.readings import typed_texts
from pyplyne.formats.cells.totals import starts_like_total
from pyplyne.formats.sources import open_source
from pyplyne.plan.conversion import series
from pyplyne.plan.dtypes import MAX_DIGITS
from pyplyne.plan.frames import with_notations
from pyplyne.plan.notations import NumberNotation
from pyplyne.stores.copies import copy_of

_READERS = {
    **{".csv": "read_csv", ".tsv": "read_csv", ".parquet": "read_parquet", ".json": "read_json"},
    **dict.fromkeys((".xlsx", ".xls", ".xlsb", ".ods"), "read_excel"),
    **dict.fromkeys((".jsonl", ".ndjson"), "read_jsonl"),
    **dict.fromkeys((".ipc", ".arrow", ".feather"), "read_ipc"),
}
_TEXT_READERS = ("read_csv", "read_excel")
_DIGITS = re.compile(r"0|-?[1-9][0-9]{0,14}")
_MISFITS = (ValueError, TypeError, pl.exceptions.PolarsError)

Types = Mapping[str, pl.DataType]


class Fixture:
    """Raises ValueError or OSError for what can't be read."""

    def __init__(self, text: str, folder: str, keeps_footer: bool = False) -> None:
        """A path starts at the project's root, or else at `folder`. `keeps_footer` is for a CSV file."""
        self._text, self._verb, self._options = "", "read_csv", dict[str, object]()
        suffix = os.path.splitext(text.lower().removesuffix(".gz").removesuffix(".zst"))[1]
        if "\n" not in text and (suffix in _READERS or os.path.isfile(text)):
            self._path = text if os.path.exists(text) else os.path.join(folder, text)
            if not os.path.exists(self._path):
                raise with_hint(ValueError(f"there is no file {text}"), "paths start at the project's root")
            self._verb = _READERS.get(suffix, self._verb)
            self._options = {"skip_footer": 0} if keeps_footer and self._verb == "read_csv" else {}
            self.columns: list[str] = open_source(self._verb, self._path, **self._options).schema.names()
        else:
            self._text = _tidied(text)
            self.columns = _header(self._text)
            self._options = {"separator": ",", "has_header": True, "new_columns": self.columns, "skip_footer": 0}
            if starts_like_total(self._text.partition("\n")[2].lstrip(",")):
                self._options["skip_rows_after_header"] = 0

    def as_given(self, types: Types) -> pl.DataFrame:
        """As a reader would give it. Columns that `types` leaves out are typed by their values."""
        types = {name: dtype for name, dtype in types.items() if name in self.columns}
        if (plain := self._plain(types)) is not None:
            return plain
        is_text = self._verb in _TEXT_READERS
        overrides = {name: pl.String() if dtype.is_nested() else dtype for name, dtype in types.items()}
        options = self._options | ({"schema_overrides": overrides} if is_text else {})
        path = copy_of(self._text, "fixture", self._save, "once") if self._text else self._path
        try:
            source = open_source(self._verb, path, **options)
            source.settle()
            rows = source.scan(self.columns).collect()
            if self._text and (cells := self._cells()).height != rows.height:  # a reader drops titles and blank rows
                rows = pl.DataFrame([texts if texts.name in types else _by_values(texts) for texts in cells])
            unlike = (name for name, dtype in types.items() if rows.schema[name] != dtype)
            rows = rows.with_columns(_converted(rows[name], types[name]) for name in unlike)
        except _MISFITS as error:
            message = str(error).partition("\n")[0].replace(f"{path}, ", "").replace(f"{path}: ", "")
            raise with_hint(ValueError(message), "given columns have the types of the real ones") from None
        return with_notations(rows, source.notations(self.columns))

    def as_expected(self, types: Types) -> pl.DataFrame:
        """With those types where they can hold the values as they are written."""
        if not self._text:
            return self.as_given({name: pl.String() for name, dtype in types.items() if _is_text(dtype)})
        if (plain := self._plain(types)) is not None:
            return plain
        return pl.DataFrame([_expected(texts, types[texts.name]) for texts in self._cells()])

    def _plain(self, types: Types) -> pl.DataFrame | None:
        """Text and whole numbers need no reader, whose survey would be a third of a test's time."""
        if not self._text or '"' in self._text:
            return None
        rows, found = [line.split(",") for line in self._text.split("\n")[1:-1]], []
        for position, name in enumerate(self.columns):
            texts = [row[position] or None for row in rows]
            if types.get(name) == pl.String:
                found.append(pl.Series(name, texts, pl.String))
            elif types.get(name) == pl.Int64 and texts and all(_DIGITS.fullmatch(text or "") for text in texts):
                found.append(pl.Series(name, [int(text or "") for text in texts], pl.Int64))
            else:
                return None
        numbers = {values.name: NumberNotation() for values in found if values.dtype == pl.Int64}
        return with_notations(pl.DataFrame(found), dict(numbers))

    def _cells(self) -> pl.DataFrame:
        return pl.read_csv(self._text.encode(), infer_schema=False, new_columns=self.columns)

    def _save(self, path: str) -> None:
        Path(path).write_bytes(self._text.encode())


def _tidied(text: str) -> str:
    """Without indentation, empty lines, or the spaces with which people line up columns. Quotes keep all three."""
    parts = re.split(r'("[^"]*")', text.strip())
    parts[::2] = (re.sub(r"\s*\n\s*", "\n", re.sub(r"[ \t]*,[ \t]*", ",", part)) for part in parts[::2])
    return "".join(parts) + "\n"


def _header(text: str) -> list[str]:
    reader = csv.reader(io.StringIO(text, newline=""), strict=True)
    try:
        header = [name.strip() for name in next(reader)]
        for row in reader:
            if row and len(row) != len(header):
                error = ValueError(f"line {reader.line_num} has {len(row)} field(s), and the header has {len(header)}")
                raise with_hint(error, "leave a null's field empty, and put text that has a comma in double quotes")
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} isn't CSV: {error}") from None
    if not header or "" in header or len(set(header)) < len(header):
        raise ValueError("its first line must name each column once")
    return header


def _is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def _converted(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """In text, lists and structs are JSON."""
    if dtype.is_nested() and values.dtype == pl.String:
        values = series(values.name, [None if text is None else json.loads(text) for text in values])
    elif values.dtype == pl.String and not _is_text(dtype):
        return typed_texts(values.to_list(), dtype).alias(values.name)
    elif values.dtype.is_float() and dtype.is_integer():  # a cast would cut them
        return values
    return values.cast(dtype)


def _expected(texts: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A value that the column couldn't hold keeps its own type, and so shows as a difference."""
    if _is_text(dtype) or dtype == pl.Null:
        return texts
    with suppress(*_MISFITS):  # the quick way, for plain spellings
        if dtype.is_integer() or dtype.is_float():
            return texts.cast(dtype)
    with suppress(*_MISFITS):
        if dtype.is_decimal():
            scale = max((len(text.strip().partition(".")[2]) for text in texts if text), default=0)
            return _converted(texts, pl.Decimal(MAX_DIGITS, scale))
        if dtype.is_nested():
            return series(texts.name, [None if text is None else json.loads(text) for text in texts])
        if dtype != pl.Date:
            return _converted(texts, dtype)
    return _by_values(texts)


def _by_values(texts: pl.Series) -> pl.Series:
    return typed_texts(texts.to_list()).alias(texts.name)
