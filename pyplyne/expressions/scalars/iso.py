"""The spellings of dates that `date` and `datetime` read. Columns and plain values go through the same rewrites."""

import datetime as dt
import re

from pyplyne.catalogue.types import PARSE_DATE
from pyplyne.diagnostics import with_hint

Spellings = tuple[tuple[str, str], ...]  # patterns and their replacements, applied in order

_DAY = r"\d{4}-\d\d?-\d\d?"
_COMPACT_DAY = r"^(\d{4})(\d\d)(\d\d)($|[T ])", r"\g<1>-\g<2>-\g<3>\g<4>"
DAY_SPELLINGS: Spellings = (_COMPACT_DAY, (rf"^({_DAY})[T ]\d\d.*", r"\g<1>"))
MOMENT_SPELLINGS: Spellings = (
    _COMPACT_DAY,
    (rf"^({_DAY})$", r"\g<1> 00:00:00"),
    (rf"^({_DAY})T", r"\g<1> "),
    (rf"^({_DAY} \d\d)($|[-+Z ])", r"\g<1>:00\g<2>"),
    (rf"^({_DAY} \d\d):?(\d\d)($|[-+Z ])", r"\g<1>:\g<2>:00\g<3>"),
    (rf"^({_DAY} \d\d)(\d\d)(\d\d)", r"\g<1>:\g<2>:\g<3>"),
    (r"(:\d\d),(\d)", r"\g<1>.\g<2>"),
)
# What Polars reads of the result
_MOMENT = r"(\d{4})-(\d\d?)-(\d\d?)(?: +(\d\d?):(\d\d?):(\d\d?)(\.\d+)? ?(Z|[-+]\d\d(?::?\d\d)?)?)?"


def read(text: str, spellings: Spellings) -> dt.datetime | None:
    if not (usual := text.strip()):
        return None
    for pattern, replacement in spellings:
        usual = re.sub(pattern, replacement, usual, count=1)
    if found := re.fullmatch(_MOMENT, usual):
        *numbers, fraction, offset = found.groups("")
        usual = "{}-{}-{}T{}:{}:{}".format(*(each.zfill(2) for each in numbers)) + fraction + offset
    try:
        return dt.datetime.fromisoformat(usual if found else "")
    except ValueError:
        raise with_hint(ValueError(f"{text!r} isn't an ISO date"), PARSE_DATE) from None
