"""JSON text and digests."""

import datetime as dt
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from pyplyne import secrets
from pyplyne.diagnostics import with_hint
from pyplyne.expressions.scalars.wrappers import named, null_for_null


def _digest(name: str) -> Callable[..., Any]:
    def digest(x: Any) -> str:
        import hashlib

        if not isinstance(x, str | bytes):
            raise with_hint(TypeError(f"{name} takes text, not {type(x).__name__}"), "convert with str(x)")
        return hashlib.new(name, x.encode() if isinstance(x, str) else x).hexdigest()

    return null_for_null(named(name, digest))


md5, sha256 = _digest("md5"), _digest("sha256")


@null_for_null
def to_json(x: Any) -> str:
    import json

    def spelt(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: spelt(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(spelt, value))
        if isinstance(value, dt.date | dt.time | Decimal):
            return value.isoformat() if isinstance(value, dt.datetime) and value.tzinfo else str(value)
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(spelt(x), ensure_ascii=False, separators=(",", ":"))


def check_json_type(kind: Any) -> None:
    if (isinstance(kind, dict) and kind) or (isinstance(kind, list) and len(kind) == 1):
        for each in kind.values() if isinstance(kind, dict) else kind:
            check_json_type(each)
    elif not any(kind is each for each in (int, float, str, bool)):
        error = TypeError("from_json's type is made of int, float, str, bool, dicts and lists of one item")
        raise with_hint(error, 'write it like {"id": int, "tags": [str]}, and read a date as str first')


def not_json(text: str) -> Exception:
    return ValueError(f"can't read {secrets.shorten(text, 60)!r} as JSON")


@null_for_null
def from_json(x: str, type: Any = None) -> Any:
    import json

    try:
        value = json.loads(x, parse_float=float if type is None else _Fraction) if x.strip() else None
    except ValueError:
        raise not_json(x) from None
    if type is not None:
        check_json_type(type)
    return value if type is None else _typed(value, type)


class _Fraction(str):
    """A number that is still as the JSON spelt it."""

    __slots__ = ()


def _typed(value: Any, kind: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, _Fraction) and kind is int:
        value = float(value)
    if isinstance(kind, dict) and isinstance(value, dict):
        return {name: _typed(value.get(name), each) for name, each in kind.items()}
    if isinstance(kind, list) and not isinstance(value, dict):
        return [_typed(item, kind[0]) for item in (value if isinstance(value, list) else [value])]
    if isinstance(value, dict | list) or isinstance(kind, dict) or (kind is bool and not isinstance(value, bool)):
        raise ValueError("the JSON has another kind of value than was expected")
    return value if kind is bool else kind(value if isinstance(value, str) else to_json(value).removesuffix(".0"))
