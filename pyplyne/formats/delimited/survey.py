"""What a delimited file's rows are like: from a sample, or from all of them."""

import csv
import os
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

import polars as pl

from pyplyne.formats import decoding
from pyplyne.formats.cells.footers import (
    given_footer,
    is_plainly_data,
    may_end_in_footer,
    may_start_with_total,
    settled_first_row,
    settled_footer,
)
from pyplyne.formats.cells.headers import doubt_about, filled, repeats
from pyplyne.formats.cells.readings import ROWS_FOR_AMOUNTS, decimal_mark, marks_of_amounts, price_flag
from pyplyne.formats.cells.spellings import TEXT, spellings_in
from pyplyne.formats.cells.table import Evidence, Nulls
from pyplyne.formats.cells.totals import ROWS_FOR_FOOTER
from pyplyne.formats.delimited.layout import SEPARATORS, Layout, Record, find_layout, lines_of, records
from pyplyne.formats.delimited.marking import written_fields
from pyplyne.formats.delimited.widths import even_rows
from pyplyne.formats.errors import bad_file
from pyplyne.formats.inputs import InputFile
from pyplyne.formats.magic import refuse_other_format, refuse_other_text
from pyplyne.plan.polars_internals import batches, read_in_small_chunks
from pyplyne.stores.copies import copy_of

SAMPLE_BYTES = 1 << 16
PATH = "__path"  # the column that has each row's file
_END_BYTES, _END_BYTES_PER_COLUMN = 1 << 14, 1 << 10  # among too few rows, any could be a total
_LONGEST_START = 1 << 26
_TAKEN_FOR_ZLIB = re.compile("x[\x01^\u0680-\u06bf]")  # by Polars, which then finds no rows
_PADDED_FRACTION = re.compile(r"^[0-9]+[.,][0-9]+0$", re.MULTILINE)
_REPAIRED = Layout(decoding.UTF8, skip=1)

read_in_small_chunks("CSV")  # once, as a running query may be reading the environment


class Survey(NamedTuple):
    layout: Layout
    spellings: list[list[str]]  # of each column
    gaps: list[bool]  # for each column, whether some row that isn't blank leaves it empty
    ascii: list[bool]  # for each column, whether its sample is
    blank_rows: bool
    irregular: bool  # Polars can read only a repaired copy
    short_rows: list[int]  # the count and the first line, if there are any
    remarks: list[tuple[int, str]]  # other warnings, each with its line, or 0
    ended: bool  # the sample was the whole file
    rows: int | None = None  # if it has seen them all
    merging: Sequence[str] = ()  # for each column, two cells of the sample that are one number, if any
    amounts: str = ""  # as `marks_of_amounts` gives them, for the first rows

    @property
    def evidence(self) -> Evidence:
        layout = self.layout
        return Evidence(layout.header, tuple(map(tuple, self.spellings)), layout.separator, self.amounts, layout.marked)

    @classmethod
    def from_json(cls, data: Sequence[Any]) -> "Survey":
        layout = Layout(*data[0])
        return cls(layout._replace(header=tuple(layout.header)), *data[1:])


def start(found: InputFile, options: Mapping[str, Any], nulls: Nulls, usual: str = ",") -> Survey:
    """Of the first rows, as if the rest were like them."""
    return _survey(found, options, nulls, usual, whole=False)


def whole(found: InputFile, options: Mapping[str, Any], nulls: Nulls, usual: str = ",") -> Survey:
    return _survey(found, options, nulls, usual, whole=True)


