"""Runs a pipeline's targets from Python."""

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from pyplyne.batch.embedded import run_embedded, working_in
from pyplyne.batch.environments import with_environment
from pyplyne.batch.execution import Execution, RunRequest
from pyplyne.batch.settings import memory_for, settings_for
from pyplyne.dag.graph import Graph
from pyplyne.diagnostics import UsageError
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


def _working_in(folder: str | None) -> AbstractContextManager[None]:
    return working_in(folder) if folder else nullcontext()


class Pipeline:
    """A .ply file, or a folder of them. Each use sees the files as they are then."""

    def __init__(self, path: str | os.PathLike[str], cwd: str | os.PathLike[str] | None = None) -> None:
        self.cwd = None if cwd is None else os.path.abspath(cwd)
        if self.cwd and not os.path.isdir(self.cwd):
            raise UsageError(f"can't run in {self.cwd}: there is no such folder")
        inside = os.path.join(self.cwd or "", path)
        self.path = os.path.abspath(inside if os.path.exists(inside) else path)
        self.record: RunRecord | None = None  # of the last run

    @classmethod
    def load(cls, path: str | os.PathLike[str], cwd: str | os.PathLike[str] | None = None) -> "Pipeline":
        """Raises SyntaxError if it doesn't compile. Its relative paths start at `cwd`, if that is given."""
        pipeline = cls(path, cwd)
        pipeline._graph()
        return pipeline

    @property
    def graph(self) -> "networkx.DiGraph[str]":
        from pyplyne.dag.render import to_networkx

        return to_networkx(self._graph())

    def run(
        self,
        targets: str | Iterable[str] | None = None,
        params: Mapping[str, object] | None = None,
        inputs: Mapping[str, object] | None = None,
        *,
        cache: bool = True,
        force: bool = False,
        write: bool | None = None,
        jobs: int | None = None,
        env: str | None = None,
        memory: str | int | None = None,
    ) -> dict[str, Any]:
        """The targets' values by name. With none, all runs, and only tables that feed other names are left out.

        `inputs` replace nodes by values, and what only those nodes needed doesn't run. Like `pyplyne run --wait`, it
        waits for the run lock and is in the history. With `write=False` it changes no output; with `inputs`, a writer
        is refused unless `write` is given. `memory` is a size such as "4GB", or a number of bytes.
        """
        names = [targets] if isinstance(targets, str) else list(targets or ())
        options = Options(names, inputs or {}, cache=cache, force=force, write=write, from_python=True)
        with _working_in(self.cwd):
            options = options._replace(jobs=jobs or settings_for(self.path).parallel_jobs or 1)
            options = options._replace(memory=memory_for(self.path, memory, "memory="))
            params = with_environment(params or {}, env, self.path)
            record = run_embedded(Execution(RunRequest(self.path, params, options, wait=True), _show))
        self.record = RunRecord.from_json(record.as_json())  # which has no secrets
        for error, diagnostic in record.failures:
            if diagnostic:
                error.add_note(diagnostic._replace(hint=None).display())
            redact_error(error)
            raise error
        return record.values

    def _graph(self) -> Graph:
        with _working_in(self.cwd):
            return load(self.path).graph

    def _repr_svg_(self) -> str:
        from pyplyne.dag.render import render

        return render(self._graph()).decode()

    def __repr__(self) -> str:
        return f"Pipeline({self.path!r})"
