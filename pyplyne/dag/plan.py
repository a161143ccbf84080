"""Decides, for each selected node, how long its table may stay a plan."""

import ast
from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

from pyplyne.compiler.facts import FunctionCall, MethodCall, PythonCall, VariableRead, inside
from pyplyne.dag.graph import Effect, Node
from pyplyne.dag.select import Selection

# lazy: later verbs extend it. collect: Python or the user gets it. drain: nothing reads it, but its errors must show.
Fate = Literal["lazy", "collect", "drain"]


class NodePlan(NamedTuple):
    node: Node
    fate: Fate
    certain: bool  # its value will be needed whatever the cache holds
    readers: list[Node]
    may_change_at: int | None  # the first node that gives its table to code which could change it in place

    @property
    def expression(self) -> ast.expr:
        """Its code, less the boundary that would compute a plan. A deferred plan that Python sees stays as it is."""
        assert isinstance(self.node.code, ast.Assign | ast.Expr)
        value = self.node.code.value
        return value if self.node.deferred and self.fate == "collect" else inside(value, "auto", "defer")

    def explanation(self, name_of: Callable[[Node], str]) -> str | None:
        if self.node.shape != "df" or not self.node.binds:
            return None
        name = self.node.binds[0]
        if self.fate == "lazy":
            return f"{self.node.name} stays lazy, fused into {', '.join(map(name_of, self.readers))}"
        if self.fate == "drain":
            return f"{self.node.name} ends a plan"
        python = next((name_of(reader) for reader in self.readers if name in reader.needs_value), None)
        return f"{self.node.name} is cut, as {f'{python} reads it in Python' if python else 'it is a target'}"


def plan(selection: Selection, given: Collection[int] = ()) -> list[NodePlan]:
    shown = {node.index for node in selection.shown.values()}
    readers: dict[int, list[Node]] = {node.index: [] for node in selection.nodes}
    wanted, certain = set(shown), set(shown)
    changers: dict[int, int] = {}
    for node in selection.nodes:
        for name, origin in () if node.index in given else node.reads.items():
            readers[origin].append(node)
            if name in node.needs_value:
                wanted.add(origin)
                if node.effect > Effect.NONE and not node.cached:
                    certain.add(origin)
                if origin in node.may_change or node.changed_in_place:
                    changers.setdefault(origin, node.index)
    return [
        NodePlan(
            node,
            "collect" if node.index in wanted else "lazy" if readers[node.index] else "drain",
            node.index in certain,
            readers[node.index],
            changers.get(node.index) if node.shape == "df" and not node.deferred else None,
        )
        for node in selection.nodes
    ]


def read_before_calls(node: Node) -> set[str]:
    """The variables that it reads only as arguments of each of its Python calls, and so before any of them."""
    calls = [part for part in ast.walk(node.code) if isinstance(part, PythonCall | MethodCall | FunctionCall)]
    calls = [call for call in calls if not isinstance(call, FunctionCall) or call.variable]

    def occurrences(name: str, tree: ast.AST) -> int:
        return sum(isinstance(part, VariableRead) and part.id == name for part in ast.walk(tree))

    return {
        name
        for name in node.reads
        if calls and all(0 < occurrences(name, call) == occurrences(name, node.code) for call in calls)
    }