def _survey(found: InputFile, options: Mapping[str, Any], nulls: Nulls, usual: str, whole: bool) -> Survey:
    refuse_other_format(found, "read_csv")
    given = options.get("encoding") and decoding.given_encoding(options["encoding"])
    lines = 3 + sum(options.get(name) or 0 for name in ("skip_rows", "skip_lines", "skip_rows_after_header"))
    with decoding.open_bytes(found.path) as file:
        data = file.read(SAMPLE_BYTES)
        while max(data.count(b"\n"), data.count(b"\r")) < lines and (more := file.read(len(data))):
            data += more
            if len(data) > _LONGEST_START:
                raise bad_file(found.name, f"its first rows are longer than {_LONGEST_START >> 20} MB")
        ended = not file.read(1)
    is_plain = data.isascii() and (ended or not whole)
    guess = (
        decoding.EncodingGuess(given or decoding.UTF8) if given or is_plain else decoding.encoding_of_file(found.path)
    )
    encoding = guess.name
    text = decoding.decode(found, data, encoding, ended)
    if options.get("eol_char", "\n") not in "\r\n":
        raise ValueError("eol_char= can only be a line feed or a carriage return")
    text = text if ended else text[: max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1]
    refuse_other_text(found, text)
    layout = find_layout(found, text, encoding, options, usual)
    remarks = [(layout.doubtful, doubt_about(layout.doubtful, layout.titles + 1))] if layout.doubtful else []
    remarks += [(0, guess.warning())] if guess.rival else []
    if (count := given_footer(options)) and (whole or ended):
        last = deque((row.line for row in _all_records(found, layout) if filled(row.cells) or row.fault), count)
        layout = layout._replace(footer=last[0] if last else 0)
    elif count is None and (whole or ended) and may_have_footer(found, layout):
        layout, below = _without_footer(found, layout, options, nulls)
        remarks += below
    nulls = nulls.in_marked_file() if layout.marked else nulls
    rows = list(records(lines_of(text), layout, layout.skip))
    if top := _first_total(rows, layout, options):
        layout = layout._replace(total=top.line)
        if whole or ended:
            rest = layout._replace(skip=top.line - 1 + len(top.lines))
            mark = decimal_mark([], layout.separator)
            verdict = settled_first_row(
                found.name, top.line, top.cells, _text_columns(found, rest, options, nulls), mark
            )
            remarks.append((top.line, verdict.remark))
            if verdict.is_total:
                layout, rows = rest, [row for row in rows if row.line > top.line]
    walk = Walk(found, layout, options)
    kept = list(walk.rows(rows[:-1] if rows and rows[-1].fault and not ended else rows))
    if len(layout.header) == 1 < len(kept) and not layout.marked and "separator" not in options:
        for mark in (mark for mark in SEPARATORS[1:] if all(mark in row[0] for row in kept)):
            remarks.append((layout.skip, f"read as the name of one column; if it is a title, pass separator={mark!r}"))
    written = list(zip_longest(*kept, fillvalue="")) or [()] * len(layout.header)
    columns = [["" if cell in nulls.everywhere else cell for cell in column] for column in written]
    texts = _quoted_columns(found, layout) if layout.marked and (whole or ended) else ()
    survey = Survey(
        layout,
        [
            sorted([*([TEXT] if at in texts else spellings_in(cells, nulls.among_values)), *price_flag(cells)])
            for at, cells in enumerate(columns)
        ],
        [not all(map(str.strip, column)) for column in columns],
        ["".join(column).isascii() for column in columns],
        walk.blank_rows,
        walk.altered or bool(layout.footer) or _is_irregular(text, rows, layout),
        walk.short_rows,
        remarks,
        ended,
        len(kept) if ended else None,
        [_two_spellings(column) for column in columns],
        marks_of_amounts(chain.from_iterable(kept[:ROWS_FOR_AMOUNTS])),
    )
    return _completed(found, survey, options, nulls) if whole and not ended else survey


def _two_spellings(column: Sequence[str]) -> str:
    padded = set(_PADDED_FRACTION.findall("\n".join(column)))
    shorter = {cell[:end]: cell for cell in sorted(padded) for end in range(len(cell.rstrip("0")), len(cell))}
    return min((f"{cell} and {shorter[cell]}" for cell in shorter.keys() & (column if padded else ())), default="")


def _first_total(rows: list[Record], layout: Layout, options: Mapping[str, Any]) -> Record | None:
    """The first row, if it may be the total of the others."""
    if layout.marked or "skip_rows_after_header" in options or not options.get("has_header", True):
        return None
    rows = [row for row in rows[:ROWS_FOR_FOOTER] if filled(row.cells) and not 0 < layout.footer <= row.line]
    return rows[0] if may_start_with_total([row.cells for row in rows]) else None


