"""The state of one node during a run."""

from collections.abc import Collection
from enum import Enum
from typing import TYPE_CHECKING

from pyplyne.cache.fingerprints import Snapshot
from pyplyne.cache.results import Facts, Result
from pyplyne.dag.graph import Graph, Place
from pyplyne.dag.plan import Step
from pyplyne.runner.record import NodeRecord
from pyplyne.stores.pathset import PathSet

if TYPE_CHECKING:
    from pyplyne.executor.jobs import Job


class State(Enum):
    WAITING = "the run hasn't come to it"
    DORMANT = "it is up to date, and its value is fetched only if another node needs it"
    STARTED = "its code has run, but its tables, checks or outputs may be waiting for a pass"
    DONE = "all of it is done"
    STOPPED = "it failed or was skipped"


class Slot:
    def __init__(self, step: Step, record: NodeRecord, origins: "dict[str, Slot]", places: list[Place]) -> None:
        self.step, self.node, self.record = step, step.node, record
        self.origins = origins  # the slot that binds each variable it reads
        self.places = places
        self.state = State.WAITING
        self.values: dict[str, object] = {}  # by name; a bare statement's value has the name ""
        self.is_plan = False  # its value is a table that its own code didn't compute
        self.computed: object = None  # that table's rows, once a pass has given them
        self.jobs: list[Job] = []
        self.readers_left = 0
        self.reads_left = True  # it may still need its origins' values

        # For the cache:
        self.facts: Facts | None = None
        self.key: str | None = None  # None if it has to run every time
        self.result = Result()
        self.captured = False
        self.data: bytes | None = None  # its value, until that is stored
        self.from_environment: bool = (  # then no reason may quote its value
            self.node.calls.startswith("os.")
            or any(name.startswith("$") for name in self.node.ambient)
            or any(origin.from_environment for origin in origins.values())
        )
        self.snapshot: Snapshot | None = None  # of the files that it reads itself
        self.sources: frozenset[Slot] = frozenset()  # it and those upstream that read something which can change

    @property
    def name(self) -> str:
        return self.node.binds[0] if self.node.binds else ""

    @property
    def value(self) -> object:
        return self.values.get(self.name)

    def find_sources(self) -> None:
        found = {origin.sources for origin in self.origins.values() if origin.sources}
        reads = any(not place.writes for place in self.places) or (self.node.ambient and not self.node.constant)
        if reads or self.step.lent_at is not None:
            found.add(frozenset([self]))
        self.sources = found.pop() if len(found) == 1 else frozenset().union(*found)

    def reads(self, files: PathSet) -> bool:
        """Whether it or anything upstream reads any of these."""
        return any(not p.writes and files.touches(p.path) for source in self.sources for p in source.places)


def make_slots(graph: Graph, steps: list[Step], given: Collection[int]) -> dict[int, Slot]:
    """By node. Those whose values are `given` read nothing."""
    slots: dict[int, Slot] = {}
    last = {graph.name_of(step.node): step for step in steps}  # two statements may write one path
    for step in steps:
        node = step.node
        name = graph.name_of(node)
        record = NodeRecord(node.index, name if last[name] is step else f"{name}@{node.line}", node.line, node.kind)
        origins = {} if node.index in given else {name: slots[index] for name, index in node.reads.items()}
        slots[node.index] = Slot(step, record, origins, graph.places[node.index])
        for origin in origins.values():
            origin.readers_left += 1
    return slots
