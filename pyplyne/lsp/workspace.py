"""The files that the editor has open, the modules and data beside them, and their analyses."""

import os
from collections.abc import Iterator
from contextlib import chdir, suppress
from functools import lru_cache
from pathlib import Path

from pyplyne.analysis import Analysis, analyze
from pyplyne.analysis.edits import Baseline
from pyplyne.analysis.inputs import Header, ReaderCall
from pyplyne.analysis.result import Context
from pyplyne.compiler.program import Loader
from pyplyne.diagnostics import Diagnostic, UsageError
from pyplyne.runner.loading import read_source
from pyplyne.runner.project import CONFIG, root_of
from pyplyne.runner.schemas import files_of, read_header
from pyplyne.runner.search import ModuleSearch
from pyplyne.runtime.library import Library
from pyplyne.source import Source
from pyplyne.stores.findings import fingerprint

_NOT_SOURCES = ("node_modules", "__pycache__", "site-packages")
MAX_HEADERS = 1000
LONG_FILE = 8_000  # characters


class EditorWorkspace:
    """A source's name is its absolute path, or its URI if it has never been saved."""

    def __init__(self) -> None:
        self.roots: list[str] = []
        self.open: dict[str, Source] = {}
        self._baselines: dict[str, Baseline] = {}
        self._headers: dict[object, Header | Exception | None] = {}
        self.analysis = lru_cache(maxsize=16)(self._analyze_named)

    def changed(self, name: str, text: str | None = None) -> None:
        if text is not None:
            self.open[name] = Source(text, name)
        self.analysis.cache_clear()

    def closed(self, name: str) -> None:
        self.open.pop(name, None)
        self._baselines.pop(name, None)
        self.analysis.cache_clear()

    def source(self, name: str) -> Source:
        return self.open.get(name) or read_source(name)

    def analyze(self, source: Source, context: Context | None = None) -> Analysis:
        folders = self.folders(source.name)
        return analyze(
            source,
            loader=self._loader(folders),
            schemas=lambda reading: self._header(reading, folders),
            library=Library({}),
            context=context,
        )

    def early_diagnostics(self, name: str) -> list[Diagnostic] | None:
        """For a long file, whose whole analysis is too slow for every keystroke."""
        baseline = self._baselines.get(name)
        return baseline.diagnostics(self.open[name], self.analyze) if baseline else None

    def mentioning(self, word: str, home: str) -> Iterator[str]:
        """The programs, open or not, in whose text it occurs."""
        folders = {*self.roots, *(os.path.dirname(name) for name in self.open if os.path.isabs(name))}
        saved = (path for folder in folders for path in _programs(folder, deep=folder in self.roots))
        for name in sorted({home, *self.open, *saved}):
            with suppress(UsageError):
                if word in self.source(name).text:
                    yield name

    def _analyze_named(self, name: str) -> Analysis:
        analysis = self.analyze(self.source(name))
        if name in self.open and len(self.open[name].text) > LONG_FILE:
            self._baselines[name] = Baseline(analysis)
        else:
            self._baselines.pop(name, None)
        return analysis

    def folders(self, name: str) -> list[str]:
        """Its own and those above it in its project or the workspace. Where it will be run from is unknown."""
        if not os.path.isabs(name):
            return self.roots[:1]
        own, *above = Path(name).parents
        roots = [*self.roots, root_of(name)]
        return [str(own), *(str(folder) for folder in above if any(map(folder.is_relative_to, roots)))]

    def _loader(self, folders: list[str]) -> Loader | None:
        """Outside a project, any of the folders may be the one that is given to `run`."""
        if not folders:
            return None
        search = ModuleSearch(folders[0], unsaved=self.open)
        if not os.path.isfile(os.path.join(search.root, CONFIG)):
            search.root = folders[-1]
        return search.loader

    def _header(self, reading: ReaderCall, folders: list[str]) -> Header | None:
        missing = None
        for folder in folders:
            try:
                with chdir(folder):
                    return self._header_here(reading)
            except FileNotFoundError as error:
                missing = missing or error
        if missing:
            raise missing
        return None

    def _header_here(self, reading: ReaderCall) -> Header | None:
        """A file is looked at again only once it has changed."""
        states = tuple(map(fingerprint, files_of(reading)))
        key = reading.verb.name, reading.path, repr(reading.options), states
        if key not in self._headers or None in states:
            if len(self._headers) >= MAX_HEADERS:
                self._headers.clear()
            try:
                self._headers[key] = read_header(reading)
            except (OSError, ValueError, TypeError) as error:
                self._headers[key] = error
        found = self._headers[key]
        if isinstance(found, Exception):
            raise found.with_traceback(None)
        return found


def _programs(root: str, *, deep: bool) -> Iterator[str]:
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if deep and not name.startswith(".") and name not in _NOT_SOURCES]
        yield from (os.path.join(parent, name) for name in names if name.endswith((".ply", ".pyplyne")))
