"""What to run, and the part of a run that evaluates the program. A sandbox moves that part to another process."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple

from pyplyne.batch.journal import RunJournal
from pyplyne.cache.digests import digest, software
from pyplyne.dag.credentials import shown_text, suspect_literals
from pyplyne.diagnostics import CompileError, Diagnostic, UsageError
from pyplyne.runner.events import Event, Listener, NodeFinished, Reported
from pyplyne.runner.links import LinkWatch, OtherJobs
from pyplyne.runner.loading import Loaded, load
from pyplyne.runner.options import Options
from pyplyne.runner.project import root_of
from pyplyne.runner.record import RunRecord, SeenHeader, shown_params
from pyplyne.runner.recorder import declared_outputs
from pyplyne.runner.run import run
from pyplyne.secrets import MASK
from pyplyne.stores.locations import location_of

if TYPE_CHECKING:  # an up-to-date run draws nothing
    from pyplyne.dag.render.description import GraphDescription, TableDescription


class RunRequest(NamedTuple):
    file: str
    params: Mapping[str, object]
    options: Options
    timeout: float | None = None
    wait: bool = False  # for the lock
    scheduler: str | None = None
    trigger: str = "run"  # or "backfill", or a job and its tick
    work: str | None = None  # what a backfill knows this run by
    resumed: bool = False  # an earlier attempt at the backfill has finished it
    other_jobs: OtherJobs | None = None
    observes: bool = False  # its backfill wants to know which files its Python uses


class PreparedRun(NamedTuple):
    """What the lock and the history need to know of a loaded program."""

    identity: str  # of its parameters' values
    params: dict[str, object]  # as they are shown
    outputs: list[str]  # local files
    sources: dict[str, str]  # by module, and the pipeline's own under "", where a folder lists its pipelines
    graph_key: str | None = None  # runs that share it have the same sources and graph
    writes: Sequence[Mapping[str, Any]] = ()  # every output, as it is recorded before it has been written
    members: Sequence[tuple[str, str]] = ()  # a folder's files, each with the identity that a run of it alone has


def _identity(params: Mapping[str, object]) -> str:
    """Without the modules' names, which depend on where a run starts."""
    return digest(sorted(((name.rpartition(".")[2], value) for name, value in params.items()), key=repr))


def _graph_key(loaded: Loaded) -> str:
    sources = [(source.name, source.text) for source in (loaded.program.source, *loaded.program.modules.values())]
    labels = [place.label for places in loaded.graph.places for place in places]
    return digest(software(), sources, labels, loaded.graph.needs)


def _shown_params(loaded: Loaded) -> dict[str, object]:
    suspects = {name for index in loaded.graph.may_be_credentials for name in loaded.graph.nodes[index].binds}
    hidden = (name for name, value in loaded.params.items() if name in suspects and isinstance(value, str | list))
    return shown_params(loaded.params) | dict.fromkeys(hidden, MASK)


def _shown_sources(loaded: Loaded) -> dict[str, str]:
    program, graph = loaded.program, loaded.graph
    texts = {"": "\n".join(program.pipelines) or program.source.text}
    texts |= {name: source.text for name, source in program.modules.items()}
    for node in (graph.nodes[index] for index in graph.may_be_credentials):
        texts[node.module] = texts[node.module].replace(node.text, shown_text(graph, node))
    return texts


def _members(loaded: Loaded) -> Iterator[tuple[str, str]]:
    imported: dict[str, list[str]] = {}
    for first, then in loaded.program.imports:
        imported.setdefault(then, []).append(first)
    declared = [node for node in loaded.graph.nodes if node.kind == "param" and node.binds[0] in loaded.params]
    for pipeline in loaded.program.pipelines:
        modules = [pipeline]
        for module in modules:
            modules += [other for other in imported.get(module, ()) if other not in modules]
        params = {node.binds[0]: loaded.params[node.binds[0]] for node in declared if node.module in modules}
        yield os.path.realpath(loaded.program.modules[pipeline].name), _identity(params)


class Execution:
    loaded: Loaded
    links: LinkWatch | None = None
    write_journal: Callable[[str], None] | None = None
    _headers: Mapping[int, Sequence[SeenHeader]] | None = None

    def __init__(self, request: RunRequest, listener: Listener) -> None:
        self.request, self.listener = request, listener

    def prepare(self) -> PreparedRun | RunRecord:
        """Gives a record if the run is refused."""
        try:
            loaded = load(self.request.file, self.request.params, connects=not self.request.options.dry_run)
        except (CompileError, UsageError) as refusal:
            return RunRecord.refused(refusal)
        self.links = self._links(loaded)
        self.loaded = loaded._replace(links=self.links)
        written = (location_of(p) for places in loaded.graph.places for p in places if p.writes and p.table is None)
        return PreparedRun(
            _identity({**loaded.given, **loaded.params}),
            _shown_params(loaded),
            [location.local_path for location in written if location and location.local_path],
            _shown_sources(loaded),
            _graph_key(loaded),
            [output.as_json() for output in declared_outputs(loaded.graph)],
            sorted(_members(loaded)),
        )

    def describe(self) -> "GraphDescription | None":
        from pyplyne.dag.render.picture import describe

        return describe(self.loaded.graph)

    def headers_key(self) -> str | None:
        """With the graph, the headers that the run saw decide its tables' columns. None if it didn't get to run."""
        return None if self._headers is None else digest(json.dumps(self._headers))

    def describe_tables(self) -> "Mapping[int, TableDescription] | None":
        from pyplyne.runner.schemas import tables_seen

        return tables_seen(self.loaded.graph, self._headers or {})

    def _links(self, loaded: Loaded) -> LinkWatch | None:
        request = self.request
        if jobs := request.other_jobs:
            return LinkWatch(jobs.root, jobs)
        if len(loaded.program.pipelines) > 1 and request.options.write is not False:
            return LinkWatch(root_of(request.file))
        return LinkWatch(observes=request.observes) if request.work else None

    def execute(self) -> RunRecord:
        hidden = suspect_literals(self.loaded.graph, self.loaded.graph.may_be_credentials)
        listener = RunJournal(self.write_journal, self.listener, hidden) if self.write_journal else self.listener
        options = self.request.options._replace(listener=listener)
        try:
            with ExitStack() as stack:
                if self.request.scheduler and not options.dry_run:
                    from pyplyne.runner.cluster import on_cluster

                    cluster = on_cluster(self.request.scheduler, self.loaded.folder)
                    client, prepare_queue = stack.enter_context(cluster)
                    options = options._replace(cluster=client, prepare_queue=prepare_queue)
                record = run(self.loaded, options)
                self._headers = record.headers
        except (CompileError, UsageError) as refusal:
            record = RunRecord.refused(refusal)
        record.errors = [error.without(hidden) for error in record.errors]
        if options.dry_run:
            record.outputs.clear()
        return record

    def has_changed(self) -> bool:
        """Whether the runner can show that these parameters' last run is out of date. None of the program runs."""
        heard: list[Event] = []
        try:
            run(self.loaded, self.request.options._replace(dry_run=True, listener=heard.append))
        except (CompileError, UsageError):
            return True
        return any(isinstance(event, NodeFinished) and event.changed for event in heard)

    def warn(self, message: str) -> None:
        self.listener(Reported(None, Diagnostic(message, "runtime", error_type="Warning", severity="warning")))

    def present(self) -> None:
        """Shows the results, once the lock is free."""
