"""Mathematics, rounding and bands."""

import math
from collections.abc import Iterable
from contextlib import suppress
from decimal import MAX_PREC, ROUND_HALF_UP, Context, Decimal
from itertools import pairwise
from typing import Any

from pyplyne.diagnostics import with_hint
from pyplyne.expressions.scalars.wrappers import null_for_null


def _number(x: Any) -> float:
    if isinstance(x, str):
        raise with_hint(TypeError(f"expected a number, got {x!r}"), "convert with float(x) or parse_number(x)")
    return float(x)


@null_for_null
def sqrt(x: Any) -> float:
    return math.nan if _number(x) < 0 else math.sqrt(x)


@null_for_null
def exp(x: Any) -> float:
    try:
        return math.exp(_number(x))
    except OverflowError:
        return math.inf


def log_of_base(base: Any) -> float:
    if not 0 < _number(base) < math.inf or base == 1:
        raise ValueError(f"the base must be a positive number other than 1, not {base}")
    return math.log(base)


@null_for_null
def log(x: Any, base: Any = None) -> float:
    natural = math.log(x) if _number(x) > 0 else -math.inf if x == 0 else math.nan
    if base is None:
        return natural
    power = natural / log_of_base(base)
    with suppress(OverflowError, ValueError):  # of infinities and NaN
        return float(round(power)) if float(base) ** round(power) == float(x) else power
    return power


floor, ceil = null_for_null(math.floor), null_for_null(math.ceil)


@null_for_null
def round_half_up(x: Any, digits: int | None = None) -> Any:
    if not math.isfinite(x):
        return round(x, digits)
    exact = Decimal(str(+x))
    if -int(exact.as_tuple().exponent) > (digits or 0):
        unit = Decimal(1).scaleb(-(digits or 0))
        exact = Decimal(f"{exact.quantize(unit, ROUND_HALF_UP, Context(prec=MAX_PREC)):f}")
    if digits is None or isinstance(x, int):
        return int(exact)
    return exact if isinstance(x, Decimal) else float(exact)


def bands(breaks: Any, labels: Any, right: bool) -> tuple[list[Any], list[str]]:
    """The breaks and labels of `cut`."""
    if isinstance(breaks, str) or not isinstance(breaks, Iterable):
        raise with_hint(TypeError("cut takes a list of breaks"), "for buckets with equally many rows, use ntile(n)")
    limits = list(breaks.tolist() if hasattr(breaks, "tolist") else breaks)
    if not limits or any(each is None or each != each for each in limits) or any(a >= b for a, b in pairwise(limits)):
        raise ValueError("cut needs one break or more, each greater than the one before")
    if labels is None:
        form = "({}, {}]" if right else "[{}, {})"
        return limits, [form.format(*ends) for ends in pairwise(["-inf", *limits, "inf"])]
    names = list(labels)
    if isinstance(labels, str) or not all(isinstance(name, str) for name in names):
        raise TypeError("cut's labels must be a list of texts")
    if len(names) != len(limits) + 1:
        error = ValueError(f"cut needs {len(limits) + 1} labels for these breaks, not {len(names)}")
        raise with_hint(error, "one band lies below the first break, and one above the last")
    return limits, names


@null_for_null
def cut(x: Any, breaks: Any, labels: Any = None, *, right: bool = True) -> str | None:
    limits, names = bands(breaks, labels, right)
    return None if x != x else names[sum(x > limit if right else x >= limit for limit in limits)]
