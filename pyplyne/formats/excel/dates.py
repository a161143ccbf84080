"""The library takes every date or time below 1 for a time of day, so negative ones are worked out here."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from pyplyne.formats.excel.limits import NegativeCell, cell_name

_DATE_FORMATS = {*range(14, 18), 22, *range(27, 32), 34, 35, 36, *range(50, 59)}  # of those that are built in


class DateStyles(NamedTuple):
    is_1904: bool
    formats: Mapping[int, str]  # the workbook's own, by number
    styles: Sequence[int]  # the number of each one's format

    def moment(self, cell: NegativeCell) -> date | timedelta:
        span = timedelta(milliseconds=round(cell.value * 86_400_000))
        if not self._shows_date(cell.style):
            return span
        epoch = datetime(1904, 1, 1) if self.is_1904 else datetime(1899, 12, 30)
        if span < datetime.min - epoch:
            raise ValueError(f"the date in {cell_name(*cell.place)} is before the year 1")
        moment = epoch + span
        return moment.date() if moment.time() == time() else moment

    def _shows_date(self, style: int) -> bool:
        number = self.styles[style] if style < len(self.styles) else 0
        if number not in self.formats:
            return number in _DATE_FORMATS
        return bool(re.search("[dDyY]", re.sub(r'"[^"]*"|\[[^]]*]|\\.', "", self.formats[number])))
