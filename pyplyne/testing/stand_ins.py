"""Works out, without running anything, what given tables leave out, and which checks would look at that."""

import ast
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import NamedTuple

import polars as pl

from pyplyne.analysis.checker import Checker
from pyplyne.analysis.frames import Findings
from pyplyne.analysis.inputs import Header, ReaderCall
from pyplyne.analysis.values import SAME_NAME, Inferred, KnownTable, SourceColumn
from pyplyne.catalogue import columns
from pyplyne.compiler.facts import VerbCall
from pyplyne.dag.graph import Node
from pyplyne.plan.dtypes import USUAL, coarse_type
from pyplyne.plan.protocols import TableSource
from pyplyne.runner.loading import Loaded
from pyplyne.runner.schemas import header_of, open_reader

_AS_APPEND = "lambda write: lambda rows, {0}, *arguments, **options: write(rows, {0}, 'append')"
# For each verb that judges rows, a function from it to one that doesn't.
_UNCHECKED = {
    "check": "lambda check: lambda table, *arguments, **options: table",
    "write_database": _AS_APPEND.format("table, uri"),
    "write_delta": _AS_APPEND.format("path"),
}


class RealColumns(NamedTuple):
    types: dict[str, pl.DataType | None]
    complete: bool = False
    by_values: frozenset[str] = frozenset()  # a reader of text chose these types, and other values would get others


class StandIns(NamedTuple):
    loaded: Loaded  # without the checks on columns that are left out
    left_out: dict[int, list[str]]  # by node
    unread: dict[int, list[str]]  # by node: given columns that no verb names, and that may not be real ones


class RealSources:
    """Opens each file's header once. It reaches no database or bucket."""

    def __init__(self) -> None:
        self._sources: dict[str, TableSource | None] = {}
        self._by_label: dict[str, TableSource] = {}

    def __call__(self, reading: ReaderCall) -> Header | None:
        key = repr((reading.verb.name, reading.path, reading.options))
        if key not in self._sources:
            self._sources[key] = None
            with suppress(OSError, ValueError, TypeError):
                self._sources[key] = open_reader(reading, whole=False)
        if source := self._sources[key]:
            self._by_label[reading.label] = source
        return header_of(source, reading) if source else None

    def columns(self, loaded: Loaded, indexes: Sequence[int]) -> dict[int, RealColumns]:
        """What these nodes' tables would have in a real run."""
        checker = Checker(loaded.graph, self, before_run=True)
        for node in loaded.graph.nodes[: max(indexes, default=-1) + 1]:
            checker.inputs.distrusted = False  # the file as it is now is the best guide that there is
            checker.check(node)
        return {index: self._columns(checker.findings.table(loaded.graph.nodes[index])) for index in indexes}

    def _columns(self, table: KnownTable | None) -> RealColumns:
        if table is None:
            return RealColumns({})
        types, by_values = {}, set()
        for name, value in table.columns.items():
            types[name] = USUAL.get(value.type or "") if value.type != "null" else None
            for origin in value.origins if len(value.origins) == 1 and value.type != "null" else ():
                source = self._by_label.get(origin.source)
                if source and (dtype := source.schema.get(origin.column or "")) and coarse_type(dtype) == value.type:
                    types[name] = dtype
                    by_values |= {name} if source.parses_text else set()
        return RealColumns(types, table.complete, frozenset(by_values))


def stand_ins(loaded: Loaded, given: Mapping[int, Sequence[str]], real: Mapping[int, RealColumns]) -> StandIns:
    """`given` has each table's columns. Where its real ones aren't known, they are those that the program names."""
    checker = Checker(loaded.graph, lambda reading: None)
    labels = {f"\0{index}": index for index in given}  # which no path can be
    for node in loaded.graph.nodes:
        if node.index in given:
            label, known = f"\0{node.index}", real[node.index]
            names = dict.fromkeys([*known.types, *given[node.index]])
            table = {name: Inferred(None, frozenset([SourceColumn(label, name)]), True, True) for name in names}
            rest = frozenset([] if known.complete else [SourceColumn(label, SAME_NAME)])
            checker.findings.values[node.index] = KnownTable(table, known.complete, rest)
        else:
            checker.check(node)
    left_out = {index: [name for name in real[index].types if name not in given[index]] for index in given}
    for mention in checker.findings.mentions:
        origins = sorted((each for each in mention.value.origins if each.column == mention.name), key=str)
        holders = [labels[each.source] for each in origins if each.source in labels]
        is_held = any(columns.spelling_of(mention.name, [*given[index], *left_out[index]]) for index in holders)
        if holders and len(holders) == len(origins) and not is_held:  # after a join, either table may have it
            left_out[holders[0]].append(mention.name)
    absent = {(label, name) for label, index in labels.items() for name in left_out[index]}
    read = {
        (labels[source], (column or mention.name).casefold())
        for mention in checker.findings.mentions
        for source, column, _ in mention.value.origins
        if source in labels
    }
    unread = {
        index: [name for name in names if name not in real[index].types and (index, name.casefold()) not in read]
        for index, names in given.items()
    }
    return StandIns(_without_checks(loaded, checker.findings, absent), left_out, unread)


def _without_checks(loaded: Loaded, findings: Findings, absent: set[tuple[str, str]]) -> Loaded:
    """Those that name one of these columns, or one that is computed from them. A writer's key and slice are checks."""
    nulls = {
        mention.code
        for mention in findings.mentions
        for source, column, certain in mention.value.origins
        if (source, column if column or certain else mention.name) in absent  # past Python, only the name tells
    }

    def changed(node: Node) -> Node:
        checks = (part for part in ast.walk(node.code) if isinstance(part, VerbCall))
        skipped = [
            call
            for call in checks
            if call.verb.name in _UNCHECKED
            and any(part in nulls for argument in call.arguments for part in ast.walk(argument.value))
        ]
        if not skipped:
            return node
        copy = deepcopy(node, {id(node.source): node.source})
        copy.accesses = node.accesses  # whose calls stay verbs
        positions = (position for position, part in enumerate(ast.walk(node.code)) if part in skipped)
        parts = list(ast.walk(copy.code))
        for call in (parts[position] for position in positions):
            assert isinstance(call, VerbCall)
            call.func = ast.Call(ast.parse(_UNCHECKED[call.verb.name], mode="eval").body, [call.func], [])
            for part in ast.walk(call.func):
                ast.copy_location(part, call)
            call.__class__ = ast.Call  # type: ignore[assignment]
        return copy

    if not nulls:
        return loaded
    return loaded._replace(graph=loaded.graph._replace(nodes=list(map(changed, loaded.graph.nodes))))
