"""Patterns, and numbers written as text."""

import re
from collections.abc import Callable
from typing import Any

from pyplyne.diagnostics import with_hint
from pyplyne.expressions.scalars.wrappers import BadOption, allows_default, null_for_null

_PADDING = r"(?:[\s$€£¥₹]|EUR|USD|GBP|CHF)"
BOOKED_MINUS = rf"[-)]{_PADDING}*$"  # as accountants write it: (5) or 5-


def like_as_regex(pattern: str, escape: Callable[[str], str]) -> str:
    wildcards = {"%": ".*", "_": "."}
    return "".join(wildcards.get(part) or escape(part[-1]) for part in re.findall(r"(?s)\\?.", pattern))


@null_for_null
def like(x: str, pattern: str) -> bool:
    return re.fullmatch(like_as_regex(pattern, re.escape), x, re.DOTALL) is not None


@null_for_null
def matches(x: str, pattern: str) -> bool:
    return re.search(pattern, x) is not None


@null_for_null
def extract(x: str, pattern: str, group: int | str | None = None) -> str | None:
    found = re.search(pattern, x)
    return found[min(1, found.re.groups) if group is None else group] if found else None


def number_spelling(decimal: str) -> tuple[str, str]:
    """Patterns for a number, and for what to remove from it. Groups are checked, so that 1,5 is never 15."""
    if decimal not in (".", ","):
        raise BadOption(f'decimal= is "." or ",", not {decimal!r}')
    point, group = (r"\.", r"[,'’\s]") if decimal == "." else (",", r"[.'’\s]")
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}}"
    digits = rf"({whole})({point}([0-9]{{3}}\s)*[0-9]*)?|{point}[0-9]+"
    gap = f"{_PADDING}*"
    signed = rf"([-+−]{gap})?({digits})([eE][-+−]?[0-9]+)?|\({gap}({digits}){gap}\)|({digits})-"
    return f"^{gap}({signed}){gap}$", f"{group}|{_PADDING}|[()]"


def not_text(option: str, cause: str, column: str = "name") -> Exception:
    hint = f'read it as text, with schema_overrides={{"{column}": str}}, or use it as it is if it is right'
    return with_hint(BadOption(f"{option} can't be applied: {cause}"), hint)


@null_for_null
@allows_default
def parse_number(x: Any, decimal: str | None = None) -> float | None:
    number, group = number_spelling("." if decimal is None else decimal)
    if not isinstance(x, str):
        if decimal is not None:
            raise not_text(f'decimal="{decimal}"', f"{x} is already a number, and how it was written isn't known")
        return float(x)
    if not x.strip():
        return None
    if not re.match(number, x):
        raise with_hint(ValueError(f"can't read {x!r} as a number"), 'decimal="," or "." names the decimal mark')
    value = float(re.sub(group, "", x).replace(",", ".").replace("−", "-").removesuffix("-"))
    return -value if re.search(BOOKED_MINUS, x) else value
