"""The files that cached calls were seen to use, which the graph can't know.

As in ninja, what one run finds out is kept for the next, whose targets then bring in the statements behind those files.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from pyplyne.cache.digests import digest
from pyplyne.cache.observed import Aspect, FileRecord
from pyplyne.cache.store import Store
from pyplyne.dag.cached_edges import is_near, looks, unobserved, with_edges
from pyplyne.dag.graph import Effect, Graph, Node, Place
from pyplyne.dag.places import is_pattern, scheme_of
from pyplyne.stores.locations import location_of
from pyplyne.stores.pathset import PathSet


class UsedFiles:
    def __init__(
        self, read: set[str] | None = None, listed: set[str] | None = None, written: set[str] | None = None
    ) -> None:
        self.read = read or set()  # also those that were looked for in vain
        self.listed = listed or set()
        self.written = written or set()

    def add(self, record: FileRecord) -> "UsedFiles":
        for path, aspect, state in record.read:
            if aspect == Aspect.NAMES:
                self.listed.add(path)
            elif state != "folder":
                self.read.add(path)
        self.written.update(record.outputs)
        return self

    def seen_among(self, outputs: Iterable[str]) -> str | None:
        """The first of these files and folders that was read, or would show in a listing."""
        above: set[str] = set()
        for path in (*self.read, *self.listed):
            while path not in above:
                above.add(path)
                path = os.path.dirname(path)
        return next((path for path in outputs if path in above or os.path.dirname(path) in self.listed), None)


class Undeclared:
    def __init__(self, store: Store | None, pipeline: str, graph: Graph) -> None:
        self._store, self._name, self._graph = store, os.path.basename(pipeline), graph
        self.pipeline = pipeline
        self._known: dict[str, UsedFiles | None] = {}

    def of(self, node: Node) -> UsedFiles:
        """When it last ran. One that hasn't may be an edit of a statement that is gone, and write what that did."""
        if not node.cached_calls:
            return UsedFiles()
        return self._kept(self._key(node)) or UsedFiles(written=self._orphans)

    def _kept(self, key: str) -> UsedFiles | None:
        if key not in self._known:
            kept = self._store.get(key) if self._store else None
            self._known[key] = kept and UsedFiles(*map(set, kept))
        return self._known[key]

    @cached_property
    def _writers(self) -> set[str]:
        """The keys of the pipeline's statements, past and present, that wrote anything."""
        return set((self._store and self._store.get(f"writers:{digest(self._name)}")) or ())

    @cached_property
    def _present(self) -> set[str]:
        return {self._key(node) for node in self._graph.nodes if node.cached_calls}

    @cached_property
    def _orphans(self) -> set[str]:
        return {path for used in map(self._kept, self._writers - self._present) if used for path in used.written}

    def note(self, node: Node, used: UsedFiles, *, whole: bool) -> None:
        """Unless it is `whole`, the node failed before it had made all its calls."""
        before = self.of(node)
        if not whole:
            used = UsedFiles(used.read | before.read, used.listed | before.listed, used.written | before.written)
        if self._store and used != self._kept(key := self._key(node)):
            self._known[key] = used
            self._store.put(key, [sorted(paths) for paths in (used.read, used.listed, used.written)])
            self._writers.update([key] if used.written else ())
            if self._writers - self._present and all(map(self._kept, self._present)):
                self._writers.intersection_update(self._present)
            self._store.put(f"writers:{digest(self._name)}", sorted(self._writers))

    def task_count(self, node: Node) -> int | None:
        return self._store.get(f"tasks:{self._key(node)}") if self._store else None

    def note_task_count(self, node: Node, count: int) -> None:
        if self._store and self.task_count(node) != count:
            self._store.put(f"tasks:{self._key(node)}", count)

    def outputs(self, node: Node) -> Iterator[str]:
        """Those that it declares, and those that it was seen to write."""
        for place in self._graph.places[node.index]:
            if place.writes and (path := local_path(place)):
                yield from {path, os.path.realpath(path)}
        yield from self.of(node).written

    def with_edges(self) -> Graph:
        """The graph in which a statement needs the earlier ones whose outputs it is known to see, or may."""
        return with_edges(self._graph, self._may_see) if self._store else unobserved(self._graph)

    def _may_see(self, node: Node, writer: Node) -> bool:
        places, observed, near = self._graph.places, self.of(writer).written, is_near(self._graph, node, writer)
        may_write = near and writer.cached_calls and writer.effect is Effect.ANYTHING
        reads = node.looks_at_files or any(not (access.writes or access.cached) for access in node.accesses)
        if may_write and reads and not self._has_known_outputs(writer):
            return True
        if node.cached_calls:
            pairs = zip(writer.accesses, places[writer.index], strict=True)
            is_anywhere = any(place.writes and place.path is None and not access.cached for access, place in pairs)
            if (near and is_anywhere and looks(node)) or self.of(node).seen_among(self.outputs(writer)):
                return True
        if not observed:
            return False
        if node.uncached_effect is Effect.ANYTHING or node.looks_at_files:
            return not node.imports
        read = [place.path for place in places[node.index] if not place.writes]
        return bool(read) and any(map(PathSet(observed).touches, read))

    def _has_known_outputs(self, node: Node) -> bool:
        """It declares them, or was seen to write none, or is given no constant that could name others now."""
        if self._graph.writes(node):
            return True
        used, origins = self._kept(self._key(node)), (self._graph.nodes[index] for index in node.reads.values())
        return used is not None and not (used.written and any(each.constant and not each.imports for each in origins))

    def writers_for(self, targets: Sequence[str]) -> list[str]:
        """With the name of its statement in place of each path that only an earlier run knows to be an output."""
        graph, found = self._graph, []
        names = {name for node in graph.nodes for name in node.binds}
        for target in targets:
            path = os.path.abspath(target)
            writers = [node for node in graph.nodes if target not in names and path in self.of(node).written]
            is_declared = any(p.writes and local_path(p) == path for node in writers for p in graph.places[node.index])
            found += [node.name for node in writers] if writers and not is_declared else [target]
        return found

    def _key(self, node: Node) -> str:
        return f"used:{digest(self._name, node.name if node.binds else node.digest)}"


def local_path(place: Place) -> str | None:
    """For a table, its database's file."""
    if place.table is not None and (location := location_of(place)):
        return location.local_path
    if place.path is None or place.table is not None or scheme_of(place.path) or is_pattern(place.path):
        return None
    return os.path.abspath(os.path.expanduser(place.path))
