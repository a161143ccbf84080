"""What a delimited file's rows are like: from a sample, or from all of them."""

import csv
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import polars as pl

from pyplyne.formats import decoding
from pyplyne.formats.cells.headers import looks_like_total
from pyplyne.formats.cells.spellings import spellings_in
from pyplyne.formats.cells.table import Nulls
from pyplyne.formats.delimited.layout import Layout, Record, find_layout, lines_of, records
from pyplyne.formats.errors import bad_file
from pyplyne.formats.inputs import InputFile
from pyplyne.formats.magic import refuse_other_format, refuse_other_text
from pyplyne.plan.polars_internals import batches
from pyplyne.stores.copies import copy_of

SAMPLE_BYTES = 1 << 16
_SMALL_BYTES = 1 << 17  # up to here, Python reads a whole file sooner than Polars starts on it
_LONGEST_START = 1 << 26
_TAKEN_FOR_ZLIB = re.compile("x[\x01^\u0680-\u06bf]")  # by Polars, which then finds no rows
_REPAIRED = Layout(decoding.UTF8, skip=1)
SURPLUS = "__surplus"


class Survey(NamedTuple):
    layout: Layout
    spellings: list[list[str]]  # of each column
    gaps: list[bool]  # for each column, whether some row that isn't blank leaves it empty
    ascii: list[bool]  # for each column, whether its sample is
    blank_rows: bool
    irregular: bool  # Polars can read only a repaired copy
    short_rows: list[int]  # the count and the first line, if there are any
    ends_with_total: bool

    @classmethod
    def from_json(cls, data: Sequence[Any]) -> "Survey":
        layout = Layout(*data[0])
        return cls(layout._replace(header=tuple(layout.header)), *data[1:])


def sample(found: InputFile, options: Mapping[str, Any], nulls: Nulls, usual: str = ",", whole: bool = False) -> Survey:
    refuse_other_format(found, "read_csv")
    given = options.get("encoding") and decoding.given_encoding(options["encoding"])
    lines = 3 + sum(options.get(name) or 0 for name in ("skip_rows", "skip_lines", "skip_rows_after_header"))
    with decoding.open_bytes(found.path) as file:
        data = file.read(_SMALL_BYTES if whole else SAMPLE_BYTES)
        while max(data.count(b"\n"), data.count(b"\r")) < lines and (more := file.read(len(data))):
            data += more
            if len(data) > _LONGEST_START:
                raise bad_file(found.name, f"its first rows are longer than {_LONGEST_START >> 20} MB")
        ended = not file.read(1)
    is_plain = data.isascii() and (ended or not whole)
    encoding = given or (decoding.UTF8 if is_plain else decoding.encoding_of_file(found.path))
    text = decoding.decode(found, data, encoding, ended)
    if options.get("eol_char", "\n") not in "\r\n":
        raise ValueError("eol_char= can only be a line feed or a carriage return")
    text = text if ended else text[: max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1]
    refuse_other_text(found, text)
    layout = find_layout(found, text, encoding, options, usual)
    rows = list(records(lines_of(text), layout, layout.skip))
    walk = Walk(found, layout, options)
    kept = list(walk.rows(rows[:-1] if rows and rows[-1].fault and not ended else rows))
    written = list(zip_longest(*kept, fillvalue="")) or [()] * len(layout.header)
    columns = [["" if cell in nulls.everywhere else cell for cell in column] for column in written]
    survey = Survey(
        layout,
        [sorted(spellings_in(column, nulls.among_values)) for column in columns],
        [not all(map(str.strip, column)) for column in columns],
        ["".join(column).isascii() for column in columns],
        walk.blank_rows,
        walk.altered or _is_irregular(text, rows, layout),
        walk.short_rows,
        any(map(looks_like_total, kept[-1:])) if ended else ending(found, layout) == "total",
    )
    return _completed(found, survey, options, nulls) if whole and not ended else survey


