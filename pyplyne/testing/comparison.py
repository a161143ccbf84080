"""What differs between two tables, whatever the order of their rows. Each step is one hash aggregation or join."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from math import isnan
from typing import Any, NamedTuple

import polars as pl

from pyplyne.runtime.display import as_json

SUM_NOISE = 1e-12  # relative: more than the order of a sum causes, and less than a cent in a billion
_SINGLE_NOISE = 1e-6  # the same for 32-bit floats
# Terms that cancel leave a remainder on the grid of their own last digits. A truly small number is off it.
_REMAINDER, _GRID = 1e-10, 2.0**64


class RowChanges(NamedTuple):
    removed: pl.DataFrame
    added: pl.DataFrame
    before: pl.DataFrame  # the changed rows, which only a key can tell from removed and added ones
    after: pl.DataFrame
    changed: pl.DataFrame  # for each of those, whether each column changed

    @property
    def total(self) -> int:
        return self.removed.height + self.added.height + self.before.height


def compare_rows(
    old: pl.DataFrame, new: pl.DataFrame, keys: Sequence[str] = (), tolerance: float = SUM_NOISE
) -> RowChanges:
    """The tables have the same columns. A row counts as often as it occurs, null equals null, and NaN equals NaN."""
    left, right, tolerances = _alike(old, new, tolerance)
    gone, come = _unmatched(left, right)
    left, right = left[gone], right[come]
    if tolerances and gone.len() and come.len():
        left, right = _without_noise(left, right, tolerances)
        still_gone, still_come = _unmatched(left, right)
        gone, come, left, right = gone[still_gone], come[still_come], left[still_gone], right[still_come]
    pairs = _paired(left, right, [str(old.columns.index(key)) for key in keys])
    olds, news = pairs["old"], pairs["new"]
    changed = {name: left[olds, n].ne_missing(right[news, n]) for n, name in enumerate(old.columns)}
    removed, added = _except(gone, olds), _except(come, news)
    return RowChanges(old[removed], new[added], old[gone[olds]], new[come[news]], pl.DataFrame(changed))


def first_misplaced(old: pl.DataFrame, new: pl.DataFrame, tolerance: float) -> int | None:
    """For tables of the same rows: the first position at which they differ."""
    left, right, tolerances = _alike(old, new, tolerance)
    left, right = _without_noise(left, right, tolerances)
    positions = (one.ne_missing(other).arg_true().first() for one, other in zip(left, right, strict=True))
    return min((position for position in positions if isinstance(position, int)), default=None)


def same_value(old: Any, new: Any, tolerance: float = SUM_NOISE) -> bool:
    """For plain Python data."""
    numbers = int | float | Decimal
    if isinstance(old, bool) != isinstance(new, bool):
        return False
    if isinstance(old, numbers) and isinstance(new, numbers) and (isinstance(old, float) or isinstance(new, float)):
        pair = pl.Series([float(old), float(new)])
        return (isnan(old) and isnan(new)) or old == new or bool(_is_near_last(pair, tolerance)[1])
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return old.keys() == new.keys() and all(same_value(old[key], new[key], tolerance) for key in old)
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(same_value(*pair, tolerance) for pair in zip(old, new, strict=True))
    if isinstance(old, pl.DataFrame) or isinstance(new, pl.DataFrame):
        are_alike = type(old) is type(new) and old.schema == new.schema
        return are_alike and not compare_rows(old, new, (), tolerance).total
    return bool(old == new)


def _alike(
    old: pl.DataFrame, new: pl.DataFrame, tolerance: float
) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, float]]:
    """With one type for each column, and its position for a name. Gives the tolerance of each column of floats."""
    left, right, tolerances = {}, {}, {}
    for position, (one, other) in enumerate(zip(old, new, strict=True)):
        name = str(position)
        left[name], right[name] = _with_one_type(one, other)
        if left[name].dtype.is_float():
            tolerances[name] = _SINGLE_NOISE if pl.Float32 in (one.dtype, other.dtype) else tolerance
    return pl.DataFrame(left), pl.DataFrame(right), tolerances


def _with_one_type(one: pl.Series, other: pl.Series) -> tuple[pl.Series, pl.Series]:
    if one.dtype == other.dtype and one.dtype not in (pl.Object, pl.Null):
        return one, other
    types = {one.dtype, other.dtype} - {pl.Null()}
    if all(each.is_numeric() for each in types) and any(each.is_float() for each in types):
        return one.cast(pl.Float64), other.cast(pl.Float64)
    families = {(each.is_numeric(), each.is_temporal(), each.is_nested()) for each in types}
    if len(families) == 1 and any(families.pop()):
        with suppress(pl.exceptions.PolarsError):
            both = pl.concat([one.to_frame("x"), other.to_frame("x")], how="vertical_relaxed").to_series()
            return both[: one.len()], both[one.len() :]
    return _as_text(one), _as_text(other)


def _as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Duration, pl.Binary):
        return pl.Series([None if cell is None else as_json(cell) for cell in values.to_list()], dtype=pl.String)
    return values.cast(pl.String)


def _unmatched(left: pl.DataFrame, right: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """The positions of each side's surplus rows. The first of equal rows stands for each of them."""
    if not left.width or left.equals(right):
        return pl.Series(dtype=pl.Int64), pl.Series(dtype=pl.Int64)
    sides = (
        side.lazy().with_row_index("row").with_columns(sign=pl.lit(sign, pl.Int64))
        for side, sign in ((left, 1), (right, -1))
    )
    row, sign, surplus = pl.col("row").cast(pl.Int64), pl.col("sign"), pl.col("surplus")
    groups = (
        pl.concat(sides)
        .group_by(left.columns)
        .agg(surplus=sign.sum(), old=pl.when(sign > 0).then(row).min(), new=pl.when(sign < 0).then(row).min())
        .filter(surplus != 0)
        .select("surplus", "old", "new")
        .collect()
    )
    gone, come = (
        groups.filter(surplus * direction > 0).select(pl.col(side).repeat_by(surplus.abs()).explode().drop_nulls())
        for side, direction in (("old", 1), ("new", -1))
    )
    return gone.to_series().sort(), come.to_series().sort()


