"""Joins on `<`, `<=`, `>` and `>=`, in which the pairs of rows that don't match are never made.

Polars finds the pairs for two comparisons by sorting, but beside an equal key it would try all that key's pairs.
So the equal keys are numbered, and the number goes into the high bits of both comparisons. They pull it in opposite
directions, which leaves only equal numbers.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import polars as pl

from pyplyne.plan.dtypes import BITS
from pyplyne.plan.operations import JoinKind, Operation, column
from pyplyne.plan.polars_internals import gather_rows, join_where

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LEFT, _RIGHT, _PAIR = "__left_row", "__right_row", "__pair"
_GROUP, _RANK, _BEST, _END = "__group", "__rank", "__best", "__end"
_ROWS = 2**32  # Polars numbers rows in 32 bits
_BEYOND = 2**67  # larger than any value that shares a key with a group's number


class Inequality(NamedTuple):
    left: str
    symbol: str
    right: str

    @property
    def is_less(self) -> bool:
        return self.symbol in ("<", "<=")

    def test(self) -> pl.Expr:
        holds: pl.Expr = COMPARISONS[self.symbol](column(self.left), column(self.right))
        return holds


@dataclass(frozen=True, eq=False)
class RangeJoin(Operation):
    """Rows in left, then right order. It is no `Join`, so that no rewrite can take it for one on equal keys.

    Paired columns have one type, and the inputs share no name. Compared columns are working ones, with no NaN.
    """

    equal: tuple[tuple[str, str], ...]
    inequalities: tuple[Inequality, ...]
    how: JoinKind

    def expressions(self) -> list[pl.Expr]:
        return [*(column(a) == column(b) for a, b in self.equal), *(each.test() for each in self.inequalities)]

    def apply(self, *frames: pl.LazyFrame, ordered: bool = True) -> pl.LazyFrame:
        left, right = frames[0].with_row_index(_LEFT).cache(), frames[1].with_row_index(_RIGHT).cache()
        if self.how in ("semi", "anti"):
            matched = _PairSearch(self, left, right).matched_on_left()
            return left.join(matched, on=_LEFT, how=self.how, maintain_order="left").drop(_LEFT)
        pairs = _PairSearch(self, left, right).pairs().cache()
        parts = [pairs]
        for frame, row, kind in ((left, _LEFT, "left"), (right, _RIGHT, "right")):
            if self.how in (kind, "full"):
                parts.append(frame.select(row).join(pairs.select(row), on=row, how="anti"))
        rows = _in_order(pl.concat(parts, how="diagonal")).cache()
        halves = (gather_rows(frame.drop(row), rows.select(row)) for frame, row in ((left, _LEFT), (right, _RIGHT)))
        return pl.concat(halves, how="horizontal")


def _in_order(pairs: pl.LazyFrame) -> pl.LazyFrame:
    """Nulls last. One number sorts several times faster than two."""
    null, packed = _ROWS - 1, pl.col(_PAIR)
    left, right = (pl.col(row).fill_null(null).cast(pl.UInt64) for row in (_LEFT, _RIGHT))
    parts = {_LEFT: (packed // _ROWS).cast(pl.UInt32), _RIGHT: (packed % _ROWS).cast(pl.UInt32)}
    in_order = pairs.select((left * _ROWS + right).alias(_PAIR)).sort(_PAIR)
    return in_order.select(pl.when(part != null).then(part).alias(row) for row, part in parts.items())


class _PairSearch:
    """The rows of each side that may match: their numbers and keys. `sought` are the comparisons to search by."""

    def __init__(self, join: RangeJoin, left: pl.LazyFrame, right: pl.LazyFrame) -> None:
        tests = join.inequalities
        ours, theirs = [a for a, _ in join.equal], [b for _, b in join.equal]
        self.left = left.select(map(column, dict.fromkeys([_LEFT, *ours, *(t.left for t in tests)]))).drop_nulls()
        self.right = right.select(map(column, dict.fromkeys([_RIGHT, *theirs, *(t.right for t in tests)]))).drop_nulls()
        self.schema = {**self.left.collect_schema(), **self.right.collect_schema()}
        self.sought: Sequence[Inequality] = max(combinations(tests, min(2, len(tests))), key=self._promise)
        # Polars hands on a band's pairs as it finds them, but holds all those of other comparisons until it has done.
        holds_too_many = len(tests) > 2 and not _is_band(*self.sought)
        self.others = [test for test in tests if holds_too_many or test not in self.sought]
        if join.equal or holds_too_many or join.how in ("semi", "anti"):
            self._make_integers()
        if holds_too_many:
            self._widen_to_band()
        if join.equal:
            groups = self.right.select(map(column, dict.fromkeys(theirs))).unique(maintain_order=True)
            groups = groups.with_row_index(_GROUP).cache()
            numbered = [*map(column, theirs)]
            self.left = self.left.join(groups, left_on=[*map(column, ours)], right_on=numbered, coalesce=False)
            self.left = self.left.select(map(column, dict.fromkeys([_LEFT, _GROUP, *self._compared(0)])))
            self.right = self.right.join(groups, on=[*map(column, dict.fromkeys(theirs))])
            self._fold_groups()

    def _promise(self, tests: Sequence[Inequality]) -> tuple[bool, ...]:
        """One value between two others is likely to leave the fewest pairs, and then two ranges that overlap."""
        first, last = tests[0], tests[-1]
        return _is_band(first, last), first.is_less != last.is_less, self.schema[first.left] == self.schema[last.left]

    def _widen_to_band(self) -> None:
        """If a < x and b > y, then a > y - (b - a), so `a` lies between `x` and `y` less the greatest `b - a`."""
        first, last = self.sought
        a, b, y = (pl.col(name).cast(pl.Int128) for name in (first.left, last.left, last.right))
        if first.is_less == last.is_less:  # nothing bounds it but its own values
            limit = a.min() if first.is_less else a.max()
            end = pl.col(_END)
        else:
            limit = (b - a).max() if first.is_less else (b - a).min()
            end = y - pl.col(_END)
        self.right = self.right.join(self.left.select(limit.alias(_END)), how="cross")
        self.right = self.right.with_columns(end.alias(_END), pl.col(first.right).cast(pl.Int128))
        self.left = self.left.with_columns(a)
        self.sought = [first, Inequality(first.left, ">=" if first.is_less else "<=", _END)]

    def _compared(self, end: int) -> list[str]:
        return [test[end] for test in (*self.sought, *self.others)]

    def _make_integers(self) -> None:
        """Gives the sought columns integers in the same order: their own, or else their ranks among both sides."""
        for dtype in dict.fromkeys(self.schema[test.left] for test in self.sought):
            tests = [test for test in self.sought if self.schema[test.left] == dtype]
            ours, theirs = dict.fromkeys(t.left for t in tests), dict.fromkeys(t.right for t in tests)
            if dtype.is_temporal() or BITS.get(dtype.base_type(), 128) <= BITS[pl.UInt64]:
                self.left = self.left.with_columns(pl.col(name).to_physical().alias(_whole(name)) for name in ours)
                self.right = self.right.with_columns(pl.col(name).to_physical().alias(_whole(name)) for name in theirs)
                continue
            values = [self.left.select(value=name) for name in ours] + [self.right.select(value=n) for n in theirs]
            ranks = pl.concat(values).unique().sort("value").with_row_index(_RANK).cache()
            for name in ours:
                self.left = self.left.join(ranks.rename({"value": name, _RANK: _whole(name)}), on=name)
            for name in theirs:
                self.right = self.right.join(ranks.rename({"value": name, _RANK: _whole(name)}), on=name)
        self.sought = [Inequality(_whole(a), symbol, _whole(b)) for a, symbol, b in self.sought]

    def _fold_groups(self) -> None:
        first, *rest = self.sought
        if not rest:  # a second comparison that always holds closes the group's other end
            end = pl.lit(-_BEYOND if first.is_less else _BEYOND, pl.Int128)
            self.right = self.right.with_columns(end.alias(_END))
            rest = [Inequality(first.left, ">" if first.is_less else "<", _END)]
        ours, theirs, self.sought = {}, {}, []
        for test, sign in ((first, 1), (rest[0], -1 if rest[0].is_less == first.is_less else 1)):
            high = pl.col(_GROUP).cast(pl.Int128) * pl.lit(sign * 4 * _BEYOND, pl.Int128)
            folded = Inequality(f"{test.left}{sign:+}", test.symbol, f"{test.right}{sign:+}")
            ours[folded.left] = high + pl.col(test.left).cast(pl.Int128)
            theirs[folded.right] = high + pl.col(test.right).cast(pl.Int128)
            self.sought.append(folded)
        self.left = self.left.select(_LEFT, *dict.fromkeys(test.left for test in self.others), **ours)
        self.right = self.right.select(_RIGHT, *dict.fromkeys(test.right for test in self.others), **theirs)

    def pairs(self) -> pl.LazyFrame:
        found = join_where(self.left, self.right, [test.test() for test in self.sought])
        return (found.filter(test.test() for test in self.others) if self.others else found).select(_LEFT, _RIGHT)

    def matched_on_left(self) -> pl.LazyFrame:
        """Of the rows that pass the first comparison, only the one most likely to pass the second has to be tried."""
        if self.others:
            return self.pairs().select(_LEFT).unique()
        first, last = self.sought[0], self.sought[-1]
        running = pl.col(last.right).cum_max if last.is_less else pl.col(last.right).cum_min
        right = self.right.sort(first.right).select(first.right, running(reverse=first.is_less).alias(_BEST))
        nearest = self.left.sort(first.left).join_asof(
            right,
            left_on=first.left,
            right_on=first.right,
            strategy="forward" if first.is_less else "backward",
            allow_exact_matches=first.symbol in ("<=", ">="),
        )
        return nearest.filter(last._replace(right=_BEST).test()).select(_LEFT)


def _is_band(first: Inequality, last: Inequality) -> bool:
    return first.is_less != last.is_less and (first.left == last.left or first.right == last.right)


def _whole(name: str) -> str:
    return f"{name}_whole"
