"""How to run, and who is told about it."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pyplyne.runner.events import Listener, ignore

if TYPE_CHECKING:
    from pyplyne.executor.queue import JobQueue


class RevealedPaths(NamedTuple):
    """The paths that only running the program reveals."""

    read: set[str]  # what its readers are given
    observed: set[str]  # what its cached calls read or listed


class Options(NamedTuple):
    targets: Sequence[str] = ()
    inputs: Mapping[str, object] = {}  # values that replace nodes
    dry_run: bool = False
    explain: bool = False
    cache: bool = True
    force: bool = False
    write: bool | None = True  # None refuses a writer if there are `inputs`
    from_python: bool = False  # a deferred target stays a plan, and a whole run gives its results
    keep_going: bool = False
    retries: int = 0
    watched: RevealedPaths | None = None  # for the run to add to
    save_output: Callable[[str, str], None] | None = None  # for a run that can't write its `OutputRecord`
    jobs: int = 1  # how many cached calls may run at once
    memory: int | None = None  # in bytes, for the run and its workers together
    cluster: Any = None  # a Dask client, to which they are sent
    listener: Listener = ignore
    prepare_queue: "Callable[[JobQueue], None] | None" = None  # lets an executor take over queries

    @property
    def uses_workers(self) -> bool:
        return (self.jobs > 1 or self.cluster is not None) and not self.dry_run and self.write is not False
