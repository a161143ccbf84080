"""Whether one run of a backfill may read what another writes, in any store and however it is written."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from pyplyne.catalogue.entry import StoreKind
from pyplyne.dag.graph import Effect, Graph, Node, Place
from pyplyne.dag.link import WriteIndex
from pyplyne.dag.places import may_meet, normalise
from pyplyne.stores.locations import DatabaseTable, Stream, WebAddress, canonical, location_of


class _Runs(NamedTuple):
    """Those that use one place."""

    label: str
    numbers: set[int]


_RunsByPlace = dict[Place, _Runs]


class CrossReads:
    def __init__(self) -> None:
        self.reads: _RunsByPlace = {}
        self.writes: _RunsByPlace = {}
        # Any text that Python is given may be a path, or just a message, so these aren't compared with each other.
        self.python_reads: _RunsByPlace = {}
        self.python_writes: _RunsByPlace = {}

    def add(self, run: int, graph: Graph, nodes: list[Node]) -> None:
        for node in nodes:
            for place in graph.places[node.index]:
                _note(self.writes if place.writes else self.reads, run, place)
            for path in graph.path_arguments.get(node.index, ()):
                _note(self.python_reads, run, place := Place(path, False, normalise(path)))
                if node.effect is Effect.ANYTHING:
                    _note(self.python_writes, run, place)

    def find(self) -> str | None:
        """The label of a place that two runs may share."""
        return (
            _shared(self.reads, self.writes)
            or _shared(self.python_reads, _known(self.writes))
            or _shared(_known(self.reads), self.python_writes)
        )


def _note(uses: _RunsByPlace, run: int, place: Place) -> None:
    store = StoreKind.DATABASE if place.store is StoreKind.DATABASE else StoreKind.FILE
    for path in _spellings(place):
        uses.setdefault(Place("", False, path, store=store), _Runs(place.label, set())).numbers.add(run)


def _spellings(place: Place) -> Iterator[str | None]:
    """A table stands for its whole database, as a view can hide which tables a query reads."""
    location = location_of(place)
    if location is None or isinstance(location, DatabaseTable):
        yield canonical(place)
    elif isinstance(location, WebAddress):
        yield _as_served(unquote(urlsplit(location.name).path))
    elif not isinstance(location, Stream):
        yield normalise(location.identity)
        if place.writes:
            yield _as_served(location.identity)
        if location.local_path:  # with links not followed
            yield normalise(location.local_path)


def _as_served(path: str) -> str:
    """A web server is an outside source, except that it may serve an output under its own name."""
    return f"web://{posixpath.basename(normalise(path))}"


def _known(uses: _RunsByPlace) -> _RunsByPlace:
    return {place: runs for place, runs in uses.items() if place.path}


def _shared(reads: _RunsByPlace, writes: _RunsByPlace) -> str | None:
    index = WriteIndex()
    for place in writes:
        index.add(0, place)
    for read, readers in reads.items():
        for _, write in index.near(read):
            is_comparable = read.store is write.store or (read.path and write.path)
            if is_comparable and may_meet(write, read):
                writers = writes[write]
                if len(readers.numbers) > 1 or readers.numbers != writers.numbers:
                    return writers.label
    return None
