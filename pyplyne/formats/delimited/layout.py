"""How a delimited file is laid out, as told by its first lines and the reader's options."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from io import StringIO
from itertools import islice
from typing import Any, NamedTuple

from pyplyne.formats.cells.headers import ROWS_FOR_HEADER, filled, header_position
from pyplyne.formats.errors import bad_file
from pyplyne.formats.inputs import InputFile

SEPARATORS = ",;\t|"

_DIALECT_CHARACTERS = 8000

csv.field_size_limit(max(csv.field_size_limit(), 1 << 27))


class Layout(NamedTuple):
    encoding: str
    separator: str = ","
    quote: str | None = '"'
    escape: str | None = None
    spaced: bool = False  # a space follows each separator
    comment: str | None = None
    titles: int = 0  # lines above the header
    skip: int = 0  # lines above the data
    header: tuple[str, ...] = ()  # as written, with "" for each column that has no name

    def header_line(self) -> str:
        line = StringIO()
        csv.writer(line, delimiter=self.separator, lineterminator="\n").writerow(self.header)
        return line.getvalue()

    def describe(self) -> str:
        titles = f", {self.titles} line(s) above the header dropped" if self.titles else ""
        return f"{self.encoding}, separated by {self.separator!r}{titles}"


class Record(NamedTuple):
    line: int  # where it starts
    cells: list[str]
    lines: list[str]  # as written
    fault: str = ""


def records(lines: Iterable[str], layout: Layout, skip: int = 0) -> Iterator[Record]:
    taken: list[str] = []
    number = skip

    def supply() -> Iterator[str]:
        nonlocal number
        for line in islice(lines, skip, None):
            number += 1
            if taken or not (layout.comment and line.startswith(layout.comment)):
                taken.append(line)
                yield line

    reader = csv.reader(
        supply(),
        delimiter=layout.separator,
        quotechar=layout.quote,
        quoting=csv.QUOTE_MINIMAL if layout.quote else csv.QUOTE_NONE,
        escapechar=layout.escape,
        skipinitialspace=layout.spaced,
        strict=True,
    )
    while True:
        try:
            cells, fault = next(reader), ""
        except StopIteration:
            return
        except csv.Error as error:
            cells, fault = [], "a quote is never closed"
            if "expected after" in str(error) and len(taken) == 1:
                cells, fault = _with_inner_quotes(taken[0], layout), ""
        yield Record(number - len(taken) + 1, cells, taken, fault)
        taken = []


def _with_inner_quotes(line: str, layout: Layout) -> list[str]:
    """For a line such as `1,"Bob" Smith`, where the quotes are part of the text."""
    quote, separator = re.escape(layout.quote or ""), re.escape(layout.separator)
    field = rf" *{quote}((?:[^{quote}]|{quote}{quote})*+){quote} *(?={separator}|$)|([^{separator}]*)"
    found = re.findall(f"{separator}(?:{field})", layout.separator + line.rstrip("\r\n"))
    return [bare or quoted.replace(2 * (layout.quote or ""), layout.quote or "") for quoted, bare in found]


def lines_of(text: str) -> Iterable[str]:
    return StringIO(text, newline="")


def find_layout(found: InputFile, text: str, encoding: str, options: Mapping[str, Any], usual: str = ",") -> Layout:
    """`text` is the file's start, in whole lines. `usual` is the separator that a clean file would have."""
    skip = options.get("skip_lines") or 0
    separator = options.get("separator")
    if declared := re.match(r'"?sep=([^\r\n])"?[,;\t]*(?:\r|\n|$)', text, re.IGNORECASE):
        separator, skip = separator or declared[1], skip or int(not options.get("skip_rows"))
    layout = Layout(encoding, separator or usual, options.get("quote_char", '"'), comment=options.get("comment_prefix"))
    if not _is_plain(_first_records(text, layout, skip), layout, separator is not None):
        layout = _with_dialect(layout, "".join(islice(lines_of(text), skip, None)), separator, "quote_char" in options)
    rows = _first_records(text, layout, skip, options.get("skip_rows") or 0)
    if not any(filled(row.cells) or row.fault for row in rows):
        raise bad_file(found.name, "the file is empty" if not text.strip() else "it has no header and no rows")
    has_header = options.get("has_header", True)
    if "skip_rows" in options or "skip_lines" in options or not has_header:
        position = next(position for position, row in enumerate(rows) if filled(row.cells) or row.fault)
    else:
        position = header_position([row.cells for row in rows])
    if broken := next((row for row in rows[: position + 1] if row.fault), None):
        raise bad_file(found.name, broken.fault, "if quotes are ordinary text here, pass quote_char=None", broken.line)
    top = rows[position]
    pieces = top.lines[0].split(layout.separator)
    if len(pieces) > 1 and all(piece.startswith(" ") for piece in pieces[1:]) and not pieces[0].startswith(" "):
        layout = layout._replace(spaced=True)
        rows = _first_records(text, layout, top.line - 1)
        position, top = 0, rows[0]
    body = [row.cells for row in rows[position + 1 :] if filled(row.cells)]
    header = top.cells if has_header else [""] * len(top.cells)
    # Some programs end every row with a separator, but not the header.
    if body and all(len(row) == len(header) + 1 and not row[-1].strip() for row in body):
        header = [*header, ""] if len(body) > 1 or not options.get("rejects") else header
    skip = top.line - 1 + (len(top.lines) if has_header else 0)
    if unwanted := options.get("skip_rows_after_header"):
        for row in islice(records(lines_of(text), layout, skip), unwanted):
            skip = row.line - 1 + len(row.lines)
    return layout._replace(titles=top.line - 1, skip=skip, header=tuple(header))


def _first_records(text: str, layout: Layout, lines: int, rows: int = 0) -> list[Record]:
    return list(islice(records(lines_of(text), layout, lines), rows, rows + ROWS_FOR_HEADER))


def _is_plain(rows: list[Record], layout: Layout, separator_is_given: bool) -> bool:
    """Whether the file reads as it stands, so that there is no dialect to look for."""
    rows = [row for row in rows if filled(row.cells)]
    if not rows or any(f"\\{layout.quote}" in line for row in rows for line in row.lines):
        return not rows
    top = rows[header_position([row.cells for row in rows])]
    rivals = [mark for mark in SEPARATORS if mark != layout.separator and not separator_is_given]
    if any(mark in top.lines[0] for mark in rivals):
        return False
    if top is rows[0] and all(len(row.cells) == len(top.cells) > 1 for row in rows):
        return True
    return not any(sum(mark in row.lines[0] for row in rows) >= max(2, len(rows) // 3) for mark in rivals)


def _with_dialect(layout: Layout, text: str, separator: str | None, quote_is_given: bool) -> Layout:
    import clevercsv

    sample = text[: text.find("\n", _DIALECT_CHARACTERS) + 1 or None]
    dialect = clevercsv.Detector().detect(sample, delimiters=list(separator or SEPARATORS), method="consistency")
    if dialect is None:
        return layout
    escape = "\\" if dialect.escapechar == "\\" and layout.quote else None
    quote = layout.quote if quote_is_given or dialect.quotechar != "'" or '"' in sample else "'"
    return layout._replace(separator=separator or dialect.delimiter or layout.separator, quote=quote, escape=escape)
