"""Finds the header among a table's first rows, and names the columns."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from pyplyne.formats.cells.spellings import MARKERS, TEXT, name_of
from pyplyne.formats.errors import bad_file

Row = Sequence[str]
ROWS_FOR_HEADER = 200
_MOST_TITLE_ROWS = 50
_BODY_ROWS = 12
_INVISIBLE = "\ufeff\u200b"
# Each of these tells what is to become of words among numbers.
_SETTLING_OPTIONS = {
    *("has_header", "skip_rows_after_header", "null_values", "infer_schema", "infer_schema_length", "schema"),
    *("schema_overrides", "ignore_errors", "comment_prefix"),
}
TITLE_REMARK = "dropped as a title; skip_rows= says where the header is"
LABEL, PERIOD, VALUE = "label", "period", "value"


class Heading(NamedTuple):
    position: int
    doubtful: int | None = None  # a row above it that could be a part of the table
    rival: int | None = None  # a row below it that has words above the numbers too: the true header, or units


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


@lru_cache(4096)
def kind_of(cell: str) -> str:
    """Empty for no value. A year or a date is a period, which can name a column as well as fill one."""
    if not (cell := cell.strip()) or cell in MARKERS:
        return ""
    if re.fullmatch(r"(1[89]|2[01])\d\d(-\d\d)?", cell) or "|" in (name := name_of(cell)):
        return PERIOD
    return LABEL if name == TEXT and any(map(str.isalpha, cell)) else VALUE


class _Body:
    """What the rows of a table are like, going by some from well below its top."""

    def __init__(self, rows: Sequence[Row]) -> None:
        lower = rows[len(rows) // 2 :]
        lengths = Counter(len(row) for row in lower if filled(row) > 1) or Counter(map(len, lower))
        length = max(lengths, key=lambda each: (lengths[each], each))
        rows = [row for row in rows if len(row) == length]
        rows = [row for row in rows if filled(row) > 1] if any(filled(row) > 1 for row in lower) else rows
        rows = rows[(len(rows) + 1) // 2 :][:_BODY_ROWS] or rows
        columns = dict(enumerate([cell for cell in cells if cell.strip()] for cells in zip(*rows, strict=True)))
        usual = [at for at, cells in columns.items() if 2 * len(cells) >= len(rows)]
        self.columns = usual or [at for at, cells in columns.items() if cells]
        kinds = {at: Counter(filter(None, map(kind_of, columns[at]))) for at in self.columns}
        self.typed = {at: kind for at, seen in kinds.items() for kind, _ in seen.most_common(1) if kind != LABEL}

    def span(self, row: Row) -> float:
        """The share of the columns that it fills. A header may leave out the name of the first."""
        lacking = [at for at in self.columns if at >= len(row) or not row[at].strip()]
        return 1 if lacking == [0] else 1 - len(lacking) / len(self.columns)

    def contrast(self, row: Row) -> float:
        """From 1, if it has names above all the numbers and dates, to -1, if it has more of the same."""
        if len(row) <= self.columns[-1]:
            return 0
        kinds = [(kind, usual) for at, usual in self.typed.items() if (kind := kind_of(row[at]))]
        return sum(-1 if kind in (VALUE, usual) else 1 for kind, usual in kinds) / (len(kinds) or 1)

    def claim(self, row: Row) -> float:
        """How much it looks like a part of the table. A lone cell doesn't, nor does a line like `Account:,1234`."""
        first = next(cell.strip() for cell in row if cell.strip())
        is_title = (filled(row) == 1 and self.span(row) <= 0.5) or (first.endswith(":") and not row[-1].endswith(":"))
        return 0 if is_title else self.span(row)


def find_heading(rows: Sequence[Row]) -> Heading:
    """A row scores for its span and its contrast. The first one is the header, unless a later one scores higher, and
    also twice the claim of every row above it. So in doubt nothing is dropped."""
    used = [position for position, row in enumerate(rows) if filled(row)]
    if len(used) < 2:
        return Heading(used[0] if used else 0)
    body = _Body([rows[position] for position in used])
    claims: dict[int, float] = {}
    best, best_score, gap = used[0], -1.0, 0
    rival = None
    for count, position in enumerate(used[:_MOST_TITLE_ROWS]):
        row = rows[position]
        span, contrast, claim = body.span(row), body.contrast(row), body.claim(row)
        score = span + contrast if claim else min(span, 0.5)
        if count and used[count - 1] < position - 1:
            gap = position
            if span > 0.5 and not any(claims.values()):  # below plain titles, even numbers are names
                score = max(score, 0.75)
        # A row's claim is halved if it stands apart from the table, and something else speaks against it too.
        above = max(
            (
                own / 2 if (contrast > 0 or own <= 0.5) and (at < gap or _is_prose(rows[at], row)) else own
                for at, own in claims.items()
            ),
            default=-1,
        )
        is_next = not any(claims[at] for at in claims if at > best)
        between = [rows[at] for at in claims if at > best]
        starts_block = position == gap and len(between) == used[count - 1] - best
        is_rival = contrast == 1 and not repeats(row, rows[best]) and _is_last_word(rows, position, body)
        are_labels = starts_block and is_rival and any(body.contrast(each) >= 0 for each in between)
        wins_tie = contrast > 0 and (is_next or are_labels) and not repeats(row, rows[best])
        if count and contrast <= 0 and not gap and _is_prose(row, rows[best]):
            score = 0  # such as "Smith, John" in a single column
        if not count or (claim and score > 2 * above and (score > best_score or (score == best_score and wins_tie))):
            best, best_score, rival = position, score, None
        elif is_rival and span == 1 and score >= best_score and (starts_block or not between):
            rival = rival if _is_data(row, rows[best], rows[position + 1 :], body) else position
        claims[position] = claim
    below = [position for position in used if position > best]
    doubtful = next((at for at in claims if at < best and _could_belong(rows[at : best + 1], body)), None)
    if len(below) > 1 and not repeats(rows[below[0]], rows[best]) and _has_units([rows[at] for at in below], body):
        rival = rival or below[0]
    return Heading(best, doubtful, rival)


