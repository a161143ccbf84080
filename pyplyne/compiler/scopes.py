"""What the names of one file mean, as its statements are compiled in order."""

import ast
import builtins
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from pyplyne.catalogue import FUNCTIONS
from pyplyne.catalogue.synonyms import undefined
from pyplyne.compiler import facts, nodes
from pyplyne.compiler.program import Binding, Reference
from pyplyne.diagnostics import CompileError, Diagnostic, did_you_mean, hint_of
from pyplyne.source import Source, Span

Definition = tuple[Source, Span]
UNKNOWN_BINDING = Binding()

# A likely mistake behind a value, which is reported in place of any error about its shape.
# It gives that mistake, or None if on a closer look there is none.
Suspect = Callable[[], Diagnostic | None]


def _reported() -> None:
    """The suspect of a name whose statement has an error."""


class SharedNames:
    """What the files of a program have in common. They run in one namespace, with a module's names qualified."""

    def __init__(self, references: list[Reference], diagnostics: list[Diagnostic]) -> None:
        self.references, self.diagnostics = references, diagnostics
        self.definitions: dict[str, Definition] = {}
        self.suspects: dict[str, Suspect | None] = {}  # of the names that are bound
        self.blamed: dict[Suspect, bool] = {_reported: True}
        self.main: set[str] | None = None  # what the main file binds; None in a session, which may yet bind anything

    def blame(self, suspect: Suspect) -> bool:
        """Whether it is a mistake. If so, it is reported once."""
        if suspect not in self.blamed:
            mistake = suspect()
            self.blamed[suspect] = mistake is not None
            if mistake and mistake not in self.diagnostics:  # one import may bind several names
                self.diagnostics.append(mistake)
        return self.blamed[suspect]


