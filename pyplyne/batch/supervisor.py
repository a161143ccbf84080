"""One run that nobody has to watch: it holds its lock, stops when told to, and leaves a record in the history."""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from pyplyne.batch import records, state
from pyplyne.batch.claims import Claim, clear_staging
from pyplyne.batch.history import Entry, History
from pyplyne.batch.performer import Performer, Subject
from pyplyne.batch.records import Record, Unstarted
from pyplyne.diagnostics import Diagnostic
from pyplyne.runner.stopping import Stopped, Stopper

if TYPE_CHECKING:
    from pyplyne.batch.resuming import Work


def supervise(performer: Performer, last_words: Callable[[Record], object]) -> Record:
    """If the program won't stop, `last_words` is given the record instead, and the process ends."""
    supervisor = _Supervisor(performer)
    timeout = performer.request.timeout
    with Stopper(timeout, lambda stop: last_words(supervisor.close(_stopped(None, stop)))) as stopper:
        record = None
        try:
            try:
                record = supervisor.run()
            finally:
                stopper.disarm()
        except KeyboardInterrupt:
            pass
        except BaseException:
            supervisor.release()
            raise
        if record is None or (stopper.stopped() and not record["ok"]):
            record = _stopped(record, stopper.stopped() or Stopped("interrupted", "stopped", 130))
        return supervisor.close(record)


def home_of(file: str, *, create: bool) -> tuple[str, str]:
    """The folder of a pipeline's history and locks, and its name in them."""
    project, name = os.path.split(os.path.realpath(file))
    return state.folder_for(project, create=create), name


class _Supervisor:
    def __init__(self, performer: Performer) -> None:
        self.performer, self.request, self.witness = performer, performer.request, performer.witness
        self.recorded = not self.request.options.dry_run and os.path.isfile(self.request.file)
        self.folder, name = home_of(self.request.file, create=self.recorded)
        self.history = History(self.folder)
        self.entry = Entry(name, time.time(), self.request.trigger)
        self.params: dict[str, object] = {}
        self.outputs: list[str] = []
        self.claim: Claim | None = None
        self.work: Work | None = None

    def run(self) -> Record:
        try:
            subject = self.performer.prepare()
            self.params, self.outputs = subject.params, subject.outputs
            self.entry = self.entry._replace(sources=subject.sources)
            if self.recorded:
                self._lock(subject)
            if self.request.resume:
                self._skip_if_done(subject)
        except Unstarted as early:
            return early.record
        self.witness.started(self.params)
        return self.performer.perform()

    def close(self, record: Record) -> Record:
        record["params"] = record["params"] or self.params
        record["seconds"] = record["seconds"] or round(time.time() - self.entry.started, 4)
        try:
            if self.recorded and not record["ok"]:  # it may have been cut off between making a file and noting it
                clear_staging(self.outputs)
            if self.recorded and record["status"] not in ("busy", "done"):
                products = self.work.products(record["outputs"]) if self.work and record["ok"] else None
                self.history.add(self.entry, record, products)
        except state.StateError as error:
            self._warn(f"this run isn't in the history: {error}")
        finally:
            self.release()
        return record

    def release(self) -> None:
        if self.claim:
            self.claim.lock.release()

    def _lock(self, subject: Subject) -> None:
        claim = self.claim = Claim(self.folder, self.entry.pipeline, subject.identity)
        try:
            if not claim.take(wait=False):
                if not self.request.wait:
                    message = f"{claim.holder()} of {self.request.file} with these parameters holds the lock"
                    error = records.trouble(message, "Busy", "add --wait to run after it")
                    raise Unstarted(records.blank("busy", records.BUSY, [error]))
                self.witness.waiting(claim.holder())
                claim.take(wait=True)
                self.entry = self.entry._replace(started=time.time())
        except OSError as error:
            return self._warn(f"this run has no lock: can't write in {self.folder}: {error.strerror}")
        return claim.announce(self.entry, subject.params, subject.outputs)

    def _skip_if_done(self, subject: Subject) -> None:
        from pyplyne.batch.resuming import Work

        self.work = Work(self.performer.loaded, subject, self.request.options)
        self.entry = self.entry._replace(work=self.work.key)
        try:
            products = None if self.request.options.force else self.history.products(self.work.key)
        except state.StateError as error:  # doing it twice could do harm
            raise Unstarted(records.refused(error)) from None
        if products is not None and self.work.products(products) == products:
            raise Unstarted(records.blank("done", 0))

    def _warn(self, message: str) -> None:
        self.witness.report(Diagnostic(message, "runtime", error_type="Warning", severity="warning"))


def _stopped(record: Record | None, stop: Stopped) -> Record:
    record = record or records.blank(stop.status, stop.exit)
    errors = [error for error in record["errors"] if error["error_type"] != "Stopped"]
    errors.append(records.trouble(str(stop), "Stopped").as_dict())
    return record | {"ok": False, "status": stop.status, "exit": stop.exit, "errors": errors}
