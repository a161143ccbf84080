"""The names of one emitted module, and the imports that give them."""

import ast
import sys
from collections.abc import Collection, Iterable
from copy import copy
from functools import cached_property

from pyplyne.compiler import facts
from pyplyne.emit import build
from pyplyne.emit.knowledge import Knowledge
from pyplyne.source import Source

PRELUDE = "pyplyne.prelude"


def python_module(module: str) -> str:
    """A file called `calendar.py` would hide the module that our own libraries need."""
    package, dot, rest = module.partition(".")
    return build.unused(package, {*sys.stdlib_module_names, "polars", "pyplyne"}) + dot + rest


class Namespace:
    def __init__(self, module: str, source: Source, statements: list[ast.stmt], knowledge: Knowledge) -> None:
        self.module, self.source, self.knowledge = module, source, knowledge
        self.prefix = f"{module}." if module else ""
        self.imports: dict[tuple[str, str | None], str] = {}  # a module and perhaps its member, and their name here
        used = {name for statement in statements for name in build.identifiers(statement)}
        self.taken = {name.removeprefix(self.prefix) for name in used}
        parts = [part for code in statements for part in ast.walk(getattr(code, "value", code))]
        self._locals = {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
        self._locals |= {part.arg for part in parts if isinstance(part, ast.arg)}
        self.mentioned: set[str] = set()  # by the statements that have been translated

    def fresh(self, name: str) -> str:
        name = build.unused(name, self.taken)
        self.taken.add(name)
        return name

    @cached_property
    def scratch(self) -> str:
        """For a step's result, on its way to the next step."""
        return self.fresh("result")

    def imported(self, module: str, member: str | None, wanted: str) -> ast.Name:
        if (module, member) not in self.imports:
            is_theirs = self.knowledge.origin(facts.VariableRead(self.prefix + wanted)) == ".".join(
                filter(None, (module, member))
            )
            self.imports[module, member] = wanted if is_theirs and wanted not in self._locals else self.fresh(wanted)
        return ast.Name(self.imports[module, member])

    def prelude(self, name: str) -> ast.expr:
        if name == "col":
            return self.imported(PRELUDE, name, name)
        return ast.Attribute(self.imported("pyplyne", "prelude", "ply"), name)

    def call(self, name: str, /, *arguments: ast.expr, **keywords: ast.expr) -> ast.Call:
        return build.call(self.prelude(name), *arguments, **keywords)

    def unwrapped(self, code: ast.expr, name: str) -> ast.expr:
        """The argument, if this is a call of the prelude's function of that name."""
        match code:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=owner), attr=attribute), args=[inner]):
                return inner if (owner, attribute) == (self.imports.get(("pyplyne", "prelude")), name) else code
        return code

    def polars(self, name: str, *arguments: ast.expr) -> ast.Call:
        return build.method(self.imported("polars", None, "pl"), name, *arguments)

    def is_free(self, name: str) -> bool:
        """Whether it means Python's builtin everywhere in the module."""
        return name not in self._locals and self.prefix + name not in self.knowledge.first_bound

    def variable(self, node: ast.Name) -> ast.expr:
        """Another module's name is imported in the way that the source spells it."""
        module, _, name = node.id.rpartition(".")
        if module in ("", self.module):
            return build.at(node, ast.Name(name))
        written = self.source.excerpt(self.source.span_of(node)).lstrip("@") if hasattr(node, "lineno") else node.id
        *owners, last = (word.strip() for word in written.split("."))
        if not all(map(build.is_identifier, (*owners, last))):
            owners = module.split(".")
        if not owners:
            return build.at(node, self.imported(python_module(module), name, last))
        return build.at(node, ast.Attribute(self.module_named(module, owners[-1]), name))

    def module_named(self, module: str, wanted: str) -> ast.Name:
        package, _, name = python_module(module).rpartition(".")
        return self.imported(package, name, wanted) if package else self.imported(name, None, wanted)

    def own_import(self, statement: ast.Import | ast.ImportFrom) -> ast.stmt:
        """An import of the program's, without the module's prefix on the names that it binds."""
        aliases = [(alias.name, (alias.asname or alias.name).removeprefix(self.prefix)) for alias in statement.names]
        implied = {(name.partition(".")[0],) * 2 for name, bound in aliases if "." in name and name == bound}
        made = copy(statement)
        made.names = [
            ast.alias(name, None if bound == name else bound) for name, bound in aliases if (name, bound) not in implied
        ]
        return made

    def import_statements(self, modules: Iterable[str], present: Collection[str] = ()) -> list[ast.stmt]:
        """For what has been asked of these modules, less the names that are `present` already."""
        statements: list[ast.stmt] = []
        for module in modules:
            members = []
            for (home, member), name in self.imports.items():
                if home != module or name in present:
                    continue
                if member is None:
                    statements.append(ast.Import([ast.alias(home, None if name == home else name)]))
                else:
                    members.append(ast.alias(member, None if name == member else name))
            if members:
                statements.append(ast.ImportFrom(module, sorted(members, key=lambda alias: alias.name), 0))
        return statements
