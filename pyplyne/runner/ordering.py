"""Keeps program order wherever it could show, though tables are lazy and up-to-date nodes dormant."""

from functools import cached_property
from typing import TYPE_CHECKING

from pyplyne.dag.graph import Effect, Node
from pyplyne.dag.plan import read_before_calls
from pyplyne.runner.lifecycle import Lifecycle
from pyplyne.runner.reuse import why_always
from pyplyne.runner.slots import Slot, State
from pyplyne.stores.pathset import PathSet

if TYPE_CHECKING:
    from pyplyne.dag.liveness import Words

# An up-to-date table with more input than this isn't computed again just in case a Python call changes that input.
CHEAP_INPUT_BYTES = 64 << 20


class Ordering:
    def __init__(self, life: Lifecycle) -> None:
        self.life = life
        self.exposed: list[Slot] = []  # their values would still be read from files

    def prepare(self, slot: Slot) -> None:
        """Does now whatever its code could see undone, or could spoil."""
        node = slot.node
        if node.shape != "df" or node.cached or why_always(node, slot.places):
            self.life.precheck()
        if (node.effect is Effect.ANYTHING and not node.cached) or any(i.local for i in node.imports.values()):
            self._protect(slot)
        elif written := [place.path for place in slot.places if place.writes]:
            targets = PathSet(written)
            self.life.wake([s for s in self._still_read(node) if s.state is State.DORMANT and s.reads(targets)], slot)
        self.life.wake(slot.origins.values(), slot)
        if node.effect >= Effect.PRINTS or node.kind == "import":
            self.life.flush()

    def _still_read(self, here: Node) -> list[Slot]:
        self.exposed = [s for s in self.exposed if s.step.readers and s.step.readers[-1].index >= here.index]
        return [slot for slot in self.exposed if slot.state is not State.STOPPED]

    def _protect(self, slot: Slot) -> None:
        """A Python call may change any file, so tables that would read theirs later do so now."""
        early, named = read_before_calls(slot.node), PathSet(self.life.graph.handed[slot.node.index])
        protected: list[Slot] = []
        for other in self._still_read(slot.node):
            if other.step.readers[-1] is not slot.node or other.name not in early:
                size = sum(source.snapshot.size for source in other.sources if source.snapshot)
                lent = any(source.step.lent_at is not None for source in other.sources)
                if not other.result.stored and (lent or size <= CHEAP_INPUT_BYTES or other.reads(named)):
                    self.life.wake([other], slot)
                if self.life.executor.passes and other.is_plan:
                    self.life.executor.passes.protect(other, self._live_words[other.node.index])
                protected += [other] if other.state is not State.DORMANT else []
        self.life.wake(slot.origins.values(), slot)  # so that they share the pass
        self.life.flush()
        for other in protected:  # what becomes of its files no longer matters to its readers
            if self.life.reuse and other.step.lent_at is None and all(map(self.life.reuse.stands, other.sources)):
                other.sources = frozenset(source for source in other.sources if source.step.lent_at is not None)
        self.exposed = [other for other in self.exposed if other.state is State.DORMANT]

    @cached_property
    def _live_words(self) -> "dict[int, Words]":
        from pyplyne.dag.liveness import live_words

        return live_words([slot.step for slot in self.life.slots.values()], self.life.graph.nodes)
