"""What a running snippet sees of its session."""

import ast
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import cache
from typing import Any

from pyplyne.compiler.program import LIBRARY, Program, Statement
from pyplyne.context import Site
from pyplyne.dag import extract
from pyplyne.dag.graph import Graph, Place
from pyplyne.diagnostics import Diagnostic
from pyplyne.runner.outputs import OutputRecord, RecordingObserver
from pyplyne.session.origins import source_of
from pyplyne.source import Source
from pyplyne.stores.outputs import LaterOutputs


def graph_of(statements: Sequence[Statement], library: object) -> Graph:
    return extract.graph_of(Program(Source(""), list(statements), {}, [], [], {}), library)


class SnippetObserver(RecordingObserver):
    def __init__(
        self, env: Mapping[str, Any], statements: Sequence[Statement], on_input: Callable[[str], object] | None
    ) -> None:
        file = statements[-1].source.name
        super().__init__(OutputRecord(file if not file.startswith("<") and os.path.isfile(file) else None))
        self.env, self.statements, self.on_input = env, statements, on_input
        self.position = 0  # of the statement that is running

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
        parts = (part for statement in self.statements for part in ast.walk(statement.code))
        values = {part.id: self.env.get(part.id) for part in parts if isinstance(part, ast.Name)}
        constants = [
            self.statements[0]._replace(code=ast.Assign([ast.Name(name, ast.Store())], ast.Constant(value)))  # type: ignore[arg-type]
            for name, value in values.items()
            if isinstance(value, str | int | float | date | os.PathLike)
        ]
        graph = graph_of([*constants, *self.statements], self.env[LIBRARY])
        return graph.outputs_from(len(constants) + self.position)