def settled_heading(
    file: str, rows: Sequence[Row], lines: Sequence[int], above: int, options: Collection[str]
) -> Heading:
    """Refuses a header that has a rival. `lines` has each row's, and `above` rows come before these."""
    heading = find_heading(rows)
    if heading.rival is None or not _SETTLING_OPTIONS.isdisjoint(options):
        return heading
    cause = f"this row has words above the numbers, so it could be the header as well as line {lines[heading.position]}"
    hint = (
        f"if it is the header, pass skip_rows={above + heading.rival}; if it holds units or more names, "
        f"skip_rows_after_header={heading.rival - heading.position}; if it is data, has_header=True"
    )
    raise bad_file(file, cause, hint, lines[heading.rival])


def _is_data(row: Row, header: Row, below: Sequence[Row], body: _Body) -> bool:
    """Despite its words: one of its cells comes again, or they are codes and errors like A12 or #REF! under names."""
    cells = {(at, cell) for at, cell in enumerate(row) if kind_of(cell)}
    if any(not cells.isdisjoint(enumerate(each)) for each in below):
        return True
    return all(re.search("[0-9]|^#", row[at]) and not re.search("[0-9]", "".join(header)) for at in body.typed)


def _is_last_word(rows: Sequence[Row], position: int, body: _Body) -> bool:
    """Whether the row has words in the columns of numbers and dates, and those below it have values and no words."""
    row, below = rows[position], rows[position + 1 : position + 1 + _BODY_ROWS]
    kinds = {kind_of(each[at]) for each in below for at in body.typed if at < len(each)} - {""}
    return len(row) > 1 and bool(kinds) and LABEL not in kinds and all(kind_of(row[at]) == LABEL for at in body.typed)


def _could_belong(rows: Sequence[Row], body: _Body) -> bool:
    """Whether the first of these rows, which end with the header, could be a part of the table."""
    claim, adjoins = body.claim(rows[0]), all(map(filled, rows))
    is_as_long = len(rows[0]) == len(rows[-1])
    is_name = len(rows) == 2 and len("".join(rows[0]).split()) == 1 and (is_as_long or body.contrast(rows[-1]) <= 0)
    return claim > 0.5 or (adjoins and (is_name or (claim > 0 and is_as_long)))


def _is_prose(row: Row, header: Row) -> bool:
    """Whether it is a sentence or a comment that its commas have cut up."""
    marks = [each[0].startswith("#") or any(cell.startswith(" ") for cell in each[1:]) for each in (row, header)]
    return marks == [True, False] or 2 * len(row) <= len(header)


def _has_units(rows: Sequence[Row], body: _Body) -> bool:
    first = [cell.strip() for cell in rows[0]]
    words = {at: first[at] for at in body.typed if at < len(first) and _is_word(first[at])}
    if not words or len(first) < 2 or any(_is_word(row[at]) for row in rows[1:] for at in words if at < len(row)):
        return False
    has_values = any(kind_of(first[at]) for at in body.typed if at < len(first) and at not in words)
    in_brackets = all(re.fullmatch(r"\(.*\)|\[.*\]|", cell) for cell in first)
    has_nothing_else = sum(1 for cell in first if kind_of(cell)) == len(words)
    return not has_values and (in_brackets or has_nothing_else or len(set(words.values())) > 1)


def _is_word(cell: str) -> bool:
    """A label, or a sign such as %."""
    return kind_of(cell) == LABEL or (kind_of(cell) == VALUE and not any(map(str.isalnum, cell)))


def repeats(row: Row, header: Row) -> bool:
    """Whether it is the header again, as in files that were joined. In a single column it could be a value."""
    return filled(header) > 1 and all(
        cell.strip(_INVISIBLE) == name for cell, name in zip_longest(row, header, fillvalue="")
    )


def looks_like_data(header: Row) -> bool:
    """Whether a header holds a value that hardly names a column. Periods after a label often do."""
    values = [cell.strip() for cell in header if kind_of(cell) in (PERIOD, VALUE)]
    names_periods = bool(header) and kind_of(header[0]) in ("", LABEL) and set(map(kind_of, values)) == {PERIOD}
    return any(name_of(cell) != TEXT for cell in values) and not names_periods


def column_names(header: Row, width: int) -> list[str]:
    """Distinct names. A column that has none is `column_N`, counted from 0 as in Polars."""
    cells = [" ".join(cell.strip(_INVISIBLE).strip().splitlines()) for cell in header]
    cells = [cell or f"column_{position}" for position, cell in enumerate(cells + [""] * (width - len(cells)))]
    names: dict[str, None] = {}
    taken, counts = set(cells), Counter[str]()
    for cell in cells:
        name = cell
        while name in names or (name != cell and name in taken):
            counts[cell] += 1
            name = f"{cell}_{counts[cell] + 1}"
        names[name] = None
    return list(names)
