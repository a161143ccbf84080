"""The jobs of earlier passes, by the signatures of just the columns that they used.

A node's key changes with any edit above it. Once its plan is built, this finds the jobs that the edit can't affect.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import polars as pl

from pyplyne.cache import values
from pyplyne.cache.digests import digest
from pyplyne.cache.fingerprints import Snapshot
from pyplyne.cache.results import SMALL_RESULT_BYTES, Results
from pyplyne.cache.signatures import Signature, Signer, files_of
from pyplyne.executor.jobs import Check, Collect, Drain, Job, Publish
from pyplyne.formats.sinks import FileSink
from pyplyne.plan.table import Table
from pyplyne.secrets import holds_secret, redact_data
from pyplyne.stores.locations import LocalPath

NO_ROWS = pl.DataFrame()


class JobResult(NamedTuple):
    content: str | None = None  # the digest of the rows that it gave, or of the output that it wrote
    rows_key: str | None = None  # where the store has those rows
    warnings: Sequence[str] = ()  # of a writer


class _Signed(NamedTuple):
    key: str
    signature: Signature
    inputs: Snapshot


class StoredJobs:
    def __init__(self, results: Results) -> None:
        self.results, self.store, self.fingerprints = results, results.store, results.fingerprints
        self._signed: WeakKeyDictionary[Job, _Signed] = WeakKeyDictionary()
        self._computed: WeakKeyDictionary[Table, Signature] = WeakKeyDictionary()  # by earlier passes of this run
        self._done: list[tuple[Job, _Signed, JobResult]] = []

    def sign(self, jobs: Sequence[Job]) -> None:
        """Before each attempt at a pass, as types may have changed since the last."""
        signer = Signer(self.fingerprints, SMALL_RESULT_BYTES)
        for table, signature in self._computed.items():
            signer.stand_in(table, signature)
        tables = {job: job.root().table for job in jobs}
        for job in jobs:
            self._signed.pop(job, None)
        try:
            inputs = Snapshot(self.fingerprints, files_of(*tables.values()).copy)
        except OSError:  # the pass will say which is gone
            return
        for job, table in tables.items():
            if (purpose := purpose_of(job)) and (found := signer.by_column(table)):
                self._signed[job] = _Signed(f"job:{digest(purpose, found.of(table.schema))}", found, inputs)

    def look_up(self, job: Job) -> tuple[JobResult, pl.DataFrame] | None:
        """What stands for it, with the rows that its query would give."""
        signed = self._signed.get(job)
        if not signed or self.results.force or not (kept := self.store.get(signed.key)):
            return None
        result = JobResult(*kept)
        if isinstance(job, Publish) and self.fingerprints.of_output(destination_of(job)) != result.content:
            return None
        if not isinstance(job, Collect | Check):
            return result, NO_ROWS
        match self.results.load(result.rows_key) if result.rows_key else []:
            case [pl.DataFrame() as rows] if values.digest_value(rows) == result.content:
                return result, rows
        return None

    def note(self, job: Job, result: JobResult) -> None:
        """It has succeeded."""
        if signed := self._signed.get(job):
            self._done.append((job, signed, result))

    def keep_noted(self) -> None:
        """After their pass, provided that its input is as it was before."""
        done, self._done = self._done, []
        standing = {inputs for inputs in {signed.inputs for _, signed, _ in done} if inputs.holds()}
        for job, (key, signature, inputs), result in done:
            if inputs not in standing:
                continue
            if isinstance(job, Check):
                result = JobResult(values.digest_value(job.probe), f"probe:{key}")
                if (data := values.encode(job.probe, SMALL_RESULT_BYTES)) and not holds_secret(data):
                    self.store.put_bytes(f"probe:{key}", data)
            elif isinstance(job, Collect):
                self._computed[job.table] = signature
                result = result._replace(content=values.digest_value(job.table.rows, SMALL_RESULT_BYTES))
                if result.content:
                    Signer(self.fingerprints).note_origin(result.content, signature)
            self.store.put(key, result._replace(warnings=redact_data(result.warnings)))


def destination_of(job: Publish) -> str:
    """Empty if it isn't on this machine."""
    return os.path.realpath(path) if (path := job.sink.location.local_path) else ""


def purpose_of(job: Job) -> object:
    """All that decides what it does with its rows. None if it has to be done each time."""
    if not isinstance(job, Publish):
        return job.label if isinstance(job, Collect | Drain | Check) else None
    if not (isinstance(job.sink, FileSink) and isinstance(job.sink.location, LocalPath)):
        return None
    arguments = values.digest_value(dict(job.sink.arguments))
    return arguments and (arguments, job.sink.label, destination_of(job))
