"""Readers and writers, in a region where reads and writes happen later than their statements."""

import os
from collections.abc import Callable

from pyplyne.context import current_site
from pyplyne.executor.jobs import Collect, Pin, Publish
from pyplyne.executor.queue import Read, current_queue
from pyplyne.plan.frames import as_table
from pyplyne.plan.operations import Scan
from pyplyne.plan.protocols import TableSink, TableSource
from pyplyne.plan.table import Table, refuse_grouping


def read(path: object, open_source: Callable[[], TableSource]) -> Table:
    queue = current_queue()
    for each in path if isinstance(path, list | tuple) else [path]:
        if queue.writing.touches(os.fsdecode(each) if isinstance(each, str | os.PathLike) else None):
            queue.flush()
    source = open_source()
    if not queue.replaying:
        source.report()
    table = Table(Scan(source))
    table.site = current_site()
    queue.reads[table] = Read(queue.owner, open_source, is_local=bool(source.files))
    for note in source.notes:
        queue.queries.note(f"{source.label}: {note}")
    return table


def write(subject: object, sink: TableSink) -> Table:
    table = as_table(subject)
    refuse_grouping(table)
    queue = current_queue()
    if queue.replaying:
        return table
    for scan in list(queue.reads):  # what was read from there before must be kept as it was
        if _replaces(sink, scan):
            queue.queue(Pin(scan, queue.owner))
    if queue.eager and table.rows is None:  # or else the next stage would compute it again
        queue.queue(Collect(table, queue.owner))
    queue.writing.add(sink.path)
    queue.add(Publish(table, queue.owner, sink))
    return table


def _replaces(sink: TableSink, scan: Table) -> bool:
    if not isinstance(scan.operation, Scan):
        return False
    source = scan.operation.source
    if not source.files:  # a database or a bucket
        return sink.path is None or sink.path in source.label
    return sink.path is not None and scan.operation.footprint.touches(sink.path)
