"""The values that `--over NAME=FROM..TO` stands for."""

import math
from collections.abc import Sequence
from datetime import date
from itertools import product

from pyplyne.diagnostics import UsageError, with_hint

MOST_VALUES = 100_000
_EXAMPLES = "write it like --over day=2024-01-01..2024-01-31 or --over n=1..10"


def combinations(ranges: Sequence[str]) -> list[dict[str, str]]:
    """Parameters for each run. Several ranges give every combination."""
    parsed = [_parse(text) for text in ranges]
    names = [name for name, _, _ in parsed]
    if len(set(names)) < len(names):
        raise UsageError("--over names the same parameter twice")
    if math.prod(max(0, numbers.stop - numbers.start) for _, numbers, _ in parsed) > MOST_VALUES:
        raise UsageError(f"--over gives more than {MOST_VALUES:,} runs")
    texts = [[str(date.fromordinal(n) if dates else n) for n in numbers] for _, numbers, dates in parsed]
    return [dict(zip(names, values, strict=True)) for values in product(*texts)]


def _parse(text: str) -> tuple[str, range, bool]:
    name, _, span = text.partition("=")
    start, dots, end = (part.strip() for part in span.partition(".."))
    if not (name.strip() and start and dots and end):
        raise with_hint(UsageError(f"--over {text} isn't NAME=FROM..TO"), _EXAMPLES)
    dates = "-" in start[1:]
    first, last = (_number(part, dates, text) for part in (start, end))
    if first > last:
        raise with_hint(UsageError(f"--over {text} ends before it starts"), f"write {name}={end}..{start}")
    return name.strip(), range(first, last + 1), dates


def _number(part: str, is_date: bool, whole: str) -> int:
    try:
        return date.fromisoformat(part).toordinal() if is_date else int(part)
    except ValueError:
        kind = "a date" if is_date else "a whole number"
        raise with_hint(UsageError(f"in --over {whole}, {part!r} isn't {kind}"), _EXAMPLES) from None
