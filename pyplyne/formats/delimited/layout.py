"""How a delimited file is laid out, as told by its first lines and the reader's options."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from io import StringIO
from itertools import islice
from typing import Any, NamedTuple

from pyplyne.formats.cells.headers import (
    LABEL,
    ROWS_FOR_HEADER,
    Heading,
    filled,
    find_heading,
    kind_of,
    settled_heading,
)
from pyplyne.formats.cells.spellings import TEXT, name_of
from pyplyne.formats.delimited.marking import MARKED_ROWS, is_marked, written_fields
from pyplyne.formats.errors import bad_file
from pyplyne.formats.inputs import InputFile

SEPARATORS = ",;\t|"
_RULE = re.compile("[-:+ ]+")  # under the header, as Markdown and database clients draw it
_ROWS_FOR_DIALECT, _CELLS_FOR_VALUES = 80, 200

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
    marked: bool = False  # see `marking`
    doubtful: int = 0  # the line of the heading's row of that name
    total: int = 0  # the first row's line, if it may be a total
    footer: int = 0  # the first line below the data, if any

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
    number, ended = skip, False

    def supply() -> Iterator[str]:
        nonlocal number, ended
        for line in islice(lines, skip, None):
            number += 1
            if taken or not (layout.comment and line.startswith(layout.comment)):
                taken.append(line)
                yield line
        ended = True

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
        except csv.Error:
            cells, fault = [], "a quote is never closed"
            if len(taken) == 1 and not ended:
                cells, fault = _with_inner_quotes(taken[0], layout), ""
        yield Record(number - len(taken) + 1, cells, taken, fault)
        taken = []


def _with_inner_quotes(line: str, layout: Layout) -> list[str]:
    """For a line such as `1,"Bob" Smith`, where the quotes are part of the text, or one with `"a \\"b\\""`."""
    quote, separator = re.escape(layout.quote or ""), re.escape(layout.separator)
    space = " *" if layout.separator == "\t" else r"[ \t]*"
    doubled, escaped = (
        rf"{space}{quote}((?:{character})*+){quote}{space}(?={separator}|$)"
        for character in (f"[^{quote}]|{quote}{quote}", rf"\\.|[^{quote}]")
    )
    found = re.findall(f"{separator}(?:{doubled}|{escaped}|([^{separator}]*))", layout.separator + line.rstrip("\r\n"))
    return [
        bare or re.sub(f"{quote}({quote})", r"\1", doubles) or re.sub(rf"\\([\\{quote}])", r"\1", escapes)
        for doubles, escapes, bare in found
    ]


def lines_of(text: str) -> Iterable[str]:
    return StringIO(text, newline="")


def find_layout(found: InputFile, text: str, encoding: str, options: Mapping[str, Any], usual: str = ",") -> Layout:
    """`text` is the file's start, in whole lines. `usual` is the separator that a clean file would have."""
    skip = options.get("skip_lines") or 0
    separator = options.get("separator")
    if declared := re.match(r'"?sep=([^\r\n])"?[,;\t]*(?:\r|\n|$)', text, re.IGNORECASE):
        separator, skip = separator or declared[1], skip or int(not options.get("skip_rows"))
    layout = Layout(encoding, separator or usual, options.get("quote_char", '"'), comment=options.get("comment_prefix"))
    for mark in SEPARATORS if not skip and '"' in text else ():
        if separator in (None, mark) and (marked := _if_marked(text, layout._replace(separator=mark), options)):
            return marked
    layout = _with_dialect(layout, text, skip, options, separator is not None)
    rows = _first_records(text, layout, skip, options.get("skip_rows") or 0)
    if not any(filled(row.cells) or row.fault for row in rows):
        raise bad_file(found.name, "the file is empty" if not text.strip() else "it has no header and no rows")
    has_header = options.get("has_header", True)
    if "skip_rows" in options or "skip_lines" in options or not has_header:
        heading = Heading(next(position for position, row in enumerate(rows) if filled(row.cells) or row.fault))
    else:
        heading = settled_heading(found.name, [row.cells for row in rows], [row.line for row in rows], skip, options)
    position = heading.position
    if heading.doubtful is not None:
        layout = layout._replace(doubtful=rows[heading.doubtful].line)
    if broken := next((row for row in rows[: position + 1] if row.fault), None):
        raise bad_file(found.name, broken.fault, "if quotes are ordinary text here, pass quote_char=None", broken.line)
    top = rows[position]
    pieces = top.lines[0].split(layout.separator)
    if len(pieces) > 1 and all(piece.startswith(" ") for piece in pieces[1:]) and not pieces[0].startswith(" "):
        layout = layout._replace(spaced=True)
        rows = _first_records(text, layout, top.line - 1)
        position, top = 0, rows[0]
    body = [row.cells for row in rows[position + 1 :] if filled(row.cells) > 1]
    header = top.cells if has_header else [""] * len(top.cells)
    # Some programs end every row with a separator, but not the header.
    surplus = [row[-1].strip() for row in body if len(row) == len(header) + 1]
    if 2 * len(surplus) > len(body) and not any(surplus):
        header = [*header, ""] if len(body) > 1 or not options.get("rejects") else header
    skip = top.line - 1 + (len(top.lines) if has_header else 0)
    for row in rows[position + 1 : position + 2] if has_header and "skip_rows_after_header" not in options else ():
        if filled(row.cells) > 1 and _RULE.fullmatch("".join(row.cells)) and "---" in row.lines[0]:
            skip = row.line
    if unwanted := options.get("skip_rows_after_header"):
        for row in islice(records(lines_of(text), layout, skip), unwanted):
            skip = row.line - 1 + len(row.lines)
    return layout._replace(titles=top.line - 1, skip=skip, header=tuple(header))


