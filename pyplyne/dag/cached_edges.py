"""The edges that cached calls may make through files that they don't declare."""

from collections.abc import Callable
from itertools import count

from pyplyne.dag.graph import Effect, Graph, Node

NodeTest = Callable[[Node], bool]


def with_possible_edges(
    graph: Graph,
    reads_no_file: NodeTest = lambda node: False,
    *,
    is_observed: bool = False,
) -> Graph:
    """What may read a file comes after whatever may write any.

    The test tells what a statement's calls were seen to do. If the run `is_observed`, it will find out whether a call
    reads a known path, so those writers can be left out. With no cache, and in exported Python, nothing is known.
    """
    possible: dict[int, set[int]] = {}
    groups, latest = count(-1, -1), dict[tuple[str | None, bool], int]()  # by module, and whether only calls see it
    for node in graph.nodes:
        is_call = bool(node.cached_calls) and looks(node) and not reads_no_file(node)
        is_plain = node.looks_at_files or (node.uncached_effect is Effect.ANYTHING and not node.imports)
        if is_call or is_plain or node.environment or graph.places[node.index]:
            seen = ((module, kind) for module in (None, node.module) for kind in (False, is_call))
            possible[node.index] = {latest[each] for each in seen if each in latest}
        is_anywhere = writes_anywhere(node)
        if is_anywhere or any(p.writes and not (is_observed and p.path) for p in graph.places[node.index]):
            key, group = (None if node.module in graph.pipelines else node.module, not is_anywhere), next(groups)
            possible[group], latest[key] = {node.index, latest.get(key, node.index)}, group
    return graph._replace(may_need=possible)


def writes_anywhere(node: Node) -> bool:
    """Its past says nothing once its code, arguments or files have changed, and only its turn in a run shows that."""
    return bool(node.cached_calls) and node.effect is Effect.ANYTHING


def is_near(graph: Graph, node: Node, writer: Node) -> bool:
    """A module's statement is brought into another file only by a file that they are known to share."""
    return writer.module == node.module or writer.module in graph.pipelines


def looks(node: Node) -> bool:
    return (node.effect is Effect.ANYTHING and not node.imports) or node.looks_at_files
