"""Whether a row is the total of others: by its label, and by adding them up."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from pyplyne.formats.cells.headers import LABEL, PERIOD, VALUE, Row, filled, kind_of
from pyplyne.formats.cells.readings import Conventions, choose
from pyplyne.formats.cells.spellings import CURRENCY, MARKERS, ROUNDED, spellings_in

ROWS_FOR_FOOTER = 40
_FEW_ROWS = ROWS_FOR_FOOTER // 2
NO_SUM_REMARK = "this row looks like a total, but isn't the sum of the others, so it is read as data"
_WORD = (
    r"((sub-?)?total(e|s|es|t)?|sum(me|a)?|(ins)?gesamt\w*|totaal|razem"
    r"|(teil)?ergebnis|(?:closing|ending) balance|合計|合计|总计|итого)"
)
TOTAL = re.compile(rf"\W*(\w+ )?{_WORD}\b.{{0,20}}", re.IGNORECASE)
_WORD_ALONE = re.compile(rf"\W*(grand )?{_WORD}[\W\d]*", re.IGNORECASE)  # unlike Total Recall or Dim sum
_AMOUNT = re.compile(rf"\W*(?:{CURRENCY})?\W*[0-9][0-9.,'’\s]*(?:{CURRENCY})?\W*")
# Addends times the digits of their sum: from where a match may be, and from where it is, no coincidence.
_LIKELY, _SURE = 4, 12


class TotalVerdict(NamedTuple):
    is_total: bool
    remark: str = ""
    is_open: bool = False  # as likely a total as not, for the reason in `remark`
    has_subtotals: bool = False


def label_of(row: Row) -> str:
    """Its first cell that isn't empty, unless that is a date or a number and the word for a total follows."""
    first = next(filter(None, map(str.strip, row)), "")
    return first if kind_of(first) == LABEL else next(filter(_WORD_ALONE.fullmatch, map(str.strip, row)), first)


def starts_like_total(line: str) -> bool:
    return bool(TOTAL.match(line))


def looks_like_total(row: Row) -> bool:
    return bool(TOTAL.fullmatch(label_of(row))) and filled(row) > 1 and bool({VALUE, PERIOD} & set(map(kind_of, row)))


def may_be_total(row: Row, above: Sequence[Row]) -> bool:
    """Going by the last rows alone, so that a file with no total needn't be added up. It has a label or none, and half
    of its numbers are as large as these rows together. Among both signs, it has to stand out by its label."""
    if kind_of(row[0]) in (PERIOD, VALUE) or len(above := [each for each in above if filled(each)]) < 2:
        return False
    is_open = len(above) < _FEW_ROWS or looks_like_total(row) or _stands_out(row, [each[0] for each in above])
    may_follow_subtotals = looks_like_total(row) or filled(row) < filled(above[0]) or not row[0].strip()
    verdicts, share = [], 0.3 if may_follow_subtotals else 0.9  # two levels of them triple a column's sum
    for at, cell in enumerate(row):
        if _AMOUNT.fullmatch(cell) and re.search("[1-9]", cell):
            cells = [each[at] for each in above if at < len(each)]
            if any(sign in each for each in cells for sign in "-−("):
                verdicts.append(is_open)
            else:
                verdicts.append(any(0 < share * sum(sizes[:-1]) <= sizes[-1] for sizes in _sizes([*cells, cell])))
    return any(verdicts) and 2 * sum(verdicts) >= len(verdicts)


def _sizes(cells: Sequence[str]) -> Iterator[list[float]]:
    """The numbers among these cells, for each decimal mark that they could have."""
    numbers = [re.sub("[^0-9.,]", "", cell) for cell in cells if _AMOUNT.fullmatch(cell)]
    for mark, group in (".,", ",."):
        plain = [re.sub(f"[{group}](?=[0-9]{{3}}(?![0-9]))", "", number) for number in numbers]
        if all(re.fullmatch(f"[0-9]*[{mark}]?[0-9]*", number) for number in plain):
            yield [float(number.replace(",", ".")) for number in plain]


def _stands_out(row: Row, firsts: Iterable[str]) -> bool:
    """Whether its first cell is empty or a word, and those of the other rows aren't."""
    kinds = set(map(kind_of, firsts))
    return bool(kinds) and kind_of(row[0]) not in kinds


