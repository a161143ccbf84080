"""Works out what each node depends on, to reuse its last result or to keep its new one."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from functools import reduce
from importlib import import_module

from pyplyne.cache import values
from pyplyne.cache.digests import digest, software
from pyplyne.cache.fingerprints import Snapshot
from pyplyne.cache.results import LARGEST_VALUE_BYTES, SMALL_RESULT_BYTES, Facts, Results, Verdict
from pyplyne.cache.store import Store
from pyplyne.dag.graph import Effect, Node, Place
from pyplyne.diagnostics import with_hint
from pyplyne.runner import imports
from pyplyne.runner.executor import Executor
from pyplyne.runner.loading import Loaded
from pyplyne.runner.options import Options
from pyplyne.runner.slots import Slot, State
from pyplyne.secrets import redact
from pyplyne.stores import findings, paths
from pyplyne.stores.pathset import PathSet

INCOMPARABLE = "?"
_OWN_EFFECTS = {"print": "prints", "sample": "is random", "now": "reads the clock", "env": "reads the environment"}
_LOCAL_REASONS = ("code changed", "first run", "no stored result", "forced", "calls ", "reads ", "needed ")


def why_always(node: Node, places: list[Place]) -> str | None:
    """Why no earlier result can stand in for it, if that is so."""
    if node.constant:
        return None
    if node.effect > Effect.NONE and not node.cached:
        said = node.calls if node.calls.startswith("changes ") else f"calls Python ({node.calls})"
        return _OWN_EFFECTS.get(node.calls, said)
    for access, place in zip(node.accesses, places, strict=True):
        if place.path is None:
            return "its path is known only when it runs"
        unversioned = place.table is not None or paths.is_remote(place.path) or paths.is_stream(place.path)
        if unversioned or access.verb == "write_delta":
            return f"{'writes' if place.writes else 'reads'} {place.label}"
    return "its value is changed in place" if node.changed_in_place and not node.cached else None


class Reuse:
    def __init__(self, loaded: Loaded, options: Options, executor: Executor) -> None:
        self.loaded, self.executor, self.dry_run = loaded, executor, options.dry_run
        self.store = Store(loaded.folder, writable=not options.dry_run)
        self.results = Results(self.store, loaded.path, force=options.force)
        self.fingerprints = self.results.fingerprints
        self._contents: dict[tuple[Slot, str], str | None] = {}
        self._holding: dict[Slot, bool] = {}
        self._would_write = PathSet()

    @contextmanager
    def opened(self, slots: Iterable[Slot]) -> Iterator[None]:
        token = findings.store.set(self._finding)
        try:
            if not self.dry_run:
                self._read_ahead(slots)
            yield
        finally:
            findings.store.reset(token)
            self.store.close()

    def _finding(self, file: str, recipe: str, compute: Callable[[], object]) -> object:
        contents = self.fingerprints.of_file(file)
        key = f"finding:{digest(software(), contents, recipe)}"
        found = None if self.results.force else self.store.get(key)
        if found is None:
            found = compute()
            if contents == self.fingerprints.of_file(file):
                self.store.put(key, found)
        return found

    def _read_ahead(self, slots: Iterable[Slot]) -> None:
        """New input means that tables will be computed, so Polars is loaded while the input is hashed."""
        files: list[str] = []
        for slot in slots:
            with suppress(OSError, ValueError):
                files += self._inputs(slot) if slot.places and not why_always(slot.node, slot.places) else []
        with suppress(OSError):
            self.fingerprints.read_ahead(files, lambda: import_module("pyplyne.runner.passes"))

    def forget(self) -> None:
        """After anything that may have changed values or files."""
        self._contents.clear()
        self._holding.clear()

    def decide(self, slot: Slot) -> Verdict:
        node = slot.node
        if reason := why_always(node, slot.places):
            return Verdict(None, reason)
        facts = slot.facts = Facts(node.digest)
        rewritten = next((place.label for place in slot.places if self._would_write.touches(place.path)), None)
        doubt = self._add_variables(slot, facts) or (rewritten and f"{rewritten} may change")
        facts.ambient = self._ambient(node)
        facts.outputs = [os.path.abspath(os.path.expanduser(p.path or "")) for p in slot.places if p.writes]
        if any(not place.writes for place in slot.places) or (node.cached and self.loaded.graph.handed[node.index]):
            slot.sources |= {slot}
            try:
                slot.snapshot = Snapshot(self.fingerprints, lambda: self._inputs(slot))
                facts.files, facts.order = slot.snapshot.digests, digest(*slot.snapshot.digests)
            except (OSError, ValueError):
                doubt = doubt or "an input is missing"
        causes = {name: _cause(name, origin) for name, origin in slot.origins.items()}
        causes |= {name: f"{name} may have changed" for name, known in facts.variables.items() if known == INCOMPARABLE}
        if node.constant and (variables := sorted(name for name in node.ambient if name != "today")):
            causes[slot.name] = f"{variables[0]} changed"
        if doubt:
            return Verdict(None, self.results.what_changed(slot.record.name, facts, causes) or doubt)
        slot.key = facts.key()
        wanted = slot.step.certain or node.changed_in_place
        whole = slot.step.fate == "drain" and not node.constant
        wanted = wanted and bool(node.binds) and not node.constant
        return self.results.decide(slot.record.name, facts, causes, whole=whole, value=wanted)

    def load(self, slot: Slot) -> bool:
        """Gives it its stored value, if that is still there."""
        if slot.key and slot.result.stored and not self.dry_run:
            found = self.results.load(f"value:{slot.key}")
            slot.values, slot.result.stored = ({slot.name: found[0]}, True) if found else ({}, False)
        return slot.result.stored

    def starting(self, slot: Slot, *, replaying: bool) -> None:
        if replaying and slot.key and not self.stands(slot):
            raise with_hint(RuntimeError("its input changed during the run, before it had been read"), "run again")
        if slot.facts and slot.key and not replaying:  # its origins may by now be known by their contents
            slot.key = None if self._add_variables(slot, slot.facts) else slot.facts.key()

    def executed(self, slot: Slot) -> None:
        if slot.node.effect > Effect.NONE or slot.node.imports:
            self.forget()
        if _changes_when_read(slot.value):
            slot.key = None
        if not slot.is_plan:
            slot.result.whole |= not slot.node.deferred
            self.capture(slot, slot.value)
        elif slot.key is None:  # it will be known by its plan, and so by the files in that
            slot.sources |= {slot}

    def stands(self, slot: Slot) -> bool:
        """Whether what it reads from outside is still as it was when it was decided."""
        if slot not in self._holding:
            same = slot.facts is None or slot.facts.ambient == self._ambient(slot.node)
            self._holding[slot] = same and (slot.snapshot is None or slot.snapshot.holds())
        return self._holding[slot]

    def capture(self, slot: Slot, value: object) -> None:
        """Takes its value while that is as the node left it."""
        node = slot.node
        if slot.key and node.binds and not (node.constant or slot.captured or slot.result.stored):
            slot.captured = True
            limit = LARGEST_VALUE_BYTES if node.cached else SMALL_RESULT_BYTES
            slot.data = values.encode(value, limit, any_object=node.cached)
            slot.result.content = values.digest_value(value, limit) if slot.data else None

    def keep(self, slot: Slot) -> None:
        if self.dry_run:
            for place in slot.places:
                if place.writes and slot.record.status != "cached":
                    self._would_write.add(place.path)
            return
        if slot.computed is not None:
            self.capture(slot, slot.computed)
        data, slot.data = slot.data, None
        if slot.facts is None or not all(map(self.stands, slot.sources)):
            return
        self.results.note_facts(slot.record.name, slot.facts)
        if slot.key:
            result, record = slot.result, slot.record
            result.outputs = result.outputs or {path: self.fingerprints.of_output(path) for path in slot.facts.outputs}
            result.rows, result.warnings, result.checks = (
                record.rows,
                record.warnings,
                [(a, b) for a, b in record.checks],
            )
            self.results.keep(slot.key, result, data)

    def drop_spoilt(self, slots: Iterable[Slot]) -> None:
        """A table whose input the run has changed will have to take its data in time on the next run too."""
        self.forget()
        for slot in slots:
            if slot.key and slot.snapshot and not slot.result.stored and not self.stands(slot):
                self.results.drop(slot.key)

    def _inputs(self, slot: Slot) -> list[str]:
        handed = self.loaded.graph.handed[slot.node.index] if slot.node.cached else []
        files = [path for path in handed if os.path.isfile(path)]
        with self.executor.acting_for(slot):
            for access, place in zip(slot.node.accesses, slot.places, strict=True):
                if place.path and not place.writes:  # a Delta table's log says all there is to say
                    files += paths.expand(f"{place.path}/_delta_log" if access.verb == "read_delta" else place.path)
        return files

    def _ambient(self, node: Node) -> dict[str, str]:
        names = () if node.constant else sorted(node.ambient)
        return {name: digest(date.today() if name == "today" else os.environ.get(name[1:])) for name in names}

    def _add_variables(self, slot: Slot, facts: Facts) -> str | None:
        """Says which can't be compared with an earlier run's, if any."""
        doubt = None
        known = {slot.name: slot} if slot.node.constant else slot.origins
        for name, origin in known.items():
            identity = self._identity(origin, name, slot.node)
            facts.variables[name] = identity or INCOMPARABLE
            if identity is None:
                doubt = doubt or f"{name} may have changed"
            elif origin.node.constant and origin.node.kind != "import" and not origin.from_environment:
                facts.shown[name] = _quoted(origin.value)
        if slot.node.kind == "param" and not slot.node.constant and slot.name in self.loaded.given:
            given = facts.variables[slot.name] = values.digest_value(self.loaded.given[slot.name]) or INCOMPARABLE
            doubt = doubt or (f"{slot.name} was given" if given == INCOMPARABLE else None)
        return doubt

    def _identity(self, origin: Slot, name: str, reader: Node) -> str | None:
        """Equal identities mean equal values."""
        node = origin.node
        if node.kind == "import":
            return self._import_identity(origin, name, reader)
        lent = origin.step.lent_at is not None and origin.step.lent_at < reader.index
        if origin.key is None or node.constant or lent or (node.changed_in_place and reader.after):
            return self._content(origin, name, reader)
        if node.deferred:  # its files are read when its reader runs
            return origin.key if all(map(self.stands, origin.sources)) else None
        if node.shape == "df" and name not in reader.needs_value:
            return origin.key
        self.executor.rows(origin)
        if origin.computed is not None:
            self.capture(origin, origin.computed)
        return origin.result.content or origin.key

    def _import_identity(self, origin: Slot, name: str, reader: Node) -> str | None:
        imported = origin.node.imports[name]
        if imported.known:
            return imported.dotted
        try:
            members = [
                reduce(getattr, rest, origin.values[name]) for root, *rest in sorted(reader.members) if root == name
            ]
        except Exception:  # in a dry run, or else the node itself will meet it
            members = []
        content = values.digest_value(members, LARGEST_VALUE_BYTES) if members else None
        if not reader.cached:
            return content
        from pyplyne.cache.code import code_digest

        code = code_digest(imported.module, self.loaded.folder, imports.loaded)
        return code and digest(imported.dotted, code, content)

    def _content(self, origin: Slot, name: str, reader: Node) -> str | None:
        if name not in origin.values or _changes_when_read(origin.value):  # the first, in a dry run
            return None
        if (origin, name) not in self._contents:
            self._contents[origin, name] = self._digest(origin, name, reader)
        return self._contents[origin, name]

    def _digest(self, origin: Slot, name: str, reader: Node) -> str | None:
        if origin.is_plan:
            from pyplyne.cache.signatures import is_database, signature_of

            found = signature_of(origin.values[name], self.fingerprints)
            if found:
                origin.snapshot = origin.snapshot or Snapshot(self.fingerprints, lambda: found.files)
                return found.digest
            if origin.node.deferred or not (name in reader.needs_value or is_database(origin.values[name])):
                return None
            self.executor.rows(origin)
        return values.digest_value(origin.values[name], LARGEST_VALUE_BYTES)


def _changes_when_read(value: object) -> bool:
    return isinstance(value, Iterator | defaultdict)


def _cause(name: str, origin: Slot) -> str:
    """A change of file or parameter is the reason all the way down."""
    reason = origin.record.reason
    passes_on = origin.key and origin.state is not State.DORMANT and not reason.startswith(_LOCAL_REASONS)
    return reason if passes_on and origin.record.status != "cached" else f"{name} changed"


def _quoted(value: object) -> str:
    text = redact(repr(value) if isinstance(value, str) else str(value))
    return text if len(text) <= 40 else text[:39] + "…"
