"""The columns that readers give, as far as the files' state at that point of the program can be known."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

from pyplyne.analysis.frames import Frame
from pyplyne.analysis.values import (
    SAME_NAME,
    UNKNOWN,
    Inferred,
    Known,
    KnownTable,
    SourceColumn,
    Unread,
    as_data,
    as_table,
)
from pyplyne.catalogue import Format, Verb
from pyplyne.catalogue.selectors import TYPES
from pyplyne.dag.graph import Access, Effect, Graph, Place
from pyplyne.dag.places import may_meet, normalise

_ONLY_TYPES = ("schema_overrides", "null_values", "params")  # options that change no column's name
_TYPES = (*TYPES, "null")


class EarlierWrite(NamedTuple):
    place: Place
    keeps_columns: bool  # of a table that is there already


class ReaderCall(NamedTuple):
    """One call of a reader."""

    verb: Verb
    label: str  # as in its columns' origins
    path: str
    options: Mapping[str, Any]
    later_outputs: Callable[[], list[Place]]  # which a glob may match
    pipeline: str  # the name of its file
    query: str | None = None  # for a database, whose URI is the `path`
    earlier_writes: tuple[EarlierWrite, ...] = ()  # for a database, which alone can tell whether they matter


class Header(NamedTuple):
    """What a source says of itself."""

    columns: Mapping[str, str | None]  # each one's type
    guessed: bool = False  # the types rest on a sample
    complete: bool = True


# None where it can't tell. An OSError, ValueError or TypeError says why the input can't be read.
HeaderReader = Callable[[ReaderCall], Header | None]
Schemas = HeaderReader | Mapping[str, Mapping[str, str | None] | Iterable[str]]


def header_reader(schemas: Schemas | None) -> HeaderReader:
    if callable(schemas):
        return schemas
    headers = {
        normalise(path): Header(
            {name: kind if kind in _TYPES else None for name, kind in given.items()}
            if isinstance(given, Mapping)
            else dict.fromkeys(given)
        )
        for path, given in (schemas or {}).items()
    }
    return lambda reading: None if reading.query else headers.get(normalise(reading.path))


class _Write(NamedTuple):
    place: Place
    format: Format | None
    table: Known | None  # None where the file won't simply hold a table's columns


class KnownFiles:
    def __init__(self, graph: Graph, read_header: HeaderReader) -> None:
        self.graph = graph
        self.read_header = read_header
        self.writes: dict[tuple[str | None, str | None], _Write] = {}
        self.reshaped: set[tuple[str | None, str | None]] = set()  # those of them that may have other columns now
        self.disturbed = False  # code that we can't see into has run, and may have made any file
        self.distrusted = False  # it may also have given a file other columns

    def disturb(self, *, distrust: bool = True) -> None:
        self.disturbed, self.distrusted = True, self.distrusted or distrust

    def write(
        self, place: Place, format: Format | None, table: Known | None, options: Mapping[str, Known] | None = None
    ) -> None:
        options = options or {}
        only_adds = "mode" in options and as_data(options["mode"]) in ("append", "merge")
        if not only_adds or options.keys() & {"add_columns", "**"}:
            self.reshaped.add((place.path, place.table))
        self.writes.pop((place.path, place.table), None)
        self.writes[place.path, place.table] = _Write(place, format, table)

    def earlier_writes(self) -> tuple[EarlierWrite, ...]:
        return tuple(EarlierWrite(write.place, key not in self.reshaped) for key, write in self.writes.items())

    def read(
        self, verb: Verb, access: Access, place: Place, options: Mapping[str, Known], frame: Frame
    ) -> Unread | KnownTable:
        unknown = KnownTable({}, False, frozenset([SourceColumn(place.label, SAME_NAME)]))
        if place.path is None or place.table == "":
            return unknown
        # A Python call that is handed the path is among the reader's needs.
        needs = (self.graph.nodes[index] for index in (frame.node.index, *self.graph.needs[frame.node.index]))
        doubtful = self.distrusted or (self.disturbed and any(n.effect is Effect.ANYTHING for n in needs))
        writes = reversed(self.writes.values()) if place.table is None else ()
        if written := next((write for write in writes if may_meet(write.place, place)), None):
            same = written.place.path == place.path and written.format == verb.format
            if not same or options or written.table is None or written.format is None:
                return unknown
            return self._read_back(as_table(written.table), written.format, doubtful)
        settings = {name: as_data(value) for name, value in options.items()}
        open_ended = {name for name, value in settings.items() if value is UNKNOWN}
        if not open_ended.issubset(_ONLY_TYPES):
            return unknown
        settings = {name: value for name, value in settings.items() if name not in open_ended}
        accesses = zip(frame.node.accesses, self.graph.places[frame.node.index], strict=True)
        if sum(other.call is access.call and not at.writes for other, at in accesses) > 1:
            return unknown  # one of a list's paths says nothing of the others' columns
        later = partial(self.graph.outputs_from, frame.node.index)
        reading = ReaderCall(verb, place.label, place.path, settings, later, self.graph.pipeline_of(frame.node))
        if place.table is not None:
            doubtful |= self.disturbed  # Python needn't be handed a URI to migrate its database
            reading = reading._replace(query=place.table, earlier_writes=self.earlier_writes())
        disturbed = self.disturbed

        @cache
        def table() -> KnownTable:
            try:
                header = self.read_header(reading)
            except (OSError, ValueError, TypeError) as error:
                if not disturbed:
                    frame.report(error, access.place or access.call)
                return unknown
            if header is None or not header.columns:  # a table of no columns takes any name for one
                return unknown
            guessed, complete = header.guessed or doubtful, header.complete and not doubtful
            columns = {
                name: Inferred(
                    None if open_ended else kind, frozenset([SourceColumn(place.label, name)]), guessed, True
                )
                for name, kind in header.columns.items()
            }
            return KnownTable(columns, complete, frozenset() if complete else unknown.rest, doubtful)

        return table() if reading.query and self.writes else Unread(table)  # its SQL matters, if no column does

    def _read_back(self, table: KnownTable, format: Format, doubtful: bool) -> KnownTable:
        """Other formats are typed afresh, and may lose columns (JSON with no rows) or change names."""
        if format.keeps == "types" and not doubtful:
            return table
        columns = {name: value._replace(type=None) for name, value in table.columns.items()}
        keeps_names = format.keeps == "names" and all(name.isidentifier() for name in columns) and not doubtful
        return KnownTable(columns, table.complete and keeps_names, table.rest, table.doubtful or not keeps_names)