def _without_noise(
    left: pl.DataFrame, right: pl.DataFrame, tolerances: Mapping[str, float]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Floats that are all but equal become the least of them. Rounding would part those on either side of a half."""
    for name, tolerance in tolerances.items():
        both = pl.concat([left[name], right[name]])
        order = both.arg_sort()
        ordered = both[order]
        least = pl.select(pl.when(~_is_near_last(ordered, tolerance)).then(ordered).forward_fill()).to_series()
        merged = both.clone().scatter(order, least).alias(name)
        left, right = left.with_columns(merged[: left.height]), right.with_columns(merged[left.height :])
    return left, right


def _is_near_last(values: pl.Series, tolerance: float) -> pl.Series:
    """Whether each differs from the one before it by no more than noise."""
    this = pl.first().cast(pl.Float64)
    last, is_on_grid = this.shift(), (this * _GRID).floor() == this * _GRID
    gap, size = (this - last).abs(), pl.max_horizontal(this.abs(), last.abs())
    is_near = (gap <= size * tolerance) | ((gap <= _REMAINDER) & is_on_grid & is_on_grid.shift())
    return values.to_frame().select((is_near & gap.is_finite()).fill_null(False)).to_series()


def _paired(left: pl.DataFrame, right: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """The positions of rows with the same key. Where a key is repeated, its rows pair up in order."""
    if not (keys and left.height and right.height):
        return pl.DataFrame(schema={"old": pl.Int64, "new": pl.Int64})
    old, new = (
        side.lazy().select(keys).with_row_index(name).with_columns(turn=pl.col(name).rank("ordinal").over(keys))
        for side, name in ((left, "old"), (right, "new"))
    )
    return old.join(new, on=[*keys, "turn"], nulls_equal=True).select("old", "new").sort("old").collect()


def _except(values: pl.Series, positions: pl.Series) -> pl.Series:
    return values.filter(~pl.int_range(values.len(), eager=True).is_in(positions.cast(pl.Int64).implode()))
