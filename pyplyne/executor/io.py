"""Readers and writers, in a region where reads and writes happen later than their statements."""

import os
from collections.abc import Callable

from pyplyne.context import current_site, observer
from pyplyne.executor.jobs import Collect, Pin, Publish
from pyplyne.executor.queue import current_queue
from pyplyne.plan.frames import as_table
from pyplyne.plan.operations import Scan
from pyplyne.plan.protocols import TableSink, TableSource
from pyplyne.plan.table import Table, refuse_grouping


def read(path: object, open_source: Callable[[], TableSource]) -> Table:
    region = current_queue()
    for each in path if isinstance(path, list | tuple) else [path]:
        text = os.fsdecode(each) if isinstance(each, str | os.PathLike) else None
        if text:
            observer.get().opening(text)
        if region.writing.touches(text):
            region.flush()
    source = open_source()
    table = Table(Scan(source))
    table.site = current_site()
    region.scans.add(table)
    if region.queries.explanation is not None:
        region.queries.explanation += [f"{source.label}: {note}" for note in source.notes]
    return table


def write(subject: object, sink: TableSink) -> Table:
    table = as_table(subject)
    refuse_grouping(table)
    region = current_queue()
    if region.replaying:
        return table
    # What was read from there before must be kept as it was.
    threatened = [scan for scan in region.scans if _replaces(sink, scan)]
    for scan in sorted(threatened, key=lambda scan: scan.built):
        region.queue(Pin(scan, region.owner, None))
    if region.eager and table.rows is None:  # or else the next stage would compute it again
        region.queue(Collect(table, region.owner))
    region.writing.add(sink.path)
    region.add(Publish(table, region.owner, sink))
    return table


def _replaces(sink: TableSink, scan: Table) -> bool:
    if not isinstance(scan.operation, Scan):
        return False
    source = scan.operation.source
    if not source.files:  # a database or a bucket
        return sink.path is None or sink.path in source.label
    return sink.path is not None and scan.operation.footprint.touches(sink.path)
