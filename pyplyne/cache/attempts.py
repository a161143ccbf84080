"""Makes a cached call in this process, and records what it used and left behind."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import PurePath
from typing import Any, NamedTuple

from pyplyne import context, observation
from pyplyne.cache import changes, values
from pyplyne.cache.call_keys import CallKeys, KeyedCall, is_imported
from pyplyne.cache.call_settings import THE_ENVIRONMENT, THE_SETUP, CallSettings, named_in_text
from pyplyne.cache.digests import digest, digest_bytes
from pyplyne.cache.environment import VariableUses, environment_digest, read_on_import, watching_environment
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.cache.observed import FileRecord, TimedUses, record_of, timed_uses_of
from pyplyne.cache.values import LARGEST_VALUE_BYTES
from pyplyne.context import CachedCall
from pyplyne.diagnostics import with_hint
from pyplyne.observation import accesses
from pyplyne.secrets import holds_secret
from pyplyne.secrets.urls import is_url_with_query
from pyplyne.stores import findings


class ArgumentChanged(RuntimeError):
    """Other statements take it that a cached call changes nothing but its receiver."""


class CallResult(NamedTuple):
    """That a call succeeded, and what it used and left behind."""

    files: FileRecord
    version: str | None = None  # the digest of its stored value, if it has one
    settings: Mapping[str, str] = {}
    warnings: Sequence[str] = ()
    checks: Sequence[Sequence[Any]] = ()  # the fields of each CheckOutcome
    parts: int = 0  # of its receiver, if the value refers to them
    claims: Sequence[str] = ()  # the real path of each `output(...)`
    generators: Mapping[str, str] = {}  # the state of each shared one that it left seeded


class Attempt(NamedTuple):
    """One making of a call. It can be sent to another process once `value` and `error` are dropped."""

    result: CallResult
    data: bytes | None = None  # None if it failed, or its value can't be pickled
    value: object = None
    error: Exception | None = None
    seconds: float = 0.0
    limitation: str | None = None  # why its files are known only in part
    changed_state: str | None = None  # what it changed that later calls can see, and a stored result wouldn't
    timed_uses: TimedUses = TimedUses()


class CallObserver(context.Observer):
    def __init__(self, current: CallSettings) -> None:
        self._current = current
        self.settings: dict[str, str] = {}
        self.warnings: list[str] = []
        self.checks: list[context.CheckOutcome] = []
        self.claims: list[str] = []

    def warn(self, message: str, site: context.Site | None) -> None:
        self.warnings.append(message)

    def checked(self, outcome: context.CheckOutcome) -> None:
        self.checks.append(outcome)

    def read_setting(self, variable: str | None) -> None:
        self._current.note_read(variable, self.settings)

    def input_files(self, path: str, expand: Callable[[], list[str]]) -> Mapping[str, str | None]:
        observation.mention(found := expand())
        return dict.fromkeys(found)

    def publishing(self, destination: str, staged: str) -> None:
        """A writer leaves a file alone if it has the same bytes, and it is an output all the same."""
        use = accesses.REPLACE | (accesses.MOVE_IN if os.path.isdir(staged) else 0)
        observation.note(destination, use, is_real=True)

    def claim_output(self, path: str) -> None:
        self.claims.append(path)


class CallMaker:
    def __init__(self, keys: CallKeys, settings: CallSettings, fingerprints: Fingerprints) -> None:
        self._keys, self._settings, self._fingerprints = keys, settings, fingerprints
        self._watched: dict[CachedCall, list[object]] = {}  # the parts that each receiver had before its call

    def parts(self, keyed: KeyedCall) -> list[object]:
        """Of its receiver, as they were before the call."""
        return self._watched.pop(keyed.call, None) or changes.parts_of(keyed.receiver)

    def attempt(self, keyed: KeyedCall, listener: CallObserver) -> Attempt:
        """Makes it in this process. Table verbs in it do their work as it comes, as they would in a worker."""
        from pyplyne.cache.generators import GeneratorUses
        from pyplyne.cache.library_memory import watching_libraries
        from pyplyne.processes.trees import start_guard

        start_guard()  # before the observing, which would count its files
        parts = changes.parts_of(keyed.receiver)
        watched = changes.Watched(parts, self._keys.digest_now)
        codes = [self._keys.code(name, value) for name, value in keyed.reads.items()]
        for code in codes:
            code.clear_memos()
        variables = [variable for code in codes for variable in code.variables]
        from pyplyne.cache.module_state import ModuleState

        modules = ModuleState(variables, filter(is_imported, keyed.reads.values()))
        summary = self._keys.others.summary(keyed.call.expression.__code__)
        for name in summary.shell_variables | {text for text in summary.texts if text in self._keys.others.environment}:
            listener.read_setting(name)
        before = [
            variable
            for (name, read), code in zip(keyed.reads.items(), codes, strict=True)
            for variable in self._keys.digests_for(name, read).variables_of(code)
        ]
        environment = environment_digest()
        uses_python = any(map(_may_run_code, keyed.reads.values()))
        for name in (THE_SETUP, *read_on_import, *named_in_text(keyed, summary.texts, codes)) if uses_python else ():
            listener.read_setting(name)
        generators = GeneratorUses() if uses_python else None
        value, error, start, started = None, None, time.perf_counter(), time.time_ns()
        arguments = [*keyed.reads.values(), *summary.texts]
        mentioned = [value for name, value in keyed.reads.items() if name not in keyed.call.path_parts]
        mentioned += summary.texts.difference(keyed.call.path_parts)
        asked = VariableUses()
        tokens = context.observer.set(listener), findings.store.set(findings.compute_afresh)
        try:
            with observation.observe(mentioned) as seen, ExitStack() as stack:
                if generators:
                    stack.enter_context(generators.watching(variables))
                    stack.enter_context(watching_libraries(seen, keyed.call.form, arguments))
                    asked = stack.enter_context(watching_environment())
                value = keyed.call.make()
        except Exception as raised:
            error = raised
        finally:
            context.observer.reset(tokens[0])
            findings.store.reset(tokens[1])
        seconds = time.perf_counter() - start
        timed_uses = timed_uses_of(seen, started)
        sources = {file for code in codes for file in code.files}
        files = record_of(seen, self._fingerprints, sources, reads_times=any(code.reads_times for code in codes))
        if files.has_read_data:
            modules.restore()
        found = asked.replaced | asked.read  # setting one to what it was is no change only while it is so
        listener.settings |= {name: digest(then) for name, then in found.items() if name and "=" not in name}
        reads_any = asked.is_listed or summary.reads_any_variable or any(code.reads_any_variable for code in codes)
        if seen.started_process or reads_any:
            listener.settings[THE_ENVIRONMENT] = environment
        result = CallResult(files, None, listener.settings, listener.warnings, listener.checks, claims=listener.claims)
        with observation.unobserved():
            state = self._keys.changed_state(keyed, codes, before)
            state = state or next((f"${name}" for name in asked.changed()), None)
            state = state or (None if os.getcwd() == seen.folder else "the working directory")
            if generators:
                result = result._replace(generators=self._settings.note_draws(generators, listener.settings))
                if any(
                    each in self._settings.setup.seeded or any(c.is_seeded for c in codes)
                    for each in generators.drawn_as_found()
                ):
                    state = state or "a random generator that was seeded outside it"
            if state:
                listener.warnings.append(f"this cached call changes {state}, so it runs every time and in order")
                self._keys.forget_modules()
            changed = [name for name, read in keyed.reads.items() if self._keys.has_changed(keyed, name, read)]
            if changed:
                self._keys.forget_values()
            held = set(map(id, parts))
            if others := [name for name in changed if id(keyed.reads[name]) not in held]:
                error = error or _refusal(others[0])
            if error:
                return Attempt(result, None, None, error, seconds, seen.limitation, state, timed_uses)
            if parts and (changed or id(value) in held or not keyed.key):
                states = watched.states()
                data = None if states is None else values.encode_object((value, states), LARGEST_VALUE_BYTES, parts)
                result = result._replace(parts=len(parts))
                self._watched[keyed.call] = parts
            else:
                data = values.encode_object(value, LARGEST_VALUE_BYTES)
        # An address may hold a key.
        if data is not None and not (state or is_url_with_query(value) or holds_secret(data)):
            result = result._replace(version=digest_bytes(data))
        return Attempt(result, data, value, None, seconds, seen.limitation, state, timed_uses)


def _may_run_code(value: object) -> bool:
    return is_imported(value) or not (isinstance(value, str | int | PurePath) or values.is_plain(value))


def _refusal(name: str) -> ArgumentChanged:
    error = ArgumentChanged(f"this cached call changed its argument `{name}`, which a stored result wouldn't do")
    return with_hint(error, "have it change a copy and return that, or call it without `cache`")
