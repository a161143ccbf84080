"""What the parts of the translation share."""

import ast
import builtins
from abc import ABC, abstractmethod

from pyplyne.catalogue import Function
from pyplyne.compiler import facts
from pyplyne.dag.graph import Node
from pyplyne.emit import build
from pyplyne.emit.names import Namespace


class Translation(ABC):
    """Of one statement."""

    def __init__(self, names: Namespace, node: Node, later: dict[ast.Call, list[ast.expr]]) -> None:
        """`later` are the outputs that its readers' globs may match."""
        self.names, self.knowledge, self.node, self.later_outputs = names, names.knowledge, node, later

    @abstractmethod
    def value(self, node: ast.expr) -> ast.expr:
        """Any lowered expression, as plain Python."""

    def is_bound(self, read: ast.Name) -> bool:
        """By the time that this statement runs."""
        index = self.node.index
        return isinstance(read, facts.BuiltinRead) or self.knowledge.first_bound.get(read.id, index) < index

    def call(self, node: facts.Invocation, arguments: list[ast.expr]) -> ast.Call:
        match node:
            case facts.FunctionCall(variable=ast.Name() as variable) if self.knowledge.hides_function(variable):
                code = self.value(variable)
            case facts.FunctionCall() if not node.variable or self.knowledge.hides_function(node.variable) is False:
                code = self.function(node.function, len(arguments), node.keywords)
            case _:
                code = self.value(node.callee if isinstance(node, facts.PythonCall) else node.func)
        return build.at(node, ast.Call(code, arguments, [build.with_parts(each, self.value) for each in node.keywords]))

    def function(self, entry: Function, arguments: int, keywords: list[ast.keyword]) -> ast.expr:
        """The language's function on plain values, which is Python's own where that means the same."""
        if entry.name in ("date", "datetime") and arguments >= 3:
            return self.names.imported("datetime", entry.name, entry.name)
        if not (entry.outside_verbs or hasattr(builtins, entry.name)):  # a macro's, and an error on plain values
            return ast.Attribute(ast.Attribute(self.names.prelude("runtime"), "functions"), entry.name)
        has_default = entry.converts and any(each.arg == "default" for each in keywords)
        is_builtin = not (entry.outside_verbs or has_default) and self.names.is_free(entry.name)
        return ast.Name(entry.name) if is_builtin else self.names.prelude(entry.name)
