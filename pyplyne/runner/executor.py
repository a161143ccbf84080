"""Runs the code of one node at a time, and is what that code sees of the run."""

import ast
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pyplyne.context import Observer, Site
from pyplyne.dag.graph import Effect
from pyplyne.runner import events
from pyplyne.runner.ledger import Ledger
from pyplyne.runner.loading import Loaded
from pyplyne.runner.record import CheckRecord
from pyplyne.runner.slots import Slot, State
from pyplyne.runtime import runtime_globals
from pyplyne.secrets import redact

if TYPE_CHECKING:
    from pyplyne.executor.queue import JobQueue
    from pyplyne.runner.passes import Passes


class Executor(Observer):
    def __init__(self, loaded: Loaded, ledger: Ledger, prepare_region: "Callable[[JobQueue], None]") -> None:
        self.graph, self.ledger, self.prepare_region = loaded.graph, ledger, prepare_region
        self.variables = runtime_globals(loaded.given)
        self.passes: Passes | None = None  # until there is a table, so that Polars isn't loaded for nothing
        self.current: Slot | None = None
        self.replaying = False

    def execute(self, slot: Slot, *, replaying: bool) -> None:
        """With `replaying`, only for its value: its outputs, checks and warnings stand from an earlier run."""
        start = self._clock()
        try:
            with self.acting_for(slot, replaying=replaying):
                while not self._attempt(slot):
                    if self.passes:
                        self.passes.drop_jobs(slot)
        finally:
            slot.record.seconds += self._clock() - start

    def _clock(self) -> float:
        """It stands still during passes, which are counted by themselves."""
        return time.perf_counter() - (self.passes.seconds if self.passes else 0.0)

    def _attempt(self, slot: Slot) -> bool:
        node = slot.node
        self.ledger.emit(events.NodeStarted(node.index, node.effect >= Effect.PRINTS))
        try:
            self._evaluate(slot)
        except Exception as error:
            may_recover = node.effect > Effect.NONE or node.accesses or node.imports
            if slot.state is State.STOPPED or not (may_recover and self.ledger.retries(slot, error)):
                raise
            return False
        return True

    def _evaluate(self, slot: Slot) -> None:
        node = slot.node
        if node.kind == "import":
            exec(compile(ast.Module([node.code], []), node.source.name, "exec"), self.variables)
            slot.values = {name: self.variables[name] for name in node.binds}
            return
        value = eval(compile(ast.Expression(slot.step.expression), node.source.name, "eval"), self.variables)
        if "polars" in sys.modules:
            self.region()
            assert self.passes
            value = self.passes.adopt(slot, value)
        self.variables[slot.name] = slot.values[slot.name] = value

    def bind_origins(self, slot: Slot) -> None:
        for name, origin in slot.origins.items():
            as_rows = origin.is_plan and name in slot.node.needs_value
            self.variables[name] = self.rows(origin) if as_rows else origin.values[name]

    def rows(self, slot: Slot) -> object:
        """Its value as Python sees it. From here on it holds one DataFrame, which Python may change in place."""
        if self.passes and slot.is_plan and not slot.node.deferred:
            self.passes.materialise(slot)
        return slot.value

    def free(self, slot: Slot) -> None:
        if self.variables.get(slot.name) is slot.value:
            self.variables.pop(slot.name, None)
        slot.values, slot.jobs, slot.computed = {}, [], None

    @contextmanager
    def acting_for(self, slot: Slot, *, replaying: bool = False) -> Iterator[None]:
        before = self.current, self.replaying
        self.current, self.replaying = slot, replaying
        try:
            yield
        finally:
            self.current, self.replaying = before

    def region(self) -> "JobQueue":
        if self.passes is None:
            from pyplyne.runner.passes import Passes

            self.passes = Passes(self.ledger)
            self.prepare_region(self.passes.region)
        region, slot = self.passes.region, self.current
        if not self.passes.busy:
            region.owner, region.replaying = slot, self.replaying
            region.eager = slot is not None and _writes_between_calls(slot)
        return region

    def opening(self, path: str) -> None:
        self.ledger.options.paths_read.add(path)

    def unrepeatable(self) -> None:
        if self.current and not self.current.node.cached:
            self.current.key = None

    def hidden_files(self) -> frozenset[str]:
        outputs = self.graph.outputs_from(self.current.node.index) if self.current else []
        return frozenset(os.path.abspath(os.path.expanduser(path)) for path in outputs if "://" not in path)

    def warn(self, message: str, site: Site | None) -> None:
        if slot := self._speaker():
            self.ledger.warn(slot, message, site)

    def checked(self, message: str, failures: int, site: Site | None) -> None:
        if slot := self._speaker():
            slot.record.checks.append(CheckRecord(redact(message), failures))
            self.ledger.emit(events.CheckJudged(slot.node.index, message, failures))

    def _speaker(self) -> Slot | None:
        if self.passes and self.passes.busy:
            owner = self.passes.region.owner
            return owner if isinstance(owner, Slot) else None
        return None if self.replaying else self.current


def _writes_between_calls(slot: Slot) -> bool:
    """Then its Python calls could see that a write hasn't happened yet."""
    node = slot.node
    return node.effect >= Effect.PRINTS and any(a.writes and a.call is not slot.step.expression for a in node.accesses)
