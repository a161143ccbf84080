"""Finds the header among a table's first rows, and names the columns."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

from pyplyne.formats.cells.spellings import CURRENCY, MARKERS, TEXT, name_of
from pyplyne.formats.errors import bad_file

Row = Sequence[str]
ROWS_FOR_HEADER = 200
_MOST_TITLE_ROWS = 50
_BODY_ROWS = 12
_STAND_IN = re.compile("absent|unknown|missing|pending|none|nil|tb[acd]|free|closed|dn[fs]", re.IGNORECASE)
_BESIDE_AMOUNT = re.compile(f"(?<=[0-9]) ?({CURRENCY})$|^({CURRENCY})(?= ?-?[0-9]+[.,])")
_INVISIBLE = "\ufeff\u200b"
# Each of these tells what is to become of words among numbers.
_SETTLING_OPTIONS = {
    *("has_header", "skip_rows_after_header", "null_values", "infer_schema", "infer_schema_length", "schema"),
    *("schema_overrides", "ignore_errors", "comment_prefix"),
}
LABEL, PERIOD, VALUE = "label", "period", "value"


class Heading(NamedTuple):
    position: int
    doubtful: int | None = None  # a row above it that could be a part of the table, or one below with a stray word
    rival: int | None = None  # a row below it that could name the columns too: the true header, units or years
    sign: str = "words above the numbers"  # what the rival has


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


@lru_cache(4096)
def kind_of(cell: str) -> str:
    """Empty for no value. A year or a date is a period, which can name a column as well as fill one."""
    if not (cell := cell.strip()) or cell in MARKERS:
        return ""
    if re.fullmatch(r"(1[89]|2[01])\d\d(-\d\d)?", cell) or "|" in (name := name_of(cell)):
        return PERIOD
    return LABEL if name == TEXT and any(map(str.isalpha, _BESIDE_AMOUNT.sub("", cell))) else VALUE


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
    elif rival == best + 1 and _has_stray_word(rows[best], [rows[at] for at in below], body):
        rival, doubtful = None, rival if doubtful is None else doubtful
    if len(below) > 1 and not rival and not repeats(rows[below[0]], rows[best]):
        table = [rows[at] for at in below]
        if _has_periods(rows[best], table, body):
            return Heading(best, doubtful, below[0], "years or dates above the numbers")
        if _is_dated_title(rows[best], table, body):
            return Heading(best, doubtful, below[0], "words below a line with a date")
    return Heading(best, doubtful, rival)


def doubt_about(line: int, header_line: int) -> str:
    """The warning for a heading's `doubtful` row."""
    if line < header_line:
        return "dropped as a title; skip_rows= says where the header is"
    return "read as data, though it has a word above the numbers; has_header=True or skip_rows= settles it"


def settled_heading(
    file: str, rows: Sequence[Row], lines: Sequence[int], above: int, options: Collection[str]
) -> Heading:
    """Refuses a header that has a rival. `lines` has each row's, and `above` rows come before these."""
    heading = find_heading(rows)
    if other := _longest_table(rows[: heading.position]):
        if len(other) >= sum(1 for row in rows[heading.position :] if filled(row)):
            cause = f"a second table starts here, below one that starts on line {lines[other[0]]}"
            hint = (
                f"for this one, pass skip_rows={above + heading.position}; for the first, "
                f"skip_rows={above + other[0]}, skip_footer={sum(map(bool, map(filled, rows[other[-1] + 1 :])))}"
            )
            raise bad_file(file, cause, hint, lines[heading.position])
        heading = heading._replace(doubtful=other[0])
    if not _SETTLING_OPTIONS.isdisjoint(options):
        return heading if (heading.doubtful or 0) <= heading.position else heading._replace(doubtful=None)
    if heading.rival is None:
        return heading
    cause = f"this row has {heading.sign}, so it could be the header as well as line {lines[heading.position]}"
    hint = (
        f"if it is the header, pass skip_rows={above + heading.rival}; if it holds units or more names, "
        f"skip_rows_after_header={heading.rival - heading.position}; if it is data, has_header=True"
    )
    raise bad_file(file, cause, hint, lines[heading.rival])


def _longest_table(rows: Sequence[Row]) -> list[int]:
    """The positions of a header and two or more rows of values that it names, if there are such among titles."""
    tables: list[list[int]] = [[]]
    for is_filled, group in groupby(range(len(rows)), lambda at: filled(rows[at]) > 1):
        block = [rows[at] for at in positions] if (positions := list(group)) and is_filled else []
        if len(block) > 2 and (body := _Body(block)).claim(block[0]) and _is_last_word(block, 0, body):
            tables.append(positions)
    return max(tables, key=len)


