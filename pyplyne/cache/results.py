"""What nodes gave in earlier runs, and the one test of whether such a result still stands."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from pyplyne.cache import values
from pyplyne.cache.causes import Cause, Why, shown_path
from pyplyne.cache.digests import digest, software
from pyplyne.cache.fingerprints import MISSING, Fingerprints
from pyplyne.cache.store import Store
from pyplyne.secrets import holds_secret, redact_data

SMALL_RESULT_BYTES = 8 << 20


class Dependencies(NamedTuple):
    """Everything that a pure node's value depends on, each as a digest."""

    code: str
    software: str
    variables: dict[str, str]
    files: dict[str, str]  # in the order in which they are read
    settings: dict[str, str]  # the date and environment variables, by the words for them
    outputs: list[str]
    shown: dict[str, str]  # variables' values, where a cause may quote them

    def key(self) -> str:
        return digest(*self._replace(shown={}))


class CallUse(NamedTuple):
    """One of the cached calls that a node made."""

    key: str
    version: str
    label: str | None  # if it was a task


class Result(NamedTuple):
    """That a node succeeded under a key, and what it left behind."""

    outputs: Mapping[str, str] = {}  # the digest of the bytes that it wrote to each path
    whole: bool = False  # every cell was computed, not only those that other nodes used
    stored: bool = False
    content: str | None = None  # the digest of its value
    rows: int | None = None
    warnings: tuple[str, ...] = ()
    checks: Sequence[Sequence[Any]] = ()  # the fields of each CheckOutcome
    headers: Sequence[tuple[str, Mapping[str, str | None]]] = ()  # of the sources that it opened
    calls: Sequence[CallUse] = ()  # it stands only while theirs do
    is_call: bool = False  # its value is that of its one call, and is stored with that
    sources: Mapping[str, str] = {}  # the Python files whose classes its value may use


class Results:
    def __init__(self, store: Store, pipeline: str, *, force: bool = False) -> None:
        self.store = store
        self.pipeline = os.path.basename(pipeline)
        self.force = force
        self.fingerprints = Fingerprints(store)

    def look_up(self, key: str, *, whole: bool, value: bool) -> Result | Cause:
        """The result that stands, or what is wrong with it. `whole` and `value` are what this run needs of it."""
        if self.force:
            return Cause(Why.FORCED)
        kept = self.store.get(f"result:{key}")
        if kept is None:
            return Cause(Why.NOT_STORED, is_stale=True)
        result = Result(*kept)
        result = result._replace(calls=list(map(CallUse._make, result.calls)))
        for path, contents in result.outputs.items():
            if (now := self.fingerprints.of_output(path)) != contents:
                return Cause(
                    Why.OUTPUT_MISSING if now == MISSING else Why.OUTPUT_EDITED, (shown_path(path),), is_stale=True
                )
        for path, contents in result.sources.items():
            if self.fingerprints.of_file(path) != contents:
                return Cause.of(Why.MAY_HAVE_CHANGED, shown_path(path))
        return Cause(Why.NOT_STORED) if (whole and not result.whole) or (value and not result.stored) else result

    def what_changed(self, name: str, now: Dependencies, causes: Mapping[str, Cause]) -> Cause | None:
        """Since the node last succeeded. `causes` says why each variable would have changed."""
        kept = self.store.get(self._last_key(name))
        if kept is None:
            return Cause(Why.FIRST_RUN)
        last = Dependencies(*kept)
        if last.software != now.software:
            return Cause(Why.SOFTWARE)
        if last.code != now.code:
            return Cause(Why.CODE)
        for variable, identity in now.variables.items():
            if last.variables.get(variable) != identity:
                if variable in last.shown and variable in now.shown:
                    return Cause.of(Why.NEW_VALUE, variable, last.shown[variable], now.shown[variable])
                return causes.get(variable) or Cause.of(Why.CHANGED, variable)
        if settings := [name for name, value in now.settings.items() if last.settings.get(name) != value]:
            return Cause.of(Why.CHANGED, settings[0])
        if files := sorted({path for path, _ in last.files.items() ^ now.files.items()}):
            why = (
                Why.NEW_FILE if files[0] not in last.files else Why.CHANGED if files[0] in now.files else Why.LOST_FILE
            )
            return Cause(why, (shown_path(files[0]),), more=len(files) - 1)
        return Cause(Why.OTHER_OUTPUT) if last.outputs != now.outputs else None

    def note(self, name: str, dependencies: Dependencies) -> None:
        """For `what_changed` to compare with next time."""
        if self.store.get(self._last_key(name)) != list(dependencies):
            self.store.put(self._last_key(name), dependencies)

    def keep(self, key: str, result: Result, data: bytes | None) -> Result:
        if data is not None and not holds_secret(data):
            self.store.put_bytes(f"value:{key}", data)
            result = result._replace(stored=True)
        shown = result._replace(warnings=redact_data(result.warnings), checks=redact_data(result.checks))
        self.store.put(f"result:{key}", shown)
        return result

    def load(self, key: str) -> list[object]:
        """The value under this key of the store, or nothing if it has been lost."""
        return decoded(self.store.get_bytes(key))

    def finding(self, file: str, recipe: str, compute: Callable[[], object]) -> object:
        """What a reader has found out about a file with these contents."""
        contents = self.fingerprints.of_inputs([os.path.abspath(file)])
        key = f"finding:{digest(software(), contents, recipe)}"
        found = None if self.force else self.store.get(key)
        if found is None:
            found = compute()
            if contents == self.fingerprints.of_inputs([os.path.abspath(file)]):
                self.store.put(key, found)
        return found

    def findings(self, files: Sequence[str], recipe: str, compute: Callable[[int], object]) -> list[object]:
        """The same for each of a glob's files, given by their absolute paths."""
        key = f"findings:{digest(software(), os.path.dirname(files[0]), recipe)}"
        contents, kept = self.fingerprints.of_inputs(files), (not self.force and self.store.get(key)) or {}
        found = [kept[each] if each in kept else compute(position) for position, each in enumerate(contents)]
        new = [position for position, each in enumerate(contents) if each not in kept]
        if new and self.fingerprints.of_inputs([files[at] for at in new]) == [contents[at] for at in new]:
            self.store.put(key, dict(zip(contents, found, strict=True)))
        return found

    def _last_key(self, name: str) -> str:
        return f"last:{digest(self.pipeline, name)}"


def decoded(data: bytes | None) -> list[object]:
    try:
        return [] if data is None else [values.decode(data)]
    except Exception:  # such as an object whose class has gone
        return []
