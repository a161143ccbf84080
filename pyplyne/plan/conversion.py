"""From Python's values to Polars' frames and series."""

import dataclasses
import datetime
from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Integral, Number
from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.plan.dtypes import WOULD_ROUND
from pyplyne.plan.record_fields import fields_of
from pyplyne.plan.table import Table

_SIMPLE = (int, float, str, bool)
# Polars would mix these by making a date a number, or a number null beside a dict.
_UNMIXABLE = (Number, datetime.date, datetime.time, datetime.timedelta, dict)


def as_df(value: Any) -> Table | pl.DataFrame | pl.LazyFrame:
    """`df value`."""
    if isinstance(value, Table | pl.DataFrame | pl.LazyFrame):
        return value
    if type(value).__module__.startswith("pandas") and hasattr(value, "columns"):
        return pl.from_pandas(value, include_index=any(name is not None for name in value.index.names))
    if hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__"):
        return pl.DataFrame(value)
    if isinstance(value, Mapping):
        return _from_columns(value) if all(map(_is_list, value.values())) else _from_rows([value])
    if dataclasses.is_dataclass(value) or (isinstance(value, tuple) and hasattr(value, "_fields")):
        return _from_rows([value])
    if not _is_list(value):
        raise _not_a_table(type(value).__name__)
    return _from_rows(value)


def series(name: str, values: Iterable[Any], where: str = "") -> pl.Series:
    """With the type that fits all the values, where Polars would go by the first. `where` names it in errors."""
    of_objects = type(values).__module__ == "numpy" and getattr(values, "dtype", None) == "object"
    if hasattr(values, "dtype") and not of_objects:
        return pl.Series(name, values)
    items = (
        [each.item() if hasattr(each, "dtype") and not each.shape else each for each in values]
        if of_objects
        else list(values)
    )
    where = where or f"the column `{name}`"
    kinds = _mixable_types(items, where)
    if len(kinds) > 1 and all(issubclass(kind, datetime.date) for kind in kinds):
        items = [_at_midnight(item) for item in items]
    if len(kinds) <= 1 and kinds <= set(_SIMPLE):
        try:
            return pl.Series(name, items)
        except (OverflowError, TypeError):  # integers past 64 bits
            pass
    result = pl.from_dicts([{name: item} for item in items], infer_schema_length=None).to_series()
    for position in result.is_null().arg_true() if int in kinds else ():
        if isinstance(items[position], int):
            raise OverflowError(f"{where} has {items[position]}, which is too large beside its other numbers")
    return result


def _mixable_types(items: list[Any], where: str) -> set[type]:
    """Their types. It is an error if one type for all would change a value, at any depth."""
    kinds = set(map(type, items)) - {type(None)}

    def has(family: Any) -> bool:
        return any(issubclass(kind, family) for kind in kinds)

    if sum(map(has, _UNMIXABLE)) > 1:
        raise TypeError(f"{where} mixes {' with '.join(sorted(kind.__name__ for kind in kinds))}")
    if has(float) and has(Integral | Decimal) and (rounded := next(filter(_is_rounded, items), None)):
        error = TypeError(f"{where} mixes floats with {rounded}, which{WOULD_ROUND}")
        raise with_hint(error, "to allow that, convert it with float(x)")
    if has(list | tuple):
        _mixable_types([inner for item in items if isinstance(item, list | tuple) for inner in item], where)
    if has(dict):
        fields = defaultdict(list)
        for item in items:
            for key, inner in item.items() if isinstance(item, dict) else ():
                fields[key].append(inner)
        for key, inners in fields.items():
            _mixable_types(inners, f"the field `{key}` of {where}")
    return kinds


def _is_rounded(item: Any) -> bool:
    if isinstance(item, Decimal):  # 0.1 is kept, as the float is spelt the same
        return item.is_finite() and Decimal(repr(float(item))) != item
    return isinstance(item, int | Integral) and float(item) != int(item)


def _at_midnight(day: datetime.date | None) -> datetime.datetime | None:
    return day if isinstance(day, datetime.datetime | None) else datetime.datetime.combine(day, datetime.time())


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _not_a_table(found: str) -> TypeError:
    error = TypeError(f"df annotation expects table-shaped data, got {found}")
    return with_hint(error, 'give a list of dicts, or a dict of lists such as {"x": [1, 2]}')


def _from_columns(columns: Mapping[Any, Any]) -> pl.DataFrame:
    found = [series(str(name), values) for name, values in columns.items()]
    if len({len(values) for values in found}) > 1:
        sizes = ", ".join(f"{values.name} has {len(values)}" for values in found)
        raise _not_a_table(f"lists of different lengths: {sizes}")
    return pl.DataFrame(found)


def _from_rows(records: Iterable[Any]) -> pl.DataFrame:
    rows = list(records)
    for position, row in enumerate(rows):
        if type(row) is not dict:
            fields = fields_of(row)
            if fields is None:
                raise _not_a_table(f"{type(records).__name__} whose item {position} is {type(row).__name__}")
            rows[position] = dict(fields)
    names = dict.fromkeys(name for row in rows for name in row)
    return pl.DataFrame([series(str(name), [row.get(name) for row in rows]) for name in names])
