"""What `pyplyne run` does with its options."""

import json
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

from pyplyne.batch import records
from pyplyne.batch.performer import Performer, Request
from pyplyne.batch.records import Record
from pyplyne.batch.supervisor import supervise
from pyplyne.cli.reporting import Reporter
from pyplyne.cli.results import print_plan, print_values, printing_aside
from pyplyne.diagnostics import UsageError
from pyplyne.secrets import redact

if TYPE_CHECKING:
    from pyplyne.runner.sandbox.policy import Policy


class Showing(NamedTuple):
    format: str = "table"
    summary: str | None = None
    traceback: bool = False


def run_once(request: Request, reporter: Reporter, showing: Showing, policy: "Policy | None" = None) -> int:
    """Gives the exit status."""

    def conclude(record: Record) -> int:
        reporter.ended(record)
        if showing.summary:
            _write_summary(record, showing.summary)
        return int(record["exit"])

    try:
        with _performer(_Foreground(request, reporter, showing), policy) as performer:
            record = supervise(performer, conclude)
            performer.present()
    except UsageError as refusal:
        record = records.refused(refusal)
    return conclude(record)


def _performer(plain: Performer, policy: "Policy | None") -> AbstractContextManager[Performer]:
    if policy is None:
        return nullcontext(plain)
    from pyplyne.batch.sandboxed import sandboxed

    return sandboxed(plain, policy)


class _Foreground(Performer):
    def __init__(self, request: Request, reporter: Reporter, showing: Showing) -> None:
        super().__init__(request, reporter)
        self.reporter, self.showing = reporter, showing

    def perform(self) -> Record:
        try:
            with nullcontext() if self.showing.format == "table" else printing_aside():
                return super().perform()
        finally:
            self.reporter.pause()

    def present(self) -> None:
        if (result := self.result) is None:
            return
        if self.showing.traceback:
            from traceback import format_exception

            for error, _ in result.failures:
                self.reporter.note("traceback", redact("".join(format_exception(error)).rstrip()))
        if result.explanation:
            self.reporter.note("explanation", redact("\n".join(result.explanation)))
        if self.request.options.dry_run:
            print_plan(result)
        elif result.ok or result.values:
            print_values(result.values, self.showing.format)
        sys.stdout.flush()


def _write_summary(record: Record, path: str) -> None:
    try:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            json.dump(record, file, indent=2)
    except OSError as error:
        raise UsageError(f"can't write {path}: {error.strerror}") from None
