"""One pipeline's history, for reading."""

import os
from functools import partial

from pyplyne.batch.history import HistoryEntry, RunHistory
from pyplyne.batch.run_lock import survey
from pyplyne.batch.state import home_of
from pyplyne.compiler.program import FoundModule
from pyplyne.dag.graph import Graph
from pyplyne.runner.loading import read_source
from pyplyne.runner.project import WHOLE_FOLDER
from pyplyne.source import Source


class PipelineHistory:
    def __init__(self, file: str) -> None:
        folder, self.name = home_of(file, create=False)
        self.history = RunHistory(folder)
        running = [entry for entry in survey(folder) if entry.start.pipeline == self.name]
        self.running = sorted(running, key=lambda entry: entry.start.started, reverse=True)
        if not (self.runs(1) or os.path.isdir(file)):  # a pipeline that has been removed still has its past
            read_source(file)

    def runs(self, limit: int, until: int | None = None) -> list[HistoryEntry]:
        return self.history.runs(self.name, limit, until)

    def graph_of(self, run: HistoryEntry) -> Graph | None:
        """As the program was then. None if that is no longer known, or it didn't compile."""
        from pyplyne.compiler import compile_program
        from pyplyne.dag.extract import graph_of
        from pyplyne.runtime.library import Library

        sources = self.history.sources(self.name, run.id)
        if not sources:
            return None
        modules = {name: Source(text, f"{name.replace('.', '/')}.ply") for name, text in sources.items() if name}
        is_folder = self.name == WHOLE_FOLDER

        def find(importer: str, name: str) -> FoundModule | None:
            parts = importer.split(".")
            nearest_first = [".".join([*parts[:depth], name]) for depth in reversed(range(len(parts)))]
            found = next((each for each in (*[name][is_folder:], *nearest_first) if each in modules), None)
            return FoundModule(found, modules[found], partial(find, found)) if found else None

        pipelines = [found for name in sources[""].split("\n") if is_folder and (found := find("", name))]
        main = Source("" if is_folder else sources[""], self.name)
        program = compile_program(main, partial(find, ""), pipelines=pipelines)
        if any(diagnostic.severity == "error" for diagnostic in program.diagnostics):
            return None
        return graph_of(program, Library({name: _as_given(value) for name, value in run.record.params.items()}))


def _as_given(value: object) -> str | None:
    return None if value is None else str(value)
