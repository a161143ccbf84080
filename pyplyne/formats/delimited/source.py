"""CSV and its kin. Types are guessed from a sample, and the scan itself proves the guess for the columns in use."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby, islice
from typing import Any

import polars as pl

from pyplyne.context import warn
from pyplyne.formats import archives, decoding
from pyplyne.formats.cells.headers import filled
from pyplyne.formats.cells.readings import AMBIGUOUS
from pyplyne.formats.cells.table import TYPING_OPTIONS, TextTable
from pyplyne.formats.cells.totals import starts_like_total
from pyplyne.formats.delimited import survey
from pyplyne.formats.delimited.layout import Layout
from pyplyne.formats.delimited.scanning import DelimitedScan
from pyplyne.formats.delimited.survey import Survey, Walk
from pyplyne.formats.errors import naming, refuse_unknown
from pyplyne.formats.inputs import COMMON_OPTIONS, InputFile, find_inputs, of_each_input
from pyplyne.formats.rejects import rejects_file
from pyplyne.plan.operations import column
from pyplyne.plan.polars_internals import batches
from pyplyne.stores import findings

_LAYOUT_OPTIONS = {
    *("encoding", "separator", "quote_char", "comment_prefix", "eol_char", "has_header", "skip_rows", "skip_lines"),
    *("skip_rows_after_header", "skip_footer", "truncate_ragged_lines", "null_values", "rejects"),
}
_SURVEYING_OPTIONS = ("rejects", "truncate_ragged_lines", "n_rows", "ignore_errors", "skip_footer")
_MOST_ALIKE = 3  # warnings of one kind
_FEW_FILES = 8
_MOST_PROVED_COLUMNS = 150  # the time that Polars takes to plan the proof grows with the square of this


class CsvSource(TextTable):
    parses_text = True

    def __init__(self, path: object, **options: Any) -> None:
        refuse_unknown("read_csv", options, COMMON_OPTIONS | TYPING_OPTIONS | _LAYOUT_OPTIONS | {"member"})
        _refuse_long_marks(options)
        self.unpacked = archives.unpack(find_inputs(path, options), options.get("member"))
        super().__init__(path, self.unpacked.inputs, options)
        self.surveying = "csv" + repr(sorted((name, options[name]) for name in _LAYOUT_OPTIONS & set(options)))
        self.surveys: dict[str, Survey] = {}
        self.counts: dict[str, int] = {}  # of rows, by file, for as long as the guess holds
        self.settled = False
        self.guessing = True  # scans prove the types as they go, even once those are known to hold
        needs_all = any(map(options.get, _SURVEYING_OPTIONS))
        is_small = len(self.inputs) <= _FEW_FILES and (
            sum(os.path.getsize(found.path) for found in self.inputs) <= survey.SAMPLE_BYTES * _FEW_FILES
        )
        if needs_all or is_small or findings.is_remembered(self.inputs[0].path, self._misled) or not self._guess():
            self._survey_all()

    def rows_of(self, found: InputFile) -> int | None:
        """While it guesses, a file may have the first one's survey."""
        if self.guessing:
            return self.counts.get(found.path)
        return None if self.options.get("ignore_errors") else self.surveys[found.path].rows

    @property
    def _misled(self) -> str:
        """Marks a first file whose sample wasn't enough, so that later runs go straight to the kept surveys."""
        return f"{self.surveying} misled {self.label}"

    def _survey(self, found: InputFile, whole: bool) -> Survey:
        usual = self.surveys[self.inputs[0].path].layout.separator if found is not self.inputs[0] else ","

        def compute() -> Survey:
            return (survey.whole if whole else survey.start)(found, self.options, self.nulls, usual)

        with naming("read", found.name):
            return Survey.from_json(findings.remembered(found.path, f"{self.surveying}{usual}{whole}", compute))

    def _guess(self) -> bool:
        """A file that starts as the first one does is taken to be like it. False if a guess won't do."""
        first = self.surveys[self.inputs[0].path] = self._survey(self.inputs[0], whole=False)
        if len(first.layout.header) > _MOST_PROVED_COLUMNS:
            return False
        start = None
        is_model = first.layout.skip and len(first.layout.header) > 1 and not first.irregular
        if first.layout.encoding == decoding.UTF8 and is_model:
            with decoding.open_bytes(self.inputs[0].path) as file:
                start = b"".join(islice(file, first.layout.skip))

        def look(found: InputFile) -> list[bool] | None:
            return _ending(found, first.layout) if start and _starts_with(found, start) else None

        endings = of_each_input(self.inputs, f"ending after {start!r} {first.layout}", look)
        for found, ending in zip(self.inputs, endings, strict=True):
            own = first if ending or found is self.inputs[0] else self._survey(found, whole=False)
            if not ending:
                with naming("read", found.name):
                    ending = _ending(found, own.layout)
            has_footer, ends_blank = ending
            if own.layout.marked or own.layout.total or (own.irregular and not own.ended) or has_footer:
                return False
            if len(own.gaps) == 1 and (ends_blank or own.gaps[0]):  # a scan can't tell a null from a blank line
                return False
            self.surveys[found.path] = own._replace(blank_rows=True) if ends_blank else own
        self._decide()
        # What is worth a warning is worth being sure of.
        return not self.warnings and not (self.options.get("columns") and self._borrows(self.data_schema))

    def _borrows(self, columns: Collection[str]) -> bool:
        """Whether the file's other columns have a say in how one of these is read."""
        readings = [reading for name in columns for reading in self._readings_of(name)]
        # A later file may have only numbers like 1.234 here, and show its own mark elsewhere.
        is_open = len(self.inputs) > 1 and "decimal_comma" not in self.options
        if is_open and any(own.layout.separator != "," for own in self.surveys.values()):
            return any(each.dtype.is_float() or each.spellings & AMBIGUOUS for each in readings)
        return any(reading.is_borrowed for reading in readings)

    def _survey_all(self) -> None:
        for found in self.inputs:
            self.surveys[found.path] = self._survey(found, whole=True)
        self.settled, self.guessing = True, False
        self._decide()

    def _distinct_surveys(self) -> Collection[Survey]:
        """The files that start as the first one does share its survey."""
        return {id(own): own for own in self.surveys.values()}.values()

    def recipes(self) -> list[str]:
        return self.shared_recipes()

    def _decide(self) -> None:
        for archive, members in self.unpacked.unchosen.items():
            headers = (self.surveys[member.path].layout.header for member in members)
            if len({tuple(sorted(name.strip().casefold() for name in header)) for header in headers}) > 1:
                raise archives.different_tables(archive, members)
        evidence = {id(own): own.evidence for own in self._distinct_surveys()}
        self.decide({path: evidence[id(own)] for path, own in self.surveys.items()})
        header = "".join(self.surveys[self.inputs[0].path].layout.header)
        is_open = "separator" not in self.options and not self.surveys[self.inputs[0].path].layout.marked
        if is_open and (rival := next((mark for mark in ";\t" if mark in header), None)):
            self.warnings.append(
                f"{self.inputs[0].name}: the header holds {rival!r}; separator= says what parts fields"
            )
        places: dict[str, list[str]] = {}  # by remark, so that a routine one can't crowd out the others
        for found in self.inputs:
            for line, text in self.surveys[found.path].remarks:
                places.setdefault(text, []).append(f"{found.name}, line {line}" if line else found.name)
        for text, where in places.items():
            self.warnings += _first_few([f"{place}: {text}" for place in where])
        short = (
            (found.name, rows[0], rows[1]) for found in self.inputs if (rows := self.surveys[found.path].short_rows)
        )
        self.warnings += _first_few(
            [
                f"{name}, line {line}: {count} row(s) have fewer fields than the header; the rest are null"
                for name, count, line in short
            ]
        )

    @property
    def notes(self) -> Sequence[str]:  # type: ignore[override]
        layouts = dict.fromkeys(own.layout.describe() for own in self._distinct_surveys())
        return [
            *layouts,
            f"{'types' if self.settled else 'types, as guessed from a sample'}: {self.describe_columns()}",
        ]

    def settle(self) -> bool:
        if not self.guessing:
            self.refuse_misfits()
            return False
        if self._guess_holds():
            guess, self.settled = self.schema, True
            self._decide()
            if self.schema == guess:
                self.schema = guess  # so that nothing is built again
            return self.schema is not guess
        self._survey_all()
        findings.remembered(self.inputs[0].path, self._misled, lambda: True)
        if self.reporting:
            self.report()
        return True

    def _guess_holds(self) -> bool:
        """One scan of all the files is far quicker than a survey of each."""
        proofs = {found: f"holds {self.surveys[found.path]}{self.recipe(found.path)}" for found in self.inputs}
        unproved = {
            found: findings.fingerprint(found.path)
            for found, proof in proofs.items()
            if not findings.is_remembered(found.path, proof)
        }
        try:
            if unproved:
                for _ in batches(self.scan_files(list(unproved), list(self.data_schema), thorough=True)):
                    pass
        except (pl.exceptions.PolarsError, OSError):
            return False
        for found, before in unproved.items():
            if before and before == findings.fingerprint(found.path):
                findings.remembered(found.path, proofs[found], lambda: True)
        return True

    def _merges(self) -> Iterator[str]:
        """Only a warning: amounts are written like that too, and no type may rest on a sample alone."""
        for found in {id(self.surveys[each.path]): each for each in reversed(self.inputs)}.values():
            merging = self.surveys[found.path].merging
            for name, (position, reading) in self.fields[found.path].items():
                if merging and merging[position] and reading.dtype.is_float() and not reading.forced:
                    cure = f"if they differ, pass schema_overrides={{{name!r}: str}}"
                    yield f"{found.name}: {merging[position]} in {name} are read as one number; {cure}"

    def report(self) -> None:
        for message in () if self.reporting else [*self.unpacked.warnings, *islice(self._merges(), 3)]:
            warn(message)
        super().report()
        if target := self.options.get("rejects"):
            with rejects_file(target, self.label, self.options.get("storage_options")) as rejects:
                for found in self.inputs:
                    if (own := self.surveys[found.path]).irregular:
                        walk = Walk(found, own.layout, self.options)
                        walk.reject = rejects.add
                        rejects.header = own.layout.header_line() if self.options.get("has_header", True) else ""
                        walk.finish()

    def _scans(self, inputs: list[InputFile], columns: list[str]) -> Iterator[tuple[InputFile, DelimitedScan]]:
        """One for each run of files that are alike, with the first of them."""
        layouts = {id(own): own.layout._replace(encoding="") for own in self._distinct_surveys()}
        has_repeats = len(self.names) < len(self.inputs)  # one file under two names

        def likeness(found: InputFile) -> object:
            own = self.surveys[found.path]
            return layouts[id(own)], own.irregular, self.fields[found.path], has_repeats and found.name

        for _, group in groupby(inputs, likeness):
            files = [(found, self.surveys[found.path]) for found in group]
            first = files[0][0]
            yield first, DelimitedScan(files, self.fields[first.path], columns, self.options, self.counts)

    def scan_files(self, inputs: list[InputFile], columns: list[str], thorough: bool = False) -> pl.LazyFrame:
        frames = []
        wanted = columns
        if self.guessing and self._borrows(columns):
            columns = list(self.data_schema)
        for _, scan in self._scans(inputs, columns):
            fields = scan.fields
            cells = {name: self.cell(name, fields.get(name), scan.texts.get(name)) for name in columns}
            if self.guessing:
                frame = scan.proving(cells, wanted, thorough)
                frames.append(self.with_cells(frame, {name: column(name) for name in wanted}, scan.names_of_files))
            else:
                frames.append(self.with_cells(scan.trusting(), cells, scan.names_of_files))
        return pl.concat(frames)

    def scan_text(self, inputs: list[InputFile], columns: list[str]) -> pl.LazyFrame:
        scans = self._scans(inputs, columns)
        return pl.concat(self.with_cells(scan.trusting(), scan.texts, first) for first, scan in scans)

    def locate(self, found: InputFile, position: int, misfit: Callable[[pl.Expr], pl.Expr]) -> tuple[int, str] | None:
        own = self.surveys[found.path]
        path, layout = survey.readable(found, own, self.options)
        names = survey.field_names(layout)
        rows = survey.scan_text([path], layout, self.nulls)
        rows = rows if own.layout.marked or len(names) == 1 else rows.filter(survey.is_filled(names))
        text = pl.col(names[position])
        first = rows.with_row_index().filter(misfit(text)).select("index", text).head(1).collect()
        return (survey.line_of(found, own.layout, self.options, first[0, 0]), first[0, 1]) if first.height else None


