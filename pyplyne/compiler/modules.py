"""Compiles a file, and before it each .ply module that it imports."""

import ast
from collections.abc import Mapping
from typing import Any

from pyplyne.compiler import nodes
from pyplyne.compiler.builder import AstBuilder
from pyplyne.compiler.lowering import holds_by_syntax
from pyplyne.compiler.program import Binding, Loader, Program, Statement
from pyplyne.compiler.scopes import UNKNOWN, Place, Scope
from pyplyne.compiler.statements import lower_statement, target_of
from pyplyne.diagnostics import CompileError, Diagnostic, did_you_mean
from pyplyne.source import Source, Span
from pyplyne.syntax import Node, Root, parse_recovering
from pyplyne.verbs import VERBS

MAX_IMPORT_DEPTH = 50


def compile_program(
    source: Source | str, loader: Loader | None = None, bindings: Mapping[str, Binding] | None = None
) -> Program:
    """Never raises: mistakes are in `diagnostics`. `bindings` are names that exist already, as in a session."""
    source = Source(source) if isinstance(source, str) else source
    linker = _Linker(source, loader)
    linker.compile_main(linker.parse(source), source, bindings)
    return linker.program


def compile_ast(
    tree: Root,
    filename: str | None = None,
    *,
    loader: Loader | None = None,
    bindings: Mapping[str, Binding] | None = None,
) -> ast.Module:
    """A module to run in `runtime_globals()`, or `CompileError` with every mistake."""
    source = tree.source if filename in (None, tree.source.name) else Source(tree.source.text, filename or "")
    linker = _Linker(source, loader)
    linker.compile_main(tree, source, bindings)
    if linker.program.diagnostics:
        raise CompileError(*linker.program.diagnostics)
    return ast.Module([statement.code for statement in linker.program.statements], [])


class _Linker:
    def __init__(self, source: Source, loader: Loader | None) -> None:
        self.program = Program(source, [], {}, [], [], {})
        self.loader = loader
        self.definitions: dict[str, Place] = {}
        self.modules: dict[str, Binding | None] = {}  # None for one of Python's
        self.route: list[str] = []  # the modules being compiled

    def parse(self, source: Source) -> Root:
        tree, diagnostics = parse_recovering(source)
        self.program.diagnostics.extend(diagnostics)
        return tree

    def compile_main(self, tree: Root, source: Source, given: Mapping[str, Binding] | None) -> None:
        scope = Scope(source, "", {} if given is None else given, self.definitions, self.program.references)
        self.program.statements.extend(_File(self, scope).compile(tree))
        self.program.bindings.update(scope.bound)
        order = {id(each): place for place, each in enumerate([*self.program.modules.values(), source])}
        self.program.diagnostics.sort(key=lambda found: (order[id(found.source)], found.span or ()))

    def module(self, name: str, importer: Scope, where: Any) -> Binding | None:
        """The .ply module of this name, compiled the first time that it is asked for."""
        if name in self.route:
            route = " -> ".join([*self.route[self.route.index(name) :], name])
            hint = "move what they share to a module that imports none of them"
            raise importer.error(where, f"these modules import each other in a cycle: {route}", hint)
        if name not in self.modules:
            try:
                found = self.loader(name) if self.loader else None
            except (ImportError, OSError) as error:
                raise importer.error(where, f"can't import {name}: {error}", None) from None
            if found is not None and len(self.route) >= MAX_IMPORT_DEPTH:
                message = f"imports are nested too deep: the limit is {MAX_IMPORT_DEPTH} modules"
                raise importer.error(where, message, "import the inner modules from the main file first")
            source = Source(found, f"{name.replace('.', '/')}.ply") if isinstance(found, str) else found
            self.modules[name] = source and self.compile_module(name, source)
        return self.modules[name]

    def compile_module(self, name: str, source: Source) -> Binding:
        scope = Scope(source, name, {}, self.definitions, self.program.references)
        self.program.modules[name] = source
        self.route.append(name)
        try:
            statements = _File(self, scope).compile(self.parse(source))
        finally:
            self.route.pop()
        self.program.statements.extend(statements)
        members = {}
        for member, binding in scope.bound.items():
            self.program.bindings[scope.qualified(member)] = binding
            members[member] = binding._replace(stands_for=binding.stands_for or scope.qualified(member))
        return Binding(None, "module", name, members)