def _is_irregular(text: str, rows: list[Record], layout: Layout) -> bool:
    if layout.spaced or layout.escape or not layout.separator.isascii() or _TAKEN_FOR_ZLIB.match(text):
        return True
    if re.search("\r(?!\n)", text):
        return True
    body = "".join(line for row in rows if not row.fault for line in row.lines)
    if not layout.quote or layout.quote not in body:
        return False
    quote, edge = re.escape(layout.quote), re.escape(layout.separator) + r"\r\n"
    return layout.quote in re.sub(f"(?<![^{edge}])(?:{quote}[^{quote}]*+{quote})++(?![^{edge}])", "", body)


class Walk:
    """Goes through the rows in Python, which is slow but knows the line of each."""

    def __init__(self, found: InputFile, layout: Layout, options: Mapping[str, Any]) -> None:
        self.found, self.layout, self.options = found, layout, options
        self.blank_rows = self.altered = False
        self.short_rows: list[int] = []
        self.line = 0
        self.reject: Any = (lambda _: None) if options.get("rejects") else None

    def rows(self, rows: Iterable[Record]) -> Iterator[list[str]]:
        """The rows that count, each as wide as the header."""
        width = len(self.layout.header)
        for self.line, cells, lines, fault in rows:
            if not fault and not "".join(cells).strip():
                self.blank_rows = True
                self.altered |= len(cells) > width
                continue
            if len(cells) > width and self.options.get("truncate_ragged_lines"):
                cells, self.altered = cells[:width], True
            if fault or len(cells) != width:
                fault = fault or self._miscount(cells, lines[-1])
                if fault and (not self.reject or (len(lines) > 1 and not cells)):
                    raise bad_file(self.found.name, fault, _hint(cells, width), self.line)
                if fault:
                    self.altered = True
                    self.reject("".join(lines))
                    continue
                cells += [""] * (width - len(cells))
            yield cells

    def _miscount(self, cells: list[str], line: str) -> str:
        header = self.layout.header
        counts = f"has {len(cells)} field(s), but the header has {len(header)}"
        if len(cells) > len(header):
            return f"this row {counts}"
        if any(header[len(cells) :]) or not any(header):
            if not self.short_rows and not line.endswith(("\n", "\r")):
                return f"the file seems cut off: its last row {counts}"
            count, first = self.short_rows or (0, self.line)
            self.short_rows = [count + 1, first]
        return ""

    def finish(self) -> None:
        for _ in self.all_rows():
            pass

    def all_rows(self) -> Iterator[list[str]]:
        try:
            with decoding.open_text(self.found.path, self.layout.encoding) as file:
                yield from self.rows(records(file, self.layout, self.layout.skip))
        except UnicodeError:
            raise decoding.undecodable(self.found, self.layout.encoding) from None


def _hint(cells: list[str], width: int) -> str:
    if not cells:
        return "the file may be cut off; if quotes are ordinary text in it, pass quote_char=None"
    if width == 1:
        return 'if the file has one column, pass a separator that it lacks, as in separator=";"'
    return 'mend the row, or set such rows aside with rejects="bad.csv"'


def readable(found: InputFile, survey: Survey, options: Mapping[str, Any]) -> tuple[str, Layout]:
    """A file that Polars reads rightly, and its layout."""
    if not survey.irregular:
        return decoding.as_utf8(found, survey.layout.encoding), survey.layout

    def write(path: str) -> None:
        with open(path, "w", encoding=decoding.UTF8, newline="") as copy:
            copy.write("\n")
            csv.writer(copy).writerows(Walk(found, survey.layout, options).all_rows())

    recipe = f"{survey.layout}{options.get('rejects')}{options.get('truncate_ragged_lines')}"
    return copy_of(found.path, recipe, write), _REPAIRED._replace(header=survey.layout.header)


def field_names(layout: Layout) -> list[str]:
    return [f"__field_{position}" for position in range(len(layout.header))]


