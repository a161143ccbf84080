"""Gathers outputs, checks and wanted tables, and gets them all done in one pass."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import NamedTuple
from weakref import WeakKeyDictionary

import polars as pl

from pyplyne.context import late_site, located, observer, on_behalf_of
from pyplyne.executor.blame import QUERY_ERRORS, ClusterError, blame
from pyplyne.executor.jobs import Check, Collect, Job, Pin, Publish
from pyplyne.executor.queries import Finish, Queries
from pyplyne.executor.spilling import within_budget
from pyplyne.plan import retype
from pyplyne.plan.errors import explain
from pyplyne.plan.operations import Scan
from pyplyne.plan.protocols import TableSource
from pyplyne.plan.table import Table
from pyplyne.stores.locations import Location
from pyplyne.stores.pathset import PathSet
from pyplyne.stores.spill_folder import SpillError

PassResult = pl.DataFrame | BaseException | None  # None for a job that has yet to be computed
KnownRows = dict[Job, pl.DataFrame]


class JobTracker:
    """Follows a queue's jobs for the runner. By default the first failure ends it."""

    def queued(self, job: Job) -> None:
        pass

    def starting(self, jobs: list[Job]) -> None:
        pass

    def wants(self, job: Job) -> bool:
        return True

    def known(self, jobs: list[Job]) -> KnownRows:
        """What the queries of some of them would give, so that those needn't run."""
        return {}

    def retries(self, job: Job, error: BaseException) -> bool:
        return False

    def finished(self, job: Job) -> None:
        pass

    def failed(self, job: Job, error: BaseException) -> None:
        if not isinstance(job, Pin):  # a file that can't be read has no rows to lose, and may be written over
            raise error

    def also_failed(self, job: Job, error: BaseException) -> None:
        """For a check whose turn never came, because an earlier one failed."""

    def ended(self, jobs: list[Job]) -> None:
        pass


class Read(NamedTuple):
    owner: object
    open: Callable[[], TableSource]
    locations: Sequence[Location]
    is_local: bool


