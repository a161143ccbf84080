"""Which jobs wait for which: those whose outputs they read, and those that they are `after`."""

import os
from collections.abc import Mapping, Sequence
from contextlib import chdir, suppress
from datetime import datetime
from typing import NamedTuple

from pyplyne.batch.jobs import ScheduledJob
from pyplyne.batch.past import PipelineHistory
from pyplyne.batch.progress import STARTED, Mark, mark_of, next_due
from pyplyne.dag.graph import Graph, Node
from pyplyne.dag.ordering import Edge, in_order, without_cycles
from pyplyne.dag.select import select
from pyplyne.diagnostics import CompileError, UsageError
from pyplyne.runner.file_uses import FileUse, declared_use
from pyplyne.runner.links import KnownLinks, OtherJobs
from pyplyne.runner.loading import load
from pyplyne.runner.sharing import Certainty, PlaceUse, asked_dependencies, helper_uses, uses_of

RUNS_LOOKED_AT = 1000  # the history keeps the source of no more


class Upstream(NamedTuple):
    job: ScheduledJob
    is_needed: bool  # else it only may write what the other reads, so its failure stops nothing


class JobOrder:
    """Where jobs read each other's outputs in a cycle, `after` decides, then the surer evidence, then their names."""

    def __init__(self, jobs: Sequence[ScheduledJob], now: datetime) -> None:
        self.now, by_name = now, {job.name: job for job in jobs}
        uses, self.files = [], dict[str, set[str]]()
        self.declared: list[FileUse] = []
        with chdir(jobs[0].folder if jobs else os.curdir):  # they all come from one file
            nodes = []
            for job in jobs if len(jobs) > 1 else ():
                own, selected = _uses(job, now)
                uses += own
                nodes += [(job.name, node) for node in selected]
                self.files[job.name] = {os.path.realpath(node.source.name) for node in selected}
            for use in (use for use in uses if use.is_sure):
                self.declared += filter(None, [declared_use(os.path.realpath(use.node.source.name), use.place, -1)])
            hinted = [use for use in helper_uses(uses, nodes, os.curdir) if not use.place.writes]
            found = asked_dependencies([*uses, *hinted])
            seen = [edge for files in KnownLinks(os.curdir).edges for edge in self._between(*files)]
        told = [(first, job.name) for job in jobs for first in job.after]
        certain = [edge for edge, each in found.items() if each.certainty is Certainty.CERTAIN]
        edges = without_cycles(by_name, dict.fromkeys([*told, *certain, *seen, *found]))
        self.jobs = [by_name[name] for name in in_order(by_name, edges)]
        self.upstream: dict[str, list[Upstream]] = {name: [] for name in by_name}
        for edge in edges:
            is_needed = edge in told or edge in seen or found[edge].certainty > Certainty.POSSIBLE
            self.upstream[edge[1]].append(Upstream(by_name[edge[0]], is_needed))
        # These catch up tick by tick, together. Only they are waited for by a job upstream, so no wait is circular.
        self.in_step: set[str] = set()
        for job in self.jobs:
            if job.catch_up and all(each.job.name in self.in_step for each in self.upstream[job.name]):
                self.in_step.add(job.name)

    def _between(self, writer: str, reader: str) -> list[Edge]:
        first, then = ([name for name, files in self.files.items() if file in files] for file in (writer, reader))
        return [(one, other) for one in first for other in then if one not in then and other not in first]

    def others(self, job: ScheduledJob, tick: datetime) -> OtherJobs | None:
        """What a run needs in order to tell if its Python shares a file with a job that isn't ordered with it."""
        late, early = set[str](), set[str]()
        for other in (other for other in self.jobs if other.name != job.name):
            is_due = next_due(other, mark := mark_of(other), self.now)
            if is_due and all(each.job.name != other.name for each in self.upstream[job.name]):
                late |= self.files[other.name]
            if (is_due or (mark and mark.tick >= tick)) and all(
                each.job.name != job.name for each in self.upstream[other.name]
            ):
                early |= self.files[other.name]
        return OtherJobs(job.folder, self.declared, late, early) if self.files else None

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


def _uses(job: ScheduledJob, now: datetime) -> tuple[list[PlaceUse], list[Node]]:
    with suppress(UsageError, OSError):  # it says what is wrong when it runs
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
            nodes = select(graph, job.targets).nodes
            return [use for node in nodes for use in uses_of(job.name, node, graph, given)], nodes
    return [], []
