"""One run that nobody has to watch: it holds its lock, stops when told to, and leaves a record in the history."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from pyplyne.batch import state
from pyplyne.batch.execution import Execution, PreparedRun
from pyplyne.batch.history import UNRECORDED, RunHistory, RunProgram, RunStart, RunTables
from pyplyne.batch.run_lock import LockNote, RunLock, UnfinishedRun, WaitingRun, clear_staging, reap_killed_runs
from pyplyne.diagnostics import UsageError
from pyplyne.processes.signals import Stopped, Stopper
from pyplyne.runner import events
from pyplyne.runner.record import BUSY, ErrorRecord, OutputOutcome, RunRecord

if TYPE_CHECKING:  # an up-to-date run draws nothing
    from pyplyne.dag.render.description import GraphDescription

supervised: list["RecordedRun"] = []  # the run that has this process to itself, with all its threads


def supervise(execution: Execution, on_forced_exit: Callable[[RunRecord], object]) -> RunRecord:
    """If the program won't stop, `on_forced_exit` is given the record instead, and the process ends."""
    run = RecordedRun(execution)
    with Stopper(
        execution.request.timeout, lambda stop: on_forced_exit(run.close(_stopped(RunRecord(), stop)))
    ) as stopper:
        record = None
        try:
            try:
                supervised[:] = [run]
                record = run.start()
            finally:
                stopper.disarm()
                supervised.clear()
        except KeyboardInterrupt:
            pass
        except BaseException:
            run.release()
            raise
        if record is None or (stopper.stopped() and not record.ok):
            record = _stopped(record or RunRecord(), stopper.stopped() or Stopped("interrupted", "stopped", 130))
        return run.close(record)


