"""Writes CSV that `read_csv` gives back as it was. A file that would be misread is written again, with the mark."""

import os
import shutil
from collections.abc import Mapping
from typing import Any

import polars as pl

from pyplyne.context import warn
from pyplyne.formats import decoding
from pyplyne.formats.cells.readings import AMBIGUOUS, Conventions, choose, decimal_mark
from pyplyne.formats.cells.spellings import TEXT
from pyplyne.formats.cells.table import Nulls
from pyplyne.formats.delimited import survey
from pyplyne.formats.delimited.layout import SEPARATORS, Layout
from pyplyne.formats.delimited.marking import MARKED_ROWS, marked_header
from pyplyne.formats.errors import BadFile
from pyplyne.formats.inputs import InputFile
from pyplyne.plan.operations import column
from pyplyne.stores.copies import scratch_path

_NEUTRAL_OPTIONS = {"compression", "compression_level", "check_extension", "batch_size", "maintain_order"}
# Any other option asks for a format of the program's own, which is then kept to the letter.
_KNOWN_OPTIONS = {*_NEUTRAL_OPTIONS, "separator", "decimal_comma"}


class CsvWriter:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self.options = options
        self.schema = pl.Schema()
        self.separator: str = options.get("separator", ",")
        self.decimal_mark = "," if options.get("decimal_comma") else "."

    def sink(self, frame: pl.LazyFrame, path: str) -> pl.LazyFrame:
        self.schema = frame.collect_schema()
        durations = (_seconds(column(name)) for name, dtype in self.schema.items() if dtype == pl.Duration)
        return frame.with_columns(durations).sink_csv(path, lazy=True, **self.options)

    def finish(self, _: pl.DataFrame, path: str) -> None:
        if not self.schema:
            return
        texts = [dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in self.schema.dtypes()]
        if set(self.options) - _KNOWN_OPTIONS or self.separator not in SEPARATORS:
            if (start := _start(path)) and self._changes_numbers(start):
                warn(f"write_csv: to read these numbers back, pass decimal_comma={self.decimal_mark == ','}")
        elif self._reads_back(path, texts):
            return
        elif self.decimal_mark == self._read_separator and any(self._fractions):
            self._lengthen_fractions(path)
            if not self._reads_back(path, texts):
                warn("write_csv: with commas both in and between numbers, the file may not read back as it was")
        else:
            self._mark(path, texts)

    @property
    def _read_separator(self) -> str:
        """A single column shows none."""
        return self.separator if len(self.schema) > 1 else ","

    @property
    def _header_lines(self) -> int:
        return 1 + "".join(self.schema).count("\n")

    @property
    def _fractions(self) -> list[bool]:
        return [dtype.is_float() or dtype.is_decimal() for dtype in self.schema.dtypes()]

    def _changes_numbers(self, start: survey.Survey) -> bool:
        """Whether a column of numbers like 1.125 would be read with the other mark, or as text."""
        conventions = Conventions(decimal_mark(start.spellings, start.layout.separator, start.amounts))
        return any(
            is_fraction and AMBIGUOUS & set(seen) and choose(seen, conventions).style != self.decimal_mark
            for is_fraction, seen in zip(self._fractions, start.spellings, strict=False)
        )

    def _reads_back(self, path: str, texts: list[bool]) -> bool:
        found, names = InputFile(path, path), self.schema.names()
        if not (start := _start(path)):
            return False
        layout = start.layout
        if layout != Layout(decoding.UTF8, self._read_separator, skip=self._header_lines, header=tuple(names)):
            return False
        if start.irregular or (start.remarks and len(names) == 1) or self._changes_numbers(start):
            return False
        is_unseen = any(own and not seen for own, seen in zip(self._fractions, start.spellings, strict=True))
        if is_unseen and not start.ended and (self.separator, self.decimal_mark, start.amounts) != (",", ".", ""):
            return False  # its later numbers may all be like 1.125
        if survey.may_have_footer(found, layout, by_sum=not start.ended):  # if it ended, the sums are known
            return False
        # Text that the first rows don't show to be text.
        unsure = [
            field
            for field, is_text, seen in zip(survey.field_names(layout), texts, start.spellings, strict=True)
            if is_text and TEXT not in seen
        ]
        if unsure:
            rows = survey.scan_text([path], layout, Nulls.of({}))
            if rows.select(pl.any_horizontal(pl.col(unsure).is_not_null()).any()).collect().item():
                return False
        # A row of nulls or spaces, the header again, NaN and empty text, wherever they are.
        header = pl.escape_regex(layout.header_line().removesuffix("\n"))
        mark = layout.separator
        patterns = rf"\n[{mark}\s]*\n", rf"\n{header}\n", rf'[{mark}\n](NaN|"NaN"|"")[{mark}\n]'  # apart, each is quick
        odd = pl.any_horizontal(pl.first().cast(pl.String).str.contains(pattern) for pattern in patterns)
        with decoding.open_bytes(path) as file:
            file.readline()
            while lines := file.read(1 << 20) + file.readline():
                if pl.Series([b"\n" + lines]).to_frame().select(odd).item():
                    return False
        return True

    def _written(self, path: str) -> pl.LazyFrame:
        """The text of each field."""
        plain = Layout(decoding.UTF8, self.separator, skip=self._header_lines, header=tuple(self.schema))
        return survey.scan_text([path], plain._replace(marked=True), Nulls.of({}))

    def _rewrite(self, path: str, rows: pl.LazyFrame, **options: Any) -> None:
        draft = scratch_path()
        rows.sink_csv(draft, **options, **{name: self.options[name] for name in _NEUTRAL_OPTIONS & set(self.options)})
        shutil.copyfile(draft, path)
        os.remove(draft)

    def _lengthen_fractions(self, path: str) -> None:
        """Numbers that need quotes would be text in a marked file. But "1,1250" can't be taken for thousands."""
        fields = (
            (pl.nth(at).str.replace(",[0-9]{3}$", "${0}0") if is_fraction else pl.nth(at)).alias(name)
            for at, (name, is_fraction) in enumerate(zip(self.schema, self._fractions, strict=True))
        )
        self._rewrite(path, self._written(path).select(fields))

    def _mark(self, path: str, texts: list[bool]) -> None:
        names, separator = self.schema.names(), self._read_separator
        rows = self._written(path).with_columns(
            ('"' + pl.nth(at).str.replace_all('"', '""', literal=True) + '"').name.keep()
            for at, is_text in enumerate(texts)
            if is_text
        )
        first = rows.head(MARKED_ROWS).collect().to_series().drop_nulls().to_list()
        if header := marked_header(names, first, separator):
            top = pl.LazyFrame({"line": [header]})
            lines = rows.select(line=pl.concat_str(pl.all().fill_null(""), separator=separator))
            self._rewrite(path, pl.concat([top, lines]), include_header=False, quote_style="never")
        else:
            warn("write_csv: with no plain word among its column names, the file may not read back as it was")


def _start(path: str) -> survey.Survey | None:
    try:
        return survey.start(InputFile(path, path), {}, Nulls.of({}))
    except BadFile:
        return None


def _seconds(duration: pl.Expr) -> pl.Expr:
    """As ISO 8601 has it: PT90S, -PT0.5S."""
    micros = duration.dt.total_microseconds()
    fraction = ("." + (micros.abs() % 10**6).cast(pl.String).str.zfill(6)).str.replace(r"\.?0*$", "")
    sign = pl.when(micros < 0).then(pl.lit("-PT")).otherwise(pl.lit("PT"))
    return (sign + (micros.abs() // 10**6).cast(pl.String) + fraction + "S").alias(duration.meta.output_name())
