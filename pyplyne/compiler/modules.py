"""Compiles a file statement by statement, and before it each .ply module that it imports."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any

from pyplyne.compiler import nodes, surface
from pyplyne.compiler.builder import AstBuilder, own_name
from pyplyne.compiler.imports import lower_import
from pyplyne.compiler.program import Binding, FoundModule, Loader, Program, Statement
from pyplyne.compiler.scopes import FileScope, SharedNames
from pyplyne.compiler.statements import lower_statement, will_hold
from pyplyne.compiler.unpacking import DISCARDED, lower_unpacking
from pyplyne.diagnostics import CompileError, Diagnostic, hint_of
from pyplyne.source import Source, Span
from pyplyne.syntax import SyntaxNode, SyntaxTree, parse_recovering

MAX_IMPORT_DEPTH = 50


def compile_program(
    source: Source | str,
    loader: Loader | None = None,
    bindings: Mapping[str, Binding] | None = None,
    *,
    in_session: bool = False,
    pipelines: Sequence[FoundModule] = (),
) -> Program:
    """Never raises: mistakes are in `diagnostics`.

    `bindings` are names that exist already. `in_session` says that later code may bind more, which lambdas will see.
    `pipelines` are a folder's files, in order.
    """
    source = Source(source) if isinstance(source, str) else source
    linker = _Linker(source, loader)
    program = linker.compile_main(linker.parse(source), bindings, in_session, pipelines)
    return program._replace(pipelines=[each.name for each in pipelines], imports=list(linker.imports))


def compile_ast(
    tree: SyntaxTree,
    filename: str | None = None,
    *,
    loader: Loader | None = None,
    bindings: Mapping[str, Binding] | None = None,
) -> ast.Module:
    """A module to run in `runtime_globals()`, or `CompileError` with every mistake."""
    source = tree.source if filename is None else Source(tree.source.text, filename)
    program = _Linker(source, loader).compile_main(tree, bindings, in_session=False)
    if program.diagnostics:
        raise CompileError(*program.diagnostics)
    return ast.Module([statement.code for statement in program.statements], [])


class _Linker:
    def __init__(self, source: Source, loader: Loader | None) -> None:
        self.program = Program(source, [], {}, [], [], {})
        self.loaders = {"": loader}  # by the module that imports
        self.found: dict[tuple[int, str], FoundModule | None] = {}  # by loader and name; None for one of Python's
        self.imports: dict[tuple[str, str], None] = {}
        self.names = SharedNames(self.program.references, self.program.diagnostics)
        self.modules: dict[str, Binding] = {}
        self.missing: dict[str, ModuleNotFoundError] = {}
        self.route: list[str] = []  # the modules being compiled

    def parse(self, source: Source) -> SyntaxTree:
        tree, diagnostics = parse_recovering(source)
        self.program.diagnostics.extend(diagnostics)
        return tree

    def compile_main(
        self,
        tree: SyntaxTree,
        given: Mapping[str, Binding] | None,
        in_session: bool,
        pipelines: Sequence[FoundModule] = (),
    ) -> Program:
        program = self.program
        scope = FileScope(program.source, "", {} if given is None else given, self.names)
        file = _FileCompiler(self, scope, tree)
        if not in_session:
            self.names.main = set(scope.upcoming)
        for pipeline in pipelines:
            self.compile_module(pipeline)
        program.statements.extend(file.compile())
        program.bindings.update(scope.bound)
        order = {id(each): place for place, each in enumerate([*program.modules.values(), program.source])}
        distinct = {found._replace(node=None): found for found in reversed(program.diagnostics)}.values()
        program.diagnostics[:] = sorted(distinct, key=lambda found: (order[id(found.source)], found.span or ()))
        return program

    def module(self, name: str, importer: FileScope, where: Any) -> Binding | None:
        """The .ply module of this name, compiled the first time that it is asked for."""
        if (asked := (id(self.loaders[importer.module]), name)) not in self.found:
            self.found[asked] = self.find(name, importer, where)
        if (found := self.found[asked]) is None:
            return None
        if found.name in self.route:
            route = " -> ".join([*self.route[self.route.index(found.name) :], found.name])
            hint = "move what they share to a module that imports none of them"
            raise importer.error(where, f"these modules import each other in a cycle: {route}", hint)
        if found.name not in self.modules and len(self.route) >= MAX_IMPORT_DEPTH:
            message = f"imports are nested too deep: the limit is {MAX_IMPORT_DEPTH} modules"
            raise importer.error(where, message, "import the inner modules from the main file first")
        if importer.module:
            self.imports[found.name, importer.module] = None
        return self.compile_module(found)

    def find(self, name: str, importer: FileScope, where: Any) -> FoundModule | None:
        if (loader := self.loaders[importer.module]) is None:
            return None
        try:
            found = loader(name)
        except ModuleNotFoundError as error:
            found, self.missing[name] = None, error
        except (ImportError, OSError) as error:
            raise importer.error(where, f"can't import {name}: {error}", hint_of(error)) from None
        if isinstance(found, str):
            found = Source(found, f"{name.replace('.', '/')}.ply")
        return FoundModule(name, found, loader) if isinstance(found, Source) else found

    def compile_module(self, found: FoundModule) -> Binding:
        name, source, self.loaders[found.name] = found
        if name in self.modules:
            return self.modules[name]
        scope = FileScope(source, name, {}, self.names)
        self.program.modules[name] = source
        self.route.append(name)
        try:
            statements = _FileCompiler(self, scope, self.parse(source)).compile()
        finally:
            self.route.pop()
        for builtin, use in scope.builtins_apart.items():
            alias = nodes.at(use, ast.alias(builtin, scope.builtin_apart(builtin)))
            code = nodes.at(use, ast.ImportFrom("builtins", [alias], 0))
            self.program.statements.append(Statement(code, source, source.span_of(use), name))
        self.program.statements.extend(statements)
        members = {}
        for member, binding in scope.bound.items():
            self.program.bindings[scope.qualified(member)] = binding
            members[member] = binding._replace(stands_for=binding.stands_for or scope.qualified(member))
        self.modules[name] = Binding(None, "module", name, members)
        return self.modules[name]


class _FileCompiler:
    """A statement with an error is reported and left out, and the rest are compiled as if it had worked."""

    def __init__(self, linker: _Linker, scope: FileScope, tree: SyntaxTree) -> None:
        self.linker, self.scope, self.tree = linker, scope, tree
        self.built = [self.build(node) for node in tree.children]
        self.names = [names_bound(node) for node in tree.children]
        scope.statements = [statement for statement, _ in self.built if statement]
        for (statement, _), names in zip(reversed(self.built), reversed(self.names), strict=True):
            for name, span in reversed(names):
                scope.upcoming.setdefault(name, []).append((span, Binding(None, will_hold(statement, name))))

    def build(self, node: SyntaxNode) -> tuple[ast.stmt | None, bool]:
        builder = AstBuilder(self.scope.source)
        try:
            return builder.build(node), builder.has_tight_annotation
        except (CompileError, RecursionError) as error:
            self.report(error, node)
            return None, False

    def compile(self) -> list[Statement]:
        scope, statements = self.scope, []
        unparsed = [(name, span) for name, span in reversed(self.tree.broken) if name]
        for node, (statement, tight), names in zip(self.tree.children, self.built, self.names, strict=True):
            while unparsed and unparsed[-1][1] < node.span:
                scope.bind_failed(*unparsed.pop())
            scope.has_tight_annotation, scope.doubts = tight, 0
            lowered = self.lower(statement, node, names) if statement else None
            for name, span in names:
                scope.upcoming[name].pop()
                if lowered is None:
                    scope.bind_failed(name, span)
            for code, binding in lowered or ():
                statements.append(Statement(code, scope.source, node.span, scope.module, binding))
        for name, span in unparsed:
            scope.bind_failed(name, span)
        return statements

    def lower(
        self, statement: ast.stmt, node: SyntaxNode, names: list[tuple[str, Span]]
    ) -> list[tuple[ast.stmt, Binding]] | None:
        try:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                return lower_import(self.scope, statement, names, self.linker)
            if isinstance(statement, surface.Unpacking):
                return lower_unpacking(self.scope, statement)
            return [lower_statement(self.scope, statement)]
        except (CompileError, RecursionError) as error:
            self.report(error, node)
            return None

    def report(self, error: CompileError | RecursionError, node: SyntaxNode) -> None:
        if isinstance(error, CompileError):
            found = error.diagnostic
        else:
            hint = "give parts of it names"
            found = Diagnostic("this statement is nested too deep", "compile", self.scope.source, node.span, hint)
        name = self.scope.qualified(names_bound(node)[0][0]) if node.data in ("assignment", "param") else None
        self.linker.program.diagnostics.append(found._replace(node=name))


def names_bound(statement: SyntaxNode) -> list[tuple[str, Span]]:
    if statement.data == "bare":
        return []
    if statement.data in ("assignment", "param"):
        tokens = [statement.children[statement.data == "param"]]
    elif statement.data == "unpacking":
        tokens = [each for each in statement.children[0].tokens() if each.type == "NAME" and each != DISCARDED]
    else:
        listed = statement.nodes[-1].nodes if statement.nodes[-1].data == "imported" else statement.nodes
        tokens = [each.last if len(each.children) > 1 else each.first for each in listed if each.data == "alias"]
    return [(own_name(token.meaning), token.span) for token in tokens]
