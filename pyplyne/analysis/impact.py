"""What a column affects: the later columns that it goes into, and the tables whose rows it decides."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from pyplyne.analysis.checker import Checker
from pyplyne.analysis.frames import Stage
from pyplyne.analysis.lineage import find_column, lineage_of, require_column
from pyplyne.analysis.values import SAME_NAME, Inferred, KnownTable, Origins, SourceColumn, as_table, as_value
from pyplyne.catalogue import ColumnRule
from pyplyne.compiler.facts import VerbCall
from pyplyne.dag.graph import Graph, Node

_TRACED = "\0traced"  # as a source, it stands for the table that is asked about
_ONLY_COLUMNS = (ColumnRule.ADD, ColumnRule.SELECT, ColumnRule.RENAME, ColumnRule.DROP, ColumnRule.SUMMARIZE)


class Affected(NamedTuple):
    node: str
    column: str | None  # None for its rows or, if not `certain`, for any of its value
    certain: bool = True
    through: str | None = None  # for rows: the verb that reads the column, or the earlier node whose rows it decides


class Impact(NamedTuple):
    origin: str  # a node or a source
    column: str
    affected: list[Affected]


def impact_of(checker: Checker, target: str) -> Impact:
    """`target` is NODE.COLUMN, or SOURCE.COLUMN for a file that is only read. The checker must be new."""
    graph, findings = checker.graph, checker.findings
    source = _source_named(graph, target)
    start, column = (None, target.removeprefix(f"{source}.").strip("`")) if source else find_column(graph, target)
    trace = _Trace(graph, SourceColumn(source or _TRACED, column))
    for node in graph.nodes:
        stages, mentions = len(findings.stages), len(findings.mentions)
        checker.check(node)
        if node is start:
            _mark(checker, node, lineage_of(graph, findings, node, column).column, trace.traced)
        elif node.kind != "import":
            places = zip(node.accesses, graph.places[node.index], strict=True)
            for reader in (access.call for access, place in places if place.label == source):
                if isinstance(table := findings.known.get(reader), KnownTable):
                    require_column(table, column, source or "")
            named = {each.site for each in findings.mentions[mentions:] if trace.certainty(each.value.origins)}
            verbs = [each.verb.name for each in findings.stages[stages:] if _decides_rows(each, named, trace)]
            trace.add(node, findings.table(node) or as_value(findings.values[node.index]), verbs)
    return Impact(graph.name_of(start) if start else source or "", column, trace.affected)


class _Trace:
    def __init__(self, graph: Graph, traced: SourceColumn) -> None:
        self.graph, self.traced = graph, traced
        self.affected: list[Affected] = []
        self._with_rows: set[int] = set()

    def certainty(self, origins: Origins) -> bool | None:
        """None if the traced column isn't among them."""
        ours = (each for each in origins if each.source == self.traced.source)
        found = {
            each.certain and each.column != SAME_NAME
            for each in ours
            if each.column == SAME_NAME
            or (each.column is None and not each.certain)
            or (each.column or "").casefold() == (self.traced.column or "").casefold()
        }
        return max(found, default=None)

    def add(self, node: Node, value: KnownTable | Inferred, verbs: list[str]) -> None:
        name, before = self.graph.name_of(node), len(self.affected)
        if isinstance(value, KnownTable):
            self.affected += self._columns(name, value)
        elif self.certainty(value.origins) is not None:
            self.affected.append(Affected(name, None, certain=False))
        earlier = sorted(self._with_rows.intersection(self.graph.needs[node.index]))
        through = [*dict.fromkeys(verbs)] or [self.graph.name_of(self.graph.nodes[index]) for index in earlier]
        if through:
            self._with_rows.add(node.index)
            if isinstance(value, KnownTable) or len(self.affected) == before:
                self.affected.append(Affected(name, None, through=", ".join(through)))

    def _columns(self, name: str, table: KnownTable) -> Iterator[Affected]:
        for column, value in table.columns.items():
            if (certain := self.certainty(value.origins)) is not None:
                yield Affected(name, column, certain)
        if not table.complete and self.certainty(table.rest) is not None:
            yield Affected(name, None, certain=False)


def _source_named(graph: Graph, target: str) -> str | None:
    """A file that the pipeline writes goes by its writer."""
    places = [place for each in graph.places for place in each]
    read = {place.label for place in places} - {place.label for place in places if place.writes}
    return max((label for label in read if target.startswith(f"{label}.")), key=len, default=None)


def _mark(checker: Checker, node: Node, column: str, traced: SourceColumn) -> None:
    """Makes the column a source of its own, also in the file that its table has been written to."""
    known = checker.findings.values[node.index]
    table = as_table(known)
    value = table.columns.get(column) or table.other_column(column)
    marked = table._replace(columns={**table.columns, column: value._replace(origins=value.origins | {traced})})
    checker.findings.values[node.index] = marked
    writes = checker.inputs.writes
    writes.update({key: each._replace(table=marked) for key, each in writes.items() if each.table is known})


def _decides_rows(stage: Stage, named: set[ast.expr], trace: _Trace) -> bool:
    """Whether the verb keeps, groups, orders, matches or checks rows by the column, which is named in these places."""
    if stage.verb.all_by_default and stage.inputs and all(each.is_option for each in stage.code.arguments):
        return trace.certainty(stage.inputs[0].origins()) is not None
    named = named | {code for code, origins in stage.read.items() if trace.certainty(origins)}
    given = (each.value for each in stage.code.arguments if each.is_option or stage.verb.columns not in _ONLY_COLUMNS)
    return stage.verb.takes is not None and any(part in named for each in given for part in _own_parts(each))


def _own_parts(code: ast.AST) -> Iterator[ast.AST]:
    """Without the verbs inside it, which are stages of their own."""
    if not isinstance(code, VerbCall):
        yield code
        for part in ast.iter_child_nodes(code):
            yield from _own_parts(part)
