"""The runner's side of a run that writes nothing: no result or Python call may take an old output for the new one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from pyplyne.dag.graph import Effect, Graph
from pyplyne.dag.select import Selection
from pyplyne.diagnostics import UsageError, with_hint
from pyplyne.runner.nodes import NodeState
from pyplyne.runner.undeclared import UsedFiles
from pyplyne.stores.copies import scratch_path
from pyplyne.stores.locations import location_of
from pyplyne.stores.preview import Preview, previewing
from pyplyne.stores.preview_reads import NotWritten, affects, without_stand_ins


@contextmanager
def new_preview(*, keeps_tables: bool = False, outlives_run: bool = False) -> Iterator[Preview]:
    """Its stand-ins last until the process ends if it `outlives_run`, as a deferred table may read them."""
    os.mkdir(folder := scratch_path())
    try:
        with previewing(preview := Preview(folder, keeps_tables=keeps_tables)):
            yield preview
    finally:
        if not outlives_run:
            shutil.rmtree(folder, ignore_errors=True)


def refuse_writers(graph: Graph, selection: Selection, given: dict[int, object]) -> None:
    """Stand-in inputs must not reach a real output by accident."""
    for node in selection.nodes:
        if node.index not in given and (place := next((p for p in graph.places[node.index] if p.writes), None)):
            error = UsageError(f"{node.source.name}:{node.line}: this run has inputs= and would write {place.label}")
            raise with_hint(error, "pass write=False to compute without writing, or write=True to write it")


def is_affected(preview: Preview, state: NodeState, used: UsedFiles) -> bool:
    """Whether its stored result may rest on an output that is now out of date. Its calls `used` these last time."""
    if any(affects(preview, location_of(place)) for place in state.places if not place.writes):
        return True
    local = [*preview.files, *(each.local_path for each in without_stand_ins(preview) if each.local_path)]
    return bool(used.seen_among(local))


def guard_python(preview: Preview, state: NodeState, graph: Graph) -> None:
    """Before a statement runs. Its Python finds the real files, and nothing stops it from changing them."""
    node = state.node
    if node.imports or not (node.effect is Effect.ANYTHING or node.looks_at_files):
        return
    caller = node.callee or "this call"
    declared = {os.path.abspath(place.path) for place in state.places if place.path}
    stores = {each.local_path for each in without_stand_ins(preview)}
    for path in graph.path_arguments.get(node.index, ()):
        if (whole := os.path.abspath(path)) not in declared and (preview.paths.holder_of(path) or whole in stores):
            raise NotWritten(caller, path)
    if affects(preview, None):
        warning = f"{caller} runs as usual: it finds the outputs as they were before this run, and may write files"
    else:
        warning = f"{caller} runs as usual, and may write files" if node.effect is Effect.ANYTHING else ""
    if warning and warning not in preview.warnings:
        preview.warnings.add(warning)
        state.warn(warning)
