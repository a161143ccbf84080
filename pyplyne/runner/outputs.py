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
from pyplyne.stores.locations import FileDigests, LocalPath, Location, location_of
from pyplyne.stores.versions import digest, digest_file, digest_tree

FORMAT = 1
_MOST_ENTRIES = 16  # a version is noted before it is published, which may then fail
_UNNAMED = ""  # snippets and exported scripts, which count as the pipeline whose glob covers the output


class OutputRecord:
    """It is told of a program's reads and writes in their order."""

    def __init__(self, pipeline: str | None, of_file: FileDigests = digest_file) -> None:
        self._folder, self._pipeline = os.path.split(os.path.abspath(pipeline)) if pipeline else (os.getcwd(), _UNNAMED)
        self._of_file = of_file
        self._reads: dict[str, Location] = {}  # by identity
        self._read: set[str] = set()  # those identities, and the folders above them
        self._made: set[str] = set()
        self._followed = 0  # how many of a graph's nodes it has been told of

    def has_made(self, output: Location) -> bool:
        entries = self._entries(output)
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

    def is_written(self, output: Location) -> bool:
        return output.identity in self._made

    def expect_first_write(self, output: Location) -> None:
        """A script may run twice in one process."""
        self._made.discard(output.identity)

    def note_write(self, output: Location, version: Callable[[], str | None] | None = None) -> None:
        """With no `version`, only that it comes before later reads."""
        if output.identity in self._read and output.identity not in self._made:
            return
        self._made.add(output.identity)
        if version and (made := version()):
            makers = {self._pipeline, _UNNAMED} if self.is_globbed(output) else {self._pipeline} - {_UNNAMED}
            old = self._entries(output)
            if new := [[maker, made] for maker in sorted(makers) if [maker, made] not in old[:2]]:
                with suppress(OSError):
                    state_folder(self._folder)
                text = json.dumps({"format": FORMAT, "made": (new + old)[:_MOST_ENTRIES]})
                write_quietly(self._file(output), text.encode())

    def _file(self, output: Location) -> str:
        """A project's folder may be moved or copied."""
        inside = output.identity.removeprefix(os.path.join(os.path.realpath(self._folder), ""))
        return os.path.join(self._folder, STATE_FOLDER, "outputs", f"{digest(inside)}.json")

    def _entries(self, output: Location) -> list[list[str]]:
        with suppress(ValueError):
            match json.loads(read_quietly(self._file(output))):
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

    def publishing(self, destination: str, staged: str) -> None:
        self._note(LocalPath(destination), lambda: digest_tree(staged))

    def committed(self, location: object) -> None:
        assert isinstance(location, Location)
        self._note(location, location.version)

    def _note(self, output: Location, version: Callable[[], str | None]) -> None:
        self.record.note_write(output, version if self.record.is_globbed(output) else None)