def _all_records(found: InputFile, layout: Layout) -> Iterator[Record]:
    try:
        with decoding.open_text(found.path, layout.encoding) as file:
            yield from records(file, layout, layout.skip)
    except UnicodeError:
        raise decoding.undecodable(found, layout.encoding) from None


def _quoted_columns(found: InputFile, layout: Layout) -> set[int]:
    """In a marked file, those whose first value is in quotes."""
    unseen, quoted = set(range(len(layout.header))), set()
    for row in _all_records(found, layout):
        seen = {
            at: field for at, field in enumerate(written_fields(row.lines, layout.separator)) if field and at in unseen
        }
        quoted |= {at for at, field in seen.items() if field.startswith('"')}
        if not (unseen := unseen - seen.keys()):
            break
    return quoted


def last_records(found: InputFile, layout: Layout, *, just_enough: bool = False) -> list[Record]:
    """From the file's last bytes, so their numbers mean nothing, and the first may start within a quoted field.

    With `just_enough`, only the last if that shows that there is no footer.
    """
    size = max(_END_BYTES, _END_BYTES_PER_COLUMN * len(layout.header))
    with decoding.open_bytes(path := decoding.expanded(found.path)) as file:
        data = file.read(size)
        mark, is_whole = data[:4], len(data) < size
        if not is_whole and file.seekable():
            file.seek((os.path.getsize(path) - size) // 4 * 4)
            data = b""
        data = b"".join(deque(chain([data], iter(lambda: file.read(size), b"")), 2))
    text = (data if is_whole else mark + data).decode(layout.encoding.removesuffix("-lossy"), "replace")
    lines = list(lines_of(text))[layout.skip if is_whole else 1 :]
    if just_enough and lines and not (layout.quote and layout.quote in lines[-1]) and not layout.escape:
        last = list(records(lines[-1:], layout))
        if last and is_plainly_data(last[0].cells, len(layout.header)):
            return last
    return list(records(lines[-2 * ROWS_FOR_FOOTER :], layout))[-ROWS_FOR_FOOTER:]


def has_footer(last: list[Record], layout: Layout, by_sum: bool = True) -> bool:
    rows = [row.cells for row in last]
    return not layout.marked and may_end_in_footer(rows, len(layout.header), by_sum)


def may_have_footer(found: InputFile, layout: Layout, by_sum: bool = True) -> bool:
    return has_footer(last_records(found, layout), layout, by_sum)


def _without_footer(
    found: InputFile, layout: Layout, options: Mapping[str, Any], nulls: Nulls
) -> tuple[Layout, list[tuple[int, str]]]:
    last = list(deque(_all_records(found, layout), ROWS_FOR_FOOTER))
    if any(row.fault for row in last):
        return layout, []

    def columns_above(line: int) -> Iterator[pl.Series]:
        return _text_columns(found, layout._replace(footer=line), options, nulls)

    cells, lines, mark = [row.cells for row in last], [row.line for row in last], decimal_mark([], layout.separator)
    end, remarks = settled_footer(found.name, cells, lines, len(layout.header), columns_above, mark)
    return layout._replace(footer=end or 0), remarks


def _text_columns(found: InputFile, layout: Layout, options: Mapping[str, Any], nulls: Nulls) -> Iterator[pl.Series]:
    path, schema = _repaired(found, layout, options), dict.fromkeys(field_names(layout), pl.String)
    rows = pl.scan_csv(path, skip_lines=1, has_header=False, raise_if_empty=False, schema=schema)
    return (rows.select(name).collect().to_series().replace(nulls.everywhere, None) for name in schema)


def _is_irregular(text: str, rows: list[Record], layout: Layout) -> bool:
    if layout.marked:
        return bool(_TAKEN_FOR_ZLIB.match(text))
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
        header, width = self.layout.header, len(self.layout.header)
        for self.line, cells, lines, fault in rows:
            if self.line == self.layout.footer:
                return
            if self.layout.marked:
                cells = cells or ([] if fault else [""])
            elif cells and cells[0].endswith(header[0]) and repeats(cells, header):
                self.altered = True
                continue
            elif width == 1 and not fault and not "".join(cells).strip():
                self.altered = True  # Polars can't tell a blank line from "", which is how a null is written here
                if lines[0].strip() != 2 * (self.layout.quote or '"'):
                    continue
            elif not fault and not "".join(cells).strip():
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
        counts = f"has {len(cells)} field(s), but the header has {len(header)} field{'s' * (len(header) > 1)}"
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
        return self.rows(_all_records(self.found, self.layout))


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
    return _repaired(found, survey.layout, options), _REPAIRED._replace(header=survey.layout.header)


def _repaired(found: InputFile, layout: Layout, options: Mapping[str, Any]) -> str:
    def write(path: str) -> None:
        with open(path, "w", encoding=decoding.UTF8, newline="") as copy:
            copy.write("\n")
            csv.writer(copy).writerows(Walk(found, layout, options).all_rows())

    return copy_of(found.path, f"{layout}{options.get('rejects')}{options.get('truncate_ragged_lines')}", write)


def field_names(layout: Layout) -> list[str]:
    return [f"__field_{position}" for position in range(len(layout.header))]


def scan_text(
    paths: list[str] | bytes,
    layout: Layout,
    nulls: Nulls,
    lossy: bool = False,
    never_empty: Collection[str] = (),
    with_paths: bool = False,
) -> pl.LazyFrame:
    """Every field as text, in columns named by position. Bytes are `joining`'s, with a first field for the file."""
    names = field_names(layout)
    frame = pl.scan_csv(
        paths,
        glob=False,
        encoding="utf8-lossy" if lossy else "utf8",
        has_header=False,
        skip_lines=layout.skip,
        separator=layout.separator,
        quote_char=layout.quote,
        comment_prefix=layout.comment,
        schema=dict.fromkeys([PATH, *names] if isinstance(paths, bytes) else names, pl.String),
        null_values=list(nulls.everywhere) or None,
        missing_columns="insert",
        include_file_paths=PATH if with_paths else None,
    )
    if layout.marked:
        return frame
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
    if not start.irregular and even_rows(*readable(found, start, options)) is not None:
        with suppress(pl.exceptions.PolarsError):
            if survey := _by_polars(found, start, options, nulls):
                return survey
    walk = Walk(found, start.layout, options)
    walk.finish()
    survey = _by_polars(found, start._replace(irregular=True, short_rows=walk.short_rows), options, nulls)
    assert survey
    return survey


def _by_polars(found: InputFile, start: Survey, options: Mapping[str, Any], nulls: Nulls) -> Survey | None:
    """None if the header comes again or a single column has gaps, which takes a repaired copy."""
    path, layout = readable(found, start, options)
    spellings, gaps, blank_rows = list(map(set, start.spellings)), start.gaps, start.blank_rows
    height = 0
    for batch in batches(scan_text([path], layout, nulls)):
        if not start.irregular and not layout.marked and filled(layout.header) > 1:
            alike = batch.filter(pl.col(batch.columns[at := last_named(layout)]) == layout.header[at])
            if any(repeats(row, layout.header) for row in alike.fill_null("").iter_rows()):
                return None
        has_gaps = _has_gaps(batch)
        if has_gaps == (True,) and not start.irregular and not layout.marked:
            return None
        if all(has_gaps) and len(has_gaps) > 1 and not start.layout.marked:
            rows = batch.filter(is_filled(batch.columns))
            blank_rows, batch = blank_rows or rows.height < batch.height, rows
            has_gaps = _has_gaps(batch)
        height += batch.height
        gaps = [before or now for before, now in zip(gaps, has_gaps, strict=True)]
        spellings = [
            spellings_in(cells, nulls.among_values, known) for cells, known in zip(batch, spellings, strict=True)
        ]
    return start._replace(spellings=list(map(sorted, spellings)), gaps=gaps, blank_rows=blank_rows, rows=height)


def _has_gaps(batch: pl.DataFrame) -> tuple[bool, ...]:
    """For each column, whether any of its cells is empty."""
    return batch.select(~has_value(pl.col(name)).all() for name in batch.columns).row(0)


def last_named(layout: Layout) -> int:
    return max(at for at, name in enumerate(layout.header) if name.strip())


def line_of(found: InputFile, layout: Layout, options: Mapping[str, Any], row: int) -> int:
    walk = Walk(found, layout, options)
    next(islice(walk.all_rows(), row, None), None)
    return walk.line