def _ending(found: InputFile, layout: Layout) -> list[bool]:
    """Whether the file may have a footer, and whether its last row is blank."""

    def find() -> list[bool]:
        last = survey.last_records(found, layout, just_enough=True)
        return [survey.has_footer(last, layout), any(not filled(row.cells) for row in last[-1:])]

    # The end of a compressed file is costly to reach.
    return findings.remembered(found.path, f"ending {layout}", find) if decoding.is_compressed(found.path) else find()


def _starts_with(found: InputFile, start: bytes) -> bool:
    """And goes on with a row that needs no look of its own."""
    with decoding.open_bytes(found.path) as file:
        return file.read(len(start)) == start and not starts_like_total(file.read(64).decode(errors="ignore"))


def _first_few(warnings: list[str]) -> list[str]:
    more = len(warnings) - _MOST_ALIKE
    return [*warnings[: _MOST_ALIKE - 1], f"{warnings[_MOST_ALIKE - 1]} (and in {more} more)"] if more > 0 else warnings


def _refuse_long_marks(options: dict[str, Any]) -> None:
    for name in ("separator", "quote_char"):
        if (mark := options.get(name)) is not None and not (isinstance(mark, str) and len(mark) == 1):
            raise ValueError(f"{name}= is one character, not {mark!r}")
