"""The stored results of cached calls, and the one test of whether they still stand.

Nothing here depends on PyPlyne's own version, so a costly result outlasts an upgrade.
"""

import os
from collections.abc import Callable, Mapping

from pyplyne import context, observation
from pyplyne.cache import changes, values
from pyplyne.cache.attempts import Attempt, CallMaker, CallObserver, CallResult
from pyplyne.cache.call_keys import CallKeys, KeyedCall
from pyplyne.cache.call_settings import CallSettings
from pyplyne.cache.causes import Cause, Why
from pyplyne.cache.digests import digest, digest_bytes
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.cache.observed import FileChecker, FileRecord
from pyplyne.context import CachedCall
from pyplyne.secrets import holds_secret, redact_data, remember_variable


class CallCache:
    def __init__(self, fingerprints: Fingerprints, sources: Mapping[str, str], *, force: bool = False) -> None:
        """`sources` has the digest of each Python file that we have imported."""
        self.store, self.files = fingerprints.store, FileChecker(fingerprints)
        self.keys = CallKeys(fingerprints, sources)
        self.settings = CallSettings(self.keys)
        self._maker = CallMaker(self.keys, self.settings, fingerprints)
        self.force = force
        self.later_outputs: Callable[[], object] = lambda: None  # for its globs
        self._fresh: set[str] = set()  # made since `force` was asked for

    def forget(self) -> None:
        """After code that may have changed anything."""
        self.keys.forget()
        self.files.forget()

    def evaluate(self, call: CachedCall, observer: context.Observer) -> object:
        """Its value, stored or new. `observer` hears its warnings and checks."""
        keyed = self.keys.keyed(call)
        result = self.look_up(keyed.key) if keyed.key else keyed.doubt
        if isinstance(result, Cause) or not (found := self.load(keyed, result)):
            attempt = self.attempt(keyed)
            if attempt.error:
                raise attempt.error
            result = self.keep(keyed.key, attempt)
            found = self.adopt(keyed, attempt) or [attempt.value]
        self.settings.restore(result.generators, result.options)
        for path in result.claims:
            observer.claim_output(path)
        for name in result.settings:
            observer.read_setting(name or None)
        for message in result.warnings:
            observer.warn(message, None)
        for fields in result.checks:
            observer.checked(context.CheckOutcome(*fields))
        return found[0]

    def attempt(self, keyed: KeyedCall) -> Attempt:
        return self._maker.attempt(keyed, _NestedCalls(self))

    def look_up(self, key: str) -> CallResult | Cause:
        """The result that stands, or what is wrong with it."""
        if self.force and key not in self._fresh:
            return Cause(Why.FORCED)
        if (kept := self.store.get(f"call:{key}")) is None:
            return Cause(Why.NOT_STORED, is_stale=True)
        result = CallResult(FileRecord(*kept[0]), *kept[1:])
        return self.settings.changed(result.settings) or self.files.why_stale(result.files) or result

    def discard(self, key: str) -> None:
        self.store.put(f"call:{key}", None)
        self.store.commit()

    def load(self, keyed: KeyedCall, result: CallResult) -> list[object]:
        """Its value, or nothing if that has been lost. Its receiver becomes as the call left it."""
        return self._restored(keyed, result, self.stored_bytes(keyed.key or "", result.version))

    def stored_bytes(self, key: str, version: str | None) -> bytes | None:
        data = self.store.get_bytes(f"returned:{key}")
        return data if data is not None and digest_bytes(data) == version else None

    def adopt(self, keyed: KeyedCall, attempt: Attempt) -> list[object]:
        """The value of a call that has just been made: a copy, so that it is just what later runs will get."""
        self._fresh.add(keyed.key or "")
        if attempt.result.files.written:
            self.files.forget()
        if attempt.data is None and keyed.key and not (attempt.result.files.unsteady or keyed.receiver is not None):
            self.keys.note_maker(attempt.value, digest(keyed.key, attempt.result))
        return self._restored(keyed, attempt.result, attempt.data)

    def _restored(self, keyed: KeyedCall, result: CallResult, data: bytes | None) -> list[object]:
        parts = self._maker.parts(keyed) if result.parts else []
        if data is None or len(parts) != result.parts:
            return []
        try:
            with observation.unobserved():
                value = values.decode(data, parts)
            if parts:
                assert isinstance(value, tuple)
                value, states = value
                changes.restore(states)
                self.keys.forget_values()
        except Exception:  # such as an object whose class has gone
            return []
        return [value]

    def keep(self, key: str | None, attempt: Attempt) -> CallResult:
        """At once, as the process may be killed during the next call. With no `version`, it couldn't be kept."""
        result, data = attempt.result, attempt.data
        for name in (os.environ.keys() & result.settings.keys()) - {"PWD"}:  # the shell's, and no password
            remember_variable(name, os.environ[name])
        if key is None or data is None or holds_secret(data) or result.version is None:
            return result._replace(version=None)
        shown = result._replace(
            files=self.files.keep(result.files),
            warnings=redact_data(result.warnings),
            checks=redact_data(result.checks),
        )
        self.store.put_bytes(f"returned:{key}", data)
        self.store.put(f"call:{key}", shown)
        self.store.commit()
        return result


class _NestedCalls(CallObserver):
    """Leads the cached calls inside a call back to the cache."""

    def __init__(self, calls: CallCache) -> None:
        super().__init__(calls.settings)
        self._calls = calls

    def later_outputs(self) -> object:
        return self._calls.later_outputs()

    def cached(self, call: CachedCall) -> object:
        self._calls.keys.forget_values()  # the call around it may do anything
        self._calls.files.forget()
        return self._calls.evaluate(call, self)
