"""Finds the notes and totals below a table's last row, and a total above its first."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from pyplyne.formats.cells.headers import LABEL, PERIOD, VALUE, Row, filled, kind_of
from pyplyne.formats.cells.totals import (
    NO_SUM_REMARK,
    ROWS_FOR_FOOTER,
    TOTAL,
    TotalVerdict,
    judge_total,
    label_of,
    looks_like_total,
    may_be_total,
)
from pyplyne.formats.errors import bad_file

_NOTES_REMARK = "the notes from here on are dropped; skip_footer=0 keeps them"
_SUBTOTALS_HINT = "keep every row with skip_footer=0, and then leave out the totals with where(...)"
_TOTAL_REMARK = "dropped, as it is the total of the other rows"
_STATISTIC = re.compile(
    r"\W*(\w+ )?(average|avg|mean|median|(min|max)(imum)?|count|rows|records|number of \w+|mittelwert|anzahl)\W*",
    re.IGNORECASE,
)
_NOTE = re.compile(r"\W*(\w+ )?(sources?|notes?|totals?|quelle|fuente|fonte|bron)\s*:", re.IGNORECASE)
_SUMMARY_ROWS = 10


class Footer(NamedTuple):
    notes: int  # where they start, which is past the last row if there are none
    total: int | None = None  # a row above them that may be a total; `judge_total` tells if it is one


def may_end_in_footer(rows: Sequence[Row], width: int, by_sum: bool = True) -> bool:
    """`rows` are the last ones, with the blank ones. Unless `by_sum`, a total has to call itself one, and come last."""
    if by_sum and (_named_total(rows, width) is not None or _last_remark(rows, width) is not None):
        return True
    return _find_footer(rows, width, by_name=True, by_sum=by_sum) != Footer(len(rows))


def _find_footer(rows: Sequence[Row], width: int, *, by_name: bool, by_sum: bool) -> Footer:
    """A note fills little of a row or doesn't fit the columns, and something parts it from the data: a blank row, a
    total, or that it can't be a value of the first column."""

    def is_total(at: int) -> bool:
        return (by_name and looks_like_total(rows[at])) or (by_sum and may_be_total(rows[at], rows[:at]))

    if rows and len(rows[-1]) >= width >= 2 and filled(rows[-1]) > 2:  # no note, as in nearly every file of a glob
        return Footer(len(rows), len(rows) - 1 if is_total(len(rows) - 1) else None)
    end = _start_of_misfits(rows, width)
    used = [at for at, row in enumerate(rows[:end]) if filled(row)]
    last = next((at for at in reversed(used) if not _is_remark(rows[at], width)), None)
    if last is None or width < 2:
        return Footer(len(rows))
    for before, at in zip(used, [*used[1:], end], strict=True):
        if before >= last and is_total(before):
            return Footer(at, before)
        if before >= last and at < end and (at > before + 1 or _is_foreign(rows[at], rows[: last + 1], width)):
            return Footer(at)
    return Footer(end)


def _is_foreign(row: Row, above: Sequence[Row], width: int) -> bool:
    """Whether it is a lone cell that is no value of the first column. A colon shows that only in a short line."""
    text, firsts = "".join(row), [each[0] for each in above if filled(each) and not looks_like_total(each)]
    kinds = set(map(kind_of, firsts)) - {""}
    is_caption = len(row) < width and ": " in text and ":" not in "".join(firsts)
    is_no_value = (bool(kinds) and LABEL not in kinds) or not any(map(str.isalnum, text))
    return filled(row) == 1 and (is_no_value or is_caption or bool(_NOTE.match(text)))


def _last_remark(rows: Sequence[Row], width: int) -> int | None:
    """A last row such as `Author: Ann,,`, which could be a note as well as data."""
    at = next((at for at in reversed(range(len(rows))) if filled(rows[at])), None)
    if at is None or width < 2 or filled(rows[at]) > 1 or ": " not in rows[at][0]:
        return None
    return None if any(":" in row[0] for row in rows[:at] if filled(row) > 1) else at


def _named_total(rows: Sequence[Row], width: int) -> int | None:
    """The first of the last few rows that is called a total and is large enough for one."""
    if rows and is_plainly_data(rows[-1], width):
        return None
    for at in range(max(0, len(rows) - _SUMMARY_ROWS), len(rows)):
        if looks_like_total(rows[at]) and any(_may_be_only_total(rows[at], rows[:end]) for end in _ends(rows, at)):
            return at if all(label_of(row) != label_of(rows[at]) for row in rows[at + 1 :]) else None
    return None


def _may_be_only_total(row: Row, others: Sequence[Row]) -> bool:
    """A label that comes again, as Total does beside Male and Female for each year, is a value of its column."""
    return all(label_of(other) != label_of(row) for other in others) and may_be_total(row, others)


def _ends(rows: Sequence[Row], total: int) -> list[int]:
    """Where the data may end: at the total, or at rows such as `Average` right above it."""
    start = next((at + 1 for at in reversed(range(total)) if not _STATISTIC.fullmatch(label_of(rows[at]))), total)
    return [total, start] if start < total else [total]


def may_start_with_total(rows: Sequence[Row]) -> bool:
    return bool(rows) and looks_like_total(rows[0]) and _may_be_only_total(rows[0], rows[1:ROWS_FOR_FOOTER])


