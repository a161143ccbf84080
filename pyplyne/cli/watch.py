"""`run --watch`: runs again when something that the pipeline depends on changes. The cache leaves out the rest."""

import os
import sys
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import NoReturn

from pyplyne.cli.reporting import show_refusal
from pyplyne.diagnostics import CompileError, UsageError
from pyplyne.runner import imports
from pyplyne.runner.loading import load
from pyplyne.runner.options import RevealedPaths
from pyplyne.runner.project import pipelines_in
from pyplyne.runner.record import diagnostics_of
from pyplyne.runner.search import ModuleSearch
from pyplyne.stores.locations import LocalPath, location_of
from pyplyne.stores.pathset import PathSet
from pyplyne.stores.versions import stamp_of

POLL_SECONDS = 0.2
SIGNALLED = (130, 143)  # the exit statuses after SIGINT and SIGTERM


def keep_running(
    file: str, params: Mapping[str, object], revealed_paths: RevealedPaths, once: Callable[[], int]
) -> NoReturn:
    """Each run adds to `revealed_paths`."""
    read, observed = revealed_paths
    while True:
        watched, outputs = _watched(file, params)
        known = {*watched, *read, *imports.loaded}
        before = _look(known, outputs) | _stamps(observed, outputs)
        try:
            if (status := once()) in SIGNALLED:
                sys.exit(status)
        except (CompileError, UsageError) as refusal:
            show_refusal(refusal)
        revealed = {*read, *imports.loaded} - known
        before = _look(revealed, outputs) | _stamps(observed, outputs) | before
        before = {path: stamp for path, stamp in before.items() if not isinstance(path, tuple) or path[0] in observed}
        sys.stdout.flush()
        print("watching for changes; Ctrl-C stops", file=sys.stderr, flush=True)
        # It also waits for a file that is being written to come to rest.
        last = None
        while True:
            start = time.monotonic()
            now = _look(known | revealed, outputs) | _stamps(observed, outputs)
            if now != before and now == last:
                break
            last = now
            time.sleep(max(POLL_SECONDS, 5 * (time.monotonic() - start)))


def _watched(file: str, params: Mapping[str, object]) -> tuple[list[str], PathSet]:
    """The paths and patterns to look at, and the pipeline's own outputs, whose changes don't count."""
    search = ModuleSearch.of(file)
    files = list(pipelines_in(file)) if search.whole else [file]
    folders = {folder for each in files for folder in search.folders_for(each)} | {search.folder}
    code = [*files, *(os.path.join(folder, pattern) for folder in folders for pattern in ("*.ply", "*.py"))]
    try:
        loaded = load(file, params)
    except (CompileError, UsageError) as refusal:
        broken = [found.source.name for found in diagnostics_of(refusal) if found.source]
        return [*code, *broken], PathSet()
    code += [source.name for source in loaded.program.modules.values()]
    places = [place for places in loaded.graph.places for place in places]
    local = [(place, at.local_path) for place in places if (at := location_of(place)) and at.local_path]
    inputs = [path for place, path in local if not place.writes and place.table is None]
    return code + inputs, PathSet(path for place, path in local if place.writes)


def _look(watched: Collection[str], outputs: PathSet) -> dict[object, object]:
    stamps: dict[object, object] = {}
    for path in watched:
        with suppress(OSError, ValueError):
            stamps |= {file: stamp_of(file) for file in LocalPath(path).files() if not outputs.touches(file)}
    return stamps


def _stamps(observed: Collection[str], outputs: PathSet) -> dict[object, object]:
    """Of the files and folders that cached calls have used. These are no patterns, and may be missing."""
    stamps: dict[object, object] = {}
    for path in (path for path in observed if not outputs.holder_of(path)):
        try:
            stamps[path,] = sorted(os.listdir(path)) if os.path.isdir(path) else stamp_of(path)
        except OSError:
            stamps[path,] = None
    return stamps