def judge_total(row: Row, columns: Iterable[pl.Series], mark: str | None = ".") -> TotalVerdict:
    """A total has the sums of the text in the `columns` above it, in at least half of its numbers. Its name, or the
    length of the sums, must show that to be no coincidence. A first cell unlike the others only raises the question."""
    is_named, stands_out, has_gap = looks_like_total(row), False, False
    is_plain = is_named and bool(_WORD_ALONE.fullmatch(label_of(row)))
    proofs, numbers, subtotals, is_largest = [], [], pl.Series(dtype=pl.Boolean), False
    for at, (cell, above) in enumerate(zip(row, columns, strict=False)):
        if at == 0:
            stands_out = _stands_out(row, above.tail(ROWS_FOR_FOOTER).fill_null(""))
        if is_named and not cell.strip() and len(above):
            has_gap |= (above.str.strip_chars() != "").fill_null(False).all()
        if is_named and cell.strip() == label_of(row):
            subtotals = _subtotals(above)
        if kind_of(cell) in (VALUE, PERIOD) and (figures := _figures(cell, above, mark)):
            addends = figures.addends(counts_zeros=is_named)
            proofs.append(addends * len(re.sub("[^0-9]", "", cell).strip("0")))
            numbers.append(figures)
            is_largest |= kind_of(cell) == VALUE and (figures.parts.abs() < abs(figures.stated)).all()
    stands_out |= has_gap and (is_plain or is_largest)
    if is_plain and numbers and all(each.parts.to_list() == [each.stated] for each in numbers):  # of a single row
        return TotalVerdict(True)
    if not any(proofs) or 2 * sum(map(bool, proofs)) < len(proofs):
        if _has_subtotals(numbers, subtotals):
            return TotalVerdict(
                False, "this row is a total with subtotals above it, which would be counted again", True, True
            )
        if is_named and (
            stands_out or _nearly_add_up(numbers) or (is_plain and any(map(_Figures.is_outdated, numbers)))
        ):
            return TotalVerdict(
                False, "this row is called a total and looks like one, but its sums don't prove that", True
            )
        return TotalVerdict(False, NO_SUM_REMARK if is_named else "")
    evidence = sum(proofs) * (2 if stands_out and not row[0].strip() else 1)
    if evidence >= (_LIKELY if is_named else _SURE) or is_plain or (is_named and all(proofs)):
        return TotalVerdict(True)
    if is_named or (stands_out and evidence >= _LIKELY):
        return TotalVerdict(
            False, "this row is the sum of those above it, so it could be a total as well as data", True
        )
    return TotalVerdict(
        False, "read as data, though it is the sum of the rows above; if it is a total, pass skip_footer=1"
    )


def _subtotals(labels: pl.Series) -> pl.Series:
    """Which rows are. None is if the labels come round in turn, as Male, Female and Total do for each year."""
    found = labels.str.contains(f"(?i)^(?:{TOTAL.pattern})$").fill_null(False)
    period = found.arg_true()[0] + 1 if found.any() else 0
    is_cycle = labels.slice(period).equals(labels.head(len(labels) - period)) and labels.head(period).is_unique().all()
    return found & (not is_cycle)


class _Figures(NamedTuple):
    """A column's numbers, and the one below them."""

    parts: pl.Series
    stated: float
    step: float  # of its last digit

    def addends(self, *, counts_zeros: bool) -> int:
        """How many add up to it, or 0 if they don't. Fractions may have been rounded after they were added up."""
        count = self.parts.count() if counts_zeros else int((self.parts != 0).sum())
        return count if count > 1 and self._is_sum(1.01 * (self.step < 1)) else 0

    def is_near_sum(self) -> bool:
        """Within what the rounding of each adds up to, unless that is much of the number itself."""
        return self._is_sum(min(math.sqrt(self.parts.count()), abs(self.stated) / self.step / 10))

    def is_outdated(self) -> bool:
        """Whether it is the sum of the first rows only, as when one has been added below a formula's range."""
        sums = self.parts.drop_nulls().cum_sum().slice(1)
        return abs(self.stated) >= 100 * self.step and bool(((sums - self.stated).abs() < self.step / 2).any())

    def is_counted_again(self) -> bool:
        """Whether the rows add up to two or three times it, beyond chance."""
        is_long = abs(self.stated) >= 1000 * self.step and self.parts.count() > 4
        return is_long and any(self._replace(parts=self.parts / times)._is_sum(0.01) for times in (2, 3))

    def _is_sum(self, steps: float) -> bool:
        return abs(float(self.parts.sum()) - self.stated) <= steps * self.step + abs(self.stated) * 1e-12


def _has_subtotals(numbers: Sequence[_Figures], labelled: pl.Series) -> bool:
    """`labelled` marks the rows above that are called totals."""
    if not labelled.any():
        return 2 * sum(each.is_counted_again() for each in numbers) >= len(numbers) > 0
    after_last = pl.int_range(len(labelled), eager=True) > labelled.arg_true()[-1]
    blocks = ([each._replace(parts=each.parts.filter(rows)) for each in numbers] for rows in (~labelled, after_last))
    return any(map(_nearly_add_up, blocks))


def _nearly_add_up(numbers: Sequence[_Figures]) -> bool:
    """A sum of one number, as of a year that is repeated, counts only if all the columns agree."""
    near = [each for each in numbers if each.is_near_sum()]
    return any(len(near) == len(numbers) or (each.parts != 0).sum() > 1 for each in near)


def _figures(cell: str, above: pl.Series, mark: str | None) -> _Figures | None:
    """None if the cell is 0 or no number."""
    texts = pl.concat([above.rename(""), pl.Series([cell])]).str.replace_all(rf"[\p{{Sc}}%]|{CURRENCY}", "")
    reading = choose(spellings_in(texts, MARKERS) - {ROUNDED}, Conventions(mark or "."))
    if not reading.dtype.is_numeric():
        return None
    values = texts.to_frame().select(reading.convert(pl.first()).cast(pl.Float64)).to_series()
    places = re.search(r"[.,](\d+)\D*$", cell) if reading.dtype.is_float() else None
    return _Figures(values[:-1], values[-1], 10 ** -len(places[1]) if places else 1) if values[-1] else None
