"""What happens during a run, in order. The terminal, the JSON log and the run's record are all made from these.

An event names a node by its index in the graph. Its text isn't masked yet.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pyplyne.context import CheckOutcome
from pyplyne.diagnostics import Diagnostic
from pyplyne.runner.record import NodeStatus, OutputOutcome, RunRecord, TaskRecord


class WaitingForLock(NamedTuple):
    holder: str


class RunStarted(NamedTuple):
    params: Mapping[str, object]  # those known before anything runs


class SelectedNode(NamedTuple):
    node: int
    name: str
    line: int
    kind: str
    code: str = ""  # the digest of its syntax


class NodesSelected(NamedTuple):
    """Comes before any other event about a node."""

    nodes: tuple[SelectedNode, ...]


class OutputsDeclared(NamedTuple):
    """All that the program names, also in the nodes that its targets leave out."""

    outputs: Sequence[OutputOutcome]
    targets: Sequence[str]


class LibrariesLoaded(NamedTuple):
    """Polars and the verbs are loaded when a node first needs them, which isn't that node's work."""

    seconds: float


class InputOpened(NamedTuple):
    """It comes again if a pass has shown how many rows there are."""

    node: int
    label: str
    files: int
    rows: int | None  # where they are known without reading them


class ParameterResolved(NamedTuple):
    name: str
    value: object


class NodeStarted(NamedTuple):
    node: int
    may_print: bool


class PassStarted(NamedTuple):
    number: int  # from 1
    fused: tuple[int, ...]  # the nodes whose plans are part of it
    asked: tuple[int, ...]  # those whose jobs it does


class PassFinished(NamedTuple):
    number: int
    seconds: float


class TaskFinished(NamedTuple):
    """A part of a statement, such as one job of a pass. It can come after its node has finished."""

    node: int
    label: str
    ok: bool = True
    rows: int | None = None  # of the node's value, if this task counted them


class ItemsFound(NamedTuple):
    """A fan-out begins, each of whose items is a task."""

    node: int
    total: int


class ItemsFinished(NamedTuple):
    node: int
    items: Sequence[TaskRecord]


class NodeFinished(NamedTuple):
    """A node that was "cached" may finish again, if another turns out to need its value."""

    node: int
    status: NodeStatus
    reason: str
    seconds: float = 0.0  # in its own code, without passes
    rows: int | None = None
    attempts: int = 1
    error: str | None = None
    changed: bool = False  # it is shown to differ from the last run with these parameters, and not merely unknown


class CheckJudged(NamedTuple):
    node: int
    outcome: CheckOutcome


class OutputReady(NamedTuple):
    node: int
    label: str
    written: bool  # or else it was found up to date


class Retrying(NamedTuple):
    node: int
    error: str  # with its type, as in "OSError: no route to host"
    seconds: float  # until the next attempt
    item: str | None = None


class Reported(NamedTuple):
    """A warning or an error."""

    node: int | None
    diagnostic: Diagnostic


class Explained(NamedTuple):
    text: str


class RunFinished(NamedTuple):
    record: RunRecord


Event = (
    WaitingForLock
    | RunStarted
    | NodesSelected
    | OutputsDeclared
    | LibrariesLoaded
    | InputOpened
    | ParameterResolved
    | NodeStarted
    | PassStarted
    | PassFinished
    | TaskFinished
    | ItemsFound
    | ItemsFinished
    | NodeFinished
    | CheckJudged
    | OutputReady
    | Retrying
    | Reported
    | Explained
    | RunFinished
)
Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener of a run that nobody watches."""