def _is_data(row: Row, header: Row, below: Sequence[Row], body: _Body) -> bool:
    """Despite its words: one of its cells comes again, or they are codes and errors like A12 or #REF! under names."""
    if _recurs(row, below):
        return True
    return all(re.search("[0-9]|^#", row[at]) and not re.search("[0-9]", "".join(header)) for at in body.typed)


def _has_stray_word(header: Row, rows: Sequence[Row], body: _Body) -> bool:
    """Whether the first row is like the others but for one word, as `A,absent` above `B,3`. Cells that are all written
    alike could be names as well, if the line above could be a title or groups of columns."""
    first, below = rows[0], rows[1:]
    words = {first[at].strip() for at in body.typed}
    texts = [at for at in range(len(first)) if at not in body.typed]
    is_alike = all(_style(first[at]) in (_style(row[at]) for row in below if at < len(row)) for at in texts)
    has_plain_names = len(set(header)) == len(header) > 2 and set(map(kind_of, header)) == {LABEL}
    is_unlike_names = len(words) == 1 and (has_plain_names or len(set(map(_style, first))) > 1)
    return bool(texts) and is_alike and (is_unlike_names or all(map(_STAND_IN.fullmatch, words)))


def _style(cell: str) -> tuple[int, bool, bool]:
    """How it is written: with no character, one or more, with a capital, and with digits."""
    cell = cell.strip()
    return min(len(cell), 2), cell[:1].isupper(), any(map(str.isdigit, cell))


def _has_periods(header: Row, rows: Sequence[Row], body: _Body) -> bool:
    """Whether the first row has only years or dates above the numbers. As an amount can look like a year, the years
    must be a series, or the row must lack a label of its own."""
    first = [cell.strip() for cell in rows[0]]
    kinds = {at: kind for at in body.typed if at < len(first) and (kind := kind_of(first[at]))}
    periods = [first[at] for at, kind in kinds.items() if kind == PERIOD]
    if not periods or len(first) < 2 or any(kind in (VALUE, body.typed[at]) for at, kind in kinds.items()):
        return False
    labels = [row[0].strip() for row in rows[1:]]
    if not all(map(str.isdecimal, periods)) or (first[0] in ("", header[0].strip()) and first[0] not in labels):
        return True
    years = sorted(set(map(int, periods)))
    steps = {later - year for year, later in pairwise(years)}
    return steps in ({1}, {5}, {10}) or (len(periods) > 1 and not steps and years[0] % 10 > 0)


def _is_dated_title(header: Row, rows: Sequence[Row], body: _Body) -> bool:
    """Whether it is like `Staff list,2024-03-01`, above a table of text whose first row could be the names."""
    if body.typed or len(header) < 2 or set(map(kind_of, rows[0])) != {LABEL}:
        return False
    periods = [cell for cell in header if PERIOD in (kind_of(cell), kind_of(f"1 {cell.strip()}"))]  # or a month
    if len(periods) != 1:
        return False
    is_day = kind_of(periods[0]) == PERIOD and not periods[0].strip().isdecimal()
    has_phrase = any(len(cell.split()) > 1 for cell in header if cell not in periods)  # unlike `country,2024`
    return (is_day or has_phrase) and not _recurs(rows[0], rows[1:])


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    cells = {(at, cell) for at, cell in enumerate(row) if kind_of(cell)}
    return any(not cells.isdisjoint(enumerate(each)) for each in below)


def _is_last_word(rows: Sequence[Row], position: int, body: _Body) -> bool:
    """Whether the row has words in the columns of numbers and dates, and those below it have values and no words."""
    row, below = rows[position], rows[position + 1 : position + 1 + _BODY_ROWS]
    kinds = {kind_of(each[at]) for each in below for at in body.typed if at < len(each)} - {""}
    return bool(kinds) and LABEL not in kinds and all(kind_of(row[at]) == LABEL for at in body.typed)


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
    if body.typed and len(first) > 1 and set(first) == {"", "-"} and all(row[0].strip() for row in rows[1:]):
        return True  # a dash says that there is no unit
    if not words or len(first) < 2 or any(_is_word(row[at]) for row in rows[1:] for at in words if at < len(row)):
        return False
    has_values = any(kind_of(first[at]) for at in body.typed if at < len(first) and at not in words)
    in_brackets = all(re.fullmatch(r"\(.*\)|\[.*\]|", cell) for cell in first)
    has_nothing_else = sum(1 for cell in first if kind_of(cell)) == len(words)
    units = {word for word in words.values() if not _STAND_IN.fullmatch(word)}
    return not has_values and (in_brackets or has_nothing_else or len(units) > 1)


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
