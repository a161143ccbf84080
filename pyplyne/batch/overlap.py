"""Looks at a backfill's runs before any starts: they may not write the same output, and may read each other's."""

import ast
from collections.abc import Iterator, Mapping, Sequence

from pyplyne.batch.execution import RunRequest
from pyplyne.catalogue.entry import StoreKind
from pyplyne.dag.graph import Access, Node, Place
from pyplyne.dag.places import overlaps
from pyplyne.dag.select import select
from pyplyne.diagnostics import CompileError, Diagnostic
from pyplyne.runner.loading import Loaded, load, require_params
from pyplyne.runner.sharing import mode_of
from pyplyne.stores.locations import BucketPath, DatabaseTable, Location, Stream, location_of
from pyplyne.stores.pathset import PathSet

Values = Mapping[str, str]


def label(values: Values) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())


def examine(request: RunRequest, runs: Sequence[Values]) -> str | None:
    """Raises CompileError or UsageError if no run should start. Gives a place that links the runs, if any."""
    writers: dict[str, tuple[int, bool]] = {}  # by identity: the first run to write there, and if it appends
    reads: dict[str, tuple[Location, set[int]]] = {}  # by path, with the runs that read it
    written, link = PathSet(), None
    for number, values in enumerate(runs):
        loaded = load(request.file, {**request.params, **values})
        nodes = select(loaded.graph, request.options.targets).nodes
        require_params(loaded, nodes)
        own = []
        for node, access, place in accesses(loaded, nodes):
            location = location_of(place)
            if not place.writes:
                if location and not isinstance(location, DatabaseTable):
                    reads.setdefault(place.label, (location, set()))[1].add(number)
                continue
            appends = mode_of(loaded.graph, loaded.given, node, access) == "append"
            if (key := _key(loaded, node, access, place, values)) is None:
                continue
            first, only_added = writers.setdefault(key, (number, appends))
            if first != number and not (appends and only_added):
                raise _clash(node, access, f"{label(runs[first])} and {label(values)} would both write {place.label}")
            if first != number:  # one commit at a time
                link = place.label if access.format.store is StoreKind.VERSIONED_FOLDER else link
            elif location and location.local_path and not isinstance(location, DatabaseTable):
                if written.touches(location.local_path):
                    raise _clash(node, access, f"{place.label} for {label(values)} overlaps another run's output")
                own.append(location.local_path)
        for path in own:
            written.add(path)
    return link or next((name for name, read in reads.items() if _is_shared(*read, writers, written)), None)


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


def _is_shared(read: Location, runs: set[int], writers: Mapping[str, tuple[int, bool]], written: PathSet) -> bool:
    if read.identity in writers:
        return runs != {writers[read.identity][0]}
    if read.local_path:
        return written.touches(read.local_path)
    return isinstance(read, BucketPath) and any(overlaps(output, read.identity) for output in writers)


def _clash(node: Node, access: Access, message: str) -> CompileError:
    by_mode = access.format.store is not StoreKind.FILE
    hint = 'add mode="append"' if by_mode else 'put the parameter in the path, as in f"out/{day}.csv"'
    return CompileError(Diagnostic(message, "compile", node.source, access.span, hint, None, "UsageError"))
