"""The values that `--over NAME=FROM..TO` and `--over NAME=A,B` stand for."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import product
from typing import NamedTuple

from pyplyne.diagnostics import UsageError, with_hint
from pyplyne.runtime.parameters import split_list

MOST_VALUES = 100_000
_EXAMPLES = "write it like --over day=2024-01-01..2024-01-31, --over n=1..10 or --over rate=0.1,0.01"


class _Item(NamedTuple):
    """A value or a range of them, which is counted before it is spelt out."""

    size: int
    values: Iterable[str]


def combinations(ranges: Sequence[str]) -> list[dict[str, str]]:
    """Parameters for each run. Several ranges give every combination."""
    parsed = dict(map(_parse, ranges))
    if len(parsed) < len(ranges):
        raise UsageError("--over names the same parameter twice")
    if math.prod(sum(item.size for item in items) for items in parsed.values()) > MOST_VALUES:
        raise UsageError(f"--over gives more than {MOST_VALUES:,} runs")
    texts = {name: Counter(value for item in items for value in item.values) for name, items in parsed.items()}
    for name, counts in texts.items():
        for repeated in (value for value, times in counts.items() if times > 1):
            raise UsageError(f"--over gives {name} the value {repeated} twice")
    return [dict(zip(texts, values, strict=True)) for values in product(*texts.values())]


def _parse(text: str) -> tuple[str, list[_Item]]:
    name, _, listed = (part.strip() for part in text.partition("="))
    try:
        items = split_list(listed)
    except ValueError:
        items = []
    if not (name and items) or listed.startswith("["):
        raise _malformed(text)
    return name, [_range(name, item, text) if ".." in item and "/" not in item else _Item(1, [item]) for item in items]


def _range(name: str, span: str, whole: str) -> _Item:
    start, _, end = (part.strip() for part in span.partition(".."))
    if not (start and end):
        raise _malformed(whole)
    dates = "-" in start[1:]
    first, last = (_number(part, dates, whole) for part in (start, end))
    if first > last:
        raise with_hint(UsageError(f"--over {whole} ends before it starts"), f"write {name}={end}..{start}")
    width = max((len(part) for part in (start, end) if part.startswith("0")), default=0)  # as in month=01..12
    texts = (str(date.fromordinal(n) if dates else n).zfill(width) for n in range(first, last + 1))
    return _Item(last + 1 - first, texts)


def _malformed(text: str) -> UsageError:
    return with_hint(UsageError(f"--over {text} isn't NAME=FROM..TO or NAME=A,B"), _EXAMPLES)


def _number(part: str, is_date: bool, whole: str) -> int:
    try:
        return date.fromisoformat(part).toordinal() if is_date else int(part)
    except ValueError:
        kind = "a date" if is_date else "a whole number"
        raise with_hint(UsageError(f"in --over {whole}, {part!r} isn't {kind}"), _EXAMPLES) from None
