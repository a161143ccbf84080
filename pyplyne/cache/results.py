"""What nodes gave in earlier runs, and the decision whether one has to run again."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple

from pyplyne.cache import values
from pyplyne.cache.digests import digest, software
from pyplyne.cache.fingerprints import MISSING, Fingerprints
from pyplyne.cache.store import Store
from pyplyne.secrets import holds_secret, redact

SMALL_RESULT_BYTES = 8 << 20
LARGEST_VALUE_BYTES = 512 << 20  # for the `cache` keyword
UP_TO_DATE = "up to date"


@dataclass
class Facts:
    """Everything that a pure node's value depends on, each as a digest."""

    code: str
    software: str = field(default_factory=software)
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    order: str = ""  # of the files
    ambient: dict[str, str] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    shown: dict[str, str] = field(default_factory=dict)  # variables' values, where a reason may quote them

    def key(self) -> str:
        return digest(self.code, self.software, self.variables, self.files, self.order, self.ambient, self.outputs)


@dataclass
class Result:
    """That a node succeeded under a key, and what it left behind."""

    outputs: dict[str, str] = field(default_factory=dict)
    whole: bool = False  # every cell was computed, not only those that other nodes used
    stored: bool = False
    content: str | None = None  # the digest of its value
    rows: int | None = None
    warnings: list[str] = field(default_factory=list)
    checks: list[tuple[str, int]] = field(default_factory=list)


class Verdict(NamedTuple):
    reusable: Result | None
    reason: str


class Results:
    def __init__(self, store: Store, pipeline: str, *, force: bool = False) -> None:
        self.store = store
        self.pipeline = os.path.basename(pipeline)
        self.force = force
        self.fingerprints = Fingerprints(store)

    def decide(self, name: str, facts: Facts, causes: dict[str, str], *, whole: bool, value: bool) -> Verdict:
        """`causes` says why each changed variable changed. `whole` and `value` are what this run needs of the node."""
        if self.force:
            return Verdict(None, "forced")
        kept = self.store.get(f"result:{facts.key()}")
        result = None if kept is None else Result(**kept)
        if lack := self._lack(result, whole=whole, value=value):
            return Verdict(None, self.what_changed(name, facts, causes) or lack)
        self.note_facts(name, facts)
        return Verdict(result, UP_TO_DATE)

    def _lack(self, result: Result | None, *, whole: bool, value: bool) -> str | None:
        """Why the result under a node's key won't do, if it won't."""
        for path, contents in result.outputs.items() if result else ():
            if (now := self.fingerprints.of_output(path)) != contents:
                return f"{_short(path)} {'is missing' if now == MISSING else 'was edited'}"
        if result is None or (whole and not result.whole) or (value and not result.stored):
            return "no stored result"
        return None

    def what_changed(self, name: str, facts: Facts, causes: dict[str, str]) -> str | None:
        """Since the node last succeeded."""
        kept = self.store.get(self._last_key(name))
        if kept is None:
            return "first run"
        last = Facts(**kept)
        if last.software != facts.software:
            return "PyPlyne, Polars or Python changed"
        if last.code != facts.code:
            return "code changed"
        for variable, now in facts.variables.items():
            if last.variables.get(variable) != now:
                if variable in last.shown and variable in facts.shown:
                    return f"{variable}: {last.shown[variable]} -> {facts.shown[variable]}"
                return causes.get(variable, f"{variable} changed")
        if changed := [name for name, now in facts.ambient.items() if last.ambient.get(name) != now]:
            return "the date changed" if changed[0] == "today" else f"{changed[0]} changed"
        if files := sorted(path for path, _ in last.files.items() ^ facts.files.items()):
            others = len(set(files)) - 1
            how = (
                "is new"
                if files[0] not in last.files
                else "is gone"
                if facts.files.get(files[0], MISSING) == MISSING
                else "changed"
            )
            return f"{_short(files[0])} {how}" + (f" (and {others} more)" if others else "")
        return "it writes elsewhere" if last.outputs != facts.outputs else None

    def note_facts(self, name: str, facts: Facts) -> None:
        if self.store.get(self._last_key(name)) != vars(facts):
            self.store.put(self._last_key(name), vars(facts))

    def keep(self, key: str, result: Result, data: bytes | None) -> None:
        if data is not None and not holds_secret(data):
            self.store.put_bytes(f"value:{key}", data)
            result.stored = True
        self.store.put(f"result:{key}", vars(result))

    def drop(self, key: str) -> None:
        self.store.put(f"result:{key}", None)

    def load(self, key: str) -> list[object]:
        """The value under this key of the store, or nothing if it has been lost."""
        data = self.store.get_bytes(key)
        try:
            return [] if data is None else [values.decode(data)]
        except Exception:  # such as an object whose class has gone
            return []

    def _last_key(self, name: str) -> str:
        return f"last:{digest(self.pipeline, name)}"


def _short(path: str) -> str:
    here = os.path.join(os.getcwd(), "")
    return redact(path.removeprefix(here))