def _first_records(text: str, layout: Layout, lines: int, rows: int = 0) -> list[Record]:
    return list(islice(records(lines_of(text), layout, lines), rows, rows + ROWS_FOR_HEADER))


def _if_marked(text: str, layout: Layout, options: Mapping[str, Any]) -> Layout | None:
    is_usual = layout[2:] == Layout("")[2:] and options.get("has_header", True)
    if not is_usual or {"skip_rows", "skip_rows_after_header"} & set(options):
        return None
    separator, lines = layout.separator, records(lines_of(text), layout)
    top = next(lines)
    if not text.endswith("\n") or top.lines[-1].endswith("\r\n"):
        return None
    names = written_fields(top.lines, separator)
    if separator.join(names) + "\n" != "".join(top.lines) or (len(names) == 1 and separator != ","):
        return None
    rows = list(islice(lines, MARKED_ROWS))
    is_table = len(names) == len(top.cells) and all(
        not row.fault and (len(row.cells) or 1) == len(names) for row in rows
    )
    if is_table and is_marked(names, (written_fields(row.lines, separator)[0] for row in rows), separator):
        return layout._replace(skip=len(top.lines), header=tuple(top.cells), marked=True)
    return None


def _with_dialect(usual: Layout, text: str, skip: int, options: Mapping[str, Any], has_separator: bool) -> Layout:
    """The separator and the quoting under which the first rows are most like a table."""
    start = "".join(islice(lines_of(text), skip, skip + _ROWS_FOR_DIALECT + (options.get("skip_rows") or 0)))
    rivals = [] if has_separator else [mark for mark in SEPARATORS if mark in start and mark != usual.separator]
    layouts = [usual._replace(separator=mark) for mark in (usual.separator, *rivals)]
    if usual.quote and f"\\{usual.quote}" in start:
        layouts += [each._replace(escape="\\") for each in layouts]
    if "quote_char" not in options and '"' not in start and "'" in start:
        layouts += [each._replace(quote="'") for each in layouts]
    if len(layouts) == 1:
        return usual

    def score(layout: Layout) -> tuple[float, ...]:
        return _tidiness(_first_records(text, layout, skip, options.get("skip_rows") or 0)[:_ROWS_FOR_DIALECT], layout)

    return max(layouts, key=score)


def _tidiness(rows: list[Record], layout: Layout) -> tuple[float, ...]:
    """The share of rows that are as long as the header. Then, few titles, many values and few stray marks."""
    position = find_heading([row.cells for row in rows]).position
    table = [row.cells for row in rows[position:] if filled(row.cells) or row.fault]
    if not table:
        return (0,)
    cells = [cell for row in table for cell in row]
    titles = [row.cells for row in rows[:position] if filled(row.cells)]
    lengths = Counter(map(len, table))
    share = (lengths[len(table[0])] + 0.9 * lengths[len(table[0]) + 1]) / len(table)
    if len(table[0]) == 1:  # any text is one column, so that counts for little
        share = 0.4 * lengths[1] / len(table)
    elif position == len(titles) == len(titles and titles[0]) == 1 and " " not in titles[0][0].strip():
        share *= 0.3 if all(kind_of(cell) in (LABEL, "") for cell in cells) else 1  # as likely a name above lists
    stray = re.compile(r"""[,;\t|]|\\"|^'.*'$""")
    strays = sum(1 for cell in cells if stray.search(cell) and kind_of(cell) == LABEL)
    values = sum(1 for cell in cells[:_CELLS_FOR_VALUES] if name_of(cell.strip()) != TEXT)
    return round(share, 2), -len(titles), values / len(cells[:_CELLS_FOR_VALUES] or " "), -strays / (len(cells) or 1)
