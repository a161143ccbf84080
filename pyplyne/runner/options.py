"""How to run, and who is told about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pyplyne.diagnostics import Diagnostic
from pyplyne.runner.record import NodeRecord

if TYPE_CHECKING:
    from pyplyne.executor.queue import JobQueue


class Listener:
    """Hears of a run's progress as it happens."""

    def working_on(self, names: Sequence[str], *, python: bool = False) -> None:
        """A statement or a pass has started. With `python`, the program itself may print."""

    def finished(self, node: NodeRecord) -> None:
        """A node has run, been reused, failed or been skipped. One that was reused may yet have to run."""

    def retrying(self, node: NodeRecord, error: BaseException, seconds: float) -> None:
        pass

    def report(self, diagnostic: Diagnostic) -> None:
        """A warning or an error."""


@dataclass
class Options:
    targets: Sequence[str] = ()
    inputs: Mapping[str, object] = field(default_factory=dict)  # values that replace nodes
    dry_run: bool = False
    explain: bool = False
    cache: bool = True
    force: bool = False
    from_python: bool = False  # a deferred target stays a plan, and a whole run gives its results
    keep_going: bool = False
    retries: int = 0
    paths_read: set[str] = field(default_factory=set)  # the run adds what its readers are given, for --watch
    listener: Listener = field(default_factory=Listener)
    prepare_region: "Callable[[JobQueue], None] | None" = None  # lets an executor take over queries