def settled_first_row(
    file: str, line: int, row: Row, columns_below: Iterable[pl.Series], mark: str | None = "."
) -> TotalVerdict:
    """For a row that `may_start_with_total` has found."""
    verdict = judge_total(row, columns_below, mark)
    if verdict.is_open:
        raise bad_file(
            file, verdict.remark, "skip_rows_after_header=1 drops it, and skip_rows_after_header=0 keeps it", line
        )
    return TotalVerdict(True, f"{_TOTAL_REMARK}; skip_rows_after_header=0 keeps it") if verdict.is_total else verdict


def given_footer(options: Mapping[str, Any]) -> int | None:
    """How many of the last rows `skip_footer=` drops. Blank ones don't count."""
    count = options.get("skip_footer")
    if count is not None and (type(count) is not int or count < 0):
        raise ValueError(f"skip_footer= is a number of rows, not {count!r}")
    return count


def is_plainly_data(row: Row, width: int) -> bool:
    """Whether a table that ends in it has no footer, whatever the rows above."""
    return (
        len(row) >= width >= 2 and filled(row) > 2 and kind_of(row[0]) in (PERIOD, VALUE) and not looks_like_total(row)
    )


def settled_footer(
    file: str,
    rows: Sequence[Row],
    lines: Sequence[int],
    width: int,
    columns_above: Callable[[int], Iterable[pl.Series]],
    mark: str | None = ".",
) -> tuple[int | None, list[tuple[int, str]]]:
    """The first line below the data, if any, and the warnings. `columns_above` gives the text above a line."""

    def refusal(at: int, cause: str, has_subtotals: bool = False) -> Exception:
        count = sum(1 for row in rows[at:] if filled(row))
        hint = f"skip_footer={count} drops the rows from here on, and skip_footer=0 keeps them"
        return bad_file(file, cause, _SUBTOTALS_HINT if has_subtotals else hint, lines[at])

    def dropping(start: int, total: int, notes: int) -> tuple[int, list[tuple[int, str]]]:
        remark = (lines[total], f"{_TOTAL_REMARK}; skip_footer=0 keeps it")
        return lines[start], [remark, *((lines[at], _NOTES_REMARK) for at in (start, notes) if total != at < len(rows))]

    notes, total = _find_footer(rows, width, by_name=True, by_sum=True)
    if (named := _named_total(rows, width)) is not None:
        for start in _ends(rows, named):
            if judge_total(rows[named], columns_above(lines[start]), mark).is_total:
                labels = [label_of(row) for row in rows[named + 1 : notes] if filled(row) > 1]
                if not all(_STATISTIC.fullmatch(label) or TOTAL.fullmatch(label) for label in labels):
                    cause = "this row is the total of those above it, but rows that could be data follow"
                    raise refusal(named, cause, len(labels) > 2 and any(map(TOTAL.fullmatch, labels)))
                below = (at for at in range(named + 1, len(rows)) if filled(rows[at]))
                return dropping(start, named, next(below, named))
    remarks = []
    if named is not None and named != total:
        if (verdict := judge_total(rows[named], columns_above(lines[named]), mark)).is_open:
            raise refusal(named, verdict.remark, verdict.has_subtotals)
        remarks.append((lines[named], NO_SUM_REMARK))
    if total is not None:
        verdict = judge_total(rows[total], columns_above(lines[total]), mark)
        if verdict.is_total:
            return dropping(total, total, notes)
        if verdict.is_open:
            raise refusal(total, verdict.remark, verdict.has_subtotals)
        remarks += [(lines[total], verdict.remark)] if verdict.remark else []
        notes = _find_footer(rows, width, by_name=False, by_sum=False).notes
    if notes < len(rows):
        return lines[notes], [*remarks, (lines[notes], _NOTES_REMARK)]
    if (last := _last_remark(rows, width)) is not None:
        remarks.append((lines[last], "read as data; if it is a note, pass skip_footer=1"))
    return None, remarks


def _start_of_misfits(rows: Sequence[Row], width: int) -> int:
    """Of lines like `Exported by,Ann` below the first blank row, which have words where the table has none."""
    used = [at for at, row in enumerate(rows) if filled(row)]
    start = next((at for before, at in pairwise(used) if at > before + 1), len(rows))
    above, below = [rows[at] for at in used if at < start], [rows[at] for at in used if at >= start]
    if not below or len(above) < 2:
        return len(rows)
    kinds = (
        set(map(kind_of, cells)) - {""}
        for cells in zip(*above[:-1] if looks_like_total(above[-1]) else above, strict=False)
    )
    typed = [at for at, seen in enumerate(kinds) if seen and LABEL not in seen]

    def is_misfit(row: Row) -> bool:
        own = {kind_of(row[at]) for at in typed if at < len(row)} - {""}
        return own == {LABEL} and kind_of(row[0]) == LABEL and filled(row) == 2

    are_notes = any(map(is_misfit, below)) and all(is_misfit(row) or _is_remark(row, width) for row in below)
    return start if are_notes else len(rows)


def _is_remark(row: Row, width: int) -> bool:
    first = row[0].strip()
    if kind_of(first) != LABEL and (not first or any(map(str.isalnum, first))):
        return False
    if len(row) < width:
        return filled(row) == 1 or 2 * filled(row) <= width
    return filled(row) == 1 and (":" in first or len(first.split()) > 2)
