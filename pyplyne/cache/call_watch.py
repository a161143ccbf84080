"""Watches one cached call for all that it reads and leaves behind, other than its value."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import PurePath
from typing import NamedTuple

from pyplyne import observation
from pyplyne.cache.call_keys import CallKeys, KeyedCall, is_imported
from pyplyne.cache.call_settings import THE_ENVIRONMENT, THE_SETUP, THE_STATE, CallSettings, named_in_text
from pyplyne.cache.digests import digest
from pyplyne.cache.environment import VariableUses, read_on_import, watching_environment
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.cache.generators import GeneratorUses
from pyplyne.cache.library_changes import LibraryChanges, changes_by
from pyplyne.cache.library_memory import watching_libraries
from pyplyne.cache.module_state import ModuleState
from pyplyne.cache.observed import FileRecord, record_of
from pyplyne.cache.values import is_plain
from pyplyne.figures import FigureUse


class LeftBehind(NamedTuple):
    state: str | None  # a change that later calls can see, and that can't be restored
    generators: Mapping[str, str] = {}
    options: Mapping[str, str] = {}


class CallWatch:
    seen: observation.Observation

    def __init__(self, keyed: KeyedCall, keys: CallKeys, settings: CallSettings, read: dict[str, str]) -> None:
        """The settings that it depends on are put in `read`."""
        self._keyed, self._keys, self._settings, self._read = keyed, keys, settings, read
        self._codes = codes = [keys.code(name, value) for name, value in keyed.reads.items()]
        for code in codes:
            code.clear_memos()
        self._variables = [variable for code in codes for variable in code.variables]
        self._modules = ModuleState(self._variables, filter(is_imported, keyed.reads.values()))
        self._described = [
            variable
            for (name, value), code in zip(keyed.reads.items(), codes, strict=True)
            for variable in keys.digests_for(name, value).variables_of(code)
        ]
        self._summary = summary = keys.others.summary(keyed.call.expression.__code__)
        self._environment, self._asked = settings.current(THE_ENVIRONMENT) or "", VariableUses()
        names = [*summary.shell_variables, *(text for text in summary.texts if text in keys.others.environment)]
        self._python: _PythonWatch | None = None
        if any(map(_may_run_code, keyed.reads.values())):
            names += [THE_SETUP, THE_STATE, *read_on_import, *named_in_text(keyed, summary.texts, codes)]
            self._python = _PythonWatch(GeneratorUses(), changes_by(keyed, keys), FigureUse())
        for name in names:
            settings.note_read(name, read)

    @contextmanager
    def watching(self) -> Iterator[None]:
        reads, call, texts = self._keyed.reads, self._keyed.call, self._summary.texts
        mentioned = [value for name, value in reads.items() if name not in call.path_parts]
        with ExitStack() as stack:
            self.seen = stack.enter_context(observation.observe([*mentioned, *texts.difference(call.path_parts)]))
            if python := self._python:
                stack.enter_context(python.libraries.watching())
                stack.enter_context(python.figure.watching())
                stack.enter_context(python.generators.watching(self._variables))
                stack.enter_context(watching_libraries(self.seen, call.form, [*reads.values(), *texts]))
                self._asked = stack.enter_context(watching_environment())
            yield

    def files(self, fingerprints: Fingerprints) -> FileRecord:
        codes = self._codes
        sources = {file for code in codes for file in code.files}
        files = record_of(self.seen, fingerprints, sources, reads_times=any(code.reads_times for code in codes))
        if files.has_read_data:
            self._modules.restore()
        return files

    def left_behind(self, value: object) -> LeftBehind:
        """After `files`, given what it returned."""
        self._note_environment()
        state = self._keys.changed_state(self._keyed, self._codes, self._described)
        state = state or next((f"${name}" for name in self._asked.changed()), None)
        state = state or (None if os.getcwd() == self.seen.folder else "the working directory")
        if not (python := self._python):
            return LeftBehind(state)
        generators = self._settings.note_draws(python.generators, self._read)
        drawn = python.generators.drawn_as_found()
        if drawn & self._settings.setup.seeded or (drawn and any(code.is_seeded for code in self._codes)):
            state = state or "a random generator that was seeded outside it"
        if python.figure.note_left(value) or python.figure.has_used_others:
            state = state or "pyplot's open figure"
        state = state or next(iter(python.libraries.lasting), None)
        return LeftBehind(state, generators, python.libraries.options)

    def _note_environment(self) -> None:
        asked = self._asked
        found = asked.replaced | asked.read  # setting one to what it was is no change only while it is so
        self._read |= {name: digest(then) for name, then in found.items() if name and "=" not in name}
        reads_any = self._summary.reads_any_variable or any(code.reads_any_variable for code in self._codes)
        if self.seen.started_process or asked.is_listed or reads_any:
            self._read[THE_ENVIRONMENT] = self._environment


class _PythonWatch(NamedTuple):
    """What a command can't change."""

    generators: GeneratorUses
    libraries: LibraryChanges
    figure: FigureUse


def _may_run_code(value: object) -> bool:
    return is_imported(value) or not (isinstance(value, str | int | PurePath) or is_plain(value))
