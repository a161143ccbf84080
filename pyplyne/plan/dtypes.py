"""Polars' types, seen through the language's."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import polars as pl

from pyplyne.catalogue import types
from pyplyne.diagnostics import with_hint

MAX_DIGITS = 38
SHORTEN_FACTOR = "shorten a factor with round(x, 6), or use float(x)"
WOULD_ROUND = " would be rounded as a float"
# The bits that each integer type needs, counting a sign.
BITS: dict[Any, int] = {
    **{pl.Boolean: 2, pl.Int8: 8, pl.Int16: 16, pl.Int32: 32, pl.Int64: 64, pl.Int128: 128},
    **{pl.UInt8: 9, pl.UInt16: 17, pl.UInt32: 33, pl.UInt64: 65, pl.UInt128: 129},
}
_COARSE: dict[Any, str] = {
    **dict.fromkeys(BITS, "int"),
    **dict.fromkeys((pl.Float16, pl.Float32, pl.Float64), "float"),
    **dict.fromkeys((pl.String, pl.Categorical, pl.Enum), "str"),
    **dict.fromkeys((pl.List, pl.Array), "list"),
    **{pl.Boolean: "bool", pl.Decimal: "decimal", pl.Struct: "struct", pl.Null: "null"},
    **{pl.Date: "date", pl.Datetime: "datetime", pl.Duration: "duration", pl.Time: "time"},
}
USUAL: dict[str, pl.DataType] = {
    **{"int": pl.Int64(), "float": pl.Float64(), "str": pl.String(), "bool": pl.Boolean(), "null": pl.Null()},
    **{"date": pl.Date(), "datetime": pl.Datetime("us"), "duration": pl.Duration("us"), "time": pl.Time()},
}


def coarse_type(dtype: pl.DataType) -> str | None:
    return _COARSE.get(dtype.base_type())


def dtypes_of(coarse: str) -> list[Any]:
    return [dtype for dtype, known in _COARSE.items() if known == coarse]


def scale_of(dtype: pl.DataType) -> int:
    return dtype.scale if isinstance(dtype, pl.Decimal) else 0


def decimal_type(scale: int) -> pl.Decimal:
    return pl.Decimal(MAX_DIGITS, scale)


def last_place(scale: int) -> pl.Expr:
    """The smallest decimal of this scale, such as 0.01."""
    return pl.lit(f"1e-{scale}").cast(decimal_type(scale))


def converted(expr: pl.Expr, source: pl.DataType, target: Any) -> pl.Expr:
    """A cast, except that a local time stays what the clock shows, and structs' fields are matched by name."""
    if source == target:
        return expr
    if getattr(target, "time_zone", None) and coarse_type(source) in types.MOMENTS and not zone_of(source):
        return expr.cast(pl.Datetime(target.time_unit)).dt.replace_time_zone(target.time_zone)
    if isinstance(source, pl.Enum) and isinstance(target, pl.Enum):
        return expr.cast(pl.String).cast(target)
    if isinstance(source, pl.Struct) and isinstance(target, pl.Struct):
        have: Any = source.to_schema()
        fields = {
            name: converted(expr.struct.field(name), have[name], dtype) if name in have else pl.lit(None, dtype)
            for name, dtype in target.to_schema().items()
        }
        return pl.when(expr.is_not_null()).then(pl.struct(field.alias(name) for name, field in fields.items()))
    if isinstance(source, pl.List) and isinstance(target, pl.List) and target.inner.is_nested():
        return expr.list.eval(converted(pl.element(), source.inner, target.inner))  # type: ignore[arg-type]
    return expr.cast(target)


def kept_exactly(expr: pl.Expr, source: pl.DataType, target: Any) -> pl.Expr:
    """As `converted`, for a key or a value that is only moved. It fails rather than round an integer."""
    result = converted(expr, source, target)
    if target != pl.Float64 or BITS.get(source.base_type(), 0) < 64:
        return result
    rounded = pl.when(result.cast(source, strict=False).ne_missing(expr)).then(expr)
    return pl.coalesce((rounded.cast(pl.String) + WOULD_ROUND).cast(target), result)


def zone_of(dtype: pl.DataType) -> str | None:
    return dtype.time_zone if isinstance(dtype, pl.Datetime) else None


def finest_unit(*dtypes: pl.DataType) -> Any:
    """Polars would take the coarsest, and cut the other values short."""
    return max((getattr(each, "time_unit", "ms") for each in dtypes), key=("ms", "us", "ns").index)


def mixed_zones(where: str) -> TypeError:
    error = TypeError(f"{where} mixes datetimes with and without a time zone")
    return with_hint(error, 'say which zone the other is in, as in x.dt.replace_time_zone("UTC")')


def ordered_type(dtypes: Iterable[pl.DataType], where: str) -> pl.DataType:
    """The type in which their order is compared. Beside an enum, text stands for its levels."""
    dtypes = list(dtypes)
    dtype, enums = common_type(dtypes, where), [each for each in dtypes if isinstance(each, pl.Enum)]
    if enums and not isinstance(dtype := common_type(enums, where), pl.Enum):
        error = TypeError(f"{where} mixes labels that have different orders")
        raise with_hint(error, "to compare alphabetically, write str(x)")
    return dtype


def common_type(dtypes: Iterable[pl.DataType], where: str) -> pl.DataType:
    """The type that holds values of all these. `where` names the place in the error if there is none."""

    def widen(left: pl.DataType, right: pl.DataType) -> pl.DataType:
        if left == right or pl.Null in (left, right):
            return right if left == pl.Null else left
        kind = types.common(coarse_type(left), coarse_type(right), where)
        if kind == "decimal":
            return decimal_type(max(scale_of(left), scale_of(right)))
        if isinstance(left, pl.Enum) and isinstance(right, pl.Enum):
            fewer, more = sorted((left.categories.to_list(), right.categories.to_list()), key=len)
            return pl.Enum(more) if more[: len(fewer)] == fewer else USUAL["str"]
        if kind in ("float", "str"):
            return USUAL[kind]
        if isinstance(left, pl.List | pl.Array) and isinstance(right, pl.List | pl.Array):
            return pl.List(widen(left.inner, right.inner))  # type: ignore[arg-type]
        if isinstance(left, pl.Datetime) and isinstance(right, pl.Datetime):
            if bool(left.time_zone) != bool(right.time_zone):
                raise mixed_zones(where)
            return pl.Datetime(finest_unit(left, right), left.time_zone)
        if kind == "duration":
            return pl.Duration(finest_unit(left, right))
        if isinstance(left, pl.Struct) and isinstance(right, pl.Struct):
            ours: Any = left.to_schema()
            theirs: Any = right.to_schema()
            shared = {
                name: widen(ours[name], theirs[name])
                for name in ours.keys() & theirs.keys()
                if all(each.is_temporal() or each.is_nested() for each in (ours[name], theirs[name]))
            }
            left, right = pl.Struct(ours | shared), pl.Struct(theirs | shared)
        frames = [pl.LazyFrame(schema={"x": dtype}) for dtype in (left, right)]
        return pl.concat(frames, how="vertical_relaxed").collect_schema()["x"]

    return reduce(widen, dtypes)
