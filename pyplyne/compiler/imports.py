"""Lowers an import. Python's modules are imported when the program runs; .ply modules are linked now."""

import ast
from functools import partial
from typing import Any, Protocol

from pyplyne.catalogue import FUNCTIONS, VERBS
from pyplyne.compiler import nodes
from pyplyne.compiler.program import Binding
from pyplyne.compiler.scopes import FileScope
from pyplyne.diagnostics import Diagnostic, hint_of
from pyplyne.source import Span


class ModuleFinder(Protocol):
    missing: dict[str, ModuleNotFoundError]  # of the names that have been asked for

    def module(self, name: str, importer: FileScope, where: Any) -> Binding | None:
        """The .ply module of a dotted name, or None for one of Python's. An error is located at the node."""


def lower_import(
    scope: FileScope, statement: ast.Import | ast.ImportFrom, names: list[tuple[str, Span]], finder: ModuleFinder
) -> list[tuple[ast.stmt, Binding]]:
    """Binds the names, and gives the statements that are left to run."""
    lowered: list[tuple[ast.stmt, Binding]] = []
    python = []
    for alias, (name, span) in zip(statement.names, names, strict=True):
        if isinstance(statement, ast.Import):
            module = finder.module(alias.name, scope, alias)
            binding = _imported_module(scope, alias, name, module)
        else:
            module = _imported_name(scope, statement, alias, finder)
            binding = module or Binding(None, "function" if name in VERBS and name not in FUNCTIONS else "unknown")
        if module is None:
            python += _qualified(scope, alias, name)
        elif binding.stands_for and binding.members is None:
            if alias.asname or scope.is_rebound_under_a_lambda(name):
                written = scope.source.span_of(alias)
                written = written._replace(end_line=written.line, end_column=written.column + len(alias.name))
                scope.refer(written, alias.name, binding.stands_for)
            if scope.is_rebound_under_a_lambda(name):
                copy = nodes.assignment(alias, scope.qualified(name), nodes.name(alias, binding.stands_for))
                binding = binding._replace(stands_for=None)
                lowered.append((copy, binding))
        scope.bind(name, binding, span, None if module else partial(_missing, scope, statement, alias, finder))
    if python:
        statement.names = python
        lowered.append((statement, Binding(None, "module" if isinstance(statement, ast.Import) else "unknown")))
    return lowered


def _missing(
    scope: FileScope, statement: ast.Import | ast.ImportFrom, alias: ast.alias, finder: ModuleFinder
) -> Diagnostic | None:
    name = alias.name
    if isinstance(statement, ast.ImportFrom):
        # A package without code of its own holds nothing but modules. Any other may define the name.
        name, code = statement.module or "", f"{statement.module}.__init__"
        if name not in finder.missing and not finder.module(code, scope, alias) and code in finder.missing:
            name = f"{name}.{alias.name}"
    if not (error := finder.missing.get(name)):
        return None
    span = scope.source.span_of(statement)
    return Diagnostic(str(error), "compile", scope.source, span, hint_of(error), error_type="ModuleNotFoundError")


def _qualified(scope: FileScope, alias: ast.alias, name: str) -> list[ast.alias]:
    if not scope.module:
        return [alias]
    # `import os.path` binds `os`, which takes two aliases once the name has to be qualified.
    wanted = {alias.name: name} if alias.asname else {name: name, alias.name: alias.name}
    return [nodes.at(alias, ast.alias(module, scope.qualified(bound))) for module, bound in wanted.items()]


def _imported_module(scope: FileScope, alias: ast.alias, name: str, module: Binding | None) -> Binding:
    earlier = scope.find(name) if "." in alias.name and not alias.asname else None
    if module is None:  # a folder may hold both kinds of module
        return Binding(None, "module", None, earlier.members if earlier else None)
    return module if alias.asname else _nested(scope.find(name), alias.name.split("."), 1, module)


def _nested(earlier: Binding | None, path: list[str], depth: int, module: Binding) -> Binding:
    """What the first `depth` parts of `lib.clean` stand for, keeping what earlier imports have put there."""
    prefix = ".".join(path[:depth])
    if earlier is None or earlier.holds != "module" or earlier.stands_for not in (None, prefix):
        earlier = Binding(None, "module", prefix)
    members = dict(earlier.members or {})
    if depth == len(path):
        return module._replace(members={**members, **(module.members or {})})
    members[path[depth]] = _nested(members.get(path[depth]), path, depth + 1, module)
    return earlier._replace(members=members)


def _imported_name(
    scope: FileScope, statement: ast.ImportFrom, alias: ast.alias, finder: ModuleFinder
) -> Binding | None:
    package = statement.module or ""
    module = finder.module(package, scope, statement)
    members = (module and module.members) or {}
    found = members.get(alias.name) or finder.module(f"{package}.{alias.name}", scope, alias)
    if module and not found:
        raise scope.no_member(alias, module, alias.name)
    return found
