"""JSON and JSON Lines. The whole of every file decides the types, so a field may first appear in the last record."""

import glob
from collections.abc import Collection
from functools import reduce
from itertools import groupby
from typing import Any

import polars as pl

from pyplyne.context import warn
from pyplyne.formats.cells.notations import find_notations
from pyplyne.formats.cells.readings import DOUBTS, Conventions, Reading, as_dtype, choose, forced
from pyplyne.formats.cells.spellings import MARKER
from pyplyne.formats.errors import bad_file, naming, refuse_unknown
from pyplyne.formats.inputs import COMMON_OPTIONS, FileSet, InputFile, find_inputs, spellings_by_file
from pyplyne.formats.records.by_line import scan_by_line, suits
from pyplyne.formats.records.shapes import MIXED, merged, type_of
from pyplyne.formats.records.survey import Lines, RecordSurvey
from pyplyne.formats.rejects import rejects_file
from pyplyne.plan.notations import Notation, NumberNotation
from pyplyne.plan.operations import column
from pyplyne.stores.findings import remembered

_OPTIONS = COMMON_OPTIONS | {"encoding", "schema", "schema_overrides", "infer_schema_length", "try_parse_dates"}


def open_json(path: object, **options: Any) -> "RecordSource":
    refuse_unknown("read_json", options, _OPTIONS)
    return RecordSource("read_json", path, options)


def open_jsonl(path: object, **options: Any) -> "RecordSource":
    refuse_unknown("read_jsonl", options, _OPTIONS | {"rejects", "batch_size"})
    return RecordSource("read_jsonl", path, options)