class JobQueue:
    """The results are those of doing each job when it was added: only the time differs."""

    def __init__(self, tracker: JobTracker | None = None) -> None:
        self.tracker = tracker or JobTracker()
        self.queries = Queries()
        self.pending: list[Job] = []
        self.writing = PathSet()  # of the pending outputs
        self.reads: WeakKeyDictionary[Table, Read] = WeakKeyDictionary()  # those that may yet happen, in order
        self.owner: object = None
        self.eager = True  # jobs are done as they come
        self.reads_at_once = True  # Python may change a database at any moment, so a read can't wait for its pass
        self.replaying = False  # the statement's outputs and checks stand from an earlier run

    def queue(self, job: Job) -> None:
        self.pending.append(job)
        self.tracker.queued(job)

    def add(self, job: Job) -> None:
        if self.replaying and isinstance(job, Check):
            return
        self.queue(job)
        if self.eager:
            self.flush()
            _raise_if_failed(job)

    def collect(self, table: Table) -> pl.DataFrame:
        if table.rows is None:
            job = Collect(table, self.owner)
            self.queue(job)
            self.flush()
            _raise_if_failed(job)
        else:
            self.flush()
        assert table.rows is not None
        return table.rows

    def reopen(self, owner: object) -> None:
        """Has its reads look for their files again, as the same bytes are now to be found elsewhere."""
        for table, read in list(self.reads.items()):
            if read.owner is owner and isinstance(table.operation, Scan):
                source = read.open()
                if table.operation.source.settled and not source.settled:
                    source.settle()
                table.operation = Scan(source)

    def flush(self) -> None:
        jobs = [job for job in self.pending if self.tracker.wants(job)]
        self.pending, self.writing = [], PathSet()
        if not jobs:
            return
        self.tracker.starting(jobs)
        owner = self.owner
        try:
            try:
                results = self._compute(jobs)
            except QUERY_ERRORS as error:
                self._recover(jobs, error)
            else:
                self._finish_all(list(zip(jobs, results, strict=True)))
        finally:
            self.owner = owner
            for job in jobs:
                job.abandon()
            self.tracker.ended(jobs)

    @within_budget()
    def _compute(self, jobs: list[Job]) -> list[pl.DataFrame]:
        retype.prepare([job.table for job in jobs])
        results = self.tracker.known(jobs)
        # A table that is coming into memory anyway is written from there.
        collected = {job.table: job for job in reversed(jobs) if isinstance(job, Collect) and not job.is_spared}
        first = [job for job in jobs if not isinstance(job, Collect | Publish) or collected.get(job.table, job) is job]
        if first := [job for job in first if job not in results]:
            results.update(
                zip(first, self.queries.run([job.root() for job in first], list(map(_query, first))), strict=True)
            )
        writes = [job for job in jobs if job not in results and isinstance(job, Publish)]
        assert not any(job.new_rows for job in writes)
        queries = [_query(job)(results[collected[job.table]].lazy()) for job in writes]
        results.update(zip(writes, self.queries.collect(queries) if writes else [], strict=True))
        return [results[job if job in results else collected[job.table]] for job in jobs]

    def _recover(self, jobs: list[Job], error: BaseException) -> None:
        """After a failed pass: does the jobs one at a time, which tells whose failure it was."""
        for job in jobs:
            job.abandon()
        self._finish_all([(job, error if len(jobs) == 1 else None) for job in jobs])

    def _finish_all(self, outcomes: list[tuple[Job, PassResult]]) -> None:
        for job, outcome in outcomes:
            if isinstance(job, Check) and job.failure and not self.tracker.wants(job):
                self.tracker.also_failed(job, job.failure)
            self._finish(job, outcome, outcomes)

    def _judge_ahead(self, outcomes: list[tuple[Job, PassResult]]) -> None:
        """Before a failed check stops the work, so that one run tells of all that is wrong with the data."""
        owner = self.owner
        for job, outcome in outcomes:
            if isinstance(job, Check) and not job.judged and self.tracker.wants(job):
                self.owner = job.owner
                try:
                    self._try(job, outcome)
                except Exception as error:  # one that can't be computed may have relied on the check that failed
                    job.failure = error if job.judged else None
        self.owner = owner

    def _try(self, job: Job, outcome: PassResult) -> None:
        with on_behalf_of(job.site):
            rows = outcome if isinstance(outcome, pl.DataFrame) else self._compute_alone(job, outcome)
            if not job.is_spared:
                job.finish(rows)

    def _finish(self, job: Job, outcome: PassResult, outcomes: list[tuple[Job, PassResult]]) -> None:
        self.owner = job.owner
        while self.tracker.wants(job):
            try:
                self._try(job, outcome)
            except Exception as error:
                job.abandon()
                outcome = None
                if self.tracker.retries(job, error):
                    continue
                job.error = error
                if isinstance(job, Check) and job.judged:
                    self._judge_ahead(outcomes)
                self.tracker.failed(job, error)
            else:
                job.done = True
                self.tracker.finished(job)
            return

    def _compute_alone(self, job: Job, error: BaseException | None) -> pl.DataFrame:
        while True:
            if error is None:
                try:
                    return self._compute([job])[0]
                except QUERY_ERRORS as found:
                    error = found
            job.abandon()
            if isinstance(error, SpillError) or not retype.settle([job.table]):
                raise _traced(job, error) from None
            error = None


def _query(job: Job) -> Finish:
    def finish(frame: pl.LazyFrame) -> pl.LazyFrame:
        with on_behalf_of(job.site):
            return job.query(frame)

    return finish


def _traced(job: Job, error: BaseException) -> BaseException:
    if late_site(error) or isinstance(error, ClusterError):
        return error
    if isinstance(error, SpillError):
        return located(error, job.site)
    cause, site = blame(job.root(), error) or (job.explain(error), job.site)
    explained = explain(cause if isinstance(cause, Exception) else RuntimeError(f"Polars crashed: {cause}"))
    return located(explained, site or job.site)


class Skipped(Exception):
    """A table can't be had, because of a failure that has been reported already."""


def _raise_if_failed(job: Job) -> None:
    if not job.done:
        raise job.error or Skipped()


_current: ContextVar[JobQueue | None] = ContextVar("queue", default=None)


def current_queue() -> JobQueue:
    """The runner's, or else one that does each job as it comes."""
    queue = observer.get().job_queue() or _current.get()
    if not isinstance(queue, JobQueue):
        _current.set(queue := JobQueue())
    return queue
