"""Which jobs wait for which: those whose outputs they read, and those that they are `after`."""

from collections.abc import Mapping, Sequence
from contextlib import chdir, suppress
from datetime import datetime
from typing import NamedTuple

from pyplyne.batch.jobs import ScheduledJob
from pyplyne.batch.past import PipelineHistory
from pyplyne.batch.progress import STARTED, Mark, mark_of, next_due
from pyplyne.dag.graph import Graph
from pyplyne.dag.ordering import in_order, without_cycles
from pyplyne.dag.select import select
from pyplyne.diagnostics import CompileError, UsageError
from pyplyne.runner.loading import load
from pyplyne.runner.sharing import Certainty, PlaceUse, dependencies, uses_of

RUNS_LOOKED_AT = 1000  # the history keeps the source of no more


class Upstream(NamedTuple):
    job: ScheduledJob
    is_needed: bool  # else it only may write what the other reads, so its failure stops nothing


class JobOrder:
    """Where jobs read each other's outputs in a cycle, `after` decides, then the surer evidence, then their names."""

    def __init__(self, jobs: Sequence[ScheduledJob], now: datetime) -> None:
        self.now, by_name = now, {job.name: job for job in jobs}
        found = dependencies(use for job in jobs if len(jobs) > 1 for use in _uses(job, now))
        told = [(first, job.name) for job in jobs for first in job.after]
        edges = without_cycles(by_name, dict.fromkeys([*told, *found]))
        self.jobs = [by_name[name] for name in in_order(by_name, edges)]
        self.upstream: dict[str, list[Upstream]] = {name: [] for name in by_name}
        for edge in edges:
            is_needed = edge in told or found[edge].certainty > Certainty.POSSIBLE
            self.upstream[edge[1]].append(Upstream(by_name[edge[0]], is_needed))
        # These catch up tick by tick, together. Only they are waited for by a job upstream, so no wait is circular.
        self.in_step: set[str] = set()
        for job in self.jobs:
            if job.catch_up and all(each.job.name in self.in_step for each in self.upstream[job.name]):
                self.in_step.add(job.name)

    def awaited_by(self, job: ScheduledJob, tick: datetime) -> list[str]:
        """The jobs that have to go before this tick."""
        awaited = []
        for other, _ in self.upstream[job.name]:
            mark = mark_of(other)
            # One that has ended a tick since is waited for no longer, or a busy job would hold this one up for ever.
            has_delivered = mark and mark.status != STARTED and mark.tick >= tick and not other.catch_up
            if (due := next_due(other, mark, self.now)) and not has_delivered:
                awaited += [other.name] * (due <= tick or not (other.catch_up and job.catch_up))
        for other in self.jobs:
            if other.name in self.in_step and any(each.job.name == job.name for each in self.upstream[other.name]):
                due = next_due(other, mark_of(other), self.now)
                awaited += [other.name] * bool(due and due < tick)
        return awaited

    def failed_before(self, job: ScheduledJob, previous: Mark | None) -> Mapping[str, Mark]:
        """Those that it needs and whose latest tick, which is since its own previous one, didn't succeed."""
        marks = {other.name: mark_of(other) for other, is_needed in self.upstream[job.name] if is_needed}
        return {
            name: mark
            for name, mark in marks.items()
            if mark and mark.status not in ("ok", STARTED) and (not previous or mark.tick > previous.tick)
        }


def _uses(job: ScheduledJob, now: datetime) -> list[PlaceUse]:
    with suppress(UsageError, OSError), chdir(job.folder):  # it says what is wrong when it runs
        params = job.params_at(next_due(job, mark_of(job), now) or job.clock.latest(now) or now)
        graph: Graph | None
        try:
            loaded = load(job.pipeline, params)
            graph, given = loaded.graph, loaded.given
        except (CompileError, UsageError):  # its outputs are about to be out of date, so go by the last that it made
            past = PipelineHistory(job.pipeline)
            last = next((run for run in past.runs(RUNS_LOOKED_AT) if run.record.status == "ok"), None)
            graph, given = past.graph_of(last) if last else None, params
        if graph:
            return [use for node in select(graph, job.targets).nodes for use in uses_of(job.name, node, graph, given)]
    return []
