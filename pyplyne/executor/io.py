"""Readers and writers, whose reads and writes may happen later than their statements."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from pyplyne.context import current_site, observer
from pyplyne.executor.jobs import Collect, Pin, Publish
from pyplyne.executor.queue import JobQueue, Read, current_queue
from pyplyne.plan.frames import as_table
from pyplyne.plan.operations import Scan
from pyplyne.plan.protocols import TableSink, TableSource
from pyplyne.plan.selective import SelectiveSource
from pyplyne.plan.table import Table, refuse_grouping
from pyplyne.stores.locations import Location
from pyplyne.stores.preview import WrittenTable, current_preview
from pyplyne.stores.preview_reads import UnaffectedBy, refuse_if_withheld


def read(
    locations: Sequence[Location], open_source: Callable[[], TableSource], is_unaffected_by: UnaffectedBy | None = None
) -> Table:
    queue = current_queue()
    if any(queue.writing.touches(location.local_path) for location in locations):
        queue.flush()
    for location in locations:
        refuse_if_withheld(location, is_unaffected_by)
        observer.get().reading(location)
    source = open_source()
    if queue.reads_at_once and isinstance(source, SelectiveSource):
        source.fetch()
    if not queue.replaying:
        source.report()
    observer.get().opened(source)
    table = Table(Scan(source))
    table.site = current_site()
    queue.reads[table] = Read(queue.owner, open_source, locations, is_local=bool(source.files))
    for note in source.notes:
        queue.queries.note(f"{source.label}: {note}")
    return table


def write(subject: object, sink: TableSink) -> Table:
    table = as_table(subject)
    refuse_grouping(table)
    queue = current_queue()
    if queue.replaying:
        return table
    _keep_earlier_reads(queue, sink.location)
    keeper = preview if (preview := current_preview()) and preview.keeps_tables else None
    if keeper:
        keeper.tables.append(WrittenTable(sink.location, sink.label, table, sink.adds_rows, sink.settings))
    if (queue.eager or keeper) and table.rows is None:  # or else the next stage would compute it again
        queue.queue(Collect(table, queue.owner))
    queue.writing.add(sink.location.local_path)
    queue.add(Publish(table, queue.owner, sink))
    return table


def change(sink: TableSink, described: Mapping[str, str]) -> None:
    """A write that takes no rows. A diff compares how it is `described`."""
    queue = current_queue()
    if not queue.replaying:
        if (preview := current_preview()) and preview.keeps_tables:
            row = as_table(pl.DataFrame([dict(described)]))
            preview.tables.append(WrittenTable(sink.location, f"statements in {sink.location.name}", row, True))
        _keep_earlier_reads(queue, sink.location)
        queue.writing.add(sink.location.local_path)
        queue.add(Publish(as_table(pl.DataFrame()), queue.owner, sink))


def _keep_earlier_reads(queue: JobQueue, written: Location) -> None:
    for scan, earlier in list(queue.reads.items()):
        if _changes(written, scan, earlier):
            queue.queue(Pin(scan, queue.owner))


def _changes(written: Location, scan: Table, read: Read) -> bool:
    if not isinstance(scan.operation, Scan) or scan.operation.source.is_fetched:
        return False
    if not scan.operation.source.files:
        return any(location.is_spoilt_by(written) for location in read.locations)
    return written.local_path is not None and scan.operation.paths_read.touches(written.local_path)
