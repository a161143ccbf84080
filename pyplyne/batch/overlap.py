"""Looks at a backfill's runs before any starts: they may not write the same output, and may read each other's."""

import ast
import os
from collections.abc import Iterator, Mapping, Sequence

from pyplyne.batch.execution import RunRequest
from pyplyne.catalogue.entry import StoreKind
from pyplyne.dag.graph import Access, Node, Place
from pyplyne.dag.link import Constants
from pyplyne.dag.select import select
from pyplyne.diagnostics import CompileError, Diagnostic
from pyplyne.runner.loading import Loaded, load, require_params
from pyplyne.runtime.library import Library
from pyplyne.stores.paths import is_stream
from pyplyne.stores.pathset import PathSet

Values = Mapping[str, str]


def label(values: Values) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())


def examine(request: RunRequest, runs: Sequence[Values]) -> str | None:
    """Raises CompileError or UsageError if no run should start. Gives a place that links the runs, if any."""
    writers: dict[tuple[str, str | None], tuple[int, bool]] = {}  # the first run to write there, and if it appends
    readers: dict[str, set[int]] = {}
    written, link = PathSet(), None
    for number, values in enumerate(runs):
        loaded = load(request.file, {**request.params, **values})
        nodes = select(loaded.graph, request.options.targets).nodes
        require_params(loaded, nodes)
        own = []
        for node, access, place in accesses(loaded, nodes):
            if not place.writes:
                if place.path and place.table is None:
                    readers.setdefault(place.path, set()).add(number)
                continue
            appends = mode_of(loaded, node, access) == "append"
            if (key := _key(loaded, node, access, place, values)) is None:
                continue
            first, only_added = writers.setdefault(key, (number, appends))
            if first != number and not (appends and only_added):
                raise _clash(node, access, f"{label(runs[first])} and {label(values)} would both write {place.label}")
            if first != number:  # one commit at a time
                link = place.label if access.format.store is StoreKind.VERSIONED_FOLDER else link
            elif place.path and place.table is None and "://" not in place.path:
                if written.touches(key[0]):
                    raise _clash(node, access, f"{place.label} for {label(values)} overlaps another run's output")
                own.append(key[0])
        for path in own:
            written.add(path)
    return link or next(
        (path for path, numbers in readers.items() if _is_shared(path, numbers, writers, written)), None
    )


def accesses(loaded: Loaded, nodes: list[Node]) -> Iterator[tuple[Node, Access, Place]]:
    for node in nodes:
        for access, place in zip(node.accesses, loaded.graph.places[node.index], strict=True):
            yield node, access, place


def _key(loaded: Loaded, node: Node, access: Access, place: Place, values: Values) -> tuple[str, str | None] | None:
    """Equal keys mean the same output. None where only running would tell, or where nothing is replaced."""
    if place.path is None or place.table == "":
        parts = [part for part in (access.place, access.table) if part]
        return None if not parts or _varies(loaded, node, parts, values) else (place.label, str(access.span))
    if place.table is not None:
        return place.path, place.table
    return None if is_stream(place.path) or place.path.startswith("/dev/std") else (_real(place.path), None)


def _real(path: str) -> str:
    return path if "://" in path else os.path.realpath(os.path.expanduser(path))


def _varies(loaded: Loaded, node: Node, parts: list[ast.expr], values: Values) -> bool:
    """Whether these expressions may differ from one run to the next."""
    names = {name.id for part in parts for name in ast.walk(part) if isinstance(name, ast.Name)}
    origins = [loaded.graph.nodes[index] for name, index in node.reads.items() if name in names]
    return any(not origin.constant or _upstream(loaded, origin, values) for origin in origins) or bool(node.effect)


def _upstream(loaded: Loaded, node: Node, values: Values) -> bool:
    origins = (loaded.graph.nodes[index] for index in node.reads.values())
    return any(name in values for name in node.binds) or any(_upstream(loaded, other, values) for other in origins)


def mode_of(loaded: Loaded, node: Node, access: Access) -> str | None:
    """How a writer writes. None where only running would tell."""
    if access.format.store is StoreKind.FILE:
        return "replace"
    given = [each.value for each in access.call.arguments if not each.is_option]
    by_position = given[2 if access.format.store is StoreKind.DATABASE else 1 :]
    if expression := access.call.option("mode") or next(iter(by_position), None):
        mode = Constants(loaded.graph, Library(loaded.given)).value(node, expression)
        return mode if isinstance(mode, str) else None
    is_unpacked = any(isinstance(each, ast.Starred) for each in given) or not all(k.arg for k in access.call.keywords)
    return None if is_unpacked else "replace"


def _is_shared(
    path: str, readers: set[int], writers: Mapping[tuple[str, str | None], tuple[int, bool]], written: PathSet
) -> bool:
    if (key := (_real(path), None)) in writers:
        return readers != {writers[key][0]}
    return "://" not in path and written.touches(path)


def _clash(node: Node, access: Access, message: str) -> CompileError:
    by_mode = access.format.store is not StoreKind.FILE
    hint = 'add mode="append"' if by_mode else 'put the parameter in the path, as in f"out/{day}.csv"'
    return CompileError(Diagnostic(message, "compile", node.source, access.span, hint, None, "UsageError"))
