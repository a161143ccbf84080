"""Finds the notes and totals below a table's last row, and a total above its first."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from pyplyne.formats.cells.headers import LABEL, PERIOD, VALUE, Row, filled, kind_of
from pyplyne.formats.cells.readings import Conventions, choose
from pyplyne.formats.cells.spellings import MARKERS, ROUNDED, spellings_in
from pyplyne.formats.errors import bad_file

ROWS_FOR_FOOTER = 40
_NOTES_REMARK = "the notes from here on are dropped; skip_footer=0 keeps them"
_TOTAL_REMARK = "dropped, as it is the total of the other rows"
_NO_SUM_REMARK = "this row looks like a total, but isn't the sum of the others, so it is read as data"
_TOTAL = re.compile(
    r"\W*(\w+ )?((sub-?)?total(e|s|es|t)?|sum(me|a)?|(ins)?gesamt\w*|totaal|razem|合計|合计|总计|итого)\b.{0,20}",
    re.IGNORECASE,
)
_STATISTIC = re.compile(
    r"\W*(\w+ )?(average|avg|mean|median|(min|max)(imum)?|count|rows|records|number of \w+|mittelwert|anzahl)\W*",
    re.IGNORECASE,
)
_NOTE = re.compile(r"\W*(\w+ )?(sources?|notes?|quelle|fuente|fonte|bron)\s*:", re.IGNORECASE)
_AMOUNT = re.compile(r"\W*[0-9][0-9.,'’\s]*\W*")
_FEW_ROWS = ROWS_FOR_FOOTER // 2
_SUMMARY_ROWS = 10
# Addends times the digits of their sum: from where a match may be, and from where it is, no coincidence.
_LIKELY, _SURE = 4, 12


class Footer(NamedTuple):
    notes: int  # where they start, which is past the last row if there are none
    total: int | None = None  # a row above them that may be a total; `_judge_total` tells if it is one


class TotalVerdict(NamedTuple):
    is_total: bool
    remark: str = ""
    is_open: bool = False  # as likely a total as not


def may_end_in_footer(rows: Sequence[Row], width: int, by_sum: bool = True) -> bool:
    """`rows` are the last ones, with the blank ones. Unless `by_sum`, a total has to call itself one, and come last."""
    if by_sum and (_named_total(rows, width) is not None or _last_remark(rows, width) is not None):
        return True
    return _find_footer(rows, width, by_name=True, by_sum=by_sum) != Footer(len(rows))


def _find_footer(rows: Sequence[Row], width: int, *, by_name: bool, by_sum: bool) -> Footer:
    """A note fills little of a row or doesn't fit the columns, and something parts it from the data: a blank row, a
    total, or that it can't be a value of the first column."""

    def is_total(at: int) -> bool:
        return (by_name and looks_like_total(rows[at])) or (by_sum and _may_be_total(rows[at], rows[:at]))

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
            return at if all(_label(row) != _label(rows[at]) for row in rows[at + 1 :]) else None
    return None


def _may_be_only_total(row: Row, others: Sequence[Row]) -> bool:
    """A label that comes again, as Total does beside Male and Female for each year, is a value of its column."""
    return all(_label(other) != _label(row) for other in others) and _may_be_total(row, others)


def _ends(rows: Sequence[Row], total: int) -> list[int]:
    """Where the data may end: at the total, or at rows such as `Average` right above it."""
    start = next((at + 1 for at in reversed(range(total)) if not _STATISTIC.fullmatch(_label(rows[at]))), total)
    return [total, start] if start < total else [total]


def _label(row: Row) -> str:
    return next(filter(None, map(str.strip, row)), "")


def starts_like_total(line: str) -> bool:
    return bool(_TOTAL.match(line))


def may_start_with_total(rows: Sequence[Row]) -> bool:
    return bool(rows) and looks_like_total(rows[0]) and _may_be_only_total(rows[0], rows[1:ROWS_FOR_FOOTER])


def settled_first_row(row: Row, columns_below: Iterable[pl.Series], mark: str | None = ".") -> TotalVerdict:
    """For a row that `may_start_with_total` has found."""
    verdict = _judge_total(row, columns_below, mark)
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

    def refusal(at: int, cause: str) -> Exception:
        count = sum(1 for row in rows[at:] if filled(row))
        hint = f"skip_footer={count} drops the rows from here on, and skip_footer=0 keeps them"
        return bad_file(file, cause, hint, lines[at])

    def dropping(start: int, total: int, notes: int) -> tuple[int, list[tuple[int, str]]]:
        remark = (lines[total], f"{_TOTAL_REMARK}; skip_footer=0 keeps it")
        return lines[start], [remark, *((lines[at], _NOTES_REMARK) for at in (start, notes) if total != at < len(rows))]

    notes, total = _find_footer(rows, width, by_name=True, by_sum=True)
    if (named := _named_total(rows, width)) is not None:
        for start in _ends(rows, named):
            if _judge_total(rows[named], columns_above(lines[start]), mark).is_total:
                labels = [_label(row) for row in rows[named + 1 : notes] if filled(row) > 1]
                if not all(_STATISTIC.fullmatch(label) or _TOTAL.fullmatch(label) for label in labels):
                    raise refusal(named, "this row is the total of those above it, but rows that could be data follow")
                below = (at for at in range(named + 1, len(rows)) if filled(rows[at]))
                return dropping(start, named, next(below, named))
    remarks = [] if named is None or named == total else [(lines[named], _NO_SUM_REMARK)]
    if total is not None:
        verdict = _judge_total(rows[total], columns_above(lines[total]), mark)
        if verdict.is_total:
            return dropping(total, total, notes)
        if verdict.is_open:
            raise refusal(total, "this row is the sum of those above it, so it could be a total as well as data")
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


