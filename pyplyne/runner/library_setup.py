"""What statements do to libraries, such as setting an option or a seed, which the cached calls after them depend on."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from pyplyne.cache.call_settings import Setup
from pyplyne.cache.calls import CallCache
from pyplyne.cache.digests import digest
from pyplyne.cache.environment import importing
from pyplyne.cache.values import digest_value
from pyplyne.dag.graph import Graph, Node
from pyplyne.figures import FigureUse
from pyplyne.runner.library_loads import LibraryLoads
from pyplyne.runner.nodes import NodeState

if TYPE_CHECKING:
    from pyplyne.cache.code import Code


class LibrarySetup:
    def __init__(self, calls: CallCache, graph: Graph) -> None:
        self._calls, self._loads = calls, LibraryLoads(calls, graph)
        self._after: list[tuple[int, Setup]] = [(-1, Setup(""))]  # each statement that changed it

    def before(self, state: NodeState) -> Setup:
        setup = next(setup for index, setup in reversed(self._after) if index < state.index)
        loaded = self._loads.seen_by(state.node)
        return setup._replace(digest=digest(setup.digest, loaded)) if loaded else setup

    @contextmanager
    def following(self, state: NodeState) -> Iterator[None]:
        """Around the evaluation of a statement."""
        node, (last, setup) = state.node, self._after[-1]
        if not node.disturbs or node.index <= last:
            yield
            return
        from pyplyne.cache.generators import drawn_since, may_be_seeded, random_states

        parts: list[object] = []
        if node.sets_up_library:
            given = (each.values.get(name) for name, each in state.origins.items() if not each.node.imports)
            parts += [
                node.digest,
                *(digest_value(value) or self._calls.keys.code_of_member(value).digest for value in given),
            ]
        generators, modules = random_states(), dict[str, "Code"]()
        figures = FigureUse()
        with self._loads.following(state), importing() if node.imports else self._watching(node):
            yield
        figures.note_left(state.value)
        for imported in node.imports.values():
            for name in sys.modules.keys() & {imported.module, imported.dotted} if imported.local else ():
                modules |= self._calls.keys.setup_of(sys.modules[name])
        parts += sorted((name, code.digest) for name, code in modules.items() if name not in setup.modules)
        seeded = setup.seeded
        if not node.imports or any(code.is_seeded for code in modules.values()):  # libraries draw as they load
            seeded |= set(filter(may_be_seeded, drawn_since(generators)))
        if parts or seeded != setup.seeded:
            version = digest(setup.digest, parts) if parts else setup.digest
            self._after.append((node.index, Setup(version, seeded, tuple(dict.fromkeys([*setup.modules, *modules])))))

    def _watching(self, node: Node) -> AbstractContextManager[None]:
        """DuckDB is left to `LibraryLoads`: a look at its connection would end a result that has yet to be fetched."""
        from pyplyne.cache.library_changes import LibraryChanges
        from pyplyne.cache.library_variables import targets_in

        targets = (target for source in self._loads.sources(node) for target in targets_in(source))
        watched = (target for target in targets if "duckdb" not in target.modules)
        return LibraryChanges(watched, self._calls.keys.digest_now).watching()
