"""One run after another in a process that stays loaded, and is replaced once it has run unknown Python."""

import os
import random
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

from pyplyne import observation
from pyplyne.batch.execution import Execution, RunRequest
from pyplyne.batch.supervisor import supervise
from pyplyne.dag.graph import Effect
from pyplyne.processes.child import Child, ChildGone, Parent
from pyplyne.runner import imports
from pyplyne.runner.events import Event, NodeStarted, Reported
from pyplyne.runner.file_uses import FileUse
from pyplyne.runner.record import ErrorRecord, RunRecord


class Reply(NamedTuple):
    record: RunRecord
    printed: bytes = b""
    files: Sequence[FileUse] = ()  # of a backfill's value
    replaced: Sequence[str] = ()  # those of its outputs whose paths only running showed


class RunWorker:
    def __init__(self, polars_threads: int | None = None) -> None:
        self.settings = {"POLARS_MAX_THREADS": str(polars_threads)} if polars_threads else {}
        self.child: Child | None = None
        self.spare: Child | None = None  # it starts up while `child` works
        self.needs_spare = False

    def run(self, request: RunRequest, directory: str) -> Reply:
        if self.child is None or self.child.poll() is not None:
            self.child, self.spare = self.spare or self._start(), None
        child = self.child
        child.send((request, directory))
        if self.needs_spare and not self.spare:
            self.spare = self._start(preload=True)
        try:
            record, self.needs_spare, *files = child.receive()
        except ChildGone as ending:
            record, files = RunRecord.killed(f"the run's process {ending}"), []
        # Unknown Python can leave state in any library, and whatever hung may still be there.
        if self.needs_spare or record.status in ("stopped", "timed out"):
            child.stop()
        return Reply(record, child.take_output(), *files)

    def _start(self, preload: bool = False) -> Child:
        return Child(_serve, preload, environment=self.settings | os.environ, captures_output=True)

    def dismiss(self) -> None:
        """Tells it to stop, from any thread."""
        if self.child:
            self.child.ask_to_stop()

    def close(self) -> None:
        if self.child:
            self.child.stop()
        if spare := self.spare:
            self.spare = None
            spare.end_within(0)


def _serve(parent: Parent, preload: bool) -> None:
    """Answers each request with its record, whether it ran unknown Python, and the files that it used."""
    observation.allow_kernel()
    if preload:
        import_module("pyplyne.runner.passes")
    for request, directory in parent:
        try:
            os.chdir(directory)
        except OSError as error:
            problem = ErrorRecord.unlocated(f"can't use {directory}: {error.strerror}", "OSError")
            parent.send((RunRecord("refused", 2, [problem]), False))
            continue
        _answer(parent, request)
        # All that known Python can leave behind is in the pipeline's own modules, and a seed.
        imports.loaded.update(dict.fromkeys(imports.loaded, "stale"))
        random.seed()


def _answer(parent: Parent, request: RunRequest) -> None:
    effects: set[Effect] = set()

    def listen(event: Event) -> None:
        if isinstance(event, NodeStarted):
            effects.add(execution.loaded.graph.nodes[event.node].effect)
        # Errors are in the record, and so are the warnings of nodes.
        elif isinstance(event, Reported) and event.node is None and event.diagnostic.severity == "warning":
            print(event.diagnostic.display(), file=sys.stderr)

    def send(record: RunRecord) -> None:
        links = execution.links if request.work else None
        files = ([*links.declared, *links.observed], sorted(links.replaced)) if links else ()
        parent.send((record, Effect.ANYTHING in effects, *files))

    execution = Execution(request, listen)
    send(supervise(execution, send))
