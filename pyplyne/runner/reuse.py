"""Works out what each node depends on, to reuse its last result or to keep its new one."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from importlib import import_module

from pyplyne.cache import values
from pyplyne.cache.attempts import CallResult
from pyplyne.cache.causes import Cause, Why, shown_path
from pyplyne.cache.digests import digest, software
from pyplyne.cache.fingerprints import Snapshot
from pyplyne.cache.results import SMALL_RESULT_BYTES, Dependencies, Result, Results, decoded
from pyplyne.cache.values import LARGEST_VALUE_BYTES
from pyplyne.cache.variables import member_of
from pyplyne.compiler.facts import CachedExpression
from pyplyne.dag.graph import Effect, Node
from pyplyne.runner import imports
from pyplyne.runner.calls import CallRunner
from pyplyne.runner.inputs import InputChanged, Inputs
from pyplyne.runner.loading import Loaded
from pyplyne.runner.nodes import NodeState
from pyplyne.secrets import shorten
from pyplyne.secrets.urls import is_url_with_query
from pyplyne.stores import findings
from pyplyne.stores.locations import LocalPath, location_of
from pyplyne.stores.paths import absolute
from pyplyne.stores.pathset import PathSet

_INCOMPARABLE = "?"


def why_always(state: NodeState) -> Cause | None:
    """Why no earlier result can stand in for it, if that is so."""
    node = state.node
    if node.kind == "import":
        return Cause(Why.IMPORT)
    if node.constant:
        return None
    if node.uncached_effect:
        return Cause.of(Why.EFFECT, node.calls)
    for place in state.declared_places:
        if (location := location_of(place)) is None:
            return Cause(Why.LATE_PATH)
        if not (isinstance(location, LocalPath) if place.writes else location.versioned_by):
            return Cause.of(Why.WRITES if place.writes else Why.READS, place.label)
    return Cause(Why.CHANGED_IN_PLACE) if node.changed_in_place and not node.cached else None


class _Entry:
    """What the cache knows of one node in this run."""

    def __init__(self) -> None:
        self.dependencies: Dependencies | None = None
        self.key: str | None = None  # None if it has to run every time
        self.marker = ""  # stands in for the key of a node that always runs
        self.result = Result()
        self.call_results: list[CallResult] = []  # of the cached calls in that result
        self.snapshot: Snapshot | None = None  # of the files that it reads itself
        self.fixed = False  # its value has been taken from those files and its origins', so they may change now
        self.captured = False
        self.data: bytes | None = None  # its value, on the way to or from the store
        self.written: dict[str, str] = {}  # the digest of what it has published, by real path


class Reuse:
    def __init__(
        self,
        loaded: Loaded,
        results: Results,
        inputs: Inputs,
        calls: CallRunner,
        materialise: Callable[[NodeState], None],
    ) -> None:
        self.loaded, self.results, self.inputs, self.materialise = loaded, results, inputs, materialise
        self.store, self.fingerprints, self.dry_run = results.store, results.fingerprints, calls.options.dry_run
        self._entries: defaultdict[NodeState, _Entry] = defaultdict(_Entry)
        self._contents: dict[tuple[NodeState, str], str | None] = {}
        self._standing: dict[NodeState, bool] = {}
        self._would_write = PathSet()
        assert calls.calls
        self._runner, self._calls = calls, calls.calls

    @contextmanager
    def opened(self, states: Iterable[NodeState]) -> Iterator[None]:
        token, other = findings.store.set(self.results.finding), findings.store_of_many.set(self.results.findings)
        try:
            if not self.dry_run:
                self._read_ahead(states)
            yield
        finally:
            findings.store.reset(token)
            findings.store_of_many.reset(other)
            self.store.close()

    def _read_ahead(self, states: Iterable[NodeState]) -> None:
        """New input means that tables will be computed, so Polars is loaded while the input is hashed."""
        files: list[str] = []
        for state in states:
            with suppress(OSError, ValueError):
                files += self._files(state) if state.places and not why_always(state) else []
        with suppress(OSError):
            self.fingerprints.read_ahead(files, lambda: import_module("pyplyne.runner.passes"))

    def forget(self) -> None:
        """After anything that may have changed values or files."""
        self._contents.clear()
        self._standing.clear()
        self._calls.files.forget()

    def decide(self, state: NodeState) -> Result | Cause:
        """The result that stands for it, or else why it has to run."""
        if cause := why_always(state):
            if state.node.imports:  # it may be done only for another node's sake
                return cause
            return cause._replace(is_stale=self._is_new_work(state))
        self._runner.turn_to(state)
        node, entry = state.node, _Entry()
        self._entries[state] = entry
        variables, shown, doubt = self._variables(state)
        if rewritten := next((place for place in state.places if self._would_write.touches(place.path)), None):
            doubt = doubt or Cause.of(Why.MAY_CHANGE, rewritten.label)
        if node.cached_calls and self.dry_run:
            used = self._runner.undeclared.of(node)
            if path := next(filter(self._would_write.touches, sorted(used.read | used.listed)), None):
                doubt = doubt or Cause.of(Why.MAY_CHANGE, shown_path(path))
        if any(not place.writes for place in state.declared_places):
            try:
                entry.snapshot = Snapshot(self.fingerprints, lambda: self._files(state))
            except (OSError, ValueError):
                doubt = doubt or Cause(Why.INPUT_MISSING, is_stale=True)
        files = entry.snapshot.digests if entry.snapshot else {}
        outputs = [_absolute(place.path or "") for place in state.declared_places if place.writes]
        now = entry.dependencies = Dependencies(
            node.digest, software(), variables, files, _settings(node), outputs, shown
        )
        if doubt is None:
            entry.key = now.key()
            whole = state.step.fate == "drain" and not node.constant
            value = (state.step.certain or node.changed_in_place) and bool(node.binds) and not node.constant
            found = self.results.look_up(entry.key, whole=whole, value=value)
            if isinstance(found, Result):
                found = self._why_calls_stale(entry, found) or found
            if isinstance(found, Result):
                entry.result = found
                self.results.note(state.label, now)
                return found
            if found.why is Why.FORCED:
                return found
            doubt = found
        changed = self.results.what_changed(state.label, now, self._causes(state, variables))
        return (changed or doubt)._replace(is_stale=doubt.is_stale)

    def _why_calls_stale(self, entry: _Entry, result: Result) -> Cause | None:
        causes = []
        for use in result.calls:
            found = self._calls.look_up(use.key)
            if isinstance(found, Cause):
                causes.append(found)
            elif found.version != use.version:  # it has been made again since
                causes.append(Cause(Why.NOT_STORED))
            else:
                entry.call_results.append(found)
        others = {cause.subjects for cause in causes[1:]} - {causes[0].subjects, ()} if causes else ()
        return causes[0]._replace(more=causes[0].more + len(others)) if causes else None

    def call_results(self, state: NodeState) -> list[CallResult]:
        return self._entries[state].call_results

    def key_and_files(self, state: NodeState) -> tuple[str | None, dict[str, str]]:
        entry = self._entries[state]
        return entry.key, entry.dependencies.files if entry.dependencies else {}

    def holds_plain_data(self, state: NodeState) -> bool:
        return self._entries[state].result.content is not None

    def _is_new_work(self, state: NodeState) -> bool:
        """For a node that always runs: whether it has yet to succeed with this code, parameters and input files."""
        files = []
        with suppress(OSError, ValueError):
            names = list(filter(os.path.isfile, self._files(state)))
            files = list(zip(names, self.fingerprints.of_inputs(absolute(names)), strict=True))
        marker = self._entries[state].marker = f"ran:{digest(state.node.digest, self.loaded.params, files)}"
        return not self.store.get(marker)

    def _causes(self, state: NodeState, variables: dict[str, str]) -> dict[str, Cause]:
        """Why each variable would have changed, where there is more to say than that it has."""
        causes = {
            name: origin.cause
            for name, origin in state.origins.items()
            if origin.cause.spreads and self._entries[origin].key
        }
        causes |= {name: Cause.of(Why.MAY_HAVE_CHANGED, name) for name in variables if variables[name] == _INCOMPARABLE}
        if state.node.constant and state.node.environment:
            causes[state.name] = Cause.of(Why.CHANGED, f"${min(state.node.environment)}")
        return causes

    def fetch(self, state: NodeState) -> bool:
        """Whether its stored value is now at hand, whatever becomes of the store."""
        entry = self._entries[state]
        if entry.key and entry.result.stored and not self.dry_run:
            if entry.data is None and entry.result.is_call:
                entry.data = self._calls.stored_bytes(*entry.result.calls[0][:2])
            entry.data = entry.data or self.store.get_bytes(f"value:{entry.key}")
            entry.result = entry.result._replace(stored=entry.data is not None)
        return entry.result.stored

    def load(self, state: NodeState) -> list[object]:
        """Its stored value, or nothing if that has been lost."""
        if not self.fetch(state):
            return []
        if self.dry_run:
            return [None]
        entry = self._entries[state]
        found, entry.data = decoded(entry.data), None
        entry.result, entry.fixed = entry.result._replace(stored=bool(found)), bool(found)
        return found

    def starting(self, state: NodeState, *, replaying: bool) -> None:
        entry = self._entries[state]
        if not (entry.dependencies and entry.key):
            return
        if not replaying:  # its origins may by now be known by their contents
            variables, _, doubt = self._variables(state)
            entry.dependencies = entry.dependencies._replace(variables=variables)
            entry.key = None if doubt else entry.dependencies.key()
        elif not (self.inputs.is_backed_up(state) or self._reads_the_same(state)):
            raise InputChanged

    def key_of(self, state: NodeState) -> str | None:
        return self._entries[state].key

    def version_written(self, state: NodeState, destination: str) -> str | None:
        return self._entries[state].written.get(destination)

    def drop_key(self, state: NodeState) -> None:
        self._entries[state].key = None

    def note_output(self, state: NodeState, destination: str, version: Callable[[], str]) -> None:
        """Once it is published, another run may replace it at any moment."""
        if self._entries[state].key:
            self._entries[state].written[destination] = version()

    def evaluated(self, state: NodeState) -> None:
        if state.effect > Effect.NONE or state.node.imports:
            self.forget()
        entry, made = self._entries[state], self._runner.made
        if _changes_when_read(state.value) or not made.is_repeatable:
            self.drop_key(state)
        if made.count and entry.key:
            is_call = isinstance(state.step.expression, CachedExpression)
            entry.result, entry.captured = Result(calls=made.uses, is_call=is_call, stored=is_call), False
            if is_call:
                entry.result = entry.result._replace(content=values.digest_value(state.value, LARGEST_VALUE_BYTES))
        if not state.is_plan:
            self._capture(state, state.value)
        if made.count and entry.result.content is None and not state.is_plan:
            entry.result = entry.result._replace(sources=dict(imports.loaded))

    def keep(self, state: NodeState) -> None:
        if self.dry_run:
            for place in state.places:
                if place.writes:
                    self._would_write.add(place.path)
            for path in self._runner.undeclared.of(state.node).written:
                self._would_write.add(path)
            return
        entry = self._entries[state]
        if state.computed is not None:
            self._capture(state, state.computed)
        data, entry.data = entry.data, None
        if entry.marker and not self.store.get(entry.marker):
            self.store.put(entry.marker, True)
        if not self._stands(state):
            return
        entry.fixed |= state.computed is not None or entry.result.content is not None or state.node.constant
        if entry.dependencies is None:
            return
        self.results.note(state.label, entry.dependencies)
        written = {path: entry.written.get(os.path.realpath(path), "") for path in entry.dependencies.outputs}
        if entry.key:
            result = entry.result._replace(
                outputs=entry.result.outputs or written,
                whole=entry.result.whole or state.whole,
                rows=state.rows,
                warnings=tuple(state.warnings),
                checks=tuple(state.checks),
                headers=tuple(state.headers),
            )
            entry.result = self.results.keep(entry.key, result, data)

    def _capture(self, state: NodeState, value: object) -> None:
        """Takes its value while that is as the node left it."""
        node, entry = state.node, self._entries[state]
        if entry.key and node.binds and not (node.constant or entry.captured or entry.result.stored):
            entry.captured, entry.data = True, values.encode(value, SMALL_RESULT_BYTES)
            content = values.digest_value(value, SMALL_RESULT_BYTES) if entry.data else None
            entry.result = entry.result._replace(content=content)
            if is_url_with_query(value):  # an address may hold a key, whereas a table or list of them is data
                entry.data = None

    def _stands(self, state: NodeState) -> bool:
        """Whether all that it and its origins read from outside is as it was when their keys were made."""
        known, waiting = self._standing, [state]
        while waiting:  # a long pipeline is too deep for recursion
            top = waiting[-1]
            origins = () if self._entries[top].fixed else top.origins.values()
            if unknown := [origin for origin in origins if origin not in known]:
                waiting += unknown
                continue
            if waiting.pop() not in known:
                known[top] = self._entries[top].fixed or (all(map(known.get, origins)) and self._reads_the_same(top))
        return known[state]

    def _reads_the_same(self, state: NodeState) -> bool:
        entry = self._entries[state]
        if entry.dependencies and entry.dependencies.settings != _settings(state.node):
            return False
        if entry.snapshot and (copied := self.inputs.copied_stamps(state)):
            return copied.items() <= entry.snapshot.stamps.items()
        return entry.snapshot is None or entry.snapshot.holds()

    def _files(self, state: NodeState) -> list[str]:
        files: list[str] = []
        for location in (location_of(place) for place in state.declared_places if not place.writes):
            if location and location.versioned_by:
                files += self.inputs.expand(state, location.versioned_by)
        return files

    def _variables(self, state: NodeState) -> tuple[dict[str, str], dict[str, str], Cause | None]:
        """Their identities, the values that may be quoted, and which can't be compared with an earlier run's."""
        node = state.node
        known = {state.name: state} if node.constant else state.origins
        identities = {name: self._identity(origin, name, state) for name, origin in known.items()}
        if node.kind == "param" and not node.constant and state.name in self.loaded.given:
            identities[state.name] = values.digest_value(self.loaded.given[state.name])
        shown = {
            name: _quoted(origin.value)
            for name, origin in known.items()
            if identities[name] and origin.node.constant and origin.node.kind != "import"
            if not origin.node.reads_environment
        }
        doubt = next((Cause.of(Why.MAY_HAVE_CHANGED, name) for name, found in identities.items() if not found), None)
        return {name: found or _INCOMPARABLE for name, found in identities.items()}, shown, doubt

    def _identity(self, origin: NodeState, name: str, state: NodeState) -> str | None:
        """Equal identities mean equal values."""
        node, entry, reader = origin.node, self._entries[origin], state.node
        if node.kind == "import":
            return self._import_identity(origin, name, state)
        may_differ = origin.step.may_change_at is not None and origin.step.may_change_at < reader.index
        if entry.key is None or node.constant or may_differ or (node.changed_in_place and reader.after):
            return self._content(origin, name, reader)
        if node.deferred:  # its files are read when its reader runs
            return _recipe(entry) if self._stands(origin) else None
        if node.shape == "df" and name not in reader.needs_value:
            return (entry.result.content if entry.result.is_call else None) or _recipe(entry)
        self.materialise(origin)
        if origin.computed is not None:
            self._capture(origin, origin.computed)
        return entry.result.content or _recipe(entry)

    def _import_identity(self, origin: NodeState, name: str, reader: NodeState) -> str | None:
        imported = origin.node.imports[name]
        if imported.known:
            return imported.dotted
        if not reader.node.cached:
            members = reader.uses(name) if origin.values else []  # a dry run imports nothing
            return values.digest_value(members, LARGEST_VALUE_BYTES) if members else None
        chains = sorted(chain for chain in reader.node.members if chain[0] == name)
        key = f"imported:{digest(imported.dotted, chains)}"
        if not origin.values:  # what the last run found holds while the files are as they were
            identity, sources = self.store.get(key) or (None, {})
            return identity if all(self.fingerprints.of_file(file) == then for file, then in sources.items()) else None
        found = [self._calls.keys.code_of_member(member_of(origin.values[name], chain)[1]) for chain in chains]
        identity = digest([code.digest for code in found]) if found and all(code.digest for code in found) else None
        sources = {file: imports.loaded[file] for code in found for file in code.files if file in imports.loaded}
        if self.store.get(key) != [identity, sources]:
            self.store.put(key, [identity, sources])
        return identity

    def _content(self, origin: NodeState, name: str, reader: Node) -> str | None:
        if name not in origin.values or _changes_when_read(origin.value):  # the first, in a dry run
            return None
        if (origin, name) not in self._contents:
            self._contents[origin, name] = self._digest(origin, name, reader)
        return self._contents[origin, name]

    def _digest(self, origin: NodeState, name: str, reader: Node) -> str | None:
        if origin.is_plan:
            from pyplyne.cache.signatures import is_database, signature_of

            if found := signature_of(origin.values[name], self.fingerprints):
                entry = self._entries[origin]
                entry.snapshot = entry.snapshot or Snapshot(self.fingerprints, lambda: found.files)
                return found.digest
            if origin.node.deferred or not (name in reader.needs_value or is_database(origin.values[name])):
                return None
            self.materialise(origin)
        return values.digest_value(origin.values[name], LARGEST_VALUE_BYTES)


def _recipe(entry: _Entry) -> str | None:
    """A cached call may give another value under the same key, as its files aren't part of that."""
    result = entry.result
    return digest(entry.key, [use.version for use in result.calls], result.sources) if result.calls else entry.key


def _settings(node: Node) -> dict[str, str]:
    """What a constant reads shows in its value."""
    if node.constant:
        return {}
    settings = {f"${name}": digest(os.environ.get(name)) for name in sorted(node.environment)}
    return settings | {"the date": digest(date.today())} if node.reads_date else settings


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _changes_when_read(value: object) -> bool:
    return isinstance(value, Iterator | defaultdict)


def _quoted(value: object) -> str:
    return shorten(repr(value) if isinstance(value, str) else str(value), 40)
