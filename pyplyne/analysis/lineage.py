"""Where a column's values come from."""

from typing import NamedTuple

from pyplyne.analysis.frames import Findings
from pyplyne.analysis.values import SourceColumn, as_table
from pyplyne.catalogue import columns
from pyplyne.dag.graph import Graph, Node
from pyplyne.dag.select import full_name
from pyplyne.diagnostics import UsageError, did_you_mean, hint_of, with_hint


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
    spelling = columns.spelling_of(column, table.columns)
    if spelling is None and table.complete:
        error = columns.unknown(column, table.columns, f" in {name}")
        raise with_hint(UsageError(str(error)), hint_of(error))
    value = table.other_column(column) if spelling is None else table.columns[spelling]
    certain = {origin for origin in value.origins if origin.certain}
    origins = certain | {origin for origin in value.origins if origin._replace(certain=True) not in certain}
    ordered = sorted(origins, key=lambda origin: (origin.source, origin.column or ""))
    return Lineage(name, spelling or column, value.type, ordered)