class RecordedRun:
    def __init__(self, execution: Execution, is_inside: Callable[[RunLock], bool] = lambda lock: False) -> None:
        """`is_inside` says that the caller is part of the run that holds a lock, and so is covered by it."""
        self.is_inside = is_inside
        self.execution, self.request, self.emit = execution, execution.request, execution.listener
        options = self.request.options
        self.recorded = (
            not options.dry_run
            and options.write is not False
            and (os.path.isfile(self.request.file) or os.path.isdir(self.request.file))
        )
        self.folder, name = state.home_of(self.request.file, create=self.recorded)
        self.history = RunHistory(self.folder)
        self.entry = RunStart(name, time.time(), self.request.trigger)
        self.prepared = PreparedRun("", {}, [], {})
        self.graph: GraphDescription | None = None  # unless the history has it
        self.tables: RunTables | None = None
        self.loading_seconds = 0.0
        self.locks: list[RunLock] = []  # its own, and for a folder those of its pipelines

    def start(self) -> RunRecord:
        prepared = self.execution.prepare()
        if isinstance(prepared, RunRecord):
            return prepared
        self.prepared = prepared
        if self.recorded and not self.history.has_graph(prepared.graph_key):
            self.graph = self.execution.describe()
        self.loading_seconds = time.time() - self.entry.started
        if self.recorded and (busy := self._take_locks()):
            return busy
        if self.request.work:
            record = self._run_value()
        else:
            self.emit(events.RunStarted(prepared.params))
            record = self.execution.execute()
        if self.recorded and record.status in ("ok", "failed"):
            with suppress(KeyboardInterrupt):  # the run is over
                self._describe_tables()
        return record

    def _describe_tables(self) -> None:
        if headers := self.execution.headers_key():
            key = f"{self.prepared.graph_key}/{headers}"
            self.tables = RunTables(key, None if self.history.has_graph(key) else self.execution.describe_tables())

    def _run_value(self) -> RunRecord:
        """One of a backfill's."""
        from pyplyne.batch.append_log import AppendLog
        from pyplyne.batch.appending import AppendingRun

        try:
            run = AppendingRun(self.execution, AppendLog(self.folder, self.entry.pipeline, self.execution.loaded))
            if record := run.withheld():
                return record
            if self.request.resumed and not self.execution.has_changed():
                return RunRecord("done", 0)
            self.emit(events.RunStarted(self.prepared.params))
            return run.run()
        except UsageError as refusal:
            return RunRecord.refused(refusal)

    def close(self, record: RunRecord) -> RunRecord:
        record.params = record.params or self.prepared.params
        if not record.nodes and record.status not in UNRECORDED:
            self._recover(record)
        record.startup = record.startup._replace(program=self.loading_seconds)
        record.seconds = record.seconds + self.loading_seconds if record.seconds else time.time() - self.entry.started
        try:
            if self.recorded and not record.ok:  # it may have been cut off between making a file and noting it
                clear_staging(self.prepared.outputs)
            if self.recorded and record.status not in UNRECORDED:
                program = RunProgram(self.prepared.graph_key, self.prepared.sources, self.graph, self.tables)
                self.history.add(self.entry, record, program, self.request.work)
        except state.StateError as error:
            self.execution.warn(f"this run isn't in the history: {error}")
        finally:
            self.release()
        return record

    def _recover(self, record: RunRecord) -> None:
        """For a run that gave no account of itself: its outputs, and how far it came unless it was refused."""
        record.writes = [OutputOutcome(**each) for each in self.prepared.writes]
        record.targets = list(self.request.options.targets)
        has_journal = record.status != "refused" and self.locks and self.locks[0].is_held
        if has_journal and (found := UnfinishedRun.of(self.locks[0].read(), is_alive=True)):
            so_far = found.record
            so_far.cut_short("the run ended during it")
            record.nodes, record.passes, record.inputs = so_far.nodes, so_far.passes, so_far.inputs
            record.writes, record.outputs, record.startup = so_far.writes, so_far.outputs, so_far.startup

    def release(self) -> None:
        for lock in self.locks:
            lock.release()

    def _take_locks(self) -> RunRecord | None:
        """Gives a record if the run can't start. All runs take a folder's lock first, and files' in one order."""
        own = RunLock.of(self.folder, self.entry.pipeline, self.prepared.identity)
        try:
            if busy := self._take(own, self.request.file):
                return busy
            reap_killed_runs(self.folder, besides=own.path)
            for file, identity in self.prepared.members:
                if busy := self._take(lock := RunLock.of(*state.home_of(file, create=True), identity), file):
                    return busy
                if lock.is_held:
                    lock.announce(None)
        except OSError as error:
            self.release()
            self.execution.warn(f"this run has no lock: can't write in {self.folder}: {error.strerror}")
        return None

    def _take(self, lock: RunLock, file: str) -> RunRecord | None:
        self.locks.append(lock)
        has_waited, is_own = False, lock is self.locks[0]
        with ExitStack() as waiting:
            while not lock.take():
                if self.is_inside(lock) or (lock.is_ancestors() and not lock.note()):
                    return None
                # A backfill's values share the lock of a file that has none of the parameters in which they differ.
                if not (self.request.wait or (self.request.work and not is_own)):
                    message = f"{lock.holder()} of {file} with these parameters holds the lock"
                    error = ErrorRecord.unlocated(message, "Busy", "add --wait to run after it")
                    return RunRecord("busy", BUSY, [error])
                if not has_waited:
                    run = WaitingRun(self.entry, self.prepared.params, os.getpid(), lock.holder())
                    waiting.enter_context(run.announced(self.folder))
                    self.emit(events.WaitingForLock(run.holder))
                has_waited = True
        if has_waited and is_own:  # or else its note has told of its start already
            self.entry = self.entry._replace(started=time.time())
        if is_own:
            prepared, work = self.prepared, self.request.work
            details = work, prepared.writes, self.loading_seconds, prepared.graph_key, self.graph
            lock.announce(LockNote(self.entry, prepared.params, prepared.outputs, os.getpid(), *details))
            self.execution.write_journal = lambda line: lock.append(f"\n{line}".encode())
        return None


def _stopped(record: RunRecord, stop: Stopped) -> RunRecord:
    record.status, record.exit = "timed out" if stop.status == "timed out" else "stopped", stop.exit
    record.errors = [error for error in record.errors if error.error_type != "Stopped"]
    record.errors.append(ErrorRecord.unlocated(str(stop), "Stopped"))
    return record
