"""Computes aggregates over a glob a few files at a time, so that the parts can be kept or spread over workers."""

import os
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from pyplyne.executor.queries import Queries
from pyplyne.executor.spilling import Spill
from pyplyne.optimizer.piecewise import Obstacle, Piecewise, Reduction, piecewise_from
from pyplyne.optimizer.plans import PassPlans
from pyplyne.optimizer.rankings import add_candidates, may_rank
from pyplyne.plan import thresholds
from pyplyne.plan.candidates import Candidates
from pyplyne.plan.demand import Demand, demands
from pyplyne.plan.lowering import Root, lower, replaced
from pyplyne.plan.operations import Data, Head, Scan
from pyplyne.plan.properties import estimate_bytes, file_size
from pyplyne.plan.protocols import TableSource
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import Table, ancestry, rewrite

BATCHES = 16  # of the files that are to be read. Each costs a query, and a change to one file rereads its batch
SMALL_SIDE_BYTES = 1 << 20  # each batch joins its other tables anew, so those must be small
SAMPLE_ROWS, FEW_GROUPS_BYTES = 20_000, 64 << 10  # a partial result is small if that of so many rows is
# Beyond this size, and this share of the input, partial results cost more than they save.
LARGE_PARTIAL_BYTES, LARGE_PARTIAL_SHARE = 16 << 20, 0.1

Batch = tuple[int, int]  # the start and stop of a run of files
Partials = dict[Batch, pl.DataFrame]


class KeptPartials(NamedTuple):
    results: Partials
    edges: Collection[int] = ()  # where the files that are as they were begin and end
    is_too_large: bool = False  # as an earlier run found


class PartialResults:
    """Where partial results are kept between runs. This one keeps nothing."""

    def fetch(self, partial: Root, scan: Table) -> KeptPartials:
        return KeptPartials({})

    def keep(self, partial: Table, fresh: Partials, merged: pl.DataFrame | None) -> None:
        """`merged` is the partial result of all the files, unless that is too large."""


class ByFile:
    def __init__(self, partials: PartialResults, *, only_if_kept: bool = False) -> None:
        self.partials, self.only_if_kept = partials, only_if_kept

    def __call__(self, roots: list[Root], queries: Queries) -> list[Root]:
        scans = [table for table in ancestry(root.table for root in roots) if len(_files(table)) > 1]
        sources = list(dict.fromkeys(map(_source, scans)))
        for source in (
            sorted(sources, key=lambda source: -sum(map(file_size, source.files))) if sources[1:] else sources
        ):
            marked = _with_candidates(roots, queries)
            tables = ancestry(root.table for root in marked)
            scan = next((table for table in tables if _files(table) and _source(table) is source), None)
            if scan is None or source.part(0, 1) is None:
                continue
            asked = demands(tables, marked)
            pieces = piecewise_from(scan, tables, asked, marked, to_keep=True)
            outcome = pieces if isinstance(pieces, Obstacle) else self._compute(scan, pieces, asked, queries)
            if isinstance(outcome, dict):
                roots = _without_candidates(replaced(marked, outcome))
            elif not self.only_if_kept:
                queries.note(f"{source.label} is read in full, because {outcome.reason}")
        return roots

    def _compute(
        self, scan: Table, pieces: Piecewise, asked: dict[Table, Demand], queries: Queries
    ) -> dict[Table, Table] | Obstacle:
        """What replaces each aggregate, or else why nothing does."""
        source, reductions = _source(scan), pieces.reductions
        kept = {reduction: self.partials.fetch(reduction.root, scan) for reduction in reductions}
        if self.only_if_kept and not all(each.results for each in kept.values()):
            return Obstacle("no partial results are kept")
        if any(each.is_too_large for each in kept.values()):
            return Obstacle("it has nearly as many groups as rows")
        unread = {reduction: _gaps(len(source.files), kept[reduction]) for reduction in reductions}
        read = sorted({position for gaps in unread.values() for gap in gaps for position in range(*gap)})
        sizes = {position: file_size(source.files[position]) for position in read}
        side_sizes, size = estimate_bytes(ancestry(pieces.sides)), sum(sizes.values())
        joined = sum(side_sizes[side] for side in pieces.sides if side_sizes[side] > SMALL_SIDE_BYTES)
        if joined > size and not any(each.results for each in kept.values()):
            return Obstacle("it is joined with a larger table")
        is_large = size > thresholds.LARGE_TABLE_BYTES
        at_once = bool(joined) or (is_large and _has_many_groups(scan, reductions, read[0]))
        work: dict[Batch, list[Reduction]] = {}
        for reduction, gaps in unread.items():
            for batch in gaps if at_once else _batches(gaps, sizes, size / BATCHES):
                work.setdefault(batch, []).append(reduction)
        queries.applied(Rewrite.BY_FILE, source=source.label, read=len(read), files=len(source.files))
        fresh: dict[Reduction, Partials] = {reduction: {} for reduction in reductions}
        if at_once and list(work) == [(0, len(source.files))] and size > thresholds.spill_bytes():
            return self._all_at_once(reductions, source, queries)
        if at_once:
            results = [queries.run_after(self, _roots(scan, batch, work[batch], {})) for batch in work]
        else:
            sides = _computed(pieces.sides, asked, queries) if work else {}
            results = queries.collect_groups(lower(_roots(scan, batch, work[batch], sides)) for batch in work)
        for batch, frames in zip(work, results, strict=True):
            for reduction, frame in zip(work[batch], frames, strict=True):
                fresh[reduction][batch] = frame
        return {
            reduction.aggregate: self._merged(reduction, source, kept[reduction].results, fresh[reduction])
            for reduction in reductions
        }

    def _all_at_once(self, reductions: list[Reduction], source: TableSource, queries: Queries) -> dict[Table, Table]:
        """As a run with no cache would. Results wait on disk, since they may be as large as the input."""
        spills = [Spill() for _ in reductions]
        queries.run_after(self, [reduction.root for reduction in reductions], [each.sink for each in spills])
        standing = {}
        for reduction, spill in zip(reductions, spills, strict=True):
            written = os.fstat(spill.file.fileno()).st_size
            if _is_too_large(written, source):
                self.partials.keep(reduction.partial, {}, None)
                standing[reduction.aggregate] = reduction.finished(Data(spill.scan(), spill, written))
            else:
                standing[reduction.aggregate] = self._merged(
                    reduction, source, {}, {(0, len(source.files)): spill.scan().collect()}
                )
        return standing

    def _merged(self, reduction: Reduction, source: TableSource, kept: Partials, fresh: Partials) -> Table:
        results = kept | fresh
        ordered = [results[batch] for batch in sorted(results)]
        merged = reduction.combined(ordered) if ordered[1:] else ordered[0]
        if _is_too_large(merged.estimated_size(), source):
            self.partials.keep(reduction.partial, {}, None)
        elif fresh or ordered[1:]:
            self.partials.keep(reduction.partial, fresh if ordered[1:] else {}, merged)
        return reduction.finished(Data(merged))


