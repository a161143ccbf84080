"""The statements that a session has run, as a graph."""

import ast
from collections import deque

from pyplyne.compiler.program import Statement
from pyplyne.dag.graph import Graph, Node
from pyplyne.dag.select import upstream
from pyplyne.session.observer import graph_of

MOST_STATEMENTS = 1000


class RecentStatements:
    """The latest statements that succeeded."""

    def __init__(self) -> None:
        self.statements: deque[Statement] = deque(maxlen=MOST_STATEMENTS)

    def add(self, statement: Statement, succeeded: bool) -> None:
        if succeeded:
            self.statements.append(statement)

    def graph(self, library: object) -> tuple[Graph, list[Node]]:
        """With the nodes worth drawing: those behind today's names and the files that were written."""
        graph = graph_of(self.statements, library)
        last = {name: node.index for node in graph.nodes for name in node.binds if name != "_"}
        writers = {place.label: index for index, places in enumerate(graph.places) for place in places if place.writes}
        wanted = upstream(graph, {*last.values(), *writers.values()})
        nodes = [node for node in graph.nodes if node.index in wanted]
        for position, node in enumerate(nodes, 1):
            if node.binds == ("_",) and node.index in writers.values() and isinstance(node.code, ast.Assign):
                node.binds = ()  # drawn as its output, like any bare writer
            if not node.binds or last.get(node.binds[0]) != node.index:  # each snippet has a line 1
                node.name = f"{node.binds[0] if node.binds else 'statement'}@{position}"
        return graph, nodes
