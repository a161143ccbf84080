"""Readers and writers, in a region where reads and writes happen later than their statements."""

import os
from collections.abc import Callable

from pyplyne.dag.places import overlaps
from pyplyne.runtime.context import current_site
from pyplyne.runtime.engine.jobs import Collect, Pin, Publish
from pyplyne.runtime.engine.operations import Scan
from pyplyne.runtime.engine.region import current_region
from pyplyne.runtime.engine.table import Table, as_table, refuse_grouping
from pyplyne.runtime.files.protocols import TableSink, TableSource


def read(path: object, open_source: Callable[[], TableSource]) -> Table:
    region = current_region()
    sinks = [job.sink for job in region.pending if isinstance(job, Publish)]
    if any(sink.path is None or not isinstance(path, str | os.PathLike) or _same(sink.path, path) for sink in sinks):
        region.flush()
    table = Table(Scan(open_source()))
    table.site = current_site()
    region.scans.add(table)
    return table


def write(subject: object, sink: TableSink) -> Table:
    table = as_table(subject)
    refuse_grouping(table)
    region = current_region()
    # What was read from there before must be kept as it was.
    threatened = [scan for scan in region.scans if _replaces(sink, scan)]
    region.pending += [Pin(scan, region.owner, None) for scan in sorted(threatened, key=lambda scan: scan.built)]
    if region.eager and table.rows is None:  # or else the next stage would compute it again
        region.pending.append(Collect(table, region.owner))
    region.add(Publish(table, region.owner, sink))
    return table


def _replaces(sink: TableSink, scan: Table) -> bool:
    if not isinstance(scan.operation, Scan):
        return False
    files = scan.operation.source.files
    if not files:  # a database or a bucket
        return True if sink.path is None else sink.path in scan.operation.source.label
    return sink.path is not None and any(_same(sink.path, file) for file in files)


def _same(written: str, read: "str | os.PathLike[str]") -> bool:
    real = [os.path.realpath(os.path.expanduser(path)) for path in (written, os.fspath(read))]
    return overlaps(*real) or overlaps(os.path.abspath(written), os.path.abspath(read))
