"""A process that does one run after another, so that Python and Polars are loaded once."""

import os
import sys
from typing import NamedTuple

from pyplyne.batch.execution import Execution, RunRequest
from pyplyne.batch.supervisor import supervise
from pyplyne.processes.child import Child, ChildGone, Parent
from pyplyne.runner import imports
from pyplyne.runner.events import Event, Reported
from pyplyne.runner.record import ErrorRecord, RunRecord


class Reply(NamedTuple):
    record: RunRecord
    printed: bytes = b""


class RunWorker:
    def __init__(self, polars_threads: int | None = None) -> None:
        self.settings = {"POLARS_MAX_THREADS": str(polars_threads)} if polars_threads else {}
        self.child: Child | None = None

    def run(self, request: RunRequest, directory: str) -> Reply:
        if self.child is None or self.child.poll() is not None:
            self.child = Child(_serve, environment=self.settings | os.environ, captures_output=True)
        self.child.send((request, directory))
        try:
            record: RunRecord = self.child.receive()
        except ChildGone as ending:
            record = RunRecord.killed(f"the run's process {ending}")
        if record.status in ("stopped", "timed out"):  # whatever hung may still be there
            self.close()
        return Reply(record, self.child.take_output())

    def dismiss(self) -> None:
        """Tells it to stop, from any thread."""
        if self.child:
            self.child.ask_to_stop()

    def close(self) -> None:
        if self.child:
            self.child.stop()


def _show_warning(event: Event) -> None:
    """Errors are in the record, and so are the warnings of nodes. This adds any others."""
    if isinstance(event, Reported) and event.node is None and event.diagnostic.severity == "warning":
        print(event.diagnostic.display(), file=sys.stderr)


def _serve(parent: Parent) -> None:
    environment = dict(os.environ)
    for request, directory in parent:
        try:
            os.chdir(directory)
        except OSError as error:
            problem = ErrorRecord.unlocated(f"can't use {directory}: {error.strerror}", "OSError")
            parent.send(RunRecord("refused", 2, [problem]))
            continue
        parent.send(supervise(Execution(request, _show_warning), parent.send))
        _reset(environment)


def _reset(environment: dict[str, str]) -> None:
    """The next run finds the environment and the pipeline's own modules as a new process would."""
    if os.environ != environment:
        os.environ.clear()
        os.environ.update(environment)
    imports.loaded.update(dict.fromkeys(imports.loaded, "stale"))