def scan_text(
    paths: list[str],
    layout: Layout,
    nulls: Nulls,
    surplus: bool = False,
    lossy: bool = False,
    never_empty: Collection[str] = (),
) -> pl.LazyFrame:
    """Every field as text, in columns named by position. `surplus` adds a column for a field past the last."""
    names = [*field_names(layout), *([SURPLUS] if surplus else [])]
    frame = pl.scan_csv(
        paths,
        glob=False,
        encoding="utf8-lossy" if lossy else "utf8",
        has_header=False,
        skip_lines=layout.skip,
        separator=layout.separator,
        quote_char=layout.quote,
        comment_prefix=layout.comment,
        schema=dict.fromkeys(names, pl.String),
        null_values=list(nulls.everywhere) or None,
        missing_columns="insert",
    )
    # For a quoted empty field. Among `null_values` it would slow the whole scan by a third.
    return frame.with_columns(
        pl.when(pl.col(name) != "").then(pl.col(name)) for name in names if name not in never_empty
    )


def has_value(field: pl.Expr) -> pl.Expr:
    """Few cells start with a space, and comparing is quicker than stripping."""
    return pl.when(field >= "!").then(True).otherwise(field.str.strip_chars_start() != "").fill_null(False).name.keep()


def is_filled(names: Collection[str]) -> pl.Expr:
    """False for a blank row."""
    return pl.sum_horizontal(pl.col(name).str.strip_chars_start() != "" for name in names) > 0


def _completed(found: InputFile, start: Survey, options: Mapping[str, Any], nulls: Nulls) -> Survey:
    try:
        survey = _by_polars(found, start, options, nulls)
    except pl.exceptions.PolarsError:
        survey = _by_polars(found, start._replace(irregular=True), options, nulls)
    # Polars doesn't tell a missing field from an empty one.
    if not start.short_rows and ((survey.gaps[-1] and not start.gaps[-1]) or ending(found, start.layout) == "cut"):
        walk = Walk(found, start.layout, options)
        walk.finish()
        survey = survey._replace(short_rows=walk.short_rows, irregular=survey.irregular or walk.altered)
    return survey


def _by_polars(found: InputFile, start: Survey, options: Mapping[str, Any], nulls: Nulls) -> Survey:
    path, layout = readable(found, start, options)
    spellings, gaps, blank_rows = list(map(set, start.spellings)), start.gaps, start.blank_rows
    for batch in batches(scan_text([path], layout, nulls)):
        has_gaps = _has_gaps(batch)
        if all(has_gaps):
            rows = batch.filter(is_filled(batch.columns))
            blank_rows, batch = blank_rows or rows.height < batch.height, rows
            has_gaps = _has_gaps(batch)
        gaps = [before or now for before, now in zip(gaps, has_gaps, strict=True)]
        spellings = [
            spellings_in(cells, nulls.among_values, known) for cells, known in zip(batch, spellings, strict=True)
        ]
    return start._replace(spellings=list(map(sorted, spellings)), gaps=gaps, blank_rows=blank_rows)


def _has_gaps(batch: pl.DataFrame) -> tuple[bool, ...]:
    """For each column, whether any of its cells is empty."""
    return batch.select(~has_value(pl.col(name)).all() for name in batch.columns).row(0)


def ending(found: InputFile, layout: Layout) -> str:
    """Whether the file's last line is "blank", a "total", or maybe "cut". Nothing is known of a compressed file."""
    with decoding.open_bytes(found.path) as file:
        if not file.seekable() or layout.encoding.startswith(("utf-16", "utf-32")):
            while file.read(1 << 20):  # Polars would expand it with no limit
                pass
            return ""
        file.seek(max(0, os.path.getsize(found.path) - 4096))
        last = file.read().decode(layout.encoding.removesuffix("-lossy"), "replace").splitlines(keepends=True)[-1:]
    if last and not last[0].strip(f"{layout.separator} \r\n"):
        return "blank"
    row = next(records(last, layout), None)
    if row and not last[0].endswith(("\n", "\r")) and (row.fault or len(row.cells) < len(layout.header)):
        return "cut"
    return "total" if row and looks_like_total(row.cells) else ""


def line_of(found: InputFile, layout: Layout, options: Mapping[str, Any], row: int) -> int:
    walk = Walk(found, layout, options)
    next(islice(walk.all_rows(), row, None), None)
    return walk.line
