"""The record of what a pipeline has made without reading it, which is all that its globs may leave out.

Each output has a file in `.pyplyne/outputs`, so runs with different outputs never wait for each other:
`{"format": 1, "made": [[PIPELINE, VERSION], ...]}`, newest first. Losing it causes a refusal, never a wrong result.
"""

import json
import os
from collections.abc import Callable
from contextlib import suppress

from pyplyne.cache.files import read_quietly, write_quietly
from pyplyne.cache.store import STATE_FOLDER, state_folder
from pyplyne.context import Observer
from pyplyne.dag.graph import Graph, Place
from pyplyne.runner.project import WHOLE_FOLDER, split
from pyplyne.stores.locations import DatabaseTable, FileDigests, LocalPath, Location, location_of
from pyplyne.stores.outputs import OutputInGlob
from pyplyne.stores.pathset import PathSet
from pyplyne.stores.versions import digest, digest_file, digest_tree

FORMAT = 1
_MOST_ENTRIES = 16  # a version is noted before it is published, which may then fail
_UNNAMED = ""  # snippets and exported scripts, which count as the pipeline whose glob covers the output

Saver = Callable[[str, str], None]  # given an output's identity and version
Matches = dict[str, list[str]]  # the files that each glob or folder gave to its readers


class OutputRecord:
    """It is told of a program's reads and writes in their order."""

    def __init__(self, pipeline: str | None, of_file: FileDigests = digest_file, delegate: Saver | None = None) -> None:
        """A sandboxed run can't write the record, so it has a `delegate` that calls `save` outside."""
        self._folder, self._pipeline = split(os.path.abspath(pipeline)) if pipeline else (os.getcwd(), _UNNAMED)
        self._makers: dict[str, OutputRecord] = {}  # by identity: the record of the file in a folder that writes it
        self._of_file, self._delegate = of_file, delegate
        self._reads: dict[str, Location] = {}  # by identity
        self._read: set[str] = set()  # those identities, and the folders above them
        self._made: set[str] = set()
        self.matches: Matches = {}
        self._followed = 0  # how many of a graph's nodes it has been told of

    def share_with_files(self, graph: Graph) -> None:
        """A folder's run and a run of one of its files know each other's outputs."""
        for node, places in zip(graph.nodes, graph.places, strict=True) if self._pipeline == WHOLE_FOLDER else ():
            for location in filter(None, (location_of(place) for place in places if place.writes)):
                self._makers.setdefault(location.identity, OutputRecord(graph.pipeline_of(node), self._of_file))

    def has_made(self, output: Location) -> bool:
        if (maker := self._makers.get(output.identity)) and maker.has_made(output):
            return True
        entries = self._entries(output.identity)
        with suppress(OSError):
            return bool(entries) and [self._pipeline, output.version(self._of_file)] in entries
        return False

    def follow(self, graph: Graph, last: int) -> None:
        """Notes the reads and writes of the nodes up to that one, as those that are up to date tell of none."""
        for index in range(self._followed, last + 1):
            named = [Place(path, False, path) for path in graph.path_arguments.get(index, ())]
            for place in sorted([*named, *graph.places[index]], key=lambda place: place.writes):
                if location := location_of(place):
                    (self.note_write if place.writes else self.note_read)(location)
            self._followed = index + 1

    def note_read(self, location: Location) -> None:
        path = location.identity
        self._reads[path] = location
        while path and path not in self._read:
            self._read.add(path)
            path = os.path.dirname(path)

    def is_globbed(self, output: Location) -> bool:
        """Whether a glob or a folder that has been read may cover it."""
        return any(read.overlaps(output) for read in self._reads.values() if read.is_many)

    def note_matches(self, glob: Location, files: list[str]) -> None:
        self.matches[glob.name] = [*{*self.matches.get(glob.name, ()), *files}]

    def refuse_if_matched(self, output: Location) -> None:
        """For a path that wasn't known when the globs were read. Or else each run would read the last one's rows."""
        if not self.matches or output.identity in self._made or isinstance(output, DatabaseTable):
            return
        written = PathSet([output.name])
        for glob, files in self.matches.items():
            if not written.holder_of(glob) and (found := written.holders(files)):
                file = min(found)
                raise OutputInGlob(
                    glob, file, file if os.path.basename(file) == os.path.basename(output.name) else output.name
                )

    def note_write(self, output: Location, version: Callable[[], str | None] | None = None) -> None:
        """With no `version`, only that it comes before later reads."""
        if output.identity in self._read and output.identity not in self._made:
            return
        self._made.add(output.identity)
        if not (version and (made := version())):
            return
        if self._delegate:
            self._delegate(output.identity, made)
        else:
            self._makers.get(output.identity, self).save(
                output.identity, made, for_snippets_too=self.is_globbed(output)
            )

    def save(self, identity: str, version: str, *, for_snippets_too: bool = False) -> None:
        old, makers = self._entries(identity), {self._pipeline, *[_UNNAMED] * for_snippets_too}
        if new := [[maker, version] for maker in sorted(makers) if [maker, version] not in old[:2]]:
            with suppress(OSError):
                state_folder(self._folder)
            text = json.dumps({"format": FORMAT, "made": (new + old)[:_MOST_ENTRIES]})
            write_quietly(self._file(identity), text.encode())

    def _file(self, identity: str) -> str:
        """A project's folder may be moved or copied."""
        inside = identity.removeprefix(os.path.join(os.path.realpath(self._folder), ""))
        return os.path.join(self._folder, STATE_FOLDER, "outputs", f"{digest(inside)}.json")

    def _entries(self, identity: str) -> list[list[str]]:
        with suppress(ValueError):
            match json.loads(read_quietly(self._file(identity))):
                case {"format": format, "made": list(entries)} if format == FORMAT:
                    return entries
        return []


class RecordingObserver(Observer):
    """For code that runs as it comes. It keeps a record only of the outputs that a glob may match."""

    def __init__(self, record: OutputRecord) -> None:
        self.record = record

    def reading(self, location: object) -> None:
        assert isinstance(location, Location)
        self.record.note_read(location)

    def matched(self, glob: object, files: list[str]) -> None:
        assert isinstance(glob, Location)
        self.record.note_matches(glob, files)

    def committing(self, location: object) -> None:
        assert isinstance(location, Location)
        self.record.refuse_if_matched(location)

    def publishing(self, destination: str, staged: str) -> None:
        self.committing(LocalPath(destination))
        self._note(LocalPath(destination), lambda: digest_tree(staged))

    def committed(self, location: object) -> None:
        assert isinstance(location, Location)
        self._note(location, location.version)

    def _note(self, output: Location, version: Callable[[], str | None]) -> None:
        self.record.note_write(output, version if self.record.is_globbed(output) else None)
