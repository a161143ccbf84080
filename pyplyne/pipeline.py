"""Runs a pipeline's targets from Python."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from pyplyne.batch.embedded import run_embedded
from pyplyne.batch.execution import Execution, RunRequest
from pyplyne.runner.events import Event, Reported, WaitingForLock
from pyplyne.runner.loading import load
from pyplyne.runner.options import Options
from pyplyne.runner.record import RunRecord
from pyplyne.secrets import redact_error

if TYPE_CHECKING:
    import networkx


def _show(event: Event) -> None:
    if isinstance(event, Reported) and event.diagnostic.severity == "warning":
        print(event.diagnostic.display(), file=sys.stderr)
    elif isinstance(event, WaitingForLock):
        print(f"waiting for {event.holder}", file=sys.stderr)


class Pipeline:
    """A .ply file. Each use sees the file as it is then."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        self.record: RunRecord | None = None  # of the last run

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Pipeline":
        """Raises SyntaxError if it doesn't compile."""
        pipeline = cls(path)
        load(pipeline.path)
        return pipeline

    @property
    def graph(self) -> "networkx.DiGraph[str]":
        from pyplyne.dag.render import to_networkx

        return to_networkx(load(self.path).graph)

    def run(
        self,
        targets: str | Iterable[str] | None = None,
        params: Mapping[str, object] | None = None,
        inputs: Mapping[str, object] | None = None,
        *,
        cache: bool = True,
        force: bool = False,
    ) -> dict[str, Any]:
        """The targets' values by name. With none, all runs, and only tables that feed other names are left out.

        `inputs` replace nodes by values, and what only those nodes needed doesn't run. Like `pyplyne run --wait`, it
        waits for the run lock and is in the history.
        """
        names = [targets] if isinstance(targets, str) else list(targets or ())
        options = Options(names, inputs or {}, cache=cache, force=force, from_python=True)
        record = run_embedded(Execution(RunRequest(self.path, params or {}, options, wait=True), _show))
        self.record = RunRecord.from_json(record.as_json())  # which has no secrets
        for error, diagnostic in record.failures:
            if diagnostic:
                error.add_note(diagnostic._replace(hint=None).display())
            redact_error(error)
            raise error
        return record.values

    def _repr_svg_(self) -> str:
        from pyplyne.dag.render import render

        return render(load(self.path).graph).decode()

    def __repr__(self) -> str:
        return f"Pipeline({self.path!r})"
