"""What the names of one file mean, as its statements are compiled in order."""

import ast
import builtins
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pyplyne.compiler import nodes
from pyplyne.compiler.program import Binding, Reference
from pyplyne.diagnostics import CompileError, Diagnostic
from pyplyne.source import Source, Span

Place = tuple[Source, Span]
UNKNOWN = Binding()


class Scope:
    def __init__(
        self,
        source: Source,
        module: str,
        given: Mapping[str, Binding],
        definitions: dict[str, Place],
        references: list[Reference],
    ) -> None:
        self.source, self.module, self.given = source, module, given
        self.definitions, self.references = definitions, references  # of the whole program, by qualified name
        self.bound: dict[str, Binding] = {}
        self.params: set[str] = set()
        self.broken: set[str] = set()  # bound by a statement with an error, which shouldn't cause further ones
        self.upcoming: dict[str, list[tuple[Span, Binding]]] = {}  # assignments still to come, the next one last
        self.parameters: dict[str, Place | None] = {}  # of the lambdas and comprehensions that we are inside
        self.in_stored_lambda = False  # so the code may run after later statements
        self.doubts = 0  # how many calls we are inside that may be of a verb or of a variable
        self.has_tight_annotation = False  # the statement may have one, which is rare enough to look for only then

    def qualified(self, name: str) -> str:
        return f"{self.module}.{name}" if self.module else name

    def find(self, name: str) -> Binding | None:
        if name in self.parameters:
            return UNKNOWN
        found = self.bound.get(name) or self.given.get(name)
        if self.in_stored_lambda and (later := self.upcoming.get(name)):
            if found is None:
                return later[-1][1]._replace(stands_for=None)
            return found if found.holds == later[-1][1].holds else found._replace(holds="unknown")
        return found

    def exists(self, name: str) -> bool:
        """Whether it has a value by now, and not only by the time that a lambda may be called."""
        return name in self.parameters or name in self.bound or name in self.given

    def bind(self, name: str, binding: Binding, span: Span) -> None:
        self.bound[name] = binding
        self.broken.discard(name)
        if binding.stands_for is None:
            self.definitions[self.qualified(name)] = self.source, span
        self.refer(span, name, binding.stands_for or self.qualified(name))

    def refer(self, span: Span, name: str, qualified: str, maybe_column: bool = False) -> None:
        definition = self.definitions.get(qualified)
        if definition is None and self.in_stored_lambda and self.upcoming.get(name):
            definition = self.source, self.upcoming[name][-1][0]
        self.references.append(Reference(self.source, span, definition, name, maybe_column))

    def read(self, node: Any, name: str, maybe_column: bool = False) -> ast.expr:
        """Lowers a use of a variable."""
        span = self.source.span_of(node)
        if not isinstance(node, ast.Name):
            span = span._replace(column=span.column + 1)  # past the @
        if name in self.parameters:
            if definition := self.parameters[name]:
                self.references.append(Reference(self.source, span, definition, name))
            return nodes.name(node, name)
        binding = self.find(name)
        if binding is None and hasattr(builtins, name):
            return nodes.name(node, name)
        qualified = (binding and binding.stands_for) or self.qualified(name)
        self.refer(span, name, qualified, maybe_column)
        if binding:
            self.refuse_module(node, binding)
        return nodes.name(node, qualified)

    def refuse_module(self, node: ast.expr, binding: Binding) -> None:
        if binding.members is not None and binding.stands_for:
            example = f"{self.text(node)}.{next(iter(binding.members), 'name')}"
            raise self.error(node, f"`{binding.stands_for}` is a .ply module, not a value", f"write {example}")

    @contextmanager
    def inside(self, stored: bool = False) -> Iterator[None]:
        """A lambda or comprehension, whose parameters `declare` adds."""
        outer = self.parameters, self.in_stored_lambda
        self.parameters, self.in_stored_lambda = dict(self.parameters), self.in_stored_lambda or stored
        try:
            yield
        finally:
            self.parameters, self.in_stored_lambda = outer

    def declare(self, parameters: Iterable[tuple[str, Any]]) -> None:
        for name, node in parameters:
            place = self.parameters[name] = self.source, self.source.span_of(node)
            self.references.append(Reference(*place, place, name))

    def text(self, node: Any) -> str:
        """Its source for a hint, if that is short."""
        text = self.source.excerpt(self.source.span_of(node))
        return text if len(text) <= 40 and "\n" not in text else "..."

    def error(self, node: Any, message: str, hint: str | None) -> CompileError:
        return CompileError(Diagnostic(message, "compile", self.source, self.source.span_of(node), hint))
