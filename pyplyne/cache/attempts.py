"""Makes a cached call in this process, and records what it used and left behind."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from pyplyne import context, observation
from pyplyne.cache import changes, values
from pyplyne.cache.call_keys import CallKeys, KeyedCall
from pyplyne.cache.call_settings import CallSettings
from pyplyne.cache.digests import digest_bytes
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.cache.observed import FileRecord, TimedUses, timed_uses_of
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
    options: Mapping[str, str] = {}  # those of libraries that it set

    @property
    def changes_process(self) -> bool:
        return bool(self.generators or self.options)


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
        from pyplyne.cache.call_watch import CallWatch
        from pyplyne.processes.trees import start_guard

        start_guard()  # before the observing, which would count its files
        parts = changes.parts_of(keyed.receiver)
        watched = changes.Watched(parts, self._keys.digest_now)
        watch = CallWatch(keyed, self._keys, self._settings, listener.settings)
        value, error, start, started = None, None, time.perf_counter(), time.time_ns()
        tokens = context.observer.set(listener), findings.store.set(findings.compute_afresh)
        try:
            with watch.watching():
                value = keyed.call.make()
        except Exception as raised:
            error = raised
        finally:
            context.observer.reset(tokens[0])
            findings.store.reset(tokens[1])
        seconds, timed_uses = time.perf_counter() - start, timed_uses_of(watch.seen, started)
        files = watch.files(self._fingerprints)
        with observation.unobserved():
            left = watch.left_behind(value)
            if left.state:
                listener.warnings.append(f"this cached call changes {left.state}, so it runs every time and in order")
            result = CallResult(
                files,
                None,
                listener.settings,
                listener.warnings,
                listener.checks,
                0,
                listener.claims,
                left.generators,
                left.options,
            )
            attempt = Attempt(result, None, None, error, seconds, watch.seen.limitation, left.state, timed_uses)
            attempt = self._with_value(attempt, keyed, value, parts, watched)
        if left.state:
            self._keys.forget()
        return attempt

    def _with_value(
        self, attempt: Attempt, keyed: KeyedCall, value: object, parts: list[object], watched: changes.Watched
    ) -> Attempt:
        """Together with what it has done to its receiver, which has these `parts`."""
        result, held = attempt.result, set(map(id, parts))
        changed = [name for name, read in keyed.reads.items() if self._keys.has_changed(keyed, name, read)]
        if changed:
            self._keys.forget_values()
        others = (_refusal(name) for name in changed if id(keyed.reads[name]) not in held)
        if error := attempt.error or next(others, None):
            return attempt._replace(error=error)
        if parts and (changed or id(value) in held or not keyed.key):
            states = watched.states()
            data = None if states is None else values.encode_object((value, states), LARGEST_VALUE_BYTES, parts)
            result = result._replace(parts=len(parts))
            self._watched[keyed.call] = parts
        else:
            data = values.encode_object(value, LARGEST_VALUE_BYTES)
        # An address may hold a key.
        if data is not None and not (attempt.changed_state or is_url_with_query(value) or holds_secret(data)):
            result = result._replace(version=digest_bytes(data))
        return attempt._replace(result=result, data=data, value=value)


def _refusal(name: str) -> ArgumentChanged:
    error = ArgumentChanged(f"this cached call changed its argument `{name}`, which a stored result wouldn't do")
    return with_hint(error, "have it change a copy and return that, or call it without `cache`")
