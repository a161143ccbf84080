"""The files that uncached Python may have loaded into a library, as into DuckDB's default connection.

A later cached call that reaches that library can use their data without opening them.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING

from pyplyne import observation
from pyplyne.cache.calls import CallCache
from pyplyne.cache.digests import digest, digest_bytes
from pyplyne.cache.library_options import KEEP_NO_DATA
from pyplyne.cache.observed import Aspect
from pyplyne.cache.values import digest_value
from pyplyne.dag.graph import Effect, Graph, Node
from pyplyne.runner.nodes import NodeState

if TYPE_CHECKING:
    from pyplyne.cache.module_files import Reached


class LibraryLoads:
    def __init__(self, calls: CallCache, graph: Graph) -> None:
        self._calls, self._graph = calls, graph
        self._reached = cache(partial(_reached_by, calls.store.pipeline_folder))
        self._modules: list[frozenset[str]] = []  # by node: those that it, or what it reads, imports
        for node in graph.nodes:
            origins = [(name, graph.nodes[at]) for name, at in node.reads.items() if at < node.index]
            imports = [*node.imports.values(), *(each.imports[name] for name, each in origins if name in each.imports)]
            own = frozenset(each.module for each in imports if not each.known)
            self._modules.append(own.union(*(self._modules[each.index] for _, each in origins if not each.imports)))
        self._loads: dict[int, tuple[frozenset[str], str]] = {}  # by node: the libraries, and a digest of what it read

    def seen_by(self, node: Node) -> list[str]:
        earlier = (load for index, load in self._loads.items() if index < node.index)
        return [version for libraries, version in earlier if libraries & self._libraries(node)]

    def sources(self, node: Node) -> list[bytes]:
        """Of the local files that it can reach."""
        return [source for module in sorted(self._modules[node.index]) for source in self._reached(module).sources]

    def _libraries(self, node: Node) -> frozenset[str]:
        return frozenset().union(*(self._reached(module).libraries for module in self._modules[node.index]))

    def _may_load_into(self, node: Node) -> frozenset[str]:
        """Those that a later cached call reaches."""
        is_bare = node.sets_up_library
        if node.imports:
            from pyplyne.cache.module_source import calls_on_import

            sources = self.sources(node)
            if not any(calls_on_import(source, bare=False) for source in sources):
                return frozenset()
            is_bare = any(calls_on_import(source, bare=True) for source in sources)
        elif node.uncached_effect is not Effect.ANYTHING:
            return frozenset()
        own = self._libraries(node) - (frozenset() if is_bare else KEEP_NO_DATA)
        later = (self._libraries(each) for each in self._graph.nodes[node.index + 1 :] if own and each.cached_calls)
        return own & frozenset().union(*later)

    @contextmanager
    def following(self, state: NodeState) -> Iterator[None]:
        """Around the evaluation of a statement."""
        node = state.node
        if node.index in self._loads or not (libraries := self._may_load_into(node)):
            yield
            return
        from platformdirs import user_cache_dir

        parts: list[object] = []
        if node.kind == "effect" and not node.sets_up_library:  # a helper that is called for what it does
            given = (each.values.get(name) for name, each in state.origins.items() if not each.node.imports)
            parts += [node.digest, *map(digest_bytes, self.sources(node)), *map(digest_value, given)]
        with observation.observe([each.value for each in state.origins.values()], is_call=False) as seen:
            yield
        shared = os.path.join(user_cache_dir(), "")  # where libraries keep what they may make again
        parts += [
            (path, then)
            for path, aspect, then in self._calls.files.read_in(seen)
            if aspect in (Aspect.CONTENTS, Aspect.NAMES) and not path.startswith(shared)
        ]
        if parts:
            self._loads[node.index] = libraries, digest(parts)


def _reached_by(folder: str, module: str) -> "Reached":
    from pyplyne.cache.module_files import reached_by

    return reached_by(module, folder)