class _File:
    def __init__(self, linker: _Linker, scope: Scope) -> None:
        self.linker, self.scope = linker, scope
        self.statements: list[Statement] = []

    def compile(self, tree: Root) -> list[Statement]:
        scope = self.scope
        built = [self.build(node) for node in tree.children]
        for statement, _ in reversed(built):
            if statement and (target := target_of(statement)):
                binding = Binding(None, holds_by_syntax(getattr(statement, "value", target)))
                scope.upcoming.setdefault(target.id, []).append((scope.source.span_of(target), binding))
        broken = [(name, span) for name, span in reversed(tree.broken) if name]
        for node, (statement, scope.has_tight_annotation) in zip(tree.children, built, strict=True):
            while broken and broken[-1][1] < node.span:
                self.spoil(*broken.pop())
            if statement is None or not self.add(statement, node):
                for name, span in _names_bound(node):
                    self.spoil(name, span)
        for name, span in broken:
            self.spoil(name, span)
        return self.statements

    def spoil(self, name: str, span: Span) -> None:
        self.scope.bound[name] = UNKNOWN
        self.scope.definitions[self.scope.qualified(name)] = self.scope.source, span
        self.scope.broken.add(name)

    def report(self, error: CompileError | RecursionError, node: Node) -> None:
        if isinstance(error, CompileError):
            found = error.diagnostic
        else:
            hint = "give parts of it names"
            found = Diagnostic("this statement is nested too deep", "compile", self.scope.source, node.span, hint)
        named = node.data in ("assignment", "param")
        name = self.scope.qualified(_names_bound(node)[0][0]) if named else None
        self.linker.program.diagnostics.append(found._replace(node=name))

    def build(self, node: Node) -> tuple[ast.stmt | None, bool]:
        builder = AstBuilder(self.scope.source)
        try:
            return builder.build(node), builder.has_tight_annotation
        except (CompileError, RecursionError) as error:
            self.report(error, node)
            return None, False

    def add(self, statement: ast.stmt, node: Node) -> bool:
        scope, target = self.scope, target_of(statement)
        try:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                self.add_import(statement, node)
                return True
            code, binding = lower_statement(scope, statement)
        except (CompileError, RecursionError) as error:
            self.report(error, node)
            return False
        finally:
            if target:
                scope.upcoming[target.id].pop()
        reads_broken = scope.broken and binding.shape is None and self.reads_broken(code)
        self.statements.append(Statement(code, scope.source, node.span, scope.module, binding))
        if target:
            scope.bind(target.id, binding, scope.source.span_of(target))
            if reads_broken:
                scope.broken.add(target.id)
        return True

    def reads_broken(self, code: ast.stmt) -> bool:
        names = (part for part in ast.walk(code) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load))
        return any(name.id.rpartition(".")[2] in self.scope.broken for name in names)

    def add_import(self, statement: ast.Import | ast.ImportFrom, node: Node) -> None:
        scope, python = self.scope, []
        for alias, (name, span) in zip(statement.names, _names_bound(node), strict=True):
            if isinstance(statement, ast.Import):
                binding = self.imported_module(alias, name)
            else:
                binding = self.imported_name(statement, alias, name)
            scope.bind(name, binding, span)
            if isinstance(statement, ast.ImportFrom) and alias.asname and binding.stands_for:
                written = scope.source.span_of(alias)
                written = written._replace(end_line=written.line, end_column=written.column + len(alias.name))
                scope.refer(written, alias.name, binding.stands_for)
            if binding.stands_for is None and not self.linker.modules.get(alias.name):
                python += self.qualified_aliases(alias, name)
        if python:
            statement.names = python
            holds: Any = "module" if isinstance(statement, ast.Import) else "unknown"
            self.statements.append(Statement(statement, scope.source, node.span, scope.module, Binding(None, holds)))

    def qualified_aliases(self, alias: ast.alias, name: str) -> list[ast.alias]:
        if not self.scope.module:
            return [alias]
        # `import os.path` binds `os`, which takes two aliases once the name has to be qualified.
        wanted = {alias.name: name} if alias.asname else {name: name, alias.name: alias.name}
        return [nodes.at(alias, ast.alias(module, self.scope.qualified(bound))) for module, bound in wanted.items()]

    def imported_module(self, alias: ast.alias, name: str) -> Binding:
        module = self.linker.module(alias.name, self.scope, alias)
        earlier = None if alias.asname else self.scope.find(name)
        if module is None:  # a folder may hold both kinds of module
            return Binding(None, "module", None, earlier.members if earlier else None)
        return module if alias.asname else _nested(earlier, alias.name.split("."), 1, module)

    def imported_name(self, statement: ast.ImportFrom, alias: ast.alias, name: str) -> Binding:
        package = statement.module or ""
        module = self.linker.module(package, self.scope, statement)
        members = (module and module.members) or {}
        found = members.get(alias.name) or self.linker.module(f"{package}.{alias.name}", self.scope, alias)
        if module and not found:
            message = f"the module {package} has no name `{alias.name}`"
            raise self.scope.error(alias, message, did_you_mean(alias.name, members))
        return found or Binding(None, "function" if name in VERBS else "unknown")


def _nested(earlier: Binding | None, path: list[str], depth: int, module: Binding) -> Binding:
    """What the first `depth` parts of `lib.clean` stand for, keeping what earlier imports have put there."""
    if earlier is None or earlier.holds != "module":
        earlier = Binding(None, "module", ".".join(path[:depth]))
    members = dict(earlier.members or {})
    if depth == len(path):
        inherited = members if earlier.stands_for == module.stands_for else {}
        return module._replace(members={**inherited, **(module.members or {})})
    members[path[depth]] = _nested(members.get(path[depth]), path, depth + 1, module)
    return earlier._replace(members=members)


def _names_bound(statement: Node) -> list[tuple[str, Span]]:
    if statement.data == "bare":
        return []
    if statement.data in ("assignment", "param"):
        tokens = [statement.children[statement.data == "param"]]
    else:
        listed = statement.nodes[-1].nodes if statement.nodes[-1].data == "imported" else statement.nodes
        tokens = [each.last if len(each.children) > 1 else each.first for each in listed if each.data == "alias"]
    return [(token.meaning, token.span) for token in tokens]
