"""Spares a pass the jobs whose columns are as they were in an earlier run, although their nodes' keys have changed."""

import os

from pyplyne.cache.growing import GrowingFolders, widen
from pyplyne.cache.jobs import NO_ROWS, JobResult, StoredJobs, destination_of
from pyplyne.executor.jobs import Check, Collect, Job, Publish
from pyplyne.executor.queries import Queries
from pyplyne.executor.queue import KnownRows
from pyplyne.plan.rewrites import Rewrite
from pyplyne.runner.nodes import NodeState
from pyplyne.runner.reuse import Reuse


class UnaffectedJobs:
    def __init__(self, reuse: Reuse) -> None:
        self._reuse, self._stored = reuse, StoredJobs(reuse.results)
        self._folders = GrowingFolders(reuse.results)
        self._found: dict[Job, JobResult] = {}
        self._warned: dict[NodeState, int] = {}  # how many warnings each had before its next job

    def find(self, jobs: dict[Job, NodeState], others: list[Job], queries: Queries) -> KnownRows:
        """What their queries would give. `others` are all the jobs of the pass, which may be done one by one."""
        unkeyed = {job.table for job, state in jobs.items() if not self._reuse.key_of(state)}
        jobs = {job: state for job, state in jobs.items() if self._reuse.key_of(state)}
        for job in jobs:
            if isinstance(job, Publish):
                widen(job)
        self._stored.sign(list(jobs))
        written = {job: destination_of(job) for job in others if isinstance(job, Publish)}
        known = {}
        for job, state in jobs.items():
            self._found.pop(job, None)
            self._warned[state] = len(state.warnings)
            job.is_spared = False
            if (found := self._stored.look_up(job)) and not _has_rival(job, written):
                self._found[job], known[job] = found
                job.is_spared = isinstance(job, Publish)
        spared = {(jobs[job], job.table) for job in known if job.is_spared}
        for job, state in jobs.items():
            if not isinstance(job, Publish) or job in known or _has_rival(job, written):
                continue
            collecting = [other for other in jobs if isinstance(other, Collect) and other.table is job.table]
            is_needed_whole = any(not other.is_optional or other in known for other in collecting)
            if self._folders.narrow(job, queries, only_note=is_needed_whole or job.table in unkeyed):
                spared.add((state, job.table))
        for job, state in jobs.items():
            if job.is_optional and job not in known and (state, job.table) in spared:
                self._found[job], known[job], job.is_spared = JobResult(), NO_ROWS, True
            elif job in known:
                queries.applied(Rewrite.SAME_COLUMNS, node=state.label, job=job.label)
        return known

    def finished(self, job: Job, state: NodeState) -> None:
        found = self._found.pop(job, None)
        state.note_job(is_reused=found is not None, is_value=job.table is state.value and not isinstance(job, Check))
        if isinstance(job, Publish) and found:
            self._reuse.note_output(state, destination_of(job), lambda: found.content or "")
            for message in found.warnings:
                state.warn(message, job.site)
        elif isinstance(job, Publish):
            version = self._reuse.version_written(state, destination_of(job))
            self._folders.note(job, version)
            self._stored.note(job, JobResult(version, warnings=state.warnings[self._warned.get(state, 0) :]))
        elif not job.is_spared:
            self._stored.note(job, JobResult(rows_key=f"value:{self._reuse.key_of(state)}"))
        self._warned[state] = len(state.warnings)

    def ended(self) -> None:
        self._stored.keep_noted()


def _has_rival(job: Job, written: dict[Publish, str]) -> bool:
    """Whether another job of its pass may change its output."""
    if not isinstance(job, Publish):
        return False
    own = os.path.join(written[job], "")
    others = (os.path.join(path, "") for other, path in written.items() if other is not job and path)
    return any(own.startswith(other) or other.startswith(own) for other in others)