def looks_like_total(row: Row) -> bool:
    return bool(_TOTAL.fullmatch(_label(row))) and filled(row) > 1 and bool({VALUE, PERIOD} & set(map(kind_of, row)))


def _may_be_total(row: Row, above: Sequence[Row]) -> bool:
    """Going by the last rows alone, so that a file with no total needn't be added up. It has a label or none, and half
    of its numbers are as large as these rows together. Among both signs, it has to stand out by its label."""
    if kind_of(row[0]) in (PERIOD, VALUE) or len(above := [each for each in above if filled(each)]) < 2:
        return False
    is_open = len(above) < _FEW_ROWS or looks_like_total(row) or _stands_out(row, [each[0] for each in above])
    verdicts = []
    for at, cell in enumerate(row):
        if _AMOUNT.fullmatch(cell) and re.search("[1-9]", cell):
            cells = [each[at] for each in above if at < len(each)]
            if any(sign in each for each in cells for sign in "-−("):
                verdicts.append(is_open)
            else:
                verdicts.append(any(0 < 0.9 * sum(sizes[:-1]) <= sizes[-1] for sizes in _sizes([*cells, cell])))
    return any(verdicts) and 2 * sum(verdicts) >= len(verdicts)


def _sizes(cells: Sequence[str]) -> Iterator[list[float]]:
    """The numbers among these cells, for each decimal mark that they could have."""
    numbers = [re.sub("[^0-9.,]", "", cell) for cell in cells if _AMOUNT.fullmatch(cell)]
    for mark, group in (".,", ",."):
        plain = [re.sub(f"[{group}](?=[0-9]{{3}}(?![0-9]))", "", number) for number in numbers]
        if all(re.fullmatch(f"[0-9]*[{mark}]?[0-9]*", number) for number in plain):
            yield [float(number.replace(",", ".")) for number in plain]


def _stands_out(row: Row, firsts: Iterable[str]) -> bool:
    """Whether its first cell is empty or a word, and no other row's is."""
    return kind_of(row[0]) not in map(kind_of, firsts)


def _judge_total(row: Row, columns: Iterable[pl.Series], mark: str | None = ".") -> TotalVerdict:
    """A total has the sums of the text in the `columns` above it, in at least half of its numbers. Its name, or the
    length of the sums, must show that to be no coincidence. A first cell unlike the others only raises the question."""
    is_named, stands_out = looks_like_total(row), False
    proofs = []
    for at, (cell, above) in enumerate(zip(row, columns, strict=False)):
        if at == 0:
            stands_out = _stands_out(row, above.tail(ROWS_FOR_FOOTER).fill_null(""))
        if kind_of(cell) in (VALUE, PERIOD) and (addends := _addends(cell, above, mark, is_named)) is not None:
            proofs.append(addends * len(re.sub("[^0-9]", "", cell).strip("0")))
    if not any(proofs) or 2 * sum(map(bool, proofs)) < len(proofs):
        return TotalVerdict(False, _NO_SUM_REMARK if is_named else "")
    evidence = sum(proofs) * (2 if stands_out and not row[0].strip() else 1)
    if is_named or evidence >= _SURE:
        return TotalVerdict(True)
    remark = "read as data, though it is the sum of the rows above; if it is a total, pass skip_footer=1"
    return TotalVerdict(False, remark, is_open=stands_out and evidence >= _LIKELY)


def _addends(cell: str, above: pl.Series, mark: str | None, counts_zeros: bool) -> int | None:
    """How many numbers add up to the cell: 0 if they don't, and None if it is 0 or no number."""
    texts = pl.concat([above.rename(""), pl.Series([cell])]).str.replace_all(r"[\p{Sc}%]", "")
    reading = choose(spellings_in(texts, MARKERS) - {ROUNDED}, Conventions(mark or "."))
    if not reading.dtype.is_numeric():
        return None
    values = texts.to_frame().select(reading.convert(pl.first()).cast(pl.Float64)).to_series()
    parts, stated = values[:-1].drop_nulls(), values[-1]
    if not stated:
        return None
    # Fractions may have been rounded after they were added up.
    places = re.search(r"[.,](\d+)\D*$", cell) if reading.dtype.is_float() else None
    slack = 1.01 * 10 ** -len(places[1]) if places else 0
    count = len(parts) if counts_zeros else int((parts != 0).sum())
    return count if count > 1 and abs(parts.sum() - stated) <= slack + abs(stated) * 1e-12 else 0
