"""Runs the ticks that are due.

Each job gets a process, which holds the job's lock and keeps its progress. So a long job delays only those that wait
for it, and if the scheduler alone is killed, the job finishes and is recorded.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from datetime import datetime
from typing import Protocol

from pyplyne.batch import state
from pyplyne.batch.crons import note_cron
from pyplyne.batch.execution import RunRequest
from pyplyne.batch.history import RunHistory, RunStart
from pyplyne.batch.jobs import ScheduledJob
from pyplyne.batch.progress import STARTED, Mark, mark_of, next_due, set_mark
from pyplyne.batch.settings import memory_for, settings_for
from pyplyne.batch.waiting import JobOrder
from pyplyne.batch.worker import Reply, RunWorker
from pyplyne.cache.digests import digest
from pyplyne.diagnostics import UsageError
from pyplyne.processes.child import Child, Parent
from pyplyne.processes.process import Process
from pyplyne.processes.signals import exiting_on_signals
from pyplyne.runner.links import OtherJobs
from pyplyne.runner.locks import Lock
from pyplyne.runner.options import Options
from pyplyne.runner.record import BUSY, ErrorRecord, RunRecord

MOST_DEATHS = 3  # a tick that takes its scheduler down this often counts as failed
HOOK_SECONDS = 300
POLL_SECONDS = 0.02


class JobLog(Protocol):
    def __call__(self, label: str, reply: Reply) -> None: ...
    def note(self, event: str, text: str, *, urgent: bool = False, **fields: object) -> None: ...


class Dispatcher:
    def __init__(self, log: JobLog) -> None:
        self.log = log
        self.running: dict[str, Child] = {}
        self.waiting: dict[str, list[str]] = {}  # the jobs that are due, each with those that have to go first
        self._statuses: set[int] = set()
        self._order: JobOrder | None = None
        self._due: object = None  # what `_order` was made for

    def start_due(
        self, jobs: list[ScheduledJob], now: datetime, tried: set[tuple[str, datetime]] | None = None
    ) -> None:
        """A tick that is in `tried` isn't started again."""
        for name in [name for name, process in self.running.items() if process.poll() is not None]:
            self._statuses.add(self.running.pop(name).wait())
        for job in jobs:
            with suppress(state.StateError):  # a job that is due reports that its progress can't be kept
                note_cron(job, now)
        due = {job.name: tick for job in jobs if (tick := next_due(job, mark_of(job), now))}
        idle = [job for job in jobs if job.name in due and job.name not in self.running]
        if idle and self._due != (jobs, due):
            self._order, self._due = JobOrder(jobs, now), (jobs, due)
        self.waiting = {}
        if not (idle and (order := self._order)):
            return
        order.now, tried = now, set() if tried is None else tried
        self.waiting = {job.name: names for job in idle if (names := order.awaited_by(job, due[job.name]))}
        for job in idle:
            if job.name not in self.waiting and (job.name, due[job.name]) not in tried:
                tried.add((job.name, due[job.name]))
                self.running[job.name] = Child(_serve, job, order, self.log, outlives_parent=True)

    def run_due(self, jobs: list[ScheduledJob], now: datetime) -> int:
        """Gives the exit status, once no job can go on."""
        tried: set[tuple[str, datetime]] = set()
        self.start_due(jobs, now, tried)
        while self.running:
            self.pause(float("inf"))
            self.start_due(jobs, now, tried)
        for name, others in self.waiting.items():
            self._statuses.add(BUSY)
            self.log.note("job_waiting", f"{name} waits for {', '.join(others)}; a later tick will run it", job=name)
        statuses = self._statuses - {0}
        return 0 if not statuses else BUSY if statuses == {BUSY} else 1

    def pause(self, seconds: float) -> None:
        """Ends early when a job does. With a limit, only if that succeeded, or it could be tried in a tight loop."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            statuses = [process.poll() for process in self.running.values()]
            if 0 in statuses or (seconds == float("inf") and any(statuses)):
                return
            time.sleep(min(left, POLL_SECONDS) if None in statuses else left)

    def close(self) -> None:
        for process in self.running.values():
            process.terminate()
        for process in self.running.values():
            process.wait()


def _serve(parent: Parent, job: ScheduledJob, order: JobOrder, log: JobLog) -> None:
    lock = Lock(os.path.join(state.folder_for(job.folder), "locks", f"{digest(job.name)}.job"))
    try:
        os.makedirs(os.path.dirname(lock.path), exist_ok=True)
        if not lock.acquire():
            log.note("job_busy", f"{job.name} is still running; a later tick will go on from there", job=job.name)
            sys.exit(BUSY)
        with exiting_on_signals(), closing(RunWorker()) as worker:
            sys.exit(0 if _catch_up(job, order, worker, log) else 1)
    except (state.StateError, OSError) as error:
        log.note("error", f"error: the progress of {job.name} can't be kept: {error}", urgent=True, job=job.name)
        sys.exit(1)
    finally:
        lock.release()


def _catch_up(job: ScheduledJob, order: JobOrder, worker: RunWorker, log: JobLog) -> bool:
    ok, is_first = True, True
    while (tick := next_due(job, mark := mark_of(job), order.now)) and (is_first or not order.awaited_by(job, tick)):
        is_first = False
        when = tick.astimezone(job.clock.zone).isoformat()
        trigger = job.trigger_at(tick)
        if failed := order.failed_before(job, mark):
            reply = _blocked(job, failed, trigger)
        else:
            own = mark if mark and mark.tick == tick else Mark(tick, "")
            reply = _attempt(job, own, trigger, worker, order.others(job, tick))
        if reply.record.status != "stopped":
            if not reply.record.ok and job.on_failure:
                _call_hook(job, reply.record, when, log)
            set_mark(job, Mark(tick, reply.record.status))
        with suppress(OSError):  # whoever was reading may have died with the scheduler
            log(trigger, reply)
        ok &= reply.record.ok
        if reply.record.status == "stopped":
            break
    return ok


def _blocked(job: ScheduledJob, failed: Mapping[str, Mark], trigger: str) -> Reply:
    ticks = {name: mark.tick.astimezone(job.clock.zone).isoformat() for name, mark in failed.items()}
    causes = ", ".join(f"{name} at {ticks[name]} ({mark.status})" for name, mark in failed.items())
    error = ErrorRecord.unlocated(f"{job.name} didn't run, as it needs {causes}", "Blocked")
    record = RunRecord("blocked", 1, [error])
    folder, name = state.home_of(os.path.join(job.folder, job.pipeline), create=True)
    with suppress(state.StateError):  # the job's own progress says so too
        RunHistory(folder).add(RunStart(name, time.time(), trigger), record)
    return Reply(record)


def _attempt(job: ScheduledJob, mark: Mark, trigger: str, worker: RunWorker, others: OtherJobs | None) -> Reply:
    if mark.status == STARTED:  # the run itself may have ended before its scheduler did
        folder, name = state.home_of(os.path.join(job.folder, job.pipeline), create=False)
        with suppress(state.StateError):
            for _, _, record in RunHistory(folder).triggered_by(name, trigger):
                if record.status not in ("stopped", "killed"):
                    return Reply(record)
        if mark.deaths >= MOST_DEATHS:
            return Reply(RunRecord.killed(f"the scheduler died during each of {mark.deaths} attempts"))
    options = Options(job.targets, keep_going=job.keep_going, retries=job.retries, memory=job.memory)
    with suppress(UsageError):  # a mistake in the file is reported where the jobs are read
        options = options._replace(jobs=settings_for(job.folder).parallel_jobs or 1)
        options = options._replace(memory=job.memory or memory_for(job.folder))
    request = RunRequest(job.pipeline, job.params_at(mark.tick), options, job.timeout, wait=True, trigger=trigger)
    set_mark(job, Mark(mark.tick, STARTED, mark.deaths + 1))
    try:
        return worker.run(request._replace(other_jobs=others), job.folder)
    finally:
        set_mark(job, Mark(mark.tick, STARTED, mark.deaths))


def _call_hook(job: ScheduledJob, record: RunRecord, tick: str, log: JobLog) -> None:
    text = json.dumps(record.as_json() | {"job": job.name, "tick": tick})
    try:
        hook = Process(job.on_failure, stdin=subprocess.PIPE, cwd=job.folder)
        try:
            hook.communicate(text.encode(), HOOK_SECONDS)
        finally:
            hook.end_within(0)
        cause = hook.ending() if hook.returncode else None
    except subprocess.TimeoutExpired:
        cause = f"timed out after {HOOK_SECONDS} s"
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error)
    if cause:  # not with the whole command, whose arguments may hold a key
        log.note("error", f"error: jobs.{job.name}.on_failure: {job.on_failure[0]}: {cause}", urgent=True, job=job.name)
