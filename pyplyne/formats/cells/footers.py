"""Finds the notes and the total below a table's last row."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from pyplyne.formats.cells.headers import LABEL, PERIOD, VALUE, Row, filled, kind_of
from pyplyne.formats.cells.readings import Conventions, choose
from pyplyne.formats.cells.spellings import MARKERS, ROUNDED, spellings_in

ROWS_FOR_FOOTER = 40
_NOTES_REMARK = "the notes from here on are dropped"
_TOTAL = re.compile(
    r"\W*(\w+ )?(total(e|s|es|t)?|sum(me|a)?|(ins)?gesamt\w*|totaal|razem|合計|合计|总计|итого)\b.{0,20}",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"\W*[0-9][0-9.,'’\s]*\W*")
_FEW_ROWS = ROWS_FOR_FOOTER // 2
_SURE = 12  # addends times the digits of their sum, from where a match is no coincidence


class Footer(NamedTuple):
    notes: int  # where they start, which is past the last row if there are none
    total: int | None = None  # a row above them that may be a total; `_judge_total` tells if it is one


class TotalVerdict(NamedTuple):
    is_total: bool
    remark: str = ""


def find_footer(rows: Sequence[Row], width: int, by_sum: bool = True) -> Footer:
    """`rows` are the last ones, with the blank ones. A note fills little of a row or doesn't fit the columns, and
    something parts it from the data: a blank row, a total, or that it can't be a value of the first column. Unless
    `by_sum`, a total has to call itself one."""
    if rows and len(rows[-1]) >= width >= 2 and filled(rows[-1]) > 2:  # no note, as in nearly every file of a glob
        is_total = looks_like_total(rows[-1]) or (by_sum and _may_be_total(rows[-1], rows[:-1]))
        return Footer(len(rows), len(rows) - 1 if is_total else None)
    end = _start_of_misfits(rows, width)
    used = [at for at, row in enumerate(rows[:end]) if filled(row)]
    last = next((at for at in reversed(used) if not _is_remark(rows[at], width)), None)
    if last is None or width < 2:
        return Footer(len(rows))
    is_typed = kind_of(rows[last][0]) in (PERIOD, VALUE)
    has_colons = any(":" in rows[at][0] for at in used if at <= last)
    for before, at in zip(used, [*used[1:], end], strict=True):
        if before >= last and (
            looks_like_total(rows[before]) or (by_sum and _may_be_total(rows[before], rows[:before]))
        ):
            return Footer(at, before)
        if before >= last and at < end:
            text = "".join(rows[at])
            is_foreign = is_typed or not any(map(str.isalnum, text)) or (": " in text and not has_colons)
            if at > before + 1 or (is_foreign and filled(rows[at]) == 1):
                return Footer(at)
    return Footer(end)


def is_plainly_data(row: Row, width: int) -> bool:
    """Whether a table that ends in it has no footer, whatever the rows above."""
    return (
        len(row) >= width >= 2 and filled(row) > 2 and kind_of(row[0]) in (PERIOD, VALUE) and not looks_like_total(row)
    )


def settled_footer(
    rows: Sequence[Row],
    lines: Sequence[int],
    width: int,
    columns_above: Callable[[int], Iterable[pl.Series]],
    mark: str | None = ".",
) -> tuple[int | None, list[tuple[int, str]]]:
    """The first line below the data, if any, and the warnings. `columns_above` gives the text above a line."""
    notes, total = find_footer(rows, width)
    end, remarks = notes, []
    if total is not None:
        is_total, remark = _judge_total(rows[total], columns_above(lines[total]), mark)
        notes = notes if is_total else find_footer(rows, width, by_sum=False).notes
        end, remarks = total if is_total else notes, [(lines[total], remark)] if remark else []
    remarks += [(line, _NOTES_REMARK) for line in lines[notes : notes + 1]]
    return lines[end] if end < len(lines) else None, remarks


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
    cells = [cell.strip() for cell in row if cell.strip()]
    return len(cells) > 1 and bool(_TOTAL.fullmatch(cells[0])) and VALUE in map(kind_of, cells)


def _may_be_total(row: Row, above: Sequence[Row]) -> bool:
    """Going by the last rows alone, so that a file with no total needn't be added up. It has a label or none, and half
    of its numbers are as large as these rows together. Among both signs, it has to stand out by its label."""
    if kind_of(row[0]) in (PERIOD, VALUE) or len(above := [each for each in above if filled(each)]) < 2:
        return False
    is_open = len(above) < _FEW_ROWS or _stands_out(row, [each[0] for each in above])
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
    """A total has the sums of the text in the `columns` above it, in at least half of its numbers. Its label, or the
    length of the sums, must show that to be no coincidence."""
    is_named = is_labelled = looks_like_total(row)
    proofs = []
    for at, (cell, above) in enumerate(zip(row, columns, strict=False)):
        if at == 0:
            is_labelled |= _stands_out(row, above.tail(ROWS_FOR_FOOTER).fill_null(""))
        if kind_of(cell) in (VALUE, PERIOD) and (addends := _addends(cell, above, mark, is_named)) is not None:
            proofs.append(addends * len(re.sub("[^0-9]", "", cell).strip("0")))
    if not any(proofs) or 2 * sum(map(bool, proofs)) < len(proofs):
        remark = "this row looks like a total, but isn't the sum of the others, so it is read as data"
        return TotalVerdict(False, remark if is_named else "")
    if is_labelled or sum(proofs) >= _SURE:
        return TotalVerdict(True, "dropped, as it is the total of the rows above")
    return TotalVerdict(False, "read as data, though it is the sum of the rows above; if it is a total, use where()")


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