def _is_too_large(size: float, source: TableSource) -> bool:
    return size > LARGE_PARTIAL_BYTES and size > LARGE_PARTIAL_SHARE * sum(map(file_size, source.files))


def _with_candidates(roots: list[Root], queries: Queries) -> list[Root]:
    plans = PassPlans(roots, queries)
    for step in [table for table in plans.tables if may_rank(table.operation)]:
        add_candidates(plans, plans.current(step))
    return plans.roots


def _without_candidates(roots: list[Root]) -> list[Root]:
    tables = rewrite(
        (root.table for root in roots), lambda step: step.inputs[0] if isinstance(step.operation, Candidates) else None
    )
    return [root._replace(table=table) for root, table in zip(roots, tables, strict=True)]


def _files(table: Table) -> Sequence[str]:
    return table.operation.source.files if isinstance(table.operation, Scan) else ()


def _source(table: Table) -> TableSource:
    assert isinstance(table.operation, Scan)
    return table.operation.source


def _gaps(files: int, kept: KeptPartials) -> list[Batch]:
    """The runs of files that no result covers. Those that have changed are apart, as they may change again."""
    ends = [0, *(end for batch in sorted(kept.results) for end in batch), files]
    gaps: list[Batch] = []
    for start, stop in zip(ends[::2], ends[1::2], strict=True):
        edges = [edge for edge in kept.edges if start < edge < stop]
        gaps += pairwise([start, *(sorted(edges) if len(edges) <= 2 else ()), stop]) if start < stop else ()
    return gaps


def _batches(gaps: list[Batch], sizes: dict[int, int], wanted: float) -> list[Batch]:
    batches = []
    for start, stop in gaps:
        total = 0
        for position in range(start, stop):
            total += sizes[position]
            if total >= wanted or position + 1 == stop:
                batches.append((start, position + 1))
                start, total = position + 1, 0
    return batches


def _has_many_groups(scan: Table, reductions: list[Reduction], file: int) -> bool:
    """Then merging each batch's would be a second aggregation. This is only about cost, so a sample will do."""
    part = _source(scan).part(file, file + 1)
    assert part is not None
    plans = rewrite((each.partial for each in reductions), known={scan: Table(Head(SAMPLE_ROWS), Table(Scan(part)))})
    return sum(rows.estimated_size() for rows in pl.collect_all(lower(list(map(Root.whole, plans))))) > FEW_GROUPS_BYTES


def _computed(tables: list[Table], asked: dict[Table, Demand], queries: Queries) -> dict[Table, Table]:
    tables = [table for table in dict.fromkeys(tables) if table.rows is None]
    frames = queries.run_as_given([Root(table, asked[table].columns) for table in tables]) if tables else []
    return {table: Table(Data(frame), schema=table.schema) for table, frame in zip(tables, frames, strict=True)}


def _roots(scan: Table, batch: Batch, reductions: list[Reduction], sides: dict[Table, Table]) -> list[Root]:
    part = _source(scan).part(*batch)
    assert part is not None
    plans = rewrite((reduction.partial for reduction in reductions), known=sides | {scan: Table(Scan(part))})
    return [reduction.root._replace(table=plan) for reduction, plan in zip(reductions, plans, strict=True)]
