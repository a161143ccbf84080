"""Writes CSV that `read_csv` gives back as it was. A file that would be misread is written again, with the mark."""

import os
import shutil
from collections.abc import Mapping
from typing import Any

import polars as pl

from pyplyne.context import warn
from pyplyne.formats import decoding
from pyplyne.formats.cells.spellings import TEXT
from pyplyne.formats.cells.table import Nulls
from pyplyne.formats.delimited import survey
from pyplyne.formats.delimited.layout import Layout
from pyplyne.formats.delimited.marking import MARKED_ROWS, marked_header
from pyplyne.formats.errors import BadFile
from pyplyne.formats.inputs import InputFile
from pyplyne.plan.operations import column
from pyplyne.stores.copies import scratch_path

# Any other option asks for a format of the program's own, which is then kept to the letter.
_NEUTRAL_OPTIONS = {"compression", "compression_level", "check_extension", "batch_size", "maintain_order"}


class CsvWriter:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self.options = options
        self.schema = pl.Schema()

    def sink(self, frame: pl.LazyFrame, path: str) -> pl.LazyFrame:
        self.schema = frame.collect_schema()
        durations = (_seconds(column(name)) for name, dtype in self.schema.items() if dtype == pl.Duration)
        return frame.with_columns(durations).sink_csv(path, lazy=True, **self.options)

    def finish(self, _: pl.DataFrame, path: str) -> None:
        if not self.schema or set(self.options) - _NEUTRAL_OPTIONS:
            return
        texts = [dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in self.schema.dtypes()]
        if not self._reads_back(path, texts):
            self._mark(path, texts)

    def _reads_back(self, path: str, texts: list[bool]) -> bool:
        found, names = InputFile(path, path), self.schema.names()
        try:
            start = survey.start(found, {}, Nulls.of({}))
        except BadFile:
            return False
        layout = start.layout
        if layout != Layout(decoding.UTF8, skip=layout.skip, header=tuple(names)) or start.irregular or start.remarks:
            return False
        if survey.may_have_footer(found, layout):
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
        patterns = r"\n[,\s]*\n", rf"\n{header}\n", r'[,\n](NaN|"")[,\n]'  # apart, each has a quick search
        odd = pl.any_horizontal(pl.first().cast(pl.String).str.contains(pattern) for pattern in patterns)
        with decoding.open_bytes(path) as file:
            file.readline()
            while lines := file.read(1 << 20) + file.readline():
                if pl.Series([b"\n" + lines]).to_frame().select(odd).item():
                    return False
        return True

    def _mark(self, path: str, texts: list[bool]) -> None:
        names = self.schema.names()
        plain = Layout(decoding.UTF8, skip=1 + "".join(names).count("\n"), header=tuple(names), marked=True)
        rows = survey.scan_text([path], plain, Nulls.of({})).with_columns(
            ('"' + pl.col(field).str.replace_all('"', '""', literal=True) + '"').alias(field)
            for field, is_text in zip(survey.field_names(plain), texts, strict=True)
            if is_text
        )
        first = rows.head(MARKED_ROWS).collect().to_series().drop_nulls().to_list()
        if header := marked_header(names, first):
            top = pl.LazyFrame({"line": [header]})
            lines = rows.select(line=pl.concat_str(pl.all().fill_null(""), separator=","))
            draft = scratch_path()
            pl.concat([top, lines]).sink_csv(draft, include_header=False, quote_style="never", **self.options)
            shutil.copyfile(draft, path)
            os.remove(draft)
        else:
            warn("write_csv: with no plain word among its column names, the file may not read back as it was")


def _seconds(duration: pl.Expr) -> pl.Expr:
    """As ISO 8601 has it: PT90S, -PT0.5S."""
    micros = duration.dt.total_microseconds()
    fraction = ("." + (micros.abs() % 10**6).cast(pl.String).str.zfill(6)).str.replace(r"\.?0*$", "")
    sign = pl.when(micros < 0).then(pl.lit("-PT")).otherwise(pl.lit("PT"))
    return (sign + (micros.abs() // 10**6).cast(pl.String) + fraction + "S").alias(duration.meta.output_name())
