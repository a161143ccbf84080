"""Joins partition by partition: a small side goes to every task, and two large ones are both split by key."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import polars as pl

from pyplyne.cluster.exchange import Exchange, partition_count
from pyplyne.cluster.partitions import MOST_ROWS, Partition, Partitioned
from pyplyne.plan.operations import Join, JoinKind, Opaque, Operation, column
from pyplyne.plan.range_join import RangeJoin

# The kinds for which that side may be cut anywhere, as each of its rows gives the same whatever the others are.
_CUTS_LEFT = ("inner", "left", "semi", "anti", "cross")
_CUTS_RIGHT = ("inner", "right", "cross")


class Matching(NamedTuple):
    """Any step that pairs the rows of two tables."""

    operation: Operation
    pairs: Sequence[tuple[str, str]]  # the columns that must be equal, which have one type
    how: JoinKind

    @classmethod
    def of(cls, operation: Operation) -> "Matching | None":
        match operation:
            case Join(left_keys, right_keys, how):
                return cls(operation, list(zip(left_keys, right_keys, strict=True)), how)
            case RangeJoin(equal=pairs, how=how):
                return cls(operation, pairs, how)
            case Opaque(looks_up_by=tuple(pairs)):
                return cls(operation, pairs, "left")
        return None


class PartitionedJoin:
    """`ordered` says whether the order shows, of the left side, the right side and the result."""

    def __init__(
        self, matching: Matching, ordered: Sequence[bool], exchange: Exchange, note: Callable[[str], None]
    ) -> None:
        self.matching, self.ordered, self.exchange, self.note = matching, ordered, exchange, note

    def run(self, left: Partitioned, right: Partitioned) -> Partitioned | None:
        """None if it can't be split."""
        how, pairs, exchange = self.matching.how, self.matching.pairs, self.exchange
        right = self._apart(right, left)
        if left.is_small and not right.is_small and how in _CUTS_RIGHT:
            return self._broadcast_left(left, right)
        buckets = partition_count(max(left.size, right.size))
        if not (right.is_small and how in _CUTS_LEFT):
            keys = [b for _, b in pairs]
            right = exchange.by_hash(right, keys, buckets, self.ordered[1]) if keys else exchange.rereadable(right)
        if right.is_small and how in _CUTS_LEFT:  # which may only have shown now
            return self._broadcast_right(left, right)
        if not pairs:
            return None
        if self.ordered[2] and how in _CUTS_LEFT and not isinstance(self.matching.operation, Opaque):
            return self._in_place(exchange.bounded(exchange.rereadable(left)), right)
        return self._by_bucket(left, right)

    def _apart(self, right: Partitioned, left: Partitioned) -> Partitioned:
        """Two branches of one table have the same working columns."""
        names = {name: self.exchange.new_name() for name in right.order_names if name in left.order_names}
        order = tuple(key._replace(name=names.get(key.name, key.name)) for key in right.order)
        return replace(right.map(lambda frame: frame.rename(names), is_cheap=True), order=order) if names else right

    def _shared(self, side: Partitioned) -> Partitioned:
        return self.exchange.stored(self.exchange.in_sequence(side)).merged()

    def _broadcast_right(self, left: Partitioned, right: Partitioned) -> Partitioned:
        self.note("sends its right side to every task")
        [shared] = self._shared(right).partitions
        if not isinstance(self.matching.operation, Join):
            left = self.exchange.bounded(left)
        partitions = [self._joined(each, shared, left) for each in left.partitions]
        return replace(left, partitions=partitions, has_ties=True, is_cheap=False)

    def _broadcast_left(self, left: Partitioned, right: Partitioned) -> Partitioned:
        self.note("sends its left side to every task")
        left = self._shared(left)
        left = left.numbered(self.exchange.new_name()) if self.ordered[2] else left
        partitions = [self._joined(left.partitions[0], each, left) for each in right.partitions]
        order = left.order + right.order
        return Partitioned(partitions, order, is_sorted=not order)

    def _in_place(self, left: Partitioned, right: Partitioned) -> Partitioned:
        """Only the left side's keys travel. Their matches come back, so its other columns and its order stay put."""
        schema, compared = left.schema(), self.matching.operation.expressions()
        read = {*(a for a, _ in self.matching.pairs), *(name for each in compared for name in each.meta.root_names())}
        keys = left.shared().without_order().keeping([name for name in schema if name in read])
        matches = self._by_bucket(keys, right)
        matches = matches.keeping([name for name in matches.schema() if name not in {*schema, *matches.order_names}])
        matches = self.exchange.to_origins(matches, len(left.partitions)).sorted()
        row, partitions = matches.order[0].name, []
        for ours, theirs in zip(left.partitions, matches.partitions, strict=True):
            found = theirs.frame.with_columns((column(row) % MOST_ROWS).cast(pl.UInt32))
            frame = ours.frame.with_row_index(row).join(found, on=row, maintain_order="left_right")
            frame = frame.drop(matches.order_names)
            partitions.append(Partition(frame, ours.size + theirs.size, [*ours.files, *theirs.files]))
        return replace(left, partitions=partitions, has_ties=True, is_cheap=False)

    def _by_bucket(self, left: Partitioned, right: Partitioned) -> Partitioned:
        """A bucket that a frequent key makes too large is cut, and each part meets all of the other side's bucket."""
        how, keys = self.matching.how, [a for a, _ in self.matching.pairs]
        left = self.exchange.by_hash(left, keys, len(right.partitions), self.ordered[0])
        lefts = [each.chunks() if how in _CUTS_LEFT else [each] for each in left.partitions]
        rights = [each.chunks() if how in _CUTS_RIGHT else [each] for each in right.partitions]
        pairs = [pair for chunks in zip(lefts, rights, strict=True) for pair in product(*chunks)]
        is_cut = len(pairs) > len(lefts)
        self.note(
            f"is split by {', '.join(keys)} into {len(lefts)} partitions" + is_cut * f", and those into {len(pairs)}"
        )
        right = replace(right, partitions=[theirs for _, theirs in pairs])
        follows_left = how in _CUTS_LEFT and all(len(chunks) == 1 for chunks in rights)
        if follows_left:  # a left row's matches are then together and in order
            right = right.sorted().without_order()
        partitions = [
            self._joined(ours, theirs, left) for (ours, _), theirs in zip(pairs, right.partitions, strict=True)
        ]
        order = left.order + right.order  # a row that only the right side has is null in the first, so it comes last
        is_sorted = left.is_sorted if follows_left else not order
        return Partitioned(partitions, order, is_sorted, keys=left.keys if follows_left and not is_cut else None)

    def _joined(self, ours: Partition, theirs: Partition, left: Partitioned) -> Partition:
        operation = self.matching.operation
        frame = operation.apply(ours.frame, theirs.frame, ordered=self.ordered[2])
        if isinstance(operation, Opaque) and left.order:  # it gives only the columns that it knows
            frame = pl.concat([frame, ours.frame.select(left.order_names)], how="horizontal")
        return Partition(frame, ours.size + theirs.size, [*ours.files, *theirs.files])
