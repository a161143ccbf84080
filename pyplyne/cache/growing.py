"""Adds the rows of a glob's new files to a partitioned folder that holds those of all the files before them."""

import os
from typing import NamedTuple

from pyplyne.cache.digests import digest
from pyplyne.cache.jobs import destination_of, purpose_of
from pyplyne.cache.parts import GlobPlan, glob_plan
from pyplyne.cache.results import Results
from pyplyne.executor.jobs import Publish
from pyplyne.executor.queries import Queries
from pyplyne.formats.sinks import EarlierFile, PartitionSink
from pyplyne.optimizer.piecewise import Piecewise, piecewise_from
from pyplyne.plan.demand import demands
from pyplyne.plan.lowering import Root, bare, replaced
from pyplyne.plan.operations import Scan
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import Table, ancestry
from pyplyne.stores.staging import files_under
from pyplyne.stores.versions import digest_listing, stamp_of


class _Written(NamedTuple):
    files: int  # how many of the glob's
    label: str  # their digest
    version: str  # of the folder


class GrowingFolders:
    def __init__(self, results: Results) -> None:
        self.results, self.store = results, results.store
        self._plans: dict[Publish, list[tuple[str, GlobPlan]]] = {}

    def narrow(self, job: Publish, queries: Queries, *, only_note: bool) -> bool:
        """Has the job compute only the new files' rows, if the folder is just as those before them left it."""
        self._plans[job] = []
        if not (isinstance(job.sink, PartitionSink) and (purpose := purpose_of(job))):
            return False
        root = Root.whole(bare([job.table])[0])
        for scan in _globs(root):
            assert isinstance(scan.operation, Scan)
            if not (plan := glob_plan(root, scan, self.results)):
                continue
            self._plans[job].append((key := f"folder:{digest(purpose, plan.signature)}", plan))
            if only_note or self.results.force or not (kept := self.store.get(key)):
                continue
            written, source, folder = _Written(*kept), scan.operation.source, destination_of(job)
            if written.files >= len(plan.files) or written.label != digest(plan.files[: written.files]):
                queries.note(f"{source.label} is read in full, because its files haven't only been added to at the end")
                continue
            try:
                files = {name: self._look_at(os.path.join(folder, name)) for name in files_under(folder)}
            except OSError:
                return False
            if digest_listing({name: file.digest for name, file in files.items()}) != written.version:
                queries.note(f"{source.label} is read in full, because {job.sink.label} was edited")
                return False
            part = source.part(written.files, len(plan.files))
            assert part is not None
            [job.new_rows], job.sink.earlier = replaced([root], {scan: Table(Scan(part))}), files
            read = len(plan.files) - written.files
            queries.applied(Rewrite.NEW_ROWS, output=job.sink.label, read=read, files=len(plan.files))
            return True
        return False

    def _look_at(self, path: str) -> EarlierFile:
        return EarlierFile(stamp := stamp_of(path), self.results.fingerprints.at_stamp(path, stamp))

    def note(self, job: Publish, version: str | None) -> None:
        for key, plan in self._plans.pop(job, ()):
            if version and plan.snapshot.holds():
                self.store.put(key, _Written(len(plan.files), digest(plan.files), version))


def widen(job: Publish) -> None:
    """Undoes `narrow`."""
    job.new_rows = None
    if isinstance(job.sink, PartitionSink):
        job.sink.earlier = {}


def _globs(root: Root) -> list[Table]:
    """The scans whose files each give their own rows of the table, one file after another."""
    tables = ancestry([root.table])
    asked = demands(tables, [root])
    scans = (table for table in tables if isinstance(table.operation, Scan) and table.operation.source.part(0, 1))
    found = ((scan, piecewise_from(scan, tables, asked, [])) for scan in scans)
    return [scan for scan, pieces in found if isinstance(pieces, Piecewise) and root.table in pieces.in_order]
