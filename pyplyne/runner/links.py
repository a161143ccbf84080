"""Links between pipelines that their text doesn't show, as when a helper opens another pipeline's output.

Unknown Python is observed while it runs. A link that the order didn't honour fails the run, and orders later ones.
`.pyplyne/links.json` is `{"format": 1, "edges": [[WRITER, READER], ...], "uses": {FILE: [USE, ...]}}`, with
the newest edge first and files named from the root. Losing it causes a failure, never a wrong result.
"""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from pyplyne import observation
from pyplyne.cache.files import read_quietly, write_quietly
from pyplyne.cache.store import STATE_FOLDER, state_folder
from pyplyne.dag.graph import Effect, Graph, Node
from pyplyne.dag.ordering import Edge
from pyplyne.diagnostics import UsageError, with_hint
from pyplyne.runner.file_uses import FileUse, FileUses, declared_use, observed_uses
from pyplyne.stores.flock import waiting_for
from pyplyne.stores.locations import LocalPath, Location, Stream

FORMAT = 1


class KnownLinks:
    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)
        self._path = os.path.join(self.root, STATE_FOLDER, "links.json")
        self._read()

    def _read(self) -> None:
        self.edges: list[Edge] = []
        self.uses: dict[str, list[FileUse]] = {}  # what each file's Python did when a job last ran it
        with suppress(ValueError, TypeError, LookupError, AttributeError):
            if (kept := json.loads(read_quietly(self._path)))["format"] == FORMAT:
                self.edges = [(self._file(first), self._file(then)) for first, then in kept["edges"]]
                for name, uses in kept["uses"].items():
                    self.uses[self._file(name)] = [FileUse(self._file(name), *use) for use in uses]

    def _file(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.root, name))

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Jobs share the file."""
        with ExitStack() as stack:
            with suppress(OSError):
                state_folder(self.root)
                stack.enter_context(waiting_for(f"{self._path}.lock"))
            self._read()
            yield
            edges = [[os.path.relpath(file, self.root) for file in edge] for edge in dict.fromkeys(self.edges)]
            uses = {os.path.relpath(file, self.root): [use[1:5] for use in own] for file, own in self.uses.items()}
            write_quietly(self._path, json.dumps({"format": FORMAT, "edges": edges, "uses": uses}).encode())


class OtherJobs(NamedTuple):
    """By their files."""

    root: str
    declared: Sequence[FileUse]
    may_write_late: Collection[str]  # they are due, and this job hasn't waited for them
    may_read_early: Collection[str]  # they are due or have run this tick, and don't wait for this job


class LinkWatch:
    """For one run. With no `root` it only collects the files that were used."""

    def __init__(self, root: str | None = None, jobs: OtherJobs | None = None, *, observes: bool = True) -> None:
        self.replaced: set[str] = set()  # the files that its writers replaced, at paths that only running showed
        self._observes = observes
        self.observed: list[FileUse] = []
        self._root, self._jobs = root, jobs
        self._uses = FileUses()
        self.declared: list[FileUse] = []
        self._files: set[str] = set()
        self._pipelines: set[str] = set()  # the others are modules, which have their place in their importer

    def expect(self, graph: Graph, selected: Iterable[Node]) -> None:
        for node in selected:
            self._files.add(owner := _owner(node))
            self._pipelines.update([owner] if node.module in graph.pipelines else ())
            places = graph.places[node.index]
            self.declared += filter(None, (declared_use(owner, place, node.index) for place in places))
        for use in (*self.declared, *(self._jobs.declared if self._jobs else ())):
            if not (use.position < 0 and use.owner in self._files):
                self._uses.add(use)

    @contextmanager
    def watching(self, node: Node, effect: Effect) -> Iterator[None]:
        is_unknown = effect > node.effect or node.uncached_effect is Effect.ANYTHING or node.looks_at_files
        if not (is_unknown and self._observes) or (
            node.imports and not any(each.local for each in node.imports.values())
        ):
            yield
            return
        seen, own = None, {use.path for use in self.declared if use.position == node.index}
        try:
            with observation.observe(is_call=False) as seen:
                yield
        finally:  # a file that was missing may be why it failed
            found = observed_uses(_owner(node), seen.accesses if seen else {}, node.index)
            self._note(use for use in found if use.path not in own)

    def note_calls(self, node: Node, read: set[str], listed: set[str], written: set[str]) -> None:
        """Those of cached calls, also if they were up to date."""
        kinds = (read, False, True), (listed - {os.getcwd()}, False, False), (written, True, True)
        self._note(
            FileUse(_owner(node), path, writes, True, is_sure, node.index)
            for paths, writes, is_sure in kinds
            for path in paths
        )

    def note_computed(self, node: Node, location: Location, *, writes: bool) -> None:
        """A reader's or a writer's, whose path only running has shown."""
        if location.local_path is None or isinstance(location, Stream):
            return
        path, is_file = os.path.realpath(location.local_path), isinstance(location, LocalPath)
        if writes and is_file and not any(access.call.option("replace_where") for access in node.accesses):
            self.replaced.add(path)
        self._note([FileUse(_owner(node), path, writes, False, is_file, node.index)])

    def _note(self, uses: Iterable[FileUse]) -> None:
        """Raises UsageError if a reader has gone before its writer, or may have."""
        self.observed += (fresh := list(uses))
        for use in fresh:
            self._uses.add(use)
        if not (fresh and self._root):
            return
        links = [link for use in fresh for link in self._uses.links(use)]
        if self._jobs:
            links += self._with_python_of_jobs(fresh, KnownLinks(self._root))
        late = [(write, read) for write, read in links if self._is_late(write, read)]
        if not late:
            return
        known = KnownLinks(self._root)
        with known.changing():
            before = set(known.edges)
            known.edges[:0] = [(write.owner, read.owner) for write, read in late]
        for write, read in late:
            is_new, is_inside = (write.owner, read.owner) not in before, min(write.position, read.position) >= 0
            if is_new and (is_inside or self._is_racing(write, read)):
                raise _out_of_order(write, read, "run it again: the order is now known; an import also settles it")
            if is_inside and write.is_sure and read.is_sure:
                hint = "they need each other in a cycle: move those statements into one file, or drop the import"
                raise _out_of_order(write, read, hint)

    def _with_python_of_jobs(self, fresh: list[FileUse], known: KnownLinks) -> list[tuple[FileUse, FileUse]]:
        """Of two jobs that run at once, the second to get here sees the first's."""
        with known.changing():
            for file in {use.owner for use in fresh}:
                known.uses[file] = [use for use in self.observed if use.owner == file]
        others = FileUses()
        for file in known.uses.keys() - self._files:
            for use in known.uses[file]:
                others.add(use._replace(position=-1))
        links = (link for use in fresh for link in others.links(use))
        return [(write, read) for write, read in links if not others.is_own_state(read)]

    def _is_late(self, write: FileUse, read: FileUse) -> bool:
        is_other_job = min(write.position, read.position) < 0
        is_early = read.position < write.position and self._pipelines.issuperset([write.owner, read.owner])
        return (is_other_job or is_early) and not self._uses.is_own_state(read)

    def _is_racing(self, write: FileUse, read: FileUse) -> bool:
        assert self._jobs
        if write.position < 0:
            return write.owner in self._jobs.may_write_late
        return read.owner in self._jobs.may_read_early


def _owner(node: Node) -> str:
    return os.path.realpath(node.source.name)


def _out_of_order(write: FileUse, read: FileUse, hint: str) -> UsageError:
    reader, writer, path = map(os.path.relpath, (read.owner, write.owner, max(write.path, read.path, key=len)))
    return with_hint(UsageError(f"{reader} reads {path}, but didn't wait for {writer}, which writes it"), hint)
