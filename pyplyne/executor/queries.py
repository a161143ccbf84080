"""Runs one pass: any number of plans, as one set of Polars queries."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import polars as pl

from pyplyne.executor.oversized import with_spilling
from pyplyne.executor.spilling import Spill, noticing_full_disk
from pyplyne.plan import thresholds
from pyplyne.plan.lowering import Root, bare, lower
from pyplyne.plan.polars_internals import optimised_plan
from pyplyne.plan.rewrites import SPECULATIVE, Rewrite

GROUPS_AT_ONCE = 4

Finish = Callable[[pl.LazyFrame], pl.LazyFrame]  # turns a plan's frame into the query to run, such as a sink
Rewriter = Callable[[list[Root], "Queries"], list[Root]]  # gives plans with the same results; it may run passes itself


class Queries:
    def __init__(self) -> None:
        self.rewriters: list[Rewriter] = []
        self.rewrites: list[Rewrite] = []  # those of the latest attempt at a pass
        self.withdrawn: set[Rewrite] = set()  # not to be tried again in this pass
        self.timers: list[Callable[[float], None]] = []  # a rewriter's, to hear how long its plans then took
        self.explanation: list[str] | None = None  # filled in for --explain

    def note(self, text: str) -> None:
        if self.explanation is not None:
            self.explanation.append(text)

    def applied(self, rewrite: Rewrite, **details: object) -> None:
        self.rewrites.append(rewrite)
        self.note(rewrite.value.format(**details))

    def run(self, roots: Sequence[Root], finishes: Sequence[Finish | None]) -> list[pl.DataFrame]:
        self.withdrawn = set()
        while True:
            self.rewrites = []
            try:
                with noticing_full_disk():
                    return self._run(roots, finishes)
            except pl.exceptions.PolarsError:
                suspect = next((rewrite for rewrite in SPECULATIVE if rewrite in self.rewrites), None)
                if suspect is None:
                    raise
            self.withdrawn.update(each for each, words in SPECULATIVE.items() if words == SPECULATIVE[suspect])
            self.applied(Rewrite.RERUN, without=SPECULATIVE[suspect])

    def _run(self, roots: Sequence[Root], finishes: Sequence[Finish | None]) -> list[pl.DataFrame]:
        plans = [Root(table, root.columns) for table, root in zip(bare([r.table for r in roots]), roots, strict=True)]
        self.timers = []
        for rewriter in self.rewriters:
            plans = rewriter(plans, self)
        start = time.perf_counter()
        results = self.run_as_given(plans, finishes)
        for timer in self.timers:
            timer(time.perf_counter() - start)
        return results

    def run_after(
        self, rewriter: Rewriter, roots: list[Root], finishes: Sequence[Finish | None] = ()
    ) -> list[pl.DataFrame]:
        """For a rewriter's own plans, which those after it may improve."""
        for later in self.rewriters[self.rewriters.index(rewriter) + 1 :]:
            roots = roots if isinstance(later, type(rewriter)) else later(roots, self)
        return self.run_as_given(roots, finishes)

    def run_as_given(self, roots: Sequence[Root], finishes: Sequence[Finish | None] = ()) -> list[pl.DataFrame]:
        frames = lower(with_spilling(roots, self.applied), self._cut)
        self._explain(frames)
        finishes = finishes or [None] * len(frames)
        return self.collect(
            [finish(frame) if finish else frame for frame, finish in zip(frames, finishes, strict=True)]
        )

    def frame_of(self, root: Root) -> pl.LazyFrame:
        """For a rewriter that runs the query in its own way."""
        self._explain(frames := lower(with_spilling([root], self.applied), self._cut))
        return frames[0]

    def collect(self, queries: list[pl.LazyFrame]) -> list[pl.DataFrame]:
        return pl.collect_all(queries) if len(queries) != 1 else [queries[0].collect()]

    def collect_groups(self, groups: Iterable[list[pl.LazyFrame]]) -> list[list[pl.DataFrame]]:
        """For small groups of queries that share nothing. A few run at once, as none keeps every core busy."""
        with ThreadPoolExecutor(GROUPS_AT_ONCE) as pool:
            started: list[Future[list[pl.DataFrame]]] = []
            for group in groups:
                started.append(pool.submit(self.collect, group))
                if len(started) > GROUPS_AT_ONCE:
                    started[-GROUPS_AT_ONCE - 1].result()
            return [future.result() for future in started]

    def _cut(self, frame: pl.LazyFrame, reason: str, size: float) -> pl.LazyFrame:
        self.applied(Rewrite.CUT, reason=reason, columns=", ".join(frame.collect_schema()))
        if size <= thresholds.spill_bytes():
            return self.collect([frame])[0].lazy()
        spill = Spill()
        self.collect([spill.sink(frame)])
        return spill.scan()

    def _explain(self, frames: list[pl.LazyFrame]) -> None:
        if self.explanation is not None:
            self.note("Polars' optimised plan:\n" + optimised_plan(frames))
