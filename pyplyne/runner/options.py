"""How to run, and who is told about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pyplyne.runner.events import Listener, ignore

if TYPE_CHECKING:
    from pyplyne.executor.queue import JobQueue


@dataclass
class Options:
    targets: Sequence[str] = ()
    inputs: Mapping[str, object] = field(default_factory=dict)  # values that replace nodes
    dry_run: bool = False
    explain: bool = False
    cache: bool = True
    force: bool = False
    write: bool | None = True  # None refuses a writer if there are `inputs`
    from_python: bool = False  # a deferred target stays a plan, and a whole run gives its results
    keep_going: bool = False
    retries: int = 0
    paths_read: set[str] = field(default_factory=set)  # the run adds what its readers are given, for --watch
    save_output: Callable[[str, str], None] | None = None  # for a run that can't write its `OutputRecord`
    files_observed: set[str] = field(default_factory=set)  # and what its cached calls read or listed
    jobs: int = 1  # how many cached calls may run at once
    cluster: Any = None  # a Dask client, to which they are sent
    listener: Listener = ignore
    prepare_queue: "Callable[[JobQueue], None] | None" = None  # lets an executor take over queries

    @property
    def uses_workers(self) -> bool:
        return (self.jobs > 1 or self.cluster is not None) and not self.dry_run and self.write is not False
