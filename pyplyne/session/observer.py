"""What a running snippet sees of its session."""

import ast
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from pyplyne.compiler.facts import receiver_of
from pyplyne.compiler.program import LIBRARY, Binding, Program, Statement
from pyplyne.context import CachedCall, Site
from pyplyne.dag import extract
from pyplyne.dag.graph import Graph, Place
from pyplyne.diagnostics import Diagnostic
from pyplyne.runner.outputs import Matches, OutputRecord, RecordingObserver
from pyplyne.session.origins import source_of
from pyplyne.source import Source
from pyplyne.stores.locations import Location
from pyplyne.stores.outputs import LaterOutputs

if TYPE_CHECKING:
    from pyplyne.session.calls import SnippetCalls


class Caching(NamedTuple):
    folder: str  # of the store
    earlier: dict[str, Statement]  # the session's statements that bear on later calls, by what they are about


def graph_of(statements: Sequence[Statement], library: object) -> Graph:
    return extract.graph_of(Program(Source(""), list(statements), {}, [], [], {}), library)


def _names(statements: Sequence[Statement], use: type[ast.expr_context]) -> set[str]:
    parts = (part for statement in statements for part in ast.walk(statement.code))
    return {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, use)}


class SnippetObserver(RecordingObserver):
    def __init__(
        self,
        env: Mapping[str, Any],
        statements: Sequence[Statement],
        on_input: Callable[[str], object] | None,
        caching: Caching | None,
        matches: dict[str, Matches],
    ) -> None:
        """`matches` has, for each of the session's variables, the globs that it was made from."""
        file = statements[-1].source.name
        super().__init__(OutputRecord(file if not file.startswith("<") and os.path.isfile(file) else None))
        self.env, self.statements, self.on_input = env, statements, on_input
        self.position = 0  # of the statement that is running
        self._caching = caching
        self._calls: SnippetCalls | None = None
        self._first_node = 0
        self._matches, self._globs = matches, set[str]()
        for name in _names(statements, ast.Load) & matches.keys():
            self.record.matches |= matches[name]

    def cached(self, call: CachedCall) -> object:
        return self.tasks([call])[0]

    def tasks(self, calls: Sequence[CachedCall]) -> list[object]:
        if self._caching is None:
            return [call.make() for call in calls]
        if self._calls is None:
            from pyplyne.session.calls import SnippetCalls

            before = [*self._stand_ins(), *self._caching.earlier.values(), *self._constants(self.env)]
            nodes = graph_of([*before, *self.statements], self.env[LIBRARY]).nodes
            self._first_node = len(before)
            self._calls = SnippetCalls(self._caching.folder, nodes, self, self._settled_outputs)
        return self._calls.values(calls, self._first_node + self.position)

    def matched(self, glob: object, files: list[str]) -> None:
        assert isinstance(glob, Location)
        if glob.name not in self._globs:  # what an earlier snippet found there no longer counts
            self._globs.add(glob.name)
            self.record.matches.pop(glob.name, None)
        super().matched(glob, files)

    def close(self) -> None:
        for name in _names(self.statements[: self.position + 1], ast.Store):
            self._matches[name] = self.record.matches
        if self._calls:
            self._calls.close()
        if self._caching:
            for statement in self.statements[: self.position + 1]:
                self._remember(statement, self._caching.earlier)

    def _remember(self, statement: Statement, earlier: dict[str, Statement]) -> None:
        """Imports, lambdas, and a call on each module such as `np.random.seed(1)`. So a long session doesn't grow."""
        code = statement.code
        if not isinstance(code, ast.Assign | ast.Expr):
            earlier[ast.dump(code)] = statement
            return
        name = code.targets[0].id if isinstance(code, ast.Assign) and isinstance(code.targets[0], ast.Name) else "_"
        earlier.pop(name, None)
        if statement.binding.holds == "function":
            earlier[name] = statement
        elif name == "_" and (owner := receiver_of(code.value)) and type(self.env.get(owner.id)) is ModuleType:
            earlier[f"{owner.id}()"] = statement._replace(code=ast.Expr(code.value))

    def _stand_ins(self) -> list[Statement]:
        """For each variable, as Python code may have made it. A query may name any of them."""
        made: list[ast.stmt] = [
            ast.Import([ast.alias(value.__name__, name)])
            if type(value) is ModuleType
            else ast.Assign([ast.Name(name, ast.Store())], ast.Name("<unknown>", ast.Load()))
            for name, value in self.env.items()
            if not name.startswith("__")
        ]
        return [self.statements[0]._replace(code=code, binding=Binding()) for code in made]

    def _constants(self, names: Iterable[str]) -> list[Statement]:
        return [
            self.statements[0]._replace(code=ast.Assign([ast.Name(name, ast.Store())], ast.Constant(value)))  # type: ignore[arg-type]
            for name in names
            if isinstance(value := self.env.get(name), str | int | float | date | os.PathLike)
        ]

    def _settled_outputs(self) -> LaterOutputs:
        """These can be sent to a worker."""
        return LaterOutputs(self._later_places().copy, self.record.has_made)

    def warn(self, message: str, site: Site | None) -> None:
        source = source_of(site.filename) if site else None
        span = source.span_of_bytes(*site.position) if site and source else None
        print(Diagnostic(message, "runtime", source, span, severity="warning").display(), file=sys.stderr)

    def input_files(self, path: str, expand: Callable[[], list[str]]) -> Mapping[str, str | None]:
        files = expand()
        if self.on_input:
            for file in files:
                self.on_input(file)
        return dict.fromkeys(files)

    def later_outputs(self) -> LaterOutputs:
        return LaterOutputs(cache(self._later_places), self.record.has_made)

    def _later_places(self) -> list[Place]:
        """A path may be made from variables of earlier snippets, which count as constants."""
        constants = self._constants(sorted(_names(self.statements, ast.Load)))
        graph = graph_of([*constants, *self.statements], self.env[LIBRARY])
        return graph.outputs_from(len(constants) + self.position)