class RecordSource(FileSet):
    parses_text = True

    def __init__(self, verb: str, path: object, options: dict[str, Any]) -> None:
        super().__init__(path, find_inputs(path, options), options)
        self.verb = verb
        self.surveys = {found.path: self._survey(found) for found in self.inputs}
        spelled = spellings_by_file(list(own.fields) for own in self.surveys.values())
        self.keys = dict(zip(self.surveys, spelled, strict=True))  # each file's own name for each column
        names = list(options.get("schema") or dict.fromkeys(name for own in spelled for name in own))
        wanted = dict(options.get("schema") or {})
        wanted |= {
            self.find_column(name, names): dtype for name, dtype in (options.get("schema_overrides") or {}).items()
        }
        self.parsed: dict[str, pl.DataType] = {}  # as Polars is to read it
        self.readings: dict[str, Reading] = {}  # for those that are then converted from text
        self.warnings = [f"{self.names[file]}: {own.warning}" for file, own in self.surveys.items() if own.warning]
        self.nested = [name for name, dtype in wanted.items() if as_dtype(dtype).is_nested()]
        for name in names:
            self._decide(name, wanted.get(name))
        self.set_schema(self.parsed | {name: reading.dtype for name, reading in self.readings.items()})
        if not names and self.scan_files(self.inputs, []).head(1).collect().height:  # the verbs would count none
            raise bad_file(self.label, "its records have no fields", 'name some, as in schema={"id": int}')
        self.notes = ["types: " + ", ".join(f"{name} {dtype}" for name, dtype in self.data_schema.items())]

    def _survey(self, found: InputFile) -> RecordSurvey:
        recipe = f"{self.verb} {self.options.get('encoding')} {bool(self.options.get('rejects'))}"
        with naming("read", found.name):
            return RecordSurvey(*remembered(found.path, recipe, lambda: Lines(found, self.verb, self.options).survey()))

    def _decide(self, name: str, wanted: Any) -> None:
        holders = [(self.surveys[path], keys[name]) for path, keys in self.keys.items() if name in keys]
        shape = reduce(merged, (own.fields[key] for own, key in holders), "NoneType")
        spellings = {each for own, key in holders for each in own.spellings[key]}
        conventions = Conventions(".", dates=self.options.get("try_parse_dates") is not False)
        self.parsed[name] = type_of(shape)
        if wanted is not None and as_dtype(wanted).is_nested():
            self.parsed[name] = as_dtype(wanted)
        elif wanted is not None:
            self.parsed[name], self.readings[name] = pl.String(), forced(wanted, spellings, conventions)
        elif shape == "NoneType":
            self.parsed[name] = pl.Null()
        elif shape in ("str", MIXED):
            reading = choose(spellings, conventions._replace(mark_is_given=True))  # an unquoted 1.234 is no thousand
            # JSON has no dates, but it has numbers: those in quotes are meant as text.
            # It has null too, so "" or "NA" among dates is text, and makes them text.
            is_dates = reading.dtype.is_temporal() and conventions.dates and MARKER not in spellings
            if is_dates or (shape == MIXED and reading.dtype != pl.String):
                self.readings[name] = reading
            elif reading.doubt == "digits":
                self.warnings.append(f"{self.label}: the field {name} stays text, as {DOUBTS[reading.doubt]}")

    def rows_of(self, found: InputFile) -> int | None:
        return self.surveys[found.path].rows

    def holds(self, found: InputFile, name: str) -> bool:
        return name in self.keys[found.path]

    def notations(self, columns: Collection[str]) -> dict[str, Notation]:
        numbers = {name: NumberNotation() for name in columns if name in self.parsed and self.parsed[name].is_numeric()}
        texts = ((name, self.readings[name], self.inputs) for name in columns if name in self.readings)
        return {**numbers, **find_notations(texts, self._scan_parsed)}

    def _lines(self, found: InputFile) -> Lines:
        return Lines(found, self.verb, self.options, self.surveys[found.path].encoding)

    def scan_files(self, inputs: list[InputFile], columns: list[str]) -> pl.LazyFrame:
        converted = (self.readings[name].convert(column(name)).alias(name) for name in columns if name in self.readings)
        return self._scan_parsed(inputs, columns).with_columns(converted)

    def _scan_parsed(self, inputs: list[InputFile], columns: list[str]) -> pl.LazyFrame:
        def likeness(found: InputFile) -> object:
            respelled = {name: key for name, key in self.keys[found.path].items() if name != key}
            return respelled, self.options.get("include_file_paths") and found.name

        frames = []
        for _, group in groupby(inputs, likeness):
            alike = list(group)
            keys = {name: self.keys[alike[0].path].get(name, name) for name in columns}
            schema = {key: self.parsed[name] for name, key in keys.items()} or {"": pl.String()}
            cells = {name: column(keys[name]) for name in columns}
            frames.append(self.with_cells(self._scan_keys(alike, schema), cells, alike[0]))
        return pl.concat(frames)

    def _scan_keys(self, inputs: list[InputFile], schema: dict[str, pl.DataType]) -> pl.LazyFrame:
        surveys = [self.surveys[found.path] for found in inputs]
        paths = [glob.escape(self._lines(found).readable(self.surveys[found.path].irregular)) for found in inputs]
        if all(own.by_line and suits(own.fields, schema) for own in surveys):
            return scan_by_line(paths, schema)
        return pl.scan_ndjson(paths, schema=schema)

    def settle(self) -> bool:
        """The types are certain, so this only looks for a value that isn't of a type which the program asked for."""
        for name, reading in self.readings.items():
            for found in self.inputs if reading.forced else ():
                text = column(name)
                rows = self._scan_parsed([found], [name]).with_row_index("record", 1)
                first = rows.filter(reading.refuses(text)).select("record", text).head(1).collect()
                for number, value in first.rows():
                    raise bad_file(
                        found.name, f"record {number}: {value!r:.80} in {name} can't be read as {reading.dtype}"
                    )
        for name in self.nested:
            for found in self.inputs:
                with naming("read", f"the field {name} of {found.name} as {self.parsed[name]}"):
                    self._scan_parsed([found], [name]).collect()
        return False

    def report(self) -> None:
        for message in self.warnings:
            warn(message)
        if target := self.options.get("rejects"):
            with rejects_file(target, self.label, self.options.get("storage_options")) as rejects:
                for found in self.inputs:
                    lines = self._lines(found)
                    lines.reject = rejects.add
                    for piece in lines.pieces() if self.surveys[found.path].irregular else ():
                        list(lines.records(*piece))

    def recipe(self, file: str) -> str:
        styles = {name: reading.style for name, reading in self.readings.items()}
        return f"{super().recipe(file)}{self.verb}{self.keys[file]}{styles}"
