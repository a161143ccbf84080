"""Where a column's values come from."""

from functools import cache
from typing import NamedTuple

from pyplyne.analysis.frames import Findings
from pyplyne.analysis.values import Inferred, KnownTable, SourceColumn, as_table
from pyplyne.catalogue import columns
from pyplyne.dag.graph import Graph, Node
from pyplyne.dag.render.description import ColumnDescription, TableDescription
from pyplyne.dag.render.labels import one_line
from pyplyne.dag.select import full_name
from pyplyne.diagnostics import UsageError, did_you_mean, hint_of, with_hint
from pyplyne.secrets import redact

MAX_DESCRIBED_SOURCES = 12  # of one column


class Lineage(NamedTuple):
    node: str
    column: str
    type: str | None
    origins: list[SourceColumn]


def find_column(graph: Graph, target: str) -> tuple[Node, str]:
    """Splits NODE.COLUMN. Both parts may hold dots, and a bare writer goes by its path."""
    nodes = {graph.name_of(node): node for node in graph.nodes if node.kind in ("value", "effect")}
    if (short := target.partition(".")[0]) not in nodes and (meant := full_name(graph, nodes, short)):
        nodes[short] = nodes[meant]
    for name in sorted(nodes, key=len, reverse=True):
        if target.startswith(f"{name}."):
            return nodes[name], target.removeprefix(f"{name}.").strip("`")
    if target in nodes or "." not in target:
        raise with_hint(UsageError(f"{target!r} names no column"), "write NODE.COLUMN, as in totals.amount")
    name = target.rpartition(".")[0]
    raise with_hint(UsageError(f"there is no node {name!r}"), did_you_mean(name, nodes))


def lineage_of(graph: Graph, findings: Findings, node: Node, column: str) -> Lineage:
    name, known = graph.name_of(node), findings.values[node.index]
    if node.shape is None and findings.table(node) is None and not as_table(known).rest:
        raise UsageError(f"{name} isn't a table")
    table = as_table(known)
    spelling = require_column(table, column, name)
    value = table.other_column(column) if spelling is None else table.columns[spelling]
    return Lineage(name, spelling or column, value.type, _origins(value))


def require_column(table: KnownTable, column: str, where: str) -> str | None:
    """Its spelling in the table, or None if it may be among the columns that aren't known."""
    spelling = columns.spelling_of(column, table.columns)
    if spelling is None and table.complete:
        error = columns.unknown(column, table.columns, f" in {where}")
        raise with_hint(UsageError(str(error)), hint_of(error))
    return spelling


def in_words(origin: SourceColumn) -> str:
    part = origin.column or ("(its rows)" if origin.certain else "(any column)")
    return f"{'from' if origin.certain else 'perhaps from'} {one_line(origin.source)}: {one_line(part)}"


def described_tables(graph: Graph, findings: Findings) -> dict[int, TableDescription]:
    """By node, for drawings. It opens the files whose columns no verb has needed."""
    worded, masked = cache(in_words), cache(redact)

    def described(name: str, value: Inferred) -> ColumnDescription:
        origins = _origins(value)
        sources = [worded(origin) for origin in origins[:MAX_DESCRIBED_SOURCES]]
        more = [f"and {len(origins) - len(sources)} more"] * (len(origins) > len(sources))
        return {"name": masked(name), "type": value.type, "sources": sources + more}

    tables: dict[int, TableDescription] = {}
    for index, known in findings.values.items():
        node = graph.nodes[index]
        if findings.table(node) or (node.binds and node.shape == "df"):
            table = as_table(known)
            tables[index] = {
                "columns": [described(*each) for each in table.columns.items()],
                "complete": table.complete,
            }
    return tables


def _origins(value: Inferred) -> list[SourceColumn]:
    certain = {origin for origin in value.origins if origin.certain}
    origins = certain | {origin for origin in value.origins if origin._replace(certain=True) not in certain}
    return sorted(origins, key=lambda origin: (origin.source, origin.column or ""))
