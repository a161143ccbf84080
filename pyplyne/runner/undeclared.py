"""The files that cached calls were seen to use, which the graph can't know.

As in ninja, what one run finds out is kept for the next, whose targets then bring in the statements behind those files.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache, cached_property

from pyplyne.cache.digests import digest
from pyplyne.cache.observed import Aspect, FileRecord
from pyplyne.cache.store import Store
from pyplyne.dag.cached_edges import is_near, looks, with_possible_edges, writes_anywhere
from pyplyne.dag.graph import Effect, Graph, Node
from pyplyne.dag.select import Selection, select
from pyplyne.runner.loading import Loaded
from pyplyne.stores.locations import location_of
from pyplyne.stores.pathset import PathSet
from pyplyne.stores.versions import digest_file


class UsedFiles:
    def __init__(
        self,
        read: Iterable[str] = (),
        listed: Iterable[str] = (),
        written: Iterable[str] = (),
        changes_process: bool = False,
        syntax: str = "",
    ) -> None:
        self.read = set(read)  # also those that were looked for in vain
        self.listed, self.written = set(listed), set(written)
        self.changes_process = changes_process  # such as its environment, or a shared generator
        self.syntax = syntax  # the digest of the statement, if it was seen to make all its calls

    def add(self, record: FileRecord) -> "UsedFiles":
        for path, aspect, state in record.read:
            if aspect == Aspect.NAMES:
                self.listed.add(path)
            elif state != "folder":
                self.read.add(path)
        self.written.update(record.outputs)
        return self

    def seen_among(self, outputs: Iterable[str]) -> str | None:
        """One of these files and folders that was read, or would show in a listing."""
        (index := OutputIndex()).add(0, outputs)
        return min((path for _, path in index.seen_by(self)), default=None)


class OutputIndex:
    """The files and folders that statements write, each with its statement."""

    def __init__(self) -> None:
        self._at: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        self._in: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)  # by folder

    def add(self, index: int, outputs: Iterable[str]) -> None:
        for path in outputs:
            self._at[path].append((index, path))
            self._in[os.path.dirname(path)].append((index, path))

    def seen_by(self, used: UsedFiles) -> Iterator[tuple[int, str]]:
        above: set[str] = set()
        for path in (*used.read, *used.listed) if self._at else ():
            while path not in above:
                above.add(path)
                yield from self._at.get(path, ())
                path = os.path.dirname(path)
        for folder in used.listed:
            yield from self._in.get(folder, ())


class Undeclared:
    def __init__(self, store: Store | None, pipeline: str, graph: Graph) -> None:
        self._store, self._name, self._graph = store, os.path.basename(pipeline), graph
        self.pipeline = pipeline
        self._source_digest = cache(lambda file: os.path.isfile(file) and digest_file(file))
        self._known: dict[str, UsedFiles | None] = {}

    def of(self, node: Node) -> UsedFiles:
        """When it last ran. One that hasn't may be an edit of a statement that is gone, and write what that did."""
        if not node.cached_calls:
            return UsedFiles()
        return self._kept(self._key(node)) or UsedFiles(written=self._orphans)

    def _kept(self, key: str) -> UsedFiles | None:
        if key not in self._known:
            kept = self._store.get(key) if self._store else None
            self._known[key] = kept and UsedFiles(*kept)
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
        if whole:
            # In a process that has run it before, it finds its own change made already.
            changes_process = used.changes_process or (before.changes_process and before.syntax == node.digest)
            used = UsedFiles(used.read, used.listed, used.written, changes_process, node.digest)
        else:
            used = UsedFiles(used.read | before.read, used.listed | before.listed, used.written | before.written)
        kept = self._kept(key := self._key(node))
        if self._store and not (kept and vars(kept) == vars(used)):
            self._known[key] = used
            paths = map(sorted, (used.read, used.listed, used.written))
            self._store.put(key, [*paths, used.changes_process, used.syntax])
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
        yield from self._declared(node)
        yield from self.of(node).written

    def _declared(self, node: Node) -> Iterator[str]:
        for place in self._graph.places[node.index]:
            if place.writes and (location := location_of(place)) and (path := location.local_path):
                yield from {path, os.path.realpath(path)}

    def select(self, targets: Sequence[str], given: Iterable[int] = (), *, can_learn: bool = True) -> Selection:
        """With the earlier statements whose outputs those are known to see, or may.

        Unless the run `can_learn`, by storing what it observes, a call's past isn't taken to say what it will read.
        """
        graph, asked = self._graph, targets
        may_leave_out = targets or any(node.module not in graph.pipelines for node in graph.nodes)
        if may_leave_out and any(node.cached_calls for node in graph.nodes):
            graph = with_possible_edges(
                graph._replace(needs=self._observed_needs()),
                lambda node: can_learn and self._reads_no_file(node),
                is_observed=self._store is not None,
            )
            targets = self._writers_for(targets)
        selection = select(graph, targets, given)
        if targets and len(graph.pipelines) > 1 and (unwatched := self._unwatched_after(selection.nodes)):
            may_need = {index: graph.may_need.get(index, set()) | others for index, others in unwatched.items()}
            selection = select(graph._replace(may_need={**graph.may_need, **may_need}), targets, given)
        for_paths = set(targets).difference(asked)  # whose values weren't asked for
        return selection._replace(shown={name: node for name, node in selection.shown.items() if name not in for_paths})

    def _unwatched_after(self, selected: Sequence[Node]) -> dict[int, set[int]]:
        """For each pipeline's first reader of files: later pipelines' Python, which may turn out to write them."""
        graph, readers = self._graph, dict[str, Node]()
        for node in selected:
            if looks(node) or any(not place.writes for place in graph.places[node.index]):
                readers.setdefault(node.module, node)
        unknown = [node for node in graph.nodes if readers and node.effect is Effect.ANYTHING and not node.imports]
        unwatched = [node for node in unknown if node.module in graph.pipelines and not self._was_watched(node)]
        return {
            reader.index: {node.index for node in unwatched if node.index > reader.index and node.module != module}
            for module, reader in readers.items()
            if unwatched
        }

    def note_watched(self, node: Node, sources: Mapping[str, str]) -> None:
        """Its files have been checked for links to other pipelines. `sources` are the Python files then loaded."""
        if (
            self._store
            and len(self._graph.pipelines) > 1
            and self._store.get(key := self._watched_key(node)) != [sources]
        ):
            self._store.put(key, [dict(sources)])

    def _was_watched(self, node: Node) -> bool:
        kept = self._store and self._store.get(self._watched_key(node))
        return bool(kept and all(self._source_digest(file) == then for file, then in kept[0].items()))

    def _watched_key(self, node: Node) -> str:
        return f"watched:{digest(self._name, node.module, node.digest)}"

    def may_write_for(self, writer: Node, node: Node) -> bool:
        """Whether it would have been selected, had that node been known to read any file."""
        is_late = any(place.writes and not place.path for place in self._graph.places[writer.index])
        return is_near(self._graph, node, writer) and (is_late or writes_anywhere(writer))

    def _reads_no_file(self, node: Node) -> bool:
        return (used := self.of(node)).syntax == node.digest and not (used.read or used.listed)

    def _observed_needs(self) -> list[set[int]]:
        graph, index = self._graph, OutputIndex()
        needs, observed, everything = [set(each) for each in graph.needs], dict[int, PathSet](), PathSet()
        changers: list[int] = []
        for node in graph.nodes:
            used = self.of(node)
            needs[node.index].update(changers[-1:] if node.effect is not Effect.NONE or node.environment else ())
            changers += [node.index] * used.changes_process
            needs[node.index].update(writer for writer, _ in index.seen_by(used))
            if node.uncached_effect is Effect.ANYTHING or node.looks_at_files:
                needs[node.index].update(() if node.imports else observed)
            for place in graph.places[node.index]:
                if not place.writes and everything.touches(place.path):
                    needs[node.index].update(each for each, paths in observed.items() if paths.touches(place.path))
            index.add(node.index, self.outputs(node))
            if used.written:
                observed[node.index] = PathSet(used.written)
            for path in used.written:
                everything.add(path)
        return needs

    def _writers_for(self, targets: Sequence[str]) -> list[str]:
        """With the name of its statement in place of each path that only an earlier run knows to be an output."""
        graph, found = self._graph, []
        names = {name for node in graph.nodes for name in node.binds}
        for target in targets:
            path = os.path.abspath(target)
            writers = [node for node in graph.nodes if target not in names and path in self.of(node).written]
            is_declared = any(path in self._declared(node) for node in writers)
            found += [node.name for node in writers] if writers and not is_declared else [target]
        return found

    def _key(self, node: Node) -> str:
        return f"used:{digest(self._name, node.name if node.binds else node.digest)}"


def selected_nodes(loaded: Loaded, targets: Sequence[str], *, cache: bool = True) -> list[Node]:
    """Those that a run would take."""
    with closing(Store(loaded.folder, writable=False)) as store:
        return Undeclared(store if cache else None, loaded.path, loaded.graph).select(targets).nodes
