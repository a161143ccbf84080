"""What to run, and the part of a run that evaluates the program."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pyplyne.batch import records
from pyplyne.batch.records import Record, Unstarted
from pyplyne.batch.witness import Witness
from pyplyne.cache.digests import digest
from pyplyne.diagnostics import CompileError, UsageError
from pyplyne.runner.loading import Loaded, load
from pyplyne.runner.options import Options
from pyplyne.runner.record import RunRecord
from pyplyne.runner.run import run


@dataclass
class Request:
    file: str
    params: Mapping[str, object] = field(default_factory=dict)
    options: Options = field(default_factory=Options)
    timeout: float | None = None
    wait: bool = False
    scheduler: str | None = None
    trigger: str = "run"
    resume: bool = False  # work that the history shows as done isn't done again


class Subject(NamedTuple):
    """What the lock and the history need to know of a loaded program."""

    identity: str  # of its parameters' values
    params: dict[str, Any]
    outputs: list[str]
    sources: dict[str, str]


class Performer:
    loaded: Loaded
    result: RunRecord | None = None

    def __init__(self, request: Request, witness: Witness) -> None:
        self.request, self.witness = request, witness

    def prepare(self) -> Subject:
        """Raises Unstarted."""
        try:
            loaded = self.loaded = load(self.request.file, self.request.params)
        except (CompileError, UsageError) as refusal:
            raise Unstarted(records.refused(refusal)) from None
        written = (p.path for places in loaded.graph.places for p in places if p.writes and p.table is None)
        return Subject(
            digest(sorted({**loaded.given, **loaded.params}.items())),
            RunRecord(loaded.params).as_json()["params"],
            [os.path.abspath(os.path.expanduser(path)) for path in written if path and "://" not in path],
            {"": loaded.program.source.text} | {name: source.text for name, source in loaded.program.modules.items()},
        )

    def perform(self) -> Record:
        options = replace(self.request.options, listener=self.witness)
        try:
            with ExitStack() as stack:
                if self.request.scheduler and not options.dry_run:
                    from pyplyne.runner.cluster import on_cluster

                    options.prepare_region = stack.enter_context(on_cluster(self.request.scheduler, self.loaded.folder))
                result = self.result = run(self.loaded, options)
        except (CompileError, UsageError) as refusal:
            return records.refused(refusal)
        if any(isinstance(error, KeyboardInterrupt) for error, _ in result.failures):
            for node in result.nodes:
                if node.status == "skipped" and node.name in self.witness.current:
                    node.status = "failed"
                    node.reason = node.error = "the run was stopped during it"
        if options.dry_run:
            result.outputs.clear()
        return records.of_run(result)

    def present(self) -> None:
        """Shows the results, once the lock is free."""
