"""Which pipelines must go before which, going by the files and tables that they share."""

import ast
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import IntEnum
from graphlib import CycleError
from itertools import pairwise
from typing import NamedTuple

from pyplyne.catalogue.entry import StoreKind
from pyplyne.compiler.program import Program
from pyplyne.dag.graph import Access, Effect, Graph, Node, Place
from pyplyne.dag.link import Constants, WriteIndex
from pyplyne.dag.ordering import Edge, in_order, without_cycles
from pyplyne.dag.places import may_be_one_table, may_meet, normalise, overlaps
from pyplyne.dag.select import select
from pyplyne.diagnostics import CompileError, Diagnostic
from pyplyne.runner.links import KnownLinks
from pyplyne.runner.sql_text import TABLE_NAME, queries_in, tables_filled_by
from pyplyne.runtime.library import Library
from pyplyne.source import Span
from pyplyne.stores.locations import DatabaseTable, Location, Stream, canonical, location_of

_NAME = re.compile(TABLE_NAME)
_AFTER_FROM = re.compile(rf"\b(?:from|join)\s+({_NAME.pattern})", re.IGNORECASE)
_QUOTED_PATH = re.compile(r"""["']([^"'\s]+)["']""")


class Certainty(IntEnum):
    POSSIBLE = 1  # nothing proves the two apart
    LIKELY = 2  # the place is named, perhaps for another purpose
    CERTAIN = 3


class PlaceUse(NamedTuple):
    """One read or write, by a pipeline or a job."""

    owner: str
    node: Node
    span: Span
    place: Place  # in its canonical spelling
    location: Location | None
    replaces: bool = False
    is_sure: bool = True  # not so of a path given to Python, a glob with exceptions, or a table that SQL fills


class Dependency(NamedTuple):
    certainty: Certainty
    write: PlaceUse
    use: PlaceUse


def mode_of(graph: Graph, given: Mapping[str, object], node: Node, access: Access) -> str | None:
    """How a writer writes. None where only running would tell."""
    if access.verb.runs_statement:
        return None
    if access.format.store is StoreKind.FILE:
        return "replace"
    arguments = [each.value for each in access.call.arguments if not each.is_option]
    by_position = arguments[2 if access.format.store is StoreKind.DATABASE else 1 :]
    if expression := access.call.option("mode") or next(iter(by_position), None):
        mode = Constants(graph, Library(given)).value(node, expression)
        return mode if isinstance(mode, str) else None
    is_unpacked = any(isinstance(each, ast.Starred) for each in arguments)
    return None if is_unpacked or not all(keyword.arg for keyword in access.call.keywords) else "replace"


def uses_of(owner: str, node: Node, graph: Graph, given: Mapping[str, object]) -> Iterator[PlaceUse]:
    for access, place in zip(node.accesses, graph.places[node.index], strict=True):
        if not isinstance(location := location_of(place), Stream):
            is_whole = place.writes and not access.call.option("replace_where")
            replaces = is_whole and mode_of(graph, given, node, access) == "replace"
            place = place._replace(path=canonical(place))
            yield PlaceUse(owner, node, access.span, place, location, replaces, not access.call.option("exclude"))
            if access.verb.runs_statement and access.table:
                sql = Constants(graph, Library(given)).value(node, access.table)
                yield from _uses_in_sql(PlaceUse(owner, node, access.span, place, location), sql)
    for path in graph.path_arguments.get(node.index, ()):
        for writes in (False, True) if node.effect is Effect.ANYTHING else (False,):
            place = Place(path, writes, normalise(path))
            yield PlaceUse(
                owner, node, node.span, place._replace(path=canonical(place)), location_of(place), False, False
            )


def _uses_in_sql(statement: PlaceUse, sql: object) -> Iterator[PlaceUse]:
    """Besides its write to any table. SQL that only running would show may read any."""
    for query in queries_in(sql) if isinstance(sql, str) else [""]:
        yield statement._replace(place=statement.place._replace(writes=False, table=query))
    for table in tables_filled_by(sql) if isinstance(sql, str) else []:
        yield statement._replace(place=statement.place._replace(table=table), is_sure=False)


