"""Reports the runs of a backfill or a schedule, each as it ends."""

import sys
from dataclasses import dataclass

from pyplyne.batch.worker import Reply
from pyplyne.cli.reporting import log_event, painted, say, show_error


@dataclass
class Outcomes:
    log_format: str
    quiet: bool

    def __call__(self, label: str, reply: Reply) -> None:
        record = reply.record
        sys.stdout.buffer.write(reply.printed)
        sys.stdout.flush()
        if self.quiet and record.ok:
            return
        if self.log_format == "json":
            return log_event("run_finished", run=label, **record.as_json())
        if record.status not in ("done", "skipped") and not record.is_up_to_date:
            counts = f"{record.tally()} " if record.nodes else ""
            say(f"{painted(record.status)}: {label}: {counts}in {record.seconds:.2f} s")
        for node in () if self.quiet else record.nodes:
            for warning in node.warnings:
                say(f"{painted('warning')} in {node.name}: {warning}")
        for error in record.errors:
            show_error(error)

    def note(self, event: str, text: str, *, urgent: bool = False, **fields: object) -> None:
        if urgent or not self.quiet:
            log_event(event, message=text, **fields) if self.log_format == "json" else say(text)
