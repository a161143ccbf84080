"""Computes aggregates over a glob a few files at a time, so that the parts can be kept or spread over workers."""

from collections.abc import Sequence

import polars as pl

from pyplyne.executor.queries import Queries
from pyplyne.optimizer.piecewise import Obstacle, Piecewise, Target, piecewise_from
from pyplyne.plan.demand import Demand, demands
from pyplyne.plan.lowering import Root, lower, replaced
from pyplyne.plan.operations import Data, Scan
from pyplyne.plan.properties import estimate_bytes, file_size
from pyplyne.plan.protocols import TableSource
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import Table, ancestry, rewrite

# Small files are read in batches, as each query costs a millisecond or two.
BATCH_BYTES, FEWEST_BATCHES = 8 << 20, 16
SIDE_RATIO = 8  # each batch joins its other tables anew, so it must be this much larger than they are
# Beyond this size, and this share of the input, partial results cost more than they save.
LARGE_PARTIAL_BYTES, LARGE_PARTIAL_SHARE = 64 << 20, 0.1

Batch = tuple[int, int]  # the start and stop of a run of files
Partials = dict[Batch, pl.DataFrame]


class PartialResults:
    """Where partial results are kept between runs. This one keeps nothing."""

    def fetch(self, partial: Table, scan: Table) -> Partials:
        return {}

    def keep(self, partial: Table, fresh: Partials, merged: pl.DataFrame) -> None:
        """`merged` is the partial result of all the files."""


class ByFile:
    def __init__(self, partials: PartialResults, *, only_if_kept: bool = False) -> None:
        self.partials, self.only_if_kept = partials, only_if_kept

    def __call__(self, roots: list[Root], queries: Queries) -> list[Root]:
        scans = [table for table in ancestry(root.table for root in roots) if len(_files(table)) > 1]
        for source in sorted({_source(scan) for scan in scans}, key=lambda source: -sum(map(file_size, source.files))):
            tables = ancestry(root.table for root in roots)
            scan = next((table for table in tables if _files(table) and _source(table) is source), None)
            if scan is None or source.part(0, 1) is None:
                continue
            asked = demands(tables, roots)
            pieces = piecewise_from(scan, tables, asked, roots)
            outcome = pieces if isinstance(pieces, Obstacle) else self._compute(scan, pieces, asked, queries)
            if isinstance(outcome, dict):
                roots = replaced(roots, outcome)
            elif not self.only_if_kept:
                queries.note(f"{source.label} is read in full, because {outcome.reason}")
        return roots

    def _compute(
        self, scan: Table, pieces: Piecewise, asked: dict[Table, Demand], queries: Queries
    ) -> dict[Table, Table] | Obstacle:
        """What replaces each aggregate, or else why nothing does."""
        source, targets = _source(scan), pieces.targets
        found = {target.aggregate: self.partials.fetch(target.partial, scan) for target in targets}
        if self.only_if_kept and not all(found.values()):
            return Obstacle("no partial results are kept")
        sizes = list(map(file_size, source.files))
        side_sizes = estimate_bytes(ancestry(pieces.sides))
        least = SIDE_RATIO * sum(
            side_sizes[side] for side in pieces.sides if side_sizes[side] > BATCH_BYTES / SIDE_RATIO
        )
        work: dict[Batch, list[Target]] = {}
        for target in targets:
            for batch in _batches(
                sizes, found[target.aggregate], max(least, min(BATCH_BYTES, sum(sizes) / FEWEST_BATCHES))
            ):
                work.setdefault(batch, []).append(target)
        if least > sum(sizes) and not any(found.values()):
            return Obstacle("it is joined with a table that is about as large")
        sides = _computed(pieces.sides, asked, queries) if work else {}
        batches = sorted(work)
        fresh: dict[Table, Partials] = {target.aggregate: {} for target in targets}
        for turn in filter(None, (batches[:1], batches[1:])):
            groups = (_queries(scan, batch, work[batch], sides) for batch in turn)
            for batch, results in zip(turn, queries.collect_groups(groups), strict=True):
                for target, result in zip(work[batch], results, strict=True):
                    fresh[target.aggregate][batch] = result
                share = sum(result.estimated_size() for result in results) / max(1, sum(sizes[slice(*batch)]))
                if turn[0] == batches[0] and share > LARGE_PARTIAL_SHARE and share * sum(sizes) > LARGE_PARTIAL_BYTES:
                    return Obstacle("it has nearly as many groups as rows")
        read = len({position for batch in batches for position in range(*batch)})
        queries.applied(Rewrite.BY_FILE, source=source.label, read=read, files=len(sizes))
        return {t.aggregate: self._merged(t, found[t.aggregate], fresh[t.aggregate]) for t in targets}

    def _merged(self, target: Target, kept: Partials, fresh: Partials) -> Table:
        results = kept | fresh
        merged = target.combined([results[batch] for batch in sorted(results)])
        if fresh or len(results) > 1:
            self.partials.keep(target.partial, fresh, merged)
        return target.merged([merged])


def _files(table: Table) -> Sequence[str]:
    return table.operation.source.files if isinstance(table.operation, Scan) else ()


def _source(table: Table) -> TableSource:
    assert isinstance(table.operation, Scan)
    return table.operation.source


def _batches(sizes: list[int], known: Partials, wanted: float) -> list[Batch]:
    """Covers the files that no known result covers."""
    covered = {position for batch in known for position in range(*batch)}
    batches, start, total = [], None, 0
    for position, size in enumerate(sizes):
        if position not in covered:
            start, total = (position, size) if start is None else (start, total + size)
            if total >= wanted or position + 1 in covered or position + 1 == len(sizes):
                batches.append((start, position + 1))
                start = None
    return batches


def _computed(tables: list[Table], asked: dict[Table, Demand], queries: Queries) -> dict[Table, Table]:
    tables = [table for table in dict.fromkeys(tables) if table.rows is None]
    frames = queries.run_as_given([Root(table, asked[table].columns) for table in tables]) if tables else []
    return {table: Table(Data(frame), schema=table.schema) for table, frame in zip(tables, frames, strict=True)}


def _queries(scan: Table, batch: Batch, targets: list[Target], sides: dict[Table, Table]) -> list[pl.LazyFrame]:
    part = _source(scan).part(*batch)
    assert part is not None
    plans = rewrite((target.partial for target in targets), known=sides | {scan: Table(Scan(part))})
    return lower([Root.whole(plan) for plan in plans])
