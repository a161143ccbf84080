"""The edges that cached calls make through files that they don't declare."""

from collections.abc import Callable

from pyplyne.dag.graph import Effect, Graph, Node


def with_edges(graph: Graph, may_see: Callable[[Node, Node], bool]) -> Graph:
    """`may_see` is asked of each node and each earlier one that writes or has cached calls."""
    needs = [set(each) for each in graph.needs]
    writers = [node for node in graph.nodes if node.cached_calls or graph.writes(node)]
    for node in graph.nodes if any(writer.cached_calls for writer in writers) else ():
        needs[node.index].update(each.index for each in writers if each.index < node.index and may_see(node, each))
    return graph._replace(needs=needs)


def unobserved(graph: Graph) -> Graph:
    """With no cache, and in exported Python, nothing is known of a call's files."""

    def may_see(node: Node, writer: Node) -> bool:
        may_write = writer.cached_calls and writer.effect is Effect.ANYTHING
        may_read = (may_write or node.cached_calls) and looks(node)
        return is_near(graph, node, writer) and bool(may_read or (may_write and graph.places[node.index]))

    return with_edges(graph, may_see)


def is_near(graph: Graph, node: Node, writer: Node) -> bool:
    """A module's statement is brought into another file only by a file that they are known to share."""
    return writer.module == node.module or writer.module in graph.pipelines


def looks(node: Node) -> bool:
    return (node.effect is Effect.ANYTHING and not node.imports) or node.looks_at_files