def helper_uses(uses: Sequence[PlaceUse], nodes: Iterable[tuple[str, Node]], root: str) -> Iterator[PlaceUse]:
    """Where the text of a local Python module spells one of these paths. It reads outputs, and may write inputs."""
    files = [use for use in uses if use.place.table is None and use.place.path]
    declared = {use.place.path: use for use in sorted(files, key=lambda use: use.place.writes)}
    for owner, node in nodes if declared else ():
        for module in {each.module for each in node.imports.values() if each.local}:
            for word in _quoted_in(module, node.source.name, root):
                if use := declared.get(canonical(Place(word, False, normalise(word)))):
                    place = use.place._replace(writes=not use.place.writes)
                    yield PlaceUse(owner, node, node.span, place, use.location, False, False)


def _quoted_in(module: str, importer: str, root: str) -> set[str]:
    for folder in (os.path.dirname(importer), root):
        with suppress(OSError), open(os.path.join(folder, *module.split(".")) + ".py", errors="replace") as file:
            return {word for word in _QUOTED_PATH.findall(file.read()) if word.isprintable() and "." in word}
    return set()


def asked_dependencies(uses: Sequence[PlaceUse]) -> dict[Edge, Dependency]:
    """Also those through views, functions and triggers, which a database is asked for if an order is in doubt."""
    uris: dict[str, list[PlaceUse]] = {}
    for use in uses:
        if isinstance(use.location, DatabaseTable):
            uris.setdefault(use.location.name, []).append(use)
    found = dependencies(uses)
    settled = {frozenset(edge) for edge, each in found.items() if each.certainty is Certainty.CERTAIN}
    in_doubt = {owner for edge in found if frozenset(edge) not in settled for owner in edge}
    asked = {uri: own for uri, own in uris.items() if any(use.owner in in_doubt for use in own)}
    hidden = [use for uri, own in asked.items() for use in _through_definitions(own, uri)]
    return dependencies([*uses, *hidden]) if hidden else found


def _through_definitions(uses: list[PlaceUse], uri: str) -> Iterator[PlaceUse]:
    from pyplyne.formats.databases.definitions import definitions_in

    kept: dict[tuple[str, bool], list[str]] = {}
    for name, sql, is_trigger in definitions_in(uri):
        kept.setdefault((name.casefold(), bool(is_trigger)), []).append(sql)
    for use in uses if kept else ():
        texts, writes, followed = [use.place.table or ""], use.place.writes, set[str]()
        for text in texts:
            names = {name.replace('"', "").rpartition(".")[2].casefold() for name in (text, *_NAME.findall(text))}
            for sql in [sql for name in sorted(names - followed) for sql in kept.get((name, writes), ())]:
                texts += tables_filled_by(sql) if writes else queries_in(sql)
            followed |= names
        for text in texts[1:]:
            yield use._replace(place=use.place._replace(table=text), replaces=False, is_sure=use.is_sure and not writes)


def dependencies(uses: Iterable[PlaceUse]) -> dict[Edge, Dependency]:
    """The best evidence for each pair of owners, with the most certain first."""
    uses, writes = list(uses), WriteIndex()
    alike: dict[Place, list[PlaceUse]] = {}  # the index keeps one write for each path
    for use in uses:
        if use.place.writes:
            alike.setdefault(use.place._replace(label="", unmasked="", store=StoreKind.FILE), []).append(use)
    groups = list(alike.values())
    for position, place in enumerate(alike):
        writes.add(position, place)
    found: dict[Edge, Dependency] = {}
    for use in uses:
        near = [
            write
            for position, place in writes.near(use.place)
            if may_meet(place, use.place)
            for write in groups[position]
        ]
        judged = [(_certainty(write, use), write) for write in near]
        if use.place.table and _NAME.fullmatch(use.place.table) and any(c is Certainty.CERTAIN for c, _ in judged):
            judged = [each for each in judged if each[0] is Certainty.CERTAIN or not each[1].place.table]  # no view
        # What adds to a table may read it first, whoever else adds to it.
        adds = any(c is Certainty.CERTAIN and write.owner == use.owner for c, write in judged) and not use.place.writes
        for certainty, write in judged:
            if write.owner == use.owner or (use.place.writes and (not write.replaces or certainty < Certainty.CERTAIN)):
                continue
            certainty = Certainty.POSSIBLE if adds and not write.replaces else certainty
            edge = write.owner, use.owner
            if edge not in found or found[edge].certainty < certainty:
                found[edge] = Dependency(certainty, write, use)
    return dict(sorted(found.items(), key=lambda item: (-item[1].certainty, item[0])))


