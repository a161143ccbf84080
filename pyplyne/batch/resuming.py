"""Tells whether an earlier backfill has done a run's work. Unlike the cache, this covers runs that call Python."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress

from pyplyne.batch.execution import PreparedRun
from pyplyne.cache.code import code_digest
from pyplyne.cache.digests import digest
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.cache.store import Store
from pyplyne.runner import imports
from pyplyne.runner.loading import Loaded
from pyplyne.runner.options import Options
from pyplyne.stores.paths import expand
from pyplyne.stores.pathset import PathSet


class Work:
    def __init__(self, loaded: Loaded, subject: PreparedRun, options: Options) -> None:
        self.folder, self.cache = loaded.folder, options.cache
        nodes = loaded.graph.nodes
        modules = sorted({found.module for node in nodes for found in node.imports.values() if found.local})
        with imports.beside(loaded.folder):
            code = [code_digest(module, loaded.folder, imports.loaded) for module in modules]
        names = sorted({name[1:] for node in nodes for name in node.ambient if name.startswith("$")})
        with self._fingerprints() as fingerprints:
            inputs = [(file, fingerprints.of_file(file)) for file in _inputs(loaded, PathSet(subject.outputs))]
        where = os.path.realpath(loaded.path), os.getcwd()
        settings = subject.identity, sorted(options.targets), list(map(os.environ.get, names))
        self.key = digest(where, subject.sources, code, settings, inputs)

    def products(self, outputs: Iterable[str]) -> dict[str, str]:
        """Fingerprints of the outputs that are this run's alone. Other runs add to databases and Delta tables."""
        paths = [os.path.expanduser(path) for path in outputs]
        own = [path for path in paths if os.path.exists(path) and not os.path.isdir(os.path.join(path, "_delta_log"))]
        with self._fingerprints() as fingerprints:
            return {path: fingerprints.of_output(path) for path in own if os.path.isfile(path) or os.path.isdir(path)}

    @contextmanager
    def _fingerprints(self) -> Iterator[Fingerprints]:
        with closing(Store(self.folder, writable=self.cache)) as store:
            yield Fingerprints(store)


def _inputs(loaded: Loaded, outputs: PathSet) -> list[str]:
    files: list[str] = []
    for places in loaded.graph.places:
        for place in places:
            if place.path and not place.writes and place.table is None:
                with suppress(OSError, ValueError):  # the run will say what is missing
                    files += expand(place.path)
    return [file for file in files if os.path.isfile(file) and not outputs.touches(file)]
