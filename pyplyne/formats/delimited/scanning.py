"""One Polars scan over delimited files that are alike. While their types are a guess, it also proves that guess."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from pyplyne.formats import decoding
from pyplyne.formats.cells.headers import filled
from pyplyne.formats.cells.table import Field, Nulls
from pyplyne.formats.delimited import joining, survey, widths
from pyplyne.formats.delimited.survey import Survey
from pyplyne.formats.inputs import InputFile, names_of
from pyplyne.plan.operations import column
from pyplyne.stores import findings

_ONE_BYTE_ENCODINGS = re.compile(r"cp125\d|iso8859-\d+")
_LARGE_BYTES = 1 << 20


class DelimitedScan:
    """`used` has the columns that the query reads. `counts` is given each file's rows, if a proof counts them."""

    def __init__(
        self,
        files: Sequence[tuple[InputFile, Survey]],
        fields: Mapping[str, Field],
        used: Collection[str],
        options: Mapping[str, Any],
        counts: dict[str, int],
    ) -> None:
        self.files, self.fields, self.options, self.counts = files, fields, options, counts
        self.surveys = surveys = list({id(own): own for _, own in files}.values())
        self.names_of_files = pl.lit(None)  # for `include_file_paths`, once there is a frame
        self.names = survey.field_names(surveys[0].layout)
        self.used = {name: self.names[fields[name].position] for name in used if name in fields}
        self.texts = {name: pl.col(field) for name, field in self.used.items()}
        self.blank_rows = any(own.blank_rows for own in surveys)
        # A column that is never empty shows a blank row, with no need to read the others.
        self.steady = [name for at, name in enumerate(self.names) if not any(own.gaps[at] for own in surveys)]
        self.steady_in_use = [name for name in self.steady if name in self.used.values()]
        telling = self.steady_in_use or self.steady
        self.filled = _has_value(telling[-1]) if telling else survey.is_filled(self.names)

    @cached_property
    def _joined(self) -> bytes | None:
        is_plain = all(own.layout.encoding == decoding.UTF8 and not own.irregular for own in self.surveys)
        if not (self.options.get("include_file_paths") and is_plain) or Nulls.of(self.options).everywhere:
            return None
        return joining.joined([found.path for found, _ in self.files], self.surveys[0].layout)

    def _frame(self, undecoded: bool = False, never_empty: Collection[str] = ()) -> pl.LazyFrame:
        if self._joined:
            names = {str(position): found.name for position, (found, _) in enumerate(self.files)}
            self.names_of_files = pl.col(survey.PATH).replace_strict(names, return_dtype=pl.String)
            layout = self.surveys[0].layout._replace(skip=0)
            return survey.scan_text(self._joined, layout, Nulls.of(self.options), never_empty=never_empty)
        readable = [
            (decoding.expanded(found.path), own.layout) if undecoded else survey.readable(found, own, self.options)
            for found, own in self.files
        ]
        paths = [path for path, _ in readable]
        if has_names := bool(self.options.get("include_file_paths")):
            self.names_of_files = names_of(pl.col(survey.PATH), paths, [found for found, _ in self.files])
        return survey.scan_text(
            paths, readable[0][1], Nulls.of(self.options), undecoded, never_empty, with_paths=has_names
        )

    def trusting(self) -> pl.LazyFrame:
        """The text of each field, from files that have been surveyed whole."""
        return self._frame().filter(self.filled) if self.blank_rows else self._frame()

    def proving(self, cells: dict[str, pl.Expr], wanted: Collection[str], thorough: bool) -> pl.LazyFrame:
        """These cells, in a query that fails if a row isn't like the sample. Those not `wanted` are only proved.

        `thorough` makes every proof that any other query could make.
        """
        named = {self.names[field.position] for field in self.fields.values()}
        proofs = [pl.col(name).is_null() for name in self.names if name not in named]
        if not (self._joined or all(self._is_even(*file) for file in self.files)):
            proofs.append(pl.col(self.names[0]).is_null() & pl.col(self.names[0]).is_not_null())
        is_blank = pl.all_horizontal(pl.col(name).is_null() for name in self.names)  # which reads whole rows
        # With no blank row in the sample there must be none, so there is none to drop.
        kept = self.filled if self.blank_rows or not self.steady else pl.lit(True)
        complete = [self.filled, *(map(_has_value, self.steady) if thorough else ())] if self.steady else []
        if complete:
            proofs.append(pl.all_horizontal(complete) | is_blank if self.blank_rows else pl.all_horizontal(complete))
        # If the header comes again, a column of numbers or dates fails to convert. Text has to be compared.
        layout = self.surveys[0].layout
        named_in_use = (name for name in self.used if layout.header[self.fields[name].position].strip())
        if filled(layout.header) > 1 and not any(_is_parsed(self.fields[name]) for name in named_in_use):
            at = survey.last_named(layout)
            proofs.append(pl.col(self.names[at]) != layout.header[at])
        for name, text in self.texts.items():
            if (holds := self.fields[name].reading.holds(text, column(name))) is not None:
                proofs.append(holds)
            if name not in wanted:  # Polars would leave its conversion out
                proofs.append(column(name).is_null() <= self.fields[name].reading.bare(text).is_null())
        # If the columns in use are ASCII, Polars can read a Windows file as it is, with no decoded copy.
        plain = self._ascii_fields()
        undecoded = bool(plain) and plain >= set(self.used.values())
        for name, text in self.texts.items():
            is_text = not self.fields[name].reading.style
            if is_text and self.used[name] in plain and (undecoded or thorough):
                proofs.append(text.str.len_bytes() == text.str.len_chars())
        # An empty number or date, quoted, fails to convert, which is proof enough.
        typed = (self.used[name] for name in cells if name in self.used and _is_parsed(self.fields[name]))
        never_empty = {field for field in typed if field in self.steady and not thorough}
        frame = self._frame(undecoded, never_empty).with_columns(cell.alias(name) for name, cell in cells.items())
        # One indivisible condition, so that Polars can't skip the proofs for rows that it drops.
        frame = frame.filter(kept.cast(pl.UInt8) > _insist(proofs))
        # This costs nothing, and no later filter can move below a column that is computed.
        return frame.with_columns(column(name).fill_null(pl.lit(None)) for name in cells)

    def _is_even(self, found: InputFile, own: Survey) -> bool:
        """Whether the file's bytes prove that no row is short or long."""
        if own.irregular:  # each row is counted as the copy is made
            return True

        def find() -> list[int | None]:
            is_bytewise = _ONE_BYTE_ENCODINGS.fullmatch(own.layout.encoding)
            path = decoding.expanded(found.path) if is_bytewise else decoding.as_utf8(found, own.layout.encoding)
            return [widths.even_rows(path, own.layout)]

        remembered = findings.remembered if os.path.getsize(found.path) >= _LARGE_BYTES else findings.in_memory
        [rows] = remembered(found.path, f"even rows {own.layout}", find)
        if rows is not None and self.steady and not self.blank_rows and len(self.names) > 1:  # so that none is dropped
            self.counts[found.path] = rows
        return rows is not None

    def _ascii_fields(self) -> set[str]:
        """In files of one byte a character, the fields whose samples are ASCII."""
        surveys = self.surveys
        if any(own.irregular or not _ONE_BYTE_ENCODINGS.fullmatch(own.layout.encoding) for own in surveys):
            return set()
        return {name for at, name in enumerate(self.names) if all(own.ascii[at] for own in surveys)}


def _is_parsed(field: Field) -> bool:
    return field.reading.dtype.is_numeric() or field.reading.dtype.is_temporal()


def _has_value(field: str) -> pl.Expr:
    return survey.has_value(pl.col(field))


def _insist(proofs: list[pl.Expr]) -> pl.Expr:
    """0 in every row, or an error if one of the proofs is false in any."""
    holds = pl.all_horizontal(proofs).fill_null(True) if proofs else pl.lit(True)
    return (holds.cast(pl.Int8) - 1).cast(pl.UInt8)
