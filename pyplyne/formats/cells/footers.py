"""Finds the notes and the total below a table's last row."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from pyplyne.formats.cells.headers import LABEL, PERIOD, VALUE, Row, filled, kind_of
from pyplyne.formats.cells.readings import Conventions, choose
from pyplyne.formats.cells.spellings import MARKERS, spellings_in

ROWS_FOR_FOOTER = 40
_TOTAL = re.compile(
    r"\W*(\w+ )?(total(e|s|es|t)?|sum(me|a)?|(ins)?gesamt(summe)?|totaal|razem|合計|合计|总计|итого)\b.{0,20}",
    re.IGNORECASE,
)


class Footer(NamedTuple):
    notes: int  # where they start, which is past the last row if there are none
    total: int | None = None  # a row above them that calls itself a total; `adds_up` tells if it is one


def find_footer(rows: Sequence[Row], width: int) -> Footer:
    """`rows` are the last ones, with the blank ones. A note fills little of a row, and something parts it from the
    data: a blank row, a total, or that it can't be a value of the first column."""
    used = [at for at, row in enumerate(rows) if filled(row)]
    last = next((at for at in reversed(used) if not _is_remark(rows[at], width)), None)
    if last is None or width < 2:
        return Footer(len(rows))
    is_typed = kind_of(rows[last][0]) in (PERIOD, VALUE)
    for before, at in zip(used, [*used[1:], len(rows)], strict=True):
        if before >= last and looks_like_total(rows[before]):
            return Footer(at, before)
        if before >= last and at < len(rows):
            is_foreign = filled(rows[at]) == 1 and (is_typed or not any(map(str.isalnum, "".join(rows[at]))))
            if at > before + 1 or is_foreign:
                return Footer(at)
    return Footer(len(rows))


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


def adds_up(total: Row, columns: Iterable[pl.Series], mark: str | None = ".") -> bool:
    """Whether at least half of the row's numbers are the sums of the text in the columns above them."""
    verdicts = []
    for cell, above in zip(total, columns, strict=False):
        if kind_of(cell) in (VALUE, PERIOD):
            texts = pl.concat([above.rename(""), pl.Series([cell])]).str.replace_all(r"[\p{Sc}%]", "")
            reading = choose(spellings_in(texts, MARKERS), Conventions(mark or "."))
            if reading.dtype.is_numeric():
                values = texts.to_frame().select(reading.convert(pl.first()).cast(pl.Float64)).to_series()
                parts, stated = values[:-1].drop_nulls(), values[-1]
                # Fractions may have been rounded after they were added up.
                places = re.search(r"[.,](\d+)\D*$", cell) if reading.dtype.is_float() else None
                slack = 1.01 * 10 ** -len(places[1]) if places else 0
                if stated:
                    verdicts.append(len(parts) > 1 and abs(parts.sum() - stated) <= slack + abs(stated) * 1e-12)
    return any(verdicts) and 2 * sum(verdicts) >= len(verdicts)
