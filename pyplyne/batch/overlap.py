"""Looks at a backfill's runs before any starts: they may not write the same output, and may read each other's."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pyplyne.batch.cross_reads import CrossReads
from pyplyne.batch.execution import RunRequest
from pyplyne.batch.slices import Slice, slice_of
from pyplyne.catalogue.entry import StoreKind
from pyplyne.dag.graph import Access, Node, Place
from pyplyne.diagnostics import CompileError, Diagnostic
from pyplyne.runner.loading import Loaded, load, require_params
from pyplyne.runner.sharing import mode_of
from pyplyne.runner.undeclared import selected_nodes
from pyplyne.stores.locations import DatabaseTable, Stream, location_of
from pyplyne.stores.pathset import PathSet

Values = Mapping[str, str]


class _RunWrite(NamedTuple):
    run: int
    mode: str | None
    slice: Slice | None

    def clashes(self, later: "_RunWrite") -> bool | None:
        """Whether the later one would undo it. None if their order may matter."""
        if self.slice and later.slice:
            return self.slice.overlaps(later.slice)
        modes = {self.mode, later.mode}
        return False if modes == {"append"} else None if modes <= {"append", "merge", "history"} else True


class _OutputWrites:
    """To one output. The first run's stand for all, apart from slices."""

    def __init__(self, first_run: int) -> None:
        self.first_run = first_run
        self.whole: list[_RunWrite] = []
        self.slices: list[_RunWrite] = []
        self.extent: Slice | None = None  # covers them all, which spares a range of values from comparing each pair

    def rivals(self, write: _RunWrite) -> list[_RunWrite]:
        is_beyond = write.slice and self.extent and self.extent.overlaps(write.slice) is False
        return [other for other in self.whole + ([] if is_beyond else self.slices) if other.run != write.run]

    def add(self, write: _RunWrite) -> None:
        if write.slice:
            self.slices.append(write)
            self.extent = write.slice.spanning(self.extent or write.slice)
        elif write.run == self.first_run:
            self.whole.append(write)


def label(values: Values) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())


def examine(request: RunRequest, runs: Sequence[Values]) -> str | None:
    """Raises CompileError or UsageError if no run should start. Gives a place that links the runs, if any."""
    writers: dict[str, _OutputWrites] = {}  # by identity
    reads, written, link = CrossReads(), PathSet(), None
    for number, values in enumerate(runs):
        loaded = load(request.file, {**request.params, **values})
        nodes = selected_nodes(loaded, request.options.targets, cache=request.options.cache)
        require_params(loaded, nodes)
        reads.add(number, loaded.graph, nodes)
        own = []
        for node, access, place in accesses(loaded, nodes):
            location = location_of(place)
            if not place.writes:
                continue
            if access.verb.runs_statement:  # it may change anything, so the runs keep their order
                link = place.label
                continue
            if (key := _key(loaded, node, access, place, values)) is None:
                continue
            condition, mode = access.call.option("replace_where"), mode_of(loaded.graph, loaded.given, node, access)
            write = _RunWrite(number, mode, slice_of(loaded.graph, node, condition) if condition else None)
            writes = writers.setdefault(key, _OutputWrites(number))
            for other in writes.rivals(write):
                if clashes := other.clashes(write):
                    what = "replace the same rows of" if other.slice and write.slice else "write"
                    both = f"{label(runs[other.run])} and {label(values)}"
                    raise _clash(node, access, f"{both} would both {what} {place.label}")
                link = place.label if clashes is None else link
            writes.add(write)
            if writes.first_run != number:  # one commit at a time
                link = place.label if access.format.store is StoreKind.VERSIONED_FOLDER else link
            elif location and location.local_path and not isinstance(location, DatabaseTable):
                if written.touches(location.local_path):
                    raise _clash(node, access, f"{place.label} for {label(values)} overlaps another run's output")
                own.append(location.local_path)
        for path in own:
            written.add(path)
    return link or reads.find()


def accesses(loaded: Loaded, nodes: list[Node]) -> Iterator[tuple[Node, Access, Place]]:
    for node in nodes:
        for access, place in zip(node.accesses, loaded.graph.places[node.index], strict=True):
            yield node, access, place


def _key(loaded: Loaded, node: Node, access: Access, place: Place, values: Values) -> str | None:
    """Equal keys mean the same output. None where only running would tell, or where nothing is replaced."""
    if (location := location_of(place)) is None or place.table == "":
        parts = [part for part in (access.place, access.table) if part]
        return None if not parts or _varies(loaded, node, parts, values) else f"{place.label} {access.span}"
    return None if isinstance(location, Stream) else location.identity


def _varies(loaded: Loaded, node: Node, parts: list[ast.expr], values: Values) -> bool:
    """Whether these expressions may differ from one run to the next."""
    names = {name.id for part in parts for name in ast.walk(part) if isinstance(name, ast.Name)}
    origins = [loaded.graph.nodes[index] for name, index in node.reads.items() if name in names]
    return any(not origin.constant or _upstream(loaded, origin, values) for origin in origins) or bool(node.effect)


def _upstream(loaded: Loaded, node: Node, values: Values) -> bool:
    origins = (loaded.graph.nodes[index] for index in node.reads.values())
    names = {
        *node.binds,
        *(name.rpartition(".")[2] for name in node.binds if node.kind == "param" and name in loaded.given),
    }
    return not names.isdisjoint(values) or any(_upstream(loaded, other, values) for other in origins)


def _clash(node: Node, access: Access, message: str) -> CompileError:
    by_mode = access.format.store is not StoreKind.FILE
    hint = 'put the parameter in the path, as in f"out/{day}.csv"'
    if by_mode or access.call.option("partition_by"):
        hint = "give each value rows of its own, as with replace_where = sold_on == day"
        hint += '; or add mode="append" or mode="merge"' if by_mode else ""
    return CompileError(Diagnostic(message, "compile", node.source, access.span, hint, None, "UsageError"))
