"""The language's selectors, which are Polars' own and so combine with them."""

import datetime
from decimal import Decimal
from typing import Any

import polars as pl
import polars.selectors as cs

from pyplyne.catalogue.columns import not_a_name
from pyplyne.catalogue.selectors import NUMBERS, TYPES, unknown_type
from pyplyne.diagnostics import with_hint
from pyplyne.plan.dtypes import dtypes_of

_CLASSES: dict[type, str] = {
    **{each: each.__name__ for each in (int, float, str, bool, list, datetime.date, datetime.datetime, datetime.time)},
    **{Decimal: "decimal", datetime.timedelta: "duration", dict: "struct"},
}


def starts_with(*texts: Any) -> pl.Expr:
    return cs.starts_with(*_texts("starts_with", texts))


def ends_with(*texts: Any) -> pl.Expr:
    return cs.ends_with(*_texts("ends_with", texts))


def numeric() -> pl.Expr:
    return of_type(*NUMBERS)


def of_type(*types: Any) -> pl.Expr:
    if not types:
        raise with_hint(TypeError("of_type needs a type"), "write of_type(str)")
    return cs.by_dtype([dtype for each in types for dtype in _dtypes(each)])


def _dtypes(given: Any) -> list[Any]:
    if isinstance(given, pl.DataType) or (isinstance(given, type) and issubclass(given, pl.DataType)):
        return [given]
    word = _CLASSES.get(given) if isinstance(given, type) else given
    if not isinstance(word, str) or word not in TYPES:
        raise unknown_type(given)
    return dtypes_of(word)


def _texts(function: str, texts: tuple[Any, ...]) -> tuple[str, ...]:
    if not texts or not all(isinstance(each, str) for each in texts):
        raise not_a_name(function)
    return texts
