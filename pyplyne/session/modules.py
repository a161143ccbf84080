"""The statements of imported .ply modules, each of which waits until a snippet needs it."""

import ast
from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakSet

from pyplyne.compiler.program import Binding, Program, Statement
from pyplyne.dag.graph import Graph
from pyplyne.dag.select import needed_for
from pyplyne.session.observer import graph_of


class _Import(NamedTuple):
    graph: Graph
    statements: list[Statement]


class Modules:
    def __init__(self, library: object) -> None:
        self.library = library
        self.bindings: dict[str, Binding] = {}  # the names that stand for modules, and have no value
        self._definitions: dict[str, tuple[_Import, int]] = {}
        self.done: WeakSet[ast.stmt] = WeakSet()

    def add(self, program: Program) -> None:
        """Importing a module again starts it afresh."""
        statements = [statement for statement in program.statements if statement.module]
        imported = _Import(graph_of(statements, self.library), statements)
        self._definitions |= {name: (imported, node.index) for node in imported.graph.nodes for name in node.binds}

    def needed_by(self, statements: Iterable[Statement]) -> list[Statement]:
        parts = (part for statement in statements for part in ast.walk(statement.code)) if self._definitions else ()
        return self.needed_for([part.id for part in parts if isinstance(part, ast.Name)])

    def needed_for(self, names: Iterable[str]) -> list[Statement]:
        """Those that have yet to run, in program order."""
        wanted: dict[int, tuple[_Import, set[int]]] = {}
        for imported, index in (self._definitions[name] for name in names if name in self._definitions):
            wanted.setdefault(id(imported), (imported, set()))[1].add(index)
        return [statement for imported, roots in wanted.values() for statement in self._pending(imported, roots)]

    def _pending(self, imported: _Import, roots: set[int]) -> list[Statement]:
        nodes, needed = imported.graph.nodes, sorted(needed_for(imported.graph, roots))
        last_change = max((node.index for node in nodes if node.mutates and node.code in self.done), default=0)
        if any(nodes[i].precedes_change and nodes[i].code not in self.done for i in needed if i < last_change):
            self.done -= {node.code for node in nodes}  # it would see a change that comes after it, so start afresh
        return [imported.statements[index] for index in needed if nodes[index].code not in self.done]


def main_statements(program: Program) -> list[Statement]:
    """With one for each name that a .ply import gives, which the compiler resolves but later snippets need too."""
    statements = [statement for statement in program.statements if not statement.module]
    if not program.modules:
        return statements
    computing = (statement.span for statement in statements if isinstance(statement.code, ast.Assign | ast.Expr))
    lines = {line for span in computing for line in range(span.line, span.end_line + 1)}
    imports = (each for each in program.references if each.source is program.source and each.span.line not in lines)
    for name, span in {reference.name: reference.span for reference in imports}.items():
        binding = program.bindings.get(name, Binding())
        if binding.members is not None:
            code: ast.stmt = ast.Import([ast.alias(name)])
        elif binding.stands_for:
            code = ast.Assign([ast.Name(name, ast.Store())], ast.Name(binding.stands_for, ast.Load()))
            binding = binding._replace(stands_for=None)
        else:
            continue
        code.lineno = code.end_lineno = span.line
        statements.append(Statement(ast.fix_missing_locations(code), program.source, span, "", binding))
    return sorted(statements, key=lambda statement: statement.span)