class FileScope:
    def __init__(self, source: Source, module: str, given: Mapping[str, Binding], shared: SharedNames) -> None:
        self.source, self.module, self.given, self.shared = source, module, given, shared
        self.statements: list[ast.stmt] = []
        self.bound: dict[str, Binding] = {}
        self.upcoming: dict[str, list[tuple[Span, Binding]]] = {}  # bindings still to come, the next one last
        self.params: set[str] = set()
        self.missing: dict[str, Diagnostic] = {}  # a name that nothing binds is one mistake, however often it is used
        self.builtins_apart: dict[str, ast.expr] = {}  # those that the main file may hide, each with a use

        # Of the expression being lowered:
        self.parameters: dict[str, Definition | None] = {}  # of the lambdas and comprehensions that it is inside
        self.in_stored_lambda = False  # so it may run after later statements
        self.in_table = False  # inside a table verb's expression, also where names are Python's again
        self.lambdas: list[ast.Lambda] = []  # of the statement, that a table expression may call; the innermost first
        self.doubts = 0  # how many calls it is inside that may be of a verb or of a variable
        self.has_producers = False  # commands or outputs, which are looked for only if this is set
        self.has_tight_annotation = False  # `df[` or `df(`, which are rare enough to look for only if this is set

    def qualified(self, name: str) -> str:
        return f"{self.module}.{name}" if self.module else name

    def find(self, name: str) -> Binding | None:
        if name in self.parameters:
            return UNKNOWN_BINDING
        found = self.bound.get(name) or self.given.get(name)
        if self.in_stored_lambda and (later := self.upcoming.get(name)):
            coming = later[-1][1]
            if found is None:
                return coming
            return found if found.holds == coming.holds else found._replace(holds="unknown")
        return found

    def exists(self, name: str) -> bool:
        """Whether it has a value by now, and not only by the time that a lambda may be called."""
        return name in self.parameters or name in self.bound or name in self.given

    def may_yet_bind(self) -> bool:
        """Whether a later snippet of a session may bind any name before this code runs."""
        return self.in_stored_lambda and self.shared.main is None and not self.module

    def suspect(self, node: Any, name: str) -> Suspect | None:
        """Of a use of a variable."""
        if name in self.parameters:
            return None
        if binding := self.find(name):
            return self.shared.suspects.get(binding.stands_for or self.qualified(name))
        return self.undefined(node, name)

    def undefined(self, node: Any, name: str, called: bool = False) -> Suspect | None:
        """Whoever runs the code may still supply the name, so it is only a suspect."""
        is_known = self.find(name) or hasattr(builtins, name) or (called and name in FUNCTIONS)
        if is_known or self.may_yet_bind():
            return None
        span, is_early = self.source.span_of(node), bool(self.upcoming.get(name))

        def mistake() -> Diagnostic:
            error = undefined(name, [*self.given, *self.bound], called=called, comes_later=is_early)
            found = Diagnostic(str(error), "compile", self.source, span, hint_of(error), error_type="NameError")
            return self.missing.setdefault(name, found)

        return mistake

    def is_rebound_under_a_lambda(self, name: str) -> bool:
        """A lambda sees a name's latest value, so such a name can't just stand for a module's."""
        return (name in self.bound or len(self.upcoming[name]) > 1) and name in self._read_by_lambdas

    @cached_property
    def _read_by_lambdas(self) -> set[str]:
        parts = (part for statement in self.statements for part in ast.walk(statement))
        inner = (each for part in parts if isinstance(part, ast.Lambda) for each in ast.walk(part))
        return {getattr(each, "id", None) or getattr(each, "name", "") for each in inner}

    def bind(self, name: str, binding: Binding, span: Span, suspect: Suspect | None = None) -> None:
        qualified = self.qualified(name)
        self.bound[name] = binding
        self.shared.suspects[qualified] = suspect
        if binding.stands_for is None:
            self.shared.definitions[qualified] = self.source, span
        self.refer(span, name, binding.stands_for or qualified)

    def bind_failed(self, name: str, span: Span) -> None:
        """Binds the name of a statement that has an error."""
        self.bound[name] = UNKNOWN_BINDING
        self.shared.definitions[self.qualified(name)] = self.source, span
        self.shared.suspects[self.qualified(name)] = _reported

    def refer(self, span: Span, name: str, qualified: str, maybe_column: bool = False) -> None:
        definition = self.shared.definitions.get(qualified)
        if definition is None and self.in_stored_lambda and self.upcoming.get(name):
            definition = self.source, self.upcoming[name][-1][0]
        self.shared.references.append(Reference(self.source, span, definition, name, maybe_column))

    def read(self, node: Any, name: str, maybe_column: bool = False) -> ast.expr:
        """Lowers a use of a variable."""
        span = self.source.span_of(node)
        if not isinstance(node, ast.Name):
            span = span._replace(column=span.column + 1)  # past the @
        if name in self.parameters:
            if definition := self.parameters[name]:
                self.shared.references.append(Reference(self.source, span, definition, name))
            return nodes.name(node, name, facts.LocalRead)
        binding = self.find(name)
        if binding is None and hasattr(builtins, name):
            return self.builtin(node, name)
        qualified = (binding and binding.stands_for) or self.qualified(name)
        self.refer(span, name, qualified, maybe_column)
        if binding:
            self.refuse_module(node, binding)
        return nodes.name(node, qualified)

    def builtin(self, node: ast.expr, name: str) -> ast.expr:
        """A module's `max` stays Python's, whatever the main file calls `max`."""
        if self.module and name[0] != "_" and (self.shared.main is None or name in self.shared.main):
            self.builtins_apart.setdefault(name, node)
            return nodes.name(node, self.builtin_apart(name))
        return nodes.name(node, name, facts.BuiltinRead)

    def builtin_apart(self, name: str) -> str:
        return self.qualified(f"builtin_{name}" if name in self.upcoming else name)

    def refuse_module(self, node: ast.expr, binding: Binding) -> None:
        if binding.members is not None and binding.stands_for:
            example = f"{self.text(node)}.{next(iter(binding.members), 'name')}"
            raise self.error(node, f"`{binding.stands_for}` is a .ply module, not a value", f"write {example}")

    def no_member(self, node: Any, module: Binding, name: str) -> CompileError:
        message = f"the module {module.stands_for} has no name `{name}`"
        return self.error(node, message, did_you_mean(name, module.members or ()))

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
            self.shared.references.append(Reference(*place, place, name))

    def text(self, node: Any) -> str:
        """Its source for a hint, if that is short."""
        text = self.source.excerpt(self.source.span_of(node))
        return text if len(text) <= 40 and "\n" not in text else "..."

    def error(self, node: Any, message: str, hint: str | None) -> CompileError:
        return CompileError(Diagnostic(message, "compile", self.source, self.source.span_of(node), hint))