def _certainty(write: PlaceUse, use: PlaceUse) -> Certainty:
    is_known = bool(write.location and use.location and write.place.path and use.place.path)
    if write.place.table is None or use.place.table is None:
        if write.place.outline and use.place.path and not use.place.writes:
            outline = canonical(write.place._replace(path=write.place.outline)) or ""
            if overlaps(use.place.path, outline) or overlaps(outline, use.place.path):
                return Certainty.LIKELY
        if not (is_known and write.location and use.location and write.location.overlaps(use.location)):
            return Certainty.POSSIBLE
        is_sure = write.is_sure and use.is_sure and write.place.table == use.place.table
        return Certainty.CERTAIN if is_sure else Certainty.LIKELY
    table, text = write.place.table, use.place.table

    def is_among(names: Iterable[str]) -> bool:
        return bool(table) and any(name and may_be_one_table(table, name.replace('"', "")) for name in names)

    if is_known and write.is_sure and use.is_sure and is_among([text, *_AFTER_FROM.findall(text)]):
        assert isinstance(write.location, DatabaseTable) and isinstance(use.location, DatabaseTable)
        # Servers of different names may be one, or may each have a database of that name.
        if DatabaseTable(write.location.name).identity == DatabaseTable(use.location.name).identity:
            return Certainty.CERTAIN
    return Certainty.LIKELY if is_among([text, *_NAME.findall(text)]) else Certainty.POSSIBLE


def pipeline_order(
    program: Program, graph: Graph, given: Mapping[str, object], root: str, *, connects: bool = False
) -> list[str]:
    """The modules that are a folder's pipelines. Raises CompileError if no order would be right."""
    nodes = select(graph).nodes
    uses = [use for node in nodes for use in uses_of(node.module, node, graph, given)]
    _refuse_clashes(uses)
    hinted = list(helper_uses(uses, ((node.module, node) for node in nodes), root))
    found = (asked_dependencies if connects else dependencies)([*uses, *hinted])
    modules = {os.path.realpath(source.name): name for name, source in program.modules.items()}
    seen = [(modules[a], modules[b]) for a, b in KnownLinks(root).edges if a in modules and b in modules]
    certain = [*program.imports, *(edge for edge, each in found.items() if each.certainty is Certainty.CERTAIN)]
    try:
        in_order(program.modules, certain)
    except CycleError as error:
        raise _cycle(program, list(pairwise(error.args[1])), found) from None
    order = in_order(program.modules, without_cycles(program.modules, [*certain, *seen, *found]))
    return list(filter(set(program.pipelines).__contains__, order))


def _refuse_clashes(uses: list[PlaceUse]) -> None:
    for certainty, first, second in dependencies(use for use in uses if use.replaces).values():
        assert certainty is Certainty.CERTAIN
        message = f"{second.place.label} is replaced both here and by {first.node.source.name}:{first.span.line}"
        hint = "give each its own output, or join the two in one pipeline"
        raise CompileError(Diagnostic(message, "compile", second.node.source, second.span, hint, None, "UsageError"))


def _cycle(program: Program, edges: list[Edge], found: Mapping[Edge, Dependency]) -> CompileError:
    steps, shared = [], []
    for first, then in edges:
        earlier, later = program.modules[first].name, program.modules[then].name
        if (first, then) in program.imports:
            steps.append(f"{later} imports {earlier}")
        else:
            shared.append(use := found[first, then].use)
            steps.append(
                f"{later} {'adds to' if use.place.writes else 'reads'} {use.place.label}, which {earlier} writes"
            )
    message = f"these pipelines need each other in a cycle: {'; '.join(steps)}"
    hint = "move the statements that close the cycle into one file, where they run from top to bottom"
    return CompileError(Diagnostic(message, "compile", shared[0].node.source, shared[0].span, hint, None, "UsageError"))
